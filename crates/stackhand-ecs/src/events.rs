//! Reads a service's event log, which ECS lists newest first.

use std::str::FromStr;
use std::time::SystemTime;

use aws_sdk_ecs::types::Service;

use crate::cause::{self, Cause, Effect, UNKNOWN_EVENT, UNREGISTERED};
use crate::problem::Problem;
use crate::quote::innermost;
use crate::rollout::Rollout;
use crate::time::{Millis, millis, stamp};

/// DescribeServices gives no more.
const EVENTS_SHOWN: usize = 100;
const SETTLED: &[&str] = &["reached a steady state", "deployment completed"];
const STARTED: &[&str] = &[") has started "];
const REGISTERED: &[&str] = &[") registered "];
const TURNOVER: &[&str] = &[") has started ", ") has stopped ", ") has begun draining "];
const BACK_OFF: &str = "unable to consistently start tasks";

/// Something that holds a deployment up without stopping a task.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Blocker<'a> {
    pub(crate) cause: &'static Cause,
    pub(crate) message: &'a str,
    /// When it was first reported.
    pub(crate) since: Millis,
}

impl Blocker<'_> {
    pub(crate) fn problem(&self) -> Problem {
        let about_service = self.message.strip_prefix("(service ").and_then(|m| m.split_once(") "));
        let words = about_service.map_or(self.message, |(_, words)| words);
        // The target group's ARN would crowd out the error.
        let error =
            words.split_once(") with (error ").map(|(_, it)| it.trim_end_matches([')', '.']));
        Problem::of(self.cause).quoting(&innermost(error.unwrap_or(words)))
    }

    pub(crate) fn is_unregistered_target(&self) -> bool {
        self.cause.label == UNREGISTERED
    }
}

fn messages(service: &Service) -> impl Iterator<Item = &str> {
    service.events().iter().filter_map(|event| event.message())
}

/// Each event's time and message.
fn timed(service: &Service) -> impl Iterator<Item = (Millis, &str)> + Clone {
    let events = service.events().iter();
    events.filter_map(|event| Some((stamp(event.created_at()).unwrap_or(0), event.message()?)))
}

fn number_after<T: FromStr>(message: &str, words: &str) -> Option<T> {
    message.split_once(words)?.1.split(' ').next()?.parse().ok()
}

fn blocker((since, message): (Millis, &str)) -> Option<Blocker<'_>> {
    Some(Blocker { cause: cause::classify_event(message)?, message, since })
}

/// What keeps tasks from starting. ECS repeats such an event only every six hours, so it stands,
/// however old, until a later one shows that tasks started.
pub(crate) fn standing_blocker(service: &Service) -> Option<Blocker<'_>> {
    let standing = timed(service)
        .take_while(|(_, m)| !cause::mentions(m, SETTLED) && !cause::mentions(m, STARTED))
        .filter_map(blocker)
        .filter(|it| matches!(it.cause.effect, Effect::Capacity | Effect::Blocking))
        .filter(|it| !it.is_unregistered_target());
    newest_since_oldest(standing)
}

fn newest_since_oldest<'a>(blockers: impl Iterator<Item = Blocker<'a>>) -> Option<Blocker<'a>> {
    blockers.reduce(|newest, older| Blocker { since: older.since, ..newest })
}

/// A failure to register the rollout's targets that later registrations have not made good.
pub(crate) fn unregistered_target<'a>(
    service: &'a Service,
    rollout: &Rollout,
) -> Option<Blocker<'a>> {
    let recent = timed(service).take_while(|(at, _)| *at >= rollout.since);
    let group = |message: &'a str| Some(message.split_once(" in (")?.1.split_once(')')?.0);
    let registered = |(_, message): (Millis, &'a str), of: Option<&str>| {
        number_after::<i32>(message, REGISTERED[0]).filter(|_| group(message) == of)
    };
    // Only then do the events show every registration of the tasks that must be registered.
    let can_count = rollout.is_new() && recent.clone().count() < EVENTS_SHOWN;
    let failures =
        recent.clone().enumerate().filter(|(_, (_, m))| m.contains("failed to register"));
    let standing = failures.filter_map(|(index, event)| {
        let of = group(event.1);
        let is_followed = recent.clone().take(index).any(|later| registered(later, of).is_some());
        let total = recent.clone().filter_map(|it| registered(it, of)).fold(0, i32::saturating_add);
        let is_made_good = is_followed && (!can_count || total >= service.desired_count());
        blocker(event).filter(|it| it.is_unregistered_target() && !is_made_good)
    });
    newest_since_oldest(standing).filter(|_| service.desired_count() > 0)
}

impl Problem {
    /// What ECS last complained of in the service's events, at or after `since`. That is all there is
    /// to say why a delete is stuck.
    pub fn in_events(service: &Service, since: SystemTime) -> Option<Self> {
        last_complaint(service, millis(since), false).map(|it| it.problem())
    }
}

