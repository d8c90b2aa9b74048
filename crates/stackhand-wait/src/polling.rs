//! The loop of a wait: reads the stack, looks at its services, and decides when to stop.

use std::time::Duration;

use stackhand::secs;
use tokio::time::{Instant, sleep_until, timeout};

use crate::cancel::{Cancellation, cancel};
use crate::inquiry::Inquiry;
use crate::news::Announcer;
use crate::policy::{Policy, Strictness};
use crate::reader::ONE_LOOK;
use crate::{Activity, Error, News, Outcome, Verdict};

const POLL: Duration = secs(5);
/// Time for the last poll, which starts at the deadline.
const LAST_POLL: Duration = secs(5);
/// Nested stacks and explanations each hold up the next read of the stack for about this long at most.
const DETOUR: Duration = secs(10);
/// A resource that has been at work this long is explained.
const STALLED: Duration = secs(60);
/// How long a failed validation may take to begin its rollback.
const ROLLBACK_DELAY: Duration = secs(15);
/// Time for reads that can only sharpen a verdict already reached.
const AFTERMATH: Duration = secs(60);

pub(crate) struct Polling<'a, F> {
    inquiry: Inquiry,
    policy: &'a Policy,
    announcer: Announcer<F>,
    /// A verdict that is not the stack's own.
    verdict: Option<Verdict>,
    is_cancelled: bool,
}

