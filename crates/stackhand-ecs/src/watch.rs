//! Follows one rollout: as a handler's step, or look by look.

use std::fmt;
use std::time::{Duration, SystemTime};

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::Service;
use stackhand::{Check, Op, Result, mins, secs};

use crate::fetch;
use crate::policy::{Policy, Replacement};
use crate::rollout::Rollout;
use crate::service_ref::ServiceRef;
use crate::snapshot::Snapshot;
use crate::state::WatchState;
use crate::status::{Phase, Status};
use crate::time::millis;

const POLL_INTERVAL: Duration = secs(5);
/// A watch times out by itself, with the evidence. The step's own limit comes this much later, for
/// when ECS cannot be read at all. It lets a census of the largest service end.
const BACKSTOP: Duration = mins(2);

/// Follows one [`Rollout`] to its verdict.
///
/// It is done when it is primary and complete, runs the desired number of tasks, has no older
/// deployment beside it, and its tasks have soaked. It fails, with the cause, when too many of its
/// tasks fail, when tasks cannot be placed, when ECS or someone else ends it, or at the timeout.
///
/// ```
/// use std::time::SystemTime;
/// use aws_sdk_ecs::types::{Deployment, Service};
/// use stackhand::{mins, secs};
/// use stackhand_ecs::{Rollout, ServiceRef, Watch};
///
/// let primary = Deployment::builder().id("ecs-svc/1").status("PRIMARY").build();
/// let now = SystemTime::now();
/// let rollout = Rollout::of_create(&Service::builder().deployments(primary).build(), now)?;
///
/// let strict = Watch::new(ServiceRef::new("main", "web"), rollout)
///     .allowance(0)
///     .soak(secs(120))
///     .timeout(mins(10));
/// # Ok::<(), stackhand::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Watch {
    pub(crate) service: ServiceRef,
    pub(crate) rollout: Rollout,
    pub(crate) policy: Policy,
    keeps_log_stream: bool,
    prefix: &'static str,
}

/// The policy is left out, since it comes from properties.
impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("rollout", &self.rollout).finish_non_exhaustive()
    }
}

impl Watch {
    /// The timeout, unless another is set: 30 minutes.
    pub const DEFAULT_TIMEOUT: Duration = Policy::DEFAULT_TIMEOUT;

    /// The soak, unless another is set: 60 seconds.
    pub const DEFAULT_SOAK: Duration = Policy::DEFAULT_SOAK;

    /// A watch with the default policy.
    pub fn new(service: ServiceRef, rollout: Rollout) -> Self {
        Self {
            service,
            policy: Policy::new(rollout.since),
            rollout,
            keeps_log_stream: false,
            prefix: "",
        }
    }

    /// Fails the rollout once more than this many of its tasks have failed, whatever the cause.
    ///
    /// By default 2 may fail, or a tenth of the desired count if that is more, and a replacement
    /// must be among them. A cause that cannot heal then fails at first sight, and one that usually
    /// heals does not count for three minutes.
    pub fn allowance(mut self, failures: u32) -> Self {
        self.policy.allowance = Some(failures);
        self
    }

    /// How long tasks must have run, counted from their start. The default is 60 s. After a crash
    /// they must also outlast that task, unless this is zero.
    pub fn soak(mut self, soak: Duration) -> Self {
        self.policy.soak = soak;
        self
    }

    /// How long tasks may stay unplaced when no capacity provider scales for them. The default is
    /// 5 minutes. Zero also accepts a daemon that has no instance to run on.
    pub fn capacity_timeout(mut self, timeout: Duration) -> Self {
        self.policy.capacity_timeout = timeout;
        self
    }

