//! Puts properties in a form in which equal ones are identical: a list with `insertionOrder: false`
//! is sorted.

use std::collections::BTreeMap;

use serde_json::Value;

use super::facets::Facets;
use super::path::Path;

/// What `properties` hold at `paths`, and nothing else. The paths are taken together, so that
/// swapping a value between two items of a list is still a change.
pub(super) fn comparable(facets: &Facets<'_>, paths: &[Path], properties: &Value) -> Value {
    let paths: Vec<_> = paths.iter().map(|path| path.0.as_slice()).collect();
    project(facets, &paths, properties)
}

pub(super) fn first_change<'a>(
    facets: &Facets<'_>,
    paths: &'a [Path],
    old: &Value,
    new: &Value,
) -> Option<&'a Path> {
    let [old, new] = [old, new].map(|properties| comparable(facets, paths, properties));
    paths.iter().find(|path| path.values(&old) != path.values(&new))
}

fn project(facets: &Facets<'_>, paths: &[&[String]], value: &Value) -> Value {
    match value {
        Value::Object(object) => {
            let entry = |(key, value): (&String, &Value)| {
                let paths = below(paths, key);
                (!paths.is_empty())
                    .then(|| (key.clone(), project(&facets.property(key), &paths, value)))
            };
            // Sorted even where `serde_json` keeps the order of keys.
            object.iter().filter_map(entry).collect::<BTreeMap<_, _>>().into_iter().collect()
        }
        Value::Array(items) => {
            let (item_facets, paths) = (facets.item(), below(paths, "*"));
            let mut items: Vec<_> =
                items.iter().map(|item| project(&item_facets, &paths, item)).collect();
            if facets.is_unordered() {
                items.sort_by_cached_key(Value::to_string);
            }
            items.into()
        }
        scalar => scalar.clone(),
    }
}

/// The rest of each path that goes through `key`. One that has ended takes in everything.
fn below<'a>(paths: &[&'a [String]], key: &str) -> Vec<&'a [String]> {
    let rest = |path: &&'a [String]| match path.split_first() {
        Some((first, rest)) => (first == key).then_some(rest),
        None => Some(*path),
    };
    paths.iter().filter_map(rest).collect()
}
