//! The standard AWS configuration, over our own HTTPS client.

use std::path::Path;
use std::time::Duration;
use std::{env, fs};

use aws_config::credential_process::CredentialProcessProvider;
use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use clap::builder::NonEmptyStringValueParser;
use rustls::RootCertStore;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use stackhand::plain_text;
use stackhand_http::{ProxyConfig, TlsContext, TrustStore};
use tokio::time::timeout;

use crate::Refusal;
use crate::profile::Profile;
use crate::terminal::Terminal;
use crate::way_out::Access;

/// A connection that falls silent is given up and tried again.
const ATTEMPT: Duration = Duration::from_secs(30);

/// Where a command looks.
#[derive(Debug, clap::Args)]
pub(crate) struct Account {
    /// The AWS region [default: that of an ARN given, or the configured one]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    region: Option<String>,
    /// The AWS profile
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    pub(crate) profile: Option<String>,
    /// An IAM role to assume first
    #[arg(long, value_name = "ARN", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) role_arn: Option<String>,
}

impl Account {
    pub(crate) fn access(&self) -> Access<'_> {
        Access { profile: self.profile.as_deref(), role: self.role_arn.as_deref() }
    }

    /// Runs `work` with the configuration. Any of `names` that is an ARN supplies the region.
    pub(crate) fn run<T>(
        &self,
        names: &[&str],
        work: impl AsyncFnOnce(&SdkConfig) -> Result<T, stackhand_wait::Error>,
    ) -> Result<T, Refusal> {
        self.enter(names, async |session| {
            session.check_sign_in().await?;
            let error = match work(&session.config).await {
                Ok(done) => return Ok(done),
                Err(error) => error,
            };
            // A session can end during a long wait.
            session.check_sign_in().await?;
            // The wrong region, profile or role is the usual reason for an error.
            let place = [
                session.config.region().map(ToString::to_string),
                self.profile.as_ref().map(|name| format!("profile {name}")),
                self.role_arn.as_ref().map(|arn| format!("role {arn}")),
            ];
            Err(format!("{error} ({})", place.into_iter().flatten().collect::<Vec<_>>().join(", ")))
        })
    }

    /// Like [`Self::run`], for `work` that can do without credentials.
    pub(crate) fn inspect<T>(
        &self,
        names: &[&str],
        work: impl AsyncFnOnce(&SdkConfig) -> T,
    ) -> Result<T, Refusal> {
        self.enter(names, async |session| Ok(work(&session.config).await))
    }

    fn enter<T>(
        &self,
        names: &[&str],
        work: impl AsyncFnOnce(&Session) -> Result<T, String>,
    ) -> Result<T, Refusal> {
        let of_arn = names.iter().find_map(|name| region_of(name));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let region = self.region.as_deref().or(of_arn);
        let result = runtime.block_on(async { work(&self.load(region).await?).await });
        // A name look-up that hangs must not hold back the exit.
        runtime.shutdown_background();
        result.map_err(|message| plain_text(&message).into())
    }

    async fn load(&self, region: Option<&str>) -> Result<Session, String> {
        let name = self.profile.as_deref();
        let profile = Profile::load(name).await?;
        let bundle = env::var_os("AWS_CA_BUNDLE").filter(|path| !path.is_empty());
        let bundle = bundle.as_ref().map(Path::new).or(profile.ca_bundle().map(Path::new));
        let trust = bundle.map_or_else(trusting_the_machine, trusting)?;
        let http = stackhand_http::client(trust, ProxyConfig::from_env());
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .http_client(http.clone())
            .timeout_config(TimeoutConfig::builder().operation_attempt_timeout(ATTEMPT).build());
        if let Some(region) = region {
            loader = loader.region(Region::new(region.to_owned()));
        }
        if let Some(name) = name {
            loader = loader.profile_name(name);
        }
        let config = loader.load().await;
        let Some(region) = config.region().cloned() else {
            let place = name.map(|name| format!(" in profile {name}")).unwrap_or_default();
            return Err(format!("no AWS region found{place}: pass --region or set AWS_REGION"));
        };

        // The SDK prefers keys in the environment even to a named profile. The `aws` command does
        // not, and the wait must look at the account that it deployed to.
        let caller = match (name, profile.login_process().map(CredentialProcessProvider::new)) {
            (None, None) => config.credentials_provider().ok_or("no AWS credentials found")?,
            (None, Some(login)) => {
                let keys = EnvironmentVariableCredentialsProvider::new();
                let keys = CredentialsProviderChain::first_try("Environment", keys);
                SharedCredentialsProvider::new(keys.or_else("Login", login))
            }
            (Some(_), Some(login)) => SharedCredentialsProvider::new(login),
            (Some(name), None) => {
                let settings = ProviderConfig::without_region().with_region(Some(region));
                let named = ProfileFileCredentialsProvider::builder().profile_name(name);
                let named = named.configure(&settings.with_http_client(http));
                SharedCredentialsProvider::new(named.build())
            }
        };
        let mut config = config.into_builder().credentials_provider(caller.clone()).build();
        if let Some(arn) = &self.role_arn {
            config = assuming(arn, config).await;
        }
        Ok(Session { config, profile, caller })
    }
}

