use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::UNIX_EPOCH;

use serde_json::{Value, json};
use stackhand::Code;
use stackhand_lambda::{Http, SdkConfig};
use stackhand_test::{
    Call, Fault, Protocol, Reply, Stack, check_cancellations, check_contract, check_crashes,
    scripted_aws,
};

use crate::Webhooks;

const API: &str = "https://127.0.0.1:9/v1/";
const TOKEN: &str = "chat-token";

/// Each project's hooks by id, with their subscriptions.
type Hooks = BTreeMap<(String, String), (Value, BTreeSet<String>)>;

fn serve(hooks: &mut Hooks, call: &Call) -> Reply {
    if call.header("Authorization") != Some(&format!("Bearer {TOKEN}")) {
        return Reply::raw(401, "Bad token");
    }
    let path: Vec<_> = call.path().split('/').collect();
    let ["", "v1", "projects", project, "hooks", rest @ ..] = &path[..] else {
        return Reply::raw(404, "");
    };
    let shown = |(hook, events): &(Value, BTreeSet<String>)| {
        let mut hook = hook.clone();
        hook["events"] = json!(events);
        hook
    };
    let id = rest.first().copied().or(call.header("idempotency-key")).unwrap_or_default();
    let key = (project.to_string(), id.to_owned());
    match (call.method(), rest, hooks.get_mut(&key)) {
        ("POST", [], _) => {
            let mut hook = call.json();
            hook["id"] = id.into();
            hook["created"] = call.time().duration_since(UNIX_EPOCH).unwrap().as_secs().into();
            return Reply::json(shown(hooks.entry(key).or_insert((hook, BTreeSet::new()))))
                .status(201);
        }
        ("GET", [], _) => {
            let page: usize = call.query("page").unwrap().parse().unwrap();
            let mut rest = hooks.iter().filter(|((of, _), _)| of == project).skip(page - 1);
            let reply = Reply::json(rest.next().map(|(_, hook)| shown(hook)).into_iter().collect());
            return rest
                .take(1)
                .fold(reply, |reply, _| reply.header("Next-Page", &(page + 1).to_string()));
        }
        (.., None) => return Reply::raw(404, "No such hook"),
        ("GET", [_], Some(hook)) => return Reply::json(shown(hook)),
        ("PATCH", [_], Some((hook, _))) => hook["url"] = call.json()["url"].take(),
        ("DELETE", [_], _) => drop(hooks.remove(&key)),
        ("PUT", [_, "events", "unheard-of"], _) => return Reply::raw(422, "No such event"),
        ("PUT", [_, "events", event], Some((_, events))) => drop(events.insert(event.to_string())),
        ("DELETE", [_, "events", event], Some((_, events))) => drop(events.remove(*event)),
        _ => return Reply::raw(405, ""),
    }
    Reply::raw(204, "")
}

/// The service, and a look at each hook's project, URL and events.
fn chat() -> (SdkConfig, impl Fn() -> Vec<Value>) {
    let hooks = Arc::new(Mutex::new(Hooks::new()));
    let served = hooks.clone();
    let look = move || {
        let hooks = hooks.lock().unwrap();
        hooks
            .iter()
            .map(|((project, _), (hook, events))| json!([project, hook["url"], events]))
            .collect()
    };
    (scripted_aws(move |call| serve(&mut served.lock().unwrap(), call)), look)
}

fn configured(aws: &SdkConfig) -> Webhooks {
    Webhooks::new(aws, None)
}

fn with_fallback(aws: &SdkConfig) -> Webhooks {
    Webhooks::new(aws, Some((API.into(), TOKEN.into())))
}

fn hook(project: &str, events: &[&str]) -> Value {
    json!({"Project": project, "Url": "http://hooks.example/in", "Events": events})
}

fn versions() -> [Value; 3] {
    [hook("shop", &["join", "post"]), hook("shop", &["post", "edit"]), hook("blog", &["post"])]
}

#[tokio::test(start_paused = true)]
async fn keeps_the_contract_and_survives_a_crash_anywhere_as_a_registry_type() {
    let (settings, protocol) = (json!({"ApiUrl": API, "ApiToken": TOKEN}), Protocol::Registry);
    let [create, update, _] = versions();
    check_contract(configured, &chat().0, create, update)
        .protocol(protocol)
        .type_configuration(settings.clone())
        .await;
    check_crashes(configured, chat, &versions())
        .protocol(protocol)
        .type_configuration(settings)
        .await;
}

