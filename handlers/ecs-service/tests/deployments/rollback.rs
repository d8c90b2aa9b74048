//! A failed update ends on what was live, and never at someone else's cost.

use serde_json::{Value, json};
use stackhand::secs;
use stackhand_sim::{Fate, Quirk};
use stackhand_test::{Fault, Protocol};

use crate::support::*;

fn web2() -> Value {
    json!({"TaskDefinition": "web:2"})
}

fn force(nonce: &str) -> Value {
    json!({"ForceNewDeployment": {"EnableForceNewDeployment": true, "ForceNewDeploymentNonce": nonce}})
}

/// CloudFormation's own rollback finds nothing to change.
async fn rollback_is_idle(scene: &mut Scene) {
    let outcome = scene.stack.roll_back().await;
    succeeds(&outcome);
    took(&outcome, 0..=5);
    assert_eq!(called(&outcome, "UpdateService"), 0);
}

fn failure_tag(scene: &Scene) -> String {
    scene.tags().into_iter().find(|tag| tag.starts_with("stackhand:failed=")).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_bad_update_is_stopped_and_keeps_the_healthy_tasks() {
    for mut scene in scenes() {
        scene.deployed(json!({})).await;
        let started = scene.ecs.last_task_started_at("web");
        scene.ecs.script("web:2", [Fate::crash()]);
        scene.ecs.deregister_task_definition("web:1");

        let failed = scene.update(web2()).await;
        fails_saying(&failed, &["exit code 1", "Rolled back."]);
        scene.failed_on_task(&failed, 3);
        scene.runs("web:1", 2);
        assert_eq!((scene.ecs.deployments(), scene.ecs.last_task_started_at("web")), (2, started));
        assert_eq!(scene.live()["deployments"].as_array().unwrap().len(), 1);
        // A later release reads this tag, so its value is a stored format.
        assert_eq!(failure_tag(&scene), "stackhand:failed=1:32549a63d9573e6b");

        rollback_is_idle(&mut scene).await;
        let next =
            scene.update(json!({"TaskDefinition": "web:3", "AllowableStartupFailures": 0})).await;
        scene.succeeded_once_steady(&next);
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_stop_does_not_restore_is_restored_too() {
    for stale in [0, 25] {
        for scene in scenes() {
            let mut scene = scene.quirk(Quirk::StaleReads(secs(stale)));
            scene.deployed(json!({"Tags": tag_list(&[("kept", "1"), ("old", "1")])})).await;
            scene.outside_update(None, Some(3)).await;
            let retag = scene
                .outsider()
                .tag_resource()
                .resource_arn(scene.live()["serviceArn"].as_str().unwrap());
            retag
                .tags(aws_sdk_ecs::types::Tag::builder().key("new").value("theirs").build())
                .send()
                .await
                .unwrap();
            wait(90).await;
            let tags = scene.tags();

            scene.ecs.script("web:2", [Fate::image_missing()]);
            let change = json!({
                "TaskDefinition": "web:2", "DesiredCount": 5, "EnableExecuteCommand": true,
                "Tags": tag_list(&[("kept", "2"), ("new", "ours")]),
            });
            fails_saying(&scene.update(change).await, &["Image not found", "Rolled back."]);
            scene.runs("web:1", 3);
            let mut tags = tags;
            tags.push(failure_tag(&scene));
            tags.sort();
            assert_eq!(
                (&scene.live()["enableExecuteCommand"], scene.tags()),
                (&json!(false), tags)
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn when_ecs_will_not_stop_the_deployment_what_was_live_is_deployed_again() {
    let refusals: [fn(Scene) -> Scene; 3] = [
        |scene| scene.quirk(Quirk::NoServiceDeployments),
        |scene| scene.setup(|stack| stack.fault(Fault::deny("StopServiceDeployment"))),
        |scene| scene.quirk(Quirk::NoServiceDeployments).quirk(Quirk::NoRolloutState),
    ];
    for refusal in refusals {
        for mut scene in scenes().map(refusal) {
            scene.deployed(json!({})).await;
            scene.ecs.script("web:2", [Fate::crash()]);
            fails_saying(&scene.update(web2()).await, &["exit code 1", "Rolled back."]);
            scene.runs("web:1", 2);
            rollback_is_idle(&mut scene).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_target_is_what_was_live_and_not_the_previous_template() {
    for pipeline_lead in [1, 90] {
        let mut scene = Scene::new(Protocol::Registry);
        scene.deployed(json!({})).await;
        scene.outside_update(Some("web:7"), None).await;
        wait(pipeline_lead).await;
        scene.ecs.script("web:2", [Fate::crash()]);
        fails_saying(&scene.update(web2()).await, &["Rolled back."]);
        scene.runs("web:7", 2);
    }
}

#[tokio::test(start_paused = true)]
async fn so_it_is_when_the_circuit_breaker_passes_over_what_was_live() {
    for mut scene in scenes() {
        let breaker = json!({"DeploymentCircuitBreaker": {"Enable": true, "Rollback": true}});
        scene
            .deployed(json!({"AllowableStartupFailures": 50, "DeploymentConfiguration": breaker}))
            .await;
        scene.outside_update(Some("web:7"), None).await;
        scene.ecs.script("web:2", [Fate::image_missing()]);
        fails_saying(&scene.update(web2()).await, &["circuit breaker", "Rolled back."]);
        scene.runs("web:7", 2);
    }
}

#[tokio::test(start_paused = true)]
async fn cloudformations_rollback_undoes_neither_a_pipeline_nor_autoscaling() {
    for mut scene in scenes() {
        scene.deployed(json!({})).await;
        scene.outside_update(Some("web:7"), Some(9)).await;
        wait(90).await;
        scene.ecs.deregister_task_definition("web:1");
        scene.ecs.script("web:2", [Fate::crash()]);
        let failed = scene.update(json!({"TaskDefinition": "web:2", "DesiredCount": 4})).await;
        fails_saying(&failed, &["Rolled back."]);
        rollback_is_idle(&mut scene).await;
        scene.runs("web:7", 9);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_was_left_in_place_is_no_rollback_target() {
    for mut scene in scenes() {
        scene.deployed(json!({})).await;
        scene.ecs.script_default([Fate::crash()]);
        let left = scene.update(json!({"TaskDefinition": "web:2", "OnFailure": "LEAVE"})).await;
        fails_saying(&left, &["Left in place"]);
        let failed = scene.update(json!({"TaskDefinition": "web:3", "OnFailure": null})).await;
        fails_saying(&failed, &["exit code 1", "Rolled back."]);
        scene.runs("web:1", 2);
        // Going back to what failed is a real change, and must not pass on the old tasks.
        fails_saying(&scene.update(web2()).await, &["exit code 1", "Rolled back."]);
    }
}

#[tokio::test(start_paused = true)]
async fn our_own_tag_never_fails_cloudformations_rollback() {
    let scene = Scene::new(Protocol::Registry);
    let mut scene = scene.setup(|stack| stack.fault(Fault::deny("UntagResource")));
    scene.deployed(json!({})).await;
    scene.ecs.script("web:2", [Fate::crash()]);
    fails_saying(&scene.update(web2()).await, &["Rolled back."]);
    rollback_is_idle(&mut scene).await;
    assert_eq!(failure_tag(&scene), "stackhand:failed=");
}

#[tokio::test(start_paused = true)]
async fn a_crash_after_the_rollout_completed_is_rolled_back() {
    for mut scene in scenes() {
        scene.deployed(json!({"SoakSeconds": 120})).await;
        scene.ecs.script("web:2", [Fate::late_crash().after(secs(100))]);
        fails_saying(&scene.update(web2()).await, &["exit code 3", "Rolled back."]);
        scene.runs("web:1", 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_that_fails_gives_both_causes() {
    for mut scene in scenes() {
        scene.deployed(json!({"SoakSeconds": 120})).await;
        scene.ecs.script("web:2", [Fate::late_crash().after(secs(100))]);
        scene.ecs.script("web:1", [Fate::secret_denied()]);
        fails_saying(
            &scene.update(web2()).await,
            &["exit code 3", "Rollback failed too", "db-password"],
        );
        // Nothing is left to change, yet the service is broken.
        fails_saying(&scene.stack.roll_back().await, &["db-password"]);
    }
}

#[tokio::test(start_paused = true)]
async fn leave_keeps_the_failure_until_cloudformation_takes_it_back() {
    for mut scene in scenes() {
        scene.deployed(json!({})).await;
        scene.ecs.script("web:2", [Fate::crash()]);
        let failed = scene.update(json!({"TaskDefinition": "web:2", "OnFailure": "LEAVE"})).await;
        fails_saying(&failed, &["exit code 1", "Left in place"]);
        scene.failed_on_task(&failed, 3);
        assert!(scene.live()["taskDefinition"].as_str().unwrap().ends_with("web:2"));
        succeeds(&scene.stack.roll_back().await);
        scene.runs("web:1", 2);
    }
}

#[tokio::test(start_paused = true)]
async fn the_circuit_breaker_is_reported_by_its_underlying_cause() {
    for rolls_back in [true, false] {
        for mut scene in scenes() {
            let breaker =
                json!({"DeploymentCircuitBreaker": {"Enable": true, "Rollback": rolls_back}});
            scene
                .deployed(
                    json!({"AllowableStartupFailures": 50, "DeploymentConfiguration": breaker}),
                )
                .await;
            scene.ecs.script("web:2", [Fate::image_missing()]);
            let failed = scene.update(web2()).await;
            fails_saying(
                &failed,
                &["Image not found", "web:v2", "circuit breaker", "Rolled back."],
            );
            took(&failed, if rolls_back { 234..=250 } else { 380..=396 });
            scene.runs("web:1", 2);
            assert_eq!(scene.ecs.deployments(), if rolls_back { 2 } else { 3 });
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_alarm_is_named_and_its_rollback_awaited() {
    for mut scene in scenes() {
        let alarms =
            json!({"Alarms": {"Enable": true, "Rollback": true, "AlarmNames": ["web-5xx"]}});
        scene.deployed(json!({"DeploymentConfiguration": alarms})).await;
        let ecs = scene.ecs.clone();
        after(25, async move { ecs.raise_alarm("web") });
        let failed = scene.update(web2()).await;
        fails_saying(&failed, &["An alarm failed the deployment", "web-5xx", "Rolled back."]);
        scene.runs("web:1", 2);
        assert_eq!(
            (called(&failed, "UpdateService"), called(&failed, "StopServiceDeployment")),
            (1, 0)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn someone_elses_deployment_is_never_undone() {
    for change in
        [json!({"TaskDefinition": "web:2", "DesiredCount": 3}), json!({"DesiredCount": 3})]
    {
        for mut scene in scenes() {
            scene.deployed(json!({})).await;
            after(12, scene.outside_update(Some("web:7"), None));
            let failed = scene.update(change.clone()).await;
            fails_saying(&failed, &["superseded", "web:7", "not ours to undo"]);
            took(&failed, 12..=20);
            assert_eq!(scene.ecs.requests("UpdateService").len(), 2);
            wait(120).await;
            scene.runs("web:7", 3);
            // CloudFormation's rollback takes back only what is still ours.
            succeeds(&scene.stack.roll_back().await);
            scene.runs("web:7", 2);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_update_takes_its_tags_back() {
    for mut scene in scenes() {
        scene.deployed(json!({"Tags": tag_list(&[("version", "1")])})).await;
        let tags = scene.tags();
        scene.ecs.deregister_task_definition("web:2");
        let failed = scene
            .update(json!({"TaskDefinition": "web:2", "Tags": tag_list(&[("version", "2")])}))
            .await;
        fails_saying(&failed, &["TaskDefinition is inactive"]);
        assert!(scene.tags().contains(&"version=1".to_owned()));
        rollback_is_idle(&mut scene).await;
        assert_eq!((scene.tags(), scene.ecs.deployments()), (tags, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_forced_deployment_is_not_forced_again_by_cloudformations_rollback() {
    for mut scene in scenes() {
        scene.deployed(force("a")).await;
        succeeds(&scene.update(force("b")).await);
        assert_eq!(scene.ecs.deployments(), 2);

        scene.ecs.script_default([Fate::crash()]);
        fails_saying(&scene.update(force("c")).await, &["exit code 1", "Rolled back."]);
        rollback_is_idle(&mut scene).await;
        assert_eq!(scene.ecs.deployments(), 3);
    }
}

/// As with `--disable-rollback`: the failed properties are the next update's previous ones.
#[tokio::test(start_paused = true)]
async fn a_retry_sends_again_what_was_rolled_back() {
    for mut scene in scenes() {
        scene.deployed(json!({"EnableExecuteCommand": true})).await;
        let tags = scene.tags();
        scene.ecs.script("web:2", [Fate::crash()]);
        let change =
            json!({"TaskDefinition": "web:2", "DesiredCount": 3, "EnableExecuteCommand": null});
        fails_saying(&scene.update(change).await, &["Rolled back."]);

        let still_broken = scene.update(json!({"AllowableStartupFailures": 4})).await;
        fails_saying(&still_broken, &["exit code 1", "Rolled back."]);
        scene.runs("web:1", 2);

        scene.ecs.script("web:2", [Fate::healthy()]);
        succeeds(&scene.update(json!({"AllowableStartupFailures": 5})).await);
        scene.runs("web:2", 3);
        assert_eq!((&scene.live()["enableExecuteCommand"], scene.tags()), (&json!(false), tags));

        // The failure is forgotten, so a pipeline's deployment stays again.
        scene.outside_update(Some("web:7"), None).await;
        succeeds(&scene.update(json!({"AllowableStartupFailures": 6})).await);
        scene.runs("web:7", 3);
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_forces_again_what_was_rolled_back() {
    let mut scene = Scene::new(Protocol::Registry);
    scene.deployed(force("a")).await;
    scene.ecs.script_default([Fate::crash()]);
    fails_saying(&scene.update(force("b")).await, &["Rolled back."]);
    scene.ecs.script_default([Fate::healthy()]);
    succeeds(&scene.update(json!({"SoakSeconds": 10})).await);
    assert_eq!(scene.ecs.deployments(), 3);
}
