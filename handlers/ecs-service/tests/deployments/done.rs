//! Success comes when the service is sound, and no sooner or later.

use serde_json::json;
use stackhand::secs;
use stackhand_sim::{Fate, Quirk};
use stackhand_test::Protocol;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_healthy_service_is_created_updated_and_deleted() {
    for mut scene in scenes() {
        let created = scene.create(json!({})).await;
        scene.succeeded_once_steady(&created);
        let arn = "arn:aws:ecs:us-east-1:123456789012:service/main/web";
        assert_eq!(created.id(), Some(arn));
        assert_eq!(
            (created.attribute("ServiceArn"), created.attribute("Name")),
            (Some(arn), Some("web"))
        );
        scene.runs("web:1", 2);

        let updated = scene.update(json!({"TaskDefinition": "web:2"})).await;
        scene.succeeded_once_steady(&updated);
        assert_eq!((updated.attribute("Name"), scene.ecs.deployments()), (Some("web"), 2));
        scene.runs("web:2", 2);

        succeeds(&scene.stack.delete().await);
        assert_eq!(scene.live()["status"], "INACTIVE");
    }
}

#[tokio::test(start_paused = true)]
async fn the_name_and_the_count_have_defaults() {
    for mut scene in scenes() {
        let created =
            scene.create(json!({"ServiceName": null, "DesiredCount": null, "Cluster": null})).await;
        let name = created.attribute("Name").unwrap();
        assert!(name.starts_with("demo-Web-"), "{name}");
        assert!(created.id().unwrap().ends_with(&format!("service/default/{name}")));
        assert_eq!(scene.ecs.service(name).unwrap()["runningCount"], 1);
    }
}

