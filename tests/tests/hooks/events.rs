//! Reading requests: targets, configuration, credentials, and whatever is malformed.

use aws_sdk_cloudwatchlogs::Client;
use serde::Deserialize;
use serde_json::{Value, json};
use stackhand::hook::{Action, Finding, Hook, MaybeKnown, Target, TargetKind};
use stackhand::{Op, Result};
use stackhand_test::{Fault, HookChange, HookProtocol, HookStack, Reply, no_aws, scripted_aws};

use crate::support::*;

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Queue {
    delay_seconds: MaybeKnown<u32>,
    queue_name: Option<String>,
}

#[tokio::test(start_paused = true)]
async fn each_kind_of_target_shows_the_same_typed_change() {
    let (old, new) = (json!({"DelaySeconds": 1}), json!({"DelaySeconds": 2, "QueueName": 7}));
    let typed = |delay, name: Option<&str>| Queue {
        delay_seconds: MaybeKnown::Known(delay),
        queue_name: name.map(String::from),
    };
    for protocol in HookProtocol::all() {
        for (change, action) in [
            (HookChange::create("Jobs", QUEUE, new.clone()), Action::Create),
            (HookChange::update("Jobs", QUEUE, old.clone(), new.clone()), Action::Update),
            (HookChange::delete("Jobs", QUEUE, old.clone()), Action::Delete),
        ] {
            let (mut stack, seen) = recorder(protocol, &no_aws());
            stack.resource(&change).await.assert_succeeded();
            stack.cloud_control(&change).await.assert_succeeded();
            stack.change_set(&[change]).await.assert_succeeded();

            let seen = seen.lock().unwrap();
            let summary = |target: &Target| {
                (target.kind(), target.action(), target.changes()[0].logical_id().is_some())
            };
            let expected = [
                (TargetKind::Resource, action, true),
                (TargetKind::Resource, action, false),
                (TargetKind::ChangeSet, Action::Create, true),
            ];
            assert_eq!(seen.iter().map(summary).collect::<Vec<_>>(), expected);
            for change in seen.iter().flat_map(Target::changes) {
                assert_eq!((change.type_name(), change.action()), (QUEUE, action));
                let after = (action != Action::Delete).then(|| typed(2, Some("7")));
                assert_eq!(change.properties().unwrap(), after);
                let before = (action != Action::Create).then(|| typed(1, None));
                assert_eq!(change.previous_properties().unwrap(), before);
            }
            assert!(!format!("{seen:?}").contains("Delay"));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn placeholders_and_unresolved_functions_are_unknown() {
    let (mut stack, seen) = recorder(HookProtocol::Lambda, &no_aws());
    let values = [
        json!("{{changeSet:KNOWN_AFTER_APPLY}}"),
        json!("1{{changeSet:KNOWN_AFTER_APPLY}}"),
        json!("{{resolve:ssm:delay}}"),
        json!({"Ref": "Delay"}),
        json!({"Fn::If": ["Slow", 60, 0]}),
    ];
    let changes = values.map(|it| HookChange::create("Jobs", QUEUE, json!({"DelaySeconds": it})));
    stack.change_set(&changes).await.assert_succeeded();
    let read = |it: &stackhand::hook::ResourceChange| {
        it.properties::<Queue>().unwrap().unwrap().delay_seconds
    };
    let delays: Vec<_> = seen.lock().unwrap()[0].changes().iter().map(read).collect();
    assert_eq!(delays, [MaybeKnown::Unknown; 5]);
}

#[tokio::test(start_paused = true)]
async fn both_spellings_of_the_token_and_the_stack_are_read() {
    let mut stack = stack_of(HookProtocol::Lambda, &no_aws(), |op, _, _| async move {
        Ok(vec![Finding::new("Where", format!("{} in {}", op.id(), op.request().region()), "")])
    });
    let event = queue_event().to_string();
    for event in
        [event.replace("RequestToken", "Requesttoken").replace("stackId", "stackID"), event]
    {
        let answer = stack.invoke(&event).await;
        assert_eq!(answer["clientRequestToken"], TOKEN);
        assert_eq!(answer["message"], "Jobs in eu-north-1.");
    }
    assert_eq!(stack.cloud_control(&queue()).await.reason(), "made-up-id in us-east-1.");
}

#[tokio::test(start_paused = true)]
async fn a_malformed_request_is_answered_with_its_token_and_never_passes() {
    let deep = (0..100).fold(json!({}), |inner, _| json!({"A": inner}));
    let model = "/requestData/targetModel";
    let properties = "/requestData/targetModel/resourceProperties";
    for (pointer, value, cause) in [
        ("/actionInvocationPoint", json!("CREATE_POST_PROVISION"), "actionInvocationPoint"),
        ("/requestData", json!([]), "no requestData.targetName"),
        ("/requestData/targetName", json!(5), "no requestData.targetName"),
        ("/requestContext", json!({"callbackContext": {"step": 2}}), "callbackContext"),
        ("/requestContext", json!({"callbackContext": "[1"}), "callbackContext"),
        (model, Value::Null, "neither a targetModel nor a payload"),
        (model, json!({}), "no resourceProperties"),
        (model, json!("text"), "not a JSON object"),
        (properties, json!([1]), "not an object"),
        (properties, deep, "levels deep"),
        (properties, json!({"Name": "x".repeat(1 << 20)}), "the limit is"),
    ] {
        let mut event = queue_event();
        *event.pointer_mut(pointer).unwrap() = value;
        let answer = lenient().invoke(&event.to_string()).await;
        assert_undecided(&answer, cause);
        assert_eq!(answer["clientRequestToken"], TOKEN);
    }
    for event in ["{}", "null", "[]", "\"text\"", "{", r#"{"action": "CREATE"}"#] {
        assert_undecided(&lenient().invoke(event).await, "no clientRequestToken");
    }
}

#[tokio::test(start_paused = true)]
async fn a_hook_named_as_a_service_token_does_not_hang_the_stack() {
    let request = json!({
        "RequestType": "Create",
        "RequestId": "1",
        "StackId": "arn:aws:cloudformation:us-east-1:111122223333:stack/mail/1",
        "LogicalResourceId": "Jobs",
        "ResourceType": "Custom::Queue",
        "ResponseURL": "https://responses.test/cloudformation-response/%7Cx?X-Amz-Signature=keep-secret",
    });
    // A hook's role allows no wake-ups.
    let operations = ["ListTargetsByRule", "PutRule", "PutTargets", "RemoveTargets", "DeleteRule"];
    let mut stack = operations.into_iter().map(Fault::deny).fold(lenient(), HookStack::fault);
    let response = stack.invoke(&request.to_string()).await;
    assert_eq!(response["Status"], "FAILED");
    assert!(response["Reason"].as_str().unwrap().contains("is a hook"), "{response}");
}

struct Limits;

impl Hook for Limits {
    const SCHEMA: &'static str = r##"{
        "typeName": "Test::Queue::Limits",
        "definitions": {"Seconds": {"type": "integer", "minimum": 1}},
        "typeConfiguration": {"properties": {"Most": {"$ref": "#/definitions/Seconds"}}, "additionalProperties": false},
        "handlers": {
            "preCreate": {"targetNames": ["AWS::SQ?::*", "STACK"], "permissions": []},
            "preDelete": {"targetNames": ["AWS::SQS::Queue"], "permissions": []}
        }
    }"##;

    async fn check(&self, op: Op, _: Target) -> Result<Vec<Finding>> {
        Ok(vec![Finding::new("Shown", op.request().type_configuration::<Value>()?.to_string(), "")])
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_registry_hook_has_a_configuration_and_it_is_checked() {
    let reason = async |protocol, configuration| {
        let stack = HookStack::new(protocol, |_| Limits, &no_aws());
        stack.type_configuration(configuration).resource(&queue()).await.reason().to_owned()
    };
    assert_eq!(reason(HookProtocol::Registry, json!({"Most": "9"})).await, r#"{"Most":9}."#);
    assert_eq!(reason(HookProtocol::Registry, Value::Null).await, "{}.");
    assert_eq!(reason(HookProtocol::Lambda, json!({"Most": 9})).await, "{}.");
    assert!(
        reason(HookProtocol::Registry, json!({"Most": 0}))
            .await
            .contains("Most: expected at least 1")
    );
}

#[tokio::test(start_paused = true)]
async fn a_registry_hook_with_wildcards_says_which_targets_it_does_not_support() {
    let topic = HookChange::create("News", "AWS::SNS::Topic", json!({}));
    let removal = HookChange::delete("News", "AWS::SNS::Topic", json!({}));
    for (protocol, change, code) in [
        (HookProtocol::Registry, &topic, "UnsupportedTarget"),
        (HookProtocol::Registry, &queue(), "NonCompliant"),
        (HookProtocol::Registry, &removal, "NonCompliant"),
        (HookProtocol::Lambda, &topic, "NonCompliant"),
    ] {
        let outcome = HookStack::new(protocol, |_| Limits, &no_aws()).resource(change).await;
        assert_eq!(outcome.answer()["errorCode"], code, "{protocol:?} {change:?}");
    }
}

/// A hook whose finding is the key that signed its call.
fn signer(protocol: HookProtocol) -> HookStack {
    let aws = scripted_aws(|call| {
        let key = call.header("authorization").unwrap().split(['=', '/']).nth(1);
        Reply::json(json!({"nextToken": key}))
    });
    stack_of(protocol, &aws, |op, _, aws| async move {
        let logs = Client::new(&aws);
        let read = async |_| Ok(logs.describe_log_groups().send().await?.next_token);
        Ok(vec![Finding::new("Key", op.call("read", read).await?.unwrap(), "")])
    })
}

#[tokio::test(start_paused = true)]
async fn a_registry_hook_calls_and_logs_with_the_credentials_of_its_event() {
    assert_eq!(signer(HookProtocol::Lambda).resource(&queue()).await.reason(), "FUNCTIONKEY.");
    let outcome = signer(HookProtocol::Registry).provider_logs().resource(&queue()).await;
    assert_eq!(outcome.reason(), "CALLERKEY.");
    assert!(outcome.logs().last().unwrap().contains("NonCompliant"));
    assert_eq!(outcome.provider_logs(), outcome.logs());
}

#[tokio::test(start_paused = true)]
async fn a_registry_hook_never_falls_back_on_the_role_of_its_function() {
    for (credentials, cause) in [(Value::Null, "no credentials"), (json!("QUJD"), "encrypted")] {
        let mut event = queue_event();
        event["hookModel"] = Value::Null;
        event["requestData"]["callerCredentials"] = credentials;
        assert_undecided(&signer(HookProtocol::Registry).invoke(&event.to_string()).await, cause);
        assert_eq!(lenient().invoke(&event.to_string()).await["hookStatus"], "SUCCESS");
    }
}

#[tokio::test(start_paused = true)]
async fn properties_that_did_not_come_are_not_taken_as_empty() {
    let update = |side: &str| {
        let mut event = event(QUEUE, json!({"targetModel": {side: {"DelaySeconds": 5}}}));
        event["actionInvocationPoint"] = "UPDATE_PRE_PROVISION".into();
        event.to_string()
    };
    let (mut stack, seen) = recorder(HookProtocol::Lambda, &no_aws());
    let answer = stack.invoke(&update("previousResourceProperties")).await;
    assert_undecided(&answer, "no resourceProperties");

    stack.invoke(&update("resourceProperties")).await;
    let change = seen.lock().unwrap()[0].changes()[0].clone();
    let error = change.previous_properties::<Queue>().unwrap_err();
    assert!(error.to_string().contains("does not hold its previous properties"), "{error}");
    let delay = change.properties::<Queue>().unwrap().unwrap().delay_seconds;
    assert_eq!(format!("{delay:?}"), "Known(..)");
}

#[tokio::test(start_paused = true)]
async fn only_maybe_known_and_value_take_what_is_not_known() {
    #[derive(Deserialize)]
    struct Field<T> {
        #[serde(rename = "It")]
        _it: Option<T>,
    }
    #[derive(Deserialize)]
    struct Flattened {
        #[serde(flatten)]
        _all: Field<String>,
    }
    #[derive(Deserialize)]
    enum Named {
        Ref,
    }
    for unknown in [
        json!("a-{{resolve:ssm:name}}"),
        json!("{{changeSet:KNOWN_AFTER_APPLY}}"),
        json!({"Ref": "Name"}),
        json!({"Fn::Transform": {"Name": "Macro"}, "Other": 1}),
    ] {
        let (mut stack, seen) = recorder(HookProtocol::Lambda, &no_aws());
        let properties = json!({"It": unknown, "Unread": unknown});
        stack.resource(&HookChange::create("Jobs", QUEUE, properties)).await;
        let change = seen.lock().unwrap()[0].changes()[0].clone();
        for error in [
            change.properties::<Field<String>>().err(),
            change.properties::<Field<bool>>().err(),
            change.properties::<Field<Named>>().err(),
            change.properties::<Field<Vec<String>>>().err(),
            change.properties::<Field<Field<String>>>().err(),
            change.properties::<Field<serde_json::Map<String, Value>>>().err(),
            change.properties::<Flattened>().err(),
        ] {
            let error = error.unwrap().to_string();
            assert!(
                error.starts_with("Jobs: It: ") || error.starts_with("Jobs: Properties: "),
                "{error}"
            );
            assert!(error.contains("Read it as `MaybeKnown`"), "{error}");
        }
        assert!(change.properties::<Field<MaybeKnown<String>>>().is_ok());
        assert!(change.properties::<Field<Value>>().is_ok());
    }
}

/// CloudFormation's pattern for `TargetNames` takes only resource types.
#[test]
fn a_new_projects_filter_does_not_name_a_change_set() {
    let template = include_str!("../../../crates/stackhand-project/templates/hook/template.yaml");
    let mentions: Vec<_> = template.lines().filter(|line| line.contains("CHANGE_SET")).collect();
    assert!(matches!(mentions[..], [only] if only.contains("TargetOperations")), "{mentions:?}");
}
