//! Reads a target from a request's `targetModel`, or from its fetched payload.
//!
//! The user guide and AWS's Java library spell a payload's keys differently, so both are read. The
//! latter's resolved template, and its changes for a stack, are ignored.

use std::sync::{Arc, OnceLock};

use serde_json::value::RawValue;

use crate::fields::Fields;
use crate::hook::properties::{object, properties_of};
use crate::hook::{Action, ResourceChange, Target, TargetKind};
use crate::{Error, Result};

/// `targetType` is no guide: it may repeat the type's name, and `cfn test` always sends RESOURCE.
pub(super) fn kind_of(target_name: &str) -> TargetKind {
    match target_name {
        "STACK" => TargetKind::Stack,
        "CHANGE_SET" => TargetKind::ChangeSet,
        _ => TargetKind::Resource,
    }
}

/// `logical_id` is a resource target's name in its template.
pub(super) fn target(
    name: &str,
    logical_id: Option<&str>,
    action: Action,
    body: &str,
) -> Result<Target> {
    let (kind, body) = (kind_of(name), object(body).map_err(|error| error.context("its content"))?);
    let template = |keys: [&str; 2]| {
        keys.iter().find_map(|key| body.document(key)).filter(|text| !text.trim().is_empty())
    };
    let previous_template = template(["previousTemplate", "PreviousTemplate"]);
    let template = template(["template", "Template"]);
    let changes = match kind {
        TargetKind::Resource => Ok(vec![resource(name, logical_id, action, &body)?]).into(),
        TargetKind::ChangeSet => Ok(changed_resources(&body)?).into(),
        TargetKind::Stack if template.is_none() && action != Action::Delete => {
            return Err(Error::internal("it has no template."));
        }
        TargetKind::Stack => OnceLock::new(),
    };
    Ok(Target { kind, action, changes: Arc::new(changes), template, previous_template })
}

fn resource(
    type_name: &str,
    logical_id: Option<&str>,
    action: Action,
    model: &Fields<'_>,
) -> Result<ResourceChange> {
    let [new, old] = ["resourceProperties", "previousResourceProperties"];
    if action != Action::Delete && !model.has(new) {
        return Err(Error::internal(format!("it has no {new}.")));
    }
    let read = |key| {
        let properties =
            model.has(key).then(|| model.properties(key).map(|it| it.to_string().into()));
        properties.transpose().map_err(|error| error.context(key))
    };
    let properties = read(new)?;
    // `cfn test` gives a deleted resource's properties as the new ones.
    let is_misplaced = action == Action::Delete && model.nested(old).is_empty() && model.has(new);
    let previous = if is_misplaced { properties.clone() } else { read(old)? };
    let change = ResourceChange::new(type_name.to_owned(), logical_id.map(str::to_owned), action);
    Ok(ResourceChange { properties, previous, ..change })
}

fn changed_resources(payload: &Fields<'_>) -> Result<Vec<ResourceChange>> {
    let list = payload.raw("changedResources").or_else(|| payload.raw("ChangedResources"));
    let items: Vec<&RawValue> = list
        .and_then(|list| serde_json::from_str(list).ok())
        .ok_or_else(|| Error::internal("it has no list of changedResources."))?;
    let read = |(index, item): (usize, &RawValue)| {
        let change = object(item.get()).and_then(|item| changed_resource(&item));
        change.map_err(|error| error.context(format!("changedResources/{index}")))
    };
    items.into_iter().enumerate().map(read).collect()
}

fn changed_resource(item: &Fields<'_>) -> Result<ResourceChange> {
    let text = |keys: [&str; 2]| {
        let found = keys.iter().find_map(|key| item.text(key));
        found.ok_or_else(|| Error::internal(format!("it has no {}.", keys[0])))
    };
    let properties = properties_in(item, "afterContext", "ResourceProperties")?;
    let previous = properties_in(item, "beforeContext", "PreviousResourceProperties")?;
    let action = match text(["action", "Action"])?.to_ascii_uppercase().as_str() {
        "CREATE" => Action::Create,
        "UPDATE" => Action::Update,
        "DELETE" => Action::Delete,
        // Such as an import: what the resource will be is still there to judge.
        _ if properties.is_some() && previous.is_some() => Action::Update,
        _ if properties.is_some() => Action::Create,
        _ => return Err(Error::internal("its action is not CREATE, UPDATE or DELETE.")),
    };
    let type_name = text(["resourceType", "ResourceType"])?;
    let logical_id = text(["logicalResourceId", "LogicalResourceId"])?;
    Ok(ResourceChange {
        line: item.count("lineNumber").or_else(|| item.count("LineNumber")),
        properties,
        previous,
        ..ResourceChange::new(type_name, Some(logical_id), action)
    })
}

/// The properties under `context_key`, which has them in `Properties`, or else under `bare_key`.
fn properties_in(item: &Fields<'_>, context_key: &str, bare_key: &str) -> Result<Option<Arc<str>>> {
    let found =
        [context_key, bare_key].into_iter().find_map(|key| Some((key, item.document(key)?)));
    let Some((key, json)) = found else { return Ok(None) };
    let read = || {
        let document = object(&json)?;
        if key == bare_key && !document.has("Properties") {
            return Ok(json.as_str().into());
        }
        properties_of(&document)
    };
    read().map(Some).map_err(|error| error.context(key))
}
