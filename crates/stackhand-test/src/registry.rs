//! CloudFormation's side of the registry protocol.

use futures_util::FutureExt;
use serde_json::{Value, json};
use stackhand::{Code, secs};
use tokio::time::{Instant, sleep};

use crate::Outcome;
use crate::cloud::{CALLER_KEY, FUNCTION_KEY, PROVIDER_KEY, SECRET};
use crate::delivery::Deployed;
use crate::lambda::Ended;
use crate::protocol::context::{ACCOUNT, Action, Context, Known};
use crate::protocol::stringified;

const MOST_CRASHES_IN_A_ROW: usize = 10;
const MOST_PAGES: usize = 10_000;

pub(crate) fn request(
    stack: &Context,
    action: Action,
    resource: &Known,
    previous: Option<&Known>,
) -> Value {
    let identified = |properties: &Value| match stack.schema().zip(resource.id.as_ref()) {
        Some((schema, id)) => stringified(&schema.with_identifier(properties.clone(), id)),
        None => stringified(properties),
    };
    let properties = match action {
        // It may come with nothing but the identifier, so a handler must manage with that.
        Action::Delete => identified(&json!({})),
        Action::List => stringified(&resource.properties),
        Action::Create | Action::Update | Action::Read => identified(&resource.properties),
    };
    json!({
        "action": format!("{action:?}").to_uppercase(),
        "awsAccountId": ACCOUNT,
        "region": stack.region,
        "bearerToken": stack.request_id(),
        "resourceType": stack.resource_type.as_deref().or_else(|| stack.schema()?.document()["typeName"].as_str()),
        "resourceTypeVersion": "00000001",
        "stackId": stack.stack_id(),
        "callbackContext": null,
        "requestData": {
            "logicalResourceId": stack.logical_id,
            "resourceProperties": properties,
            "previousResourceProperties": previous.map(|previous| identified(&previous.properties)),
            "typeConfiguration": stack.type_configuration,
            "stackTags": resource.stack_tags,
            "previousStackTags": previous.map(|previous| &previous.stack_tags),
            "systemTags": stack.system_tags(),
            "previousSystemTags": previous.map(|_| stack.system_tags()),
        },
    })
}

fn with_credentials(stack: &Context, request: &Value) -> String {
    let credentials =
        |key| json!({"accessKeyId": key, "secretAccessKey": SECRET, "sessionToken": SECRET});
    let mut event = request.clone();
    event["requestData"]["callerCredentials"] = credentials(CALLER_KEY);
    if stack.has_provider_logs {
        event["requestData"]["providerCredentials"] = credentials(PROVIDER_KEY);
        event["requestData"]["providerLogGroupName"] = "provider-logs".into();
    }
    event.to_string()
}

pub(crate) async fn run(
    stack: &Context,
    deployed: &Deployed,
    mut request: Value,
    cancel_at: Option<Instant>,
) -> Outcome {
    let began = Instant::now();
    let action = request["action"].as_str().unwrap_or_default().to_lowercase();
    let identifier_of = |model: &Value| stack.schema()?.identifier_of(model);
    let timeout = stack.schema().map_or(secs(60), |schema| schema.handler_timeout(&action));
    let mut outcome = Outcome::default();
    if action != "create" {
        outcome.id = identifier_of(&request["requestData"]["resourceProperties"]);
    }
    let (mut listed, mut pages) = (Vec::new(), 0);
    let answer = loop {
        let answer = answer_to(stack, deployed, &request, &mut outcome.invocations).await;
        assert!(began.elapsed() <= timeout, "no verdict within the schema's timeoutInMinutes");
        if let Some(id) = identifier_of(&answer["resourceModel"]) {
            assert!(outcome.id.as_ref().is_none_or(|known| *known == id), "the identifier changed");
            outcome.id = Some(id);
        }
        listed.extend(answer["resourceModels"].as_array().into_iter().flatten().cloned());
        if answer["status"] == "IN_PROGRESS" {
            assert!(
                identifier_of(&answer["resourceModel"]).is_some(),
                "IN_PROGRESS without the identifier"
            );
            outcome.largest_context =
                outcome.largest_context.max(answer["callbackContext"].to_string().len());
            request["callbackContext"] = stringified(&answer["callbackContext"]);
            request["requestData"]["resourceProperties"] = stringified(&answer["resourceModel"]);
            outcome.stored.push(request.clone());
            sleep(secs(answer["callbackDelaySeconds"].as_u64().unwrap_or_default().max(1))).await;
            if cancel_at.is_none() && began.elapsed() > secs(180) {
                sleep((stack.idle_time)()).await;
            }
            if cancel_at.is_some_and(|at| at <= Instant::now()) {
                return Outcome { cancelled: true, answer, elapsed: began.elapsed(), ..outcome };
            }
        } else if answer["nextToken"].is_string() {
            pages += 1;
            assert!(pages < MOST_PAGES, "the list never ends");
            request["nextToken"] = answer["nextToken"].clone();
        } else {
            break answer;
        }
    };
    let succeeded = answer["status"] == "SUCCESS";
    let code = serde_json::from_value::<Code>(answer["errorCode"].clone()).ok();
    assert!(succeeded == code.is_none(), "an errorCode belongs to FAILED, and only there");
    let model = if action == "list" { listed.into() } else { answer["resourceModel"].clone() };
    Outcome {
        succeeded,
        code,
        reason: answer["message"].as_str().unwrap_or_default().to_owned(),
        attributes: stack.schema().map(|schema| schema.attributes(&model)).unwrap_or_default(),
        model,
        answer,
        elapsed: began.elapsed(),
        ..outcome
    }
}

/// Sends the same request again after a crash, or when a fault has lost the function's answer.
async fn answer_to(
    stack: &Context,
    deployed: &Deployed,
    request: &Value,
    invocations: &mut usize,
) -> Value {
    let limit =
        secs(if request["action"] == "READ" || request["action"] == "LIST" { 30 } else { 60 });
    for _ in 0..MOST_CRASHES_IN_A_ROW {
        let (began, first_call) = (Instant::now(), deployed.cloud.state().calls.len());
        *invocations += 1;
        let ended = deployed.invoke(&with_credentials(stack, request)).await;
        assert!(began.elapsed() <= limit, "an invocation took more than {limit:?}");
        let as_function = deployed.cloud.state().calls[first_call..]
            .iter()
            .any(|call| call.access_key == FUNCTION_KEY);
        assert!(
            !as_function,
            "a registry handler signed a call with the function's own credentials"
        );
        let repeat = deployed.cloud.duplicate.notified().now_or_never().is_some();
        match ended {
            Ended::Returned(answer) if !repeat => {
                assert!(!has_null(&answer), "a progress event holds a null");
                return answer;
            }
            Ended::Failed(error) => panic!("the invocation failed: {error}"),
            Ended::Returned(_) | Ended::Crashed => sleep(secs(1)).await,
        }
    }
    panic!("the process died {MOST_CRASHES_IN_A_ROW} times in a row");
}

fn has_null(value: &Value) -> bool {
    match value {
        Value::Object(object) => object.values().any(has_null),
        Value::Array(items) => items.iter().any(has_null),
        scalar => scalar.is_null(),
    }
}
