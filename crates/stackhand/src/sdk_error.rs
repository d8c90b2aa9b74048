//! From the AWS SDK's errors to CloudFormation's codes.

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use aws_smithy_types::error::operation::BuildError;

use crate::error::with_sources;
use crate::{Code, Error};

/// Fragments of the AWS error codes that ask for fewer requests.
const THROTTLING: &[&str] = &[
    "Throttl",
    "TooManyRequests",
    "RequestLimitExceeded",
    "BandwidthLimitExceeded",
    "ThroughputExceeded",
    "SlowDown",
    "PriorRequestNotComplete",
];

/// Fragments of AWS error codes. The first row that matches decides.
const BY_NAME: &[(Code, &[&str])] = &[
    (Code::Throttling, THROTTLING),
    (Code::NetworkFailure, &["RequestTimeout"]),
    (
        Code::InvalidCredentials,
        &[
            "ExpiredToken",
            "InvalidClientTokenId",
            "InvalidAccessKeyId",
            "InvalidSignature",
            "SignatureDoesNotMatch",
            "UnrecognizedClient",
            "AuthFailure",
        ],
    ),
    (Code::AccessDenied, &["AccessDenied", "Unauthorized", "NotAuthorized", "Forbidden"]),
    (Code::NotFound, &["NotFound", "NoSuch", "DoesNotExist"]),
    (Code::AlreadyExists, &["AlreadyExist", "AlreadyOwned"]),
    (Code::ServiceLimitExceeded, &["LimitExceeded", "QuotaExceeded"]),
    (Code::ResourceConflict, &["Conflict", "InUse", "InProgress", "ConcurrentModification"]),
    (
        Code::ServiceInternalError,
        &["Internal", "ServerException", "ServiceUnavailable", "ServiceFailure"],
    ),
    (
        Code::InvalidRequest,
        &[
            "Invalid",
            "Validation",
            "ClientException",
            "BadRequest",
            "Malformed",
            "MissingParameter",
        ],
    ),
];

/// Whether an AWS error code asks for fewer requests.
pub fn is_throttling(aws_code: &str) -> bool {
    THROTTLING.iter().any(|fragment| aws_code.contains(fragment))
}

/// Whether `error` is a not-found by AWS's word, and not by the handler's own.
pub(crate) fn is_aws_not_found(error: &Error) -> bool {
    let is_named_so = |name| classify(Some(name), 404) == Code::NotFound;
    error.code() == Code::NotFound && error.aws_code().is_some_and(is_named_so)
}

fn classify(aws_code: Option<&str>, status: u16) -> Code {
    let name = aws_code.unwrap_or_default();
    let named = BY_NAME.iter().find(|(_, fragments)| fragments.iter().any(|f| name.contains(f)));
    match (named, status) {
        (Some((code, _)), _) => *code,
        (None, 401) => Code::InvalidCredentials,
        (None, 403) => Code::AccessDenied,
        // A bare 404 may be a wrong endpoint, and NotFound would let a delete succeed on that.
        (None, 404) if aws_code.is_some() => Code::NotFound,
        (None, 408) => Code::NetworkFailure,
        (None, 409) => Code::ResourceConflict,
        (None, 429) => Code::Throttling,
        (None, 500..) => Code::ServiceInternalError,
        (None, _) => Code::GeneralServiceException,
    }
}

fn from_service(aws_code: Option<&str>, message: Option<&str>, status: u16) -> Error {
    let code = classify(aws_code, status);
    let mut message = message.unwrap_or("no reason given");
    if code == Code::InvalidCredentials {
        // A signature error goes on to quote the request, session token included.
        message = message.lines().next().unwrap_or_default();
    }
    let name = aws_code.map_or_else(|| format!("HTTP {status}"), str::to_owned);
    Error::new(code, format!("{name}: {message}")).with_aws_code(aws_code.map(str::to_owned))
}

impl<E> From<SdkError<E, HttpResponse>> for Error
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    fn from(error: SdkError<E, HttpResponse>) -> Self {
        let code = match &error {
            SdkError::ServiceError(answer) => {
                let status = answer.raw().status().as_u16();
                return from_service(answer.err().code(), answer.err().message(), status);
            }
            SdkError::ConstructionFailure(_) => Code::InvalidRequest,
            SdkError::DispatchFailure(failure) if failure.is_user() => Code::InternalFailure,
            _ => Code::NetworkFailure,
        };
        let message = with_sources(&error);
        // The SDK reports absent credentials as a failure to send, which no retry can mend.
        let unsigned = matches!(&error, SdkError::DispatchFailure(failure) if failure.is_other())
            && message.contains("credential");
        Error::new(if unsigned { Code::InvalidCredentials } else { code }, message)
    }
}

impl From<BuildError> for Error {
    fn from(error: BuildError) -> Self {
        Error::new(Code::InvalidRequest, with_sources(&error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_error_code_outranks_the_status() {
        for (name, status, expected) in [
            (Some("ThrottlingException"), 400, Code::Throttling),
            (Some("RequestLimitExceeded"), 503, Code::Throttling),
            (Some("LimitExceededException"), 400, Code::ServiceLimitExceeded),
            (Some("AccessDeniedException"), 400, Code::AccessDenied),
            (Some("InvalidClientTokenId"), 403, Code::InvalidCredentials),
            (Some("InvalidVpcID.NotFound"), 400, Code::NotFound),
            (Some("ResourceAlreadyExistsException"), 400, Code::AlreadyExists),
            (Some("UpdateInProgressException"), 400, Code::ResourceConflict),
            (Some("ServerException"), 400, Code::ServiceInternalError),
            (Some("InvalidParameterException"), 400, Code::InvalidRequest),
            (Some("Odd"), 400, Code::GeneralServiceException),
            (Some("Odd"), 404, Code::NotFound),
            (None, 404, Code::GeneralServiceException),
            (None, 429, Code::Throttling),
            (None, 502, Code::ServiceInternalError),
        ] {
            assert_eq!(classify(name, status), expected, "{name:?} {status}");
        }
    }

    #[test]
    fn a_signature_error_does_not_quote_the_request() {
        let message = "The signature does not match.\n\nx-amz-security-token:secret";
        let error = from_service(Some("InvalidSignatureException"), Some(message), 400);
        assert_eq!(error.message(), "InvalidSignatureException: The signature does not match.");
    }

    #[test]
    fn a_call_can_override_the_code() {
        let error = from_service(Some("ConflictException"), None, 409);
        assert_eq!(error.recode("ConflictException", Code::Throttling).code(), Code::Throttling);
    }
}
