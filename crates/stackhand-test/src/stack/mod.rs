//! Plays CloudFormation for one resource: remembers its id and properties, and runs its operations.

#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aws_types::SdkConfig;
use serde_json::{Value, json};
use stackhand::host::Schema;
use stackhand::{Code, Resource, Result, Tags, mins, secs};
use stackhand_lambda::Types;
use stackhand_lambda::host::{Function, Settings};
use tokio::time::sleep;

use crate::cloud::{Awaited, Cloud, State};
use crate::context::{ACCOUNT, Action, Context, Known};
use crate::delivery::Deliveries;
use crate::lambda::{Lambda, Start};
use crate::platform::{Answer, Platform, RateLimit, StackEvent, TABLE, stringified};
use crate::{Fault, Outcome, Protocol, custom, registry};

type Build = Box<dyn Fn(Settings) -> Function + Send + Sync>;

/// A stack with one resource.
///
/// Use it on a paused Tokio clock. Request ids and jitter follow from the stack's name, so that runs
/// repeat: give two stacks on one scripted service different [names](Self::named).
///
/// # Panics
///
/// Operations panic when the function breaks a rule of the protocol: it answers late, twice or not at
/// all, leaves a rule behind, runs into Lambda's timeout, signs with the wrong credentials, or lets
/// credentials or the response URL into a log or a reason. With a table, they also panic if a rule's
/// input has over 400 characters or the response URL, or if that URL or properties stay in the table.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/notes.rs"));
/// use serde_json::json;
/// use stackhand::{Tags, secs};
/// use stackhand_test::{Protocol, Stack};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// # let (aws, _) = note_service();
/// let mut stack = Stack::new(Protocol::Custom, Notes::new, &aws)
///     .named("diary", "Note")
///     .function_timeout(secs(30))
///     .stack_tags(Tags::from([("team".into(), "web".into())]))
///     .type_configuration(json!({}));
/// stack.create(json!({"Name": "a", "Text": "one"})).await.assert_succeeded();
/// stack.update(json!({"Name": "a", "Text": "two"})).await.assert_succeeded();
/// stack.roll_back().await.assert_succeeded();
/// assert_eq!(stack.read().await.model()["Text"], "one");
///
/// // A new name replaces the note, and both exist until the clean-up.
/// stack.begin_update(json!({"Name": "b"})).await.assert_succeeded();
/// assert_eq!(stack.list().await.model().as_array().unwrap().len(), 2);
/// assert_eq!(stack.clean_up().await.unwrap().id(), Some("a"));
///
/// let mut importer = Stack::new(Protocol::Registry, Notes::new, &aws).holding("b", json!({}));
/// assert!(importer.delete().await.succeeded());
/// assert!(importer.invoke("{}").await.is_err());
/// # }
/// ```
pub struct Stack {
    context: Context,
    lambda: Lambda,
    stack_tags: Tags,
    /// The lock is never taken. It only keeps the stack `Sync`.
    deliveries: Mutex<Deliveries>,
    cancel_after: Option<Duration>,
    /// How long Lambda holds the next `Custom::` request.
    held_for: Duration,
    /// Every `Custom::` request so far.
    pub(crate) sent: Vec<String>,
    /// The earliest time for the next one, since the epoch.
    next_request_at: Duration,
    /// An id that the stack holds, and since when. Its event waits until the stack's names are final.
    imported: Option<(String, SystemTime)>,
    build: Build,
    settings: Settings,
    current: Known,
    /// What `current` was before the last update.
    before: Option<Known>,
}

impl Stack {
    /// A stack whose handler `make` builds. The HTTP client, clock and region come from `aws`.
    pub fn new<R: Resource>(
        protocol: Protocol,
        make: impl Fn(&SdkConfig) -> R + Send + Sync + 'static,
        aws: &SdkConfig,
    ) -> Self {
        let make = Arc::new(make);
        Self::with(protocol, None, aws, move |config, settings| {
            let make = make.clone();
            Function::new(move |aws| make(aws), config, settings)
        })
    }

    /// A stack with a resource of `resource_type`, whose function serves `types`.
    pub fn of_type(protocol: Protocol, types: Types, resource_type: &str, aws: &SdkConfig) -> Self {
        let build =
            move |config: &SdkConfig, settings| Function::of_types(types.clone(), config, settings);
        Self::with(protocol, Some(resource_type.to_owned()), aws, build)
    }

