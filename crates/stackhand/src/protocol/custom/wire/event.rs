//! A `Custom::` request as CloudFormation sends it.

use std::time::SystemTime;

use serde_json::Value;

use super::item::{Digests, Entry};
use super::operation::{Action, Operation, Phase, Plan};
use super::properties::Properties;
use super::response::Reply;
use crate::engine::{Definition, Journal};
use crate::fields::Fields;
use crate::protocol::custom::limits::LONGEST_SERVICE_TIMEOUT;
use crate::stamp::short_digest;
use crate::text::digest;
use crate::time::{between, to_epoch};
use crate::{Code, Error, Result};

/// A `Custom::` request.
pub struct CustomEvent {
    /// The `Type` in the template.
    pub resource_type: Option<String>,
    pub(crate) reply: Reply,
    pub(crate) request_type: String,
    physical_id: Option<String>,
    properties: Result<Value>,
    old_properties: Option<Value>,
    timeout: u64,
}

impl CustomEvent {
    pub(in crate::protocol) fn parse(event: &Fields<'_>) -> Self {
        let seconds = |fields: &Fields<'_>| {
            let as_text = || fields.text("ServiceTimeout")?.trim().parse().ok();
            fields.get::<u64>("ServiceTimeout").or_else(as_text)
        };
        let timeout = seconds(&event.nested("ResourceProperties")).or_else(|| seconds(event));
        let own = |mut properties: Value| {
            if let Some(properties) = properties.as_object_mut() {
                properties.retain(|key, _| key != "ServiceToken" && key != "ServiceTimeout");
            }
            properties
        };
        let physical_id = event.text("PhysicalResourceId");
        let old = "OldResourceProperties";
        Self {
            resource_type: event.text("ResourceType"),
            reply: Reply::to(event, physical_id.clone()),
            request_type: event.text("RequestType").unwrap_or_default(),
            physical_id,
            properties: event.properties("ResourceProperties").map(own),
            old_properties: event.properties(old).ok().filter(|_| event.has(old)).map(own),
            timeout: timeout.unwrap_or(u64::MAX).clamp(1, LONGEST_SERVICE_TIMEOUT.as_secs()),
        }
    }

    /// Stores the type with the operation, for a function that serves several.
    pub fn keep_type(&mut self) {
        self.reply.resource_type.clone_from(&self.resource_type);
    }

    /// Names the item of this request's resource. The schema's own type name parts the functions that
    /// share a table, whatever type an event claims.
    pub(crate) fn item_id(&self, definition: &Definition) -> String {
        let served = definition.schema().ok().and_then(|it| it.document()["typeName"].as_str());
        let resource_type = self.resource_type.as_deref().unwrap_or_default();
        digest(&[
            "item",
            &self.reply.stack,
            &self.reply.logical,
            resource_type,
            served.unwrap_or_default(),
        ])
    }

    /// The second at which CloudFormation stops waiting. A date that lies ahead is another clock's.
    pub(crate) fn expires(&self, now: SystemTime) -> u64 {
        self.reply.date().unwrap_or(u64::MAX).min(to_epoch(now)) + self.timeout
    }

    /// The request as it arrives at `now`, planned by its own properties alone. `None` is a delete of
    /// nothing.
    pub(crate) fn entry(
        &self,
        definition: &Definition,
        now: SystemTime,
    ) -> Result<Option<(Entry, Properties)>> {
        let existing_id = self.physical_id.clone().filter(|id| !Reply::is_marker(id));
        let is_delete = self.request_type == "Delete";
        let schema = match definition.schema() {
            Err(_) if is_delete && existing_id.is_none() => return Ok(None),
            schema => schema?,
        };
        let (mut plan, sent) = match self.request_type.as_str() {
            "Delete" if self.physical_id.is_none() => return Ok(None),
            "Delete" => {
                let plan = Plan::new(Action::Delete, self.physical_id.clone(), self.timeout);
                (plan, self.properties.as_ref().ok())
            }
            "Create" | "Update" => {
                let action = if existing_id.is_some() { Action::Update } else { Action::Create };
                let sent = self.properties.as_ref().map_err(Error::clone)?;
                (Plan::new(action, existing_id, self.timeout), Some(sent))
            }
            other => {
                let message = format!("Unknown RequestType \"{other}\".");
                return Err(Error::new(Code::InvalidRequest, message));
            }
        };
        let sent_old = self.old_properties.as_ref().filter(|_| plan.action == Action::Update);
        // An id of CloudFormation's making stands for nothing, whatever the handler would make of it.
        let translated =
            plan.id.as_deref().filter(|id| !plan.is_void && !self.reply.looks_made_up(id));
        let read = |sent: &Value| {
            let (properties, mut sent) = (schema.coerce(sent.clone()), sent.clone());
            sent.sort_all_objects();
            let all = short_digest(&sent.to_string());
            let [create_only, conditional] =
                definition.replacing_values(&properties).map(|it| short_digest(&it.to_string()));
            let schema = definition.schema_digest().to_owned();
            (Digests { all, schema, create_only, conditional, alias: None }, properties)
        };
        let (mut wanted, new) = sent.map(read).unzip();
        let (mut old, old_properties) = sent_old.map(read).unzip();
        let sets = [(&mut wanted, &new, &old_properties), (&mut old, &old_properties, &new)];
        for (digests, own, other) in sets {
            if let (Some(id), Some(digests), Some(own)) = (translated, digests, own) {
                digests.alias = alias(definition, id, own, other.as_ref())?;
            }
        }

        let fingerprint = |properties: &Value| definition.fingerprint(properties).without_all();
        plan.new_fingerprint = new.as_ref().filter(|_| !is_delete).map(fingerprint);
        plan.alias = old.as_ref().or(wanted.as_ref()).and_then(|digests| digests.alias.clone());
        if let Some((old, wanted)) = old.as_ref().zip(wanted.as_ref()) {
            if old.create_only != wanted.create_only {
                plan.action = Action::Create;
            }
            let may_replace =
                plan.action == Action::Create || old.conditional != wanted.conditional;
            plan.old_fingerprint = old_properties.as_ref().filter(|_| may_replace).map(fingerprint);
        }

        let (reply, asked) = (&self.reply, wanted.as_ref().map_or("", |digests| &digests.all));
        let key = digest(&[&reply.url, reply.request_id(), &self.request_type, &reply.id, asked]);
        let arrival = between(SystemTime::UNIX_EPOCH, now).as_millis().try_into();
        let date = reply.date().map_or(arrival.unwrap_or(u64::MAX), |it| it.saturating_mul(1000));
        let journal = Journal::new(definition.revision, to_epoch(now));
        let mut operation = Operation::new(reply.clone(), self.expires(now), journal, plan);
        operation.enter(Phase::Queue);
        let entry = Entry { wanted, old, ..Entry::new(key[..16].to_owned(), date, operation) };
        Ok(Some((entry, Properties::of(new, old_properties.as_ref()))))
    }
}

/// What the handler calls `id` if the properties `own` are in force. Those may be too old or too wrong
/// to say, and an update's `other` set then does.
fn alias(
    definition: &Definition,
    id: &str,
    own: &Value,
    other: Option<&Value>,
) -> Result<Option<String>> {
    match (definition.translate_id(id, own), other) {
        (Ok(Some(alias)), _) => Ok(Some(alias)),
        (alias, None) => alias,
        (alias, Some(other)) => {
            // If `own` names `id` itself, the other name is a rename.
            let is_rename =
                |it: &String| definition.translate_id(it, own) == Ok(Some(id.to_owned()));
            Ok(definition.translate_id(id, other).or(alias)?.filter(|it| !is_rename(it)))
        }
    }
}
