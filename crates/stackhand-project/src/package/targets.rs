//! The schemas of a hook's target types, which its package carries.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::{Map, Value, json};
use stackhand::host::HookSchema;

use super::{Entry, items};
use crate::error::{Error, Result};
use crate::project::json_files;
use crate::read_text;
use crate::schema::TypeName;

const FOLDER: &str = "target-schemas";

/// The files for the targets of `hook` whose schemas the project in `root` has, named as `cfn submit`
/// names them. It never asks AWS for a schema, and warns in `notes` of those that it lacks.
pub(super) fn entries(hook: &Value, root: &Path, notes: &mut Vec<String>) -> Result<Vec<Entry>> {
    let wanted = resource_targets(hook);
    let mut schemas = BTreeMap::new();
    for name in json_files(root, FOLDER)? {
        let (type_name, schema) = load(&root.join(name))?;
        if wanted.iter().any(|it| HookSchema::covers(it, &type_name.to_string())) {
            schemas.insert(type_name.to_string(), (type_name.slug(), schema));
        }
    }
    for target in wanted {
        if !schemas.keys().any(|name| HookSchema::covers(target, name)) {
            notes.push(format!(
                "warning: the package has no schema for the target {target}; save the Schema \
                 from `aws cloudformation describe-type` in {FOLDER}/, or use `cfn submit`"
            ));
        }
    }
    let (mut entries, mut info) = (Vec::new(), Map::new());
    for (name, (slug, schema)) in schemas {
        entries.push((format!("{FOLDER}/{slug}.json"), schema.to_string().into()));
        let facts = json!({
            "TypeName": name,
            "TargetName": name,
            "TargetType": "RESOURCE",
            "Schema": schema,
            "IsCfnRegistrySupportedType": true,
            "SchemaFileAvailable": true,
        });
        info.insert(name, facts);
    }
    if !info.is_empty() {
        entries.push(("target-info.json".into(), Value::from(info).to_string().into()));
    }
    Ok(entries)
}

/// The resource types among the handlers' targets, as names or as patterns.
fn resource_targets(hook: &Value) -> BTreeSet<&str> {
    let handlers = hook["handlers"].as_object().into_iter().flat_map(Map::values);
    let all = handlers.flat_map(|handler| items(handler, "targetNames")).filter_map(Value::as_str);
    all.filter(|name| !matches!(*name, "STACK" | "CHANGE_SET")).collect()
}

fn load(path: &Path) -> Result<(TypeName, Value)> {
    let schema: Value = serde_json::from_str(&read_text(path)?)
        .map_err(|e| Error::in_file(path, format!("not valid JSON: {e}")))?;
    let type_name = schema["typeName"].as_str().and_then(|name| name.parse().ok());
    let problem = "not a resource schema: it has no valid typeName";
    Ok((type_name.ok_or_else(|| Error::in_file(path, problem))?, schema))
}
