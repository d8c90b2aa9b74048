//! Create: make a cluster that is provably ours, and wait until it has settled.

use crate::mapping::{Spec, connect_defaults, unless_empty};
use crate::{live, model, origin, owner, settle, tags};
use aws_sdk_ecs::Client;
use aws_sdk_ecs::operation::create_cluster::builders::CreateClusterFluentBuilder;
use aws_sdk_ecs::types::Cluster;
use stackhand::{Check, Code, Error, New, Op, Result, mins};
use stackhand_ecs::explain_refusal;

pub(crate) async fn run(ecs: &Client, op: Op<New>, want: model::Cluster) -> Result<model::Cluster> {
    let request = op.request();
    let name = want
        .cluster_name
        .clone()
        .unwrap_or_else(|| request.generate_name(origin::LONGEST_GENERATED_NAME));
    let (spec, mark) = (Spec::of(&want)?, stackhand::Ownership::mark(&request));
    let mut tags = tags::wanted(request.stack_tags(), &want)?;
    tags.extend(origin::own_tags(&request, tags.len() + 1 < tags::LIMIT));
    let create = ecs
        .create_cluster()
        .cluster_name(&name)
        .set_tags(Some(tags::to_sdk(&tags)))
        .set_settings(unless_empty(spec.settings))
        .set_configuration(spec.configuration)
        .set_service_connect_defaults(connect_defaults(spec.namespace.as_deref())?)
        .set_capacity_providers(unless_empty(spec.providers))
        .set_default_capacity_provider_strategy(unless_empty(spec.strategy));

    let first_try = || async {
        match claim(ecs, &name, &mark, create.clone()).await {
            // It may take longer to clear than a registry type may stay unidentified. Two reads have
            // just shown that the name is no one else's.
            Err(error) if is_passing_refusal(&error) => Ok(None),
            claimed => claimed.map(Some),
        }
    };
    let arn = op.call("create", |_| first_try()).await?;
    let op = op.identify(&name);
    let arn = match arn {
        Some(arn) => arn,
        None => {
            let retry =
                || async { claim(ecs, &name, &mark, create.clone()).await.map(Check::ready) };
            op.stabilize("retry", retry).timeout(mins(10)).await?
        }
    };
    settle::wait(ecs, &op, true, |cluster| owner::mark_on(cluster) == Some(&mark)).await?;
    Ok(model::Cluster { arn: Some(arn), ..want })
}

/// Whether ECS refused the call for a reason that clears with time.
fn is_passing_refusal(error: &Error) -> bool {
    error.aws_code().is_some() && error.is_retryable() && error.retry_period().is_some()
}

/// Returns the ARN of a cluster that bears `mark`, creating it if need be.
///
/// `CreateCluster` takes no token and answers with any cluster of that name, so only the tag can
/// tell our own, met again after a crash, from one that someone made just before us.
async fn claim(
    ecs: &Client,
    name: &str,
    mark: &str,
    create: CreateClusterFluentBuilder,
) -> Result<String> {
    if let Some(existing) = live::find(ecs, name).await? {
        return judge(existing, mark);
    }
    let answered = create.send().await.map_err(explain_refusal).and_then(|reply| {
        let empty = || Error::new(Code::ServiceInternalError, "CreateCluster returned no cluster.");
        reply.cluster.ok_or_else(empty)
    });
    let cluster = match answered {
        Ok(cluster) if owner::mark_on(&cluster).is_some() => cluster,
        // An answer may leave the tags out, and a refusal may be over a namesake: look again.
        unclear => live::find(ecs, name).await?.map_or(unclear, Ok)?,
    };
    judge(cluster, mark)
}

fn judge(cluster: Cluster, mark: &str) -> Result<String> {
    let name = live::name(&cluster);
    if owner::mark_on(&cluster) == Some(mark) {
        live::arn(cluster)
    } else if live::is_being_deleted(&cluster) {
        let why = format!("An earlier cluster {name} is still being deleted.");
        Err(Error::new(Code::ResourceConflict, why).retry_for(mins(5)))
    } else {
        Err(owner::taken(&cluster))
    }
}