    /// Bounds the whole wait.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.policy.timeout = Some(timeout);
        self
    }

    /// When the timeout began to run. The default is the start of the rollout.
    pub fn started_at(mut self, start: SystemTime) -> Self {
        self.policy.started = millis(start);
        self
    }

    /// Opens every progress message with this text, such as `"Rolling back: "`.
    pub fn prefix(mut self, prefix: &'static str) -> Self {
        self.prefix = prefix;
        self
    }

    /// Has a failure of [`wait`](Self::wait) carry the blamed container's log stream, for
    /// [`LogStream::append_tail`](crate::LogStream::append_tail).
    pub fn keep_log_stream(mut self) -> Self {
        self.keeps_log_stream = true;
        self
    }

    /// Judges a rollout that someone else began, perhaps long ago. What happened before the first
    /// look counts, failures that are over do not, and a denied read costs only its own part. Only
    /// an incomplete rollout times out, and unless a timeout is set, only while nothing advances.
    pub fn as_onlooker(mut self) -> Self {
        self.policy.is_onlooker = true;
        self
    }

    /// As an onlooker that knows the stack. It is for `stackhand-wait`, and may change in any release.
    #[doc(hidden)]
    pub fn for_stack(mut self, replacement: Replacement, looks_once: bool) -> Self {
        (self.policy.replacement, self.policy.looks_once) = (replacement, looks_once);
        self.as_onlooker()
    }

    /// Polls the rollout to its verdict every 5 s, as the step `name`, at under three calls a poll
    /// on average. `shows_change` is as for [`Rollout::standing`], but a change that no read has
    /// shown yet is awaited for up to five minutes.
    pub async fn wait(
        &self,
        op: &Op,
        name: &'static str,
        ecs: &Client,
        shows_change: impl Fn(&Service) -> bool + Send + Sync,
    ) -> Result<()> {
        let request = op.request();
        let poll = async |mut state: WatchState| {
            let service = self.service.describe(ecs).await?;
            let shows_change = self.rollout.is_new() || service.as_ref().is_some_and(&shows_change);
            let now = millis(request.now());
            let snapshot = Snapshot { now, service, shows_change, ..Snapshot::default() };
            let status = fetch::look(ecs, self, snapshot, &mut state).await?;
            Ok(self.check(status).keep(state))
        };
        let wait = op.stabilize_with(name, poll).every(POLL_INTERVAL);
        wait.timeout(self.policy.timeout().saturating_add(BACKSTOP)).await
    }

    /// Judges the rollout once. `service` is what DescribeServices has just given, so that many can be
    /// read in one call, and `None` if it is missing. Whatever else the verdict needs is read here,
    /// in at most 45 calls.
    ///
    /// ```
    /// use stackhand_ecs::{Phase, Rollout, ServiceRef, Watch, WatchState};
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)]
    /// # async fn main() -> stackhand::Result<()> {
    /// # let account = stackhand_sim::Ecs::new();
    /// # account.add_cluster("main");
    /// # account.script("web:1", [stackhand_sim::Fate::crash()]);
    /// # let ecs = aws_sdk_ecs::Client::new(&account.config());
    /// # let clock = account.config().time_source().unwrap();
    /// let create = ecs.create_service().cluster("main").service_name("web").desired_count(2);
    /// let created = create.task_definition("web:1").send().await?.service.unwrap();
    /// let web = ServiceRef::new("main", "web");
    /// let watch = Watch::new(web.clone(), Rollout::of_create(&created, clock.now())?).as_onlooker();
    ///
    /// tokio::time::sleep(stackhand::mins(3)).await;
    /// let mut state = WatchState::default();
    /// let status = watch.look(&ecs, web.describe(&ecs).await?, clock.now(), &mut state).await?;
    /// assert_eq!((status.phase(), status.failed_tasks()), (Phase::Failed, 4));
    /// let problem = status.problem().unwrap();
    /// assert_eq!((problem.container(), problem.exit_code()), (Some("web"), Some(1)));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// A failed read, which says nothing of the deployment. `state` is then as it was.
    pub async fn look(
        &self,
        ecs: &Client,
        service: Option<Service>,
        now: SystemTime,
        state: &mut WatchState,
    ) -> Result<Status> {
        let snapshot =
            Snapshot { now: millis(now), service, shows_change: true, ..Snapshot::default() };
        fetch::look(ecs, self, snapshot, state).await
    }

    fn check(&self, status: Status) -> Check<(), WatchState> {
        match (status.phase, status.problem) {
            (Phase::Done, _) => Check::ready(()),
            (Phase::Underway, _) | (_, None) => {
                let check = Check::pending(format!("{}{}", self.prefix, status.progress));
                check.poll_in(status.look_in.unwrap_or(POLL_INTERVAL))
            }
            (_, Some(problem)) => {
                let stream = problem.log_stream().filter(|_| self.keeps_log_stream);
                Check::failed(problem.error().with_detail(stream)).confirmed_for(status.doubt)
            }
        }
    }
}
