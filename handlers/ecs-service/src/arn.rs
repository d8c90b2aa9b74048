//! Service ARNs, which are this resource's identifiers.

use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::Service as Live;
use stackhand::{Code, Error, Request, Result};
use stackhand_ecs::{SECOND_READ, ServiceRef, is_valid_name, short_name};

use crate::model::Service;

const DEFAULT_CLUSTER: &str = "default";
pub(crate) const NAME_LIMIT: usize = 255;

pub(crate) fn stated_name(model: &Service) -> Option<&str> {
    model.service_name.as_deref().filter(|name| !name.is_empty())
}

/// The name that `request` gives a new service.
pub(crate) fn service_name(request: &Request, model: &Service) -> String {
    stated_name(model).map_or_else(|| request.generate_name(NAME_LIMIT), str::to_owned)
}

/// The name of the cluster that a template asks for.
pub(crate) fn cluster_name(model: Option<&Service>) -> &str {
    let stated = model.and_then(|model| model.cluster.as_deref()).map(short_name);
    stated.filter(|name| !name.is_empty()).unwrap_or(DEFAULT_CLUSTER)
}

/// The ARN that ECS gives a new service.
pub(crate) fn predict(request: &Request, service: &ServiceRef) -> String {
    let (partition, region, account) = (request.partition(), request.region(), request.account());
    format!(
        "arn:{partition}:ecs:{region}:{account}:service/{}/{}",
        service.cluster(),
        service.name()
    )
}

/// ARNs in the short format of old accounts lack the cluster, so `model` supplies it.
pub(crate) fn parse(id: &str, model: Option<&Service>) -> Result<ServiceRef> {
    let path = match id.splitn(6, ':').collect::<Vec<_>>()[..] {
        ["arn", _, "ecs", _, _, resource] => resource.strip_prefix("service/"),
        _ => None,
    };
    match path.map(|path| path.split_once('/').unwrap_or((cluster_name(model), path))) {
        Some((cluster, name)) if is_valid_name(cluster) && is_valid_name(name) => {
            Ok(ServiceRef::new(cluster, name))
        }
        _ => Err(Error::new(Code::NotFound, "The identifier is not the ARN of an ECS service.")),
    }
}

/// The service, unless it is missing or being deleted.
pub(crate) async fn active(ecs: &Client, service: &ServiceRef) -> Result<Live> {
    let live = service.describe(ecs).await?;
    live.filter(|live| live.status() == Some("ACTIVE")).ok_or_else(|| not_found(service))
}

/// Reads again after a second if `read` finds nothing, for steps that cannot poll.
pub(crate) async fn with_second_read<T, F>(read: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    match read().await {
        Err(error) if error.code() == Code::NotFound => tokio::time::sleep(SECOND_READ).await,
        settled => return settled,
    }
    read().await
}

pub(crate) fn not_found(service: &ServiceRef) -> Error {
    let (name, cluster) = (service.name(), service.cluster());
    Error::new(Code::NotFound, format!("Service {name} does not exist in cluster {cluster}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cluster_comes_from_the_arn_or_else_the_template() {
        let model = Service {
            cluster: Some("arn:aws:ecs:r:1:cluster/stated".into()),
            ..Service::default()
        };
        let cluster = |id, model| parse(id, model).unwrap().cluster().to_owned();
        assert_eq!(cluster("arn:aws-cn:ecs:r:1:service/main/web", Some(&model)), "main");
        assert_eq!(cluster("arn:aws:ecs:r:1:service/web", Some(&model)), "stated");
        assert_eq!(cluster("arn:aws:ecs:r:1:service/web", None), "default");
    }

    #[test]
    fn anything_else_is_not_found() {
        for id in [
            "",
            "web",
            "arn:aws:ecs:r:1:cluster/main",
            "arn:aws:s3:r:1:service/main/web",
            "arn:aws:ecs:r:1:service/main/",
            "arn:aws:ecs:r:1:service/main/web|main",
        ] {
            assert_eq!(parse(id, None).unwrap_err().code(), Code::NotFound, "{id}");
        }
    }
}
