//! The one way in which the command reads a user's text file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result};

/// Far more than a template, a schema or a model takes, even as UTF-16.
const USUAL_MEGABYTES: u64 = 16;

/// A file's text with plain line ends. It may be UTF-8, or the UTF-16 that PowerShell writes.
pub fn read_text(path: &Path) -> Result<String> {
    read_text_up_to(path, USUAL_MEGABYTES)
}

/// Like [`read_text`], for a file that may be larger.
pub fn read_text_up_to(path: &Path, megabytes: u64) -> Result<String> {
    let (limit, mut bytes) = (megabytes << 20, Vec::new());
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::in_file(path, format!("cannot be read: {error}")))?;
    if bytes.len() as u64 > limit {
        return Err(Error::in_file(path, format!("the file is larger than {megabytes} MB")));
    }
    // A byte-order mark overrules UTF-8, and is dropped.
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let Some(offset) = text.find(|c| c == '\0' || is_damaged && c == char::REPLACEMENT_CHARACTER)
    else {
        return Ok(text);
    };
    let (file, line) = (path.display(), 1 + text[..offset].matches('\n').count());
    let name = encoding.name();
    Err(Error::new(format!("{file}:{line}: this line is not {name} text; save the file as UTF-8")))
}
