//! Between the schema's properties and the SDK's types.

use crate::{model, tags};
use aws_sdk_ecs::types as ecs;
use stackhand::{Code, Error, Result};
use stackhand_ecs::wire;

/// A template's properties in the SDK's types. What the template leaves out is empty or `None`.
#[derive(Default)]
pub(crate) struct Spec {
    pub(crate) settings: Vec<ecs::ClusterSetting>,
    pub(crate) configuration: Option<ecs::ClusterConfiguration>,
    pub(crate) namespace: Option<String>,
    pub(crate) providers: Vec<String>,
    pub(crate) strategy: Vec<ecs::CapacityProviderStrategyItem>,
}

impl Spec {
    pub(crate) fn of(cluster: &model::Cluster) -> Result<Self> {
        let settings = cluster.cluster_settings.iter().flatten().enumerate();
        let strategy = cluster.default_capacity_provider_strategy.iter().flatten().enumerate();
        let namespace =
            cluster.service_connect_defaults.as_ref().and_then(|it| it.namespace.clone());
        let configuration = |it| wire::to_sdk(it, ecs::ClusterConfiguration::deserialize);
        Ok(Self {
            settings: settings.map(setting).collect::<Result<_>>()?,
            configuration: cluster.configuration.as_ref().map(configuration).transpose()?,
            namespace: namespace.filter(|namespace| !namespace.is_empty()),
            providers: cluster.capacity_providers.clone().unwrap_or_default(),
            strategy: strategy.map(strategy_item).collect::<Result<_>>()?,
        })
    }
}

pub(crate) fn unless_empty<T>(items: Vec<T>) -> Option<Vec<T>> {
    (!items.is_empty()).then_some(items)
}

pub(crate) fn connect_defaults(
    namespace: Option<&str>,
) -> Result<Option<ecs::ClusterServiceConnectDefaultsRequest>> {
    let build = |it| ecs::ClusterServiceConnectDefaultsRequest::builder().namespace(it).build();
    Ok(namespace.map(build).transpose()?)
}

fn required(value: &Option<String>, path: String) -> Result<&str> {
    value.as_deref().ok_or_else(|| Error::new(Code::InvalidRequest, "is required.").at(path))
}

fn setting((index, setting): (usize, &model::ClusterSetting)) -> Result<ecs::ClusterSetting> {
    let name = required(&setting.name, format!("ClusterSettings/{index}/Name"))?;
    let value = required(&setting.value, format!("ClusterSettings/{index}/Value"))?;
    Ok(ecs::ClusterSetting::builder().name(name.into()).value(value).build())
}

fn strategy_item(
    (index, item): (usize, &model::CapacityProviderStrategyItem),
) -> Result<ecs::CapacityProviderStrategyItem> {
    let path = format!("DefaultCapacityProviderStrategy/{index}/CapacityProvider");
    // The schema's ranges are well inside an i32.
    let narrow = |number: Option<i64>| number.and_then(|it| i32::try_from(it).ok());
    let builder = ecs::CapacityProviderStrategyItem::builder()
        .capacity_provider(required(&item.capacity_provider, path)?)
        .set_weight(narrow(item.weight))
        .set_base(narrow(item.base));
    Ok(builder.build()?)
}

/// The properties of a live cluster.
pub(crate) fn read(cluster: ecs::Cluster) -> Result<model::Cluster> {
    let shown: model::Cluster = wire::from_sdk(&cluster)?;
    let settings = cluster.settings().iter().map(|setting| wire::from_sdk(setting));
    let mut tags = shown.tags.unwrap_or_default();
    tags.retain(|tag| !tag.key.as_ref().is_some_and(|key| tags::RULES.is_reserved(key)));
    let strategy = shown.default_capacity_provider_strategy.unwrap_or_default();
    Ok(model::Cluster {
        cluster_settings: Some(settings.collect::<Result<_>>()?),
        arn: cluster.cluster_arn,
        cluster_name: shown.cluster_name,
        capacity_providers: Some(shown.capacity_providers.unwrap_or_default()),
        default_capacity_provider_strategy: Some(strategy),
        configuration: shown.configuration.filter(|it| *it != Default::default()),
        // Write-only: ECS gives back an ARN for a name.
        service_connect_defaults: None,
        tags: Some(tags),
    })
}
