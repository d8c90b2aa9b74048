//! How soon a bad update of a plain `AWS::ECS::Service` is stopped, and whether a good one is spared.

use std::iter::repeat_n;
use std::time::Duration;

use aws_sdk_ecs::Client;
use serde_json::{Value, json};
use stackhand::mins;
use stackhand_sim::{Ecs, Fate, Placement};
use stackhand_wait::{Verdict, Wait};
use tokio::time::sleep;

use crate::Result;
use crate::plain_stack::{PlainStack, STACK};
use crate::report::{self, median};
use crate::service::{self, REVISION, SHIFTS, account, definition};

/// The numbers of tasks. A cell has a figure for each.
const SIZES: [u8; 3] = [1, 2, 10];
/// How long each gets.
const PATIENCE: Duration = mins(30);

struct Update {
    name: &'static str,
    tasks: u8,
    is_good: bool,
    fates: Vec<Fate>,
    /// How long its tasks find no room.
    shortage: Duration,
}

fn updates(tasks: u8) -> Vec<Update> {
    let bad = |name, fate| Update {
        name,
        tasks,
        is_good: false,
        fates: vec![fate],
        shortage: Duration::ZERO,
    };
    let good = |name, first_round: Fate| Update {
        is_good: true,
        fates: repeat_n(first_round, tasks.into()).chain([Fate::healthy()]).collect(),
        ..bad(name, Fate::healthy())
    };
    vec![
        bad("Missing image", Fate::image_missing()),
        bad("Denied secret", Fate::secret_denied()),
        bad("Unreachable secret", Fate::secret_unreachable()),
        bad("Crash loop", Fate::crash()),
        bad("Late crash loop", Fate::late_crash()),
        bad("Unhealthy container", Fate::container_unhealthy()),
        bad("Unhealthy target", Fate::target_unhealthy(80)),
        good("Healthy", Fate::healthy()),
        good("One round crashes", Fate::crash()),
        good("One round is denied a secret", Fate::secret_denied()),
        good("One round is unhealthy", Fate::container_unhealthy()),
        good("One round loses Spot capacity", Fate::spot()),
        Update { shortage: mins(3), ..good("Room comes after 3 min", Fate::healthy()) },
    ]
}

pub(crate) async fn measure() -> Result<()> {
    let heads = [
        "Update",
        "Right verdict",
        "`stackhand wait --cancel`",
        "Default breaker",
        "Tuned breaker",
    ];
    report::heads(&heads);
    let by_size = SIZES.map(updates);
    for (index, first) in by_size[0].iter().enumerate() {
        let mut times = Vec::new();
        for updates in &by_size {
            times.push(updates[index].times().await?);
        }
        let figure =
            |after: f64| if after.is_finite() { format!("{after:.0}") } else { "never".into() };
        let cell =
            |judge: usize| Vec::from_iter(times.iter().map(|it| figure(it[judge]))).join(" / ");
        let right = if first.is_good { "success" } else { "failure" };
        report::row(first.name, &[right.to_owned(), cell(0), cell(1), cell(2)]);
    }
    Ok(())
}

/// Times are seconds from the start of the update, and infinite for what never happens.
impl Update {
    /// To a verdict of failure by a wait, by the default breaker and by the tuned one.
    async fn times(&self) -> Result<[f64; 3]> {
        let mut ours = Vec::new();
        for shift in SHIFTS {
            ours.push(self.failed_after(shift).await?);
        }
        // A median would hide one wrong failure of a good update.
        let ours = if self.is_good {
            ours.into_iter().fold(f64::INFINITY, f64::min)
        } else {
            median(ours)
        };
        let default = json!({"Enable": true, "Rollback": true, "ResetOnHealthyTask": true});
        let mut tuned = json!({"Enable": true, "Rollback": true, "ResetOnHealthyTask": false});
        tuned["ThresholdConfiguration"] = json!({"Type": "COUNT", "Value": 1});
        Ok([ours, self.rolled_back_after(default).await?, self.rolled_back_after(tuned).await?])
    }

    /// By a wait whose polls begin `shift` late. It cancels, unless the stack is complete by then.
    async fn failed_after(&self, shift: Duration) -> Result<f64> {
        let (ecs, began) = self.begin(&json!({})).await?;
        let stack = PlainStack::updating(&ecs);
        sleep(shift).await;
        let wait = Wait::latest(STACK).cancel_on_failure().timeout(PATIENCE);
        let outcome = Box::pin(wait.follow(&stack.config(), |_| {})).await?;
        let failed_at = (outcome.verdict() == Verdict::Failed).then(|| ecs.elapsed());
        Ok(seconds(began, stack.cancelled_at.get().copied().or(failed_at)))
    }

    async fn rolled_back_after(&self, breaker: Value) -> Result<f64> {
        let (ecs, began) = self.begin(&json!({"DeploymentCircuitBreaker": breaker})).await?;
        sleep(PATIENCE).await;
        Ok(seconds(began, ecs.rollbacks().first().copied()))
    }

    async fn begin(&self, configuration: &Value) -> Result<(Ecs, Duration)> {
        let ecs = account();
        let client = Client::new(&ecs.config());
        service::create(&client, 1, self.tasks.into(), configuration).await?;
        sleep(mins(2)).await;

        let began = ecs.elapsed();
        ecs.script(&definition(REVISION), self.fates.clone());
        ecs.block_placement(Placement::insufficient_memory().until(began + self.shortage));
        service::update(&client, REVISION).await?;
        Ok((ecs, began))
    }
}

fn seconds(began: Duration, at: Option<Duration>) -> f64 {
    at.map_or(f64::INFINITY, |at| (at - began).as_secs_f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_wait_fails_each_bad_update_of_a_plain_service_and_no_good_one() {
        for update in updates(2) {
            let [ours, breaker, _] = update.times().await.unwrap();
            // The breaker acts at once, and a wait at its next poll.
            let limit = if breaker.is_finite() { breaker + 6.0 } else { 306.0 };
            let is_right =
                if update.is_good { ours.is_infinite() } else { ours.round() <= limit.round() };
            assert!(is_right, "{}: {ours} s, and the breaker {breaker} s", update.name);
        }
    }
}
