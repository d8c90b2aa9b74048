//! What a stack's events show of one logical resource.

use tokio::time::Instant;

use super::host::{StackEvent, StackEvents};
use super::limits::MOST_EVENT_PAGES;
use super::wire::{Candidate, Reply};
use crate::retry::retry_until;

/// A logical resource's events, newest first, and whether they reach back to the second `oldest`.
pub(super) async fn read(
    source: &dyn StackEvents,
    reply: &Reply,
    oldest: u64,
    until: Instant,
) -> (Vec<StackEvent>, bool) {
    let (mut events, mut token) = (Vec::new(), None);
    for _ in 0..MOST_EVENT_PAGES {
        let read = retry_until(until, || source.page(&reply.stack, token.as_deref())).await;
        let (page, next) = match read {
            Ok(page) => page,
            Err(error) => {
                tracing::warn!(code = %error.code(), aws_code = error.aws_code(), "cloudformation:DescribeStackEvents failed");
                break;
            }
        };
        let is_whole = next.is_none() || page.last().is_some_and(|event| event.at < oldest);
        events.extend(page.into_iter().filter(|event| event.logical_id == reply.logical));
        if is_whole {
            return (events, true);
        }
        token = next;
    }
    (events, false)
}

/// Whether CloudFormation has known a resource, by its logical id's events, newest first. Events can
/// lag, so "no" needs one, from `floor` on, that shows CloudFormation giving up.
pub(super) fn was_held(
    events: &[StackEvent],
    candidate: &Candidate,
    floor: u64,
    made_up: Option<&str>,
) -> Option<bool> {
    let mut has_given_up = false;
    for event in events {
        if Some(&event.physical_id) == candidate.id.as_ref() {
            // An earlier resource of the same name is another one.
            let is_namesake = event.status == "DELETE_COMPLETE" && event.at <= candidate.since;
            return if is_namesake { has_given_up.then_some(false) } else { Some(true) };
        }
        let is_failure = matches!(event.status.as_str(), "CREATE_FAILED" | "UPDATE_FAILED");
        // A retry's own events bear the made-up id too, and its success may not show yet.
        let is_undoing =
            event.status.starts_with("DELETE") && Some(event.physical_id.as_str()) == made_up;
        has_given_up |= event.at >= floor && (is_failure || is_undoing);
    }
    has_given_up.then_some(false)
}
