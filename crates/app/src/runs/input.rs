//! The records that feed an abstract source.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flowloom_datasets::InputData;
use flowloom_model::definition::SAMPLES_KEY;
use flowloom_model::{Error, Result, Rule};
use serde_json::Value;
use tempfile::TempDir;

use super::Input;

impl Input {
    /// The same input, named so that it is found from any folder.
    pub(super) fn anchored(&self) -> Result<Self> {
        Ok(match self {
            Self::File(path) => Self::File(std::path::absolute(path)?),
            other => other.clone(),
        })
    }

    /// Whether no records are given at all. An empty file is an input.
    pub(super) fn is_absent(&self, flow: &Rule) -> bool {
        matches!(self, Self::None) || (matches!(self, Self::Samples) && samples(flow).next().is_none())
    }

    /// The `copy` for [`Input::open`] outside a run, and the folder that holds it if it is needed.
    pub(super) fn place_for_a_copy(&self) -> Result<(Option<TempDir>, PathBuf)> {
        let is_read_once = matches!(self, Self::Stdin) || matches!(self, Self::File(path) if !path.is_file());
        let scratch = is_read_once.then(TempDir::new).transpose()?;
        let copy = scratch.as_ref().map(|folder| folder.path().join("input.jsonl")).unwrap_or_default();
        Ok((scratch, copy))
    }

    /// What can be read only once is read now, into the file `copy`.
    pub(super) fn open(&self, flow: &Rule, copy: &Path) -> Result<InputData> {
        let mut once: Box<dyn Read> = match self {
            Self::File(path) if !path.is_file() => {
                Box::new(File::open(path).map_err(|error| Error::new(error).within(path.display()))?)
            }
            Self::Stdin => Box::new(io::stdin().lock()),
            lasting => return Ok(lasting.open_lasting(flow)),
        };
        // The copy gets its name only when it is whole, so that a killed run is never continued on a part.
        let part = copy.with_extension("part");
        let copied = File::create(&part).and_then(|mut part| io::copy(&mut once, &mut part));
        copied
            .and_then(|_| fs::rename(part, copy))
            .map_err(|error| Error::new(error).within("can't keep the input"))?;
        Ok(InputData::Copy(copy.into()))
    }

    /// The input of an earlier attempt, which may have left a `copy`.
    pub(super) fn open_again(&self, flow: &Rule, copy: &Path) -> InputData {
        if copy.exists() { InputData::Copy(copy.into()) } else { self.open_lasting(flow) }
    }

    fn open_lasting(&self, flow: &Rule) -> InputData {
        match self {
            // Without input, an activity runs once, on an empty record.
            Self::None if flow.rule_type() == "activity" => InputData::Text((*b"{}\n").into()),
            Self::Samples if flow.body.get(SAMPLES_KEY).and_then(Value::as_array).is_none_or(Vec::is_empty) => {
                Self::None.open_lasting(flow)
            }
            Self::None => InputData::Text([].into()),
            Self::Samples => {
                InputData::Text(samples(flow).flat_map(|sample| format!("{sample}\n").into_bytes()).collect())
            }
            Self::File(path) if path.is_file() => InputData::File(path.clone()),
            Self::File(_) | Self::Stdin => {
                InputData::Missing("the run's input is no longer there; give it again with --input")
            }
        }
    }
}

fn samples(flow: &Rule) -> impl Iterator<Item = &Value> {
    flow.body.get(SAMPLES_KEY).and_then(Value::as_array).into_iter().flatten()
}
