//! `stackhand guard`: runs a deploy tool, and follows every operation that it begins.

mod args;
mod session;
mod target;
#[cfg(test)]
mod tests;
mod tool;
mod verdict;

pub(crate) use self::args::Args;
use self::session::Session;
use crate::printer::Printer;
use crate::terminal::Terminal;
use crate::{Refusal, report};

/// Returns the exit status.
pub(crate) fn run(args: &Args) -> Result<u8, Refusal> {
    args.report.prepare()?;
    let (names, mut stderr) =
        (Vec::from_iter(args.stacks.iter().map(String::as_str)), Terminal::stderr());
    let (mut out, access) = (Printer::new(&mut stderr), args.account.access());
    let verdict = args
        .account
        .run(&names, async |config| Ok(Session::new(args, config, &mut out).run().await))??;
    let (value, text) =
        (verdict.to_json(access), |out: &mut Printer<'_>| verdict.print(out, access));
    report::add_to_job_summary(&value, text);
    if let Err(error) = args.report.write(value, text) {
        Terminal::stderr().error(error);
    }
    if verdict.status() != 0 {
        report::annotate(&verdict.summary());
    }
    out.warn_of_logs(&Vec::from_iter(verdict.judged().map(|(_, outcome)| outcome)));
    text(&mut out);
    Ok(verdict.status())
}
