//! The `Custom::` protocol's memory, as a DynamoDB table.

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::AttributeValue::{N, S};
use aws_types::SdkConfig;
use futures_util::future::BoxFuture;
use stackhand::host::{Condition, Row, Table};
use stackhand::{Code, Error, Result};

pub(crate) struct DynamoTable {
    client: Client,
    name: String,
}

impl DynamoTable {
    /// The table that `STACKHAND_TABLE` names, or `None` if it says `none`.
    pub(crate) fn named(aws: &SdkConfig, name: Option<&str>) -> Result<Option<Self>> {
        match name {
            Some("none") => Ok(None),
            Some(name) => Ok(Some(Self { client: Client::new(aws), name: name.to_owned() })),
            None => Err(Error::new(
                Code::InvalidRequest,
                "The function's variable STACKHAND_TABLE is not set. Set it to a DynamoDB table whose \
                 key is the string `id`, or to `none`, which gives up the protection against late \
                 and cancelled requests.",
            )),
        }
    }

    /// Names the IAM action and the remedy.
    fn explain(&self, action: &str, error: impl Into<Error>) -> Error {
        let (error, name) = (error.into().context(format_args!("{action} failed")), &self.name);
        match error.code() {
            Code::AccessDenied => error.append(format!(
                "Allow dynamodb:GetItem and dynamodb:PutItem on the table {name}, in the function's \
                 role and in the table's own policy."
            )),
            Code::NotFound | Code::InvalidRequest => error.of_dependency().append(format!(
                "STACKHAND_TABLE is {name}, and must name a table in this region whose only key is \
                 the string `id`."
            )),
            _ => error,
        }
    }
}

impl Table for DynamoTable {
    fn get<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Option<Row>>> {
        Box::pin(async move {
            let get = self.client.get_item().table_name(&self.name).key("id", S(id.to_owned()));
            let got = get.consistent_read(true).send().await;
            let item = got.map_err(|error| self.explain("dynamodb:GetItem", error))?.item;
            Ok(item.map(|mut item| {
                let mut text = |name| match item.remove(name) {
                    Some(S(text) | N(text)) => text,
                    _ => String::new(),
                };
                Row {
                    version: text("version"),
                    state: text("state"),
                    expires: text("expires").parse().ok(),
                }
            }))
        })
    }

    fn put<'a>(
        &'a self,
        id: &'a str,
        row: &'a Row,
        condition: Condition<'a>,
    ) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            let mut put =
                self.client.put_item().table_name(&self.name).item("id", S(id.to_owned()));
            put = put.item("version", S(row.version.clone())).item("state", S(row.state.clone()));
            if let Some(expires) = row.expires {
                put = put.item("expires", N(expires.to_string()));
            }
            put = match condition {
                Condition::Any => put,
                Condition::Absent => {
                    put.condition_expression("attribute_not_exists(id) OR #version = :mine")
                }
                Condition::Version(read) => put
                    .condition_expression("#version = :read OR #version = :mine")
                    .expression_attribute_values(":read", S(read.to_owned())),
            };
            if !matches!(condition, Condition::Any) {
                put = put.expression_attribute_names("#version", "version");
                put = put.expression_attribute_values(":mine", S(row.version.clone()));
            }
            match put.send().await.map_err(Error::from) {
                Ok(_) => Ok(true),
                Err(error) if error.aws_code() == Some("ConditionalCheckFailedException") => {
                    Ok(false)
                }
                Err(error) => Err(self.explain("dynamodb:PutItem", error)),
            }
        })
    }
}
