//! Why no verdict could be reached.

use crate::Operation;

/// No verdict could be reached. A failed operation is not an error but an
/// [`Outcome`](crate::Outcome). Every message is one line.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/failed_update.rs"));
/// fn is_typo(error: &stackhand_wait::Error) -> bool {
///     matches!(error, stackhand_wait::Error::NoStack { .. })
/// }
/// # fn main() {
/// # assert!(is_typo(&follow("shpo", |_| {}).unwrap_err()));
/// # }
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No stack has this name or id.
    #[error("stack {stack} does not exist")]
    #[non_exhaustive]
    NoStack {
        /// The name or id that was asked for.
        stack: String,
    },
    /// The stack is at rest, and the operation is not in its history.
    #[error(
        "stack {stack} has had no {}{}",
        operation.map_or("operation".to_owned(), |kind| kind.to_string()),
        token.as_ref().map(|token| format!(" with token {token}")).unwrap_or_default()
    )]
    #[non_exhaustive]
    NoOperation {
        /// The name or id that was asked for.
        stack: String,
        /// The kind of operation that was asked for.
        operation: Option<Operation>,
        /// The client request token that was asked for.
        token: Option<String>,
    },
    /// No ECS service has this name.
    #[error("service {service} does not exist in cluster {cluster}")]
    #[non_exhaustive]
    NoService {
        /// The cluster that was asked for.
        cluster: String,
        /// The service that was asked for.
        service: String,
    },
    /// The token is that of another kind of operation.
    #[error("token {token} belongs to the stack's {found}, not to any {wanted}")]
    #[non_exhaustive]
    WrongOperation {
        /// The client request token that was asked for.
        token: String,
        /// The kind of operation that bears it.
        found: Operation,
        /// The kind of operation that was asked for.
        wanted: Operation,
    },
    /// CloudFormation refused a request, or could not be reached.
    #[error("{message}")]
    #[non_exhaustive]
    Aws {
        /// AWS's error code, such as `AccessDenied`, if it answered with one.
        code: Option<String>,
        /// What went wrong.
        message: String,
    },
}
