//! A check that is about to run, and its settings.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};

use aws_types::SdkConfig;
use serde_json::Value;
use stackhand::Resource;
use stackhand::host::Definition;

use crate::{Protocol, Stack};

/// One of the three checks. Await it as it is, or change its settings first.
///
/// It runs on both protocols. A resource without a schema is checked as a `Custom::` one without `read`.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/notes.rs"));
/// use serde_json::json;
/// use stackhand_test::{Protocol, check_contract};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// # let (aws, _) = note_service();
/// let (create, update) = (json!({"Name": "a", "Text": "old"}), json!({"Name": "a", "Text": "new"}));
/// let check = check_contract(Notes::new, &aws, create, update);
/// check.protocol(Protocol::Registry).type_configuration(json!({})).await;
/// # }
/// ```
#[must_use = "a check runs only when it is awaited"]
pub struct Suite<F> {
    checks: Arc<Mutex<Checks>>,
    run: Pin<Box<F>>,
}

/// A resource, with the settings of its check. It is not generic, so that checks compile only once.
#[derive(Clone)]
pub(super) struct Checks {
    new_stack: Arc<NewStack>,
    pub(super) has_wake_ups: bool,
    pub(super) protocols: Vec<Protocol>,
    pub(super) has_read: bool,
    pub(super) delete_removes: bool,
    type_configuration: Value,
}

type NewStack = dyn Fn(Protocol, &SdkConfig) -> Stack + Send + Sync;

impl Checks {
    pub(super) fn stack(&self, protocol: Protocol, aws: &SdkConfig) -> Stack {
        (self.new_stack)(protocol, aws).type_configuration(self.type_configuration.clone())
    }
}

/// Defers `run` until the settings are final.
pub(super) fn suite<R: Resource, Run: Future<Output = ()>>(
    make: impl Fn(&SdkConfig) -> R + Clone + Send + Sync + 'static,
    run: impl FnOnce(Checks) -> Run,
) -> Suite<impl Future<Output = ()>> {
    let has_schema = !Definition::of::<R>().is_schemaless();
    let checks = Arc::new(Mutex::new(Checks {
        new_stack: Arc::new(move |protocol, aws| Stack::new(protocol, make.clone(), aws)),
        has_wake_ups: R::WAKE_UPS,
        protocols: Protocol::all().filter(|it| has_schema || *it == Protocol::Custom).collect(),
        has_read: has_schema,
        delete_removes: true,
        type_configuration: Value::Null,
    }));
    let shared = checks.clone();
    let run = Box::pin(async move {
        let checks = shared.lock().unwrap_or_else(PoisonError::into_inner).clone();
        run(checks).await;
    });
    Suite { checks, run }
}

impl<F> Suite<F> {
    fn with(self, change: impl FnOnce(&mut Checks)) -> Self {
        change(&mut self.checks.lock().unwrap_or_else(PoisonError::into_inner));
        self
    }

    /// Checks on this protocol alone.
    pub fn protocol(self, protocol: Protocol) -> Self {
        self.with(|checks| checks.protocols = vec![protocol])
    }

    /// Sets the registry type's configuration. A `Custom::` resource gets none.
    pub fn type_configuration(self, type_configuration: Value) -> Self {
        self.with(|checks| checks.type_configuration = type_configuration)
    }

    /// Leaves out the parts of the contract that read the resource.
    pub fn without_read(self) -> Self {
        self.with(|checks| checks.has_read = false)
    }

    /// Accepts a delete that undoes nothing, as after a migration or with a property that retains.
    pub fn retaining(self) -> Self {
        self.with(|checks| checks.delete_removes = false)
    }
}

impl<F: Future<Output = ()>> Future for Suite<F> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.run.as_mut().poll(context)
    }
}

impl<F> fmt::Debug for Suite<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Suite").finish_non_exhaustive()
    }
}
