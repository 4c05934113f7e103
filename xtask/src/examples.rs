//! `cargo xtask examples`: what each release's manual shows must work with today's program, packages and crates.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::{
    chores::{cargo, root, run, target_folder},
    release,
};

/// This one needs a model's server.
const ONLY_BUILT: &str = "summarize";

/// A release's example, which stands among its crate's own until it is dropped.
struct Example {
    name: String,
    folder: TempDir,
}

pub fn check() -> Result<()> {
    let packages = std::env::var_os("THROUGHLINE_TEST_PACKAGES")
        .context("install the packages and set THROUGHLINE_TEST_PACKAGES, as CONTRIBUTING.md says")?;
    check_rust()?;
    let mut pytest = Command::new(Path::new(&packages).join("venv/bin/pytest"));
    pytest.current_dir(root()).env("THROUGHLINE_TEST_RELEASES", release::COMMITS.join(" "));
    run(pytest.args(["--quiet", "tests/docs/test_releases.py"]))
}

fn check_rust() -> Result<()> {
    let mut examples = Vec::new();
    for commit in release::COMMITS {
        let source = tempfile::tempdir()?;
        release::unpack(commit, source.path())?;
        // The upgrade steps of CHANGELOG.md, as a user would take them.
        upgrade(source.path())?;
        for package in entries(&source.path().join("crates"))? {
            examples.extend(place_examples(&package, commit)?);
        }
    }
    run(cargo().args(["build", "--locked", "--workspace", "--examples"]))?;

    let built = target_folder()?.join("debug/examples");
    let home = tempfile::tempdir()?;
    for example in examples.iter().filter(|example| example.name != ONLY_BUILT) {
        let mut program = Command::new(built.join(name_of(example.folder.path())));
        run(program.env_clear().env("HOME", home.path()).current_dir(&home).stdin(Stdio::null()))?;
    }
    println!("{} Rust examples of {} releases work", examples.len(), release::COMMITS.len());
    Ok(())
}

/// Patches those examples that a release has.
fn upgrade(source: &Path) -> Result<()> {
    let patch = root().join("xtask/upgrade.patch");
    let changes = std::fs::read_to_string(&patch)?;
    let patched = changes.lines().filter_map(|line| line.strip_prefix("+++ b/"));
    let absent = patched.filter(|file| !source.join(file).exists()).map(|file| format!("--exclude={file}"));
    run(Command::new("git").current_dir(source).arg("apply").args(absent).arg(patch))
}

/// Gives each example of a released package a folder in today's package, with the modules that stood beside it.
fn place_examples(released: &Path, commit: &str) -> Result<Vec<Example>> {
    let (modules, programs): (Vec<_>, Vec<_>) =
        entries(&released.join("examples"))?.into_iter().partition(|path| path.is_dir());
    let mut examples = Vec::new();
    for program in programs {
        let name = name_of(&program);
        let todays = root().join("crates").join(name_of(released)).join("examples");
        let folder = TempDir::with_prefix_in(format!("released_{commit}_{name}_"), todays)?;
        fs::copy(&program, folder.path().join("main.rs"))?;
        for module in &modules {
            fs::copy(module.join("mod.rs"), folder.path().join(format!("{}.rs", name_of(module))))?;
        }
        examples.push(Example { name, folder });
    }
    Ok(examples)
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

fn name_of(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
