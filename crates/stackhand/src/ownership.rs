//! Whose resource it is, by the tag that its create put on it.

use crate::Request;

/// Stands for the owner when there was no stack. A real owner always has a slash.
const NO_STACK: &str = "none";
const TOKEN_LENGTH: usize = 32;
/// What a tag's 256 characters leave beside a token.
const OWNER_ROOM: usize = 256 - " ".len() - TOKEN_LENGTH;

/// What a resource's [`TAG`](Self::TAG) says to the request at hand. Check it before an update or a
/// delete, since a name may have passed to someone else.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/run_create.rs"));
/// use stackhand::{Ownership, Request};
///
/// fn check(request: &Request) {
///     let mark = Ownership::mark(request); // the value to tag a new resource with
///     assert_eq!(Ownership::of(request, Some(&mark)), Ownership::Ours);
///     // A person hands a resource over by writing `stack-name/LogicalId`.
///     assert_eq!(Ownership::of(request, Some("demo/Web")), Ownership::Ours);
///     assert_eq!(Ownership::of(request, Some("shop/Api")), Ownership::Other("shop/Api"));
///     assert_eq!(Ownership::of(request, None), Ownership::Unmarked);
/// }
/// # fn main() { run_create(|op| async { Ok(check(&op.identify("web").request())) }).assert_succeeded(); }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ownership<'a> {
    /// It names this stack's resource. Or the request has no stack, and so names its target by hand.
    Ours,
    /// It names this other `stack-name/LogicalId`.
    Other(&'a str),
    /// It names no stack.
    Unmarked,
}

impl<'a> Ownership<'a> {
    /// The tag's key.
    pub const TAG: &'static str = "stackhand:owner";

    /// The tag's value for what `request` creates: its [`owner`](Request::owner), a space and its
    /// [`token`](Request::token). A repeated create knows its own work by exactly this value.
    pub fn mark(request: &Request) -> String {
        let owner = request.owner().unwrap_or_else(|| NO_STACK.to_owned());
        format!("{} {}", truncated(&owner), request.token())
    }

    /// Reads the tag's value, with or without a token.
    pub fn of(request: &Request, value: Option<&'a str>) -> Self {
        match (request.owner(), Self::owner_in(value)) {
            (None, _) => Self::Ours,
            (Some(ours), Some(tagged)) if tagged == ours || tagged == truncated(&ours) => {
                Self::Ours
            }
            (_, tagged) => tagged.map_or(Self::Unmarked, Self::Other),
        }
    }

    /// The `stack-name/LogicalId` in the tag's value.
    pub fn owner_in(value: Option<&str>) -> Option<&str> {
        value?.split(' ').next().filter(|owner| !matches!(*owner, "" | NO_STACK))
    }
}

/// Drops the middle of an owner that would leave no room for the token.
fn truncated(owner: &str) -> String {
    if owner.len() <= OWNER_ROOM {
        return owner.to_owned();
    }
    let start = owner.floor_char_boundary(OWNER_ROOM - TOKEN_LENGTH);
    let end = owner.ceil_char_boundary(owner.len() - TOKEN_LENGTH);
    format!("{}{}", &owner[..start], &owner[end..])
}
