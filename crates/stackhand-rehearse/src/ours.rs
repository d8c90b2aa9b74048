//! The types that are rehearsed, and the handler and protocol behind each.

use std::sync::LazyLock;

use ecs_cluster::EcsCluster;
use ecs_service::EcsService;
use ecs_task::EcsTask;
use serde_json::Value;
use stackhand::Resource;
use stackhand::host::Schema;
use stackhand_lambda::Types;
use stackhand_sim::Ecs;
use stackhand_test::{Protocol, Stack};

pub(crate) const TYPES: [(&str, Kind); 5] = [
    ("Custom::EcsService", Kind::Service(Protocol::Custom)),
    ("Custom::EcsCluster", Kind::Cluster(Protocol::Custom)),
    ("Custom::EcsTask", Kind::Task),
    ("Stackhand::ECS::Service", Kind::Service(Protocol::Registry)),
    ("Stackhand::ECS::Cluster", Kind::Cluster(Protocol::Registry)),
];

pub(crate) const NATIVE_SERVICE: &str = "AWS::ECS::Service";

/// Rehearsed on request, under the protocol with the tighter limits.
pub(crate) const NATIVE_TYPES: [(&str, Kind); 2] = [
    (NATIVE_SERVICE, Kind::Service(Protocol::Custom)),
    ("AWS::ECS::Cluster", Kind::Cluster(Protocol::Custom)),
];

/// One set for a whole stack, since each type's compiled schema takes a megabyte.
pub(crate) fn handlers() -> Types {
    TYPES.into_iter().fold(Types::new(), |types, (name, kind)| match kind {
        Kind::Service(_) => types.with(name, EcsService::new),
        Kind::Cluster(_) => types.with(name, EcsCluster::new),
        Kind::Task => types.with(name, EcsTask::new),
    })
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Service(Protocol),
    Cluster(Protocol),
    Task,
}

impl Kind {
    pub(crate) fn is_service(self) -> bool {
        matches!(self, Self::Service(_))
    }

    pub(crate) fn schema(self) -> &'static Value {
        static SCHEMAS: LazyLock<[Value; 3]> = LazyLock::new(|| {
            [EcsService::SCHEMA, EcsCluster::SCHEMA, EcsTask::SCHEMA]
                .map(|text| serde_json::from_str(text).unwrap_or_default())
        });
        let [service, cluster, task] = &*SCHEMAS;
        match self {
            Self::Service(_) => service,
            Self::Cluster(_) => cluster,
            Self::Task => task,
        }
    }

    /// What the schema has against these properties, if anything.
    pub(crate) fn objection(self, mut properties: Value) -> Option<String> {
        properties
            .as_object_mut()?
            .retain(|key, _| key != "ServiceToken" && key != "ServiceTimeout");
        let schema = Schema::parse(&self.schema().to_string()).ok()?;
        schema.validate(&schema.coerce(properties)).err().map(|error| error.to_string())
    }

    /// The names that `Fn::GetAtt` takes.
    pub(crate) fn attributes(self) -> Vec<String> {
        let name =
            |pointer: &Value| Some(pointer.as_str()?.strip_prefix("/properties/")?.to_owned());
        self.schema()["readOnlyProperties"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(name)
            .collect()
    }

    pub(crate) fn handler(self, types: &Types, ecs: &Ecs, stack: &str, logical_id: &str) -> Stack {
        let name = TYPES.iter().find(|(_, kind)| *kind == self).map_or("", |(name, _)| name);
        let protocol = match self {
            Self::Service(protocol) | Self::Cluster(protocol) => protocol,
            Self::Task => Protocol::Custom,
        };
        let (handler, ecs) =
            (Stack::of_type(protocol, types.clone(), name, &ecs.config()), ecs.clone());
        handler.named(stack, logical_id).for_rehearsal(move || ecs.bake_left())
    }
}
