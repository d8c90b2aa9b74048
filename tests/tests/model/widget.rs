//! The smallest resource that has all that the protocol cares about.
//!
//! It trusts the protocol: it deletes whatever id it is given, and skips an update that changes nothing.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use stackhand::{Check, Code, Error, New, Op, Request, Resource, Result, Stamped, secs};
use tokio::time::Instant;

use crate::lambda::Process;
use crate::schedule::Call;
use crate::world::State;

/// It never settles well.
pub(crate) const BAD_VERSION: u8 = 13;
const LONGEST_NAME: usize = 40;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Widget {
    pub(crate) name: Option<String>,
    pub(crate) zone: u8,
    pub(crate) kind: u8,
    pub(crate) version: u8,
}

/// A widget as its service has it.
pub(crate) struct Live {
    pub(crate) properties: Widget,
    /// The request that made it.
    pub(crate) maker: usize,
    token: String,
    stamp: String,
    created_at: SystemTime,
    changed_at: SystemTime,
}

pub(crate) struct Widgets(pub(crate) Process);

impl Widgets {
    async fn change(
        &self,
        verb: &str,
        name: &str,
        effect: impl FnOnce(&mut State) -> Result<()>,
    ) -> Result<()> {
        let process = &self.0;
        process.world.lock().check_step(process.run, verb, name);
        let made_at = Instant::now();
        let changed = process.call(Call::ChangeWidget, |state| {
            effect(state).inspect_err(|_| state.requests[process.request].is_rejected = true)?;
            state.note_change(process.run, name, made_at.elapsed());
            process.log(state, format_args!("{verb}s {name}"));
            Ok(())
        });
        changed.await
    }

    async fn settle(&self, op: &Op) -> Result<()> {
        let settles_in = secs(self.0.world.schedule.settles_in);
        let check = || {
            self.0.call(Call::ReadWidget, |state| {
                let live = state.widgets.get(op.id());
                let is_sound = live.is_some_and(|live| live.properties.version != BAD_VERSION);
                state.requests[self.0.request].is_rejected |= !is_sound;
                let live = live.ok_or_else(not_found)?;
                Ok(match live.properties.version {
                    _ if state.now() < live.changed_at + settles_in => Check::pending("settling"),
                    BAD_VERSION => Check::failed(Error::new(Code::NotStabilized, "It crashed.")),
                    _ => Check::ready(()),
                })
            })
        };
        op.stabilize("settle", check).every(settles_in.max(secs(1))).await
    }
}

fn not_found() -> Error {
    Error::new(Code::NotFound, "No such widget.")
}

impl Resource for Widgets {
    type Model = Widget;
    const SCHEMA: &'static str = r#"{
        "typeName": "Test::Model::Widget",
        "properties": {
            "Name": {"type": "string"},
            "Zone": {"type": "integer"},
            "Kind": {"type": "integer"},
            "Version": {"type": "integer"}
        },
        "additionalProperties": false,
        "primaryIdentifier": ["/properties/Name"],
        "createOnlyProperties": ["/properties/Name", "/properties/Zone"],
        "conditionalCreateOnlyProperties": ["/properties/Kind"]
    }"#;

    async fn create(&self, op: Op<New>, want: Widget) -> Result<Widget> {
        let name = &want.name.clone().unwrap_or_else(|| op.request().generate_name(LONGEST_NAME));
        let (stamp, properties, maker) = (&op.request().stamp(), &want, self.0.request);
        op.call("create", |attempt| {
            self.change("create", name, move |state| {
                let (token, now) = (attempt.token(), state.now());
                let live = state.widgets.entry(name.clone()).or_insert_with(|| Live {
                    properties: properties.clone(),
                    maker,
                    token: token.clone(),
                    stamp: stamp.clone(),
                    created_at: now,
                    changed_at: now,
                });
                let taken = || Error::new(Code::AlreadyExists, "The name is taken.");
                (live.token == token).then_some(()).ok_or_else(taken)
            })
        })
        .await?;
        self.settle(&op.identify(name)).await?;
        Ok(want)
    }

    async fn update(&self, op: Op, previous: Option<Widget>, want: Widget) -> Result<Widget> {
        let fixed_kind = || Error::new(Code::NotUpdatable, "The kind cannot change.");
        match previous {
            Some(previous) if previous == want => return Ok(want),
            Some(previous) if previous.kind != want.kind => return Err(fixed_kind()),
            _ => {}
        }
        op.call("update", |_| {
            self.change("update", op.id(), |state| {
                let now = state.now();
                let live = state.widgets.get_mut(op.id()).ok_or_else(not_found)?;
                if live.properties.kind != want.kind {
                    return Err(fixed_kind());
                }
                (live.properties.version, live.changed_at) = (want.version, now);
                Ok(())
            })
        })
        .await?;
        self.settle(&op).await?;
        Ok(want)
    }

    async fn delete(&self, op: Op, _: Option<Widget>) -> Result<()> {
        op.call("delete", |_| {
            self.change("delete", op.id(), |state| {
                state.widgets.remove(op.id()).map(drop).ok_or_else(not_found)
            })
        })
        .await
    }

    async fn find_stamped(&self, request: &Request, want: Widget) -> Result<Vec<Stamped>> {
        let prefix = want.name.unwrap_or_else(|| request.name_prefix(LONGEST_NAME));
        let found = self.0.call(Call::ReadWidget, |state| {
            let found = state.widgets.iter().filter(|(name, _)| name.starts_with(&prefix));
            Ok(found.map(|(name, live)| Stamped::new(name, &live.stamp, live.created_at)).collect())
        });
        found.await
    }
}
