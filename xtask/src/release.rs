//! The releases, to compare with.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::chores::{cargo, root, run, target_folder};

/// The latest first.
pub const COMMITS: [&str; 2] = ["745b057", "96a87e7"];

/// Writes a release's source into a folder.
pub fn unpack(commit: &str, folder: &Path) -> Result<()> {
    let archive = folder.join("source.tar");
    run(Command::new("git").current_dir(root()).args(["archive", commit, "--output"]).arg(&archive))
        .with_context(|| format!("the clone lacks the release {commit}; run `git fetch --unshallow`"))?;
    run(Command::new("tar").current_dir(folder).arg("-xf").arg(&archive))
}

/// The latest release's optimized program, which is built once.
pub fn binary() -> Result<PathBuf> {
    let [latest, ..] = COMMITS;
    let folder = target_folder()?.join("releases").join(latest);
    let kept = folder.join("throughline");
    if !kept.exists() {
        std::fs::create_dir_all(&folder)?;
        let source = tempfile::tempdir_in(&folder)?;
        unpack(latest, source.path())?;
        // In the workspace's target folder, cargo could take one version's crates for the other's.
        let build = ["build", "--locked", "--release", "--package", "throughline-cli", "--target-dir", "target"];
        run(cargo().current_dir(&source).args(build))?;
        std::fs::rename(source.path().join("target/release/throughline"), &kept)?;
    }
    Ok(kept)
}
