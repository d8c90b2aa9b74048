//! The tag that says whose cluster this is: `stack-name/LogicalId`, a space, and the token of the
//! create that made it. A space and the [origin](crate::origin) may follow.

use crate::live;
use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::Cluster;
use stackhand::{Check, Code, Error, Op, Ownership, Request, Result, Stored};
use stackhand_ecs::tags;
use std::time::Duration;

const KEY: &str = Ownership::TAG;

/// The tag's owner and token.
pub(crate) fn mark_on(cluster: &Cluster) -> Option<&str> {
    let value = tags::get(cluster.tags(), KEY)?;
    Some(value.match_indices(' ').nth(1).map_or(value, |(end, _)| &value[..end]))
}

/// What tells this cluster from a later one of the same name. A cluster that was handed over has none.
pub(crate) fn token_on(cluster: &Cluster) -> Option<&str> {
    mark_on(cluster)?.split(' ').nth(1)
}

/// Whether the request may change the cluster. One without a stack names its target by hand, and may.
pub(crate) fn may_change(request: &Request, cluster: &Cluster) -> bool {
    Ownership::of(request, mark_on(cluster)) == Ownership::Ours
}

fn whose(cluster: &Cluster) -> String {
    match Ownership::owner_in(mark_on(cluster)) {
        Some(owner) => format!("its {KEY} tag names {owner}"),
        None => format!("no {KEY} tag names a stack"),
    }
}

/// Passes on what `read` has `found`, but reads again for `patience` before it believes a NotFound.
pub(crate) async fn confirm<T, Fut, Wait>(
    op: &Op,
    found: Result<T>,
    read: impl Fn() -> Fut + Sync,
    patience: impl Fn() -> Wait + Sync,
) -> Result<T>
where
    T: Stored,
    Fut: Future<Output = Result<T>> + Send,
    Wait: Future<Output = Duration> + Send,
{
    match found {
        // Without a stack, the caller has named the cluster by hand.
        Err(error) if error.code() == Code::NotFound && op.request().owner().is_some() => {}
        found => return found,
    }
    let reread = || async {
        match read().await {
            Err(error) if error.code() == Code::NotFound => {
                Ok(Check::failed(error).confirmed_for(patience().await))
            }
            found => found.map(Check::ready),
        }
    };
    let found = op.stabilize("visible", reread).await?;
    op.checkpoint("store", || async { Ok(()) }).await?;
    Ok(found)
}

/// The cluster, if it exists and this request may change it.
pub(crate) async fn require_ours(ecs: &Client, request: &Request, name: &str) -> Result<Cluster> {
    let cluster = live::require(ecs, name).await?;
    if may_change(request, &cluster) {
        return Ok(cluster);
    }
    let message = format!(
        "Cluster {name} is not this stack's ({}), so it was left alone. To hand it over, run: aws ecs \
         tag-resource --resource-arn {} --tags key={KEY},value={}",
        whose(&cluster),
        cluster.cluster_arn().unwrap_or_default(),
        request.owner().unwrap_or_default(),
    );
    Err(Error::new(Code::NotFound, message))
}

/// The error for a create that finds the name in use.
pub(crate) fn taken(cluster: &Cluster) -> Error {
    let (name, whose) = (live::name(cluster), whose(cluster));
    let message = format!(
        "Cluster {name} already exists ({whose}), and was left alone. Choose another ClusterName, or \
         delete or import that cluster."
    );
    Error::new(Code::AlreadyExists, message)
}
