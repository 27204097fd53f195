//! The URLs of stores. They are kept in paths, and taken as written: nothing in them is percent-decoded.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheme {
    S3,
    Hdfs,
}

impl Scheme {
    /// Also the name of its cargo feature.
    pub fn name(self) -> &'static str {
        match self {
            Self::S3 => "s3",
            Self::Hdfs => "hdfs",
        }
    }

    fn is_built(self) -> bool {
        match self {
            Self::S3 => cfg!(feature = "s3"),
            Self::Hdfs => cfg!(feature = "hdfs"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Url<'a> {
    pub scheme: Scheme,
    /// All up to the slash before the key.
    pub origin: &'a str,
    /// A bucket, or a name node. Empty for HDFS's default one.
    pub authority: &'a str,
    /// Without a slash at either end.
    pub key: &'a str,
}

impl<'a> Url<'a> {
    /// `None` for a local path.
    pub fn of(path: &'a Path) -> Option<Self> {
        if path.as_os_str().as_bytes().starts_with(b"/") {
            return None;
        }
        let text = path.to_str()?;
        let (scheme, rest) = match text.split_once("://")? {
            ("s3" | "s3a", rest) => (Scheme::S3, rest),
            ("hdfs", rest) => (Scheme::Hdfs, rest),
            _ => return None,
        };
        let (authority, key) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        Some(Self { scheme, origin: &text[..text.len() - key.len()], authority, key: key.trim_matches('/') })
    }

    /// Its one spelling.
    pub fn to_path(self) -> PathBuf {
        let steps = self.key.split('/').filter(|step| !["", "."].contains(step));
        let key: String = steps.flat_map(|step| ["/", step]).collect();
        format!("{}://{}{key}", self.scheme.name(), self.authority).into()
    }

    /// The same, unless it cannot be an output.
    pub fn to_output(self) -> Result<PathBuf, String> {
        self.check()?;
        let path = self.to_path();
        if self.key.split('/').any(|step| step == "..") {
            Err("an output's URL cannot hold `..`; write it in full".into())
        } else if self.scheme == Scheme::Hdfs && Url::of(&path).is_some_and(|url| url.key.is_empty()) {
            Err("this is the root directory; give the output a directory of its own".into())
        } else {
            Ok(path)
        }
    }

    /// Refuses one that cannot work, without repeating it, as it may hold a secret.
    pub fn check(&self) -> Result<(), String> {
        let name = self.scheme.name();
        if self.authority.contains('@') {
            Err("a URL cannot hold a user or a key; those come from the environment".into())
        } else if !self.scheme.is_built() {
            Err(format!("this mrstream was built without {name}://; build it with `--features {name}`"))
        } else if self.scheme == Scheme::S3
            && (self.authority.is_empty() || self.authority.contains([':', '*', '?', '{']))
        {
            Err("write s3://BUCKET/PREFIX with one bucket's name; a server's address goes in AWS_ENDPOINT_URL".into())
        } else {
            Ok(())
        }
    }
}
