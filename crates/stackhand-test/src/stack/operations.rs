//! What CloudFormation does to a resource, and what it remembers afterwards.

use std::time::Duration;

use serde_json::{Value, json};
use stackhand::host::Schema;
use stackhand::{Code, Error, Result};

use super::Stack;
use crate::lambda::Ended;
use crate::platform::Platform;
use crate::protocol::context::{Action, Known};
use crate::{Fault, Outcome, Protocol, custom, registry, stored};

impl Stack {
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
        let deployed = self.deployed();
        self.deliveries().run_for(&deployed, duration).await;
    }

    /// Lets the function come to rest, after every request that is still to be delivered.
    ///
    /// # Panics
    ///
    /// If it never does, or if it leaves a rule behind.
    pub async fn settle(&mut self) {
        custom::settle(&self.deployed(), self.deliveries()).await;
    }

    /// Creates the resource. A `Custom::` resource takes `ServiceTimeout` among its properties.
    #[must_use = "it may have failed"]
    pub async fn create(&mut self, properties: Value) -> Outcome {
        self.current = Known { id: None, properties, stack_tags: self.stack_tags.clone() };
        self.before = None;
        let outcome = self.run(Action::Create, &self.current.clone(), None).await;
        self.current.id.clone_from(&outcome.id);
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
        if outcome.succeeded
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
            .filter(|updated| !(may_replace && updated.code == Some(Code::NotUpdatable)))
        {
            Some(updated) => updated,
            None => self.run(Action::Create, &Known { id: None, ..new.clone() }, None).await,
        };
        self.current = Known { id: outcome.id.clone(), ..new };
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
        if outcome.succeeded && outcome.id != before.id {
            self.current.id.clone_from(&outcome.id);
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
            Some(_) => registry::run(&self.context, &self.deployed(), stored.clone(), None).await,
            None => custom::resume(&self.deployed(), self.deliveries(), stored).await,
        };
        self.current.id.clone_from(&outcome.id);
        self.end(start, outcome)
    }

    /// Puts a stored wake-up back in its rule, beside the operations that follow.
    #[doc(hidden)]
    pub fn restore(&mut self, stored: &Value) {
        stored::restore(&self.cloud, stored);
    }

    /// Adds a stack event about the resource, from an operation that the kit did not run.
    #[doc(hidden)]
    pub fn record_event(&mut self, status: &str, id: &str) {
        self.record_event_at(status, id, self.cloud.now());
    }

    /// A copy of the rules, the table and the stack's events as they are now.
    #[doc(hidden)]
    pub fn platform(&self) -> Platform {
        self.cloud.state().platform.clone()
    }

    /// Delivers any text as one Lambda event, and returns the function's answer or error. For a
    /// `Custom::` request, it returns the response that this invocation uploaded.
    pub async fn invoke(&mut self, event: &str) -> Result<Value> {
        self.begin();
        let earlier = self.cloud.state().responses.len();
        let fields: Value = serde_json::from_str(event).unwrap_or_default();
        if let Some(stack_id) = fields["StackId"].as_str() {
            self.cloud.state().platform.events.add_stack(stack_id);
        }
        match self.deployed().invoke(event).await {
            Ended::Returned(Value::Null) => {
                let response = self.cloud.state().responses[earlier..].last().cloned();
                Ok(response.and_then(|it| serde_json::from_str(&it.body).ok()).unwrap_or_default())
            }
            Ended::Returned(answer) => Ok(answer),
            Ended::Failed(error) => Err(error),
            Ended::Crashed => Err(Error::new(Code::InternalFailure, "The process died.")),
        }
    }

    /// Makes sure that a test has met its faults: one with a misspelt operation never strikes.
    ///
    /// # Panics
    ///
    /// If a fault that names an operation has not struck yet.
    #[track_caller]
    pub fn assert_faults_struck(&self) {
        let state = self.cloud.state();
        let idle: Vec<_> = state.faults.iter().filter_map(Fault::unmet_operation).collect();
        assert!(idle.is_empty(), "no call met the fault on {}", idle.join(", "));
    }

    async fn remove(&mut self, resource: &Known) -> Outcome {
        match resource.id {
            Some(_) => self.run(Action::Delete, resource, None).await,
            None => Outcome { succeeded: true, ..Outcome::default() },
        }
    }
}
