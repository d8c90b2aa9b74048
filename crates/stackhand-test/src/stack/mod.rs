//! Plays CloudFormation for one resource: remembers its id and properties, and runs its operations.

mod exchange;
mod operations;
mod settings;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use aws_types::SdkConfig;
use serde_json::Value;
use stackhand::{Resource, Tags, mins};
use stackhand_lambda::Types;
use stackhand_lambda::host::{Function, Settings};

use crate::cloud::Cloud;
use crate::delivery::Deliveries;
use crate::platform::TABLE;
pub(crate) use crate::protocol::context::ACCOUNT;
use crate::protocol::context::{Context, Known};
use crate::{Protocol, lambda};

type Build = Box<dyn Fn(Settings) -> Function + Send + Sync>;

/// A stack with one resource.
///
/// Use it on a paused Tokio clock. Request ids follow from the stack's name, so that runs repeat: give
/// two stacks on one scripted service different [names](Self::named).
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
    pub(crate) cloud: Cloud,
    function_timeout: Duration,
    stack_tags: Tags,
    function: Arc<Function>,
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
        let config = lambda::function_config(aws, &cloud);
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
            idle_time: Arc::new(Duration::default),
            generation: 0,
            requests: 0,
        };
        Self {
            context,
            cloud,
            function_timeout: mins(15),
            stack_tags: Tags::new(),
            function,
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
}

impl fmt::Debug for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stack")
            .field("protocol", &self.context.protocol)
            .field("name", &self.context.name)
            .finish_non_exhaustive()
    }
}
