//! Secrets, and the contract of a resource without a schema.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stackhand::{Check, Code, Error, New, Op, Resource, Result, Secret, secs};
use stackhand_test::{Outcome, Protocol, Stack, check_contract, check_crashes, no_aws};

use crate::widget::*;

const PASSWORD: &str = "hunter \"2\"&é";

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct User {
    name: String,
    admin: bool,
    quirk: String,
    password: Option<Secret>,
    login: Option<String>,
    note: Option<Value>,
}

macro_rules! users {
    ($name:ident $(, const $key:ident: $kind:ty = $value:expr)*) => {
        struct $name;

        impl Resource for $name {
            type Model = User;
            $(const $key: $kind = $value;)*

            async fn create(&self, op: Op<New>, want: User) -> Result<User> {
                create(op, want).await
            }

            async fn update(&self, _: Op, _: Option<User>, want: User) -> Result<User> {
                Ok(want)
            }

            async fn delete(&self, _: Op, _: Option<User>) -> Result<()> {
                Ok(())
            }
        }
    };
}

async fn create(op: Op<New>, mut want: User) -> Result<User> {
    let request = op.request();
    if want.quirk == "too early" {
        op.secret("password", 24).await?;
    }
    let op = op.identify(&want.name);
    let given = want.password.as_ref().map(|it| it.expose().to_owned()).unwrap_or_default();
    let echo = format!("refused {given}, {} and hunter+%222%22%26%C3%A9", json!(given));
    match want.quirk.as_str() {
        "echo" => op.call("put", async |_| Err::<(), _>(Error::other(echo.repeat(200)))).await?,
        "panic" => panic!("{echo}"),
        "pending" => {
            op.stabilize("up", async || Ok(Check::<()>::pending(&echo))).timeout(secs(9)).await?
        }
        "generate" => {
            let generated = op.secret("password", 24).await?;
            op.sleep("spread", secs(45)).await?;
            want.login = Some(format!("{}:{}@db", want.name, generated.expose()));
        }
        "quote" => {
            let progress = format!("applying {}", want.note.clone().unwrap_or_default());
            op.stabilize("up", async || Ok(Check::<()>::pending(&progress)))
                .timeout(secs(9))
                .await?
        }
        "fetch" => {
            let fetch = async |_| Ok(format!("ann:{}@db", Secret::new(PASSWORD).expose()));
            want.login = Some(op.call("fetch", fetch).await?);
            op.sleep("spread", secs(45)).await?;
        }
        "say" => return Err(Error::other(want.name)),
        "derive" => want.login = Some(Secret::new("derived-key").expose().to_owned()),
        "embed" => want.login = Some(format!("db://{}@host", want.name)),
        "extend" => want.note = Some(json!([{"Id": 7}, want.note.unwrap_or_default()[0]])),
        "stamp" => want.login = Some(request.stamp()),
        "heir" => {
            let previous = request.previous_properties::<User>().map(|it| it.admin);
            want.login = Some(format!("{:?} {previous:?}", request.replaced_id()));
        }
        _ => {}
    }
    Ok(want)
}

const USER_SCHEMA: &str = r#"{"typeName": "Test::Framework::User", "additionalProperties": false,
    "properties": {"Name": {}, "Admin": {"type": "boolean"}, "Quirk": {}, "Password": {}, "Login": {}},
    "primaryIdentifier": ["/properties/Name"], "readOnlyProperties": ["/properties/Login"],
    "createOnlyProperties": ["/properties/Name", "/properties/Password"]}"#;

