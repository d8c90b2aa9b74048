use crate::{Account, refused, secs, wait};
use aws_sdk_ecs::types::*;
use stackhand_sim::{Ecs, Fleet, Quirk};

#[tokio::test(start_paused = true)]
async fn a_service_starts_drains_and_frees_its_name() {
    let account = Account::new();
    account.create().send().await.unwrap();
    wait(18).await;
    assert_eq!(account.web().await.pending_count(), 0);
    wait(1).await;
    assert_eq!(account.web().await.pending_count(), 2);
    wait(71).await;
    assert_eq!(account.rollouts().await, ["web:1 PRIMARY COMPLETED 2"]);
    assert_eq!(account.ecs.last_task_started_at("web"), Some(secs(50)));
    assert_eq!(account.ecs.completed_at("main/web"), Some(secs(90)));

    let delete = account.client.delete_service().cluster("main").service("web");
    refused(delete.clone().send().await, "scaled above 0");
    delete.force(true).send().await.unwrap();
    refused(account.create().send().await, "still Draining");
    refused(account.update().send().await, "ServiceNotActiveException");
    wait(25).await;
    assert_eq!(account.web().await.status(), Some("INACTIVE"));
    assert!(account.ecs.services().is_empty());
    account.create().send().await.unwrap();
    assert_eq!(account.ecs.services(), ["web"]);
}

#[tokio::test(start_paused = true)]
async fn only_the_same_client_token_repeats_a_create() {
    let account = Account::new();
    account.create().client_token("a").send().await.unwrap();
    account.create().client_token("a").send().await.unwrap();
    assert_eq!(account.ecs.deployments(), 1);
    refused(account.create().client_token("b").send().await, "not idempotent");
    refused(account.create().client_token("x".repeat(37)).send().await, "36");
}

#[tokio::test(start_paused = true)]
async fn clusters_keep_their_services_apart() {
    let account = Account::new();
    refused(account.create().cluster("other").send().await, "ClusterNotFoundException");
    account.ecs.add_cluster("other");
    account.create().send().await.unwrap();
    account.create().cluster("other").desired_count(5).send().await.unwrap();
    assert_eq!(account.ecs.service("main/web").unwrap()["desiredCount"], 2);
    assert_eq!(account.ecs.service("other/web").unwrap()["desiredCount"], 5);
}

#[tokio::test(start_paused = true)]
async fn fields_come_back_where_ecs_shows_them_and_only_some_redeploy() {
    let account = Account::new();
    let connect = ServiceConnectConfiguration::builder().enabled(true).build();
    let registry = ServiceRegistry::builder().registry_arn("registry").build();
    let create = account.create().service_connect_configuration(connect.clone());
    create.service_registries(registry).role("balancer").send().await.unwrap();
    let web = account.web().await;
    assert_eq!(web.deployments()[0].service_connect_configuration(), Some(&connect));
    assert_eq!(web.role_arn(), Some("arn:aws:iam::123456789012:role/balancer"));

    let quiet = account.update().desired_count(3).enable_execute_command(true);
    quiet.task_definition("web:1").set_load_balancers(Some(vec![])).send().await.unwrap();
    let web = account.web().await;
    assert!(web.enable_execute_command() && web.service_registries().len() == 1);
    assert_eq!(account.ecs.deployments(), 1);

    account.update().set_service_registries(Some(vec![])).send().await.unwrap();
    assert!(account.web().await.service_registries().is_empty());
    assert_eq!(account.ecs.deployments(), 2);
    assert_eq!(account.ecs.requests("UpdateService")[0]["desiredCount"], 3);
}

#[tokio::test(start_paused = true)]
async fn a_new_capacity_provider_strategy_must_be_forced() {
    let account = Account::new();
    account.create().launch_type(LaunchType::Fargate).send().await.unwrap();
    let spot = CapacityProviderStrategyItem::builder().capacity_provider("FARGATE_SPOT");
    let update = account.update().capacity_provider_strategy(spot.build().unwrap());
    refused(update.clone().send().await, "force a new deployment");
    update.force_new_deployment(true).send().await.unwrap();
    assert_eq!(account.web().await.launch_type(), None);
}

#[tokio::test(start_paused = true)]
async fn a_daemon_follows_the_instances() {
    let account = Account::new();
    account.ecs.add_fleet("main", Fleet::without_provider(3));
    let daemon = account.create().scheduling_strategy(SchedulingStrategy::Daemon);
    refused(daemon.clone().send().await, "does not support a desired count");
    daemon.set_desired_count(None).send().await.unwrap();
    wait(180).await;
    account.ecs.add_fleet("main", Fleet::without_provider(1));
    wait(180).await;
    assert_eq!(account.web().await.running_count(), 4);
    account.update().task_definition("web:2").send().await.unwrap();
    wait(180).await;
    assert_eq!(account.rollouts().await, ["web:2 PRIMARY COMPLETED 4"]);
}

#[tokio::test(start_paused = true)]
async fn other_controllers_are_not_modelled() {
    let kind = DeploymentControllerType::CodeDeploy;
    let controller = DeploymentController::builder().r#type(kind).build().unwrap();
    refused(
        Account::new().create().deployment_controller(controller).send().await,
        "does not model",
    );
}

#[tokio::test(start_paused = true)]
async fn stale_reads_show_the_past() {
    let account = Account::on(Ecs::new().with(Quirk::StaleReads(secs(12))));
    account.create().send().await.unwrap();
    let early = account.client.describe_services().cluster("main").services("web").send().await;
    assert_eq!(early.unwrap().failures()[0].reason(), Some("MISSING"));
    wait(180).await;
    account.update().task_definition("web:2").send().await.unwrap();
    wait(11).await;
    assert_eq!(account.rollouts().await, ["web:1 PRIMARY COMPLETED 2"]);
    wait(1).await;
    assert_eq!(account.rollouts().await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn an_inactive_task_definition_runs_on_but_cannot_be_named() {
    let account = Account::new();
    account.create().send().await.unwrap();
    account.ecs.deregister_task_definition("web:1");
    refused(account.update().task_definition("web:1").send().await, "inactive");
    account.update().desired_count(3).send().await.unwrap();
    wait(180).await;
    assert_eq!(account.web().await.running_count(), 3);
}

#[tokio::test(start_paused = true)]
async fn tags_are_shown_on_request_and_limited_to_fifty() {
    let account = Account::new();
    let tag = |n: usize| Tag::builder().key(format!("k{n}")).value("v").build();
    account.create().set_tags(Some((0..50).map(tag).collect())).send().await.unwrap();
    let web = account.web().await;
    assert!(web.tags().is_empty());
    let arn = web.service_arn().unwrap();
    let one_more = account.client.tag_resource().resource_arn(arn).tags(tag(50));
    refused(one_more.clone().send().await, "at most 50");
    account.client.untag_resource().resource_arn(arn).tag_keys("k0").send().await.unwrap();
    one_more.send().await.unwrap();
    let listed = account.client.list_tags_for_resource().resource_arn(arn).send().await.unwrap();
    assert_eq!(listed.tags(), (1..=50).map(tag).collect::<Vec<_>>());
}
