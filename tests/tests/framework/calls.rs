//! How often a call is sent, and what `Http` sends and quotes.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use aws_sdk_cloudwatchlogs::Client;
use aws_smithy_types::date_time::{DateTime, Format};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use stackhand::{Check, Code, Error, New, Op, Resource, Result, RetryPolicy, mins, secs};
use stackhand_lambda::{Http, HttpCall, SdkConfig};
use stackhand_test::{Call, Fault, Outcome, Protocol, Reply, Stack, no_aws, scripted_aws};

use crate::widget::{SCHEMA, Widget, assert_fails};

const URL: &str = "https://127.0.0.1:9/keys";

type Steps = Arc<dyn Fn(Op, SdkConfig) -> BoxFuture<'static, Result<()>> + Send + Sync>;

struct Caller(Steps, SdkConfig);

impl Resource for Caller {
    type Model = Widget;
    const SCHEMA: &'static str = SCHEMA;

    async fn create(&self, op: Op<New>, want: Widget) -> Result<Widget> {
        self.0(op.identify("w"), self.1.clone()).await.map(|()| want)
    }

    async fn update(&self, _: Op, _: Option<Widget>, want: Widget) -> Result<Widget> {
        Ok(want)
    }

    async fn delete(&self, _: Op, _: Option<Widget>) -> Result<()> {
        Ok(())
    }
}

fn stack<F: Future<Output = Result<()>> + Send + 'static>(
    protocol: Protocol,
    aws: &SdkConfig,
    steps: impl Fn(Op, SdkConfig) -> F + Send + Sync + 'static,
) -> Stack {
    let steps: Steps = Arc::new(move |op, aws| steps(op, aws).boxed());
    Stack::new(protocol, move |aws| Caller(steps.clone(), aws.clone()), aws)
}

/// A stack whose one step sends `request`.
fn sending(protocol: Protocol, aws: &SdkConfig, request: fn(Http) -> HttpCall) -> Stack {
    stack(protocol, aws, move |op, aws| async move {
        op.call("send", |_| send(request(Http::new(&aws)))).await
    })
}

async fn send(request: HttpCall) -> Result<()> {
    request.send().await.map(drop)
}

fn creating_a_group(protocol: Protocol, policy: RetryPolicy) -> Stack {
    stack(protocol, &willing(), move |op, aws| async move {
        let logs = Client::new(&aws);
        op.call_with("create", policy, async |_| {
            Ok(logs.create_log_group().send().await.map(drop)?)
        })
        .await
    })
}

fn willing() -> SdkConfig {
    scripted_aws(|_| Reply::json(json!({})))
}

fn sends(outcome: &Outcome, operation: &str) -> usize {
    outcome.calls().iter().filter(|call| call.ends_with(operation)).count()
}

type Build = fn(Http) -> HttpCall;

