//! The `Custom::` protocol against a model of CloudFormation, Lambda and their faults.
//!
//! `schedule` says what happens, `cloudformation` and `lambda` play it against the real machine and
//! driver, and `invariants` judges. A failure prints the smallest schedule, and all that it led to.
//! For a longer search, set `MODEL_SEED` and `MODEL_SCHEDULES`.
#![allow(clippy::unwrap_used, reason = "a test's helpers may panic, as the test may")]

mod cloudformation;
mod host;
mod invariants;
mod lambda;
mod schedule;
mod widget;
mod world;

use std::cell::Cell;

use proptest::test_runner::{Config, RngAlgorithm, RngSeed, TestCaseError, TestError, TestRunner};
use tokio::task::{LocalSet, spawn_local};

use self::schedule::{Call, Deployment, Fate, MOST_REQUESTS, Mishap, Outage, Schedule};
use self::widget::Widget;
use self::world::World;

const SCHEDULES: u64 = 10_000;
const THREADS: u64 = 2;

/// Plays a schedule to its end. Returns the first broken invariant, and the trace if one is kept.
fn play(schedule: &Schedule, is_traced: bool) -> (Option<String>, String) {
    fastrand::seed(schedule.seed.into());
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    LocalSet::new().block_on(&runtime.unwrap(), async {
        let world = World::new(schedule.clone(), is_traced);
        let stack = spawn_local(cloudformation::deploy_all(world.clone()));
        lambda::tick_until_rest(&world).await;
        if stack.is_finished() {
            stack.await.unwrap();
        }
        let mut state = world.lock();
        state.check_end();
        (state.violation.take(), state.trace.take().unwrap_or_default())
    })
}

fn search(seed: u64, cases: u64) -> Result<(), String> {
    let mut runner = TestRunner::new(Config {
        cases: cases.try_into().unwrap(),
        // The default, ChaCha, is slow without optimisation.
        rng_algorithm: RngAlgorithm::XorShift,
        rng_seed: RngSeed::Fixed(seed),
        max_shrink_iters: 2000,
        failure_persistence: None,
        ..Config::default()
    });
    let (played, failed_at) = (Cell::new(0), Cell::new(None));
    let result = runner.run(&schedule::any(), |schedule| {
        played.set(played.get() + 1);
        let Some(violation) = play(&schedule, false).0 else { return Ok(()) };
        failed_at.set(failed_at.get().or(Some(played.get())));
        Err(TestCaseError::fail(violation))
    });
    result.map_err(|error| match error {
        TestError::Fail(violation, schedule) => {
            let (count, trace) = (failed_at.get().unwrap_or_default(), play(&schedule, true).1);
            format!("Seed {seed}, schedule {count}: {violation}\n{schedule}\n{trace}")
        }
        TestError::Abort(reason) => reason.to_string(),
    })
}

#[test]
fn no_schedule_breaks_an_invariant() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (seed, cases) = (setting("MODEL_SEED", 0), setting("MODEL_SCHEDULES", SCHEDULES));
    let searches: Vec<_> = (0..THREADS)
        .map(|index| std::thread::spawn(move || search(seed * THREADS + index, cases / THREADS)))
        .collect();
    let failures: Vec<_> = searches.into_iter().filter_map(|it| it.join().unwrap().err()).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// These deployments and fates, with nothing else amiss.
fn calm(deployments: Vec<Deployment>, fates: [Fate; MOST_REQUESTS]) -> Schedule {
    let (function_timeout, service_timeout, settles_in, skews) = (120, 600, 2, [0; 3]);
    Schedule { seed: 0, function_timeout, service_timeout, settles_in, skews, deployments, fates }
}

#[track_caller]
fn assert_holds(schedule: &Schedule) {
    let (violation, trace) = play(schedule, true);
    assert_eq!(violation, None, "{trace}");
}

fn apply(name: Option<&str>, version: u8) -> Deployment {
    let want = Widget { name: name.map(str::to_owned), zone: 0, kind: 0, version };
    Deployment::Apply { want, is_undone: false }
}

const TABLE: &[Call] = &[Call::GetItem, Call::PutItem];

#[test]
fn a_rollback_that_cannot_be_recorded_does_not_go_by_an_outdated_read() {
    for calls in [&[Call::PutItem], TABLE] {
        for stalled_call in 0..4 {
            let outage = Some(Outage { calls, is_denial: true, after: 10, lasts: 3 });
            let cancelled = Fate { cancel_after: Some(0), outage, ..Fate::default() };
            let mishaps = vec![(stalled_call, Mishap::StallAfter(10))];
            let rollback = Fate { mishaps, ..Fate::default() };
            let fates = [Fate::default(), cancelled, rollback, Fate::default()];
            assert_holds(&calm(vec![apply(None, 1), apply(None, 2)], fates));
        }
    }
}

#[test]
fn a_claim_whose_reply_is_lost_does_not_hold_up_the_request_that_undoes_it() {
    for seed in 0..32 {
        let mishaps = vec![(3, Mishap::LostReply), (9, Mishap::LostReply)];
        let mut fates: [Fate; MOST_REQUESTS] = Default::default();
        fates[0] = Fate { cancel_after: Some(1), mishaps, ..Fate::default() };
        let hurried = Schedule {
            seed,
            function_timeout: 10,
            service_timeout: 120,
            settles_in: 0,
            ..calm(vec![apply(None, 1)], fates)
        };
        assert_holds(&hurried);
    }
}

#[test]
fn a_markers_delete_without_the_table_tells_its_resource_from_a_deleted_namesake() {
    for end in [Deployment::Remove, Deployment::Retain] {
        for (request, reuses_id) in [(1, false), (1, true), (2, false), (2, true)] {
            let outage = Some(Outage { calls: TABLE, is_denial: false, after: 1, lasts: 300 });
            let mut fates: [Fate; MOST_REQUESTS] = Default::default();
            fates[request] = Fate { outage, reuses_id, ..Fate::default() };
            let deployments = vec![apply(Some("a"), 1), end.clone(), apply(Some("a"), 1)];
            assert_holds(&calm(deployments, fates));
        }
    }
}
