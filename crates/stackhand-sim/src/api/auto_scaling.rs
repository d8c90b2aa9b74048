//! Auto Scaling, which takes forms and answers in XML.

use super::fields::strings;
use crate::fleet::Instance;
use crate::refusal::{Answer, Refusal, refuse, unknown};
use crate::world::World;
use serde_json::{Value, json};

const MOST_INSTANCES: usize = 50;

/// A form as an object, with the `Name.member.N` fields gathered into a list.
pub(crate) fn parse_form(body: &[u8]) -> Value {
    let mut request = json!({});
    for (key, value) in form_urlencoded::parse(body) {
        match key.split_once(".member.") {
            None => request[key.as_ref()] = json!(value),
            Some((list, _)) => match &mut request[list] {
                Value::Array(items) => items.push(json!(value)),
                absent => *absent = json!([value]),
            },
        }
    }
    request
}

pub(crate) fn to_xml(operation: &str, reply: Answer) -> Result<String, String> {
    match reply {
        Ok(result) => Ok(element(
            &format!("{operation}Response"),
            &json!({ format!("{operation}Result"): result }),
        )),
        Err(Refusal { code, message }) => {
            let error = json!({ "Error": { "Type": "Sender", "Code": code, "Message": message } });
            Err(element("ErrorResponse", &error))
        }
    }
}

fn element(name: &str, value: &Value) -> String {
    let content: String = match value {
        Value::Null => return String::new(),
        Value::Object(fields) => fields.iter().map(|(name, field)| element(name, field)).collect(),
        Value::Array(items) => items.iter().map(|item| element("member", item)).collect(),
        Value::String(text) => text.replace('&', "&amp;").replace('<', "&lt;"),
        other => other.to_string(),
    };
    format!("<{name}>{content}</{name}>")
}

pub(crate) fn answer(world: &mut World, operation: &str, request: &Value) -> Answer {
    let ids = strings(&request["InstanceIds"]);
    if ids.len() > MOST_INSTANCES {
        return invalid(format!(
            "The number of instance ids that may be passed in is limited to {MOST_INSTANCES}"
        ));
    }
    match operation {
        "DescribeAutoScalingInstances" => {
            let chosen = world
                .instances
                .iter()
                .filter(|it| ids.is_empty() || ids.contains(&it.ec2_id.as_str()));
            Ok(
                json!({ "AutoScalingInstances": chosen.map(|it| view(world, it)).collect::<Value>() }),
            )
        }
        "SetInstanceProtection" => set_protection(world, &ids, request),
        other => unknown(other),
    }
}

fn invalid<T>(message: String) -> Answer<T> {
    refuse("ValidationError", message)
}

fn view(world: &World, instance: &Instance) -> Value {
    json!({
        "InstanceId": instance.ec2_id,
        "AutoScalingGroupName": instance.group,
        "AvailabilityZone": "us-east-1a",
        "LifecycleState": if world.scene.now < instance.in_service_at { "Pending:Wait" } else { "InService" },
        "HealthStatus": "HEALTHY",
        "ProtectedFromScaleIn": instance.protected,
    })
}

fn set_protection(world: &mut World, ids: &[&str], request: &Value) -> Answer {
    let group = request["AutoScalingGroupName"].as_str().unwrap_or_default();
    if ids.is_empty() {
        return invalid("InstanceIds cannot be empty.".to_owned());
    }
    let mut members = Vec::new();
    for id in ids {
        match world.instances.iter().position(|it| it.ec2_id == *id && it.group == group) {
            Some(index) if world.scene.now < world.instances[index].in_service_at => {
                return invalid(format!(
                    "The instance {id} is not in InService or EnteringStandby or Standby."
                ));
            }
            Some(index) => members.push(index),
            None => {
                return invalid(format!(
                    "The instance {id} is not part of Auto Scaling group {group}."
                ));
            }
        }
    }
    for index in members {
        world.instances[index].protected = request["ProtectedFromScaleIn"] == "true";
    }
    Ok(json!({}))
}
