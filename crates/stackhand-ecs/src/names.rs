//! The names of clusters, services and tasks.

use stackhand::{Code, Error, Request, Result};

/// The name or id at the end of an ARN. A name comes back as it is.
pub fn short_name(arn: &str) -> &str {
    arn.rsplit('/').next().unwrap_or(arn)
}

/// Whether a cluster or a service can have this name. ECS refuses even to look for any other.
pub fn is_valid_name(name: &str) -> bool {
    (1..=255).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

/// The names that this resource's creates may have [generated](Request::generate_name): the request's
/// own, and those with its prefix among the `listed` ARNs. A denied listing leaves only the first.
pub fn generated_names(
    request: &Request,
    max_length: usize,
    listed: Result<Vec<String>, impl Into<Error>>,
) -> Result<Vec<String>> {
    let arns = match listed.map_err(Into::into) {
        Err(error) if error.code() == Code::AccessDenied => {
            tracing::warn!("listing is denied, so a lost resource of a generated name may stay");
            Vec::new()
        }
        listed => listed?,
    };
    let (own, prefix) = (request.generate_name(max_length), request.name_prefix(max_length));
    let names = arns.iter().map(|arn| short_name(arn));
    let others = names.filter(|name| name.starts_with(&prefix) && *name != own);
    Ok(others.chain([own.as_str()]).map(str::to_owned).collect())
}
