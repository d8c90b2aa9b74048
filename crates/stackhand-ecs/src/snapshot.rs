//! What one poll has read from ECS. The judge asks for the parts that it lacks.

use aws_sdk_ecs::types::{Service, ServiceDeploymentBrief, Task, TaskDefinition};

use crate::time::Millis;

/// One read that the judge needs before it can go on.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Read {
    /// A bounded part of a list of tasks, from this page token on.
    List(TaskSet, Option<String>),
    /// The tasks of that part.
    Tasks(TaskSet),
    /// One stopped task, by its id.
    Task(String),
    Definition(Option<String>),
    ServiceDeployment,
    Alarms,
    ManagedScaling,
}

/// A service's tasks, by their desired status.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TaskSet {
    Running,
    Stopped,
}

/// A part of a list of tasks.
#[derive(Clone, Default)]
pub(crate) struct TaskPage {
    pub(crate) arns: Vec<String>,
    /// Where the rest begins.
    pub(crate) next: Option<String>,
    /// `None` until they are described.
    pub(crate) tasks: Option<Vec<Task>>,
    /// Whether a permission was missing, so that the page says nothing.
    pub(crate) is_denied: bool,
}

/// Each part below the service is `None` until it has been read.
#[derive(Clone, Default)]
pub(crate) struct Snapshot {
    pub(crate) now: Millis,
    /// `None` if ECS reports it missing.
    pub(crate) service: Option<Service>,
    /// Whether the service shows the settings that the operation sent.
    pub(crate) shows_change: bool,
    pub(crate) running: Option<TaskPage>,
    pub(crate) stopped: Option<TaskPage>,
    pub(crate) task: Option<Option<Task>>,
    pub(crate) definition: Option<Option<TaskDefinition>>,
    pub(crate) service_deployment: Option<Option<ServiceDeploymentBrief>>,
    pub(crate) alarms: Option<Vec<String>>,
    pub(crate) managed_scaling: Option<bool>,
}

impl Snapshot {
    pub(crate) fn page(&self, set: TaskSet, from: Option<String>) -> Result<&TaskPage, Read> {
        let part = if set == TaskSet::Running { &self.running } else { &self.stopped };
        part.as_ref().ok_or(Read::List(set, from))
    }

    pub(crate) fn page_mut(&mut self, set: TaskSet) -> &mut Option<TaskPage> {
        if set == TaskSet::Running { &mut self.running } else { &mut self.stopped }
    }
}

impl TaskPage {
    pub(crate) fn described(&self, set: TaskSet) -> Result<&[Task], Read> {
        match &self.tasks {
            None if self.arns.is_empty() => Ok(&[]),
            tasks => tasks.as_deref().ok_or(Read::Tasks(set)),
        }
    }
}
