//! The judge's rules, on literal snapshots.

mod proof;
mod schedules;

use std::time::Duration;

use aws_sdk_ecs::types::builders::{DeploymentBuilder, ServiceBuilder, TaskBuilder};
use aws_sdk_ecs::types::{ContainerDefinition, ContainerDependency, TaskDefinition};
use stackhand::secs;

use super::*;
use crate::literal::*;
use crate::snapshot::{TaskPage, TaskSet};

const STARTED: &str = "has started 1 tasks: (task 1).";
const STEADY: &str = "has reached a steady state.";
const TARGET_GROUP: &str = "(target-group arn:aws:elasticloadbalancing:r:1:targetgroup/web/1)";

/// A rollout that began at second 0, and what ECS shows of it.
struct Scene {
    service: ServiceBuilder,
    ours: DeploymentBuilder,
    running: Vec<Task>,
    stopped: Vec<Task>,
    definition: TaskDefinition,
    managed_scaling: bool,
    policy: Policy,
    state: WatchState,
    /// How many tasks one poll can list.
    page_size: usize,
    is_denied: bool,
    reads: Vec<Read>,
}

impl Scene {
    fn starting() -> Self {
        Self {
            service: service(),
            ours: deployment().rollout_state(DeploymentRolloutState::InProgress).running_count(0),
            running: Vec::new(),
            stopped: Vec::new(),
            definition: definition(),
            managed_scaling: false,
            policy: Policy::new(at(0)),
            state: WatchState::default(),
            page_size: 1000,
            is_denied: false,
            reads: Vec::new(),
        }
    }

    /// Both tasks have run since second 20.
    fn complete() -> Self {
        let ours = deployment().rollout_state(DeploymentRolloutState::Completed);
        Self { ours, running: vec![running(20).build(); 2], ..Self::starting() }
    }

    fn with_events(self, newest_first: &[(i64, &str)]) -> Self {
        let events = newest_first.iter().map(|(second, text)| event(*second, text));
        Self { service: self.service.set_events(Some(events.collect())), ..self }
    }

    fn with_stopped(self, tasks: impl IntoIterator<Item = TaskBuilder>) -> Self {
        Self { stopped: tasks.into_iter().map(TaskBuilder::build).collect(), ..self }
    }

    fn for_onlooker(mut self) -> Self {
        self.policy.is_onlooker = true;
        self
    }

    fn for_one_look(mut self) -> Self {
        self.policy.looks_once = true;
        self.for_onlooker()
    }

    fn page(&self, set: TaskSet, from: Option<&String>) -> TaskPage {
        let all = if set == TaskSet::Running { &self.running } else { &self.stopped };
        let start = from.map_or(0, |token| token.parse().unwrap());
        let end = all.len().min(start + self.page_size);
        TaskPage {
            arns: (start..end).map(|index| index.to_string()).collect(),
            next: (end < all.len()).then(|| end.to_string()),
            tasks: Some(all[start..end].to_vec()),
            is_denied: self.is_denied,
        }
    }

    fn at(&mut self, second: i64) -> Status {
        let service = self.service.clone().deployments(self.ours.clone().build()).build();
        let first = self.service.clone().deployments(deployment().build()).build();
        let rollout = Rollout::of_update(&first, "old", clock(0)).unwrap();
        let mut snapshot = Snapshot {
            now: at(second),
            service: Some(service),
            shows_change: true,
            ..Snapshot::default()
        };
        loop {
            let read = match judge(&snapshot, &rollout, &self.policy, &self.state) {
                Ok((status, state)) => {
                    self.state = state;
                    return status;
                }
                Err(read) => read,
            };
            match &read {
                Read::List(set, from) => {
                    *snapshot.page_mut(*set) = Some(self.page(*set, from.as_ref()))
                }
                Read::Tasks(_) => unreachable!("the pages come described"),
                Read::Task(_) => snapshot.task = Some(self.stopped.first().cloned()),
                Read::Definition(_) => snapshot.definition = Some(Some(self.definition.clone())),
                Read::ServiceDeployment => snapshot.service_deployment = Some(None),
                Read::Alarms => snapshot.alarms = Some(Vec::new()),
                Read::ManagedScaling => snapshot.managed_scaling = Some(self.managed_scaling),
            }
            self.reads.push(read);
        }
    }

    /// Polls every five seconds, and returns the second and the reason of the verdict.
    fn verdict(&mut self, from: i64) -> (i64, String) {
        let ended = (from..4000).step_by(5).find_map(|second| {
            let status = self.at(second);
            let reason = status.problem().map(ToString::to_string).unwrap_or_default();
            (status.phase() != Phase::Underway).then_some((second, reason))
        });
        ended.unwrap()
    }
}

