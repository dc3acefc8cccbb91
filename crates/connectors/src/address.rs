//! The parts of a `connection` setting: `scheme://user:password@host:port,host:port/path?option=value`.

use flowloom_model::{Result, bail, did_you_mean};
use indexmap::IndexMap;
use percent_encoding::percent_decode_str;

/// It has no `Debug`, since it holds the password.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Address {
    /// In lower case. It is empty where the setting starts with a host.
    pub scheme: String,
    pub user: Option<String>,
    pub password: Option<String>,
    /// Each is a name or an IP address, with its port if one is given.
    pub hosts: Vec<String>,
    /// As written, without its first slash.
    pub path: String,
    /// As written.
    pub query: String,
}

impl Address {
    /// Its errors quote no part of the text.
    pub fn parse(text: &str) -> Result<Self> {
        let is_scheme = |scheme: &str| scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-_".contains(c));
        let text = text.trim();
        let (scheme, rest) = text.split_once("://").filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", text));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (account, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = account.split_once(':').unwrap_or((account, ""));
        // PostgreSQL's addresses may have a socket's folder for a host, and may name either in an option.
        let is_folder = hosts.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("%2F"));
        let (folder, port) = hosts.split_at(hosts.find(':').unwrap_or(hosts.len()));
        let (hosts, query) = match is_folder && scheme.starts_with("postgres") {
            true => (&*format!("localhost{port}"), &*format!("host={folder}&{query}")),
            false => (hosts, query),
        };
        let has_option = query.split('&').any(|pair| pair.starts_with("host="));
        let hosts = if hosts.is_empty() && has_option { "localhost" } else { hosts };
        let hosts: Vec<String> = hosts.split(',').map(|host| host.trim().to_lowercase()).collect();
        if !hosts.iter().all(|host| is_host(host)) {
            bail!("it needs a host, as name:port. In a password, write / as %2F, ? as %3F and % as %25");
        }
        let given = |part: &str| (!part.is_empty()).then(|| decoded(part));
        let (user, password) = (given(user), given(password));
        Ok(Self { scheme: scheme.to_lowercase(), user, password, hosts, path: path.into(), query: query.into() })
    }

    /// It refuses an option that is not `known`, which might otherwise leave a connection unprotected.
    pub fn options(&self, known: &[&str]) -> Result<IndexMap<String, String>> {
        let option = |pair: &str| {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            match did_you_mean(name, known.iter().copied()) {
                _ if known.contains(&name) => Ok((name.into(), decoded(value))),
                // It is the rest of a password.
                _ if pair.contains('@') => bail!("it has an unknown option. In a password, write ? as %3F"),
                Some(meant) => bail!("it has no option {name}. Did you mean {meant}?"),
                None => bail!("it has no option {name}. Its options are {}", known.join(", ")),
            }
        };
        self.query.split('&').filter(|pair| !pair.is_empty()).map(option).collect()
    }

    /// What the user must allow, one for each host.
    pub fn asks(&self) -> impl Iterator<Item = String> {
        let start = if self.scheme.is_empty() { String::new() } else { format!("{}://", self.scheme) };
        self.hosts.iter().map(move |host| format!("{start}{host}"))
    }

    /// For a system that speaks HTTP, and may go by schemes of its `own`. Where the address doesn't say, TLS is used
    /// unless the server is on this machine.
    pub fn over_web(&self, own: &[&str], usual_port: u16) -> Self {
        if !self.scheme.is_empty() && !own.contains(&self.scheme.as_str()) {
            return self.clone();
        }
        let names_authorities = self.query.split('&').any(|option| option.starts_with("ca="));
        let scheme = if self.is_loopback() && !names_authorities { "http" } else { "https" }.into();
        let has_port = |host: &str| host.contains(':') && !host.ends_with(']');
        let with_port = |host: &String| if has_port(host) { host.clone() } else { format!("{host}:{usual_port}") };
        Self { scheme, hosts: self.hosts.iter().map(with_port).collect(), ..self.clone() }
    }

    /// Whether nothing that is sent to it leaves this machine.
    pub fn is_loopback(&self) -> bool {
        let is_loopback =
            |host| url::Url::parse(&format!("http://{host}")).is_ok_and(|url| crate::web::is_loopback(&url));
        self.hosts.iter().all(is_loopback)
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

fn is_host(host: &str) -> bool {
    let is_plain = host.chars().all(|c| c.is_alphanumeric() || "-._:[]".contains(c));
    is_plain && url::Url::parse(&format!("http://{host}")).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_is_found() {
        let address = Address::parse("Kafka://ann:p%40ss:w@rd@A.test:1, [::1]:2/x/y?tls=on&ca=a%20b").unwrap();
        assert_eq!((address.user.as_deref(), address.password.as_deref()), (Some("ann"), Some("p@ss:w@rd")));
        assert_eq!(Vec::from_iter(address.asks()), ["kafka://a.test:1", "kafka://[::1]:2"]);
        assert_eq!((address.path.as_str(), address.is_loopback()), ("x/y", false));
        assert_eq!(address.options(&["tls", "ca"]).unwrap()["ca"], "a b");
        assert!(address.options(&["tls", "cas"]).unwrap_err().to_string().contains("no option ca"));
        let cut = Address::parse("postgres://ann:12?wren@db.test").unwrap().options(&["tls"]).unwrap_err();
        assert!(!cut.to_string().contains("wren"));
        assert!(Address::parse("localhost:9092,127.0.0.1:9093").unwrap().is_loopback());
    }

    #[test]
    fn a_text_that_two_parsers_could_read_as_different_hosts_is_refused() {
        for text in
            ["", "postgres:///db", "http://a.test\\x", "http://a.test#b", "postgres://u:pa/ss@a.test", "a:99999"]
        {
            assert!(Address::parse(text).is_err(), "{text}");
        }
    }
}