    fn with(
        protocol: Protocol,
        resource_type: Option<String>,
        aws: &SdkConfig,
        build: impl Fn(&SdkConfig, Settings) -> Function + Send + Sync + 'static,
    ) -> Self {
        let cloud = Cloud::new(aws);
        let config = cloud.in_front_of(aws);
        cloud.state().has_table = true;
        let region = config.region().map(ToString::to_string).unwrap_or_default();
        let build: Build = Box::new(move |settings| build(&config, settings));
        let settings = Settings { table: Some(TABLE.to_owned()), ..Settings::default() };
        let function = Arc::new(build(settings.clone()));
        let context = Context {
            protocol,
            region,
            name: "test".to_owned(),
            logical_id: "Resource".to_owned(),
            definition: function.definition_of(resource_type.as_deref()),
            resource_type,
            type_configuration: Value::Null,
            has_provider_logs: false,
            generation: 0,
            requests: 0,
        };
        Self {
            context,
            lambda: Lambda { function, cloud, timeout: mins(15) },
            stack_tags: Tags::new(),
            deliveries: Mutex::default(),
            cancel_after: None,
            held_for: Duration::ZERO,
            sent: Vec::new(),
            next_request_at: Duration::ZERO,
            imported: None,
            build,
            settings,
            current: Known::default(),
            before: None,
        }
    }

    /// Names the stack and the resource, in place of `test` and `Resource`.
    #[must_use]
    pub fn named(mut self, stack: &str, logical_id: &str) -> Self {
        (self.context.name, self.context.logical_id) = (stack.to_owned(), logical_id.to_owned());
        self
    }

    /// Gives the stack another id, as if an earlier one of its name had been deleted. What that one
    /// retained is not this one's.
    #[must_use]
    pub fn recreated(mut self) -> Self {
        self.context.generation += 1;
        self
    }

    /// Sets the Lambda timeout, in place of 15 minutes.
    #[must_use]
    pub fn function_timeout(mut self, function_timeout: Duration) -> Self {
        self.lambda.timeout = function_timeout;
        self
    }

    /// Sets the stack's tags for the operations from here on. Only a registry type gets them.
    #[must_use]
    pub fn stack_tags(self, stack_tags: Tags) -> Self {
        Self { stack_tags, ..self }
    }

    /// Sets a registry type's configuration.
    #[must_use]
    pub fn type_configuration(mut self, type_configuration: Value) -> Self {
        self.context.type_configuration = type_configuration;
        self
    }

    /// Gives a registry type a log group and the credentials for it.
    #[must_use]
    pub fn provider_logs(mut self) -> Self {
        self.context.has_provider_logs = true;
        self
    }

    /// Wakes `Custom::` operations with EventBridge Scheduler, which needs `stackhand-lambda`'s
    /// `scheduler` feature.
    #[must_use]
    pub fn scheduler(self) -> Self {
        let role = format!("arn:aws:iam::{ACCOUNT}:role/wake-ups");
        self.redeploy(|settings| settings.scheduler_role = Some(role))
    }

    /// Keeps each `Custom::` request in its own rule, as `STACKHAND_TABLE=none` does.
    #[must_use]
    pub fn without_table(self) -> Self {
        self.redeploy(|settings| settings.table = Some("none".to_owned()))
    }

    /// Leaves `STACKHAND_TABLE` unset, as a deployment that forgot it does.
    #[must_use]
    pub fn with_table_unset(self) -> Self {
        self.redeploy(|settings| settings.table = None)
    }

    /// Undoes [`without_table`](Self::without_table) or [`with_table_unset`](Self::with_table_unset).
    #[must_use]
    pub fn with_table(self) -> Self {
        self.redeploy(|settings| settings.table = Some(TABLE.to_owned()))
    }

    /// Holds the function to EventBridge's limit on an account's calls, which stacks share through clones.
    #[doc(hidden)]
    #[must_use]
    pub fn rate_limit(self, limit: RateLimit) -> Self {
        self.state().platform.rate_limit = Some(limit);
        self
    }

    fn redeploy(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self.state().has_table = self.settings.table.as_deref() == Some(TABLE);
        self.lambda.function = Arc::new((self.build)(self.settings.clone()));
        self
    }

    /// Adds a fault, for the operations from here on.
    #[must_use]
    pub fn fault(self, fault: Fault) -> Self {
        self.state().faults.push(fault);
        self
    }

    /// Takes the resource with this id to be the stack's, as an import does.
    #[must_use]
    pub fn holding(mut self, id: &str, properties: Value) -> Self {
        self.imported = Some((id.to_owned(), self.lambda.cloud.now()));
        self.current =
            Known { id: Some(id.to_owned()), properties, stack_tags: self.stack_tags.clone() };
        self
    }

