//! Groups an operation's events by resource. Pure.

use std::collections::HashMap;
use std::fmt;
use std::time::{Duration, SystemTime};

use crate::address::Address;
use crate::cause::is_failure;
use crate::history::Progress;
use crate::policy::Limits;
use crate::{Cause, Event};

/// One resource's create, update or delete within an operation. Its rollback is another.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/failed_update.rs"));
/// fn print(activity: &stackhand_wait::Activity, now: std::time::SystemTime) {
///     let seconds = activity.duration(now).as_secs();
///     println!("{} {} for {seconds} s", activity.path(), activity.event().status());
/// }
/// # fn main() {
/// # print(&follow("shop", |_| {}).unwrap().activities()[0], std::time::SystemTime::now());
/// # }
/// ```
#[derive(Clone)]
pub struct Activity {
    pub(crate) path: String,
    /// The id of its first event.
    pub(crate) id: String,
    pub(crate) event: Event,
    pub(crate) began: SystemTime,
    pub(crate) ended: Option<SystemTime>,
    pub(crate) is_rollback: bool,
    pub(crate) service: Option<Address>,
    pub(crate) limits: Option<Limits>,
    pub(crate) service_token: Option<String>,
    /// The latest reasons that it gave while in progress.
    pub(crate) remarks: Vec<String>,
    /// Whether it failed and was tried again, so that it is over and done with.
    pub(crate) is_retried: bool,
}

/// The reasons on every event in progress, which say nothing.
const ROUTINE_REASONS: [&str; 3] =
    ["Resource creation Initiated", "User Initiated", "Eventual consistency check initiated"];
const MOST_REMARKS: usize = 5;

impl Activity {
    pub(crate) fn new(path: String, event: &Event, is_rollback: bool) -> Self {
        let mut activity = Self {
            path,
            id: event.id.clone(),
            event: event.clone(),
            began: event.time,
            ended: None,
            is_rollback,
            service: None,
            limits: None,
            service_token: None,
            remarks: Vec::new(),
            is_retried: false,
        };
        activity.add(event);
        activity
    }

    fn add(&mut self, event: &Event) {
        self.service = Address::after(self.service.take(), event.service.clone());
        self.limits = self.limits.or(event.limits);
        let token = event.service_token.clone().filter(|token| !token.is_empty());
        self.service_token = token.or(self.service_token.take());
        let is_at_work = event.is_in_progress() && !event.is_own();
        if let Some(remark) =
            event.reason().filter(|it| is_at_work && !ROUTINE_REASONS.contains(it))
        {
            self.remarks.retain(|known| known != remark);
            self.remarks.push(remark.to_owned());
            self.remarks.drain(..self.remarks.len().saturating_sub(MOST_REMARKS));
        }
        (self.event, self.ended) = (event.clone(), (!is_at_work).then_some(event.time));
    }

    /// The logical ids from the outermost nested stack down to the resource, joined with `/`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Its latest event.
    pub fn event(&self) -> &Event {
        &self.event
    }

    /// When it began.
    pub fn began(&self) -> SystemTime {
        self.began
    }

    /// How long it took, or has taken by `now`.
    pub fn duration(&self, now: SystemTime) -> Duration {
        self.ended.unwrap_or(now).duration_since(self.began).unwrap_or_default()
    }

    /// Whether it is still going.
    pub fn is_unfinished(&self) -> bool {
        self.ended.is_none()
    }

    /// Whether it failed or was cancelled.
    pub fn has_failed(&self) -> bool {
        self.event.status.ends_with("_FAILED")
            || (self.ended.is_some() && self.event.is_in_progress())
    }

    /// Whether it is part of the operation's rollback.
    pub fn is_rollback(&self) -> bool {
        self.is_rollback
    }

    /// Whether it failed, and not just because another resource had.
    pub fn has_own_failure(&self) -> bool {
        is_failure(&self.event)
    }

