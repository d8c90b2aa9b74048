//! The tag by which a cancelled create's cluster is found: the create's stamp, a space, and the
//! second at which it began, since ECS does not say when a cluster was made.

use crate::{live, owner};
use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::Cluster;
use stackhand::{Code, Error, Ownership, Request, Result, Stamped, Tags, secs};
use std::time::UNIX_EPOCH;

pub(crate) const KEY: &str = "stackhand:origin";
/// ECS allows 255, but the name is part of every task's ARN.
pub(crate) const LONGEST_GENERATED_NAME: usize = 128;

/// Our own tags for a new cluster. Without room for both, the origin follows the owner's mark, unless
/// that is too long.
pub(crate) fn tags(request: &Request, has_room: bool) -> Tags {
    let began = request.started_at().duration_since(UNIX_EPOCH).unwrap_or_default();
    let origin = format!("{} {}", request.stamp(), began.as_secs());
    let mark = Ownership::mark(request);
    if has_room {
        return Tags::from([(owner::KEY.into(), mark), (KEY.into(), origin)]);
    }
    let both = Some(format!("{mark} {origin}")).filter(|it| it.len() <= 256);
    Tags::from([(owner::KEY.into(), both.unwrap_or(mark))])
}

pub(crate) async fn find(
    ecs: &Client,
    request: &Request,
    stated_name: Option<String>,
) -> Result<Vec<Stamped>> {
    let names = match stated_name {
        Some(name) => vec![name],
        None => generated_names(ecs, request).await?,
    };
    let mut found = Vec::new();
    for name in names {
        found.extend(live::find(ecs, &name).await?.and_then(|it| stamp_on(request, &it)));
    }
    Ok(found)
}

async fn generated_names(ecs: &Client, request: &Request) -> Result<Vec<String>> {
    let listed = ecs.list_clusters().into_paginator().items().send().try_collect().await;
    let arns: Vec<String> = match listed.map_err(Error::from) {
        Err(error) if error.code() == Code::AccessDenied => {
            tracing::warn!("without ecs:ListClusters, a lost cluster of a generated name may stay");
            Vec::new()
        }
        listed => listed?,
    };
    let (own, prefix) = (
        request.generate_name(LONGEST_GENERATED_NAME),
        request.name_prefix(LONGEST_GENERATED_NAME),
    );
    let names = arns.iter().map(|arn| live::short_name(arn));
    let others = names.filter(|name| name.starts_with(&prefix) && *name != own);
    Ok(others.chain([own.as_str()]).map(str::to_owned).collect())
}

fn stamp_on(request: &Request, cluster: &Cluster) -> Option<Stamped> {
    let mark = live::tag(cluster, owner::KEY);
    let Some(origin) = live::tag(cluster, KEY).or_else(|| mark?.splitn(3, ' ').nth(2)) else {
        // The mark's token still proves that it was this very request.
        let stamped = || Stamped::new(live::name(cluster), &request.stamp(), request.started_at());
        return (mark? == Ownership::mark(request)).then(stamped);
    };
    let (stamp, began) = origin.split_once(' ')?;
    let created_at = UNIX_EPOCH.checked_add(secs(began.parse().ok()?))?;
    Some(Stamped::new(live::name(cluster), stamp, created_at))
}
