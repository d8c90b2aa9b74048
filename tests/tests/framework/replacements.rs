//! Replacements that a handler asks for, and those of resources under an earlier provider's id.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stackhand::{Code, Error, New, Op, Request, Resource, Result, Stamped, secs};
use stackhand_test::{Protocol, Stack, no_aws};

use crate::widget::{assert_fails, assert_succeeds, with};

const OLD_ID: &str = "shop_Db_K3J9X2QA";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Database {
    name: Option<String>,
    engine: String,
    size: u32,
}

/// Each database's stamp, by its name.
#[derive(Clone, Default)]
struct Databases(Arc<Mutex<BTreeMap<String, String>>>);

impl Databases {
    fn put(&self, name: &str, stamp: &str) -> Result<()> {
        self.0.lock().unwrap().insert(name.to_owned(), stamp.to_owned());
        Ok(())
    }

    fn names(&self) -> Vec<String> {
        self.0.lock().unwrap().keys().cloned().collect()
    }
}

impl Resource for Databases {
    type Model = Database;

    fn validate(want: &Database) -> Result<()> {
        if want.size > 100 { Err(Error::new(Code::InvalidRequest, "too large")) } else { Ok(()) }
    }

    fn translate_id(id: &str, properties: &Value) -> Option<String> {
        assert!(!properties["Name"].is_array());
        properties["Name"].as_str().filter(|name| *name != id).map(str::to_owned)
    }

    async fn create(&self, op: Op<New>, want: Database) -> Result<Database> {
        let name = want.name.clone().unwrap_or_else(|| op.request().generate_name(40));
        op.call("put", async |_| self.put(&name, &op.request().stamp())).await?;
        op.identify(name).sleep("start", secs(10)).await?;
        if want.engine == "broken" { Err(Error::other("It does not start.")) } else { Ok(want) }
    }

    async fn update(&self, op: Op, previous: Option<Database>, want: Database) -> Result<Database> {
        if want.size == 13 {
            return Err(Error::other("Unlucky."));
        }
        let is_renamed = want.name.as_ref().is_some_and(|name| name != op.id());
        if is_renamed || previous.is_none_or(|previous| previous.engine != want.engine) {
            return Err(Error::new(Code::NotUpdatable, "This needs a new database."));
        }
        Ok(want)
    }

    async fn delete(&self, op: Op, _: Option<Database>) -> Result<()> {
        op.call("delete", async |_| Ok(self.0.lock().unwrap().remove(op.id()))).await.map(drop)
    }

    async fn find_stamped(&self, request: &Request, _: Database) -> Result<Vec<Stamped>> {
        let all = self.0.lock().unwrap();
        Ok(all.iter().map(|(name, stamp)| Stamped::new(name, stamp, request.now())).collect())
    }
}

fn holding(id: &str, properties: Value) -> (Stack, Databases) {
    let databases = Databases::default();
    databases.put(properties["Name"].as_str().unwrap_or(id), "").unwrap();
    let shared = databases.clone();
    (
        Stack::new(Protocol::Custom, move |_| shared.clone(), &no_aws()).holding(id, properties),
        databases,
    )
}

fn named(name: &str, engine: &str) -> Value {
    json!({"Name": name, "Engine": engine, "Size": 1})
}

fn unnamed(engine: &str, size: impl Into<Value>) -> Value {
    json!({"Engine": engine, "Size": size.into()})
}

