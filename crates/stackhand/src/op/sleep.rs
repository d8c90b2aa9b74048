//! The sleep step.

use std::time::Duration;

use crate::replay::Replay;
use crate::time::{FOREVER, between, in_words};
use crate::{Code, Error, Result};

pub(super) async fn run(replay: &Replay, name: &str, duration: Duration) -> Result<()> {
    // The step's own start is in whole seconds, which would cut the sleep short.
    let (stored, start): (Option<u64>, _) =
        (replay.poll_state(name).await, replay.request.started_at());
    let end = stored.map_or_else(
        || replay.now() + duration,
        |end| start + Duration::from_millis(end).min(FOREVER),
    );
    let deadline = replay.deadline();
    if end > deadline.at {
        let message = format!(
            "Step \"{name}\" cannot sleep for {}, as {} is nearer.",
            in_words(duration),
            deadline.name
        );
        return Err(Error::new(Code::NotStabilized, message));
    }
    replay.keep_poll_state(name, &(between(start, end).as_millis() as u64))?;
    while replay.now() < end {
        replay.report(format!("Sleeping for {} in \"{name}\"", in_words(duration)), true);
        replay.wait(between(replay.now(), end).max(Duration::from_millis(1))).await;
    }
    Ok(())
}
