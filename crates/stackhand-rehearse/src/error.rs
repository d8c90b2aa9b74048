//! Bad input, and where it is.

/// Input that cannot be rehearsed. It displays as `file:line: cause`.
///
/// ```
/// let error = stackhand_rehearse::Source::read("no-such.yaml").unwrap_err();
/// assert!(error.to_string().starts_with("no-such.yaml: cannot be read"));
/// ```
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub(crate) fn about(subject: &str, cause: impl AsRef<str>) -> Self {
        Self(format!("{subject}: {}", cause.as_ref()))
    }
}

impl From<stackhand_project::Error> for Error {
    fn from(error: stackhand_project::Error) -> Self {
        Self(error.to_string())
    }
}

/// Something to say about one line of a template.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Remark {
    pub(crate) line: usize,
    pub(crate) text: String,
}

pub(crate) type Checked<T> = Result<T, Remark>;

impl Remark {
    pub(crate) fn new(line: usize, text: impl Into<String>) -> Self {
        Self { line, text: text.into() }
    }

    pub(crate) fn locate(&self, file: &str) -> String {
        format!("{file}:{}: {}", self.line, self.text)
    }

    pub(crate) fn into_error(self, file: &str) -> Error {
        Error(self.locate(file))
    }
}

/// `"; did you mean X?"` if one of the known names is close, or else nothing.
pub(crate) fn suggestion<T: AsRef<str>>(wrong: &str, known: impl IntoIterator<Item = T>) -> String {
    // CloudFormation's longest name; comparing is quadratic in the length.
    if wrong.len() > 255 {
        return String::new();
    }
    let wrong = wrong.to_lowercase();
    let distance = |name: &T| strsim::osa_distance(&wrong, &name.as_ref().to_lowercase());
    let closest = known.into_iter().min_by_key(distance);
    let closest = closest.filter(|name| distance(name) <= (wrong.len() / 3).clamp(1, 3));
    closest.map(|name| format!("; did you mean {}?", name.as_ref())).unwrap_or_default()
}
