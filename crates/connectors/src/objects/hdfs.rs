//! HDFS, through the WebHDFS API of its name nodes.

use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use flowloom_model::text::url_escaped;
use flowloom_model::{Error, Result, bail};
use reqwest::{Body, Client, Method, redirect};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::AsyncReadExt;
use url::Url;

use super::{Entry, FileStore, Persist};
use crate::web::{self, Answer, READ_TIMEOUT, Web};
use crate::{Address, Attempt, Permission, Trouble};

const OWN_NAME: &str = "your login name, for HDFS (HADOOP_USER_NAME or USER)";
/// The ports that `hdfs://` addresses usually have, which don't speak HTTP.
const RPC_PORTS: [&str; 5] = ["8020", "8022", "9000", "9820", "54310"];
const HTTP_PORT: u16 = 9870;
const HTTPS_PORT: u16 = 9871;
const MOST_REPLY_BYTES: usize = 256 << 20;
const UPLOADED_AT_ONCE: usize = 1 << 20;
/// An upload that is slower than this has stalled.
const SLOWEST_BYTES_A_SECOND: u64 = 100_000;
const PASSING: [&str; 6] = [
    "StandbyException",
    "SafeModeException",
    "RetriableException",
    "RecoveryInProgressException",
    "AlreadyBeingCreatedException",
    "ConnectException",
];

pub struct Hdfs {
    name_nodes: Vec<Web>,
    /// The one that answered last.
    active: AtomicUsize,
    /// A user's name or a token, as part of a query.
    account: Option<(&'static str, String)>,
    /// It follows no redirect, and waits as long as each request says.
    client: std::sync::OnceLock<Result<Client>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    path_suffix: String,
    #[serde(rename = "type")]
    kind: String,
    length: u64,
    modification_time: u64,
    #[serde(default)]
    file_id: u64,
    permission: String,
}

impl Status {
    fn entry(&self, path: String) -> Entry {
        let version = format!("{}-{}-{}", self.file_id, self.modification_time, self.length);
        Entry { path, is_folder: self.kind == "DIRECTORY", size: self.length, version }
    }
}

impl Hdfs {
    pub fn new(root: &str, connection: Option<&Address>, permission: &dyn Permission) -> Result<Self> {
        let in_path = Address::parse(root);
        let user = in_path.as_ref().ok().and_then(|address| address.user.clone());
        let address = match connection {
            Some(connection) => connection.clone(),
            None => {
                in_path.map_err(|_| Error::new("it needs a name node, in the path or in the connection setting"))?
            }
        };
        let options = address.options(&["user", "user.name", "delegation", "ca"])?;
        let user = address.user.clone().or(options.get("user").or(options.get("user.name")).cloned()).or(user);
        let account = match (options.get("delegation"), user) {
            (Some(token), _) => Some(("delegation", token.clone())),
            // A gateway that takes a password says who the user is.
            _ if address.password.is_some() => None,
            (_, Some(user)) => Some(("user.name", user)),
            _ => {
                permission.require(OWN_NAME)?;
                let own =
                    ["HADOOP_USER_NAME", "USER", "LOGNAME", "USERNAME"].iter().find_map(|it| std::env::var(it).ok());
                own.map(|user| ("user.name", user))
            }
        };
        let has_secret = address.password.is_some() || options.contains_key("delegation");
        let scheme = match address.scheme.as_str() {
            "https" | "swebhdfs" => "https",
            "" | "hdfs" if options.contains_key("ca") || (has_secret && !address.is_loopback()) => "https",
            "" | "hdfs" | "http" | "webhdfs" => "http",
            _ => bail!("its connection must start with https:// or http://"),
        };
        let name_node = |host: &String| {
            let (name, port) = host.rsplit_once(':').filter(|_| !host.ends_with(']')).unwrap_or((host, ""));
            let is_web = address.scheme.starts_with("http");
            let host = match (port.is_empty() && !is_web) || (address.scheme == "hdfs" && RPC_PORTS.contains(&port)) {
                true => format!("{name}:{}", if scheme == "https" { HTTPS_PORT } else { HTTP_PORT }),
                false => host.clone(),
            };
            let path = address.path.trim_end_matches('/').trim_end_matches("webhdfs/v1").into();
            let user = address.password.as_ref().and(address.user.clone());
            let address = Address { scheme: scheme.into(), hosts: vec![host], path, user, ..address.clone() };
            Web::new(&address, options.get("ca").map(String::as_str), permission)
        };
        let name_nodes = address.hosts.iter().map(name_node).collect::<Result<_>>()?;
        Ok(Self { name_nodes, active: AtomicUsize::new(0), account, client: Default::default() })
    }

