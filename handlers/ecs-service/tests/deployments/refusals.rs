//! Calls that ECS refuses, and times that cannot work together.

use serde_json::json;
use stackhand::{Code, mins, secs};
use stackhand_test::Protocol;

use crate::support::*;

const INVALID: &str = "InvalidParameterException";
const NO_LISTENER: &str =
    "The target group with targetGroupArn tg does not have an associated load balancer.";

#[tokio::test(start_paused = true)]
async fn a_refusal_that_clears_is_outlasted_on_create_update_and_delete() {
    let no_role = "Unable to assume the service linked role. Please verify that it exists.";
    for mut scene in scenes() {
        scene.ecs.refuse("CreateService", secs(100), INVALID, NO_LISTENER);
        scene.deployed(json!({})).await;
        scene.ecs.refuse("UpdateService", secs(100), INVALID, NO_LISTENER);
        succeeds(&scene.update(json!({"TaskDefinition": "web:2"})).await);
        scene.runs("web:2", 2);
        scene.ecs.refuse("DeleteService", secs(100), INVALID, no_role);
        succeeds(&scene.stack.delete().await);
        assert!(scene.ecs.services().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn one_that_stands_gets_a_next_step_and_a_true_code() {
    let mut scene = Scene::new(Protocol::Registry);
    scene.ecs.refuse("CreateService", mins(60), "NamespaceNotFoundException", "No namespace shop.");
    let failed = scene.create(json!({})).await;
    fails_saying(&failed, &["No namespace shop", "Create that Cloud Map namespace first"]);
    assert_eq!(failed.code(), Some(Code::InvalidRequest));
    took(&failed, 180..=200);
}

#[tokio::test(start_paused = true)]
async fn a_role_that_cannot_be_given_is_not_waited_for() {
    let words = "You cannot specify an IAM role for services that require a service linked role.";
    for mut scene in scenes() {
        scene.ecs.refuse("CreateService", mins(60), INVALID, words);
        let failed = scene.create(json!({})).await;
        fails_saying(&failed, &[words, "Remove Role"]);
        took(&failed, 0..=5);
    }
}

#[tokio::test(start_paused = true)]
async fn the_rollback_of_a_refused_update_deploys_nothing() {
    for mut scene in scenes() {
        scene.deployed(json!({})).await;
        scene.ecs.deregister_task_definition("web:2");
        let failed = scene.update(json!({"TaskDefinition": "web:2"})).await;
        fails_saying(&failed, &["inactive", "Register the revision again"]);
        succeeds(&scene.stack.roll_back().await);
        assert_eq!(scene.ecs.deployments(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stuck_delete_quotes_what_holds_it_up() {
    for mut scene in scenes() {
        scene.deployed(json!({})).await;
        scene.ecs.block_draining(
            "failed to deregister targets in (target-group tg) with (error The role is missing)",
        );
        fails_saying(
            &scene.stack.delete().await,
            &["could not be deregistered", "role is missing"],
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_cannot_end_in_time_is_refused_by_name_before_any_change() {
    let baking = |minutes| json!({"Strategy": "BLUE_GREEN", "BakeTimeInMinutes": minutes});
    for (changes, fragments) in [
        (
            json!({"SoakSeconds": 600, "StabilizationTimeoutSeconds": 300}),
            ["SoakSeconds", "StabilizationTimeoutSeconds"],
        ),
        (
            json!({"DeploymentConfiguration": baking(10), "StabilizationTimeoutSeconds": 300}),
            ["BakeTimeInMinutes", "StabilizationTimeoutSeconds"],
        ),
        (json!({"DeploymentConfiguration": baking(90)}), ["BakeTimeInMinutes", "ServiceTimeout"]),
    ] {
        let mut scene = Scene::new(Protocol::Custom);
        scene.deployed(json!({})).await;
        let refused = scene.update(overlay(changes, json!({"TaskDefinition": "web:2"}))).await;
        fails_saying(&refused, &fragments);
        assert_eq!(called(&refused, "UpdateService"), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn an_unset_timeout_allows_for_the_bake() {
    let mut scene = Scene::new(Protocol::Registry);
    let baking = json!({"Strategy": "BLUE_GREEN", "BakeTimeInMinutes": 35});
    scene.deployed(json!({"DeploymentConfiguration": baking})).await;
    let updated = scene.update(json!({"TaskDefinition": "web:2"})).await;
    succeeds(&updated);
    took(&updated, 2261..=2300);
}
