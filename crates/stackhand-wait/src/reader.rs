//! Calls to CloudFormation: paging, and backing off when it is throttled or unwell.

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_cloudformation::config::retry::RetryConfig;
use aws_sdk_cloudformation::error::{ErrorMetadata, ProvideErrorMetadata, SdkError};
use aws_sdk_cloudformation::types::{ResourceStatus, Stack, StackStatus};
use aws_sdk_cloudformation::{Client, Config};
use aws_types::SdkConfig;
use stackhand::{host, plain_text, secs};
use tokio::time::{sleep, timeout};

use crate::{Error, Event};

/// About five minutes of back-off.
const OUTAGE_RETRIES: u32 = 11;
const NO_CREDENTIALS: &str = "no AWS credentials found: choose a profile, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
/// Time for a read that is not made again.
pub(crate) const ONE_LOOK: Duration = secs(120);

pub(crate) struct Reader {
    client: Client,
    /// Until CloudFormation has answered once, an outage is more likely a wrong setting.
    answered: AtomicBool,
}

impl Reader {
    pub(crate) fn new(config: &SdkConfig) -> Self {
        Self { client: Client::new(config), answered: AtomicBool::new(false) }
    }

    /// Pages back through a stack's events until there are `enough`. They come oldest first, with
    /// whether they reach back to the stack's first.
    pub(crate) async fn events(
        &self,
        stack: &str,
        enough: impl Fn(&[Event]) -> bool,
    ) -> Result<(Vec<Event>, bool), Error> {
        let (mut events, mut seen, mut is_whole) = (Vec::new(), HashSet::new(), false);
        let request = self.client.describe_stack_events().stack_name(stack);
        let read = self.pages(
            |token| request.clone().set_next_token(token).send(),
            |page| {
                // New events push old ones on to the next page, where they are met again.
                let older = page.stack_events.into_iter().flatten().rev().map(Event::from_sdk);
                events.splice(..0, older.filter(|event| seen.insert(event.id.clone())));
                is_whole = page.next_token.as_ref().is_none_or(String::is_empty);
                page.next_token.filter(|_| !enough(&events))
            },
        );
        read.await.map_err(|error| missing_or(error, stack))?;
        Ok((events, is_whole))
    }

    /// The id of the stack of this name that was deleted last. CloudFormation keeps them for 90 days.
    pub(crate) async fn last_deleted(&self, name: &str) -> Result<Option<String>, Error> {
        let mut namesakes = Vec::new();
        let request = self.client.list_stacks().stack_status_filter(StackStatus::DeleteComplete);
        let read = self.pages(
            |token| request.clone().set_next_token(token).send(),
            |page| {
                let stacks = page.stack_summaries.into_iter().flatten();
                namesakes.extend(stacks.filter(|stack| stack.stack_name() == Some(name)));
                page.next_token
            },
        );
        read.await?;
        Ok(namesakes.into_iter().max_by_key(|it| it.creation_time).and_then(|it| it.stack_id))
    }

    /// The type and the physical id of each resource that a stack has now.
    pub(crate) async fn resources(&self, stack: &str) -> Result<Vec<(String, String)>, Error> {
        let mut found = Vec::new();
        let request = self.client.list_stack_resources().stack_name(stack);
        let read = self.pages(
            |token| request.clone().set_next_token(token).send(),
            |page| {
                found.extend(page.stack_resource_summaries.into_iter().flatten());
                page.next_token
            },
        );
        read.await?;
        found.retain(|it| it.resource_status != Some(ResourceStatus::DeleteComplete));
        let named =
            found.into_iter().filter_map(|it| it.resource_type.zip(it.physical_resource_id));
        Ok(named.filter(|(_, id)| !id.is_empty()).collect())
    }

    /// Requests pages for as long as `take` gives a token. The SDK's paginators end at the first
    /// throttled page.
    async fn pages<T, E, Fut>(
        &self,
        request: impl Fn(Option<String>) -> Fut,
        mut take: impl FnMut(T) -> Option<String>,
    ) -> Result<(), Error>
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
        Fut: Future<Output = Result<T, SdkError<E>>>,
    {
        let mut token = None;
        loop {
            let next = take(self.send(|| request(token.clone())).await?);
            // A token that is empty or repeated would page for ever.
            token = next.filter(|next| !next.is_empty() && Some(next) != token.as_ref());
            if token.is_none() {
                return Ok(());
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
            Err(error) => Err(describe(error)),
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
                Err(error) => return Err(describe(error)),
            }
            failures = failures.saturating_add(1);
            sleep(pause_after(failures)).await;
        }
    }
}

/// Gives up on a read that is not made again, which throttling would otherwise hold up for ever.
pub(crate) async fn in_one_look<T>(
    read: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let message = format!("CloudFormation was throttled or silent for {} s", ONE_LOOK.as_secs());
    timeout(ONE_LOOK, read).await.map_err(|_| Error::Aws { code: None, message })?
}

/// The pause after so many failed reads. Its jitter keeps one account's pipelines from retrying in step.
pub(crate) fn pause_after(failures: u32) -> Duration {
    host::back_off_between(failures, secs(2), secs(60))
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

fn describe<E: ProvideErrorMetadata + std::error::Error + 'static>(error: SdkError<E>) -> Error {
    let code = error.code().map(str::to_owned);
    let message = match error.raw_response().map(|response| response.status()) {
        // The library leaves out the session token that a signature error quotes.
        _ if code.is_some() => stackhand::Error::from(error).message().to_owned(),
        Some(status) => format!("cannot read CloudFormation's HTTP {status} answer"),
        None => unanswered(&error),
    };
    Error::Aws { code, message: plain_text(&message) }
}

fn unanswered(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = || std::iter::successors(Some(error), |error| error.source());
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