users!(Plain);
users!(Typed, const SCHEMA: &'static str = USER_SCHEMA);
users!(Declared, const CREATE_ONLY: &[&str] = &["Name", "Password"], const ATTRIBUTES: Option<&[&str]> = Some(&["Name", "Login"]));

fn user(quirk: &str) -> Value {
    json!({"Name": "ann", "Admin": "True", "Quirk": quirk, "Password": PASSWORD})
}

fn custom<R: Resource>(make: fn() -> R) -> Stack {
    Stack::new(Protocol::Custom, move |_| make(), &no_aws()).function_timeout(secs(30))
}

fn shown(outcome: &Outcome) -> String {
    format!("{} {:?} {:?}", outcome.answer(), outcome.logs(), outcome.progress())
}

#[tokio::test(start_paused = true)]
async fn a_secret_shows_in_no_reason_progress_or_log() {
    for quirk in ["echo", "panic", "pending"] {
        let registry = Stack::new(Protocol::Registry, |_| Typed, &no_aws());
        for mut stack in [custom(|| Plain), custom(|| Typed), registry] {
            let failed = stack.create(user(quirk)).await;
            assert_fails!(failed, r#"refused ***, "***" and ***"#);
            assert!(!shown(&failed).contains("hunter"), "{quirk}: {}", shown(&failed));
        }
    }
}

/// `PASSWORD` as other encoders write it.
const ESCAPED: [&str; 4] = [
    "hunter%20%222%22&%C3%A9",
    "hunter+%222%22%26%c3%a9",
    r#"hunter \"2\"&é"#,
    r#"hunter \"2\"\u0026\u00e9"#,
];

#[tokio::test(start_paused = true)]
async fn an_escaped_secret_is_masked_in_a_reason() {
    for escaped in ESCAPED {
        assert_eq!(
            custom(|| Plain).create(with(user("say"), "Name", escaped)).await.reason(),
            "***"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_escaped_secret_masks_the_attribute_that_holds_it() {
    for escaped in ESCAPED {
        let created = custom(|| Plain).create(with(user("embed"), "Name", escaped)).await;
        assert_eq!(created.answer()["NoEcho"], true, "{escaped}");
    }
}

#[tokio::test(start_paused = true)]
async fn progress_logs_no_value_that_is_long_or_escaped() {
    for value in [format!("hunter2 {}", "x".repeat(2000)), "hunter \"two\"".to_owned()] {
        let failed = custom(|| Plain).create(with(user("quote"), "Note", value)).await;
        let logs = format!("{:?}", failed.logs());
        assert!(logs.contains("applying") && !logs.contains("hunter"), "{logs}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_list_that_the_handler_adds_to_still_repeats_its_input() {
    for item in [json!("DB_PASSWORD=hunter2"), json!({"Password": "hunter2"})] {
        let created = custom(|| Plain).create(with(user("extend"), "Note", json!([item]))).await;
        assert!(created.succeeded() && !shown(&created).contains("hunter"), "{}", shown(&created));
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_only_value_shows_in_no_reason() {
    resource!(Echoing, |op, want| {
        let echo = format!("bad value {}", want.password.unwrap_or_default());
        op.call("put", async |_| Err(Error::new(Code::InvalidRequest, &echo))).await
    });
    for protocol in Protocol::all() {
        let mut stack = Stack::new(protocol, |_| Echoing, &no_aws());
        assert_eq!(
            stack.create(json!({"Password": "correct-horse"})).await.reason(),
            "bad value ***"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_generated_secret_outlasts_a_wake_up_and_masks_the_attribute_that_holds_it() {
    let created = custom(|| Plain).create(json!({"Name": "ann", "Quirk": "generate"})).await;
    let login = created.attribute("Login").unwrap();
    let generated = &login["ann:".len()..][..24];
    assert!(created.invocations() > 1 && created.answer()["NoEcho"] == true);
    assert!(created.stored().iter().rev().nth(1).unwrap().to_string().contains(generated));
    assert!(!format!("{:?}", created.logs()).contains(generated));

    let other = custom(|| Plain).create(json!({"Name": "ann", "Quirk": "generate"})).await;
    assert_ne!(other.attribute("Login"), Some(login));
}

#[tokio::test(start_paused = true)]
async fn a_secret_within_a_steps_text_is_still_one_after_a_wake_up() {
    let created = custom(|| Plain).create(json!({"Name": "ann", "Quirk": "fetch"})).await;
    assert!(created.invocations() > 1);
    assert_eq!(created.answer()["NoEcho"], true);

    let mut registry = Stack::new(Protocol::Registry, |_| Typed, &no_aws());
    let created = registry.create(json!({"Name": "ann", "Quirk": "fetch"})).await;
    assert!(created.invocations() > 1);
    assert_eq!(created.model(), &json!({"Name": "ann", "Admin": false, "Quirk": "fetch"}));
}

#[tokio::test(start_paused = true)]
async fn a_registry_type_returns_no_secret_and_generates_none_that_it_could_lose() {
    let mut stack = Stack::new(Protocol::Registry, |_| Typed, &no_aws());
    let created = stack.create(user("generate")).await;
    assert_eq!(created.model(), &json!({"Name": "ann", "Admin": true, "Quirk": "generate"}));
    assert_fails!(stack.create(user("too early")).await, "identify");
}

#[tokio::test(start_paused = true)]
async fn no_secret_is_put_in_a_rule() {
    let generates = json!({"Name": "ann", "Quirk": "generate"});
    let derives = json!({"Name": "ann", "Quirk": "derive"});
    let invalid = with(user(""), "Admin", "perhaps");
    for (properties, reason) in [
        (user(""), "STACKHAND_TABLE"),
        (generates, "STACKHAND_TABLE"),
        (derives, "STACKHAND_TABLE"),
        (invalid, "Admin"),
    ] {
        let mut stack = custom(|| Plain).without_table();
        let failed = stack.create(properties).await;
        assert_fails!(failed, reason);
        let deleted = stack.delete().await;
        assert_succeeds!(deleted);
        let stored = json!([failed.stored(), deleted.stored()]).to_string();
        assert!(
            !stored.contains("hunter")
                && !stored.contains("derived-key")
                && !stored.contains(r#""n":"password","v""#),
            "{stored}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_stamp_says_nothing_of_a_password() {
    async fn stamp<R: Resource>(make: fn() -> R, password: &str) -> String {
        let created = custom(make).create(with(user("stamp"), "Password", password)).await;
        created.attribute("Login").unwrap().to_owned()
    }
    assert_eq!(stamp(|| Plain, "first-guess").await, stamp(|| Plain, "other-guess").await);
    assert_eq!(stamp(|| Typed, "first-guess").await, stamp(|| Typed, "other-guess").await);
    assert_eq!(stamp(|| Declared, "first-guess").await, stamp(|| Declared, "other-guess").await);
}

#[tokio::test(start_paused = true)]
async fn what_repeats_an_input_is_an_attribute_only_if_it_is_named() {
    let properties =
        with(user("stamp"), "Note", json!({"Policy": "x".repeat(20_000), "Rules": [1]}));
    let names =
        |it: Outcome| Vec::from_iter(it.answer()["Data"].as_object().unwrap().keys().cloned());
    assert_eq!(names(custom(|| Plain).create(properties.clone()).await), ["Login"]);
    let declared = custom(|| Declared).create(properties).await;
    assert!(declared.answer().get("NoEcho").is_none());
    assert_eq!(names(declared), ["Login", "Name"]);
}

#[tokio::test(start_paused = true)]
async fn a_create_only_property_replaces_and_the_replacement_sees_its_forerunner() {
    let mut stack = custom(|| Declared);
    assert_eq!(stack.create(user("heir")).await.attribute("Login"), Some("None None"));
    assert_eq!(stack.update(with(user("heir"), "Note", 1)).await.attribute("Login"), None);
    let replaced = stack.update(json!({"Name": "bo", "Quirk": "heir"})).await;
    assert_eq!(
        (replaced.id(), replaced.attribute("Login")),
        (Some("bo"), Some(r#"Some("ann") Some(true)"#))
    );
}

#[tokio::test(start_paused = true)]
async fn a_contract_that_cannot_hold_is_the_reason() {
    users!(Misspelt, const CREATE_ONLY: &[&str] = &["name"]);
    users!(Twice, const SCHEMA: &'static str = USER_SCHEMA, const CREATE_ONLY: &[&str] = &["Name"]);
    assert_fails!(
        custom(|| Misspelt).create(user("")).await,
        "CREATE_ONLY names name",
        "Name, Admin"
    );
    assert_fails!(custom(|| Twice).create(user("")).await, "with a schema");
}

#[tokio::test(start_paused = true)]
#[should_panic(expected = "attribute Arn changes when the handler is replayed")]
async fn the_checks_notice_an_attribute_that_changes_on_replay() {
    resource!(Random, |op, want| {
        let _op = op.identify("w");
        Ok(Widget { arn: Some(fastrand::u64(..).to_string()), ..want })
    });
    check_crashes(|_| Random, || (no_aws(), || ()), &[json!({})]).await;
}

struct Forgetful(Widgets);

impl Resource for Forgetful {
    type Model = Widget;

    async fn create(&self, op: Op<New>, want: Widget) -> Result<Widget> {
        self.update(op.identify("w"), None, want).await
    }

    async fn update(&self, op: Op, _: Option<Widget>, want: Widget) -> Result<Widget> {
        op.call("make", |_| self.0.make("w", want.version)).await.map(|()| want)
    }

    async fn delete(&self, _: Op, _: Option<Widget>) -> Result<()> {
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
#[should_panic(expected = r#"the delete left ["w:1"], as it found it"#)]
async fn the_crash_check_notices_a_delete_that_does_nothing() {
    let world = || {
        let service = Service::default();
        (service.config(), move || service.widgets())
    };
    check_crashes(|aws| Forgetful(Widgets::new(aws)), world, &[version(1)]).await;
}

#[tokio::test(start_paused = true)]
#[should_panic(expected = "the delete made no call that changes anything")]
async fn the_contract_check_notices_one_too_unless_it_is_meant() {
    let aws = Service::default().config();
    let check = || check_contract(|aws| Forgetful(Widgets::new(aws)), &aws, version(1), version(2));
    let meant = std::panic::AssertUnwindSafe(check().retaining());
    if futures_util::FutureExt::catch_unwind(meant).await.is_ok() {
        check().await;
    }
}
