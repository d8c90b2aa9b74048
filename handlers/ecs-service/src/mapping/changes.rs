//! What an update sends, and how to take it back.

use std::fmt;

use aws_sdk_ecs::operation::update_service::builders::UpdateServiceInputBuilder;
use aws_sdk_ecs::types::Service as Live;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use stackhand::{Code, Error, Result};
use stackhand_ecs::{short_name, tags, wire};

use super::compare::{has_arrived, is_empty, normal, shows, spell_out_resets};
use super::failure_note::FailureNote;
use super::properties::{Property, Row, UPDATABLE, rows};
use super::restoration::Restoration;
use super::{NONCE_TAG, check, has_providers, inputs, invalid, nonce_tag, stated};
use crate::model::Service;

/// The bit for a deployment that `ForceNewDeployment` asks for. The low ones follow [`UPDATABLE`].
const FORCED: u32 = 1 << 31;
const PROVIDERS: u32 = Property::CapacityProviderStrategy.bit();

/// The properties that an update sends, and what was live for them.
///
/// It is kept in the callback context, so it holds a live value only where the previous template,
/// which every invocation has, does not give it.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(from = "Stored", into = "Stored")]
pub(crate) struct Changes {
    sent: u32,
    drifted: Vec<(usize, Value)>,
}

#[derive(Deserialize, Serialize)]
#[serde(untagged)]
enum Stored {
    Plain(u32),
    Drifted(u32, Vec<(usize, Value)>),
}

impl Changes {
    /// Each property that the template changed and that is not live already.
    ///
    /// Drift in the others is somebody else's work, and stays. `live` must include its tags.
    pub(crate) fn between(live: &Live, previous: Option<&Service>, want: &Service) -> Result<Self> {
        // Properties that were refused were never applied.
        let previous = previous.filter(|previous| check(previous).is_ok());
        let sides = Sides::new(live, previous, want)?;
        let mut changes = Self::default();
        let note = FailureNote::on(live);
        let (failed, was_refused, takes_back) =
            (note.bits, note.was_refused, note.started_from(&sides.want));
        for property in &UPDATABLE {
            let has_failed = failed & property.bit() != 0;
            // What replaced the failed value is what was live before it, or someone's later work.
            let replaced =
                takes_back && has_failed && (was_refused || !sides.is_as_previous(property));
            if !replaced && sides.needs_sending(property, has_failed) {
                changes.sent |= property.bit();
            }
        }
        if returns_to_launch_type(live, previous, want)? {
            changes.sent |= PROVIDERS;
        }
        let is_as_before = was_refused && takes_back && changes.is_empty();
        if !is_as_before
            && is_forced(live, previous, want, !changes.is_empty(), failed & FORCED != 0)
        {
            changes.sent |= FORCED;
        }
        let unpinned =
            want.task_definition.as_deref().is_some_and(|t| !short_name(t).contains(':'));
        if unpinned && changes.deploys() {
            // A family stands for its latest revision whenever tasks are replaced.
            changes.sent |= Property::TaskDefinition.bit();
        }
        let drift = |row: &Row| Some((row.property as usize, sides.drift(row)?));
        changes.drifted = rows(changes.sent).filter_map(drift).collect();
        Ok(changes)
    }

    /// Whether a property that the templates change is left out, since it seemed to be live already.
    pub(crate) fn skips(&self, previous: Option<&Service>, want: &Service) -> Result<bool> {
        let (previous, want) = (stated_if_valid(previous), stated(want)?);
        Ok(previous.is_null()
            || rows(!self.sent).any(|property| {
                let value = |template: &Value| normal(property, &template[property.name], template);
                !property.or_reset(&want[property.name], &want).is_null()
                    && value(&previous) != value(&want)
            }))
    }

    /// Whether a rollback would restore something other than the previous template's value.
    pub(crate) fn has_drift(&self) -> bool {
        !self.drifted.is_empty()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.sent == 0
    }

    /// The value of [`FAILED_TAG`](super::FAILED_TAG) once these changes have failed. It lets the next update tell that
    /// it returns to `origin`, as CloudFormation's rollback does.
    pub(crate) fn failed_tag(&self, origin: Option<&Service>, is_refusal: bool) -> String {
        FailureNote::text(self.sent, &stated_if_valid(origin), is_refusal)
    }

    /// Whether the last update failed, and `previous` is not what it started from.
    pub(crate) fn previous_has_failed(live: &Live, previous: Option<&Service>) -> bool {
        let note = FailureNote::on(live);
        note.bits != 0 && !note.started_from(&stated_if_valid(previous))
    }

    /// Whether ECS is expected to start a deployment.
    pub(crate) fn deploys(&self) -> bool {
        self.forces() || self.has_revision()
    }

    /// Whether ECS may start one, which it decides for the properties that it never shows.
    pub(crate) fn may_deploy(&self) -> bool {
        self.deploys() || rows(self.sent).any(|property| property.is_never_shown())
    }