/// The latest complaint since the rollout began, a known one first. Those about placement are over
/// unless the rollout is still `short` of tasks.
pub(crate) fn last_complaint(service: &Service, since: Millis, short: bool) -> Option<Blocker<'_>> {
    let recent = timed(service).filter(|(at, _)| *at >= since);
    let unknown = |(since, message)| {
        let cause = cause::classify(std::slice::from_ref(&UNKNOWN_EVENT), message)?;
        blocker((since, message)).is_none().then_some(Blocker { cause, message, since })
    };
    let mut known = recent.clone().filter_map(blocker);
    known
        .find(|it| short || !matches!(it.cause.effect, Effect::Capacity | Effect::Blocking))
        .or_else(|| recent.filter_map(unknown).next())
}

/// Whether ECS has started tasks that it has not yet found healthy.
pub(crate) fn is_unsettled(service: &Service) -> bool {
    messages(service)
        .take_while(|message| !cause::mentions(message, SETTLED))
        .any(|message| cause::mentions(message, STARTED) || cause::mentions(message, REGISTERED))
}

/// When ECS reported a steady state.
pub(crate) fn settlements(service: &Service) -> impl Iterator<Item = Millis> {
    timed(service).filter(|(_, message)| cause::mentions(message, SETTLED)).map(|(at, _)| at)
}

/// When the steady state was reported that is still the latest news.
pub(crate) fn steady_since(service: &Service) -> Option<Millis> {
    let steady = timed(service).take_while(|(_, message)| cause::mentions(message, SETTLED));
    steady.last().map(|(at, _)| at)
}

/// When ECS launched tasks, and how many.
pub(crate) fn launches(service: &Service) -> impl Iterator<Item = (Millis, u32)> {
    timed(service).filter_map(|(at, message)| Some((at, number_after(message, STARTED[0])?)))
}

/// How many tasks ECS has launched, if the events go back that far.
pub(crate) fn launched_since(service: &Service, since: Millis) -> Option<u32> {
    let is_shown = timed(service).filter(|(at, _)| *at >= since).count() < EVENTS_SHOWN;
    let counts = launches(service).filter(|(at, _)| *at >= since).map(|(_, count)| count);
    is_shown.then(|| counts.fold(0, u32::saturating_add))
}

/// When ECS last started or stopped a task.
pub(crate) fn last_turnover(service: &Service) -> Option<Millis> {
    timed(service).find(|(_, message)| cause::mentions(message, TURNOVER)).map(|(at, _)| at)
}

/// How many tasks ECS has said that it replaces as unhealthy.
pub(crate) fn unhealthy_replacements(service: &Service, since: Millis) -> u32 {
    let recent =
        timed(service).filter(|(at, message)| *at >= since && message.contains("unhealthy"));
    recent
        .filter_map(|(_, message)| number_after(message, " replaced "))
        .fold(0, u32::saturating_add)
}

/// Whether ECS has said that it launches less often, and has reported no steady state since.
pub(crate) fn backs_off(service: &Service, since: Millis) -> bool {
    timed(service)
        .take_while(|(at, message)| *at >= since && !cause::mentions(message, SETTLED))
        .any(|(_, message)| message.contains(BACK_OFF))
}

/// The load balancer's complaint of a target: the one that names the task, or else the latest.
pub(crate) fn unhealthy_target<'a>(service: &'a Service, task: &str) -> Option<&'a str> {
    let complaints = || messages(service).filter(|message| message.contains("is unhealthy in"));
    complaints().find(|message| message.contains(task)).or_else(|| complaints().next())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::literal::{at, event, service};

    const NO_MEMORY: &str = "was unable to place a task because no container instance met all of \
        its requirements. The closest matching (container-instance 7c) has insufficient memory \
        available. For more information, see the Troubleshooting section.";

    fn told(newest_first: &[&str]) -> Service {
        let events =
            newest_first.iter().zip((0..=50).rev()).map(|(text, second)| event(second, text));
        service().set_events(Some(events.collect())).build()
    }

    #[test]
    fn a_placement_event_stands_until_tasks_start() {
        let blocked = told(&["operations are being throttled.", NO_MEMORY, "has started 1 tasks"]);
        assert_eq!(
            standing_blocker(&blocked).unwrap().problem().to_string(),
            "No instance has enough free memory (The closest matching (container-instance 7c) has \
             insufficient memory available). Add or enlarge instances, or lower the task's Memory."
        );
        assert!(standing_blocker(&told(&["has started 1 tasks: (task 1).", NO_MEMORY])).is_none());
        assert!(standing_blocker(&told(&["has reached a steady state.", NO_MEMORY])).is_none());
    }

    #[test]
    fn complaints_from_before_the_rollout_explain_nothing() {
        let service = told(&["has started 1 tasks", NO_MEMORY]);
        assert!(last_complaint(&service, at(49), true).is_some());
        assert!(last_complaint(&service, at(49), false).is_none());
        assert!(last_complaint(&service, at(50), true).is_none());
    }

    #[test]
    fn started_tasks_unsettle_a_service_until_its_next_steady_state() {
        let (steady, registered) = ("has reached a steady state.", "registered 1 targets in (tg)");
        assert!(is_unsettled(&told(&[registered, steady])));
        assert!(!is_unsettled(&told(&[steady, registered])));
        assert!(!is_unsettled(&told(&["deregistered 1 targets in (tg)", steady])));
    }
}
