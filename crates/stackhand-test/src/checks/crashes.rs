//! Reruns a lifecycle with one fault at each point, and compares how it ends.

use std::fmt::Debug;
use std::time::Duration;

use aws_types::SdkConfig;
use serde_json::Value;
use stackhand::host::MARKER;
use stackhand::{Resource, secs};

use super::duplicates::{HOURS, assert_repeats_change_nothing, redeliver_all};
use super::points::{blaming, telling_calls};
use super::replays::check_replays;
use super::settings::{Suite, suite};
use crate::fault::Effect;
use crate::{Call, Fault, Outcome, Protocol, Stack};

const FAULTS: [(Effect, &str); 3] = [
    (Effect::Crash, "a crash after"),
    (Effect::LoseAnswer, "a lost answer to"),
    (Effect::Duplicate, "a duplicate event during"),
];

/// What a run does besides its operations.
#[derive(Clone, Copy, PartialEq)]
enum Run {
    /// Nothing, and it ends with the operation that makes this call.
    UpTo(usize),
    /// Every earlier request comes again, this long into each operation.
    RepeatsDuring(Duration),
    /// Every request so far comes again after each operation, at once and hours later.
    RepeatsAfter,
}

const LATE_DUPLICATES: [Run; 3] =
    [Run::RepeatsDuring(Duration::ZERO), Run::RepeatsDuring(secs(3)), Run::RepeatsAfter];

/// Checks that no crash, lost answer or duplicate event changes how a lifecycle ends, on both protocols.
///
/// The lifecycle creates with the first of `versions`, updates to each of the others, and deletes. An
/// update that fails is rolled back. It runs once undisturbed, and then again for each fault at each
/// call, the framework's own calls included. Of a call that is repeated unchanged, as polls are, the
/// first and the last are tried. Each earlier `Custom::` request is also delivered again during and
/// after every later operation, and hours later, which must change nothing.
///
/// A replay must come to the same attributes. And the delete must change the state that the create
/// changed, unless the check is [`retaining`](Suite::retaining).
///
/// `world` makes fresh scripted services for each run. It returns their configuration, and a closure
/// that sums up their state: what exists and in which version, but not how many calls it took.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/notes.rs"));
/// use serde_json::json;
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// let world = || {
///     let (aws, notes) = note_service();
///     (aws, move || notes.lock().unwrap().clone())
/// };
/// stackhand_test::check_crashes(Notes::new, world, &[json!({"Name": "a", "Text": "old"})]).await;
/// # }
/// ```
///
/// # Panics
///
/// Names the first fault after which an operation's status or the state differs. It also panics if the
/// first version cannot be created.
pub fn check_crashes<R, Look, State>(
    make: impl Fn(&SdkConfig) -> R + Clone + Send + Sync + 'static,
    world: impl Fn() -> (SdkConfig, Look),
    versions: &[Value],
) -> Suite<impl Future<Output = ()>>
where
    R: Resource,
    Look: Fn() -> State,
    State: PartialEq + Debug,
{
    suite(make, move |checks| async move {
        assert!(!versions.is_empty(), "a lifecycle needs properties to create with");
        for &protocol in &checks.protocols {
            let start = || {
                let (aws, look) = world();
                (checks.stack(protocol, &aws), look)
            };
            let (mut stack, look) = start();
            let expected = lifecycle(&mut stack, look, versions, Run::UpTo(usize::MAX)).await;
            let created = &expected[0].outcome;
            assert!(created.succeeded(), "{protocol:?}: the undisturbed create ended as {created}");
            if let [.., before, deleted] = &expected[..] {
                // Asked last, since a look may take it that the resource has been created.
                let untouched = || world().1();
                let does_nothing = deleted.is_done()
                    && deleted.state == before.state
                    && before.state != untouched();
                assert!(
                    !(does_nothing && checks.delete_removes),
                    "{protocol:?}: the delete left {:?}, as it found it. If that is meant, say `.retaining()`",
                    deleted.state
                );
            }
            if protocol == Protocol::Custom {
                check_replays(&checks, &world().0, versions).await;
            }
            let calls = stack.state().calls.clone();
            let rerun = async |fault: Option<Fault>, run, words: String| {
                let (stack, look) = start();
                let mut stack = fault.into_iter().fold(stack, Stack::fault);
                let stages = blaming(&words, lifecycle(&mut stack, look, versions, run)).await;
                // The hours that pass in that run may change how its later operations end.
                if run != Run::RepeatsAfter {
                    stages.iter().zip(&expected).for_each(|(got, it)| got.must_match(it, &words));
                }
            };
            for index in points(&calls, &expected) {
                for (effect, words) in FAULTS {
                    let call = calls[index].name();
                    let words = format!("{protocol:?}: with {words} call {index} ({call})");
                    rerun(Some(Fault::at(index, effect)), Run::UpTo(index), words).await;
                }
            }
            // Without wake-ups nothing remembers a request.
            if protocol == Protocol::Custom && checks.has_wake_ups {
                for run in LATE_DUPLICATES {
                    rerun(None, run, format!("{protocol:?}: with late duplicates")).await;
                }
            }
        }
    })
}

