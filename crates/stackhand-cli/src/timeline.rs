//! A rehearsal's report, for a person to read.

use std::fmt::Display;

use anstyle::Style;
use stackhand::host::{grouped, shorten};
use stackhand::plain_text;
use stackhand_rehearse::{Event, NOT_SIMULATED, Report};

use crate::terminal::{BAD, BOLD, FAINT, GOOD, Terminal, UNDOING, status_style, wrap};

const WIDTH: usize = 96;
/// A longer name loses its middle. A failure's reason gives it in full.
const WIDEST_NAME: usize = 36;

/// Prints each operation under its heading.
pub(crate) fn print(out: &mut Terminal, report: &Report, headings: &[impl Display]) {
    out.line(format_args!(
        "{BOLD}This is a simulation:{BOLD:#} the real handlers, a scripted ECS and simulated time. Nothing touches AWS."
    ));
    let is_shown = |event: &&Event| event.status != NOT_SIMULATED;
    let names = events(report).filter(is_shown).map(|event| event.logical_id.len());
    let name_width = names.max().unwrap_or_default().min(WIDEST_NAME);
    for (operation, heading) in report.operations.iter().zip(headings) {
        out.line(format_args!("\n{BOLD}{}{BOLD:#}", plain_text(&heading.to_string())));
        for event in operation.events.iter().filter(is_shown) {
            print_event(out, event, name_width);
        }
    }
}

fn events(report: &Report) -> impl Iterator<Item = &Event> {
    report.operations.iter().flat_map(|operation| &operation.events)
}

fn print_event(out: &mut Terminal, event: &Event, name_width: usize) {
    let time = format!("{}:{:02}", event.seconds / 60, event.seconds % 60);
    let (name, status, style) = (
        shorten(&plain_text(&event.logical_id), name_width),
        &event.status,
        status_style(&event.status),
    );
    let margin = " ".repeat(name_width + 10);
    let room = WIDTH - margin.len() - 2;
    if let Some(progress) = &event.progress {
        // A long message is the failure's reason, which follows in full.
        let line = match &wrap(progress, room)[..] {
            [whole] => whole.clone(),
            _ => format!("{} ...", wrap(progress, room - 4).swap_remove(0)),
        };
        out.line(format_args!("{FAINT}{time:>6}  {:name_width$}    {line}{FAINT:#}", ""));
        return;
    }
    let is_stack = event.type_name == "AWS::CloudFormation::Stack";
    let (name_style, gap) =
        (if is_stack { BOLD } else { Style::new() }, 20usize.saturating_sub(status.len()).max(2));
    let detail = match event.context_bytes {
        Some(context) => format!("context {} bytes", grouped(context)),
        None if !is_stack && status.ends_with("_IN_PROGRESS") => plain_text(&event.type_name),
        None => String::new(),
    };
    let detail =
        if detail.is_empty() { detail } else { format!("{:gap$}{FAINT}{detail}{FAINT:#}", "") };
    out.line(format_args!(
        "{FAINT}{time:>6}{FAINT:#}  {name_style}{name:name_width$}{name_style:#}  {style}{status}{style:#}{detail}"
    ));
    let reason = event.reason.iter().flat_map(|reason| wrap(reason, room));
    for line in reason.chain(event.location.iter().map(|place| format!("at {}", plain_text(place))))
    {
        out.line(format_args!("{margin}{style}|{style:#} {line}"));
    }
}

/// Prints what was not simulated, the notes, ECS's refusals and the verdict.
pub(crate) fn print_findings(out: &mut Terminal, report: &Report) {
    let mut skipped: Vec<&str> = Vec::new();
    for event in events(report).filter(|event| event.status == NOT_SIMULATED) {
        if !skipped.contains(&event.logical_id.as_str()) {
            skipped.push(&event.logical_id);
        }
    }
    out.line("");
    if !skipped.is_empty() {
        out.line(skipped_line(&skipped));
    }
    for note in &report.notes {
        out.line(format_args!("{UNDOING}note:{UNDOING:#} {}", plain_text(note)));
    }
    for refusal in &report.refusals {
        let text = format!("{}: {}: {}", refusal.location, refusal.logical_id, refusal.reason);
        out.line(format_args!("{BAD}refused:{BAD:#} {}", plain_text(&text)));
    }
    let failed = report.operations.iter().find(|operation| !operation.succeeded);
    let is_resource = |event: &&Event| event.type_name != "AWS::CloudFormation::Stack";
    if events(report).filter(is_resource).all(|event| event.status == NOT_SIMULATED) {
        out.line(format_args!(
            "{GOOD}The checks found nothing that ECS would refuse.{GOOD:#} No handler ran, so \
             properties were not held to a schema."
        ));
    } else if let Some(last) = failed.or(report.operations.last()) {
        let (style, verdict) = if report.succeeded { (GOOD, "succeeded") } else { (BAD, "failed") };
        out.line(format_args!(
            "{style}The rehearsed {} {verdict}:{style:#} {}",
            last.operation, last.status
        ));
    }
}

/// As many names as fit on one line.
fn skipped_line(names: &[&str]) -> String {
    let line = |shown: usize| {
        let listed = plain_text(&names[..shown].join(", "));
        match names.len() - shown {
            0 => format!("Other resources, not simulated: {listed}."),
            rest => format!("Other resources, not simulated: {listed} and {rest} more."),
        }
    };
    let fitting = (1..=names.len()).rev().map(line).find(|line| line.len() <= WIDTH);
    fitting.unwrap_or_else(|| format!("Other resources, not simulated: {}.", names.len()))
}
