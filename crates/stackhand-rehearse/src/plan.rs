//! A template that is fit to rehearse: parsed, with something of ours in it.

use std::collections::BTreeMap;

use crate::deployed::TASK_DEFINITION;
use crate::document::Node;
use crate::environment::Environment;
use crate::error::{Checked, Remark, suggestion};
use crate::ours::{Kind, NATIVE_SERVICE, NATIVE_TYPES, TYPES};
use crate::template::{Resource, Template, share_secrets};
use crate::{Error, Source};

pub(crate) struct Plan {
    pub(crate) file: String,
    pub(crate) template: Template,
    native: bool,
}

impl Plan {
    /// `other` is the rehearsal's other template, if it has two.
    pub(crate) fn new(
        source: &Source,
        other: Option<&Source>,
        env: &Environment,
        parameters: &BTreeMap<String, String>,
        native: bool,
    ) -> Result<Self, Error> {
        let other = other.map(|it| it.template(&mut Vec::new()).map_err(|error| it.advise(error)));
        let other = other.transpose()?;
        let read = || {
            let mut notes = Vec::new();
            let (file, mut root) = source.template(&mut notes)?;
            if let Some((_, other)) = &other {
                share_secrets(&mut root, other);
            }
            let template = Template::new(root, notes, env, parameters);
            let template = template.map_err(|remark| remark.into_error(&file))?;
            let mut plan = Self { file, template, native };
            let notes = plan.check().map_err(|remark| remark.into_error(&plan.file))?;
            plan.template.notes.extend(notes);
            Ok(plan)
        };
        read().map_err(|error| source.advise(error))
    }

    /// Which of our handlers serves a resource, if any does.
    pub(crate) fn kind(&self, resource: &Resource) -> Option<Kind> {
        self.kind_of(&resource.type_name)
    }

    fn kind_of(&self, type_name: &str) -> Option<Kind> {
        let native = NATIVE_TYPES.iter().filter(|_| self.native);
        TYPES.iter().chain(native).find(|(name, _)| *name == type_name).map(|(_, kind)| *kind)
    }

    pub(crate) fn resource(&self, name: &str) -> Option<&Resource> {
        self.template.resources.iter().find(|resource| resource.name == name)
    }

    fn check(&self) -> Checked<Vec<Remark>> {
        let mut notes = Vec::new();
        for resource in &self.template.resources {
            let Resource { name, type_name, line, .. } = resource;
            let is_custom = type_name.starts_with("Custom::");
            if self.kind(resource).is_some() {
                let (properties, _) = self.template.properties(resource, &BTreeMap::new())?;
                if properties.is_unknown() {
                    return Err(properties.remark(format!(
                        "only AWS knows the properties of {name}; rehearse the expanded template"
                    )));
                }
                if is_custom {
                    check_custom(resource, &properties)?;
                }
                continue;
            }
            let checked = NATIVE_TYPES.map(|(name, _)| name).into_iter().chain([TASK_DEFINITION]);
            let hint = suggestion(type_name, checked.clone().chain(TYPES.map(|(name, _)| name)));
            // Another service's type may be as close, as AWS::EKS::Cluster is.
            let lowercase = type_name.to_lowercase();
            let is_misspelt = lowercase.starts_with("aws::ecs::")
                && !hint.is_empty()
                && checked.into_iter().all(|it| it != type_name);
            if is_misspelt || lowercase.starts_with("stackhand::") {
                return Err(Remark::new(*line, format!("unknown type {type_name}{hint}")));
            }
            if is_custom && !hint.is_empty() {
                notes.push(Remark::new(*line, format!("{type_name} is not simulated{hint}")));
            }
        }
        for (line, name, attribute) in &self.template.attribute_uses {
            let Some(known) =
                self.resource(name).and_then(|resource| self.kind(resource)).map(Kind::attributes)
            else {
                continue;
            };
            if !known.contains(attribute) {
                return Err(Remark::new(
                    *line,
                    format!("{name} has no attribute {attribute}, only {}", known.join(" and ")),
                ));
            }
        }
        Ok(notes)
    }

