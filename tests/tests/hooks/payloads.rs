//! Fetching and reading the payload of a stack or a change set.

use serde_json::{Value, json};
use stackhand::hook::{Action, MaybeKnown, Target, TargetKind};
use stackhand_test::{Fault, HookProtocol, Reply, no_aws, scripted_aws};

use crate::support::*;

/// The test kit looks for this signature in logs and answers.
const URL: &str = "https://bucket.test/object?X-Amz-Signature=keep-secret";

/// The answer when `url` gives `reply`, and the target if the hook ran.
async fn fetch_from(url: &str, target_name: &str, reply: Reply) -> (Value, Option<Target>) {
    let (mut stack, seen) = recorder(HookProtocol::Lambda, &scripted_aws(move |_| reply.clone()));
    let answer = stack.invoke(&event(target_name, json!({"payload": url})).to_string()).await;
    assert_eq!(answer["clientRequestToken"], TOKEN);
    (answer, seen.lock().unwrap().pop())
}

async fn fetch(target_name: &str, body: impl ToString) -> (Value, Option<Target>) {
    fetch_from(URL, target_name, Reply::raw(200, body.to_string())).await
}

#[tokio::test(start_paused = true)]
async fn a_stack_shows_its_templates() {
    for protocol in HookProtocol::all() {
        for (previous, template, action) in [
            (None, Some("new"), Action::Create),
            (Some("old"), Some("new"), Action::Update),
            (None, None, Action::Delete),
        ] {
            let (mut stack, seen) = recorder(protocol, &no_aws());
            stack.stack(previous, template).await.assert_succeeded();
            let target = &seen.lock().unwrap()[0];
            assert_eq!((target.kind(), target.action()), (TargetKind::Stack, action));
            assert_eq!((target.previous_template(), target.template()), (previous, template));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_java_librarys_spelling_is_read_too() {
    let payload = json!({
        "Template": {"Resources": {}},
        "ChangedResources": [{
            "LogicalResourceId": "Jobs",
            "ResourceType": QUEUE,
            "Action": "Update",
            "ResourceProperties": r#"{"DelaySeconds": "2"}"#,
            "PreviousResourceProperties": {"Properties": {"DelaySeconds": "1"}},
        }],
    });
    let target = fetch("CHANGE_SET", format!("\u{feff}{payload}")).await.1.unwrap();
    let change = &target.changes()[0];
    assert_eq!((target.template(), change.action()), (Some(r#"{"Resources":{}}"#), Action::Update));
    assert_eq!(change.properties().unwrap(), Some(json!({"DelaySeconds": "2"})));
    assert_eq!(change.previous_properties().unwrap(), Some(json!({"DelaySeconds": "1"})));
}

#[tokio::test(start_paused = true)]
async fn a_resource_without_an_inline_model_is_fetched() {
    let target = fetch(QUEUE, json!({"resourceProperties": {"FifoQueue": true}})).await.1.unwrap();
    assert_eq!(target.changes()[0].properties().unwrap(), Some(json!({"FifoQueue": true})));
}

fn change_set(key: &str, value: Value) -> String {
    let mut item = json!({"logicalResourceId": "Jobs", "resourceType": QUEUE, "action": "CREATE"});
    item[key] = value;
    json!({"changedResources": [item]}).to_string()
}

#[tokio::test(start_paused = true)]
async fn properties_that_did_not_come_are_not_taken_to_be_empty() {
    let properties = async |context| {
        let target = fetch("CHANGE_SET", change_set("afterContext", context)).await.1.unwrap();
        target.changes()[0].properties::<Value>().map_err(|error| error.to_string())
    };
    assert_eq!(properties(json!("{}")).await, Ok(Some(json!({}))));
    let missing = "Jobs: the request does not hold its properties.";
    assert_eq!(properties(Value::Null).await, Err(missing.to_owned()));
}

#[tokio::test(start_paused = true)]
async fn a_change_sets_properties_are_parsed_only_when_they_are_read() {
    let large = json!({"Properties": {"Name": "x".repeat(1 << 20)}});
    let (answer, target) = fetch("CHANGE_SET", change_set("afterContext", large)).await;
    assert_eq!(answer["hookStatus"], "SUCCESS");
    let change = target.unwrap().changes()[0].clone();
    assert!(change.properties::<Value>().unwrap_err().to_string().contains("the limit is"));
    assert_eq!(change.deletion_policy(), Some(MaybeKnown::Unknown));
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_payload_never_reaches_the_hook() {
    for (target_name, body, cause) in [
        ("STACK", String::new(), "not JSON"),
        ("STACK", "<html>".into(), "not JSON"),
        ("STACK", "[]".into(), "not a JSON object"),
        ("STACK", r#"{"template": 5}"#.into(), "no template"),
        ("STACK", " ".repeat((16 << 20) + 1), "larger than the limit of 16 MiB"),
        ("CHANGE_SET", r#"{"changedResources": [{"#.into(), "not JSON"),
        ("CHANGE_SET", r#"{"template": "{}"}"#.into(), "no list of changedResources"),
        ("CHANGE_SET", r#"{"changedResources": {}}"#.into(), "no list of changedResources"),
        ("CHANGE_SET", r#"{"changedResources": [1]}"#.into(), "changedResources/0: not a JSON"),
        ("CHANGE_SET", change_set("resourceType", Value::Null), "no resourceType"),
        ("CHANGE_SET", change_set("action", json!("MOVE")), "its action"),
        ("CHANGE_SET", change_set("afterContext", json!("{")), "afterContext: not JSON"),
        ("CHANGE_SET", change_set("afterContext", json!({"Properties": "x"})), "not an object"),
    ] {
        let (answer, target) = fetch(target_name, body).await;
        assert_undecided(&answer, cause);
        assert!(target.is_none());
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_or_a_bad_url_is_named_without_the_signature() {
    for (url, status, cause) in [
        (URL, 403, "HTTP 403"),
        (URL, 302, "HTTP 302"),
        (URL, 206, "HTTP 206"),
        (URL, 503, "HTTP 503"),
        ("http://bucket.test/object?keep-secret", 200, "not an HTTPS one"),
        ("keep-secret", 200, "not an HTTPS one"),
        ("https://bucket.test?keep-secret/", 200, "malformed"),
        ("https://bucket.test/an object?keep-secret", 200, "malformed"),
    ] {
        // S3 repeats the signature in its refusal.
        let reply = Reply::raw(status, r#"{"template": "keep-secret"}"#);
        assert_undecided(&fetch_from(url, "STACK", reply).await.0, cause);
    }
}

#[tokio::test(start_paused = true)]
async fn a_fetch_is_tried_again_within_the_invocation() {
    let fetch = "GET /payload";
    for (fault, tries, cause) in [
        (Fault::fail(fetch, 503, "SlowDown").times(3), 4..=4, None),
        (Fault::lose_answer(fetch), 2..=2, None),
        (Fault::hang(fetch).times(1), 2..=2, None),
        (Fault::fail(fetch, 500, "InternalError"), 4..=4, Some("HTTP 500")),
        (Fault::deny(fetch), 1..=1, Some("HTTP 403")),
        (Fault::hang(fetch), 2..=3, Some("did not arrive in 10 s")),
    ] {
        let outcome = lenient().fault(fault).change_set(&[queue()]).await;
        assert!(tries.contains(&outcome.calls().len()), "{:?}", outcome.calls());
        assert_eq!(outcome.invocations(), 1);
        match cause {
            Some(cause) => assert_undecided(outcome.answer(), cause),
            None => outcome.assert_succeeded(),
        }
    }
}
