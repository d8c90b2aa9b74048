//! Follows one ECS service through one resource's activity, with the judge of `stackhand-ecs`.

use std::time::{Duration, SystemTime};

use aws_sdk_ecs::types::DeploymentRolloutState::InProgress;
use aws_sdk_ecs::types::{DeploymentControllerType, Service};
use stackhand::host::in_words;
use stackhand::{Code, Error, Result, mins, secs};
use stackhand_ecs::{
    LONGEST_LAG, Phase, Problem, Replacement, Rollout, ServiceRef, Status, Watch, WatchState,
};
use tokio::time::Instant;

use crate::address::Address;
use crate::ecs::Ecs;
use crate::policy::{Limits, Policy};
use crate::subject::{Search, Subject, primary_since};
use crate::{Activity, Finding};

/// The pause between looks at a deployment that has its verdict, while its resource is still at work.
const REST: Duration = secs(30);
/// ECS forgets a stopped task after about this long.
const TASK_MEMORY: Duration = mins(60);
/// Without these, a crash cannot be seen.
const TASK_READS: [&str; 2] = ["ecs:ListTasks", "ecs:DescribeTasks"];
/// One read that misses a service may be stale.
const MISSES: u8 = 3;
const UNLISTED: &str = "ecs:ListServiceDeployments is denied, so a deployment that ECS has rolled back would not show.";
const LOG_READS: u8 = 4;
/// The judge's default allowance, for a service too small to have a larger first round.
const ALLOWANCE: u32 = 2;
const EXPIRED: &str = "The evidence has expired, since ECS forgets stopped tasks after an hour.";
const NO_POLICY: &str = "The service's properties were not found in its stack's events, so it is judged by the defaults.";
const SUCCEEDED: &str =
    "Someone else's deployment has taken the place of the stack's, and is judged in its stead.";

pub(crate) struct Follower {
    /// `None` for a service that was asked about by name.
    pub(crate) activity: Option<Activity>,
    pub(crate) address: Address,
    /// What an earlier operation's properties state, for a service that has no activity. `None` if they
    /// were not found.
    pub(crate) standing_limits: Option<Limits>,
    pub(crate) finding: Finding,
    /// `None` once no further look can change the finding.
    pub(crate) due_at: Option<Instant>,
    /// Why the finding is out of date or incomplete, such as a read that failed last time.
    pub(crate) caveat: Option<String>,
    /// Whether it is described by itself, since a batch is denied as a whole.
    pub(crate) unbatched: bool,
    /// Whether the deployment that is judged is someone else's.
    pub(crate) is_foreign: bool,
    /// Whether it takes another look, to get through a long list or to confirm this one.
    pub(crate) is_partial: bool,
    /// How many looks in a row have not found the service.
    pub(crate) misses: u8,
    /// Whether the last look failed, so that the finding is an earlier one's.
    is_outdated: bool,
    /// Whether the last look was denied a read without which a crash cannot be seen.
    is_denied: bool,
    /// By how much the deployment's running count has fallen in all, other than with the desired one.
    lost_tasks: u32,
    /// Since when ECS has had no rollout under way, so that the judge sets no deadline.
    steady_since: Option<SystemTime>,
    pub(crate) search: Search,
    state: WatchState,
    log_reads: u8,
}

impl Follower {
    pub(crate) fn new(path: &str, address: Address, activity: Option<Activity>) -> Self {
        let mut finding = Finding::new(path, activity.as_ref().is_some_and(Activity::is_rollback));
        if let Address::Known(service) = &address {
            finding.service = Some(service.clone());
        }
        let mut follower = Self {
            activity,
            address,
            standing_limits: Some(Limits::default()),
            finding,
            due_at: Some(Instant::now()),
            caveat: None,
            unbatched: false,
            is_foreign: false,
            is_partial: false,
            misses: 0,
            is_outdated: false,
            is_denied: false,
            lost_tasks: 0,
            steady_since: None,
            search: Search::default(),
            state: WatchState::default(),
            log_reads: 0,
        };
        if let Address::Unjudged(_) = follower.address {
            follower.abstain("Task sets and daemons are not judged.".to_owned());
        }
        follower
    }

