//! Verdicts and failure causes for ECS deployments.
//!
//! ECS retries a bad deployment for ever, and its stock waiter passes a finished rollback. This
//! crate follows one deployment by its id and says whether it is done, still going, or failed and
//! why.
//!
//! - [`Rollout`] is the small record of a deployment that a handler stores.
//! - [`Watch`] polls it, under a policy, as one step of a handler. Outside a handler, each of its
//!   [looks](Watch::look) gives a [`Status`], with the [`Problem`] as data.
//! - [`Problem::of_unproven_task`] judges a task that is meant to end, such as a migration.
//! - [`explain_refusal`], [`tags`] and [`wire`] serve any handler of an ECS resource.
//!
//! ```
//! use aws_sdk_ecs::Client;
//! use stackhand::{Op, Result, secs};
//! use stackhand_ecs::{Rollout, ServiceRef, Watch};
//!
//! async fn until_done(op: &Op, ecs: &Client, rollout: Rollout) -> Result<()> {
//!     let watch = Watch::new(ServiceRef::new("main", "web"), rollout).soak(secs(60));
//!     watch.wait(op, "steady", ecs, |_| true).await
//! }
//! ```

mod blame;
mod cause;
mod diagnosis;
mod done;
mod events;
mod failures;
mod fetch;
mod history;
mod judge;
#[cfg(test)]
mod literal;
mod logs;
mod names;
mod pending;
mod policy;
mod problem;
mod quote;
mod refusal;
mod rollout;
mod service_ref;
mod snapshot;
mod standalone;
mod state;
mod status;
pub mod tags;
mod time;
mod watch;
pub mod wire;

pub use blame::containers_of;
// For `stackhand-wait`. It may change in any release.
#[doc(hidden)]
pub use history::History;
pub use logs::LogStream;
pub use names::{generated_names, is_valid_name, short_name};
#[doc(hidden)]
pub use policy::Replacement;
pub use policy::bake_time;
pub use problem::Problem;
pub use refusal::explain_refusal;
pub use rollout::{Rollout, Standing, primary};
pub use service_ref::ServiceRef;
pub use state::WatchState;
pub use status::{Phase, Status};
pub use time::{LONGEST_LAG, SECOND_READ, may_be_new};
pub use watch::Watch;
