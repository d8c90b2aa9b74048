//! A verdict beyond the terminal: Markdown or JSON for `--report`, and what GitHub Actions shows.

use std::fs::{File, OpenOptions};
use std::path::PathBuf;

use serde_json::Value;
use stackhand::plain_text;

use crate::printer::Printer;
use crate::terminal::Terminal;
use crate::{Refusal, json};

#[derive(Debug, clap::Args)]
pub(crate) struct ReportFile {
    /// Also write the verdict here: as JSON if the name ends in .json, and else as Markdown
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

impl ReportFile {
    /// Writes an error first, so that a bad path shows before any work and no old verdict outlives one.
    pub(crate) fn prepare(&self) -> Result<(), Refusal> {
        let error = "stackhand ended before it reached a verdict. Its standard error says why.";
        self.write(serde_json::json!({"verdict": "error", "error": error}), |out| out.line(error))
    }

    pub(crate) fn write(
        &self,
        value: Value,
        text: impl FnOnce(&mut Printer<'_>),
    ) -> Result<(), Refusal> {
        let Some(path) = &self.report else { return Ok(()) };
        let file = File::create(path)
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        let mut out = Terminal::file(file);
        match path.extension() {
            Some(extension) if extension.eq_ignore_ascii_case("json") => {
                json::print(&mut out, value)
            }
            _ => print_markdown(&mut out, &value, text),
        }
        out.finish()
    }
}

/// Has a failure shown on the run's summary page. The runner reads standard error too, which leaves
/// standard output to `--json`.
pub(crate) fn annotate(message: &str) {
    if std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
        // Plain text has no line ends, so only the escape character itself is left to escape.
        let message = plain_text(message).replace('%', "%25");
        Terminal::stderr().line(format_args!("::error title=stackhand::{message}"));
    }
}

/// A summary that cannot be written changes no verdict.
pub(crate) fn add_to_job_summary(value: &Value, text: impl FnOnce(&mut Printer<'_>)) {
    let open = |path| OpenOptions::new().create(true).append(true).open(path).ok();
    if let Some(file) = std::env::var_os("GITHUB_STEP_SUMMARY").and_then(open) {
        print_markdown(&mut Terminal::file(file), value, text);
    }
}

/// Outside text never starts a line, so it cannot close the fence.
fn print_markdown(out: &mut Terminal, value: &Value, text: impl FnOnce(&mut Printer<'_>)) {
    out.line(format_args!(
        "## stackhand: {}\n\n~~~~text",
        value["verdict"].as_str().unwrap_or_default()
    ));
    text(&mut Printer::new(out));
    out.line("~~~~");
}