    /// Takes in the resource's latest events.
    pub(crate) fn update(&mut self, activity: &Activity) {
        if self.activity.as_ref().is_some_and(|known| known.ended != activity.ended) {
            self.search.outdate();
            self.due_at = self.due_at.map(|_| Instant::now());
        }
        self.activity = Some(activity.clone());
    }

    /// Begins again with what the service runs now, whatever ECS has rolled back.
    pub(crate) fn look_past_rollback(&mut self) {
        let fresh = Self::new(&self.finding.path, self.address.clone(), None);
        let (search, standing_limits) = (Search::past_rollback(), self.standing_limits);
        *self = Self { search, standing_limits, ..fresh };
    }

    /// Whether the judge sees its deployment, and so will reach a verdict or a deadline.
    pub(crate) fn is_being_judged(&self) -> bool {
        let is_seen = self.finding.deployment().is_some() && !self.is_outdated && self.misses == 0;
        let is_open = matches!(self.finding.status.phase(), Phase::Underway | Phase::Failed);
        is_seen && is_open && self.due_at.is_some()
    }

    pub(crate) fn has_failed_for_certain(&self) -> bool {
        self.finding.has_failed() && self.finding.status.doubt().is_zero() && !self.is_outdated
    }

    /// Tasks may never be seen to soak, and a denied read can hide a crash loop. Neither proves a
    /// failure, but either would hold the wait for hours.
    pub(crate) fn beyond_judging(&self, policy: &Policy, now: SystemTime) -> Option<String> {
        let (limits, Finding { path, status, .. }) = (self.limits(policy), &self.finding);
        let lost = self.lost_tasks.max(status.failed_tasks());
        let allowance = limits.allowance.unwrap_or(ALLOWANCE).max(status.desired());
        let taken = self.activity.as_ref().map_or(Duration::ZERO, |it| it.duration(now));
        let timeout = limits.timeout.unwrap_or(Watch::DEFAULT_TIMEOUT);
        let steady = self.steady_since.and_then(|since| now.duration_since(since).ok());
        let unproven = steady.filter(|it| *it > limits.span());
        if let Some(steady) = unproven.filter(|_| status.phase() == Phase::Underway) {
            let (steady, progress) = (in_words(steady), status.progress());
            return Some(format!(
                "{path} is not done {steady} after its rollout, so the wait was given up: {progress}."
            ));
        }
        let sign = match status.phase() {
            _ if !self.is_denied => return None,
            Phase::Underway if lost > allowance => format!("has lost {lost} tasks"),
            _ if self.is_outdated && taken > timeout && self.is_resource_at_work() => {
                format!("is unfinished after {}", in_words(taken))
            }
            _ => return None,
        };
        Some(format!("{path} {sign}, and a denied read hides why, so the wait was given up."))
    }

    /// The caller's limits win over those of the service's own properties.
    fn limits(&self, policy: &Policy) -> Limits {
        let stated = self.activity.as_ref().and_then(|it| it.limits);
        policy.limits.or(stated.or(self.standing_limits).unwrap_or_default())
    }

    /// A service's limits are for a deployment. They do not make a failure of a crash hours after one.
    fn drop_spent_limits(&mut self, service: &Service, now: SystemTime) {
        let span = self.standing_limits.unwrap_or_default().span();
        if primary_since(service).and_then(|at| now.duration_since(at).ok()) > Some(span) {
            self.standing_limits = Some(Limits::default());
        }
    }

    fn is_resource_at_work(&self) -> bool {
        self.activity.as_ref().is_some_and(Activity::is_unfinished)
    }

    fn has_resource_failed(&self) -> bool {
        self.activity.as_ref().is_some_and(Activity::has_failed)
    }

    /// Takes in a read that failed. Only one that may pass is tried again.
    pub(crate) fn record_read_error(&mut self, action: &str, error: &Error) {
        (self.is_outdated, self.is_denied) = (true, error.code() == Code::AccessDenied);
        self.caveat = Some(match error.code() {
            Code::AccessDenied => format!("{action} is denied, so the service cannot be judged."),
            _ => format!("ECS could not be read: {}", error.message()),
        });
        self.due_at = error.is_retryable().then(Instant::now);
    }

