//! Runs, previews and their history, for the command line and the designer alike.

mod admit;
mod around;
mod attempt;
mod background;
mod explain;
mod group;
mod history;
mod hosts;
mod input;
pub mod pinned;
mod preview;
mod rehearsal;
mod request;
mod stored;
mod view;

use std::path::Path;
use std::sync::Arc;

pub use around::Around;
pub use flowloom_datasets::{CommitStep, StepWatcher};
use flowloom_datasets::{Journal, Receiver, Trust};
use flowloom_engine::Control;
use flowloom_model::placement::DEFAULT_TARGET;
use flowloom_model::{Catalog, Error, Result, Rule};
use flowloom_store::target::{Target, TargetPaths};
pub(crate) use history::instant;
pub use request::{Input, Launch, Output, Request};
pub use view::{Run, RunStatus};

/// The runs of one target of a project.
#[derive(Clone)]
pub struct Runs {
    project: Arc<Path>,
    target: Arc<str>,
    paths: TargetPaths,
    background: Arc<background::Background>,
    watcher: Option<StepWatcher>,
    /// How many calls from one target to another have led here.
    pub(crate) hops: u8,
}

impl Runs {
    /// Opens and creates nothing.
    pub fn new(project_folder: &Path) -> Result<Self> {
        let project: Arc<Path> = Trust::new(project_folder, false)?.project().into();
        let (target, paths) = (DEFAULT_TARGET.into(), TargetPaths::dev(&project));
        Ok(Self { target, paths, project, background: Arc::default(), watcher: None, hops: 0 })
    }

    /// The runs of another target of the project.
    pub fn at(&self, target: &str) -> Self {
        let paths = TargetPaths::of(&self.project, target);
        Self { target: target.into(), paths, background: Arc::default(), ..self.clone() }
    }

    pub fn target(&self) -> &str {
        &self.target
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.project
    }

    /// Has `watcher` called before each step of a commit.
    pub fn watching_commits(self, watcher: StepWatcher) -> Self {
        Self { watcher: Some(watcher), ..self }
    }

    /// Blocks until the run has ended. A refusal is an error, and a run that failed is not.
    pub fn run(
        &self,
        catalog: &Catalog,
        flow: &Arc<Rule>,
        launch: Launch,
        request: Request,
        output: Arc<dyn Output>,
        control: &Control,
    ) -> Result<Run> {
        let attempt = self.admit(catalog, flow, launch, request)?;
        if attempt.setup.is_real_time() {
            output.expect_no_end();
        }
        attempt.execute(receiver(output), control, &|| {})?;
        self.view(&attempt.journal.lock(), attempt.record.id)
    }

    /// Remembers, outside the project, that the user allows what a refusal has listed.
    pub fn allow(&self, asks: &[String]) -> Result<()> {
        self.trust(false)?.remember(asks)
    }

    pub fn require_permission(&self, path: &Path) -> Result<()> {
        self.trust(false)?.file(path, None).map(drop)
    }

    /// Allows a file that the user has chosen.
    pub fn allow_path(&self, path: &Path) -> Result<()> {
        self.trust(false)?.remember_path(path)
    }

    pub(crate) fn paths(&self) -> &TargetPaths {
        &self.paths
    }

    pub(crate) fn trust(&self, everything: bool) -> Result<Trust> {
        Ok(Trust::new(&self.project, everything)?.for_target(&self.target))
    }

    fn journal_of(&self, target: Target, trust: bool) -> Result<Journal> {
        Ok(Journal::new(target, &self.paths, self.trust(trust)?, self.watcher.clone()))
    }

    /// There is none until the first run.
    fn existing_journal(&self) -> Result<Option<Journal>> {
        Target::open_existing(&self.paths)?.map(|target| self.journal_of(target, false)).transpose()
    }

    fn journal_with(&self, run: u64) -> Result<Journal> {
        self.existing_journal()?.ok_or_else(|| Error::new(format!("there is no run {run}")))
    }
}

fn receiver(output: Arc<dyn Output>) -> Receiver {
    Arc::new(move |schema, lines, _| output.write(schema, lines))
}
