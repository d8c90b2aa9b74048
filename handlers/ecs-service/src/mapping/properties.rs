//! What differs among the properties that UpdateService takes: where ECS shows each, whether it
//! starts a deployment, and what it goes back to when a template drops it.

use serde_json::{Value, json};
use stackhand_ecs::short_name;

/// A property that UpdateService takes. Its number is its bit in the stored form of `Changes`, and so
/// never changes. Its `Debug` form is its name in the template.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Property {
    TaskDefinition = 0,
    DesiredCount = 1,
    CapacityProviderStrategy = 2,
    NetworkConfiguration = 3,
    LoadBalancers = 4,
    ServiceRegistries = 5,
    PlatformVersion = 6,
    DeploymentConfiguration = 7,
    DeploymentController = 8,
    AvailabilityZoneRebalancing = 9,
    EnableECSManagedTags = 10,
    EnableExecuteCommand = 11,
    HealthCheckGracePeriodSeconds = 12,
    PlacementConstraints = 13,
    PlacementStrategies = 14,
    PropagateTags = 15,
    VpcLatticeConfigurations = 16,
    VolumeConfigurations = 17,
    ServiceConnectConfiguration = 18,
    GatewayConnectors = 19,
    Monitoring = 20,
}

/// One row of [`UPDATABLE`].
pub(super) struct Row {
    pub(super) property: Property,
    pub(super) name: &'static str,
    /// Whether it belongs to a service revision: a change deploys, and ECS's rollback restores it.
    pub(super) deploys: bool,
    pub(super) write_only: bool,
    shown: Shown,
    reset: Reset,
}

/// Where DescribeServices has a property.
enum Shown {
    OnService,
    OnDeployment,
    Nowhere,
}

/// What a property goes back to, given the template that dropped it. Null if ECS keeps what it has.
type Reset = fn(&Value) -> Value;

/// In the order of the properties' numbers.
pub(super) const UPDATABLE: [Row; 21] = {
    use Shown::{Nowhere, OnDeployment};
    macro_rules! row {
        ($name:ident, $reset:expr) => {
            Row::new(Property::$name, stringify!($name), $reset)
        };
    }
    [
        row!(TaskDefinition, |_| Value::Null).deploying(),
        // Dropping the count is how a template hands it over to autoscaling.
        row!(DesiredCount, |_| Value::Null),
        row!(CapacityProviderStrategy, |_| json!([])).deploying(),
        row!(NetworkConfiguration, |_| json!({})).deploying(),
        row!(LoadBalancers, |_| json!([])).deploying(),
        row!(ServiceRegistries, |_| json!([])).deploying(),
        row!(PlatformVersion, latest_platform).deploying(),
        row!(DeploymentConfiguration, |_| json!({})),
        row!(DeploymentController, |_| json!({ "Type": "ECS" })),
        row!(AvailabilityZoneRebalancing, rebalancing_where_allowed),
        row!(EnableECSManagedTags, |_| json!(false)),
        row!(EnableExecuteCommand, |_| json!(false)),
        row!(HealthCheckGracePeriodSeconds, |_| json!(0)),
        row!(PlacementConstraints, |_| json!([])),
        row!(PlacementStrategies, |_| json!([])),
        row!(PropagateTags, |_| json!("NONE")),
        row!(VpcLatticeConfigurations, |_| json!([])).deploying().shown(OnDeployment),
        row!(VolumeConfigurations, |_| json!([])).deploying().shown(OnDeployment).write_only(),
        row!(ServiceConnectConfiguration, |_| json!({ "Enabled": false }))
            .deploying()
            .shown(OnDeployment)
            .write_only(),
        row!(GatewayConnectors, |_| json!([])).shown(Nowhere).write_only(),
        row!(Monitoring, standard_monitoring).shown(Nowhere).write_only(),
    ]
};

/// The rows whose bits are set.
pub(super) fn rows(bits: u32) -> impl Iterator<Item = &'static Row> {
    UPDATABLE.iter().filter(move |row| bits & row.bit() != 0)
}

impl Property {
    pub(super) const fn bit(self) -> u32 {
        1 << self as u32
    }
}

impl Row {
    const fn new(property: Property, name: &'static str, reset: Reset) -> Self {
        Self { property, name, reset, deploys: false, write_only: false, shown: Shown::OnService }
    }

    pub(super) fn bit(&self) -> u32 {
        self.property.bit()
    }

    const fn deploying(self) -> Self {
        Self { deploys: true, ..self }
    }

    const fn write_only(self) -> Self {
        Self { write_only: true, ..self }
    }

    const fn shown(self, shown: Shown) -> Self {
        Self { shown, ..self }
    }

    pub(super) fn is_never_shown(&self) -> bool {
        matches!(self.shown, Shown::Nowhere)
    }

    pub(super) fn is_list(&self) -> bool {
        (self.reset)(&Value::Null).is_array()
    }

