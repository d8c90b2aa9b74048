//! All that a guard has found, as one verdict.

use serde_json::{Value, json};
use stackhand::plain_text;
use stackhand_wait::Verdict::{Failed, Succeeded};
use stackhand_wait::{Outcome, Phase, Report};

use super::LONGEST_OPERATION;
use crate::terminal::{BAD, GOOD, Terminal};
use crate::wait::{self, Asked};
use crate::{diagnosis, json, stack_text};

#[derive(Default)]
pub(super) struct Verdict {
    /// Each with its stack's name.
    pub(super) operations: Vec<(String, Outcome)>,
    /// The services of the stacks on which nothing was deployed.
    pub(super) idle: Vec<(String, Report)>,
    /// The stacks whose operation is being followed.
    pub(super) unfinished: Vec<String>,
    /// A sentence for each thing that could not be judged.
    pub(super) troubles: Vec<String>,
    /// `None` if the guard ended the tool.
    pub(super) tool_status: Option<u8>,
    pub(super) interruption: Option<i32>,
}

impl Verdict {
    pub(super) fn is_empty(&self) -> bool {
        self.operations.is_empty() && self.idle.is_empty() && self.troubles.is_empty()
    }

    /// The first failure's stack and cause.
    fn failure(&self) -> Option<(&str, Option<String>)> {
        let operations = self.operations.iter().filter(|(_, it)| it.verdict() == Failed);
        let operations =
            operations.map(|(name, it)| (&**name, diagnosis::leading(it.causes(), it.findings())));
        let idle = self.idle.iter().filter(|(_, it)| it.has_problem());
        operations
            .chain(idle.map(|(name, it)| (&**name, diagnosis::leading(&[], it.findings()))))
            .next()
    }

    /// Its name, its exit status, and its sentence.
    fn decide(&self) -> (&'static str, u8, String) {
        let is_judged = self.troubles.is_empty()
            && self.operations.iter().all(|(_, it)| it.verdict() == Succeeded)
            && self.idle.iter().all(|(_, it)| it.is_conclusive());
        match (self.failure(), self.interruption, self.tool_status) {
            (Some((stack, _)), ..) => ("failed", 1, format!("The deployment of {stack} failed")),
            (_, Some(signal), _) => {
                ("interrupted", 128 | signal as u8, "The job was interrupted".into())
            }
            (.., Some(status @ 1..)) => {
                ("tool-failed", status, format!("The deploy command exited with {status}"))
            }
            _ if !is_judged => ("unknown", 2, "Not everything could be judged".into()),
            _ if self.operations.is_empty() => {
                ("unchanged", 0, "Nothing was deployed, and no live service is broken".into())
            }
            _ => ("succeeded", 0, "Every deployment succeeded".into()),
        }
    }

    pub(super) fn status(&self) -> u8 {
        self.decide().1
    }

    /// The sentence, with its cause.
    pub(super) fn summary(&self) -> String {
        let cause = self.failure().map_or(self.troubles.first().cloned(), |(_, cause)| cause);
        format!("{}{}", self.decide().2, cause.map_or(".".to_owned(), |cause| format!(": {cause}")))
    }

    pub(super) fn warn_of_logs(&self) {
        let of_operations = self.operations.iter().map(|(_, it)| it.findings());
        let findings: Vec<_> =
            of_operations.chain(self.idle.iter().map(|(_, it)| it.findings())).collect();
        let explanations: Vec<_> =
            self.operations.iter().map(|(_, it)| it.explanations()).collect();
        diagnosis::warn_of_logs(&findings.concat(), &explanations.concat());
    }

    pub(super) fn print(&self, out: &mut Terminal, profile: Option<&str>) {
        for (stack, outcome) in &self.operations {
            wait::print_verdict(out, &Asked::new(stack, LONGEST_OPERATION), outcome, &[]);
            let failed = outcome.findings().iter().filter(|it| it.phase() == Some(Phase::Failed));
            failed.for_each(|finding| diagnosis::print_log(out, finding.log_lines()));
            outcome
                .notes()
                .iter()
                .filter(|_| outcome.verdict() != Succeeded)
                .for_each(|note| diagnosis::print_note(out, note));
            stack_text::print_ways_out(out, outcome.ways_out(), profile);
        }
        for (stack, report) in
            self.idle.iter().filter(|(_, it)| it.has_problem() || !it.is_conclusive())
        {
            out.line(format_args!(
                "\nStack {} had no operation, so its live services were judged.",
                plain_text(stack)
            ));
            let notable = report.findings().iter().filter(|it| it.phase() != Some(Phase::Done));
            notable.for_each(|finding| diagnosis::print_finding(out, finding));
            report.notes().iter().for_each(|note| diagnosis::print_note(out, note));
        }
        out.line("");
        self.troubles.iter().for_each(|trouble| diagnosis::print_note(out, trouble));
        for stack in &self.unfinished {
            diagnosis::print_note(
                out,
                &format!(
                    "The operation on {stack} may still be running, and is no longer guarded."
                ),
            );
        }
        let (_, status, sentence) = self.decide();
        let (style, ended) = (
            if status == 0 { GOOD } else { BAD },
            self.tool_status.map_or(" The deploy command was ended.", |_| ""),
        );
        out.line(format_args!("{style}Verdict:{style:#} {}.{ended}", plain_text(&sentence)));
    }

    pub(super) fn to_json(&self, profile: Option<&str>) -> Value {
        let operations = self.operations.iter().map(|(_, outcome)| wait::to_json(outcome, profile));
        let idle = self.idle.iter().map(|(stack, report)| {
            json!({"stack": stack, "services": report.findings().iter().map(json::finding).collect::<Value>()})
        });
        json!({
            "verdict": self.decide().0,
            "summary": self.summary(),
            "toolStatus": self.tool_status,
            "operations": operations.collect::<Value>(),
            "idle": idle.collect::<Value>(),
            "unfinished": self.unfinished,
            "notes": self.troubles,
        })
    }
}
