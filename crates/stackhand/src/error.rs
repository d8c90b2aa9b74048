//! The one error type, and CloudFormation's codes for it.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::text::join_sentences;
use crate::time::FOREVER;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// CloudFormation's handler error codes. Each serializes as its name.
///
/// ```
/// use stackhand::Code;
///
/// assert_eq!(Code::NotFound.to_string(), "NotFound");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Code {
    /// The change needs a new resource.
    NotUpdatable,
    /// The properties are wrong.
    InvalidRequest,
    /// A permission is missing.
    AccessDenied,
    /// The credentials are missing, wrong or expired.
    InvalidCredentials,
    /// The name belongs to another resource.
    AlreadyExists,
    /// The resource does not exist.
    NotFound,
    /// Something else is using or changing the resource.
    ResourceConflict,
    /// The service asks for fewer requests.
    Throttling,
    /// A quota is used up.
    ServiceLimitExceeded,
    /// The resource did not reach the wanted state.
    NotStabilized,
    /// The service refused for another reason.
    GeneralServiceException,
    /// The service failed.
    ServiceInternalError,
    /// The request or its answer was lost.
    NetworkFailure,
    /// The handler itself failed.
    InternalFailure,
    /// The type's configuration in this account is wrong.
    InvalidTypeConfiguration,
}

