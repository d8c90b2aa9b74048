//! `Stackhand::ECS::Cluster` and `Custom::EcsCluster`: a drop-in for `AWS::ECS::Cluster` that never
//! takes over another owner's cluster, and releases its container instances when it is deleted.

mod create;
mod delete;
mod instances;
mod live;
mod mapping;
mod model;
mod occupants;
mod origin;
mod owner;
mod protection;
mod settle;
mod tags;
mod update;

use stackhand::{New, Op, Page, Request, Resource, Result, Stamped};
use stackhand_ecs::short_name;
use stackhand_lambda::SdkConfig;

use model::Cluster;

/// The handler of the cluster resource.
///
/// ```
/// use serde_json::json;
/// use stackhand_test::{Protocol, Stack};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() {
/// let ecs = stackhand_sim::Ecs::new();
/// let mut stack = Stack::new(Protocol::Custom, ecs_cluster::EcsCluster::new, &ecs.config());
///
/// let created = stack.create(json!({ "ClusterName": "main" })).await;
/// assert_eq!(created.id(), Some("main"));
/// assert_eq!(ecs.cluster("main").unwrap()["status"], "ACTIVE");
/// # }
/// ```
#[derive(Debug)]
pub struct EcsCluster {
    ecs: aws_sdk_ecs::Client,
    aws: SdkConfig,
}

impl EcsCluster {
    /// A handler that calls AWS with this configuration.
    pub fn new(aws: &SdkConfig) -> Self {
        Self { ecs: aws_sdk_ecs::Client::new(aws), aws: aws.clone() }
    }
}

impl Resource for EcsCluster {
    type Model = Cluster;

    const SCHEMA: &'static str = include_str!("../schema.json");
    /// 2 looks whether an update has anything to change, and can put the stamp in the owner's tag.
    const REVISION: u32 = 2;
    const CREATE_ROLLS_BACK: bool = false;

    async fn create(&self, op: Op<New>, want: Cluster) -> Result<Cluster> {
        create::run(&self.ecs, op, want).await
    }

    async fn update(&self, op: Op, previous: Option<Cluster>, want: Cluster) -> Result<Cluster> {
        // Invalid properties were never applied, so there is nothing of theirs to take away.
        update::run(&self.ecs, op, &previous.unwrap_or_default(), want).await
    }

    async fn delete(&self, op: Op, _last: Option<Cluster>) -> Result<()> {
        delete::run(self, op).await
    }

    async fn find_stamped(&self, request: &Request, properties: Cluster) -> Result<Vec<Stamped>> {
        origin::find(&self.ecs, request, properties.cluster_name).await
    }

    async fn read(&self, _request: &Request, id: &str) -> Result<Cluster> {
        mapping::read(live::require(&self.ecs, id).await?)
    }

    async fn list(
        &self,
        _: &Request,
        _: Option<Cluster>,
        token: Option<&str>,
    ) -> Result<Page<Cluster>> {
        let page = self.ecs.list_clusters().set_next_token(token.map(str::to_owned)).send().await?;
        let models = page.cluster_arns().iter().map(|arn| Cluster {
            cluster_name: Some(short_name(arn).to_owned()),
            arn: Some(arn.clone()),
            ..Cluster::default()
        });
        Ok(Page::new(models.collect(), page.next_token))
    }
}
