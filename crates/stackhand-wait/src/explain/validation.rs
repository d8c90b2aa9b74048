//! A change set or an early validation that failed. The stack's events name neither the resource nor
//! the property, and a change set leaves no event at all.

use std::time::SystemTime;

use aws_sdk_cloudformation::types::{
    ChangeSetStatus, EventFilter, HookFailureMode, OperationEvent, ResourceStatus, StackEvent,
};
use stackhand::mins;

use super::reads::{Reads, read};
use crate::{Activity, Cause, Event, Explanation};

const CHANGE_SET: &str = "AWS::CloudFormation::ChangeSet";
const NO_CHANGES: [&str; 2] = ["didn't contain changes", "No updates are to be performed"];
const MOST_PAGES: usize = 5;
const MOST_ERRORS: usize = 20;

/// The stack's latest change set, if that failed and was made no earlier than `since`.
pub(crate) async fn failed_change_set(
    reads: &Reads,
    stack: &str,
    since: Option<SystemTime>,
    notes: &mut Vec<String>,
) -> Option<Cause> {
    let request = reads.cloudformation.list_change_sets().stack_name(stack);
    let list = async { Ok(request.into_paginator().items().send().try_collect().await?) };
    let sets = read("cloudformation:ListChangeSets", notes, list).await.ok()?;
    let set = sets.into_iter().max_by_key(|set| set.creation_time)?;
    let reason = set.status_reason().unwrap_or_default();
    if set.status != Some(ChangeSetStatus::Failed)
        || NO_CHANGES.iter().any(|it| reason.contains(it))
    {
        return None;
    }
    let event = StackEvent::builder()
        .stack_id(stack)
        .set_event_id(set.change_set_id.clone())
        .set_physical_resource_id(set.change_set_id)
        .set_logical_resource_id(set.change_set_name)
        .resource_type(CHANGE_SET)
        .resource_status(ResourceStatus::CreateFailed)
        .set_resource_status_reason(set.status_reason)
        .set_timestamp(set.creation_time);
    let event = Event::from_sdk(event.build());
    (Some(event.time) >= since)
        .then(|| Cause::new(&format!("Change set {}", event.logical_id), &event))
}

pub(super) fn matches(it: &Activity) -> bool {
    it.event.resource_type == CHANGE_SET || (it.event.is_own() && it.says(&["validation fail"]))
}

pub(super) async fn explain(reads: &Reads, it: &Activity, found: &mut Explanation) {
    let change_set = it.event.physical_id.clone().filter(|_| it.event.resource_type == CHANGE_SET);
    let request = reads.cloudformation.describe_events().stack_name(&it.event.stack_id);
    let request = request
        .set_change_set_name(change_set)
        .filters(EventFilter::builder().failed_events(true).build());
    let list = async {
        let (mut events, mut pages) = (Vec::new(), request.into_paginator().send());
        for _ in 0..MOST_PAGES {
            let Some(page) = pages.try_next().await? else { break };
            events.extend(page.operation_events.unwrap_or_default());
        }
        Ok(events)
    };
    let events =
        read("cloudformation:DescribeEvents", &mut found.notes, list).await.unwrap_or_default();
    let is_ours = |event: &&OperationEvent| match event
        .operation_id()
        .zip(it.event.operation_id.as_deref())
    {
        Some((one, other)) => one == other,
        None => event
            .timestamp
            .and_then(|time| SystemTime::try_from(time).ok())
            .is_none_or(|time| time + mins(1) >= it.began),
    };
    let errors: Vec<_> =
        events.iter().filter(is_ours).filter_map(describe).take(MOST_ERRORS).collect();
    let next_step = match errors.iter().any(|error| error.contains("already exists")) {
        true => {
            "Give the resource another name, import the one that exists, or delete that one. Then deploy again."
        }
        false => "Correct the template or its parameters, and deploy again.",
    };
    found.next_step.get_or_insert_with(|| next_step.to_owned());
    if let [first, others @ ..] = &errors[..] {
        found.conclude(true, first, next_step);
        found.evidence.extend_from_slice(others);
    }
}

fn describe(event: &OperationEvent) -> Option<String> {
    let only_warns = [&event.validation_failure_mode, &event.hook_failure_mode]
        .contains(&&Some(HookFailureMode::Warn));
    let reason =
        event.validation_status_reason().or(event.hook_status_reason()).filter(|_| !only_warns)?;
    let place = event.validation_path().or(event.logical_resource_id()).unwrap_or("The template");
    let named = event
        .logical_resource_id()
        .filter(|name| !place.contains(name))
        .map(|name| format!("{name}, "));
    let kind = event.resource_type().map(|kind| format!(" ({kind})"));
    Some(format!("{}{place}{}: {reason}", named.unwrap_or_default(), kind.unwrap_or_default()))
}
