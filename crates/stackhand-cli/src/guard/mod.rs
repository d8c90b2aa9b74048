//! `stackhand guard`: runs a deploy tool, and follows every operation that it begins.

mod session;
mod target;
mod tool;
mod verdict;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;

use crate::report::{ReportFile, add_to_job_summary};
use crate::terminal::Terminal;
use crate::{Refusal, annotation, aws, wait};

/// The judge ends a deployment that does not advance, so this only bounds other resources.
const LONGEST_OPERATION: Duration = stackhand::mins(48 * 60);

/// Run a deploy command, cancel an update whose ECS deployment fails, and give one verdict
///
/// The command's input and output are left alone. The guard writes to standard error.
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Exit status: 1 a deployment failed, 128 and the signal if interrupted, the command's own if that is not 0, 2 something could not be judged."
)]
pub(crate) struct Args {
    /// A stack's name or id; may be repeated [default: the assembly's stacks]
    #[arg(long = "stack", value_name = "STACK", value_parser = NonEmptyStringValueParser::new())]
    stacks: Vec<String>,
    /// The CDK's cloud assembly, which may appear only once the command runs
    #[arg(long, value_name = "FOLDER", default_value = "cdk.out", conflicts_with = "stacks")]
    assembly: PathBuf,
    /// When a deployment fails, end the command and leave the stack as it is
    #[arg(long)]
    no_cancel: bool,
    #[command(flatten)]
    policy: wait::Policy,
    #[command(flatten)]
    report: ReportFile,
    #[command(flatten)]
    account: aws::Account,
    /// The deploy command, such as `cdk deploy --all`
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Returns the exit status.
pub(crate) fn run(args: &Args) -> Result<u8, Refusal> {
    args.report.prepare()?;
    let names = Vec::from_iter(args.stacks.iter().map(String::as_str));
    let verdict =
        args.account.run(&names, async |config| Ok(session::run(args, config).await))??;
    let (mut out, profile) = (Terminal::stderr(), args.account.profile.as_deref());
    let (value, print) =
        (verdict.to_json(profile), |out: &mut Terminal| verdict.print(out, profile));
    add_to_job_summary(&value, print);
    if let Err(error) = args.report.write(value, print) {
        out.error(error);
    }
    if verdict.status() != 0 {
        annotation::error(&mut out, true, &verdict.summary());
    }
    verdict.warn_of_logs();
    print(&mut out);
    Ok(verdict.status())
}
