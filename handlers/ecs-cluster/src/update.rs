//! Update: send what the template changed, and leave alone what it never mentioned.

use crate::mapping::{Spec, connect_defaults, unless_empty};
use crate::{live, model, owner, settle, tags};
use aws_sdk_ecs::Client;
use aws_sdk_ecs::types::{Cluster, ClusterConfiguration, ClusterSetting};
use serde::{Deserialize, Serialize};
use stackhand::{Check, Code, Error, Op, Request, Result, STALE_FOR, TagDiff, mins};
use stackhand_ecs::explain_refusal;
use std::time::{Duration, SystemTime};

/// How long reads may go on showing another namespace. Someone else may have set it since.
const NAMESPACE_PATIENCE: Duration = mins(2);

/// The cluster's ARN. It is stored, and revision 1 stored only the bare form.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Found {
    AsWanted(String),
    Differs { arn: String },
}

pub(crate) async fn run(
    ecs: &Client,
    op: Op,
    previous: &model::Cluster,
    want: model::Cluster,
) -> Result<model::Cluster> {
    let (request, name) = (op.request(), op.id().to_owned());
    // Old properties that cannot be mapped were refused before any call.
    let change = Change { old: Spec::of(previous).unwrap_or_default(), new: Spec::of(&want)? };
    let old_tags = tags::RULES.merged(request.previous_stack_tags(), tags::stated(previous));
    let tag_diff = TagDiff::between(&old_tags, &tags::wanted(request.stack_tags(), &want)?);

    let find = || async {
        let cluster = owner::require_ours(ecs, &request, &name).await?;
        let differs = change.is_due(&cluster) || tags::are_due(&cluster, &tag_diff);
        let arn = live::arn(cluster)?;
        Ok(if differs && op.revision() >= 2 {
            Found::Differs { arn }
        } else {
            Found::AsWanted(arn)
        })
    };
    let found = op.checkpoint("find", find).await;
    // A refused table or rule stops an update at its first call, so one must precede any change, and
    // the rollback of that update must make none. What seems live is still sent: the read may be stale.
    let arn = match owner::confirm(&op, found, find, || async { STALE_FOR }).await? {
        Found::AsWanted(arn) => arn,
        Found::Differs { arn } => op.call("begin", |_| async { Ok(()) }).await.map(|()| arn)?,
    };
    let mut namespace = None;
    if change.configures() {
        let configure =
            op.stabilize("configure", || when_idle(change.configure(ecs, &request, &name)));
        namespace = configure.timeout(mins(15)).await?;
    }
    if change.attaches() {
        op.stabilize("attach", || when_idle(change.attach(ecs, &name))).timeout(mins(15)).await?;
    }
    if !tag_diff.is_empty() {
        op.checkpoint("tag", || tags::apply(ecs, &arn, &tag_diff)).await?;
    }
    let attached = change.attaches() || change.old.namespace != change.new.namespace;
    let is_current = |cluster: &Cluster| {
        let shows_namespace = namespace.as_ref().is_none_or(|(namespace, set_at)| {
            namespace_of(cluster) == namespace || request.now() >= *set_at + NAMESPACE_PATIENCE
        });
        change.shows_in(cluster) && shows_namespace
    };
    settle::wait(ecs, &op, attached, is_current).await?;
    Ok(model::Cluster { arn: Some(arn), ..want })
}

/// Makes a change, or asks for another try if the cluster is busy with an earlier one.
async fn when_idle<T>(change: impl Future<Output = Result<T>>) -> Result<Check<T>> {
    match change.await {
        Err(error) if error.aws_code() == Some("UpdateInProgressException") => {
            Ok(Check::pending("the cluster is busy with an earlier change"))
        }
        done => done.map(Check::ready).map_err(explain_refusal),
    }
}

fn namespace_of(cluster: &Cluster) -> &str {
    cluster.service_connect_defaults().and_then(|it| it.namespace()).unwrap_or_default()
}

struct Change {
    old: Spec,
    new: Spec,
}

impl Change {
    fn configures(&self) -> bool {
        let Self { old, new } = self;
        old.settings != new.settings
            || old.configuration != new.configuration
            || old.namespace != new.namespace
    }

    fn attaches(&self) -> bool {
        self.old.providers != self.new.providers || self.old.strategy != self.new.strategy
    }

