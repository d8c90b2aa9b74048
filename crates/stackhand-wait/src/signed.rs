//! A small client for single reads of services whose SDK crates would each add minutes to the build.

use std::convert::Infallible;

use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_runtime::client::orchestrator::operation::Operation;
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, OrchestratorError};
use aws_types::SdkConfig;
use serde_json::Value;
use stackhand::host::{is_throttling, partition_of, retry_until};
use stackhand::{Code, Error, Result, secs};
use tokio::sync::OnceCell;
use tokio::time::Instant;

pub(crate) struct SignedClient {
    config: SdkConfig,
    /// The provider has no cache of its own.
    credentials: OnceCell<Credentials>,
}

struct Request<'a> {
    service: &'a str,
    path: &'a str,
    headers: &'a [(&'a str, &'a str)],
    /// `None` for a GET.
    body: Option<String>,
}

impl SignedClient {
    pub(crate) fn new(config: &SdkConfig) -> Self {
        Self { config: config.clone(), credentials: OnceCell::new() }
    }

    pub(crate) async fn get(&self, service: &str, path: &str) -> Result<Value> {
        self.send(&Request { service, path, headers: &[], body: None }).await
    }

    pub(crate) async fn json(&self, service: &str, target: &str, body: Value) -> Result<Value> {
        let headers = &[("content-type", "application/x-amz-json-1.1"), ("x-amz-target", target)];
        self.send(&Request { service, path: "/", headers, body: Some(body.to_string()) }).await
    }

    /// A call of the Query protocol. Its XML comes back as JSON with strings for scalars.
    pub(crate) async fn query(
        &self,
        service: &str,
        version: &str,
        form: &[(&str, &str)],
    ) -> Result<Value> {
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(form)
            .append_pair("Version", version)
            .finish();
        let headers = &[("content-type", "application/x-www-form-urlencoded")];
        self.send(&Request { service, path: "/", headers, body: Some(body) }).await
    }

    async fn send(&self, request: &Request<'_>) -> Result<Value> {
        retry_until(Instant::now() + secs(8), || Box::pin(self.send_once(request))).await
    }

    async fn send_once(&self, request: &Request<'_>) -> Result<Value> {
        let incomplete =
            || Error::new(Code::InvalidCredentials, "The AWS configuration is incomplete.");
        let region = self.config.region().ok_or_else(incomplete)?.as_ref();
        let provider = self.config.credentials_provider().ok_or_else(incomplete)?;
        let credentials = self.credentials.get_or_try_init(|| provider.provide_credentials());
        let identity = credentials.await.map_err(Error::other)?.clone().into();
        let domain =
            if partition_of(region) == "aws-cn" { "amazonaws.com.cn" } else { "amazonaws.com" };
        let usual = format!("https://{}.{region}.{domain}", request.service);
        let endpoint = self.config.endpoint_url().unwrap_or(&usual).trim_end_matches('/');

        let time = self.config.time_source().unwrap_or_default().now();
        let signer =
            SigningParams::builder().identity(&identity).region(region).name(request.service);
        let signer =
            signer.time(time).settings(SigningSettings::default()).build().map_err(Error::other)?;
        let (method, body) = request.body.as_deref().map_or(("GET", ""), |body| ("POST", body));
        let (url, headers) =
            (format!("{endpoint}{}", request.path), request.headers.iter().copied());
        let signable = SignableRequest::new(
            method,
            url,
            headers.clone(),
            SignableBody::Bytes(body.as_bytes()),
        );
        let signed = sign(signable.map_err(Error::other)?, &signer.into()).map_err(Error::other)?;
        let mut http = http::Request::builder()
            .method(method)
            .uri(request.path)
            .header("content-length", body.len());
        for (name, value) in headers.chain(signed.output().headers()) {
            http = http.header(name, value);
        }
        let http = HttpRequest::try_from(http.body(body.into()).map_err(Error::other)?)
            .map_err(Error::other)?;

        let operation = Operation::builder()
            .service_name(request.service.to_owned())
            .operation_name("read")
            .http_client(self.config.http_client().ok_or_else(incomplete)?)
            .endpoint_url(endpoint)
            .no_auth()
            .no_retry()
            .serializer(|request: HttpRequest| Ok(request))
            .deserializer(|response| {
                let body = String::from_utf8_lossy(response.body().bytes().unwrap_or_default());
                Ok::<_, OrchestratorError<Infallible>>((response.status().as_u16(), parse(&body)))
            });
        let unreachable = |_| Error::new(Code::NetworkFailure, format!("cannot reach {endpoint}"));
        match operation.build().invoke(http).await.map_err(unreachable)? {
            (200..300, Some(answer)) => Ok(answer),
            (status, answer) => Err(refusal(status, &answer.unwrap_or_default())),
        }
    }
}

fn parse(body: &str) -> Option<Value> {
    let xml = || Some(to_json(roxmltree::Document::parse(body).ok()?.root_element(), 32));
    serde_json::from_str(body).ok().or_else(xml)
}

fn to_json(node: roxmltree::Node<'_, '_>, depth: usize) -> Value {
    let children = node.children().filter(|child| child.is_element() && depth > 0);
    match children.clone().next().map(|first| first.tag_name().name()) {
        None => node.text().unwrap_or_default().into(),
        Some("item" | "member") => children.map(|child| to_json(child, depth - 1)).collect(),
        Some(_) => {
            children.map(|child| (child.tag_name().name(), to_json(child, depth - 1))).collect()
        }
    }
}

fn refusal(status: u16, answer: &Value) -> Error {
    let codes = [&answer["__type"], &answer["Error"]["Code"], &answer["Errors"]["Error"]["Code"]];
    let name = codes.into_iter().find_map(Value::as_str).and_then(|code| code.rsplit('#').next());
    let code = match name.unwrap_or_default() {
        name if is_throttling(name) => Code::Throttling,
        name if name.contains("AccessDenied") || name == "UnauthorizedOperation" => {
            Code::AccessDenied
        }
        name if name.contains("NotFound") => Code::NotFound,
        _ => Code::of_http_status(status),
    };
    Error::new(code, format!("HTTP {status} {}", name.unwrap_or_default()))
}

/// A field's text, or an empty one.
pub(crate) fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}

/// A field's items, or none.
pub(crate) fn items<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value[key].as_array().map_or(&[], Vec::as_slice)
}
