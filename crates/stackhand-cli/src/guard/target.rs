//! Which stacks to guard, and the credentials that reach them.

use aws_config::{Region, SdkConfig};
use stackhand::host::partition_of;
use stackhand_rehearse::CdkStack;
use tokio::sync::OnceCell;

use super::args::Args;
use crate::aws::{assuming, region_of};
use crate::way_out::Access;

#[derive(Clone, PartialEq)]
pub(super) struct Target {
    pub(super) name: String,
    pub(super) region: String,
    /// Whether the user named it, so that it must exist.
    pub(super) is_named: bool,
    account: Option<String>,
    /// The role that reads its account. It is dropped once that is known to be the user's own.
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

/// The stacks that were named, or else those of the assembly that the command may deploy.
pub(super) fn targets(args: &Args, home: &Home<'_>) -> Result<Vec<Target>, String> {
    let Args { stacks, assembly, command, .. } = args;
    if !stacks.is_empty() {
        return Ok(stacks.iter().map(|name| Target::named(name, home)).collect());
    }
    if !assembly.join("manifest.json").exists() {
        return Err(format!(
            "There was nothing to guard: {} holds no CDK assembly. Pass --stack or --assembly.",
            assembly.display()
        ));
    }
    let stacks = CdkStack::list(assembly).map_err(|error| error.to_string())?;
    let words = Vec::from_iter(command.iter().filter_map(|word| word.to_str()));
    Ok(selected(&stacks, &words).iter().map(|stack| Target::of_assembly(stack, home)).collect())
}

/// A warning while there is time to act on it, unless the command is the CDK, which will write an assembly.
pub(super) fn nothing_yet(Args { stacks, assembly, command, .. }: &Args) -> Option<String> {
    let runs_cdk = command.iter().any(|word| word.to_string_lossy().contains("cdk"));
    (stacks.is_empty() && !runs_cdk && !assembly.join("manifest.json").exists()).then(|| {
        let folder = assembly.display();
        format!("Nothing is guarded until {folder} holds a CDK assembly. For another tool, pass --stack.")
    })
}

/// A stack that was skipped as unchanged looks just like one that was not asked for, so only the words
/// after `cdk deploy` can leave a stack out. In doubt it stays in: a pattern counts by its plain start.
fn selected<'a>(stacks: &'a [CdkStack], command: &[&str]) -> Vec<&'a CdkStack> {
    let is_cdk = |word: &str| matches!(word.rsplit('/').next(), Some("cdk" | "aws-cdk"));
    let start = command.windows(2).position(|pair| is_cdk(pair[0]) && pair[1] == "deploy");
    let words =
        start.filter(|_| !command.contains(&"--all")).map_or(&[][..], |at| &command[at + 2..]);
    let selects = |word: &str, stack: &CdkStack| match word
        .find(['*', '?', '[', '{', '(', '!', '@', '+', ' '])
    {
        Some(end) => stack.path().starts_with(&word[..end]),
        None => stack.path() == word,
    };
    let mut found =
        Vec::from_iter(stacks.iter().filter(|it| words.iter().any(|word| selects(word, it))));
    // The CDK also deploys what they depend on.
    while let Some(needed) = stacks.iter().find(|stack| {
        found.iter().all(|it| it.path() != stack.path())
            && found.iter().any(|it| it.depends_on(stack))
    }) {
        found.push(needed);
    }
    if found.is_empty() { stacks.iter().collect() } else { found }
}

impl Target {
    pub(super) fn named(name: &str, home: &Home<'_>) -> Self {
        let region = region_of(name).unwrap_or(home.region()).to_owned();
        Self { name: name.to_owned(), region, is_named: true, account: None, lookup_role: None }
    }

    fn of_assembly(stack: &CdkStack, home: &Home<'_>) -> Self {
        let region = stack.region.as_deref().unwrap_or(home.region());
        let lookup_role =
            stack.lookup_role.as_ref().zip(stack.account.as_ref()).map(|(role, account)| {
                let role = role.replace("${AWS::Partition}", partition_of(region));
                role.replace("${AWS::Region}", region).replace("${AWS::AccountId}", account)
            });
        let (name, account) = (stack.name.clone(), stack.account.clone());
        Self { name, region: region.to_owned(), is_named: false, account, lookup_role }
    }

    /// Another account is read through its lookup role, and never taken for a namesake at home.
    pub(super) async fn reach(&mut self, home: &Home<'_>) -> Result<SdkConfig, String> {
        let config = home.config.to_builder().region(Region::new(self.region.clone())).build();
        let Some(account) = &self.account else { return Ok(config) };
        if account == home.account().await? {
            self.lookup_role = None;
            return Ok(config);
        }
        match &self.lookup_role {
            Some(role) => Ok(assuming(role, config).await),
            None => Err(format!("it is in account {account}, and has no lookup role")),
        }
    }

    /// How it was read, given how the user's own account is.
    pub(super) fn access<'a>(&'a self, home: Access<'a>) -> Access<'a> {
        Access { role: self.lookup_role.as_deref().or(home.role), ..home }
    }

    pub(super) fn trouble(&self, why: &str) -> String {
        format!("Stack {} could not be judged: {why} ({})", self.name, self.region)
    }
}
