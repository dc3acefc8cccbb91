//! Learns intents from examples, once for as long as they stay the same.

mod features;
mod linear;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use flowloom_model::{Result, bail};
use serde::{Deserialize, Serialize};

use self::linear::Model;
use crate::kept::{self, Recent};
use crate::pretrained::Network;
use crate::progress::{Progress, Watcher};
use crate::words::Words;

/// Part of every key, so that nothing that an earlier way of learning has kept is used.
const METHOD: u32 = 1;
const MOST_INTENTS: usize = 1000;
/// One in this many of each intent's examples is held out.
const HELD_OUT: usize = 5;
const MOST_CONFUSIONS: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Example {
    pub label: String,
    pub text: String,
}

/// How a model does on examples that it was not taught.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ts_rs::TS)]
pub struct IntentAccuracy {
    pub examples: usize,
    pub intents: usize,
    pub held_out: usize,
    pub right: usize,
    /// The most frequent first.
    pub confusions: Vec<Confusion>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ts_rs::TS)]
pub struct Confusion {
    pub meant: String,
    pub taken_for: String,
    pub count: usize,
    pub example: String,
}

pub(crate) struct Intents {
    pub model: Model,
    pub embedder: Option<Arc<Network>>,
}

pub struct Teacher<'a> {
    examples: Vec<Example>,
    embedder: Option<Arc<Network>>,
    folder: Option<PathBuf>,
    watcher: &'a dyn Watcher,
    key: String,
}

impl<'a> Teacher<'a> {
    /// The order of the examples makes no difference. What is learned is kept in `folder`.
    pub fn new(
        mut examples: Vec<Example>,
        embedder: Option<Arc<Network>>,
        folder: Option<PathBuf>,
        watcher: &'a dyn Watcher,
    ) -> Result<Self> {
        examples.retain(|example| !example.text.trim().is_empty() && !example.label.trim().is_empty());
        examples.sort_unstable();
        match examples.chunk_by(|a, b| a.label == b.label).count() {
            0 => bail!("there is no example with both a text and a label to learn intents from"),
            count if count > MOST_INTENTS => {
                bail!("the examples have {count} different labels, and {MOST_INTENTS} is the most")
            }
            _ => {}
        }
        let key = kept::key_of(&(METHOD, &examples, embedder.as_ref().map(|network| &network.key)))?;
        Ok(Self { examples, embedder, folder, watcher, key })
    }

    pub(crate) fn intents(&self) -> Result<Arc<Intents>> {
        static RECENT: Recent<Intents> = Recent::new();
        RECENT.get(&kept::key_of(&(&self.key, &self.folder))?, || {
            let train = || {
                let embeddings = self.embeddings()?;
                Model::train(&self.with(&embeddings), self.watcher)
            };
            let model =
                kept::in_folder(self.folder.as_deref(), &format!("{}.intents", self.key), Model::is_sound, train)?;
            Ok(Intents { model, embedder: self.embedder.clone() })
        })
    }

    pub fn accuracy(&self) -> Result<IntentAccuracy> {
        kept::in_folder(self.folder.as_deref(), &format!("{}.accuracy", self.key), |_| true, || self.measure())
    }

    fn measure(&self) -> Result<IntentAccuracy> {
        let embeddings = self.embeddings()?;
        let (all, mut taught, mut held_out) = (self.with(&embeddings), Vec::new(), Vec::new());
        let intents = all.chunk_by(|a, b| a.0.label == b.0.label);
        for intent in intents.clone() {
            // Copies of a text stay together, or the test would ask what was taught.
            for (index, copies) in intent.chunk_by(|a, b| a.0.text == b.0.text).enumerate() {
                if index % HELD_OUT == 2 { &mut held_out } else { &mut taught }.extend_from_slice(copies);
            }
        }
        let model = Model::train(&taught, self.watcher)?;
        let mut wrong: BTreeMap<(&str, &str), Vec<&str>> = BTreeMap::new();
        for (example, embedding) in &held_out {
            let (taken_for, _) = model.predict(&Words::of(&example.text), embedding);
            if taken_for != example.label {
                wrong.entry((&example.label, taken_for)).or_default().push(&example.text);
            }
        }
        let right = held_out.len() - wrong.values().map(Vec::len).sum::<usize>();
        let ranked: BTreeSet<_> =
            wrong.into_iter().map(|(pair, texts)| (std::cmp::Reverse(texts.len()), pair, texts[0])).collect();
        let confusions = ranked.into_iter().take(MOST_CONFUSIONS).map(|(count, (meant, taken_for), example)| {
            Confusion { meant: meant.into(), taken_for: taken_for.into(), count: count.0, example: example.into() }
        });
        Ok(IntentAccuracy {
            examples: all.len(),
            intents: intents.count(),
            held_out: held_out.len(),
            right,
            confusions: confusions.collect(),
        })
    }

    fn with<'e>(&'e self, embeddings: &'e [Vec<f32>]) -> Vec<(&'e Example, &'e [f32])> {
        self.examples.iter().zip(embeddings.iter().map(Vec::as_slice)).collect()
    }

    /// They are empty without an embedder.
    fn embeddings(&self) -> Result<Vec<Vec<f32>>> {
        let count = self.examples.len();
        let Some(embedder) = &self.embedder else { return Ok(vec![Vec::new(); count]) };
        let is_sound = |all: &Vec<Vec<f32>>| all.len() == count && all.iter().all(|one| one.len() == all[0].len());
        kept::in_folder(self.folder.as_deref(), &format!("{}.embeddings", self.key), is_sound, || {
            let (progress, mut all) =
                (Progress::start(self.watcher, "Reading the examples".into(), count as u64), Vec::new());
            for examples in self.examples.chunks(256) {
                all.extend(embedder.embed(&examples.iter().map(|example| &*example.text).collect::<Vec<_>>())?);
                progress.advance(examples.len())?;
            }
            Ok(all)
        })
    }
}
