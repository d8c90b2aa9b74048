//! A resource type's schema and settings, and the checks that need no handler.

use std::sync::{Arc, OnceLock};

use serde_json::{Map, Value, json};

use super::handler::{Change, read_model, to_json};
use super::panics::caught;
use crate::schema::Schema;
use crate::stamp::{Fingerprint, short_digest};
use crate::{Error, Resource, Result, contract, schemaless, secret};

/// What is known of a resource type without building a handler.
pub struct Definition {
    schema: Result<Arc<Schema>>,
    schema_digest: OnceLock<String>,
    fits_model: fn(&Value) -> Result<()>,
    check_names: fn(&Value) -> Result<()>,
    validate: fn(&Value) -> Result<()>,
    translate_id: fn(&str, &Value) -> Option<String>,
    /// What a handler returns that returns its properties.
    as_model: fn(&Value) -> Result<Value>,
    attributes: Option<&'static [&'static str]>,
    is_schemaless: bool,
    pub(crate) revision: u32,
    pub(crate) wake_ups: bool,
    pub(crate) no_echo: bool,
    create_rolls_back: bool,
}

impl Definition {
    /// Describes `R`. A broken schema becomes the reason of every operation.
    pub fn of<R: Resource>() -> Self {
        Self {
            schema: contract::schema::<R>().map(Arc::new),
            attributes: R::ATTRIBUTES,
            as_model: |properties| to_json(read_model::<R>(properties)?),
            schema_digest: OnceLock::new(),
            fits_model: |properties| read_model::<R>(properties).map(drop),
            check_names: crate::strays::check::<R::Model>,
            validate: |properties| R::validate(&read_model::<R>(properties)?),
            translate_id: R::translate_id,
            is_schemaless: R::SCHEMA == schemaless::SCHEMA,
            revision: R::REVISION,
            wake_ups: R::WAKE_UPS,
            no_echo: R::NO_ECHO,
            create_rolls_back: R::CREATE_ROLLS_BACK,
        }
    }

    /// A type that fails every operation with `error`.
    pub fn refusing(error: Error) -> Self {
        Self {
            schema: Err(error),
            attributes: None,
            as_model: |properties| Ok(properties.clone()),
            schema_digest: OnceLock::new(),
            fits_model: |_| Ok(()),
            check_names: |_| Ok(()),
            validate: |_| Ok(()),
            translate_id: |_, _| None,
            is_schemaless: false,
            revision: u32::MAX,
            wake_ups: true,
            no_echo: false,
            create_rolls_back: false,
        }
    }

    /// Whether the type has only the stand-in for a schema.
    pub fn is_schemaless(&self) -> bool {
        self.is_schemaless
    }

    /// The parsed schema.
    pub fn schema(&self) -> Result<&Arc<Schema>> {
        self.schema.as_ref().map_err(Error::clone)
    }

    /// Whether time must be kept back for a rollback.
    pub(crate) fn may_roll_back(&self, change: &Change) -> bool {
        match change {
            Change::Create { .. } => self.create_rolls_back,
            Change::Update { .. } => true,
            Change::Delete { .. } => false,
        }
    }

    /// Checks coerced properties against the schema and the model.
    pub(crate) fn check(&self, properties: &Value) -> Result<()> {
        self.schema()?.validate(properties)?;
        // The model's `Deserialize` is the handler's own code.
        caught("reading its properties", || (self.fits_model)(properties))
    }

    /// Checks the properties of a create or an update, by the handler's own rules too.
    pub(crate) fn accept(&self, properties: &Value) -> Result<()> {
        if self.is_schemaless {
            // First, since a misspelt name also shows up as a missing one.
            caught("reading its properties", || (self.check_names)(properties))?;
        }
        self.check(properties)?;
        caught("in `validate`", || (self.validate)(properties))
    }

    /// Whether the model takes these properties, whatever the schema and the handler's rules say.
    pub(crate) fn can_read(&self, properties: &Value) -> bool {
        self.schema.is_ok()
            && caught("reading its properties", || (self.fits_model)(properties)).is_ok()
    }

    /// The identifier that the handler knows a physical id by, if that is another.
    pub(crate) fn translate_id(&self, id: &str, properties: &Value) -> Result<Option<String>> {
        caught("in `translate_id`", || Ok((self.translate_id)(id, properties)))
    }

    /// The values whose change needs a new resource, and those whose change may.
    pub(crate) fn replacing_values(&self, properties: &Value) -> [Value; 2] {
        let Ok(schema) = self.schema() else { return Default::default() };
        let mut conditional = match self.is_schemaless {
            true => properties.clone(),
            false => schema.conditionally_create_only_values(properties),
        };
        conditional.sort_all_objects();
        [schema.create_only_values(properties), conditional]
    }

    /// Anyone can read a stamp, so its create-only part is of no value that may be a secret.
    pub(crate) fn fingerprint(&self, properties: &Value) -> Fingerprint {
        let Ok(schema) = self.schema() else { return Fingerprint::default() };
        // Reading them is what finds their secrets.
        let is_known = !self.is_schemaless && self.can_read(properties);
        let visible = if is_known { secret::removed(properties.clone()) } else { json!({}) };
        Fingerprint {
            create_only: Fingerprint::of(schema, &visible).create_only,
            ..Fingerprint::of(schema, properties)
        }
    }

    /// Tells this schema from any other.
    pub(crate) fn schema_digest(&self) -> &str {
        let text = || self.schema().map(|it| it.document().to_string()).unwrap_or_default();
        self.schema_digest.get_or_init(|| short_digest(&text()))
    }

    /// Without a schema, only the handler knows which change needs a new resource.
    pub(crate) fn may_need_replacement(&self, old: &Value, new: &Value) -> bool {
        (self.is_schemaless && old != new)
            || self.schema().is_ok_and(|it| it.may_need_replacement(old, new))
    }

    pub(crate) fn identified(&self, model: Value, id: &str) -> Value {
        match self.schema() {
            Ok(schema) if !self.is_schemaless && !model.is_null() => {
                schema.with_identifier(model, id)
            }
            _ => model,
        }
    }

    /// What `Fn::GetAtt` can get from a `Custom::` resource that returned `model` for `properties`.
    pub(crate) fn attributes(&self, model: &Value, properties: &Value) -> Map<String, Value> {
        match self.schema() {
            Ok(schema) if !self.is_schemaless => schema.attributes(model),
            _ => {
                let parsed = caught("reading its properties", || (self.as_model)(properties));
                contract::attributes(
                    model,
                    self.attributes,
                    &[properties.clone(), parsed.unwrap_or_default()],
                )
            }
        }
    }

    /// For old properties, which must never fail an operation.
    pub(crate) fn if_valid(&self, properties: Option<Value>) -> Option<Value> {
        let is_writable =
            |it: &Value| self.schema().is_ok_and(|schema| schema.refuse_read_only(it).is_ok());
        properties.filter(|properties| self.check(properties).is_ok() && is_writable(properties))
    }
}
