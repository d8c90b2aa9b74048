use serde_json::{Value, json};
use stackhand_test::{HookChange, HookProtocol, HookStack, no_aws};

use super::handler::Handler;

fn stack(protocol: HookProtocol) -> HookStack {
    HookStack::new(protocol, Handler::new, &no_aws())
}

fn bucket(logical_id: &str, properties: Value) -> HookChange {
    HookChange::create(logical_id, "AWS::S3::Bucket", properties)
}

fn versioning(status: &str) -> Value {
    json!({"VersioningConfiguration": {"Status": status}})
}

#[tokio::test(start_paused = true)]
async fn a_bucket_needs_versioning() {
    for mut stack in HookProtocol::all().map(stack) {
        let versioned = bucket("Files", versioning("Enabled"));
        stack.resource(&versioned).await.assert_succeeded();

        let outcome = stack.resource(&bucket("Files", json!({}))).await;
        let messages = outcome.finding_messages();
        assert_eq!(messages, ["Files: the bucket keeps no versions."]);

        let hidden = bucket("Files", versioning("{{resolve:ssm:status}}"));
        assert!(!stack.resource(&hidden).await.succeeded());
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_set_is_judged_on_what_is_known() {
    let changes = [
        bucket("Later", versioning("{{changeSet:KNOWN_AFTER_APPLY}}")),
        bucket("Paused", versioning("Suspended")),
        HookChange::delete("Old", "AWS::S3::Bucket", json!({})),
    ];
    let outcome = stack(HookProtocol::Lambda).change_set(&changes).await;
    assert!(outcome.reason().starts_with("Paused: "), "{outcome}");
    assert_eq!(outcome.finding_messages().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_configuration_can_exempt_a_bucket() {
    let configuration = json!({"ExemptBuckets": ["scratch"]});
    let mut stack = stack(HookProtocol::Registry).type_configuration(configuration);
    let scratch = bucket("Scratch", json!({"BucketName": "scratch"}));
    stack.resource(&scratch).await.assert_succeeded();
}
