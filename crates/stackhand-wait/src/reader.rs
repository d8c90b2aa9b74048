//! Calls to CloudFormation: paging, and backing off when it is throttled or unwell.

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_cloudformation::config::retry::RetryConfig;
use aws_sdk_cloudformation::error::{ErrorMetadata, ProvideErrorMetadata, SdkError};
use aws_sdk_cloudformation::types::{ResourceStatus, Stack, StackStatus};
use aws_sdk_cloudformation::{Client, Config};
use stackhand::host;

use crate::pause::pause_after;
use crate::{Error, Event};

/// About five minutes of back-off.
const OUTAGE_RETRIES: u32 = 11;
const NO_CREDENTIALS: &str = "no AWS credentials found: choose a profile, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";

/// Some of a stack's events, oldest first.
pub(crate) struct Recent {
    pub(crate) events: Vec<Event>,
    /// Whether they reach back to the stack's first event.
    pub(crate) whole: bool,
}

pub(crate) struct Reader<'a> {
    client: &'a Client,
    /// Until CloudFormation has answered once, an outage is more likely a wrong setting.
    answered: AtomicBool,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(client: &'a Client) -> Self {
        Self { client, answered: AtomicBool::new(false) }
    }

    /// Pages back through a stack's events until there are `enough`, or no more.
    pub(crate) async fn events(
        &self,
        stack: &str,
        enough: impl Fn(&[Event]) -> bool,
    ) -> Result<Recent, Error> {
        let mut events: Vec<Event> = Vec::new();
        let mut seen = HashSet::new();
        let mut token = None;
        loop {
            let request =
                self.client.describe_stack_events().stack_name(stack).set_next_token(token.clone());
            let page = self
                .send(|| request.clone().send())
                .await
                .map_err(|error| missing_or(error, stack))?;
            // New events push old ones on to the next page, where they are met again.
            let older =
                page.stack_events.unwrap_or_default().into_iter().rev().map(Event::from_sdk);
            events.splice(..0, older.filter(|event| seen.insert(event.id.clone())));
            token = following(page.next_token, token);
            if token.is_none() || enough(&events) {
                return Ok(Recent { events, whole: token.is_none() });
            }
        }
    }

    /// The id of the stack of this name that was deleted last. CloudFormation keeps them for 90 days.
    pub(crate) async fn last_deleted(&self, name: &str) -> Result<Option<String>, Error> {
        let mut namesakes = Vec::new();
        let mut token = None;
        loop {
            let request =
                self.client.list_stacks().stack_status_filter(StackStatus::DeleteComplete);
            let page = self.send(|| request.clone().set_next_token(token.clone()).send()).await?;
            let stacks = page.stack_summaries.unwrap_or_default().into_iter();
            namesakes.extend(stacks.filter(|stack| stack.stack_name() == Some(name)));
            token = following(page.next_token, token);
            if token.is_none() {
                let last = namesakes.into_iter().max_by_key(|stack| stack.creation_time);
                return Ok(last.and_then(|stack| stack.stack_id));
            }
        }
    }

    /// The type and the physical id of each resource that a stack has now.
    pub(crate) async fn resources(&self, stack: &str) -> Result<Vec<(String, String)>, Error> {
        let (mut found, mut token) = (Vec::new(), None);
        loop {
            let request = self.client.list_stack_resources().stack_name(stack);
            let page = self.send(|| request.clone().set_next_token(token.clone()).send()).await?;
            let resources = page.stack_resource_summaries.into_iter().flatten();
            let live =
                resources.filter(|it| it.resource_status != Some(ResourceStatus::DeleteComplete));
            found.extend(live.filter_map(|it| {
                it.resource_type.zip(it.physical_resource_id.filter(|id| !id.is_empty()))
            }));
            token = following(page.next_token, token);
            if token.is_none() {
                return Ok(found);
            }
        }
    }

    /// The outermost stack around the one with this id, or else that stack itself.
    pub(crate) async fn root_of(&self, id: &str) -> Result<Stack, Error> {
        let stack = self.stack(id).await?;
        match stack.root_id().filter(|root| !root.is_empty()) {
            Some(root) => self.stack(root).await,
            None => Ok(stack),
        }
    }

    async fn stack(&self, id: &str) -> Result<Stack, Error> {
        let request = self.client.describe_stacks().stack_name(id);
        let stacks = self.send(|| request.clone().send()).await?.stacks;
        stacks.into_iter().flatten().next().ok_or_else(|| Error::NoStack { stack: id.to_owned() })
    }

    /// One CancelUpdateStack, and `false` if it was throttled. A retry might hit a later update.
    pub(crate) async fn cancel(&self, id: &str) -> Result<bool, Error> {
        let once = Config::builder().retry_config(RetryConfig::disabled());
        let request = self.client.cancel_update_stack().stack_name(id);
        match Box::pin(request.customize().config_override(once).send()).await {
            Ok(_) => Ok(true),
            Err(error) if is_throttling(&error) => Ok(false),
            Err(error) => Err(describe(&error)),
        }
    }

    /// Outlasts throttling for as long as the caller waits, and an outage for a few minutes.
    async fn send<T, E, Fut>(&self, request: impl Fn() -> Fut) -> Result<T, Error>
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
        Fut: Future<Output = Result<T, SdkError<E>>>,
    {
        let (mut failures, mut outages) = (0_u32, 0);
        loop {
            // Boxed, since the SDK's futures are large and every caller would hold a copy.
            match Box::pin(request()).await {
                Ok(answer) => {
                    self.answered.store(true, Relaxed);
                    return Ok(answer);
                }
                Err(error) if is_throttling(&error) => {}
                Err(error)
                    if self.answered.load(Relaxed)
                        && is_outage(&error)
                        && outages < OUTAGE_RETRIES =>
                {
                    outages += 1
                }
                Err(error) => return Err(describe(&error)),
            }
            failures = failures.saturating_add(1);
            tokio::time::sleep(pause_after(failures)).await;
        }
    }
}

