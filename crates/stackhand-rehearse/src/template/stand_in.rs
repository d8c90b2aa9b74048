//! Placeholders for what only AWS knows. They have the length and randomness of the real thing,
//! since both decide how large a context is.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::document::{Node, Value};
use crate::environment::Environment;

/// How the stand-in for a `NoEcho` value starts.
pub(crate) const SECRET: &str = "NoEcho-";

/// The same digits for the same seed, so that a rehearsal repeats exactly.
fn hex(seed: &str, length: usize) -> String {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    let mut random = fastrand::Rng::with_seed(hasher.finish());
    (0..length).map(|_| random.digit(16)).collect()
}

/// It ends in a UUID, whose groups templates use as unique suffixes.
pub(crate) fn stack_id(env: &Environment) -> String {
    let groups = [8, 4, 4, 4, 12].into_iter().enumerate();
    let groups: Vec<_> =
        groups.map(|(index, length)| hex(&format!("{}{index}", env.stack), length)).collect();
    env.arn("cloudformation", &format!("stack/{}/{}", env.stack, groups.join("-")))
}

/// A name such as CloudFormation would generate.
pub(crate) fn name(stack: &str, logical_id: &str) -> String {
    format!("{stack}-{logical_id}-{}", hex(logical_id, 12))
}

/// A value from another stack or a store, fit to be a name, an id or a tag.
pub(crate) fn outside(key: &str) -> String {
    let words = key.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let label: String = words.flat_map(|word| word.chars().chain(['-'])).take(40).collect();
    format!("{label}{}", hex(key, 16))
}

/// The id of an EC2 network resource, for a type that mentions one.
fn network_id(type_name: &str, seed: &str) -> Option<String> {
    let kinds = [("EC2::Subnet", "subnet"), ("EC2::SecurityGroup", "sg"), ("EC2::VPC", "vpc")];
    let (_, prefix) = kinds.into_iter().find(|(kind, _)| type_name.contains(kind))?;
    Some(format!("{prefix}-{}", hex(seed, 17)))
}

pub(crate) fn parameter(name: &str, kind: &str) -> String {
    let item = |seed: String| network_id(kind, &seed).unwrap_or_else(|| outside(&seed));
    let count = if kind.contains("List") { 2 } else { 1 };
    (1..=count).map(|index| item(format!("{name}{index}"))).collect::<Vec<_>>().join(",")
}

/// What `Ref` gives for a resource that is not simulated. `next_revision` numbers a family's task
/// definitions.
pub(crate) fn id(
    env: &Environment,
    logical_id: &str,
    type_name: &str,
    properties: &Node,
    next_revision: impl FnOnce(&str) -> u32,
) -> String {
    let stack = &env.stack;
    let given = |key: &str| properties.get(key).and_then(|name| name.text("").ok());
    let named = |key: &str| given(key).map_or_else(|| name(stack, logical_id), str::to_owned);
    let balancing = |kind: &str, parts: usize| {
        // A change to one of these replaces a target group.
        let fixed = ["Port", "Protocol", "ProtocolVersion", "TargetType", "VpcId"].map(given);
        let ids: String = (0..parts)
            .map(|part| format!("/{}", hex(&format!("{logical_id}{part}{fixed:?}"), 16)))
            .collect();
        env.arn("elasticloadbalancing", &format!("{kind}/{:.32}{ids}", named("Name")))
    };
    match type_name.trim_start_matches("AWS::") {
        "ECS::TaskDefinition" => {
            let family = named("Family");
            env.arn("ecs", &format!("task-definition/{family}:{}", next_revision(&family)))
        }
        "Logs::LogGroup" => named("LogGroupName"),
        "ECS::Cluster" => named("ClusterName"),
        "ECS::CapacityProvider" => named("Name"),
        "ElasticLoadBalancingV2::TargetGroup" => balancing("targetgroup", 1),
        "ElasticLoadBalancingV2::Listener" => balancing("listener/app", 2),
        "ElasticLoadBalancingV2::ListenerRule" => balancing("listener-rule/app", 3),
        _ => network_id(type_name, logical_id).unwrap_or_else(|| name(stack, logical_id)),
    }
}

/// What `Fn::GetAtt` gives for a resource that is not simulated.
pub(crate) fn attribute(env: &Environment, type_name: &str, id: &str, attribute: &str) -> String {
    let lowercase = type_name.to_lowercase();
    let mut segments = lowercase.rsplit("::");
    match (segments.next(), segments.next()) {
        _ if attribute.starts_with("Outputs.") => outside(attribute),
        _ if attribute.ends_with("Arn") == id.starts_with("arn:") => id.to_owned(),
        (Some(kind), Some(service)) if attribute.ends_with("Arn") => {
            env.arn(service, &format!("{kind}/{id}"))
        }
        _ => outside(&format!("{attribute} {id}")),
    }
}

/// Text as it stands, unless it holds a `{{resolve:...}}`.
pub(crate) fn without_dynamic_references(text: &str) -> Value {
    let (mut result, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("{{resolve:")
        && let Some((reference, after)) = after.split_once("}}")
    {
        result.extend([before, &outside(reference)]);
        rest = after;
    }
    if result.is_empty() { Value::Text(text.to_owned()) } else { Value::Unknown(result + rest) }
}
