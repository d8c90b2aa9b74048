//! What to wait for, and how strictly.

use std::time::{Duration, SystemTime};

use aws_types::SdkConfig;
use stackhand::mins;

use crate::inquiry::Inquiry;
use crate::policy::{Policy, Strictness};
use crate::polling::Polling;
use crate::stack::Selection;
use crate::{Error, News, Operation, Outcome};

/// A wait for one operation on one stack.
///
/// ```
/// use std::time::Duration;
/// use stackhand_wait::{Operation, Wait};
///
/// let wait = Wait::new("shop", Operation::Create)
///     .token("build-1234")
///     .timeout(Duration::from_secs(900));
///
/// // Whatever runs now, stopped as soon as one task has failed.
/// let guard = Wait::latest("shop").cancel_on_failure().allowance(0);
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `follow` is awaited"]
pub struct Wait {
    pub(crate) selection: Selection,
    pub(crate) policy: Policy,
}

impl Wait {
    /// Waits for the latest operation of this kind on the stack with this name or id.
    pub fn new(stack: impl Into<String>, operation: Operation) -> Self {
        let mut wait = Self::latest(stack);
        wait.selection.operation = Some(operation);
        wait
    }

    /// Waits for the operation that is running, or else judges the latest, whatever its kind.
    pub fn latest(stack: impl Into<String>) -> Self {
        let policy = Policy { timeout: mins(60), ..Policy::default() };
        Self { selection: Selection::latest(stack), policy }
    }

    /// Waits for the operation with this client request token, and not for the latest.
    ///
    /// Without a token, an operation that CloudFormation has not recorded yet cannot be told from
    /// the one before it.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.selection.token = Some(token.into());
        self
    }

    /// Passes over operations that began before `time`. If there is no other, the verdict is
    /// [`Unchanged`](crate::Verdict::Unchanged).
    pub fn since(mut self, time: SystemTime) -> Self {
        self.selection.since = Some(time);
        self
    }

    /// How long the stack may lie at rest before the operation begins. The default is a minute, or
    /// with [`since`](Self::since), no time at all.
    pub fn start_within(mut self, time: Duration) -> Self {
        self.selection.start_within = Some(time);
        self
    }

    /// Gives up after this long. The default is an hour; zero looks once.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.policy.timeout = timeout;
        self
    }

    /// Makes the deployments count: the wait fails as soon as one has, and
    /// succeeds only when all are done and soaked.
    pub fn strict(mut self) -> Self {
        self.policy.strictness = self.policy.strictness.max(Strictness::Strict);
        self
    }

    /// Like [`strict`](Self::strict), but a failed deployment cancels the root stack's update, and the
    /// rollback is followed. Where that cannot be done, a [note](Outcome::notes) says why.
    pub fn cancel_on_failure(mut self) -> Self {
        self.policy.strictness = Strictness::Cancelling;
        self
    }

    /// As [`Watch::soak`](stackhand_ecs::Watch::soak), for each service.
    pub fn soak(mut self, soak: Duration) -> Self {
        self.policy.limits.soak = Some(soak);
        self
    }

    /// As [`Watch::allowance`](stackhand_ecs::Watch::allowance), for each service.
    pub fn allowance(mut self, failures: u32) -> Self {
        self.policy.limits.allowance = Some(failures);
        self
    }

    /// As [`Watch::capacity_timeout`](stackhand_ecs::Watch::capacity_timeout), for each service.
    pub fn capacity_timeout(mut self, timeout: Duration) -> Self {
        self.policy.limits.capacity_timeout = Some(timeout);
        self
    }

    /// How long a rollout may stay incomplete before it counts as failed. By default it may stand still
    /// for 30 minutes and its bake time, and an hour more while old tasks drain.
    pub fn deployment_timeout(mut self, timeout: Duration) -> Self {
        self.policy.limits.timeout = Some(timeout);
        self
    }

    /// Shows this many lines of a container's or a function's log. The default is none, as logs can hold secrets.
    pub fn log_lines(mut self, count: usize) -> Self {
        self.policy.log_lines = count;
        self
    }

    /// Polls until there is a verdict, following the operation's ECS services through nested stacks.
    /// `on_news` hears of each thing once.
    ///
    /// # Errors
    ///
    /// When the stack or the operation does not exist, or CloudFormation refuses or stays
    /// unreachable. Throttling only slows the wait down. Trouble with ECS is a [note](Outcome::notes),
    /// and makes a strict wait [`Unverified`](crate::Verdict::Unverified).
    pub async fn follow(
        &self,
        config: &SdkConfig,
        on_news: impl FnMut(News<'_>),
    ) -> Result<Outcome, Error> {
        let inquiry = Inquiry::new(config, &self.selection, &self.policy);
        Polling::new(inquiry, &self.policy, on_news).run().await
    }
}
