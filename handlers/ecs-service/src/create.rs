//! Creates a service and follows its first deployment.
//!
//! A failed create is not rolled back here: CloudFormation deletes it, or keeps it if told to.

use std::time::Duration;

use aws_sdk_ecs::Client;
use aws_sdk_ecs::config::retry::RetryConfig;
use aws_sdk_ecs::config::timeout::TimeoutConfig;
use aws_sdk_ecs::types::Service as Live;
use serde::{Deserialize, Serialize};
use stackhand::{Check, Code, Error, New, Op, Request, Result, Tags, mins, secs};
use stackhand_ecs::{Rollout, ServiceRef, explain_refusal};

use crate::model::Service;
use crate::policy::Waits;
use crate::{arn, mapping, owner, policy, tags};

/// A registry type has 48 s to identify, so its first CreateService is not awaited beyond this.
const IDENTIFY_BY: Duration = secs(40);
/// How long ECS may fail without a break, as for any call.
const LONGEST_OUTAGE: Duration = mins(5);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Created {
    /// `None` until ECS has made the service and shows its deployment.
    #[serde(rename = "r", skip_serializing_if = "Option::is_none")]
    rollout: Option<Rollout>,
    /// Only if it is not the predicted one: an ARN can take 550 bytes.
    #[serde(rename = "a", skip_serializing_if = "Option::is_none")]
    arn: Option<String>,
}

/// How one CreateService ended, if the create can go on.
enum Reply {
    Made(Box<Live>),
    /// Try again later, for this reason.
    Pending(&'static str),
}

#[derive(Clone)]
struct Create<'a> {
    ecs: Client,
    request: Request,
    want: &'a Service,
    service: ServiceRef,
    tags: Tags,
}

pub(crate) async fn create(ecs: &Client, op: Op<New>, want: Service) -> Result<Service> {
    mapping::check(&want)?;
    let request = op.request();
    let tags = tags::for_create(&request, &want, op.revision())?;
    let name = arn::service_name(&request, &want);
    let service = ServiceRef::new(arn::cluster_name(Some(&want)), &name);
    let predicted = arn::predict(&request, &service);
    let create = Create { ecs: with_short_timeouts(ecs), request, want: &want, service, tags };

    let time_left = op.time_left();
    // Only a `Custom::` resource, which has an hour at most, may wait before it has an identifier.
    let may_wait = time_left <= mins(60);
    // Without the owner's tag, a service is known by being no younger than its identifier.
    let identifies_late = may_wait && !create.tags.contains_key(tags::OWNER_TAG);
    let name_patience = policy::timeout(&want).max(mins(4));
    let first_try = || async {
        policy::check_times(&want, Waits { soak: true, bake: false }, time_left)?;
        let sent = if may_wait { create.send().await } else { create.send_in_time().await };
        let live = match sent {
            Ok(Reply::Made(live)) => live,
            Ok(Reply::Pending(why)) if identifies_late => {
                return Err(Error::new(Code::ResourceConflict, why).retry_for(name_patience));
            }
            Err(error) if identifies_late => return Err(error),
            Ok(Reply::Pending(_)) => return Ok(Created::default()),
            // It may take longer to clear than a registry type may stay unidentified.
            Err(error) if error.is_retryable() && error.retry_period().is_some() => {
                return create.require_free_name().await.map(|()| Created::default());
            }
            Err(error) => return Err(error),
        };
        let rollout = Rollout::of_create(&live, create.request.now()).ok();
        Ok(Created { rollout, arn: live.service_arn.filter(|arn| *arn != predicted) })
    };
    let created = op.call("create", |_| first_try()).await?;
    let op = op.identify(created.arn.as_ref().unwrap_or(&predicted));

    let rollout = match created.rollout {
        Some(rollout) => rollout,
        None => {
            let retry = op.stabilize("name", || create.retry());
            retry.every(policy::POLL_INTERVAL).timeout(name_patience).await?
        }
    };
    let watch = policy::watch(&want, &create.service, &rollout);
    watch.started_at(create.request.started_at()).wait(&op, "steady", ecs, |_| true).await?;
    Ok(Service { name: Some(name.clone()), service_name: Some(name), ..want })
}

/// A client whose calls leave time to look for a lost answer. Its retries end before its time-out, which
/// would hide ECS's words.
fn with_short_timeouts(ecs: &Client) -> Client {
    let timeouts = TimeoutConfig::builder().operation_timeout(secs(20)).build();
    let mut config = ecs.config().to_builder().timeout_config(timeouts);
    config.set_retry_config(
        ecs.config().retry_config().map(|it| it.clone().with_max_backoff(secs(2))),
    );
    Client::from_conf(config.build())
}