    /// Suits it to `stackhand simulate`. It keeps no record of earlier operations' calls, and does not
    /// search for the kit's secrets, whose marker a user's own text may hold.
    ///
    /// A registry handler is called back only once `idle_time` has passed, which spares hours of
    /// polls. The first minutes of an operation, and one that is to be cancelled, keep them all.
    #[doc(hidden)]
    #[must_use]
    pub fn for_rehearsal(self, idle_time: impl Fn() -> Duration + Send + Sync + 'static) -> Self {
        self.state().rehearsal = Some(Box::new(idle_time));
        self
    }

    /// Makes CloudFormation stop waiting for the next create or update after `delay`, as it does
    /// when another resource fails. The function is not told, and runs on during later operations,
    /// [`wait`](Self::wait) and [`settle`](Self::settle).
    ///
    /// The stack never learns a `Custom::` resource's new id. A [`delete`](Self::delete) then carries
    /// one of CloudFormation's making, and a [`roll_back`](Self::roll_back) the old one.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/notes.rs"));
    /// use serde_json::json;
    /// use stackhand::{mins, secs};
    /// use stackhand_test::{Protocol, Stack};
    ///
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
    /// let (aws, notes) = note_service();
    /// let mut stack = Stack::new(Protocol::Custom, Notes::new, &aws);
    /// assert!(stack.cancel_after(secs(2)).create(json!({"Name": "a"})).await.was_cancelled());
    /// stack.wait(mins(10)).await;
    /// stack.delete().await.assert_succeeded();
    /// stack.settle().await;
    /// assert!(notes.lock().unwrap().is_empty());
    /// # }
    /// ```
    pub fn cancel_after(&mut self, delay: Duration) -> &mut Self {
        self.cancel_after = Some(delay);
        self
    }

    /// Makes Lambda hold the next `Custom::` request in its queue for `delay`. If it is
    /// [cancelled](Self::cancel_after) or times out meanwhile, later requests overtake it.
    pub fn hold_for(&mut self, delay: Duration) -> &mut Self {
        self.held_for = delay;
        self
    }

    /// Makes Lambda deliver an earlier `Custom::` request again after `delay`, during whichever
    /// operation, [`wait`](Self::wait) or [`settle`](Self::settle) is running then. The stack's requests
    /// count from 0, and the deletes of clean-ups are among them.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/notes.rs"));
    /// use serde_json::json;
    /// use stackhand::{mins, secs};
    /// use stackhand_test::{Protocol, Stack};
    ///
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
    /// let (aws, notes) = note_service();
    /// let mut stack = Stack::new(Protocol::Custom, Notes::new, &aws);
    /// assert!(stack.hold_for(secs(30)).create(json!({"Name": "a"})).await.elapsed() > secs(30));
    /// stack.delete().await.assert_succeeded();
    /// stack.redeliver(0, mins(180)).settle().await;
    /// assert!(notes.lock().unwrap().is_empty());
    /// # }
    /// ```
    ///
    /// # Panics
    ///
    /// If the stack has not sent that many.
    pub fn redeliver(&mut self, request: usize, delay: Duration) -> &mut Self {
        let Some(event) = self.sent.get(request).cloned() else {
            panic!("the stack has sent only {} Custom:: requests", self.sent.len())
        };
        self.deliveries().send_late(&event, delay);
        self
    }

    /// Lets time pass while a cancelled operation runs on. Under Tokio's `sleep` it would stand still.
    pub async fn wait(&mut self, duration: Duration) {
        let lambda = self.lambda.clone();
        self.deliveries().run_for(&lambda, duration).await;
    }

    /// Lets the function come to rest, after every request that is still to be delivered.
    ///
    /// # Panics
    ///
    /// If it never does, or if it leaves a rule behind.
    pub async fn settle(&mut self) {
        custom::settle(&self.lambda.clone(), self.deliveries()).await;
    }

    /// Creates the resource. A `Custom::` resource takes `ServiceTimeout` among its properties.
    #[must_use = "it may have failed"]
    pub async fn create(&mut self, properties: Value) -> Outcome {
        self.current = Known { id: None, properties, stack_tags: self.stack_tags.clone() };
        self.before = None;
        let outcome = self.run(Action::Create, &self.current.clone(), None).await;
        self.current.id.clone_from(&outcome.answer.id);
        outcome
    }

    /// Updates the resource to `properties`. After a successful replacement it deletes the old one.
    ///
    /// # Panics
    ///
    /// If there is no resource, or if that delete fails. [`begin_update`](Self::begin_update) and
    /// [`clean_up`](Self::clean_up) let a test expect the latter.
    #[must_use = "it may have failed"]
    pub async fn update(&mut self, properties: Value) -> Outcome {
        let outcome = self.begin_update(properties).await;
        if outcome.succeeded()
            && let Some(deleted) = self.clean_up().await
        {
            assert!(deleted.is_gone(), "the delete of the replaced resource ended as {deleted}");
        }
        outcome
    }