fn crash(second: i64) -> TaskBuilder {
    stopped("EssentialContainerExited", "Essential container in task exited")
        .created_at(date(second - 28))
        .stopped_at(date(second))
        .containers(container("web").exit_code(1).build())
}

fn unstarted(launch: i64, end: i64) -> TaskBuilder {
    let task = stopped("TaskFailedToStart", "Timeout waiting for network interface provisioning.");
    task.created_at(date(launch)).stopped_at(date(end))
}

fn elder(tasks: i32) -> Deployment {
    deployment().id("old").status("ACTIVE").created_at(date(-900)).running_count(tasks).build()
}

#[test]
fn a_complete_rollout_is_done_once_it_has_soaked_and_its_tasks_are_described_once() {
    let mut scene = Scene::complete();
    assert_eq!(scene.verdict(30), (80, String::new()));
    let censuses =
        scene.reads.iter().filter(|read| matches!(read, Read::List(TaskSet::Running, _)));
    assert_eq!(censuses.count(), 1);
}

#[test]
fn a_task_that_was_replaced_between_two_polls_must_soak_too() {
    let mut scene = Scene::complete();
    assert_eq!(scene.at(30).phase(), Phase::Underway);
    (scene.running[1], scene.stopped) = (running(44).build(), vec![crash(40).build()]);
    assert_eq!(scene.verdict(45).0, 105);
}

#[test]
fn the_status_gives_the_cause_as_data() {
    let status = Scene::starting().with_stopped([28, 28, 61].map(crash)).for_onlooker().at(70);
    let problem = status.problem().unwrap();
    assert_eq!((status.phase(), status.failed_tasks(), status.desired()), (Phase::Failed, 3, 2));
    assert_eq!(
        (problem.container(), problem.exit_code(), problem.task()),
        (Some("web"), Some(1), Some("0a1b"))
    );
    assert_eq!(
        problem.next_step(),
        "Read that container's logs: group /ecs/web, stream app/web/0a1b."
    );
}

#[test]
fn unregistered_targets_are_never_a_success() {
    let failed =
        format!("failed to register targets in {TARGET_GROUP} with (error Not in the VPC)");
    let registered = format!("registered 1 targets in {TARGET_GROUP}");
    let steady = (31, "has reached a steady state.");

    let (second, reason) =
        Scene::complete().with_events(&[steady, (20, &registered), (20, &failed)]).verdict(35);
    assert_eq!(second, 335);
    assert!(reason.starts_with("Targets could not be registered (Not in the VPC)"), "{reason}");

    let made_good = [steady, (25, &registered), (20, &registered), (20, &failed)];
    assert_eq!(Scene::complete().with_events(&made_good).verdict(35), (80, String::new()));
    assert_eq!(Scene::complete().with_events(&[steady, (-9, &failed)]).verdict(35).0, 80);
}

#[test]
fn managed_scaling_buys_time_only_for_what_more_instances_can_cure() {
    let launch = "was unable to place a task. Reason: ResourceInitializationError: Unable to launch \
        instance(s) for capacity provider fleet.";
    for (error, second) in [
        ("InsufficientInstanceCapacity", 1800),
        ("VcpuLimitExceeded", 300),
        ("UnauthorizedOperation", 300),
    ] {
        let mut scene = Scene::starting().with_events(&[(0, &format!("{launch} {error}: no."))]);
        scene.managed_scaling = true;
        assert_eq!(scene.verdict(0).0, second, "{error}");
    }
}

#[test]
fn a_failed_pull_in_an_event_does_not_start_the_capacity_clock() {
    let pull = "was unable to place a task. Reason: CannotPullContainerError: pull access denied.";
    let (second, reason) = Scene::starting().with_events(&[(0, pull)]).verdict(0);
    assert!(
        second == 1800 && reason.contains("Access to the image was denied"),
        "{second} {reason}"
    );
}

#[test]
fn an_onlooker_counts_a_blocker_from_its_first_event() {
    let event =
        "was unable to place a task. Reason: No Container Instances were found in your cluster.";
    let scene = || Scene::starting().with_events(&[(240, event), (10, event)]).for_onlooker();
    let early = scene().at(300);
    assert_eq!((early.phase(), early.problem().is_some()), (Phase::Underway, true));
    assert_eq!(scene().at(310).phase(), Phase::Failed);
}

