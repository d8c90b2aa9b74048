//! Follows one ECS service through one resource's activity, with the judge of `stackhand-ecs`.

use std::time::{Duration, SystemTime};

use aws_sdk_ecs::types::{DeploymentControllerType, DeploymentRolloutState, Service};
use stackhand::{Code, Error, Result, mins, secs};
use stackhand_ecs::{Phase, Problem, Rollout, ServiceRef, Status, Watch, WatchState, bake_time};
use tokio::time::Instant;

use crate::address::Address;
use crate::ecs::Ecs;
use crate::subject::{Search, Subject};
use crate::{Activity, Finding};

/// The pause between looks at a deployment that has its verdict, while its resource is still at work.
const REST: Duration = secs(30);
/// How long ECS may take to show a service.
const APPEARANCE: Duration = mins(5);
/// ECS forgets a stopped task after about this long.
const TASK_MEMORY: Duration = mins(60);
/// Without these, a crash cannot be seen.
const TASK_READS: [&str; 2] = ["ecs:ListTasks", "ecs:DescribeTasks"];
/// One read that misses a service may be stale.
const MISSES: u8 = 3;
const UNLISTED: &str = "ecs:ListServiceDeployments is denied, so a deployment that ECS has rolled back would not show.";
const LOG_READS: u8 = 4;
const EXPIRED: &str = "The evidence has expired, since ECS forgets stopped tasks after an hour.";
const SUCCEEDED: &str =
    "Someone else's deployment has taken the place of the stack's, and is judged in its stead.";

/// What deployments are judged by. Whatever is `None` is the judge's default.
#[derive(Clone, Debug, Default)]
pub(crate) struct Policy {
    pub(crate) soak: Option<Duration>,
    pub(crate) allowance: Option<u32>,
    pub(crate) capacity_timeout: Option<Duration>,
    pub(crate) log_lines: usize,
    pub(crate) timeout: Option<Duration>,
    /// Whether the service's state matters now, and not how the operation's own deployment went.
    pub(crate) is_about_today: bool,
}

impl Policy {
    fn watch(&self, at: &ServiceRef, rollout: &Rollout, service: &Service) -> Watch {
        let ours = service.deployments().iter().find(|it| it.id() == Some(rollout.id()));
        let is_rolling_out =
            ours.and_then(|it| it.rollout_state()) == Some(&DeploymentRolloutState::InProgress);
        let bake = service.deployment_configuration().map_or(Duration::ZERO, bake_time);
        let limit = self.timeout.unwrap_or(Watch::DEFAULT_TIMEOUT + bake);
        let timeout = if is_rolling_out { limit } else { Duration::MAX };
        let watch = Watch::new(at.clone(), rollout.clone()).as_onlooker().timeout(timeout);
        let watch = self.soak.into_iter().fold(watch, Watch::soak);
        let watch = self.allowance.into_iter().fold(watch, Watch::allowance);
        self.capacity_timeout.into_iter().fold(watch, Watch::capacity_timeout)
    }
}

pub(crate) struct Follower {
    /// `None` for a service that was asked about by name.
    pub(crate) activity: Option<Activity>,
    pub(crate) address: Address,
    pub(crate) finding: Finding,
    /// `None` once no further look can change the finding.
    pub(crate) due_at: Option<Instant>,
    /// The read that failed last time, so that the finding is out of date or incomplete.
    pub(crate) blindness: Option<String>,
    /// Whether it is described by itself, since a batch is denied as a whole.
    pub(crate) goes_alone: bool,
    /// Whether the deployment that is judged is someone else's.
    pub(crate) is_foreign: bool,
    /// Whether it takes another look, to get through a long list or to confirm this one.
    pub(crate) is_partial: bool,
    /// How many looks in a row have not found the service.
    pub(crate) misses: u8,
    /// Whether a failure has been seen for long enough to be acted on.
    is_confirmed: bool,
    failed_at: Option<Instant>,
    search: Search,
    state: WatchState,
    log_reads: u8,
}

