//! Picks from a secondary source the records that were asked for.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use flowloom_model::{Result, Schema, bail};
use flowloom_records::Batch;
use flowloom_records::json_write::record_texts;
use flowloom_records::scalar_write::text_of;
use flowloom_records::stream::Source;
use parking_lot::Mutex;

use super::replay::key_at;
use crate::exec::Control;

/// The most records in one stand-in.
const MOST_STOOD_IN: usize = 20_000;
const MORSEL_ROWS: usize = 8192;

/// By data set, and then by the secondary's properties: the values that records have looked for.
#[derive(Debug, Default)]
pub struct AskedKeys(Mutex<HashMap<String, Asks>>);

type Asks = HashMap<Vec<Arc<str>>, HashSet<Vec<String>>>;

impl AskedKeys {
    /// `paths` are those of the secondary's properties, one for each key.
    pub(crate) fn note<'a>(
        &self,
        origin: &str,
        paths: impl Iterator<Item = Option<&'a [Arc<str>]>>,
        keys: &[ArrayRef],
        wanted: &BooleanBuffer,
    ) {
        let properties = paths.map(|path| path.unwrap_or_default().join(".").into()).collect();
        let mut all = self.0.lock();
        let asked = all.entry(origin.into()).or_default().entry(properties).or_default();
        asked.extend(wanted.set_indices().filter_map(|row| key_at(keys, row)));
    }
}

pub struct Picked {
    pub needed: Vec<String>,
    /// There are none where they are too many.
    pub all: Option<Vec<String>>,
}

/// A guess, since shapes between the source and its use can change the keys. Whoever asks must try it out.
pub fn pick(
    name: &str,
    source: &mut dyn Source,
    schema: &Schema,
    asked: &AskedKeys,
    control: &Control,
) -> Result<Picked> {
    let asks = asked.0.lock().get(name).cloned().unwrap_or_default();
    let mut picked = Picked { needed: Vec::new(), all: Some(Vec::new()) };
    while let Some(morsel) = source.next(MORSEL_ROWS)? {
        if control.is_stopped() {
            bail!("it was cancelled");
        }
        let (len, decoded) = (morsel.rows, (morsel.decode)()?);
        let mut is_sound = vec![true; len];
        decoded.failures.iter().for_each(|failed| is_sound[failed.index] = false);
        let batch = Batch::from_arrays(decoded.columns, 0, len).filter(&is_sound.into_iter().collect());
        let mut is_needed = BooleanBuffer::new_unset(batch.len());
        for (properties, keys) in &asks {
            is_needed = &is_needed | &matching(&batch, schema, properties, keys);
        }
        picked.needed.extend(record_texts(schema, &batch.filter(&is_needed)));
        picked.all.take_if(|all| all.len() + batch.len() > MOST_STOOD_IN);
        picked.all.iter_mut().for_each(|all| all.extend(record_texts(schema, &batch)));
        if picked.needed.len() > MOST_STOOD_IN {
            return Err(too_many(name));
        }
    }
    Ok(picked)
}

pub fn too_many(name: &str) -> flowloom_model::Error {
    flowloom_model::Error::new(format!("the test would need more than {MOST_STOOD_IN} records of {name}"))
}

/// By the properties that the source has under the same names. With none, any value may have become the first key.
fn matching(batch: &Batch, schema: &Schema, properties: &[Arc<str>], keys: &HashSet<Vec<String>>) -> BooleanBuffer {
    let known = properties.iter().enumerate().filter_map(|(part, name)| Some((part, schema.index_of(name)?)));
    let (parts, columns): (Vec<usize>, Vec<ArrayRef>) = known.map(|(part, at)| (part, batch.array(at).clone())).unzip();
    if parts.is_empty() {
        let firsts: HashSet<&String> = keys.iter().filter_map(|key| key.first()).collect();
        let scalars = || (0..schema.fields.len()).filter(|index| schema.fields[*index].ty.is_scalar());
        let has_one = |row| scalars().filter_map(|at| text_of(batch.array(at), row)).any(|it| firsts.contains(&it));
        return (0..batch.len()).map(has_one).collect();
    }
    let keys: HashSet<Vec<String>> = keys.iter().map(|key| parts.iter().map(|at| key[*at].clone()).collect()).collect();
    (0..batch.len()).map(|row| key_at(&columns, row).is_some_and(|key| keys.contains(&key))).collect()
}
