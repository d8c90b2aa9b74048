//! Decides what a not-found error from AWS means for a delete. It may be about the resource, or about
//! anything else that a step touched.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::retry::retry_until;
use crate::sdk_error::is_aws_not_found;
use crate::{Code, Error, New, Op, Request, Resource, Result, STALE_FOR, secs};

const READ_EVERY: Duration = secs(4);

/// Runs the handler's `delete`. A `NotFound` from here means that the resource is gone.
pub(super) async fn run<R: Resource>(
    op: Op<New>,
    handler: &R,
    id: &str,
    last: impl Fn() -> Option<R::Model>,
) -> Result<()> {
    let (replay, request) = (&op.replay, op.request());
    loop {
        let error = match handler.delete(Op::new(replay.clone()).identify(id), last()).await {
            Err(error) if is_aws_not_found(&error) => error,
            Err(error) => return Err(error),
            Ok(()) => {
                let Some(error) = replay.skipped_last_call() else { return Ok(()) };
                return Err(match exists(handler, &request, id, STALE_FOR).await {
                    Some(true) => still_exists(error),
                    // Every step has run, and the last found nothing to remove.
                    _ => error,
                });
            }
        };
        let is_news = replay.require_all_taken().is_ok();
        if !replay.skip_and_rewind(&error) {
            return Err(match exists(handler, &request, id, STALE_FOR).await {
                Some(true) => still_exists(error),
                Some(false) => error,
                None => error.of_dependency().append(
                    "That does not show that the resource itself is gone. If it is, have `delete` \
                         return `Error::new(Code::NotFound, ..)`, or implement `read`.",
                ),
            });
        }
        if is_news {
            // A wait that follows the delete's own call is expected to find nothing.
            if replay.skipped_last_call().is_some()
                && exists(handler, &request, id, Duration::ZERO).await == Some(false)
            {
                return Err(error);
            }
            tracing::warn!(
                aws_code = error.aws_code(),
                "a step found nothing, so the delete goes on"
            );
        }
    }
}

/// Whether `read` still finds the resource after `patience`. `None` if it cannot tell.
async fn exists<R: Resource>(
    handler: &R,
    request: &Request,
    id: &str,
    patience: Duration,
) -> Option<bool> {
    let until = Instant::now() + patience;
    loop {
        match retry_until(Instant::now() + STALE_FOR, || handler.read(request, id)).await {
            Ok(_) if Instant::now() < until => sleep(READ_EVERY).await,
            Ok(_) => return Some(true),
            Err(error) => return (error.code() == Code::NotFound).then_some(false),
        }
    }
}

fn still_exists(error: Error) -> Error {
    error.of_dependency().append(
        "The resource itself still exists. Restore what is missing, or have `delete` do without it.",
    )
}
