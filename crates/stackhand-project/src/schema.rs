//! The schema of a resource type or a hook, and its type name.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde_json::Value;
use stackhand::host;

use crate::error::{Error, Result};
use crate::read_text;

/// `Organization::Service::Resource`.
#[derive(Clone, Debug)]
pub(crate) struct TypeName([String; 3]);

impl TypeName {
    pub(crate) fn organization(&self) -> &str {
        &self.0[0]
    }

    pub(crate) fn resource(&self) -> &str {
        &self.0[2]
    }

    /// The spelling in a registered type's ARN.
    pub(crate) fn hyphenated(&self) -> String {
        self.0.join("-")
    }

    /// The spelling in file and crate names.
    pub(crate) fn slug(&self) -> String {
        self.hyphenated().to_ascii_lowercase()
    }
}

impl FromStr for TypeName {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let fits = |part: &String| {
            (2..=64).contains(&part.len()) && part.bytes().all(|b| b.is_ascii_alphanumeric())
        };
        let parts: Vec<String> = text.split("::").map(String::from).collect();
        match <[String; 3]>::try_from(parts) {
            Ok(parts) if parts.iter().all(fits) => Ok(Self(parts)),
            _ => Err("a type name has three parts of 2 to 64 letters and digits, such as \
                Acme::Thing::Widget, even if templates will use it as a Custom:: resource"
                .into()),
        }
    }
}

impl fmt::Display for TypeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("::"))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Resource,
    Hook,
}

impl Kind {
    /// A resource type's schema has properties, and other handlers.
    fn of(schema: &Value) -> Self {
        let has = |key| schema.get(key).is_some();
        let mut handlers = schema["handlers"].as_object().into_iter().flat_map(|it| it.keys());
        let is_hook = handlers.any(|name| name.starts_with("pre"))
            || (has("typeConfiguration") && !has("properties") && !has("primaryIdentifier"));
        if is_hook { Self::Hook } else { Self::Resource }
    }

    /// The spelling in a registered type's ARN.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Resource => "resource",
            Self::Hook => "hook",
        }
    }
}

pub(crate) struct Schema {
    pub(crate) kind: Kind,
    pub(crate) type_name: TypeName,
    pub(crate) json: Value,
    pub(crate) text: String,
}

impl Schema {
    pub(crate) fn load(path: &Path) -> Result<Self> {
        Self::parse(read_text(path)?).map_err(|e| Error::in_file(path, e))
    }

    pub(crate) fn parse(text: String) -> Result<Self> {
        let json: Value =
            serde_json::from_str(&text).map_err(|e| Error::new(format!("not valid JSON: {e}")))?;
        let kind = Kind::of(&json);
        let unnamed = || Error::new(format!("not a {} schema: it has no typeName", kind.name()));
        let name = json["typeName"].as_str().ok_or_else(unnamed)?;
        let type_name = name.parse().map_err(|e| Error::new(format!("typeName {name:?}: {e}")))?;
        if kind == Kind::Resource && json["properties"].as_object().is_none_or(|it| it.is_empty()) {
            return Err(Error::new("`properties` must be an object with at least one property"));
        }
        Ok(Self { kind, type_name, json, text })
    }

    /// Refuses what the handler would on its first request. Returns lines of warning.
    pub(crate) fn check(&self) -> Result<Vec<String>> {
        let checked = match self.kind {
            Kind::Resource => host::Schema::parse(&self.text).and_then(|it| it.check()),
            Kind::Hook => {
                host::HookSchema::parse(&self.text).and_then(|it| it.configuration.check())
            }
        };
        let warnings = checked.map_err(|e| Error::new(e.to_string()))?;
        Ok(warnings.iter().map(|warning| format!("warning: {warning}")).collect())
    }
}