    /// Whether the cluster is known to lack some of this change.
    fn is_due(&self, cluster: &Cluster) -> bool {
        let Self { old, new } = self;
        let live = cluster.settings();
        let lacks_setting = new.settings.iter().any(|it| !live.contains(it))
            || self.removed_settings().any(|removed| {
                live.iter().any(|it| it.name == removed.name && it.value() != Some("disabled"))
            });
        let empty = ClusterConfiguration::builder().build();
        let lacks_configuration = cluster.configuration().unwrap_or(&empty)
            != new.configuration.as_ref().unwrap_or(&empty);
        let lacks_namespace = match (new.namespace.as_deref(), namespace_of(cluster)) {
            // ECS shows an ARN, which says nothing of a name.
            (Some(name), live) if !name.starts_with("arn:") && live.starts_with("arn:") => false,
            (wanted, live) => wanted.unwrap_or_default() != live,
        };
        (old.settings != new.settings && lacks_setting)
            || (old.configuration != new.configuration && lacks_configuration)
            || (old.namespace != new.namespace && lacks_namespace)
            || !self.shows_in(cluster)
    }

    fn removed_settings(&self) -> impl Iterator<Item = &ClusterSetting> {
        let Self { old, new } = self;
        old.settings.iter().filter(|it| new.settings.iter().all(|kept| kept.name != it.name))
    }

    fn detaches(&self, provider: &String) -> bool {
        self.old.providers.contains(provider) && !self.new.providers.contains(provider)
    }

    /// ECS keeps what a request leaves out, so whatever was removed is reset by name. Returns a
    /// new namespace as ECS spells it, and when it was set.
    async fn configure(
        &self,
        ecs: &Client,
        request: &Request,
        name: &str,
    ) -> Result<Option<(String, SystemTime)>> {
        let Self { old, new } = self;
        let disabled = self.removed_settings().map(|it| {
            ClusterSetting::builder().set_name(it.name.clone()).value("disabled").build()
        });
        let emptied = old.configuration.as_ref().map(|_| ClusterConfiguration::builder().build());
        let namespace =
            (old.namespace != new.namespace).then(|| new.namespace.as_deref().unwrap_or(""));
        let answer = ecs
            .update_cluster()
            .cluster(name)
            .set_settings(unless_empty(new.settings.iter().cloned().chain(disabled).collect()))
            .set_configuration(new.configuration.clone().or(emptied))
            .set_service_connect_defaults(connect_defaults(namespace)?)
            .send()
            .await?;
        let updated = answer.cluster.filter(|_| namespace.is_some());
        Ok(updated.map(|cluster| (namespace_of(&cluster).to_owned(), request.now())))
    }

    /// The call replaces both lists, so it must carry what was attached by other means, such as a
    /// Managed Instances provider that attached itself.
    async fn attach(&self, ecs: &Client, name: &str) -> Result<()> {
        let Self { old, new } = self;
        // It was there a moment ago, so a read that misses it is tried again.
        let cluster = live::require(ecs, name).await;
        let cluster = cluster.map_err(|error| match error.code() {
            Code::NotFound => error.with_code(Code::ServiceInternalError),
            _ => error,
        })?;
        let not_ours = |it: &&String| !old.providers.contains(it) && !new.providers.contains(it);
        let others = cluster.capacity_providers().iter().filter(not_ours);
        let mut strategy = new.strategy.clone();
        if old.strategy.is_empty() && new.strategy.is_empty() {
            let theirs = cluster.default_capacity_provider_strategy().iter();
            strategy.extend(theirs.filter(|item| !self.detaches(&item.capacity_provider)).cloned());
        }
        let put = ecs
            .put_cluster_capacity_providers()
            .cluster(name)
            .set_capacity_providers(Some(new.providers.iter().chain(others).cloned().collect()))
            .set_default_capacity_provider_strategy(Some(strategy));
        put.send().await.map_err(|error| Error::from(error).at("CapacityProviders"))?;
        Ok(())
    }

    /// Whether a read is recent enough for its attachments to be the ones that this change made.
    fn shows_in(&self, cluster: &Cluster) -> bool {
        let Self { old, new } = self;
        let (providers, strategy) =
            (cluster.capacity_providers(), cluster.default_capacity_provider_strategy());
        let has_providers = new.providers.iter().all(|it| providers.contains(it))
            && !providers.iter().any(|it| self.detaches(it));
        let has_strategy = strategy.len() == new.strategy.len()
            && new.strategy.iter().all(|it| strategy.contains(it));
        (old.providers == new.providers || has_providers)
            && (old.strategy == new.strategy || has_strategy)
    }
}
