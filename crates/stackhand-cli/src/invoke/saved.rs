//! A saved event, cut down to the fields that are safe to send again.
//!
//! Fields are kept by name, never dropped by name, so that no response URL or credential gets
//! through under a name that is not known here.

use std::path::Path;

use clap::ValueEnum;
use serde_json::{Map, Value};
use stackhand_test::Protocol;
use stackhand_test::platform::stringified;

use super::args::Action;
use super::file::{self, refusal};
use crate::Refusal;

const CUSTOM: [&str; 6] = [
    "RequestId",
    "StackId",
    "LogicalResourceId",
    "PhysicalResourceId",
    "ResourceType",
    "ServiceTimeout",
];
const CUSTOM_PROPERTIES: [&str; 2] = ["ResourceProperties", "OldResourceProperties"];
const REGISTRY: [&str; 7] = [
    "awsAccountId",
    "bearerToken",
    "callbackContext",
    "region",
    "resourceType",
    "resourceTypeVersion",
    "stackId",
];
const REQUEST_DATA: [&str; 6] = [
    "logicalResourceId",
    "typeConfiguration",
    "stackTags",
    "previousStackTags",
    "systemTags",
    "previousSystemTags",
];
const REGISTRY_PROPERTIES: [&str; 2] = ["resourceProperties", "previousResourceProperties"];

pub(super) fn read(path: &Path) -> Result<(Protocol, Action, Value), Refusal> {
    let mut saved = file::json(path)?;
    if let Some(message) = saved["Records"][0]["Sns"]["Message"].as_str() {
        saved = serde_json::from_str(message)
            .map_err(|_| refusal(path, "the SNS message is not valid JSON"))?;
    }
    let (protocol, action, event) = if let Some(action) = saved["RequestType"].as_str() {
        (Protocol::Custom, action, kept(&saved, &CUSTOM, &CUSTOM_PROPERTIES))
    } else if let Some(action) = saved["action"].as_str() {
        let mut event = kept(&saved, &REGISTRY, &[]);
        event["requestData"] = kept(&saved["requestData"], &REQUEST_DATA, &REGISTRY_PROPERTIES);
        (Protocol::Registry, action, event)
    } else {
        let cause = "this is neither a Custom:: event (it has no RequestType) nor a registry event \
                     (it has no action)";
        return Err(refusal(path, cause));
    };
    let action = Action::from_str(action, true)
        .map_err(|_| refusal(path, format!("{action} is not a create, an update or a delete")))?;
    let needs_id = protocol == Protocol::Custom && action != Action::Create;
    if needs_id && event["PhysicalResourceId"].as_str().is_none_or(str::is_empty) {
        return Err(refusal(path, "an update or a delete needs a PhysicalResourceId"));
    }
    Ok((protocol, action, event))
}

fn kept(saved: &Value, fields: &[&str], properties: &[&str]) -> Value {
    let fields = fields.iter().map(|&name| (name.to_owned(), saved[name].clone()));
    let properties = properties.iter().map(|&name| (name.to_owned(), stringified(&saved[name])));
    fields.chain(properties).filter(|(_, value)| !value.is_null()).collect::<Map<_, _>>().into()
}
