//! What a connection says, as the client library's settings.

use std::collections::HashMap;
use std::path::Path;

use flowloom_model::{Error, Result, bail};
use rdkafka::config::{ClientConfig, RDKafkaLogLevel};

use crate::{Address, Permission};

/// Each option's own name, and then what else it is called. `_` may stand for `.`.
const OPTIONS: [&[&str]; 16] = [
    &["security.protocol"],
    &["tls", "ssl"],
    &["sasl.mechanism", "sasl.mechanisms", "mechanism", "sasl"],
    &["sasl.username", "username", "user"],
    &["sasl.password", "password"],
    &["ssl.ca.location", "ca"],
    &["ssl.certificate.location", "cert"],
    &["ssl.key.location", "key"],
    &["ssl.key.password"],
    &["group.id", "group"],
    &["session.timeout.ms"],
    &["transaction.timeout.ms"],
    &["compression.type", "compression"],
    &["message.max.bytes"],
    &["partitions"],
    &["tombstones"],
];
const FILES: [&str; 3] = ["ssl.ca.location", "ssl.certificate.location", "ssl.key.location"];

pub struct Settings {
    /// What every client needs to connect.
    pub client: ClientConfig,
    pub is_secure: bool,
    pub user: Option<String>,
    pub group: Option<String>,
    pub session_millis: u32,
    pub transaction_millis: Option<u32>,
    pub compression: String,
    /// In place of the topic's own limit.
    pub message_bytes: Option<u32>,
    /// For a topic that it creates.
    pub partitions: Option<u32>,
    pub skips_tombstones: bool,
}

