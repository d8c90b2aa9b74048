//! The world and its clock, which every handle shares. It is also the SDK's HTTP client and time source.

use crate::api::{self, auto_scaling};
use crate::refusal::Refusal;
use crate::time::{millis, wall_clock};
use crate::world::World;
use aws_smithy_async::time::TimeSource;
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_runtime_api::http::StatusCode;
use aws_smithy_types::body::SdkBody;
use serde_json::{Value, json};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};
use tokio::time::Instant;

#[derive(Clone)]
pub(crate) struct Account {
    born: Instant,
    world: Arc<Mutex<World>>,
}

impl Account {
    pub(crate) fn new() -> Self {
        Self { born: Instant::now(), world: Arc::default() }
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.born.elapsed()
    }

    /// The world, brought up to date.
    pub(crate) fn world(&self) -> MutexGuard<'_, World> {
        let mut world = self.world.lock().unwrap_or_else(PoisonError::into_inner);
        world.advance(millis(self.elapsed()));
        world
    }

    fn answer(&self, request: &HttpRequest) -> Result<HttpResponse, ConnectorError> {
        let body = request.body().bytes().unwrap_or_default();
        let (content_type, answer) = match request.headers().get("x-amz-target") {
            Some(target) => ("application/x-amz-json-1.1", self.json(target, body)),
            None => ("text/xml", self.query(body)),
        };
        let status = StatusCode::try_from(if answer.is_ok() { 200 } else { 400 })
            .map_err(|error| ConnectorError::other(error.into(), None))?;
        let (Ok(body) | Err(body)) = answer;
        let mut response = HttpResponse::new(status, SdkBody::from(body));
        response.headers_mut().insert("content-type", content_type);
        Ok(response)
    }

    fn json(&self, target: &str, body: &[u8]) -> Result<String, String> {
        let (service, operation) = target.split_once('.').unwrap_or(("", target));
        let (service, api): (_, fn(&mut World, &str, &Value) -> _) = match service {
            _ if service.starts_with("AmazonEC2ContainerService") => ("ecs", api::ecs),
            _ if service.starts_with("Logs_") => ("logs", api::logs::answer),
            other => (other, api::ecs),
        };
        let request = serde_json::from_slice(body).unwrap_or(Value::Null);
        match self.world().serve(service, operation, request, api) {
            Ok(reply) => Ok(api::without_nulls(reply).to_string()),
            Err(Refusal { code, message }) => {
                Err(json!({ "__type": code, "message": message }).to_string())
            }
        }
    }

    fn query(&self, body: &[u8]) -> Result<String, String> {
        let request = auto_scaling::parse_form(body);
        let operation = request["Action"].as_str().unwrap_or_default().to_owned();
        let reply = self.world().serve("autoscaling", &operation, request, auto_scaling::answer);
        auto_scaling::to_xml(&operation, reply)
    }
}

impl HttpConnector for Account {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let account = self.clone();
        HttpConnectorFuture::new(async move { account.answer(&request) })
    }
}

impl HttpClient for Account {
    fn http_connector(
        &self,
        _: &HttpConnectorSettings,
        _: &RuntimeComponents,
    ) -> SharedHttpConnector {
        SharedHttpConnector::new(self.clone())
    }
}

impl TimeSource for Account {
    fn now(&self) -> SystemTime {
        wall_clock(self.elapsed())
    }
}

impl fmt::Debug for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Account").finish_non_exhaustive()
    }
}
