//! Word and character n-grams, weighted by TF-IDF.

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::words::Words;

/// Pairs of a feature's number and its value.
pub type Row = Vec<(u32, f32)>;

/// The hashes of a text's word n-grams and of its character n-grams, each with its count.
pub struct Grams([Vec<(u64, u32)>; 2]);

/// FNV-1a, which is the same in every process and can be extended by a character.
fn extend(hash: u64, c: char) -> u64 {
    (hash ^ u64::from(c)).wrapping_mul(0x0100_0000_01b3)
}

impl Grams {
    pub fn of(words: &Words<'_>) -> Self {
        const WORD: u64 = 0xcbf2_9ce4_8422_2325;
        const PART: u64 = !WORD;
        let (mut whole, mut parts, mut padded, mut before) = (Vec::new(), Vec::new(), Vec::new(), None);
        for (index, token) in words.tokens.iter().enumerate() {
            let word = words.folded(index);
            if token.is_word {
                let own = word.chars().fold(WORD, extend);
                whole.push(own);
                whole.extend(before.replace(own).map(|before| word.chars().fold(extend(before, ' '), extend)));
            }
            padded.clear();
            padded.extend([' '].into_iter().chain(word.chars()).chain([' ']));
            for start in 0..padded.len() {
                let mut hash = extend(PART, padded[start]);
                for c in padded[start + 1..].iter().take(4) {
                    hash = extend(hash, *c);
                    parts.push(hash);
                }
            }
        }
        Self([whole, parts].map(|mut hashes| {
            hashes.sort_unstable();
            hashes.chunk_by(u64::eq).map(|same| (same[0], same.len() as u32)).collect()
        }))
    }
}

/// Each known n-gram's number and inverse document frequency.
#[derive(Serialize, Deserialize)]
pub struct Vocabulary(HashMap<u64, (u32, f32)>);

impl Vocabulary {
    /// It keeps the `most` n-grams that are in the most texts.
    pub fn of(texts: &[Grams], most: usize) -> Self {
        let mut counts: HashMap<u64, u32> = HashMap::default();
        texts
            .iter()
            .flat_map(|grams| grams.0.iter().flatten())
            .for_each(|(hash, _)| *counts.entry(*hash).or_default() += 1);
        let mut ranked: Vec<_> = counts.into_iter().collect();
        ranked.par_sort_unstable_by_key(|(hash, count)| (std::cmp::Reverse(*count), *hash));
        let rarity = |count: u32| ((1 + texts.len()) as f32 / (1 + count) as f32).ln() + 1.0;
        Self(
            ranked
                .into_iter()
                .take(most)
                .zip(0..)
                .map(|((hash, count), number)| (hash, (number, rarity(count))))
                .collect(),
        )
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn is_sound(&self) -> bool {
        self.0.values().all(|(number, _)| (*number as usize) < self.size())
    }

    /// Each of the two kinds of n-grams has length one.
    pub fn row(&self, grams: &Grams) -> Row {
        let mut row = Row::with_capacity(grams.0.iter().map(Vec::len).sum());
        for kind in &grams.0 {
            let first = row.len();
            row.extend(kind.iter().filter_map(|(hash, count)| {
                self.0.get(hash).map(|(number, rarity)| (*number, (1.0 + (*count as f32).ln()) * rarity))
            }));
            let length = row[first..].iter().map(|(_, value)| value * value).sum::<f32>().sqrt();
            row[first..].iter_mut().for_each(|(_, value)| *value /= length);
        }
        row
    }
}
