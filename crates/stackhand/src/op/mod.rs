//! The steps that a handler is made of.

mod branch;
mod call;
mod check;
mod pages;
mod retry_policy;
mod sleep;
mod stabilize;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Serialize;

pub use self::branch::{Branch, Branches};
pub use self::call::Attempt;
pub use self::check::Check;
pub use self::retry_policy::RetryPolicy;
pub use self::stabilize::Stabilize;
use crate::replay::{Kind, Replay, Store};
use crate::time::{FOREVER, between};
use crate::{Error, Request, Result, Secret, Stored};

const LONGEST_SECRET: usize = 1024;

/// The stage of an [`Op`] whose resource has no identifier yet. It cannot wait, because
/// CloudFormation gives up on a resource that stays unidentified for a minute.
#[derive(Debug)]
#[non_exhaustive]
pub struct New;

/// The stage of an [`Op`] whose resource has an identifier.
pub struct Identified(String);

/// The stage in which an [`Op`] may wait. It exists for the compiler's message.
#[diagnostic::on_unimplemented(
    message = "the resource has no identifier yet, so this step cannot run",
    label = "only `call` may come before `identify`",
    note = "write `let op = op.identify(id);` first, as soon as the resource exists",
    note = "CloudFormation gives up on a resource that stays unidentified for a minute"
)]
#[doc(hidden)]
pub trait HasIdentifier {}

#[diagnostic::do_not_recommend]
impl HasIdentifier for Identified {}

impl fmt::Debug for Identified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Identified")
    }
}

/// One create, update, delete or hook's check, as a chain of named steps.
///
/// Each step's result, error or value, goes into the journal, and later invocations get it from
/// there. Await every step to its end, one at a time: [`join`](Self::join) and [`map`](Self::map) run
/// several at once. A step's name is stored and logged, so keep secrets out of one made at run time.
///
/// A rollback is ordinary control flow:
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/run_create.rs"));
/// use stackhand::{Check, Op, Result};
/// # async fn live_version() -> Result<u32> { Ok(1) }
/// # async fn deploy(_: u32) -> Result<()> { Ok(()) }
/// # async fn health(version: u32) -> Result<Check> {
/// #     let crashed = stackhand::Error::new(stackhand::Code::NotStabilized, "Version 2 crashed");
/// #     Ok(if version == 1 { Check::ready(()) } else { Check::failed(crashed) })
/// # }
///
/// async fn update(op: Op, wanted: u32) -> Result<()> {
///     let good = op.checkpoint("before", live_version).await?;
///     op.call("deploy", |_| deploy(wanted)).await?;
///     let Err(cause) = op.stabilize("healthy", || health(wanted)).await else { return Ok(()) };
///
///     op.begin_rollback().await;
///     let undone = async {
///         op.call("revert", |_| deploy(good)).await?;
///         op.stabilize("reverted", || health(good)).await
///     };
///     Err(cause.after_rollback(undone.await))
/// }
/// # fn main() {
/// # let outcome = run_create(|op| update(op.identify("web"), 2));
/// # assert_eq!(outcome.reason(), "Version 2 crashed. Rolled back.");
/// # }
/// ```
pub struct Op<Stage = Identified> {
    pub(crate) replay: Arc<Replay>,
    stage: Stage,
}

impl<Stage> Op<Stage> {
    /// The facts of this operation.
    pub fn request(&self) -> Request {
        self.replay.request.clone()
    }

    /// The [`Resource::REVISION`](crate::Resource::REVISION) that began this operation. It is lower
    /// than the current one if the handler was upgraded since.
    pub fn revision(&self) -> u32 {
        self.replay.revision()
    }

    /// How long the next steps have before CloudFormation's limit for the operation is near. It changes
    /// as time passes, so act on it only inside a step.
    pub fn time_left(&self) -> Duration {
        between(self.replay.now(), self.replay.final_deadline().at)
    }

