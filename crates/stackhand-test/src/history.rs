//! The earlier answers to each read, from which stale ones are served.

use std::collections::HashMap;
use std::time::Duration;

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::http::{Headers, StatusCode};
use aws_smithy_types::body::SdkBody;
use tokio::time::Instant;

use crate::Call;

const ANSWERS_KEPT: usize = 64;

struct Answer {
    first_given: Instant,
    status: StatusCode,
    headers: Headers,
    body: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct History(HashMap<[String; 3], Vec<Answer>>);

fn key(call: &Call) -> [String; 3] {
    [call.name(), format!("{}?{}", call.path, call.query), call.body.clone()]
}

impl History {
    pub(crate) fn record(&mut self, call: &Call, response: &HttpResponse) {
        let (Some(body), true) = (response.body().bytes(), call.is_read()) else { return };
        let answers = self.0.entry(key(call)).or_default();
        if answers.last().is_none_or(|last| last.body != body) {
            answers.drain(..answers.len().saturating_sub(ANSWERS_KEPT));
            answers.push(Answer {
                first_given: Instant::now(),
                status: response.status(),
                headers: response.headers().clone(),
                body: body.to_vec(),
            });
        }
    }

    /// The answer that this read last had `lag` ago, or else its first.
    pub(crate) fn recall(&self, call: &Call, lag: Duration) -> Option<HttpResponse> {
        let answers = self.0.get(&key(call))?;
        let old = answers.iter().rfind(|answer| answer.first_given.elapsed() >= lag);
        let answer = old.or(answers.first())?;
        let mut response = HttpResponse::new(answer.status, SdkBody::from(answer.body.clone()));
        *response.headers_mut() = answer.headers.clone();
        Some(response)
    }
}
