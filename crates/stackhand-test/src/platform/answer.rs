//! What CloudFormation makes of a handler's answer.

use std::time::Duration;

use serde_json::{Map, Value};
use stackhand::host::Schema;

/// CloudFormation turns every scalar into a string.
pub fn stringified(value: &Value) -> Value {
    match value {
        Value::Object(object) => {
            object.iter().map(|(key, value)| (key.clone(), stringified(value))).collect()
        }
        Value::Array(items) => items.iter().map(stringified).collect(),
        Value::Number(_) | Value::Bool(_) => value.to_string().into(),
        Value::String(_) | Value::Null => value.clone(),
    }
}

/// If a registry type or a hook is still in progress, turns `request` into the callback and returns
/// the delay that was asked for.
pub fn call_back(request: &mut Value, answer: &Value) -> Option<Duration> {
    let context = stringified(&answer["callbackContext"]);
    if answer["hookStatus"] == "IN_PROGRESS" {
        request["requestContext"]["callbackContext"] = context;
    } else if answer["status"] == "IN_PROGRESS" {
        request["callbackContext"] = context;
        if answer["resourceModel"].is_object() {
            request["requestData"]["resourceProperties"] = stringified(&answer["resourceModel"]);
        }
    } else {
        return None;
    }
    Some(Duration::from_secs(answer["callbackDelaySeconds"].as_u64().unwrap_or_default()))
}

/// The last answer of an operation, in any protocol.
#[derive(Clone, Default)]
pub struct Answer {
    /// Whether the status is SUCCESS.
    pub succeeded: bool,
    /// Empty if none was given.
    pub reason: String,
    /// The physical id.
    pub id: Option<String>,
    /// What `Fn::GetAtt` can ask for.
    pub attributes: Map<String, Value>,
    /// As it was on the wire.
    pub body: Value,
}

impl Answer {
    /// Reads what came to a response URL, or says why CloudFormation would not take it.
    pub fn of_response(body: Value) -> Result<Self, &'static str> {
        let answer = Self::read(body, "Status", "Reason")?;
        let id = answer.body["PhysicalResourceId"].as_str().filter(|id| !id.is_empty());
        let id = id.ok_or("The handler's reply has no PhysicalResourceId.")?.to_owned();
        let attributes = answer.body["Data"].as_object().cloned().unwrap_or_default();
        Ok(Self { id: Some(id), attributes, ..answer })
    }

    /// Reads the last progress event of a registry type or a hook. Without a schema to tell the id and
    /// the attributes, the whole model stands for them.
    pub fn of_progress(body: Value, schema: Option<&Schema>) -> Result<Self, &'static str> {
        let status = if body.get("hookStatus").is_some() { "hookStatus" } else { "status" };
        let model = &body["resourceModel"];
        let (id, attributes) = match schema {
            Some(schema) => (schema.identifier_of(model), schema.attributes(model)),
            None => (None, model.as_object().cloned().unwrap_or_default()),
        };
        Ok(Self { id, attributes, ..Self::read(body, status, "message")? })
    }

    fn read(body: Value, status: &str, reason: &str) -> Result<Self, &'static str> {
        let succeeded = match body[status].as_str() {
            Some("SUCCESS") => true,
            Some("FAILED") => false,
            _ => return Err("The handler's reply has no status that CloudFormation knows."),
        };
        let reason = body[reason].as_str().unwrap_or_default().to_owned();
        Ok(Self { succeeded, reason, body, ..Self::default() })
    }
}
