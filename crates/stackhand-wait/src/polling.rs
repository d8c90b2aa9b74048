//! The loop of a wait: reads the stack, looks at its services, and decides when to stop.

use std::time::Duration;

use aws_sdk_cloudformation::Client;
use stackhand::secs;
use tokio::time::{Instant, sleep_until, timeout};

use crate::cancel::{Cancellation, cancel};
use crate::explain::{Explainers, cases};
use crate::follower::Follower;
use crate::nested::NestedStacks;
use crate::news::Announcer;
use crate::reader::Reader;
use crate::services::Services;
use crate::stack::Stack;
use crate::wait::Strictness;
use crate::way_out::ways_out;
use crate::{Activity, Error, News, Outcome, Verdict, Wait};

const POLL: Duration = secs(5);
/// Time for the last poll, which starts at the deadline.
const LAST_POLL: Duration = secs(5);
/// Time for the only poll of a wait that looks once.
pub(crate) const ONE_LOOK: Duration = secs(120);
/// Nested stacks and ECS each hold up the next read of the stack for about this long at most.
const DETOUR: Duration = secs(10);
/// A resource that has been at work this long is explained.
const STALLED: Duration = secs(60);
/// How long a failed validation may take to begin its rollback.
const ROLLBACK_DELAY: Duration = secs(15);
/// Time for reads that can only sharpen a verdict already reached.
const AFTERMATH: Duration = secs(60);

pub(crate) struct Polling<'a, F> {
    wait: &'a Wait,
    reader: Reader<'a>,
    stack: Stack<'a>,
    nested: NestedStacks,
    services: Option<Services>,
    explainers: Option<Explainers>,
    announcer: Announcer<F>,
    /// A verdict that is not the stack's own.
    verdict: Option<Verdict>,
    is_cancelled: bool,
}

