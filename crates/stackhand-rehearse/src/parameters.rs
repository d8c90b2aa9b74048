//! Parameters' values, in the forms that the AWS CLI takes on its command line and in files.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use crate::document::{self, COMMA_ADVICE, Node, Value};
use crate::error::{Checked, Remark, suggestion};
use crate::{Error, Source};

/// What `describe-stacks` shows for a `NoEcho` parameter.
const MASK: &str = "****";
const ENTRY_KEYS: [&str; 4] =
    ["ParameterKey", "ParameterValue", "UsePreviousValue", "ResolvedValue"];
const FORMS: &str = "expected KEY=VALUE, or ParameterKey with ParameterValue";

/// Values for a template's parameters.
///
/// ```
/// use stackhand_rehearse::{Parameters, Source};
///
/// let file = Source::new("prod.json", r#"[{"ParameterKey": "Tag", "ParameterValue": "v2"}]"#);
/// assert_eq!(format!("{:?}", Parameters::read(&file)?), r#"["Tag"]"#);
/// assert_eq!(format!("{:?}", Parameters::parse("Tag=v2")?), r#"["Tag"]"#);
/// # Ok::<(), stackhand_rehearse::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Parameters {
    given: BTreeMap<String, Given>,
    notes: Vec<(String, Remark)>,
}

#[derive(Clone)]
struct Given {
    setting: Setting,
    /// The file and line, unless it was given directly.
    place: Option<(String, usize)>,
    /// Whether it came as a bare `KEY=VALUE` argument, where nothing marks the value's end.
    is_bare: bool,
}

#[derive(Clone)]
enum Setting {
    Value(String),
    /// Whatever the stack has already.
    Previous,
}

/// A name, its setting and its line.
type Entry = (String, Setting, usize);

impl Parameters {
    /// One argument of a command: `KEY=VALUE`, `ParameterKey=KEY,ParameterValue=VALUE`, JSON, or a
    /// file's path with or without `file://`.
    pub fn parse(argument: &str) -> Result<Self, Error> {
        if let Some(path) = argument.strip_prefix("file://") {
            return Self::read(&Source::read(path)?);
        }
        if argument.trim_start().starts_with(['[', '{']) {
            return Self::read(&Source::new("the parameters", argument));
        }
        if !argument.contains('=') && Path::new(argument).exists() {
            return Self::read(&Source::read(argument)?);
        }
        // No error quotes the argument, which may hold a secret.
        let is_shorthand =
            matches!(argument.split_once('='), Some(("ParameterKey" | "ParameterValue", _)));
        if argument.matches("ParameterKey=").count() > usize::from(is_shorthand) {
            return Err(Error::about("the parameters", "repeat the option for each ParameterKey"));
        }
        let (name, setting) =
            pair(argument).filter(|(name, _)| is_name(name)).ok_or_else(|| {
                Error::about(
                    "the parameters",
                    format!("{FORMS}, or the path of a file that exists"),
                )
            })?;
        let given = Given { setting, place: None, is_bare: !is_shorthand };
        Ok(Self { given: [(name, given)].into(), notes: Vec::new() })
    }

    /// A JSON or YAML file in any of the AWS CLI's forms, or one with a `KEY=VALUE` on each line.
    pub fn read(source: &Source) -> Result<Self, Error> {
        let mut notes = Vec::new();
        let located = |remark: Remark| remark.into_error(&source.file);
        let mut given: BTreeMap<String, Given> = BTreeMap::new();
        for (name, setting, line) in file_entries(source, &mut notes)? {
            if !is_name(&name) {
                let cause = "a parameter's name is letters and digits";
                return Err(located(Remark::new(line, cause)));
            }
            let entry = Given { setting, place: Some((source.file.clone(), line)), is_bare: false };
            if let Some((_, first)) = given.insert(name.clone(), entry).and_then(|it| it.place) {
                let cause = format!("{name} is given twice, first on line {first}");
                return Err(located(Remark::new(line, cause)));
            }
        }
        document::withhold_readings(&mut notes, |_, _| true);
        let notes = notes.into_iter().map(|note| (source.file.clone(), note)).collect();
        Ok(Self { given, notes })
    }

    /// The values of several arguments. Of two for one name, the later counts.
    pub fn parse_all(arguments: &[String]) -> Result<Self, Error> {
        let mut all = Self::default();
        for argument in arguments {
            let later = Self::parse(argument)?;
            all.given.extend(later.given);
            all.notes.extend(later.notes);
        }
        Ok(all)
    }

