//! What a wait learns, as lines of a log.

use std::collections::HashSet;
use std::time::SystemTime;

use stackhand::plain_text;
use stackhand_wait::{Activity, Event, Explanation, News, Phase};

use crate::diagnosis::{self, span};
use crate::terminal::{BAD, FAINT, Terminal, UNDOING, status_style};
use crate::{json, stack_text};

/// A heartbeat names this many resources, and counts the rest.
const NAMED_IN_HEARTBEAT: usize = 3;

/// Prints news as it comes.
pub(crate) struct Ticker<'a> {
    out: &'a mut Terminal,
    /// The problems whose log lines have been shown.
    logged: HashSet<[String; 3]>,
    pub(crate) explained: Vec<Explanation>,
}

impl<'a> Ticker<'a> {
    pub(crate) fn new(out: &'a mut Terminal) -> Self {
        Self { out, logged: HashSet::new(), explained: Vec::new() }
    }

    pub(crate) fn print(&mut self, news: News<'_>) {
        let now = SystemTime::now();
        match news {
            News::Event(event) => self.event(event.logical_id(), event),
            News::NestedEvent(stack, event) => {
                self.event(&format!("{stack}/{}", event.logical_id()), event)
            }
            News::Explanation(explanation) => {
                let (path, cause) =
                    (explanation.activity().path(), explanation.cause().unwrap_or_default());
                let (time, label, text) =
                    (json::timestamp(now), "explanation", plain_text(&format!("{path}: {cause}")));
                self.out.line(format_args!(
                    "{FAINT}{time}{FAINT:#}  {UNDOING}{label:<27}{UNDOING:#}  {}",
                    text.trim_end_matches(':')
                ));
                stack_text::print_explanation(self.out, explanation, &mut self.explained);
            }
            News::Progress(finding) => {
                self.remark(now, &format!("{}  {}", diagnosis::name(finding), finding.progress()))
            }
            News::Diagnosis(finding) => {
                let Some(problem) = finding.problem() else { return };
                let has_failed = finding.phase() == Some(Phase::Failed);
                let (style, label) =
                    if has_failed { (BAD, "deployment failed") } else { (UNDOING, "trouble") };
                let (time, name) = (json::timestamp(now), diagnosis::name(finding));
                self.out.line(format_args!(
                    "{FAINT}{time}{FAINT:#}  {style}{label:<27}{style:#}  {name}  {problem}"
                ));
                let key = [&name, problem.headline(), problem.container().unwrap_or_default()];
                if !finding.log_lines().is_empty() && self.logged.insert(key.map(str::to_owned)) {
                    diagnosis::print_log(self.out, finding.log_lines());
                }
            }
            News::Note(note) => diagnosis::print_note(self.out, note),
            News::Heartbeat(unfinished) => self.remark(now, &heartbeat(unfinished, now)),
            _ => {}
        }
    }

    fn event(&mut self, path: &str, event: &Event) {
        let (time, style) = (json::timestamp(event.time()), status_style(event.status()));
        let reason =
            event.reason().map(|reason| format!("  {}", plain_text(reason))).unwrap_or_default();
        let [status, name, kind] = [event.status(), path, event.resource_type()].map(plain_text);
        self.out.line(format_args!(
            "{FAINT}{time}{FAINT:#}  {style}{status:<27}{style:#}  {name}  {FAINT}{kind}{FAINT:#}{reason}"
        ));
    }

    fn remark(&mut self, now: SystemTime, text: &str) {
        self.out.line(format_args!("{FAINT}{}  {:27}  {text}{FAINT:#}", json::timestamp(now), ""));
    }
}

fn heartbeat(unfinished: &[Activity], now: SystemTime) -> String {
    let named = unfinished.iter().take(NAMED_IN_HEARTBEAT);
    let mut parts: Vec<_> =
        named.map(|it| format!("{} ({})", plain_text(it.path()), span(it.duration(now)))).collect();
    if unfinished.len() > NAMED_IN_HEARTBEAT {
        parts.push(format!("{} more", unfinished.len() - NAMED_IN_HEARTBEAT));
    }
    if parts.is_empty() {
        "Still waiting".to_owned()
    } else {
        format!("Still waiting for {}", parts.join(", "))
    }
}
