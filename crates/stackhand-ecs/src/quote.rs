//! Cuts ECS's words down to the part that tells the user something.

use stackhand::host::shorten;
use stackhand::plain_text;

use crate::cause::{mentions, wording};

const NAME_BYTES: usize = 48;

/// Phrases that wrap the innermost cause and add nothing to our headline.
const WRAPPERS: &[&str] = &[
    "ResourceInitializationError: ",
    "unable to pull secrets or registry auth: ",
    "execution resource retrieval failed: ",
    "Error response from daemon: ",
    "was unable to place a task because no container instance met all of its requirements. ",
    "Reason: ",
    "was unable to place a task. ",
    "failed to invoke EFS utils commands to set up EFS volumes: stderr: ",
];
/// What follows these is boilerplate, which would push the telling part out of a shortened quote.
const TAILS: &[&str] = &[
    " because no identity-based policy allows",
    " status code: 400, request id",
    " For more information, see",
    " Please verify that the role",
    " You may increase the limit",
    " Please check your task network",
    " See https://",
    " Attempting to lookup mount target",
    " : unsuccessful EFS utils command",
    " RequestId: ",
];
/// Opens the part that names the secret. What comes before it only repeats our headline.
const SECRET_NAMED: &str = "failed to fetch secret";

/// A name or a phrase from outside, cut to a size that leaves room for the rest.
pub(crate) fn brief(name: &str) -> String {
    truncate(&plain_text(name), NAME_BYTES)
}

/// The bytes that `text` takes in JSON within JSON, where anything but ASCII may be a six-byte escape.
fn stored_size(text: &str) -> usize {
    let stored = |c: char| match c {
        '"' | '\\' => 4,
        _ if c.is_ascii() => 1,
        _ => 6 * c.len_utf16(),
    };
    text.chars().map(stored).sum()
}

/// Shortens to `room` bytes as stored.
pub(crate) fn truncate(text: &str, room: usize) -> String {
    let fits = |short: &String| stored_size(short) <= room;
    (0..=room).rev().map(|bytes| shorten(text, bytes)).find(fits).unwrap_or_default()
}

/// Shortens to `room` bytes. Sentences without any of the `keywords` go first, then the
/// earlier of those with one, since the innermost cause comes last.
pub(crate) fn truncate_to_keywords(text: &str, keywords: &[&str], room: usize) -> String {
    let sentences = text.split_inclusive(". ");
    let kept: Vec<_> =
        sentences.filter(|sentence| mentions(&wording(sentence), keywords)).collect();
    let endings = (0..kept.len()).map(|first| kept[first..].concat());
    let mut choices = [text.to_owned()].into_iter().chain(endings).peekable();
    while let Some(choice) = choices.next() {
        let choice = choice.trim_end_matches(['.', ' ']);
        if stored_size(choice) <= room || choices.peek().is_none() {
            return truncate(choice, room);
        }
    }
    String::new()
}

/// The part of a recognised message that tells the user something.
pub(crate) fn innermost(text: &str) -> String {
    let mut text = plain_text(text);
    for tail in TAILS {
        text.truncate(text.find(tail).unwrap_or(text.len()));
    }
    if let Some((_, inner)) = text.rsplit_once(" time(s): ") {
        text = inner.to_owned();
    }
    text.drain(..text.find(SECRET_NAMED).unwrap_or(0));
    text = without_transport(&text).unwrap_or(text);
    for wrapper in WRAPPERS {
        text = text.replace(wrapper, "");
    }
    let mut words: Vec<_> = text.split(' ').map(role_name).collect();
    // A failed pull names its image twice in a row.
    words.dedup_by(|a, b| a == b && a.ends_with(':'));
    words.join(" ")
}

/// Drops the operation, status and request id that the agent's SDK puts before an error.
fn without_transport(text: &str) -> Option<String> {
    let (before, rest) = text.split_once("operation error ")?;
    let (_, error) = rest.split_once("RequestID: ")?.1.split_once(", ")?;
    Some(format!("{before}{error}"))
}

/// A session ARN takes 100 bytes to name a role.
fn role_name(word: &str) -> &str {
    let role = word.split_once(":assumed-role/").and_then(|(_, rest)| rest.split('/').next());
    role.unwrap_or(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_telling_sentence_outlasts_those_around_it() {
        let text = "It began. Mounting fs-1 was denied by the server. Many more words follow here.";
        assert_eq!(
            truncate_to_keywords(text, &["denied"], 50),
            "Mounting fs-1 was denied by the server"
        );
        assert_eq!(truncate_to_keywords(text, &["denied"], 99), text.trim_end_matches('.'));
    }

    #[test]
    fn boilerplate_does_not_crowd_out_a_name() {
        let secret = "unable to retrieve secret from asm: There is a connection issue between the \
            task and AWS Secrets Manager. failed to fetch secret db from secrets manager: operation \
            error Secrets Manager: GetSecretValue, https response error StatusCode: 0, RequestID: , \
            canceled, context deadline exceeded";
        assert_eq!(
            innermost(secret),
            "failed to fetch secret db from secrets manager: canceled, context deadline exceeded"
        );
        assert_eq!(innermost("ref r/web:9: r/web:9: not found"), "ref r/web:9: not found");
    }

    #[test]
    fn the_innermost_part_keeps_the_role_and_the_resource() {
        let said = "ResourceInitializationError: unable to pull secrets or registry auth: execution \
            resource retrieval failed: unable to retrieve secrets from ssm: service call has been \
            retried 1 time(s): AccessDeniedException: User: arn:aws:sts::1:assumed-role/exec/4f2a is \
            not authorized to perform: ssm:GetParameters on resource: arn:aws:ssm:r:1:parameter/db \
            because no identity-based policy allows the ssm:GetParameters action status code: 400";
        assert_eq!(
            innermost(said),
            "AccessDeniedException: User: exec is not authorized to perform: ssm:GetParameters on \
             resource: arn:aws:ssm:r:1:parameter/db"
        );
    }
}