    /// Lays these values over `values`. `previous` gives a parameter's value before the operation.
    pub(crate) fn apply(
        &self,
        values: &mut BTreeMap<String, String>,
        previous: impl Fn(&str) -> Option<String>,
    ) {
        values.extend(self.given.iter().filter_map(|(name, given)| match &given.setting {
            Setting::Value(value) => Some((name.clone(), value.clone())),
            Setting::Previous => Some((name.clone(), previous(name)?)),
        }));
    }

    /// Holds the names against those that the templates declare, and gives the notes. As for
    /// `aws cloudformation deploy`, a file may also serve other templates, so there only a likely
    /// misspelling is refused. `home` is the place to blame for an argument.
    pub(crate) fn check(
        &self,
        declared: &[&String],
        home: (String, usize),
    ) -> Result<Vec<(String, Remark)>, Error> {
        let mut notes = self.notes.clone();
        for (name, given) in &self.given {
            let (file, line) = given.place.as_ref().unwrap_or(&home);
            let (text, is_mistake) = if !declared.contains(&name) {
                let is_unset =
                    |it: &&&String| given.place.is_none() || !self.given.contains_key(**it);
                let hint = suggestion(name, declared.iter().filter(is_unset));
                let is_mistake = given.place.is_none() || !hint.is_empty();
                let ending = if is_mistake { &hint } else { ", so its value is not used" };
                // A stray piece of a secret in Base64 looks like a name with no value.
                let is_stray =
                    matches!(&given.setting, Setting::Value(it) if it.is_empty() || it == "=");
                let name = if is_stray && hint.is_empty() { MASK } else { name };
                (format!("no parameter is named {name}{ending}"), is_mistake)
            } else if given.inner_names().next().is_some() {
                let text = format!(
                    "the value of {name} holds another KEY=VALUE; repeat the option for each \
                     parameter, or write ParameterKey={name},ParameterValue=VALUE to keep it whole"
                );
                (text, given.inner_names().any(|it| !suggestion(it, declared).is_empty()))
            } else {
                continue;
            };
            let remark = Remark::new(*line, text);
            if is_mistake {
                return Err(remark.into_error(file));
            }
            notes.push((file.clone(), remark));
        }
        Ok(notes)
    }
}

impl Given {
    /// What would be further names, had several pairs been put in one argument.
    fn inner_names(&self) -> impl Iterator<Item = &str> {
        let value = match &self.setting {
            Setting::Value(value) if self.is_bare => value,
            _ => "",
        };
        let later = value.split(|c: char| c.is_whitespace() || c == ',' || c == ';').skip(1);
        let later = later.map(|word| word.trim_start_matches(['"', '\'']));
        later.filter_map(|word| Some(word.split_once('=')?.0)).filter(|name| is_name(name))
    }
}

/// The names alone, since a value may be a secret.
impl fmt::Debug for Parameters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.given.keys()).finish()
    }
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric())
}

fn unquoted(text: &str) -> Option<&str> {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
}

/// `KEY=VALUE`, or the AWS CLI's shorthand.
fn pair(text: &str) -> Option<(String, Setting)> {
    let value = |text: &str| Setting::Value(unquoted(text).unwrap_or(text).replace("\\,", ","));
    let (name, setting) = match text.split_once('=')? {
        ("ParameterKey", rest) if rest.contains(',') => {
            let (name, rest) = rest.split_once(',')?;
            let rest = rest.trim_start().replace(",UsePreviousValue=false", "");
            match rest.split_once('=')? {
                ("ParameterValue", text) => (name, value(text)),
                ("UsePreviousValue", flag) if flag.eq_ignore_ascii_case("true") => {
                    (name, Setting::Previous)
                }
                _ => return None,
            }
        }
        ("ParameterValue", rest) if rest.contains(",ParameterKey=") => {
            let (text, name) = rest.rsplit_once(",ParameterKey=")?;
            (name, value(text))
        }
        (name, text) => (name, Setting::Value(text.to_owned())),
    };
    let name = unquoted(name).unwrap_or(name);
    (!name.is_empty()).then(|| (name.to_owned(), setting))
}

