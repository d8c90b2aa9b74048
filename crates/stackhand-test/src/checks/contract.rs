//! The resource type contract, as `cfn test` checks it, and its `Custom::` counterpart.

use std::sync::Arc;

use aws_types::SdkConfig;
use serde_json::{Value, json};
use stackhand::host::{Definition, Schema};
use stackhand::{Code, Resource};

use super::settings::{Checks, Suite, suite};
use crate::{Outcome, Protocol, Stack};

/// Checks a resource against CloudFormation's contract on both protocols, leaving nothing behind.
///
/// `create` and `update` are valid properties that agree in every create-only one.
///
/// - Create, read and update return what was sent, every read-only property, and one identifier.
/// - A list holds the resource until it is deleted, if the schema has a list handler.
/// - Another stack's create of the same name is `AlreadyExists`, and cleaning up after that failure
///   leaves the resource alone.
/// - Reading, updating or deleting a deleted resource is `NotFound`, and its name is free again.
/// - A delete changes something if the create did, unless the check is [`retaining`](Suite::retaining).
/// - A `Custom::` delete of a deleted resource or of an id that was never issued succeeds.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/notes.rs"));
/// use serde_json::json;
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// # let (aws, _) = note_service();
/// let (create, update) = (json!({"Name": "a", "Text": "old"}), json!({"Name": "a", "Text": "new"}));
/// stackhand_test::check_contract(Notes::new, &aws, create, update).await;
/// # }
/// ```
///
/// # Panics
///
/// Names the first rule that the resource breaks.
pub fn check_contract<R: Resource>(
    make: impl Fn(&SdkConfig) -> R + Clone + Send + Sync + 'static,
    aws: &SdkConfig,
    create: Value,
    update: Value,
) -> Suite<impl Future<Output = ()>> {
    suite(make, move |checks| async move {
        let definition = Definition::of::<R>();
        let schema = definition.schema().unwrap_or_else(|error| panic!("{error}")).clone();
        let (create, update) = (schema.coerce(create), schema.coerce(update));
        let is_schemaless = definition.is_schemaless();
        Contract { checks, is_schemaless, schema, create, update }.check(aws).await;
    })
}

struct Contract {
    checks: Checks,
    is_schemaless: bool,
    schema: Arc<Schema>,
    create: Value,
    update: Value,
}

fn succeeds(what: &str, outcome: Outcome) -> Outcome {
    assert!(outcome.succeeded(), "{what} must succeed, but: {outcome}");
    outcome
}

fn fails(what: &str, code: Code, outcome: &Outcome) {
    assert!(outcome.code() == Some(code), "{what} must fail with {code}, but: {outcome}");
}

impl Contract {
    async fn check(&self, aws: &SdkConfig) {
        assert!(
            !self.schema.needs_replacement(&self.create, &self.update),
            "`update` must not change a create-only property"
        );
        for &protocol in &self.checks.protocols {
            let stack = |name| self.checks.stack(protocol, aws).named(name, "Resource");
            if protocol == Protocol::Registry {
                self.registry(stack("contract"), stack("rival")).await;
            } else {
                // A later stack of the same name, whose create was cancelled before it arrived.
                let stranger = stack("contract").recreated();
                let stranger =
                    stranger.holding("contract-Resource-NEVERISSUED", self.create.clone());
                self.custom(stack("contract"), stack("rival"), stranger).await;
            }
        }
    }

    fn has(&self, handler: &str) -> bool {
        self.schema.document()["handlers"].get(handler).is_some()
            || (self.is_schemaless && handler == "update")
    }

    async fn must_read(&self, what: &str, stack: &mut Stack) {
        if self.checks.has_read {
            succeeds(what, stack.read().await);
        }
    }

    async fn must_not_read(&self, what: &str, stack: &mut Stack) {
        if self.checks.has_read {
            fails(what, Code::NotFound, &stack.read().await);
        }
    }

    /// Whether a second create asks for the same resource.
    fn is_named(&self) -> bool {
        self.schema.identifier_of(&self.create).is_some()
    }

    async fn registry(&self, mut stack: Stack, mut rival: Stack) {
        let created = succeeds("a create", stack.create(self.create.clone()).await);
        self.check_model("create", &self.create, created.model());
        self.check_live(&mut stack, &self.create, &created).await;
        if self.is_named() {
            fails(
                "a second create of the same name",
                Code::AlreadyExists,
                &rival.create(self.create.clone()).await,
            );
            succeeds("the delete after a failed create", rival.delete().await);
            self.must_read("a read after another stack's failed create", &mut stack).await;
        }
        if self.has("update") {
            let updated = succeeds("an update", stack.update(self.update.clone()).await);
            self.check_model("update", &self.update, updated.model());
            self.check_live(&mut stack, &self.update, &created).await;
        }

        succeeds("a delete", stack.delete().await);
        self.must_not_read("a read after a delete", &mut stack).await;
        assert!(
            !self.has("list") || !self.is_listed(&mut stack, &created).await,
            "a deleted resource is still listed"
        );
        fails("a second delete", Code::NotFound, &stack.delete().await);
        if self.has("update") {
            fails(
                "an update after a delete",
                Code::NotFound,
                &stack.update(self.update.clone()).await,
            );
        }
        succeeds("a create straight after a delete", stack.create(self.create.clone()).await);
        succeeds("a delete", stack.delete().await);
    }

