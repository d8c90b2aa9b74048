//! A CloudFormation whose events appear as the clock advances.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aws_sdk_cloudformation::config::StalledStreamProtectionConfig;
use aws_sdk_cloudformation::config::retry::RetryConfig;
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;
use aws_types::SdkConfig;
use stackhand_sim::Ecs;
use stackhand_test::platform::{StackEvent, xml};
use stackhand_wait::{Error, Outcome, Wait};
use tokio::time::Instant;

/// A status that is never sent: the connection just stays silent.
pub(crate) const SILENCE: u16 = 0;

#[derive(Clone, Debug)]
pub(crate) struct Cloud {
    began: Instant,
    rows: Vec<Row>,
    page_size: usize,
    latency: Duration,
    troubles: Vec<(Range<i64>, &'static str, u16, &'static str)>,
    requests: Arc<Mutex<Vec<i64>>>,
    polls: Arc<Mutex<Vec<i64>>>,
    /// Rows that follow a cancellation, with their seconds counted from it.
    aftermath: Vec<Row>,
    /// The second and the stack of each CancelUpdateStack.
    cancels: Arc<Mutex<Vec<(i64, String)>>>,
    /// The time of second 0.
    epoch: i64,
}

#[derive(Clone, Debug)]
struct Row {
    second: i64,
    stack: String,
    resource: String,
    status: String,
    token: String,
    reason: String,
}

pub(crate) fn id(stack: &str) -> String {
    format!("arn:aws:cloudformation:us-east-1:123456789012:stack/{stack}/1")
}

/// `shop~2` is a second stack named `shop`.
fn name(stack: &str) -> &str {
    stack.split('~').next().unwrap()
}

impl Cloud {
    /// Reads lines of `SECOND stack[.Resource] STATUS [#token] [reason]`, oldest first.
    /// A resource that is also the name of a stack is a nested stack. One in lower case is the ECS
    /// service of that name in the cluster `main`. A reason that starts with `hook:` is a hook's,
    /// and one in braces is the properties, which make a service ours. A resource with colons in its
    /// name is of that type.
    pub(crate) fn new(script: &str) -> Self {
        let row = |line: &str| {
            let mut words = line.split_whitespace().peekable();
            let second = words.next().unwrap().parse().unwrap();
            let subject = words.next().unwrap();
            let (stack, resource) = subject.split_once('.').unwrap_or((subject, subject));
            Row {
                second,
                stack: stack.into(),
                resource: resource.into(),
                status: words.next().unwrap().into(),
                token: words
                    .next_if(|word| word.starts_with('#'))
                    .map_or("", |word| &word[1..])
                    .into(),
                reason: words.collect::<Vec<_>>().join(" "),
            }
        };
        let rows = script.lines().filter(|line| !line.trim().is_empty()).map(row).collect();
        Self {
            began: Instant::now(),
            rows,
            page_size: 100,
            latency: Duration::ZERO,
            troubles: Vec::new(),
            requests: Arc::default(),
            polls: Arc::default(),
            aftermath: Vec::new(),
            cancels: Arc::default(),
            epoch: 1_800_000_000,
        }
    }

    pub(crate) fn on_cancel(self, script: &str) -> Self {
        Self { aftermath: Self::new(script).rows, ..self }
    }

    pub(crate) fn cancels(&self) -> Vec<(i64, String)> {
        self.cancels.lock().unwrap().clone()
    }

    /// A configuration that reaches both this and `ecs`, on one clock that is at second 0 now.
    pub(crate) fn beside(&mut self, ecs: &Ecs) -> SdkConfig {
        let config = ecs.config();
        self.began = Instant::now();
        self.epoch = DateTime::from(config.time_source().unwrap().now()).secs();
        let (cloud, http) = (self.clone(), config.http_client().unwrap());
        let router = http_client_fn(move |settings, parts| {
            SharedHttpConnector::new(Router(cloud.clone(), http.http_connector(settings, parts)))
        });
        config.into_builder().retry_config(RetryConfig::disabled()).http_client(router).build()
    }

    pub(crate) fn time(&self, second: i64) -> DateTime {
        DateTime::from_secs(self.epoch + second)
    }

    fn timestamp(&self, second: i64) -> String {
        self.time(second).fmt(Format::DateTime).unwrap()
    }

    pub(crate) fn page_size(self, page_size: usize) -> Self {
        Self { page_size, ..self }
    }

    pub(crate) fn latency(self, latency: Duration) -> Self {
        Self { latency, ..self }
    }