impl Follower {
    pub(crate) fn new(path: &str, address: Address, activity: Option<Activity>) -> Self {
        let mut finding = Finding::new(path, activity.as_ref().is_some_and(Activity::is_rollback));
        if let Address::Known(service) = &address {
            finding.service = Some(service.clone());
        }
        Self {
            activity,
            address,
            finding,
            due_at: Some(Instant::now()),
            blindness: None,
            goes_alone: false,
            is_foreign: false,
            is_partial: false,
            misses: 0,
            is_confirmed: false,
            failed_at: None,
            search: Search::default(),
            state: WatchState::default(),
            log_reads: 0,
        }
    }

    /// Takes in the resource's latest events.
    pub(crate) fn update(&mut self, activity: &Activity) {
        if self.activity.as_ref().is_some_and(|known| known.ended != activity.ended) {
            self.search.outdate();
            self.due_at = self.due_at.map(|_| Instant::now());
        }
        self.activity = Some(activity.clone());
    }

    pub(crate) fn has_failed_for_certain(&self) -> bool {
        self.finding.has_failed() && self.is_confirmed
    }

    fn is_resource_at_work(&self) -> bool {
        self.activity.as_ref().is_some_and(Activity::is_unfinished)
    }

    fn has_resource_failed(&self) -> bool {
        self.activity.as_ref().is_some_and(Activity::has_failed)
    }

    /// Takes in a read that failed. Only one that may pass is tried again.
    pub(crate) fn suffer(&mut self, action: &str, error: &Error) {
        self.is_confirmed = false;
        self.blindness = Some(match error.code() {
            Code::AccessDenied => format!("{action} is denied, so the service cannot be judged."),
            _ => format!("ECS could not be read: {}", error.message()),
        });
        self.due_at = error.is_retryable().then(Instant::now);
    }

    /// Judges what DescribeServices has just given, which is `None` for a missing service.
    pub(crate) async fn look(
        &mut self,
        ecs: &mut Ecs,
        policy: &Policy,
        service: Option<Service>,
    ) -> Result<()> {
        self.misses = if service.is_none() { self.misses.saturating_add(1) } else { 0 };
        (self.blindness, self.is_partial) = (None, false);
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
        let Some(service) = service.filter(|it| it.status() != Some("INACTIVE")) else {
            return self.conclude(Some(Phase::Done), "deleted");
        };
        let since = self.activity.as_ref().map_or(SystemTime::UNIX_EPOCH, Activity::began);
        self.finding.problem = Problem::in_events(service, since);
        self.finding.running = service.running_count().unsigned_abs();
        self.finding.progress =
            format!("{} still running, waiting for the delete", self.finding.running);
        self.finding.phase = Some(Phase::Underway);
        self.due_at = self.is_resource_at_work().then(Instant::now);
    }

    fn miss(&mut self, now: SystemTime) {
        let began = self.activity.as_ref().map(Activity::began);
        if (1..MISSES).contains(&self.misses) {
            self.postpone("waiting for ECS to show the service");
            self.is_partial = true;
        } else if self.has_resource_failed() {
            self.finding.note("ECS no longer shows the service, so its evidence is gone.");
            self.conclude(self.finding.phase.filter(|it| *it == Phase::Failed), "not found");
        } else if self.is_resource_at_work() || began.is_some_and(|began| now < began + APPEARANCE)
        {
            self.postpone("waiting for ECS to show the service");
        } else {
            self.finding.problem = None;
            self.conclude(Some(Phase::Failed), "The service no longer exists.");
        }
    }

    fn postpone(&mut self, progress: &str) {
        (self.finding.phase, self.finding.progress) = (Some(Phase::Underway), progress.to_owned());
        self.due_at = Some(Instant::now());
    }

    fn conclude(&mut self, phase: Option<Phase>, progress: &str) {
        (self.finding.phase, self.finding.progress) = (phase, progress.to_owned());
        (self.is_confirmed, self.due_at) = (true, None);
    }