impl<'a, F: FnMut(News<'_>)> Polling<'a, F> {
    pub(crate) fn new(
        wait: &'a Wait,
        client: &'a Client,
        readers: Option<(Services, Explainers)>,
        on_news: F,
    ) -> Self {
        let (services, explainers) = readers.unzip();
        Self {
            wait,
            reader: Reader::new(client),
            stack: Stack::new(&wait.selection),
            nested: NestedStacks::default(),
            services,
            explainers,
            announcer: Announcer::new(on_news),
            verdict: None,
            is_cancelled: false,
        }
    }

    pub(crate) async fn run(mut self) -> Result<Outcome, Error> {
        let limit = self.wait.timeout;
        let limit = if limit.is_zero() { ONE_LOOK } else { limit.saturating_add(LAST_POLL) };
        timeout(limit, self.poll()).await.unwrap_or(Ok(()))?;

        let is_verified = !self.is_strict() || self.is_everything_judged();
        let verdict = match self.verdict.or(self.stack.progress().verdict) {
            Some(Verdict::Succeeded) if !is_verified => Verdict::TimedOut,
            Some(Verdict::Succeeded) if self.is_strict() && self.is_blind() => Verdict::Unverified,
            Some(verdict) => verdict,
            None if self.stack.has_failed() => Verdict::Failed,
            None => Verdict::TimedOut,
        };
        if verdict == Verdict::Failed {
            let _ = timeout(AFTERMATH, self.read_aftermath()).await;
        } else if verdict == Verdict::TimedOut && self.services.is_none() {
            let _ =
                timeout(LAST_POLL, self.nested.refresh(&self.reader, &self.stack.progress())).await;
        }
        Ok(self.outcome(verdict).await)
    }

    /// Returns once there is a verdict or time is up.
    async fn poll(&mut self) -> Result<(), Error> {
        let began = Instant::now();
        let (mut last_busy, mut refused_at) = (began, None);
        loop {
            let mut next_poll = Instant::now() + POLL;
            self.read_stack(&mut last_busy).await?;
            self.announcer.events(self.stack.progress().events);
            let verdict = self.stack.progress().verdict;
            let is_checked = verdict == Some(Verdict::Succeeded) && self.is_strict();
            let may_go_on = self.stack.progress().has_failed_validation()
                && refused_at.get_or_insert_with(Instant::now).elapsed() < ROLLBACK_DELAY;
            if self.verdict == Some(Verdict::Unchanged)
                || (verdict.is_some() && !is_checked && !may_go_on)
            {
                return Ok(());
            }
            self.look().await;
            if self.is_strict()
                && (self.enforce().await || (is_checked && self.is_everything_judged()))
            {
                return Ok(());
            }
            self.explain().await;
            let (nested, progress) = (&self.nested, self.stack.progress());
            self.announcer.beat(|| unfinished(nested.activities(&progress)));
            let left = self.wait.timeout.saturating_sub(began.elapsed());
            if left.is_zero() {
                return Ok(());
            }
            // A slow read of the stack is followed by a pause all the same.
            next_poll = next_poll.max(Instant::now() + secs(1));
            sleep_until(next_poll.min(Instant::now() + left.min(POLL))).await;
        }
    }

    async fn read_stack(&mut self, last_busy: &mut Instant) -> Result<(), Error> {
        let (patience, may_be_unchanged) =
            (self.wait.patience(), self.wait.selection.since.is_some());
        match self.stack.refresh(&self.reader).await {
            // The deployment that runs beside us may not have made the stack yet.
            Err(Error::NoStack { .. }) if may_be_unchanged && last_busy.elapsed() < patience => {
                return Ok(());
            }
            result => result?,
        }
        if self.stack.operation().is_some() {
            return Ok(());
        }
        if self.stack.is_busy() {
            *last_busy = Instant::now();
        }
        match self.stack.may_yet_appear(last_busy.elapsed(), patience) {
            Err(Error::NoOperation { .. } | Error::NoHistory { .. }) if may_be_unchanged => {
                self.verdict = Some(Verdict::Unchanged);
                Ok(())
            }
            result => result,
        }
    }

    async fn look(&mut self) {
        let Some(services) = &mut self.services else { return };
        let (progress, is_only_look) = (self.stack.progress(), self.wait.timeout.is_zero());
        let limit = if is_only_look { ONE_LOOK } else { DETOUR };
        let _ = timeout(limit, self.nested.refresh(&self.reader, &progress)).await;
        self.nested
            .events(&progress)
            .for_each(|(path, events)| self.announcer.nested_events(path, events));
        self.nested.troubles().iter().for_each(|trouble| self.announcer.note(trouble));
        services.update(&self.nested.activities(&progress));
        let announce = |finding: &_| self.announcer.finding(finding);
        match is_only_look {
            true => services.survey(announce).await,
            false => services.round(Instant::now() + DETOUR, announce).await,
        }
        let troubles = services.followers.iter().filter_map(|it| it.blindness.as_deref());
        troubles.for_each(|trouble| self.announcer.note(trouble));
    }

    /// Tells what lies behind each failure and each stall, while the stack is still at work.
    async fn explain(&mut self) {
        let Some(explainers) = &mut self.explainers else { return };
        let mut cases = self.nested.activities(&self.stack.progress());
        let is_stalled =
            |it: &Activity| it.is_unfinished() && it.duration(explainers.now()) >= STALLED;
        cases.retain(|it| {
            it.event.nested_stack().is_none() && (it.has_own_failure() || is_stalled(it))
        });
        let _ = timeout(DETOUR, explainers.refresh(&cases)).await;
        cases.iter().for_each(|case| self.announcer.explanation(&explainers.get(case)));
    }

    fn followers(&self) -> impl Iterator<Item = &Follower> {
        self.services.iter().flat_map(|services| &services.followers)
    }

    fn is_strict(&self) -> bool {
        self.wait.strictness != Strictness::Lenient
    }

    fn is_everything_judged(&self) -> bool {
        self.nested.are_current() && self.followers().all(|it| it.due_at.is_none())
    }

    /// Acts on a failed deployment, and says whether the wait is over.
    async fn enforce(&mut self) -> bool {
        let is_only_look = self.wait.timeout.is_zero();
        let followers = self.services.iter().flat_map(|services| &services.followers);
        let failed: Vec<_> = followers.filter(|it| it.finding.has_failed()).collect();
        let certain: Vec<_> = failed.iter().filter(|it| it.has_failed_for_certain()).collect();
        if certain.is_empty() && (failed.is_empty() || !is_only_look) {
            return false;
        }
        self.verdict = Some(Verdict::Failed);
        // A rollback whose own deployment has failed would hang for hours.
        if self.wait.strictness != Strictness::Cancelling
            || certain.is_empty()
            || certain.iter().any(|it| it.finding.is_rollback)
        {
            return true;
        }
        if self.is_cancelled || self.stack.has_failed() {
            return false;
        }
        if certain.iter().all(|it| it.is_foreign) {
            self.announcer.note(
                "The update was not cancelled, since someone else has deployed the service meanwhile.",
            );
            return true;
        }
        match cancel(&self.reader, &mut self.stack).await {
            Cancellation::Requested => {
                self.is_cancelled = true;
                self.announcer.note("Cancelled the update, since a deployment has failed.");
                false
            }
            Cancellation::Needless | Cancellation::Postponed => false,
            Cancellation::Impossible(advice) => {
                self.announcer.note(&advice);
                true
            }
        }
    }

    async fn read_aftermath(&mut self) {
        let progress = self.stack.progress();
        self.announcer.events(progress.events);
        self.nested.refresh(&self.reader, &progress).await;
        self.nested
            .events(&progress)
            .for_each(|(path, events)| self.announcer.nested_events(path, events));
        // While the stack is at work, the last look was a moment ago.
        if let Some(services) =
            self.services.as_mut().filter(|_| progress.verdict == Some(Verdict::Failed))
        {
            services.update(&self.nested.activities(&progress));
            services.survey(|finding| self.announcer.finding(finding)).await;
        }
    }

    /// A strict wait cannot vouch for what it could not read.
    fn is_blind(&self) -> bool {
        self.followers().any(|it| it.blindness.is_some()) || !self.nested.troubles().is_empty()
    }

    async fn outcome(mut self, verdict: Verdict) -> Outcome {
        let progress = self.stack.progress();
        let activities = self.nested.activities(&progress);
        let (mut found, mut explanations, mut ways) = (Vec::new(), Vec::new(), Vec::new());
        if verdict == Verdict::Failed {
            if self.stack.has_failed()
                || progress.events.iter().any(|it| it.status.ends_with("_FAILED"))
            {
                found = self.nested.causes(&progress, &activities);
            }
            // The stack's own reason would only report our cancellation.
            found.retain(|cause| !self.is_cancelled || !cause.event.is_own());
            self.services.iter().for_each(|services| services.explain(&mut found));
        }
        if let (Some(explainers), Verdict::Failed | Verdict::TimedOut) =
            (&mut self.explainers, verdict)
        {
            let cases = cases(&activities, &found);
            let limit = if verdict == Verdict::Failed { AFTERMATH } else { LAST_POLL };
            let _ = timeout(limit, explainers.refresh(&cases)).await;
            explanations = explainers.apply(&cases, &mut found);
            if let Some((id, status)) =
                self.stack.id().zip(self.stack.status()).filter(|_| !found.is_empty())
            {
                // A later operation has found its own way.
                if progress.status() == Some(status) {
                    ways = ways_out(&self.reader, id, status, &found).await;
                }
            }
            found.retain(|_| verdict == Verdict::Failed);
        }
        Outcome {
            verdict,
            stack_id: self.stack.id().map(str::to_owned),
            operation: self.stack.operation().or(self.wait.selection.operation),
            events: progress.events.to_vec(),
            causes: found,
            activities,
            explanations,
            ways_out: ways,
            findings: self.services.as_ref().map(Services::findings).unwrap_or_default(),
            notes: self.announcer.notes,
            is_cancelled: self.is_cancelled,
        }
    }
}

fn unfinished(mut activities: Vec<Activity>) -> Vec<Activity> {
    activities.retain(Activity::is_unfinished);
    activities
}
