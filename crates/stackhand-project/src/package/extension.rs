//! What is being packaged: a resource type or a hook.

use std::path::Path;

use serde_json::Value;

use crate::error::{Error, Result};
use crate::hook_schema;
use crate::project::is_hook_schema;
use crate::read_text;
use crate::schema::{Schema, TypeName};

/// The registry's limit on a schema.
const MAX_SCHEMA_BYTES: usize = 60 * 1024;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Resource,
    Hook,
}

impl Kind {
    /// The spelling in a registered type's ARN.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Resource => "resource",
            Self::Hook => "hook",
        }
    }
}

/// A schema that the registry would take.
pub(super) struct Extension {
    pub(super) kind: Kind,
    pub(super) type_name: TypeName,
    pub(super) json: Value,
    pub(super) text: String,
    pub(super) warnings: Vec<String>,
}

impl Extension {
    /// Refuses what the registry would refuse minutes later.
    pub(super) fn load(path: &Path) -> Result<Self> {
        let text = read_text(path)?;
        let parse = if is_hook_schema(&text) { Self::hook } else { Self::resource };
        let extension = parse(text).map_err(|e| Error::in_file(path, e))?;
        let size = extension.json.to_string().len();
        if size > MAX_SCHEMA_BYTES {
            let problem = format!("has {size} bytes; the registry takes {MAX_SCHEMA_BYTES}");
            return Err(Error::in_file(path, problem));
        }
        Ok(extension)
    }

    fn resource(text: String) -> Result<Self> {
        let schema = Schema::parse(text)?;
        let warnings = schema.check()?;
        let Schema { type_name, json, text, .. } = schema;
        let handlers = ["/handlers/create", "/handlers/read", "/handlers/delete"];
        let mut needed = ["/description", "/primaryIdentifier/0"].into_iter().chain(handlers);
        match needed.find(|pointer| json.pointer(pointer).is_none()) {
            Some(pointer) => Err(Error::new(format!("a registry type needs #{pointer}"))),
            None => Ok(Self { kind: Kind::Resource, type_name, json, text, warnings }),
        }
    }

    fn hook(text: String) -> Result<Self> {
        let json = serde_json::from_str(&text).map_err(|e| Error::new(e.to_string()))?;
        let (type_name, warnings) = hook_schema::check(&json)?;
        Ok(Self { kind: Kind::Hook, type_name, json, text, warnings })
    }
}
