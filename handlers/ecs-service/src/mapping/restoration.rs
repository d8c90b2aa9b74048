//! What a rollback sends.

use aws_sdk_ecs::operation::update_service::builders::UpdateServiceInputBuilder;
use serde_json::{Map, Value};
use stackhand::Result;

use super::inputs;
use super::properties::{Property, Row, UPDATABLE};

/// Properties by name, with the values that were live before an update.
pub(crate) struct Restoration(pub(super) Map<String, Value>);

impl Restoration {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn has_revision(&self) -> bool {
        self.rows().any(|row| row.deploys)
    }

    /// What is ours to restore after ECS's rollback, which restores the revision and nothing else.
    /// Capacity providers that have stayed are included once the service shows the old revision.
    /// Sooner, their forced deployment would be the bad one.
    pub(crate) fn left_by_ecs(mut self) -> Self {
        use Property::{LoadBalancers, NetworkConfiguration, ServiceRegistries, TaskDefinition};
        let telling = [TaskDefinition, NetworkConfiguration, LoadBalancers, ServiceRegistries];
        let is_back = !telling.into_iter().any(|property| self.has(property));
        if !(is_back && self.has(Property::CapacityProviderStrategy)) {
            for row in UPDATABLE.iter().filter(|row| row.deploys) {
                self.0.remove(row.name);
            }
        }
        self
    }

    /// UpdateService's input, but for the cluster and the service. `None` if nothing is left to do.
    pub(crate) fn input(self) -> Result<Option<UpdateServiceInputBuilder>> {
        if self.is_empty() {
            return Ok(None);
        }
        let force = self.has(Property::CapacityProviderStrategy).then_some(true);
        Ok(Some(inputs::update(self.0)?.set_force_new_deployment(force)))
    }

    fn has(&self, property: Property) -> bool {
        self.rows().any(|row| row.property == property)
    }

    fn rows(&self) -> impl Iterator<Item = &'static Row> {
        UPDATABLE.iter().filter(|row| self.0.contains_key(row.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn providers_are_restored_only_once_the_rest_of_the_revision_is_back() {
        let left = |names: &[&str]| {
            let all =
                Restoration(names.iter().map(|name| (name.to_string(), Value::Null)).collect());
            Vec::from_iter(all.left_by_ecs().0.keys().cloned()).join(" ")
        };
        let (providers, count) = ("CapacityProviderStrategy", "DesiredCount");
        assert_eq!(left(&[providers, count]), format!("{providers} {count}"));
        assert_eq!(left(&[providers, count, "TaskDefinition"]), count);
        assert_eq!(left(&["TaskDefinition"]), "");
    }
}
