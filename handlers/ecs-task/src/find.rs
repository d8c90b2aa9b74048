//! Finds the running tasks of this resource by their `startedBy`.

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::{Task as LiveTask, TaskField};
use stackhand::{Code, Error, Request, Result, Stamped};

use crate::identity::{Identity, fingerprint, stamp_on, started_by};
use crate::model::Task;
use crate::run::created_at;

/// One page is enough, since a resource runs one task at a time.
pub(crate) async fn running_arns(
    ecs: &Client,
    request: &Request,
    cluster: Option<&str>,
) -> Result<Vec<String>> {
    let list = ecs.list_tasks().set_cluster(cluster.map(Into::into));
    match list.started_by(started_by(request)).send().await.map_err(Error::from) {
        // A cluster that does not or cannot exist has no tasks, and RunTask says better what is wrong.
        Err(error) if matches!(error.code(), Code::NotFound | Code::InvalidRequest) => {
            Ok(Vec::new())
        }
        listed => Ok(listed?.task_arns.unwrap_or_default()),
    }
}

pub(crate) async fn running(
    ecs: &Client,
    request: &Request,
    properties: &Task,
) -> Result<Vec<LiveTask>> {
    let arns = running_arns(ecs, request, properties.cluster.as_deref()).await?;
    if arns.is_empty() {
        return Ok(Vec::new());
    }
    let describe = ecs.describe_tasks().set_cluster(properties.cluster.clone());
    let answer = describe.set_tasks(Some(arns)).include(TaskField::Tags).send().await?;
    Ok(answer.tasks.unwrap_or_default())
}

pub(crate) async fn stamped(
    ecs: &Client,
    request: &Request,
    properties: &Task,
) -> Result<Vec<Stamped>> {
    let fingerprint = &fingerprint(request, properties);
    let stamped = |task: &LiveTask| {
        let id = Identity { task_arn: task.task_arn()?, fingerprint };
        Some(Stamped::new(id.to_string(), stamp_on(task)?, created_at(task)?))
    };
    Ok(running(ecs, request, properties).await?.iter().filter_map(stamped).collect())
}