#[tokio::test(start_paused = true)]
async fn does_so_as_a_custom_resource_too() {
    let [create, update, _] = versions();
    check_contract(with_fallback, &chat().0, create, update).protocol(Protocol::Custom).await;
    check_crashes(with_fallback, chat, &versions()).protocol(Protocol::Custom).await;
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_anywhere_leaves_nothing_behind() {
    check_cancellations(with_fallback, chat, &versions()).await;
}

#[tokio::test(start_paused = true)]
async fn three_hundred_children_fit_and_a_busy_service_is_outlasted() {
    let (aws, look) = chat();
    let busy =
        Fault::fail("PUT /v1/projects/shop/hooks/*/events/*", 429, "Busy").after(100).times(20);
    let mut stack = Stack::new(Protocol::Custom, with_fallback, &aws).fault(busy);
    let events: Vec<_> = (0..300).map(|n| format!("topic.{n}")).collect();
    let created = stack.create(json!({"Project": "shop", "Url": "u", "Events": events})).await;
    created.assert_succeeded();
    stack.assert_faults_struck();
    assert_eq!(look()[0][2].as_array().unwrap().len(), 300);
    assert_eq!(created.id(), Some(&*format!("shop|{}", created.attribute("Id").unwrap())));
}

#[tokio::test(start_paused = true)]
async fn a_refusal_has_its_statuss_code_and_the_services_words() {
    let (aws, look) = chat();
    let mut stack = Stack::new(Protocol::Registry, with_fallback, &aws);
    let failed = stack.create(hook("shop", &["post", "unheard-of"])).await;
    let reason = "subscribe/1: PUT https://127.0.0.1:9 answered HTTP 422: No such event";
    assert_eq!((failed.code(), failed.reason()), (Some(Code::InvalidRequest), reason));
    stack.delete().await.assert_succeeded();
    assert!(look().is_empty());

    let mut stack = stack.type_configuration(json!({"ApiUrl": API, "ApiToken": "stale-token"}));
    let refused = stack.create(hook("shop", &[])).await;
    assert_eq!(refused.code(), Some(Code::InvalidCredentials));
    assert!(!format!("{refused} {:?}", refused.logs()).contains("stale-token"));
}

#[tokio::test(start_paused = true)]
async fn a_rule_beyond_the_schema_is_enforced_before_any_call() {
    for protocol in Protocol::all() {
        let refused = Stack::new(protocol, with_fallback, &chat().0)
            .create(hook("shop", &["private.post"]))
            .await;
        assert_eq!(refused.reason(), "Url: must be https to receive private events.");
        let is_the_frameworks = |call: &String| {
            ["cloudformation:", "dynamodb:", "events:"].iter().any(|it| call.starts_with(it))
        };
        assert!(refused.calls().iter().all(is_the_frameworks), "{:?}", refused.calls());
    }
}

#[tokio::test(start_paused = true)]
async fn a_value_cannot_lead_to_another_path() {
    let (aws, look) = chat();
    let mut stack = Stack::new(Protocol::Registry, with_fallback, &aws);
    stack.create(hook("shop", &["a/b?c"])).await.assert_succeeded();
    assert_eq!(look()[0][2], json!(["a%2Fb%3Fc"]));
    assert_eq!(stack.update(hook("shop", &[".."])).await.code(), Some(Code::InvalidRequest));
}

#[tokio::test(start_paused = true)]
async fn a_delete_at_a_wrong_url_fails_and_one_of_a_hook_that_is_gone_does_not() {
    let (aws, look) = chat();
    let at = |url| json!({"ApiUrl": url, "ApiToken": TOKEN});
    let mut stack = Stack::new(Protocol::Registry, configured, &aws).type_configuration(at(API));
    let created = stack.create(hook("shop", &[])).await;

    let mut stack = stack.type_configuration(at("https://127.0.0.1:9/v2/"));
    let failed = stack.delete().await;
    let reason = "GET https://127.0.0.1:9 answered HTTP 404";
    assert_eq!((failed.code(), failed.reason()), (Some(Code::GeneralServiceException), reason));
    assert_eq!(look().len(), 1);

    let url = format!("{API}projects/shop/hooks/{}", created.attribute("Id").unwrap());
    Http::new(&aws).delete(url).bearer(TOKEN).send().await.unwrap();
    assert_eq!(stack.type_configuration(at(API)).delete().await.code(), Some(Code::NotFound));
}