    fn url(&self, node: &Web, path: &str, query: &[(&str, &str)]) -> Result<Url> {
        if path.split('/').any(|step| matches!(step, "." | "..") || step.contains(':')) {
            bail!("a path in HDFS can't have a colon, or . or .. as a step");
        }
        let path: Vec<_> = path.split('/').filter(|step| !step.is_empty()).map(url_escaped).collect();
        let account = self.account.iter().map(|(name, value)| (*name, value.as_str()));
        let query: Vec<_> = query
            .iter()
            .copied()
            .chain(account)
            .map(|(name, value)| format!("{name}={}", url_escaped(value)))
            .collect();
        Url::parse(&format!("{}/{}?{}", node.url(["webhdfs", "v1"]), path.join("/"), query.join("&")))
            .map_err(Error::new)
    }

    fn send(&self, node: &Web, method: Method, url: Url, body: Option<File>) -> Attempt<Answer> {
        let is_local = self.name_nodes.iter().all(|node| web::is_loopback(&node.base));
        let make = || {
            let builder = node.builder().redirect(redirect::Policy::none());
            web::build(if is_local { builder.no_proxy() } else { builder })
        };
        let client = self.client.get_or_init(make).clone()?;
        // A data node gets no password.
        let request = match url.origin() == node.base.origin() {
            true => node.with_account(client.request(method.clone(), url)),
            false => client.request(method.clone(), url),
        };
        let size = body.as_ref().map_or(Ok(0), |file| file.metadata().map(|about| about.len())).map_err(Error::new)?;
        // The header is for clusters that guard against forged requests.
        let mut request = request.header("x-xsrf-header", "flowloom");
        if method == Method::PUT {
            request = request.header("content-length", size);
        }
        if let Some(file) = body {
            request = request.header("content-type", "application/octet-stream").body(streamed(file));
        }
        web::send(
            request.timeout(2 * READ_TIMEOUT + Duration::from_secs(size / SLOWEST_BYTES_A_SECOND)),
            MOST_REPLY_BYTES,
        )
    }

