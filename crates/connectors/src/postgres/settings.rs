//! A connection as libpq spells it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use flowloom_model::{Error, Result, bail};
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslMode, TargetSessionAttrs};

use super::tls::{Checks, Tls};
use crate::web::CONNECT_TIMEOUT;
use crate::{Address, Permission, Whereabouts};

const DEFAULT_PORT: u16 = 5432;
/// A peer that has gone without a word is noticed after about twice this.
const QUIET_TIME: Duration = Duration::from_secs(30);
const OPTIONS: &[&str] = &[
    "sslmode",
    "sslrootcert",
    "ca",
    "sslcert",
    "sslkey",
    "channel_binding",
    "user",
    "password",
    "dbname",
    "host",
    "port",
    "connect_timeout",
    "application_name",
    "options",
    "target_session_attrs",
];

#[derive(PartialEq)]
pub struct Settings {
    pub config: Config,
    /// The ways to connect, in the order that they are tried.
    pub ways: &'static [SslMode],
    pub tls: Tls,
    pub timeout: Duration,
    pub whereabouts: Whereabouts,
}

impl Settings {
    pub fn of(address: &Address, permission: &dyn Permission) -> Result<Self> {
        if !matches!(address.scheme.as_str(), "postgres" | "postgresql") {
            bail!("it must start with postgres://");
        }
        let options = address.options(OPTIONS)?;
        let option = |name: &str| options.get(name).map(String::as_str).filter(|value| !value.is_empty());
        let (mut config, mut is_local, mut place) = (Config::new(), true, String::new());
        let socket = option("host").filter(|host| host.starts_with('/'));
        let port = option("port").map(str::parse).transpose().map_err(|_| Error::new("its port must be a number"))?;
        for host in &address.hosts {
            let written = name_and_port(host);
            let (name, port) = (option("host").unwrap_or(written.0), port.unwrap_or(written.1));
            place += &format!("{name}:{port} ");
            if let Some(folder) = socket {
                config.host(socket_folder(folder, port, permission)?).port(port);
                continue;
            }
            let bracketed = if name.contains(':') { format!("[{name}]") } else { name.into() };
            let reached = Address::parse(&format!("{}://{bracketed}:{port}", address.scheme))?;
            if reached.hosts != [format!("{bracketed}:{port}").to_lowercase()] {
                bail!("its option host must be one name, or the folder of a socket");
            }
            if (name, port) != written {
                reached.asks().try_for_each(|ask| permission.require(&ask))?;
            }
            is_local &= reached.is_loopback();
            config.host(name).port(port);
        }
        let database = percent_decode_str(&address.path).decode_utf8_lossy();
        option("dbname").or(Some(&*database)).filter(|name| !name.is_empty()).map(|name| config.dbname(name));
        option("user").or(address.user.as_deref()).map(|user| config.user(user));
        option("password").or(address.password.as_deref()).map(|password| config.password(password));
        option("options").map(|options| config.options(options));
        // The options may set the search path, on which each user can have a schema of their own.
        let account = config.get_user().unwrap_or_default().to_owned();
        place += &format!("{} {}", config.get_dbname().unwrap_or(&account), config.get_options().unwrap_or_default());
        let whereabouts = Whereabouts { place, account };
        config.application_name(option("application_name").unwrap_or("flowloom"));
        config.channel_binding(match option("channel_binding") {
            None | Some("prefer") => ChannelBinding::Prefer,
            Some("require") => ChannelBinding::Require,
            Some("disable") => ChannelBinding::Disable,
            Some(_) => bail!("its channel_binding must be disable, prefer or require"),
        });
        config.target_session_attrs(match option("target_session_attrs") {
            None | Some("any") => TargetSessionAttrs::Any,
            Some("read-write") => TargetSessionAttrs::ReadWrite,
            Some("read-only") => TargetSessionAttrs::ReadOnly,
            Some(_) => bail!("its target_session_attrs must be any, read-write or read-only"),
        });
        let timeout = match option("connect_timeout").map(str::parse::<u16>) {
            None => CONNECT_TIMEOUT,
            Some(Ok(0)) => Duration::from_secs(u16::MAX.into()),
            Some(Ok(seconds)) => Duration::from_secs(seconds.into()),
            Some(Err(_)) => bail!("its connect_timeout must be a number of seconds"),
        };
        config.connect_timeout(timeout).tcp_user_timeout(QUIET_TIME * 2);
        config.keepalives_idle(QUIET_TIME).keepalives_interval(QUIET_TIME / 3).keepalives_retries(3);

        let roots = option("sslrootcert").or(option("ca"));
        let mode = option("sslmode").unwrap_or(if is_local && roots.is_none() { "prefer" } else { "verify-full" });
        let (ways, checks) = ways_and_checks(mode, roots)?;
        let file = |path: Option<&str>| path.map(|path| permission.file(Path::new(path))).transpose();
        let identity = match (file(option("sslcert"))?, file(option("sslkey"))?) {
            (Some(certificate), key) => Some((certificate.clone(), key.unwrap_or(certificate))),
            (None, Some(_)) => bail!("its sslkey needs an sslcert"),
            (None, None) => None,
        };
        let tls = Tls { checks, roots: file(roots.filter(|roots| *roots != "system"))?, identity };
        Ok(Self { config, ways: if socket.is_some() { &[SslMode::Disable] } else { ways }, tls, timeout, whereabouts })
    }
}

