//! Findings, causes and explanations, for a person to read.

use std::collections::HashSet;
use std::fmt::Display;
use std::time::SystemTime;

use stackhand::host::in_words;
use stackhand::plain_text;
use stackhand_wait::{Activity, Cause, Explanation, Finding, Outcome, Phase, WayOut};

use crate::terminal::{BAD, BOLD, BUSY, FAINT, GOOD, Terminal, UNDOING, wrap};

const WIDTH: usize = 96;

/// Prints each note, log and explanation once, so that a verdict does not repeat the news before it.
pub(crate) struct Printer<'a> {
    out: &'a mut Terminal,
    said: HashSet<String>,
    last_step: Option<String>,
    has_quoted_log: bool,
}

impl<'a> Printer<'a> {
    pub(crate) fn new(out: &'a mut Terminal) -> Self {
        Self { out, said: HashSet::new(), last_step: None, has_quoted_log: false }
    }

    pub(crate) fn line(&mut self, text: impl Display) {
        self.out.line(text);
    }

    pub(crate) fn note(&mut self, note: &str) {
        if self.said.insert(note.to_owned()) {
            self.line(format_args!("{UNDOING}note:{UNDOING:#} {}", plain_text(note)));
        }
    }

    fn field(&mut self, label: &str, text: &str) {
        for (index, line) in wrap(text, WIDTH - 14).iter().enumerate() {
            self.line(format_args!("  {:12}{line}", if index == 0 { label } else { "" }));
        }
    }

    /// The bar keeps a line from being read as the start of anything.
    fn quote(&mut self, lines: &[String]) {
        self.has_quoted_log |= !lines.is_empty();
        lines.iter().for_each(|line| self.line(format_args!("  {FAINT}|{FAINT:#} {line}")));
    }

    /// The last lines of the container that a finding blames.
    pub(crate) fn log(&mut self, finding: &Finding) {
        let blamed = finding.problem().map(|it| (it.headline(), it.container()));
        let key = format!("{} {:?} {blamed:?}", finding.path(), finding.deployment());
        if !finding.log_lines().is_empty() && self.said.insert(key) {
            self.line("  Last log lines:");
            self.quote(finding.log_lines());
        }
    }

    /// A pipeline's log is kept and shared, so its readers are told what stands between them and a secret.
    pub(crate) fn warn_of_logs(&self, outcomes: &[&Outcome]) {
        let is_ci = ["CI", "GITHUB_ACTIONS", "CODEBUILD_BUILD_ID", "TF_BUILD", "JENKINS_URL"]
            .iter()
            .any(|name| std::env::var_os(name).is_some());
        let has_lines = |outcome: &&Outcome| {
            outcome.findings().iter().any(|it| !it.log_lines().is_empty())
                || outcome.explanations().iter().any(Explanation::quotes_log)
        };
        if is_ci && (self.has_quoted_log || outcomes.iter().any(has_lines)) {
            let note = "Log lines were masked by pattern, which can miss a secret. Leave them out with --log-lines 0.";
            Printer::new(&mut Terminal::stderr()).note(note);
        }
    }

    pub(crate) fn finding(&mut self, finding: &Finding) {
        let (style, phase) = match finding.phase() {
            Some(Phase::Done) => (GOOD, "is done"),
            Some(Phase::Underway) => (BUSY, "is under way"),
            Some(Phase::Failed) => (BAD, "has failed"),
            Some(_) => (UNDOING, "was replaced"),
            None => (UNDOING, "has no verdict"),
        };
        let (name, progress) = (name(finding), finding.progress());
        self.line(format_args!("{style}The deployment of {name} {phase}:{style:#} {progress}"));
        if let Some(problem) = finding.problem() {
            self.field("Cause:", problem.headline());
            problem.ecs_words().inspect(|words| self.field("ECS says:", words));
            if let Some(container) = problem.container() {
                let exit_code = problem.exit_code().map(|code| format!(", exit code {code}"));
                self.field("Container:", &format!("{container}{}", exit_code.unwrap_or_default()));
            }
            let task = problem.task().map(|id| format!("task {id}"));
            let facts: Vec<_> = problem.facts().into_iter().chain(task).collect();
            if !facts.is_empty() {
                self.field("Evidence:", &facts.join(", "));
            }
            self.field("Next step:", &problem.next_step());
        }
        for note in finding.notes() {
            if !self.said.contains(note) {
                self.field("Note:", note);
            }
        }
        self.log(finding);
    }

