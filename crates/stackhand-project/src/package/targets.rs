//! The schemas of a hook's target types, which its package carries.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Map, Value, json};
use stackhand::host::HookSchema;

use crate::error::{Error, Result};
use crate::hook_schema::resource_targets;
use crate::project::json_files;
use crate::read_text;
use crate::schema::TypeName;

const FOLDER: &str = "target-schemas";

#[derive(Default)]
pub(super) struct Targets {
    /// The files for the zip, named as `cfn submit` names them.
    pub(super) entries: Vec<(String, Vec<u8>)>,
    pub(super) warnings: Vec<String>,
}

impl Targets {
    /// The targets of `hook` whose schemas the project in `root` has. It never asks AWS for one.
    pub(super) fn of(hook: &Value, root: &Path) -> Result<Self> {
        let wanted = resource_targets(hook);
        let mut schemas = BTreeMap::new();
        for name in json_files(root, FOLDER)? {
            let (type_name, schema) = load(&root.join(name))?;
            if wanted.iter().any(|it| HookSchema::covers(it, &type_name.to_string())) {
                schemas.insert(type_name.to_string(), (type_name.slug(), schema));
            }
        }
        let mut targets = Self::default();
        for target in wanted {
            if !schemas.keys().any(|name| HookSchema::covers(target, name)) {
                targets.warnings.push(format!(
                    "warning: the package has no schema for the target {target}; save the Schema \
                     from `aws cloudformation describe-type` in {FOLDER}/, or use `cfn submit`"
                ));
            }
        }
        let mut info = Map::new();
        for (name, (slug, schema)) in schemas {
            targets.entries.push((format!("{FOLDER}/{slug}.json"), schema.to_string().into()));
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
            targets.entries.push(("target-info.json".into(), Value::from(info).to_string().into()));
        }
        Ok(targets)
    }
}

fn load(path: &Path) -> Result<(TypeName, Value)> {
    let schema: Value = serde_json::from_str(&read_text(path)?)
        .map_err(|e| Error::in_file(path, format!("not valid JSON: {e}")))?;
    let type_name = schema["typeName"].as_str().and_then(|name| name.parse().ok());
    let problem = "not a resource schema: it has no valid typeName";
    Ok((type_name.ok_or_else(|| Error::in_file(path, problem))?, schema))
}
