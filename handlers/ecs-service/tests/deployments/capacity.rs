//! Tasks that cannot be placed get time, and then a reason.

use serde_json::json;
use stackhand::secs;
use stackhand_sim::{Fate, Fleet, Placement};
use stackhand_test::Protocol;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_cluster_without_instances_fails_after_five_minutes_and_names_fargate() {
    for mut scene in scenes() {
        scene.ecs.block_placement(Placement::no_instances());
        let failed = scene.create(json!({})).await;
        fails_saying(&failed, &["no container instances", "0 of 2 running", "LaunchType: FARGATE"]);
        took(&failed, 319..=325);
        succeeds(&scene.stack.delete().await);
        assert!(scene.ecs.services().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn each_placement_problem_is_named_although_ecs_reports_it_once() {
    let role = "failed to launch a task with (error ECS was unable to assume the role 'app').";
    for (placement, cause) in [
        (Placement::insufficient_memory(), "No instance has enough free memory"),
        (Placement::insufficient_cpu(), "No instance has enough free CPU"),
        (Placement::port_in_use(), "The host port is in use"),
        (Placement::missing_attribute(), "No instance has an attribute"),
        (Placement::vcpu_quota(), "An account quota is reached"),
        (Placement::new(role), "ECS cannot assume a role"),
    ] {
        let mut scene = Scene::new(Protocol::Registry);
        scene.ecs.block_placement(placement.one_event());
        let failed = scene.create(json!({"CapacityTimeoutSeconds": 42})).await;
        assert!(failed.reason().starts_with(cause), "{}", failed.reason());
        took(&failed, 61..=67);
    }
}

#[tokio::test(start_paused = true)]
async fn instances_may_register_late() {
    for mut scene in scenes() {
        scene.ecs.block_placement(Placement::no_instances().until(secs(150)));
        // The relaunch leaves a gap, which the old event must not turn into a failure.
        scene.ecs.script("web:1", [Fate::crash(), Fate::healthy()]);
        let created = scene.create(json!({"CapacityTimeoutSeconds": 160})).await;
        scene.succeeded_once_steady(&created);
    }
}

async fn on_fleet(protocol: Protocol, fleet: Fleet, placement: Placement) -> Scene {
    let scene = Scene::new(protocol);
    scene.ecs.add_cluster("main");
    scene.ecs.add_fleet("main", fleet);
    let attach = scene.outsider().put_cluster_capacity_providers().cluster("main");
    let attach =
        attach.capacity_providers("fleet").set_default_capacity_provider_strategy(Some(vec![]));
    attach.send().await.unwrap();
    scene.ecs.block_placement(placement);
    scene
}

#[tokio::test(start_paused = true)]
async fn only_managed_scaling_gets_the_whole_timeout() {
    let fleet = json!({
        "CapacityProviderStrategy": [{"CapacityProvider": "fleet", "Weight": 1}],
        "CapacityTimeoutSeconds": 20, "StabilizationTimeoutSeconds": 150,
    });
    let slow = || Placement::no_provider_instances().until(secs(45));
    for protocol in Protocol::all() {
        let mut scene = on_fleet(protocol, Fleet::managed("fleet", 0), slow()).await;
        let created = scene.create(fleet.clone()).await;
        scene.succeeded_once_steady(&created);
        assert_eq!(called(&created, "DescribeCapacityProviders"), 1);
    }

    let mut scene = on_fleet(Protocol::Registry, Fleet::unmanaged("fleet", 0), slow()).await;
    took(&scene.create(fleet.clone()).await, 39..=45);

    let never = Placement::no_provider_instances();
    let mut scene = on_fleet(Protocol::Registry, Fleet::managed("fleet", 0), never).await;
    let failed = scene.create(fleet).await;
    fails_saying(
        &failed,
        &[
            "Timed out after 150 s with 0 of 2 running",
            "capacity provider has no container instances",
        ],
    );
}

#[tokio::test(start_paused = true)]
async fn a_daemon_on_an_empty_cluster_is_no_success_unless_accepted() {
    let daemon = |timeout| json!({"SchedulingStrategy": "DAEMON", "DesiredCount": null, "CapacityTimeoutSeconds": timeout});
    for mut scene in scenes() {
        scene.ecs.add_cluster("main");
        scene.ecs.add_fleet("main", Fleet::without_provider(1));
        let ecs = scene.outsider();
        let instances = ecs.list_container_instances().cluster("main").send().await.unwrap();
        let drain =
            ecs.update_container_instances_state().cluster("main").status("DRAINING".into());
        drain.set_container_instances(instances.container_instance_arns).send().await.unwrap();

        let failed = scene.create(daemon(60)).await;
        fails_saying(
            &failed,
            &["The daemon has no container instances", "CapacityTimeoutSeconds: 0"],
        );
        took(&failed, 60..=66);
        succeeds(&scene.stack.delete().await);
        scene.deployed(daemon(0)).await;
        // This starts no deployment, so the empty cluster is not its doing.
        succeeds(&scene.update(daemon(60)).await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_configuration_that_lets_no_task_move_is_named_and_taken_back() {
    let mut scene = Scene::new(Protocol::Registry);
    scene.deployed(json!({"CapacityTimeoutSeconds": 60})).await;
    let stuck = json!({"MaximumPercent": 100, "MinimumHealthyPercent": 100});
    let failed =
        scene.update(json!({"TaskDefinition": "web:2", "DeploymentConfiguration": stuck})).await;
    fails_saying(&failed, &["lets no task start or stop", "MaximumPercent", "Rolled back."]);
    scene.runs("web:1", 2);
    assert_eq!(scene.live()["deploymentConfiguration"]["maximumPercent"], 200);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_quotes_an_event_that_we_do_not_know() {
    let mut scene = Scene::new(Protocol::Registry);
    scene.ecs.block_placement(Placement::new("was unable to reserve flux for a task."));
    let failed = scene.create(json!({"StabilizationTimeoutSeconds": 100})).await;
    fails_saying(&failed, &["Timed out", "(was unable to reserve flux for a task)"]);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_does_not_blame_a_shortage_that_is_over() {
    let mut scene = Scene::new(Protocol::Registry);
    scene.ecs.block_placement(Placement::no_instances().until(secs(50)));
    scene.ecs.script("web:1", [Fate::never_ready()]);
    let failed = scene.create(json!({"StabilizationTimeoutSeconds": 200})).await;
    fails_saying(&failed, &["2 of 2 running, waiting for ECS to complete the rollout"]);
}

#[tokio::test(start_paused = true)]
async fn a_short_service_timeout_still_gives_the_next_step() {
    let mut scene = Scene::new(Protocol::Custom);
    scene.ecs.block_placement(Placement::no_instances());
    let failed = scene.create(json!({"ServiceTimeout": 200})).await;
    fails_saying(&failed, &["ServiceTimeout", "no container instances", "LaunchType: FARGATE"]);
}
