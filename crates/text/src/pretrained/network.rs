//! One pretrained model with its tokenizer. A text that is too long for it is read in windows.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use candle_core::Tensor;
use flowloom_model::{Error, Result, bail};
use rayon::prelude::*;
use tokenizers::models::wordpiece::WordPiece;
use tokenizers::normalizers::BertNormalizer;
use tokenizers::pre_tokenizers::bert::BertPreTokenizer;
use tokenizers::{Encoding, Tokenizer};

use super::encoder::{Config, Encoder};
use crate::kept::{self, Recent};

pub const CONFIG: &str = "config.json";
pub const WEIGHTS: &str = "model.safetensors";
pub const TOKENIZER: &str = "tokenizer.json";
pub const VOCABULARY: &str = "vocab.txt";
pub const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
/// All that is read from a model's folder.
pub const MODEL_FILES: [&str; 5] = [CONFIG, WEIGHTS, TOKENIZER, VOCABULARY, TOKENIZER_CONFIG];

/// Attention costs the square of a window, and these models were tuned on short texts.
const WINDOW_TOKENS: usize = 256;
/// How many tokens go through the model together.
const PACK_TOKENS: usize = 512;

pub struct Network {
    /// It changes when the files do.
    pub(crate) key: String,
    pub(super) config: Config,
    pub(super) encoder: Encoder,
    tokenizer: Tokenizer,
    /// The tokens before and after a sequence.
    ends: [u32; 2],
}

/// Some of a text's tokens, with as much of their context as fits.
struct Window {
    text: usize,
    ids: Vec<u32>,
    /// Among `ids`.
    own: Range<usize>,
}

impl Network {
    pub fn load(folder: &Path) -> Result<Arc<Self>> {
        static RECENT: Recent<Network> = Recent::new();
        let stamp = |name| fs::metadata(folder.join(name)).ok().map(|file| (file.len(), file.modified().ok()));
        if let Some(missing) = [CONFIG, WEIGHTS].into_iter().find(|name| stamp(*name).is_none()) {
            bail!("there is no {missing} in {}", folder.display());
        }
        let key = kept::key_of(&(folder.to_string_lossy(), MODEL_FILES.map(stamp)))?;
        RECENT.get(&key, || {
            let config = serde_json::from_slice(&fs::read(folder.join(CONFIG))?)
                .map_err(|error| Error::new(error).within(CONFIG))?;
            let encoder = Encoder::load(&config, &folder.join(WEIGHTS)).map_err(Error::new)?;
            let tokenizer =
                tokenizer_in(folder).map_err(|error| Error::new(error).within("its tokenizer can't be read"))?;
            let pair = |[first, last]: [&str; 2]| Some([tokenizer.token_to_id(first)?, tokenizer.token_to_id(last)?]);
            let ends = [["[CLS]", "[SEP]"], ["<s>", "</s>"]].into_iter().find_map(pair);
            let ends =
                ends.ok_or_else(|| Error::new("its tokenizer has no tokens for the start and the end of a text"))?;
            Ok(Self { key: key.clone(), config, encoder, tokenizer, ends })
        })
    }

    pub(super) fn tokenize(&self, texts: &[&str]) -> Result<Vec<Encoding>> {
        texts.par_iter().map(|text| self.tokenizer.encode(*text, false).map_err(Error::new)).collect()
    }

    /// For each text, what `read` makes of each window's states and of the range of its own tokens among them.
    pub(super) fn windows<T: Send>(
        &self,
        texts: &[Encoding],
        with_context: bool,
        read: impl Fn(&Tensor, Range<usize>) -> candle_core::Result<T> + Sync,
    ) -> Result<Vec<Vec<T>>> {
        let room = self.encoder.most_tokens().min(WINDOW_TOKENS) - 2;
        let margin = if with_context { room / 8 } else { 0 };
        let (mut packs, mut packed) = (Vec::<Vec<Window>>::new(), 0);
        for (text, ids) in texts.iter().map(Encoding::get_ids).enumerate() {
            let count = if ids.len() <= room { 1 } else { ids.len().div_ceil(room - 2 * margin) };
            for index in 0..count {
                let (start, end) = (ids.len() * index / count, ids.len() * (index + 1) / count);
                let seen = start.saturating_sub(margin)..(end + margin).min(ids.len());
                let own = start - seen.start + 1..end - seen.start + 1;
                let window = Window { text, ids: [&self.ends[..1], &ids[seen], &self.ends[1..]].concat(), own };
                packed += window.ids.len();
                match packs.last_mut().filter(|_| packed <= PACK_TOKENS) {
                    Some(pack) => pack.push(window),
                    None => {
                        packed = window.ids.len();
                        packs.push(vec![window]);
                    }
                }
            }
        }
        let run = |pack: &Vec<Window>| {
            let states = self.encoder.states(&pack.iter().map(|window| &*window.ids).collect::<Vec<_>>())?;
            pack.iter()
                .zip(&states)
                .map(|(window, states)| Ok((window.text, read(states, window.own.clone())?)))
                .collect()
        };
        let done: Vec<Vec<(usize, T)>> =
            packs.par_iter().map(run).collect::<candle_core::Result<_>>().map_err(Error::new)?;
        let mut by_text: Vec<Vec<T>> = texts.iter().map(|_| Vec::new()).collect();
        done.into_iter().flatten().for_each(|(text, value)| by_text[text].push(value));
        Ok(by_text)
    }

    /// The mean of each text's states, with length one.
    pub(crate) fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let sums = self.windows(&self.tokenize(texts)?, false, |states, _| states.sum(0)?.to_vec1::<f32>())?;
        let unit = |windows: Vec<Vec<f32>>| {
            let sum: Vec<f32> = (0..windows[0].len()).map(|at| windows.iter().map(|window| window[at]).sum()).collect();
            let length = sum.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
            sum.into_iter().map(|value| value / length).collect()
        };
        Ok(sums.into_iter().map(unit).collect())
    }
}

/// Older models have only a list of word pieces.
fn tokenizer_in(folder: &Path) -> tokenizers::Result<Tokenizer> {
    if folder.join(TOKENIZER).exists() {
        let mut tokenizer = Tokenizer::from_file(folder.join(TOKENIZER))?;
        tokenizer.with_truncation(None)?.with_padding(None);
        return Ok(tokenizer);
    }
    let settings: serde_json::Value =
        serde_json::from_slice(&fs::read(folder.join(TOKENIZER_CONFIG)).unwrap_or_default()).unwrap_or_default();
    let mut tokenizer = Tokenizer::new(WordPiece::from_file(&folder.join(VOCABULARY).to_string_lossy()).build()?);
    let normalizer = BertNormalizer::new(true, true, None, settings["do_lower_case"].as_bool().unwrap_or(true));
    tokenizer.with_normalizer(Some(normalizer))?.with_pre_tokenizer(Some(BertPreTokenizer));
    Ok(tokenizer)
}
