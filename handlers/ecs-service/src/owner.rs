//! Whose service it is, and which create made it.

use std::time::{Duration, SystemTime};

use aws_sdk_ecs::types::Service as Live;
use serde_json::Value;
use stackhand::{Code, Error, Ownership, Request, Result, Tags, secs};

use crate::arn;
use crate::tags::{self, LIMIT};

/// How far ECS's clock may be ahead of ours.
const CLOCK_SLACK: Duration = secs(10);

/// Another owner's service is NotFound: ours is gone, and this one must not be touched. One that may
/// be either is a ResourceConflict, since a delete would report NotFound as a success.
pub(crate) fn check(request: &Request, live: &Live) -> Result<()> {
    let Some(owner) = request.owner() else { return Ok(()) };
    let (code, whose) = match Ownership::of(request, tags::get(live.tags(), Ownership::TAG)) {
        Ownership::Ours => return Ok(()),
        Ownership::Other(other) => (Code::NotFound, format!("belongs to {other}")),
        _ => match is_ours_without_room(request, live) {
            Some(true) => return Ok(()),
            Some(false) => (Code::NotFound, "was not created by this resource".to_owned()),
            None => (Code::ResourceConflict, "shows no proof that it is this stack's".to_owned()),
        },
    };
    let name = live.service_name().unwrap_or_default();
    let room = if tags::is_full(live) { "remove one of its 50 tags and " } else { "" };
    let why = format!(
        "Service {name} {whose}, and was left alone. To hand it over, {room}tag it {}={owner}.",
        Ownership::TAG
    );
    Err(Error::new(code, why))
}

/// Whether the service lacks the owner's tag only because its template's tags left no room. `None` if
/// nothing tells, as when a registry type's delete comes with the identifier alone.
fn is_ours_without_room(request: &Request, live: &Live) -> Option<bool> {
    let templates = [
        stated_tags(request.stack_tags(), request.raw_properties()),
        stated_tags(request.previous_stack_tags(), request.raw_previous_properties()),
    ];
    let is_full = tags::is_full(live);
    if let Some((identified, created)) = request.created_at().zip(created_at(live)) {
        // An update that stopped between two tag calls leaves fewer than its template's.
        let had_no_room = is_full || templates.iter().any(|tags| tags.len() >= LIMIT);
        return Some(had_no_room && created <= identified + CLOCK_SLACK);
    }
    if !is_full {
        return Some(false);
    }
    let is_stated =
        |(key, value): (&String, &String)| templates.iter().any(|it| it.get(key) == Some(value));
    let prefix = request.name_prefix(arn::NAME_LIMIT);
    let has_generated_name = request.raw_properties().get("ServiceName").is_none()
        && live.service_name().is_some_and(|it| it.starts_with(&prefix));
    let system_tag = |name| tags::get(live.tags(), &format!("aws:cloudformation:{name}"));
    let is_named_by_aws = system_tag("stack-id") == request.stack_id()
        && system_tag("logical-id") == Some(request.logical_id());
    (has_generated_name || is_named_by_aws || tags::counted(live).iter().all(is_stated))
        .then_some(true)
}

/// Reads raw properties, since a delete must work with invalid ones too.
fn stated_tags(stack_tags: &Tags, properties: &Value) -> Tags {
    let own = properties["Tags"].as_array().into_iter().flatten();
    tags::RULES.merged(stack_tags, own.map(|tag| (tag["Key"].as_str(), tag["Value"].as_str())))
}

pub(crate) fn created_at(live: &Live) -> Option<SystemTime> {
    SystemTime::try_from(*live.created_at()?).ok()
}

/// The stamp of the create that made the service. Where no tag holds one, a mark or a generated name
/// can still prove that it was `request`.
pub(crate) fn stamp_on(request: &Request, live: &Live) -> Option<String> {
    let is_requests = match tags::get(live.tags(), Ownership::TAG) {
        Some(mark) => mark == Ownership::mark(request),
        None => live.service_name() == Some(&request.generate_name(arn::NAME_LIMIT)),
    };
    tags::origin(live.tags()).map(str::to_owned).or_else(|| is_requests.then(|| request.stamp()))
}
