//! `cargo xtask corpus`: fetches the public logs that the published figures come from.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail};
use clap::Args;

use crate::chores::{run, target_folder};

const MANIFEST: &str = include_str!("../corpus.tsv");

#[derive(Args)]
pub struct Corpus {
    /// Fetch only the files whose names start with one of these, such as `long/`
    prefixes: Vec<String>,
    /// The folder to fill; by default `corpus` in the target folder. A file that is there is not fetched again
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Where the repositories are, such as a mirror
    #[arg(long, value_name = "URL", default_value = "https://github.com")]
    from: String,
}

/// One row of the manifest.
struct Source<'a> {
    file: &'a str,
    repository: &'a str,
    commit: &'a str,
    path: &'a str,
    licence: &'a str,
}

impl Corpus {
    pub fn run(self) -> Result<()> {
        self.fetch_all(MANIFEST)
    }

    fn fetch_all(&self, manifest: &str) -> Result<()> {
        let out = match &self.out {
            Some(out) => out.clone(),
            None => target_folder()?.join("corpus"),
        };
        let mut sources = sources(manifest)?;
        if !self.prefixes.is_empty() {
            sources.retain(|source| self.prefixes.iter().any(|prefix| source.file.starts_with(prefix)));
        }
        if sources.is_empty() {
            bail!("no file of xtask/corpus.tsv starts with {}", self.prefixes.join(" or "));
        }
        for source in sources {
            let file = out.join(source.file);
            if !file.exists() {
                let url = format!("{}/{}", self.from, source.repository);
                fetch(&url, &source, &file).with_context(|| format!("cannot fetch {} from {url}", source.file))?;
            }
            println!("{}: from {}, under {}", file.display(), source.repository, source.licence);
        }
        Ok(())
    }
}

fn sources(manifest: &str) -> Result<Vec<Source<'_>>> {
    let mut sources = Vec::new();
    for row in manifest.lines().skip(1) {
        let [file, repository, commit, path, licence] = row.split('\t').collect::<Vec<_>>()[..] else {
            bail!("a row of the manifest needs five fields: {row}");
        };
        sources.push(Source { file, repository, commit, path, licence });
    }
    Ok(sources)
}

/// Downloads one commit without its files' contents, and then the one file. That appears whole or not at all.
fn fetch(url: &str, source: &Source<'_>, file: &Path) -> Result<()> {
    let folder = file.with_file_name("");
    fs::create_dir_all(&folder)?;
    let clone = tempfile::tempdir_in(&folder)?;
    let git = |arguments: &[&str]| run(Command::new("git").current_dir(&clone).args(arguments));
    git(&["init", "--quiet"])?;
    git(&["remote", "add", "origin", url])?;
    git(&["fetch", "--quiet", "--depth=1", "--filter=blob:none", "origin", source.commit])?;
    git(&["-c", "core.autocrlf=false", "checkout", "--quiet", source.commit, "--", source.path])?;
    Ok(fs::rename(clone.path().join(source.path), file)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chores::output;

    #[test]
    fn each_public_log_has_a_full_commit_and_a_licence() {
        let sources = sources(MANIFEST).unwrap();
        assert!(sources.iter().any(|source| source.file.starts_with("long/")));
        assert!(sources.iter().all(|source| source.commit.len() == 40 && !source.licence.is_empty()));
    }

    #[test]
    fn a_log_is_fetched_as_it_was_at_its_commit() {
        let scratch = tempfile::tempdir().unwrap();
        let repository = scratch.path().join("owner/project");
        fs::create_dir_all(repository.join("logs")).unwrap();
        let git = |arguments: &[&str]| {
            let mut git = Command::new("git");
            git.current_dir(&repository).args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
            output(git.args(["-c", "commit.gpgsign=false"]).args(arguments)).unwrap()
        };
        git(&["init", "--quiet"]);
        git(&["config", "uploadpack.allowFilter", "true"]);
        let commits = ["then\n", "now\n"].map(|content| {
            fs::write(repository.join("logs/a.jsonl"), content).unwrap();
            git(&["add", "."]);
            git(&["commit", "--quiet", "--message", content]);
            git(&["rev-parse", "HEAD"]).trim().to_owned()
        });
        let row = |file: &str, path: &str| format!("\n{file}\towner/project\t{}\t{path}\tMIT", commits[0]);
        let manifest = format!("header{}{}", row("long/a.jsonl", "logs/a.jsonl"), row("wide/b.jsonl", "logs/gone"));
        let out = scratch.path().join("out");
        let from = format!("file://{}", scratch.path().display());
        let fetch = |prefix: &str| {
            Corpus { prefixes: vec![prefix.into()], out: Some(out.clone()), from: from.clone() }.fetch_all(&manifest)
        };

        fetch("long/").unwrap();
        assert_eq!(fs::read_to_string(out.join("long/a.jsonl")).unwrap(), "then\n");
        assert!(fetch("wide/").unwrap_err().to_string().contains("cannot fetch wide/b.jsonl"));
        assert_eq!(fs::read_dir(out.join("wide")).unwrap().count(), 0);
        assert!(fetch("short/").is_err());
    }
}
