//! What the command prints. All of it passes one filter, since a handler can write anything.

use std::time::Instant;

use anstyle::Style;
use serde_json::Value;
use stackhand::host::MARKER;
use stackhand::plain_text;
use stackhand_test::platform::Answer;

use super::request::Request;
use crate::Exit;
use crate::terminal::{BAD, BOLD, FAINT, GOOD, Terminal, UNDOING};

/// Anything shorter is an emulator's placeholder, such as `test`, and occurs in ordinary words.
const SHORTEST_SECRET: usize = 8;
/// The fields of a log line that are shown in their own way, or not at all.
const FRAME: [&str; 6] = ["timestamp", "level", "target", "message", "span", "spans"];

pub(super) struct Report<'a> {
    out: &'a mut Terminal,
    secrets: Vec<String>,
    began: Instant,
}

impl<'a> Report<'a> {
    pub(super) fn new(out: &'a mut Terminal, mut secrets: Vec<String>) -> Self {
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        Self { out, secrets, began: Instant::now() }
    }

    fn print(&mut self, margin: &str, style: Style, text: &str) {
        let hide = |text: String, secret: &String| text.replace(secret, "*****");
        let text = self.secrets.iter().fold(plain_text(text), hide);
        self.out.line(format_args!("{margin}{style}{text}{style:#}"));
    }

    fn timed(&mut self, style: Style, text: &str) {
        let seconds = self.began.elapsed().as_secs();
        self.print(
            &format!("{FAINT}{:3}:{:02}{FAINT:#}  ", seconds / 60, seconds % 60),
            style,
            text,
        );
    }

    pub(super) fn line(&mut self, text: &str) {
        self.print("", Style::new(), text);
    }

    pub(super) fn heading(&mut self, request: &Request) {
        let protocol = if request.is_custom() { "Custom::" } else { "registry" };
        let (action, name) = (request.action.name(), request.type_name());
        self.print("", BOLD, &format!("{action} {name}, by the {protocol} protocol"));
    }

    /// Something that the command does itself.
    pub(super) fn event(&mut self, text: &str) {
        self.timed(FAINT, text);
    }

    /// A line of the handler's output.
    pub(super) fn log(&mut self, line: &str) {
        let entry: Value = serde_json::from_str(line).unwrap_or_default();
        match (entry["level"].as_str(), entry["message"].as_str()) {
            // The answer says as much.
            (Some(_), Some("operation succeeded")) => {}
            (Some(level), Some(message)) => {
                let style = match level {
                    "ERROR" => BAD,
                    "WARN" => UNDOING,
                    _ => Style::new(),
                };
                self.timed(style, &describe(&entry, message));
            }
            _ if line.trim().is_empty() => {}
            _ => self.timed(Style::new(), &format!("| {line}")),
        }
    }

    pub(super) fn ending(&mut self, ending: &Result<Answer, String>) -> Exit {
        let answer = match ending {
            Ok(answer) => answer,
            Err(cause) => {
                self.print("", BAD, &format!("NO ANSWER: {cause}"));
                self.line("Whatever the handler has made or changed stays as it is.");
                return Exit::Failed;
            }
        };
        let code = answer.body["errorCode"].as_str().map(|code| format!("{code}: "));
        let reason = if answer.reason.is_empty() { "no reason given" } else { &answer.reason };
        match answer.succeeded {
            true => self.print("", GOOD, "SUCCESS"),
            false => self.print("", BAD, &format!("FAILED: {}{reason}", code.unwrap_or_default())),
        }
        if let Some(id) = &answer.id {
            let remark = if id.starts_with(MARKER) { " (no resource was identified)" } else { "" };
            self.line(&format!("Id: {id}{remark}"));
        }
        let is_secret = unquoted(&answer.body["NoEcho"]) == "true";
        for (name, value) in &answer.attributes {
            let value = if is_secret { "*****".into() } else { unquoted(value) };
            self.print("  ", Style::new(), &format!("{name}: {value}"));
        }
        if answer.succeeded { Exit::Success } else { Exit::Failed }
    }
}

/// A structured log line as `step: message (field value, ...)`.
fn describe(entry: &Value, message: &str) -> String {
    let spans = entry["spans"].as_array().into_iter().flatten();
    let steps = spans.filter_map(|span| span["step"].as_str());
    let mut text: String = steps.map(|step| format!("{step}: ")).collect();
    if let Some(progress) = entry[message].as_str().filter(|_| message == "progress") {
        return text + progress;
    }
    text += message;
    let fields = entry.as_object().into_iter().flatten();
    let fields = fields.filter(|(name, _)| !FRAME.contains(&name.as_str()));
    let fields: Vec<_> =
        fields.map(|(name, value)| format!("{name} {}", unquoted(value))).collect();
    if fields.is_empty() { text } else { format!("{text} ({})", fields.join(", ")) }
}

fn unquoted(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
