//! A template's bytes, and the name that errors give it.

use std::fmt;
use std::path::Path;

use crate::Error;
use crate::document::{self};

/// A YAML or JSON template that has not been parsed yet.
///
/// ```
/// let source = stackhand_rehearse::Source::new("empty.yaml", "Resources: {}");
/// assert_eq!(format!("{source:?}"), "empty.yaml");
/// ```
#[derive(Clone)]
pub struct Source {
    pub(crate) file: String,
    pub(crate) bytes: Vec<u8>,
}

impl Source {
    /// A template in memory. `file` is what errors and notes call it.
    pub fn new(file: impl Into<String>, text: impl Into<Vec<u8>>) -> Self {
        Self { file: file.into(), bytes: text.into() }
    }

    /// Reads a file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Ok(Self::new(path.display().to_string(), stackhand_project::read_text(path)?))
    }

    /// Its text, without a byte-order mark and with plain line ends.
    pub fn text(&self) -> Result<String, Error> {
        document::decode(&self.bytes).map_err(|remark| remark.into_error(&self.file))
    }

    /// Any document as CloudFormation reads it, so with every scalar as a string. `notes` gets whatever
    /// its author may not expect.
    pub fn to_json(&self, notes: &mut Vec<String>) -> Result<serde_json::Value, Error> {
        let mut remarks = Vec::new();
        let root =
            document::parse(&self.bytes, &mut remarks).map_err(|it| it.into_error(&self.file))?;
        notes.extend(remarks.iter().map(|remark| remark.locate(&self.file)));
        Ok(root.to_json())
    }
}

/// The name alone, since the text holds property values.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)
    }
}
