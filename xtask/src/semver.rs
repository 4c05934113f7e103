//! `cargo xtask semver`: no library's API may break a program that was written against the release.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use serde_json::Value;

use crate::{
    chores::{cargo, output, run, target_folder},
    ci::{is_library, list, name},
    release,
};

const CHECKER: &str = "cargo-semver-checks";
/// It must read the rustdoc JSON of the workspace's `rust-version`.
const CHECKER_VERSION: &str = "0.51.0";

pub fn check() -> Result<()> {
    let mut path = vec![install_checker()?];
    path.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));

    let mut check: Command = cargo();
    check.env("PATH", std::env::join_paths(path)?);
    let release = release::checkout()?;
    check.args(["semver-checks", "--all-features", "--baseline-root"]).arg(&release);
    for library in libraries_in(&release)? {
        check.args(["--package", &library]);
    }
    // Cargo would allow a 0.x version to break anything, but our promise does not depend on the number.
    run(check.args(["--release-type", "minor"]))
}

/// The libraries that a release had. A newer one has nothing to be compared with.
fn libraries_in(release: &Path) -> Result<Vec<String>> {
    let metadata = output(cargo().current_dir(release).args(["metadata", "--no-deps", "--format-version", "1"]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    Ok(list(&metadata["packages"])
        .filter(|package| is_library(package))
        .map(|package| name(package).to_owned())
        .collect())
}

/// The folder that holds the checker. Cargo builds it only if it is not there yet.
fn install_checker() -> Result<PathBuf> {
    let tools = target_folder()?.join("tools");
    let mut install = cargo();
    install.args(["install", "--quiet", "--locked", CHECKER, "--version", CHECKER_VERSION, "--root"]).arg(&tools);
    // Unoptimized, it builds in a third of the time, and the check mostly waits for rustdoc.
    run(install.args(["--debug", "--config", "profile.dev.debug=false"]))?;
    Ok(tools.join("bin"))
}
