//! The profile that `AWS_PROFILE` names, in the files of Amazon's own tools.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fs};

use async_trait::async_trait;
use object_store::CredentialProvider;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsCredential};

const KEYS: [&str; 3] = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];
/// With one of these, other tools would act as someone else or ask another server.
const UNSUPPORTED: [&str; 5] = ["role_arn", "sso_session", "sso_start_url", "credential_process", "services"];

type Settings = HashMap<String, String>;

#[derive(Debug)]
pub(super) struct Profile(String);

impl Profile {
    pub fn named() -> Option<Self> {
        env::var("AWS_PROFILE").ok().filter(|name| !name.is_empty()).map(Self)
    }

    /// What must never be shown.
    pub fn secrets() -> impl Iterator<Item = String> {
        let mut settings = Self::named().and_then(|profile| profile.settings().ok()).unwrap_or_default();
        KEYS.into_iter().filter_map(move |key| settings.remove(key))
    }

    /// Variables win over it, as they do in Amazon's tools. A role of the machine never stands in for it.
    pub fn apply(self, mut builder: AmazonS3Builder) -> Result<AmazonS3Builder, String> {
        let settings = self.settings()?;
        let shared = [("region", AmazonS3ConfigKey::Region), ("endpoint_url", AmazonS3ConfigKey::Endpoint)];
        for (name, key) in shared {
            if let Some(value) = settings.get(name).filter(|_| builder.get_config_value(&key).is_none()) {
                builder = builder.with_config(key, value);
            }
        }
        if builder.get_config_value(&AmazonS3ConfigKey::AccessKeyId).is_some() {
            return Ok(builder);
        }
        self.keys().map(|_| builder.with_credentials(Arc::new(self)))
    }

    fn keys(&self) -> Result<AwsCredential, String> {
        let (Self(name), mut settings) = (self, self.settings()?);
        let cure = "set the variables that `aws configure export-credentials --format env` prints";
        if settings.is_empty() {
            let [config, credentials] = files().map(|file| file.display().to_string());
            return Err(format!(
                "AWS_PROFILE is `{name}`, which is in neither {credentials} nor {config}; correct it, or unset it"
            ));
        }
        if let Some(key) = UNSUPPORTED.iter().find(|key| settings.contains_key(**key)) {
            return Err(format!("AWS_PROFILE is `{name}`, whose `{key}` is not supported; {cure}"));
        }
        match KEYS.map(|key| settings.remove(key)) {
            [Some(key_id), Some(secret_key), token] => Ok(AwsCredential { key_id, secret_key, token }),
            _ => Err(format!("AWS_PROFILE is `{name}`, which has no keys; unset it, or {cure}")),
        }
    }

    fn settings(&self) -> Result<Settings, String> {
        let (Self(name), mut settings) = (self, Settings::new());
        let in_config = |words: &[&str]| match words {
            ["profile", rest @ ..] => rest.join(" ").trim_matches(['"', '\'']) == name,
            _ => words == ["default"] && name == "default",
        };
        let in_credentials = |words: &[&str]| words.join(" ") == *name;
        for (file, is_own) in files().iter().zip([&in_config as &dyn Fn(&[&str]) -> bool, &in_credentials]) {
            match fs::read_to_string(file) {
                Ok(text) => read_sections(&text, is_own, &mut settings),
                Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                Err(cause) => return Err(format!("AWS_PROFILE: {}: {cause}", file.display())),
            }
        }
        Ok(settings)
    }
}

/// The files are read for each request, since tools renew the keys in them.
#[async_trait]
impl CredentialProvider for Profile {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let refusal = |why: String| object_store::Error::Generic { store: "S3", source: why.into() };
        self.keys().map(Arc::new).map_err(refusal)
    }
}

/// The second wins.
fn files() -> [PathBuf; 2] {
    [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")].map(|(variable, name)| {
        env::var_os(variable)
            .map_or_else(|| env::home_dir().unwrap_or_default().join(".aws").join(name), Into::into)
    })
}

/// Adds those of the sections that `is_own` takes by the words of their titles.
fn read_sections(text: &str, is_own: &dyn Fn(&[&str]) -> bool, settings: &mut Settings) {
    // A line that is indented further than the setting before it belongs to that one.
    let (mut is_inside, mut margin) = (false, usize::MAX);
    for line in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
        let indent = line.len() - line.trim_start().len();
        if let Some((title, _)) = line.trim_start().strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            (is_inside, margin) = (is_own(&Vec::from_iter(title.split_whitespace())), usize::MAX);
        } else if let Some((key, value)) = line.split_once('=').filter(|_| is_inside && indent <= margin) {
            margin = indent;
            settings
                .extend(value.split_whitespace().next().map(|it| (key.trim().to_lowercase(), it.to_owned())));
        }
    }
}
