//! Holds the deployment templates against what the handlers need.
//!
//! Each handler's own tests hold its schema's permissions against its calls, on every path. Here a
//! role must allow those, the framework's own calls, and nothing else.
#![allow(clippy::unwrap_used, reason = "a test's helpers may panic, as the test may")]

use std::collections::BTreeSet;

use ecs_cluster::EcsCluster;
use ecs_service::EcsService;
use ecs_task::EcsTask;
use serde_json::{Value, json};
use stackhand::host::Yaml;
use stackhand::{Resource, secs};
use stackhand_sim::{Ecs, Fate, Fleet};
use stackhand_test::{Protocol, Stack};

type Actions = BTreeSet<String>;

/// How each handler's resources begin in the template, and its schema.
const HANDLERS: [(&str, &str); 3] =
    [("Service", EcsService::SCHEMA), ("Cluster", EcsCluster::SCHEMA), ("Task", EcsTask::SCHEMA)];
/// Lambda itself uses these, to deliver what the function prints.
const LOGGING: [&str; 2] = ["logs:CreateLogStream", "logs:PutLogEvents"];
/// Only the clean-up after a lost create uses this.
const STACK_EVENTS: &str = "cloudformation:DescribeStackEvents";
const HISTORY: [&str; 3] = ["dynamodb:GetItem", "dynamodb:PutItem", STACK_EVENTS];
const OUR_RULES: &str =
    "arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/stackhand-*";

const SAM: &str = include_str!("../../sam-template.yaml");
const CARGO_LAMBDA: &str = include_str!("../../cargo-lambda-template.yaml");
const NEW_PROJECT: &str = include_str!("../../crates/stackhand-project/templates/template.yaml");

/// Functions such as `!Sub` are dropped, and their arguments stay.
fn parse(template: &str) -> Value {
    fn bare(value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().map(bare).collect(),
            Value::Object(map) => {
                match map.iter().find(|(key, _)| *key == "Ref" || key.starts_with("Fn::")) {
                    Some((_, argument)) => bare(argument),
                    None => map.iter().map(|(key, item)| (key.clone(), bare(item))).collect(),
                }
            }
            scalar => scalar.clone(),
        }
    }
    let yaml = Yaml::read(template, |_, text, _| Some(text.to_owned())).unwrap();
    bare(&yaml.json.parse().unwrap())
}

fn resources() -> Value {
    parse(SAM)["Resources"].take()
}

fn one_or_many(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_else(|| vec![value.clone()])
}

fn strings(value: &Value) -> Actions {
    one_or_many(value).iter().map(|it| it.as_str().unwrap().to_owned()).collect()
}

/// A statement inside an `!If` gets that condition's name under `If`.
fn statements(policy: &Value) -> Vec<Value> {
    let mut statements = one_or_many(&policy["PolicyDocument"]["Statement"]);
    for statement in statements.iter_mut().filter(|it| it.is_array()) {
        assert_eq!(statement[2], "AWS::NoValue");
        statement[1]["If"] = statement[0].take();
        *statement = statement[1].take();
    }
    assert!(statements.iter().all(|it| it["Effect"] == "Allow"));
    statements
}

fn role_statements(handler: &str) -> Vec<Value> {
    let resources = resources();
    let role = format!("{handler}Role");
    assert_eq!(
        resources[format!("{handler}Function")]["Properties"]["Role"],
        role.clone() + ".Arn"
    );
    granted(&resources, &role)
}

/// The role's own statements, and those of the policies that are always attached to it.
fn granted(resources: &Value, role: &str) -> Vec<Value> {
    let own = &resources[role]["Properties"];
    assert_eq!(own.get("ManagedPolicyArns"), None, "nothing checks what those allow");
    let attached = of_type(resources, "AWS::IAM::Policy")
        .filter(|it| it.get("Condition").is_none())
        .map(|it| &it["Properties"])
        .filter(|it| strings(&it["Roles"]).contains(role));
    one_or_many(&own["Policies"]).iter().chain(attached).flat_map(statements).collect()
}

fn of_type<'a>(resources: &'a Value, name: &'a str) -> impl Iterator<Item = &'a Value> {
    resources.as_object().unwrap().values().filter(move |it| it["Type"] == name)
}

fn allowed(statements: &[Value]) -> Actions {
    statements.iter().flat_map(|it| strings(&it["Action"])).collect()
}

/// A `Custom::` resource is never read. It lists its own kind, to find what a cancelled create made.
fn asked_for(schema: &str) -> Actions {
    let schema: Value = serde_json::from_str(schema).unwrap();
    let permissions = |handler| strings(&schema["handlers"][handler]["permissions"]);
    let kind = schema["typeName"].as_str().unwrap().rsplit(':').next().unwrap();
    let changes = ["create", "update", "delete"].into_iter().flat_map(permissions);
    changes.chain([format!("ecs:List{kind}s")]).collect()
}

