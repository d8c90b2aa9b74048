//! Notices each operation that begins on a stack, for a caller that runs a deploy tool meanwhile.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use aws_types::SdkConfig;
use stackhand::secs;
use stackhand_ecs::ServiceRef;
use tokio::time::{Instant, sleep};

use crate::explain::failed_change_set;
use crate::follower::Follower;
use crate::history::{is_undoing, starts};
use crate::inquiry::Inquiry;
use crate::news::Announcer;
use crate::policy::Strictness;
use crate::reader::{ONE_LOOK, Reader, in_one_look};
use crate::stack::{EventLog, Selection};
use crate::{Error, Event, News, Outcome, Verdict, Wait};

/// Gives a [`Wait`] for each operation that begins on one stack, and for one that is running at first.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/failed_update.rs"));
/// use stackhand_wait::{Guard, Verdict, Wait};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), stackhand_wait::Error> {
/// # let (config, began) = (&account(), std::time::UNIX_EPOCH);
/// let mut guard = Guard::new(Wait::latest("shop").cancel_on_failure(), config, began);
/// for wait in guard.look().await? {
///     assert_eq!(wait.follow(config, |_| {}).await?.verdict(), Verdict::Failed);
/// }
/// # Ok(()) }
/// ```
pub struct Guard {
    wait: Wait,
    config: SdkConfig,
    reader: Reader,
    since: SystemTime,
    log: EventLog,
    /// The first event of each operation that has been given.
    given: HashSet<String>,
}

impl Guard {
    /// For the operations from `since` on. `wait` names the stack, and says how to judge.
    pub fn new(wait: Wait, config: &SdkConfig, since: SystemTime) -> Self {
        let (reader, log, given) = (Reader::new(config), EventLog::default(), HashSet::new());
        Self { wait, config: config.clone(), reader, since, log, given }
    }

    /// Whether the stack existed at the last look.
    pub fn has_stack(&self) -> bool {
        self.log.stack_id().is_some()
    }

    /// The operations that have begun since the last look, oldest first. It takes one call while the
    /// stack is idle or does not exist.
    ///
    /// # Errors
    ///
    /// When the stack's events cannot be read.
    pub async fn look(&mut self) -> Result<Vec<Wait>, Error> {
        let waits = self.read().await?;
        if !waits.is_empty() || self.log.status() != Some("DELETE_COMPLETE") {
            return Ok(waits);
        }
        // Its name may have been given to another stack.
        self.log = EventLog::default();
        self.read().await
    }

    async fn read(&mut self) -> Result<Vec<Wait>, Error> {
        let (is_first, name) = (!self.has_stack(), &self.wait.selection.stack);
        let enough = |events: &[Event]| events.iter().any(|it| it.is_status_before(self.since));
        match in_one_look(self.log.read(&self.reader, name, enough)).await {
            Err(Error::NoStack { .. }) => return Ok(Vec::new()),
            read => read?,
        }
        let (events, mut waits) = (&self.log.events, Vec::new());
        for start in starts(events, self.log.is_whole) {
            let Event { id, stack_id, time, .. } = &events[start.index];
            if *time >= self.since && !is_undoing(events, start) && self.given.insert(id.clone()) {
                let selection =
                    Selection { start: Some(id.clone()), ..Selection::latest(stack_id) };
                waits.push(Wait { selection, ..self.wait.clone() });
            }
        }
        let is_running =
            matches!(self.log.status(), Some("CREATE_IN_PROGRESS" | "UPDATE_IN_PROGRESS"));
        if is_first && is_running && waits.is_empty() {
            // The tool will wait for it. It may be someone else's, so it is never cancelled.
            let mut wait = self.wait.clone();
            wait.policy.strictness = wait.policy.strictness.min(Strictness::Strict);
            waits.push(wait);
        }
        Ok(waits)
    }

    /// If an earlier operation had left the stack unusable at the last look, a wait that says why.
    pub fn standing_failure(&self) -> Option<Wait> {
        let status = self.log.status()?;
        let is_stuck = status.ends_with("_FAILED")
            || status.starts_with("ROLLBACK_")
            || status == "UPDATE_ROLLBACK_IN_PROGRESS";
        let mut wait = self.wait.clone().timeout(Duration::ZERO);
        wait.policy.strictness = Strictness::Lenient;
        is_stuck.then_some(wait)
    }

