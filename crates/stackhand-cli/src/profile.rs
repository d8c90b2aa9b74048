//! The chosen AWS profile: whether it exists, and what to do when it gives no credentials.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::iter::successors;

use aws_config::profile::{self, ProfileSet};
use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_cloudformation::error::ErrorMetadata;
use aws_types::os_shim_internal::{Env, Fs};

/// A misspelt profile gets this many suggestions.
const SUGGESTED: usize = 5;

/// The profile that `--profile` or `AWS_PROFILE` names, or else the default one.
pub(crate) struct Profile(ProfileSet);

impl Profile {
    /// Refuses a name that is not configured, for which the SDK would go on to other credentials.
    pub(crate) async fn load(name: Option<&str>) -> Result<Self, String> {
        let chosen = name.map(|name| name.to_owned().into());
        let loaded = profile::load(&Fs::real(), &Env::real(), &Default::default(), chosen).await;
        // The SDK reports a file that it cannot parse, if it needs that file.
        let Ok(all) = loaded else { return Ok(Self(ProfileSet::default())) };
        let chosen = all.selected_profile();
        if all.get_profile(chosen).is_some() || (name.is_none() && matches!(chosen, "default" | ""))
        {
            return Ok(Self(all));
        }
        let mut known: Vec<_> = all.profiles().collect();
        known.sort_by_key(|other| (strsim::osa_distance(chosen, other), *other));
        let remedy = match known.len() {
            0 => "make it with `aws configure`".to_owned(),
            1..=SUGGESTED => format!("choose from {}", known.join(", ")),
            _ => format!("the nearest are {}", known[..SUGGESTED].join(", ")),
        };
        let origin = if name.is_none() { ", which AWS_PROFILE names" } else { "" };
        Err(format!("the AWS configuration has no profile {chosen}{origin}: {remedy}"))
    }

    pub(crate) fn ca_bundle(&self) -> Option<&str> {
        self.0.get("ca_bundle")
    }

    /// The command that prints the credentials of a session from `aws login`, and renews them.
    pub(crate) fn login_process(&self) -> Option<String> {
        self.source_with(&["login_session"]).map(|_| self.export("process"))
    }

    /// Whether the credentials depend on something that only a person can supply.
    pub(crate) fn is_interactive(&self) -> bool {
        self.source_with(&["login_session", "sso_session", "sso_start_url"]).is_some()
            || self.has_mfa()
    }

    /// One sentence on what to do, if `error` is for want of a sign-in or a code.
    pub(crate) fn remedy(&self, error: &CredentialsError) -> Option<String> {
        let causes = || successors(Some(error as &dyn Error), |error| (*error).source());
        let mentions = |words| causes().any(|cause| cause.to_string().contains::<&str>(words));
        let sign_in = |command, source| {
            format!(
                "the session of profile {source} has expired or is missing: run `{command} --profile {source}`"
            )
        };
        if let Some(source) = self.source_with(&["login_session"]) {
            if mentions("expired") || mentions("reauthenticate") {
                return Some(sign_in("aws login", source));
            }
            let said = causes().last()?.to_string();
            return Some(format!(
                "a session from `aws login` is read with `{}`, which needs AWS CLI 2.32 or later and failed: {}",
                self.export("process"),
                said.split_once("Stderr:").map_or(&*said, |(_, stderr)| stderr).trim()
            ));
        }
        // The SDK's types for these errors are private.
        let lacks_token = mentions("SSO token")
            || mentions("UnauthorizedException")
            || causes()
                .filter_map(|it| it.downcast_ref())
                .any(|it: &io::Error| it.kind() == ErrorKind::NotFound);
        if let Some(source) = self.source_with(&["sso_session", "sso_start_url"])
            && lacks_token
        {
            return Some(sign_in("aws sso login", source));
        }
        let code = causes().find_map(|it| it.downcast_ref::<ErrorMetadata>()?.code());
        (self.has_mfa() && code == Some("AccessDenied")).then(|| {
            format!(
                "profile {} needs an MFA code, which stackhand cannot ask for: run `eval \"$({})\"`, and then leave out --profile",
                self.0.selected_profile(),
                self.export("env")
            )
        })
    }

    /// Safe in a shell, since the SDK reads no profile whose name holds a space or a quote.
    fn export(&self, format: &str) -> String {
        let name = self.0.selected_profile();
        format!("aws configure export-credentials --profile {name} --format {format}")
    }

    fn has_mfa(&self) -> bool {
        self.chain().any(|it| it.get("role_arn").and(it.get("mfa_serial")).is_some())
    }

    /// The name of the profile that the first credentials come from, if it has one of `keys`.
    fn source_with(&self, keys: &[&str]) -> Option<&str> {
        let source = self.chain().last()?;
        keys.iter().any(|key| source.get(key).is_some()).then(|| source.name())
    }

    /// The profile, and then each one with whose credentials the one before assumes its role.
    fn chain(&self) -> impl Iterator<Item = &profile::Profile> {
        successors(self.0.get_profile(self.0.selected_profile()), |it| {
            self.0.get_profile(it.get("role_arn").and(it.get("source_profile"))?)
        })
        // They may form a loop.
        .take(self.0.profiles().count())
    }
}
