//! The real client, against a server on loopback.
#![allow(clippy::unwrap_used, reason = "a test's helpers may panic, as the test may")]

use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_types::SdkConfig;
use aws_types::region::Region;
use serde_json::{Value, json};
use stackhand::Code;
use stackhand_http::signed::SignedClient;
use stackhand_http::{ProxyConfig, TlsContext, client, exchange};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

async fn server() -> (TcpListener, SdkConfig) {
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let keys = Credentials::new("key", "secret", None, None, "test");
    let aws = SdkConfig::builder()
        .http_client(client(TlsContext::default(), ProxyConfig::disabled()))
        .endpoint_url(format!("http://{}", server.local_addr().unwrap()))
        .region(Region::new("eu-west-1"))
        .credentials_provider(SharedCredentialsProvider::new(keys));
    (server, aws.build())
}

/// Answers the first request that ends with `ending`, and returns it.
async fn answer(server: &TcpListener, ending: &str, status: u16, body: &str) -> String {
    let (mut stream, mut request) = (server.accept().await.unwrap().0, String::new());
    while !request.ends_with(ending) {
        request.push(stream.read_u8().await.unwrap().into());
    }
    let length = body.len();
    let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}");
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await.unwrap();
    request
}

#[tokio::test]
async fn only_a_failure_to_connect_shows_that_a_request_never_arrived() {
    let (server, aws) = server().await;
    for (scheme, arrives) in [("http", true), ("https", false)] {
        let url = format!("{scheme}://{}/", server.local_addr().unwrap());
        let hang_up = async { server.accept().await.unwrap().0.read_u8().await.unwrap() };
        let sent = exchange(&aws, &url, HttpRequest::empty(), usize::MAX);
        assert_eq!(tokio::join!(sent, hang_up).0.unwrap_err().may_have_arrived, arrives);
    }
}

#[tokio::test]
async fn a_body_is_read_up_to_its_limit() {
    let (server, aws) = server().await;
    let url = format!("{}/", aws.endpoint_url().unwrap());
    for (limit, expected) in [(4, Ok(b"four".to_vec())), (3, Err(Code::ServiceLimitExceeded))] {
        let sent = exchange(&aws, &url, HttpRequest::empty(), limit);
        let (got, _) = tokio::join!(sent, answer(&server, "\r\n\r\n", 200, "four"));
        assert_eq!(got.map(|(.., body)| body).map_err(|it| it.error.code()), expected);
    }
}

#[tokio::test]
async fn a_signed_call_may_be_answered_with_nothing_and_a_refusal_keeps_its_code() {
    let (server, aws) = server().await;
    let refusal = r#"{"__type": "com.amazonaws.logs#ResourceAlreadyExistsException"}"#;
    for (status, body, expected) in [
        (200, "", Ok(Value::Null)),
        (200, "neither JSON nor XML", Err(Code::GeneralServiceException)),
        (400, refusal, Err(Code::AlreadyExists)),
    ] {
        let client = SignedClient::new(&aws);
        let call = client.json("logs", "Logs_20140328.CreateLogGroup", json!({}));
        let (got, request) = tokio::join!(call, answer(&server, "{}", status, body));
        assert_eq!(got.map_err(|error| error.code()), expected);
        assert!(request.contains("/eu-west-1/logs/aws4_request"), "{request}");
    }
}
