//! All that a guard has found, as one verdict.

use serde_json::{Value, json};
use stackhand::plain_text;
use stackhand_wait::Verdict::Succeeded;
use stackhand_wait::{Outcome, Phase};

use super::target::Target;
use crate::printer::{Printer, leading_cause};
use crate::terminal::{BAD, GOOD};
use crate::way_out::Access;
use crate::{json, wait};

#[derive(Default)]
pub(super) struct Verdict {
    pub(super) operations: Vec<(Target, Outcome)>,
    /// The services that no operation deployed, by stack.
    pub(super) idle: Vec<(Target, Outcome)>,
    /// The stacks whose operation is being followed.
    pub(super) unfinished: Vec<String>,
    /// A sentence for each thing that could not be judged.
    pub(super) troubles: Vec<String>,
    /// `None` if the guard ended the tool.
    pub(super) tool_status: Option<u8>,
    pub(super) interruption: Option<i32>,
}

impl Verdict {
    pub(super) fn judged(&self) -> impl Iterator<Item = &(Target, Outcome)> {
        self.operations.iter().chain(&self.idle)
    }

    pub(super) fn operations_on(&self, target: &Target) -> impl Iterator<Item = &Outcome> {
        self.operations.iter().filter(move |(it, _)| it == target).map(|(_, outcome)| outcome)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.judged().next().is_none() && self.troubles.is_empty()
    }

    fn failure(&self) -> Option<&(Target, Outcome)> {
        self.judged().find(|(_, outcome)| outcome.has_problem())
    }

    /// Its name, its exit status, and its sentence.
    fn decide(&self) -> (&'static str, u8, String) {
        let is_judged =
            self.troubles.is_empty() && self.judged().all(|(_, it)| it.verdict() == Succeeded);
        match (self.failure(), self.interruption, self.tool_status) {
            (Some((stack, _)), ..) if !self.operations.iter().any(|(_, it)| it.has_problem()) => {
                ("failed", 1, format!("A live service of {} has failed", stack.name))
            }
            (Some((stack, _)), ..) => {
                ("failed", 1, format!("The deployment of {} failed", stack.name))
            }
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
        let unjudged = self.judged().filter(|(_, it)| it.verdict() != Succeeded);
        let doubt = self.troubles.iter().chain(unjudged.flat_map(|(_, it)| it.notes())).next();
        let cause = self.failure().map_or(doubt.cloned(), |(_, outcome)| leading_cause(outcome));
        format!("{}{}", self.decide().2, cause.map_or(".".to_owned(), |cause| format!(": {cause}")))
    }

    pub(super) fn print(&self, out: &mut Printer<'_>, access: Access<'_>) {
        for (stack, outcome) in &self.operations {
            out.line("");
            wait::print_verdict(out, &stack.name, outcome, stack.access(access));
        }
        for (stack, outcome) in self.idle.iter().filter(|(_, it)| it.verdict() != Succeeded) {
            let name = plain_text(&stack.name);
            out.line(format_args!("\nThe services that stack {name} did not deploy were judged."));
            let notable = outcome.findings().iter().filter(|it| it.phase() != Some(Phase::Done));
            notable.for_each(|finding| out.finding(finding));
            outcome.notes().iter().for_each(|note| out.note(note));
        }
        out.line("");
        self.troubles.iter().for_each(|trouble| out.note(trouble));
        for stack in &self.unfinished {
            out.note(&format!(
                "The operation on {stack} may still be running, and is no longer guarded."
            ));
        }
        let (_, status, sentence) = self.decide();
        let style = if status == 0 { GOOD } else { BAD };
        let ended = self.tool_status.map_or(" The deploy command was ended.", |_| "");
        out.line(format_args!("{style}Verdict:{style:#} {}.{ended}", plain_text(&sentence)));
    }

    pub(super) fn to_json(&self, access: Access<'_>) -> Value {
        let operations =
            self.operations.iter().map(|(stack, it)| wait::to_json(it, stack.access(access)));
        let idle = self
            .idle
            .iter()
            .map(|(stack, it)| json!({"stack": stack.name, "services": json::services(it)}));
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
