//! Many services at once, in one account whose request rates and rules are limited.

use std::time::Duration;

use aws_sdk_ecs::Client;
use ecs_service::EcsService;
use futures_util::future::join_all;
use stackhand::{mins, secs};
use stackhand_sim::{Call, Ecs, Quirk};
use stackhand_test::platform::Quota;
use stackhand_test::{Outcome, Protocol, Stack};
use tokio::time::{Instant, interval_at, sleep};

use crate::Result;
use crate::report::{Part, Row, largest, median};
use crate::service::{CLUSTER, account, properties, succeeded};

const SERVICES: usize = 200;
/// EventBridge's default quota in an account.
const RULES: usize = 300;
/// EventBridge's limit on the calls that manage rules, which cannot be raised.
const RULE_CALLS_A_SECOND: u32 = 50;
/// The service that another caller keeps asking about.
const NEIGHBOUR: &str = "neighbour";
const HEADS: &[&str] = &[
    "200 at once",
    "Protocol",
    "Succeeded",
    "Alone, s",
    "Median, s",
    "Slowest, s",
    "ECS calls",
    "Throttled",
    "EventBridge calls",
    "Neighbour's calls that succeed",
];

/// One operation on every service, all begun at the same moment.
struct Wave {
    outcomes: Vec<Outcome>,
    /// The handlers' requests to ECS, with each retry.
    calls: Vec<Call>,
    /// Whether each of the neighbour's calls succeeded, after its retries.
    neighbour: Vec<bool>,
}

pub(crate) async fn measure() -> Result<Part> {
    let (mut details, mut crowds) = (Vec::new(), Vec::new());
    for protocol in Protocol::all() {
        let (alone, crowd) = (lifecycle(protocol, 1).await?, lifecycle(protocol, SERVICES).await?);
        for ((name, alone), wave) in ["Create", "Update"].into_iter().zip(alone).zip(crowd) {
            // Each call beyond those of a service alone is a retry, or a further wake-up's.
            if alone.rule_calls() > 0 && wave.rule_calls() <= SERVICES * alone.rule_calls() {
                return Err("EventBridge's rate limit was never reached".into());
            }
            let alone = succeeded(alone.outcomes.into_iter().next().ok_or("no outcome")?)?;
            let alone = alone.elapsed().as_secs_f64();
            if wave.throttled() == 0 {
                return Err("the rate limits were never reached".into());
            }
            details.push(vec![
                name.to_owned(),
                format!("{protocol:?}"),
                wave.outcomes.iter().filter(|it| it.succeeded()).count().to_string(),
                format!("{alone:.0}"),
                format!("{:.0}", median(wave.seconds())),
                format!("{:.0}", largest(wave.seconds())),
                wave.calls.len().to_string(),
                format!("{} ({:.0}%)", wave.throttled(), wave.throttled_percent()),
                wave.rule_calls().to_string(),
                format!("{} of {}", wave.neighbour_successes(), wave.neighbour.len()),
            ]);
            crowds.push((wave, alone));
        }
    }
    Ok(Part { rows: rows(&crowds), heads: HEADS, details })
}

/// Each row gives the worst of the waves, which come with the seconds that one service takes alone.
fn rows(crowds: &[(Wave, f64)]) -> Vec<Row> {
    let waves = || crowds.iter().map(|(wave, _)| wave);
    let failures: Vec<_> =
        waves().flat_map(|wave| &wave.outcomes).filter(|it| !it.succeeded()).collect();
    let throttled = largest(waves().map(Wave::throttled_percent));
    let slowest = largest(crowds.iter().map(|(wave, alone)| largest(wave.seconds()) / alone));
    let answered = waves().map(|it| percent(it.neighbour_successes(), it.neighbour.len()));
    let answered = answered.fold(f64::NAN, f64::min);
    let row = |measure, result, target, met| Row { measure, result, target, met: Some(met) };
    let verdicts = match failures.first() {
        None => "all succeed, on both protocols".to_owned(),
        Some(first) => format!("{} do not: {first}", failures.len()),
    };
    vec![
        row("200 services at once", verdicts, "all succeed", failures.is_empty()),
        row("Their throttled requests", format!("{throttled:.1}%"), "20%", throttled <= 20.0),
        row(
            "The slowest of them",
            format!("{slowest:.1} times one alone"),
            "3 times",
            slowest <= 3.0,
        ),
        row("Another caller meanwhile", format!("{answered:.1}% succeed"), "99%", answered >= 99.0),
    ]
}

