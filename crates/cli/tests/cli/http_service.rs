//! A service on loopback that behaves as a test tells it to, and remembers each call.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use crate::harness::{Outcome, Project};

#[derive(Debug, Clone)]
pub struct Call {
    pub method: String,
    pub path: String,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    pub body: String,
}

pub enum Act {
    Reply(u16, String),
    /// Succeeds with this Content-Type and these bytes.
    Typed(&'static str, &'static [u8]),
    Redirect(String),
    /// Says nothing until the caller gives up.
    Hang,
    /// Closes the connection in the middle of its reply.
    Reset,
    /// Sends this many bytes, without saying how many first.
    Flood(usize),
}

pub fn ok(body: impl ToString) -> Act {
    Act::Reply(200, body.to_string())
}

pub struct Service {
    pub url: String,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Service {
    /// `act` is also told how many calls to the same path came earlier.
    pub fn start(act: impl Fn(&Call, usize) -> Act + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let service = Self { url: format!("http://{}", listener.local_addr().unwrap()), calls: Arc::default() };
        let calls = service.calls.clone();
        let answer = Arc::new(move |call: Call| {
            let mut calls = calls.lock().unwrap();
            let earlier = calls.iter().filter(|earlier| earlier.path == call.path).count();
            calls.push(call.clone());
            drop(calls);
            act(&call, earlier)
        });
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let answer = answer.clone();
                thread::spawn(move || serve(&stream, &*answer));
            }
        });
        service
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    /// The Idempotency-Key of each call to a path.
    pub fn keys(&self, path: &str) -> Vec<String> {
        self.calls()
            .iter()
            .filter(|call| call.path == path)
            .map(|call| call.headers["idempotency-key"].clone())
            .collect()
    }
}

fn serve(mut stream: &TcpStream, answer: &dyn Fn(Call) -> Act) -> Option<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let head: Vec<String> =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let mut start = head.first()?.split(' ').map(String::from);
        let header = |line: &String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into()));
        let headers: HashMap<String, String> = head[1..].iter().filter_map(header).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body).ok()?;
        let call = Call { method: start.next()?, path: start.next()?, headers, body: String::from_utf8(body).ok()? };
        let reply = match answer(call) {
            Act::Reply(status, body) => format!("{status} X\r\nContent-Length: {}\r\n\r\n{body}", body.len()),
            Act::Redirect(to) => format!("307 X\r\nLocation: {to}\r\nContent-Length: 0\r\n\r\n"),
            Act::Typed(media_type, bytes) => {
                let head = format!("HTTP/1.1 200 X\r\nContent-Type: {media_type}\r\n\r\n");
                return stream.write_all(&[head.as_bytes(), bytes].concat()).ok();
            }
            Act::Hang => return reader.read_exact(&mut [0]).ok(),
            Act::Reset => return stream.write_all(b"HTTP/1.1 200 X\r\nContent-Length: 9\r\n\r\nab").ok(),
            Act::Flood(bytes) => {
                return stream.write_all(format!("HTTP/1.1 200 X\r\n\r\n{}", "x".repeat(bytes)).as_bytes()).ok();
            }
        };
        stream.write_all(format!("HTTP/1.1 {reply}").as_bytes()).ok()?;
    }
}

/// The flow F of jobs: a source `in`, these shapes, and an abstract destination after `last`.
pub fn flow(mut shapes: Value, last: Value) -> Value {
    let all = shapes.as_array_mut().unwrap();
    all.extend([json!({"id": "in", "kind": "source"}), json!({"id": "out", "kind": "destination", "from": last})]);
    json!([
        {"type": "class", "name": "Page", "properties": {"Items": "list(integer)", "Next": "text"}},
        {"type": "class", "name": "Job", "properties": {"ID": "text", "Text": "text", "Tries": "integer", "Page": "page(Page)"}},
        {"type": "data_flow", "name": "F", "class": "Job", "shapes": shapes},
    ])
}

pub fn jobs(ids: impl IntoIterator<Item = impl ToString>) -> Vec<Value> {
    ids.into_iter().map(|id| json!({"ID": id.to_string()})).collect()
}

pub fn write_input(project: &Project, records: &[Value]) {
    project.write_lines("in.jsonl", records);
}

pub const RUN: [&str; 5] = ["--trust", "run", "F", "--input", "in.jsonl"];

pub fn run(project: &Project, records: &[Value]) -> Outcome {
    write_input(project, records);
    project.call(&RUN)
}

/// Each record as a list of these properties.
pub fn picked(records: &[Value], names: &[&str]) -> Value {
    records.iter().map(|record| names.iter().map(|name| record[name].clone()).collect::<Value>()).collect()
}