    /// Asks the name nodes in turn, until one is active. There is no answer where the path is not there.
    fn ask(&self, method: Method, path: &str, query: &[(&str, &str)]) -> Attempt<Option<Answer>> {
        let mut asked = 0;
        loop {
            let answer =
                self.send(self.node(), method.clone(), self.url(self.node(), path, query)?, None).and_then(judged);
            asked += 1;
            if !matches!(answer, Err(Trouble::Passing(_))) || asked == self.name_nodes.len() {
                return answer;
            }
            self.active.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn node(&self) -> &Web {
        &self.name_nodes[self.active.load(Ordering::Relaxed) % self.name_nodes.len()]
    }

    /// Repeats a request at the data node that the name node has chosen.
    fn follow(&self, redirect: &Answer, method: Method, body: Option<File>) -> Attempt<Option<Answer>> {
        let url = redirect.header("location").and_then(|url| Url::parse(url).ok()).ok_or_else(not_hdfs)?;
        if self.node().base.scheme() == "https" && url.scheme() != "https" {
            return Err(Trouble::lasting("the name node leads to a data node without TLS"));
        }
        let at = format!("the data node {}", url.authority());
        match self.send(self.node(), method, url, body).and_then(judged) {
            Err(Trouble::Passing(error)) => Err(Trouble::Passing(error.within(at))),
            answer => answer,
        }
    }

    fn status(&self, path: &str) -> Attempt<Option<Status>> {
        let answer = self.ask(Method::GET, path, &[("op", "GETFILESTATUS")])?;
        Ok(answer.map(|answer| part(&answer, "/FileStatus")).transpose()?)
    }

    fn list_folder(&self, folder: &str) -> Attempt<Option<Vec<Entry>>> {
        let (mut entries, mut after) = (Vec::new(), String::new());
        loop {
            let query = [("op", "LISTSTATUS_BATCH"), ("startAfter", &after)];
            let Some(answer) = self.ask(Method::GET, folder, &query[..if after.is_empty() { 1 } else { 2 }])? else {
                return Ok(None);
            };
            let page: Vec<Status> = part(&answer, "/DirectoryListing/partialListing/FileStatuses/FileStatus")?;
            // A file lists itself, without a name.
            if page.iter().any(|status| status.path_suffix.is_empty()) {
                return Ok(None);
            }
            entries.extend(page.iter().map(|status| status.entry(format!("{folder}{}", status.path_suffix))));
            match page.last() {
                Some(last) if part::<u64>(&answer, "/DirectoryListing/remainingEntries")? > 0 => {
                    after.clone_from(&last.path_suffix);
                }
                _ => return Ok(Some(entries)),
            }
        }
    }

    fn upload_and_rename(&self, local: &Path, hidden: &str, path: &str) -> Attempt<()> {
        let (old, file) = (self.status(path)?, File::open(local).map_err(Error::new)?);
        let size = file.metadata().map_err(Error::new)?.len();
        let mut query = vec![("op", "CREATE"), ("overwrite", "true")];
        query.extend(old.as_ref().map(|old| ("permission", old.permission.as_str())));
        let redirect = self.ask(Method::PUT, hidden, &query)?.ok_or_else(not_hdfs)?;
        self.follow(&redirect, Method::PUT, Some(file))?;
        if self.status(hidden)?.is_none_or(|written| written.length != size) {
            return Err(Trouble::passing("HDFS did not get the whole file"));
        }
        let query = [("op", "RENAME"), ("destination", &format!("/{path}")), ("renameoptions", "OVERWRITE")];
        match self.ask(Method::PUT, hidden, &query)? {
            Some(answer) if part(&answer, "/boolean") != Ok(false) => Ok(()),
            _ => Err(Trouble::lasting("the server can't replace a file in one step. Connect to a name node itself")),
        }
    }
}

impl FileStore for Hdfs {
    fn about(&self) -> String {
        format!("HDFS{}", self.node().over_tls())
    }

    fn identity(&self) -> String {
        self.name_nodes[0].base.to_string()
    }

    fn find(&self, path: &str) -> Attempt<Option<Entry>> {
        Ok(self.status(path)?.map(|status| status.entry(path.into())))
    }

    fn check(&self, path: &str, to_write: bool) -> Attempt<()> {
        match (self.find(path)?.map(|entry| entry.is_folder), path.is_empty() || path.ends_with('/')) {
            (Some(true), false) => Err(Trouble::lasting("it is a folder, so its path must end in a slash")),
            (Some(false), true) => Err(Trouble::lasting("it is a file, so its path can't end in a slash")),
            _ if !to_write => Ok(()),
            _ => {
                // The nearest folder that is there decides.
                for folder in path.rmatch_indices('/').map(|(slash, _)| &path[..slash]).chain([""]) {
                    if self.ask(Method::GET, folder, &[("op", "CHECKACCESS"), ("fsaction", "-wx")])?.is_some() {
                        break;
                    }
                }
                Ok(())
            }
        }
    }

    fn list(&self, folder: &str, _: &str, deep: bool) -> Attempt<Option<Vec<Entry>>> {
        let Some(mut entries) = self.list_folder(folder)? else { return Ok(None) };
        let mut files = Vec::new();
        while deep && let Some(entry) = entries.pop() {
            match entry.is_folder {
                true => entries.extend(self.list_folder(&format!("{}/", entry.path))?.unwrap_or_default()),
                false => files.push(entry),
            }
        }
        Ok(Some(if deep { files } else { entries }))
    }

    fn read(&self, file: &Entry, offset: u64, length: u64) -> Attempt<Vec<u8>> {
        let query = [("op", "OPEN"), ("offset", &offset.to_string()), ("length", &length.to_string())];
        let answer = self.ask(Method::GET, &file.path, &query).and_then(|answer| match answer {
            Some(redirect) if redirect.status >= 300 => self.follow(&redirect, Method::GET, None),
            direct => Ok(direct),
        });
        match (self.find(&file.path)?.filter(|now| now.version == file.version), answer) {
            (None, _) | (_, Ok(None)) => {
                Err(Trouble::lasting("the file was changed or deleted while it was being read"))
            }
            (_, Ok(Some(answer))) => Ok(answer.body),
            (_, Err(trouble)) => Err(trouble),
        }
    }

    fn publish(&self, local: &Path, path: &str, persist: &Persist) -> Result<()> {
        let folder = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
        let hidden = format!("{folder}{}", local.file_name().unwrap_or_default().display());
        let published = persist(&mut || self.upload_and_rename(local, &hidden, path));
        published.inspect_err(|_| _ = self.ask(Method::DELETE, &hidden, &[("op", "DELETE")]))
    }
}

/// The client's own way reads 4 kB at a time, each on another thread.
fn streamed(file: File) -> Body {
    Body::wrap_stream(futures_util::stream::try_unfold(tokio::fs::File::from_std(file), async |mut file| {
        let mut piece = Vec::with_capacity(UPLOADED_AT_ONCE);
        file.read_buf(&mut piece).await.map(|count| (count > 0).then_some((piece, file)))
    }))
}

fn not_hdfs() -> Error {
    Error::new("the server does not answer as WebHDFS does")
}

fn part<T: DeserializeOwned>(answer: &Answer, pointer: &str) -> Result<T> {
    let whole: Value = serde_json::from_slice(&answer.body).map_err(|_| not_hdfs())?;
    whole.pointer(pointer).and_then(|part| T::deserialize(part).ok()).ok_or_else(not_hdfs)
}

/// There is no answer where the path is not there.
fn judged(answer: Answer) -> Attempt<Option<Answer>> {
    if answer.status < 400 {
        return Ok(Some(answer));
    }
    let [exception, message] = ["exception", "message"]
        .map(|name| part::<String>(&answer, &format!("/RemoteException/{name}")).unwrap_or_default());
    let said = match message.lines().next() {
        Some(line) => format!("HDFS answered: {line}"),
        None => format!("HDFS answered with status {}", answer.status),
    };
    // A cluster that is starting tells of missing data nodes with a plain IOException.
    let is_starting = ["Failed to find datanode", "could only be written to", "Could not obtain block", "startup mode"]
        .iter()
        .any(|words| message.contains(words));
    Err(match answer.status {
        _ if exception == "FileNotFoundException" => return Ok(None),
        _ if is_starting || PASSING.contains(&exception.as_str()) => Trouble::passing(said),
        _ if String::from_utf8_lossy(&answer.body).contains("Hadoop IPC port") => Trouble::lasting(
            "that is the name node's RPC port. Give its web address in the connection setting, such as http://host:9870",
        ),
        401 if answer.header("www-authenticate").is_some_and(|way| way.starts_with("Negotiate")) => Trouble::lasting(
            "HDFS asks for Kerberos, which Flowloom does not speak. Add ?delegation=TOKEN to the connection setting",
        ),
        429 | 500 | 502..=504 => Trouble::passing(said),
        404 => not_hdfs().into(),
        _ => Trouble::lasting(said),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::NoPermission;

    #[test]
    fn an_address_leads_to_the_name_nodes_web_port() {
        for (root, connection, start) in [
            ("hdfs://ann@nn.test:8020", None, "http://nn.test:9870"),
            ("hdfs://ann@[::1]", None, "http://[::1]:9870"),
            ("hdfs://ann@nn.test:50070", None, "http://nn.test:50070"),
            ("webhdfs://ann@nn.test:9000", None, "http://nn.test:9000"),
            ("swebhdfs://ann@nn.test", None, "https://nn.test:9871"),
            ("hdfs://", Some("https://gate.test/way/webhdfs/v1/?user=ann"), "https://gate.test/way"),
        ] {
            let hdfs =
                Hdfs::new(root, connection.map(|it| Address::parse(it).unwrap()).as_ref(), &NoPermission).unwrap();
            let url = hdfs.url(hdfs.node(), "a b/c+?.csv", &[("op", "OPEN")]).unwrap();
            assert_eq!(url.as_str(), format!("{start}/webhdfs/v1/a%20b/c%2B%3F.csv?op=OPEN&user.name=ann"));
        }
        assert_eq!(
            Hdfs::new("hdfs://nn.test", None, &NoPermission).err(),
            Some(Error::Untrusted(vec![OWN_NAME.into()]))
        );
    }
}
