//! The paging step: a call for each page, of which the journal keeps only the cursor.

use std::time::Duration;

use tracing::Instrument;

use super::call::with_retries;
use super::{Attempt, HasIdentifier, Op, RetryPolicy};
use crate::engine::{Kind, Open, Pause, Replay, Store};
use crate::text::grouped;
use crate::time::between;
use crate::{Result, Stored, secs};

const SAVE_EVERY: Duration = secs(1);

impl<Stage> Op<Stage> {
    /// Works through a long list, page by page. `page` gets the cursor, which is `None` at first, does
    /// one page's work, and returns the next cursor or `None` after the last page.
    ///
    /// Each page is a [`call`](Self::call) with its own retries and its own [`Attempt::token`], and the
    /// next follows at once. The journal keeps only the cursor, which is stored at most once a second.
    /// A crash repeats the pages since then: in a registry type, those of the same invocation.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/run_create.rs"));
    /// use stackhand::{Op, Result};
    /// # async fn list(after: Option<u32>) -> Result<(Vec<u32>, Option<u32>)> {
    /// #     let at = after.unwrap_or(0);
    /// #     Ok((vec![at], (at < 9).then_some(at + 1)))
    /// # }
    /// # async fn copy(_: &[u32]) -> Result<()> { Ok(()) }
    ///
    /// async fn copy_all(op: Op) -> Result<()> {
    ///     op.pages("copy", async |cursor, _| {
    ///         let (objects, next) = list(cursor).await?;
    ///         copy(&objects).await?;
    ///         Ok(next)
    ///     })
    ///     .await
    /// }
    /// # fn main() { run_create(|op| copy_all(op.identify("site"))).assert_succeeded(); }
    /// ```
    pub async fn pages<C, F, Fut>(&self, name: &str, page: F) -> Result<()>
    where
        Stage: HasIdentifier,
        C: Stored + Clone,
        F: FnMut(Option<C>, Attempt) -> Fut + Send,
        Fut: Future<Output = Result<Option<C>>> + Send,
    {
        let replay = &*self.replay;
        let _turn = replay.take_turn(name).await;
        let stored = replay.recall(name, Kind::Call).await;
        // Going on after a not-found would pass over the remaining pages.
        replay.forbid_skip();
        if let Some(stored) = stored {
            return stored;
        }
        async {
            replay.permit_call().await;
            let result = turn_pages(replay, name, page).await;
            replay.finish(name, Kind::Call, result, Store::IfCheap)
        }
        .instrument(tracing::info_span!("step", step = name))
        .await
    }
}

async fn turn_pages<C, F, Fut>(replay: &Replay, name: &str, mut page: F) -> Result<()>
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
        let offset = between(replay.request.started_at(), replay.now()).as_secs();
        let fresh = Open::new(Kind::Call, name, offset.try_into().unwrap_or(u32::MAX));
        replay.open(|step| *step = Open { pages: number, state: step.state.take(), ..fresh });
        replay.report(format!("{} page(s) done in \"{name}\"", grouped(number)), false);
        if between(saved_at, replay.now()) >= SAVE_EVERY {
            replay.pause(Pause::Changed(Store::IfCheap)).await;
            saved_at = replay.now();
        }
    }
}
