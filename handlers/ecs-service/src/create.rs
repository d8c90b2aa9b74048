//! Creates a service and follows its first deployment.
//!
//! A failed create is not rolled back here: CloudFormation deletes it, or keeps it if told to.

use aws_sdk_ecs::Client;
use aws_sdk_ecs::config::timeout::TimeoutConfig;
use aws_sdk_ecs::types::Service as Live;
use serde::{Deserialize, Serialize};
use stackhand::{Check, Code, Error, New, Op, Request, Result, Tags, mins, secs};
use stackhand_ecs::{Rollout, ServiceRef, explain_refusal};

use crate::model::Service;
use crate::policy::Waits;
use crate::{arn, mapping, owner, policy, tags};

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

struct Create<'a> {
    ecs: &'a Client,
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
    let create = Create { ecs, request, want: &want, service, tags };

    let time_left = op.time_left();
    // Without the owner's tag, a service is known by being no younger than its identifier. Only a
    // `Custom::` resource, which has an hour at most, may wait before it has one.
    let identifies_late = !create.tags.contains_key(tags::OWNER_TAG) && time_left <= mins(60);
    let name_patience = policy::timeout(&want).max(mins(4));
    let first_try = || async {
        policy::check_times(&want, Waits { soak: true, bake: false }, time_left)?;
        let live = match create.send().await {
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

impl Create<'_> {
    async fn retry(&self) -> Result<Check<Rollout>> {
        let made = match self.send().await? {
            Reply::Made(made) => *made,
            Reply::Pending(why) => return Ok(Check::pending(why)),
        };
        let rollout_in = |live: &Live| Rollout::of_create(live, self.request.now()).ok();
        let rollout = match rollout_in(&made) {
            Some(rollout) => Some(rollout),
            None => {
                let is_same =
                    |live: &Live| made.created_at.is_none_or(|at| live.created_at == Some(at));
                self.service.describe(self.ecs).await?.filter(is_same).as_ref().and_then(rollout_in)
            }
        };
        Ok(rollout
            .map_or_else(|| Check::pending("waiting for ECS to show a deployment"), Check::ready))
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
            let live = match self.service.describe(self.ecs).await {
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
        match arn::with_second_read(|| arn::active(self.ecs, &self.service)).await {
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
        // A registry type has 48 s to identify, and must be left time to look for a lost answer.
        let timeouts = TimeoutConfig::builder().operation_timeout(secs(20)).build();
        let hasty =
            Client::from_conf(self.ecs.config().to_builder().timeout_config(timeouts).build());
        let empty = || Error::new(Code::ServiceInternalError, "CreateService returned no service.");
        input.send_with(&hasty).await?.service.ok_or_else(empty)
    }
}