impl Code {
    /// The code for a refusal from a plain HTTP API.
    ///
    /// No status gives [`NotFound`](Self::NotFound), on which a delete succeeds: a wrong URL answers
    /// 404 too. Give that code only where the answer shows that the resource itself is gone.
    ///
    /// ```
    /// # use stackhand::Code;
    /// assert_eq!([429, 503].map(Code::of_http_status), [Code::Throttling, Code::ServiceInternalError]);
    /// assert_eq!(Code::of_http_status(404), Code::GeneralServiceException);
    /// ```
    pub fn of_http_status(status: u16) -> Self {
        match status {
            400 | 422 => Self::InvalidRequest,
            401 => Self::InvalidCredentials,
            403 => Self::AccessDenied,
            408 => Self::NetworkFailure,
            409 | 412 | 423 => Self::ResourceConflict,
            429 => Self::Throttling,
            500.. => Self::ServiceInternalError,
            _ => Self::GeneralServiceException,
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Why an operation failed: a [`Code`] and the reason shown in the stack event.
///
/// `?` converts any AWS SDK error, by its error code first and its HTTP status second.
/// `Debug` leaves the message out, because a message may quote a property's value.
///
/// ```
/// use stackhand::{Code, Error};
///
/// let error = Error::new(Code::InvalidRequest, "must be even").at("Layout/Columns");
/// assert_eq!(error.to_string(), "Layout/Columns: must be even");
/// assert!(!format!("{error:?}").contains("even"));
///
/// let error = error.with_code(Code::NotUpdatable).append("Try 4.");
/// assert_eq!((error.code(), error.aws_code()), (Code::NotUpdatable, None));
/// assert_eq!(error.message(), "Layout/Columns: must be even. Try 4.");
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    code: Code,
    message: String,
    path: Option<Box<str>>,
    aws_code: Option<String>,
    /// `None` leaves it to the code.
    retry_period: Option<Duration>,
    least_pause: Duration,
    detail: Option<Box<Value>>,
    source: Option<Source>,
}

/// Takes no part in comparisons: the message has its words.
#[derive(Clone)]
struct Source(Arc<AssertUnwindSafe<Box<dyn std::error::Error + Send + Sync>>>);

impl PartialEq for Source {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Source {}

impl Error {
    /// An error whose message opens with the cause.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            path: None,
            aws_code: None,
            retry_period: None,
            least_pause: Duration::ZERO,
            detail: None,
            source: None,
        }
    }

    /// Any error as an [`InternalFailure`](Code::InternalFailure), with the words of its whole chain.
    ///
    /// ```
    /// # use stackhand::{Code, Error};
    /// let error = "eight".parse::<u16>().map_err(Error::other).unwrap_err();
    /// let error = error.with_code(Code::InvalidRequest).at("Port");
    /// assert_eq!(error.message(), "Port: invalid digit found in string");
    /// assert!(std::error::Error::source(&error).is_some());
    /// ```
    pub fn other(source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::internal("").caused_by(source)
    }

    /// Adds the words of `source` and its chain to the message, and keeps it as the error's source. Only
    /// the message outlives a step.
    #[must_use]
    pub fn caused_by(self, source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        let source = source.into();
        let message = match (self.message.trim_end_matches('.'), with_sources(&*source)) {
            ("", words) => words,
            (message, words) => format!("{message}: {words}"),
        };
        Self { message, source: Some(Source(Arc::new(AssertUnwindSafe(source)))), ..self }
    }

    pub(crate) fn internal(message: impl Into<String>) -> Self {
        Self::new(Code::InternalFailure, message)
    }

    pub(crate) fn with_aws_code(self, aws_code: Option<String>) -> Self {
        Self { aws_code, ..self }
    }

    pub(crate) fn with_path(self, path: Option<String>) -> Self {
        Self { path: path.map(Into::into), ..self }
    }

    /// CloudFormation's code for this error.
    pub fn code(&self) -> Code {
        self.code
    }

    /// The reason shown in the stack event.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The property that [`at`](Self::at) has named, such as `Tags/0/Key`.
    pub fn path(&self) -> Option<&str> {
        self.path.as_deref()
    }

    /// The service's own error code, such as `ServiceNotFoundException`, if an SDK call failed.
    pub fn aws_code(&self) -> Option<&str> {
        self.aws_code.as_deref()
    }

    /// Whether a step tries again after this error: after throttling, a server's failure or the
    /// network's, unless [`retry_for`](Self::retry_for) or [`terminal`](Self::terminal) says otherwise.
    pub fn is_retryable(&self) -> bool {
        let is_transient = matches!(
            self.code,
            Code::Throttling | Code::ServiceInternalError | Code::NetworkFailure
        );
        self.retry_period.map_or(is_transient, |period| !period.is_zero())
    }

    /// Makes a step try again for `period`, whatever the code. The code stays the one that the user
    /// sees if the error lasts.
    ///
    /// ```
    /// # use stackhand::{Code, Error, mins};
    /// let error = Error::new(Code::InvalidRequest, "The new role cannot be assumed yet.");
    /// assert!(error.retry_for(mins(3)).is_retryable());
    /// ```
    #[must_use]
    pub fn retry_for(self, period: Duration) -> Self {
        Self { retry_period: Some(period), ..self }
    }

    /// Makes a step fail at once, whatever the code.
    ///
    /// ```
    /// # use stackhand::{Code, Error};
    /// assert!(!Error::new(Code::Throttling, "The daily quota is used up.").terminal().is_retryable());
    /// ```
    #[must_use]
    pub fn terminal(self) -> Self {
        self.retry_for(Duration::ZERO)
    }

    /// Makes a step pause for at least this long if it tries again, as a `Retry-After` header asks.
    #[must_use]
    pub fn retry_after(self, pause: Duration) -> Self {
        Self { least_pause: pause.min(FOREVER), ..self }
    }

    pub(crate) fn least_pause(&self) -> Duration {
        self.least_pause
    }

    /// The period that [`retry_for`](Self::retry_for) has set.
    pub fn retry_period(&self) -> Option<Duration> {
        self.retry_period
    }

    /// Attaches a small value for the code that catches this error. It goes into the journal with a
    /// failed step, and never to CloudFormation.
    ///
    /// ```
    /// # use stackhand::{Code, Error};
    /// let error = Error::new(Code::NotStabilized, "Shard 3 failed.").with_detail(3);
    /// assert_eq!(error.append("Rolled back.").detail::<u32>(), Some(3));
    /// ```
    #[must_use]
    pub fn with_detail(self, detail: impl Serialize) -> Self {
        let detail = serde_json::to_value(detail).ok().filter(|detail| !detail.is_null());
        Self { detail: detail.map(Box::new), ..self }
    }

    /// What [`with_detail`](Self::with_detail) attached, if it is a `T`.
    pub fn detail<T: DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(self.detail.as_deref()?).ok()
    }

