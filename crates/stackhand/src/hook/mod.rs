//! CloudFormation Hooks: what a [`Hook`] is shown, and what it answers.

mod change;
mod finding;
mod maybe_known;
pub(crate) mod properties;
mod target;
mod template;

pub use self::change::{Action, RemovalPolicy, ResourceChange};
pub use self::finding::{Finding, Severity};
pub use self::maybe_known::MaybeKnown;
pub use self::target::{Target, TargetKind};
use crate::{Op, Result};

/// A check that CloudFormation runs before it provisions. `stackhand_lambda::run_hook` serves it as a
/// Lambda hook and as a registry hook.
///
/// ```
/// use stackhand::hook::MaybeKnown::{self, Known};
/// use stackhand::hook::{Finding, Hook, Target};
/// use stackhand::{Op, Result};
///
/// #[derive(serde::Deserialize)]
/// #[serde(rename_all = "PascalCase")]
/// struct Volume {
///     encrypted: Option<MaybeKnown<bool>>,
/// }
///
/// struct Encrypted;
///
/// impl Hook for Encrypted {
///     async fn check(&self, _: Op, target: Target) -> Result<Vec<Finding>> {
///         let mut findings = Vec::new();
///         for change in target.changes().iter().filter(|it| it.type_name() == "AWS::EC2::Volume") {
///             let Some(volume) = change.properties::<Volume>()? else { continue };
///             if volume.encrypted != Some(Known(true)) {
///                 let finding = Finding::new("Encryption", "may be unencrypted", "Set Encrypted to true");
///                 findings.push(finding.about(change));
///             }
///         }
///         Ok(findings)
///     }
/// }
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// # use stackhand_test::{HookChange, HookProtocol, HookStack, no_aws};
/// # let mut stack = HookStack::new(HookProtocol::Lambda, |_| Encrypted, &no_aws());
/// # let volume = HookChange::create("Data", "AWS::EC2::Volume", serde_json::json!({"Size": 8}));
/// # assert_eq!(stack.resource(&volume).await.reason(), "Data: may be unencrypted. Set Encrypted to true.");
/// # }
/// ```
///
/// # Guarantees
///
/// - CloudFormation gets one valid answer in each invocation, and a verdict before it gives up.
/// - An error, a panic, a time-out or an unreadable target is `InternalFailure` with the cause, and
///   never a pass.
/// - Logs hold no payload URL, credentials or findings.
///
/// # Assumptions
///
/// - As with a [`Resource`](crate::Resource), `check` runs again from its first line in each invocation,
///   so it reads the outside world only in the steps of its [`Op`].
///
/// # Caveats
///
/// All steps together have about a minute. A [`checkpoint`](Op::checkpoint) is no safer than a call,
/// since storing it would use up one of a hook's few invocations.
pub trait Hook: Send + Sync + 'static {
    /// The hook schema, as JSON. A Lambda hook can do without.
    const SCHEMA: &'static str = "{}";

    /// Returns what is wrong with `target`. No finding is a pass.
    ///
    /// [`Op::id`] names the target: a logical id, a stack or a change set. A registry hook's
    /// configuration is [`Request::type_configuration`](crate::Request::type_configuration), and a
    /// Lambda hook's is empty.
    fn check(&self, op: Op, target: Target) -> impl Future<Output = Result<Vec<Finding>>> + Send;
}
