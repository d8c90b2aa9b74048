//! Rewrites a YAML template as JSON text, with short forms such as `!Ref` in their long forms.
//!
//! Text takes a fraction of a tree's memory. Each key and each item of a list stays on its line.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, StrInput};
use serde_json::{Number, Value};

const DEEPEST_NESTING: usize = 100;
/// A template has at most 1 MB.
const MOST_ALIASED_BYTES: usize = 4 << 20;
/// Each repair reads the document again.
const MOST_REREAD_BYTES: usize = 8 << 20;

/// A YAML document, as JSON text.
#[derive(Default)]
pub struct Yaml {
    /// Empty for an empty document. A repeated key is repeated here too.
    pub json: String,
    /// The line of the first alias. Each has been replaced by a copy.
    pub first_alias: Option<usize>,
    /// The line of the first `<<`, which has been left as a key.
    pub first_merge: Option<usize>,
}

/// A line, and what is wrong with it. It quotes nothing of the document.
type Mistake = (usize, String);
type Respell<'a> = &'a mut dyn FnMut(usize, &str, &Value) -> Option<String>;

impl Yaml {
    /// Reads a document. `respell` sees the line, the text and the value of each unquoted scalar,
    /// keys included, and may give a string to take its place. It may see a scalar twice.
    pub fn read(
        text: &str,
        mut respell: impl FnMut(usize, &str, &Value) -> Option<String>,
    ) -> Result<Self, Mistake> {
        Self::convert(text, &mut respell).or_else(|mistake| match repaired(text) {
            Cow::Owned(text) => Self::convert(&text, &mut respell),
            Cow::Borrowed(_) => Err(mistake),
        })
    }

    fn convert<'a>(text: &'a str, respell: Respell<'a>) -> Result<Self, Mistake> {
        let mut writer = Writer {
            parser: Parser::new_from_str(text),
            respell,
            line: 1,
            out: Self::default(),
            out_line: 1,
            anchors: HashMap::new(),
            aliased_bytes: 0,
        };
        loop {
            match writer.next()? {
                None => return Ok(writer.out),
                Some(event) if !event.is_node() => {}
                // A `---` at either end makes an empty document.
                Some(Event::Scalar { value, .. }) if plain(&value).is_null() => {}
                Some(event) if writer.out.json.is_empty() => {
                    writer.catch_up();
                    writer.node(event, 0)?;
                }
                Some(_) => return Err(writer.refuse("a second YAML document starts here")),
            }
        }
    }
}

/// Respells `"x"#comment` and `[-, a]`, which the parsers of YAML 1.1 read and this one refuses.
fn repaired(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for _ in 0..MOST_REREAD_BYTES / text.len().max(1) {
        let Some(error) = Parser::new_from_str(&text).find_map(Result::err) else { break };
        let at = error.marker().byte_offset().unwrap_or_default();
        let repair = match (error.kind(), text.get(at..=at)) {
            (ErrorKind::CommentNotSeparated, Some("#")) => " #",
            (ErrorKind::PlainScalarStartsWithDashFlowIndicator, Some("-")) => "'-'",
            _ => break,
        };
        text.to_mut().replace_range(at..=at, repair);
    }
    text
}

struct Writer<'a> {
    parser: Parser<'a, StrInput<'a>>,
    respell: Respell<'a>,
    line: usize,
    out: Yaml,
    out_line: usize,
    anchors: HashMap<usize, Range<usize>>,
    aliased_bytes: usize,
}

