//! A stack to guard, and the credentials that reach it.

use aws_config::sts::AssumeRoleProvider;
use aws_config::{Region, SdkConfig};
use aws_credential_types::provider::SharedCredentialsProvider;
use stackhand::host::partition_of;
use stackhand_rehearse::CdkStack;
use tokio::sync::OnceCell;

#[derive(Clone, PartialEq)]
pub(super) struct Target {
    pub(super) name: String,
    pub(super) region: String,
    /// Whether the user named it, so that it must exist.
    pub(super) is_named: bool,
    account: Option<String>,
    lookup_role: Option<String>,
}

/// The user's own credentials.
pub(super) struct Home<'a> {
    config: &'a SdkConfig,
    account: OnceCell<String>,
}

impl<'a> Home<'a> {
    pub(super) fn new(config: &'a SdkConfig) -> Self {
        Self { config, account: OnceCell::new() }
    }

    fn region(&self) -> &str {
        self.config.region().map_or("", Region::as_ref)
    }

    pub(super) async fn account(&self) -> Result<&String, String> {
        let ask = || async {
            let caller = aws_sdk_sts::Client::new(self.config).get_caller_identity().send().await;
            caller.map(|it| it.account.unwrap_or_default()).map_err(stackhand::Error::from)
        };
        self.account
            .get_or_try_init(ask)
            .await
            .map_err(|error| format!("sts:GetCallerIdentity failed: {error}"))
    }
}

impl Target {
    pub(super) fn named(name: &str, home: &Home<'_>) -> Self {
        let region = name
            .strip_prefix("arn:")
            .and_then(|arn| arn.split(':').nth(2))
            .unwrap_or(home.region());
        Self {
            name: name.to_owned(),
            region: region.to_owned(),
            is_named: true,
            account: None,
            lookup_role: None,
        }
    }

    pub(super) fn of_assembly(stack: &CdkStack, home: &Home<'_>) -> Self {
        Self {
            name: stack.name().to_owned(),
            region: stack.region().unwrap_or(home.region()).to_owned(),
            is_named: false,
            account: stack.account().map(str::to_owned),
            lookup_role: stack.lookup_role().map(str::to_owned),
        }
    }

    /// Another account is read through its lookup role, and never taken for a namesake at home.
    pub(super) async fn config(&self, home: &Home<'_>) -> Result<SdkConfig, String> {
        let config = home.config.to_builder().region(Region::new(self.region.clone())).build();
        let Some(account) = &self.account else { return Ok(config) };
        if account == home.account().await? {
            return Ok(config);
        }
        let role = self
            .lookup_role
            .as_ref()
            .ok_or(format!("it is in account {account}, and has no lookup role"))?;
        let role = role.replace("${AWS::Partition}", partition_of(&self.region));
        let role =
            role.replace("${AWS::Region}", &self.region).replace("${AWS::AccountId}", account);
        let role = AssumeRoleProvider::builder(role)
            .session_name("stackhand")
            .configure(&config)
            .build()
            .await;
        Ok(config.into_builder().credentials_provider(SharedCredentialsProvider::new(role)).build())
    }
}
