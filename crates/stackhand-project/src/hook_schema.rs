//! A hook's schema, and what the registry asks of it.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::error::{Error, Result};
use crate::schema::TypeName;

const HANDLERS: [&str; 3] = ["preCreate", "preUpdate", "preDelete"];

/// Refuses what the registry or the running hook would, and returns the hook's name and any warnings.
pub(crate) fn check(schema: &Value) -> Result<(TypeName, Vec<String>)> {
    let needed = [
        "/typeName",
        "/description",
        "/additionalProperties",
        "/typeConfiguration/properties",
        "/typeConfiguration/additionalProperties",
    ];
    if let Some(pointer) = needed.into_iter().find(|pointer| schema.pointer(pointer).is_none()) {
        return Err(Error::new(format!("a registry hook needs #{pointer}")));
    }
    if schema.get("properties").is_some() {
        return Err(Error::new(
            "a hook has no #/properties; put its settings in typeConfiguration",
        ));
    }
    let handlers = schema["handlers"].as_object().filter(|handlers| !handlers.is_empty());
    let handlers = handlers.ok_or_else(|| Error::new("a registry hook needs #/handlers"))?;
    for (name, handler) in handlers {
        check_handler(name, handler)
            .map_err(|e| Error::new(format!("at #/handlers/{name}: {e}")))?;
    }
    let warnings = stackhand::host::HookSchema::parse(&schema.to_string())
        .and_then(|run_time| run_time.configuration.check())
        .map_err(|e| Error::new(e.to_string()))?;
    let name = schema["typeName"].as_str().unwrap_or_default();
    let name = name.parse().map_err(|e| Error::new(format!("typeName {name:?}: {e}")))?;
    Ok((name, warnings.iter().map(|warning| format!("warning: {warning}")).collect()))
}

fn check_handler(name: &str, handler: &Value) -> std::result::Result<(), String> {
    if !HANDLERS.contains(&name) {
        return Err(format!("a hook's handlers are {}", HANDLERS.join(", ")));
    }
    let mut keys = handler.as_object().into_iter().flat_map(|handler| handler.keys());
    if let Some(key) = keys.find(|key| !["targetNames", "permissions"].contains(&key.as_str())) {
        return Err(format!("it takes only targetNames and permissions, and not {key}"));
    }
    let targets = handler["targetNames"].as_array().filter(|targets| !targets.is_empty());
    let targets = targets.ok_or("targetNames must be a list of at least one target")?;
    if let Some(target) = targets.iter().find(|it| !it.as_str().is_some_and(is_target)) {
        return Err(format!(
            "{target} is not a type name, a pattern such as AWS::S3::*, STACK or CHANGE_SET"
        ));
    }
    let is_barred =
        |it: &&str| it.contains("cloudformation:*") || *it == "cloudformation:RegisterType";
    match strings(&handler["permissions"]).find(is_barred) {
        Some(action) => Err(format!("the registry does not allow a hook {action}")),
        None => Ok(()),
    }
}

fn is_target(name: &str) -> bool {
    let is_pattern = name.contains(['*', '?']) && !name.contains("*?");
    is_pattern || matches!(name, "STACK" | "CHANGE_SET") || name.parse::<TypeName>().is_ok()
}

/// The resource types among the handlers' targets, as names or as patterns.
pub(crate) fn resource_targets(schema: &Value) -> BTreeSet<&str> {
    let all = HANDLERS.iter().flat_map(|name| strings(&schema["handlers"][name]["targetNames"]));
    all.filter(|name| !matches!(*name, "STACK" | "CHANGE_SET")).collect()
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}