impl Create<'_> {
    async fn retry(&self) -> Result<Check<Rollout>> {
        let is_outage = |error: &Error| error.is_retryable() && error.retry_period().is_none();
        let bounded = |it: Error| if is_outage(&it) { it.retry_for(LONGEST_OUTAGE) } else { it };
        let made = match self.send().await.map_err(bounded)? {
            Reply::Made(made) => *made,
            Reply::Pending(why) => return Ok(Check::pending(why)),
        };
        let rollout_in = |live: &Live| Rollout::of_create(live, self.request.now()).ok();
        let rollout = match rollout_in(&made) {
            Some(rollout) => Some(rollout),
            None => {
                let is_same =
                    |live: &Live| made.created_at.is_none_or(|at| live.created_at == Some(at));
                self.service
                    .describe(&self.ecs)
                    .await?
                    .filter(is_same)
                    .as_ref()
                    .and_then(rollout_in)
            }
        };
        Ok(rollout
            .map_or_else(|| Check::pending("waiting for ECS to show a deployment"), Check::ready))
    }

    /// For a registry type, which outlasts an outage only by identifying what may not exist. A failed
    /// create's identifier gets deleted, so nothing is sent until ECS has said who has the name.
    async fn send_in_time(&self) -> Result<Reply> {
        let is_free = arn::stated_name(self.want).is_none()
            || match arn::active(&self.ecs, &self.service).await {
                Ok(live) => self.has_made(&live),
                Err(error) if error.is_retryable() => return Err(error),
                Err(error) => error.code() == Code::NotFound,
            };
        if !is_free {
            return self.send().await;
        }
        let left = (self.request.started_at() + IDENTIFY_BY).duration_since(self.request.now());
        // The wait that follows has the retries, and paces them if a crowd is being throttled.
        let once = self.ecs.config().to_builder().retry_config(RetryConfig::disabled());
        let once = Self { ecs: Client::from_conf(once.build()), ..self.clone() };
        match tokio::time::timeout(left.unwrap_or_default(), once.send()).await {
            Ok(Err(error)) if !error.is_retryable() => Err(error),
            Ok(Ok(reply)) => Ok(reply),
            _ => Ok(Reply::Pending("ECS has not made the service yet")),
        }
    }

    /// ECS tells its name clashes apart only by their text.
    async fn send(&self) -> Result<Reply> {
        let error = match self.call().await {
            Ok(live) => return Ok(Reply::Made(Box::new(live))),
            Err(error) => error,
        };
        let said = error.message().to_lowercase();
        let is_taken = said.contains("not idempotent") || said.contains("already exists");
        let is_unclear = matches!(error.code(), Code::ServiceInternalError | Code::NetworkFailure);
        if is_taken || is_unclear {
            let live = match self.service.describe(&self.ecs).await {
                // Until that can be read, the name may have been taken by our own earlier try.
                Err(unread) if is_taken && unread.is_retryable() => return Err(unread),
                read => read.ok().flatten(),
            };
            let is_ours = |live: &Live| self.has_made(live) && live.status() == Some("ACTIVE");
            if let Some(live) = live.filter(is_ours) {
                return Ok(Reply::Made(Box::new(live)));
            }
        }
        if said.contains("still draining") {
            Ok(Reply::Pending("a deleted service of the same name is still draining"))
        } else if is_taken {
            Err(self.taken())
        } else if error.aws_code() == Some("ClusterNotFoundException") {
            let cluster = self.service.cluster();
            Err(explain_refusal(error)
                .context(format_args!("{cluster} was not found"))
                .at("Cluster"))
        } else {
            Err(explain_refusal(error))
        }
    }

    /// Whatever is identified gets deleted if the create fails, so it must be no one else's.
    async fn require_free_name(&self) -> Result<()> {
        match arn::with_second_read(|| arn::active(&self.ecs, &self.service)).await {
            Ok(live) if !self.has_made(&live) => Err(self.taken()),
            Err(error) if error.code() != Code::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    fn has_made(&self, live: &Live) -> bool {
        owner::stamp_on(&self.request, live) == Some(self.request.stamp())
    }

    fn taken(&self) -> Error {
        let (name, cluster) = (self.service.name(), self.service.cluster());
        let why = format!(
            "Service {name} already exists in cluster {cluster}, and was left alone. Choose \
             another ServiceName, or leave it out to have one generated."
        );
        Error::new(Code::AlreadyExists, why)
    }

    async fn call(&self) -> Result<Live> {
        let input = mapping::create_input(self.want)?
            .service_name(self.service.name())
            .set_tags((!self.tags.is_empty()).then(|| tags::to_sdk(&self.tags)))
            .client_token(self.request.token());
        let empty = || Error::new(Code::ServiceInternalError, "CreateService returned no service.");
        input.send_with(&self.ecs).await?.service.ok_or_else(empty)
    }
}
