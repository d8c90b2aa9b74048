//! Which ECS service a stack event is about.

use std::fmt;

use aws_sdk_cloudformation::types::StackEvent;
use serde_json::Value;
use stackhand_ecs::ServiceRef;

/// The length of the digest that ends a name which our handler generates.
const NAME_SUFFIX: usize = 12;
/// The types that deploy tasks, but not as a service's deployment.
const UNJUDGED: [&str; 3] = ["AWS::ECS::TaskSet", "AWS::ECS::PrimaryTaskSet", "AWS::ECS::Daemon"];

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Address {
    Known(ServiceRef),
    /// Our `Custom::` service has no physical id until its create ends, and may have a generated name.
    Generated {
        cluster: String,
        prefix: String,
    },
    /// A task set or a daemon, by its logical id.
    Unjudged(String),
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Address").finish_non_exhaustive()
    }
}

impl Address {
    /// Whatever its type, a resource whose id is a service's ARN stands for that service.
    pub(crate) fn of(event: &StackEvent) -> Option<Self> {
        if event.resource_type().is_some_and(|kind| UNJUDGED.contains(&kind)) {
            return Some(Self::Unjudged(event.logical_resource_id()?.to_owned()));
        }
        let id = event.physical_resource_id().unwrap_or_default();
        let is_ours = event.resource_type() == Some("Custom::EcsService");
        let path = service_path(id);
        if path.is_none() && !(is_ours && id.is_empty()) {
            return None;
        }
        if let Some((cluster, name)) = path.and_then(|path| path.split_once('/')) {
            return Some(Self::Known(ServiceRef::new(cluster, name)));
        }
        let properties: Value = serde_json::from_str(event.resource_properties()?).ok()?;
        let stated = |name: &str| properties[name].as_str().filter(|text| !text.is_empty());
        let cluster = stated("Cluster").and_then(|it| it.rsplit('/').next()).unwrap_or("default");
        Some(match path.or(stated("ServiceName")) {
            Some(name) => Self::Known(ServiceRef::new(cluster, name)),
            None => {
                let stack = event.stack_id()?.split('/').nth(1)?;
                let prefix = format!("{stack}-{}-", event.logical_resource_id()?);
                Self::Generated { cluster: cluster.to_owned(), prefix }
            }
        })
    }

    /// A replacement shows the old id first, so the later address wins unless it says less.
    pub(crate) fn after(earlier: Option<Self>, later: Option<Self>) -> Option<Self> {
        match (earlier, later) {
            (known @ Some(Self::Known(_)), Some(Self::Generated { .. })) => known,
            (earlier, later) => later.or(earlier),
        }
    }
}

/// What follows `service/` in an ECS service's ARN: `CLUSTER/NAME`, or in a short one only the name.
pub(crate) fn service_path(arn: &str) -> Option<&str> {
    let parts: Vec<_> = arn.splitn(6, ':').collect();
    let ["arn", _, "ecs", _, _, resource] = parts[..] else { return None };
    // A compound identifier has the cluster after a bar.
    resource.strip_prefix("service/")?.split('|').next().filter(|path| !path.is_empty())
}

pub(crate) fn is_generated(name: &str, prefix: &str) -> bool {
    name.strip_prefix(prefix).is_some_and(|rest| rest.len() == NAME_SUFFIX && !rest.contains('-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_names_its_service_by_id_or_else_by_properties() {
        let arn = |path: &str| format!("arn:aws-cn:ecs:cn-north-1:123456789012:{path}");
        let known = |cluster, name| Some(Address::Known(ServiceRef::new(cluster, name)));
        let generated =
            Address::Generated { cluster: "default".into(), prefix: "shop-Web-".into() };
        let stated = r#"{"Cluster": "arn:aws:ecs:::cluster/main", "ServiceName": "api"}"#;
        for (kind, id, properties, expected) in [
            ("AWS::ECS::Service", arn("service/main/web"), "", known("main", "web")),
            ("AWS::ECS::Service", arn("service/web"), stated, known("main", "web")),
            ("Custom::Other", arn("service/main/web"), "", known("main", "web")),
            ("Custom::EcsService", String::new(), stated, known("main", "api")),
            ("Custom::EcsService", String::new(), "{}", Some(generated)),
            // A native create that has no id yet may be about to clash with someone else's service.
            ("AWS::ECS::Service", String::new(), stated, None),
            ("AWS::ECS::Cluster", arn("cluster/main"), "{}", None),
        ] {
            let event =
                StackEvent::builder().stack_id("arn:stack/shop/1").logical_resource_id("Web");
            let event =
                event.resource_type(kind).physical_resource_id(&id).resource_properties(properties);
            assert_eq!(Address::of(&event.build()), expected, "{kind} {id}");
        }
    }
}
