//! Causes and findings, for a person to read.

use std::time::Duration;

use stackhand::plain_text;
use stackhand_wait::{Activity, Cause, Explanation, Finding, Phase};

use crate::terminal::{BAD, BUSY, FAINT, GOOD, Terminal, UNDOING, wrap};

const WIDTH: usize = 96;

/// Such as `45 s`, `12 min 5 s` or `3 h 20 min`.
pub(crate) fn span(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds @ ..172_800 => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{} days", seconds / 86_400),
    }
}

pub(crate) fn name(finding: &Finding) -> String {
    format!("{}{}", finding.path(), if finding.is_rollback() { " (rollback)" } else { "" })
}

pub(crate) fn status(activity: &Activity) -> String {
    plain_text(&format!("{} {}", activity.path(), activity.event().status()))
}

/// The root cause, or else the first service's problem.
pub(crate) fn leading(causes: &[Cause], findings: &[Finding]) -> Option<String> {
    let of_service = || Some(findings.iter().find_map(Finding::problem)?.to_string());
    causes.first().map(ToString::to_string).or_else(of_service)
}

pub(crate) fn print_note(out: &mut Terminal, note: &str) {
    out.line(format_args!("{UNDOING}note:{UNDOING:#} {}", plain_text(note)));
}

/// The bar keeps a line from being read as the start of anything.
pub(crate) fn print_log(out: &mut Terminal, lines: &[String]) {
    for line in lines {
        out.line(format_args!("  {FAINT}|{FAINT:#} {line}"));
    }
}

/// A pipeline's log is kept and shared, so its readers are told what stands between them and a secret.
pub(crate) fn warn_of_logs(findings: &[Finding], explanations: &[Explanation]) {
    let is_ci = ["CI", "GITHUB_ACTIONS", "CODEBUILD_BUILD_ID", "TF_BUILD", "JENKINS_URL"]
        .iter()
        .any(|name| std::env::var_os(name).is_some());
    let has_lines = findings.iter().any(|it| !it.log_lines().is_empty())
        || explanations.iter().any(Explanation::quotes_log);
    if is_ci && has_lines {
        let note = "Log lines were masked by pattern, which can miss a secret. Leave them out with --log-lines 0.";
        print_note(&mut Terminal::stderr(), note);
    }
}

pub(crate) fn print_field(out: &mut Terminal, label: &str, text: &str) {
    for (index, line) in wrap(text, WIDTH - 14).iter().enumerate() {
        out.line(format_args!("  {:12}{line}", if index == 0 { label } else { "" }));
    }
}

pub(crate) fn print_finding(out: &mut Terminal, finding: &Finding) {
    let (style, phase) = match finding.phase() {
        Some(Phase::Done) => (GOOD, "is done"),
        Some(Phase::Underway) => (BUSY, "is under way"),
        Some(Phase::Failed) => (BAD, "has failed"),
        Some(_) => (UNDOING, "was replaced"),
        None => (UNDOING, "has no verdict"),
    };
    out.line(format_args!(
        "{style}The deployment of {} {phase}:{style:#} {}",
        name(finding),
        finding.progress()
    ));
    let mut field = |label: &str, text: &str| print_field(out, label, text);
    if let Some(problem) = finding.problem() {
        field("Cause:", problem.headline());
        problem.ecs_words().inspect(|words| field("ECS says:", words));
        let exit_code = problem.exit_code().map(|code| format!(", exit code {code}"));
        problem.container().inspect(|name| {
            field("Container:", &format!("{name}{}", exit_code.unwrap_or_default()))
        });
        let task = problem.task().map(|id| format!("task {id}"));
        let facts: Vec<_> = problem.facts().into_iter().chain(task).collect();
        if !facts.is_empty() {
            field("Evidence:", &facts.join(", "));
        }
        field("Next step:", &problem.next_step());
    }
    finding.notes().iter().for_each(|note| field("Note:", note));
    if !finding.log_lines().is_empty() {
        out.line("  Last log lines:");
        print_log(out, finding.log_lines());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_has_its_two_largest_units() {
        let spans =
            [59, 60, 3599, 12_000, 300_000].map(|seconds| span(Duration::from_secs(seconds)));
        assert_eq!(spans, ["59 s", "1 min 0 s", "59 min 59 s", "3 h 20 min", "3 days"]);
    }
}
