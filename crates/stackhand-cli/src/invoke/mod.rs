//! `stackhand invoke`: one operation of a built handler, with this process as Lambda,
//! CloudFormation, the wake-ups and the table.

mod args;
mod environment;
mod file;
mod function;
mod operation;
mod process;
mod report;
mod request;
mod saved;
mod server;

pub(crate) use self::args::Args;
use self::environment::Environment;
use self::function::Function;
use self::report::Report;
use self::request::Request;
use crate::terminal::Terminal;
use crate::{Exit, Refusal};

pub(crate) fn run(args: &Args, out: &mut Terminal) -> Result<Exit, Refusal> {
    let mut notes = Vec::new();
    let request = Request::read(args, &mut notes)?;
    let binary = process::locate(&args.binary)?;
    let environment = Environment::load(args, request.region())?;

    let mut report = Report::new(out, environment.secrets());
    for line in notes.iter().chain(&environment.statement) {
        report.line(line);
    }
    report.heading(&request);
    let mut function = Function::start(&binary, args, &environment, &mut report)?;
    let ended = operation::run(&request, args, &environment, &mut function);
    function.stop();
    Ok(report.ending(&ended))
}
