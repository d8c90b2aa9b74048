use crate::time::{Millis, NEVER, millis};
use std::time::Duration;

pub(crate) const CLOSEST_INSTANCE: &str = "7be41c0d52a94f6e8d3b1a2c9e5f7d40";

/// Why, and for how long, the scheduler cannot place tasks.
///
/// A blocked deployment launches nothing and leaves no stopped task. Its service gets an event
/// every minute. `RunTask` answers with a reason such as `RESOURCE:MEMORY` in its `failures`, or with
/// an `InvalidParameterException` where there are no instances at all.
///
/// ```
/// use stackhand_sim::{Ecs, Placement};
/// use std::time::Duration;
///
/// Ecs::new().block_placement(Placement::no_instances().until(Duration::from_secs(150)));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Placement {
    pub(crate) event: String,
    pub(crate) run: RunOutcome,
    pub(crate) until: Millis,
    pub(crate) repeats: bool,
}

/// What `RunTask` says while placement is blocked.
#[derive(Clone, Debug)]
pub(crate) enum RunOutcome {
    /// This reason, in the `failures` of a successful reply.
    Failure(String),
    /// An `InvalidParameterException` with this message.
    Refusal(String),
}

impl Placement {
    /// Blocks placement with an event of your own. `event` follows `(service NAME) `.
    pub fn new(event: &str) -> Self {
        let run = RunOutcome::Failure(event.to_owned());
        Self { event: event.to_owned(), run, until: NEVER, repeats: true }
    }

    /// The cluster has no container instances.
    pub fn no_instances() -> Self {
        Self::empty("cluster")
    }

    /// The capacity provider has no container instances.
    pub fn no_provider_instances() -> Self {
        Self::empty("capacity provider")
    }

    /// No instance has enough memory left.
    pub fn insufficient_memory() -> Self {
        Self::closest("has insufficient memory available", "RESOURCE:MEMORY")
    }

    /// No instance has enough CPU left.
    pub fn insufficient_cpu() -> Self {
        Self::closest("has insufficient CPU units available", "RESOURCE:CPU")
    }

    /// The task's host port is taken on every instance.
    pub fn port_in_use() -> Self {
        Self::closest("is already using a port required by your task", "RESOURCE:PORTS")
    }

    /// No instance has an attribute that the task requires.
    pub fn missing_attribute() -> Self {
        Self::closest("is missing an attribute required by your task", "ATTRIBUTE")
    }

    /// The account's Fargate vCPU quota is used up.
    pub fn vcpu_quota() -> Self {
        let reason = "You've reached the limit on the number of vCPUs you can run concurrently";
        let run = RunOutcome::Failure(reason.to_owned());
        Self { run, ..Self::new(&format!("was unable to place a task. Reason: {reason}.")) }
    }

    /// Ends the block at this time, counted from [`Ecs::new`](crate::Ecs::new).
    pub fn until(self, time: Duration) -> Self {
        Self { until: millis(time), ..self }
    }

    /// Reports the problem once per deployment, as ECS does when it suppresses repeats.
    pub fn one_event(self) -> Self {
        Self { repeats: false, ..self }
    }

    fn unmet(detail: &str) -> Self {
        Self::new(&format!(
            "was unable to place a task because no container instance met all of its \
             requirements. {detail}"
        ))
    }

    fn empty(owner: &str) -> Self {
        let message = format!("No Container Instances were found in your {owner}.");
        let unmet = Self::unmet(&format!("Reason: {message}"));
        Self { run: RunOutcome::Refusal(message), ..unmet }
    }

    fn closest(problem: &str, reason: &str) -> Self {
        let unmet = Self::unmet(&format!(
            "The closest matching (container-instance {CLOSEST_INSTANCE}) {problem}. \
             For more information, see the Troubleshooting section."
        ));
        Self { run: RunOutcome::Failure(reason.to_owned()), ..unmet }
    }
}
