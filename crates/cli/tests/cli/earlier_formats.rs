//! Projects that earlier versions stored. `tests/fixtures/projects/make.py` adds one.

use std::fs::{self, File};
use std::path::PathBuf;

use crate::harness::Project;

fn stored_projects() -> Vec<Project> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/projects");
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let unpacked = |archive: PathBuf| {
        let project = Project::new();
        zip::ZipArchive::new(File::open(archive).unwrap()).unwrap().extract(project.folder()).unwrap();
        project
    };
    let projects: Vec<_> =
        files.filter(|file| file.extension().is_some_and(|end| end == "zip")).map(unpacked).collect();
    assert!(!projects.is_empty());
    projects
}

#[test]
fn an_earlier_project_opens_whole_and_its_stopped_run_continues() {
    for project in stored_projects() {
        let replies: Vec<(Vec<String>, String)> = serde_json::from_str(&project.read("replies.json")).unwrap();
        for (arguments, printed) in replies {
            let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
            assert_eq!(project.ok(&arguments).stdout, printed, "{arguments:?}");
        }
        assert_eq!(project.records(&["history", "Load"]).len(), 2);
    }
}

#[test]
fn a_newer_format_is_refused_untouched() {
    for database in ["flowloom.db", "flowloom-dev.db"] {
        let project = stored_projects().remove(0);
        let path = project.path(database);
        rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 999).unwrap();
        let before = fs::read(&path).unwrap();
        for command in [&["browse", "Table"][..], &["run", "Load", "--input", "more.jsonl"]] {
            project.call(command).exits(1, "newer format 999");
        }
        assert!(fs::read(&path).unwrap() == before, "{database} has changed");
    }
}
