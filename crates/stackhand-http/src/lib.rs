//! The HTTPS client that the stackhand crates share. It may change in any release, so a handler uses
//! `stackhand_lambda::Http` instead.

mod client;
mod exchange;
pub mod signed;

pub use aws_smithy_http_client::proxy::ProxyConfig;
pub use aws_smithy_http_client::tls::{TlsContext, TrustStore};

pub use crate::client::client;
pub use crate::exchange::{Unanswered, exchange};
