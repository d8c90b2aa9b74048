//! Properties that a model without a schema does not read.

use std::collections::HashMap;
use std::ptr;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::text::shorten;
use crate::{Code, Error, Result, schemaless};

/// Each probe reads all the properties again.
const MOST_PROBES: usize = 64;
const LONGEST_PATH: usize = 200;
const LONGEST_LIST: usize = 1000;

/// Refuses a key that looks like a field which is not given, and logs any other that `T` ignores:
/// people add one, such as `Nonce`, to force an update.
pub(crate) fn check<T: Serialize + DeserializeOwned>(properties: &Value) -> Result<()> {
    let (model, structs) = schemaless::survey::<T>(properties);
    let echo = model.and_then(|model| serde_json::to_value(model).ok()).unwrap_or_default();
    let mut search = Search {
        properties,
        fields: structs
            .into_iter()
            .map(|(object, fields)| (ptr::from_ref(object), fields))
            .collect(),
        fits: |properties| schemaless::deserialize::<T>(properties).is_ok(),
        probes: 0,
        ignored: Vec::new(),
    };
    search.visit(properties, &echo, "")?;
    if !search.ignored.is_empty() {
        let names = shorten(&search.ignored.join(", "), LONGEST_LIST);
        tracing::warn!(names, "the handler's model has no field for these properties");
    }
    Ok(())
}

struct Search<'a> {
    properties: &'a Value,
    fields: HashMap<*const Value, &'static [&'static str]>,
    fits: fn(&Value) -> bool,
    probes: usize,
    ignored: Vec<String>,
}

impl Search<'_> {
    /// `echo` is what the model writes in the place of `given`, which is at `pointer`.
    fn visit(&mut self, given: &Value, echo: &Value, pointer: &str) -> Result<()> {
        for (index, item) in given.as_array().into_iter().flatten().enumerate() {
            self.visit(item, &echo[index], &format!("{pointer}/{index}"))?;
        }
        let declared = self.fields.get(&ptr::from_ref(given)).copied();
        for (key, value) in given.as_object().into_iter().flatten() {
            let pointer = format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
            let is_stray = match declared {
                Some(fields) => !fields.contains(&key.as_str()),
                // Serde names no fields under `flatten`, or in a variant of an enum.
                None => {
                    echo.is_object() && echo.get(key).is_none() && self.takes_anything(&pointer)
                }
            };
            if !is_stray {
                self.visit(value, &echo[key], &pointer)?;
                continue;
            }
            let written = echo.as_object().into_iter().flatten().map(|(field, _)| field.as_str());
            let fields = declared.map_or_else(|| written.collect(), <[_]>::to_vec);
            let path = shorten(&pointer[1..], LONGEST_PATH);
            if let Some(field) =
                misspelt(key, fields.into_iter().filter(|it| given.get(it).is_none()))
            {
                let problem = format!("unknown property. Did you mean {field}?");
                return Err(Error::new(Code::InvalidRequest, problem).at(path));
            }
            self.ignored.push(path);
        }
        Ok(())
    }

    /// Tells a key that the model ignores from one that it reads and does not write.
    fn takes_anything(&mut self, pointer: &str) -> bool {
        self.probes += 1;
        self.probes <= MOST_PROBES && {
            let mut probe = self.properties.clone();
            probe.pointer_mut(pointer).into_iter().for_each(|it| *it = json!([[{}], false]));
            (self.fits)(&probe)
        }
    }
}

/// The field that `key` is a slip for. This refuses a request, so it is stricter than a suggestion:
/// `Revision` is no slip for `Region`.
fn misspelt<'a>(key: &str, fields: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
    let key = plain(key);
    let close = fields.filter_map(|field| {
        let name = plain(field);
        let allowed = match key.len().max(name.len()) {
            ..4 => 0,
            4..9 => 1,
            _ => 2,
        };
        let slips = strsim::osa_distance(&key, &name);
        (slips <= allowed).then_some((slips, field))
    });
    close.min().map(|(_, field)| field)
}
