//! Steps that run at once: named branches, and a map over a list.

use std::collections::{HashMap, HashSet};
use std::marker::PhantomData;

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Identified, Op};
use crate::replay::stored::{decode, encode};
use crate::replay::{Replay, Work, fork};
use crate::text::digest;
use crate::{Error, Result, Stored};

/// A named chain of steps, for [`Op::join`]. It gets an `Op` of its own.
#[must_use = "a branch runs only in `Op::join`"]
pub struct Branch<'a, T> {
    work: Work<'a>,
    result: PhantomData<fn() -> T>,
}

impl<'a, T: Stored> Branch<'a, T> {
    /// A branch whose `name` shows in its progress and its errors. [`Op::join`] has an example.
    pub fn new<Fut>(name: &str, steps: impl FnOnce(Op) -> Fut + Send + 'a) -> Self
    where
        Fut: Future<Output = Result<T>> + Send + 'a,
    {
        Self { work: work(name, name.to_owned(), true, steps), result: PhantomData }
    }
}

/// A branch with its result's type erased. `name` is for an error in storing that result.
fn work<'a, T: Stored, Fut>(
    name: &str,
    key: String,
    is_named: bool,
    steps: impl FnOnce(Op) -> Fut + Send + 'a,
) -> Work<'a>
where
    Fut: Future<Output = Result<T>> + Send + 'a,
{
    let name = name.to_owned();
    let steps = move |replay: Replay| -> BoxFuture<'a, _> {
        let stage = Identified(replay.id().unwrap_or_default());
        let result = steps(Op { stage, replay: replay.into() });
        Box::pin(async move { encode(&name, &result.await?).map(|(json, _)| json) })
    };
    Work { key, is_named, steps: Box::new(steps) }
}

/// What [`Op::join`] takes: a tuple of two to six [`Branch`]es, or a `Vec` of them.
pub trait Branches<'a> {
    /// Their results, in the same shape.
    type Output: DeserializeOwned + 'a;

    /// No other crate can name `Work`, which seals the trait.
    #[doc(hidden)]
    fn erase(self) -> Vec<Work<'a>>;
}

impl<'a, T: Stored + 'a> Branches<'a> for Vec<Branch<'a, T>> {
    type Output = Vec<T>;

    fn erase(self) -> Vec<Work<'a>> {
        self.into_iter().map(|branch| branch.work).collect()
    }
}

macro_rules! tuple {
    ($($result:ident $index:tt),+) => {
        impl<'a, $($result: Stored + 'a),+> Branches<'a> for ($(Branch<'a, $result>,)+) {
            type Output = ($($result,)+);

            fn erase(self) -> Vec<Work<'a>> {
                vec![$(self.$index.work),+]
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
tuple!(A 0, B 1, C 2, D 3, E 4);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5);

/// The branches of a join, known by their names.
pub(super) fn named<'a>(name: &str, branches: Vec<Work<'a>>) -> Result<Vec<Work<'a>>> {
    let mut labels = HashSet::new();
    if let Some(twice) = branches.iter().map(|it| &it.key).find(|key| !labels.insert(*key)) {
        // They would share their idempotency tokens.
        return Err(Error::internal(format!(
            "Step \"{name}\" has two branches named \"{twice}\"."
        )));
    }
    Ok(branches)
}

/// The branches of a map, known by their items. Equal items are told apart by counting.
pub(super) fn for_items<'a, I, T, Fut>(
    name: &str,
    items: impl IntoIterator<Item = I>,
    steps: impl FnOnce(Op, I) -> Fut + Clone + Send + 'a,
) -> Result<Vec<Work<'a>>>
where
    I: Serialize + Send + 'a,
    T: Stored,
    Fut: Future<Output = Result<T>> + Send + 'a,
{
    let mut counts = HashMap::<String, usize>::new();
    let branch = |item: I| {
        let mut json = serde_json::to_value(&item).map_err(|error| {
            Error::internal(format!(
                "An item of step \"{name}\" cannot be written as JSON: {error}."
            ))
        })?;
        json.sort_all_objects();
        let (content, steps) = (digest(&[&json.to_string()]), steps.clone());
        let count = counts.entry(content.clone()).and_modify(|count| *count += 1).or_default();
        Ok(work(name, format!("{content}/{count}"), false, move |op| steps(op, item)))
    };
    items.into_iter().map(branch).collect()
}

/// Boxed, since the compiler cannot prove a handler's future `Send` through the branches' lifetimes.
pub(super) fn start<'a, T: DeserializeOwned + 'a>(
    replay: &'a Replay,
    name: &str,
    branches: Result<Vec<Work<'a>>>,
    limit: usize,
) -> BoxFuture<'a, Result<T>> {
    let name = name.to_owned();
    Box::pin(async move {
        decode(&fork::run(replay, &name, branches?, limit).await?.into()).ok_or_else(|| {
            Error::internal(format!("The results of step \"{name}\" do not read back from JSON."))
        })
    })
}
