//! The trait that a handler implements.

use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Code, Error, New, Op, Request, Result, Stamped};

/// A CloudFormation resource type. Implement the methods as plain `async fn`; the
/// [crate's front page](crate) has an example.
///
/// # Guarantees
///
/// - `want` has been coerced and validated against [`SCHEMA`](Self::SCHEMA), and holds no read-only
///   property.
/// - CloudFormation gets one answer in time, also when the handler panics or hangs.
/// - The identifier is written into the returned model, and write-only properties are removed.
///
/// # Assumptions
///
/// - A method runs again from its first line in each invocation, so it acts only through the steps
///   of its [`Op`].
/// - A value of this type is built for one event, with that event's credentials, and keeps no state.
pub trait Resource: Send + Sync + 'static {
    /// The resource's properties, named as in the schema. `stackhand generate` writes it.
    type Model: Serialize + DeserializeOwned + Send + Sync;

    /// The resource type schema, as JSON.
    ///
    /// A `Custom::` resource can do without. Its properties are then read by serde alone, which parses
    /// CloudFormation's strings into the model's numbers and booleans, though not under `flatten` or
    /// `untagged`. It says the rest in [`CREATE_ONLY`](Self::CREATE_ONLY) and
    /// [`ATTRIBUTES`](Self::ATTRIBUTES), and any update may ask for a replacement with
    /// [`Code::NotUpdatable`].
    const SCHEMA: &'static str = crate::schemaless::SCHEMA;

    /// Without a schema: the properties whose change replaces the resource, such as `Name` or
    /// `Network/Zone`. [`create`](Self::create) then runs, and can ask [`Request::replaced_id`].
    const CREATE_ONLY: &'static [&'static str] = &[];

    /// Without a schema: the fields of the returned model that `Fn::GetAtt` can get. With `None`, those
    /// that do not repeat a property, or a text in a list.
    const ATTRIBUTES: Option<&'static [&'static str]> = None;

    /// The version of this handler's steps. Raise it when their names, order or results change, and
    /// follow [`Op::revision`] for operations that an earlier one began.
    const REVISION: u32 = 1;

    /// Whether a `Custom::` operation is remembered, and may outlast one invocation. With `false` the
    /// function needs no table and no EventBridge permission. But an operation fails at the function's
    /// timeout, only Lambda's own two retries follow a crash, and a late or repeated request runs.
    const WAKE_UPS: bool = true;

    /// Whether CloudFormation masks a `Custom::` resource's attributes even if none holds a
    /// [`Secret`](crate::Secret).
    const NO_ECHO: bool = false;

    /// Whether `create` ever calls [`Op::begin_rollback`]. With `false`, the last quarter of a
    /// create's time is not kept back for that.
    const CREATE_ROLLS_BACK: bool = true;

    /// Refuses properties by rules that a schema cannot express. It runs before any side effect of a
    /// create or an update, and never on old properties or for a delete. Name the property with [`Error::at`].
    fn validate(want: &Self::Model) -> Result<()> {
        let _ = want;
        Ok(())
    }

    /// The identifier for a physical id that an earlier provider of this `Custom::` resource issued, and
    /// `None` for any other. [`Op::id`] and the identifier's attributes then use it, while CloudFormation
    /// keeps the old id, so that nothing is replaced. `properties` are those in force, and
    /// [raw](Request::raw_properties). An id that looks made up by CloudFormation never comes here.
    fn translate_id(physical_id: &str, properties: &serde_json::Value) -> Option<String> {
        let _ = (physical_id, properties);
        None
    }

    /// Creates the resource, and returns its properties with the read-only ones filled in.
    ///
    /// Call [`Op::identify`] as soon as something of yours exists, and never for another owner's
    /// resource: CloudFormation deletes whatever a failed create identified.
    fn create(
        &self,
        op: Op<New>,
        want: Self::Model,
    ) -> impl Future<Output = Result<Self::Model>> + Send;

    /// Changes the resource in place. A change to a create-only property never comes here. For a
    /// conditionally create-only one, return [`Code::NotUpdatable`] to have the resource replaced.
    ///
    /// `previous` is the last template's properties, or `None` if they were invalid or a failed
    /// replacement has changed the resource. It is no target for a rollback, since during CloudFormation's
    /// own rollback it is the bad version: take a [`checkpoint`](Op::checkpoint) of what is live.
    fn update(
        &self,
        op: Op,
        previous: Option<Self::Model>,
        want: Self::Model,
    ) -> impl Future<Output = Result<Self::Model>> + Send;

    /// Deletes the resource that [`Op::id`] names, or returns [`Code::NotFound`] if there is none.
    ///
    /// `last` is whatever properties came with the request. It may hold only the identifier, and is
    /// `None` if they are invalid: see [`Request::raw_properties`].
    ///
    /// A `NotFound` that you make counts as success. One from AWS may be about something else, such as a
    /// bucket's policy. If you return that, and [`read`](Self::read) does not show the resource gone:
    ///
    /// - After a `call` or a wait whose result is `()`, the step counts as done and the method goes on.
    ///   So give each request a call of its own, and check ownership in a [`checkpoint`](Op::checkpoint).
    /// - After any other step the delete fails, as it does if the last call found nothing while `read`
    ///   still finds the resource.
    fn delete(&self, op: Op, last: Option<Self::Model>) -> impl Future<Output = Result<()>> + Send;

    /// Returns the resources that a create with these `properties` could have made, each with the
    /// [`Request::stamp`] that it bears. Only `Custom::` resources are searched.
    ///
    /// CloudFormation never learns the id from a create or a replacement that it has cancelled. The
    /// table remembers what that request identified. If it never got so far, or nothing is remembered,
    /// the stamps and the stack's events must prove what it made, and [`delete`](Self::delete) then
    /// removes that. So return whatever has the stated name, or else a name that starts with
    /// [`Request::name_prefix`], whoever made it. `request` has the lost request's token, and so
    /// generates its name, when that is known. Change nothing here: it is called repeatedly, outside
    /// any step.
    ///
    /// Without this method, or after an error that is not transient, such a resource stays. Return
    /// [`Code::InvalidRequest`] to decline a search without a warning in the log.
    fn find_stamped(
        &self,
        request: &Request,
        properties: Self::Model,
    ) -> impl Future<Output = Result<Vec<Stamped>>> + Send {
        let _ = (request, properties);
        async { Err(Error::new(Code::InvalidRequest, "This resource type cannot be searched.")) }
    }

    /// Returns the live properties, or [`Code::NotFound`]. A `Custom::` resource is read only to check a
    /// not-found error in a [`delete`](Self::delete).
    fn read(
        &self,
        request: &Request,
        id: &str,
    ) -> impl Future<Output = Result<Self::Model>> + Send {
        let _ = (request, id);
        async { Err(Error::new(Code::InvalidRequest, "This resource type has no read handler.")) }
    }

    /// Returns one page of resources, each with at least its identifier. Only registry types are
    /// listed. `filter` is the request's properties, if they fit the model. Where the schema has a
    /// `handlerSchema`, required properties that the request lacks hold placeholders.
    fn list(
        &self,
        request: &Request,
        filter: Option<Self::Model>,
        token: Option<&str>,
    ) -> impl Future<Output = Result<Page<Self::Model>>> + Send {
        let _ = (request, filter, token);
        async { Err(Error::new(Code::InvalidRequest, "This resource type has no list handler.")) }
    }
}

/// One page of a [`Resource::list`].
///
/// ```
/// let page = stackhand::Page::new(vec!["a", "b"], Some("after-b".to_owned()));
/// assert_eq!(format!("{page:?}"), "Page { 2 models, more: true }");
/// ```
pub struct Page<M> {
    pub(crate) models: Vec<M>,
    pub(crate) next_token: Option<String>,
}

impl<M> Page<M> {
    /// A page, with the token that asks for the next one unless it is the last.
    pub fn new(models: Vec<M>, next_token: Option<String>) -> Self {
        Self { models, next_token }
    }
}

impl<M> fmt::Debug for Page<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Page {{ {} models, more: {} }}", self.models.len(), self.next_token.is_some())
    }
}
