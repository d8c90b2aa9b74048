use crate::{Account, refused, wait};
use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::{ClusterField, ContainerInstanceStatus, Tag};
use stackhand_sim::{Ecs, Fleet, Quirk};

/// The cluster `main`, settled, with a managed fleet attached.
async fn with_fleet(instances: usize) -> Account {
    let ecs = Ecs::new();
    ecs.add_fleet("main", Fleet::managed("fleet", instances));
    let client = Client::new(&ecs.config());
    client.create_cluster().cluster_name("main").capacity_providers("fleet").send().await.unwrap();
    wait(10).await;
    Account { ecs, client }
}

async fn instances(account: &Account) -> Vec<String> {
    let list = account.client.list_container_instances().cluster("main");
    list.into_paginator().items().send().try_collect().await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn attachments_settle_late_and_keep_the_cluster_busy() {
    for (ecs, end) in [
        (Ecs::new(), "UPDATE_COMPLETE"),
        (Ecs::new().with(Quirk::AttachmentsFail), "UPDATE_FAILED"),
    ] {
        let client = Client::new(&ecs.config());
        let create = client.create_cluster().cluster_name("main");
        refused(create.clone().capacity_providers("absent").send().await, "'absent' was not found");
        create.capacity_providers("FARGATE").send().await.unwrap();
        assert_eq!(ecs.cluster("main").unwrap()["status"], "PROVISIONING");
        refused(client.delete_cluster().cluster("main").send().await, "UpdateInProgressException");
        wait(10).await;
        let describe =
            client.describe_clusters().clusters("main").include(ClusterField::Attachments);
        assert_eq!(describe.send().await.unwrap().clusters()[0].attachments_status(), Some(end));
    }
}

#[tokio::test(start_paused = true)]
async fn creating_an_existing_cluster_returns_it_unchanged() {
    let create = Account::new().client.create_cluster().cluster_name("main");
    let reply = create.tags(Tag::builder().key("mine").build()).send().await.unwrap();
    assert!(reply.cluster().unwrap().tags().is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_assumed_cluster_appears_when_used_but_not_when_looked_for() {
    let ecs = Ecs::new().with(Quirk::AnyClusterExists);
    let client = Client::new(&ecs.config());
    let described = client.describe_clusters().clusters("main").send().await.unwrap();
    assert_eq!(described.failures()[0].reason(), Some("MISSING"));
    Account { ecs: ecs.clone(), client }.create().send().await.unwrap();
    assert_eq!(ecs.cluster("main").unwrap()["activeServicesCount"], 1);
}

#[tokio::test(start_paused = true)]
async fn delete_is_refused_for_each_thing_left_in_the_cluster() {
    let account = with_fleet(1).await;
    let client = &account.client;
    account.create().send().await.unwrap();
    let run = client.run_task().cluster("main").task_definition("job:1").send().await.unwrap();
    client.create_capacity_provider().name("scoped").cluster("main").send().await.unwrap();
    let delete = || client.delete_cluster().cluster("main").send();

    refused(delete().await, "ClusterContainsServicesException");
    client.delete_service().cluster("main").service("web").force(true).send().await.unwrap();
    wait(25).await;
    let task = run.tasks()[0].task_arn().unwrap();
    client.stop_task().cluster("main").task(task).send().await.unwrap();
    refused(delete().await, "ClusterContainsTasksException");
    wait(24).await;
    refused(delete().await, "ClusterContainsContainerInstancesException");
    let deregister = client.deregister_container_instance().cluster("main");
    deregister.container_instance(&instances(&account).await[0]).send().await.unwrap();
    refused(delete().await, "ClusterContainsCapacityProviderException");
    client.delete_capacity_provider().capacity_provider("scoped").send().await.unwrap();

    assert_eq!(delete().await.unwrap().cluster().unwrap().status(), Some("DEPROVISIONING"));
    wait(5).await;
    assert_eq!(account.ecs.cluster("main").unwrap()["status"], "INACTIVE");
    assert!(client.list_clusters().send().await.unwrap().cluster_arns().is_empty());
    assert_eq!(account.ecs.protected_instances().len(), 1, "deregistering lifts nothing");
}

#[tokio::test(start_paused = true)]
async fn managed_termination_protects_again_all_but_draining_instances() {
    let account = with_fleet(2).await;
    let scaling = aws_sdk_autoscaling::Client::new(&account.ecs.config());
    let ids = account.ecs.protected_instances();
    let lift = scaling.set_instance_protection().auto_scaling_group_name("fleet-group");
    lift.set_instance_ids(Some(ids.clone())).protected_from_scale_in(false).send().await.unwrap();
    assert!(account.ecs.protected_instances().is_empty());

    let drain = account.client.update_container_instances_state().cluster("main");
    let drain = drain.container_instances(&instances(&account).await[0]);
    drain.status(ContainerInstanceStatus::Draining).send().await.unwrap();
    wait(15).await;
    assert_eq!(account.ecs.protected_instances(), ids[1..]);
    let described = scaling.describe_auto_scaling_instances().send().await.unwrap();
    let members = described.auto_scaling_instances().iter();
    let protection: Vec<_> = members.map(|it| it.protected_from_scale_in().unwrap()).collect();
    assert_eq!(protection, [false, true]);
}

#[tokio::test(start_paused = true)]
async fn instance_calls_keep_their_batch_limits() {
    let account = with_fleet(120).await;
    let (arns, ids) = (instances(&account).await, account.ecs.protected_instances());
    assert_eq!(arns.len(), 120);
    let describe = account.client.describe_container_instances().cluster("main");
    refused(describe.set_container_instances(Some(arns.clone())).send().await, "at most 100");
    let drain = account.client.update_container_instances_state().cluster("main");
    let drain = drain.status(ContainerInstanceStatus::Draining);
    refused(drain.set_container_instances(Some(arns[..11].to_vec())).send().await, "at most 10");

    let scaling = aws_sdk_autoscaling::Client::new(&account.ecs.config());
    let pages = scaling.describe_auto_scaling_instances().into_paginator().items().send();
    assert_eq!(pages.try_collect().await.unwrap().len(), 120);
    let lift = scaling.set_instance_protection().protected_from_scale_in(false);
    let too_many = lift.clone().auto_scaling_group_name("fleet-group");
    refused(too_many.set_instance_ids(Some(ids[..51].to_vec())).send().await, "limited to 50");
    let elsewhere = lift.auto_scaling_group_name("other").instance_ids(&ids[0]);
    refused(elsewhere.send().await, "not part of Auto Scaling group other");
}
