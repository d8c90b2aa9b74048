//! A resource whose properties choose its behaviour, and the scripted service behind it.
//!
//! A widget is a log group, and its version is the retention. A change takes `SETTLES` to show, and
//! version `BAD` never works.

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aws_sdk_cloudwatchlogs::Client;
use aws_sdk_cloudwatchlogs::config::Region;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stackhand::{
    Check, Code, Error, New, Op, Page, Request, Resource, Result, Stamped, mins, secs,
};
use stackhand_lambda::SdkConfig;
use stackhand_test::{Call, Protocol, Reply, Stack, scripted_aws};
use tokio::time::Instant;

pub(crate) const BAD: i32 = 13;
/// This version stays pending.
pub(crate) const STUCK: i32 = 99;
pub(crate) const SETTLES: Duration = secs(70);

pub(crate) const SCHEMA: &str = r#"{
    "typeName": "Test::Framework::Widget",
    "properties": {
        "Name": {"type": "string"},
        "Zone": {"type": "string"},
        "Kind": {"type": "string"},
        "Version": {"type": "integer"},
        "Quirk": {"type": "string"},
        "Notes": {"type": "string"},
        "Password": {"type": "string", "minLength": 8},
        "Free": {"type": "object"},
        "Arn": {"type": "string"}
    },
    "additionalProperties": false,
    "primaryIdentifier": ["/properties/Name"],
    "createOnlyProperties": ["/properties/Name", "/properties/Zone"],
    "conditionalCreateOnlyProperties": ["/properties/Kind"],
    "readOnlyProperties": ["/properties/Arn"],
    "writeOnlyProperties": ["/properties/Password"],
    "handlers": {"create": {"timeoutInMinutes": 20}, "update": {}, "delete": {}, "read": {}, "list": {}}
}"#;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub(crate) struct Widget {
    pub(crate) name: Option<String>,
    pub(crate) kind: Option<String>,
    pub(crate) version: i32,
    #[serde(deserialize_with = "read_quirk")]
    pub(crate) quirk: Option<String>,
    pub(crate) notes: Option<String>,
    pub(crate) password: Option<String>,
    pub(crate) arn: Option<String>,
}

fn read_quirk<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Option::deserialize(from)
        .inspect(|quirk: &Option<String>| assert_ne!(quirk.as_deref(), Some("unreadable")))
}

pub(crate) struct Widgets(Client);

impl Widgets {
    pub(crate) fn new(aws: &SdkConfig) -> Self {
        Self(Client::new(aws))
    }

    /// The version, and whether it has settled.
    async fn look(&self, name: &str) -> Result<(i32, bool)> {
        let found = self.0.describe_log_groups().log_group_name_prefix(name).send().await?;
        let group = found
            .log_groups()
            .first()
            .ok_or_else(|| Error::new(Code::NotFound, "No such widget."))?;
        Ok((group.retention_in_days().unwrap_or_default(), group.stored_bytes() == Some(1)))
    }

    /// Creates a widget with no stamp, and does not mind meeting it again.
    pub(crate) async fn make(&self, name: &str, version: i32) -> Result<()> {
        self.0.create_log_group().log_group_name(name).send().await?;
        self.set(name, version).await
    }

    pub(crate) async fn set(&self, name: &str, version: i32) -> Result<()> {
        self.0
            .put_retention_policy()
            .log_group_name(name)
            .retention_in_days(version)
            .send()
            .await?;
        Ok(())
    }

    /// Every widget, with its stamp.
    pub(crate) async fn stamped(&self) -> Result<Vec<Stamped>> {
        let groups = self.0.describe_log_groups().send().await?.log_groups.unwrap_or_default();
        let stamped = groups.iter().filter_map(|group| {
            let created = UNIX_EPOCH + Duration::from_millis(group.creation_time?.unsigned_abs());
            Some(Stamped::new(group.log_group_name()?, group.kms_key_id()?, created))
        });
        Ok(stamped.collect())
    }

    async fn check(&self, name: &str) -> Result<Check> {
        Ok(match self.look(name).await? {
            (BAD, true) => {
                Check::failed(Error::new(Code::NotStabilized, "The new version crashed."))
            }
            (version, settled) if version == STUCK || !settled => {
                Check::pending(format!("version {version} is settling"))
            }
            _ => Check::ready(()),
        })
    }

