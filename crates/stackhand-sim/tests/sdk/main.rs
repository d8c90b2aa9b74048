//! The simulator, as the real SDK sees it.
#![cfg(test)]

mod clusters;
mod deployments;
mod limits;
mod phases;
mod runs;
mod services;
mod tasks;

use aws_sdk_ecs::Client;
use aws_sdk_ecs::error::ProvideErrorMetadata;
use aws_sdk_ecs::operation::create_service::builders::CreateServiceFluentBuilder;
use aws_sdk_ecs::operation::update_service::builders::UpdateServiceFluentBuilder;
use aws_sdk_ecs::types::{DesiredStatus, Service, Task};
use stackhand_sim::Ecs;
use std::fmt::Debug;
use std::time::Duration;

/// An account with the cluster `main`, and a client for it.
struct Account {
    ecs: Ecs,
    client: Client,
}

impl Account {
    fn new() -> Self {
        Self::on(Ecs::new())
    }

    fn on(ecs: Ecs) -> Self {
        ecs.add_cluster("main");
        Self { client: Client::new(&ecs.config()), ecs }
    }

    fn create(&self) -> CreateServiceFluentBuilder {
        let request = self.client.create_service().cluster("main").service_name("web");
        request.task_definition("web:1").desired_count(2)
    }

    fn update(&self) -> UpdateServiceFluentBuilder {
        self.client.update_service().cluster("main").service("web")
    }

    async fn web(&self) -> Service {
        let reply = self.client.describe_services().cluster("main").services("web").send().await;
        reply.unwrap().services()[0].clone()
    }

    /// Each deployment as "task definition, status, rollout state, running count".
    async fn rollouts(&self) -> Vec<String> {
        let web = self.web().await;
        let lines = web.deployments().iter().map(|it| {
            let definition = it.task_definition().unwrap().rsplit('/').next().unwrap();
            let state = it.rollout_state().map_or("-", |state| state.as_str());
            format!("{definition} {} {state} {}", it.status().unwrap(), it.running_count())
        });
        lines.collect()
    }

    async fn tasks(&self, status: DesiredStatus) -> Vec<Task> {
        let list = self.client.list_tasks().cluster("main").service_name("web");
        let arns = list.desired_status(status).send().await.unwrap().task_arns.unwrap();
        if arns.is_empty() {
            return Vec::new();
        }
        let describe = self.client.describe_tasks().cluster("main").set_tasks(Some(arns));
        describe.send().await.unwrap().tasks.unwrap()
    }
}

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

async fn wait(seconds: u64) {
    tokio::time::sleep(secs(seconds)).await;
}

/// Asserts that a call was refused with a code or message that contains `expected`.
#[track_caller]
fn refused<T: Debug>(result: Result<T, impl ProvideErrorMetadata>, expected: &str) {
    let error = result.unwrap_err();
    let said = format!("{}: {}", error.code().unwrap(), error.message().unwrap());
    assert!(said.contains(expected), "{said}");
}
