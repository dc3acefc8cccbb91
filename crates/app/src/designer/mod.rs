//! What the designer's commands do. Here: opening projects, and editing, importing and exporting their rules.

mod checking;
mod explaining;
pub(crate) mod feeding;
pub(crate) mod history;
mod pmml;
mod running;
mod serving;
mod targets;
mod testing;
mod text;

use std::collections::{HashMap, VecDeque};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use flowloom_engine::Control;
use flowloom_model::{Catalog, Error, JsonObject, Result, Rule, bail, definition};
use flowloom_store::project::{FILE_NAME, Snapshot};
use parking_lot::Mutex;
use serde_json::Value;

pub use self::serving::{Listener, Listening};
use crate::add::{self, FileChoice};
use crate::api::{Description, Draft, ProjectView, RuleEntry, Startup};
use crate::transfer::{self, Export};
use crate::{Project, config, examples, names};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shell {
    Desktop,
    Browser,
}

/// One designer, behind a window or a server.
pub struct App {
    shell: Shell,
    /// The open project is the last. Earlier ones are kept, because their runs may still be going.
    projects: Mutex<Vec<Arc<Project>>>,
    previews: Mutex<VecDeque<(String, Arc<Control>)>>,
    /// By a rule's id, that of the flow that gives it records.
    chosen_feeders: Mutex<HashMap<String, String>>,
    listener: OnceLock<Box<dyn Listener>>,
    last_sync: Mutex<history::LastSync>,
}

impl App {
    pub fn new(shell: Shell) -> Self {
        Self {
            shell,
            projects: Mutex::default(),
            previews: Mutex::default(),
            chosen_feeders: Mutex::default(),
            listener: OnceLock::new(),
            last_sync: Mutex::default(),
        }
    }

