//! A project in a temporary folder, and the real binary to use on it.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;

use flowloom_model::{Catalog, Rule};
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Project {
    /// Holds the project's folder, the user's config folder and any files outside the project.
    root: TempDir,
}

#[derive(Debug)]
pub struct Outcome {
    /// None when a signal ended the process.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    /// An empty folder that is not a project yet.
    pub fn new() -> Self {
        let project = Self { root: TempDir::new().unwrap() };
        std::fs::create_dir(project.folder()).unwrap();
        project
    }

    pub fn with_rules(rules: Value) -> Self {
        let project = Self::new();
        project.import(rules).succeeds();
        project
    }

    pub fn folder(&self) -> PathBuf {
        self.root.path().join("project")
    }

    /// A name that starts with `../` is outside the project.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    pub fn write_lines(&self, name: &str, records: &[Value]) {
        self.write(name, records.iter().map(|record| format!("{record}\n")).collect::<String>());
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn import(&self, rules: Value) -> Outcome {
        self.write("../rules.flow.json", json!({"flowloom": 1, "rules": rules}).to_string());
        self.call(&["import", "../rules.flow.json"])
    }

    /// Runs in the project's folder, and touches none of the real user's folders.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_flowloom"));
        command.args(args).current_dir(self.folder()).stdin(Stdio::null());
        command.env("FLOWLOOM_CONFIG_DIR", self.root.path().join("config"));
        command.env("FLOWLOOM_PROJECTS_DIR", self.root.path().join("projects"));
        command
    }

    pub fn call(&self, args: &[&str]) -> Outcome {
        self.command(args).output().unwrap().into()
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> Outcome {
        self.call(args).succeeds()
    }

    #[track_caller]
    pub fn records(&self, args: &[&str]) -> Vec<Value> {
        self.ok(args).records()
    }
}

/// Each rule has its position as its id.
pub fn catalog_of(rules: &Value) -> Catalog {
    let rule = |(id, body): (usize, &Value)| Rule { id: id.to_string(), body: body.as_object().unwrap().clone() };
    Catalog::new(rules.as_array().unwrap().iter().enumerate().map(rule).map(Arc::new).collect())
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Outcome {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0, "")
    }

    /// Requires this exit code, and these words on standard error.
    #[track_caller]
    pub fn exits(self, code: i32, words: &str) -> Self {
        assert!(self.code == Some(code) && self.stderr.contains(words), "expected {code} and {words:?}: {self:?}");
        self
    }

    pub fn records(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
