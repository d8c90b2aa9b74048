//! How long the types that are often taken for stuck usually need. Pure.

use crate::{Activity, Explanation};

/// The start of a type's name, and its usual time.
const USUAL: [(&str, &str); 17] = [
    ("AWS::CloudFront::Distribution", "5 to 30"),
    ("AWS::EKS::Cluster", "10 to 15"),
    ("AWS::EKS::Nodegroup", "3 to 25"),
    ("AWS::RDS::DBInstance", "5 to 40"),
    ("AWS::RDS::DBCluster", "2 to 20"),
    ("AWS::DocDB::DB", "5 to 20"),
    ("AWS::Neptune::DB", "5 to 20"),
    ("AWS::Redshift::Cluster", "5 to 20"),
    ("AWS::ElastiCache::CacheCluster", "5 to 15"),
    ("AWS::ElastiCache::ReplicationGroup", "10 to 30"),
    ("AWS::OpenSearchService::Domain", "15 to 60"),
    ("AWS::Elasticsearch::Domain", "15 to 60"),
    ("AWS::MSK::Cluster", "20 to 60"),
    ("AWS::MWAA::Environment", "20 to 40"),
    ("AWS::DirectoryService::", "20 to 45"),
    ("AWS::EC2::NatGateway", "2 to 5"),
    ("AWS::ElasticLoadBalancingV2::LoadBalancer", "2 to 5"),
];

pub(super) fn explain(it: &Activity, found: &mut Explanation) {
    let kind = it.event.resource_type.as_str();
    let usual = match USUAL.iter().find(|(name, _)| kind.starts_with(name)) {
        Some((_, minutes)) => format!("This type usually takes {minutes} minutes."),
        None if kind == "AWS::Lambda::Function" && it.is_delete() => {
            "A function in a VPC takes up to 30 minutes to delete.".to_owned()
        }
        None => return,
    };
    if it.is_unfinished() {
        found.next_step.get_or_insert(format!("Wait. {usual}"));
    }
}
