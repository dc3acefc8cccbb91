//! Gets an analyzer ready: its pretrained models under the trust rule, and its intents from the examples.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flowloom_expr::Parameters;
use flowloom_model::Result;
use flowloom_model::fields::Template;
use flowloom_records::scalar_write::text_of;
use flowloom_text::{Analyzer, Example, Loading, MODEL_FILES, Network, Pretrained, Teacher, Watcher, hub};

use super::{Model, TextAnalyzer};
use crate::exec::{Control, Setup};
use crate::plan::{Plan, Port, Side, Task};
use crate::site::Site;

pub const SENTIMENT_MODEL: &str = "distilbert/distilbert-base-uncased-finetuned-sst-2-english";
pub const ENTITY_MODEL: &str = "dslim/distilbert-NER";
pub const INTENT_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

/// All that is known of an analyzer before anything is read.
pub struct Blueprint {
    name: String,
    pub(super) parameters: Arc<Parameters>,
    settings: TextAnalyzer,
}

enum Origin {
    Hub,
    Folder(PathBuf),
}

impl Blueprint {
    pub(super) fn new(site: &Site<'_>, settings: TextAnalyzer) -> Self {
        Self { name: site.rule.name().into(), parameters: site.parameters.clone(), settings }
    }

    fn is_accurate(&self) -> bool {
        self.settings.model == Model::Accurate
    }

    /// Copies the plan of the examples in as a part of `shape`, and gives the port where they come out.
    pub(super) fn inline(&self, examples: Option<&Plan>, plan: &mut Plan, shape: &str) -> Option<Port> {
        let output = examples?.output?;
        Some(Port { node: plan.inline(examples?, &self.name, shape) + output, output: 0 })
    }

    /// The task, with what it reads when it starts.
    pub(super) fn equip(self: &Arc<Self>, task: Task, examples: Option<Port>) -> Task {
        let sides = examples.map(|from| Side { from, by_key: None }).into_iter().collect();
        Task { sides, analyzer: Some(self.clone()), ..task }
    }

    /// Puts what the models ask permission for into the run's first refusal, and gives the most records for a morsel.
    pub fn announce(&self, setup: &Setup<'_>) -> Result<Option<usize>> {
        for model in self.models() {
            if let Err(refusal) = self.locate(setup, model) {
                setup.outside()?.refuse(refusal.within(&self.name));
            }
        }
        Ok(self.is_accurate().then_some(if setup.writes() { 256 } else { 25 }))
    }

    /// Those for sentiment, entities and intents, as far as they are used.
    fn models(&self) -> Vec<&str> {
        fn chosen<'a>(own: &'a Option<Template>, usual: &'a str) -> &'a str {
            own.as_deref().map(str::trim).filter(|own| !own.is_empty()).unwrap_or(usual)
        }
        let own = &self.settings.models;
        let all = [
            chosen(&own.sentiment, SENTIMENT_MODEL),
            chosen(&own.entities, ENTITY_MODEL),
            chosen(&own.intents, INTENT_MODEL),
        ];
        all[..if self.is_accurate() { 2 + usize::from(self.settings.intents.is_some()) } else { 0 }].into()
    }

    /// `owner/model` is a name on the hub, unless the project has such a folder.
    fn locate(&self, setup: &Setup<'_>, model: &str) -> Result<(String, Origin)> {
        let (model, outside) = (setup.with_defaults(&self.parameters)?.expand(model)?, setup.outside()?);
        let folder = outside.folder(Path::new(&model), &MODEL_FILES)?;
        if hub::is_name(&model) && !folder.is_dir() {
            return outside.require_host(&hub::endpoint()).map(|()| (model, Origin::Hub));
        }
        Ok((model, Origin::Folder(folder)))
    }

    fn load(&self, setup: &Setup<'_>, model: &str) -> Result<Arc<Network>> {
        let loaded = match self.locate(setup, model)? {
            (name, Origin::Hub) => hub::fetch(&name, setup.control()).and_then(|folder| Network::load(&folder)),
            (_, Origin::Folder(folder)) => Network::load(&folder),
        };
        loaded.map_err(|error| error.within(format!("the model {model}")))
    }

    pub(super) fn teacher<'s>(&self, setup: &'s Setup<'_>, port: Port) -> Result<Teacher<'s>> {
        let mut examples = Vec::new();
        setup.read_side(port, |batch| {
            let example =
                |row| Some(Example { text: text_of(batch.array(0), row)?, label: text_of(batch.array(1), row)? });
            examples.extend((0..batch.len()).filter_map(example));
            Ok(())
        })?;
        let embedder = self.models().get(2).map(|model| self.load(setup, model)).transpose()?;
        let folder = setup.outside().ok().and_then(|outside| outside.cache_folder("text"));
        Teacher::new(examples, embedder, folder, setup.control())
    }

    pub(super) fn start(&self, setup: &Setup<'_>, examples: Option<Port>) -> Result<Analyzer> {
        let start = || {
            let teacher = examples.map(|port| self.teacher(setup, port)).transpose()?;
            let pretrained = match self.models()[..] {
                [sentiment, entities, ..] => {
                    Some(Pretrained::new(self.load(setup, sentiment)?, self.load(setup, entities)?)?)
                }
                _ => None,
            };
            self.settings.analyzer()?.with_models(pretrained, teacher.as_ref())
        };
        start().map_err(|error| error.within(&self.name))
    }
}

impl Watcher for Control {
    fn show(&self, loading: Option<Loading>) {
        self.set_loading(loading);
    }

    fn is_stopped(&self) -> bool {
        Control::is_stopped(self)
    }
}
