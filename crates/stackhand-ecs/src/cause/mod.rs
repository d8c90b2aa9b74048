//! Matches ECS's free text against the tables of known causes.

mod log_lines;
mod service_events;
mod stopped_tasks;
#[cfg(test)]
mod tests;

use log_lines::LOG_CAUSES;
pub(crate) use service_events::{EMPTY_DAEMON, UNKNOWN_EVENT, UNREGISTERED};
use service_events::{EVENT_CAUSES, NO_LAUNCH};
pub(crate) use stopped_tasks::{
    AGENT, BLAMELESS, DEPENDENCY, EXIT, FOREIGN_IMAGE, HOUSEKEEPING, IMAGE_DENIED, IMAGE_PULL,
    NOT_READY, NOT_STARTING, PROVISIONING, READ_LOGS, SCALE_IN, TARGET_HEALTH, TASK_CAUSES,
    UNKNOWN_STOP,
};

/// One row of a table. The first row that matches wins, so the specific come before the general.
#[derive(Debug, PartialEq)]
pub(crate) struct Cause {
    /// A word or two for progress messages.
    pub(crate) label: &'static str,
    /// Opens the reason.
    pub(crate) headline: &'static str,
    pub(crate) effect: Effect,
    /// Lower-case fragments. The text must hold one from every group.
    pub(crate) when: &'static [&'static [&'static str]],
    pub(crate) next_step: &'static str,
}

impl Cause {
    /// Whether the cause says only that some container failed, so that it matters which one.
    pub(crate) fn blames_container(&self) -> bool {
        [EXIT, DEPENDENCY.label, UNKNOWN_STOP.label, "container unhealthy"].contains(&self.label)
    }
}

/// What a cause means for the verdict.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effect {
    /// Cannot heal: fails at first sight unless the user set an allowance.
    Fatal,
    /// Counts against the allowance.
    Counted,
    /// Usually heals: counts only after the first three minutes, unless the user set an allowance.
    Healing,
    /// Gets the capacity timeout: more instances would not help.
    Blocking,
    /// Gets the capacity timeout, or the whole timeout under managed scaling.
    Capacity,
    /// Only explains a timeout.
    Noted,
}

/// How ECS says that the account may run no more.
pub(crate) const OVER_QUOTA: &[&str] =
    &["reached the limit", "above your limit", "limitexceeded", "account is currently blocked"];
pub(crate) const RAISE_QUOTA: &str = "Ask for more in Service Quotas, or stop other tasks. If a new account is far below its quota, ask AWS Support to lift its hold.";

/// The families of a task's stop reason.
const TASK_ERRORS: &[&str] =
    &["cannotpull", "cannotstart", "cannotcreate", "resourceinitializationerror"];
/// Names both secrets and registries, whichever of them failed.
const AMBIGUOUS_WRAPPER: &str = "unable to pull secrets or registry auth";

pub(crate) fn classify(table: &'static [Cause], text: &str) -> Option<&'static Cause> {
    let wording = wording(text);
    table.iter().find(|cause| matches(&wording, cause.when))
}

/// Fargate also reports a task's own failure as one of placement, so the innermost cause decides.
pub(crate) fn classify_event(text: &str) -> Option<&'static Cause> {
    let wording = wording(text);
    let is_about_task = mentions(&wording, TASK_ERRORS) && !mentions(&wording, NO_LAUNCH);
    let of_task = is_about_task.then(|| classify(TASK_CAUSES, text)).flatten();
    of_task.or_else(|| classify(EVENT_CAUSES, text))
}

/// The cause and the next step that the newest telling line of a container's log shows.
pub(crate) fn log_advice(lines: &[String]) -> Option<&'static str> {
    let mut newest_first = lines.iter().rev().map(|line| wording(line));
    let known = |line: String| LOG_CAUSES.iter().find(|cause| matches(&line, cause.when));
    newest_first.find_map(known).map(|cause| cause.advice)
}

fn matches(wording: &str, groups: &[&[&str]]) -> bool {
    groups.iter().all(|group| mentions(wording, group))
}

pub(crate) fn mentions(wording: &str, fragments: &[&str]) -> bool {
    fragments.iter().any(|fragment| wording.contains(fragment))
}

/// ECS's own words, in lower case. ARNs, URLs and image names are dropped, since a user may call a
/// repository `access-denied` or a secret `ssm`.
pub(crate) fn wording(text: &str) -> String {
    let lower = text.to_lowercase().replace(AMBIGUOUS_WRAPPER, "");
    let is_name = |word: &str| word != "i/o" && (word.contains('/') || word.contains("arn:"));
    lower.split_whitespace().filter(|word| !is_name(word)).collect::<Vec<_>>().join(" ")
}
