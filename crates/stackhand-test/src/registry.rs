//! CloudFormation's side of the registry protocol.

use serde_json::{Value, json};
use stackhand::secs;
use tokio::time::Instant;

use crate::Outcome;
use crate::callbacks::Callbacks;
use crate::cloud::registry_credentials;
use crate::context::{ACCOUNT, Action, Context, Known};
use crate::lambda::Lambda;
use crate::platform::stringified;

const MOST_PAGES: usize = 10_000;

pub(crate) fn request(
    stack: &Context,
    action: Action,
    resource: &Known,
    previous: Option<&Known>,
) -> Value {
    let identified = |properties: &Value| match stack.schema().zip(resource.id.as_ref()) {
        Some((schema, id)) => stringified(&schema.with_identifier(properties.clone(), id)),
        None => stringified(properties),
    };
    let properties = match action {
        // It may come with nothing but the identifier, so a handler must manage with that.
        Action::Delete => identified(&json!({})),
        Action::List => stringified(&resource.properties),
        Action::Create | Action::Update | Action::Read => identified(&resource.properties),
    };
    json!({
        "action": format!("{action:?}").to_uppercase(),
        "awsAccountId": ACCOUNT,
        "region": stack.region,
        "bearerToken": stack.request_id(),
        "resourceType": stack.resource_type.as_deref().or_else(|| stack.schema()?.document()["typeName"].as_str()),
        "resourceTypeVersion": "00000001",
        "stackId": stack.stack_id(),
        "callbackContext": null,
        "requestData": {
            "logicalResourceId": stack.logical_id,
            "resourceProperties": properties,
            "previousResourceProperties": previous.map(|previous| identified(&previous.properties)),
            "typeConfiguration": stack.type_configuration,
            "stackTags": resource.stack_tags,
            "previousStackTags": previous.map(|previous| &previous.stack_tags),
            "systemTags": stack.system_tags(),
            "previousSystemTags": previous.map(|_| stack.system_tags()),
        },
    })
}

pub(crate) async fn run(
    stack: &Context,
    lambda: &Lambda,
    request: Value,
    cancel_at: Option<Instant>,
) -> Outcome {
    let (began, schema) = (Instant::now(), stack.schema());
    let action = request["action"].as_str().unwrap_or_default().to_lowercase();
    let timeout = schema.map_or(secs(60), |schema| schema.handler_timeout(&action));
    let given = &request["requestData"]["resourceProperties"];
    let mut id = schema.filter(|_| action != "create").and_then(|it| it.identifier_of(given));
    let (mut listed, mut pages) = (Vec::new(), 0);
    let check = |answer: &Value, _| {
        assert!(!has_null(answer), "a progress event holds a null");
        assert!(began.elapsed() <= timeout, "no verdict within the schema's timeoutInMinutes");
        match schema.and_then(|schema| schema.identifier_of(&answer["resourceModel"])) {
            Some(new) => assert!(*id.get_or_insert(new.clone()) == new, "the identifier changed"),
            None => {
                assert!(answer["status"] != "IN_PROGRESS", "IN_PROGRESS without the identifier")
            }
        }
        listed.extend(answer["resourceModels"].as_array().into_iter().flatten().cloned());
        pages += usize::from(answer["nextToken"].is_string());
        assert!(pages < MOST_PAGES, "the list never ends");
    };
    let credentials = registry_credentials(stack.has_provider_logs, |keys| keys);
    let patience = secs(if action == "read" || action == "list" { 30 } else { 60 });
    let callbacks = Callbacks { lambda, schema, credentials, patience, cancel_at };
    let mut outcome = callbacks.run(request, check).await;
    outcome.answer.id = id;
    if !outcome.cancelled {
        let has_code = outcome.code().is_some();
        assert!(outcome.succeeded() != has_code, "an errorCode belongs to FAILED, and only there");
        let model = outcome.answer()["resourceModel"].clone();
        outcome.model = if action == "list" { listed.into() } else { model };
    }
    outcome
}

fn has_null(value: &Value) -> bool {
    match value {
        Value::Object(object) => object.values().any(has_null),
        Value::Array(items) => items.iter().any(has_null),
        scalar => scalar.is_null(),
    }
}
