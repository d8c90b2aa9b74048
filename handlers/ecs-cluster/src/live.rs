//! The cluster as ECS shows it.

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::{CapacityProvider, CapacityProviderStatus, Cluster, ClusterField};
use stackhand::{Code, Error, Result};
use stackhand_ecs::is_valid_name;
use std::collections::BTreeSet;

/// `DescribeCapacityProviders` answers in pages of this size.
const PROVIDERS_PER_CALL: usize = 10;

/// The cluster of this name, unless there is none or it has been deleted.
pub(crate) async fn find(ecs: &Client, name: &str) -> Result<Option<Cluster>> {
    Ok(describe(ecs, name).await?.filter(|cluster| !is_deleted(cluster)))
}

/// The cluster of this name. A deleted one lingers.
pub(crate) async fn describe(ecs: &Client, name: &str) -> Result<Option<Cluster>> {
    // ECS refuses to look for an impossible name, which would fail the delete of an id we never issued.
    if !is_valid_name(name) {
        return Ok(None);
    }
    let everything = vec![
        ClusterField::Attachments,
        ClusterField::Configurations,
        ClusterField::Settings,
        ClusterField::Tags,
    ];
    let reply = ecs.describe_clusters().clusters(name).set_include(Some(everything)).send().await?;
    if let Some(reason) =
        reply.failures().iter().filter_map(|it| it.reason()).find(|it| *it != "MISSING")
    {
        let message = format!("ECS could not describe cluster {name}: {reason}.");
        return Err(Error::new(Code::GeneralServiceException, message));
    }
    Ok(reply.clusters.into_iter().flatten().min_by_key(is_deleted))
}

pub(crate) async fn require(ecs: &Client, name: &str) -> Result<Cluster> {
    let missing = || Error::new(Code::NotFound, format!("Cluster {name} does not exist."));
    find(ecs, name).await?.ok_or_else(missing)
}

pub(crate) fn name(cluster: &Cluster) -> &str {
    cluster.cluster_name().unwrap_or_default()
}

pub(crate) fn arn(cluster: Cluster) -> Result<String> {
    let unnamed = || Error::new(Code::GeneralServiceException, "ECS gave the cluster no ARN.");
    cluster.cluster_arn.ok_or_else(unnamed)
}

pub(crate) fn is_deleted(cluster: &Cluster) -> bool {
    cluster.status() == Some("INACTIVE")
}

pub(crate) fn is_being_deleted(cluster: &Cluster) -> bool {
    cluster.status() == Some("DEPROVISIONING")
}

pub(crate) fn is_attaching(cluster: &Cluster) -> bool {
    cluster.attachments_status() == Some("UPDATE_IN_PROGRESS")
}

/// Those of the named capacity providers that exist, apart from Fargate's.
pub(crate) async fn providers(
    ecs: &Client,
    names: impl IntoIterator<Item = &str>,
) -> Result<Vec<CapacityProvider>> {
    let custom = names.into_iter().filter(|name| !matches!(*name, "FARGATE" | "FARGATE_SPOT"));
    let names: Vec<String> =
        custom.map(str::to_owned).collect::<BTreeSet<_>>().into_iter().collect();
    let mut providers = Vec::new();
    for names in names.chunks(PROVIDERS_PER_CALL) {
        let describe =
            ecs.describe_capacity_providers().set_capacity_providers(Some(names.to_vec()));
        providers.extend(describe.send().await?.capacity_providers.unwrap_or_default());
    }
    providers.retain(|provider| provider.status() != Some(&CapacityProviderStatus::Inactive));
    Ok(providers)
}
