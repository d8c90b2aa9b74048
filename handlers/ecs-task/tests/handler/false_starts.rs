//! A task that provably never started is launched again.

use stackhand::mins;
use stackhand_test::check_crashes;

use crate::*;

fn no_interface() -> Fate {
    let reason = "Timeout waiting for network interface provisioning to complete.";
    Fate::stops(secs(18), "TaskFailedToStart", reason)
}

fn account_with(false_starts: usize, then: Fate) -> Ecs {
    let ecs = account(job());
    ecs.script("job:1", vec![no_interface(); false_starts].into_iter().chain([then]));
    ecs
}

#[tokio::test(start_paused = true)]
async fn the_id_names_the_task_that_ran_so_nothing_runs_it_again() {
    for false_starts in [1, 2] {
        let ecs = account_with(false_starts, job());
        let mut stack = stack_in(&ecs);
        let created = stack.create(revision(1)).await;
        created.assert_succeeded();
        let describe = Client::new(&ecs.config()).describe_tasks().cluster("main");
        let named = describe.tasks(created.attribute("TaskArn").unwrap()).send().await.unwrap();
        assert!(named.tasks()[0].started_at().is_some());
        stack.update(template(json!({"LogLines": 5}))).await.assert_succeeded();
        assert_eq!(listed(&ecs).await, [0, false_starts + 1]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_third_false_start_is_a_failure() {
    let (ecs, mut stack) = scene(Fate::secret_denied());
    fails_saying(&stack.create(revision(1)).await, &["ssm:GetParameters", "Launched 3 times"]);
    assert_eq!(listed(&ecs).await, [0, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_has_run_is_the_last() {
    let ecs = account_with(1, Fate::crash());
    fails_saying(&stack_in(&ecs).create(revision(1)).await, &["exit code 1", "Launched 2 times"]);
    assert_eq!(listed(&ecs).await, [0, 2]);
}

#[tokio::test(start_paused = true)]
async fn none_is_launched_that_would_be_stopped_half_done() {
    let (ecs, mut stack) = scene(no_interface().after(mins(50)));
    let failed = stack.create(template(json!({"TimeoutSeconds": 3600}))).await;
    fails_saying(&failed, &["network interface"]);
    assert_eq!(listed(&ecs).await, [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_delete_at_any_moment_leaves_nothing_running_or_yet_to_run() {
    for (seconds, has_table) in (5..100).step_by(9).flat_map(|it| [(it, true), (it, false)]) {
        let ecs = account_with(1, job().after(mins(5)));
        let mut stack = if has_table { stack_in(&ecs) } else { stack_in(&ecs).without_table() };
        assert!(stack.cancel_after(secs(seconds)).create(revision(1)).await.was_cancelled());
        stack.delete().await.assert_succeeded();
        let left = listed(&ecs).await;
        stack.settle().await;
        assert_eq!((left[0], listed(&ecs).await), (0, left), "{seconds} {has_table}");
    }
}

#[tokio::test(start_paused = true)]
async fn no_crash_lost_answer_or_duplicate_adds_a_launch() {
    let world = || {
        let ecs = account_with(1, job());
        (ecs.config(), move || runs(&ecs))
    };
    check_crashes(EcsTask::new, world, &[revision(1)]).protocol(Protocol::Custom).retaining().await;
}
