//! Finds one request's invocations in a Lambda function's log, and how they ended. Pure.

use serde_json::Value;

use crate::Event;
use crate::signed::{items, text};

/// CloudFormation invokes the function within this many seconds of the resource's event.
const PROMPT: i64 = 20;
/// An invocation that begins later than this may be for any request.
const QUEUED: i64 = 300;
/// What the runtimes write when a handler has not returned.
const CRASHES: [&str; 12] = [
    "Invoke Error",
    "Uncaught Exception",
    "Unhandled Promise Rejection",
    "Runtime.ExitError",
    "Runtime exited",
    "Status: error",
    r#""status":"error""#,
    "Error raised from handler method",
    "Unable to import module",
    "panic: ",
    "panicked at",
    r#""stackTrace""#,
];
const ERRORS: [&str; 9] = [
    "error",
    "exception",
    "denied",
    "not authorized",
    "failed",
    "fatal",
    "traceback",
    "timed out",
    "etimedout",
];

pub(super) struct Line {
    /// Counted from the resource's first event.
    pub(super) second: i64,
    pub(super) stream: String,
    pub(super) text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ending {
    Running,
    Returned,
    Crashed,
    TimedOut,
    OutOfMemory,
}

pub(super) struct Invocation<'a> {
    pub(super) stream: &'a str,
    pub(super) ending: Ending,
    /// Lambda's request id, which its retries share.
    id: Option<&'a str>,
    lines: Vec<&'a Line>,
}

impl Line {
    fn has(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.text.contains(phrase))
    }

    fn started_id(&self) -> Option<&str> {
        let of_json =
            || self.text.split(r#""requestId":""#).nth(1).filter(|_| self.has(&["platform.start"]));
        self.text.strip_prefix("START RequestId: ").or_else(of_json)?.split([' ', '"', '\n']).next()
    }

    /// Whether it is Lambda's bookkeeping, or the event or the answer, which hold properties.
    fn is_routine(&self) -> bool {
        ["START ", "END ", "REPORT ", "INIT_START "]
            .iter()
            .any(|start| self.text.starts_with(start))
            || self.has(&[r#""platform."#])
            || ["ResponseURL", "ResourceProperties", "LogicalResourceId"]
                .iter()
                .any(|key| self.value_of(key).is_some())
    }

    /// What follows a key of the event. Code in a traceback, as in `event["Key"]`, gives no value.
    fn value_of(&self, key: &str) -> Option<&str> {
        let rests = self.text.split(key).skip(1);
        rests.map(|rest| rest.trim_start_matches(['"', '\'', '\\'])).find(|rest| {
            let is_code =
                rest.starts_with([']', ')', '.', '\n', '\r']) || rest.starts_with(", {})");
            !rest.is_empty() && !is_code
        })
    }

    fn ending(&self) -> Option<Ending> {
        // Python's runtime names the exception right after the level, unlike a logger.
        let named = self
            .text
            .strip_prefix("[ERROR] ")
            .and_then(|rest| rest.split([' ', '\n', '\r']).next());
        let is_pythons = named.is_some_and(|name| {
            name.starts_with(char::is_uppercase)
                && (name.ends_with(':') || self.has(&["Traceback"]))
        });
        Some(match () {
            // Lambda repeats a slow initialisation within the invocation.
            () if self.has(&["Phase: init"]) && self.has(&["Status: timeout"]) => return None,
            () if self.has(&[
                "Task timed out after",
                "Status: timeout",
                r#""status":"timeout""#,
            ]) =>
            {
                Ending::TimedOut
            }
            () if self.has(&["Runtime.OutOfMemory", "signal: killed"]) => Ending::OutOfMemory,
            () if is_pythons
                || (self.has(&CRASHES) && self.has(&["rror", "panic", "Exception"])) =>
            {
                Ending::Crashed
            }
            () if self.text.starts_with("END RequestId") || self.has(&["platform.report"]) => {
                Ending::Returned
            }
            () => return None,
        })
    }
}

impl Invocation<'_> {
    pub(super) fn ended_at(&self) -> i64 {
        self.lines.last().map_or(0, |line| line.second)
    }

    fn own_lines(&self) -> impl DoubleEndedIterator<Item = &Line> {
        // A crash may well mention the event's keys.
        let is_crash = |line: &Line| {
            line.ending() == Some(Ending::Crashed)
                && !line.has(&["ResponseURL", "REPORT ", "platform."])
        };
        self.lines.iter().copied().filter(move |line| !line.is_routine() || is_crash(line))
    }

    /// The runtime's report of its end, or else the first error that it logged.
    pub(super) fn error(&self) -> Option<&str> {
        let is_error = |line: &&Line| {
            let text = line.text.to_lowercase();
            let is_setting = |word: &&str| {
                word.contains('=') && !word.starts_with("err") && !word.starts_with("level")
            };
            let text = Vec::from_iter(text.split(' ').filter(|word| !is_setting(word))).join(" ");
            let is_harmless = ["warning", "0 failed", "0 errors", "failed: 0", "errors: 0"]
                .iter()
                .any(|it| text.contains(it));
            // `KeyError` is one, and `ErrorCount` is not.
            let ends_word = |word: &&str| {
                text.split(word).skip(1).any(|rest| !rest.starts_with(char::is_alphabetic))
            };
            ERRORS.iter().any(ends_word) && !is_harmless
        };
        let fatal = self.own_lines().find(|line| line.ending() == Some(self.ending));
        let first = || {
            let mut rest = self.own_lines().skip_while(|line| !is_error(line));
            let first = rest.next()?;
            // A traceback that was printed line by line names its error after the frames.
            let is_heading = first.text.trim_end() == "Traceback (most recent call last):";
            Some(rest.find(|line| is_heading && !line.text.starts_with(' ')).unwrap_or(first))
        };
        fatal.or_else(first).map(|line| line.text.as_str())
    }

    pub(super) fn last_words(&self) -> Option<&str> {
        self.own_lines().next_back().map(|line| line.text.as_str())
    }

    pub(super) fn could_not_connect(&self) -> bool {
        let signs = [
            "ETIMEDOUT",
            "ENETUNREACH",
            "Network is unreachable",
            "Connection timed out",
            "ConnectTimeout",
            "Connect timeout",
        ];
        let upload = ["s3", "cloudformation-custom-resource-response", "443", "send"];
        self.own_lines().any(|line| line.has(&signs) && line.has(&upload))
    }

    /// The line of an error that names it.
    pub(super) fn gist(error: &str) -> &str {
        let mut lines = error.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
        if error.starts_with("Traceback") { lines.next_back() } else { lines.next() }
            .unwrap_or_default()
    }

    /// Whether it names this resource, if it names any.
    fn is_for(&self, event: &Event) -> Option<bool> {
        let stack = format!(":stack/{}/", event.stack_id.split('/').nth(1)?);
        let names_another =
            |line: &&Line| line.has(&["StackId"]) && line.has(&[":stack/"]) && !line.has(&[&stack]);
        if self.lines.iter().any(names_another) {
            return Some(false);
        }
        let named = self.lines.iter().find_map(|line| line.value_of("LogicalResourceId"))?;
        Some(
            named.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty())?
                == event.logical_id,
        )
    }

    fn is_bad(&self) -> bool {
        !matches!(self.ending, Ending::Running | Ending::Returned) || self.error().is_some()
    }
}

