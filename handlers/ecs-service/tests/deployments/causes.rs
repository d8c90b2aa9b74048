//! Failing tasks end a deployment when the policy says so, with their cause.

use serde_json::json;
use stackhand::{Code, secs};
use stackhand_sim::{Fate, Quirk};
use stackhand_test::Protocol;

use crate::support::*;

fn failed_to_start(reason: &str) -> Fate {
    Fate::stops(secs(15), "TaskFailedToStart", reason)
}

#[tokio::test(start_paused = true)]
async fn each_cause_is_told_as_soon_as_the_policy_allows() {
    let platform = "CannotPullContainerError: pull image manifest has been retried 7 time(s): image \
                    Manifest does not contain descriptor matching platform 'linux/amd64'";
    let cases: [(Fate, usize, &[&str]); 11] = [
        (
            Fate::crash(),
            3,
            &[
                "Essential container exited: container web, exit code 1, task ",
                "4 tasks failed (2 allowed)",
                "logs",
            ],
        ),
        (Fate::crash().exit_code(137), 3, &["container web, exit code 137"]),
        (Fate::late_crash(), 3, &["container web, exit code 3"]),
        (
            Fate::out_of_memory().exit_code(0),
            3,
            &["Out of memory", "container web", "Raise Memory"],
        ),
        (
            Fate::image_missing(),
            1,
            &["Image not found", "web:v1: not found", "container web", "Push the image"],
        ),
        (failed_to_start(platform), 1, &["wrong platform", "linux/amd64", "RuntimePlatform"]),
        (
            Fate::secret_denied(),
            3,
            &["Access to a secret was denied", "db-password", "execution role"],
        ),
        (Fate::secret_unreachable(), 3, &["unreachable", "secret:db", "NAT gateway"]),
        (Fate::target_unhealthy(4567), 2, &["Load balancer health check failed", "port 4567"]),
        (Fate::container_unhealthy(), 2, &["Container health check failed", "container web"]),
        (
            failed_to_start("FluxError: capacitor overloaded"),
            3,
            &["(FluxError: capacitor overloaded)"],
        ),
    ];
    for (fate, nth, fragments) in cases {
        for scene in scenes() {
            let mut scene = scene.quirk(Quirk::ContainerHealthChecks);
            scene.ecs.script("web:1", [fate.clone()]);
            let failed = scene.create(json!({})).await;
            fails_saying(&failed, fragments);
            if fragments[0].contains("health check") {
                scene.failed_on_replacement(&failed, nth);
            } else {
                scene.failed_on_task(&failed, nth);
            }
            assert!(failed.code().is_none_or(|code| code == Code::NotStabilized));
            assert!(!failed.reason().contains("log-router"), "{}", failed.reason());
            assert_eq!(
                failed.reason().contains("execution role"),
                fragments.contains(&"execution role")
            );
            succeeds(&scene.stack.delete().await);
            assert!(scene.ecs.services().is_empty());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_optional_sidecars_missing_image_does_not_make_a_crash_fatal() {
    let mut scene = Scene::new(Protocol::Registry);
    let crash = Fate::crash().sidecar_reason("CannotPullContainerError: manifest unknown");
    scene.ecs.script("web:1", [crash, Fate::healthy()]);
    let created = scene.create(json!({})).await;
    scene.succeeded_once_steady(&created);
}

#[tokio::test(start_paused = true)]
async fn an_allowance_of_zero_fails_on_the_first_task() {
    for mut scene in scenes() {
        scene.ecs.script("web:1", [Fate::crash(), Fate::healthy()]);
        let failed = scene.create(json!({"AllowableStartupFailures": 0})).await;
        scene.failed_on_task(&failed, 1);
        fails_saying(&failed, &["1 task failed (0 allowed)"]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_allowance_that_is_set_decides_alone() {
    for mut scene in scenes() {
        let (missing, crash) = (Fate::image_missing, Fate::crash);
        scene.ecs.script("web:1", [missing(), missing(), crash(), crash(), Fate::healthy()]);
        let created = scene.create(json!({"AllowableStartupFailures": 4})).await;
        scene.succeeded_once_steady(&created);
    }
}

#[tokio::test(start_paused = true)]
async fn the_default_allowance_is_a_tenth_of_a_large_service_or_its_first_round() {
    for (first, again, succeeds) in [(4, 1, true), (5, 1, false), (59, 0, true)] {
        let mut scene = Scene::new(Protocol::Registry);
        let fates = [
            vec![Fate::crash(); first],
            vec![Fate::healthy(); 59 - first],
            vec![Fate::crash(); again],
        ];
        scene.ecs.script("web:1", fates.concat().into_iter().chain([Fate::healthy()]));
        assert_eq!(scene.create(json!({"DesiredCount": 59})).await.succeeded(), succeeds);
    }
}

#[tokio::test(start_paused = true)]
async fn lost_capacity_and_a_persons_stop_never_count() {
    for mut scene in scenes() {
        let retired =
            Fate::stops(secs(25), "TerminationNotice", "Host EC2 (instance i-1) terminated.");
        let by_hand = Fate::stops(secs(25), "UserInitiated", "It failed my own checks");
        scene.ecs.script("web:1", [Fate::spot(), Fate::spot(), retired, by_hand, Fate::healthy()]);
        let created = scene.create(json!({"AllowableStartupFailures": 0})).await;
        scene.succeeded_once_steady(&created);
    }
}

#[tokio::test(start_paused = true)]
async fn failures_from_before_the_operation_never_count() {
    for mut scene in scenes() {
        scene.ecs.script("web:1", [Fate::crash(), Fate::crash(), Fate::healthy()]);
        scene.deployed(json!({})).await;
        let scaled = scene.update(json!({"DesiredCount": 3, "AllowableStartupFailures": 0})).await;
        scene.succeeded_once_steady(&scaled);
    }
}

#[tokio::test(start_paused = true)]
async fn the_count_outlives_the_hour_for_which_ecs_shows_stopped_tasks() {
    let mut scene = Scene::new(Protocol::Registry);
    scene.ecs.script("web:1", [Fate::target_unhealthy(80).after(secs(470))]);
    let patient = json!({"DesiredCount": 1, "AllowableStartupFailures": 10, "StabilizationTimeoutSeconds": 9000});
    let failed = scene.create(patient).await;
    scene.failed_on_replacement(&failed, 11);
    fails_saying(&failed, &["11 tasks failed (10 allowed)"]);
}

#[tokio::test(start_paused = true)]
async fn a_service_deleted_midway_is_a_failure() {
    for mut scene in scenes() {
        after(12, scene.outside_delete());
        let failed = scene.create(json!({})).await;
        fails_saying(&failed, &["The service was deleted"]);
        took(&failed, 12..=17);
    }
}

#[tokio::test(start_paused = true)]
async fn a_missing_cluster_is_named() {
    let ecs = stackhand_sim::Ecs::new();
    let mut stack =
        stackhand_test::Stack::new(Protocol::Registry, ecs_service::EcsService::new, &ecs.config());
    let failed = stack.create(template(json!({}))).await;
    fails_saying(&failed, &["Cluster: main was not found"]);
    assert_eq!(failed.code(), Some(Code::InvalidRequest));
    took(&failed, 180..=200);
    assert_eq!(stack.delete().await.code(), Some(Code::NotFound));
}

#[tokio::test(start_paused = true)]
async fn a_dependency_or_the_agent_is_blamed_and_not_the_container_that_waited() {
    for (fate, fragments) in [
        (Fate::dependency_failed(), ["depends on failed", "container log-router, exit code 1"]),
        (Fate::dependency_hangs(), ["depends on failed", "container log-router, exit code 1"]),
        (Fate::agent_unhealthy(), ["ECS adds itself", "container ecs-service-connect"]),
    ] {
        let mut scene = Scene::new(Protocol::Registry).quirk(Quirk::ContainerHealthChecks);
        scene.ecs.script("web:1", [fate]);
        fails_saying(&scene.create(json!({"StabilizationTimeoutSeconds": 400})).await, &fragments);
    }
}

#[tokio::test(start_paused = true)]
async fn targets_that_stay_unregistered_fail_a_rollout_that_ecs_completed() {
    let mut scene = Scene::new(Protocol::Registry);
    scene.ecs.script("web:1", [Fate::unregistered()]);
    let failed = scene.create(json!({})).await;
    fails_saying(&failed, &["Targets could not be registered", "not in the target group VPC"]);
    assert!(scene.ecs.completed_at("web").is_some());
}

#[tokio::test(start_paused = true)]
async fn a_new_file_system_gets_time_to_resolve() {
    let mut scene = Scene::new(Protocol::Registry);
    let unresolved = std::iter::repeat_n(Fate::file_system_unresolved(), 8);
    scene.ecs.script("web:1", unresolved.chain([Fate::healthy()]));
    scene.deployed(json!({})).await;
}
