//! A reason that tells nothing: the calls of CloudFormation's that failed meanwhile, as leads.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::reads::{Reads, read};
use crate::signed::{items, text};
use crate::{Activity, Explanation};

const OPAQUE: [&str; 10] = [
    "internal failure",
    "internalfailure",
    "internal error",
    "exceeded attempts to wait",
    "did not stabilize",
    "message: \"null\"",
    "error occurred during operation",
    "access denied for operation",
    "invalid request provided: aws::",
    "unknown error",
];
/// Handlers ask for what is not there all the time.
const HARMLESS: [&str; 4] = ["NotFound", "NoSuch", "DoesNotExist", "Throttl"];
/// CloudTrail takes two calls a second.
const MOST_PAGES: usize = 4;
const MOST_LEADS: usize = 3;

pub(super) fn matches(it: &Activity) -> bool {
    let is_resource =
        !it.event.is_own() && it.event.nested_stack().is_none() && it.service.is_none();
    is_resource && it.has_own_failure() && (it.reason().is_empty() || it.says(&OPAQUE))
}

pub(super) async fn explain(reads: &Reads, it: &Activity, found: &mut Explanation) {
    let second =
        |time: SystemTime| time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs());
    let list = async {
        let mut body = json!({"StartTime": second(it.began), "EndTime": second(it.event.time) + 1});
        let mut calls = Vec::new();
        for _ in 0..MOST_PAGES {
            let target = "com.amazonaws.cloudtrail.v20131101.CloudTrail_20131101.LookupEvents";
            let page = reads.signed.json("cloudtrail", target, body.clone()).await?;
            let events = items(&page, "Events").iter();
            calls.extend(
                events
                    .filter_map(|event| serde_json::from_str(text(event, "CloudTrailEvent")).ok()),
            );
            if text(&page, "NextToken").is_empty() {
                break;
            }
            body["NextToken"] = page["NextToken"].clone();
        }
        Ok(calls)
    };
    let Ok(calls) = read("cloudtrail:LookupEvents", &mut found.notes, list).await else { return };
    let leads = leads(calls, &it.event.resource_type);
    let next_step = match leads.is_empty() {
        true => "CloudTrail shows no failed call, but it lags by up to 15 minutes. Ask again then.",
        false => "Follow the lead, which may be harmless or another resource's.",
    };
    found.next_step.get_or_insert_with(|| next_step.to_owned());
    found.evidence.extend(leads);
}

/// Those of the resource's own service come first.
fn leads(mut calls: Vec<Value>, resource_type: &str) -> Vec<String> {
    let service = resource_type.split("::").nth(1).unwrap_or_default().to_lowercase();
    let source =
        |call: &Value| text(call, "eventSource").trim_end_matches(".amazonaws.com").to_owned();
    calls.retain(|call| {
        let (code, callers) = (
            text(call, "errorCode"),
            [text(&call["userIdentity"], "invokedBy"), text(call, "userAgent")],
        );
        callers.contains(&"cloudformation.amazonaws.com")
            && !code.is_empty()
            && !HARMLESS.iter().any(|it| code.contains(it))
    });
    calls.sort_by_key(|call| !service.starts_with(&source(call)));
    let mut leads = Vec::new();
    for call in &calls {
        let [name, code, message] =
            ["eventName", "errorCode", "errorMessage"].map(|key| text(call, key));
        let opening = format!("A lead from CloudTrail: {}:{name} failed with {code}", source(call));
        if leads.len() < MOST_LEADS && !leads.iter().any(|lead: &String| lead.starts_with(&opening))
        {
            leads.push(format!("{opening}. {message}"));
        }
    }
    leads
}
