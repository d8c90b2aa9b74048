//! One stack with one service, `web`, and the checks that many tests share.

use std::time::Duration;

use aws_sdk_ecs::Client;
use ecs_service::EcsService;
use serde_json::{Value, json};
use stackhand::secs;
use stackhand_sim::{Ecs, Quirk};
use stackhand_test::{Outcome, Protocol, Stack};

/// A verdict may follow its evidence by one poll.
const LAG: Duration = Duration::from_millis(5_500);

pub(crate) struct Scene {
    pub(crate) ecs: Ecs,
    pub(crate) stack: Stack,
    /// The properties of the last create or update.
    template: Value,
    /// When the last operation began.
    began: Duration,
}

pub(crate) fn account() -> Ecs {
    Ecs::new().with(Quirk::AnyClusterExists)
}

/// Two tasks of `web:1`, with `changes` on top. A null removes a property.
pub(crate) fn template(changes: Value) -> Value {
    let base = json!({"Cluster": "main", "ServiceName": "web", "TaskDefinition": "web:1", "DesiredCount": 2});
    overlay(base, changes)
}

pub(crate) fn overlay(mut template: Value, changes: Value) -> Value {
    let properties = template.as_object_mut().unwrap();
    properties.extend(changes.as_object().unwrap().clone());
    properties.retain(|_, value| !value.is_null());
    template
}

/// A scene for each protocol. Each is made only when its turn comes, as its clock starts then.
pub(crate) fn scenes() -> impl Iterator<Item = Scene> {
    Protocol::all().map(Scene::new)
}

impl Scene {
    pub(crate) fn new(protocol: Protocol) -> Self {
        let ecs = account();
        let stack = Stack::new(protocol, EcsService::new, &ecs.config()).named("demo", "Web");
        Self { ecs, stack, template: Value::Null, began: Duration::ZERO }
    }

    pub(crate) fn quirk(self, quirk: Quirk) -> Self {
        Self { ecs: self.ecs.with(quirk), ..self }
    }

    pub(crate) fn setup(self, change: impl FnOnce(Stack) -> Stack) -> Self {
        Self { stack: change(self.stack), ..self }
    }

    pub(crate) async fn create(&mut self, changes: Value) -> Outcome {
        (self.template, self.began) = (template(changes), self.ecs.elapsed());
        self.stack.create(self.template.clone()).await
    }

    pub(crate) async fn update(&mut self, changes: Value) -> Outcome {
        (self.template, self.began) = (overlay(self.template.take(), changes), self.ecs.elapsed());
        self.stack.update(self.template.clone()).await
    }

    /// A create that must succeed.
    pub(crate) async fn deployed(&mut self, changes: Value) {
        succeeds(&self.create(changes).await);
    }

    /// Someone else's hands on ECS.
    pub(crate) fn outsider(&self) -> Client {
        Client::new(&self.ecs.config())
    }

    /// Someone else's service named `web`.
    pub(crate) async fn create_foreign(&self) {
        let create = self.outsider().create_service().cluster("main").service_name("web");
        create.task_definition("other:1").desired_count(1).send().await.unwrap();
    }

    pub(crate) fn outside_delete(&self) -> impl Future<Output = ()> + use<> {
        let delete = self.outsider().delete_service().cluster("main").service("web").force(true);
        async { drop(delete.send().await.unwrap()) }
    }

    /// Someone else's UpdateService with this task definition or count.
    pub(crate) fn outside_update(
        &self,
        definition: Option<&str>,
        count: Option<i32>,
    ) -> impl Future<Output = ()> + use<> {
        let update = self.outsider().update_service().cluster("main").service("web");
        let update =
            update.set_task_definition(definition.map(Into::into)).set_desired_count(count);
        async { drop(update.send().await.unwrap()) }
    }

    pub(crate) fn live(&self) -> Value {
        self.ecs.service("web").unwrap()
    }

    /// The live task definition and the number of running tasks.
    #[track_caller]
    pub(crate) fn runs(&self, definition: &str, count: u64) {
        let live = self.live();
        let actual = live["taskDefinition"].as_str().unwrap().rsplit('/').next().unwrap();
        assert_eq!((actual, live["runningCount"].as_u64().unwrap()), (definition, count));
    }

