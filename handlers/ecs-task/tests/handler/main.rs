//! `Custom::EcsTask` against the simulated ECS.
#![allow(clippy::unwrap_used, reason = "a test's helpers may panic, as the test may")]

mod alone;
mod false_starts;
mod once;
mod properties;
mod stored;
mod time_limits;
mod verdicts;

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::DesiredStatus;
use ecs_task::EcsTask;
use serde_json::{Value, json};
use stackhand::secs;
use stackhand_sim::{Ecs, Fate, Quirk};
use stackhand_test::{Outcome, Protocol, Stack};

/// A job that takes a minute.
fn job() -> Fate {
    Fate::crash().exit_code(0).after(secs(60))
}

fn account(fate: Fate) -> Ecs {
    let ecs = Ecs::new().with(Quirk::AnyClusterExists);
    ecs.script_default([fate]);
    ecs
}

/// Each has a table of its own, and so remembers nothing of another's requests.
fn stack_in(ecs: &Ecs) -> Stack {
    Stack::new(Protocol::Custom, EcsTask::new, &ecs.config()).named("demo", "Migration")
}

/// A stack whose next request ids, and so its client tokens, are not those of a new one.
async fn used_stack_in(ecs: &Ecs) -> Stack {
    let mut stack = stack_in(ecs);
    for _ in 0..4 {
        assert!(!stack.create(json!({})).await.succeeded());
    }
    stack
}

/// A stack in an account where every task meets `fate`.
fn scene(fate: Fate) -> (Ecs, Stack) {
    let ecs = account(fate);
    let stack = stack_in(&ecs);
    (ecs, stack)
}

/// `job:1`, with `changes` on top.
fn template(changes: Value) -> Value {
    let mut template = json!({"Cluster": "main", "TaskDefinition": "job:1"});
    template.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    template
}

fn revision(number: u32) -> Value {
    template(json!({"TaskDefinition": format!("job:{number}")}))
}

fn second_revision_with(key: &str, value: impl Into<Value>) -> Value {
    template(json!({"TaskDefinition": "job:2", key: value.into()}))
}

/// The task definition of each task that was started. Tries with one token start one task.
fn runs(ecs: &Ecs) -> Vec<String> {
    let mut requests = ecs.requests("RunTask");
    requests.dedup_by_key(|request| request["clientToken"].clone());
    requests.iter().map(|request| request["taskDefinition"].as_str().unwrap().into()).collect()
}

/// How many tasks ECS lists as running, and as stopped.
async fn listed(ecs: &Ecs) -> [usize; 2] {
    let count = async |status| {
        let list = Client::new(&ecs.config()).list_tasks().cluster("main").desired_status(status);
        list.send().await.unwrap().task_arns().len()
    };
    [count(DesiredStatus::Running).await, count(DesiredStatus::Stopped).await]
}

#[track_caller]
fn fails_saying(outcome: &Outcome, fragments: &[&str]) {
    assert!(!outcome.succeeded(), "it succeeded after {:?}", outcome.elapsed());
    for fragment in fragments {
        assert!(outcome.reason().contains(fragment), "no {fragment:?} in: {}", outcome.reason());
    }
}

#[track_caller]
fn took(outcome: &Outcome, seconds: std::ops::RangeInclusive<u64>) {
    assert!(seconds.contains(&outcome.elapsed().as_secs()), "{:?}: {outcome}", outcome.elapsed());
}
