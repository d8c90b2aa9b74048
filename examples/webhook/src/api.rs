//! The chat service's HTTP API, for one project.

use serde::Deserialize;
use serde_json::json;
use stackhand::{Code, Result};
use stackhand_lambda::{Http, HttpAnswer, HttpCall};

/// A webhook as the service shows it.
#[derive(Deserialize)]
pub(crate) struct Hook {
    pub(crate) id: String,
    pub(crate) url: String,
    pub(crate) label: String,
    /// Seconds since the epoch.
    pub(crate) created: u64,
    pub(crate) events: Vec<String>,
}

pub(crate) struct Api {
    pub(crate) http: Http,
    pub(crate) url: String,
    pub(crate) token: String,
    pub(crate) project: String,
}

/// Sends a request about one hook. Only the service's own words show that the hook is gone: a wrong
/// base URL answers 404 too, and a delete must not succeed on that.
async fn send_to_hook(request: HttpCall) -> Result<HttpAnswer> {
    let answer = request.send_for_any_status().await?;
    let is_gone = answer.status() == 404 && answer.text() == "No such hook";
    answer.error_for_status().map_err(|it| if is_gone { it.with_code(Code::NotFound) } else { it })
}

impl Api {
    fn request(&self, method: &str, path: &[&str]) -> HttpCall {
        let request = self.http.request(method, &self.url).bearer(&self.token);
        ["projects", &self.project, "hooks"].iter().chain(path).fold(request, HttpCall::segment)
    }

    /// The same `key` gives the same hook, so a repeat makes no second one.
    pub(crate) async fn create(&self, url: &str, label: &str, key: String) -> Result<String> {
        let request = self.request("POST", &[]).header("idempotency-key", key);
        let hook: Hook = request.json(&json!({"url": url, "label": label})).send().await?.json()?;
        Ok(hook.id)
    }

    pub(crate) async fn get(&self, id: &str) -> Result<Hook> {
        send_to_hook(self.request("GET", &[id])).await?.json()
    }

    pub(crate) async fn list(&self) -> Result<Vec<Hook>> {
        let (mut hooks, mut page) = (Vec::new(), Some("1".to_owned()));
        while let Some(number) = page {
            let answer = self.request("GET", &[]).query("page", number).send().await?;
            hooks.extend(answer.json::<Vec<Hook>>()?);
            page = answer.header("next-page").map(str::to_owned);
        }
        Ok(hooks)
    }

    pub(crate) async fn set_url(&self, id: &str, url: &str) -> Result<()> {
        let request = self.request("PATCH", &[id]).idempotent();
        send_to_hook(request.json(&json!({"url": url}))).await.map(drop)
    }

    pub(crate) async fn subscribe(&self, id: &str, event: &str) -> Result<()> {
        send_to_hook(self.request("PUT", &[id, "events", event])).await.map(drop)
    }

    /// Removes a hook, or one of its subscriptions. A repeat finds it gone, which is as good.
    pub(crate) async fn remove(&self, path: &[&str]) -> Result<()> {
        match send_to_hook(self.request("DELETE", path)).await {
            Err(error) if error.code() != Code::NotFound => Err(error),
            _ => Ok(()),
        }
    }
}
