use serde_json::{Value, json};
use stackhand::Code;
use stackhand_test::{HookChange, HookProtocol, HookStack, Outcome, no_aws};

use super::*;

const SERVICE: &str = "AWS::ECS::Service";
const UNKNOWN: &str = "{{changeSet:KNOWN_AFTER_APPLY}}";

fn stack(protocol: HookProtocol) -> HookStack {
    HookStack::new(protocol, |_| RequireRollback, &no_aws())
}

fn with_breaker(breaker: Value) -> Value {
    json!({"DesiredCount": 2, "DeploymentConfiguration": {"DeploymentCircuitBreaker": breaker}})
}

/// The outcome of a create and an update, as each kind of target that has resources, in each protocol.
async fn outcomes(properties: &Value) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    for mut stack in HookProtocol::all().map(stack) {
        for change in [
            HookChange::create("Web", SERVICE, properties.clone()),
            HookChange::update("Web", SERVICE, json!({}), properties.clone()),
        ] {
            outcomes.push(stack.resource(&change).await);
            outcomes.push(stack.cloud_control(&change).await);
            outcomes.push(stack.change_set(&[change]).await);
        }
    }
    outcomes
}

#[tokio::test(start_paused = true)]
async fn a_breaker_that_rolls_back_passes() {
    let properties = with_breaker(json!({"Enable": true, "Rollback": "True"}));
    outcomes(&properties).await.iter().for_each(Outcome::assert_succeeded);
}

#[tokio::test(start_paused = true)]
async fn what_is_not_known_passes_only_in_a_change_set() {
    for properties in [
        with_breaker(json!({"Enable": UNKNOWN, "Rollback": true})),
        with_breaker(json!({"Enable": true, "Rollback": "{{resolve:ssm:rollback}}"})),
        with_breaker(json!(UNKNOWN)),
        json!({"DeploymentConfiguration": UNKNOWN}),
    ] {
        let (mut stack, change) =
            (stack(HookProtocol::Lambda), HookChange::create("Web", SERVICE, properties));
        assert!(stack.resource(&change).await.reason().contains(NOT_KNOWN));
        stack.change_set(&[change]).await.assert_succeeded();
    }
}

#[tokio::test(start_paused = true)]
async fn anything_less_is_refused_with_what_to_add() {
    for (properties, problem) in [
        (json!({}), "has no deployment circuit breaker"),
        (json!({"DeploymentConfiguration": {"MaximumPercent": 200}}), "has no deployment"),
        (with_breaker(Value::Null), "has no deployment"),
        (with_breaker(json!({"Rollback": true})), "is not enabled"),
        (with_breaker(json!({"Enable": false, "Rollback": UNKNOWN})), "is not enabled"),
        (with_breaker(json!({"Enable": true})), "does not roll back"),
        (with_breaker(json!({"Enable": UNKNOWN, "Rollback": false})), "does not roll back"),
    ] {
        for outcome in outcomes(&properties).await {
            assert_eq!(outcome.answer()["errorCode"], "NonCompliant", "{properties}");
            assert!(outcome.reason().contains(problem), "{outcome}");
            assert!(outcome.reason().ends_with(REMEDY), "{outcome}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_set_names_each_service_at_fault_and_nothing_else() {
    let changes = [
        HookChange::create("Api", SERVICE, json!({})),
        HookChange::create(
            "Good",
            SERVICE,
            with_breaker(json!({"Enable": true, "Rollback": true})),
        ),
        HookChange::delete("Old", SERVICE, json!({})),
        HookChange::create("Queue", "AWS::SQS::Queue", json!({"DeploymentConfiguration": 1})),
        HookChange::create("Web", SERVICE, json!({})),
    ];
    let outcome = stack(HookProtocol::Lambda).change_set(&changes).await;
    let problem = "the service has no deployment circuit breaker.";
    assert_eq!(outcome.reason(), format!("Api, Web: {problem} {REMEDY}"));
    assert_eq!(outcome.finding_messages().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn deletes_and_other_types_pass() {
    for mut stack in HookProtocol::all().map(stack) {
        stack.resource(&HookChange::delete("Web", SERVICE, json!({}))).await.assert_succeeded();
        let queue = HookChange::create("Jobs", "AWS::SQS::Queue", json!({}));
        stack.resource(&queue).await.assert_succeeded();
        stack.stack(None, Some("Resources: {}")).await.assert_succeeded();
    }
}

#[tokio::test(start_paused = true)]
async fn a_stack_is_judged_by_its_template() {
    let template = "Resources: {Web: {Type: AWS::ECS::Service}}";
    let outcome = stack(HookProtocol::Lambda).stack(None, Some(template)).await;
    assert!(outcome.reason().starts_with("Web: the service has no deployment"), "{outcome}");
}

#[tokio::test(start_paused = true)]
async fn another_controller_is_told_why_the_breaker_is_not_enough() {
    for outcome in outcomes(&json!({"DeploymentController": {"Type": "CODE_DEPLOY"}})).await {
        assert!(outcome.reason().ends_with(OTHER_CONTROLLER), "{outcome}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_value_of_the_wrong_type_is_no_pass() {
    for outcome in outcomes(&with_breaker(json!({"Enable": "yes", "Rollback": true}))).await {
        assert_eq!(outcome.code(), Some(Code::InternalFailure));
        let cause = "DeploymentConfiguration/DeploymentCircuitBreaker/Enable: expected a boolean, got a string.";
        assert!(outcome.reason().ends_with(cause), "{outcome}");
    }
}
