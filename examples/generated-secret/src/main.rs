//! `Custom::Password`: generates a password, and keeps it in the vault at `VAULT_URL`.

use serde::{Deserialize, Serialize};
use stackhand::{New, Op, Resource, Result, Secret};
use stackhand_lambda::{Http, HttpCall};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Password {
    length: u8,
    description: Option<String>,
    value: Option<Secret>,
}

struct Vault(Http, String);

impl Vault {
    fn entry(&self, method: &str, op: &Op) -> HttpCall {
        self.0.request(method, &self.1).segment(op.id())
    }

    async fn put(&self, op: &Op, entry: Password) -> Result<Password> {
        op.call("put", async |_| self.entry("PUT", op).json(&entry).send().await.map(drop)).await?;
        Ok(entry)
    }
}

impl Resource for Vault {
    type Model = Password;
    const CREATE_ONLY: &[&str] = &["Length"];
    const ATTRIBUTES: Option<&[&str]> = Some(&["Value"]);

    async fn create(&self, op: Op<New>, want: Password) -> Result<Password> {
        // A generated name is nobody else's, so it can be reported first, and is then never lost.
        let name = op.request().generate_name(64);
        let op = op.identify(name);
        let value = op.secret("value", want.length.into()).await?;
        self.put(&op, Password { value: Some(value), ..want }).await
    }

    async fn update(&self, op: Op, _: Option<Password>, want: Password) -> Result<Password> {
        let live = op.checkpoint("get", async || self.entry("GET", &op).send().await?.json());
        let Password { value, .. } = live.await?;
        self.put(&op, Password { value, ..want }).await
    }

    async fn delete(&self, op: Op, _: Option<Password>) -> Result<()> {
        // The vault answers 204 whether or not it had the entry.
        op.call("delete", async |_| self.entry("DELETE", &op).send().await.map(drop)).await
    }
}

fn main() -> std::process::ExitCode {
    let url = std::env::var("VAULT_URL").unwrap_or_default();
    stackhand_lambda::run(move |aws| Vault(Http::new(aws), url.clone()))
}

#[cfg(test)]
mod tests;