    /// Refuses the requests whose body contains `about` during these seconds. With the status
    /// 200, ECS answers with `code` instead.
    pub(crate) fn trouble(
        mut self,
        during: Range<i64>,
        about: &'static str,
        status: u16,
        code: &'static str,
    ) -> Self {
        self.troubles.push((during, about, status, code));
        self
    }

    pub(crate) fn now(&self) -> i64 {
        self.began.elapsed().as_secs() as i64
    }

    /// The second at which each request arrived.
    pub(crate) fn requests(&self) -> Vec<i64> {
        self.requests.lock().unwrap().clone()
    }

    /// The second of each read of a stack's events.
    pub(crate) fn polls(&self) -> Vec<i64> {
        self.polls.lock().unwrap().clone()
    }

    pub(crate) fn config(&self) -> SdkConfig {
        let connector = SharedHttpConnector::new(self.clone());
        let config = Ecs::new().config().into_builder().retry_config(RetryConfig::disabled());
        let config = config.stalled_stream_protection(StalledStreamProtectionConfig::disabled());
        config.http_client(http_client_fn(move |_, _| connector.clone())).build()
    }

    pub(crate) async fn run(&self, wait: Wait) -> Result<Outcome, Error> {
        wait.follow(&self.config(), |_| {}).await
    }

    fn past(&self) -> impl DoubleEndedIterator<Item = (usize, Row)> {
        let cancel = self.cancels().first().map(|(second, _)| *second);
        let shifted = |row: &Row| Some(Row { second: row.second + cancel?, ..row.clone() });
        let rows: Vec<_> =
            self.rows.iter().cloned().chain(self.aftermath.iter().filter_map(shifted)).collect();
        rows.into_iter().enumerate().filter(|(_, row)| row.second <= self.now())
    }

    /// A stack's root is the one of the first row.
    fn describe(&self, asked: &str) -> String {
        let own = |(_, row): &(usize, Row)| row.resource == row.stack && id(&row.stack) == asked;
        let (row, root) = (self.past().rfind(own).unwrap().1, id(&self.rows[0].stack));
        let root = if root == asked { String::new() } else { format!("<RootId>{root}</RootId>") };
        format!(
            "<StackId>{asked}</StackId><StackName>{}</StackName><StackStatus>{}</StackStatus>{root}",
            row.stack, row.status
        )
    }

    fn deletions(&self) -> impl Iterator<Item = Row> {
        self.past()
            .map(|(_, row)| row)
            .filter(|row| row.resource == row.stack && row.status == "DELETE_COMPLETE")
    }

    fn answer(&self, form: &HashMap<String, String>) -> (u16, String) {
        if !form.contains_key("Action") {
            return refusal(403, "AccessDenied", "not scripted");
        }
        if form["Action"] == "ListStacks" {
            let summary = |row: Row| {
                let (id, name, time) =
                    (id(&row.stack), name(&row.stack), self.timestamp(row.second));
                format!(
                    "<StackId>{id}</StackId><StackName>{name}</StackName><CreationTime>{time}</CreationTime>"
                )
            };
            return self.page(form, "StackSummaries", self.deletions().map(summary).collect());
        }
        if !["DescribeStacks", "DescribeStackEvents", "ListStackResources", "CancelUpdateStack"]
            .contains(&&*form["Action"])
        {
            return refusal(403, "AccessDenied", "not scripted");
        }
        let asked = &form["StackName"];
        if form["Action"] == "DescribeStacks" {
            return self.page(form, "Stacks", vec![self.describe(asked)]);
        }
        if form["Action"] == "CancelUpdateStack" {
            self.cancels.lock().unwrap().push((self.now(), asked.clone()));
            return (200, String::new());
        }
        let is_live = |stack: &str| self.deletions().all(|row| row.stack != stack);
        let rows = self.past().rev();
        let rows = rows.filter(|(_, row)| {
            id(&row.stack) == *asked || name(&row.stack) == asked && is_live(&row.stack)
        });
        let mut events: Vec<String> = rows.map(|(index, row)| self.event(index, &row)).collect();
        if events.is_empty() {
            return refusal(400, "ValidationError", &format!("Stack [{asked}] does not exist"));
        }
        let is_listing = form["Action"] == "ListStackResources";
        if is_listing {
            events.retain(|event| !event.contains(&format!("<PhysicalResourceId>{asked}<")));
        }
        self.page(form, if is_listing { "StackResourceSummaries" } else { "StackEvents" }, events)
    }