struct Options(HashMap<&'static str, String>);

impl Options {
    fn of(address: &Address) -> Result<Self> {
        let dotted = |pair: &str| {
            let (name, value) = pair.split_at(pair.find('=').unwrap_or(pair.len()));
            name.to_lowercase().replace('_', ".") + value
        };
        let query = address.query.split('&').map(dotted).collect::<Vec<_>>().join("&");
        let given = Address { query, ..Address::default() }.options(&OPTIONS.concat())?;
        let value = |names: &&[&'static str]| Some((names[0], names.iter().find_map(|name| given.get(*name))?.clone()));
        Ok(Self(OPTIONS.iter().filter_map(value).collect()))
    }

    fn text(&self, name: &str) -> Option<String> {
        self.0.get(name).filter(|value| !value.is_empty()).cloned()
    }

    fn choice(&self, name: &str, choices: &[&'static str]) -> Result<Option<&'static str>> {
        let chosen = |value: &String| choices.iter().copied().find(|choice| choice.eq_ignore_ascii_case(value));
        let refusal = || Error::new(format!("its option {name} must be one of {}", choices.join(", ")));
        self.0.get(name).map(|value| chosen(value).ok_or_else(refusal)).transpose()
    }

    fn number(&self, name: &str, least: u32, most: u32) -> Result<Option<u32>> {
        let number = |value: &String| value.parse().ok().filter(|number| (least..=most).contains(number));
        let refusal = || Error::new(format!("its option {name} must be a number from {least} to {most}"));
        self.0.get(name).map(|value| number(value).ok_or_else(refusal)).transpose()
    }
}

impl Settings {
    pub fn new(address: &Address, permission: &dyn Permission) -> Result<Self> {
        if !address.path.is_empty() {
            bail!("it names only the brokers; the topic has a setting of its own");
        }
        if address.hosts.is_empty() {
            bail!("it needs a broker, as kafka://host:9092");
        }
        let options = Options::of(address)?;
        let user = address.user.clone().or(options.text("sasl.username"));
        let password = address.password.clone().or(options.text("sasl.password"));
        let mechanism = options.choice("sasl.mechanism", &["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])?;
        let protocol = options.choice("security.protocol", &["plaintext", "ssl", "sasl_plaintext", "sasl_ssl"])?;
        let says_secure = says_secure(&address.scheme, protocol, &options)?;
        let is_secure = says_secure.unwrap_or(false);
        let needs_account = mechanism.is_some() || protocol.unwrap_or(&address.scheme).starts_with("sasl");
        let mut client = ClientConfig::new();
        client.set_log_level(RDKafkaLogLevel::Emerg);
        client.set("bootstrap.servers", address.hosts.join(",")).set("client.id", "flowloom");
        client.set("enable.metrics.push", "false").set("allow.auto.create.topics", "false");
        client.set("socket.keepalive.enable", "true").set("reconnect.backoff.max.ms", "2000");
        client.set("topic.metadata.refresh.interval.ms", "3000").set("metadata.max.age.ms", "900000");
        client.set("security.protocol", if is_secure { "ssl" } else { "plaintext" });
        match (&user, password) {
            (Some(_), Some(_)) if says_secure.is_none() && !address.is_loopback() => bail!(
                "it would send a password without TLS. Start it with kafkas://, \
                 or add security.protocol=SASL_PLAINTEXT if the network is safe"
            ),
            (Some(user), Some(password)) => {
                client.set("security.protocol", if is_secure { "sasl_ssl" } else { "sasl_plaintext" });
                client.set("sasl.mechanism", mechanism.unwrap_or("PLAIN"));
                client.set("sasl.username", user).set("sasl.password", password);
            }
            (None, None) if !needs_account => {}
            _ => bail!("signing in needs both a user and a password, as user:password@ before the brokers"),
        }
        for (name, path) in FILES.iter().filter_map(|name| Some((*name, options.text(name)?))) {
            let real = permission.file(Path::new(&path))?;
            if !real.is_file() {
                bail!("there is no file {path}");
            }
            client.set(name, real.to_string_lossy());
        }
        if let Some(password) = options.text("ssl.key.password") {
            client.set("ssl.key.password", password);
        }
        Ok(Self {
            client,
            is_secure,
            user,
            group: options.text("group.id"),
            session_millis: options.number("session.timeout.ms", 1000, 300_000)?.unwrap_or(10_000),
            transaction_millis: options.number("transaction.timeout.ms", 1000, 3_600_000)?,
            compression: options
                .choice("compression.type", &["none", "gzip", "snappy", "lz4", "zstd"])?
                .unwrap_or("none")
                .into(),
            message_bytes: options.number("message.max.bytes", 100, 500_000_000)?,
            partitions: options.number("partitions", 1, 10_000)?,
            skips_tombstones: options.choice("tombstones", &["fail", "skip"])? == Some("skip"),
        })
    }
}

/// Whether TLS is asked for or turned down, where the connection does either.
fn says_secure(scheme: &str, protocol: Option<&str>, options: &Options) -> Result<Option<bool>> {
    let by_scheme = match scheme {
        "" | "kafka" => None,
        "kafkas" | "kafka+ssl" | "kafka+tls" | "ssl" | "sasl_ssl" => Some(true),
        "plaintext" | "sasl_plaintext" => Some(false),
        _ => bail!("it must start with kafka://, or kafkas:// for TLS"),
    };
    let said = [
        by_scheme,
        protocol.map(|protocol| protocol.ends_with("ssl")),
        options.choice("tls", &["true", "false", ""])?.map(|tls| tls != "false"),
        FILES.iter().any(|name| options.text(name).is_some()).then_some(true),
    ];
    if said.contains(&Some(true)) && said.contains(&Some(false)) {
        bail!("one part of it asks for TLS, and another for none");
    }
    Ok(said.into_iter().flatten().next())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::FullPermission;

    fn protocol(connection: &str) -> Result<String> {
        let settings = Settings::new(&Address::parse(connection)?, &FullPermission)?;
        Ok(settings.client.get("security.protocol").unwrap().into())
    }

    #[test]
    fn the_usual_spellings_choose_the_protocol() {
        for (connection, expected) in [
            ("a.test:9092,b.test", "plaintext"),
            ("kafkas://a.test", "ssl"),
            ("kafka://a.test?tls", "ssl"),
            ("SASL_SSL://u:p@a.test?sasl_mechanism=scram-sha-512", "sasl_ssl"),
            ("a.test?security.protocol=SASL_PLAINTEXT&sasl.username=u&sasl.password=p", "sasl_plaintext"),
            ("kafka://u:p@localhost:9092", "sasl_plaintext"),
        ] {
            assert_eq!(protocol(connection).unwrap(), expected);
        }
    }

    #[test]
    fn what_would_leave_a_connection_unprotected_is_refused() {
        for (connection, reason) in [
            ("kafka://u:p@a.test", "without TLS"),
            ("kafka://u:p@localhost,a.test", "without TLS"),
            ("kafkas://a.test?security.protocol=plaintext", "another for none"),
            ("sasl_ssl://a.test", "both a user and a password"),
            ("kafkas://a.test?enable.ssl.certificate.verification=false", "no option"),
            ("kafka://a.test?plugin.library.paths=x", "no option"),
        ] {
            assert!(protocol(connection).unwrap_err().to_string().contains(reason), "{connection}");
        }
    }
}