    /// Updates the resource, but leaves a replaced one until [`clean_up`](Self::clean_up), as a stack
    /// does while its other resources update.
    #[must_use = "it may have failed"]
    pub async fn begin_update(&mut self, properties: Value) -> Outcome {
        let old = self.current.clone();
        assert!(old.id.is_some(), "there is no resource to update: its create failed or never ran");
        let new = Known { id: old.id.clone(), properties, stack_tags: self.stack_tags.clone() };
        // For a registry type it is CloudFormation that decides on a replacement.
        let decide = |needed: fn(&Schema, &Value, &Value) -> bool| {
            let differs = |schema: &Schema| {
                needed(
                    schema,
                    &schema.coerce(old.properties.clone()),
                    &schema.coerce(new.properties.clone()),
                )
            };
            self.context.protocol == Protocol::Registry
                && self.context.schema().is_some_and(differs)
        };
        let (must_replace, may_replace) =
            (decide(Schema::needs_replacement), decide(Schema::may_need_replacement));
        let updated = if must_replace {
            None
        } else {
            Some(self.run(Action::Update, &new, Some(&old)).await)
        };
        let outcome = match updated
            .filter(|updated| !(may_replace && updated.code() == Some(Code::NotUpdatable)))
        {
            Some(updated) => updated,
            None => self.run(Action::Create, &Known { id: None, ..new.clone() }, None).await,
        };
        self.current = Known { id: outcome.answer.id.clone(), ..new };
        self.before = Some(old);
        outcome
    }

    /// Deletes the resource that the last update replaced, if it replaced one.
    pub async fn clean_up(&mut self) -> Option<Outcome> {
        let replaced = self.before.take_if(|before| before.id != self.current.id)?;
        Some(self.remove(&replaced).await)
    }

    /// Undoes the last update as CloudFormation does: by updating back, or by deleting a replacement.
    /// If updating back answers with another id, the clean-up then deletes the original.
    #[must_use = "it may have failed"]
    pub async fn roll_back(&mut self) -> Outcome {
        let Some(before) = self.before.take() else { panic!("there is no update to roll back") };
        let undone = std::mem::replace(&mut self.current, before.clone());
        if undone.id != before.id {
            return self.remove(&undone).await;
        }
        let outcome = self.run(Action::Update, &before, Some(&undone)).await;
        if outcome.succeeded() && outcome.answer.id != before.id {
            self.current.id.clone_from(&outcome.answer.id);
            // A failed clean-up does not fail the rollback.
            self.remove(&undone).await;
        }
        outcome
    }

    /// Deletes the resource. A registry type that was never identified is not called.
    #[must_use = "it may have failed"]
    pub async fn delete(&mut self) -> Outcome {
        self.remove(&self.current.clone()).await
    }

    /// Reads the resource, through the registry protocol since `Custom::` has no read. The request
    /// holds only the identifier, as it may in CloudFormation.
    pub async fn read(&mut self) -> Outcome {
        self.run(Action::Read, &Known { properties: json!({}), ..self.current.clone() }, None).await
    }

    /// Reads the resource with its properties in the request, as `cfn test` does.
    pub async fn read_with_properties(&mut self) -> Outcome {
        self.run(Action::Read, &self.current.clone(), None).await
    }

    /// Lists resources through every page, with the resource's properties as the filter.
    pub async fn list(&mut self) -> Outcome {
        self.run(Action::List, &self.current.clone(), None).await
    }

    /// Finishes an operation from one of [`Outcome::stored`]'s states, perhaps an earlier release's.
    #[must_use = "it may have failed"]
    pub async fn resume(&mut self, stored: &Value) -> Outcome {
        let start = self.begin();
        let outcome = match stored.get("action") {
            Some(_) => registry::run(&self.context, &self.lambda, stored.clone(), None).await,
            None => custom::resume(&self.lambda.clone(), self.deliveries(), stored).await,
        };
        self.current.id.clone_from(&outcome.answer.id);
        self.end(start, outcome)
    }

    /// Puts a stored wake-up back in its rule, beside the operations that follow.
    #[doc(hidden)]
    pub fn restore(&mut self, stored: &Value) {
        self.state().restore(stored, self.lambda.cloud.now());
    }

