//! Serves a [`stackhand::Resource`] on AWS Lambda, as a registry type and as a `Custom::` resource.
//! [`run_hook`] serves a hook.
//!
//! ```no_run
//! # use stackhand::{New, Op, Resource, Result};
//! # struct Widgets;
//! # impl Resource for Widgets {
//! #     type Model = ();
//! #     const SCHEMA: &'static str = "{}";
//! #     async fn create(&self, _: Op<New>, _: ()) -> Result<()> { Ok(()) }
//! #     async fn update(&self, _: Op, _: Option<()>, _: ()) -> Result<()> { Ok(()) }
//! #     async fn delete(&self, _: Op, _: Option<()>) -> Result<()> { Ok(()) }
//! # }
//! use stackhand_lambda::SdkConfig;
//!
//! impl Widgets {
//!     fn new(aws: &SdkConfig) -> Self {
//!         // Build SDK clients from `aws`, which has this event's credentials.
//!         Self
//!     }
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     stackhand_lambda::run(Widgets::new)
//! }
//! ```
//!
//! # Environment
//!
//! | Variable | Effect |
//! |---|---|
//! | `AWS_ENDPOINT_URL`, `AWS_ENDPOINT_URL_<SERVICE>` | Redirect AWS calls, and allow a plain HTTP response or payload URL |
//! | `AWS_LAMBDA_LOG_LEVEL` | `ERROR` to `TRACE`; `INFO` if unset |
//! | `STACKHAND_TABLE` | The DynamoDB table that remembers `Custom::` requests, or `none`. Unset, they are refused |
//! | `STACKHAND_WAKE_UP_ENDPOINT` | Sends the framework's own calls to EventBridge, DynamoDB and CloudFormation there, and allows a plain HTTP response URL. `stackhand invoke` sets it |
//! | `STACKHAND_SCHEDULER_ROLE_ARN` | Wakes new `Custom::` operations with EventBridge Scheduler, which assumes this role to invoke the function |
//!
//! # Features
//!
//! - `scheduler`: the EventBridge Scheduler back end, for more operations at once than the quota of
//!   rules allows.
//! - `metrics`: the registry's standard handler metrics.

#[cfg(panic = "abort")]
compile_error!(
    "stackhand turns a handler's panic into a FAILED answer, so panics must unwind. Add \
     `panic = \"unwind\"` under [profile.release] in Cargo.toml; `cargo lambda build` aborts by default."
);

mod aws;
mod echo;
mod function;
mod hook;
mod http;
mod logs;
#[cfg(feature = "metrics")]
mod metrics;
mod presigned;
mod provider_logs;
mod rules;
mod runtime;
#[cfg(feature = "scheduler")]
mod scheduler;
mod stack_events;
mod table;
mod types;

use std::convert::Infallible;
use std::fmt::Display;
use std::process::ExitCode;

/// The AWS configuration that a handler builds its SDK clients from. Its `Debug` output shows the
/// access key's id.
pub use aws_types::SdkConfig;
use stackhand::Resource;
use stackhand::hook::Hook;

pub use crate::http::{Http, HttpAnswer, HttpCall};
pub use crate::types::Types;

/// What `stackhand-test` builds on. It may change in any release.
#[doc(hidden)]
pub mod host {
    pub use crate::function::{Delivery, Function, Settings};
    pub use crate::logs::{Sink, subscriber};
}

/// Serves events until Lambda stops the process. The [crate's front page](crate) has an example.
///
/// `make` builds the handler for one event. Its configuration has that event's region and
/// credentials: the caller's for a registry type, and the function's role for a `Custom::` resource.
/// All events share one connection pool.
///
/// It starts a single-threaded Tokio runtime, so call it from a plain `main`. It also installs the
/// global `tracing` subscriber and the panic hook; a subscriber installed earlier stays, and then no
/// logs reach the provider's log group.
pub fn run<R, F>(make: F) -> ExitCode
where
    R: Resource,
    F: Fn(&SdkConfig) -> R + Send + Sync + 'static,
{
    run_after(async { Ok::<_, Infallible>(make) })
}

/// Like [`run`], after start-up work that can fail.
///
/// A process that exits at start-up leaves a `Custom::` resource waiting for an hour. If `start_up`
/// fails, panics or takes more than 8 seconds, this serves events all the same, and answers FAILED
/// with the cause.
///
/// ```no_run
/// # use stackhand::{New, Op, Resource, Result};
/// # struct Widgets { table: String }
/// # impl Resource for Widgets {
/// #     type Model = ();
/// #     const SCHEMA: &'static str = "{}";
/// #     async fn create(&self, _: Op<New>, _: ()) -> Result<()> { Ok(()) }
/// #     async fn update(&self, _: Op, _: Option<()>, _: ()) -> Result<()> { Ok(()) }
/// #     async fn delete(&self, _: Op, _: Option<()>) -> Result<()> { Ok(()) }
/// # }
/// use stackhand_lambda::SdkConfig;
///
/// fn main() -> std::process::ExitCode {
///     stackhand_lambda::run_after(async {
///         let table = std::env::var("TABLE").map_err(|_| "TABLE is not set")?;
///         Ok::<_, &str>(move |_: &SdkConfig| Widgets { table: table.clone() })
///     })
/// }
/// ```
pub fn run_after<R, F, E>(start_up: impl Future<Output = Result<F, E>>) -> ExitCode
where
    R: Resource,
    F: Fn(&SdkConfig) -> R + Send + Sync + 'static,
    E: Display,
{
    runtime::serve(async |aws, settings| function::Function::start(start_up, aws, settings).await)
}

impl Types {
    /// Serves events as [`run`] does.
    pub fn run(self) -> ExitCode {
        runtime::serve(async |aws, settings| function::Function::of_types(self, &aws, settings))
    }
}

/// Serves a hook's events until Lambda stops the process, as a Lambda hook and as a registry hook.
///
/// `make` builds the hook for one event. Its configuration has the function's role in a Lambda hook,
/// and only the request's credentials in a registry hook, where it is not confirmed that they come in
/// a readable form. Everything else is as for [`run`].
///
/// ```no_run
/// use stackhand::hook::{Finding, Hook, Target};
/// use stackhand::{Op, Result};
///
/// struct Freeze;
///
/// impl Hook for Freeze {
///     async fn check(&self, _: Op, _: Target) -> Result<Vec<Finding>> {
///         Ok(vec![Finding::new("Freeze", "Changes are frozen", "Deploy after the audit")])
///     }
/// }
///
/// fn main() -> std::process::ExitCode {
///     stackhand_lambda::run_hook(|_| Freeze)
/// }
/// ```
pub fn run_hook<H, F>(make: F) -> ExitCode
where
    H: Hook,
    F: Fn(&SdkConfig) -> H + Send + Sync + 'static,
{
    runtime::serve(async |aws, settings| function::Function::of_hook(make, &aws, settings))
}