    /// Whether the input forces a deployment, so that sending it twice starts two.
    pub(crate) fn forces(&self) -> bool {
        // ECS takes a new capacity provider strategy in no other way.
        self.sent & (FORCED | PROVIDERS) != 0
    }

    pub(crate) fn scales(&self) -> bool {
        self.sent & Property::DesiredCount.bit() != 0
    }

    pub(crate) fn scales_up(&self, previous: Option<&Service>, want: &Service) -> bool {
        self.scales() && want.desired_count > previous.and_then(|previous| previous.desired_count)
    }

    /// Whether a property of the service revision is sent.
    pub(crate) fn has_revision(&self) -> bool {
        rows(self.sent).any(|property| property.deploys)
    }

    /// UpdateService's input, but for the cluster and the service.
    pub(crate) fn update_input(
        &self,
        previous: Option<&Service>,
        want: &Service,
    ) -> Result<UpdateServiceInputBuilder> {
        let (previous, want) = (stated_if_valid(previous), stated(want)?);
        let mut input = Map::new();
        for property in rows(self.sent) {
            let before = self.before(property, &previous[property.name]);
            put(&mut input, property, &want[property.name], &want, &[before]);
        }
        Ok(inputs::update(input)?.set_force_new_deployment(self.forces().then_some(true)))
    }

    /// Checks UpdateService's answer for the one change that ECS may accept without making.
    pub(crate) fn confirm(&self, updated: &Live, want: &Service) -> Result<()> {
        let Some(wanted) = &want.launch_type else { return Ok(()) };
        let elsewhere = !updated.capacity_provider_strategy().is_empty()
            || updated.launch_type().is_some_and(|actual| actual.as_str() != wanted);
        if self.sent & PROVIDERS != 0 && elsewhere {
            let why = format!(
                "ECS did not move the service to {wanted}: it returns a service only to the launch \
                 type that it was created with. Use a CapacityProviderStrategy, or change \
                 ServiceName as well to replace the service."
            );
            return Err(invalid("LaunchType", &why));
        }
        Ok(())
    }

    /// Whether `live` shows every change that ECS ever shows.
    pub(crate) fn are_live(&self, live: &Live, want: &Service) -> Result<bool> {
        let sides = Sides::new(live, None, want)?;
        Ok(rows(self.sent).all(|property| {
            let wanted = normal(property, &sides.want[property.name], &sides.want);
            sides.normal_live(property).is_none_or(|live| shows(property.name, &wanted, &live))
        }))
    }

    /// Whatever still differs from what was live.
    pub(crate) fn restoration(
        &self,
        live: &Live,
        previous: Option<&Service>,
        want: &Service,
    ) -> Result<Restoration> {
        let sides = Sides::new(live, previous, want)?;
        let Sides { previous, want, .. } = &sides;
        let template = if previous.is_null() { want } else { previous };
        let mut input = Map::new();
        for property in rows(self.sent) {
            let name = property.name;
            let before = self.before(property, &previous[name]);
            let (from, to) =
                (normal(property, &want[name], want), normal(property, before, template));
            let live = property.live(&sides.live);
            let live = live.as_ref();
            if !live
                .is_some_and(|it| has_arrived(name, &from, &to, &normal(property, it, template)))
            {
                put(&mut input, property, before, template, &[live.unwrap_or(&want[name])]);
            }
        }
        Ok(Restoration(input))
    }

    /// What was live for a property, given what the previous template states for it.
    fn before<'a>(&'a self, row: &Row, stated: &'a Value) -> &'a Value {
        self.drifted
            .iter()
            .find(|(at, _)| *at == row.property as usize)
            .map_or(stated, |(_, value)| value)
    }
}

/// Adds what takes `property` from `old` to `value`.
fn put(
    input: &mut Map<String, Value>,
    property: &Row,
    value: &Value,
    template: &Value,
    old: &[&Value],
) {
    let mut value = property.or_reset(value, template);
    if property.property == Property::DeploymentConfiguration {
        let defaults = property.inner_defaults(&value, template);
        spell_out_resets(&mut value, &defaults, old);
        // Stated every time, so that it does not matter whether ECS merges or replaces.
        for key in ["MaximumPercent", "MinimumHealthyPercent"] {
            if value.is_object() && value[key].is_null() {
                value[key] = defaults[key].clone();
            }
        }
    }
    if !value.is_null() {
        input.insert(property.name.into(), value);
    }
}

/// Null when there are no usable previous properties.
fn stated_if_valid(previous: Option<&Service>) -> Value {
    let valid = previous.filter(|previous| check(previous).is_ok());
    valid.and_then(|previous| stated(previous).ok()).unwrap_or_default()
}

/// The three sides of an update, as JSON.
struct Sides {
    live: Value,
    previous: Value,
    want: Value,
}

