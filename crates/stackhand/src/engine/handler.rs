//! A `Resource` with its types erased, so that the protocols deal in JSON alone.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::delete;
use crate::schema::{self, without_nulls};
use crate::{Error, New, Op, Request, Resource, Result, Stamped, schemaless};

/// An operation that may take steps, with checked properties.
#[derive(Clone)]
pub enum Change {
    Create { want: Value },
    Update { id: String, previous: Option<Value>, want: Value },
    Delete { id: String, last: Option<Value> },
}

impl Change {
    /// The identifier of the resource, if it exists already.
    pub(crate) fn id(&self) -> Option<&str> {
        match self {
            Self::Create { .. } => None,
            Self::Update { id, .. } | Self::Delete { id, .. } => Some(id),
        }
    }

    pub(crate) fn is_delete(&self) -> bool {
        matches!(self, Self::Delete { .. })
    }
}

pub enum Job {
    Change(Op<New>, Change),
    Read {
        request: Request,
        id: String,
    },
    /// Answered with `{"models": [...], "next": token}`.
    List {
        request: Request,
        filter: Value,
        token: Option<String>,
    },
}

/// Any [`Resource`].
pub trait Handler: Send + Sync {
    /// Runs the method that `job` asks for, and returns its model without nulls.
    fn run(self: Arc<Self>, job: Job) -> BoxFuture<'static, Result<Value>>;

    /// Runs [`Resource::find_stamped`].
    fn find(
        self: Arc<Self>,
        request: Request,
        properties: Value,
    ) -> BoxFuture<'static, Result<Vec<Stamped>>>;
}

/// Builds the handler for one event, once it is clear that the event needs one.
pub type Factory<'a> = &'a (dyn Fn() -> Result<Arc<dyn Handler>> + Send + Sync);

impl<R: Resource> Handler for R {
    fn run(self: Arc<Self>, job: Job) -> BoxFuture<'static, Result<Value>> {
        let optional = |properties: Option<Value>| read_model::<R>(&properties?).ok();
        match job {
            Job::Change(op, Change::Create { want }) => {
                Box::pin(async move { to_json(self.create(op, read_model::<R>(&want)?).await?) })
            }
            Job::Change(op, Change::Update { id, previous, want }) => Box::pin(async move {
                to_json(
                    self.update(op.identify(id), optional(previous), read_model::<R>(&want)?)
                        .await?,
                )
            }),
            Job::Change(op, Change::Delete { id, last }) => Box::pin(async move {
                delete::run(op, &*self, &id, || optional(last.clone())).await.map(|()| Value::Null)
            }),
            Job::Read { request, id } => {
                Box::pin(async move { to_json(self.read(&request, &id).await?) })
            }
            Job::List { request, filter, token } => Box::pin(async move {
                let page = self.list(&request, optional(Some(filter)), token.as_deref()).await?;
                Ok(json!({"models": to_json(page.models)?, "next": page.next_token}))
            }),
        }
    }

    fn find(
        self: Arc<Self>,
        request: Request,
        properties: Value,
    ) -> BoxFuture<'static, Result<Vec<Stamped>>> {
        Box::pin(async move { self.find_stamped(&request, read_model::<R>(&properties)?).await })
    }
}

pub(super) fn read_model<R: Resource>(properties: &Value) -> Result<R::Model> {
    let has_schema = R::SCHEMA != schemaless::SCHEMA;
    // The model may be `()` or the like. Without a schema, any property would then pass unread.
    if size_of::<R::Model>() == 0
        && (has_schema || *properties == json!({}))
        && let Ok(unit) = R::Model::deserialize(Value::Null)
    {
        return Ok(unit);
    }
    if has_schema { schema::deserialize(properties) } else { schemaless::deserialize(properties) }
}

pub(super) fn to_json(model: impl Serialize) -> Result<Value> {
    let json = serde_json::to_value(model);
    json.map(without_nulls)
        .map_err(|error| Error::internal(format!("The model cannot be written as JSON: {error}.")))
}
