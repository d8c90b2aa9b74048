//! Tags on ECS's resources, among them a handler's [owner](Ownership::TAG) and [origin](Stamped::TAG).

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::Tag;
use stackhand::{Code, Error, Ownership, Request, Result, Stamped, TagDiff, Tags};

/// The most tags of one resource, not counting those under `aws:`, and of one call.
pub const LIMIT: usize = 50;
const LONGEST_VALUE: usize = 256;

/// The value of the tag `key`.
pub fn get<'a>(tags: &'a [Tag], key: &str) -> Option<&'a str> {
    tags.iter().find(|tag| tag.key() == Some(key))?.value()
}

/// The tags as the SDK takes them.
pub fn to_sdk(tags: &Tags) -> Vec<Tag> {
    tags.iter().map(|(key, value)| Tag::builder().key(key).value(value).build()).collect()
}

/// The owner's tag of a resource that has no room for the origin's: the [mark](Ownership::mark), a
/// space and `origin`. A very long owner leaves room for the mark alone.
pub fn mark_with_origin(request: &Request, origin: &str) -> String {
    let mark = Ownership::mark(request);
    Some(format!("{mark} {origin}")).filter(|it| it.len() <= LONGEST_VALUE).unwrap_or(mark)
}

/// The origin, from its own tag or from [the owner's](mark_with_origin).
pub fn origin(tags: &[Tag]) -> Option<&str> {
    get(tags, Stamped::TAG).or_else(|| get(tags, Ownership::TAG)?.splitn(3, ' ').nth(2))
}

/// Removes before it sets, so that a full set of tags can be exchanged.
pub async fn apply(ecs: &Client, arn: &str, diff: &TagDiff) -> Result<()> {
    for keys in diff.remove().chunks(LIMIT) {
        ecs.untag_resource().resource_arn(arn).set_tag_keys(Some(keys.to_vec())).send().await?;
    }
    if diff.set().is_empty() { Ok(()) } else { set(ecs, arn, diff.set()).await }
}

/// If there is no room, the origin's tag gives way: it has done its main job once the create is over.
pub async fn set(ecs: &Client, arn: &str, tags: &Tags) -> Result<()> {
    let tag = ecs.tag_resource().resource_arn(arn).set_tags(Some(to_sdk(tags)));
    match tag.clone().send().await.map_err(Error::from) {
        Err(error) if may_be_full(&error) => {
            let untag = ecs.untag_resource().resource_arn(arn).tag_keys(Stamped::TAG);
            untag.send().await.map_err(|_| error)?;
            Ok(tag.send().await.map(drop)?)
        }
        tagged => tagged.map(drop),
    }
}

/// Whether `error` may mean too many tags, for which ECS has no code of its own.
pub fn may_be_full(error: &Error) -> bool {
    matches!(error.code(), Code::InvalidRequest | Code::ServiceLimitExceeded)
}
