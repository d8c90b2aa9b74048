//! The tag by which a cancelled create's cluster is found: the create's stamp, a space, and the
//! second at which it began, since ECS does not say when a cluster was made.

use crate::live;
use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::Cluster;
use stackhand::{Ownership, Request, Result, Stamped, Tags, secs};
use stackhand_ecs::{generated_names, tags};
use std::time::UNIX_EPOCH;

/// ECS allows 255, but the name is part of every task's ARN.
pub(crate) const LONGEST_GENERATED_NAME: usize = 128;

/// Our own tags for a new cluster. Without room for both, the origin follows the owner's mark.
pub(crate) fn own_tags(request: &Request, has_room: bool) -> Tags {
    let began = request.started_at().duration_since(UNIX_EPOCH).unwrap_or_default();
    let origin = format!("{} {}", request.stamp(), began.as_secs());
    match has_room {
        true => [(Ownership::TAG.into(), Ownership::mark(request)), (Stamped::TAG.into(), origin)]
            .into(),
        false => [(Ownership::TAG.into(), tags::mark_with_origin(request, &origin))].into(),
    }
}

pub(crate) async fn find(
    ecs: &Client,
    request: &Request,
    stated_name: Option<String>,
) -> Result<Vec<Stamped>> {
    let names = match stated_name {
        Some(name) => vec![name],
        None => {
            let listed = ecs.list_clusters().into_paginator().items().send().try_collect().await;
            generated_names(request, LONGEST_GENERATED_NAME, listed)?
        }
    };
    let mut found = Vec::new();
    for name in names {
        found.extend(live::find(ecs, &name).await?.and_then(|it| stamp_on(request, &it)));
    }
    Ok(found)
}

fn stamp_on(request: &Request, cluster: &Cluster) -> Option<Stamped> {
    let Some(origin) = tags::origin(cluster.tags()) else {
        // The mark's token still proves that it was this very request.
        let stamped = || Stamped::new(live::name(cluster), &request.stamp(), request.started_at());
        return (tags::get(cluster.tags(), Ownership::TAG)? == Ownership::mark(request))
            .then(stamped);
    };
    let (stamp, began) = origin.split_once(' ')?;
    let created_at = UNIX_EPOCH.checked_add(secs(began.parse().ok()?))?;
    Some(Stamped::new(live::name(cluster), stamp, created_at))
}
