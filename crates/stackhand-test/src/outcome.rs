//! How an operation ended.

use std::fmt;
use std::time::Duration;

use serde_json::Value;
use stackhand::Code;

use crate::platform::Answer;

/// How an operation ended, and what it took.
///
/// `Display` gives the status and reason, for an assertion's message. `Debug` leaves the reason out,
/// since it may quote a property.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/notes.rs"));
/// use serde_json::json;
/// use stackhand_test::{Protocol, Stack};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// # let (aws, _) = note_service();
/// let mut stack = Stack::new(Protocol::Registry, Notes::new, &aws).provider_logs();
/// let outcome = stack.create(json!({"Name": "a"})).await;
///
/// outcome.assert_succeeded();
/// assert_eq!((outcome.reason(), outcome.code(), outcome.id()), ("", None, Some("a")));
/// assert_eq!(outcome.attribute("Link"), Some("notes/a"));
/// assert_eq!(outcome.model(), &outcome.answer()["resourceModel"]);
/// assert_eq!(outcome.calls()[0], "events:CreateArchive");
/// assert_eq!(outcome.progress()[0].1, "the ink is drying");
/// assert_eq!((outcome.elapsed().as_secs(), outcome.invocations()), (5, 2));
/// assert!(outcome.largest_context() < 512 && outcome.largest_input() == 0);
/// assert_eq!(outcome.provider_logs(), outcome.logs());
/// assert!(stack.resume(&outcome.stored()[0]).await.succeeded());
/// # }
/// ```
#[derive(Clone, Default)]
pub struct Outcome {
    pub(crate) answer: Answer,
    pub(crate) cancelled: bool,
    pub(crate) model: Value,
    pub(crate) elapsed: Duration,
    pub(crate) progress: Vec<(Duration, String)>,
    pub(crate) calls: Vec<String>,
    pub(crate) logs: Vec<String>,
    pub(crate) provider_logs: Vec<String>,
    pub(crate) stored: Vec<Value>,
    pub(crate) largest_context: usize,
    pub(crate) largest_input: usize,
    pub(crate) invocations: usize,
}

impl Outcome {
    /// Whether the status was SUCCESS.
    pub fn succeeded(&self) -> bool {
        self.answer.succeeded
    }

    /// Whether CloudFormation stopped waiting first. See [`Stack::cancel_after`](crate::Stack::cancel_after).
    pub fn was_cancelled(&self) -> bool {
        self.cancelled
    }

    /// Requires a success.
    ///
    /// # Panics
    ///
    /// With the reason, if the operation failed.
    #[track_caller]
    pub fn assert_succeeded(&self) {
        assert!(self.succeeded(), "{self}");
    }

    /// Whether a delete is done. CloudFormation counts a delete of nothing as done.
    pub(crate) fn is_gone(&self) -> bool {
        self.succeeded() || self.code() == Some(Code::NotFound)
    }

    /// The reason that the stack event shows. It is empty after a success.
    pub fn reason(&self) -> &str {
        &self.answer.reason
    }

    /// A registry type's error code. The `Custom::` protocol has none.
    pub fn code(&self) -> Option<Code> {
        serde_json::from_value(self.answer.body["errorCode"].clone()).ok()
    }

    /// The physical id. A registry create that fails before `identify` has none, and a `Custom::`
    /// one has a marker.
    pub fn id(&self) -> Option<&str> {
        self.answer.id.as_deref()
    }

    /// What `Fn::GetAtt` gives, as text. For a list, see [`model`](Self::model).
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.answer.attributes.get(name)?.as_str()
    }

    /// A registry type's returned model, an array of them after a list, or a `Custom::` resource's
    /// attributes.
    pub fn model(&self) -> &Value {
        &self.model
    }

    /// The last progress event, or the uploaded response, as it was on the wire.
    pub fn answer(&self) -> &Value {
        &self.answer.body
    }

    /// The `statusMessage` of each of a hook's annotations. [`HookStack`](crate::HookStack) has an example.
    pub fn finding_messages(&self) -> Vec<&str> {
        let annotations = self.answer.body["annotations"].as_array().into_iter().flatten();
        annotations.filter_map(|annotation| annotation["statusMessage"].as_str()).collect()
    }

    /// The simulated time until the answer.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// Each new progress message and its time. CloudFormation shows only a registry type's.
    pub fn progress(&self) -> &[(Duration, String)] {
        &self.progress
    }

    /// Every request in order, as `service:Operation`, the framework's own included.
    pub fn calls(&self) -> &[String] {
        &self.calls
    }

    /// The function's log, as lines of JSON.
    pub fn logs(&self) -> &[String] {
        &self.logs
    }

    /// The lines that reached the provider's log group. See [`Stack::provider_logs`](crate::Stack::provider_logs).
    pub fn provider_logs(&self) -> &[String] {
        &self.provider_logs
    }

    /// Each state from which the operation could have been resumed: a registry request with its
    /// callback context and without credentials, or a wake-up input with the table's `rows`. Keep some
    /// as fixtures for [`Stack::resume`](crate::Stack::resume).
    pub fn stored(&self) -> &[Value] {
        &self.stored
    }

    /// The bytes of the largest callback context, or for a `Custom::` resource the largest journal.
    pub fn largest_context(&self) -> usize {
        self.largest_context
    }

    /// The characters of the largest wake-up input. Without a table it holds the whole request, and a
    /// rule takes 8,192.
    pub fn largest_input(&self) -> usize {
        self.largest_input
    }

    /// How often the function was invoked.
    pub fn invocations(&self) -> usize {
        self.invocations
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.elapsed.as_secs();
        match (self.succeeded(), self.code()) {
            _ if self.cancelled => write!(f, "cancelled after {seconds} s"),
            (true, _) => write!(f, "SUCCESS after {seconds} s"),
            (false, Some(code)) => {
                write!(f, "FAILED ({code}) after {seconds} s: {}", self.reason())
            }
            (false, None) => write!(f, "FAILED after {seconds} s: {}", self.reason()),
        }
    }
}

impl fmt::Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outcome")
            .field("succeeded", &self.succeeded())
            .field("code", &self.code())
            .field("elapsed", &self.elapsed)
            .finish_non_exhaustive()
    }
}
