//! Cancels each operation of a lifecycle at each of its calls, and checks what its rollback leaves.

use std::fmt::Debug;
use std::time::Duration;

use aws_types::SdkConfig;
use serde_json::Value;
use stackhand::{Resource, mins, secs};

use super::duplicates::{HOURS, assert_repeats_change_nothing};
use super::points::{blaming, telling_calls};
use super::settings::{Suite, suite};
use crate::fault::Effect;
use crate::{Fault, Outcome, Protocol, Stack};

/// What follows the cancellation.
#[derive(Clone, Copy, PartialEq)]
enum Sequel {
    Overlap,
    Crash,
    Hour,
    /// Lambda held the request, and delivers it only after the rollback.
    Overtaken,
}

/// One operation, and what the stack did before it.
#[derive(Clone, Copy)]
struct Case<'a> {
    name: &'static str,
    earlier: &'a [Value],
    properties: &'a Value,
    is_create: bool,
}

/// Checks that a cancelled `Custom::` operation leaves nothing behind and takes nothing away.
///
/// The lifecycle creates with the first of `versions` and updates to each of the others. Each of those
/// operations is cancelled at each of its calls, and then undone as CloudFormation does it: at once,
/// at once after the process has died there, an hour later, and before Lambda has delivered it. The
/// state must be as it was before the operation, also when every request has come again. So must it
/// when the create meets a resource that the same stack has retained.
///
/// `world` is as for [`check_crashes`](crate::check_crashes). To pass, a resource that makes
/// something before `identify` needs [`Resource::find_stamped`]. Registry types are not tried, since CloudFormation knows their ids.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/notes.rs"));
/// use serde_json::json;
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// let world = || {
///     let (aws, notes) = note_service();
///     (aws, move || Vec::from_iter(notes.lock().unwrap().keys().cloned()))
/// };
/// let versions = [json!({"Name": "a"}), json!({"Name": "renamed"})];
/// stackhand_test::check_cancellations(Notes::new, world, &versions).await;
/// # }
/// ```
///
/// # Panics
///
/// Names the first cancellation after which the rollback fails or the state differs. It also panics
/// if the first version cannot be created, or if the state does not show that it was.
pub fn check_cancellations<R, Look, State>(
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
        let create =
            Case { name: "create", earlier: &[], properties: &versions[0], is_create: true };
        let retained =
            Case { name: "create beside a retained resource", earlier: &versions[..1], ..create };
        let updates = (1..versions.len()).map(|index| Case {
            name: "update",
            earlier: &versions[..index],
            properties: &versions[index],
            is_create: false,
        });
        for case in [create, retained].into_iter().chain(updates) {
            let start = async || {
                let (aws, look) = world();
                let mut stack = checks.stack(Protocol::Custom, &aws);
                case.prepare(&mut stack).await;
                (stack, look)
            };
            let (mut stack, look) = start().await;
            let (before, first_call) = (look(), stack.state().calls.len());
            let outcome = case.run(&mut stack).await;
            if case.earlier.is_empty() {
                assert!(outcome.succeeded(), "the undisturbed create ended as {outcome}");
                assert!(
                    look() != before,
                    "the state does not show the create: it stays {before:?}"
                );
            }
            let calls = stack.state().calls.clone();
            let answer =
                (first_call..calls.len()).find(|at| calls[*at].operation() == "PutResponse");
            let points = telling_calls(&calls, first_call..answer.map_or(0, |index| index + 1));
            let sequels = [Sequel::Overlap, Sequel::Crash].into_iter();
            let at_points = sequels.flat_map(|sequel| points.iter().map(move |at| (*at, sequel)));
            // Left alone for an hour, the operation ends in the same way wherever it was cancelled.
            let once = [(first_call, Sequel::Hour), (first_call, Sequel::Overtaken)];
            // Without wake-ups nothing remembers a request that died or was held.
            let applies = |it| checks.has_wake_ups || matches!(it, Sequel::Overlap | Sequel::Hour);
            for (index, sequel) in at_points.chain(once).filter(|(_, it)| applies(*it)) {
                let (mut stack, look) = start().await;
                let (name, call, words) = (case.name, calls[index].name(), sequel.words());
                let place =
                    format!("with the {name} cancelled at call {index} ({call}) and {words}");
                let rerun = async {
                    case.cancel(&mut stack, index, sequel).await;
                    let after = look();
                    assert!(after == before, "the rollback left {after:?}, and not {before:?}");
                    if checks.has_wake_ups {
                        let pause = if sequel == Sequel::Overlap { Duration::ZERO } else { HOURS };
                        assert_repeats_change_nothing(&mut stack, pause, &look).await;
                    }
                };
                blaming(&place, rerun).await;
            }
        }
    })
}

impl Sequel {
    fn words(self) -> &'static str {
        match self {
            Self::Overlap => "undone at once",
            Self::Crash => "undone after a crash there",
            Self::Hour => "undone an hour later",
            Self::Overtaken => "undone before Lambda delivered it",
        }
    }
}

impl Case<'_> {
    async fn prepare(&self, stack: &mut Stack) {
        let Some((first, updates)) = self.earlier.split_first() else { return };
        stack.create(first.clone()).await.assert_succeeded();
        for version in updates {
            if !stack.update(version.clone()).await.succeeded() {
                stack.roll_back().await.assert_succeeded();
            }
        }
        // Creation times may count whole seconds, and no stack is this quick.
        stack.wait(mins(1)).await;
    }

    async fn run(&self, stack: &mut Stack) -> Outcome {
        match self.is_create {
            true => stack.create(self.properties.clone()).await,
            false => stack.begin_update(self.properties.clone()).await,
        }
    }

    async fn cancel(&self, stack: &mut Stack, index: usize, sequel: Sequel) {
        if sequel == Sequel::Crash {
            stack.state().faults.push(Fault::at(index, Effect::Crash));
        }
        if sequel == Sequel::Overtaken {
            stack.hold_for(mins(10)).cancel_after(secs(1));
        } else {
            stack.state().cancel_at_call = Some(index);
        }
        let cancelled = self.run(stack).await;
        assert!(
            cancelled.was_cancelled(),
            "the operation took other calls, and ended as {cancelled}"
        );
        if sequel == Sequel::Hour {
            stack.wait(mins(60)).await;
        }
        let undone = if self.is_create { stack.delete().await } else { stack.roll_back().await };
        assert!(undone.succeeded(), "the rollback ended as {undone}");
        assert!(undone.id() == cancelled.id(), "the rollback replaced the resource");
        stack.settle().await;
    }
}