    /// Makes a change, or reads something that later steps depend on.
    ///
    /// # Guarantees
    ///
    /// - Throttling, server and network errors are retried with jittered back-off for five minutes.
    /// - `make` does not start when the operation's time or the journal's room has run out.
    ///
    /// # Caveats
    ///
    /// It runs **at least once**. A crash repeats the call that was under way, and in a registry type
    /// every call since the last checkpoint or wait. Pass [`Attempt::token`] where the API takes a
    /// client token; elsewhere a repeat must arrive at the same state.
    ///
    /// A registry invocation lasts 50 seconds, and a call that is still running then starts over.
    /// Before [`identify`](Op::identify) it fails instead.
    pub async fn call<T, F, Fut>(&self, name: &str, make: F) -> Result<T>
    where
        T: Stored,
        F: FnMut(Attempt) -> Fut + Send,
        Fut: Future<Output = Result<T>> + Send,
    {
        self.call_with(name, RetryPolicy::default(), make).await
    }

    /// Like [`call`](Self::call), with retries of your choice. [`RetryPolicy`] has an example.
    pub async fn call_with<T, F, Fut>(&self, name: &str, policy: RetryPolicy, make: F) -> Result<T>
    where
        T: Stored,
        F: FnMut(Attempt) -> Fut + Send,
        Fut: Future<Output = Result<T>> + Send,
    {
        call::run(&self.replay, name, Store::IfCheap, policy, make).await
    }

    /// Generates `length` random letters and digits, and has them stored before the next step, so that
    /// they are the same in every replay. A registry type can store nothing before
    /// [`identify`](Op::identify), so there it must come after that.
    pub async fn secret(&self, name: &str, length: usize) -> Result<Secret> {
        if !self.replay.can_store() || !(1..=LONGEST_SECRET).contains(&length) {
            return Err(Error::internal(format!(
                "Step \"{name}\" needs a length from 1 to {LONGEST_SECRET}, and in a registry type must \
                 come after `identify`."
            )));
        }
        let generate = |_| async { Ok(Secret::random(length)) };
        call::run(&self.replay, name, Store::Must, RetryPolicy::default(), generate).await
    }
}

impl Op<New> {
    pub(crate) fn new(replay: Arc<Replay>) -> Self {
        Self { replay, stage: New }
    }

    /// Reports the resource's primary identifier, which is also what `Ref` returns. From here on a
    /// failure makes CloudFormation delete it. Join the parts of a compound identifier with `|`.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/run_create.rs"));
    /// use stackhand::{New, Op, Result};
    ///
    /// async fn create(op: Op<New>) -> Result<()> {
    ///     let op: Op = op.identify("queue-1");
    ///     assert_eq!((op.id(), op.revision()), ("queue-1", 1));
    ///     Ok(())
    /// }
    /// # fn main() { assert_eq!(run_create(create).id(), Some("queue-1")); assert!(run_create(create).succeeded()); }
    /// ```
    #[must_use = "the returned `Op` carries the remaining steps"]
    pub fn identify(self, id: impl AsRef<str>) -> Op {
        let id = id.as_ref().to_owned();
        self.replay.identify(&id);
        Op { replay: self.replay, stage: Identified(id) }
    }
}

impl Op {
    /// The resource's primary identifier.
    pub fn id(&self) -> &str {
        &self.stage.0
    }
}

/// The steps that need an identifier.
impl<Stage> Op<Stage> {
    /// Reads something and has it safely stored before the next step.
    ///
    /// Take a checkpoint of whatever a rollback needs before changing it. Read again after a crash,
    /// it would show the change itself, and the handler would "roll back" to the bad version.
    /// A `Custom::` resource without [`WAKE_UPS`](crate::Resource::WAKE_UPS) has nowhere to store it.
    pub async fn checkpoint<T, F, Fut>(&self, name: &str, mut read: F) -> Result<T>
    where
        Stage: HasIdentifier,
        T: Stored,
        F: FnMut() -> Fut + Send,
        Fut: Future<Output = Result<T>> + Send,
    {
        let policy = RetryPolicy::default();
        let result = call::run(&self.replay, name, Store::Must, policy, move |_| read()).await;
        // It may be what shows that the resource is ours to delete.
        self.replay.forbid_skip();
        result
    }