struct Stage<State> {
    name: &'static str,
    outcome: Outcome,
    state: State,
    /// The stack's calls so far.
    calls: usize,
}

impl<State: PartialEq + Debug> Stage<State> {
    fn is_done(&self) -> bool {
        if self.name == "delete" { self.outcome.is_gone() } else { self.outcome.succeeded() }
    }

    fn must_match(&self, expected: &Self, fault: &str) {
        let Self { name, outcome, state, .. } = self;
        assert!(
            self.is_done() == expected.is_done(),
            "{fault}, the {name} ended as {outcome}, and not as {}",
            expected.outcome
        );
        let (id, expected_id) = (outcome.id(), expected.outcome.id());
        assert!(
            is_real(id) == is_real(expected_id),
            "{fault}, the {name} gave the id {id:?}, and not {expected_id:?}"
        );
        assert!(
            *state == expected.state,
            "{fault}, the {name} left {state:?}, and not {:?}",
            expected.state
        );
    }
}

/// A service may number its resources, so only this much of an id is sure to repeat.
fn is_real(id: Option<&str>) -> bool {
    id.is_some_and(|id| !id.starts_with(MARKER))
}

async fn lifecycle<State: PartialEq + Debug>(
    stack: &mut Stack,
    look: impl Fn() -> State,
    versions: &[Value],
    run: Run,
) -> Vec<Stage<State>> {
    let mut stages = Vec::new();
    // Follows each operation, and says whether another is to come.
    let mut note = async |name, outcome, stack: &mut Stack| {
        let calls = stack.state().calls.len();
        stages.push(Stage { name, outcome, state: look(), calls });
        match run {
            Run::UpTo(last_call) => return calls <= last_call,
            Run::RepeatsDuring(delay) => redeliver_all(stack, delay),
            Run::RepeatsAfter => {
                assert_repeats_change_nothing(stack, Duration::ZERO, &look).await;
                assert_repeats_change_nothing(stack, HOURS, &look).await;
            }
        }
        true
    };
    let created = stack.create(versions[0].clone()).await;
    let updates = if created.succeeded() { &versions[1..] } else { &[] };
    let mut go_on = note("create", created, stack).await;
    for version in updates {
        if go_on {
            let updated = stack.update(version.clone()).await;
            let failed = !updated.succeeded();
            go_on = note("update", updated, stack).await;
            if go_on && failed {
                go_on = note("rollback", stack.roll_back().await, stack).await;
            }
        }
    }
    if go_on {
        note("delete", stack.delete().await, stack).await;
    }
    if matches!(run, Run::RepeatsDuring(_)) {
        stack.settle().await;
        let answers = stack.state().responses.len();
        assert!(answers == stack.sent.len(), "a request that was over was answered again");
    }
    stages
}

fn points<State>(calls: &[Call], stages: &[Stage<State>]) -> Vec<usize> {
    let starts = [0].into_iter().chain(stages.iter().map(|stage| stage.calls));
    let operations = starts.zip(stages).map(|(start, stage)| start..stage.calls);
    operations.flat_map(|operation| telling_calls(calls, operation)).collect()
}
