//! `cargo xtask semver`: no library's API may break a program that was written against the release.

use std::{path::PathBuf, process::Command};

use anyhow::Result;

use crate::{
    chores::{cargo, run, target_folder},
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
    check.args(["semver-checks", "--workspace", "--all-features", "--baseline-root"]).arg(release::checkout()?);
    // Cargo would allow a 0.x version to break anything, but our promise does not depend on the number.
    run(check.args(["--release-type", "minor"]))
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
