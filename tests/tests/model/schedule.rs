//! All that is left to chance in one run. Times are in seconds, and every part shrinks towards calm.

use std::fmt;

use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::{Just, Strategy, prop_oneof};
use proptest::sample::select;

use crate::widget::{BAD_VERSION, Widget};

/// No deployment begins after this many requests. Those that CloudFormation still owes have no fate.
pub(crate) const MOST_REQUESTS: usize = 4;
/// A call that takes this long has stalled.
pub(crate) const SLOWEST_CALL: u64 = 10;

#[derive(Clone, Debug)]
pub(crate) struct Schedule {
    /// For the protocol's own jitter.
    pub(crate) seed: u8,
    pub(crate) function_timeout: u64,
    pub(crate) service_timeout: u64,
    /// How long a change to a widget takes to settle.
    pub(crate) settles_in: u64,
    /// How far the clocks of successive invocations are off.
    pub(crate) skews: [i64; 3],
    pub(crate) deployments: Vec<Deployment>,
    /// Of each request in turn.
    pub(crate) fates: [Fate; MOST_REQUESTS],
}

#[derive(Clone, Debug)]
pub(crate) enum Deployment {
    /// A create or an update. Another resource may fail afterwards, so that it is rolled back.
    Apply {
        want: Widget,
        is_undone: bool,
    },
    Remove,
    /// A removal under `DeletionPolicy: Retain`.
    Retain,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Fate {
    /// Since the last request ended.
    pub(crate) pause: u64,
    pub(crate) reuses_id: bool,
    pub(crate) cancel_after: Option<u64>,
    /// In Lambda's queue.
    pub(crate) queued_for: u64,
    pub(crate) duplicate_after: Vec<u64>,
    /// By the number of the call, counted over all of the request's invocations.
    pub(crate) mishaps: Vec<(usize, Mishap)>,
    pub(crate) outage: Option<Outage>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Mishap {
    /// The call takes effect, and then fails.
    LostReply,
    /// The call takes this long to arrive.
    Slow(u64),
    CrashBefore,
    CrashAfter,
    /// The whole process stands still.
    StallBefore(u64),
    StallAfter(u64),
}

/// Refuses every invocation's calls of one kind, from some time after a request is sent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outage {
    pub(crate) calls: &'static [Call],
    pub(crate) is_denial: bool,
    pub(crate) after: u64,
    pub(crate) lasts: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Call {
    GetItem,
    PutItem,
    ListTargets,
    PutRule,
    PutTargets,
    RemoveTargets,
    DeleteRule,
    StackEvents,
    Upload,
    ReadWidget,
    ChangeWidget,
}

/// Mostly few faults, so that requests get far, and at times many, so that they meet.
pub(crate) fn any() -> impl Strategy<Value = Schedule> {
    prop_oneof![3 => schedule(1.0).boxed(), 1 => schedule(2.4).boxed()]
}

fn schedule(odds: f64) -> impl Strategy<Value = Schedule> {
    let deployment =
        prop_oneof![6 => apply(), 2 => Just(Deployment::Remove), 1 => Just(Deployment::Retain)];
    let timeouts = (select(&[900, 120, 30, 10][..]), select(&[600, 3600, 300, 120][..]));
    let (settles_in, skews) = (select(&[0, 2, 2, 8, 30][..]), [-3..=3i64, -3..=3, -3..=3]);
    let fates: [_; MOST_REQUESTS] = std::array::from_fn(|_| fate(odds).boxed());
    (0..=u8::MAX, timeouts, settles_in, skews, apply(), vec(deployment, 0..=3), fates).prop_map(
        |(
            seed,
            (function_timeout, service_timeout),
            settles_in,
            skews,
            first,
            mut deployments,
            fates,
        )| {
            deployments.insert(0, first);
            Schedule {
                seed,
                function_timeout,
                service_timeout,
                settles_in,
                skews,
                deployments,
                fates,
            }
        },
    )
}

fn apply() -> impl Strategy<Value = Deployment> {
    let name = select(&[None, None, Some("a"), Some("a"), Some("b")][..]);
    let version = select(&[1, 1, 1, 2, 2, 2, 3, BAD_VERSION][..]);
    (name, rarely(), rarely(), version, rarely()).prop_map(
        |(name, zone, kind, version, is_undone)| {
            let (name, zone, kind) = (name.map(str::to_owned), zone.into(), kind.into());
            Deployment::Apply { want: Widget { name, zone, kind, version }, is_undone }
        },
    )
}

fn rarely() -> impl Strategy<Value = bool> {
    (0..6).prop_map(|roll| roll == 5)
}

/// Mostly within a request's own run, sometimes within Lambda's retries, and at times hours.
fn time() -> impl Strategy<Value = u64> {
    prop_oneof![4 => 0..4u64, 3 => 4..70u64, 2 => 70..400u64, 1 => 400..20_000u64]
}

fn fate(odds: f64) -> impl Strategy<Value = Fate> {
    let mishap = prop_oneof![
        Just(Mishap::LostReply),
        (1..SLOWEST_CALL).prop_map(Mishap::Slow),
        Just(Mishap::CrashBefore),
        Just(Mishap::CrashAfter),
        (1..200u64).prop_map(Mishap::StallBefore),
        (1..200u64).prop_map(Mishap::StallAfter),
    ];
    let mishaps = weighted(0.3 * odds, vec((0..24usize, mishap), 1..=3));
    let deliveries = (weighted(0.15 * odds, time()), weighted(0.2 * odds, vec(time(), 1..=2)));
    (
        weighted(0.3, time()),
        rarely(),
        weighted(0.3, time()),
        deliveries,
        mishaps,
        weighted(0.15 * odds, outage()),
    )
        .prop_map(
            |(pause, reuses_id, cancel_after, (queued_for, duplicate_after), mishaps, outage)| {
                Fate {
                    pause: pause.unwrap_or_default(),
                    reuses_id,
                    cancel_after,
                    queued_for: queued_for.unwrap_or_default(),
                    duplicate_after: duplicate_after.unwrap_or_default(),
                    mishaps: mishaps.unwrap_or_default(),
                    outage,
                }
            },
        )
}

fn outage() -> impl Strategy<Value = Outage> {
    use Call::*;
    const KINDS: &[&[Call]] = &[
        &[StackEvents],
        &[PutRule],
        &[RemoveTargets, DeleteRule],
        &[ListTargets, PutRule, PutTargets, RemoveTargets, DeleteRule],
        &[PutItem],
        &[GetItem, PutItem],
        &[GetItem, PutItem, StackEvents],
        &[ChangeWidget],
        &[Upload],
    ];
    let lasts = prop_oneof![3 => 1..30u64, 2 => 30..200u64, 1 => 200..700u64];
    (select(KINDS), 0..3, select(&[0, 0, 0, 1, 3, 10, 60][..]), lasts).prop_map(
        |(calls, roll, after, lasts)| {
            // No policy stands between a function and a presigned URL.
            Outage { calls, is_denial: roll == 2 && calls != [Upload], after, lasts }
        },
    )
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, function_timeout, service_timeout, settles_in, skews, .. } = self;
        writeln!(
            f,
            "jitter {seed}, function timeout {function_timeout} s, ServiceTimeout {service_timeout} s, \
             settles in {settles_in} s, skews {skews:?}"
        )?;
        self.deployments.iter().try_for_each(|it| writeln!(f, "{it:?}"))?;
        self.fates.iter().enumerate().try_for_each(|(index, it)| writeln!(f, "#{index}: {it:?}"))
    }
}