fn percent(part: usize, whole: usize) -> f64 {
    100.0 * part as f64 / whole as f64
}

/// Creates the services, and then updates them.
async fn lifecycle(protocol: Protocol, services: usize) -> Result<[Wave; 2]> {
    let ecs = account().with(Quirk::RateLimits);
    let quota = Quota::new(RULES, RULE_CALLS_A_SECOND);
    let stack = |number| {
        let stack = Stack::new(protocol, EcsService::new, &ecs.config());
        stack.named("crowd", &format!("Web{number}")).quota(quota.clone())
    };
    let (stacks, created) = Wave::run(&ecs, (0..services).map(stack).collect(), 1).await?;
    // The limits' buckets fill up again.
    sleep(mins(1)).await;
    let (_, updated) = Wave::run(&ecs, stacks, 2).await?;
    if ecs.deployments() > 2 * services {
        return Err(format!("{services} services took {} deployments", ecs.deployments()).into());
    }
    Ok([created, updated])
}

impl Wave {
    async fn run(ecs: &Ecs, stacks: Vec<Stack>, revision: u32) -> Result<(Vec<Stack>, Self)> {
        let earlier = ecs.calls().len();
        let deploy = |(number, mut stack): (usize, Stack)| {
            let mut properties = properties(revision, 2);
            properties["ServiceName"] = format!("web-{number}").into();
            // Tasks of their own, so that only the one that is due gets polled.
            tokio::spawn(async move {
                let outcome = match revision {
                    1 => stack.create(properties).await,
                    _ => stack.update(properties).await,
                };
                (stack, outcome)
            })
        };
        let mut deployments = join_all(stacks.into_iter().enumerate().map(deploy));

        // With the SDK's default retries, and each call on time whatever became of the last.
        let ask =
            Client::new(&ecs.config()).describe_services().cluster(CLUSTER).services(NEIGHBOUR);
        let mut seconds = interval_at(Instant::now() + Duration::from_millis(500), secs(1));
        let mut asked = Vec::new();
        let ended = loop {
            tokio::select! {
                biased;
                ended = &mut deployments => break ended,
                _ = seconds.tick() => asked.push(tokio::spawn(Box::pin(ask.clone().send()))),
            }
        };
        let (stacks, outcomes) = ended.into_iter().collect::<std::result::Result<_, _>>()?;
        let answers = join_all(asked).await;
        let neighbour = answers.iter().map(|answer| matches!(answer, Ok(Ok(_)))).collect();
        let calls = ecs.calls().into_iter().skip(earlier);
        let calls = calls.filter(|call| call.request()["services"][0] != NEIGHBOUR).collect();
        Ok((stacks, Self { outcomes, calls, neighbour }))
    }

    fn seconds(&self) -> impl Iterator<Item = f64> {
        self.outcomes.iter().map(|outcome| outcome.elapsed().as_secs_f64())
    }

    /// The requests to EventBridge, with each retry.
    fn rule_calls(&self) -> usize {
        let calls = self.outcomes.iter().flat_map(Outcome::calls);
        calls.filter(|call| call.starts_with("events:")).count()
    }

    fn throttled(&self) -> usize {
        self.calls.iter().filter(|call| call.error() == Some("ThrottlingException")).count()
    }

    fn throttled_percent(&self) -> f64 {
        percent(self.throttled(), self.calls.len())
    }

    fn neighbour_successes(&self) -> usize {
        self.neighbour.iter().filter(|succeeded| **succeeded).count()
    }
}
