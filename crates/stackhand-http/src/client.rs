//! The connections behind every request, the AWS SDK's included.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext};
use aws_smithy_runtime_api::client::http::{SharedHttpClient, SharedHttpConnector, http_client_fn};

/// A client with one connection pool for each set of time-outs.
///
/// It parses the root certificates at the first request, as they are a large part of a cold start. The
/// SDK's own client would parse them again for each SDK client that is built on it.
pub fn client(trust: TlsContext, proxy: ProxyConfig) -> SharedHttpClient {
    let pools = Mutex::new(HashMap::new());
    http_client_fn(move |settings, components| {
        let connect = || {
            let mut builder = Connector::builder()
                .connector_settings(settings.clone())
                .proxy_config(proxy.clone());
            builder.set_sleep_impl(components.sleep_impl());
            // The default, aws-lc, gathers entropy for tens of milliseconds at its first handshake.
            let builder = builder.tls_provider(Provider::Rustls(CryptoMode::Ring));
            SharedHttpConnector::new(builder.tls_context(trust.clone()).build())
        };
        let timeouts = (settings.connect_timeout(), settings.read_timeout());
        let mut pools = pools.lock().unwrap_or_else(PoisonError::into_inner);
        pools.entry(timeouts).or_insert_with(connect).clone()
    })
}