    pub(crate) fn causes(&mut self, outcome: &Outcome) {
        for (index, cause) in outcome.causes().iter().enumerate() {
            let label = match index {
                _ if cause.blocks_rollback() => "Blocks the rollback",
                0 => "Root cause",
                _ => "Also",
            };
            self.line(format_args!("{label}: {}", plain_text(&cause.to_string())));
            let own = outcome.explanations().iter().find(|it| it.activity.event() == cause.event());
            own.inspect(|explanation| self.resource(explanation, outcome.time()));
        }
    }

    /// The failed or unfinished resources that are no cause. A nested stack's own line would add nothing.
    pub(crate) fn bystanders(&mut self, outcome: &Outcome) {
        let (all, mut cancelled) = (outcome.failed_or_unfinished(), Vec::new());
        for activity in &all {
            let (path, event) = (activity.path(), activity.event());
            let is_told = |it: &Cause| {
                it.event() == event || (it.path() == path && it.event().status() == event.status())
            };
            let (inside, title) =
                (format!("{path}/"), plain_text(&format!("{path} {}", event.status())));
            if outcome.causes().iter().any(is_told)
                || all.iter().any(|it| it.path().starts_with(&inside))
            {
                continue;
            }
            let explanation = outcome.explanations().iter().find(|it| it.activity.event() == event);
            if let Some(explanation) = explanation.filter(|_| activity.is_unfinished()) {
                let cause = explanation.cause.as_ref().map(|cause| format!(": {cause}"));
                self.line(format_args!("Unfinished: {title}{}", cause.unwrap_or_default()));
                self.resource(explanation, outcome.time());
            } else if activity.has_own_failure() {
                let reason = plain_text(event.reason().unwrap_or_default());
                self.line(format_args!("Failed: {title}: {reason}"));
            } else {
                cancelled.push(path);
            }
        }
        if !cancelled.is_empty() {
            self.line(format_args!("Cancelled: {}", plain_text(&cancelled.join(", "))));
        }
    }

    /// Says which resource it is and how long it has taken, and explains it unless the news has.
    fn resource(&mut self, explanation: &Explanation, now: SystemTime) {
        let (activity, event) = (&explanation.activity, explanation.activity.event());
        let id = event.physical_id().map(|id| format!(" {id}")).unwrap_or_default();
        let time = match activity.duration(now) {
            duration if duration.is_zero() => String::new(),
            duration if activity.is_unfinished() => format!(", at work for {}", in_words(duration)),
            duration => format!(", after {}", in_words(duration)),
        };
        self.field("Resource:", &format!("{}{id}{time}", event.resource_type()));
        explanation.construct_path.iter().for_each(|path| self.field("Construct:", path));
        if !self.said.contains(&key(activity, explanation.cause.as_deref())) {
            self.explanation(explanation);
        }
    }

    /// All of an explanation but its cause.
    pub(crate) fn explanation(&mut self, explanation: &Explanation) {
        let Explanation { activity, cause, evidence, next_step, notes, log_lines, .. } =
            explanation;
        self.said.insert(key(activity, cause.as_deref()));
        self.has_quoted_log |= explanation.quotes_log();
        evidence.iter().for_each(|fact| self.field("Evidence:", fact));
        let is_repeated = std::mem::replace(&mut self.last_step, next_step.clone()) == *next_step;
        if let Some(step) = next_step {
            self.field("Next step:", if is_repeated { "As above." } else { step });
        }
        for note in notes {
            if self.said.insert(note.clone()) {
                self.field("Note:", note);
            }
        }
        if self.said.insert(format!("{} {log_lines:?}", activity.path())) {
            self.quote(log_lines);
        }
    }

    pub(crate) fn ways_out(&mut self, ways: &[WayOut]) {
        for (index, WayOut { advice, command, .. }) in ways.iter().enumerate() {
            match index {
                0 => self.line(format_args!("\n{BOLD}Way out:{BOLD:#} {advice}")),
                _ => self.line(advice),
            }
            command.iter().for_each(|command| self.line(format_args!("  {command}")));
        }
    }
}

fn key(activity: &Activity, cause: Option<&str>) -> String {
    format!("{} {:?} {cause:?}", activity.path(), activity.event().time())
}

pub(crate) fn name(finding: &Finding) -> String {
    format!("{}{}", finding.path(), if finding.is_rollback() { " (rollback)" } else { "" })
}

/// The root cause, or else the first service's problem.
pub(crate) fn leading_cause(outcome: &Outcome) -> Option<String> {
    let of_service = || Some(outcome.findings().iter().find_map(Finding::problem)?.to_string());
    outcome.causes().first().map(ToString::to_string).or_else(of_service)
}
