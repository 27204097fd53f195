//! Writes the lab, which is embedded in the binary, into a directory.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use super::stdout;
use crate::error::At;
use crate::spelling::as_line;
use crate::{Error, Result};

macro_rules! embed {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../config/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embed![
    "lab.toml",
    "schema.json",
    "in/merge/a.txt",
    "in/merge/b.txt",
    "in/rank/a.txt",
    "in/rank/b.txt",
    "in/rank/c.txt",
    "in/family/family.txt",
    "in/lottery/draws.tsv",
    "in/secondary/pairs.txt",
    "in/text/river.txt",
    "in/text/sea.txt",
];

/// Writes nothing if any file would be replaced. One that is already as it should be is left alone.
pub(super) fn write_lab(dir: &Path) -> Result<()> {
    let mut missing = Vec::new();
    for (name, content) in FILES {
        let path = dir.join(name);
        let Ok(file) = path.symlink_metadata() else {
            missing.push((path, content));
            continue;
        };
        if file.len() != content.len() as u64 || fs::read(&path).at(&path)? != content.as_bytes() {
            let message = "exists, and init overwrites nothing; name another directory";
            return Err(Error::usage(format!("{} {message}", path.display())));
        }
    }
    for (path, content) in missing {
        let parent = path.parent().unwrap_or(dir);
        fs::create_dir_all(parent).at(parent)?;
        File::create_new(&path).and_then(|mut file| file.write_all(content.as_bytes())).at(&path)?;
    }
    let config = dir.join("lab.toml");
    let config = config.to_string_lossy();
    let config = as_line(&config);
    let quoted = shlex::try_quote(&config).map_err(Error::usage)?;
    stdout::print(format!(
        "Wrote {config} and its sample inputs. Run the jobs with:\n  mrstream --config {quoted} --once\n"
    ))
}
