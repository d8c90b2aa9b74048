//! The context stays small and the calls few, whatever the size of the service.

use aws_sdk_ecs::Client;
use ecs_service::EcsService;
use futures_util::future::join_all;
use serde_json::json;
use stackhand::secs;
use stackhand_sim::{Fate, Quirk};
use stackhand_test::{Outcome, Protocol, Stack};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn the_context_is_small_with_the_longest_names_and_reasons() {
    let long = "x".repeat(250);
    let mut scene = Scene::new(Protocol::Registry).setup(|stack| stack.named(&long[..120], &long));
    let force = |nonce| json!({"EnableForceNewDeployment": true, "ForceNewDeploymentNonce": nonce});
    let release = |n: u32| {
        json!({
            "Cluster": long, "ServiceName": null, "TaskDefinition": format!("{long}:{n}"), "DesiredCount": 10 + n,
            "Tags": tag_list(&[("release", &format!("{long}{n}"))]), "ForceNewDeployment": force(n),
        })
    };
    for outcome in [scene.create(release(1)).await, scene.update(release(2)).await] {
        succeeds(&outcome);
        assert!(outcome.largest_context() <= 512, "{}", outcome.largest_context());
    }

    let reason =
        format!("CannotPullContainerError: {} \"{long}:v3\": not found", "\"é\\\" ".repeat(200));
    scene.ecs.script(&format!("{long}:3"), [Fate::stops(secs(15), "TaskFailedToStart", &reason)]);
    let failed = scene.update(release(3)).await;
    fails_saying(
        &failed,
        &["Image not found", ":v3\": not found", "Push the image", "Rolled back."],
    );
    assert!(
        failed.largest_context() <= 1024,
        "{}",
        failed.stored().last().unwrap()["callbackContext"]
    );
}

#[tokio::test(start_paused = true)]
async fn the_context_grows_with_neither_polls_nor_tasks() {
    let mut sizes = Vec::new();
    for (tasks, soak, crashes) in [(2, 60, 1), (2, 650, 1), (1000, 60, 90)] {
        let mut scene = Scene::new(Protocol::Registry);
        scene
            .ecs
            .script("web:1", vec![Fate::crash(); crashes].into_iter().chain([Fate::healthy()]));
        let created = scene.create(json!({"DesiredCount": tasks, "SoakSeconds": soak})).await;
        scene.succeeded_once_steady(&created);
        sizes.push(created.largest_context());
    }
    // Only the digits of its counters differ.
    assert!(sizes.iter().all(|size| size.abs_diff(sizes[0]) <= 12), "{sizes:?}");
}

fn calls_per_poll(outcome: &Outcome) -> f64 {
    let is_read = |call: &&String| call.starts_with("ecs:Describe") || call.starts_with("ecs:List");
    outcome.calls().iter().filter(is_read).count() as f64
        / called(outcome, "DescribeServices") as f64
}

#[tokio::test(start_paused = true)]
async fn a_poll_averages_three_calls_or_fewer_however_many_tasks_stopped_before() {
    for tasks in [2, 100] {
        let mut scene = Scene::new(Protocol::Registry);
        let mut outcomes = vec![scene.create(json!({"DesiredCount": tasks})).await];
        for revision in 2..=4 {
            outcomes.push(scene.update(json!({"TaskDefinition": format!("web:{revision}")})).await);
        }
        outcomes.iter().for_each(succeeds);
        scene.ecs.script("web:5", [Fate::crash()]);
        let failed = scene.update(json!({"TaskDefinition": "web:5"})).await;
        scene.failed_on_task(&failed, if tasks == 2 { 3 } else { 101 });
        outcomes.push(failed);
        let averages: Vec<_> = outcomes.iter().map(calls_per_poll).collect();
        assert!(averages.iter().all(|average| *average <= 3.0), "{tasks} tasks: {averages:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_thousand_tasks_are_paged_without_delaying_the_verdict() {
    let mut scene = Scene::new(Protocol::Registry);
    scene.deployed(json!({"DesiredCount": 1000})).await;
    scene.ecs.script("web:2", [Fate::crash()]);
    let failed = scene.update(json!({"TaskDefinition": "web:2"})).await;
    fails_saying(&failed, &["2000 tasks failed (100 allowed)", "Rolled back."]);
    scene.failed_on_task(&failed, 1001);
    assert!(scene.ecs.calls().iter().all(|call| call.error().is_none()));
}

#[tokio::test(start_paused = true)]
async fn two_hundred_services_at_once_succeed_and_leave_room_for_a_neighbour() {
    fastrand::seed(1);
    let ecs = account().with(Quirk::RateLimits);
    let create = |n| {
        let mut stack = Stack::new(Protocol::Registry, EcsService::new, &ecs.config())
            .named("demo", &format!("Web{n}"));
        async move { stack.create(template(json!({"ServiceName": format!("web-{n}")}))).await }
    };
    let neighbour =
        Client::new(&ecs.config()).describe_services().cluster("main").services("other");
    let ask = async {
        let mut failures = 0;
        for _ in 0..150 {
            wait(1).await;
            failures += usize::from(neighbour.clone().send().await.is_err());
        }
        failures
    };
    let (outcomes, failures) = tokio::join!(join_all((0..200).map(create)), ask);
    for outcome in outcomes {
        succeeds(&outcome);
        took(&outcome, 110..=220);
    }
    assert_eq!(ecs.deployments(), 200);
    let calls = ecs.calls();
    let throttled = calls.iter().filter(|call| call.error() == Some("ThrottlingException")).count();
    assert!((1..=(calls.len() - 150) / 5).contains(&throttled), "{throttled} of {}", calls.len());
    assert!(failures <= 1, "{failures} of the neighbour's calls failed");
}
