//! Finds the files that the plugin shares with the Python package.
//!
//! They are links. Where git cannot make links, as is usual on Windows, it writes a link's target as the file's text.

use std::{env, fs, io, path::Path};

const SHARED: &[&str] = &["_child.py", "_rpc.py", "errors.py"];

fn main() -> io::Result<()> {
    let plugin = Path::new("hermes/throughline_hermes");
    let out = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("cargo set no OUT_DIR"))?;
    for name in SHARED {
        let link = plugin.join(name);
        let text = fs::read_to_string(&link)?;
        let source = if text.starts_with("../") { plugin.join(text.trim()) } else { link };
        println!("cargo::rerun-if-changed={}", source.display());
        fs::copy(source, Path::new(&out).join(name))?;
    }
    Ok(())
}
