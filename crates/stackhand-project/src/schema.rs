//! A resource schema and its type name.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde_json::Value;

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

pub(crate) struct Schema {
    pub(crate) type_name: TypeName,
    pub(crate) json: Value,
    pub(crate) text: String,
    run_time: stackhand::host::Schema,
}

impl Schema {
    pub(crate) fn load(path: &Path) -> Result<Self> {
        Self::parse(read_text(path)?).map_err(|e| Error::in_file(path, e))
    }

    pub(crate) fn parse(text: String) -> Result<Self> {
        let json: Value =
            serde_json::from_str(&text).map_err(|e| Error::new(format!("not valid JSON: {e}")))?;
        let name = json["typeName"]
            .as_str()
            .ok_or_else(|| Error::new("not a resource schema: it has no typeName"))?;
        let type_name = name.parse().map_err(|e| Error::new(format!("typeName {name:?}: {e}")))?;
        if json["properties"].as_object().is_none_or(|properties| properties.is_empty()) {
            return Err(Error::new("`properties` must be an object with at least one property"));
        }
        // What the handler would refuse on its first event.
        let run_time =
            stackhand::host::Schema::parse(&text).map_err(|e| Error::new(e.to_string()))?;
        Ok(Self { type_name, json, text, run_time })
    }

    /// Refuses what the handler would on its first create. Returns lines of warning.
    pub(crate) fn check(&self) -> Result<Vec<String>> {
        let warnings = self.run_time.check().map_err(|e| Error::new(e.to_string()))?;
        Ok(warnings.iter().map(|warning| format!("warning: {warning}")).collect())
    }
}