impl<'a, F: FnMut(News<'_>)> Polling<'a, F> {
    pub(crate) fn new(inquiry: Inquiry, policy: &'a Policy, on_news: F) -> Self {
        let announcer = Announcer::new(on_news);
        Self { inquiry, policy, announcer, verdict: None, is_cancelled: false }
    }

    pub(crate) async fn run(mut self) -> Result<Outcome, Error> {
        let limit = self.policy.timeout;
        let limit = if limit.is_zero() { ONE_LOOK } else { limit.saturating_add(LAST_POLL) };
        timeout(limit, self.poll()).await.unwrap_or(Ok(()))?;

        let stack = &self.inquiry.stack;
        let verdict = match self.verdict.or(stack.progress().verdict) {
            Some(Verdict::Succeeded) if !self.is_strict() => Verdict::Succeeded,
            Some(Verdict::Succeeded) if !self.is_everything_judged() => Verdict::TimedOut,
            Some(Verdict::Succeeded) if self.inquiry.is_blind() => Verdict::Unverified,
            None | Some(Verdict::Unverified) if stack.has_failed() => Verdict::Failed,
            verdict => verdict.unwrap_or(Verdict::TimedOut),
        };
        if verdict == Verdict::Failed {
            timeout(AFTERMATH, self.read_aftermath()).await.ok();
        }
        Ok(self.conclude(verdict).await)
    }

    /// Returns once there is a verdict or time is up.
    async fn poll(&mut self) -> Result<(), Error> {
        let began = Instant::now();
        let (mut last_busy, mut refused_at) = (began, None);
        loop {
            let mut next_poll = Instant::now() + POLL;
            self.read_stack(&mut last_busy).await?;
            let progress = self.inquiry.stack.progress();
            self.announcer.events(progress.events);
            let is_checked = progress.verdict == Some(Verdict::Succeeded) && self.is_strict();
            let may_go_on = progress.has_failed_validation()
                && refused_at.get_or_insert_with(Instant::now).elapsed() < ROLLBACK_DELAY;
            if self.verdict == Some(Verdict::Unchanged)
                || (progress.verdict.is_some() && !is_checked && !may_go_on)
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
            self.announcer.beat(|| {
                self.inquiry.activities().into_iter().filter(Activity::is_unfinished).collect()
            });
            let left = self.policy.timeout.saturating_sub(began.elapsed());
            if left.is_zero() {
                return Ok(());
            }
            // A slow read of the stack is followed by a pause all the same.
            next_poll = next_poll.max(Instant::now() + secs(1));
            sleep_until(next_poll.min(Instant::now() + left.min(POLL))).await;
        }
    }

    async fn read_stack(&mut self, last_busy: &mut Instant) -> Result<(), Error> {
        let Inquiry { stack, reader, .. } = &mut self.inquiry;
        let (patience, may_be_unchanged) =
            (stack.selection.patience(), stack.selection.since.is_some());
        match stack.refresh(reader).await {
            // The deployment that runs beside us may not have made the stack yet.
            Err(Error::NoStack { .. }) if may_be_unchanged && last_busy.elapsed() < patience => {
                return Ok(());
            }
            result => result?,
        }
        if stack.operation().is_some() {
            return Ok(());
        }
        if stack.is_busy() {
            *last_busy = Instant::now();
        }
        match stack.may_yet_appear(last_busy.elapsed()) {
            Err(Error::NoOperation { .. }) if may_be_unchanged => {
                self.verdict = Some(Verdict::Unchanged);
                Ok(())
            }
            result => result,
        }
    }

    async fn read_nested(&mut self, limit: Duration) {
        self.inquiry.read_nested(limit).await;
        let Inquiry { stack, nested, .. } = &self.inquiry;
        for (path, events) in nested.events(&stack.progress()) {
            self.announcer.nested_events(path, events);
        }
        nested.troubles().iter().for_each(|trouble| self.announcer.note(trouble));
    }

    async fn look(&mut self) {
        let is_only_look = self.policy.timeout.is_zero();
        self.read_nested(if is_only_look { ONE_LOOK } else { DETOUR }).await;
        let services = &mut self.inquiry.services;
        let announce = |finding: &_| self.announcer.finding(finding);
        match is_only_look {
            true => services.survey(announce).await,
            false => services.round(announce).await,
        }
        services.troubles().for_each(|trouble| self.announcer.note(trouble));
    }

    /// Tells what lies behind each failure and each stall, while the stack is still at work.
    async fn explain(&mut self) {
        let (mut cases, now) = (self.inquiry.activities(), self.inquiry.services.now());
        let is_stalled = |it: &Activity| it.is_unfinished() && it.duration(now) >= STALLED;
        cases.retain(|it| {
            it.event.nested_stack().is_none() && (it.has_own_failure() || is_stalled(it))
        });
        let explainers = &mut self.inquiry.explainers;
        timeout(DETOUR, explainers.refresh(&cases)).await.ok();
        cases.iter().for_each(|case| self.announcer.explanation(&explainers.get(case)));
    }

    fn is_strict(&self) -> bool {
        self.policy.strictness != Strictness::Lenient
    }

    fn is_everything_judged(&self) -> bool {
        self.inquiry.nested.are_current() && self.inquiry.services.are_judged()
    }

    /// Acts on a deployment that has failed or never will be judged, and says whether the wait is over.
    async fn enforce(&mut self) -> bool {
        let Inquiry { stack, reader, services, .. } = &mut self.inquiry;
        let certain: Vec<_> = services.certain_failures().collect();
        if certain.is_empty() {
            let has_failure = services.followers.iter().any(|it| it.finding.has_failed());
            if has_failure && self.policy.timeout.is_zero() {
                self.verdict = Some(Verdict::Failed);
                return true;
            }
            let Some(why) = services.beyond_judging() else { return false };
            self.announcer.note(&why);
            self.verdict.get_or_insert(Verdict::Unverified);
            return true;
        }
        self.verdict = Some(Verdict::Failed);
        // A rollback whose own deployment has failed would hang for hours.
        if self.policy.strictness != Strictness::Cancelling
            || certain.iter().any(|it| it.finding.is_rollback)
        {
            return true;
        }
        if self.is_cancelled || stack.has_failed() {
            return false;
        }
        if certain.iter().all(|it| it.is_foreign) {
            self.announcer.note(
                "The update was not cancelled, since someone else has deployed the service meanwhile.",
            );
            return true;
        }
        match cancel(reader, stack).await {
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
        self.announcer.events(self.inquiry.stack.progress().events);
        self.read_nested(AFTERMATH).await;
        // While the stack is at work, the last look was a moment ago.
        if self.inquiry.stack.progress().verdict == Some(Verdict::Failed) {
            self.inquiry.services.survey(|finding| self.announcer.finding(finding)).await;
        }
    }

    async fn conclude(self, verdict: Verdict) -> Outcome {
        let Self { mut inquiry, announcer, is_cancelled, .. } = self;
        let mut outcome =
            Outcome { notes: announcer.notes, is_cancelled, ..inquiry.outcome(verdict) };
        match verdict {
            Verdict::Failed => {
                inquiry.blame(&mut outcome);
                inquiry.explain(&mut outcome, AFTERMATH).await;
            }
            Verdict::TimedOut => inquiry.explain(&mut outcome, LAST_POLL).await,
            _ => {}
        }
        let is_abandoned = verdict == Verdict::Unverified && outcome.ended.is_none();
        // A later operation has found its own way.
        let is_current = outcome.status() == inquiry.stack.log.status();
        if is_current && (is_abandoned || outcome.has_problem() || !outcome.causes.is_empty()) {
            inquiry.add_ways_out(&mut outcome).await;
        }
        outcome.causes.retain(|_| verdict == Verdict::Failed);
        outcome
    }
}
