//! Every duration and size of the protocol.

use std::time::Duration;

use crate::engine::ROLLBACK_ROOM;
use crate::{mins, secs};

pub(super) const LONGEST_SERVICE_TIMEOUT: Duration = mins(60);
/// The answer is due this early at most, so that a tick can answer for an invocation that died.
pub(super) const LONGEST_MARGIN: Duration = secs(90);
/// How long steps get to report their own time-out before the handler is overruled.
pub(super) const LONGEST_GRACE: Duration = secs(10);
/// How far this clock may be behind CloudFormation's, with time for an upload.
pub(super) const CLOCK_SLACK: Duration = secs(4);
/// The longest that a tick takes to come, with some slack.
pub(super) const TICK: Duration = secs(70);
/// How long a response URL is signed for.
pub(super) const URL_LIFETIME: Duration = mins(120);

/// Lambda repeats a failed invocation after a minute, and for the last time after three.
const FIRST_RETRY: Duration = mins(1);
pub(super) const LAST_RETRY: Duration = mins(3);
/// A request that takes longer to come has been queued or repeated.
pub(super) const LATE_AFTER: Duration = secs(45);
/// How long a note keeps Lambda's retries from running a request again.
pub(super) const NOTE_LIFETIME: Duration = mins(4);
/// Lambda holds an event for six hours at most.
pub(super) const HISTORY_LIFETIME: Duration = mins(7 * 60);
/// How long an item outlasts its last resource.
pub(super) const ITEM_LIFETIME: Duration = mins(7 * 24 * 60);

pub(super) const LEASE: Duration = secs(55);
/// The part of a lease in which its holder acts. The rest allows for clocks that differ.
pub(super) const LEASE_IN_USE: Duration = secs(45);
pub(super) const RENEW_AFTER: Duration = secs(25);
pub(super) const UPLOAD_ROUND: Duration = secs(20);
pub(super) const QUEUE_POLL: Duration = secs(2);
/// A delivery that takes longer to get the lease has been held up.
pub(super) const PROMPT_CLAIM: Duration = secs(1);

/// For a read or a write that the operation can do without.
pub(super) const BRIEF_TIMEOUT: Duration = secs(3);
/// How long a delivery tries the store, if a tick will come in time.
pub(super) const STORE_TIMEOUT: Duration = secs(30);
/// After this long without the store, the one invocation that has the URL answers.
pub(super) const LONGEST_OUTAGE: Duration = mins(5);
pub(super) const LONGEST_SEARCH: Duration = mins(5);

const _: () = {
    assert!(RENEW_AFTER.as_secs() + UPLOAD_ROUND.as_secs() <= LEASE_IN_USE.as_secs());
    assert!(LEASE_IN_USE.as_secs() < LEASE.as_secs() && LEASE.as_secs() < FIRST_RETRY.as_secs());
    assert!(TICK.as_secs() + LONGEST_GRACE.as_secs() <= LONGEST_MARGIN.as_secs());
    assert!(LATE_AFTER.as_secs() < FIRST_RETRY.as_secs());
    assert!(LAST_RETRY.as_secs() < NOTE_LIFETIME.as_secs());
    assert!(LONGEST_SERVICE_TIMEOUT.as_secs() < URL_LIFETIME.as_secs());
};

/// This many invocations in a row may die in one step before the operation fails.
pub(super) const MOST_CRASHES: u8 = 3;
/// The requests that an item remembers at any age, and the most that it remembers at all.
pub(super) const FEWEST_REQUESTS: usize = 6;
pub(super) const MOST_REQUESTS: usize = 48;
pub(super) const MOST_RESOURCES: usize = 24;
/// Of a hundred events each.
pub(super) const MOST_EVENT_PAGES: usize = 50;

/// Larger properties get rows of their own, since every write pays for the whole item.
pub(super) const LARGEST_INLINE_PROPERTIES: usize = 4096;
/// A row takes 400 KB.
pub(super) const PART_SIZE: usize = 350_000;
/// What an operation in a rule is promised for its journal and physical id.
pub(super) const RULE_JOURNAL_ROOM: usize = 520 + ROLLBACK_ROOM;
/// A create leaves this much more, so that its updates fit too: they add an id and a difference.
pub(super) const RULE_UPDATE_ROOM: usize = 320;
