//! Imports only point down, no two files import each other, and each table has one owner.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

/// Lowest first. A module may import from earlier rows only. A file that is not listed is below them all.
const LAYERS: &[&[&str]] = &[
    &["db"],
    &["access", "entities"],
    &["accounts"],
    &["log"],
    &["index", "refusals", "reconcile", "stream", "place"],
    &["groups", "current_state"],
    &["push", "import", "export", "store_format"],
    &["privacy"],
    &["promotion", "mender", "maintenance"],
    &["ops"],
    FRONTS,
    &["server", "simulator"],
    &["cli"],
];
const FRONTS: &[&str] = &["intake", "grpc", "console", "metrics"];

/// The code of each module, without its unit tests and comments, by path.
fn modules() -> BTreeMap<Vec<String>, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&root).into_iter().flatten().map(walkdir::DirEntry::into_path);
    let module = |file: std::path::PathBuf| {
        let path = file.strip_prefix(&root).ok()?.to_str()?.strip_suffix(".rs")?.trim_end_matches("/mod");
        let text = std::fs::read_to_string(&file).expect("a source file");
        let code = text
            .split("#[cfg(test)]\nmod tests {")
            .next()?
            .lines()
            .filter(|line| !line.trim().starts_with("//"));
        let is_test = path.ends_with("/tests");
        (!is_test).then(|| (path.split('/').map(str::to_owned).collect(), Vec::from_iter(code).join("\n")))
    };
    files.filter_map(module).collect()
}

/// Each module, and the modules that it names through `crate::` or `super::`.
fn imports() -> BTreeMap<Vec<String>, BTreeSet<Vec<String>>> {
    let (modules, path) =
        (modules(), Regex::new(r"\b(crate|super)((?:::\w+)*)(?:::\{([^}]*)\})?").expect("a pattern"));
    let imports_of = |module: &Vec<String>, code: &str| {
        let mut found = BTreeSet::new();
        for named in path.captures_iter(code) {
            let base = if &named[1] == "super" { &module[..module.len() - 1] } else { &[] };
            for last in named.get(3).map_or("", |list| list.as_str()).split(',') {
                let rest = named[2].split("::").skip(1).chain([last.trim()]).map(str::to_owned);
                let full: Vec<String> = base.iter().cloned().chain(rest).collect();
                found.extend(
                    (1..=full.len())
                        .rev()
                        .map(|end| full[..end].to_vec())
                        .find(|path| modules.contains_key(path)),
                );
            }
        }
        found
    };
    modules.iter().map(|(module, code)| (module.clone(), imports_of(module, code))).collect()
}

#[test]
fn imports_point_down() {
    let layer = |name: &str| LAYERS.iter().position(|row| row.contains(&name));
    for (module, imports) in imports().into_iter().filter(|(module, _)| module[0] != "lib") {
        let from = module[0].as_str();
        assert!(module.len() == 1 || layer(from).is_some(), "the folder {from} needs a place in LAYERS");
        for to in imports.iter().map(|import| import[0].as_str()).filter(|to| *to != from) {
            assert!(layer(to).is_none() || layer(to) < layer(from), "{module:?} imports {to}");
            assert!(!(FRONTS.contains(&from) && to == "db"), "{module:?} goes round the operations");
        }
    }
}

#[test]
fn no_circle_of_imports() {
    let mut left = imports();
    // A folder's own module both declares its files and holds what they share.
    left.iter_mut().for_each(|(module, imports)| imports.retain(|import| !module.starts_with(import)));
    while let Some(leaf) =
        left.keys().find(|module| left[*module].iter().all(|import| !left.contains_key(import))).cloned()
    {
        left.remove(&leaf);
    }
    assert!(left.is_empty(), "these are in a circle, or import one: {:?}", left.keys());
}

#[test]
fn each_table_is_named_in_one_feature() {
    let table = Regex::new(r"\b(?:FROM|INTO|UPDATE|JOIN) ([a-z_]+)").expect("a pattern");
    let mut owners: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (module, code) in modules() {
        for named in table.captures_iter(&code) {
            owners.entry(named[1].to_owned()).or_default().insert(module[0].clone());
        }
    }
    assert_eq!(Vec::from_iter(&owners["events"]), ["log"]);
    owners.retain(|_, features| features.len() > 1);
    assert!(owners.is_empty(), "{owners:?}");
}