#[tokio::test(start_paused = true)]
async fn a_policy_counts_the_sends_of_an_sdk_call() {
    const CREATE: &str = "CreateLogGroup";
    for protocol in Protocol::all() {
        for (fault, cause) in [
            (Fault::lose_answer(CREATE).times(99), "the connection was reset"),
            (Fault::fail(CREATE, 500, "InternalFailure"), "InternalFailure: The test refuses"),
            (Fault::fail(CREATE, 400, "ThrottlingException"), "ThrottlingException: The test"),
            (Fault::hang(CREATE), ""),
        ] {
            for tries in [1, 3, 20] {
                let policy = RetryPolicy::default().tries(tries).backoff(secs(30), secs(30));
                let mut stack = creating_a_group(protocol, policy).fault(fault.clone());
                let failed = stack.create(json!({})).await;
                assert_eq!(sends(&failed, CREATE), tries as usize, "{failed}");
                assert_fails!(failed, cause);
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_try_that_an_invocations_end_cuts_off_counts() {
    let mut stack = stack(Protocol::Registry, &willing(), |op, aws| async move {
        let slow = |_| send(Http::new(&aws).get(URL).timeout(mins(30)));
        op.call_with("get", RetryPolicy::default().tries(2), slow).await
    });
    stack = stack.fault(Fault::hang("GET /keys"));
    let failed = stack.create(json!({})).await;
    assert_eq!(sends(&failed, "/keys"), 2, "{failed}");
    assert_fails!(failed, "was cut off");
}

#[tokio::test(start_paused = true)]
async fn a_post_that_may_have_taken_effect_is_sent_once() {
    let requests: [fn(Http) -> HttpCall; 3] = [
        |http| http.post(URL),
        |http| http.request("PATCH", URL),
        |http| http.post(URL).timeout(mins(30)),
    ];
    for protocol in Protocol::all() {
        for (request, route) in
            requests.into_iter().zip(["POST /keys", "PATCH /keys", "POST /keys"])
        {
            for fault in [
                Fault::lose_answer(route),
                Fault::hang(route),
                Fault::fail(route, 500, "Oops"),
                Fault::fail(route, 504, "Late"),
            ] {
                let failed =
                    sending(protocol, &willing(), request).fault(fault).create(json!({})).await;
                assert_eq!(sends(&failed, route), 1, "{failed}");
                assert_fails!(failed, "may have taken effect", "idempotency-key", "idempotent()");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_later_requests_failure_does_not_repeat_a_post() {
    let stack = stack(Protocol::Custom, &willing(), |op, aws| async move {
        let http = Http::new(&aws);
        op.call("both", async |_| send(http.post(URL)).await.and(send(http.get(URL)).await)).await
    });
    let failed = stack.fault(Fault::fail("GET /keys", 429, "Busy")).create(json!({})).await;
    assert_eq!(sends(&failed, "POST /keys"), 1, "{failed}");
    assert_fails!(failed, "HTTP 429", "may have taken effect");
}

#[tokio::test(start_paused = true)]
async fn a_request_that_is_safe_to_repeat_is_retried() {
    let lost = Fault::lose_answer;
    let cases: [(Build, _); 4] = [
        (|http| http.post(URL).header("Idempotency-Key", "k"), lost("POST /keys")),
        (|http| http.post(URL).idempotent(), lost("POST /keys")),
        (|http| http.put(URL), lost("PUT /keys")),
        (|http| http.post(URL), Fault::fail("POST /keys", 429, "Busy")),
    ];
    for (request, fault) in cases {
        let mut stack = sending(Protocol::Custom, &willing(), request).fault(fault.times(2));
        let created = stack.create(json!({})).await;
        assert!(created.succeeded() && sends(&created, "/keys") == 3, "{created}");
    }
    let thrice = stack(Protocol::Custom, &willing(), |op, aws| async move {
        let policy = RetryPolicy::default().tries(3);
        op.call_with("post", policy, |_| send(Http::new(&aws).post(URL))).await
    });
    let failed = thrice.fault(lost("POST /keys").times(9)).create(json!({})).await;
    assert_eq!(sends(&failed, "/keys"), 3, "{failed}");
}

#[tokio::test(start_paused = true)]
async fn a_siblings_progress_does_not_cut_off_a_slow_post() {
    for protocol in Protocol::all() {
        let mut stack = stack(protocol, &willing(), |op, aws| async move {
            let http = Http::new(&aws);
            let post = async |seconds: u64| {
                send(http.post(URL)).await?;
                tokio::time::sleep(secs(seconds)).await;
                Ok(())
            };
            op.map("all", [0, 20], 2, async |op, seconds| {
                op.call("post", |_| post(seconds)).await?;
                op.checkpoint("look", || send(http.get(URL))).await?;
                op.call("put", |_| send(http.put(URL))).await
            })
            .await
            .map(drop)
        });
        let created = stack.create(json!({})).await;
        assert!(created.succeeded() && sends(&created, "POST /keys") == 2, "{created}");
    }
}

/// A service that refuses its first request with a `Retry-After`, and the times of all its requests.
fn busy(status: u16, header: fn(&Call) -> String) -> (SdkConfig, Arc<Mutex<Vec<SystemTime>>>) {
    let times = Arc::new(Mutex::new(Vec::new()));
    let noted = times.clone();
    let aws = scripted_aws(move |call| {
        let mut times = noted.lock().unwrap();
        times.push(call.time());
        let status = if times.len() == 1 { status } else { 200 };
        Reply::raw(status, "").header("Retry-After", &header(call))
    });
    (aws, times)
}

#[tokio::test(start_paused = true)]
async fn calls_and_polls_wait_as_long_as_retry_after_asks() {
    let forms: [fn(&Call) -> String; 2] = [
        |_| "600".to_owned(),
        |call| {
            DateTime::from_secs(DateTime::from(call.time()).secs() + 601)
                .fmt(Format::HttpDate)
                .unwrap()
        },
    ];
    for protocol in Protocol::all() {
        for (status, form, polls) in [(429, 0, false), (503, 1, false), (429, 1, true)] {
            let (aws, times) = busy(status, forms[form]);
            let mut stack = stack(protocol, &aws, move |op, aws| async move {
                let post = || send(Http::new(&aws).post(URL));
                match polls {
                    true => op.stabilize("poll", async || post().await.map(Check::ready)).await,
                    false => op.call("post", |_| post()).await,
                }
            });
            stack.create(json!({})).await.assert_succeeded();
            let times = times.lock().unwrap();
            let pause = times[1].duration_since(times[0]).unwrap();
            assert!((secs(600)..secs(700)).contains(&pause), "{protocol:?} {status}: {pause:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_after_beyond_the_deadline_fails_at_once() {
    let (aws, _) = busy(429, |_| u64::MAX.to_string());
    let failed = sending(Protocol::Custom, &aws, |http| http.get(URL)).create(json!({})).await;
    assert_fails!(failed, "HTTP 429", "No further try fits");
    assert!(sends(&failed, "/keys") == 1 && failed.elapsed() < secs(5), "{failed}");
}

#[tokio::test(start_paused = true)]
async fn a_request_has_the_time_out_that_it_asks_for() {
    let cases: [(Build, Duration); 3] = [
        (|http| http.post(URL), secs(15)),
        (|http| http.post(URL).timeout(secs(2)), secs(2)),
        (|http| http.timeout(secs(40)).post(URL), secs(40)),
    ];
    for (request, limit) in cases {
        let stack = sending(Protocol::Custom, &willing(), request);
        let failed = stack.fault(Fault::hang("POST /keys")).create(json!({})).await;
        assert_eq!(failed.elapsed().as_secs(), limit.as_secs(), "{failed}");
    }
}

#[tokio::test(start_paused = true)]
async fn credentials_and_the_length_are_sent() {
    let http = Http::new(&scripted_aws(|call| {
        Reply::json(json!([call.header("authorization"), call.header("content-length")]))
    }));
    let (basic, with_user) = ("Basic bWU6cEB3", "https://me:p%40w@127.0.0.1:9/");
    for (request, headers) in [
        (http.get(URL).basic("me", "p@w"), json!([basic, null])),
        (http.post(with_user), json!([basic, "0"])),
        (http.put(URL).body("text/plain", "é"), json!([null, "2"])),
    ] {
        assert_eq!(request.send().await.unwrap().json::<Value>().unwrap(), headers);
    }
    for request in [http.get(with_user).bearer("token"), http.get(URL).basic("a:b", "c")] {
        assert_eq!(request.send().await.unwrap_err().code(), Code::InvalidRequest);
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_gives_its_cause_and_no_value_that_was_sent() {
    const VALUE: &str = "zq \"é/&+7";
    let requests: [fn(Http) -> HttpCall; 6] = [
        |http| http.post(URL).json(&json!({"users": [{"password": VALUE}]})),
        |http| http.post(URL).body("text/plain", VALUE),
        |http| http.post(URL).header("x-key", VALUE),
        |http| http.get(URL).query("password", VALUE),
        |http| http.get(URL).segment(VALUE),
        |http| http.get(URL).basic("me", VALUE),
    ];
    let echoes = [
        VALUE,
        r#"zq \"\u00e9\/\u0026+7"#,
        r#"zq \\\"\\u00e9/&+7"#,
        "zq%20%22%C3%A9%2F%26%2B7",
        "ZQ+%22%c3%a9%2f%26%2b7",
        "zq &quot;é/&amp;+7",
    ];
    let refusal = async |words: String, request: fn(Http) -> HttpCall| {
        let aws = scripted_aws(move |_| Reply::raw(400, &words));
        let error = send(request(Http::new(&aws))).await.unwrap_err();
        error.message().split_once("HTTP 400: ").unwrap().1.to_owned()
    };
    for request in requests {
        for echo in echoes {
            let quoted = refusal(format!("password {echo} is weak"), request).await;
            assert_eq!(quoted, "password *** is weak", "{echo}");
        }
    }
    let long =
        |http: Http| http.put(URL).bearer("t0k").json(&json!(["a", "0123456789".repeat(99)]));
    for (words, quoted) in [
        (format!("bad value {}!", "0123456789".repeat(99)), "bad value ***!"),
        ("0123456789012... is too long".to_owned(), "***... is too long"),
        ("a has a bad token t0k".to_owned(), "*** has *** bad token ***"),
    ] {
        assert_eq!(refusal(words, long).await, quoted);
    }
}

#[tokio::test(start_paused = true)]
async fn a_property_path_survives_the_journal() {
    for protocol in Protocol::all() {
        let mut stack = stack(protocol, &no_aws(), |op, _| async move {
            let error = Error::new(Code::InvalidRequest, "is empty.").at("Key").at("Tags/0");
            let refuse = async |_| Err::<(), _>(error.clone().context("Tagging failed"));
            let stored = op.call("tag", refuse).await.unwrap_err();
            for _ in 0..2 {
                op.sleep("pause", mins(5)).await?;
            }
            assert_eq!((stored.path(), stored.detail::<Value>()), (Some("Tags/0/Key"), None));
            Err(stored)
        });
        assert_eq!(stack.create(json!({})).await.reason(), "Tagging failed: Tags/0/Key: is empty.");
    }
}

#[tokio::test(start_paused = true)]
async fn the_manuals_clients_reach_another_region_and_assume_a_role() {
    let (_, shown) =
        include_str!("../../../docs/steps.md").split_once("## Another region").unwrap();
    let shown = shown.split("```").nth(1).unwrap().trim_start_matches("rust\n");
    assert!(include_str!("calls.rs").ends_with(shown));

    let signers = Arc::new(Mutex::new(Vec::new()));
    let noted = signers.clone();
    let aws = scripted_aws(move |call| {
        if call.operation() == "AssumeRole" {
            let keys = "<AccessKeyId>ASSUMED</AccessKeyId><SecretAccessKey>s</SecretAccessKey>\
                <SessionToken>t</SessionToken><Expiration>2031-01-01T00:00:00Z</Expiration>";
            let result =
                format!("<AssumeRoleResult><Credentials>{keys}</Credentials></AssumeRoleResult>");
            return Reply::raw(200, format!("<AssumeRoleResponse>{result}</AssumeRoleResponse>"));
        }
        noted.lock().unwrap().push(call.header("authorization").unwrap().to_owned());
        Reply::json(json!({}))
    });
    let mut stack = stack(Protocol::Custom, &aws, |op, aws| async move {
        for logs in [in_region(&aws, "eu-west-1"), as_role(&aws, "arn:aws:iam::1:role/r").await] {
            op.call("create", async |_| Ok(logs.create_log_group().send().await.map(drop)?))
                .await?;
        }
        Ok(())
    });
    let created = stack.create(json!({})).await;
    assert!(created.succeeded() && sends(&created, "sts:AssumeRole") == 1, "{created}");
    let signers = signers.lock().unwrap();
    assert!(signers[0].contains("/eu-west-1/logs/") && signers[1].contains("=ASSUMED/"));
}

fn in_region(aws: &SdkConfig, region: &str) -> Client {
    Client::new(&aws.to_builder().region(aws_config::Region::new(region.to_owned())).build())
}

async fn as_role(aws: &SdkConfig, arn: &str) -> Client {
    let role = aws_config::sts::AssumeRoleProvider::builder(arn).configure(aws).build().await;
    let config = aws_sdk_cloudwatchlogs::config::Builder::from(aws).credentials_provider(role);
    Client::from_conf(
        config.identity_cache(aws_config::identity::IdentityCache::lazy().build()).build(),
    )
}
