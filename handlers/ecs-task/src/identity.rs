//! The physical id, and the marks by which a task is known as this resource's. All are stored formats.

use std::fmt;
use std::time::Duration;

use aws_sdk_ecs::types::Task as LiveTask;
use serde_json::json;
use sha2::{Digest, Sha256};
use stackhand::{Request, secs};
use stackhand_ecs::tags;

use crate::model::Task;

/// `TaskArn|Fingerprint`.
pub(crate) struct Identity<'a> {
    pub(crate) task_arn: &'a str,
    pub(crate) fingerprint: &'a str,
}

impl<'a> Identity<'a> {
    /// `None` for an id that CloudFormation made up.
    pub(crate) fn parse(id: &'a str) -> Option<Self> {
        let (task_arn, fingerprint) = id.split_once('|')?;
        task_arn.starts_with("arn:").then_some(Self { task_arn, fingerprint })
    }
}

impl fmt::Display for Identity<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}|{}", self.task_arn, self.fingerprint)
    }
}

/// A digest of whatever shapes the task, and of `Trigger`.
pub(crate) fn fingerprint(request: &Request, task: &Task) -> String {
    let mut shape = Task {
        timeout_seconds: None,
        capacity_timeout_seconds: None,
        log_lines: None,
        ..task.clone()
    };
    // These are the schema's unordered lists.
    if let Some(tags) = &mut shape.tags {
        tags.sort_by(|a, b| (&a.key, &a.value).cmp(&(&b.key, &b.value)));
    }
    let network = shape.network_configuration.as_mut();
    if let Some(vpc) = network.and_then(|it| it.awsvpc_configuration.as_mut()) {
        vpc.subnets.sort();
        vpc.security_groups.iter_mut().for_each(|groups| groups.sort());
    }
    let mut content = json!([request.stack_id(), shape]);
    content.sort_all_objects();
    digest(&content.to_string(), 16)
}

/// The `startedBy` of every task of this resource, which ListTasks can filter by.
pub(crate) fn started_by(request: &Request) -> String {
    let resource = json!([request.stack_id(), request.logical_id()]);
    format!("stackhand-{}", digest(&resource.to_string(), 24))
}

/// The origin's tag holds [`Request::stamp`]. Since revision 2, a space and `TimeoutSeconds` follow.
pub(crate) fn stamp_on(task: &LiveTask) -> Option<&str> {
    tags::origin(task.tags())?.split(' ').next()
}

/// The `TimeoutSeconds` that the task was started with.
pub(crate) fn timeout_on(task: &LiveTask) -> Option<Duration> {
    let seconds: u32 = tags::origin(task.tags())?.split(' ').nth(1)?.parse().ok()?;
    Some(secs(seconds.into()))
}

fn digest(text: &str, digits: usize) -> String {
    Sha256::digest(text).iter().take(digits / 2).map(|byte| format!("{byte:02x}")).collect()
}