    async fn custom(&self, mut stack: Stack, mut rival: Stack, mut stranger: Stack) {
        let created = succeeds("a Custom:: create", stack.create(self.create.clone()).await);
        let create_changes = stack.state().changes > 0;
        if self.is_named() {
            assert!(
                !rival.create(self.create.clone()).await.succeeded(),
                "a second Custom:: create of the same name must fail"
            );
            succeeds("the delete after a failed create", rival.delete().await);
        }
        succeeds("a delete of an id that was never issued", stranger.delete().await);
        self.must_read("a read after deletes of other ids", &mut stack).await;
        if self.has("update") {
            let updated =
                succeeds("a Custom:: update", stack.begin_update(self.update.clone()).await);
            assert!(updated.id() == created.id(), "an update in place must keep the physical id");
            assert!(
                updated.answer.attributes.keys().eq(created.answer.attributes.keys()),
                "an update must return the same attributes as a create"
            );
            succeeds("CloudFormation's rollback of an update", stack.roll_back().await);
        }
        let before = stack.state().changes;
        succeeds("a Custom:: delete", stack.delete().await);
        assert!(
            !(self.checks.delete_removes && create_changes) || stack.state().changes > before,
            "the delete made no call that changes anything. If that is meant, say `.retaining()`"
        );
        self.must_not_read("a read after a Custom:: delete", &mut stack).await;
        succeeds("a second Custom:: delete", stack.delete().await);
    }

    async fn check_live(&self, stack: &mut Stack, sent: &Value, created: &Outcome) {
        self.must_read("a read by the identifier alone", stack).await;
        if self.checks.has_read {
            let read = succeeds("a read", stack.read_with_properties().await);
            self.check_model("read", sent, read.model());
        }
        assert!(
            !self.has("list") || self.is_listed(stack, created).await,
            "the resource is not listed"
        );
    }

    async fn is_listed(&self, stack: &mut Stack, created: &Outcome) -> bool {
        let listed = succeeds("a list", stack.list().await);
        let mut models = listed.model().as_array().into_iter().flatten();
        models.any(|model| self.schema.identifier_of(model).as_deref() == created.id())
    }

    fn check_model(&self, handler: &str, sent: &Value, returned: &Value) {
        if let Some(path) =
            first_difference(&self.schema.without_write_only(sent.clone()), returned)
        {
            panic!(
                "{handler} must return what was sent, but {} differs",
                path.trim_start_matches('/')
            );
        }
        for pointer in self.schema.document()["readOnlyProperties"].as_array().into_iter().flatten()
        {
            let pointer = pointer.as_str().unwrap_or_default().trim_start_matches("/properties");
            let present = pointer.contains('*') || returned.pointer(pointer).is_some();
            assert!(present, "{handler} must return the read-only property {}", &pointer[1..]);
        }
        // Write-only properties are gone by now, so a required one is put back for the check.
        let mut whole = returned.clone();
        fill_gaps(&mut whole, sent);
        if let Err(error) = self.schema.validate(&whole) {
            panic!("the model that {handler} returns must fit the schema, but {error}");
        }
    }
}

/// Adds what `returned` lacks of `sent`, and changes nothing that it has.
fn fill_gaps(returned: &mut Value, sent: &Value) {
    match (returned, sent) {
        (Value::Object(returned), Value::Object(sent)) => {
            for (key, value) in sent {
                fill_gaps(returned.entry(key).or_insert_with(|| value.clone()), value);
            }
        }
        (Value::Array(returned), Value::Array(sent)) => {
            for item in returned {
                // Lists may come back in any order.
                let shares = |sent: &&Value| {
                    let fields = item.as_object().into_iter().flatten();
                    fields.filter(|(key, value)| sent.get(key) == Some(value)).count()
                };
                if let Some(twin) = sent.iter().max_by_key(shares) {
                    fill_gaps(item, twin);
                }
            }
        }
        _ => {}
    }
}

/// The path to the first sent value that did not come back. Lists may come back in any order, and
/// objects with more keys.
fn first_difference(sent: &Value, returned: &Value) -> Option<String> {
    match (sent, returned) {
        (Value::Object(sent), _) => sent.iter().find_map(|(key, value)| {
            Some(format!(
                "/{key}{}",
                first_difference(value, returned.get(key).unwrap_or(&json!(null)))?
            ))
        }),
        (Value::Array(sent), Value::Array(returned)) if sent.len() == returned.len() => {
            let came_back =
                |item| returned.iter().any(|other| first_difference(item, other).is_none());
            sent.iter().position(|item| !came_back(item)).map(|index| format!("/{index}"))
        }
        (Value::Number(sent), Value::Number(returned)) if sent.as_f64() == returned.as_f64() => {
            None
        }
        _ => (sent != returned).then(String::new),
    }
}
