//! An update changes what the template changed, and nothing else.

use serde_json::json;
use stackhand::{Code, Tags};
use stackhand_test::Protocol;

use crate::support::*;

const OWNER: &str = "stackhand:owner=demo/Web";

#[tokio::test(start_paused = true)]
async fn an_autoscaled_count_is_kept_until_the_template_changes_it() {
    for mut scene in scenes() {
        scene.deployed(json!({"Tags": tag_list(&[("old", "true")])})).await;
        scene.outside_update(None, Some(9)).await;
        wait(90).await;

        let retagged = scene.update(json!({"Tags": tag_list(&[("new", "007")])})).await;
        succeeds(&retagged);
        took(&retagged, 0..=5);
        assert_eq!(scene.tags(), ["new=007", OWNER]);
        succeeds(&scene.update(json!({"TaskDefinition": "web:2"})).await);
        scene.runs("web:2", 9);

        succeeds(&scene.update(json!({"DesiredCount": 3})).await);
        scene.runs("web:2", 3);
        assert_eq!(scene.ecs.deployments(), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn resource_tags_win_over_stack_tags_and_other_peoples_tags_stay() {
    let stack_tags = Tags::from([("team".into(), "stack".into()), ("cost".into(), "7".into())]);
    let mut scene = Scene::new(Protocol::Registry).setup(|stack| stack.stack_tags(stack_tags));
    scene.deployed(json!({"Tags": tag_list(&[("team", "web")])})).await;
    assert_eq!(scene.tags(), ["cost=7", OWNER, "team=web"]);

    let retag =
        scene.outsider().tag_resource().resource_arn(scene.live()["serviceArn"].as_str().unwrap());
    retag
        .tags(aws_sdk_ecs::types::Tag::builder().key("by").value("hand").build())
        .send()
        .await
        .unwrap();
    succeeds(&scene.update(json!({"Tags": null})).await);
    assert_eq!(scene.tags(), ["by=hand", "cost=7", OWNER, "team=stack"]);
}

#[tokio::test(start_paused = true)]
async fn tags_that_ecs_or_we_cannot_take_are_refused_before_any_call() {
    for (tags, says) in [
        (
            tag_list(&[("a", "1"), ("stackhand:owner", "me")]),
            "Tags/1/Key: stackhand:owner is reserved",
        ),
        (json!([{"Value": "1"}]), "Tags/0/Key: is required"),
    ] {
        let mut scene = Scene::new(Protocol::Registry);
        let failed = scene.create(json!({"Tags": tags})).await;
        fails_saying(&failed, &[says]);
        assert_eq!((failed.code(), scene.ecs.calls().len()), (Some(Code::InvalidRequest), 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_misspelt_property_creates_nothing() {
    let mut scene = Scene::new(Protocol::Custom);
    let failed = scene.create(json!({"DesiredCuont": 2})).await;
    fails_saying(&failed, &["DesiredCuont", "DesiredCount"]);
    succeeds(&scene.stack.delete().await);
    assert!(scene.ecs.calls().is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_invalid_update_can_be_rolled_back() {
    let external = json!({"DeploymentController": {"Type": "EXTERNAL"}, "TaskDefinition": "web:2"});
    for (change, says) in [
        (json!({"DesiredCount": "two"}), ["DesiredCount", "expected an integer"]),
        (external, ["DeploymentController", "EXTERNAL"]),
    ] {
        let mut scene = Scene::new(Protocol::Custom);
        scene.deployed(json!({"Tags": tag_list(&[("a", "1")])})).await;
        fails_saying(&scene.update(change).await, &says);
        succeeds(&scene.stack.roll_back().await);
        assert!(scene.ecs.requests("UpdateService").is_empty());
        assert_eq!(scene.tags(), ["a=1", OWNER]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_name_replaces_the_service() {
    let mut scene = Scene::new(Protocol::Custom);
    scene.deployed(json!({})).await;
    let replaced = scene.update(json!({"ServiceName": "api"})).await;
    assert!(replaced.id().unwrap().ends_with("service/main/api"));
    assert_eq!(scene.ecs.services(), ["api"]);
}

#[tokio::test(start_paused = true)]
async fn a_replacement_under_the_same_name_leaves_the_old_service_running() {
    let mut scene = Scene::new(Protocol::Custom);
    scene.deployed(json!({})).await;
    let failed = scene.update(json!({"SchedulingStrategy": "DAEMON", "DesiredCount": null})).await;
    fails_saying(&failed, &["already exists", "ServiceName"]);
    succeeds(&scene.stack.roll_back().await);
    assert_eq!(scene.live()["status"], "ACTIVE");
    scene.runs("web:1", 2);
}