/// The next page's token. One that is empty or repeated would page for ever.
fn following(next: Option<String>, used: Option<String>) -> Option<String> {
    next.filter(|next| !next.is_empty() && Some(next) != used.as_ref())
}

fn is_throttling<E: ProvideErrorMetadata>(error: &SdkError<E>) -> bool {
    error.code().is_some_and(host::is_throttling)
        || error.raw_response().is_some_and(|response| response.status().as_u16() == 429)
}

fn is_outage<E>(error: &SdkError<E>) -> bool {
    match error {
        SdkError::ServiceError(refusal) => refusal.raw().status().is_server_error(),
        SdkError::ConstructionFailure(_) => false,
        _ => true,
    }
}

fn describe<E: ProvideErrorMetadata + std::error::Error + 'static>(error: &SdkError<E>) -> Error {
    let message = match (error.code(), error.raw_response()) {
        (Some(code), _) => format!("{code}: {}", error.message().unwrap_or("no message")),
        (None, Some(response)) => {
            format!("cannot read CloudFormation's HTTP {} answer", response.status())
        }
        (None, None) => {
            let chain = || {
                std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source())
            };
            // STS or SSO may have refused to issue the credentials.
            let refusal = chain().find_map(|error| error.downcast_ref::<ErrorMetadata>());
            let innermost = match refusal.and_then(|it| it.code().zip(it.message())) {
                Some((code, message)) => format!("{code}: {message}"),
                None => chain().last().unwrap_or(error).to_string(),
            };
            match chain().find_map(|error| error.downcast_ref()) {
                Some(CredentialsError::CredentialsNotLoaded(_)) => NO_CREDENTIALS.to_owned(),
                Some(_) => format!("cannot load AWS credentials: {innermost}"),
                None => format!("cannot reach CloudFormation: {innermost}"),
            }
        }
    };
    let message = message.split_whitespace().collect::<Vec<_>>().join(" ");
    Error::Aws { code: error.code().map(str::to_owned), message }
}

/// A missing stack has no error code of its own.
fn missing_or(error: Error, stack: &str) -> Error {
    match &error {
        Error::Aws { code: Some(code), message }
            if code == "ValidationError" && message.contains("does not exist") =>
        {
            Error::NoStack { stack: stack.to_owned() }
        }
        _ => error,
    }
}
