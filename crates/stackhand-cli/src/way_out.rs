//! Points the commands of a way out at the account that was read.

use stackhand::plain_text;
use stackhand_wait::{Outcome, WayOut};

/// How a stack was read. Without these, a command would run in the default account.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub(crate) profile: Option<&'a str>,
    pub(crate) role: Option<&'a str>,
}

impl Access<'_> {
    pub(crate) fn ways_out(self, outcome: &Outcome) -> Vec<WayOut> {
        let of_environment = std::env::var("AWS_PROFILE").ok().filter(|name| !name.is_empty());
        let option = |name: &str, value: Option<&str>| {
            let word =
                value.and_then(|it| shlex::try_quote(&plain_text(it)).ok().map(String::from));
            word.map(|word| format!(" --{name} {word}")).unwrap_or_default()
        };
        let profile = option("profile", self.profile.or(of_environment.as_deref()));
        let mut ways = outcome.ways_out().to_vec();
        for WayOut { advice, command, .. } in &mut ways {
            match (command, self.role) {
                // The AWS CLI's `--role-arn` assumes no role. It would make that the stack's service role.
                (Some(command), Some(role)) if command.starts_with("aws ") => {
                    *advice += &format!(" Use credentials for the account of {}.", plain_text(role))
                }
                (Some(command), role) => {
                    *command += &format!("{profile}{}", option("role-arn", role))
                }
                (None, _) => {}
            }
        }
        ways
    }
}
