//! What one invocation has to work with: its handler, its host and its time.

use std::time::Duration;

use serde_json::{Map, Value};
use tokio::time::Instant;

use super::host::CustomHost;
use super::limits::BRIEF_TIMEOUT;
use super::wire::{Answer, Reply};
use crate::engine::{Definition, Factory};
use crate::protocol::{Invocation, log_outcome};
use crate::retry::retry_briskly_until;
use crate::time::{between, from_epoch, to_epoch};
use crate::{Code, Error, Result, secret, secs};

pub(super) struct Context<'a> {
    pub(super) definition: &'a Definition,
    pub(super) factory: Factory<'a>,
    pub(super) host: &'a dyn CustomHost,
    pub(super) invocation: &'a Invocation,
}

impl Context<'_> {
    /// In seconds since the epoch.
    pub(super) fn now(&self) -> u64 {
        to_epoch(self.invocation.now())
    }

    /// At most `longest` from now, and with some of the invocation left for what follows.
    pub(super) fn deadline_in(&self, longest: Duration) -> Instant {
        Instant::now() + ((self.invocation.ends - Instant::now()) * 3 / 4).min(longest)
    }

    pub(super) fn brief_deadline(&self) -> Instant {
        Instant::now() + ((self.invocation.ends - Instant::now()) / 3).min(BRIEF_TIMEOUT)
    }

    /// `until`, or later if that leaves no time for one try.
    pub(super) fn extend(&self, until: Instant) -> Instant {
        until.max(self.brief_deadline())
    }

    pub(super) fn check_url(&self, reply: &Reply) -> Result<()> {
        match url::Url::parse(&reply.url).as_ref().map(url::Url::scheme) {
            Ok("https") => Ok(()),
            Ok("http") if self.host.allows_http() => Ok(()),
            _ => Err(Error::new(
                Code::InvalidRequest,
                "The ResponseURL is not an HTTPS URL, so the request was not run. Plain HTTP is \
                 accepted only when AWS_ENDPOINT_URL is set.",
            )),
        }
    }

    pub(super) fn answer(&self, reply: &Reply, verdict: Result<Value>) -> Answer {
        let success = verdict.and_then(|attributes| {
            let no_echo = self.definition.no_echo || secret::is_in(&attributes);
            reply.success(attributes.as_object().unwrap_or(&Map::new()), no_echo)
        });
        log_outcome(&success);
        Answer {
            succeeded: success.is_ok(),
            body: success.unwrap_or_else(|error| reply.failure(&error)),
        }
    }

    /// Answers a request that is stored nowhere. An error asks Lambda to try again.
    pub(super) async fn respond(
        &self,
        reply: &Reply,
        expires: u64,
        verdict: Result<Value>,
    ) -> Result<()> {
        let time_left = || between(self.invocation.now(), from_epoch(expires));
        let until = self.deadline_in(time_left().max(BRIEF_TIMEOUT));
        let uploaded = self.upload(reply, &self.answer(reply, verdict).body, until).await;
        if time_left() <= secs(1) { Ok(()) } else { uploaded }
    }

    /// Fails only if another try could succeed.
    pub(super) async fn upload(&self, reply: &Reply, body: &str, until: Instant) -> Result<()> {
        let Err(error) = retry_briskly_until(until, || self.host.upload(&reply.url, body)).await
        else {
            return Ok(());
        };
        tracing::error!(%error, "CloudFormation was not answered");
        if error.is_retryable() { Err(error) } else { Ok(()) }
    }
}
