use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use miniz_oxide::deflate::compress_to_vec;
use serde_json::json;

use super::properties::{LARGEST_INFLATED, Payload, Properties, unpack};
use super::response::Reply;
use crate::fields::Fields;
use crate::text::ascii_json;

#[test]
fn every_payload_is_ascii_and_opens_whole() {
    let mut random = fastrand::Rng::with_seed(11);
    let alphabet = ['a', 'b', '"', '\\', '\n', '\u{1}', 'é', '😀', ' '];
    for length in 0..120 {
        let mut text = || String::from_iter((0..length).filter_map(|_| random.choice(alphabet)));
        let (new, old) = (json!({"A": [text(), {"B": text()}], "C": 1}), json!({"D": text()}));
        let stored = ascii_json(&Properties::of(Some(new.clone()), Some(&old)).payload());
        assert!(stored.is_ascii());
        let opened = match serde_json::from_str(&stored).unwrap() {
            Payload::Plain(properties) => properties,
            Payload::Packed(packed) => unpack(&packed).unwrap(),
            Payload::Parts(_) => unreachable!(),
        };
        assert_eq!((opened.old(), opened.new), (Some(old), Some(new)));
    }
}

#[test]
fn a_compression_bomb_is_refused() {
    let open = |padding| {
        let padded = format!(r#"{{"new":1{}}}"#, " ".repeat(padding));
        unpack::<Properties>(&BASE64.encode(compress_to_vec(padded.as_bytes(), 1)))
    };
    assert!(open(LARGEST_INFLATED).is_none() && open(100).is_some());
}

#[test]
fn a_requests_date_comes_from_its_url_in_either_form() {
    let date = |query: &str| {
        let event = json!({"ResponseURL": format!("https://bucket.example/a%7Cb?{query}")});
        Reply::to(&Fields::parse(&event.to_string()), None).date()
    };
    assert_eq!(date("X-Amz-Expires=7199&X-Amz-Date=20300101T000130Z"), Some(1_893_456_090));
    assert_eq!(date("AWSAccessKeyId=a&Expires=1893463290"), Some(1_893_456_090));
    for query in ["", "X-Amz-Date=2030", "X-Amz-Date=2030é101T000130Z", "Expires=1"] {
        assert_eq!(date(query), None, "{query}");
    }
}
