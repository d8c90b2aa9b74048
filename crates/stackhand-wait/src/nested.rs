//! The stacks inside a stack: what they do during its operation, and why they failed.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use futures_util::{StreamExt, stream};
use tokio::time::Instant;

use crate::activity::{Activity, activities};
use crate::cause::causes;
use crate::history::{Progress, judge, latest};
use crate::reader::Reader;
use crate::stack::EventLog;
use crate::{Cause, Event, Operation};

pub(crate) const MOST_STACKS: usize = 500;
const AT_ONCE: usize = 10;
/// Each busy stack adds this to the pause between reads of any, to keep within CloudFormation's rate.
const PAUSE_PER_STACK: Duration = Duration::from_millis(400);

#[derive(Default)]
pub(crate) struct NestedStacks(Vec<NestedStack>);

struct NestedStack {
    id: String,
    path: String,
    log: EventLog,
    /// Its parent's latest event about it.
    mention: Event,
    /// When it was last read, and the id that the mention had then.
    last_read: Option<(Instant, String)>,
    trouble: Option<String>,
}

impl NestedStack {
    async fn read(&mut self, reader: &Reader, since: SystemTime) {
        let enough = |events: &[Event]| events.first().is_some_and(|oldest| oldest.time < since);
        self.trouble = self.log.read(reader, &self.id, enough).await.err().map(|it| it.to_string());
        self.last_read = Some((Instant::now(), self.mention.id.clone()));
    }

    fn is_current(&self) -> bool {
        self.last_read.as_ref().is_some_and(|(_, id)| *id == self.mention.id)
    }

    fn during(&self, operation: &Progress<'_>) -> &[Event] {
        let (events, end) = (&self.log.events, operation.ended());
        let from = events.partition_point(|it| Some(it.time) < operation.began());
        let to = events.partition_point(|it| end.is_none_or(|end| it.time <= end));
        &events[from..to.max(from)]
    }
}

impl NestedStacks {
    /// Reads those that may have news, at any depth. One that cannot be read costs only its own part.
    pub(crate) async fn refresh(&mut self, reader: &Reader, operation: &Progress<'_>) {
        let Some(since) = operation.began() else { return };
        self.discover("", operation.events);
        let busy = self.0.iter().filter(|stack| stack.mention.is_in_progress()).count();
        let pause = PAUSE_PER_STACK * busy as u32;
        let mut level = 0..self.0.len();
        while !level.is_empty() {
            let due = self.0[level.clone()].iter_mut().filter(|stack| {
                let is_rested =
                    stack.last_read.as_ref().is_none_or(|(at, _)| at.elapsed() >= pause);
                !stack.is_current() || (stack.mention.is_in_progress() && is_rested)
            });
            let reads: Vec<_> = due.map(|stack| stack.read(reader, since)).collect();
            stream::iter(reads).buffer_unordered(AT_ONCE).collect::<()>().await;
            for index in level.clone() {
                let stack = &self.0[index];
                let mentions =
                    stack.during(operation).iter().filter(|it| it.nested_stack().is_some());
                self.discover(&format!("{}/", stack.path), &mentions.cloned().collect::<Vec<_>>());
            }
            // Those that are new, or that an inner stack has just spoken of.
            let stale = self.0.iter().position(|stack| !stack.is_current());
            level = stale.unwrap_or(self.0.len())..self.0.len();
        }
    }

    fn discover(&mut self, prefix: &str, events: &[Event]) {
        for (id, event) in events.iter().filter_map(|event| Some((event.nested_stack()?, event))) {
            let has_room = self.0.len() < MOST_STACKS;
            match self.0.iter_mut().find(|stack| stack.id == id) {
                Some(known) => known.mention = event.clone(),
                None if has_room => self.0.push(NestedStack {
                    id: id.to_owned(),
                    path: format!("{prefix}{}", event.logical_id),
                    log: EventLog::default(),
                    mention: event.clone(),
                    last_read: None,
                    trouble: None,
                }),
                None => {}
            }
        }
    }

    /// Whether every one has been read since its parent last spoke of it.
    pub(crate) fn are_current(&self) -> bool {
        self.0.iter().all(NestedStack::is_current)
    }

    /// A sentence for each that could not be read.
    pub(crate) fn troubles(&self) -> Vec<String> {
        let sentence = |stack: &NestedStack| {
            let (path, error) = (&stack.path, stack.trouble.as_ref()?);
            Some(format!(
                "Nested stack {path} could not be read with cloudformation:DescribeStackEvents: {error}"
            ))
        };
        self.0.iter().filter_map(sentence).collect()
    }

    /// What each resource of the operation did, those of the nested stacks included.
    pub(crate) fn activities(&self, operation: &Progress<'_>) -> Vec<Activity> {
        let nested =
            self.0.iter().map(|stack| (format!("{}/", stack.path), stack.during(operation)));
        let stacks = [(String::new(), operation.events)].into_iter().chain(nested);
        stacks.flat_map(|(prefix, events)| activities(&prefix, events, operation)).collect()
    }

    /// Each nested stack's path, and its events during the operation.
    pub(crate) fn events<'a>(
        &'a self,
        operation: &'a Progress<'_>,
    ) -> impl Iterator<Item = (&'a str, &'a [Event])> {
        self.0.iter().map(|stack| (stack.path.as_str(), stack.during(operation)))
    }

    /// Why the operation failed, and then what still blocks its rollback.
    pub(crate) fn causes(&self, operation: &Progress<'_>, activities: &[Activity]) -> Vec<Cause> {
        let Some(began) = operation.began() else { return Vec::new() };
        let (mut found, mut seen) = (self.sharpen(causes(operation.events), began), HashSet::new());
        found.retain_mut(|cause| {
            let activity = activities.iter().find(|it| it.event.id == cause.event.id);
            cause.is_rollback = activity.is_some_and(Activity::is_rollback);
            seen.insert(cause.event.id.clone()) && activity.is_none_or(|it| !it.is_retried)
        });
        found.sort_by_key(Cause::blocks_rollback);
        found
    }

    /// Replaces each nested stack's failure with the failures inside it, at any depth.
    fn sharpen(&self, mut found: Vec<Cause>, since: SystemTime) -> Vec<Cause> {
        let mut index = 0;
        for _ in 0..MOST_STACKS {
            let inside = |(at, cause)| Some((at, self.causes_inside(cause, since)?));
            let Some((at, inner)) = found.iter().enumerate().skip(index).find_map(inside) else {
                break;
            };
            found.splice(at..=at, inner);
            index = at;
        }
        found
    }

    fn causes_inside(&self, outer: &Cause, since: SystemTime) -> Option<Vec<Cause>> {
        let kind = Operation::of(&outer.event.status, "_FAILED")?;
        let id = outer.event.nested_stack()?;
        let events = &self.0.iter().find(|stack| stack.id == id)?.log.events;
        // A failure from before the parent's operation, or after its report, is another story.
        let during = since..=outer.event.time;
        let start = latest(events, true, None, |start| {
            start.kind == kind && during.contains(&events[start.index].time)
        })?;
        let within = |mut cause: Cause| {
            cause.path = match cause.event.is_own() {
                true => outer.path.clone(),
                false => format!("{}/{}", outer.path, cause.path),
            };
            cause
        };
        let inner = causes(judge(&events[start.index..], kind).events);
        Some(inner.into_iter().map(within).collect::<Vec<_>>()).filter(|it| !it.is_empty())
    }
}