#[test]
fn an_onlooker_forgives_failures_that_the_running_tasks_have_outlived() {
    let scene = || Scene::complete().with_stopped([28, 28, 61].map(crash));
    assert_eq!(scene().for_one_look().at(85).phase(), Phase::Failed);
    assert_eq!(scene().for_one_look().at(150).phase(), Phase::Done);
    let mut strict = scene();
    strict.policy.allowance = Some(2);
    assert_eq!(strict.at(150).phase(), Phase::Failed);
}

#[test]
fn a_fault_that_usually_heals_counts_only_after_three_minutes_or_under_a_stated_allowance() {
    let unresolved = |second| {
        stopped("TaskFailedToStart", r#"failed to invoke EFS utils: Failed to resolve "fs-1""#)
            .stopped_at(date(second))
    };
    let failed = |seconds: [i64; 3], allowance| {
        let mut scene = Scene::starting().with_stopped(seconds.map(unresolved)).for_onlooker();
        scene.policy.allowance = allowance;
        scene.at(250).failed_tasks()
    };
    assert_eq!([failed([20, 90, 179], None), failed([20, 180, 200], None)], [0, 2]);
    assert_eq!(failed([20, 90, 179], Some(2)), 3);
}

#[test]
fn a_task_that_stays_pending_is_explained_from_its_containers() {
    let stuck = |migrate: Option<i32>, status: &str| {
        let mut scene = Scene::starting();
        let waits =
            ContainerDependency::builder().container_name("migrate").condition("SUCCESS".into());
        let web = ContainerDefinition::builder().name("web").depends_on(waits.build().unwrap());
        scene.definition = TaskDefinition::builder().container_definitions(web.build()).build();
        scene.ours = scene.ours.pending_count(2);
        let migrate = container("migrate").last_status(status).set_exit_code(migrate);
        let task = running(0).last_status("PENDING").set_started_at(None).created_at(date(0));
        scene.running =
            vec![task.containers(container("web").build()).containers(migrate.build()).build()];
        scene.verdict(0)
    };
    let (second, reason) = stuck(Some(1), "STOPPED");
    assert!(
        second == 300 && reason.contains("container migrate, exit code 1"),
        "{second} {reason}"
    );
    let (second, reason) = stuck(None, "RUNNING");
    assert!(
        second == 1800 && reason.contains("not finished or not healthy: container migrate"),
        "{reason}"
    );
    assert!(stuck(None, "PENDING").1.contains("The task's containers do not start"));
}

#[test]
fn a_long_list_is_read_a_part_at_a_time_in_a_state_that_does_not_grow() {
    let sizes = [100, 900].map(|tasks| {
        let mut scene =
            Scene { page_size: 10, running: vec![running(20).build(); tasks], ..Scene::complete() };
        scene.service = scene.service.desired_count(tasks as i32);
        scene.ours = scene.ours.running_count(tasks as i32);
        scene.policy.timeout = Some(secs(90));
        let mut largest = 0;
        for poll in 1..=tasks / 10 {
            let expected = if poll < tasks / 10 { Phase::Underway } else { Phase::Done };
            assert_eq!(scene.at(80 + poll as i64).phase(), expected, "{poll}");
            largest = largest.max(serde_json::to_string(&scene.state).unwrap().len());
        }
        largest
    });
    assert!(sizes[1] <= sizes[0] + 8, "{sizes:?}");
}

#[test]
fn failures_are_added_up_across_the_parts_of_a_long_list() {
    let others =
        |count| vec![stopped("ServiceSchedulerInitiated", "Scaling").started_by("old"); count];
    let tasks =
        [vec![crash(28)], others(15), vec![crash(28)], others(15), vec![crash(57)]].concat();
    let mut scene = Scene { page_size: 10, ..Scene::starting() }.with_stopped(tasks).for_onlooker();
    let failed: Vec<_> =
        (60..64).map(|second| scene.at(second)).map(|it| (it.failed_tasks(), it.phase())).collect();
    let underway = |count| (count, Phase::Underway);
    assert_eq!(failed, [underway(1), underway(2), underway(2), (3, Phase::Failed)]);
}

#[test]
fn an_ending_that_one_odd_reply_could_show_is_in_doubt() {
    let mut scene = Scene::complete();
    scene.service = scene.service.status("DRAINING");
    let status = scene.at(30);
    assert_eq!((status.phase(), status.doubt()), (Phase::Replaced, SECOND_READ));
}

#[test]
fn an_onlooker_is_told_when_the_evidence_has_expired() {
    let mut scene = Scene::starting().for_onlooker();
    scene.ours = scene.ours.rollout_state(DeploymentRolloutState::Failed);
    assert!(!scene.at(600).problem().unwrap().next_step().contains("has expired"));
    assert!(scene.at(4000).problem().unwrap().next_step().contains("has expired"));
}