impl Sides {
    fn new(live: &Live, previous: Option<&Service>, want: &Service) -> Result<Self> {
        let previous = stated_if_valid(previous);
        Ok(Self { live: wire::from_sdk(live)?, previous, want: stated(want)? })
    }

    fn normal_live(&self, property: &Row) -> Option<Value> {
        Some(normal(property, &property.live(&self.live)?, &self.want))
    }

    /// Whether the previous template's value is live, or may be. A list or an object may be in part.
    fn is_as_previous(&self, property: &Row) -> bool {
        let stated = normal(property, &self.previous[property.name], &self.previous);
        stated.is_array()
            || stated.is_object()
            || self.normal_live(property).is_none_or(|live| shows(property.name, &stated, &live))
    }

    /// `failed` says that the last update changed this property and did not succeed.
    fn needs_sending(&self, property: &Row, failed: bool) -> bool {
        let (name, Self { previous, want, .. }) = (property.name, self);
        if property.or_reset(&want[name], want).is_null() {
            return false;
        }
        let (to, live) = (normal(property, &want[name], want), self.normal_live(property));
        if previous.is_null() {
            // Nothing says what was dropped, or whether the count is autoscaling's.
            let differs = live.is_some_and(|live| !shows(name, &to, &live));
            return differs && !want[name].is_null() && property.property != Property::DesiredCount;
        }
        // An unset platform version follows the tasks to Fargate by itself.
        if property.property == Property::PlatformVersion && previous[name] == want[name] {
            return false;
        }
        let from = normal(property, &previous[name], previous);
        if from == to {
            return failed && live.is_none_or(|live| live != to);
        }
        !live.is_some_and(|live| has_arrived(name, &from, &to, &live))
    }

    /// The live value, unless the previous template is enough to restore it.
    fn drift(&self, property: &Row) -> Option<Value> {
        let (name, live) = (property.name, property.live(&self.live)?);
        let stated = normal(property, &self.previous[name], &self.previous);
        let actual = normal(property, &live, &self.previous);
        let as_stated = match &stated {
            Value::Array(_) | Value::Object(_) => shows(name, &stated, &actual),
            Value::Null => is_empty(&actual),
            // Exactly: a family must be restored to the revision that it stood for.
            _ => stated == actual,
        };
        (!as_stated || self.previous.is_null()).then_some(live)
    }
}

/// Whether `LaunchType` is honoured by dropping the live capacity providers.
///
/// UpdateService has no launch type, so any other real change is `NotUpdatable`.
fn returns_to_launch_type(live: &Live, previous: Option<&Service>, want: &Service) -> Result<bool> {
    let wanted = want.launch_type.as_deref();
    let stated = previous.map(|previous| previous.launch_type.as_deref());
    if stated == Some(wanted) || has_providers(want) {
        return Ok(false);
    }
    if !live.capacity_provider_strategy().is_empty() {
        return Ok(wanted.is_some() && previous.is_some());
    }
    let actual = live.launch_type().map_or("EC2", |it| it.as_str());
    let replace = match wanted {
        Some(wanted) => wanted != actual,
        // EC2 is what a service gets when neither it nor its cluster says otherwise.
        None => stated == Some(Some(actual)) && actual != "EC2",
    };
    if replace {
        let to = wanted.unwrap_or("its cluster's default");
        let why = format!("ECS cannot move a service from {actual} to {to}: it must be replaced.");
        return Err(Error::new(Code::NotUpdatable, why).at("LaunchType"));
    }
    Ok(false)
}

fn is_forced(
    live: &Live,
    previous: Option<&Service>,
    want: &Service,
    others: bool,
    failed: bool,
) -> bool {
    let (Some(nonce), Some(previous)) = (nonce_tag(want), previous) else { return false };
    // CloudFormation's rollback swaps the nonce back. Forcing then would pull the bad image again.
    let deployed = tags::get(live.tags(), NONCE_TAG) == Some(&nonce);
    let renewed = (failed || nonce_tag(previous).as_ref() != Some(&nonce)) && !deployed;
    let force = want.force_new_deployment.as_ref();
    renewed || (others && force.is_some_and(|it| it.force_new_deployment_nonce.is_none()))
}

impl From<Stored> for Changes {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Plain(sent) => Self { sent, drifted: Vec::new() },
            Stored::Drifted(sent, drifted) => Self { sent, drifted },
        }
    }
}

impl From<Changes> for Stored {
    fn from(Changes { sent, drifted }: Changes) -> Self {
        if drifted.is_empty() { Self::Plain(sent) } else { Self::Drifted(sent, drifted) }
    }
}

impl fmt::Debug for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = rows(self.sent).map(|property| property.name);
        let forced = (self.sent & FORCED != 0).then_some("ForceNewDeployment");
        f.debug_set().entries(names.chain(forced)).finish()
    }
}