/// The region in an ARN.
pub(crate) fn region_of(name: &str) -> Option<&str> {
    name.strip_prefix("arn:")?.split(':').nth(2)
}

/// `config` with the credentials of a role, which its own credentials assume and renew.
pub(crate) async fn assuming(role: &str, config: SdkConfig) -> SdkConfig {
    let role = AssumeRoleProvider::builder(role).session_name("stackhand").configure(&config);
    let role = SharedCredentialsProvider::new(role.build().await);
    config.into_builder().credentials_provider(role).build()
}

struct Session {
    config: SdkConfig,
    profile: Profile,
    /// The credentials from before `--role-arn`.
    caller: SharedCredentialsProvider,
}

impl Session {
    /// Fails with the remedy if the user must sign in. Other failures are left to the calls.
    async fn check_sign_in(&self) -> Result<(), String> {
        if self.profile.is_interactive()
            && let Ok(Err(error)) = timeout(ATTEMPT, self.caller.provide_credentials()).await
            && let Some(remedy) = self.profile.remedy(&error)
        {
            return Err(remedy);
        }
        Ok(())
    }
}

/// The SDK may panic if it is to use the machine's certificates and finds none. Plain HTTP needs none.
fn trusting_the_machine() -> Result<TlsContext, String> {
    let found = rustls_native_certs::load_native_certs().certs;
    let (usable, _) = RootCertStore::empty().add_parsable_certificates(found);
    if usable == 0 {
        Terminal::stderr().line(
            "note: no CA certificate was found, so HTTPS will fail; install ca-certificates, check \
             SSL_CERT_FILE, or set AWS_CA_BUNDLE",
        );
    }
    let store = TrustStore::empty().with_native_roots(usable > 0);
    TlsContext::builder().with_trust_store(store).build().map_err(|error| error.to_string())
}

/// Trusts the certificates in this file and no others, as the `aws` command does.
fn trusting(bundle: &Path) -> Result<TlsContext, String> {
    let read = || -> Result<_, Refusal> {
        let pem = stackhand_project::read_text(bundle).map(String::into_bytes);
        // A comment in an older encoding does no harm.
        let pem = pem.or_else(|_| fs::read(bundle))?;
        // The SDK panics on a certificate that it cannot parse.
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_slice_iter(&pem) {
            let damaged = "a certificate in it is damaged";
            roots.add(certificate.or(Err(damaged))?).or(Err(damaged))?;
        }
        if roots.is_empty() {
            return Err("it holds no PEM certificate".into());
        }
        let store = TrustStore::empty().with_pem_certificate(pem);
        Ok(TlsContext::builder().with_trust_store(store).build()?)
    };
    read().map_err(|error| {
        format!("cannot use {}, from AWS_CA_BUNDLE or ca_bundle: {error}", bundle.display())
    })
}
