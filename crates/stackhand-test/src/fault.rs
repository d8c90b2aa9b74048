//! Things that go wrong between a handler and AWS.

use std::time::Duration;

use crate::Call;

/// Something that goes wrong, given to [`Stack::fault`](crate::Stack::fault).
///
/// An `operation` is named as `"CreateService"` or `"ecs:CreateService"`. The response upload is
/// `"cloudformation:PutResponse"`. A REST request is named as `"POST /hooks"`, where `*` stands for
/// one segment of the path. The framework's own calls meet faults too: those of a `Custom::` resource
/// include `GetItem` and `PutItem` on its table.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/notes.rs"));
/// use serde_json::json;
/// use stackhand::secs;
/// use stackhand_test::{Fault, Protocol, Stack};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// # let (aws, _) = note_service();
/// let bad_day = [
///     Fault::throttle(4),
///     Fault::crash_after("CreateArchive"),
///     Fault::lose_answer("PutTargets"),
///     Fault::hang("PutRule").times(1),
///     Fault::fail("DeleteRule", 500, "InternalFailure").times(3),
///     Fault::fail("PutItem", 500, "InternalServerError").after(1).times(2),
///     Fault::duplicate_after(secs(20)),
///     Fault::response_errors(2),
/// ];
/// let mut stack = bad_day.into_iter().fold(Stack::new(Protocol::Custom, Notes::new, &aws), Stack::fault);
/// stack.create(json!({"Name": "a"})).await.assert_succeeded();
/// stack.assert_faults_struck();
///
/// let refused = stack.fault(Fault::deny("DeleteArchive")).delete().await;
/// assert!(refused.reason().starts_with("AccessDeniedException"));
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Fault {
    target: Target,
    effect: Effect,
    /// How many of the target's calls pass first.
    spared: usize,
    /// How many it has yet to strike.
    times: usize,
    has_struck: bool,
}

#[derive(Clone, Debug)]
enum Target {
    Named(String),
    /// The call with this index among all of the stack's.
    Numbered(usize),
    /// This many of every ten AWS calls.
    InTen(usize),
    /// No call, but each `Custom::` request, this long after it.
    Requests(Duration),
}

fn is_route(operation: &str) -> bool {
    operation
        .split_once(" /")
        .is_some_and(|(method, _)| method.chars().all(|c| c.is_ascii_uppercase()))
}

