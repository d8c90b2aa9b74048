//! CloudFormation's wire protocols: two for resources, told apart by the event, and one for hooks.

mod access;
pub(crate) mod custom;
pub(crate) mod hook;
pub(crate) mod registry;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_smithy_async::time::SharedTimeSource;
use tokio::time::Instant;

pub use self::access::{Access, Credentials};
use self::custom::{CustomEvent, WakeUp};
use self::registry::RegistryEvent;
use crate::engine::{Execution, Progress};
use crate::fields::Fields;
use crate::time::between;
use crate::{Code, Error, Result, secs};

/// An event that Lambda delivered.
pub enum Event {
    /// A registry handler request.
    Registry(Box<RegistryEvent>),
    /// A `Custom::` request, sent directly or through SNS.
    Custom(Box<CustomEvent>),
    /// A tick of a `Custom::` operation's own schedule.
    WakeUp(Box<WakeUp>),
}

impl Event {
    /// Reads an event. Whatever is wrong with one that can be answered is kept for that answer.
    pub fn parse(json: &str) -> Result<Self> {
        let mut fields = Fields::parse(json);
        let through_sns;
        if let Some(message) = fields.sns_message() {
            through_sns = message;
            fields = Fields::parse(&through_sns);
        }
        if fields.has(custom::FORMAT_KEY) {
            Ok(Self::WakeUp(Box::new(WakeUp::parse(json)?)))
        } else if fields.has("ResponseURL") {
            Ok(Self::Custom(Box::new(CustomEvent::parse(&fields))))
        } else if fields.has("action") {
            Ok(Self::Registry(Box::new(RegistryEvent::parse(&fields))))
        } else {
            Err(Error::new(
                Code::InvalidRequest,
                "The event is neither a registry request (it has no `action`) nor a custom resource \
                 request (it has no `ResponseURL`).",
            ))
        }
    }
}

/// The time that one Lambda invocation has.
pub struct Invocation {
    clock: SharedTimeSource,
    began: Instant,
    /// When the handler must stop, to leave time for storing or answering.
    work_ends: Instant,
    /// When everything must stop, to return before Lambda's timeout.
    ends: Instant,
    observer: Option<Observer>,
}

/// Sees progress messages, which the `Custom::` protocol has no way to send.
pub type Observer = Arc<dyn Fn(&str) + Send + Sync>;

impl Invocation {
    /// An invocation that begins now, and that Lambda ends after `time_left`.
    pub fn new(clock: SharedTimeSource, time_left: Duration) -> Self {
        let (began, time_left) = (Instant::now(), time_left.min(secs(3600)));
        let closing = (time_left / 4).min(secs(20));
        let timeout = began + time_left;
        Self {
            clock,
            began,
            work_ends: timeout - closing,
            ends: timeout - (closing / 4).min(secs(2)),
            observer: None,
        }
    }

    /// When everything must stop, to return before Lambda's timeout.
    pub fn ends(&self) -> Instant {
        self.ends
    }

    /// Shows `observer` the handler's progress.
    #[must_use]
    pub fn observed_by(self, observer: Option<Observer>) -> Self {
        Self { observer, ..self }
    }

    /// Advances `execution`, and shows the observer how it stands.
    async fn advance(&self, execution: &mut Execution, until: Instant) -> Progress {
        let progress = execution.advance(until).await;
        if let Some((observer, message)) = self.observer.as_ref().zip(execution.replay().progress())
        {
            observer(&message);
        }
        progress
    }

    fn now(&self) -> SystemTime {
        self.clock.now()
    }

    fn wall_time(&self, instant: Instant) -> SystemTime {
        self.now() + instant.saturating_duration_since(Instant::now())
    }

    fn instant(&self, time: SystemTime) -> Instant {
        Instant::now() + between(self.now(), time)
    }
}

fn log_outcome<T>(outcome: &Result<T>) {
    // The reason may quote a property's value, so it goes to the stack event alone.
    match outcome {
        Ok(_) => tracing::info!("operation succeeded"),
        Err(error) => {
            tracing::error!(code = %error.code(), aws_code = error.aws_code(), "operation failed")
        }
    }
}
