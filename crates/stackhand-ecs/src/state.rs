//! What a watch remembers between polls: a few numbers, whatever the number of tasks or polls.
//!
//! It is stored. A struct that is written as an array is read back by position, so its fields keep their order.

use std::hash::{DefaultHasher, Hash, Hasher};

use aws_sdk_ecs::types::Deployment;
use serde::{Deserialize, Serialize};

pub(crate) const TASKS_PER_CALL: usize = 100;
/// Polls between routine reads of a short list. A loss in the counts is read at once.
const ROUTINE_POLLS: i32 = 3;
/// Failures that stopped this many seconds ago are added up for good. Younger ones are counted
/// afresh each time, so a task that ECS shows late, or two in one second, still count once each.
const SETTLE_SECONDS: u32 = 600;
/// Polls that stay alert after a loss, since the list of stopped tasks may lag behind the counts.
const ALERT_POLLS: u8 = 3;
/// The poll of the first routine read. No task fails much sooner, and short waits need none.
const QUIET_START: i32 = 4;
/// The most calls that may be saved up, or borrowed while alert.
const CREDIT_LIMIT: i32 = 24;

/// What a [`Watch`](crate::Watch) remembers between looks. Begin with its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WatchState {
    #[serde(rename = "t")]
    pub(crate) tally: Tally,
    #[serde(rename = "p")]
    pub(crate) pace: Pace,
    /// The leading cause of failure, in a word or two.
    #[serde(rename = "l", skip_serializing_if = "String::is_empty")]
    pub(crate) label: String,
    /// The second of the rollout since which tasks could not be placed.
    #[serde(rename = "b", skip_serializing_if = "Option::is_none")]
    pub(crate) blocked_since: Option<u32>,
    /// Whether a capacity provider is known to scale for us.
    #[serde(rename = "m", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) managed_scaling: bool,
    /// Milliseconds into the rollout before which the running tasks need no second look.
    #[serde(rename = "s", skip_serializing_if = "Option::is_none")]
    pub(crate) recheck_at: Option<i64>,
    /// Whether that look waits for health checks, and not for the soak.
    #[serde(rename = "h", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) unhealthy: bool,
    /// Whether that look can be spared, as long as no task is lost until then.
    #[serde(rename = "v", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) can_skip_recheck: bool,
    /// The second of the rollout from which tasks that have not started are looked at again.
    #[serde(rename = "k", skip_serializing_if = "is_default")]
    pub(crate) pending_check_at: u32,
    #[serde(rename = "c", skip_serializing_if = "Option::is_none")]
    pub(crate) census: Option<Census>,
    #[serde(rename = "w", skip_serializing_if = "Option::is_none")]
    pub(crate) scan: Option<Scan>,
    /// Whether the stopped tasks take more than one poll to read.
    #[serde(rename = "g", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_long_list: bool,
    /// How many scans must still reach the list's end before a lost task is sure to be counted.
    #[serde(rename = "o", skip_serializing_if = "is_default")]
    pub(crate) scans_remaining: u8,
    /// The id of a failed task in a long list, for a verdict that falls in another part of it.
    #[serde(rename = "e", skip_serializing_if = "Option::is_none")]
    pub(crate) example: Option<String>,
    #[serde(rename = "r", skip_serializing_if = "Option::is_none")]
    pub(crate) rounds: Option<Rounds>,
    /// Whether a later task has failed since the allowance was exceeded. Tasks that are replaced at once
    /// look healthy at every poll.
    #[serde(rename = "x", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_relapsed: bool,
    /// Whether an onlooker may not read the stopped tasks.
    #[serde(rename = "d", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_denied: bool,
    /// The greatest lead over older deployments that an onlooker has seen, and its second.
    #[serde(rename = "a", skip_serializing_if = "Option::is_none")]
    pub(crate) advance: Option<(i32, u32)>,
    /// Since when an onlooker's looks have agreed on a failure.
    #[serde(rename = "f", skip_serializing_if = "Option::is_none")]
    pub(crate) failing_since: Option<i64>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl WatchState {
    /// Takes in a poll's counts, and says whether more tasks are placed than at the last one.
    pub(crate) fn observe(&mut self, ours: &Deployment) -> bool {
        let advanced = self.pace.observe(ours);
        if self.pace.alert == ALERT_POLLS {
            self.forget_census();
            self.request_scan();
        }
        advanced
    }

    pub(crate) fn forget_census(&mut self) {
        (self.census, self.can_skip_recheck) = (None, false);
    }

    /// A scan that is half-way may have passed the task already, so another follows it.
    pub(crate) fn request_scan(&mut self) {
        self.scans_remaining = if self.scan.is_some() { 2 } else { 1 };
    }

    /// Whether the verdict waits for the rest of a list.
    pub(crate) fn is_scanning(&self) -> bool {
        self.census.is_some() || self.scans_remaining > 0
    }
}

