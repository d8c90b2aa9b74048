//! What proves a failure, what proves a success, and what an onlooker leaves alone.

use super::*;
use crate::policy::Replacement;

const REPLACED: &str = "has started 2 tasks: (task 1) (task 2). Amazon ECS replaced 2 tasks due to an unhealthy status.";
const BACK_OFF: &str = "is unable to consistently start tasks successfully.";

fn unhealthy(launch: i64, end: i64) -> TaskBuilder {
    let task =
        stopped("ServiceSchedulerInitiated", "Task failed ELB health checks in (target-group)");
    task.created_at(date(launch)).started_at(date(launch + 30)).stopped_at(date(end))
}

fn reason(status: &Status) -> String {
    assert_eq!(status.phase(), Phase::Failed, "{status:?}");
    status.problem().unwrap().to_string()
}

#[test]
fn one_round_decides_nothing_unless_an_allowance_is_stated() {
    let phase = |tasks: &[(i64, i64)], allowance| {
        let mut scene =
            Scene::starting().with_stopped(tasks.iter().map(|it| unstarted(it.0, it.1)));
        (scene.service, scene.policy.allowance) = (scene.service.desired_count(10), allowance);
        scene.for_onlooker().at(60).phase()
    };
    assert_eq!(phase(&[(0, 18); 10], None), Phase::Underway);
    assert_eq!(phase(&[(0, 0); 10], None), Phase::Underway);
    assert_eq!(phase(&[(0, 18); 3], Some(2)), Phase::Failed);
    assert_eq!(phase(&[(0, 18), (0, 18), (18, 36)], None), Phase::Failed);
}

#[test]
fn healthy_tasks_have_recovered_while_old_ones_drain() {
    let phase = |old_tasks| {
        let rounds = [(0, 90), (0, 90), (95, 185), (95, 185)].map(|it| unhealthy(it.0, it.1));
        let mut scene = Scene::starting().with_stopped(rounds).with_events(&[(190, STARTED)]);
        scene.service = scene.service.deployments(elder(old_tasks));
        scene.ours = scene.ours.running_count(2);
        scene.for_onlooker().at(230).phase()
    };
    assert_eq!([phase(0), phase(2)], [Phase::Underway, Phase::Failed]);
}

#[test]
fn health_that_has_fooled_ecs_before_is_no_recovery() {
    let events = [(95, STEADY), (66, STARTED), (58, STEADY), (33, STARTED)];
    let scene = Scene::complete().with_stopped([28, 28, 61].map(crash)).with_events(&events);
    assert_eq!(scene.for_onlooker().at(96).phase(), Phase::Failed);
}

#[test]
fn a_crash_loop_that_looks_healthy_at_every_poll_fails_when_it_goes_on() {
    for (is_onlooker, soak, life) in
        [false, true].into_iter().flat_map(|it| [(it, 60, 30), (it, 3, 30), (it, 3, 1)])
    {
        let mut scene = Scene::complete();
        (scene.policy.is_onlooker, scene.policy.soak) = (is_onlooker, secs(soak));
        let polls = (91..150).step_by(5).map(|second| {
            let rounds = second / life;
            let task = |round: i64| {
                let launch = date(round * life);
                crash((round + 1) * life).created_at(launch).started_at(launch).build()
            };
            scene.stopped = (0..rounds).flat_map(|round| [task(round), task(round)]).collect();
            scene.running = vec![running(rounds * life).build(); 2];
            scene.at(second).phase()
        });
        assert_eq!(Vec::from_iter(polls)[7..], [Phase::Failed; 5], "{is_onlooker} {soak} {life}");
    }
}

#[test]
fn after_a_crash_the_soak_outlasts_that_task() {
    let verdict = |soak| {
        let mut scene = Scene::complete().with_stopped([crash(140).started_at(date(20))]);
        (scene.running[1], scene.policy.soak) = (running(165).build(), secs(soak));
        scene.verdict(230)
    };
    assert_eq!([60, 200, 0].map(verdict), [315, 365, 230].map(|at| (at, String::new())));
}