    /// Why it failed, or an empty text.
    pub(crate) fn reason(&self) -> &str {
        self.event.reason().filter(|_| self.has_failed()).unwrap_or_default()
    }

    /// Whether that reason has any of `phrases`, which are in lower case.
    pub(crate) fn says(&self, phrases: &[&str]) -> bool {
        let reason = self.reason().to_lowercase();
        phrases.iter().any(|phrase| reason.contains(phrase))
    }

    pub(crate) fn as_cause(&self, diagnosis: Option<String>) -> Cause {
        Cause { diagnosis, is_rollback: self.is_rollback, ..Cause::new(&self.path, &self.event) }
    }

    pub(crate) fn is_delete(&self) -> bool {
        verb(&self.event) == "DELETE"
    }

    fn goes_on_with(&self, event: &Event, is_rollback: bool) -> bool {
        // A cancelled resource reports its failure after the rollback has begun.
        let is_same_phase = self.is_rollback == is_rollback || !event.is_in_progress();
        self.ended.is_none() && verb(&self.event) == verb(event) && is_same_phase
    }
}

/// The reasons are left out, since they may quote a property.
impl fmt::Debug for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Activity");
        debug.field("path", &self.path).field("event", &self.event).finish_non_exhaustive()
    }
}

fn verb(event: &Event) -> &str {
    event.status.split('_').next().unwrap_or_default()
}

/// The activities in one stack's `events`, which are `operation`'s own or those of a stack inside it.
pub(crate) fn activities(
    prefix: &str,
    events: &[Event],
    operation: &Progress<'_>,
) -> Vec<Activity> {
    let outer_rollback = operation.events.iter().find(|event| event.is_rollback()).map(Event::time);
    let mut found: Vec<Activity> = Vec::new();
    let mut latest: HashMap<&str, usize> = HashMap::new();
    let mut is_rollback = false;
    for event in events.iter().filter(|event| !event.status.is_empty()) {
        is_rollback |= event.is_rollback() || outer_rollback.is_some_and(|at| at < event.time);
        if event.is_own() {
            continue;
        }
        let mut next = Activity::new(format!("{prefix}{}", event.logical_id), event, is_rollback);
        match latest.get(event.logical_id()).map(|index| &mut found[*index]) {
            Some(open) if open.goes_on_with(event, is_rollback) => {
                open.add(event);
                continue;
            }
            Some(earlier) => {
                earlier.ended = earlier.ended.or(Some(event.time));
                earlier.is_retried =
                    verb(&earlier.event) == verb(event) && earlier.is_rollback == is_rollback;
                next.service_token = next.service_token.or(earlier.service_token.clone());
            }
            None => {}
        }
        latest.insert(event.logical_id(), found.len());
        found.push(next);
    }
    found.iter_mut().for_each(|activity| activity.ended = activity.ended.or(operation.ended()));
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::literal;

    #[test]
    fn a_late_cancellation_ends_the_attempt_and_the_rollback_is_another() {
        let events = literal(
            "stack UPDATE_IN_PROGRESS
             Web UPDATE_IN_PROGRESS
             Api UPDATE_IN_PROGRESS
             Web UPDATE_IN_PROGRESS Eventual consistency check initiated
             stack UPDATE_ROLLBACK_IN_PROGRESS User Initiated
             Web UPDATE_FAILED Resource update cancelled
             Web UPDATE_IN_PROGRESS
             Api UPDATE_IN_PROGRESS",
        );
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(10);
        let found = activities("App/", &events, &Progress { events: &events, verdict: None });
        let summary = |it: &Activity| {
            (it.path.clone(), it.duration(now).as_secs(), it.has_failed(), it.is_rollback())
        };
        let expected = [
            ("Web", 4, true, false),
            ("Api", 5, true, false),
            ("Web", 4, false, true),
            ("Api", 3, false, true),
        ];
        let expected = expected.map(|(name, a, b, c)| (format!("App/{name}"), a, b, c));
        assert_eq!(found.iter().map(summary).collect::<Vec<_>>(), expected);
    }
}
