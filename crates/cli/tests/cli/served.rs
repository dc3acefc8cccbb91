//! A running `flowloom serve`, and requests to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::harness::Project;

pub const API_TOKEN: &str = "the-api-token";

/// A process that is killed when this is dropped.
pub struct Running(pub Child);

impl Running {
    pub fn start(project: &Project, args: &[&str]) -> Self {
        Self(project.command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

pub struct Server {
    _process: Running,
    client: Client,
}

#[derive(Clone)]
pub struct Client {
    pub host: String,
    /// The designer's.
    pub token: String,
}

impl Server {
    pub fn start(project: &Project, args: &[&str]) -> Self {
        let mut command = project.command(&[&["serve", "--port", "0"], args].concat());
        command.env("FLOWLOOM_TOKEN", API_TOKEN).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = Running(command.spawn().unwrap());
        let address = BufReader::new(process.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (host, token) = address.strip_prefix("http://").unwrap().split_once("/#token=").unwrap();
        Self { _process: process, client: Client { host: host.into(), token: token.into() } }
    }
}

impl std::ops::Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Client {
    /// Gives the whole response. `changed` headers take the place of the right ones.
    pub fn send(&self, request: &str, changed: &[(&str, &str)], body: &str) -> String {
        self.try_send(request, changed, body).unwrap()
    }

    fn try_send(&self, request: &str, changed: &[(&str, &str)], body: &str) -> std::io::Result<String> {
        let (bearer, length) = (format!("Bearer {}", self.token), body.len().to_string());
        let right = [("Host", &*self.host), ("Authorization", &bearer), ("Content-Length", &length)];
        let headers = right.iter().filter(|(name, _)| changed.iter().all(|(other, _)| other != name)).chain(changed);
        let headers: String = headers.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut stream = TcpStream::connect(&self.host)?;
        stream.write_all(format!("{request} HTTP/1.1\r\nConnection: close\r\n{headers}\r\n{body}").as_bytes())?;
        std::io::read_to_string(stream.take(1 << 30))
    }

    pub fn post(&self, path: &str, changed: &[(&str, &str)], body: &str) -> Value {
        parts_of(&self.send(&format!("POST {path}"), changed, body)).unwrap().1
    }

    /// One of the designer's commands, which must succeed.
    #[track_caller]
    pub fn call(&self, command: &str, params: Value) -> Value {
        let reply = self.post(&format!("/rpc/{command}"), &[], &params.to_string());
        reply.get("ok").unwrap_or_else(|| panic!("{command} gave {reply}")).clone()
    }

    /// The id of the saved rule with this name.
    pub fn id_of(&self, name: &str) -> Value {
        let rules = self.call("get_project", serde_json::json!({}))["rules"].take();
        rules.as_array().unwrap().iter().find(|entry| entry["saved"]["name"] == name).unwrap()["id"].clone()
    }

    /// Posts to `rules` or `streams` with the API's token. It gives nothing when the server dies first.
    pub fn try_api(&self, route: &str, name: &str, body: impl ToString) -> Option<(u16, Value)> {
        let (request, bearer) = (format!("POST /{route}/project/dev/{name}"), format!("Bearer {API_TOKEN}"));
        parts_of(&self.try_send(&request, &[("Authorization", &bearer)], &body.to_string()).ok()?)
    }

    /// The records that a call gives. It must succeed.
    #[track_caller]
    pub fn records(&self, flow: &str, record: Value) -> Value {
        let (status, mut reply) = self.try_api("rules", flow, record).unwrap();
        assert_eq!(status, 200, "{reply}");
        reply["records"].take()
    }

    /// Requires this status, and these words in the problem's detail.
    #[track_caller]
    pub fn refuses(&self, route: &str, name: &str, body: impl ToString, status: u16, words: &str) {
        let (given, problem) = self.try_api(route, name, body).unwrap();
        let says_so = problem["detail"].as_str().is_some_and(|detail| detail.contains(words));
        assert!(given == status && says_so, "expected {status} and {words:?}, and got {given}: {problem}");
    }

    pub fn commits(&self) -> u64 {
        let metrics = self.send("GET /metrics", &[], "");
        metrics.lines().find_map(|line| line.strip_prefix("flowloom_commits_total ")).unwrap().parse().unwrap()
    }
}

fn parts_of(response: &str) -> Option<(u16, Value)> {
    Some((response.get(9..12)?.parse().ok()?, serde_json::from_str(response.split_once("\r\n\r\n")?.1).ok()?))
}

/// Asks until another process or thread has got there.
#[track_caller]
pub fn eventually(mut has_happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !has_happened() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}
