//! Whose service it is, and which create made it.

use std::time::{Duration, SystemTime};

use aws_sdk_ecs::types::Service as Live;
use serde_json::Value;
use stackhand::{Code, Error, Ownership, Request, Result, Tags, secs};

use crate::arn;
use crate::mapping::tag;
use crate::tags::{self, ORIGIN_TAG, OWNER_TAG, TAG_LIMIT};

/// How far ECS's clock may be ahead of ours.
const CLOCK_SLACK: Duration = secs(10);

/// Another owner's service is NotFound: ours is gone, and this one must not be touched.
pub(crate) fn check(request: &Request, live: &Live) -> Result<()> {
    let Some(owner) = request.owner() else { return Ok(()) };
    let whose = match Ownership::of(request, tag(live, OWNER_TAG)) {
        Ownership::Ours => return Ok(()),
        Ownership::Other(other) => format!("belongs to {other}"),
        _ if is_ours_without_room(request, live) => return Ok(()),
        _ => "was not created by this resource".to_owned(),
    };
    let name = live.service_name().unwrap_or_default();
    let room = if tags::is_full(live) { "remove one of its 50 tags and " } else { "" };
    let why = format!(
        "Service {name} {whose}, and was left alone. To hand it over, {room}tag it \
         {OWNER_TAG}={owner}."
    );
    Err(Error::new(Code::NotFound, why))
}

/// Whether the service lacks the owner's tag only because its template's tags left no room.
fn is_ours_without_room(request: &Request, live: &Live) -> bool {
    let templates = [
        stated_tags(request.stack_tags(), request.raw_properties()),
        stated_tags(request.previous_stack_tags(), request.raw_previous_properties()),
    ];
    let is_full = tags::is_full(live);
    if let Some((identified, created)) = request.created_at().zip(created_at(live)) {
        // An update that stopped between two tag calls leaves fewer than its template's.
        let had_no_room = is_full || templates.iter().any(|tags| tags.len() >= TAG_LIMIT);
        return had_no_room && created <= identified + CLOCK_SLACK;
    }
    let (properties, tags) = (request.raw_properties(), tags::counted(live));
    // A registry type's delete may come with the identifier alone, which leaves only the stack to go by.
    if properties.as_object().is_some_and(|it| it.keys().eq(["ServiceArn"])) {
        let stack = tag(live, "aws:cloudformation:stack-id");
        return is_full
            && stack.is_none_or(|it| Some(it) == request.stack_id())
            && templates[0].keys().all(|key| tags.contains_key(key));
    }
    let is_stated =
        |(key, value): (&String, &String)| templates.iter().any(|it| it.get(key) == Some(value));
    let prefix = request.name_prefix(arn::NAME_LIMIT);
    let has_generated_name = properties.get("ServiceName").is_none()
        && live.service_name().is_some_and(|it| it.starts_with(&prefix));
    is_full && (has_generated_name || tags.iter().all(is_stated))
}

/// Reads raw properties, since a delete must work with invalid ones too.
fn stated_tags(stack_tags: &Tags, properties: &Value) -> Tags {
    let own = properties["Tags"].as_array().into_iter().flatten();
    tags::RULES.merged(stack_tags, own.map(|tag| (tag["Key"].as_str(), tag["Value"].as_str())))
}

pub(crate) fn created_at(live: &Live) -> Option<SystemTime> {
    SystemTime::try_from(*live.created_at()?).ok()
}

/// The owner's tag of a service that has no room for the stamp's: the mark, a space and the stamp.
/// A very long owner leaves room for the mark alone.
pub(crate) fn stamped_mark(request: &Request) -> String {
    let mark = Ownership::mark(request);
    Some(format!("{mark} {}", request.stamp())).filter(|it| it.len() <= 256).unwrap_or(mark)
}

/// The stamp of the create that made the service. Where no tag holds one, a mark or a generated name
/// can still prove that it was `request`.
pub(crate) fn stamp_on(request: &Request, live: &Live) -> Option<String> {
    let mark = tag(live, OWNER_TAG);
    let tagged = tag(live, ORIGIN_TAG).or_else(|| mark?.split(' ').nth(2));
    let is_requests = match mark {
        Some(mark) => mark == Ownership::mark(request),
        None => live.service_name() == Some(&request.generate_name(arn::NAME_LIMIT)),
    };
    tagged.map(str::to_owned).or_else(|| is_requests.then(|| request.stamp()))
}
