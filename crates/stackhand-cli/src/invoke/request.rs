//! What is asked of the handler, and the event that says so.

use std::time::Duration;

use serde_json::{Value, json};
use stackhand::host::{Schema, partition_of};
use stackhand::{mins, secs};
use stackhand_test::Protocol;
use stackhand_test::platform::stringified;

use super::args::{Action, Args};
use super::environment::Environment;
use super::server::random_token;
use super::{file, saved};
use crate::Refusal;

const LONGEST_SERVICE_TIMEOUT_SECONDS: u64 = 3600;
const DEFAULT_HANDLER_TIMEOUT: Duration = mins(120);
/// The same in every run, so that a handler knows an earlier run's resource for its own.
const STACK_UUID: &str = "00000000-0000-4000-8000-000000000000";

pub(super) struct Request {
    protocol: Protocol,
    pub(super) action: Action,
    pub(super) schema: Option<Schema>,
    /// The fields of the event that the user's files decide.
    given: Value,
}

impl Request {
    pub(super) fn read(args: &Args, notes: &mut Vec<String>) -> Result<Self, Refusal> {
        let schema = args.schema.as_deref().map(|path| {
            Schema::parse(&stackhand_project::read_text(path)?)
                .map_err(|error| file::refusal(path, error.message()))
        });
        let schema = schema.transpose()?;
        let (protocol, action, mut given) = match &args.event {
            Some(path) => saved::read(path)?,
            None => from_properties(args, schema.as_ref(), notes)?,
        };
        if args.action.is_some_and(|asked| asked != action) {
            return Err(
                format!("the saved event asks for another action: {}", action.name()).into()
            );
        }
        if protocol == Protocol::Custom && (schema.is_some() || args.type_configuration.is_some()) {
            let cause =
                "--schema and --type-configuration are for a registry type: name it with --type";
            return Err(cause.into());
        }
        if let Some(path) = &args.type_configuration {
            given["requestData"]["typeConfiguration"] = file::json(path)?;
        }
        let request = Self { protocol, action, schema, given };
        if request.service_timeout().is_none() {
            return Err("ServiceTimeout must be a whole number of seconds from 1 to 3600".into());
        }
        Ok(request)
    }

    pub(super) fn is_custom(&self) -> bool {
        self.protocol == Protocol::Custom
    }

    fn field(&self, custom: &str, registry: &str) -> Option<&str> {
        self.given[if self.is_custom() { custom } else { registry }].as_str()
    }

    pub(super) fn type_name(&self) -> &str {
        self.field("ResourceType", "resourceType").unwrap_or("the resource")
    }

    /// The region of a saved event.
    pub(super) fn region(&self) -> Option<&str> {
        let of_stack = || self.field("StackId", "stackId")?.split(':').nth(3);
        self.given["region"].as_str().or_else(of_stack).filter(|region| !region.is_empty())
    }

    fn service_timeout(&self) -> Option<u64> {
        let places = [&self.given["ResourceProperties"], &self.given];
        let Some(stated) = places.iter().find_map(|place| place.get("ServiceTimeout")) else {
            return Some(LONGEST_SERVICE_TIMEOUT_SECONDS);
        };
        let seconds = stated.as_u64().or_else(|| stated.as_str()?.trim().parse().ok());
        seconds.filter(|seconds| (1..=LONGEST_SERVICE_TIMEOUT_SECONDS).contains(seconds))
    }

    /// How long CloudFormation waits for the answer.
    pub(super) fn timeout(&self) -> Duration {
        match (self.protocol, &self.schema) {
            (Protocol::Custom, _) => secs(self.service_timeout().unwrap_or_default()),
            (_, Some(schema)) => schema.handler_timeout(&self.action.name().to_lowercase()),
            (_, None) => DEFAULT_HANDLER_TIMEOUT,
        }
    }

    /// A handler takes its region from the stack id, so a saved one moves to where the calls go.
    fn stack_id(&self, args: &Args, region: &str) -> String {
        let saved = self.field("StackId", "stackId").and_then(|id| id.splitn(5, ':').nth(4));
        let made_up = format!("{}:stack/{}/{STACK_UUID}", args.account_id, args.stack);
        format!(
            "arn:{}:cloudformation:{region}:{}",
            partition_of(region),
            saved.unwrap_or(&made_up)
        )
    }