    /// The value in `service`: null if it has none, `None` if ECS does not tell.
    pub(super) fn live(&self, service: &Value) -> Option<Value> {
        let value = match self.shown {
            Shown::Nowhere => return None,
            Shown::OnService => &service[self.name],
            Shown::OnDeployment => {
                let primary =
                    items(&service["Deployments"]).find(|it| it["Status"] == "PRIMARY")?;
                // One that does not even say where it runs is a summary, as emulators give.
                let keys = [self.name, "LaunchType", "CapacityProviderStrategy"];
                keys.iter().any(|key| !primary[key].is_null()).then_some(&primary[self.name])?
            }
        };
        Some(match (self.property, value) {
            (Property::TaskDefinition, Value::String(arn)) => short_name(arn).into(),
            (Property::AvailabilityZoneRebalancing, Value::Null) => "DISABLED".into(),
            _ => value.clone(),
        })
    }

    /// `value`, or if that is null, what resets this property in `template`: null if nothing does.
    pub(super) fn or_reset(&self, value: &Value, template: &Value) -> Value {
        if value.is_null() { (self.reset)(template) } else { value.clone() }
    }

    /// What ECS fills in inside `value`. A list holds the defaults of each item.
    pub(super) fn inner_defaults(&self, value: &Value, template: &Value) -> Value {
        match self.property {
            Property::CapacityProviderStrategy => json!([{ "Base": 0, "Weight": 0 }]),
            Property::DeploymentConfiguration => deployment_defaults(value, template),
            Property::NetworkConfiguration if value["AwsvpcConfiguration"].is_object() => json!({
                "AwsvpcConfiguration": { "AssignPublicIp": "DISABLED", "SecurityGroups": [] },
            }),
            _ => Value::Null,
        }
    }
}

fn deployment_defaults(configuration: &Value, template: &Value) -> Value {
    let daemon = template["SchedulingStrategy"] == "DAEMON";
    let strategy = configuration["Strategy"].as_str().unwrap_or("ROLLING");
    let mut defaults = json!({
        "MaximumPercent": if daemon { 100 } else { 200 },
        "MinimumHealthyPercent": if daemon { 0 } else { 100 },
        "Strategy": "ROLLING",
        "BakeTimeInMinutes": if strategy == "ROLLING" { 0 } else { 15 },
        "Alarms": { "Enable": false, "Rollback": false, "AlarmNames": [] },
        "DeploymentCircuitBreaker": {
            "Enable": false,
            "Rollback": false,
            "ResetOnHealthyTask": true,
            "ThresholdConfiguration": { "Type": "BOUNDED_PERCENT", "Value": 50 },
        },
        "EarlySuccessCriteria": { "Enable": false },
        "LifecycleHooks": [],
    });
    // ECS refuses the steps of any strategy but the chosen one.
    if strategy == "LINEAR" {
        defaults["LinearConfiguration"] =
            json!({ "StepPercent": 10.0, "StepBakeTimeInMinutes": 6 });
    } else if strategy == "CANARY" {
        defaults["CanaryConfiguration"] =
            json!({ "CanaryPercent": 5.0, "CanaryBakeTimeInMinutes": 10 });
    }
    defaults
}

/// ECS refuses a platform version for tasks that run on instances.
fn latest_platform(template: &Value) -> Value {
    let on_instances = matches!(template["LaunchType"].as_str(), Some("EC2" | "EXTERNAL"))
        || items(&template["CapacityProviderStrategy"])
            .any(|item| !matches!(text(&item["CapacityProvider"]), "FARGATE" | "FARGATE_SPOT"));
    if on_instances { Value::Null } else { "LATEST".into() }
}

/// What CreateService chooses. UpdateService refuses `ENABLED` in the other cases.
fn rebalancing_where_allowed(template: &Value) -> Value {
    let by_zone = |value: &Value| text(value).contains("ecs.availability-zone");
    let maximum = template["DeploymentConfiguration"]["MaximumPercent"].as_i64();
    let first_strategy = items(&template["PlacementStrategies"]).next();
    let refused = template["SchedulingStrategy"] == "DAEMON"
        || maximum.is_some_and(|percent| percent <= 100)
        || items(&template["LoadBalancers"]).any(|it| it["LoadBalancerName"].is_string())
        || items(&template["PlacementConstraints"]).any(|it| by_zone(&it["Expression"]))
        || first_strategy.is_some_and(|it| it["Type"] != "spread" || !by_zone(&it["Field"]));
    if refused { "DISABLED" } else { "ENABLED" }.into()
}

fn standard_monitoring(_: &Value) -> Value {
    let names = ["CPUUtilization", "MemoryUtilization"];
    json!({ "MetricConfigurations": [{ "MetricNames": names, "ResolutionSeconds": 60 }] })
}

pub(super) fn items(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array().map_or(&[][..], Vec::as_slice).iter()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