fn invocations(lines: &[Line]) -> Vec<Invocation<'_>> {
    let mut found: Vec<Invocation<'_>> = Vec::new();
    for line in lines {
        let (id, open) = (line.started_id(), found.iter().rposition(|it| it.stream == line.stream));
        // What comes before a start is its initialisation, unless that is the end of an earlier request.
        let is_initialising = |it: &Invocation<'_>| {
            it.id.is_none() && it.lines.iter().all(|line| line.ending() != Some(Ending::Returned))
        };
        let index = open
            .filter(|index| id.is_none() || is_initialising(&found[*index]))
            .unwrap_or_else(|| {
                found.push(Invocation {
                    stream: &line.stream,
                    ending: Ending::Running,
                    id,
                    lines: Vec::new(),
                });
                found.len() - 1
            });
        let invocation = &mut found[index];
        invocation.id = invocation.id.or(id);
        invocation.lines.push(line);
        if matches!(invocation.ending, Ending::Running | Ending::Returned) {
            invocation.ending = line.ending().unwrap_or(invocation.ending);
        }
    }
    // One that began before the request is another's.
    found.retain(|it| {
        it.id.is_some() || it.lines.iter().all(|line| line.ending() != Some(Ending::Returned))
    });
    found
}

/// The invocations for one request, and whether they surely are. A function can serve many resources.
pub(super) fn of_request<'a>(
    lines: &'a [Line],
    event: &Event,
    reason: &str,
) -> (Vec<Invocation<'a>>, bool) {
    let mut found = invocations(lines);
    found.retain(|it| it.is_for(event) != Some(false));
    let is_named = |it: &Invocation<'_>| {
        it.is_for(event).is_some() || it.id.is_some_and(|id| reason.contains(id))
    };
    if found.iter().any(is_named) {
        found.retain(is_named);
        return (found, true);
    }
    if found.iter().any(|it| reason.contains(it.stream)) {
        found.retain(|it| reason.contains(it.stream));
    }
    let began = |it: &Invocation<'_>| it.lines.first().map_or(0, |line| line.second);
    let first = found.first().map_or(0, began).max(0);
    let ids: Vec<_> =
        found.iter().filter(|it| began(it) <= first + PROMPT).map(|it| it.id).collect();
    found.retain(|it| ids.contains(&it.id));
    let is_certain =
        found.iter().all(|it| it.id == found[0].id || (it.is_bad() && found[0].is_bad()));
    let is_certain = is_certain && first <= QUEUED;
    if !is_certain && found.iter().any(Invocation::is_bad) {
        found.retain(Invocation::is_bad);
    }
    (found, is_certain)
}

/// If the log is that of a stackhand handler at work on this resource, the progress that it last gave.
pub(super) fn progress(lines: &[Line], event: &Event) -> Option<Option<String>> {
    let records = lines.iter().filter_map(|line| serde_json::from_str::<Value>(&line.text).ok());
    let is_ours = |span: &Value| {
        text(span, "resource") == event.logical_id && text(span, "stack") == event.stack_id
    };
    let own: Vec<_> = records.filter(|it| items(it, "spans").iter().any(is_ours)).collect();
    own.first().map(|_| own.iter().rev().find_map(|it| it["progress"].as_str()).map(str::to_owned))
}
