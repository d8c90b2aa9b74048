//! Which deployment is ours, and where it stands in a view of the service that may be stale.

use std::time::SystemTime;

use aws_sdk_ecs::types::{Deployment, Service};
use serde::{Deserialize, Serialize};
use stackhand::{Code, Error, Result};

use crate::time::{Millis, SECOND, duration, millis, stamp};

/// How long ECS may take to show a deployment that it has accepted.
const UNLISTED_FOR: Millis = 300 * SECOND;
/// How long a change with no deployment of its own may stay unseen. Shorter, because autoscaling
/// can overwrite a count before any read shows it.
const UNSEEN_FOR: Millis = 60 * SECOND;
/// Timestamps this close may lie either way round.
pub(crate) const CLOCK_SLACK: Millis = 2 * SECOND;

/// The deployment that an operation answers for, and since when. Stored, it takes about 50 bytes.
///
/// ```
/// use std::time::SystemTime;
/// use aws_sdk_ecs::types::{Deployment, Service};
/// use stackhand_ecs::{Rollout, Standing};
///
/// let primary = Deployment::builder().id("ecs-svc/2").status("PRIMARY").build();
/// let answer = Service::builder().status("ACTIVE").deployments(primary).build();
/// let now = SystemTime::now();
///
/// let rollout = Rollout::of_update(&answer, "ecs-svc/1", now)?;
/// assert!(rollout.is_new());
/// assert_eq!(rollout.standing(Some(&answer), now, |_| true), Standing::Primary);
/// # Ok::<(), stackhand::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "(String, Millis, Origin)")]
pub struct Rollout {
    // Stored as an array, so these keep their order.
    pub(crate) id: String,
    pub(crate) since: Millis,
    origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Origin {
    #[serde(rename = "c")]
    Created,
    #[serde(rename = "u")]
    Updated,
    #[serde(rename = "j")]
    Joined,
}

/// Where a [`Rollout`] stands in one view of its service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Standing {
    /// It is the primary deployment.
    Primary,
    /// The view is from before the rollout. Look again.
    Stale,
    /// An earlier deployment is primary again: ECS is rolling back, or has done so.
    Reverted,
    /// A later deployment took its place.
    Superseded,
    /// The service is deleted.
    Deleted,
}

impl Rollout {
    /// The first deployment, from the service in CreateService's answer.
    pub fn of_create(answer: &Service, now: SystemTime) -> Result<Self> {
        Self::following(answer, Origin::Created, now)
    }

    /// The deployment in UpdateService's answer. `former` is the id that was primary before: if it
    /// still is, the update started none and joins that one.
    pub fn of_update(answer: &Service, former: &str, now: SystemTime) -> Result<Self> {
        let unchanged = primary(answer).and_then(Deployment::id) == Some(former);
        Self::following(answer, if unchanged { Origin::Joined } else { Origin::Updated }, now)
    }

    /// The deployment that is primary already. Its failures up to `now` do not count.
    pub fn joining(service: &Service, now: SystemTime) -> Result<Self> {
        Self::following(service, Origin::Joined, now)
    }

    pub(crate) fn found(id: String, since: Millis) -> Self {
        Self { id, since, origin: Origin::Updated }
    }

    fn following(service: &Service, origin: Origin, now: SystemTime) -> Result<Self> {
        let Some((id, deployment)) = primary(service).and_then(|d| Some((d.id()?, d))) else {
            return Err(Error::new(
                Code::InvalidRequest,
                "The service has no primary deployment to follow: its deployment controller is not ECS.",
            ));
        };
        let created = stamp(deployment.created_at()).filter(|_| origin != Origin::Joined);
        Ok(Self { id: id.to_owned(), since: created.unwrap_or(millis(now)), origin })
    }

    /// The deployment's id, such as `ecs-svc/1234567890123456789`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether this operation started the deployment.
    pub fn is_new(&self) -> bool {
        self.origin != Origin::Joined
    }

    /// Judges a view of the service; `None` is a service that ECS reports missing.
    ///
    /// A change that starts no deployment leaves no id to look for, so `shows_change` must say
    /// whether a view is from after it. It is asked for a minute at most.
    pub fn standing(
        &self,
        service: Option<&Service>,
        now: SystemTime,
        shows_change: impl FnOnce(&Service) -> bool,
    ) -> Standing {
        let age = millis(now) - self.since;
        let Some(service) = service.filter(|service| service.status() == Some("ACTIVE")) else {
            // A reused name shows its deleted predecessor for a while.
            let is_ours =
                service.is_some_and(|s| stamp(s.created_at()) >= Some(self.since - CLOCK_SLACK));
            let too_early = self.origin == Origin::Created && !is_ours && age < UNLISTED_FOR;
            return if too_early { Standing::Stale } else { Standing::Deleted };
        };
        let ours = self.find(service);
        if ours.is_some_and(is_primary) {
            let unseen = !self.is_new() && age < UNSEEN_FOR && !shows_change(service);
            return if unseen { Standing::Stale } else { Standing::Primary };
        }
        let other = primary(service).and_then(|other| stamp(other.created_at()));
        let shown_beside_ours = self.is_new() && ours.is_some();
        let later = if shown_beside_ours { self.since } else { self.since + CLOCK_SLACK };
        if other > Some(later) {
            Standing::Superseded
        } else if shown_beside_ours || age >= UNLISTED_FOR || self.has_later_news(service) {
            Standing::Reverted
        } else {
            Standing::Stale
        }
    }