/// The calls of a `Custom::` life that takes several invocations, with a rollback or a teardown.
async fn calls(handler: &str, set_up: fn(Stack) -> Stack) -> Actions {
    let ecs = Ecs::new();
    let (stack, before, after, update_succeeds) = if handler == "Service" {
        ecs.add_cluster("default");
        ecs.script("web:2", [Fate::crash()]);
        let stack = Stack::new(Protocol::Custom, EcsService::new, &ecs.config());
        (stack, json!({"TaskDefinition": "web:1"}), json!({"TaskDefinition": "web:2"}), false)
    } else if handler == "Task" {
        ecs.add_cluster("default");
        ecs.script("job:1", [Fate::crash().exit_code(0)]);
        let stack = Stack::new(Protocol::Custom, EcsTask::new, &ecs.config());
        let endless = json!({"TaskDefinition": "job:2", "TimeoutSeconds": 60});
        (stack, json!({"TaskDefinition": "job:1"}), endless, false)
    } else {
        ecs.add_fleet("main", Fleet::managed("fleet", 2));
        let stack = Stack::new(Protocol::Custom, EcsCluster::new, &ecs.config());
        let with_fleet = json!({"ClusterName": "main", "CapacityProviders": ["fleet"]});
        (stack, json!({"ClusterName": "main"}), with_fleet, true)
    };
    let mut stack = set_up(stack.function_timeout(secs(40)));
    let life = [stack.create(before).await, stack.update(after).await, stack.delete().await];
    assert_eq!(life.each_ref().map(|it| it.succeeded()), [true, update_succeeds, true]);
    // The response's URL is signed already.
    let needs_permission = |call: &&String| *call != "cloudformation:PutResponse";
    life.iter().flat_map(|it| it.calls()).filter(needs_permission).cloned().collect()
}

fn of_service(actions: &Actions, prefix: &str) -> Actions {
    actions.iter().filter(|action| action.starts_with(prefix)).cloned().collect()
}

