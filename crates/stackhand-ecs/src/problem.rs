//! What is wrong with a deployment: as data, and in the words of a stack event.

use std::fmt;

use aws_sdk_ecs::types::{Task, TaskDefinition};
use stackhand::{Code, Error, plain_text};

use crate::cause::{self, Cause, EXIT, Effect, READ_LOGS};
use crate::logs::LogStream;
use crate::names::short_name;
use crate::quote::{brief, truncate, truncate_to_keywords};

/// A reason is stored during a rollback, where the whole context may take 1,024 bytes.
pub(crate) const REASON_BYTES: usize = 400;
/// A log group's or a stream's name gets this much of it.
const LOG_NAME_BYTES: usize = 100;
const EXPIRED: &str = "The evidence has expired, since ECS forgets stopped tasks after an hour. \
    Read the containers' logs from that time, or deploy again.";

/// What is wrong with a deployment. All of its texts are [plain](stackhand::plain_text).
///
/// `Display` gives the cause, ECS's words, the facts and the next step in about 400 bytes. Only ECS's
/// words are shortened for that. [`Watch::look`](crate::Watch::look) has an example.
#[derive(Clone)]
pub struct Problem {
    headline: String,
    /// The row of a table that it comes from, if any.
    cause: Option<&'static Cause>,
    quote: String,
    container: Option<String>,
    port: Option<String>,
    exit_code: Option<i32>,
    task: Option<String>,
    facts: Vec<String>,
    log_stream: Option<LogStream>,
    next_step: &'static str,
    /// What the container's log points to.
    log_advice: Option<&'static str>,
}

impl Problem {
    /// The cause, such as `Out of memory`.
    pub fn headline(&self) -> &str {
        &self.headline
    }

    /// ECS's own words for it, without their wrappers and boilerplate.
    pub fn ecs_words(&self) -> Option<&str> {
        Some(self.quote.as_str()).filter(|quote| !quote.is_empty())
    }

    /// The container to blame.
    pub fn container(&self) -> Option<&str> {
        self.container.as_deref()
    }

    /// Its exit code, unless ECS itself ended it.
    pub fn exit_code(&self) -> Option<i32> {
        self.exit_code
    }

    /// The id of one task that shows the problem.
    pub fn task(&self) -> Option<&str> {
        self.task.as_deref()
    }

    /// Where the blamed container's output is.
    pub fn log_stream(&self) -> Option<&LogStream> {
        self.log_stream.as_ref()
    }

    /// Further facts, such as `3 tasks failed (2 allowed)`.
    pub fn facts(&self) -> Vec<String> {
        self.port.iter().map(|port| format!("port {port}")).chain(self.facts.clone()).collect()
    }

    /// What to do about it.
    pub fn next_step(&self) -> String {
        let step = match self.log_stream.as_ref().filter(|_| self.next_step == READ_LOGS) {
            Some(stream) => {
                let [group, name] = [stream.group(), stream.name()]
                    .map(|it| truncate(&plain_text(it), LOG_NAME_BYTES));
                format!("{}: group {group}, stream {name}.", READ_LOGS.trim_end_matches('.'))
            }
            None => self.next_step.to_owned(),
        };
        self.log_advice.map(|advice| format!("{advice} ")).unwrap_or_default() + &step
    }

    /// Opens the next step with what these lines from the [log](Self::log_stream) call for, if anything.
    #[must_use]
    pub fn with_log(self, lines: &[String]) -> Self {
        Self { log_advice: cause::log_advice(lines), ..self }
    }

    pub(crate) fn new(headline: impl Into<String>, next_step: &'static str) -> Self {
        Self {
            headline: headline.into(),
            cause: None,
            quote: String::new(),
            container: None,
            port: None,
            exit_code: None,
            task: None,
            facts: Vec::new(),
            log_stream: None,
            next_step,
            log_advice: None,
        }
    }

    pub(crate) fn of(cause: &'static Cause) -> Self {
        Self { cause: Some(cause), ..Self::new(cause.headline, cause.next_step) }
    }

    pub(crate) fn effect(&self) -> Option<Effect> {
        self.cause.map(|cause| cause.effect)
    }

