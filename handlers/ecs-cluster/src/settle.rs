//! The wait that ends a create or an update.

use crate::live;
use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::Cluster;
use stackhand::{Check, Code, Error, Op, Result, STALE_FOR, mins, secs};
use stackhand_ecs::SECOND_READ;

/// Waits until the cluster is `ACTIVE` with its attachments settled.
///
/// Reads can lag, so nothing is judged until `is_current` accepts one. Failed attachments count
/// only if this operation `attached` something: an older failure must not block every update.
pub(crate) async fn wait(
    ecs: &Client,
    op: &Op,
    attached: bool,
    is_current: impl Fn(&Cluster) -> bool + Sync,
) -> Result<()> {
    let (name, is_current) = (&op.id().to_owned(), &is_current);
    let check = |seen: bool| async move {
        Ok(match live::find(ecs, name).await? {
            Some(cluster) if is_current(&cluster) => judge(&cluster, attached).keep(true),
            None if seen => deleted(name).confirmed_for(STALE_FOR),
            _ => Check::pending("waiting for ECS to show the change"),
        })
    };
    op.stabilize_with("settled", check).backoff(secs(1), secs(5)).timeout(mins(15)).await
}

fn judge(cluster: &Cluster, attached: bool) -> Check<(), bool> {
    let name = live::name(cluster);
    let attachments_failed = attached && cluster.attachments_status() == Some("UPDATE_FAILED");
    match cluster.status().unwrap_or("in an unknown state") {
        "DEPROVISIONING" => deleted(name).confirmed_for(SECOND_READ),
        status if status == "FAILED" || attachments_failed => failed(format!(
            "ECS could not set up the attachments of cluster {name}{}. Check its capacity providers' \
             Auto Scaling groups and its Service Connect namespace.",
            failed_attachments(cluster)
        ))
        .confirmed_for(SECOND_READ),
        "ACTIVE" if live::is_attaching(cluster) => {
            Check::pending("waiting for attachments to settle")
        }
        "ACTIVE" => Check::ready(()),
        status => Check::pending(format!("{status}, waiting for ACTIVE")),
    }
}

fn failed_attachments(cluster: &Cluster) -> String {
    let failed = cluster.attachments().iter().filter(|it| it.status() == Some("FAILED"));
    let described = failed.map(|attachment| {
        let details = attachment
            .details()
            .iter()
            .filter_map(|it| Some(format!(" {}={}", it.name()?, it.value()?)));
        format!(" ({}{})", attachment.r#type().unwrap_or("attachment"), details.collect::<String>())
    });
    described.collect()
}

fn deleted(name: &str) -> Check<(), bool> {
    failed(format!("Cluster {name} was deleted before it had settled."))
}

fn failed(message: String) -> Check<(), bool> {
    Check::failed(Error::new(Code::NotStabilized, message))
}
