//! What a wait learns, as lines of a log.

use std::time::SystemTime;

use anstyle::Style;
use stackhand::host::in_words;
use stackhand::plain_text;
use stackhand_wait::{Activity, Event, News, Phase};

use crate::json::timestamp;
use crate::printer::{Printer, name};
use crate::terminal::{BAD, FAINT, UNDOING, status_style};

/// A heartbeat names this many resources, and counts the rest.
const NAMED_IN_HEARTBEAT: usize = 3;

/// `prefix` tells one stack's resources from another's.
pub(crate) fn print(out: &mut Printer<'_>, prefix: &str, news: News<'_>) {
    let prefix = plain_text(prefix);
    let now = SystemTime::now();
    let remark = |text: String| row(now, FAINT, "", &format!("{FAINT}{text}{FAINT:#}"));
    match news {
        News::Event(it) => out.line(event(it.logical_id(), it)),
        News::NestedEvent(stack, it) => {
            out.line(event(&format!("{stack}/{}", it.logical_id()), it))
        }
        News::Explanation(it) => {
            let cause = it.cause.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
            let text = format!("{prefix}{}{cause}", plain_text(it.activity.path()));
            out.line(row(now, UNDOING, "explanation", &text));
            out.explanation(it);
        }
        News::Progress(it) => out.line(remark(format!("{prefix}{}  {}", name(it), it.progress()))),
        News::Diagnosis(it) => {
            let Some(problem) = it.problem() else { return };
            let has_failed = it.phase() == Some(Phase::Failed);
            let (style, label) =
                if has_failed { (BAD, "deployment failed") } else { (UNDOING, "trouble") };
            out.line(row(now, style, label, &format!("{prefix}{}  {problem}", name(it))));
            out.log(it);
        }
        News::Note(note) => out.note(note),
        News::Heartbeat(unfinished) => out.line(remark(heartbeat(unfinished, now))),
        _ => {}
    }
}

fn row(time: SystemTime, style: Style, label: &str, text: &str) -> String {
    format!("{FAINT}{}{FAINT:#}  {style}{label:<27}{style:#}  {text}", timestamp(time))
}

fn event(path: &str, event: &Event) -> String {
    let reason = event.reason().map(|it| format!("  {}", plain_text(it))).unwrap_or_default();
    let [status, name, kind] = [event.status(), path, event.resource_type()].map(plain_text);
    let text = format!("{name}  {FAINT}{kind}{FAINT:#}{reason}");
    row(event.time(), status_style(&status), &status, &text)
}

fn heartbeat(unfinished: &[Activity], now: SystemTime) -> String {
    let named =
        |it: &Activity| format!("{} ({})", plain_text(it.path()), in_words(it.duration(now)));
    let mut parts: Vec<_> = unfinished.iter().take(NAMED_IN_HEARTBEAT).map(named).collect();
    if unfinished.len() > NAMED_IN_HEARTBEAT {
        parts.push(format!("{} more", unfinished.len() - NAMED_IN_HEARTBEAT));
    }
    if parts.is_empty() {
        "Still waiting".to_owned()
    } else {
        format!("Still waiting for {}", parts.join(", "))
    }
}