    /// Adds a stack event about the resource, from an operation that the kit did not run.
    #[doc(hidden)]
    pub fn record_event(&mut self, status: &str, id: &str) {
        self.record_event_at(status, id, self.lambda.cloud.now());
    }

    /// A copy of the rules, the table and the stack's events as they are now.
    #[doc(hidden)]
    pub fn platform(&self) -> Platform {
        self.state().platform.clone()
    }

    /// Delivers any text as one Lambda event, and returns the function's answer or error. For a
    /// `Custom::` request, it returns the response that this invocation uploaded.
    pub async fn invoke(&mut self, event: &str) -> Result<Value> {
        self.begin();
        let fields: Value = serde_json::from_str(event).unwrap_or_default();
        if let Some(stack_id) = fields["StackId"].as_str() {
            self.state().platform.events.add_stack(stack_id);
        }
        self.lambda.answer_to(event).await
    }

    /// Makes sure that a test has met its faults: one with a misspelt operation never strikes.
    ///
    /// # Panics
    ///
    /// If a fault that names an operation has not struck yet.
    #[track_caller]
    pub fn assert_faults_struck(&self) {
        let state = self.state();
        let idle: Vec<_> = state.faults.iter().filter_map(Fault::unmet_operation).collect();
        assert!(idle.is_empty(), "no call met the fault on {}", idle.join(", "));
    }

    async fn remove(&mut self, resource: &Known) -> Outcome {
        match resource.id {
            Some(_) => self.run(Action::Delete, resource, None).await,
            None => Outcome {
                answer: Answer { succeeded: true, ..Answer::default() },
                ..Outcome::default()
            },
        }
    }

    async fn run(&mut self, action: Action, resource: &Known, previous: Option<&Known>) -> Outcome {
        self.context.requests += 1;
        let is_custom = self.context.protocol == Protocol::Custom
            && !matches!(action, Action::Read | Action::List);
        if is_custom {
            self.reach_new_second().await;
        }
        let start = self.begin();
        let can_cancel = matches!(action, Action::Create | Action::Update);
        let cancel_at = self.cancel_after.take_if(|_| can_cancel).map(|delay| start.time + delay);
        let outcome = if is_custom {
            let request =
                custom::request(&self.context, action, resource, previous, self.lambda.cloud.now());
            self.sent.push(request.to_string());
            let made_up =
                || format!("{}-{}-1GZ3K9QX7TPLM", self.context.name, self.context.logical_id);
            let id = resource.id.clone().unwrap_or_else(made_up);
            let awaited = Awaited { request, id_if_cancelled: id.clone() };
            let (lambda, held_for) = (self.lambda.clone(), std::mem::take(&mut self.held_for));
            let running = custom::run(&lambda, self.deliveries(), awaited, held_for, cancel_at);
            Box::pin(running).await.unwrap_or_else(|| Outcome {
                cancelled: true,
                answer: Answer { id: Some(id), ..Answer::default() },
                elapsed: start.time.elapsed(),
                ..Outcome::default()
            })
        } else {
            let request = registry::request(&self.context, action, resource, previous);
            Box::pin(registry::run(&self.context, &self.lambda, request, cancel_at)).await
        };
        self.end(start, outcome)
    }

    /// A request's time counts whole seconds, and must be later than the last one's. Running
    /// invocations stand still meanwhile, so that the new request meets them where they were.
    async fn reach_new_second(&mut self) {
        let now = || self.lambda.cloud.now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let early_by = self.next_request_at.saturating_sub(now());
        if early_by > Duration::ZERO {
            sleep(early_by).await;
        }
        self.next_request_at = secs(now().as_secs() + 1);
    }

    fn deliveries(&mut self) -> &mut Deliveries {
        self.deliveries.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.lambda.cloud.state()
    }

    fn begin(&mut self) -> Start {
        self.deliveries().invocations = 0;
        if let Some((id, time)) = self.imported.take() {
            self.record_event_at("CREATE_COMPLETE", &id, time);
        }
        self.lambda.begin()
    }

    fn end(&self, start: Start, mut outcome: Outcome) -> Outcome {
        outcome.answer.attributes.values_mut().for_each(|it| *it = stringified(it));
        self.lambda.end(start, outcome)
    }

    fn record_event_at(&self, status: &str, id: &str, time: SystemTime) {
        let resource = [&self.context.logical_id, self.context.custom_type(), id];
        let event = StackEvent::new(resource, status, time);
        self.state().platform.events.record(&self.context.stack_id(), event);
    }
}

impl fmt::Debug for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stack")
            .field("protocol", &self.context.protocol)
            .field("name", &self.context.name)
            .finish_non_exhaustive()
    }
}
