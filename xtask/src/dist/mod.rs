//! `cargo xtask dist`: the wheel, the npm tarballs and a binary archive, for one platform.

mod npm;
mod platform;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use clap::Args;

use self::platform::Platform;
use crate::chores::{cargo, output, python, root, run, target_folder};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Args)]
pub struct Dist {
    /// Package this program [default: build it, optimized]
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// The Rust target that the program is for [default: this machine's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// Where to put the packages [default: target/dist]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Let the npm package depend on every platform's program, as a published one must [default: on this one's]
    #[arg(long)]
    all_platforms: bool,
}

/// The program, and what it runs on.
struct Program {
    path: PathBuf,
    platform: &'static Platform,
}

impl Dist {
    pub fn run(self) -> Result<()> {
        let program = self.program()?;
        let out = match &self.out {
            Some(out) => std::path::absolute(out)?,
            None => target_folder()?.join("dist"),
        };
        fs::create_dir_all(&out)?;
        let scratch = tempfile::tempdir()?;

        wheel(&program, &out)?;
        npm::pack_program(&program, &scratch.path().join("program"), &out)?;
        let platforms = if self.all_platforms { platform::ALL } else { std::slice::from_ref(program.platform) };
        npm::pack_client(platforms, &scratch.path().join("client"), &out)?;
        archive(&program, scratch.path(), &out)?;

        let mut files = fs::read_dir(&out)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        files.sort();
        files.iter().for_each(|file| println!("{}", file.display()));
        Ok(())
    }

    fn program(&self) -> Result<Program> {
        let target = match &self.target {
            Some(target) => target.clone(),
            None => output(Command::new("rustc").args(["--print", "host-tuple"]))?.trim().to_owned(),
        };
        let platform = Platform::of(&target)?;
        if let Some(given) = &self.binary {
            let path = given.canonicalize().with_context(|| format!("cannot find {}", given.display()))?;
            return Ok(Program { path, platform });
        }
        let mut build = cargo();
        // With the same packages as the benchmark's, the two share one build.
        build.args(["build", "--locked", "--release", "--workspace", "--bin", "throughline"]);
        let mut folder = target_folder()?;
        if self.target.is_some() {
            build.args(["--target", &target]);
            folder.push(&target);
        }
        run(&mut build)?;
        Ok(Program { path: folder.join("release").join(platform.program_name()), platform })
    }
}

/// The same build as `pip install .` does, around this program.
fn wheel(program: &Program, out: &Path) -> Result<()> {
    let tag = program.platform.wheel_tag(&fs::read(&program.path)?)?;
    let mut pip = python();
    pip.args(["-m", "pip", "wheel", "--quiet", "--disable-pip-version-check", "--no-deps", "--wheel-dir"]);
    pip.arg(out).arg(root());
    run(pip.env("THROUGHLINE_WHEEL_BINARY", &program.path).env("THROUGHLINE_WHEEL_PLATFORM", tag))
}

fn archive(program: &Program, scratch: &Path, out: &Path) -> Result<()> {
    let name = format!("throughline-{VERSION}-{}", program.platform.target);
    let folder = scratch.join(&name);
    fs::create_dir(&folder)?;
    fs::copy(&program.path, folder.join(program.platform.program_name()))?;
    for file in ["LICENSE", "README.md"] {
        fs::copy(root().join(file), folder.join(file))?;
    }
    // GNU tar takes a Windows path for a remote one, so it gets only names.
    let file = format!("{name}.tar.gz");
    run(Command::new("tar").current_dir(scratch).args(["-czf", &file, &name]))?;
    fs::copy(scratch.join(&file), out.join(&file))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_package_has_the_workspaces_version() {
        for (file, line) in [
            ("packages/python/src/throughline_ai/_rpc.py", format!("VERSION = \"{VERSION}\"")),
            ("packages/node/package.json", format!("\"version\": \"{VERSION}\"")),
            ("integrations/hermes/throughline_hermes/plugin.yaml", format!("version: {VERSION}")),
        ] {
            assert!(fs::read_to_string(root().join(file)).unwrap().contains(&line), "{file} lacks {line}");
        }
    }

    #[test]
    fn the_release_workflow_builds_every_platform() {
        let workflow = fs::read_to_string(root().join(".github/workflows/release.yml")).unwrap();
        for Platform { target, .. } in platform::ALL {
            assert!(workflow.contains(&format!("target: {target}")), "{target} is not built");
        }
    }
}
