//! `cargo xtask semver`: no library's API may break a program that was written against the release.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use serde_json::Value;

use crate::{
    chores::{cargo, output, root, run, target_folder},
    ci::{is_library, list, name},
    release,
};

const CHECKER: &str = "cargo-semver-checks";
/// It must read the rustdoc JSON of the workspace's `rust-version`.
const CHECKER_VERSION: &str = "0.51.0";

const RUSTDOC_FLAGS: &str =
    "-Z unstable-options --output-format json --document-private-items --document-hidden-items --cap-lints allow";

pub fn check() -> Result<()> {
    let checker = install_checker()?.join(CHECKER);
    let release = release::checkout()?;
    let libraries = libraries_in(&release)?;
    let before = describe(&release, &libraries, "release")?;
    let now = describe(root(), &libraries, "current")?;
    for library in &libraries {
        let file = file_of(library);
        let mut check = Command::new(&checker);
        check.args(["semver-checks", "--baseline-rustdoc"]).arg(before.join(&file));
        check.arg("--current-rustdoc").arg(now.join(&file));
        // Cargo would allow a 0.x version to break anything, but our promise does not depend on the number.
        run(check.args(["--release-type", "minor"]))?;
    }
    Ok(())
}

/// The folder with rustdoc's JSON for a workspace's libraries. The checker would make that itself, but would build the
/// dependencies anew for each library.
fn describe(workspace: &Path, libraries: &[String], name: &str) -> Result<PathBuf> {
    let target = target_folder()?.join("semver");
    let written = target.join("doc");
    let mut document = cargo();
    document.current_dir(workspace).args(["doc", "--quiet", "--locked", "--no-deps", "--lib", "--all-features"]);
    document.args(libraries.iter().flat_map(|library| ["--package", library])).arg("--target-dir").arg(&target);
    document.env("RUSTC_BOOTSTRAP", "1").env("RUSTDOCFLAGS", RUSTDOC_FLAGS);
    // Cargo knows a package by its path within its workspace, and would take one version's output for the other's.
    let mut clean = cargo();
    clean.current_dir(workspace).args(["clean", "--quiet", "--target-dir"]).arg(&target);
    run(clean.args(libraries.iter().flat_map(|library| ["--package", library])))?;
    run(&mut document)?;

    let kept = target.join(name);
    std::fs::create_dir_all(&kept)?;
    for file in libraries.iter().map(|library| file_of(library)) {
        std::fs::rename(written.join(&file), kept.join(&file))?;
    }
    Ok(kept)
}

fn file_of(library: &str) -> String {
    format!("{}.json", library.replace('-', "_"))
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