    async fn follow(
        &mut self,
        ecs: &mut Ecs,
        policy: &Policy,
        at: &ServiceRef,
        service: Service,
    ) -> Result<()> {
        let controller = service.deployment_controller().map(|it| it.r#type());
        if let Some(other) = controller.filter(|it| **it != DeploymentControllerType::Ecs) {
            self.finding
                .note(format!("A service with the {other} deployment controller is not judged."));
            self.conclude(None, "not judged");
            return Ok(());
        }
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
                    (self.state, self.failed_at) = (WatchState::default(), None);
                    (self.finding.deployment, self.finding.problem) =
                        (Some(rollout.id().to_owned()), None);
                }
                let status = ecs
                    .look(&policy.watch(at, &rollout, &service), service, &mut self.state)
                    .await?;
                self.take(&status, ecs.now());
                if is_succeeded {
                    self.finding.note(SUCCEEDED);
                }
                if self.activity.is_some() && self.search.may_have_missed_one() {
                    self.blindness = Some(UNLISTED.to_owned());
                }
                self.read_log(ecs, policy.log_lines).await;
            }
            Subject::Finished => {
                self.finding.problem = None;
                self.conclude(Some(Phase::Done), "it succeeded, and another has followed it");
            }
            Subject::Unseen => self.postpone("waiting for ECS to show the change"),
            Subject::Absent if self.has_resource_failed() => {
                self.note_if_expired(ecs.now());
                self.conclude(None, "no deployment was found");
            }
            Subject::Absent => self.miss(ecs.now()),
        }
        Ok(())
    }

    fn take(&mut self, status: &Status, now: SystemTime) {
        let (mut phase, mut problem) = (status.phase(), status.problem().cloned());
        if phase == Phase::Replaced && self.has_resource_failed() {
            // It was the stack's own rollback that replaced it.
            problem = problem.filter(|problem| !problem.is_outside_change());
        } else if phase == Phase::Replaced && (self.is_foreign || !self.is_resource_at_work()) {
            phase = Phase::Failed;
        }
        // Not every look reads the stopped tasks again.
        if problem.is_none() && phase != Phase::Done && status.failed_tasks() > 0 {
            problem = self.finding.problem.clone();
        }
        let blamed = |problem: Option<&Problem>| {
            problem.map(|it| (it.headline().to_owned(), it.container().map(str::to_owned)))
        };
        if blamed(problem.as_ref()) != blamed(self.finding.problem()) {
            (self.finding.log_lines, self.log_reads) = (Vec::new(), 0);
        }
        let finding = &mut self.finding;
        (finding.running, finding.desired, finding.failed) =
            (status.running(), status.desired(), status.failed_tasks());
        finding.progress = match phase {
            Phase::Underway | Phase::Done => status.progress().to_owned(),
            _ => format!(
                "{} of its {} tasks running, {} failed",
                finding.running, finding.desired, finding.failed
            ),
        };
        (finding.phase, finding.problem) = (Some(phase), problem);
        if self.has_resource_failed() && self.finding.problem.is_none() {
            self.note_if_expired(now);
        }
        self.note_denied(status.denied().iter().copied());
        self.schedule(status, phase);
    }

    fn schedule(&mut self, status: &Status, phase: Phase) {
        let now = Instant::now();
        self.failed_at = (phase == Phase::Failed).then(|| self.failed_at.unwrap_or(now));
        self.is_confirmed = self.failed_at.is_some_and(|at| now - at >= status.doubt());
        self.is_partial = status.is_partial();
        let is_settled = match phase {
            Phase::Failed => self.is_confirmed,
            Phase::Done => true,
            _ => self.has_resource_failed() && !self.is_partial,
        };
        self.is_partial |= phase == Phase::Failed && !self.is_confirmed;
        self.due_at =
            if is_settled { self.is_resource_at_work().then(|| now + REST) } else { Some(now) };
    }

    fn note_denied(&mut self, actions: impl IntoIterator<Item = &'static str>) {
        for action in actions {
            let note = format!("{action} is denied, so the diagnosis may be incomplete.");
            if TASK_READS.contains(&action) {
                self.blindness = Some(note.clone());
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
        finding.problem = finding.problem.map(|it| it.with_log(&finding.log_lines));
        self.blindness.iter().for_each(|note| finding.note(note));
        finding
    }
}