#[tokio::test(start_paused = true)]
async fn each_role_allows_what_its_handler_and_the_framework_use_and_no_more() {
    for (handler, schema) in HANDLERS {
        let mut needed = calls(handler, |stack| stack).await;
        needed.extend(asked_for(schema));
        needed.extend(calls(handler, Stack::without_table).await);
        needed.extend(LOGGING.into_iter().chain([STACK_EVENTS]).map(String::from));
        needed.remove("logs:GetLogEvents");
        assert_eq!(allowed(&role_statements(handler)), needed, "{handler}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_scheduler_policy_allows_what_that_back_end_uses_and_no_more() {
    let policy = &resources()["SchedulesPolicy"]["Properties"];
    for (handler, _) in HANDLERS {
        let mut needed = of_service(&calls(handler, Stack::scheduler).await, "scheduler:");
        // Scheduler checks that the caller may pass the role that invokes the function.
        needed.insert("iam:PassRole".into());
        assert_eq!(allowed(&statements(policy)), needed, "{handler}");
        assert!(strings(&policy["Roles"]).contains(&format!("{handler}Role")));
    }
}

#[test]
fn a_function_manages_only_our_rules_and_only_they_may_wake_it() {
    let resources = resources();
    for (handler, _) in HANDLERS {
        let mut on_rules = role_statements(handler);
        on_rules.retain(|it| !of_service(&strings(&it["Action"]), "events:").is_empty());
        assert_eq!(on_rules.iter().map(|it| &it["Resource"]).collect::<Vec<_>>(), [OUR_RULES]);

        let function = format!("{handler}Function");
        let permissions = of_type(&resources, "AWS::Lambda::Permission")
            .filter(|it| it["Properties"]["FunctionName"] == function);
        let wake_up = json!({
            "FunctionName": function,
            "Action": "lambda:InvokeFunction",
            "Principal": "events.amazonaws.com",
            "SourceArn": OUR_RULES,
        });
        assert_eq!(permissions.map(|it| &it["Properties"]).collect::<Vec<_>>(), [&wake_up]);
    }
}

#[test]
fn containers_logs_are_readable_only_when_asked_for() {
    let policy = &resources()["ContainerLogsPolicy"];
    assert_eq!(policy["Condition"], "ReadsLogs");
    assert_eq!(
        allowed(&statements(&policy["Properties"])),
        ["logs:GetLogEvents".to_owned()].into()
    );
}

#[test]
fn a_role_can_be_passed_only_to_ecs() {
    let mut passing = HANDLERS.map(|(handler, _)| role_statements(handler)).concat();
    passing.retain(|it| strings(&it["Action"]).contains("iam:PassRole"));
    let to_ecs = json!({
        "StringEquals": {"iam:PassedToService": ["ecs.amazonaws.com", "ecs-tasks.amazonaws.com"]}
    });
    assert_eq!(passing.iter().map(|it| &it["Condition"]).collect::<Vec<_>>(), [&to_ecs; 2]);
}

#[test]
fn no_role_can_be_passed_unless_the_deployer_names_it() {
    for (template, role) in [(SAM, "ServiceRole"), (SAM, "TaskRole"), (CARGO_LAMBDA, "Role")] {
        let template = parse(template);
        let parameter = template["Parameters"]["PassableRoles"].as_object().unwrap();
        assert_eq!(parameter.get("Default"), None);
        let mut passing = granted(&template["Resources"], role);
        passing.retain(|it| it["Action"] == "iam:PassRole");
        let [passing] = &passing[..] else { panic!("{passing:?}") };
        assert!(passing["Resource"].as_str().unwrap().ends_with(":role/${PassableRoles}"));
        assert_eq!(passing["If"], "PassesRoles");
    }
}

#[test]
fn each_template_makes_a_table_that_only_its_roles_may_use() {
    let ours = ["ServiceRole", "ClusterRole", "TaskRole"];
    for (template, roles) in [(SAM, &ours[..]), (CARGO_LAMBDA, &["Role"]), (NEW_PROJECT, &["Role"])]
    {
        let resources = &parse(template)["Resources"];
        let table = &resources["Table"]["Properties"];
        assert_eq!(table["BillingMode"], "PAY_PER_REQUEST");
        assert_eq!(table["KeySchema"], json!([{"AttributeName": "id", "KeyType": "HASH"}]));
        assert_eq!(table["AttributeDefinitions"][0]["AttributeType"], "S");
        let ttl = json!({"Enabled": "true", "AttributeName": "expires"});
        assert_eq!(table["TimeToLiveSpecification"], ttl);

        let denial = &table["ResourcePolicy"]["PolicyDocument"]["Statement"][0];
        assert_eq!([&denial["Effect"], &denial["Principal"]], ["Deny", "*"]);
        let arns: Vec<_> = roles.iter().map(|role| format!("{role}.Arn")).collect();
        assert_eq!(denial["Condition"], json!({"ArnNotEquals": {"aws:PrincipalArn": arns}}));
        let reads = ["BatchGetItem", "ConditionCheckItem", "GetItem", "Query", "Scan"];
        let writes = ["BatchWriteItem", "DeleteItem", "PutItem", "UpdateItem"];
        let queries = ["PartiQLDelete", "PartiQLInsert", "PartiQLSelect", "PartiQLUpdate"];
        let on_items = reads.iter().chain(&writes).chain(&queries);
        assert_eq!(
            strings(&denial["Action"]),
            on_items.map(|it| format!("dynamodb:{it}")).collect()
        );

        for role in roles {
            let mut on_tables = granted(resources, role);
            assert!(HISTORY.iter().all(|action| allowed(&on_tables).contains(*action)), "{role}");
            on_tables.retain(|it| !of_service(&strings(&it["Action"]), "dynamodb:").is_empty());
            assert_eq!(
                on_tables.iter().map(|it| &it["Resource"]).collect::<Vec<_>>(),
                ["Table.Arn"]
            );
        }
    }
}

#[test]
fn a_function_gets_its_table_only_once_it_may_use_it() {
    let (sam, new_project) = (parse(SAM), parse(NEW_PROJECT));
    for settings in
        [&sam["Globals"]["Function"], &new_project["Resources"]["Function"]["Properties"]]
    {
        assert_eq!(settings["Environment"]["Variables"]["STACKHAND_TABLE"], "Table");
    }
    for template in [sam, new_project] {
        for function in of_type(&template["Resources"], "AWS::Serverless::Function") {
            assert_eq!(function["DependsOn"], "HistoryPolicy");
        }
    }
}

#[test]
fn the_cargo_lambda_role_allows_what_the_sam_role_of_its_handler_does() {
    let template = parse(CARGO_LAMBDA);
    for (handler, _) in HANDLERS {
        let lists = &template["Mappings"]["Actions"][format!("ecs-{}", handler.to_lowercase())];
        let mut found = granted(&template["Resources"], "Role");
        found.retain(|it| match it["If"].as_str() {
            None => true,
            Some("IsTask") => handler == "Task",
            Some("PassesRoles") => handler != "Cluster",
            Some("ReadsLogs") => false,
            Some(other) => panic!("the condition {other} is new"),
        });
        for statement in found.iter_mut().filter(|it| it["Action"][0] == "Actions") {
            statement["Action"] = lists[statement["Action"][2].as_str().unwrap()].clone();
        }
        let mut wanted = role_statements(handler);
        assert_eq!(allowed(&found), allowed(&wanted), "{handler}");
        assert_only_reads_are_unscoped(found.clone());

        // The service-linked role's ARN says what its condition does.
        wanted.retain(|it| it.get("Condition").is_some() && it["Sid"] != "ServiceLinkedRole");
        for wanted in wanted {
            let same = found.iter().find(|it| strings(&it["Action"]) == strings(&wanted["Action"]));
            assert_eq!(same.unwrap()["Condition"], wanted["Condition"], "{handler}");
        }
    }
}

#[test]
fn only_reads_are_allowed_on_every_resource() {
    for (handler, _) in HANDLERS {
        assert_only_reads_are_unscoped(role_statements(handler));
    }
}

fn assert_only_reads_are_unscoped(mut statements: Vec<Value>) {
    statements.retain(|it| strings(&it["Resource"]).contains("*"));
    let mut writes = allowed(&statements);
    writes.retain(|action| !action.contains(":Describe") && !action.contains(":List"));
    assert_eq!(writes, Actions::new());
}
