//! Runs branches at once, and shows the protocol one handler that pauses when they all do.

use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use super::journal::Kind;
use super::{Pause, Replay, Store};
use crate::time::FOREVER;
use crate::{Result, secs};

/// How long a branch with news waits for its siblings' calls to return. Storing holds them up, and may
/// end the invocation, which would repeat them.
const fn patience(store: Store) -> Duration {
    match store {
        Store::IfCheap => secs(1),
        Store::Must => secs(15),
    }
}

/// A branch's name, and its steps.
pub(crate) type Work<'a> =
    (String, Box<dyn FnOnce(Replay) -> BoxFuture<'a, Result<Value>> + Send + 'a>);

/// The branches that have paused.
#[derive(Default)]
struct Paused {
    sleeping: Vec<(Instant, oneshot::Sender<()>)>,
    storing: Vec<oneshot::Sender<()>>,
    /// What they need stored, and by when.
    store: Option<(Store, Instant)>,
}

impl Paused {
    fn len(&self) -> usize {
        self.sleeping.len() + self.storing.len()
    }

    fn next_wake(&self) -> Option<Instant> {
        self.sleeping.iter().map(|(at, _)| *at).min()
    }

    fn hold(&mut self, store: Store, resume: oneshot::Sender<()>) {
        let by = Instant::now() + patience(store);
        self.store = Some(self.store.filter(|(known, _)| *known >= store).unwrap_or((store, by)));
        self.storing.push(resume);
    }

    fn wake(&mut self, up_to: Instant) {
        for (_, resume) in self.sleeping.extract_if(.., |(at, _)| *at <= up_to) {
            let _ = resume.send(());
        }
    }
}

/// Runs `branches` in order, `limit` at a time, as the step `name`. Their results lack trailing nulls.
pub(crate) async fn run(
    replay: &Replay,
    name: &str,
    branches: Vec<Work<'_>>,
    limit: usize,
) -> Result<Vec<Value>> {
    let _turn = replay.take_turn(name).await;
    if let Some(stored) = replay.recall(name, Kind::Fork).await {
        return stored;
    }
    let results = drive(replay, name, branches, limit.max(1)).await;
    replay.finish(name, Kind::Fork, results, Store::IfCheap)
}

async fn drive(
    replay: &Replay,
    name: &str,
    branches: Vec<Work<'_>>,
    limit: usize,
) -> Result<Vec<Value>> {
    let (sender, mut pauses) = mpsc::unbounded_channel();
    let (mut running, mut paused) = (FuturesUnordered::new(), Paused::default());
    let begun = replay.fork(|fork| fork.begun);
    let is_left =
        |index: usize| index >= begun || replay.fork(|fork| fork.running.contains_key(&index));
    let left: Vec<_> =
        branches.into_iter().enumerate().filter(|(index, _)| is_left(*index)).collect();
    let mut left = left.into_iter().peekable();
    loop {
        while let Some((index, (label, steps))) = left.next_if(|(index, _)| {
            *index < begun || (running.len() < limit && replay.may_branch(name))
        }) {
            let work = steps(replay.branch(name, index, &label, sender.clone()));
            running.push(async move { (index, label, work.await) });
        }
        if running.is_empty() {
            return replay.join();
        }
        let is_idle = paused.len() == running.len();
        if let Some((_, by)) = &mut paused.store
            && *by <= Instant::now()
            && replay.open(|step| step.has_last_try())
        {
            *by = Instant::now() + patience(Store::IfCheap);
        }
        if let Some((store, _)) = paused.store.take_if(|(_, by)| is_idle || *by <= Instant::now()) {
            replay.pause(Pause::Changed(store)).await;
            for resume in paused.storing.drain(..) {
                let _ = resume.send(());
            }
        } else if let Some(at) = paused.next_wake().filter(|_| is_idle) {
            replay.pause(Pause::Wait(at.saturating_duration_since(Instant::now()))).await;
            paused.wake(at);
        }
        paused.wake(Instant::now());

        let timers = paused.next_wake().into_iter().chain(paused.store.map(|(_, by)| by));
        let timer = timers.min().unwrap_or_else(|| Instant::now() + FOREVER);
        tokio::select! {
            biased;
            Some((index, label, result)) = running.next() => replay.end_branch(name, index, &label, result),
            Some((pause, resume)) = pauses.recv() => match pause {
                Pause::Wait(delay) => paused.sleeping.push((Instant::now() + delay, resume)),
                Pause::Changed(store) => paused.hold(store, resume),
                abort @ Pause::Abort(_) => replay.pause(abort).await,
            },
            () = sleep_until(timer) => {}
        }
    }
}