/// The extremes of the counted failures, in seconds. A task that is read twice changes none of them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "[u32; 5]")]
pub(crate) struct Rounds {
    pub(crate) first_failure: u32,
    pub(crate) last_failure: u32,
    /// Of a task that went on to fail.
    pub(crate) last_launch: u32,
    /// From launch to failure.
    pub(crate) longest_attempt: u32,
    /// From start to crash.
    pub(crate) longest_run: u32,
}

impl Rounds {
    pub(crate) fn merge(self, other: Self) -> Self {
        Self {
            first_failure: self.first_failure.min(other.first_failure),
            last_failure: self.last_failure.max(other.last_failure),
            last_launch: self.last_launch.max(other.last_launch),
            longest_attempt: self.longest_attempt.max(other.longest_attempt),
            longest_run: self.longest_run.max(other.longest_run),
        }
    }
}

impl From<Rounds> for [u32; 5] {
    fn from(it: Rounds) -> Self {
        [it.first_failure, it.last_failure, it.last_launch, it.longest_attempt, it.longest_run]
    }
}

/// A pass through the running tasks that takes several polls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Census {
    /// The token of the next page.
    #[serde(rename = "n")]
    pub(crate) next: String,
    #[serde(rename = "r")]
    pub(crate) running: usize,
    #[serde(rename = "h")]
    pub(crate) healthy: usize,
    #[serde(rename = "u")]
    pub(crate) unhealthy: usize,
    /// Milliseconds into the rollout.
    #[serde(rename = "s")]
    pub(crate) latest_start: Option<i64>,
}

/// A pass through the stopped tasks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scan {
    /// The token of the next page.
    #[serde(rename = "n")]
    pub(crate) next: String,
    /// The watermark that the tally takes over at the end.
    #[serde(rename = "w")]
    pub(crate) watermark: u32,
    #[serde(rename = "s")]
    pub(crate) settled: u32,
    #[serde(rename = "r")]
    pub(crate) recent: u32,
}

impl Scan {
    pub(crate) fn beginning_at(second: u32) -> Self {
        Self { watermark: second.saturating_sub(SETTLE_SECONDS), ..Self::default() }
    }
}

/// Counts failed tasks although ECS forgets them after an hour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "[u32; 4]")]
pub(crate) struct Tally {
    pub(crate) failed: u32,
    /// The failures that stopped before the watermark.
    settled: u32,
    /// A second of the rollout.
    watermark: u32,
    /// Of the stopped tasks that were last described; an unchanged list needs no describing.
    pub(crate) digest: u32,
}

impl Tally {
    /// Takes the second at which each visible failure stopped, or `None` if it is still stopping.
    pub(crate) fn count(
        &mut self,
        scan: &mut Scan,
        stops: impl Iterator<Item = Option<u32>>,
        is_last_page: bool,
    ) {
        for stop in stops {
            match stop {
                Some(second) if second < self.watermark => {}
                Some(second) if second < scan.watermark => scan.settled += 1,
                _ => scan.recent += 1,
            }
        }
        self.failed = self.failed.max(self.settled + scan.settled + scan.recent);
        if is_last_page {
            self.settled += scan.settled;
            self.watermark = self.watermark.max(scan.watermark);
        }
    }

    /// Never zero, whatever the order, and new every so often so that failures get settled.
    pub(crate) fn digest_of(arns: &[String], now: u32) -> u32 {
        let hash = |arn: &String| {
            let mut hasher = DefaultHasher::new();
            (arn, now / SETTLE_SECONDS).hash(&mut hasher);
            hasher.finish() as u32
        };
        // The top bit keeps the stored length constant.
        arns.iter().map(hash).fold(0, u32::wrapping_add) | 1 << 31
    }
}

impl From<Tally> for [u32; 4] {
    fn from(tally: Tally) -> Self {
        [tally.failed, tally.settled, tally.watermark, tally.digest]
    }
}

/// Decides which polls read the stopped tasks. Earlier deployments may have left pages of them, so
/// routine reads get at most one call a poll; a loss in the deployment's counts gets a read at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "StoredPace")]
pub(crate) struct Pace {
    credit: i32,
    /// The pages that the last listing took, or zero before the first.
    pages: i32,
    pub(crate) alert: u8,
    running: i32,
    placed: i32,
    failed_tasks: i32,
}

type StoredPace = (i32, i32, u8, i32, i32, i32);

impl Pace {
    /// Takes in a poll's counts, and says whether more tasks are placed than at the last one.
    pub(crate) fn observe(&mut self, ours: &Deployment) -> bool {
        let (running, placed) = (ours.running_count(), placed(ours));
        let lost = running < self.running
            || placed < self.placed
            || ours.failed_tasks() > self.failed_tasks;
        let advanced = placed > self.placed;
        self.alert = if lost { ALERT_POLLS } else { self.alert.saturating_sub(1) };
        self.credit = (self.credit + 1).min(CREDIT_LIMIT);
        (self.running, self.placed, self.failed_tasks) = (running, placed, ours.failed_tasks());
        advanced
    }

