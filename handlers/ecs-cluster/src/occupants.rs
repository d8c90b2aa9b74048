//! What a delete has to wait for because it belongs to other resources.

use crate::live;
use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::Cluster;
use stackhand::Result;
use stackhand_ecs::short_name;

const MOST_NAMED: usize = 5;

/// Whether ECS counts any service or task in the cluster.
pub(crate) fn are_counted(cluster: &Cluster) -> bool {
    cluster.active_services_count() > 0 || tasks(cluster) > 0
}

/// Names the services, tasks and Managed Instances providers in the cluster, if there are any.
pub(crate) async fn describe(ecs: &Client, cluster: &Cluster) -> Result<Option<String>> {
    let name = live::name(cluster);
    let services = ecs.list_services().cluster(name).max_results(100).send().await?;
    let running = ecs.list_tasks().cluster(name).send().await?;
    let providers =
        live::providers(ecs, cluster.capacity_providers().iter().map(String::as_str)).await?;
    let scoped = providers
        .iter()
        .filter(|it| it.cluster().is_some() || it.managed_instances_provider().is_some());
    let scoped: Vec<String> = scoped.filter_map(|provider| provider.name.clone()).collect();

    // The counts also cover what the lists leave out: later pages, and tasks that are still stopping.
    let kinds = [
        listed("service", services.service_arns(), cluster.active_services_count()),
        listed("task", running.task_arns(), tasks(cluster)),
        listed("Managed Instances capacity provider", &scoped, 0),
    ];
    let kinds: Vec<String> = kinds.into_iter().flatten().collect();
    Ok((!kinds.is_empty()).then(|| kinds.join(" and ")))
}

fn tasks(cluster: &Cluster) -> i32 {
    cluster.running_tasks_count().saturating_add(cluster.pending_tasks_count())
}

/// Such as `7 services (a, b, c, d, e and 2 more)`.
fn listed(kind: &str, arns: &[String], counted: i32) -> Option<String> {
    let total = arns.len().max(usize::try_from(counted).unwrap_or(0));
    let names: Vec<&str> = arns.iter().take(MOST_NAMED).map(|arn| short_name(arn)).collect();
    let amount = if total == 1 { format!("1 {kind}") } else { format!("{total} {kind}s") };
    match (names.len(), total - names.len()) {
        (0, 0) => None,
        (0, _) => Some(format!("{amount} (stopping)")),
        (_, 0) => Some(format!("{amount} ({})", names.join(", "))),
        (_, more) => Some(format!("{amount} ({} and {more} more)", names.join(", "))),
    }
}