    /// Polls `check` until it is ready or has failed: every 5 seconds for 30 minutes, unless the
    /// returned [`Stabilize`] says otherwise. Polls add nothing to the journal.
    ///
    /// An `Err` from `check` is a failed poll, not a failed resource: after a transient one the
    /// polling goes on. A poll that takes 45 seconds is dropped and counts as failed.
    pub fn stabilize<'a, T, F, Fut>(&'a self, name: &str, mut check: F) -> Stabilize<'a, T>
    where
        Stage: HasIdentifier,
        T: Stored + 'a,
        F: FnMut() -> Fut + Send + 'a,
        Fut: Future<Output = Result<Check<T>>> + Send + 'a,
    {
        self.stabilize_with(name, move |()| check())
    }

    /// Like [`stabilize`](Self::stabilize), with a small state that [`Check::keep`] carries from
    /// poll to poll. It starts as its default, and after a crash may be a few polls old.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/run_create.rs"));
    /// use stackhand::{Check, Op, Result};
    /// # async fn is_healthy() -> Result<bool> { Ok(true) }
    ///
    /// async fn three_good_polls(op: Op) -> Result<()> {
    ///     op.stabilize_with("steady", |streak: u32| async move {
    ///         let streak = if is_healthy().await? { streak + 1 } else { 0 };
    ///         Ok(match streak {
    ///             3.. => Check::ready(()),
    ///             _ => Check::pending(format!("{streak} of 3 good polls")).keep(streak),
    ///         })
    ///     })
    ///     .await
    /// }
    /// # fn main() { assert_eq!(run_create(|op| three_good_polls(op.identify("web"))).elapsed().as_secs(), 10); }
    /// ```
    pub fn stabilize_with<'a, T, S, F, Fut>(&'a self, name: &str, check: F) -> Stabilize<'a, T>
    where
        Stage: HasIdentifier,
        T: Stored + 'a,
        S: Stored + Default + 'a,
        F: FnMut(S) -> Fut + Send + 'a,
        Fut: Future<Output = Result<Check<T, S>>> + Send + 'a,
    {
        Stabilize::new(&self.replay, name.to_owned(), check)
    }

    /// Waits for `duration`, across invocations. It fails at once if the operation has less time left.
    pub async fn sleep(&self, name: &str, duration: Duration) -> Result<()>
    where
        Stage: HasIdentifier,
    {
        let sleep = || sleep::run(&self.replay, name, duration.min(FOREVER));
        self.replay.step(name, Kind::Wait, Store::IfCheap, sleep).await
    }

    /// Works through a long list, page by page. `page` gets the cursor, which is `None` at first, does
    /// one page's work, and returns the next cursor or `None` after the last page.
    ///
    /// Each page is a [`call`](Self::call) with its own retries and its own [`Attempt::token`], and the
    /// next follows at once. The journal keeps only the cursor, which is stored at most once a second.
    /// A crash repeats the pages since then: in a registry type, those of the same invocation.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/run_create.rs"));
    /// use stackhand::{Op, Result};
    /// # async fn list(after: Option<u32>) -> Result<(Vec<u32>, Option<u32>)> {
    /// #     let at = after.unwrap_or(0);
    /// #     Ok((vec![at], (at < 9).then_some(at + 1)))
    /// # }
    /// # async fn copy(_: &[u32]) -> Result<()> { Ok(()) }
    ///
    /// async fn copy_all(op: Op) -> Result<()> {
    ///     op.pages("copy", async |cursor, _| {
    ///         let (objects, next) = list(cursor).await?;
    ///         copy(&objects).await?;
    ///         Ok(next)
    ///     })
    ///     .await
    /// }
    /// # fn main() { run_create(|op| copy_all(op.identify("site"))).assert_succeeded(); }
    /// ```
    pub async fn pages<C, F, Fut>(&self, name: &str, page: F) -> Result<()>
    where
        Stage: HasIdentifier,
        C: Stored + Clone,
        F: FnMut(Option<C>, Attempt) -> Fut + Send,
        Fut: Future<Output = Result<Option<C>>> + Send,
    {
        let pages = || pages::run(&self.replay, name, page);
        let result = self.replay.step(name, Kind::Call, Store::IfCheap, pages).await;
        // Going on after a not-found would pass over the remaining pages.
        self.replay.forbid_skip();
        result
    }

    /// Runs named branches at once, each with steps and waits of its own, and returns their results.
    ///
    /// After a failure the other branches run to their ends, so that none is left half done. The first
    /// failure is then returned, under its branch's name. A [`NotFound`](crate::Code::NotFound) from a
    /// branch is [about a dependency](crate::Error::of_dependency).
    ///
    /// A call may be repeated if it is still running a second after a sibling has progress to store, or
    /// 15 seconds after a sibling's checkpoint.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/run_create.rs"));
    /// use stackhand::{Branch, Op, Result, secs};
    /// # async fn make_cache() -> Result<u16> { Ok(6379) }
    ///
    /// async fn build(op: Op) -> Result<()> {
    ///     let database = Branch::new("database", async |op| op.sleep("warm", secs(60)).await);
    ///     let cache = Branch::new("cache", async |op| {
    ///         op.sleep("warm", secs(40)).await?;
    ///         op.call("make", |_| make_cache()).await
    ///     });
    ///     let ((), port) = op.join("stores", (database, cache)).await?;
    ///     assert_eq!(port, 6379);
    ///     Ok(())
    /// }
    /// # fn main() { assert!((60..63).contains(&run_create(|op| build(op.identify("app"))).elapsed().as_secs())); }
    /// ```
    pub fn join<'a, B: Branches<'a>>(
        &'a self,
        name: &str,
        branches: B,
    ) -> BoxFuture<'a, Result<B::Output>>
    where
        Stage: HasIdentifier,
    {
        branch::start(&self.replay, name, branch::named(name, branches.erase()), usize::MAX)
    }

    /// Runs `steps` for each item, at most `limit` at a time, and returns the results in the items' order.
    ///
    /// Items are known by their JSON, so they may come in another order in a later invocation, as a
    /// `HashMap`'s do. That takes ten characters of the journal for each: beyond about 1,600 items, or 40
    /// without a table, the order must hold. The operation fails if an item is new, or is missing before
    /// its end, so use [`pages`](Self::pages) for a listing that the work itself changes.
    ///
    /// An item that has ended leaves only its result in the journal, and `()` takes no room. After a
    /// failure no further item begins; otherwise it fails as [`join`](Self::join) does.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/run_create.rs"));
    /// use stackhand::{Op, Result};
    /// # async fn add_member(_: &str, _: &str, _: String) -> Result<()> { Ok(()) }
    ///
    /// async fn add_all(op: Op, members: Vec<String>) -> Result<()> {
    ///     op.map("members", &members, 10, async |op, member| {
    ///         op.call("add", |attempt| add_member(op.id(), member, attempt.token())).await
    ///     })
    ///     .await?;
    ///     Ok(())
    /// }
    /// # fn main() { run_create(|op| add_all(op.identify("team"), vec!["a".into(); 300])).assert_succeeded(); }
    /// ```
    pub fn map<'a, I, T, F, Fut>(
        &'a self,
        name: &str,
        items: I,
        limit: usize,
        steps: F,
    ) -> BoxFuture<'a, Result<Vec<T>>>
    where
        Stage: HasIdentifier,
        I: IntoIterator<Item: Serialize + Send + 'a>,
        T: Stored + 'a,
        F: FnOnce(Op, I::Item) -> Fut + Clone + Send + 'a,
        Fut: Future<Output = Result<T>> + Send + 'a,
    {
        branch::start(&self.replay, name, branch::for_items(name, items, steps), limit)
    }

    /// Stores the verdict so far, so that no crash can turn the operation round again, and unlocks
    /// the time and journal room that were kept back for a rollback.
    pub async fn begin_rollback(&self)
    where
        Stage: HasIdentifier,
    {
        let name = "";
        let _turn = self.replay.take_turn("begin_rollback").await;
        if self.replay.recall::<()>(name, Kind::Rollback).await.is_none() {
            let _ = self.replay.finish(name, Kind::Rollback, Ok(()), Store::Must);
        }
    }
}

impl<Stage: fmt::Debug> fmt::Debug for Op<Stage> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Op").field("stage", &self.stage).finish_non_exhaustive()
    }
}
