//! The properties that say how a deployment is judged.

use std::time::Duration;

use stackhand::{Code, Error, Result, mins};
use stackhand_ecs::{Rollout, ServiceRef, Watch, bake_time};

use crate::mapping;
use crate::model::Service;

pub(crate) const POLL_INTERVAL: Duration = Duration::from_secs(5);

fn seconds(value: i64) -> Duration {
    Duration::from_secs(value.unsigned_abs())
}

fn soak(model: &Service) -> Duration {
    model.soak_seconds.map_or(Watch::DEFAULT_SOAK, seconds)
}

/// How long traffic shifts and bakes before a deployment of `model` can end.
fn bake(model: &Service) -> Duration {
    let input = mapping::create_input(model).ok();
    let configuration = input.as_ref().and_then(|it| it.get_deployment_configuration().as_ref());
    configuration.map(bake_time).unwrap_or_default()
}

pub(crate) fn timeout(model: &Service) -> Duration {
    let stated_bake =
        model.deployment_configuration.as_ref().and_then(|it| it.bake_time_in_minutes);
    let bake = || bake(model).max(mins(stated_bake.unwrap_or(0).unsigned_abs()));
    model.stabilization_timeout_seconds.map_or_else(|| Watch::DEFAULT_TIMEOUT + bake(), seconds)
}

/// The time in which a rollback to `model` can pass by its own policy.
pub(crate) fn rollback_timeout(model: &Service) -> Duration {
    timeout(model).max(soak(model).max(bake(model)) + mins(2))
}

/// What a deployment must wait for.
#[derive(Clone, Copy)]
pub(crate) struct Waits {
    pub(crate) soak: bool,
    pub(crate) bake: bool,
}

/// Refuses a wait that cannot end within the timeout, or within the operation's `time_left`.
pub(crate) fn check_times(model: &Service, waits: Waits, time_left: Duration) -> Result<()> {
    let starts_tasks = waits.soak && model.desired_count != Some(0);
    let soak = starts_tasks.then(|| ("SoakSeconds", soak(model)));
    let bake = waits.bake.then(|| ("DeploymentConfiguration/BakeTimeInMinutes", bake(model)));
    let outer = "that CloudFormation leaves this deployment. ServiceTimeout is an hour at most: \
        shorten the wait, or raise ServiceTimeout or use the registry type";
    let limits = [
        (timeout(model), "of StabilizationTimeoutSeconds. Shorten the one or raise the other"),
        (time_left, outer),
    ];
    for (property, wait) in soak.into_iter().chain(bake).filter(|(_, wait)| !wait.is_zero()) {
        if let Some((limit, which)) = limits.iter().find(|(limit, _)| wait >= *limit) {
            let (wait, limit) = (wait.as_secs(), limit.as_secs());
            let why = format!(
                "the deployment must wait {wait} s, which does not fit in the {limit} s {which}. \
                 Nothing was changed."
            );
            return Err(Error::new(Code::InvalidRequest, why).at(property));
        }
    }
    Ok(())
}

pub(crate) fn leaves_failures(model: &Service) -> bool {
    model.on_failure.as_deref() == Some("LEAVE")
}

pub(crate) fn watch(model: &Service, service: &ServiceRef, rollout: &Rollout) -> Watch {
    let mut watch =
        Watch::new(service.clone(), rollout.clone()).timeout(timeout(model)).soak(soak(model));
    if let Some(failures) = model.allowable_startup_failures {
        watch = watch.allowance(u32::try_from(failures).unwrap_or(u32::MAX));
    }
    if model.log_lines > Some(0) {
        watch = watch.keep_log_stream();
    }
    if let Some(timeout) = model.capacity_timeout_seconds {
        watch = watch.capacity_timeout(seconds(timeout));
    }
    watch
}
