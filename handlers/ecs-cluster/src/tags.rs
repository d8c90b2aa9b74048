//! The tags that a template and its stack put on the cluster.

use crate::model;
use aws_sdk_ecs::types::Cluster;
use stackhand::{Ownership, Result, Stamped, TagDiff, TagRules, Tags};
pub(crate) use stackhand_ecs::tags::{LIMIT, apply, get, to_sdk};

/// The owner's tag always takes one.
pub(crate) const RULES: TagRules = TagRules::new(LIMIT - 1, &[Ownership::TAG, Stamped::TAG]);

pub(crate) fn stated(
    cluster: &model::Cluster,
) -> impl Iterator<Item = (Option<&str>, Option<&str>)> {
    cluster.tags.iter().flatten().map(|tag| (tag.key.as_deref(), tag.value.as_deref()))
}

pub(crate) fn wanted(stack_tags: &Tags, cluster: &model::Cluster) -> Result<Tags> {
    RULES.wanted(stack_tags, stated(cluster)).map_err(|error| match error.path() == Some("Tags") {
        true => error.append(format!("ECS allows {LIMIT}, and one must be {}.", Ownership::TAG)),
        false => error,
    })
}

/// Whether the cluster lacks some of `diff`.
pub(crate) fn are_due(cluster: &Cluster, diff: &TagDiff) -> bool {
    let has = |key: &String| cluster.tags().iter().any(|tag| tag.key() == Some(key));
    let differs = |(key, value): (&String, &String)| {
        !has(key) || get(cluster.tags(), key).unwrap_or_default() != value
    };
    diff.remove().iter().any(has) || diff.set().iter().any(differs)
}
