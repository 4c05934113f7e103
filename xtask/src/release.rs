//! The latest release, to compare with.

use std::{path::PathBuf, process::Command};

use anyhow::{Context, Result};

use crate::chores::{cargo, root, run, target_folder};

const COMMIT: &str = "745b057";

/// The release's source, unpacked in the target folder.
pub fn checkout() -> Result<PathBuf> {
    let folder = target_folder()?.join("releases").join(COMMIT).join("source");
    if folder.exists() {
        return Ok(folder);
    }
    std::fs::create_dir_all(folder.with_file_name(""))?;
    let scratch = tempfile::tempdir_in(folder.with_file_name(""))?;
    let archive = scratch.path().join("source.tar");
    let unpacked = scratch.path().join("source");
    run(Command::new("git")
        .current_dir(root())
        .args(["archive", "--prefix=source/", COMMIT, "--output"])
        .arg(&archive))
    .with_context(|| format!("the clone lacks the release {COMMIT}; run `git fetch --unshallow`"))?;
    run(Command::new("tar").current_dir(scratch.path()).arg("-xf").arg(&archive))?;
    std::fs::rename(unpacked, &folder)?;
    Ok(folder)
}

/// The release's optimized program, which is built once.
pub fn binary() -> Result<PathBuf> {
    let source = checkout()?;
    let kept = source.with_file_name("throughline");
    if !kept.exists() {
        // In the workspace's target folder, cargo could take one version's crates for the other's.
        let target = tempfile::tempdir_in(source.with_file_name(""))?;
        let mut build = cargo();
        build.current_dir(&source).args(["build", "--locked", "--release", "--package", "throughline-cli"]);
        run(build.arg("--target-dir").arg(target.path()))?;
        std::fs::rename(target.path().join("release/throughline"), &kept)?;
    }
    Ok(kept)
}
