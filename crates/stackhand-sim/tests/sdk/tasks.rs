use crate::{Account, refused, secs, wait};
use aws_sdk_ecs::types::{DesiredStatus, HealthStatus};
use stackhand_sim::{Ecs, Fate, Placement, Quirk};

#[tokio::test(start_paused = true)]
async fn each_fate_leaves_its_evidence_on_the_stopped_task() {
    let custom = Fate::stops(secs(50), "TaskFailedToStart", "Novel").container_reason("why");
    // The fate, when it strikes, part of the reason, and the exit codes of sidecar and application.
    for (fate, at, reason, exits) in [
        (Fate::crash(), 70, "Essential container", [Some(137), Some(1)]),
        (Fate::late_crash(), 104, "Essential container", [Some(137), Some(3)]),
        (Fate::out_of_memory(), 68, "OutOfMemoryError", [Some(137), Some(137)]),
        (Fate::image_missing(), 109, "registry.example/web:v1: not found", [None, None]),
        (Fate::secret_denied(), 48, "AccessDeniedException", [None, None]),
        (Fate::secret_unreachable(), 273, "deadline exceeded", [None, None]),
        (Fate::target_unhealthy(80), 524, "ELB health checks", [Some(137), Some(143)]),
        (Fate::container_unhealthy(), 210, "container health checks", [Some(137), Some(143)]),
        (custom, 69, "Novel why", [None, None]),
    ] {
        let account = Account::new();
        account.ecs.script("web:1", [fate, Fate::healthy()]);
        account.create().send().await.unwrap();
        wait(600).await;
        let [task] = &account.tasks(DesiredStatus::Stopped).await[..] else { panic!("{reason}") };
        let [sidecar, web] = task.containers() else { panic!("{reason}") };
        let said = format!("{} {}", task.stopped_reason().unwrap(), web.reason().unwrap_or(""));
        assert!(said.contains(reason), "{said}");
        assert_eq!([sidecar.exit_code(), web.exit_code()], exits, "{reason}");
        assert_eq!(task.started_by(), account.web().await.deployments()[0].id());
        assert_eq!(account.ecs.task_failures(), [secs(at)]);
        assert_eq!(account.rollouts().await, ["web:1 PRIMARY COMPLETED 2"]);
    }
}

#[tokio::test(start_paused = true)]
async fn spot_and_a_persons_stop_are_replaced_blamelessly_and_forgotten_in_an_hour() {
    let account = Account::new();
    account.ecs.script("web", [Fate::spot(), Fate::healthy()]);
    account.create().send().await.unwrap();
    wait(150).await;
    let arn = account.tasks(DesiredStatus::Running).await[0].task_arn.clone();
    account.client.stop_task().cluster("main").set_task(arn).send().await.unwrap();
    wait(40).await;
    let stopped = account.tasks(DesiredStatus::Stopped).await;
    let codes: Vec<_> = stopped.iter().map(|task| task.stop_code().unwrap().as_str()).collect();
    assert_eq!(codes, ["SpotInterruption", "UserInitiated"]);
    assert!(account.ecs.task_failures().is_empty());
    assert_eq!(account.web().await.running_count(), 2);
    wait(3600).await;
    assert!(account.tasks(DesiredStatus::Stopped).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn health_is_unknown_until_a_checked_task_is_in_service() {
    let account = Account::on(Ecs::new().with(Quirk::ContainerHealthChecks));
    account.ecs.script("web:1", [Fate::healthy(), Fate::never_ready()]);
    account.create().send().await.unwrap();
    wait(600).await;
    let tasks = account.tasks(DesiredStatus::Running).await;
    let health: Vec<_> = tasks.into_iter().map(|task| task.health_status.unwrap()).collect();
    assert_eq!(health, [HealthStatus::Healthy, HealthStatus::UnknownValue]);
    assert_eq!(account.rollouts().await, ["web:1 PRIMARY IN_PROGRESS 2"]);
    let definition =
        account.client.describe_task_definition().task_definition("web:1").send().await;
    let definition = definition.unwrap().task_definition.unwrap();
    assert!(definition.container_definitions()[1].health_check().is_some());
}

#[tokio::test(start_paused = true)]
async fn blocked_placement_gives_events_and_no_tasks_until_it_ends() {
    let block = Placement::no_instances().until(secs(150));
    for (block, events) in [(block.clone(), 3), (block.one_event(), 1)] {
        let account = Account::new();
        account.ecs.block_placement(block);
        account.create().send().await.unwrap();
        wait(149).await;
        let web = account.web().await;
        assert_eq!((web.events().len(), web.pending_count()), (events, 0));
        assert!(web.events()[0].message().unwrap().contains("No Container Instances"));
        wait(80).await;
        assert_eq!(account.ecs.completed_at("web"), Some(secs(221)));
    }
}

#[tokio::test(start_paused = true)]
async fn placement_can_be_blocked_and_allowed_again() {
    let account = Account::new();
    account.create().send().await.unwrap();
    wait(100).await;
    account.ecs.block_placement(Placement::insufficient_memory().one_event());
    account.update().task_definition("web:2").send().await.unwrap();
    wait(600).await;
    assert_eq!(
        account.rollouts().await,
        ["web:2 PRIMARY IN_PROGRESS 0", "web:1 ACTIVE COMPLETED 2"]
    );
    account.ecs.allow_placement();
    wait(150).await;
    assert_eq!(account.rollouts().await, ["web:2 PRIMARY COMPLETED 2"]);
}

#[tokio::test(start_paused = true)]
async fn started_by_is_only_a_filter_on_its_own() {
    let list = Account::new().client.list_tasks().cluster("main").started_by("someone");
    assert!(list.clone().send().await.unwrap().task_arns().is_empty());
    refused(list.desired_status(DesiredStatus::Stopped).send().await, "startedBy");
}
