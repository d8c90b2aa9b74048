//! The phases that recordings of ECS show between a task's trouble and its replacement.

use crate::{Account, secs, wait};
use aws_sdk_ecs::types::{DesiredStatus, LoadBalancer, Task};
use stackhand_sim::Fate;

/// A new service of one task, which is launched at 19 s.
async fn launching(fates: impl IntoIterator<Item = Fate>, is_target: bool) -> Account {
    let account = Account::new();
    account.ecs.script("web:1", fates);
    let balancer = LoadBalancer::builder().target_group_arn("group").build();
    let create = account.create().set_load_balancers(is_target.then(|| vec![balancer]));
    create.desired_count(1).send().await.unwrap();
    account
}

impl Account {
    async fn first_stopped(&self) -> Task {
        self.tasks(DesiredStatus::Stopped).await.remove(0)
    }

    /// The seconds at which events said `text`, oldest first.
    async fn said(&self, text: &str) -> Vec<i64> {
        let web = self.web().await;
        let events = web.events().iter().rev().filter(|it| it.message().unwrap().contains(text));
        events
            .map(|it| it.created_at().unwrap().secs() - web.created_at().unwrap().secs())
            .collect()
    }

    async fn failed_tasks(&self) -> i32 {
        self.web().await.deployments()[0].failed_tasks()
    }
}

#[tokio::test(start_paused = true)]
async fn a_crash_shows_its_exit_code_while_the_task_is_still_stopping() {
    for (is_target, status, takes) in [(false, "DEPROVISIONING", 24), (true, "DEACTIVATING", 324)] {
        let account = launching([Fate::crash()], is_target).await;
        wait(70).await;
        let task = account.first_stopped().await;
        assert_eq!((task.last_status(), task.stopped_at()), (Some(status), None));
        assert_eq!(task.containers()[1].exit_code(), Some(1));
        let stopping_at = task.stopping_at().unwrap().secs();
        assert_eq!(task.execution_stopped_at().unwrap().secs(), stopping_at - 10);
        wait(takes).await;
        let stopped_at = account.first_stopped().await.stopped_at.unwrap();
        assert_eq!(stopped_at.secs(), stopping_at + takes as i64);
    }
}

#[tokio::test(start_paused = true)]
async fn an_unhealthy_target_is_replaced_first_and_stopped_later() {
    let account = launching([Fate::target_unhealthy(8080)], true).await;
    wait(523).await;
    assert_eq!(
        account.said("Amazon ECS replaced 1 tasks due to an unhealthy status.").await,
        [454]
    );
    assert_eq!((account.web().await.running_count(), account.failed_tasks().await), (2, 0));
    assert!(account.tasks(DesiredStatus::Stopped).await.is_empty());

    wait(1).await;
    let task = account.first_stopped().await;
    let id = task.task_arn().unwrap().rsplit('/').next().unwrap();
    assert_eq!(account.said(&format!("(task {id}) (port 8080) is unhealthy")).await, [524]);
    assert_eq!((task.containers()[1].exit_code(), account.failed_tasks().await), (None, 1));
    wait(400).await;
    assert_eq!(account.said("has started 1 tasks").await, [19, 454, 889]);
}

#[tokio::test(start_paused = true)]
async fn only_tasks_that_never_run_are_relaunched_ever_more_slowly() {
    let account = launching([Fate::image_missing()], false).await;
    wait(10_000).await;
    let launches = account.said("has started").await;
    let rounds: Vec<_> = launches.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert_eq!(rounds, [110, 110, 110, 390, 390, 390, 390, 690, 990, 1290, 1590, 1710, 1710]);
    assert_eq!(account.said("unable to consistently start tasks").await[0], launches[7] + 90);

    for (fate, has_started) in [(Fate::crash(), true), (Fate::crash().after(secs(25)), false)] {
        let account = launching([fate], false).await;
        wait(900).await;
        assert!(account.failed_tasks().await >= 12);
        assert!(account.said("unable to consistently").await.is_empty());
        assert_eq!(account.first_stopped().await.started_at.is_some(), has_started);
    }
}

#[tokio::test(start_paused = true)]
async fn failed_tasks_counts_exits_until_a_task_is_in_service() {
    let account = launching([Fate::crash(), Fate::late_crash(), Fate::crash()], false).await;
    wait(160).await;
    assert_eq!(account.failed_tasks().await, 1);
    wait(600).await;
    assert_eq!(account.ecs.completed_at("web"), Some(secs(161)));
    assert_eq!((account.failed_tasks().await, account.ecs.task_failures().len()), (0, 10));
}

#[tokio::test(start_paused = true)]
async fn a_deleted_service_drains_until_its_targets_have_stopped() {
    let account = launching([Fate::healthy()], true).await;
    wait(100).await;
    account
        .client
        .delete_service()
        .cluster("main")
        .service("web")
        .force(true)
        .send()
        .await
        .unwrap();
    wait(323).await;
    assert_eq!(account.web().await.status(), Some("DRAINING"));
    wait(1).await;
    assert_eq!(account.web().await.status(), Some("INACTIVE"));
}