#[test]
fn an_announced_replacement_counts_before_its_task_stops() {
    let scene = |events: &[(i64, &str)], placed| {
        let mut scene = Scene::starting().with_events(events).for_onlooker();
        scene.ours = scene.ours.running_count(2).pending_count(placed - 2);
        scene
    };
    let first = scene(&[(454, REPLACED)], 4).at(455);
    assert_eq!((first.phase(), first.failed_tasks()), (Phase::Underway, 2));
    // With no surplus of ours, they were an older deployment's tasks.
    assert_eq!(scene(&[(454, REPLACED)], 2).at(455).failed_tasks(), 0);

    let first_round = || vec![unhealthy(19, 525); 2];
    let stale_counts = scene(&[(454, REPLACED)], 4).with_stopped(first_round()).at(526);
    assert_eq!((stale_counts.phase(), stale_counts.failed_tasks()), (Phase::Underway, 2));
    let second = scene(&[(889, REPLACED), (454, REPLACED)], 4).with_stopped(first_round()).at(890);
    assert!(reason(&second).starts_with("Load balancer health check failed"));

    let mut strict = scene(&[(454, REPLACED)], 4);
    strict.policy.allowance = Some(0);
    assert!(reason(&strict.at(455)).starts_with("ECS is replacing unhealthy tasks"));
}

#[test]
fn too_few_tasks_while_ecs_backs_off_is_a_problem() {
    let down = |tasks: &[(i64, i64)], events: &[(i64, &str)]| {
        let tasks = tasks.iter().map(|it| unstarted(it.0, it.1));
        let mut scene = Scene::complete().with_stopped(tasks).with_events(events);
        scene.ours = scene.ours.running_count(0);
        scene.for_one_look().at(9000)
    };
    for status in [
        down(&[(7300, 7330), (8950, 8980)], &[]),
        down(&[(8500, 8530)], &[]),
        down(&[], &[(8990, BACK_OFF)]),
    ] {
        assert!(reason(&status).contains("ECS is backing off"));
    }
    assert_eq!(down(&[(8950, 8980)], &[]).phase(), Phase::Underway);
    assert_eq!(down(&[], &[(8000, STEADY), (7000, BACK_OFF)]).phase(), Phase::Underway);

    let mut relaunched = Scene::complete().with_stopped([5700, 7330].map(crash));
    relaunched = relaunched.with_events(&[(8975, STARTED)]).for_one_look();
    assert!(reason(&relaunched.at(9000)).contains("ECS is backing off"));
}

#[test]
fn an_onlookers_default_time_out_runs_only_while_nothing_advances() {
    let mut slow = Scene::starting().for_onlooker();
    slow.service = slow.service.desired_count(8);
    for tasks in 0..4 {
        slow.ours = slow.ours.running_count(tasks);
        assert_eq!(slow.at(i64::from(tasks) * 700).phase(), Phase::Underway);
    }
    assert_eq!(slow.verdict(2100).0, 3900);

    let late = |old_tasks, launch, timeout| {
        let mut scene = Scene::starting().with_events(&[(launch, STARTED)]).for_onlooker();
        scene.service = scene.service.deployments(elder(old_tasks));
        (scene.ours, scene.policy.timeout) = (scene.ours.running_count(2), timeout);
        scene.at(3500).phase()
    };
    assert_eq!([late(2, 3000, None), late(0, 10, None)], [Phase::Underway; 2]);
    assert_eq!([late(2, 10, None), late(2, 3000, Some(secs(1800)))], [Phase::Failed; 2]);
}

#[test]
fn an_onlookers_doubt_runs_out_only_while_looks_agree() {
    let mut scene = Scene::complete().for_onlooker();
    scene.policy.replacement = Replacement::Failure;
    let doubts = [(30, "DRAINING"), (31, "ACTIVE"), (32, "DRAINING"), (33, "DRAINING")].map(
        |(second, status)| {
            scene.service = scene.service.clone().status(status);
            Some(scene.at(second)).filter(|it| it.phase() == Phase::Failed).map(|it| it.doubt())
        },
    );
    assert_eq!(doubts, [Some(SECOND_READ), None, Some(SECOND_READ), Some(Duration::ZERO)]);
}

#[test]
fn unreadable_tasks_show_ecss_own_count() {
    let mut scene = Scene { is_denied: true, ..Scene::starting().for_onlooker() };
    scene.ours = scene.ours.failed_tasks(43);
    let status = scene.at(300);
    assert_eq!((status.failed_tasks(), status.progress()), (43, "0 of 2 running, 43 failed"));
}

#[test]
fn a_single_look_reads_no_task_of_a_service_that_has_long_been_steady() {
    let events = [(50, STEADY), (0, STARTED), (0, STARTED)];
    let mut scene = Scene::complete().with_events(&events).for_one_look();
    assert_eq!((scene.at(110).phase(), scene.reads), (Phase::Done, vec![]));
}
