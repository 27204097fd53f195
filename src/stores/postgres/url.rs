//! `postgres://USER:PASSWORD@HOST/DATABASE?table=NAME`, and libpq's variables for what it leaves out.

use std::fmt::{self, Debug, Display, Formatter};
use std::path::Path;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;

use super::Failure;
use super::tls::{Roots, Trust};

/// PostgreSQL cuts a longer name short.
const MAX_NAME_BYTES: usize = 63;
/// The URL's own parameters come after these, and win. A server that vanishes is given up within two minutes.
const DEFAULTS: [&str; 4] =
    ["application_name=mrstream", "keepalives_idle=30", "keepalives_interval=10", "keepalives_retries=6"];

pub(crate) struct TableUrl {
    /// Without one it is the first of the user's `search_path`.
    pub schema: Option<String>,
    pub table: String,
    pub(super) config: Config,
    pub(super) trust: Trust,
    /// It has no password.
    shown: String,
}

impl TableUrl {
    pub fn is_one(text: &str) -> bool {
        matches!(text.split_once("://"), Some(("postgres" | "postgresql", _)))
    }

    /// A file of certificates is looked for from `base`.
    pub fn parse(text: &str, base: &Path) -> Result<Self, String> {
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        // Otherwise a piece of the password would pass for the host, which is shown.
        if login.contains(['@', '/', '?']) {
            return Err("write @, / and ? in a name or a password as %40, %2F and %3F".into());
        }
        let (server, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut parameters = Vec::from_iter(query.split('&').filter(|parameter| !parameter.is_empty()));
        let spell = |login: &str, parameters: &[&str]| {
            let at = if login.is_empty() { "" } else { "@" };
            format!("{scheme}://{login}{at}{server}?{}", parameters.join("&"))
        };
        let password = take(&mut parameters, "password")?;
        let shown = spell(login.split(':').next().unwrap_or_default(), &parameters);

        let name = take(&mut parameters, "table")?.ok_or("say which table to keep, with ?table=NAME")?;
        let (schema, table) =
            name.split_once('.').map_or((None, &*name), |(schema, table)| (Some(schema), table));
        schema.into_iter().chain([table]).try_for_each(check_name)?;
        let mode = take(&mut parameters, "sslmode")?.or_else(|| variable("PGSSLMODE"));
        let roots = take(&mut parameters, "sslrootcert")?.or_else(|| variable("PGSSLROOTCERT"));
        let roots =
            roots.map(|file| if file == "system" { Roots::System } else { Roots::File(base.join(file)) });
        let (mode, trust) = security(mode.as_deref(), roots)?;

        parameters.splice(..0, DEFAULTS);
        let mut config: Config =
            spell(login, &parameters).parse().map_err(|cause| Failure::from(cause).0.to_string())?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err("name the server, as in postgres://HOST/DATABASE?table=NAME".into());
        }
        let password =
            password.or_else(|| variable("PGPASSWORD").filter(|_| config.get_password().is_none()));
        if let Some(password) = password {
            config.password(password);
        }
        if let (None, Some(user)) = (config.get_user(), variable("PGUSER")) {
            config.user(user);
        }
        config.ssl_mode(mode);
        Ok(Self { schema: schema.map(String::from), table: table.into(), config, trust, shown })
    }
}

impl Display for TableUrl {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

impl Debug for TableUrl {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

/// Takes a parameter out of the list, and gives its last value.
fn take(parameters: &mut Vec<&str>, name: &str) -> Result<Option<String>, String> {
    let start = format!("{name}=");
    let Some(last) = parameters.extract_if(.., |parameter| parameter.starts_with(&start)).last() else {
        return Ok(None);
    };
    let value = percent_decode_str(&last[start.len()..]).decode_utf8();
    value.map(|value| Some(value.into())).map_err(|_| format!("`{name}` is not UTF-8"))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// What libpq makes of `sslmode` and `sslrootcert`.
fn security(mode: Option<&str>, roots: Option<Roots>) -> Result<(SslMode, Trust), String> {
    // Anyone can get a certificate from the system's authorities, so only its name proves anything.
    let is_public = matches!(roots, Some(Roots::System));
    Ok(match (mode, roots) {
        (Some("disable"), _) => (SslMode::Disable, Trust::Any),
        (Some("verify-full"), roots) => (SslMode::Require, Trust::Named(roots.unwrap_or(Roots::System))),
        (None, Some(Roots::System)) => (SslMode::Require, Trust::Named(Roots::System)),
        (Some("allow" | "prefer" | "require" | "verify-ca"), _) if is_public => {
            return Err("sslrootcert=system needs sslmode=verify-full".into());
        }
        (None | Some("allow" | "prefer"), roots) => {
            (SslMode::Prefer, roots.map_or(Trust::Any, Trust::Signed))
        }
        (Some("require"), roots) => (SslMode::Require, roots.map_or(Trust::Any, Trust::Signed)),
        (Some("verify-ca"), roots) => {
            (SslMode::Require, Trust::Signed(roots.ok_or("sslmode=verify-ca needs sslrootcert=FILE")?))
        }
        _ => return Err("`sslmode` must be disable, prefer, require, verify-ca or verify-full".into()),
    })
}

/// Of a schema, a table or a column.
pub(crate) fn check_name(name: &str) -> Result<(), String> {
    match (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains('\0') {
        true => Ok(()),
        false => {
            Err(format!("`{name}` cannot be a name in PostgreSQL, which takes 1 to {MAX_NAME_BYTES} bytes"))
        }
    }
}

/// Puts a star for each byte of what may be a password in such a URL, even a misspelt one. Offsets stay as they are.
pub(crate) fn hide_passwords(text: &str) -> String {
    static PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)(\bp[\w+]*://[^:/\s]*:)(.*)(@)|([?&]password=)([^&"\r\n]*)()"#)
            .expect("it is a pattern")
    });
    let hide = |found: &Captures| {
        let (_, [before, password, after]) = found.extract();
        format!("{before}{}{after}", "*".repeat(password.len()))
    };
    PASSWORD.replace_all(text, hide).into_owned()
}
