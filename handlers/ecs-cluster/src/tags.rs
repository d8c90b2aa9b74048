//! The tags that a template and its stack put on the cluster.

use crate::{live, model, origin};
use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::{Cluster, Tag};
use stackhand::{Code, Error, Ownership, Result, TagDiff, TagRules, Tags};

/// For one resource, and for one call.
pub(crate) const MOST_TAGS: usize = 50;
/// The owner's tag always takes one.
pub(crate) const RULES: TagRules = TagRules::new(MOST_TAGS - 1, &[Ownership::TAG, origin::KEY]);

pub(crate) fn stated(
    cluster: &model::Cluster,
) -> impl Iterator<Item = (Option<&str>, Option<&str>)> {
    cluster.tags.iter().flatten().map(|tag| (tag.key.as_deref(), tag.value.as_deref()))
}

pub(crate) fn wanted(stack_tags: &Tags, cluster: &model::Cluster) -> Result<Tags> {
    RULES.wanted(stack_tags, stated(cluster)).map_err(|error| {
        match error.message().starts_with("Tags: ") {
            true => {
                error.append(format!("ECS allows {MOST_TAGS}, and one must be {}.", Ownership::TAG))
            }
            false => error,
        }
    })
}

pub(crate) fn for_ecs(tags: &Tags) -> Vec<Tag> {
    tags.iter().map(|(key, value)| Tag::builder().key(key).value(value).build()).collect()
}

/// Whether the cluster lacks some of `diff`.
pub(crate) fn are_due(cluster: &Cluster, diff: &TagDiff) -> bool {
    let has = |key: &String| cluster.tags().iter().any(|tag| tag.key() == Some(key));
    let differs = |(key, value): (&String, &String)| {
        !has(key) || live::tag(cluster, key).unwrap_or_default() != value
    };
    diff.remove().iter().any(has) || diff.set().iter().any(differs)
}

/// Removes before it adds, so that a full set of tags can be exchanged.
pub(crate) async fn apply(ecs: &Client, arn: &str, diff: &TagDiff) -> Result<()> {
    for keys in diff.remove().chunks(MOST_TAGS) {
        ecs.untag_resource().resource_arn(arn).set_tag_keys(Some(keys.to_vec())).send().await?;
    }
    if diff.set().is_empty() {
        return Ok(());
    }
    let tag = ecs.tag_resource().resource_arn(arn).set_tags(Some(for_ecs(diff.set())));
    match tag.clone().send().await.map_err(Error::from) {
        // There may be no room. The origin's tag has done its main job by now, and gives way.
        Err(error) if matches!(error.code(), Code::InvalidRequest | Code::ServiceLimitExceeded) => {
            let untag = ecs.untag_resource().resource_arn(arn).tag_keys(origin::KEY);
            untag.send().await.map_err(|_| error)?;
            Ok(tag.send().await.map(drop)?)
        }
        tagged => tagged.map(drop),
    }
}