fn file_entries(source: &Source, notes: &mut Vec<Remark>) -> Result<Vec<Entry>, Error> {
    let lines = (1..).zip(source.text.lines().map(str::trim));
    let mut lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).peekable();
    let entries = match lines.peek() {
        None => Err(Remark::new(1, "the file is empty")),
        Some((_, first)) if assignment(first).is_some() => {
            lines.map(|(number, line)| line_entry(number, line)).collect()
        }
        Some(_) => entries(&source.parse(notes)?),
    };
    entries.map_err(|remark| remark.into_error(&source.file))
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.strip_prefix("export ").unwrap_or(line).split_once('=')?;
    let is_word = name.trim().chars().all(|c| c.is_alphanumeric() || c == '_');
    is_word.then(|| (name.trim(), value.trim()))
}

fn line_entry(number: usize, line: &str) -> Checked<Entry> {
    let malformed = || Remark::new(number, FORMS);
    let (name, value) = assignment(line).ok_or_else(malformed)?;
    let quoted = unquoted(value).filter(|inner| !inner.contains(&value[..1]));
    let mut later_words = value.split_whitespace().skip(1);
    let starts_more = |word: &str| word.starts_with('#') || assignment(word).is_some();
    if quoted.is_none() && later_words.any(starts_more) {
        let cause = "more follows this value; give each parameter and comment a line of its own, \
            or put the value in quotes";
        return Err(Remark::new(number, cause));
    }
    let (name, setting) =
        pair(&format!("{name}={}", quoted.unwrap_or(value))).ok_or_else(malformed)?;
    Ok((name, setting, number))
}

fn entries(root: &Node) -> Checked<Vec<Entry>> {
    let nested = |key: &str| root.get(key).filter(|node| node.text("").is_err());
    if let Some(resources) = nested("Resources").filter(|node| node.map("").is_ok()) {
        return Err(resources.remark("this is a template; give a file of parameters' values"));
    }
    // The input of `create-stack`, CodePipeline's configuration, and Git sync's deployment file.
    if let Some(inner) = nested("Parameters").or(nested("parameters")) {
        return entries(inner);
    }
    // The output of `describe-stacks`.
    if let Some(stacks) = nested("Stacks") {
        let [stack] = stacks.list("Stacks")? else {
            return Err(stacks.remark("describe one stack only, with --stack-name"));
        };
        return stack.get("Parameters").map_or(Ok(Vec::new()), entries);
    }
    match &root.value {
        Value::List(items) => items.iter().map(item_entry).collect(),
        Value::Map(map) if map.contains_key("ParameterKey") => Ok(vec![item_entry(root)?]),
        Value::Map(map) => {
            let entry = |(name, node): (&String, &Node)| {
                Ok((name.clone(), Setting::Value(value_of(name, node)?), node.line))
            };
            map.iter().map(entry).collect()
        }
        _ => Err(root.remark("expected a list or a mapping of parameters, or lines of KEY=VALUE")),
    }
}

fn item_entry(item: &Node) -> Checked<Entry> {
    let Value::Map(map) = &item.value else {
        let pair = item.text("").ok().and_then(pair).ok_or_else(|| item.remark(FORMS))?;
        return Ok((pair.0, pair.1, item.line));
    };
    document::check_keys(map, &ENTRY_KEYS, "key")?;
    let key = item.get("ParameterKey").ok_or_else(|| item.remark("this has no ParameterKey"))?;
    let name = key.text("ParameterKey")?.trim();
    let keeps = item.get("UsePreviousValue").and_then(|flag| flag.text("").ok());
    let setting = match item.get("ParameterValue") {
        _ if keeps.is_some_and(|flag| flag.eq_ignore_ascii_case("true")) => Setting::Previous,
        Some(value) if value.text("") == Ok(MASK) => Setting::Previous,
        Some(value) => Setting::Value(value_of(name, value)?),
        None => return Err(key.remark(format!("{name} has no ParameterValue"))),
    };
    Ok((name.to_owned(), setting, key.line))
}

/// A list becomes its comma-separated items.
fn value_of(name: &str, node: &Node) -> Checked<String> {
    // Such a name may be the rest of a secret.
    if node.value == Value::Null {
        return Err(
            node.remark(format!("a value is missing; write '' for none, and {COMMA_ADVICE}"))
        );
    }
    let what = format!("the value of {name}");
    let items = node.one_or_many().iter().map(|item| item.text(&what));
    Ok(items.collect::<Checked<Vec<_>>>()?.join(","))
}