    fn event(&self, index: usize, row: &Row) -> String {
        let is_stack = self.rows.iter().any(|other| other.stack == row.resource);
        let is_ours =
            self.rows.iter().any(|it| it.resource == row.resource && it.reason.starts_with('{'));
        let (physical, kind) = match () {
            () if is_stack => (id(&row.resource), "AWS::CloudFormation::Stack"),
            // Another custom resource, whose physical id is the ARN of `web`.
            () if row.resource == "WebHook" => {
                ("arn:aws:ecs:us-east-1:123456789012:service/main/web".to_owned(), "Custom::AWS")
            }
            () if row.resource.starts_with(char::is_lowercase) => (
                format!("arn:aws:ecs:us-east-1:123456789012:service/main/{}", row.resource),
                if is_ours { "Custom::EcsService" } else { "AWS::ECS::Service" },
            ),
            () if row.resource.contains("::") => (String::new(), row.resource.as_str()),
            () => (String::new(), "Acme::A::B"),
        };
        let time = self.time(row.second).try_into().unwrap();
        let event = StackEvent::new([name(&row.resource), kind, &physical], &row.status, time);
        let event = match row.reason.strip_prefix("hook:") {
            Some(words) => event
                .with("HookType", "Acme::Rule::Hook")
                .with("HookStatus", "HOOK_COMPLETE_FAILED")
                .with("HookStatusReason", words),
            None if row.reason.starts_with('{') => event.with("ResourceProperties", &row.reason),
            None => event.with("ResourceStatusReason", &row.reason),
        };
        event.with("ClientRequestToken", &row.token).to_xml(&id(&row.stack), index)
    }

    fn page(
        &self,
        form: &HashMap<String, String>,
        list: &str,
        members: Vec<String>,
    ) -> (u16, String) {
        let from = form.get("NextToken").map_or(0, |token| token.parse().unwrap());
        let to = members.len().min(from + self.page_size);
        let next =
            if to < members.len() { format!("<NextToken>{to}</NextToken>") } else { String::new() };
        let members: String =
            members[from..to].iter().map(|member| format!("<member>{member}</member>")).collect();
        (200, xml::result(&form["Action"], &format!("<{list}>{members}</{list}>{next}")))
    }
}

fn refusal(status: u16, code: &str, message: &str) -> (u16, String) {
    (status, xml::error(code, message))
}

impl HttpConnector for Cloud {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        self.requests.lock().unwrap().push(self.now());
        let body = std::str::from_utf8(request.body().bytes().unwrap()).unwrap();
        if body.contains("DescribeStackEvents") {
            self.polls.lock().unwrap().push(self.now());
        }
        let trouble = self
            .troubles
            .iter()
            .find(|(during, about, ..)| during.contains(&self.now()) && body.contains(about));
        let (status, text) = match trouble {
            Some((_, _, status, code)) => refusal(*status, code, "scripted\ntrouble"),
            None => self.answer(&form_urlencoded::parse(body.as_bytes()).into_owned().collect()),
        };
        let delay = if status == SILENCE { Duration::from_secs(86_400) } else { self.latency };
        HttpConnectorFuture::new(async move {
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            Ok(HttpResponse::new(status.try_into().unwrap(), text.into()))
        })
    }
}

/// Sends CloudFormation's requests to the first, and all others to the second. Troubles hit both.
#[derive(Debug)]
struct Router(Cloud, SharedHttpConnector);

impl HttpConnector for Router {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let Some(target) = request.headers().get("x-amz-target") else {
            return self.0.call(request);
        };
        let body = std::str::from_utf8(request.body().bytes().unwrap()).unwrap();
        let trouble = self.0.troubles.iter().find(|(during, about, ..)| {
            during.contains(&self.0.now()) && (target.contains(about) || body.contains(about))
        });
        match trouble {
            None => self.1.call(request),
            Some((.., SILENCE, _)) => HttpConnectorFuture::new(std::future::pending()),
            Some((.., status, code)) => {
                let refusal = format!(r#"{{"__type": "{code}", "message": "scripted trouble"}}"#);
                let body = if *status == 200 { (*code).to_owned() } else { refusal };
                HttpConnectorFuture::ready(Ok(HttpResponse::new(
                    (*status).try_into().unwrap(),
                    body.into(),
                )))
            }
        }
    }
}

pub(crate) fn causes(outcome: &Outcome) -> Vec<String> {
    outcome.causes().iter().map(ToString::to_string).collect()
}