#[tokio::test(start_paused = true)]
async fn a_replacement_under_the_same_name_spares_the_translated_resource() {
    for set_up in [Stack::with_table, Stack::without_table] {
        for engine in ["mysql", "broken"] {
            let (stack, databases) = holding(OLD_ID, named("db", "pg"));
            let mut stack = set_up(stack);
            let updated = stack.update(named("db", engine)).await;
            if updated.succeeded() {
                assert_eq!(updated.id(), Some(OLD_ID));
            } else {
                assert_succeeds!(stack.roll_back().await);
            }
            assert_eq!(databases.names(), ["db"], "{engine}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_rename_of_a_translated_resource_replaces_it_and_can_be_cancelled() {
    let (mut stack, databases) = holding(OLD_ID, named("db", "pg"));
    assert!(stack.cancel_after(secs(2)).update(named("mail", "pg")).await.was_cancelled());
    assert_eq!(stack.roll_back().await.id(), Some(OLD_ID));
    assert_eq!(databases.names(), ["db"]);

    assert_eq!(stack.update(named("mail", "pg")).await.id(), Some("mail"));
    assert_eq!(databases.names(), ["mail"]);
}

#[tokio::test(start_paused = true)]
async fn an_id_of_cloudformations_making_is_never_translated() {
    let (mut stack, databases) = holding("test-Resource-1GZ3K9QX7TPLM", named("db", "pg"));
    assert_succeeds!(stack.delete().await);
    assert_eq!(databases.names(), ["db"]);
}

#[tokio::test(start_paused = true)]
async fn the_rollback_of_a_refused_update_replaces_nothing() {
    for set_up in [Stack::with_table, Stack::without_table] {
        for refused in [unnamed("mysql", 500), unnamed("mysql", "big"), unnamed("mysql", 13)] {
            let (stack, databases) = holding("db", unnamed("pg", 1));
            let mut stack = set_up(stack);
            assert!(!stack.update(refused).await.succeeded());
            let undone = stack.roll_back().await;
            assert_eq!((undone.succeeded(), undone.id()), (true, Some("db")), "{undone}");
            assert_eq!(databases.names(), ["db"]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn old_properties_that_no_longer_fit_fail_no_rollback_and_stop_no_replacement() {
    for old in [unnamed("pg", 500), json!({"Engine": "pg"})] {
        let (mut stack, databases) = holding("db", old);
        assert_fails!(stack.update(unnamed("pg", 13)).await, "Unlucky");
        assert_succeeds!(stack.roll_back().await);
        let replaced = stack.update(unnamed("mysql", 1)).await;
        assert_eq!(databases.names(), [replaced.id().filter(|id| *id != "db").unwrap()]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_id_that_needs_no_translation_is_renamed_too() {
    for set_up in [Stack::with_table, Stack::without_table] {
        let (stack, databases) = holding("db", named("db", "pg"));
        let mut stack = set_up(stack);
        for name in ["mail", "news"] {
            assert_eq!(stack.update(named(name, "pg")).await.id(), Some(name));
            assert_eq!(databases.names(), [name]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_name_that_never_took_effect_is_not_what_a_delete_removes() {
    for id in ["db", OLD_ID] {
        let (mut stack, databases) = holding(id, named("db", "pg"));
        databases.put("theirs", "").unwrap();
        assert_fails!(stack.update(with(named("theirs", "pg"), "Size", 500)).await, "too large");
        assert_succeeds!(stack.delete().await);
        assert_eq!(databases.names(), ["theirs"], "{id}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_name_blocks_no_rollback_of_a_translated_resource() {
    for set_up in [Stack::with_table, Stack::without_table] {
        for name in [json!(["unreadable"]), json!("mail")] {
            let (stack, databases) = holding(OLD_ID, named("db", "pg"));
            let mut stack = set_up(stack);
            assert!(!stack.update(with(unnamed("pg", 500), "Name", name)).await.succeeded());
            let undone = stack.roll_back().await;
            assert_eq!((undone.succeeded(), undone.id()), (true, Some(OLD_ID)), "{undone}");
            assert_eq!(databases.names(), ["db"]);
        }
    }
}

/// One setting, which a create overwrites if it exists. If so told, its update refuses another engine.
#[derive(Clone)]
struct Setting(Arc<Mutex<u32>>, bool);

impl Setting {
    async fn set(&self, op: &Op, size: u32) -> Result<()> {
        op.call("set", async |_| {
            *self.0.lock().unwrap() = size;
            Ok(())
        })
        .await
    }
}

impl Resource for Setting {
    type Model = Database;
    const CREATE_ONLY: &'static [&'static str] = &["Engine"];

    async fn create(&self, op: Op<New>, want: Database) -> Result<Database> {
        let op = op.identify("setting");
        self.set(&op, want.size).await?;
        op.sleep("start", secs(10)).await?;
        if want.engine == "broken" { Err(Error::other("It does not start.")) } else { Ok(want) }
    }

    async fn update(&self, op: Op, previous: Option<Database>, want: Database) -> Result<Database> {
        if self.1 && previous.as_ref().is_some_and(|previous| previous.engine != want.engine) {
            return Err(Error::new(Code::NotUpdatable, "Another engine needs a new resource."));
        }
        if previous.is_none_or(|previous| previous.size != want.size) {
            self.set(&op, want.size).await?;
        }
        Ok(want)
    }

    async fn delete(&self, op: Op, _: Option<Database>) -> Result<()> {
        self.set(&op, 0).await
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_replacement_did_to_the_resource_in_use_is_rolled_back() {
    let ends = [("broken", false), ("broken", true), ("mysql", true)];
    for ((engine, is_cancelled), refuses) in
        ends.into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let setting = Setting(Arc::default(), refuses);
        let shared = setting.clone();
        let mut stack = Stack::new(Protocol::Custom, move |_| shared.clone(), &no_aws());
        stack.create(unnamed("pg", 1)).await.assert_succeeded();
        if is_cancelled {
            stack.cancel_after(secs(2));
        }
        assert!(!stack.update(unnamed(engine, 2)).await.succeeded());
        assert_eq!(*setting.0.lock().unwrap(), 2);

        let undone = stack.roll_back().await;
        assert_eq!((undone.succeeded(), undone.id()), (true, Some("setting")), "{undone}");
        stack.settle().await;
        assert_eq!(*setting.0.lock().unwrap(), 1, "{engine}, {is_cancelled}");
    }
}

/// A `Setting` whose update asks for the replacement. A strict one does so without `previous` too.
struct Picky<const IS_DECLARED: bool> {
    setting: Setting,
    is_strict: bool,
}

impl<const IS_DECLARED: bool> Resource for Picky<IS_DECLARED> {
    type Model = Database;
    const CREATE_ONLY: &'static [&'static str] = if IS_DECLARED { &["Engine"] } else { &[] };

    async fn create(&self, op: Op<New>, want: Database) -> Result<Database> {
        self.setting.create(op, want).await
    }

    async fn update(&self, op: Op, previous: Option<Database>, want: Database) -> Result<Database> {
        let has_changed = previous.as_ref().map(|previous| previous.engine != want.engine);
        assert!(!IS_DECLARED || has_changed != Some(true), "a create-only change came to `update`");
        if has_changed.unwrap_or(self.is_strict) {
            return Err(Error::new(Code::NotUpdatable, "This needs a new setting."));
        }
        self.setting.update(op, previous.filter(|_| !self.is_strict), want).await
    }

    async fn delete(&self, op: Op, last: Option<Database>) -> Result<()> {
        self.setting.delete(op, last).await
    }
}

async fn rolls_back_in_place<const IS_DECLARED: bool>(is_strict: bool, is_cancelled: bool) {
    let setting = Setting(Arc::default(), false);
    let shared = setting.clone();
    let make = move |_: &_| Picky::<IS_DECLARED> { setting: shared.clone(), is_strict };
    let mut stack = Stack::new(Protocol::Custom, make, &no_aws());
    stack.create(unnamed("pg", 1)).await.assert_succeeded();
    if is_cancelled {
        stack.cancel_after(secs(2));
    }
    assert!(!stack.update(unnamed("broken", 2)).await.succeeded());
    assert_eq!(*setting.0.lock().unwrap(), 2);

    let case = format!("{IS_DECLARED}, {is_strict}, {is_cancelled}");
    let undone = stack.roll_back().await;
    assert_eq!((undone.succeeded(), undone.id()), (true, Some("setting")), "{case}: {undone}");
    stack.settle().await;
    assert_eq!(*setting.0.lock().unwrap(), 1, "{case}");
}

#[tokio::test(start_paused = true)]
async fn so_it_is_where_the_handler_would_replace_the_resource_again() {
    for (is_strict, is_cancelled) in [(false, false), (false, true), (true, false), (true, true)] {
        rolls_back_in_place::<true>(is_strict, is_cancelled).await;
        rolls_back_in_place::<false>(is_strict, is_cancelled).await;
    }
}
