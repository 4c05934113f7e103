//! The npm packages: the client, and one for each platform's program, of which npm installs the one that fits.

use std::{fs, path::Path, process::Command};

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::{Program, VERSION, platform::Platform};
use crate::chores::{output, root};

pub(super) fn pack_program(program: &Program, folder: &Path, out: &Path) -> Result<()> {
    let platform = program.platform;
    let mut manifest = json!({
        "name": platform.npm_name(),
        "version": VERSION,
        "description": format!("The throughline program for {}; install throughline-ai", platform.target),
        "license": "MIT",
        "os": [platform.os],
        "cpu": [platform.cpu],
        "preferUnplugged": true,
    });
    if platform.os == "linux" {
        manifest["libc"] = json!(["glibc"]);
    }
    fs::create_dir_all(folder.join("bin"))?;
    fs::copy(&program.path, folder.join("bin").join(platform.program_name()))?;
    pack(&manifest, folder, out)
}

/// Compiles a copy of the source, so that nothing is installed into the checkout.
pub(super) fn pack_client(platforms: &[Platform], folder: &Path, out: &Path) -> Result<()> {
    let source = root().join("packages/node");
    fs::create_dir_all(folder.join("src"))?;
    for file in ["package.json", "tsconfig.json", "README.md"] {
        fs::copy(source.join(file), folder.join(file))?;
    }
    for entry in fs::read_dir(source.join("src"))? {
        let entry = entry?;
        fs::copy(entry.path(), folder.join("src").join(entry.file_name()))?;
    }
    npm(folder, &["install", "--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts"])?;
    crate::chores::run(Command::new("node").current_dir(folder).arg("node_modules/typescript/bin/tsc"))?;

    let mut manifest: Map<String, Value> = serde_json::from_slice(&fs::read(source.join("package.json"))?)?;
    manifest.shift_remove("devDependencies");
    let programs = platforms.iter().map(|platform| (platform.npm_name(), VERSION));
    manifest.insert("optionalDependencies".to_owned(), programs.collect());
    pack(&manifest.into(), folder, out)
}

fn pack(manifest: &Value, folder: &Path, out: &Path) -> Result<()> {
    fs::write(folder.join("package.json"), format!("{manifest:#}\n"))?;
    fs::copy(root().join("LICENSE"), folder.join("LICENSE"))?;
    npm(folder, &["pack", "--pack-destination", &out.to_string_lossy()])
}

fn npm(folder: &Path, arguments: &[&str]) -> Result<()> {
    let mut npm = Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" });
    output(npm.current_dir(folder).args(arguments).args(["--loglevel", "error"])).map(drop)
}