    /// Like [`standing`](Self::standing), for a watch. Only a change that `was_seen` in an earlier
    /// view is known to have been overwritten. Any other is late, for as long as nothing rules that out.
    pub(crate) fn standing_at(
        &self,
        service: Option<&Service>,
        now: Millis,
        shows_change: bool,
        was_seen: bool,
    ) -> Standing {
        let is_shown = self.is_new() || shows_change;
        let may_predate =
            |service| now - self.since < UNLISTED_FOR && !self.has_later_news(service);
        match self.standing(service, SystemTime::UNIX_EPOCH + duration(now), |_| is_shown) {
            Standing::Primary if !is_shown && !was_seen && service.is_some_and(may_predate) => {
                Standing::Stale
            }
            standing => standing,
        }
    }

    pub(crate) fn find<'a>(&self, service: &'a Service) -> Option<&'a Deployment> {
        service.deployments().iter().find(|deployment| deployment.id() == Some(&self.id))
    }

    fn has_later_news(&self, service: &Service) -> bool {
        let events = service.events().iter().map(|event| event.created_at());
        events.filter_map(stamp).any(|at| at > self.since + CLOCK_SLACK)
    }
}

/// The deployment that the service is rolling out, or has settled on.
pub fn primary(service: &Service) -> Option<&Deployment> {
    service.deployments().iter().find(|deployment| is_primary(deployment))
}

fn is_primary(deployment: &Deployment) -> bool {
    deployment.status() == Some("PRIMARY")
}

impl From<Rollout> for (String, Millis, Origin) {
    fn from(rollout: Rollout) -> Self {
        (rollout.id, rollout.since, rollout.origin)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::literal::{clock, date, deployment, event, service};

    /// A view with these deployments, as id and second of creation. The first is primary.
    fn view(deployments: &[(&str, i64)]) -> Service {
        let listed = deployments.iter().enumerate().map(|(index, (id, second))| {
            let status = if index == 0 { "PRIMARY" } else { "ACTIVE" };
            deployment().id(*id).status(status).created_at(date(*second)).build()
        });
        service().set_deployments(Some(listed.collect())).build()
    }

    fn update() -> Rollout {
        Rollout::of_update(&view(&[("ours", 100), ("old", 0)]), "old", clock(100)).unwrap()
    }

    fn standing(rollout: &Rollout, service: &Service, second: i64) -> Standing {
        rollout.standing(Some(service), clock(second), |_| true)
    }

    #[test]
    fn an_update_tells_a_stale_view_from_a_rollback_and_from_a_later_deployment() {
        let ours = update();
        assert_eq!(standing(&ours, &view(&[("ours", 100), ("old", 0)]), 105), Standing::Primary);
        assert_eq!(standing(&ours, &view(&[("old", 0)]), 105), Standing::Stale);
        assert_eq!(standing(&ours, &view(&[("old", 0)]), 400), Standing::Reverted);
        assert_eq!(standing(&ours, &view(&[("old", 0), ("ours", 100)]), 105), Standing::Reverted);
        assert_eq!(
            standing(&ours, &view(&[("new", 101), ("ours", 100)]), 105),
            Standing::Superseded
        );
        assert_eq!(standing(&ours, &view(&[("new", 130)]), 200), Standing::Superseded);
        assert_eq!(ours.standing(None, clock(101), |_| true), Standing::Deleted);
    }

    #[test]
    fn a_later_event_proves_that_a_view_is_not_stale() {
        let mut finished = view(&[("old", 0)]);
        finished.events = Some(vec![event(150, "has reached a steady state.")]);
        assert_eq!(standing(&update(), &finished, 160), Standing::Reverted);
    }

    #[test]
    fn a_new_service_may_be_missing_or_show_its_predecessor_for_a_while() {
        let ours = Rollout::of_create(&view(&[("ours", 100)]), clock(100)).unwrap();
        let gone = |created| service().status("INACTIVE").created_at(date(created)).build();
        assert_eq!(ours.standing(None, clock(130), |_| true), Standing::Stale);
        assert_eq!(ours.standing(None, clock(400), |_| true), Standing::Deleted);
        assert_eq!(standing(&ours, &gone(0), 105), Standing::Stale);
        assert_eq!(standing(&ours, &gone(100), 105), Standing::Deleted);
    }

    #[test]
    fn a_change_without_a_deployment_is_awaited_for_a_minute() {
        let same = view(&[("old", 0)]);
        let ours = Rollout::of_update(&same, "old", clock(100)).unwrap();
        assert!(!ours.is_new());
        assert_eq!(ours.standing(Some(&same), clock(159), |_| false), Standing::Stale);
        assert_eq!(ours.standing(Some(&same), clock(160), |_| false), Standing::Primary);
    }

    #[test]
    fn a_rollback_is_not_superseded_by_a_stale_view_of_what_it_undoes() {
        let back = Rollout::joining(&view(&[("old", 0), ("bad", 100)]), clock(200)).unwrap();
        assert_eq!(standing(&back, &view(&[("bad", 100), ("old", 0)]), 205), Standing::Stale);
    }

    #[test]
    fn the_stored_form_stays_readable() {
        let stored = r#"["ours",1700000100000,"u"]"#;
        assert_eq!(serde_json::to_string(&update()).unwrap(), stored);
        assert_eq!(serde_json::from_str::<Rollout>(stored).unwrap(), update());
    }
}
