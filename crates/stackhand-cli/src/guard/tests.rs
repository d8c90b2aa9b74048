//! The guard's pace, its choice of stacks and its output, on a paused clock.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::sync::{Arc, Mutex};

use clap::Parser;
use futures_util::future::join_all;
use serde_json::json;
use stackhand::{mins, secs};
use stackhand_sim::{Ecs, Fate};
use stackhand_test::{Reply, scripted_aws};
use stackhand_wait::{News, Why};
use tokio::time::{Instant, sleep, timeout};

use super::target::{Home, targets};
use super::{Args, Printer, Session, Terminal};
use crate::{Command, ticker, wait};

fn args(line: &str) -> Args {
    match Command::parse_from(format!("stackhand guard {line}").split_whitespace()) {
        Command::Guard(args) => args,
        other => panic!("{other:?}"),
    }
}

#[tokio::test(start_paused = true)]
async fn twenty_idle_stacks_take_under_two_calls_a_second_and_none_is_neglected() {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let log = calls.clone();
    let config = scripted_aws(move |call| {
        log.lock().unwrap().push((Instant::now(), call.body().to_owned()));
        assert_eq!(call.operation(), "DescribeStackEvents");
        let missing = "<Code>ValidationError</Code><Message>It does not exist</Message>";
        Reply::raw(400, format!("<ErrorResponse><Error>{missing}</Error></ErrorResponse>"))
    });
    let names: String = (0..20).map(|n| format!("--stack shop{n} ")).collect();
    let (args, mut stderr) = (args(&format!("{names} -- true")), Terminal::stderr());
    let mut out = Printer::new(&mut stderr);
    let session = Session::new(&args, &config, &mut out);
    let stacks = targets(&args, &Home::new(&config)).unwrap();
    assert!(
        timeout(mins(5), join_all(stacks.into_iter().map(|it| session.watch(it)))).await.is_err()
    );

    let (calls, mut last_looks) = (calls.lock().unwrap(), HashMap::new());
    assert!(calls.windows(3).all(|calls| calls[2].0 - calls[0].0 > secs(1)));
    for (time, stack) in calls.iter() {
        assert!(last_looks.insert(stack, *time).is_none_or(|last| *time - last < secs(13)));
    }
    assert!(last_looks.len() == 20 && last_looks.values().all(|last| last.elapsed() < secs(13)));
}

#[tokio::test]
async fn a_stack_is_left_out_only_if_the_cdk_is_asked_for_others_that_do_not_need_it() {
    let stack = |path: &str, dependencies: &[&str]| json!({"type": "aws:cloudformation:stack", "displayName": path, "dependencies": dependencies, "properties": {"templateFile": "t"}});
    let manifest = json!({"artifacts": {
        "app": stack("Dev/App", &["data", "app.assets"]),
        "data": stack("Dev/Data (shop-data)", &["network"]),
        "network": stack("Network", &[]),
        "prod": stack("Prod/App", &[]),
    }});
    let (folder, config) = (tempfile::tempdir().unwrap(), Ecs::new().config());
    fs::write(folder.path().join("manifest.json"), manifest.to_string()).unwrap();
    for (command, expected) in [
        ("npx cdk deploy Network --require-approval never", "network"),
        ("node_modules/.bin/cdk deploy Prod/App Dev/Data", "data network prod"),
        ("cdk deploy --hotswap Dev/*", "app data network"),
        ("cdk deploy */App", "app data network prod"),
        ("cdk deploy --all --profile Network", "app data network prod"),
        ("cdk deploy", "app data network prod"),
        ("./deploy.sh Network", "app data network prod"),
    ] {
        let args = args(&format!("--assembly {} -- {command}", folder.path().display()));
        let names = targets(&args, &Home::new(&config)).unwrap().into_iter().map(|it| it.name);
        assert_eq!(
            BTreeSet::from_iter(names),
            expected.split(' ').map(String::from).collect(),
            "{command}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_verdict_repeats_no_log_line_of_the_news_but_stands_alone_in_a_file() {
    let account = Ecs::new();
    account.add_cluster("main");
    account.script("web:1", [Fate::crash().log(["KeyError"])]);
    let create = aws_sdk_ecs::Client::new(&account.config()).create_service().cluster("main");
    create.service_name("web").task_definition("web:1").desired_count(2).send().await.unwrap();
    sleep(mins(3)).await;
    let outcome = Why::service("main", "web").log_lines(1).run(&account.config()).await.unwrap();
    let news = [News::Diagnosis(&outcome.findings()[0]), News::Note("Denied.")];
    for news in [&[news, news].concat()[..], &news[1..]] {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut terminal = Terminal::file(file.reopen().unwrap());
        let mut out = Printer::new(&mut terminal);
        news.iter().for_each(|news| ticker::print(&mut out, "", *news));
        wait::print_verdict(&mut out, "shop", &outcome, args("-- true").account.access());
        let text = fs::read_to_string(file).unwrap();
        assert_eq!(["| KeyError", "Denied."].map(|it| text.matches(it).count()), [1, 1], "{text}");
    }
}
