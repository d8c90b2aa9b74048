//! Where the handler's own calls go, and with which credentials.

use std::env;
use std::error::Error;
use std::process::Command;

use aws_config::SdkConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_types::os_shim_internal::{Env, Fs};
use aws_types::service_config::ServiceConfigKey;
use stackhand::plain_text;

use super::args::Args;
use crate::Refusal;
use crate::aws::Account;

/// For a machine with no AWS configuration at all.
const FALLBACK_REGION: &str = "us-east-1";
const ENDPOINT_VARIABLE: &str = "AWS_ENDPOINT_URL";

pub(super) struct Environment {
    pub(super) region: String,
    pub(super) credentials: Option<Credentials>,
    /// What the user must know before the handler starts.
    pub(super) statement: Vec<String>,
    profile: Option<String>,
}

impl Environment {
    pub(super) fn load(args: &Args, saved_region: Option<&str>) -> Result<Self, Refusal> {
        let load = |region: Option<&str>| {
            let arn = region.map(|region| format!("arn:::{region}")).unwrap_or_default();
            args.account.inspect(&[&arn], async |config| Self::of(config, &args.account).await)
        };
        let environment = match load(saved_region) {
            Ok(environment) => environment?,
            // A region is guessed only where no call could be signed for it.
            Err(no_region) => match load(Some(FALLBACK_REGION))?? {
                environment if environment.credentials.is_none() => environment,
                _ => return Err(no_region),
            },
        };
        let region = &environment.region;
        if region.is_empty() || !region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(plain_text(&format!("\"{region}\" is not the name of a region")).into());
        }
        Ok(environment)
    }

    async fn of(config: &SdkConfig, account: &Account) -> Result<Self, Refusal> {
        let profile = &account.profile;
        let (files, chosen) = (Default::default(), profile.clone().map(Into::into));
        let profiles = aws_config::profile::load(&Fs::real(), &Env::real(), &files, chosen).await;
        let profiles = profiles.ok();

        let region = config.region().map(ToString::to_string).unwrap_or_default();
        let target = config.endpoint_url().map_or_else(|| "real AWS".to_owned(), without_login);
        let named = profile.as_ref().map(|name| format!(", profile {name}")).unwrap_or_default();
        let mut statement =
            vec![format!("The handler's AWS calls go to {target} ({region}{named}).")];
        statement.extend(service_endpoints(config));
        if let Some(name) = profiles.as_ref().and_then(|profiles| profiles.get("services")) {
            statement.push(format!("The profile's [services {name}] section may redirect some."));
        }

        let provided = match config.credentials_provider() {
            Some(provider) => provider.provide_credentials().await,
            None => Err(CredentialsError::not_loaded_no_source()),
        };
        if let Err(error) = &provided {
            let innermost = std::iter::successors(error.source(), |it| (*it).source()).last();
            let is_absent = matches!(error, CredentialsError::CredentialsNotLoaded(_));
            let cause = innermost.filter(|_| !is_absent).map(|cause| format!(": {cause}"));
            let cause = cause.unwrap_or_default();
            // Without the role's keys, the handler would find the user's own.
            if let Some(arn) = &account.role_arn {
                return Err(plain_text(&format!("cannot assume {arn}{cause}")).into());
            }
            statement
                .push(format!("No AWS credentials were found, so such calls will fail{cause}."));
        }
        Ok(Self { region, credentials: provided.ok(), statement, profile: profile.clone() })
    }

    fn keys(&self) -> [(&str, Option<&str>); 3] {
        let keys = self.credentials.as_ref();
        [
            ("AWS_ACCESS_KEY_ID", keys.map(Credentials::access_key_id)),
            ("AWS_SECRET_ACCESS_KEY", keys.map(Credentials::secret_access_key)),
            ("AWS_SESSION_TOKEN", keys.and_then(Credentials::session_token)),
        ]
    }

    pub(super) fn secrets(&self) -> Vec<String> {
        self.keys().into_iter().filter_map(|(_, value)| value.map(str::to_owned)).collect()
    }

    /// Sets the region and the keys as Lambda does. Endpoints are inherited, or in the profile.
    pub(super) fn apply(&self, command: &mut Command) {
        command.env("AWS_REGION", &self.region).env("AWS_DEFAULT_REGION", &self.region);
        command.envs(self.profile.iter().map(|name| ("AWS_PROFILE", name)));
        for (name, value) in self.keys() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }
}

/// The SDK is asked about each variable, since the configuration may tell it to ignore them.
fn service_endpoints(config: &SdkConfig) -> Vec<String> {
    let stated = env::vars_os().filter_map(|(name, _)| {
        let service = name.to_str()?.strip_prefix(ENDPOINT_VARIABLE)?.strip_prefix('_')?;
        let key = ServiceConfigKey::builder().service_id(service);
        let key = key.env(ENDPOINT_VARIABLE).profile("endpoint_url").build().ok()?;
        let url = config.service_config()?.load_config(key)?;
        Some(format!("Calls to {service} go to {}.", without_login(&url)))
    });
    let mut lines: Vec<String> = stated.collect();
    lines.sort();
    lines
}

fn without_login(url: &str) -> String {
    match url.split_once("://").zip(url.rsplit_once('@')) {
        Some(((scheme, _), (_, host))) => format!("{scheme}://{host}"),
        None => url.to_owned(),
    }
}