    /// Opens the project that a command line names, creating it if need be. A definition file gets a new project,
    /// since the folder that it was downloaded to must not count as the inside of one.
    pub fn start_in(&self, path: &Path) -> Result<()> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if let Some(stem) = name.strip_suffix(flowloom_model::definition::EXTENSION).filter(|_| !path.is_dir()) {
            let rules = crate::transfer::read(path)?;
            let project = Project::create(&fresh_project_folder(if stem.is_empty() { "Imported" } else { stem })?)?;
            project.import(rules)?;
            return self.switch_to(project).map(drop);
        }
        self.switch_to(Project::create(project_folder(path))?).map(drop)
    }

    /// Finishes the calls that are under way, and stops all runs at a checkpoint, so that they can be continued.
    pub fn shut_down(&self) {
        self.previews.lock().iter().for_each(|(_, control)| control.stop());
        let projects = self.projects.lock().clone();
        for project in projects {
            project.calls().shut_down();
            project.runs().stop_all();
        }
    }

    /// Stores a file that a browser sends, and gives its path.
    pub fn upload(&self, name: &str, contents: impl Read) -> Result<String> {
        Ok(self.project()?.receive(name, contents)?.display().to_string())
    }

    /// The one that is open.
    pub fn project(&self) -> Result<Arc<Project>> {
        self.projects.lock().last().cloned().ok_or_else(|| Error::new("no project is open"))
    }

    fn working_set(&self) -> Result<Arc<Catalog>> {
        Ok(self.project()?.snapshot()?.working.clone())
    }

    fn switch_to(&self, project: Project) -> Result<ProjectView> {
        let view = view_of(&project)?;
        // The list is a convenience: a config folder that can't be written must not keep a project shut.
        let _ = config::remember_project(project.folder());
        let mut projects = self.projects.lock();
        let earlier = projects
            .iter()
            .position(|earlier| earlier.folder() == project.folder() && earlier.target() == project.target());
        let project = earlier.map_or_else(|| Arc::new(project), |index| projects.remove(index));
        projects.push(project);
        Ok(view)
    }

    pub(crate) fn startup(&self) -> Result<Startup> {
        let recent = config::recent_projects();
        let project = match self.project() {
            Ok(project) => Some(view_of(&project)?),
            // A last project that can't be opened stays in the list, and choosing it there shows why.
            Err(_) => recent.first().and_then(|last| self.switch_to(Project::open(last).ok()?).ok()),
        };
        let recent = recent.iter().map(|folder| folder.display().to_string()).collect();
        Ok(Startup { project, recent, examples: examples::all()?, desktop: self.shell == Shell::Desktop })
    }

    pub(crate) fn new_project(&self, path: Option<String>) -> Result<ProjectView> {
        let folder = path.map_or_else(|| fresh_project_folder("New project"), |path| Ok(path.into()))?;
        self.switch_to(Project::create(&folder)?)
    }

    pub(crate) fn open_project(&self, path: String) -> Result<ProjectView> {
        self.switch_to(Project::open(project_folder(path.as_ref()))?)
    }

    pub(crate) fn open_example(&self, name: String) -> Result<ProjectView> {
        let folder = fresh_project_folder(&examples::describe(&name)?.title)?;
        self.switch_to(examples::copy_to(&name, &folder)?)
    }

    pub(crate) fn get_project(&self) -> Result<ProjectView> {
        view_of(&*self.project()?)
    }

    pub(crate) fn put_drafts(&self, mut drafts: Vec<Draft>) -> Result<Vec<crate::targets::MovedSecret>> {
        let (project, mut moved) = (self.project()?, Vec::new());
        for Draft { id, rule } in &mut drafts {
            moved.extend(rule.as_mut().map(|rule| project.move_secrets(id, rule)).transpose()?.into_iter().flatten());
        }
        project.database().put_drafts(drafts.into_iter().map(|draft| (draft.id, draft.rule)))?;
        Ok(moved)
    }

    pub(crate) fn save(&self, ids: Vec<String>) -> Result<Vec<RuleEntry>> {
        let project = self.project()?;
        project.database().save(&ids)?;
        Ok(entries_of(&*project.snapshot()?))
    }

    pub(crate) fn put_workspace(&self, workspace: Value) -> Result<()> {
        self.project()?.database().put_workspace(&workspace)
    }

    pub(crate) fn import(&self, path: Option<String>, text: Option<String>) -> Result<ProjectView> {
        let rules = match (path, text) {
            (Some(path), None) => transfer::read(path.as_ref())?,
            (None, Some(text)) => definition::parse(&text)?,
            _ => bail!("an import takes either a path or a text"),
        };
        self.project()?.import(rules)?;
        self.get_project()
    }

    pub(crate) fn export(
        &self,
        id: Option<String>,
        to: Option<String>,
        folder: bool,
        samples: bool,
    ) -> Result<Option<String>> {
        let catalog = self.working_set()?;
        let root = id.map(|id| rule_with_id(&catalog, &id)).transpose()?;
        let export = Export::new(&catalog, root.map(std::slice::from_ref), samples)?;
        match to {
            None => Ok(Some(export.text())),
            Some(to) if folder => export.to_folder(to.as_ref()).map(|_| None),
            Some(to) => export.to_file(to.as_ref()).map(|()| None),
        }
    }

    /// Refuses a path that a rule names, and that the user has neither chosen nor allowed.
    pub(crate) fn require_permission(&self, path: String) -> Result<()> {
        self.project()?.runs().require_permission(path.as_ref())
    }

    pub(crate) fn describe_file(
        &self,
        path: String,
        copy_in: bool,
        settings: Option<JsonObject>,
    ) -> Result<Description> {
        let project = self.project()?;
        let (path, settings) = (&project.folder().join(path), &settings.unwrap_or_default());
        let choice = FileChoice { path, copy_in, settings, name: None, replace: false };
        project.describe_file(&*self.working_set()?, &choice)
    }

    pub(crate) fn test_connection(
        &self,
        id: String,
        field: String,
        parameters: flowloom_records::host::ParameterTexts,
    ) -> Result<crate::connect::ConnectionTest> {
        let catalog = self.working_set()?;
        self.project()?.test_connection(&catalog, rule_with_id(&catalog, &id)?, Some(&field), &parameters, false)
    }

    pub(crate) fn describe_remote_file(
        &self,
        id: String,
        parameters: flowloom_records::host::ParameterTexts,
        settings: JsonObject,
    ) -> Result<Description> {
        let catalog = self.working_set()?;
        self.project()?.describe_files_of(&catalog, rule_with_id(&catalog, &id)?, parameters, settings)
    }

    pub(crate) fn describe_cells(&self, text: String, name: String) -> Result<Description> {
        add::describe_cells(&*self.working_set()?, &text, &name)
    }

    pub(crate) fn read_cells(&self, text: String, class: String) -> Result<Vec<Value>> {
        match self.working_set()?.class(&class) {
            Some(found) if found.faults.is_empty() => flowloom_formats::read_cells(&text, &found.schema),
            Some(_) => bail!("the class {class} has errors"),
            None => bail!("there is no class called {class}"),
        }
    }
}

fn rule_with_id<'a>(catalog: &'a Catalog, id: &str) -> Result<&'a Arc<Rule>> {
    catalog.by_id(id).ok_or_else(|| Error::new("this rule is not in the project any more"))
}

/// A user may point at the database in place of its folder.
fn project_folder(path: &Path) -> &Path {
    let parent = path.parent().filter(|_| path.ends_with(FILE_NAME));
    parent.map_or(path, |parent| if parent == Path::new("") { Path::new(".") } else { parent })
}

fn fresh_project_folder(name: &str) -> Result<PathBuf> {
    names::fresh_folder(&config::projects_folder()?, name)
}

fn view_of(project: &Project) -> Result<ProjectView> {
    let (snapshot, folder) = (project.snapshot()?, project.folder());
    Ok(ProjectView {
        path: folder.display().to_string(),
        name: crate::project::client_name(&snapshot.working, folder),
        target: project.target().into(),
        targets: project.targets()?,
        rules: entries_of(&snapshot),
        workspace: project.database().workspace()?,
    })
}

fn entries_of(snapshot: &Snapshot) -> Vec<RuleEntry> {
    let body = |rule: &Option<Arc<Rule>>| rule.as_ref().map(|rule| rule.body.clone());
    let mut entries: Vec<_> = snapshot.entries.iter().collect();
    entries.sort_by_key(|(_, entry)| entry.draft.as_ref().or(entry.saved.as_ref()).map(|rule| rule.key()));
    let views = entries.into_iter().map(|(id, entry)| RuleEntry {
        id: id.clone(),
        saved: body(&entry.saved),
        draft: body(&entry.draft),
        deleted: entry.deleted,
    });
    views.collect()
}
