//! A document's text, and the name that errors give it.

use std::fmt;
use std::path::Path;

use crate::Error;
use crate::document::{self, Node, Value};
use crate::error::Remark;

/// CloudFormation's own limit.
const MAX_BYTES: usize = 1 << 20;
/// Where `aws cloudformation get-template` puts the template.
const BODY: &str = "TemplateBody";

/// A YAML or JSON template that has not been parsed yet.
///
/// ```
/// let source = stackhand_rehearse::Source::new("empty.yaml", "Resources: {}");
/// assert_eq!(format!("{source:?}"), "empty.yaml");
/// ```
#[derive(Clone, Default)]
pub struct Source {
    pub(crate) file: String,
    pub(crate) text: String,
}

impl Source {
    /// A template in memory. `file` is what errors and notes call it.
    pub fn new(file: impl Into<String>, text: impl Into<String>) -> Self {
        Self { file: file.into(), text: text.into() }
    }

    /// Reads a file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Ok(Self::new(path.display().to_string(), stackhand_project::read_text(path)?))
    }

    /// Any document as CloudFormation reads it, so with every scalar as a string. `notes` gets whatever
    /// its author may not expect.
    pub fn to_json(&self, notes: &mut Vec<String>) -> Result<serde_json::Value, Error> {
        let mut remarks = Vec::new();
        let root = self.parse(&mut remarks)?;
        notes.extend(remarks.iter().map(|remark| remark.locate(&self.file)));
        Ok(root.to_json())
    }

    pub(crate) fn parse(&self, notes: &mut Vec<Remark>) -> Result<Node, Error> {
        // `get-template` indents a template, which can make it several times as long.
        let limit = if self.text.contains(BODY) { 4 * MAX_BYTES } else { MAX_BYTES };
        if self.text.len() > limit {
            let cause = "the file is larger than CloudFormation's limit of 1 MB";
            return Err(Error::about(&self.file, cause));
        }
        // With `--output text`, such lines follow the template.
        let text = self.text.split("\nSTAGESAVAILABLE\t").next().unwrap_or_default();
        document::parse(text, notes).map_err(|remark| remark.into_error(&self.file))
    }

    /// The template that it holds, alone or in the output of `get-template`, and what to call that.
    pub(crate) fn template(&self, notes: &mut Vec<Remark>) -> Result<(String, Node), Error> {
        let root = self.parse(notes)?;
        // With `--output yaml-stream`, the answer is in a list.
        let body = root.one_or_many().iter().find_map(|it| it.get(BODY)).unwrap_or(&root);
        match &body.value {
            // A YAML template comes as one string, whose lines are not the file's.
            Value::Text(text) if text.contains(['\n', '{']) && text.contains("Resources") => {
                let inner = Self::new(format!("{} ({BODY})", self.file), text);
                notes.clear();
                inner.parse(notes).map(|root| (inner.file, root))
            }
            _ => Ok((self.file.clone(), body.clone())),
        }
    }

    /// Adds to an error how to get a template, if this is another tool's source.
    pub(crate) fn advise(&self, error: Error) -> Error {
        let has_any = |marks: &[&str]| marks.iter().any(|mark| self.text.contains(mark));
        let has_section = |name: &str| {
            let (yaml, json) = (format!("{name}:"), format!("\"{name}\":"));
            self.text.lines().any(|it| it.starts_with(&yaml) || it.trim_start().starts_with(&json))
        };
        let advice = if has_any(&["Rain::"]) || ["Rain", "Modules"].into_iter().any(has_section) {
            format!("rain, so rehearse what `rain pkg {}` prints", self.file)
        } else if has_any(&["${self:", "${opt:", "${sls:", "${file("])
            || has_section("service") && has_section("provider")
        {
            "the Serverless Framework, so run `serverless package` and rehearse \
             .serverless/cloudformation-template-update-stack.json"
                .to_owned()
        } else {
            return error;
        };
        Error::about(&error.to_string(), format!("this looks like a source for {advice}"))
    }
}

/// The name alone, since the text holds property values.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)
    }
}
