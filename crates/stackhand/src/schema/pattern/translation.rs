//! Rewrites a pattern token by token, wherever fancy-regex would read it differently.

use std::sync::LazyLock;

use regex_lite::Regex;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Java,
    /// What JSON Schema validators make of the same text: chiefly a wider `.` and `\s`.
    JsonSchema,
}

/// Stands for what has no translation. It does not compile, so the pattern is not enforced.
const UNSUPPORTED: &str = r"\y";

/// In Java's reading and in JSON Schema's. The capital letter is the complement.
const CLASSES: [(&str, [&str; 2]); 5] = [
    (r"\d", ["0-9"; 2]),
    (r"\w", ["0-9A-Za-z_"; 2]),
    (r"\s", [r"\t-\r ", r"\s\uFEFF"]),
    (r"\h", [r"\t\p{Zs}\u180E"; 2]),
    (r"\v", [r"\n-\r\x85\u2028\u2029", r"\x0B"]),
];
const CONTROLS: [(&str, u32); 6] =
    [(r"\a", 7), (r"\t", 9), (r"\n", 10), (r"\f", 12), (r"\r", 13), (r"\e", 27)];
/// Names for `\p{..}` that are ASCII only: in both readings, and in Java's alone.
const POSIX: [&str; 5] = ["ASCII", "Blank", "Graph", "Print", "XDigit"];
const JAVA_POSIX: [&str; 8] =
    ["Alnum", "Alpha", "Cntrl", "Digit", "Lower", "Punct", "Space", "Upper"];
const NOT_LINE_END: &str = r"[^\n\r\x85\u2028\u2029]";
/// Java's `$` also matches before a final line end.
const END: &str = r"(?:\r\n|[\n\r\x85\u2028\u2029])?\z";

/// The linear engine unrolls a count, so `\p{L}{1,2048}` would take seconds to compile.
const MOST_UNROLLED: usize = 256;
const MOST_UNROLLED_UNICODE: usize = 16;

/// The tokens outside a class, and those inside one.
static TOKENS: LazyLock<[Option<Regex>; 2]> = LazyLock::new(|| {
    let group = r"\(\?(?:[=!>]|<[=!]|P?<\w+>|[a-zA-Z-]*[:)])";
    // Java applies a count that follows a repeat to nothing.
    let repeat = r"((?:[*+?]|\{\d+,?\d*\})[?+]?)(?:\{\d+,?\d*\}[?+]?)*";
    // Two escapes that make a surrogate pair are one character.
    let single =
        r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\[pPxu]\{[^}]*\}|\\[pP].|\\x..|\\u....|\\.|.";
    [
        format!(r"{group}|{repeat}|\\[1-9]\d*|\\k<\w+>|\\Q.*?(?:\\E|$)"),
        r"\[:[a-z]+:\]|&&".to_owned(),
    ]
    .map(|own| Regex::new(&format!(r"(?s)^(?:{own}|\[\^?|{single})")).ok())
});

/// `text` in fancy-regex's syntax, or why it is no pattern.
pub(super) fn translate(text: &str, dialect: Dialect) -> Result<String, String> {
    let mut scanner = Scanner { rest: text, dialect };
    let (mut written, mut has_dot_all) = (String::new(), false);
    // Where in `written` each open group starts, and what a repeat would apply to.
    let (mut groups, mut atom) = (Vec::new(), None);
    while let Some((token, repeat)) = scanner.next(false) {
        if let Some(repeat) = repeat {
            let start = atom.take().ok_or(format!("has a {repeat} with nothing to repeat"))?;
            let body = written.split_off(start);
            written += &repeated(&body, repeat);
            continue;
        }
        atom = Some(written.len());
        // A look-ahead would take the pattern off the linear engine, so it is written only if needed.
        let is_last =
            matches!(scanner.rest.trim_start_matches(')').bytes().next(), None | Some(b'|'));
        written += &match token {
            "[" | "[^" => scanner.class(token)?,
            "." if dialect == Dialect::Java && !has_dot_all => NOT_LINE_END.to_owned(),
            "$" | r"\Z" if is_last => format!("(?:{END})"),
            "$" | r"\Z" => format!("(?>(?={END}))"),
            "." | "^" | "|" | r"\A" | r"\z" | r"\b" | r"\B" | r"\R" => token.to_owned(),
            ")" => {
                atom = Some(groups.pop().ok_or("has a ) that closes nothing")?);
                token.to_owned()
            }
            _ if token.starts_with('(') => {
                groups.extend(atom.take().filter(|_| !token.ends_with(')')));
                let flags = if token.ends_with([':', ')']) { token } else { "" };
                has_dot_all |= flags.contains('s');
                if flags.contains(['d', 'm', 'x', 'U']) { UNSUPPORTED } else { token }.to_owned()
            }
            _ => match token.as_bytes() {
                [b'\\', b'1'..=b'9'] | [b'\\', b'k', b'<', ..] => token.to_owned(),
                [b'\\', b'Q', ..] => {
                    fancy_regex::escape(token[2..].trim_end_matches(r"\E")).into_owned()
                }
                _ => format!("[{}]", scanner.member(token)?),
            },
        };
    }
    if groups.is_empty() { Ok(written) } else { Err("lacks a )".to_owned()) }
}

