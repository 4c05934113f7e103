//! The platforms that we package for, and their names in each ecosystem.

use anyhow::{Context, Result};
use regex::bytes::Regex;

pub struct Platform {
    /// Rust's name.
    pub target: &'static str,
    /// Node's `process.platform`.
    pub os: &'static str,
    /// Node's `process.arch`.
    pub cpu: &'static str,
    /// The wheel's platform tag. On Linux it is only the processor, since the rest depends on the build.
    wheel: &'static str,
}

pub const ALL: &[Platform] = &[
    Platform { target: "x86_64-unknown-linux-gnu", os: "linux", cpu: "x64", wheel: "x86_64" },
    Platform { target: "aarch64-unknown-linux-gnu", os: "linux", cpu: "arm64", wheel: "aarch64" },
    Platform { target: "x86_64-apple-darwin", os: "darwin", cpu: "x64", wheel: "macosx_10_12_x86_64" },
    Platform { target: "aarch64-apple-darwin", os: "darwin", cpu: "arm64", wheel: "macosx_11_0_arm64" },
    Platform { target: "x86_64-pc-windows-msvc", os: "win32", cpu: "x64", wheel: "win_amd64" },
];

impl Platform {
    pub fn of(target: &str) -> Result<&'static Self> {
        ALL.iter().find(|platform| platform.target == target).with_context(|| {
            let known: Vec<_> = ALL.iter().map(|platform| platform.target).collect();
            format!("there are no packages for {target}; the targets are {}", known.join(", "))
        })
    }

    pub fn program_name(&self) -> &'static str {
        if self.os == "win32" { "throughline.exe" } else { "throughline" }
    }

    /// The npm package that holds the program.
    pub fn npm_name(&self) -> String {
        format!("throughline-ai-{}-{}", self.os, self.cpu)
    }

    /// On Linux the tag names the newest glibc that `program` needs, so that pip refuses it where it would not start.
    pub fn wheel_tag(&self, program: &[u8]) -> Result<String> {
        if self.os != "linux" {
            return Ok(self.wheel.to_owned());
        }
        let symbol_version = Regex::new(r"\x00GLIBC_2\.([0-9]+)")?;
        let minor = |found: regex::bytes::Captures<'_>| std::str::from_utf8(&found[1]).ok()?.parse::<u32>().ok();
        let newest = symbol_version.captures_iter(program).filter_map(minor).max();
        let newest = newest.with_context(|| format!("the program uses no glibc, so it is not for {}", self.target))?;
        Ok(format!("manylinux_2_{newest}_{}", self.wheel))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_linux_wheel_names_the_newest_glibc_that_its_program_needs() {
        let linux = Platform::of("x86_64-unknown-linux-gnu").unwrap();
        assert_eq!(linux.wheel_tag(b"\0GLIBC_2.2.5\0GLIBC_2.34\0GLIBC_2.9\0").unwrap(), "manylinux_2_34_x86_64");
        assert!(linux.wheel_tag(b"#!/bin/sh").is_err());
    }
}