#[tokio::test(start_paused = true)]
async fn the_soak_is_counted_from_the_start_of_the_tasks() {
    for soak in [0, 47, 200] {
        let mut scene = Scene::new(Protocol::Registry);
        let created = scene.create(json!({"SoakSeconds": soak})).await;
        scene.succeeded_once_steady(&created);
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_of_no_tasks_is_done_at_once() {
    for mut scene in scenes() {
        let created = scene.create(json!({"DesiredCount": 0})).await;
        succeeds(&created);
        took(&created, 0..=6);
        succeeds(&scene.stack.delete().await);
        assert!(scene.ecs.services().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_daemon_is_never_sent_a_count() {
    for mut scene in scenes() {
        let created =
            scene.create(json!({"SchedulingStrategy": "DAEMON", "DesiredCount": null})).await;
        scene.succeeded_once_steady(&created);
        let updated = scene.update(json!({"TaskDefinition": "web:2"})).await;
        scene.succeeded_once_steady(&updated);
        succeeds(&scene.stack.delete().await);
        assert!(scene.ecs.calls().iter().all(|call| call.request()["desiredCount"].is_null()));
    }
}

#[tokio::test(start_paused = true)]
async fn stale_reads_neither_fail_a_create_nor_pass_an_update() {
    for stale in [12, 45] {
        for scene in scenes() {
            let mut scene = scene.quirk(Quirk::StaleReads(secs(stale)));
            let created = scene.create(json!({})).await;
            scene.succeeded_once_steady(&created);
            for change in [json!({"TaskDefinition": "web:2"}), json!({"DesiredCount": 4})] {
                let updated = scene.update(change).await;
                scene.succeeded_once_steady(&updated);
            }
            scene.runs("web:2", 4);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_very_stale_read_does_not_pass_a_scale_up() {
    let mut scene = Scene::new(Protocol::Registry).quirk(Quirk::StaleReads(secs(100)));
    scene.deployed(json!({})).await;
    scene.ecs.script_default([Fate::crash()]);
    fails_saying(&scene.update(json!({"DesiredCount": 4})).await, &["exit code 1", "Rolled back."]);
    scene.runs("web:1", 2);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_names_stops_that_never_count() {
    let mut scene = Scene::new(Protocol::Registry);
    scene.ecs.script("web:1", [Fate::spot()]);
    let failed = scene.create(json!({"StabilizationTimeoutSeconds": 100})).await;
    fails_saying(&failed, &["Timed out after 100 s", "Your Spot Task was interrupted", "stopped"]);
}

#[tokio::test(start_paused = true)]
async fn without_a_rollout_state_only_tasks_that_pass_their_health_checks_succeed() {
    for scene in scenes() {
        let mut scene = scene.quirk(Quirk::NoRolloutState);
        let created = scene.create(json!({})).await;
        scene.succeeded_once_steady(&created);
        succeeds(&scene.stack.delete().await);

        scene.ecs.script("web:2", [Fate::target_unhealthy(80)]);
        let failed = scene.create(json!({"TaskDefinition": "web:2"})).await;
        scene.failed_on_replacement(&failed, 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_scale_up_is_not_vouched_for_by_the_old_completion() {
    for fate in [Fate::target_unhealthy(80), Fate::container_unhealthy()] {
        let mut scene = Scene::new(Protocol::Registry).quirk(Quirk::ContainerHealthChecks);
        scene.deployed(json!({})).await;
        scene.ecs.script_default([fate]);
        let failed = scene.update(json!({"DesiredCount": 5})).await;
        fails_saying(&failed, &["health check failed", "6 tasks failed", "Rolled back."]);
        scene.runs("web:1", 2);
        assert_eq!(scene.ecs.deployments(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn autoscaling_during_the_rollout_moves_the_goal() {
    for count in [1, 6] {
        let mut scene = Scene::new(Protocol::Registry);
        scene.deployed(json!({})).await;
        after(52, scene.outside_update(None, Some(count)));
        let updated = scene.update(json!({"TaskDefinition": "web:2"})).await;
        scene.succeeded_once_steady(&updated);
        scene.runs("web:2", count.unsigned_abs().into());
    }
}

#[tokio::test(start_paused = true)]
async fn traffic_shifting_strategies_are_done_after_their_bake_time() {
    for configuration in [
        json!({"Strategy": "BLUE_GREEN", "BakeTimeInMinutes": 3}),
        json!({"Strategy": "CANARY", "BakeTimeInMinutes": 1, "CanaryConfiguration": {"CanaryPercent": 10, "CanaryBakeTimeInMinutes": 2}}),
        json!({"Strategy": "LINEAR", "BakeTimeInMinutes": 1, "LinearConfiguration": {"StepPercent": 50, "StepBakeTimeInMinutes": 2}}),
    ] {
        let mut scene = Scene::new(Protocol::Registry);
        scene.deployed(json!({"DeploymentConfiguration": configuration})).await;
        let updated = scene.update(json!({"TaskDefinition": "web:2"})).await;
        scene.succeeded_once_steady(&updated);
        took(&updated, 341..=347);

        let hurried = scene
            .update(json!({"TaskDefinition": "web:3", "StabilizationTimeoutSeconds": 190}))
            .await;
        fails_saying(&hurried, &["Timed out after 190 s", "bake time", "Rolled back."]);
        scene.runs("web:2", 2);
    }
}

#[tokio::test(start_paused = true)]
async fn early_success_needs_its_share_of_tasks_to_soak() {
    let early = json!({"DesiredCount": 4, "DeploymentConfiguration": {
        "MinimumHealthyPercent": 50,
        "EarlySuccessCriteria": {"Enable": true, "HealthyPercent": 50, "SourceServiceRevisionCleanup": "DEFERRED"},
    }});
    let mut scene = Scene::new(Protocol::Registry);
    scene.deployed(early.clone()).await;
    scene.ecs.script("web:2", [Fate::healthy(), Fate::healthy(), Fate::never_ready()]);
    let updated = scene.update(json!({"TaskDefinition": "web:2"})).await;
    succeeds(&updated);
    took(&updated, 110..=116);

    let mut scene = Scene::new(Protocol::Registry);
    scene.ecs.script("web:1", [Fate::late_crash()]);
    fails_saying(&scene.create(early).await, &["exit code 3"]);
}

#[tokio::test(start_paused = true)]
async fn the_timeout_gives_the_counts_and_the_last_blocker() {
    for mut scene in scenes() {
        scene.ecs.script("web:1", [Fate::never_ready()]);
        let failed = scene.create(json!({"StabilizationTimeoutSeconds": 123})).await;
        fails_saying(
            &failed,
            &["Timed out after 123 s with 2 of 2 running", "complete the rollout"],
        );
        took(&failed, 123..=124);
        succeeds(&scene.stack.delete().await);

        scene.ecs.script("web:2", [Fate::secret_denied(), Fate::never_ready()]);
        let failed = scene
            .create(json!({"TaskDefinition": "web:2", "StabilizationTimeoutSeconds": 119}))
            .await;
        fails_saying(
            &failed,
            &["2 of 2 running, 1 failed", "Last blocker: Access to a secret", "db-password"],
        );
    }
}

#[tokio::test(start_paused = true)]
async fn progress_gives_the_counts_and_the_cause_so_far() {
    let mut scene = Scene::new(Protocol::Registry);
    scene.ecs.script("web:1", [Fate::crash(), Fate::healthy()]);
    let created = scene.create(json!({})).await;
    let said = |text| created.progress().iter().any(|(_, message)| message == text);
    assert!(
        said("0 of 2 running") && said("1 of 2 running, 1 failed (exit 1)"),
        "{:?}",
        created.progress()
    );
}