    /// Judges what DescribeServices has just given, which is `None` for a missing service.
    pub(crate) async fn look(
        &mut self,
        ecs: &Ecs,
        policy: &Policy,
        service: Option<Service>,
    ) -> Result<()> {
        self.misses = if service.is_none() { self.misses.saturating_add(1) } else { 0 };
        self.caveat = None;
        (self.is_partial, self.is_outdated, self.is_denied) = (false, false, false);
        match (service, self.finding.service.clone()) {
            (service, _) if self.is_about_removal(service.as_ref()) => {
                self.follow_removal(service.as_ref())
            }
            (Some(service), Some(at)) => self.follow(ecs, policy, &at, service).await?,
            _ => self.miss(ecs.now()),
        }
        Ok(())
    }

    fn is_about_removal(&self, service: Option<&Service>) -> bool {
        let is_draining = service.and_then(Service::status) == Some("DRAINING");
        self.activity.as_ref().map_or(is_draining, Activity::is_delete)
    }

    fn follow_removal(&mut self, service: Option<&Service>) {
        let since = self.activity.as_ref().map_or(SystemTime::UNIX_EPOCH, Activity::began);
        self.finding.status = Status::of_removal(service, since);
        let goes_on = self.finding.status.phase() != Phase::Done && self.is_resource_at_work();
        self.due_at = goes_on.then(Instant::now);
    }

    fn miss(&mut self, now: SystemTime) {
        let began = self.activity.as_ref().map(Activity::began);
        if (1..MISSES).contains(&self.misses) {
            self.postpone("waiting for ECS to show the service");
            self.is_partial = true;
        } else if self.has_resource_failed() {
            self.finding.note("ECS no longer shows the service, so its evidence is gone.");
            let phase = if self.finding.has_failed() { Phase::Failed } else { Phase::Unknown };
            self.conclude(self.finding.status.restated(phase, "not found"));
        } else if self.is_resource_at_work() || began.is_some_and(|began| now < began + LONGEST_LAG)
        {
            self.postpone("waiting for ECS to show the service");
        } else {
            self.conclude(Status::new(Phase::Failed, "The service no longer exists."));
        }
    }

    fn postpone(&mut self, progress: &str) {
        self.finding.status = self.finding.status.restated(Phase::Underway, progress);
        self.due_at = Some(Instant::now());
    }

    fn conclude(&mut self, status: Status) {
        (self.finding.status, self.due_at) = (status, None);
    }

    fn abstain(&mut self, why: String) {
        self.caveat = Some(why);
        self.conclude(Status::new(Phase::Unknown, "not judged"));
    }

