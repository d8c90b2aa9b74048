use crate::{Account, refused, secs, wait};
use aws_sdk_ecs::types::builders::DeploymentConfigurationBuilder as Policy;
use aws_sdk_ecs::types::*;
use stackhand_sim::{Ecs, Fate, Quirk};

/// Completes `web:1` under a policy, then starts `web:2` at 100 s.
async fn updating(policy: Policy, fate: Fate) -> Account {
    let account = Account::new();
    account.ecs.script("web:2", [fate]);
    account.create().deployment_configuration(policy.build()).send().await.unwrap();
    wait(100).await;
    account.update().task_definition("web:2").send().await.unwrap();
    account
}

fn breaker(rollback: bool) -> Policy {
    let breaker = DeploymentCircuitBreaker::builder().enable(true).rollback(rollback);
    Policy::default().deployment_circuit_breaker(breaker.build())
}

async fn newest(account: &Account) -> ServiceDeployment {
    let list = account.client.list_service_deployments().cluster("main").service("web");
    let list = list.send().await.unwrap();
    let arn = list.service_deployments()[0].service_deployment_arn().unwrap();
    let describe = account.client.describe_service_deployments().service_deployment_arns(arn);
    describe.send().await.unwrap().service_deployments()[0].clone()
}

#[tokio::test(start_paused = true)]
async fn a_rolling_update_keeps_the_old_tasks_until_the_new_are_in_service() {
    let account = updating(Policy::default(), Fate::healthy()).await;
    wait(89).await;
    let both = ["web:2 PRIMARY IN_PROGRESS 2", "web:1 ACTIVE COMPLETED 2"];
    assert_eq!(account.rollouts().await, both);
    wait(71).await;
    let draining = ["web:2 PRIMARY IN_PROGRESS 2", "web:1 DRAINING COMPLETED 0"];
    assert_eq!(account.rollouts().await, draining);
    wait(1).await;
    assert_eq!(account.rollouts().await, ["web:2 PRIMARY COMPLETED 2"]);
    assert_eq!(account.ecs.completed_at("web"), Some(secs(261)));
    assert!(account.ecs.task_failures().is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_percentages_bound_the_number_of_tasks() {
    let policy = Policy::default().maximum_percent(100).minimum_healthy_percent(50);
    let account = updating(policy, Fate::healthy()).await;
    for _ in 0..24 {
        wait(10).await;
        let web = account.web().await;
        assert!(web.running_count() >= 1 && web.running_count() + web.pending_count() <= 2);
    }
    assert_eq!(account.rollouts().await, ["web:2 PRIMARY COMPLETED 2"]);

    let stuck = updating(Policy::default().maximum_percent(120), Fate::healthy()).await;
    wait(20).await;
    assert!(stuck.web().await.events()[0].message().unwrap().contains("unable to stop or start"));
}

#[tokio::test(start_paused = true)]
async fn the_circuit_breaker_rolls_back_to_the_old_deployment() {
    let account = updating(breaker(true), Fate::image_missing()).await;
    wait(300).await;
    assert_eq!(account.rollouts().await, ["web:1 PRIMARY COMPLETED 2"]);
    assert_eq!((account.ecs.rollbacks(), account.ecs.deployments()), (vec![secs(319)], 2));
    let record = newest(&account).await;
    assert_eq!(record.status(), Some(&ServiceDeploymentStatus::RollbackSuccessful));
    assert_eq!(account.ecs.task_failures().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn the_circuit_breaker_can_stop_without_rolling_back() {
    let account = updating(breaker(false), Fate::image_missing()).await;
    wait(600).await;
    assert_eq!(account.rollouts().await, ["web:2 PRIMARY FAILED 0", "web:1 ACTIVE COMPLETED 2"]);
    assert_eq!(account.ecs.task_failures().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn the_circuit_breaker_counts_exits_and_failed_health_checks_up_to_its_threshold() {
    let tuned = |kind, value, resets| {
        let threshold =
            ThresholdConfiguration::builder().r#type(kind).value(value).build().unwrap();
        let breaker = DeploymentCircuitBreaker::builder().enable(true).rollback(true);
        let breaker = breaker.threshold_configuration(threshold).reset_on_healthy_task(resets);
        Policy::default().deployment_circuit_breaker(breaker.build())
    };
    for (policy, fate, after) in [
        (breaker(true), Fate::crash(), Some(141)),
        (breaker(true), Fate::target_unhealthy(80), Some(959)),
        (breaker(true), Fate::spot(), None),
        // Each round goes into service, which resets the count.
        (breaker(true), Fate::late_crash(), None),
        (tuned(ThresholdType::Count, 2, false), Fate::late_crash(), Some(104)),
        (tuned(ThresholdType::Count, 5, true), Fate::crash(), Some(212)),
        (tuned(ThresholdType::UnboundedPercent, 50, true), Fate::crash(), Some(70)),
    ] {
        let account = updating(policy, fate.clone()).await;
        wait(1800).await;
        assert_eq!(account.ecs.rollbacks().pop(), after.map(|it| secs(100 + it)), "{fate:?}");
    }
    for resets in [true, false] {
        let account = updating(tuned(ThresholdType::Count, 2, resets), Fate::healthy()).await;
        let (crash, healthy) = (Fate::crash, Fate::healthy);
        account.ecs.script("web:2", [crash(), healthy(), crash(), healthy()]);
        wait(600).await;
        assert_eq!(account.ecs.rollbacks().is_empty(), resets);
    }
}

#[tokio::test(start_paused = true)]
async fn an_alarm_rolls_back() {
    let alarms = DeploymentAlarms::builder().alarm_names("errors").enable(true).rollback(true);
    let account =
        updating(Policy::default().alarms(alarms.build().unwrap()), Fate::healthy()).await;
    wait(55).await;
    account.ecs.raise_alarm("web");
    assert_eq!(account.rollouts().await, ["web:1 PRIMARY IN_PROGRESS 2", "web:2 ACTIVE FAILED 2"]);
    assert_eq!(newest(&account).await.alarms().unwrap().triggered_alarm_names(), ["errors"]);
}

#[tokio::test(start_paused = true)]
async fn stopping_a_service_deployment_keeps_the_healthy_tasks() {
    let account = updating(Policy::default(), Fate::crash()).await;
    let healthy = account.tasks(DesiredStatus::Running).await;
    wait(100).await;
    let arn = newest(&account).await.service_deployment_arn.unwrap();
    let stop = account.client.stop_service_deployment().service_deployment_arn(arn);
    stop.clone().stop_type(StopServiceDeploymentStopType::Rollback).send().await.unwrap();
    wait(80).await;
    assert_eq!(account.tasks(DesiredStatus::Running).await, healthy);
    assert!(account.web().await.task_definition().unwrap().ends_with("/web:1"));
    refused(stop.send().await, "ConflictException");
}

#[tokio::test(start_paused = true)]
async fn strategies_hold_the_old_tasks_through_shifting_and_baking() {
    let baking = |strategy| Policy::default().strategy(strategy).bake_time_in_minutes(2);
    let linear = LinearConfiguration::builder().step_percent(25.0).step_bake_time_in_minutes(1);
    let canary = CanaryConfiguration::builder().canary_bake_time_in_minutes(4);
    for (policy, minutes) in [
        (baking(DeploymentStrategy::BlueGreen), 2),
        (baking(DeploymentStrategy::Linear).linear_configuration(linear.build()), 5),
        (baking(DeploymentStrategy::Canary).canary_configuration(canary.build()), 6),
    ] {
        let account = updating(policy, Fate::healthy()).await;
        wait(100).await;
        assert_eq!(account.rollouts().await[1], "web:1 ACTIVE COMPLETED 2");
        wait(600).await;
        assert_eq!(account.ecs.completed_at("web"), Some(secs(261 + 60 * minutes)));
    }
}

#[tokio::test(start_paused = true)]
async fn early_success_completes_before_the_old_tasks_go() {
    let early = DeploymentEarlySuccessCriteria::builder().enable(true).healthy_percent(50);
    let early = early.source_service_revision_cleanup(ServiceRevisionCleanup::Deferred);
    let policy = Policy::default().early_success_criteria(early.build());
    let account = updating(policy, Fate::healthy()).await;
    account.ecs.script("web:2", [Fate::healthy(), Fate::never_ready()]);
    wait(90).await;
    assert_eq!(account.rollouts().await, ["web:2 PRIMARY COMPLETED 2", "web:1 ACTIVE COMPLETED 2"]);
}

#[tokio::test(start_paused = true)]
async fn a_script_for_new_deployments_spares_a_return_to_what_worked() {
    let account = Account::new();
    account.create().send().await.unwrap();
    wait(100).await;
    account.ecs.script_new_deployments([Fate::crash()]);
    account.update().task_definition("web:2").send().await.unwrap();
    wait(80).await;
    account.update().task_definition("web:1").send().await.unwrap();
    wait(200).await;
    assert_eq!(account.rollouts().await, ["web:1 PRIMARY COMPLETED 2"]);
    assert_eq!((account.ecs.task_failures().len(), account.ecs.rollbacks()), (2, vec![secs(180)]));
}

#[tokio::test(start_paused = true)]
async fn rollout_state_and_service_deployments_can_be_absent() {
    let ecs = Ecs::new().with(Quirk::NoRolloutState).with(Quirk::NoServiceDeployments);
    let account = Account::on(ecs);
    account.create().send().await.unwrap();
    assert_eq!(account.rollouts().await, ["web:1 PRIMARY - 0"]);
    let list = account.client.list_service_deployments().cluster("main").service("web");
    refused(list.send().await, "UnsupportedFeatureException");
}

#[tokio::test(start_paused = true)]
async fn a_script_for_new_deployments_meets_a_forced_one_but_not_its_forced_rollback() {
    let account = Account::new();
    account.create().send().await.unwrap();
    wait(100).await;
    account.ecs.script_new_deployments([Fate::crash()]);
    for _ in 0..2 {
        account.update().force_new_deployment(true).send().await.unwrap();
        wait(80).await;
    }
    wait(200).await;
    assert_eq!(account.rollouts().await, ["web:1 PRIMARY COMPLETED 2"]);
    assert_eq!(account.ecs.task_failures().len(), 2);
}
