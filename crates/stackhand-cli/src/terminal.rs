//! Writing to a terminal, a file or a pipe that may close early.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use anstyle::{AnsiColor, Style};
use stackhand::host::plain_lines;
use stackhand::plain_text;

use crate::Refusal;

pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const UNDOING: Style = AnsiColor::Yellow.on_default();
pub(crate) const BUSY: Style = AnsiColor::Cyan.on_default();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();

/// An output stream that drops colour where it is not wanted, and never panics.
pub(crate) struct Terminal {
    stream: Box<dyn Write>,
    failure: Option<io::Error>,
    is_blank: bool,
}

impl Terminal {
    pub(crate) fn stdout() -> Self {
        Self { stream: Box::new(anstream::stdout()), failure: None, is_blank: true }
    }

    pub(crate) fn stderr() -> Self {
        Self { stream: Box::new(anstream::stderr()), failure: None, is_blank: true }
    }

    pub(crate) fn file(file: std::fs::File) -> Self {
        Self { stream: Box::new(anstream::StripStream::new(file)), failure: None, is_blank: true }
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.is_blank
    }

    pub(crate) fn line(&mut self, text: impl Display) {
        self.is_blank = false;
        if self.failure.is_none() {
            self.failure = writeln!(self.stream, "{text}").err();
        }
    }

    pub(crate) fn error(&mut self, message: impl Display) {
        self.line(format_args!(
            "{BAD}error:{BAD:#} {}",
            plain_lines(&message.to_string()).join("\n")
        ));
    }

    /// A reader that left early (`| head`) changes no exit status; a full disk does.
    pub(crate) fn finish(self) -> Result<(), Refusal> {
        match self.failure {
            Some(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(format!("cannot write the output: {error}").into())
            }
            _ => Ok(()),
        }
    }
}

/// The colour of one of CloudFormation's statuses.
pub(crate) fn status_style(status: &str) -> Style {
    match status {
        _ if status.ends_with("_FAILED") => BAD,
        _ if status.contains("ROLLBACK") => UNDOING,
        _ if status.ends_with("_COMPLETE") => GOOD,
        _ if status.ends_with("_IN_PROGRESS") => BUSY,
        _ => FAINT,
    }
}

/// Someone else's text in lines that break only between words, so that an ARN can still be copied.
pub(crate) fn wrap(text: &str, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&plain_text(text), options).into_iter().map(String::from).collect()
}