    async fn follow(
        &mut self,
        ecs: &Ecs,
        policy: &Policy,
        at: &ServiceRef,
        service: Service,
    ) -> Result<()> {
        let controller = service.deployment_controller().map(|it| it.r#type());
        if let Some(other) = controller.filter(|it| **it != DeploymentControllerType::Ecs) {
            self.abstain(format!(
                "A service with the {other} deployment controller is not judged."
            ));
            return Ok(());
        }
        let is_steady =
            matches!(service.deployments(), [it] if it.rollout_state() != Some(&InProgress));
        self.steady_since = is_steady.then(|| self.steady_since.unwrap_or(ecs.now()));
        if is_steady && self.finding.deployment().is_none() {
            self.drop_spent_limits(&service, ecs.now());
        }
        self.caveat = self.standing_limits.is_none().then(|| NO_POLICY.to_owned());
        let subject = match &self.activity {
            Some(activity) => {
                self.search.of_activity(ecs, at, &service, activity, policy.is_about_today).await?
            }
            None => self.search.latest(ecs, at, &service).await?,
        };
        self.is_foreign = matches!(subject, Subject::Successor(_) | Subject::Overtaken(_));
        let is_succeeded = matches!(subject, Subject::Successor(_));
        self.finding.notes.retain(|note| note != SUCCEEDED);
        self.note_denied(self.search.denied());
        match subject {
            Subject::Own(rollout) | Subject::Successor(rollout) | Subject::Overtaken(rollout) => {
                if self.finding.deployment() != Some(rollout.id()) {
                    (self.state, self.lost_tasks) = (WatchState::default(), 0);
                    self.finding.deployment = Some(rollout.id().to_owned());
                    self.finding.status = Status::new(Phase::Unknown, "not read");
                }
                let status =
                    ecs.look(&self.watch(policy, at, rollout), service, &mut self.state).await?;
                self.take(status, ecs.now());
                if is_succeeded {
                    self.finding.note(SUCCEEDED);
                }
                if self.activity.is_some() && self.search.may_have_missed_one() {
                    self.caveat = Some(UNLISTED.to_owned());
                }
                self.read_log(ecs, policy.log_lines).await;
            }
            Subject::Finished => {
                self.conclude(Status::new(
                    Phase::Done,
                    "it succeeded, and another has followed it",
                ));
            }
            Subject::Unseen => self.postpone("waiting for ECS to show the change"),
            Subject::Absent if self.has_resource_failed() => {
                self.note_if_expired(ecs.now());
                self.conclude(
                    self.finding.status.restated(Phase::Unknown, "no deployment was found"),
                );
            }
            Subject::Absent => self.miss(ecs.now()),
        }
        Ok(())
    }

    fn watch(&self, policy: &Policy, at: &ServiceRef, rollout: Rollout) -> Watch {
        let replacement = match () {
            () if self.has_resource_failed() => Replacement::Rollback,
            () if self.is_foreign || !self.is_resource_at_work() => Replacement::Failure,
            () => Replacement::Undecided,
        };
        let watch = Watch::new(at.clone(), rollout).for_stack(replacement, policy.is_about_today);
        self.limits(policy).apply(watch)
    }

    /// Takes in the judge's verdict, and schedules the next look.
    fn take(&mut self, status: Status, now: SystemTime) {
        let status = status.after(&self.finding.status);
        let before = self.finding.status.running().min(status.desired());
        self.lost_tasks = self.lost_tasks.saturating_add(before.saturating_sub(status.running()));
        let blamed = |status: &Status| {
            status.problem().map(|it| (it.headline().to_owned(), it.container().map(str::to_owned)))
        };
        if blamed(&status) != blamed(&self.finding.status) {
            (self.finding.log_lines, self.log_reads) = (Vec::new(), 0);
        }
        if self.has_resource_failed() && status.problem().is_none() {
            self.note_if_expired(now);
        }
        self.note_denied(status.denied().iter().copied());
        let is_settled = match status.phase() {
            Phase::Failed => status.doubt().is_zero(),
            Phase::Done => true,
            _ => self.has_resource_failed() && !status.is_partial(),
        };
        self.is_partial = status.is_partial() || (status.phase() == Phase::Failed && !is_settled);
        let rest = self.is_resource_at_work().then_some(REST);
        let pause = if is_settled { rest } else { Some(Duration::ZERO) };
        (self.finding.status, self.due_at) = (status, pause.map(|pause| Instant::now() + pause));
    }

    fn note_denied(&mut self, actions: impl IntoIterator<Item = &'static str>) {
        for action in actions {
            let note = format!("{action} is denied, so the diagnosis may be incomplete.");
            if TASK_READS.contains(&action) {
                (self.caveat, self.is_denied) = (Some(note.clone()), true);
            }
            self.finding.note(note);
        }
    }

    fn note_if_expired(&mut self, now: SystemTime) {
        if self.activity.as_ref().is_some_and(|activity| now > activity.began + TASK_MEMORY) {
            self.finding.note(EXPIRED);
        }
    }

    /// Lines can arrive late, so an empty stream is read a few times more.
    async fn read_log(&mut self, ecs: &Ecs, count: usize) {
        let stream = self.finding.problem().and_then(Problem::log_stream);
        let is_wanted = count > 0 && self.finding.log_lines.is_empty();
        let may_try = self.log_reads < LOG_READS || self.finding.has_failed();
        let Some(stream) = stream.filter(|_| is_wanted && may_try) else { return };
        self.log_reads = self.log_reads.saturating_add(1);
        match ecs.tail(stream, count).await {
            Ok(lines) => self.finding.log_lines = lines,
            Err(error) if error.code() == Code::NotFound => {}
            Err(error) if error.code() == Code::AccessDenied => {
                self.finding.note("logs:GetLogEvents is denied, so there are no log lines.");
            }
            Err(error) => {
                self.finding.note(format!("The log could not be read: {}", error.message()))
            }
        }
    }

    /// The finding, with a note if it is out of date.
    pub(crate) fn report(&self) -> Finding {
        let mut finding = self.finding.clone();
        finding.status = finding.status.with_log(&finding.log_lines);
        self.caveat.iter().for_each(|note| finding.note(note));
        finding
    }
}
