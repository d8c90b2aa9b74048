//! What the judge finds, as data.

use std::fmt;
use std::time::Duration;

use crate::problem::Problem;

/// How far a rollout has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// It may still succeed.
    #[default]
    Underway,
    /// It is complete, and its tasks have soaked.
    Done,
    /// It has failed.
    Failed,
    /// Another deployment has taken its place, or the service is deleted, and it had not failed.
    Replaced,
    /// It is not judged.
    Unknown,
}

/// The verdict of one look at a rollout. [`Watch::look`](crate::Watch::look) has an example.
#[derive(Clone, Default)]
pub struct Status {
    pub(crate) phase: Phase,
    pub(crate) running: u32,
    pub(crate) desired: u32,
    pub(crate) failed: u32,
    pub(crate) progress: String,
    pub(crate) problem: Option<Problem>,
    pub(crate) doubt: Duration,
    pub(crate) look_in: Option<Duration>,
    pub(crate) is_partial: bool,
    pub(crate) denied: Vec<&'static str>,
    pub(crate) calls: u32,
}

impl Status {
    /// A status with no counts and no problem.
    #[doc(hidden)]
    pub fn new(phase: Phase, progress: impl Into<String>) -> Self {
        Self { phase, progress: progress.into(), ..Self::default() }
    }

    /// Keeps the problem of an `earlier` look, since not every look reads the stopped tasks again.
    #[doc(hidden)]
    #[must_use]
    pub fn after(self, earlier: &Self) -> Self {
        let stands = self.phase != Phase::Done && self.failed > 0;
        Self {
            problem: self.problem.or_else(|| earlier.problem.clone().filter(|_| stands)),
            ..self
        }
    }

    /// As [`Problem::with_log`].
    #[doc(hidden)]
    #[must_use]
    pub fn with_log(self, lines: &[String]) -> Self {
        Self { problem: self.problem.map(|problem| problem.with_log(lines)), ..self }
    }

    /// The same evidence, for a service that can no longer be judged.
    #[doc(hidden)]
    #[must_use]
    pub fn restated(&self, phase: Phase, progress: &str) -> Self {
        let Self { running, desired, failed, .. } = *self;
        Self {
            running,
            desired,
            failed,
            problem: self.problem.clone(),
            ..Self::new(phase, progress)
        }
    }

    /// How far the rollout has come.
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// The rollout's tasks that run.
    pub fn running(&self) -> u32 {
        self.running
    }

    /// The service's desired count.
    pub fn desired(&self) -> u32 {
        self.desired
    }

    /// The rollout's tasks that have failed.
    pub fn failed_tasks(&self) -> u32 {
        self.failed
    }

    /// One line with the counts and what is awaited. It quotes nothing from outside.
    pub fn progress(&self) -> &str {
        &self.progress
    }

    /// Why the rollout has ended. While it is under way, what holds it up, if that is known.
    pub fn problem(&self) -> Option<&Problem> {
        self.problem.as_ref()
    }

    /// How long further looks must agree before this is acted on, since one read may be stale.
    pub fn doubt(&self) -> Duration {
        self.doubt
    }

    /// Whether a list of tasks was too long for one look, so that the next may find more.
    #[doc(hidden)]
    pub fn is_partial(&self) -> bool {
        self.is_partial
    }

    /// The IAM actions that this look was denied, such as `ecs:ListTasks`.
    #[doc(hidden)]
    pub fn denied(&self) -> &[&'static str] {
        &self.denied
    }

    /// How many calls this look made, for callers that share a rate limit among many.
    #[doc(hidden)]
    pub fn calls(&self) -> u32 {
        self.calls
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Status");
        debug.field("phase", &self.phase).field("progress", &self.progress).finish_non_exhaustive()
    }
}