fn fits_route(route: &str, call: &Call) -> bool {
    let (wanted, sent) = (route.split('/'), call.operation.split('/'));
    wanted.clone().count() == sent.clone().count()
        && wanted.zip(sent).all(|(a, b)| a == b || a == "*")
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Effect {
    Crash,
    LoseAnswer,
    Duplicate,
    Hang,
    Stale(Duration),
    Refuse { status: u16, code: String },
}

impl Fault {
    fn on(operation: &str, effect: Effect, times: usize) -> Self {
        let name = operation.rsplit(':').next().unwrap_or(operation);
        assert!(
            is_route(operation)
                || (name.starts_with(char::is_uppercase)
                    && name.chars().all(char::is_alphanumeric)),
            "name the operation as AWS does, such as CreateService, or as \"POST /hooks\", and not {operation:?}"
        );
        Self::new(Target::Named(operation.to_owned()), effect, times)
    }

    pub(crate) fn at(index: usize, effect: Effect) -> Self {
        Self::new(Target::Numbered(index), effect, 1)
    }

    fn new(target: Target, effect: Effect, times: usize) -> Self {
        Self { target, effect, spared: 0, times, has_struck: false }
    }

    /// What this does to the stack's call with this index.
    pub(crate) fn strike(&mut self, index: usize, call: &Call) -> Option<Effect> {
        let is_picked = match &self.target {
            Target::Named(name) => *name == call.name() || fits_route(name, call),
            Target::Numbered(number) => *number == index,
            Target::InTen(share) => (index + 1) % 10 < *share && !call.access_key.is_empty(),
            Target::Requests(_) => false,
        };
        if !is_picked || self.times == 0 {
            return None;
        }
        if self.spared > 0 {
            self.spared -= 1;
            return None;
        }
        (self.times, self.has_struck) = (self.times - 1, true);
        Some(self.effect.clone())
    }

    pub(crate) fn duplicate_delay(&self) -> Option<Duration> {
        if let Target::Requests(delay) = self.target { Some(delay) } else { None }
    }

    pub(crate) fn unmet_operation(&self) -> Option<&str> {
        match &self.target {
            Target::Named(name) if !self.has_struck => Some(name),
            _ => None,
        }
    }

    /// Whether the fault can make even a sound function answer twice.
    pub(crate) fn may_repeat(&self) -> bool {
        matches!(self.effect, Effect::Crash | Effect::LoseAnswer | Effect::Duplicate)
    }

    /// The process dies once the first such call has taken effect.
    pub fn crash_after(operation: &str) -> Self {
        Self::on(operation, Effect::Crash, 1)
    }

    /// The first such call takes effect, but its answer never arrives.
    pub fn lose_answer(operation: &str) -> Self {
        Self::on(operation, Effect::LoseAnswer, 1)
    }

    /// Every such call hangs, with no effect.
    pub fn hang(operation: &str) -> Self {
        Self::on(operation, Effect::Hang, usize::MAX)
    }

    /// Every such read gets the answer that the same request had `lag` ago, or else its first answer.
    /// Only a request that this stack has sent before can be stale.
    ///
    /// # Panics
    ///
    /// Unless the operation's name starts with `Describe`, `Get`, `List` or `GET`.
    pub fn stale(operation: &str, lag: Duration) -> Self {
        let name = operation.rsplit(':').next().unwrap_or(operation);
        assert!(
            crate::scripted::is_read(name) || operation.starts_with("GET /"),
            "only a read can be stale, and not {operation:?}"
        );
        Self::on(operation, Effect::Stale(lag), usize::MAX)
    }

    /// Every such call is refused for lack of permission.
    pub fn deny(operation: &str) -> Self {
        Self::fail(operation, if is_route(operation) { 403 } else { 400 }, "AccessDeniedException")
    }

    /// Every such call is refused with this HTTP status and AWS error code.
    pub fn fail(operation: &str, status: u16, code: &str) -> Self {
        Self::on(operation, Effect::Refuse { status, code: code.to_owned() }, usize::MAX)
    }

    /// The first `count` response uploads are refused with HTTP 503.
    pub fn response_errors(count: usize) -> Self {
        Self::fail("cloudformation:PutResponse", 503, "SlowDown").times(count)
    }

    /// Of every ten AWS calls, this many in a row are throttled.
    pub fn throttle(in_ten: usize) -> Self {
        let effect = Effect::Refuse { status: 400, code: "ThrottlingException".to_owned() };
        Self::new(Target::InTen(in_ten), effect, usize::MAX)
    }

    /// Every `Custom::` request is delivered a second time, this long after the first.
    pub fn duplicate_after(delay: Duration) -> Self {
        Self::new(Target::Requests(delay), Effect::Duplicate, usize::MAX)
    }

    /// Makes a fault that names an operation strike this many of its calls.
    ///
    /// # Panics
    ///
    /// For any other fault.
    #[must_use]
    pub fn times(self, count: usize) -> Self {
        Self { times: count, ..self.counted() }
    }

    /// Makes a fault that names an operation let this many of its calls pass first.
    ///
    /// # Panics
    ///
    /// For any other fault.
    #[must_use]
    pub fn after(self, count: usize) -> Self {
        Self { spared: count, ..self.counted() }
    }

    fn counted(self) -> Self {
        let is_named = matches!(self.target, Target::Named(_));
        assert!(is_named, "only a fault that names an operation can be counted");
        self
    }
}