    /// Asks for each missing value that decides something about our resources, and notes the rest.
    pub(crate) fn require_values(&mut self) -> Result<(), Error> {
        let is_wanted = |name: &str| {
            let mut resources = self.template.wanted.iter();
            resources.any(|(kind, wanted)| wanted.contains(name) && self.kind_of(kind).is_some())
        };
        let missing = self.template.parameters.iter().filter(|(_, it)| it.is_missing);
        let (wanted, spared): (Vec<_>, Vec<_>) = missing
            .map(|(name, it)| (name.as_str(), it.line))
            .partition(|(name, _)| is_wanted(name));
        if let Some((first, line)) = wanted.first() {
            let flags: Vec<_> =
                wanted.iter().map(|(name, _)| format!("--parameter {name}=VALUE")).collect();
            let text = format!("parameter {first} has no value: pass {}", flags.join(" "));
            return Err(Remark::new(*line, text).into_error(&self.file));
        }
        let note = spared.first().map(|(_, line)| {
            let names = spared.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
            Remark::new(*line, format!("no value is given for {names}, so a placeholder stands in"))
        });
        self.template.notes.extend(note);
        Ok(())
    }

    pub(crate) fn has_service(&self) -> bool {
        self.template.resources.iter().any(|it| self.kind(it).is_some_and(Kind::is_service))
    }

    pub(crate) fn has_ours(&self) -> bool {
        self.template.resources.iter().any(|resource| self.kind(resource).is_some())
    }

    /// Whether it has something that ECS could refuse, and no service that a condition leaves out.
    pub(crate) fn is_checkable(&self) -> bool {
        let has = |wanted: &str| self.template.resources.iter().any(|it| it.type_name == wanted);
        has(NATIVE_SERVICE) || has(TASK_DEFINITION) && self.left_out().is_none()
    }

    /// Why a resource that would be rehearsed or checked is not there.
    fn left_out(&self) -> Option<Remark> {
        let counts =
            |type_name: &str| type_name == NATIVE_SERVICE || self.kind_of(type_name).is_some();
        self.template.left_out.iter().find(|(it, _)| counts(it)).map(|(_, why)| why.clone())
    }

    /// A remark for each of AWS's own resources that `--native` would rehearse.
    pub(crate) fn passed_over(&self) -> impl Iterator<Item = Remark> {
        let is_native = |resource: &&Resource| {
            !self.native && NATIVE_TYPES.iter().any(|(name, _)| *name == resource.type_name)
        };
        let remark = |Resource { name, type_name, line, .. }: &Resource| {
            let text = format!("{name} is an {type_name}; pass --native to rehearse it as ours");
            Remark::new(*line, text)
        };
        self.template.resources.iter().filter(is_native).map(remark)
    }

    pub(crate) fn nothing_to_rehearse(&self) -> Error {
        let mut resources = self.template.resources.iter();
        let nested = resources.find(|it| it.type_name == "AWS::CloudFormation::Stack").map(|it| {
            let text = format!("{} is a nested stack, so rehearse its own template", it.name);
            Remark::new(it.line, text)
        });
        match self.left_out().or(self.passed_over().next()).or(nested) {
            Some(Remark { line, text }) => {
                Remark::new(line, format!("nothing to rehearse: {text}")).into_error(&self.file)
            }
            None => {
                let types: Vec<_> = TYPES.iter().chain(&NATIVE_TYPES).map(|it| it.0).collect();
                let text =
                    format!("nothing to rehearse: it would create none of {}", types.join(", "));
                Error::about(&self.file, text)
            }
        }
    }

    /// Makes it an update of `before`. CloudFormation refuses one that changes a resource's type.
    pub(crate) fn follow(&mut self, before: &Self) -> Result<(), Error> {
        for (name, parameter) in &mut self.template.parameters {
            parameter.follow(name, before.template.parameters.get(name));
        }
        for resource in &self.template.resources {
            if let Some(old) =
                before.resource(&resource.name).filter(|old| old.type_name != resource.type_name)
            {
                let Resource { name, type_name, line, .. } = resource;
                let text = format!(
                    "an update cannot change the type of {name} from {} to {type_name}; give it a new name",
                    old.type_name
                );
                return Err(Remark::new(*line, text).into_error(&self.file));
            }
        }
        Ok(())
    }
}

/// The two properties that CloudFormation reads itself.
fn check_custom(resource: &Resource, properties: &Node) -> Checked<()> {
    if properties.get("ServiceToken").is_none() {
        let text =
            format!("{} has no ServiceToken, which every Custom:: resource needs", resource.name);
        return Err(Remark::new(resource.line, text));
    }
    if let Some(timeout) = properties.get("ServiceTimeout").filter(|timeout| !timeout.is_unknown())
        && !matches!(timeout.text("ServiceTimeout")?.parse(), Ok(1..=3600u32))
    {
        return Err(timeout.remark("ServiceTimeout must be 1 to 3600 seconds"));
    }
    Ok(())
}
