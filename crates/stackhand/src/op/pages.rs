//! The paging step: a call for each page, of which the journal keeps only the cursor.

use std::time::Duration;

use super::call::with_retries;
use super::{Attempt, RetryPolicy};
use crate::replay::{Kind, Open, Pause, Replay, Store};
use crate::text::grouped;
use crate::time::between;
use crate::{Result, Stored, secs};

const SAVE_EVERY: Duration = secs(1);

pub(super) async fn run<C, F, Fut>(replay: &Replay, name: &str, mut page: F) -> Result<()>
where
    C: Stored + Clone,
    F: FnMut(Option<C>, Attempt) -> Fut,
    Fut: Future<Output = Result<Option<C>>>,
{
    let mut saved_at = replay.now();
    loop {
        let cursor: Option<C> = replay.poll_state(name).await;
        let (number, page) = (replay.open(|step| step.pages) + 1, &mut page);
        // With the cursor, since a crash may be followed by other pages than before it.
        let place = format!("{number}/{}", replay.open(|step| serde_json::json!(step.state)));
        let one = move |attempt: Attempt| page(cursor.clone(), attempt.of_part(&place));
        let next = with_retries(replay, name, RetryPolicy::default(), true, one).await;
        let next = next.map_err(|it| it.append(format!("That was page {}.", grouped(number))))?;
        if next.is_none() {
            return Ok(());
        }
        replay.keep_poll_state(name, &next)?;
        // Each page has its own tries, and its own time for them.
        let fresh = Open::new(Kind::Call, name, replay.second_of(replay.now()));
        replay.open(|step| *step = Open { pages: number, state: step.state.take(), ..fresh });
        replay.report(format!("{} page(s) done in \"{name}\"", grouped(number)), false);
        if between(saved_at, replay.now()) >= SAVE_EVERY {
            replay.pause(Pause::Changed(Store::IfCheap)).await;
            saved_at = replay.now();
        }
    }
}