    /// Whether no retry can succeed, as with a missing image.
    pub(crate) fn is_fatal(&self) -> bool {
        self.effect() == Some(Effect::Fatal)
    }

    /// The cause in a word or two.
    pub(crate) fn label(&self) -> &'static str {
        self.cause.map_or("", |cause| cause.label)
    }

    /// The label with the exit code, for a progress message.
    pub(crate) fn summary(&self) -> String {
        match self.exit_code {
            Some(code) if self.label() == EXIT => format!("exit {code}"),
            _ => self.label().to_owned(),
        }
    }

    /// ECS reports an exit before it reports whose it was.
    pub(crate) fn lacks_exit_code(&self) -> bool {
        self.label() == EXIT && self.exit_code.is_none()
    }

    pub(crate) fn quoting(self, text: &str) -> Self {
        Self { quote: plain_text(text).trim_end_matches('.').to_owned(), ..self }
    }

    pub(crate) fn in_task(self, task: &Task) -> Self {
        Self { task: Some(brief(task.task_arn().map_or("unknown", short_name))), ..self }
    }

    pub(crate) fn in_container(self, name: Option<&str>, exit_code: Option<i32>) -> Self {
        Self { container: name.map(plain_text), exit_code, ..self }
    }

    pub(crate) fn on_port(self, port: Option<String>) -> Self {
        Self { port, ..self }
    }

    /// Adds the log stream of the blamed container, if the task definition is at hand.
    pub(crate) fn with_log_stream(self, task: &Task, definition: Option<&TaskDefinition>) -> Self {
        let container = self.container().zip(definition);
        Self { log_stream: container.and_then(|(name, it)| LogStream::of(task, name, it)), ..self }
    }

    pub(crate) fn fact(mut self, fact: impl AsRef<str>) -> Self {
        self.facts.push(plain_text(fact.as_ref()));
        self
    }

    pub(crate) fn after(mut self, opening: &str) -> Self {
        self.headline.insert_str(0, opening);
        self
    }

    pub(crate) fn with_expired_evidence(self) -> Self {
        Self { next_step: EXPIRED, ..self }
    }

    pub(crate) fn error(&self) -> Error {
        Error::new(Code::NotStabilized, self.to_string())
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = [
            self.container.as_deref().map(|name| format!("container {}", brief(name))),
            self.port.as_ref().map(|port| format!("port {port}")),
            self.exit_code.map(|code| format!("exit code {code}")),
            self.task.as_ref().map(|id| format!("task {id}")),
        ];
        let facts: Vec<_> = place.into_iter().flatten().chain(self.facts.clone()).collect();
        let colon = if facts.is_empty() { "" } else { ": " };
        let ending = format!("{colon}{}. {}", facts.join(", "), self.next_step());
        let room = REASON_BYTES.saturating_sub(self.headline.len() + ending.len() + " ()".len());
        let keywords = self.cause.and_then(|cause| cause.when.last().copied()).unwrap_or_default();
        match truncate_to_keywords(&self.quote, keywords, room) {
            quote if quote.is_empty() => write!(f, "{}{ending}", self.headline),
            quote => write!(f, "{} ({quote}){ending}", self.headline),
        }
    }
}

/// ECS's words are left out, since they quote images and secrets' names.
impl fmt::Debug for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Problem").field("headline", &self.headline).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_quote_gives_way() {
        let text = Problem::new("Cause", "Do this.")
            .quoting(&format!("start {} \"the\"\n end.", "é".repeat(900)))
            .fact("container web")
            .fact("3 tasks failed")
            .to_string();
        assert!(text.replace('é', r"\u00e9").len() <= REASON_BYTES, "{text}");
        assert!(text.starts_with("Cause (start "), "{text}");
        assert!(text.ends_with("\"the\" end): container web, 3 tasks failed. Do this."), "{text}");
    }

    #[test]
    fn quotes_count_as_they_are_stored() {
        let text = Problem::new("Cause", "Do this.").quoting(&r#""\"#.repeat(400)).to_string();
        let stored = serde_json::to_string(&serde_json::to_string(&text).unwrap()).unwrap();
        assert!(stored.len() <= REASON_BYTES + r#""\"\"""#.len(), "{stored}");
    }
}