    async fn misbehave(op: &Op, want: &mut Widget) -> Result<()> {
        let notes = want.notes.clone().unwrap_or_default();
        match want.quirk.as_deref().unwrap_or_default() {
            "panic" => op.call("explode", |_| async { panic!("out of cheese") }).await,
            "hang in a call" => op.call("stall", |_| pending()).await,
            "hang in a poll" => op.stabilize("stall", pending).timeout(mins(3)).await,
            "hang between steps" => pending().await,
            "long reason" => Err(Error::new(
                Code::InvalidRequest,
                format!("Start {} telling end", "é\"😀".repeat(3000)),
            )),
            "large result" => {
                op.call("hoard", |_| async { Ok("x".repeat(300_000)) }).await.map(drop)
            }
            "large attribute" => {
                want.arn = Some("a".repeat(5000));
                Ok(())
            }
            "keep notes" => op.call("keep", |_| async { Ok(notes.clone()) }).await.map(drop),
            _ => Ok(()),
        }
    }
}

impl Resource for Widgets {
    type Model = Widget;
    const SCHEMA: &'static str = SCHEMA;

    async fn create(&self, op: Op<New>, mut want: Widget) -> Result<Widget> {
        let name = want.name.clone().unwrap_or_else(|| op.request().generate_name(40));
        let create = self.0.create_log_group().log_group_name(&name);
        let create = create.tags("stamp", op.request().stamp());
        op.call("create", |attempt| {
            let create = create.clone().kms_key_id(attempt.token());
            async { Ok(create.send().await.map(drop)?) }
        })
        .await?;
        let op = op.identify(&name);
        want.arn = Some(format!("arn:{name}"));
        op.call("set", |_| self.set(&name, want.version)).await?;
        Self::misbehave(&op, &mut want).await?;
        op.stabilize("steady", || self.check(&name)).timeout(mins(600)).await?;
        Ok(want)
    }

    async fn update(&self, op: Op, previous: Option<Widget>, mut want: Widget) -> Result<Widget> {
        if previous.is_some_and(|previous| previous.kind != want.kind) {
            return Err(Error::new(Code::NotUpdatable, "The kind cannot change."));
        }
        let name = op.id().to_owned();
        want.arn = Some(format!("arn:{name}"));
        let (good, _) = op.checkpoint("before", || self.look(&name)).await?;
        if good == want.version {
            return Ok(want);
        }
        op.call("set", |_| self.set(&name, want.version)).await?;
        let Err(cause) = op.stabilize("steady", || self.check(&name)).timeout(mins(600)).await
        else {
            return Ok(want);
        };
        op.begin_rollback().await;
        let undone = async {
            op.call("revert", |_| self.set(&name, good)).await?;
            Self::misbehave(&op, &mut want).await?;
            op.stabilize("reverted", || self.check(&name)).await
        };
        Err(cause.after_rollback(undone.await))
    }

    async fn delete(&self, op: Op, _: Option<Widget>) -> Result<()> {
        let delete = self.0.delete_log_group().log_group_name(op.id());
        op.call("delete", |_| async { Ok(delete.clone().send().await.map(drop)?) }).await
    }

    async fn read(&self, _: &Request, name: &str) -> Result<Widget> {
        let (version, _) = self.look(name).await?;
        Ok(Widget {
            version,
            arn: Some(format!("arn:{name}")),
            password: Some("from-read".into()),
            ..Widget::default()
        })
    }

    async fn list(&self, _: &Request, _: Option<Widget>, _: Option<&str>) -> Result<Page<Widget>> {
        let groups = self.0.describe_log_groups().send().await?.log_groups.unwrap_or_default();
        let widgets = groups
            .into_iter()
            .map(|group| Widget { name: group.log_group_name, ..Widget::default() });
        Ok(Page::new(widgets.collect(), None))
    }
}

struct Group {
    token: Value,
    stamp: Value,
    created: SystemTime,
    version: i64,
    changed: Instant,
}

#[derive(Clone, Default)]
pub(crate) struct Service(Arc<Mutex<BTreeMap<String, Group>>>);

impl Service {
    pub(crate) fn config(&self) -> SdkConfig {
        let service = self.clone();
        scripted_aws(move |call| service.serve(call))
    }

    /// Each widget as `name:version`.
    pub(crate) fn widgets(&self) -> Vec<String> {
        self.0
            .lock()
            .unwrap()
            .iter()
            .map(|(name, group)| format!("{name}:{}", group.version))
            .collect()
    }

    pub(crate) fn tokens(&self) -> Vec<Value> {
        self.0.lock().unwrap().values().map(|group| group.token.clone()).collect()
    }

    pub(crate) fn stamps(&self) -> Vec<Value> {
        self.0.lock().unwrap().values().map(|group| group.stamp.clone()).collect()
    }