    /// The live tags but for the stamp, sorted, as `key=value`.
    pub(crate) fn tags(&self) -> Vec<String> {
        let text = |tag: &Value| {
            format!("{}={}", tag["key"].as_str().unwrap(), tag["value"].as_str().unwrap())
        };
        let mut tags: Vec<_> =
            self.live()["tags"].as_array().into_iter().flatten().map(text).collect();
        tags.retain(|tag| !tag.starts_with("stackhand:origin="));
        tags.sort();
        tags
    }

    /// The last operation succeeded as soon as the rollout was complete and its tasks had soaked.
    #[track_caller]
    pub(crate) fn succeeded_once_steady(&self, outcome: &Outcome) {
        succeeds(outcome);
        let soak = secs(self.template["SoakSeconds"].as_u64().unwrap_or(60));
        let soaked = self.ecs.last_task_started_at("web").unwrap() + soak;
        follows(self.began + outcome.elapsed(), soaked.max(self.ecs.completed_at("web").unwrap()));
    }

    /// The last create gave up as soon as ECS had announced its `nth` replacement of unhealthy tasks.
    #[track_caller]
    pub(crate) fn failed_on_replacement(&self, outcome: &Outcome, nth: usize) {
        assert!(!outcome.succeeded());
        let live = self.live();
        let time = |it: &Value| Duration::from_secs_f64(it["createdAt"].as_f64().unwrap());
        let events = live["events"].as_array().unwrap().iter().rev();
        let mut replacements =
            events.filter(|it| it["message"].to_string().contains("ECS replaced"));
        let evidence = replacements.nth(nth - 1).unwrap_or_else(|| panic!("too early: {outcome}"));
        follows(outcome.elapsed(), time(evidence) - time(&live));
    }

    /// The last operation gave up, or began its rollback, as soon as its `nth` task had failed.
    #[track_caller]
    pub(crate) fn failed_on_task(&self, outcome: &Outcome, nth: usize) {
        assert!(!outcome.succeeded());
        let since_start = |times: Vec<Duration>| times.into_iter().filter(|at| *at > self.began);
        let verdict =
            since_start(self.ecs.rollbacks()).next().unwrap_or(self.began + outcome.elapsed());
        let evidence = since_start(self.ecs.task_failures()).nth(nth - 1);
        follows(verdict, evidence.unwrap_or_else(|| panic!("too early: {}", outcome.reason())));
    }
}

#[track_caller]
fn follows(verdict: Duration, evidence: Duration) {
    assert!(
        (evidence..=evidence + LAG).contains(&verdict),
        "verdict at {verdict:?}, evidence at {evidence:?}"
    );
}

#[track_caller]
pub(crate) fn succeeds(outcome: &Outcome) {
    assert!(outcome.succeeded(), "{}", outcome.reason());
}

/// It failed, and its reason has these fragments in this order.
#[track_caller]
pub(crate) fn fails_saying(outcome: &Outcome, fragments: &[&str]) {
    assert!(!outcome.succeeded(), "it succeeded after {:?}", outcome.elapsed());
    let mut rest = outcome.reason();
    for fragment in fragments {
        let found = rest.split_once(fragment);
        rest = found.unwrap_or_else(|| panic!("no {fragment:?} in: {}", outcome.reason())).1;
    }
}

#[track_caller]
pub(crate) fn took(outcome: &Outcome, seconds: std::ops::RangeInclusive<u64>) {
    assert!(
        seconds.contains(&outcome.elapsed().as_secs()),
        "{:?}: {}",
        outcome.elapsed(),
        outcome.reason()
    );
}

pub(crate) fn called(outcome: &Outcome, operation: &str) -> usize {
    outcome.calls().iter().filter(|call| call.strip_prefix("ecs:") == Some(operation)).count()
}

/// Does something while the next operation runs.
pub(crate) fn after(seconds: u64, action: impl Future<Output = ()> + Send + 'static) {
    tokio::spawn(async move {
        tokio::time::sleep(secs(seconds)).await;
        action.await;
    });
}

pub(crate) async fn wait(seconds: u64) {
    tokio::time::sleep(secs(seconds)).await;
}

pub(crate) fn tag_list(pairs: &[(&str, &str)]) -> Value {
    pairs.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect()
}