    pub(super) fn custom_event(&self, args: &Args, region: &str, arn: &str, url: &str) -> Value {
        let mut event = self.given.clone();
        event["RequestType"] = self.action.name().into();
        event["ResponseURL"] = url.into();
        event["ServiceToken"] = arn.into();
        event["StackId"] = self.stack_id(args, region).into();
        fill(&mut event["RequestId"], random_token());
        fill(&mut event["LogicalResourceId"], &*args.logical_id);
        fill(&mut event["ResourceType"], &*args.type_name);
        for name in ["ResourceProperties", "OldResourceProperties"] {
            if let Some(Value::Object(properties)) = event.get_mut(name) {
                properties.insert("ServiceToken".into(), arn.into());
            }
        }
        event
    }

    pub(super) fn registry_event(&self, args: &Args, environment: &Environment) -> Value {
        let mut event = self.given.clone();
        event["action"] = self.action.name().to_uppercase().into();
        event["region"] = environment.region.as_str().into();
        fill(&mut event["bearerToken"], random_token());
        fill(&mut event["awsAccountId"], &*args.account_id);
        // Cloud Control sends no stack.
        if args.event.is_none() || event.get("stackId").is_some() {
            event["stackId"] = self.stack_id(args, &environment.region).into();
        }
        if args.event.is_none() {
            let tags = json!({
                "aws:cloudformation:stack-id": event["stackId"],
                "aws:cloudformation:stack-name": args.stack,
                "aws:cloudformation:logical-id": args.logical_id,
            });
            if self.action == Action::Update {
                event["requestData"]["previousSystemTags"] = tags.clone();
            }
            event["requestData"]["systemTags"] = tags;
            event["requestData"]["logicalResourceId"] = args.logical_id.as_str().into();
        }
        if let Some(keys) = &environment.credentials {
            event["requestData"]["callerCredentials"] = json!({
                "accessKeyId": keys.access_key_id(),
                "secretAccessKey": keys.secret_access_key(),
                "sessionToken": keys.session_token(),
            });
        }
        event
    }
}

fn fill(field: &mut Value, default: impl Into<Value>) {
    if field.is_null() {
        *field = default.into();
    }
}

fn from_properties(
    args: &Args,
    schema: Option<&Schema>,
    notes: &mut Vec<String>,
) -> Result<(Protocol, Action, Value), Refusal> {
    let (action, path) =
        args.action.zip(args.properties.as_deref()).ok_or("give an action and --properties")?;
    let is_custom = args.type_name.starts_with("Custom::")
        || args.type_name == "AWS::CloudFormation::CustomResource";
    let misuse = match (action, &args.id, &args.previous) {
        (Action::Create, Some(_), _) => Some("a create takes no --id: the handler chooses it"),
        (Action::Create | Action::Delete, _, Some(_)) => Some("--previous is for an update"),
        (Action::Update, _, None) => Some("an update needs --previous, the properties before it"),
        (Action::Update | Action::Delete, None, _) if is_custom => {
            Some("an update or a delete needs --id, the id that the create printed")
        }
        (_, Some(_), _) if !is_custom && schema.is_none() => Some(
            "a registry type takes its id as properties: add --schema, or put them in the files",
        ),
        _ => None,
    };
    if let Some(misuse) = misuse {
        return Err(misuse.into());
    }
    let mut read = |path| {
        file::properties(path, notes).map(|properties| match schema.zip(args.id.as_ref()) {
            Some((schema, id)) => stringified(&schema.with_identifier(properties, id)),
            None => properties,
        })
    };
    let (properties, previous) = (read(path)?, args.previous.as_deref().map(read).transpose()?);
    if !is_custom {
        let data =
            json!({"resourceProperties": properties, "previousResourceProperties": previous});
        let given = json!({"resourceType": args.type_name, "requestData": data});
        return Ok((Protocol::Registry, action, given));
    }
    let mut given = json!({"ResourceType": args.type_name, "ResourceProperties": properties});
    if let Some(id) = &args.id {
        given["PhysicalResourceId"] = id.as_str().into();
    }
    if let Some(previous) = previous {
        given["OldResourceProperties"] = previous;
    }
    Ok((Protocol::Custom, action, given))
}
