//! A stack's causes, their explanations and the ways out, for a person to read.

use std::time::SystemTime;

use stackhand::plain_text;
use stackhand_wait::{Cause, Explanation, WayOut};

use crate::diagnosis::{print_field, print_log, span};
use crate::terminal::{BOLD, Terminal};

/// Prints the causes, each with its explanation, which `details` prints.
pub(crate) fn print_causes(
    out: &mut Terminal,
    causes: &[Cause],
    explanations: &[Explanation],
    mut details: impl FnMut(&mut Terminal, &Explanation),
) {
    for (index, cause) in causes.iter().enumerate() {
        let label = match index {
            _ if cause.blocks_rollback() => "Blocks the rollback",
            0 => "Root cause",
            _ => "Also",
        };
        out.line(format_args!("{label}: {}", plain_text(&cause.to_string())));
        explanations
            .iter()
            .filter(|it| it.activity().event() == cause.event())
            .for_each(|it| details(out, it));
    }
}

/// Says which resource it is, and how long it has taken.
pub(crate) fn print_resource(out: &mut Terminal, explanation: &Explanation, now: SystemTime) {
    let (activity, event) = (explanation.activity(), explanation.activity().event());
    let id = event.physical_id().map(|id| format!(" {id}")).unwrap_or_default();
    let time = match activity.duration(now) {
        duration if duration.is_zero() => String::new(),
        duration if activity.is_unfinished() => format!(", at work for {}", span(duration)),
        duration => format!(", after {}", span(duration)),
    };
    print_field(out, "Resource:", &format!("{}{id}{time}", event.resource_type()));
    explanation.construct_path().inspect(|path| print_field(out, "Construct:", path));
}

/// Prints all but its cause and what the `earlier` ones have said, and joins those.
pub(crate) fn print_explanation(
    out: &mut Terminal,
    explanation: &Explanation,
    earlier: &mut Vec<Explanation>,
) {
    explanation.evidence().iter().for_each(|fact| print_field(out, "Evidence:", fact));
    if let Some(step) = explanation.next_step() {
        let is_said = earlier.last().is_some_and(|it| it.next_step() == Some(step));
        print_field(out, "Next step:", if is_said { "As above." } else { step });
    }
    let is_new = |note: &&String| earlier.iter().all(|it| !it.notes().contains(note));
    explanation.notes().iter().filter(is_new).for_each(|note| print_field(out, "Note:", note));
    earlier.push(explanation.clone());
    print_log(out, explanation.log_lines());
}

pub(crate) fn print_ways_out(out: &mut Terminal, ways: &[WayOut], profile: Option<&str>) {
    for (index, way) in ways.iter().enumerate() {
        match index {
            0 => out.line(format_args!("\n{BOLD}Way out:{BOLD:#} {}", way.advice())),
            _ => out.line(way.advice()),
        }
        command(way, profile).inspect(|command| out.line(format_args!("  {command}")));
    }
}

/// Without the profile, the command would run in the default account.
pub(crate) fn command(way: &WayOut, profile: Option<&str>) -> Option<String> {
    let option =
        |name: &str| Some(format!(" --profile {}", shlex::try_quote(&plain_text(name)).ok()?));
    let of_environment = std::env::var("AWS_PROFILE").ok().filter(|name| !name.is_empty());
    Some(format!(
        "{}{}",
        way.command()?,
        profile.or(of_environment.as_deref()).and_then(option).unwrap_or_default()
    ))
}
