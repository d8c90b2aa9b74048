//! A small client for single calls to services whose SDK crates would each add minutes to a build.

use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::ErrorMetadata;
use aws_types::SdkConfig;
use aws_types::service_config::ServiceConfigKey;
use serde_json::Value;
use stackhand::host::{partition_of, retry_until};
use stackhand::{Code, Error, Result, secs};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::exchange::exchange;

/// Calls a service, which it knows by its signing name, and tries for eight seconds.
pub struct SignedClient {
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
    /// A client with the region, credentials and connections of `config`.
    pub fn new(config: &SdkConfig) -> Self {
        Self { config: config.clone(), credentials: OnceCell::new() }
    }

    /// A GET of a REST API.
    pub async fn get(&self, service: &str, path: &str) -> Result<Value> {
        self.send(&Request { service, path, headers: &[], body: None }).await
    }

    /// A call of the JSON protocol.
    pub async fn json(&self, service: &str, target: &str, body: Value) -> Result<Value> {
        let headers = &[("content-type", "application/x-amz-json-1.1"), ("x-amz-target", target)];
        self.send(&Request { service, path: "/", headers, body: Some(body.to_string()) }).await
    }

    /// A call of the Query protocol. Its XML comes back as JSON with strings for scalars.
    pub async fn query(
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
        let url = format!("{}{}", self.endpoint(request.service, region), request.path);

        let time = self.config.time_source().unwrap_or_default().now();
        let signer =
            SigningParams::builder().identity(&identity).region(region).name(request.service);
        let signer =
            signer.time(time).settings(SigningSettings::default()).build().map_err(Error::other)?;
        let (method, body) = request.body.as_deref().map_or(("GET", ""), |body| ("POST", body));
        let headers = request.headers.iter().copied();
        let signable = SignableBody::Bytes(body.as_bytes());
        let signable = SignableRequest::new(method, &url, headers.clone(), signable);
        let signed = sign(signable.map_err(Error::other)?, &signer.into()).map_err(Error::other)?;
        let mut http = HttpRequest::new(body.into());
        http.set_method(method).map_err(Error::other)?;
        http.headers_mut().insert("content-length", body.len().to_string());
        for (name, value) in headers.chain(signed.output().headers()) {
            let set = http.headers_mut().try_insert(name.to_owned(), value.to_owned());
            // The error would quote the session token.
            set.map_err(|_| incomplete())?;
        }

        let (status, headers, body) = exchange(&self.config, &url, http, usize::MAX).await?;
        match (status, parse(&String::from_utf8_lossy(&body))) {
            (200..300, Some(answer)) => Ok(answer),
            (200..300, None) if body.is_empty() => Ok(Value::Null),
            (_, answer) => {
                let refusal = refusal(headers.get("x-amzn-errortype"), &answer.unwrap_or_default());
                let raw = HttpResponse::new(status.try_into().map_err(Error::other)?, "".into());
                Err(SdkError::service_error(refusal, raw).into())
            }
        }
    }

    /// The service's own endpoint setting, or else the general one, or else its usual address.
    fn endpoint(&self, service: &str, region: &str) -> String {
        let id = match service {
            "autoscaling" => "Auto Scaling",
            "logs" => "CloudWatch Logs",
            _ => service,
        };
        let key = ServiceConfigKey::builder().service_id(id);
        let key = key.env("AWS_ENDPOINT_URL").profile("endpoint_url").build().ok();
        let own = key.and_then(|key| self.config.service_config()?.load_config(key));
        if let Some(endpoint) = own.as_deref().or(self.config.endpoint_url()) {
            return endpoint.trim_end_matches('/').to_owned();
        }
        let domain = match partition_of(region) {
            "aws-cn" => "amazonaws.com.cn",
            "aws-eusc" => "amazonaws.eu",
            "aws-iso" => "c2s.ic.gov",
            "aws-iso-b" => "sc2s.sgov.gov",
            "aws-iso-e" => "cloud.adc-e.uk",
            "aws-iso-f" => "csp.hci.ic.gov",
            _ => "amazonaws.com",
        };
        format!("https://{service}.{region}.{domain}")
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

/// A refusal's code and message, from wherever its protocol puts them.
fn refusal(header: Option<&str>, answer: &Value) -> ErrorMetadata {
    let xml = answer.get("Error").unwrap_or(&answer["Errors"]["Error"]);
    let code = header.or(answer["__type"].as_str()).or(xml["Code"].as_str());
    let messages = [&answer["message"], &answer["Message"], &xml["Message"]];
    let mut refusal = ErrorMetadata::builder();
    // Such as `com.amazonaws.logs#ThrottlingException`, or `ThrottlingException:http://…`.
    if let Some(code) = code.and_then(|code| code.split(':').next()?.rsplit('#').next()) {
        refusal = refusal.code(code);
    }
    if let Some(message) = messages.into_iter().find_map(Value::as_str) {
        refusal = refusal.message(message);
    }
    refusal.build()
}

/// A field's text, or an empty one.
pub fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}

/// A field's items, or none.
pub fn items<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value[key].as_array().map_or(&[], Vec::as_slice)
}
