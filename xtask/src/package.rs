//! `cargo xtask package`: installs the binary in both ways that strangers do, and runs it outside the checkout.

use std::{path::Path, process::Command};

use anyhow::{Result, ensure};

use crate::chores::{cargo, output, root, run, target_folder};

pub fn check() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let target = target_folder()?;
    // Unoptimized and in a folder of its own, the second installation reuses the first one's dependencies.
    let install = |name: &str| {
        let mut cargo = cargo();
        cargo.current_dir(scratch.path()).args(["install", "--debug", "--root", name, "--target-dir"]);
        cargo.arg(target.join("install")).args([
            "--config",
            "profile.dev.debug=false",
            "--config",
            "profile.dev.build-override.opt-level=2",
        ]);
        cargo
    };

    run(cargo().args(["package", "--workspace", "--exclude", "xtask", "--no-verify", "--allow-dirty"]))?;
    let mut from_packages = install("from-packages");
    for entry in std::fs::read_dir(target.join("package"))? {
        let archive = entry?.path();
        let suffix = concat!("-", env!("CARGO_PKG_VERSION"), ".crate");
        let Some(name) = archive.file_name().and_then(|name| name.to_str()?.strip_suffix(suffix)) else { continue };
        let unpacked = scratch.path().join(name);
        std::fs::create_dir(&unpacked)?;
        run(Command::new("tar").args(["--strip-components=1", "-xzf"]).arg(&archive).current_dir(&unpacked))?;
        match name {
            "throughline-cli" => from_packages.arg("--path").arg(&unpacked),
            // The libraries may not be published yet.
            _ => from_packages.arg("--config").arg(format!("patch.crates-io.{name}.path={unpacked:?}")),
        };
    }
    run(&mut from_packages)?;
    does_its_job(&scratch.path().join("from-packages"))?;

    // Cargo would take what it built from an earlier commit's checkout for this one's.
    run(cargo().args(["clean", "--workspace", "--target-dir"]).arg(target.join("install")))?;
    run(install("from-git").args(["--locked", "--git", &format!("file://{}", root().display()), "throughline-cli"]))?;
    does_its_job(&scratch.path().join("from-git"))
}

fn does_its_job(installed: &Path) -> Result<()> {
    std::fs::copy(root().join("examples/invoice-bug.json"), installed.join("history.json"))?;
    let throughline = |arguments: &[&str]| {
        let mut command = Command::new(installed.join("bin/throughline"));
        output(command.env_clear().env("HOME", installed).current_dir(installed).args(arguments))
    };
    let context = throughline(&["compact", "history.json", "--session", "demo", "--budget", "900"])?;
    ensure!(context.contains("<history-checkpoint>"), "the installed binary did not compact");
    ensure!(
        throughline(&["search", "--session", "demo", "held batch"])?.contains("B-4471"),
        "its search found nothing"
    );
    println!("{} compacts and searches", installed.join("bin/throughline").display());
    Ok(())
}
