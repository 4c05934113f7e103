//! `cargo xtask ci`: the checks on the code itself.

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::Value;

use crate::chores::{cargo, metadata, output, run};

/// A library, the ones of ours that it may use, and what it must not pull in even indirectly.
const LAYERS: &[(&str, &[&str], &[&str])] = &[
    ("core", &[], &["tokio", "sqlx", "tantivy", "reqwest"]),
    ("hosts", &["core"], &["tantivy", "reqwest"]),
    ("formats", &["core", "hosts"], &["tokio", "sqlx", "tantivy", "reqwest"]),
    ("policy", &["core", "hosts"], &["tokio", "sqlx", "tantivy", "reqwest"]),
    ("store", &["core"], &["tantivy", "reqwest"]),
    ("search", &["core"], &["sqlx", "reqwest"]),
    ("summarize", &["core", "formats"], &["sqlx", "tantivy"]),
    ("engine", &["core", "policy"], &["sqlx", "tantivy", "reqwest"]),
    ("server", &["core", "hosts", "formats", "engine"], &["sqlx", "tantivy"]),
    ("eval", &["core", "hosts", "formats", "policy", "store", "search", "engine", "server"], &["sqlx", "reqwest"]),
    ("throughline", &["core", "formats", "policy", "store", "search", "engine"], &["reqwest"]),
    ("integrations", &[], &[]),
];
const PREFIX: &str = "throughline-";

#[derive(Args)]
pub struct Ci {
    /// Also build each library alone, with no feature and with each one; slow, since dependencies build anew for each
    #[arg(long)]
    alone: bool,
}

impl Ci {
    pub fn run(self) -> Result<()> {
        let metadata = metadata()?;
        let libraries: Vec<&Value> = list(&metadata["packages"]).filter(|package| is_library(package)).collect();
        for library in &libraries {
            let tree = ["tree", "--all-features", "--edges", "normal", "--prefix", "none", "--package", name(library)];
            let faults = faults(library, &output(cargo().args(tree))?);
            ensure!(faults.is_empty(), "{}; see ARCHITECTURE.md", faults.join("; "));
        }
        println!("the dependencies of {} libraries point the right way", libraries.len());
        run(cargo().args(["fmt", "--all", "--check"]))?;
        run(cargo().args(["clippy", "--locked", "--workspace", "--all-targets", "--", "--deny", "warnings"]))?;
        let mut document = cargo();
        document.args(["doc", "--locked", "--quiet", "--no-deps", "--lib", "--workspace"]);
        run(document.args(["--features", "throughline-store/conformance"]).env("RUSTDOCFLAGS", "--deny warnings"))?;
        libraries.iter().filter(|_| self.alone).try_for_each(|library| builds_alone(library))
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn name(package: &Value) -> &str {
    package["name"].as_str().unwrap_or_default()
}

fn is_library(package: &Value) -> bool {
    list(&package["targets"]).any(|target| target["kind"][0] == "lib")
}

/// `tree` has a line for each package that the library pulls in.
fn faults(library: &Value, tree: &str) -> Vec<String> {
    let own = name(library);
    let Some((_, allowed, barred)) =
        LAYERS.iter().find(|(layer, ..)| own.strip_prefix(PREFIX).unwrap_or(own) == *layer)
    else {
        return vec![format!("{own} has no place among the layers")];
    };
    let direct = list(&library["dependencies"]).filter(|dependency| dependency["kind"] != "dev").map(name);
    let wrong =
        |used: &&str| *used == "anyhow" || used.strip_prefix(PREFIX).is_some_and(|ours| !allowed.contains(&ours));
    let indirect =
        barred.iter().copied().filter(|barred| tree.lines().any(|line| line.split(' ').next() == Some(barred)));
    direct.filter(wrong).chain(indirect).map(|used| format!("{own} must not use {used}")).collect()
}

/// With no feature and with each one, so that no other crate's features can hide a missing one.
fn builds_alone(library: &Value) -> Result<()> {
    let features = library["features"].as_object().into_iter().flat_map(|features| features.keys().map(String::as_str));
    for feature in [""].into_iter().chain(features.filter(|&feature| feature != "default")) {
        let alone = ["--package", name(library), "--no-default-features", "--features", feature];
        run(cargo().args(["clippy", "--locked", "--quiet"]).args(alone).args(["--", "--deny", "warnings"]))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_dependency_against_the_direction_is_a_fault_unless_only_tests_have_it() {
        let dependencies = json!([
            {"name": "throughline-core", "kind": null},
            {"name": "throughline-formats", "kind": null},
            {"name": "throughline-store", "kind": "dev"},
        ]);
        let policy = json!({"name": "throughline-policy", "dependencies": dependencies});
        let expected = ["throughline-policy must not use throughline-formats", "throughline-policy must not use tokio"];
        assert_eq!(faults(&policy, "regex v1\ntokio v1\nsqlx-like v1"), expected);
    }
}