/// An empty atomic group changes no match, and has fancy-regex count in its own machine.
fn repeated(body: &str, repeat: &str) -> String {
    let counts = repeat.split(|c: char| !c.is_ascii_digit()).filter_map(|it| it.parse().ok());
    let is_unicode = body.contains(r"\p") || body.contains(r"\P");
    let most = if is_unicode { MOST_UNROLLED_UNICODE } else { MOST_UNROLLED };
    if counts.max() > Some(most) {
        format!("(?:{body}(?>)){repeat}")
    } else {
        format!("{body}{repeat}")
    }
}

struct Scanner<'a> {
    rest: &'a str,
    dialect: Dialect,
}

impl<'a> Scanner<'a> {
    /// The next token, and the repeat that it is.
    fn next(&mut self, is_in_class: bool) -> Option<(&'a str, Option<&'a str>)> {
        let found = TOKENS[usize::from(is_in_class)].as_ref()?.captures(self.rest)?;
        let token = found.get(0)?.as_str();
        self.rest = &self.rest[token.len()..];
        Some((token, found.get(1).map(|repeat| repeat.as_str())))
    }

    /// The class that `opening` begins, with each character spelt by its code.
    fn class(&mut self, opening: &str) -> Result<String, String> {
        let (mut written, mut depth) = (opening.to_owned(), 1);
        while depth > 0 {
            let is_first = written.ends_with(['[', '^']);
            let (token, _) = self.next(true).ok_or("lacks a ]")?;
            // JSON Schema has no classes within classes, and Java no POSIX names in brackets.
            let is_java = self.dialect == Dialect::Java;
            written += &match token {
                "]" if !is_first => {
                    depth -= 1;
                    token.to_owned()
                }
                "[" | "[^" if is_java => {
                    depth += 1;
                    token.to_owned()
                }
                "[^" => r"\[\^".to_owned(),
                "&&" if is_first || self.rest.starts_with([']', '&']) => UNSUPPORTED.to_owned(),
                "&&" => token.to_owned(),
                _ if token.starts_with("[:") && is_java => token.replacen(':', "", 1),
                _ if token.starts_with("[:") => token.to_owned(),
                _ => self.member_or_range(token)?,
            };
        }
        Ok(written)
    }

    fn member_or_range(&mut self, token: &str) -> Result<String, String> {
        // At either end of a range, `\v` is the vertical tab.
        let bound = |token| if token == r"\v" { Some(11) } else { code_point(token) };
        let onward = self.rest.strip_prefix('-').filter(|rest| !rest.starts_with(['[', ']']));
        let Some((first, rest)) = bound(token).zip(onward) else { return self.member(token) };
        self.rest = rest;
        match self.next(true).and_then(|(last, _)| bound(last)) {
            Some(last) if first <= last => Ok(range(first, last)),
            Some(_) => Err("has a range that runs backwards".to_owned()),
            None => Ok(UNSUPPORTED.to_owned()),
        }
    }

    /// A character or an escape, as it is written within a class.
    fn member(&self, token: &str) -> Result<String, String> {
        if let Some(point) = code_point(token) {
            return Ok(range(point, point));
        }
        let not =
            if token.as_bytes().get(1).is_some_and(u8::is_ascii_uppercase) { "^" } else { "" };
        if let Some((_, sets)) = CLASSES.iter().find(|(it, _)| it.eq_ignore_ascii_case(token)) {
            return Ok(format!("[{not}{}]", sets[self.dialect as usize]));
        }
        let name = token.get(2..).unwrap_or_default().trim_matches(['{', '}']);
        let is_posix =
            POSIX.contains(&name) || (self.dialect == Dialect::Java && JAVA_POSIX.contains(&name));
        match token.as_bytes().get(1) {
            Some(b'p' | b'P') if is_posix => Ok(format!("[:{not}{}:]", name.to_lowercase())),
            Some(b'p' | b'P') => Ok(token.to_owned()),
            Some(b'0'..=b'9' | b'b' | b'c' | b'E' | b'G' | b'N' | b'Q' | b'X') => {
                Ok(UNSUPPORTED.to_owned())
            }
            _ => Err(format!("has the unknown escape {token}")),
        }
    }
}

/// The one character that `token` stands for.
fn code_point(token: &str) -> Option<u32> {
    let Some(escape) = token.strip_prefix('\\') else { return token.chars().next().map(u32::from) };
    let hexadecimal = |digits: &str| u32::from_str_radix(digits.trim_matches(['{', '}']), 16).ok();
    match escape.strip_prefix(['x', 'u']).map(|digits| (digits, digits.split_once(r"\u"))) {
        Some((_, Some((high, low)))) => {
            Some(0x10000 + ((hexadecimal(high)? & 0x3FF) << 10) + (hexadecimal(low)? & 0x3FF))
        }
        Some((digits, None)) => hexadecimal(digits),
        None => {
            let control = CONTROLS.iter().find(|(it, _)| *it == token).map(|(_, point)| *point);
            control.or(escape.chars().next().filter(|c| !c.is_ascii_alphanumeric()).map(u32::from))
        }
    }
}

/// Leaves out surrogates, which a pattern can name and no string can hold.
fn range(first: u32, last: u32) -> String {
    let surrogates = 0xD800..0xE000;
    let first = if surrogates.contains(&first) { surrogates.end } else { first };
    let last = if surrogates.contains(&last) { surrogates.start - 1 } else { last };
    if first <= last { format!(r"\x{{{first:X}}}-\x{{{last:X}}}") } else { r"\P{any}".to_owned() }
}
