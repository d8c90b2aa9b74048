//! A hook's answer. Keys are left out rather than null, as `cfn test` demands.

use std::time::Duration;

use serde_json::{Value, json};

use crate::hook::Finding;
use crate::schema::without_nulls;
use crate::text::{join_sentences, plain_text, shorten};
use crate::{Error, secret};

/// What a stack event and Cloud Control API show of a message.
const LONGEST_MESSAGE: usize = 1024;
const LONGEST_NAME: usize = 1024;
const LONGEST_TEXT: usize = 16_384;
const LONGEST_LINK: usize = 5120;
/// Well within the 6 MB that a function may return.
const MOST_ANNOTATION_BYTES: usize = 1 << 20;

pub(super) fn verdict(findings: &[Finding]) -> Value {
    if findings.is_empty() {
        return json!({"hookStatus": "SUCCESS", "message": "No findings."});
    }
    let findings: Vec<_> = findings.iter().map(as_plain_text).collect();
    let mut bytes = 0;
    let annotations = findings.iter().map(annotation).take_while(|annotation| {
        bytes += annotation.to_string().len();
        bytes <= MOST_ANNOTATION_BYTES
    });
    let mut answer = failed("NonCompliant", &message(&findings));
    answer["annotations"] = annotations.collect();
    answer
}

/// A Lambda hook may use no other code for an error, so a registry hook's errors match it.
pub(super) fn failure(error: &Error) -> Value {
    let message = plain_text(&secret::mask(error.message()));
    let code = error.code().to_string();
    failed("InternalFailure", if message.is_empty() { &code } else { &message })
}

pub(super) fn unsupported(target_name: &str) -> Value {
    failed("UnsupportedTarget", &format!("{target_name} is not among this hook's targetNames."))
}

pub(super) fn in_progress(context: Value, progress: Option<String>, delay: Duration) -> Value {
    json!({
        "hookStatus": "IN_PROGRESS",
        "message": plain_within(progress.as_deref().unwrap_or("Still checking."), LONGEST_MESSAGE),
        "callbackContext": context,
        "callbackDelaySeconds": (delay.as_secs_f64().ceil() as u64).max(1),
    })
}

fn failed(code: &str, message: &str) -> Value {
    json!({"hookStatus": "FAILED", "errorCode": code, "message": plain_within(message, LONGEST_MESSAGE)})
}

fn plain_within(text: &str, limit: usize) -> String {
    shorten(&plain_text(text), limit)
}

/// The finding with texts that are safe to send on, and with a rule and a problem that are not empty.
fn as_plain_text(finding: &Finding) -> Finding {
    let or = |text: String, default: &str| if text.is_empty() { default.to_owned() } else { text };
    // A finding may need to name a setting, such as a `RequiredTagKey`, so only a `Secret` is masked.
    let safe = |text: &str| plain_text(&secret::mask_typed(text));
    let sentence =
        |text: &str| join_sentences(&shorten(&safe(text), LONGEST_TEXT), "").trim().to_owned();
    let rule = or(shorten(&safe(&finding.rule), LONGEST_NAME), "Finding");
    Finding {
        problem: or(sentence(&finding.problem), &format!("{rule}.")),
        remedy: sentence(&finding.remedy),
        resource: finding.resource.as_deref().map(plain_text),
        // Part of a link is no link.
        link: finding.link.as_deref().map(safe).filter(|url| url.len() <= LONGEST_LINK),
        rule,
        ..*finding
    }
}

fn annotation(finding: &Finding) -> Value {
    let Finding { rule, problem, remedy, .. } = finding;
    let (name, status) = match (&finding.resource, finding.line) {
        (Some(it), Some(line)) => {
            (format!("{rule}/{it}"), format!("{it} (line {line}): {problem}"))
        }
        (Some(it), None) => (format!("{rule}/{it}"), format!("{it}: {problem}")),
        (None, _) => (rule.clone(), problem.clone()),
    };
    without_nulls(json!({
        "annotationName": shorten(&name, LONGEST_NAME),
        "status": "FAILED",
        "statusMessage": shorten(&status, LONGEST_TEXT),
        "remediationMessage": (!remedy.is_empty()).then(|| shorten(remedy, LONGEST_TEXT)),
        "remediationLink": finding.link.as_deref().filter(|url| !url.is_empty()),
        "severityLevel": finding.severity,
    }))
}

/// As many whole findings as fit, and a count of the rest.
fn message(findings: &[Finding]) -> String {
    let first = |count: usize| match findings.len() - count {
        0 => summary(findings),
        rest => format!("{} And {rest} more: see the annotations.", summary(&findings[..count])),
    };
    // Each finding that says anything new takes at least a character.
    let counts = (1..=findings.len().min(LONGEST_MESSAGE)).collect::<Vec<_>>();
    let fitting = counts.partition_point(|count| first(*count).len() <= LONGEST_MESSAGE);
    first(fitting.max(1))
}

/// Says each problem and each remedy once: `Web, Api: no breaker. Jobs: no rollback. Add both.`
fn summary(findings: &[Finding]) -> String {
    let mut sentences = Vec::new();
    for (remedy, cured) in group_by(findings, |finding| &finding.remedy) {
        for (problem, alike) in group_by(cured, |finding| &finding.problem) {
            let names: Vec<_> = alike.iter().filter_map(|it| it.resource.as_deref()).collect();
            if !names.is_empty() {
                sentences.push(format!("{}:", names.join(", ")));
            }
            sentences.push(problem.to_owned());
        }
        sentences.extend((!remedy.is_empty()).then(|| remedy.to_owned()));
    }
    sentences.join(" ")
}

/// Groups in the order in which their keys first appear.
fn group_by<'a>(
    findings: impl IntoIterator<Item = &'a Finding>,
    key: fn(&Finding) -> &str,
) -> Vec<(&'a str, Vec<&'a Finding>)> {
    let mut groups: Vec<(&str, Vec<_>)> = Vec::new();
    for finding in findings {
        match groups.iter_mut().find(|(known, _)| *known == key(finding)) {
            Some((_, group)) => group.push(finding),
            None => groups.push((key(finding), vec![finding])),
        }
    }
    groups
}