fn ways_and_checks(mode: &str, roots: Option<&str>) -> Result<(&'static [SslMode], Checks)> {
    let unasked = if roots.is_some() { Checks::Authority } else { Checks::Nothing };
    Ok(match mode {
        "verify-full" => (&[SslMode::Require], Checks::AuthorityAndName),
        "disable" | "allow" | "prefer" | "require" | "verify-ca" if roots == Some("system") => {
            bail!("sslrootcert=system needs sslmode=verify-full, since anybody can get a certificate from those")
        }
        "verify-ca" if roots.is_none() => bail!("sslmode=verify-ca needs sslrootcert, the file of the authority"),
        "verify-ca" | "require" => (&[SslMode::Require], unasked),
        "prefer" => (&[SslMode::Prefer, SslMode::Disable], unasked),
        "allow" => (&[SslMode::Disable, SslMode::Prefer], unasked),
        "disable" => (&[SslMode::Disable], Checks::Nothing),
        _ => bail!("its sslmode must be disable, allow, prefer, require, verify-ca or verify-full"),
    })
}

fn name_and_port(host: &str) -> (&str, u16) {
    let with_port = host.rsplit_once(':').and_then(|(name, port)| Some((name, port.parse().ok()?)));
    let (name, port) = with_port.unwrap_or((host.trim_end_matches(':'), DEFAULT_PORT));
    (name.trim_matches(['[', ']']), port)
}

fn socket_folder(folder: &str, port: u16, permission: &dyn Permission) -> Result<String> {
    let socket: PathBuf = permission.file(&Path::new(folder).join(format!(".s.PGSQL.{port}")))?;
    let folder = socket.parent().and_then(Path::to_str);
    folder.map(Into::into).ok_or_else(|| Error::new("its option host is not a folder"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::FullPermission;

    fn settings(text: &str) -> Result<Settings> {
        Settings::of(&Address::parse(text)?, &FullPermission)
    }

    #[test]
    fn only_this_machine_is_reached_unverified_by_default() {
        for far in ["postgres://a:b@db.test/x", "postgres://a:b@localhost,db.test/x", "postgres://localhost?ca=ca.pem"]
        {
            let far = settings(far).unwrap();
            assert!(far.ways == [SslMode::Require] && far.tls.checks == Checks::AuthorityAndName);
        }
        let near = settings("postgresql://a:b@[::1]:6543/my%20shop").unwrap();
        assert_eq!(near.ways, [SslMode::Prefer, SslMode::Disable]);
        assert_eq!((near.config.get_ports(), near.config.get_dbname()), (&[6543][..], Some("my shop")));
    }

    #[test]
    fn a_host_in_an_option_needs_permission_and_protection_as_any_other() {
        let text = "postgres://ann@/shop?host=db.test&port=1";
        assert_eq!(settings(text).unwrap().ways, [SslMode::Require]);
        let refusal = Settings::of(&Address::parse(text).unwrap(), &crate::server::NoPermission).err();
        assert_eq!(refusal, Some(Error::Untrusted(vec!["postgres://db.test:1".into()])));
    }

    #[test]
    fn an_option_that_would_mislead_is_refused() {
        for options in
            ["sslmode=verify", "ssl=true", "host=other.test/@localhost", "sslmode=require&sslrootcert=system"]
        {
            assert!(settings(&format!("postgres://db.test/x?{options}")).is_err(), "{options}");
        }
    }
}