    /// Whether any poll has got as far as the counts.
    pub(crate) fn has_begun(&self) -> bool {
        *self != Self::default()
    }

    pub(crate) fn wants_read(&self) -> bool {
        let price = if self.pages == 0 { QUIET_START } else { self.pages.max(ROUTINE_POLLS) };
        self.credit >= price || (self.alert > 0 && self.credit > -self.debt_limit())
    }

    /// One routine read of a long list must not use up what an alert may borrow.
    fn debt_limit(&self) -> i32 {
        self.pages.saturating_mul(2).saturating_add(CREDIT_LIMIT)
    }

    pub(crate) fn listed(&mut self, tasks: usize) {
        self.pages = pages(tasks);
        self.spend(self.pages.max(ROUTINE_POLLS));
    }

    pub(crate) fn described(&mut self, tasks: usize) {
        self.spend(if tasks == 0 { 0 } else { pages(tasks) });
    }

    fn spend(&mut self, calls: i32) {
        self.credit = self.credit.saturating_sub(calls).max(self.debt_limit().saturating_mul(-2));
    }
}

pub(crate) fn placed(deployment: &Deployment) -> i32 {
    deployment.running_count().saturating_add(deployment.pending_count())
}

fn pages(tasks: usize) -> i32 {
    i32::try_from(tasks.div_ceil(TASKS_PER_CALL)).unwrap_or(i32::MAX).max(1)
}

impl From<Pace> for StoredPace {
    fn from(pace: Pace) -> Self {
        (pace.credit, pace.pages, pace.alert, pace.running, pace.placed, pace.failed_tasks)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::literal::deployment;

    #[test]
    fn each_failure_counts_once_although_shown_late_and_forgotten_after_an_hour() {
        // Two failures every 97 s for three hours; every other pair shows up two minutes late.
        let stops: Vec<u32> = (0..110).flat_map(|n| [n * 97, n * 97]).collect();
        let mut tally = Tally::default();
        for now in (0..16_000).step_by(35) {
            let visible = |stop: &&u32| (**stop + *stop % 2 * 120..**stop + 3600).contains(&now);
            tally.count(
                &mut Scan::beginning_at(now),
                stops.iter().filter(visible).map(|stop| Some(*stop)),
                true,
            );
        }
        assert_eq!((tally.failed, tally.settled), (220, 220));
    }

    #[test]
    fn a_task_that_is_slow_to_stop_counts_once() {
        let mut tally = Tally::default();
        for (stop, now) in [(None, 10), (None, 900), (Some(950), 960), (Some(950), 2000)] {
            tally.count(&mut Scan::beginning_at(now), [stop].into_iter(), true);
            assert_eq!(tally.failed, 1);
        }
    }

    #[test]
    fn the_digest_ignores_order_and_expires() {
        let digest = |arns: [&str; 2], now| Tally::digest_of(&arns.map(String::from), now);
        assert_eq!(digest(["a", "b"], 0), digest(["b", "a"], 599));
        assert_ne!(digest(["a", "b"], 0), digest(["a", "c"], 0));
        assert_ne!(digest(["a", "b"], 0), digest(["a", "b"], 600));
    }

    #[test]
    fn long_lists_are_read_seldom_until_a_task_is_lost() {
        let (mut pace, mut reads) = (Pace::default(), 0);
        for _ in 0..50 {
            pace.observe(&deployment().build());
            if pace.wants_read() {
                pace.listed(500);
                reads += 1;
            }
        }
        assert_eq!(reads, 10);
        pace.listed(500);
        pace.observe(&deployment().running_count(1).pending_count(1).build());
        assert!(pace.wants_read());
    }

    #[test]
    fn a_loss_is_read_at_once_even_after_a_very_costly_read() {
        let mut pace = Pace::default();
        pace.observe(&deployment().build());
        pace.listed(5000);
        pace.described(5000);
        pace.observe(&deployment().running_count(0).build());
        assert!(pace.wants_read());
    }

    #[test]
    fn the_stored_form_stays_readable() {
        let stored = r#"{"t":[3,1,20,9],"p":[-1,1,2,1,2,0],"l":"exit 1","b":5,"m":true,"s":50000}"#;
        let progress: WatchState = serde_json::from_str(stored).unwrap();
        assert_eq!(
            (progress.tally.failed, progress.pace.alert, progress.blocked_since),
            (3, 2, Some(5))
        );
        assert_eq!(serde_json::to_string(&progress).unwrap(), stored);

        let stored = r#"{"t":[3,0,0,9],"p":[-1,1,2,1,2,0],"r":[28,61,33,29,8]}"#;
        let progress: WatchState = serde_json::from_str(stored).unwrap();
        assert_eq!(progress.rounds.map(|it| (it.last_launch, it.longest_run)), Some((33, 8)));
        assert_eq!(serde_json::to_string(&progress).unwrap(), stored);
    }
}