    /// Replaces the code.
    #[must_use]
    pub fn with_code(self, code: Code) -> Self {
        Self { code, ..self }
    }

    /// Replaces the code if the service's error code is `aws_code`.
    ///
    /// ```
    /// # use stackhand::{Code, Error};
    /// let busy_is_transient = |error: Error| error.recode("OperationAbortedException", Code::Throttling);
    ///
    /// let other = Error::new(Code::NotFound, "no such group");
    /// assert_eq!(busy_is_transient(other).code(), Code::NotFound);
    /// ```
    #[must_use]
    pub fn recode(self, aws_code: &str, code: Code) -> Self {
        if self.aws_code() == Some(aws_code) { self.with_code(code) } else { self }
    }

    /// Marks a not-found error as being about something other than the resource itself.
    ///
    /// A [delete](crate::Resource::delete) may take [`Code::NotFound`] as "already gone", or go on after
    /// it. After this call, the delete fails with the reason instead.
    ///
    /// ```
    /// # use stackhand::{Code, Error};
    /// let missing_key = Error::new(Code::NotFound, "The key for the final snapshot does not exist.");
    /// assert_eq!(missing_key.of_dependency().code(), Code::GeneralServiceException);
    /// assert_eq!(Error::new(Code::Throttling, "").of_dependency().code(), Code::Throttling);
    /// ```
    #[must_use]
    pub fn of_dependency(self) -> Self {
        match self.code {
            Code::NotFound => self.with_code(Code::GeneralServiceException),
            _ => self,
        }
    }

    /// Names the property that the message is about. A further call names what holds that property.
    ///
    /// ```
    /// # use stackhand::{Code, Error};
    /// let error = Error::new(Code::InvalidRequest, "is empty.").at("Key").at("Tags/0");
    /// assert_eq!((error.path(), error.message()), (Some("Tags/0/Key"), "Tags/0/Key: is empty."));
    /// ```
    #[must_use]
    pub fn at(self, property_path: impl fmt::Display) -> Self {
        let (path, separator) = match self.path() {
            Some(inner) if self.message.starts_with(&format!("{inner}: ")) => {
                (format!("{property_path}/{inner}"), "/")
            }
            Some(inner) => (format!("{property_path}/{inner}"), ": "),
            None => (property_path.to_string(), ": "),
        };
        let message = format!("{property_path}{separator}{}", self.message);
        Self { message, ..self }.with_path(Some(path))
    }

    /// Opens the message with what was being done.
    ///
    /// ```
    /// # use stackhand::{Code, Error};
    /// let error = Error::new(Code::AccessDenied, "no permission").context("The copy failed");
    /// assert_eq!((error.path(), error.message()), (None, "The copy failed: no permission"));
    /// ```
    #[must_use]
    pub fn context(self, context: impl fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// Adds a sentence, such as the next step to take.
    #[must_use]
    pub fn append(self, sentence: impl AsRef<str>) -> Self {
        Self { message: join_sentences(&self.message, sentence.as_ref()), ..self }
    }

    /// Adds how the rollback went. A failed rollback gives both causes.
    ///
    /// ```
    /// # use stackhand::{Code, Error};
    /// let cause = Error::new(Code::NotStabilized, "The new version crashed");
    /// assert_eq!(cause.after_rollback(Ok(())).message(), "The new version crashed. Rolled back.");
    /// ```
    #[must_use]
    pub fn after_rollback(self, undone: Result<()>) -> Self {
        match undone {
            Ok(()) => self.append("Rolled back."),
            Err(second) => self.append(format!("Rollback failed too: {second}")),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error")
            .field("code", &self.code)
            .field("aws_code", &self.aws_code)
            .finish_non_exhaustive()
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.source.as_ref()?.0.0)
    }
}

pub(crate) fn with_sources(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
