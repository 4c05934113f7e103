//! Getting llama.cpp and a small model, once.

use std::{path::PathBuf, process::Command};

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::chores;

const MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
const DOWNLOAD: &str = "import sys; from huggingface_hub import snapshot_download as get; \
    get(sys.argv[1], local_dir=sys.argv[2], allow_patterns=['*.json', '*.txt', 'model.safetensors'])";

#[derive(Args)]
pub struct Kit {
    /// Where llama.cpp and the model are kept [default: target/llama]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// A Python script that takes a folder of safetensors and the GGUF file to write
    #[arg(long, value_name = "FILE", default_value = "../shared/tools/to_gguf.py")]
    converter: PathBuf,
}

impl Kit {
    fn folder(&self) -> Result<PathBuf> {
        let usual = || chores::root().join("target/llama");
        let folder = std::path::absolute(self.cache.clone().unwrap_or_else(usual))?;
        std::fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(folder)
    }

    /// The server's binary, from conda-forge.
    pub(super) fn binary(&self) -> Result<PathBuf> {
        let prefix = self.folder()?.join("llama");
        let binary = prefix.join("bin/llama-server");
        if !binary.exists() {
            let mut create = Command::new("micromamba");
            create.args(["create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix"]).arg(&prefix);
            run("installing llama.cpp", create.arg("llama.cpp=*=cpu*"))?;
        }
        Ok(binary)
    }

    /// The model as a GGUF file. It gets its name only once it is whole.
    pub(super) fn model(&self) -> Result<PathBuf> {
        let folder = self.folder()?;
        let [model, partial, weights, venv] =
            ["smol.gguf", "partial.gguf", "smol", "venv"].map(|name| folder.join(name));
        if !model.exists() {
            ensure!(
                self.converter.is_file(),
                "{} is missing; name a converter with --converter",
                self.converter.display()
            );
            let python = || Command::new(venv.join("bin/python"));
            run("making a Python environment", Command::new("python3").args(["-m", "venv"]).arg(&venv))?;
            run(
                "installing the converter's needs",
                python().args(["-m", "pip", "install", "--quiet", "huggingface_hub", "gguf", "numpy"]),
            )?;
            run("downloading the model", python().args(["-c", DOWNLOAD, MODEL]).arg(&weights))?;
            run("converting the model", python().args([&self.converter, &weights, &partial]))?;
            std::fs::rename(partial, &model)?;
        }
        Ok(model)
    }
}

fn run(doing: &str, command: &mut Command) -> Result<()> {
    eprintln!("{doing}");
    chores::run(command).with_context(|| format!("{doing} failed"))
}
