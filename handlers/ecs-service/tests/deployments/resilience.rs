//! Throttling, crashes, duplicates and the limits of the `Custom::` protocol.

use serde_json::{Value, json};
use stackhand::secs;
use stackhand_sim::{Fate, Quirk};
use stackhand_test::{Fault, Protocol};

use crate::support::*;

fn with_fault(scene: Scene, fault: Fault) -> Scene {
    scene.setup(|stack| stack.fault(fault))
}

#[tokio::test(start_paused = true)]
async fn throttling_only_slows_a_lifecycle_down() {
    use Protocol::{Custom, Registry};
    for (protocol, in_ten) in [(Registry, 4), (Registry, 8), (Custom, 4), (Custom, 6)] {
        let mut scene = with_fault(Scene::new(protocol), Fault::throttle(in_ten));
        let created = scene.create(json!({})).await;
        succeeds(&created);
        took(&created, 50..=240);
        scene.ecs.script("web:2", [Fate::crash()]);
        fails_saying(
            &scene.update(json!({"TaskDefinition": "web:2"})).await,
            &["exit code 1", "Rolled back."],
        );
        scene.runs("web:1", 2);
        succeeds(&scene.stack.delete().await);
        assert!(scene.ecs.services().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_crash_after_any_change_repeats_nothing_and_keeps_the_rollback_target() {
    for operation in ["CreateService", "UpdateService", "StopServiceDeployment", "DeleteService"] {
        for scene in scenes() {
            let mut scene = with_fault(scene, Fault::crash_after(operation));
            scene.deployed(json!({})).await;
            scene.ecs.script("web:2", [Fate::crash()]);
            let failed = scene.update(json!({"TaskDefinition": "web:2"})).await;
            fails_saying(&failed, &["exit code 1", "Rolled back."]);
            scene.runs("web:1", 2);
            succeeds(&scene.stack.delete().await);
            assert_eq!(
                (scene.ecs.deployments(), scene.ecs.services().len()),
                (2, 0),
                "{operation}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_deployment_is_forced_once_although_its_call_is_repeated() {
    let force = |nonce| json!({"ForceNewDeployment": {"EnableForceNewDeployment": true, "ForceNewDeploymentNonce": nonce}});
    for fault in [Fault::crash_after, Fault::lose_answer] {
        for scene in scenes() {
            let mut scene = with_fault(scene, fault("UpdateService"));
            scene.deployed(force("a")).await;
            succeeds(&scene.update(force("b")).await);
            assert_eq!(scene.ecs.deployments(), 2);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_that_ecs_does_not_show_yet_is_still_deleted() {
    for (scene, stale) in [15, 90].into_iter().flat_map(|n| scenes().map(move |it| (it, n))) {
        let mut scene = scene.quirk(Quirk::StaleReads(secs(stale)));
        let failed =
            scene.create(json!({"StabilizationTimeoutSeconds": 2, "SoakSeconds": 0})).await;
        fails_saying(&failed, &["Timed out after 2 s"]);
        succeeds(&scene.stack.delete().await);
        assert!(scene.ecs.services().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn an_event_delivered_twice_deploys_once() {
    for delay in [0, 20] {
        let scene = with_fault(Scene::new(Protocol::Custom), Fault::duplicate_after(secs(delay)));
        let mut scene = with_fault(scene, Fault::response_errors(2));
        scene.deployed(json!({})).await;
        succeeds(&scene.update(json!({"TaskDefinition": "web:2"})).await);
        assert_eq!((scene.ecs.deployments(), scene.ecs.services()), (2, vec!["web".to_owned()]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_verdict_survives_without_the_calls_that_only_sharpen_it() {
    let mut scene =
        with_fault(Scene::new(Protocol::Registry), Fault::deny("DescribeTaskDefinition"));
    scene.deployed(json!({})).await;
    scene.ecs.script("web:2", [Fate::crash()]);
    let failed = scene.update(json!({"TaskDefinition": "web:2"})).await;
    fails_saying(&failed, &["container web, exit code 1", "Rolled back."]);
}

#[tokio::test(start_paused = true)]
async fn a_missing_permission_is_named() {
    for (operation, says) in [("PutRule", "events:PutRule"), ("ListTasks", "ecs:ListTasks")] {
        let scene = Scene::new(Protocol::Custom).setup(|stack| stack.function_timeout(secs(40)));
        let mut scene = with_fault(scene, Fault::deny(operation));
        let failed = scene.create(json!({})).await;
        fails_saying(&failed, &[says]);
        took(&failed, 0..=40);
        succeeds(&scene.stack.delete().await);
    }
}

#[tokio::test(start_paused = true)]
async fn the_answer_comes_inside_service_timeout_with_time_for_a_rollback() {
    let mut scene = Scene::new(Protocol::Custom).setup(|stack| stack.function_timeout(secs(60)));
    scene.deployed(json!({"ServiceTimeout": 400})).await;
    scene.ecs.script("web:2", [Fate::never_ready()]);
    let failed = scene.update(json!({"TaskDefinition": "web:2"})).await;
    fails_saying(&failed, &["Timed out", "ServiceTimeout", "2 of 2 running", "Rolled back."]);
    took(&failed, 200..=399);
}

fn long_tags(count: usize, value: impl Fn(usize) -> String) -> Value {
    json!({"Tags": (0..count).map(|n| json!({"Key": format!("tag-{n}"), "Value": value(n)})).collect::<Value>()})
}

#[tokio::test(start_paused = true)]
async fn large_properties_fit_once_compressed() {
    let mut scene = Scene::new(Protocol::Custom)
        .setup(|stack| stack.without_table().function_timeout(secs(40)));
    scene.deployed(long_tags(45, |n| format!("cost-centre-{n}-").repeat(16))).await;
    let updated = scene.update(json!({"TaskDefinition": "web:2"})).await;
    succeeds(&updated);
    assert!(updated.largest_input() <= 8192);
}

#[tokio::test(start_paused = true)]
async fn without_a_table_properties_that_cannot_fit_are_refused_before_any_call() {
    let noise = |n: usize| {
        let mut random = fastrand::Rng::with_seed(n as u64);
        std::iter::repeat_with(|| random.alphanumeric()).take(256).collect()
    };
    let mut scene = Scene::new(Protocol::Custom)
        .setup(|stack| stack.without_table().function_timeout(secs(40)));
    fails_saying(&scene.create(long_tags(49, noise)).await, &["8,192"]);
    assert!(scene.ecs.calls().is_empty());
    scene.setup(|stack| stack.with_table()).deployed(long_tags(49, noise)).await;
}

#[tokio::test(start_paused = true)]
async fn a_taken_name_is_called_someone_elses_only_once_its_service_has_been_read() {
    for scene in scenes() {
        let mut scene = with_fault(
            scene,
            Fault::fail("DescribeServices", 400, "ThrottlingException").times(10),
        );
        scene.create_foreign().await;
        let failed = scene.create(json!({})).await;
        fails_saying(&failed, &["already exists"]);
        assert!(called(&failed, "DescribeServices") > 10, "{:?}", failed.calls());
    }
}
