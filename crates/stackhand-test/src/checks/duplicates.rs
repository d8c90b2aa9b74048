//! Lambda may deliver a request again for six hours, long after it was answered or superseded.

use std::fmt::Debug;
use std::time::Duration;

use stackhand::mins;

use crate::Stack;

/// Past every request's deadline and the life of its URL.
pub(super) const HOURS: Duration = mins(180);

pub(super) fn redeliver_all(stack: &mut Stack, delay: Duration) {
    for request in 0..stack.sent.len() {
        stack.redeliver(request, delay);
    }
}

/// Lets `pause` pass on a function at rest, and then delivers every request again.
pub(super) async fn assert_repeats_change_nothing<State: PartialEq + Debug>(
    stack: &mut Stack,
    pause: Duration,
    look: impl Fn() -> State,
) {
    stack.wait(pause).await;
    let (before, answers) = (look(), stack.state().responses.len());
    redeliver_all(stack, Duration::ZERO);
    stack.settle().await;
    let (after, when) = (look(), if pause.is_zero() { "at once" } else { "hours later" });
    assert!(after == before, "requests that came again {when} left {after:?}, and not {before:?}");
    if let Some(upload) = stack.state().responses.get(answers) {
        panic!("a request that came again {when} was answered: {}", upload.body);
    }
}
