//! What the registry asks of a schema, and would refuse only minutes later.

use serde_json::Value;

use super::items;
use crate::error::{Error, Result};
use crate::schema::{Kind, Schema, TypeName};

const MAX_SCHEMA_BYTES: usize = 60 * 1024;
const RESOURCE_PARTS: &[&str] = &[
    "/description",
    "/primaryIdentifier/0",
    "/handlers/create",
    "/handlers/read",
    "/handlers/delete",
];
const HOOK_PARTS: &[&str] = &[
    "/description",
    "/additionalProperties",
    "/typeConfiguration/properties",
    "/typeConfiguration/additionalProperties",
];
const HANDLERS: [&str; 3] = ["preCreate", "preUpdate", "preDelete"];

pub(super) fn check(Schema { kind, json, .. }: &Schema) -> Result<()> {
    let (noun, parts) = match kind {
        Kind::Resource => ("type", RESOURCE_PARTS),
        Kind::Hook => ("hook", HOOK_PARTS),
    };
    if let Some(pointer) = parts.iter().find(|pointer| json.pointer(pointer).is_none()) {
        return Err(Error::new(format!("a registry {noun} needs #{pointer}")));
    }
    let size = json.to_string().len();
    if size > MAX_SCHEMA_BYTES {
        return Err(Error::new(format!("has {size} bytes; the registry takes {MAX_SCHEMA_BYTES}")));
    }
    if *kind == Kind::Hook { check_hook(json) } else { Ok(()) }
}

fn check_hook(schema: &Value) -> Result<()> {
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
    Ok(())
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
    match items(handler, "permissions").filter_map(Value::as_str).find(is_barred) {
        Some(action) => Err(format!("the registry does not allow a hook {action}")),
        None => Ok(()),
    }
}

fn is_target(name: &str) -> bool {
    let is_pattern = name.contains(['*', '?']) && !name.contains("*?");
    is_pattern || matches!(name, "STACK" | "CHANGE_SET") || name.parse::<TypeName>().is_ok()
}
