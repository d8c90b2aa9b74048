//! CloudFormation cancels an operation, and what it made or changed is taken back.

use ecs_service::EcsService;
use serde_json::{Value, json};
use stackhand::{mins, secs};
use stackhand_test::{Fault, Protocol, check_cancellations};

use crate::support::*;

async fn survives_every_cancellation(versions: &[Value]) {
    let world = || {
        let ecs = account();
        let summary = |live: Value| ["serviceName", "taskDefinition"].map(|key| live[key].clone());
        let config = ecs.config();
        (config, move || {
            Vec::from_iter(ecs.services().iter().filter_map(|it| ecs.service(it)).map(summary))
        })
    };
    check_cancellations(EcsService::new, world, versions).await;
}

#[tokio::test(start_paused = true)]
async fn a_create_an_update_and_a_rename_can_be_cancelled_at_any_call() {
    let version = |changes| overlay(template(json!({"DesiredCount": 0})), changes);
    let changes = [json!({}), json!({"TaskDefinition": "web:2"}), json!({"ServiceName": "api"})];
    survives_every_cancellation(&changes.map(version)).await;
}

#[tokio::test(start_paused = true)]
async fn so_can_the_replacement_of_a_service_with_a_generated_name() {
    let version =
        |launch| template(json!({"DesiredCount": 0, "ServiceName": null, "LaunchType": launch}));
    survives_every_cancellation(&["EC2", "FARGATE"].map(version)).await;
}

#[tokio::test(start_paused = true)]
async fn a_role_from_the_first_release_still_deletes_a_running_create_of_a_generated_name() {
    let mut scene = Scene::new(Protocol::Custom).setup(|stack| {
        stack.fault(Fault::deny("ListServices")).fault(Fault::crash_after("CreateService"))
    });
    scene.stack.cancel_after(secs(5));
    assert!(scene.create(json!({"ServiceName": null})).await.was_cancelled());
    assert_eq!(scene.ecs.services().len(), 1);
    succeeds(&scene.stack.delete().await);
    scene.stack.settle().await;
    assert!(scene.ecs.services().is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_rollback_of_a_cancelled_rename_leaves_a_pipelines_revision_alone() {
    let mut scene = Scene::new(Protocol::Custom);
    scene.deployed(json!({})).await;
    scene.outside_update(Some("web:7"), None).await;
    scene.stack.cancel_after(secs(5));
    assert!(scene.update(json!({"ServiceName": "api"})).await.was_cancelled());
    scene.stack.wait(mins(30)).await;
    let rolled_back = scene.stack.roll_back().await;
    assert_eq!((rolled_back.succeeded(), rolled_back.attribute("Name")), (true, Some("web")));
    assert_eq!(scene.ecs.services(), ["web"]);
    scene.runs("web:7", 2);
}

#[tokio::test(start_paused = true)]
async fn three_deaths_after_the_create_call_leave_no_service() {
    let mut scene = Scene::new(Protocol::Custom)
        .setup(|stack| stack.fault(Fault::crash_after("CreateService").times(3)));
    fails_saying(&scene.create(json!({})).await, &["died 3 time(s)"]);
    succeeds(&scene.stack.delete().await);
    assert!(scene.ecs.services().is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_rollback_of_a_refused_update_succeeds() {
    let version = |n: usize, tags: usize| {
        let tag = |key| json!({"Key": format!("k{key}"), "Value": n.to_string()});
        json!({
            "TaskDefinition": format!("web:{n}"),
            "Tags": (0..tags).map(tag).collect::<Value>(),
            "ForceNewDeployment": {"EnableForceNewDeployment": true, "ForceNewDeploymentNonce": n.to_string()},
        })
    };
    // With 48 tags and a nonce, the stamp is in the owner's tag.
    for (refused, tags) in [("PutItem", 1), ("PutRule", 1), ("PutItem", 48)] {
        let mut scene = Scene::new(Protocol::Custom);
        scene.deployed(version(1, tags)).await;
        let before = scene.tags();
        let mut scene = scene.setup(|stack| stack.fault(Fault::deny(refused)));
        fails_saying(&scene.update(version(2, tags)).await, &[refused]);
        succeeds(&scene.stack.roll_back().await);
        assert_eq!((scene.tags(), scene.ecs.deployments()), (before, 1));
    }
}