impl<'a> Writer<'a> {
    fn next(&mut self) -> Result<Option<Event<'a>>, Mistake> {
        let next = self.parser.next().transpose().map_err(|error| {
            let cause = match error.kind() {
                ErrorKind::UnexpectedCharacter { .. } => "unexpected character".to_owned(),
                _ => error.info(),
            };
            (error.marker().line(), format!("not valid YAML: {cause}"))
        })?;
        Ok(next.map(|(event, span)| {
            self.line = span.start.line();
            event
        }))
    }

    fn next_within(&mut self) -> Result<Event<'a>, Mistake> {
        self.next()?.ok_or_else(|| self.refuse("a value is missing"))
    }

    fn refuse(&self, why: &str) -> Mistake {
        (self.line, why.to_owned())
    }

    /// Brings the JSON to the YAML's line.
    fn catch_up(&mut self) {
        self.out.json.extend((self.out_line..self.line).map(|_| '\n'));
        self.out_line = self.out_line.max(self.line);
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<(), Mistake> {
        if depth > DEEPEST_NESTING {
            return Err(self.refuse(&format!("nested more than {DEEPEST_NESTING} levels deep")));
        }
        let (start, anchor, tag) = (self.out.json.len(), event.anchor_id(), event.tag());
        let is_text = tag.is_some_and(|tag| tag.is_custom() || tag.core_suffix() == Some("str"));
        let function = match tag.filter(|tag| tag.is_custom()).map(|tag| tag.parts()) {
            // A lone `!` only makes its scalar text.
            None | Some(("", "!")) => None,
            Some(("!", name @ ("Ref" | "Condition"))) => Some(name.to_owned()),
            Some(("!", name)) => Some(format!("Fn::{name}")),
            Some(_) => return Err(self.refuse("CloudFormation does not read this tag")),
        };
        if let Some(name) = &function {
            self.out.json += &format!("{{{}:", Value::from(name.as_str()));
        }
        match event {
            Event::Scalar { value: text, style: ScalarStyle::Plain { .. }, .. } if !is_text => {
                let value = plain(&text);
                let respelt = (self.respell)(self.line, &text, &value);
                self.out.json += &respelt.map_or(value, Value::from).to_string();
            }
            Event::Scalar { value, .. } => self.out.json += &Value::from(value).to_string(),
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id),
            Event::MappingStart { .. } => self.collection(true, depth)?,
            Event::SequenceStart { .. } => self.collection(false, depth)?,
            _ => return Err(self.refuse("a value is missing")),
        }
        self.out.json.extend(function.map(|_| '}'));
        self.anchors.extend(anchor.map(|anchor| (anchor, start..self.out.json.len())));
        Ok(())
    }

    fn collection(&mut self, has_keys: bool, depth: usize) -> Result<(), Mistake> {
        self.out.json.push(if has_keys { '{' } else { '[' });
        let start = self.out.json.len();
        loop {
            let mut event = self.next_within()?;
            if matches!(event, Event::MappingEnd { .. } | Event::SequenceEnd { .. }) {
                self.out.json.push(if has_keys { '}' } else { ']' });
                return Ok(());
            }
            self.out.json.extend((self.out.json.len() > start).then_some(','));
            self.catch_up();
            if has_keys {
                self.key(&event)?;
                event = self.next_within()?;
            }
            self.node(event, depth + 1)?;
        }
    }

    fn key(&mut self, event: &Event<'a>) -> Result<(), Mistake> {
        let scalar = event.scalar().filter(|_| event.tag().is_none_or(|tag| !tag.is_custom()));
        let (key, style) = scalar.ok_or_else(|| self.refuse("a key must be a single value"))?;
        if key == "<<" {
            self.out.first_merge.get_or_insert(self.line);
        }
        let is_plain = matches!(style, ScalarStyle::Plain { .. }) && event.tag().is_none();
        let respelt = is_plain.then(|| (self.respell)(self.line, key, &plain(key))).flatten();
        self.out.json += &format!("{}:", Value::from(respelt.as_deref().unwrap_or(key)));
        Ok(())
    }

    fn alias(&mut self, anchor: usize) -> Result<(), Mistake> {
        let copy = self.anchors.get(&anchor).and_then(|range| self.out.json.get(range.clone()));
        let copy = copy.ok_or_else(|| self.refuse("this alias does not name a whole value"))?;
        self.aliased_bytes += copy.len();
        if self.aliased_bytes > MOST_ALIASED_BYTES {
            return Err(self.refuse("the aliases expand to far more than a template may hold"));
        }
        let copy = copy.replace('\n', "");
        self.out.json += &copy;
        self.out.first_alias.get_or_insert(self.line);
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
