//! Runs branches at once, and shows the protocol one handler that pauses when they all do.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use super::branches::OpenFork;
use super::chain::Replay;
use super::journal::Kind;
use super::pause::{Pause, Store};
use super::roster::Results;
use crate::time::FOREVER;
use crate::{Error, Result, secs};

/// How long a branch with news waits for its siblings' calls to return. Storing holds them up, and may
/// end the invocation, which would repeat them.
const fn patience(store: Store) -> Duration {
    match store {
        Store::IfCheap => secs(1),
        Store::Must => secs(15),
    }
}

/// One branch.
pub struct Work<'a> {
    /// Tells it from its siblings in every invocation, and seeds its tokens.
    pub(crate) key: String,
    /// Whether the key is a name to show. Otherwise its position is shown.
    pub(crate) is_named: bool,
    pub(crate) steps: Box<dyn FnOnce(Replay) -> BoxFuture<'a, Result<Value>> + Send + 'a>,
}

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

/// Runs `branches` in the order in which they first came, `limit` at a time, as the step `name`.
/// Returns their results in their present order.
pub(crate) async fn run(
    replay: &Replay,
    name: &str,
    branches: Vec<Work<'_>>,
    limit: usize,
) -> Result<Vec<Value>> {
    let _turn = replay.take_turn(name).await;
    let keys: Vec<_> = branches.iter().map(|work| work.key.clone()).collect();
    let results: Results = match replay.recall(name, Kind::Fork).await {
        Some(stored) => stored?,
        None => {
            let fork = OpenFork { replay, name };
            let Some(positions) = fork.enrol(&keys) else {
                return replay.abort(changed(name)).await;
            };
            let branches = positions.iter().copied().zip(branches).collect();
            let results = drive(&fork, branches, limit.max(1)).await.map(|values| {
                let value = |position: &usize| values.get(*position).cloned().unwrap_or_default();
                Results::new(&keys, positions.iter().map(value).collect())
            });
            replay.finish(name, Kind::Fork, results, Store::IfCheap)?
        }
    };
    match results.of(&keys) {
        Some(results) => Ok(results),
        None => replay.abort(changed(name)).await,
    }
}

fn changed(name: &str) -> Error {
    Error::internal(format!(
        "The items of step \"{name}\" changed between invocations, so it is not known which are done. \
         Take them from the properties or from an earlier step, and sort a long list. For a listing that \
         the work itself changes, use `op.pages`."
    ))
}

/// Takes the branches, and returns their results, by position.
async fn drive(
    fork: &OpenFork<'_>,
    mut left: BTreeMap<usize, Work<'_>>,
    limit: usize,
) -> Result<Vec<Value>> {
    let OpenFork { replay, name } = *fork;
    let (sender, mut pauses) = mpsc::unbounded_channel();
    let (mut running, mut paused) = (FuturesUnordered::new(), Paused::default());
    let (begun, has_roster) = replay.fork(|fork| (fork.begun, fork.roster.is_some()));
    replay.fork(|fork| left.retain(|index, _| fork.is_left(*index)));
    let mut left = left.into_iter().peekable();
    loop {
        while let Some((index, Work { key, is_named, steps })) = left
            .next_if(|(index, _)| *index < begun || (running.len() < limit && fork.may_branch()))
        {
            let label = if is_named { key.clone() } else { index.to_string() };
            let key = if has_roster { &key } else { &label };
            let work = steps(replay.branch(name, index, (&label, key), sender.clone()));
            running.push(async move { (index, label, work.await) });
        }
        if running.is_empty() {
            return fork.join();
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
            Some((index, label, result)) = running.next() => fork.end_branch(index, &label, result),
            Some((pause, resume)) = pauses.recv() => match pause {
                Pause::Wait(delay) => paused.sleeping.push((Instant::now() + delay, resume)),
                Pause::Changed(store) => paused.hold(store, resume),
                abort @ Pause::Abort(_) => replay.pause(abort).await,
            },
            () = sleep_until(timer) => {}
        }
    }
}
