//! Rewrites a YAML template as JSON text, with short forms such as `!Ref` in their long forms.
//!
//! Text takes a fraction of a tree's memory. Each key stays on its line.

use std::collections::HashMap;
use std::ops::Range;

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};
use serde_json::{Number, Value};

use crate::{Error, Result};

const DEEPEST_NESTING: usize = 100;
/// A template has at most 1 MB, so only aliases can reach this.
const LARGEST_JSON: usize = 16 << 20;

pub(super) fn to_json(yaml: &str) -> Result<String> {
    let mut writer = Writer {
        parser: Parser::new_from_str(yaml),
        line: 1,
        json: String::new(),
        json_line: 1,
        anchors: HashMap::new(),
    };
    loop {
        match writer.next()? {
            Event::StreamEnd => return Ok(writer.json),
            Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd => {}
            event if writer.json.is_empty() => writer.node(event, 0)?,
            // A closing `---` starts an empty document.
            Event::Scalar(text, ..) if plain(&text).is_null() => {}
            _ => return Err(writer.refuse("a second document starts")),
        }
    }
}

struct Writer<'a> {
    parser: Parser<'a, StrInput<'a>>,
    line: usize,
    json: String,
    json_line: usize,
    anchors: HashMap<usize, Range<usize>>,
}

impl<'a> Writer<'a> {
    fn next(&mut self) -> Result<Event<'a>> {
        let Some(next) = self.parser.next() else { return Ok(Event::StreamEnd) };
        // The parser's own message may quote the template.
        let (event, span) = next.map_err(|error| {
            Error::internal(format!("line {}: neither JSON nor YAML.", error.marker().line()))
        })?;
        self.line = span.start.line();
        Ok(event)
    }

    fn refuse(&self, why: &str) -> Error {
        Error::internal(format!("line {}: {why}.", self.line))
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<()> {
        if depth > DEEPEST_NESTING {
            return Err(self.refuse(&format!("nested more than {DEEPEST_NESTING} levels deep")));
        }
        let (anchor, tag) = match &event {
            Event::Scalar(_, _, anchor, tag)
            | Event::SequenceStart(anchor, tag)
            | Event::MappingStart(anchor, tag) => (*anchor, tag.clone()),
            Event::Alias(anchor) => return self.alias(*anchor),
            _ => return Err(self.refuse("a value is missing")),
        };
        let start = self.json.len();
        let function = tag.as_ref().filter(|tag| !tag.is_yaml_core_schema()).map(|tag| &tag.suffix);
        if let Some(name) = function {
            let prefix = if name == "Ref" || name == "Condition" { "" } else { "Fn::" };
            self.json += &format!("{{{}:", Value::from(format!("{prefix}{name}")));
        }
        match event {
            Event::Scalar(text, style, ..) => {
                let is_text = style != ScalarStyle::Plain
                    || function.is_some()
                    || tag.as_ref().is_some_and(|tag| tag.suffix == "str");
                self.json += &if is_text { text.into() } else { plain(&text) }.to_string();
            }
            Event::MappingStart(..) => self.collection(true, depth)?,
            _ => self.collection(false, depth)?,
        }
        self.json.extend(function.map(|_| '}'));
        self.anchors.insert(anchor, start..self.json.len());
        Ok(())
    }

    fn collection(&mut self, has_keys: bool, depth: usize) -> Result<()> {
        self.json.push(if has_keys { '{' } else { '[' });
        let start = self.json.len();
        loop {
            let mut event = self.next()?;
            if matches!(event, Event::MappingEnd | Event::SequenceEnd) {
                self.json.push(if has_keys { '}' } else { ']' });
                return Ok(());
            }
            self.json.extend((self.json.len() > start).then_some(','));
            if has_keys {
                self.key(event)?;
                event = self.next()?;
            }
            self.node(event, depth + 1)?;
        }
    }

    fn key(&mut self, event: Event<'a>) -> Result<()> {
        let Event::Scalar(key, ..) = event else { return Err(self.refuse("a key is not text")) };
        if key == "<<" {
            return Err(self.refuse("CloudFormation does not read YAML's merge key"));
        }
        self.json.extend((self.json_line..self.line).map(|_| '\n'));
        self.json_line = self.json_line.max(self.line);
        self.json += &format!("{}:", Value::from(key));
        Ok(())
    }

    fn alias(&mut self, anchor: usize) -> Result<()> {
        let copy = self.anchors.get(&anchor).and_then(|range| self.json.get(range.clone()));
        let copy = copy.ok_or_else(|| self.refuse("an alias does not name a whole value"))?;
        if self.json.len() + copy.len() > LARGEST_JSON {
            return Err(self.refuse("its aliases expand to more than a template may hold"));
        }
        let copy = copy.replace('\n', "");
        self.json += &copy;
        Ok(())
    }
}

/// An unquoted scalar, by YAML 1.1 as in CloudFormation. A number that JSON spells otherwise stays text.
fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => true.into(),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => false.into(),
        _ => match text.parse::<Number>() {
            Ok(number) if number.to_string() == text => number.into(),
            _ => text.into(),
        },
    }
}
