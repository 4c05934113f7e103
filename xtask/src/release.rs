//! The latest release, to compare with.

use std::{path::PathBuf, process::Command};

use anyhow::{Context, Result};

use crate::chores::{cargo, root, run, target_folder};

const COMMIT: &str = "96a87e7";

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

/// `cargo xtask release-binary`: builds the release's program once, and prints where it is kept.
pub fn binary() -> Result<()> {
    let source = checkout()?;
    let kept = source.with_file_name("throughline");
    if !kept.exists() {
        // The workspace's own target folder already holds most dependencies.
        let target = target_folder()?;
        let mut build = cargo();
        build.current_dir(&source).args(["build", "--locked", "--release", "--package", "throughline-cli"]);
        run(build.arg("--target-dir").arg(&target))?;
        std::fs::rename(target.join("release/throughline"), &kept)?;
    }
    println!("{}", kept.display());
    Ok(())
}
