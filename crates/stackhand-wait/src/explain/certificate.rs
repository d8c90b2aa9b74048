//! A certificate that waits for a DNS record or for someone to answer a mail.

use serde_json::{Value, json};

use super::reads::{Reads, read};
use crate::signed::{items, text};
use crate::{Activity, Explanation};

const BY_DNS: &str = "Add each record to the domain's public DNS zone. If it is there, check that the domain is delegated to that zone, and that no CAA record excludes amazon.com.";
const BY_MAIL: &str = "Open the link in that email. ValidationMethod: DNS needs nobody's help.";

pub(super) fn matches(it: &Activity) -> bool {
    it.event.resource_type == "AWS::CertificateManager::Certificate"
        && it.event.physical_id.is_some()
        && !it.is_delete()
}

pub(super) async fn explain(reads: &Reads, it: &Activity, found: &mut Explanation) {
    let body = json!({"CertificateArn": it.event.physical_id()});
    let call = reads.signed.json("acm", "CertificateManager.DescribeCertificate", body);
    let answer = read("acm:DescribeCertificate", &mut found.notes, call).await.unwrap_or_default();
    let certificate = &answer["Certificate"];
    let domains = items(certificate, "DomainValidationOptions").iter();
    let mut by_mail = false;
    for domain in domains.filter(|it| text(it, "ValidationStatus") != "SUCCESS") {
        let (name, record) = (text(domain, "DomainName"), &domain["ResourceRecord"]);
        if text(domain, "ValidationMethod") == "EMAIL" {
            let addresses =
                Vec::from_iter(items(domain, "ValidationEmails").iter().filter_map(Value::as_str));
            found.evidence.push(format!("For {name}, it wrote to {}", addresses.join(", ")));
            by_mail = true;
        } else if found.evidence.iter().all(|said| !said.contains(text(record, "Name"))) {
            let [label, kind, value] = ["Name", "Type", "Value"].map(|key| text(record, key));
            found.evidence.push(format!("{name} needs the record {label} {kind} {value}"));
        }
    }
    let has_record = it.remarks.iter().any(|remark| remark.contains("DNS Record"));
    match text(certificate, "Status") {
        "PENDING_VALIDATION" if by_mail => {
            found.conclude(false, "The certificate waits for approval by email", BY_MAIL)
        }
        "PENDING_VALIDATION" => {
            found.conclude(false, "The certificate waits for DNS validation", BY_DNS)
        }
        status @ ("FAILED" | "VALIDATION_TIMED_OUT") => {
            let cause =
                format!("The certificate is {status} {}", text(certificate, "FailureReason"));
            found.conclude(true, cause, if by_mail { BY_MAIL } else { BY_DNS });
        }
        "" if has_record => found.next_step = Some(BY_DNS.to_owned()),
        _ => {}
    }
}
