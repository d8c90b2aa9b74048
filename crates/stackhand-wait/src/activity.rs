//! Groups an operation's events by resource. Pure.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use crate::Event;
use crate::address::Address;
use crate::history::Progress;
use crate::policy::Limits;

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
#[derive(Clone, Debug)]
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
}

impl Activity {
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

    pub(crate) fn is_delete(&self) -> bool {
        verb(&self.event) == "DELETE"
    }

    fn goes_on_with(&self, event: &Event, is_rollback: bool) -> bool {
        // A cancelled resource reports its failure after the rollback has begun.
        let is_same_phase = self.is_rollback == is_rollback || !event.is_in_progress();
        self.ended.is_none() && verb(&self.event) == verb(event) && is_same_phase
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
        let ended = (!event.is_in_progress()).then_some(event.time);
        match latest.get(event.logical_id()).map(|index| &mut found[*index]) {
            Some(open) if open.goes_on_with(event, is_rollback) => {
                open.service = Address::after(open.service.take(), event.service.clone());
                open.limits = open.limits.or(event.limits);
                (open.event, open.ended) = (event.clone(), ended);
                continue;
            }
            Some(earlier) => earlier.ended = earlier.ended.or(Some(event.time)),
            None => {}
        }
        latest.insert(event.logical_id(), found.len());
        found.push(Activity {
            path: format!("{prefix}{}", event.logical_id),
            id: event.id.clone(),
            event: event.clone(),
            began: event.time,
            ended,
            is_rollback,
            service: event.service.clone(),
            limits: event.limits,
        });
    }
    let end = operation.events.last().filter(|_| operation.verdict.is_some()).map(Event::time);
    found.iter_mut().for_each(|activity| activity.ended = activity.ended.or(end));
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
