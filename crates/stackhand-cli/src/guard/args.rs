//! The arguments of `stackhand guard`.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::report::ReportFile;
use crate::{aws, wait};

/// Run a deploy command, cancel an update whose ECS deployment fails, and give one verdict
///
/// The command's input and output are left alone. The guard writes to standard error.
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Exit status: 1 a service, an operation or a change set failed, 128 and the signal if interrupted, the command's own if that is not 0, 2 something could not be judged."
)]
pub(crate) struct Args {
    /// A stack's name or id; may be repeated [default: the assembly's stacks]
    #[arg(long = "stack", value_name = "STACK", value_parser = stack)]
    pub(super) stacks: Vec<String>,
    /// The CDK's cloud assembly, which may appear only once the command runs
    #[arg(long, value_name = "FOLDER", default_value = "cdk.out", conflicts_with = "stacks")]
    pub(super) assembly: PathBuf,
    /// When a deployment fails, end the command and leave the stack as it is
    #[arg(long)]
    pub(super) no_cancel: bool,
    #[command(flatten)]
    pub(super) policy: wait::Policy,
    #[command(flatten)]
    pub(super) report: ReportFile,
    #[command(flatten)]
    pub(super) account: aws::Account,
    /// The deploy command, such as `cdk deploy --all`
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub(super) command: Vec<OsString>,
}

/// A list would match no stack, so the command would run unguarded.
fn stack(text: &str) -> Result<String, &'static str> {
    if text.is_empty() || text.contains(|it: char| it == ',' || it == '*' || it.is_whitespace()) {
        return Err("expected one stack's name or id; repeat --stack for each");
    }
    Ok(text.to_owned())
}
