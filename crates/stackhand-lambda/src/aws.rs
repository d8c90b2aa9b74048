//! AWS configuration: one connection pool for the process, and credentials for one event.

use std::future::ready;
use std::time::Duration;

use aws_config::environment::{
    EnvironmentVariableCredentialsProvider, EnvironmentVariableRegionProvider,
};
use aws_config::identity::IdentityCache;
use aws_config::retry::RetryConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials as Keys;
use aws_credential_types::credential_fn::provide_credentials_fn;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_async::rt::sleep::TokioSleep;
use aws_types::SdkConfig;
use stackhand::host::{Access, Credentials, watched_by_steps};
use stackhand::secs;
use stackhand_http::{ProxyConfig, TlsContext};

/// Lambda puts the region and the role's credentials in the environment, so no other source is asked.
pub(crate) async fn from_environment() -> SdkConfig {
    aws_config::defaults(BehaviorVersion::latest())
        .http_client(stackhand_http::client(TlsContext::default(), ProxyConfig::disabled()))
        .region(EnvironmentVariableRegionProvider::new())
        .credentials_provider(EnvironmentVariableCredentialsProvider::new())
        .load()
        .await
}

/// Bounds every request, and retries it briefly, so that a step of many requests gets through a
/// spell of throttling. Longer trouble is left to the step, which can wait across invocations,
/// and which sees the throttling too.
pub(crate) fn tuned(base: &SdkConfig) -> SdkConfig {
    let retry = RetryConfig::standard()
        .with_max_attempts(5)
        .with_initial_backoff(Duration::from_millis(200))
        .with_max_backoff(secs(2));
    let timeouts =
        TimeoutConfig::builder().connect_timeout(secs(5)).operation_attempt_timeout(secs(15));
    let mut config = base.to_builder();
    config.set_http_client(base.http_client().map(watched_by_steps));
    config
        .behavior_version(base.behavior_version().unwrap_or_else(BehaviorVersion::latest))
        .time_source(base.time_source().unwrap_or_default())
        .sleep_impl(TokioSleep::new())
        .retry_config(retry)
        .timeout_config(timeouts.build())
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
        // A shared cache would keep each event's credentials for the life of the process.
        .identity_cache(IdentityCache::no_cache())
        .build()
}

/// The configuration for an event's own credentials. Without them calls fail: they must never fall
/// back on the function's role.
pub(crate) fn for_event(
    base: &SdkConfig,
    access: &Access,
    credentials: Option<&Credentials>,
) -> SdkConfig {
    let keys = credentials.cloned().map(|it| {
        Keys::new(it.access_key_id, it.secret_access_key, it.session_token, None, "event")
    });
    let why = "the request carries no credentials; register the type with an execution role";
    let provider = provide_credentials_fn(move || {
        ready(keys.clone().ok_or_else(|| CredentialsError::invalid_configuration(why)))
    });
    let mut config =
        base.to_builder().credentials_provider(SharedCredentialsProvider::new(provider));
    if let Some(region) = &access.region {
        config.set_region(Region::new(region.clone()));
    }
    config.build()
}

/// The configuration for a stand-in at `endpoint`. It needs no real credentials, and there may be none.
pub(crate) fn redirected(base: &SdkConfig, endpoint: &str) -> SdkConfig {
    let keys = Keys::new("local", "local", None, None, "stand-in");
    // A new configuration, since the environment's endpoint for one service would outrank this one.
    let mut config = SdkConfig::builder().endpoint_url(endpoint).region(base.region().cloned());
    config.set_http_client(base.http_client()).set_time_source(base.time_source());
    tuned(&config.credentials_provider(SharedCredentialsProvider::new(keys)).build())
}