    /// The stack's latest change set, if that was made meanwhile and has failed. It leaves no event.
    pub async fn failed_change_set(&self, on_news: impl FnMut(News<'_>)) -> Option<Outcome> {
        let (mut inquiry, mut announcer) = (self.inquiry(), Announcer::new(on_news));
        let (reads, mut notes) = (inquiry.explainers.reads(), Vec::new());
        let cause = failed_change_set(&reads, self.log.stack_id()?, Some(self.since), &mut notes);
        let cause = cause.await;
        notes.iter().for_each(|note| announcer.note(note));
        let mut outcome =
            Outcome { causes: vec![cause?], ..self.outcome(&inquiry, Verdict::Failed) };
        inquiry.explain(&mut outcome, ONE_LOOK).await;
        inquiry.add_ways_out(&mut outcome).await;
        Some(outcome)
    }

    /// Judges the ECS services that the stack has now, other than those already `judged`, until one has
    /// failed or all are done and soaked.
    ///
    /// # Errors
    ///
    /// When the stack's resources cannot be listed.
    pub async fn judge_services(
        &self,
        judged: &[ServiceRef],
        on_news: impl FnMut(News<'_>),
    ) -> Result<Outcome, Error> {
        let (mut inquiry, mut announcer) = (self.inquiry(), Announcer::new(on_news));
        // They are added first so that the listing knows them, even by an ARN that names no cluster.
        for service in judged {
            inquiry.services.add(service.clone());
        }
        let skipped = inquiry.services.followers.len();
        let unjudged = inquiry.add_live_services(self.log.stack_id()).await?;
        inquiry.services.followers.drain(..skipped);
        unjudged.iter().for_each(|note| announcer.note(note));
        let (services, is_whole) = (&mut inquiry.services, unjudged.is_empty());
        let began = Instant::now();
        let verdict = loop {
            services.round(|finding| announcer.finding(finding)).await;
            for follower in &mut services.followers {
                self.look_past_rollback(follower).await;
            }
            services.troubles().for_each(|trouble| announcer.note(trouble));
            let hopeless = services.beyond_judging().inspect(|why| announcer.note(why));
            match services.are_judged() {
                _ if services.certain_failures().next().is_some() => break Verdict::Failed,
                true if is_whole && !services.is_blind() => break Verdict::Succeeded,
                true => break Verdict::Unverified,
                false if hopeless.is_some() => break Verdict::Unverified,
                false if began.elapsed() >= self.wait.policy.timeout => break Verdict::TimedOut,
                false => sleep(secs(5)).await,
            }
        };
        Ok(Outcome { notes: announcer.notes, ..self.outcome(&inquiry, verdict) })
    }

    /// A deployment that ECS has rolled back is past if the stack rolled it back too, or if it was made
    /// outside the stack before this job and an update has followed. Then what runs now is judged.
    async fn look_past_rollback(&self, follower: &mut Follower) {
        let since = follower.search.rolled_back_since();
        let Some(since) = since.filter(|_| follower.has_failed_for_certain()) else { return };
        let (stack, mut log) = (self.log.stack_id().unwrap_or_default(), EventLog::default());
        let enough = |events: &[Event]| events.iter().any(|it| it.is_status_before(since));
        in_one_look(log.read(&self.reader, stack, enough)).await.ok();
        let later = log.events.iter().filter(|it| it.is_own() && it.time > since);
        let mut later = later.map(Event::status);
        let is_past = match later.next() {
            Some("UPDATE_ROLLBACK_IN_PROGRESS") => later.any(|it| it == "UPDATE_ROLLBACK_COMPLETE"),
            Some("UPDATE_IN_PROGRESS") => since < self.since,
            _ => false,
        };
        if is_past {
            follower.look_past_rollback();
        }
    }

    fn inquiry(&self) -> Inquiry {
        Inquiry::new(&self.config, &self.wait.selection, &self.wait.policy)
    }

    fn outcome(&self, inquiry: &Inquiry, verdict: Verdict) -> Outcome {
        let [stack_id, status] =
            [self.log.stack_id(), self.log.status()].map(|it| it.map(str::to_owned));
        Outcome { stack_id, status, ..inquiry.outcome(verdict) }
    }
}