    pub(crate) fn put(&self, name: &str, version: i32) {
        let group = Group {
            token: Value::Null,
            stamp: Value::Null,
            created: UNIX_EPOCH,
            version: version.into(),
            changed: Instant::now(),
        };
        self.0.lock().unwrap().insert(name.to_owned(), group);
    }

    fn serve(&self, call: &Call) -> Reply {
        let (request, mut groups) = (call.json(), self.0.lock().unwrap());
        let name = request["logGroupName"].as_str().unwrap_or_default();
        match (call.operation(), groups.get_mut(name)) {
            ("DescribeLogGroups", _) => {
                let wanted = request["logGroupNamePrefix"].as_str();
                let found =
                    groups.iter().filter(|(name, _)| wanted.is_none_or(|wanted| wanted == *name));
                let found = found.map(|(name, group)| {
                    let settled = u8::from(group.changed.elapsed() >= SETTLES);
                    let created = group.created.duration_since(UNIX_EPOCH).unwrap().as_millis();
                    json!({
                        "logGroupName": name, "retentionInDays": group.version, "storedBytes": settled,
                        "creationTime": created, "kmsKeyId": group.stamp,
                    })
                });
                return Reply::json(json!({"logGroups": found.collect::<Vec<_>>()}));
            }
            ("CreateLogGroup", Some(group)) if group.token == request["kmsKeyId"] => {}
            ("CreateLogGroup", Some(_)) => {
                return Reply::error("ResourceAlreadyExistsException", "The name is taken.");
            }
            ("CreateLogGroup", None) => {
                let group = Group {
                    token: request["kmsKeyId"].clone(),
                    stamp: request["tags"]["stamp"].clone(),
                    created: call.time(),
                    version: 0,
                    changed: Instant::now(),
                };
                groups.insert(name.to_owned(), group);
            }
            (_, None) => return Reply::error("ResourceNotFoundException", "No such widget."),
            ("DeleteLogGroup", Some(_)) => drop(groups.remove(name)),
            (_, Some(group)) if request["retentionInDays"] == group.version => {}
            (_, Some(group)) => {
                (group.version, group.changed) =
                    (request["retentionInDays"].as_i64().unwrap(), Instant::now())
            }
        }
        Reply::json(json!({}))
    }
}

pub(crate) fn stack(protocol: Protocol) -> (Stack, Service) {
    let service = Service::default();
    (Stack::new(protocol, Widgets::new, &service.config()), service)
}

/// The SDK keeps one retry budget for each service and region of a process, which other tests use up. So
/// a test that needs the SDK's retries names a `region` of its own.
pub(crate) fn with_retry_budget(aws: &SdkConfig, region: &'static str) -> SdkConfig {
    aws.to_builder().region(Region::from_static(region)).build()
}

/// The widget `w` in this version.
pub(crate) fn version(version: i32) -> Value {
    json!({"Name": "w", "Version": version})
}

/// `properties` with one more.
pub(crate) fn with(mut properties: Value, key: &str, value: impl Into<Value>) -> Value {
    properties[key] = value.into();
    properties
}

/// Defines a resource from the body of its create, for a test that needs steps of its own.
macro_rules! resource {
    ($name:ident $(, const $key:ident: $kind:ty = $value:expr)*, |$op:ident, $want:ident| $create:block) => {
        struct $name;

        impl stackhand::Resource for $name {
            type Model = crate::widget::Widget;
            const SCHEMA: &'static str = crate::widget::SCHEMA;
            $(const $key: $kind = $value;)*

            async fn create(&self, $op: stackhand::Op<stackhand::New>, $want: Self::Model) -> stackhand::Result<Self::Model> $create

            async fn update(&self, _: stackhand::Op, _: Option<Self::Model>, want: Self::Model) -> stackhand::Result<Self::Model> {
                Ok(want)
            }

            async fn delete(&self, _: stackhand::Op, _: Option<Self::Model>) -> stackhand::Result<()> {
                Ok(())
            }
        }
    };
}
pub(crate) use resource;

/// Asserts that an outcome is a failure whose reason has each of the fragments.
macro_rules! assert_fails {
    ($outcome:expr, $($fragment:expr),+) => {{
        let outcome = &$outcome;
        $(assert!(!outcome.succeeded() && outcome.reason().contains($fragment), "no {:?} in {outcome}", $fragment);)+
    }};
}
pub(crate) use assert_fails;

macro_rules! assert_succeeds {
    ($outcome:expr) => {{
        let outcome = &$outcome;
        assert!(outcome.succeeded(), "{outcome}");
    }};
}
pub(crate) use assert_succeeds;
