//! Sentiment and names from pretrained models.

mod encoder;
pub mod hub;
mod network;

use std::ops::Range;
use std::sync::Arc;

use flowloom_model::{Result, bail};
use tokenizers::Encoding;

pub use self::network::{MODEL_FILES, Network};
use crate::analyzer::Opinion;

pub struct Pretrained {
    sentiment: Arc<Network>,
    /// What each of its classes stands for, from -1 to 1.
    polarities: Vec<f64>,
    entities: Arc<Network>,
    /// For each of its classes: the kind of name, and whether it begins one.
    tags: Vec<Option<(&'static str, bool)>>,
}

impl Pretrained {
    pub fn new(sentiment: Arc<Network>, entities: Arc<Network>) -> Result<Self> {
        let classes = labels(&sentiment, "ForSequenceClassification");
        if classes.len() < 2 {
            bail!("the sentiment model is not one that classifies whole texts");
        }
        // Classes without telling names, such as stars, run from the worst to the best.
        let polarity = |(index, label): (usize, &String)| match label.get(..3) {
            Some("NEG") => -1.0,
            Some("NEU") => 0.0,
            Some("POS") => 1.0,
            _ => 2.0 * index as f64 / (classes.len() - 1) as f64 - 1.0,
        };
        let tags: Vec<_> = labels(&entities, "ForTokenClassification").iter().map(|label| tag(label)).collect();
        if tags.iter().all(Option::is_none) {
            bail!("the entity model is not one that tags people, organisations or locations");
        }
        Ok(Self { polarities: classes.iter().enumerate().map(polarity).collect(), sentiment, entities, tags })
    }

    pub(crate) fn opinions(&self, texts: &[&str], embedder: Option<&Network>) -> Result<Vec<Opinion>> {
        let scores = self.sentiment.windows(&self.sentiment.tokenize(texts)?, false, |states, own| {
            let chances = self.sentiment.encoder.classify_whole(states)?;
            let score: f64 =
                chances.iter().zip(&self.polarities).map(|(chance, polarity)| f64::from(*chance) * polarity).sum();
            Ok(if own.is_empty() { 0.0 } else { score })
        })?;
        let encodings = self.entities.tokenize(texts)?;
        let classes = self.entities.windows(&encodings, true, |states, own| {
            let likeliest = |chances: &Vec<f32>| (0..chances.len()).max_by(|a, b| chances[*a].total_cmp(&chances[*b]));
            Ok(self.entities.encoder.classify(states)?[own].iter().filter_map(likeliest).collect::<Vec<_>>())
        })?;
        let mut embeddings = embedder.map(|network| network.embed(texts)).transpose()?.unwrap_or_default().into_iter();
        let opinion = |index: usize| Opinion {
            sentiment: Some(scores[index].iter().sum::<f64>() / scores[index].len() as f64),
            knows_neutral: self.polarities.contains(&0.0),
            embedding: embeddings.next().unwrap_or_default(),
            names: self.names(texts[index], &encodings[index], &classes[index].concat()),
        };
        Ok((0..texts.len()).map(opinion).collect())
    }

    /// A word has the tag of its first token.
    fn names(&self, text: &str, encoding: &Encoding, classes: &[usize]) -> Vec<(&'static str, Range<usize>)> {
        let (mut names, mut is_open) = (Vec::<(&str, Range<usize>)>::new(), false);
        let words = encoding.get_word_ids();
        for (index, (class, &(start, end))) in classes.iter().zip(encoding.get_offsets()).enumerate() {
            let (tag, in_word) =
                (self.tags.get(*class).copied().flatten(), index > 0 && words[index] == words[index - 1]);
            match names.last_mut().filter(|(kind, _)| is_open && (in_word || tag == Some((*kind, false)))) {
                Some((_, bytes)) => bytes.end = end,
                None if in_word => {}
                None => {
                    is_open = tag.is_some();
                    names.extend(tag.map(|(kind, _)| (kind, start..end)));
                }
            }
        }
        // Some tokenizers count the space before a word as a part of it.
        let trimmed = |(kind, bytes): (&'static str, Range<usize>)| {
            let name = text.get(bytes.clone())?.trim_start();
            name.contains(char::is_alphanumeric).then(|| (kind, bytes.end - name.len()..bytes.end))
        };
        names.into_iter().filter_map(trimmed).collect()
    }
}

/// The names of a model's classes in capitals, or none if it was made for another task.
fn labels(network: &Network, task: &str) -> Vec<String> {
    let config = &network.config;
    if !config.architectures.iter().all(|name| name.ends_with(task)) {
        return Vec::new();
    }
    let name = |index: usize| config.id2label.get(&index.to_string()).map(|label| label.to_uppercase());
    // A model with two classes may leave them unnamed.
    (0..config.id2label.len().max(2)).map(|index| name(index).unwrap_or_default()).collect()
}

fn tag(label: &str) -> Option<(&'static str, bool)> {
    let (place, kind) = label.split_once('-').unwrap_or(("I", label));
    let kind = match kind.get(..3)? {
        "PER" if !kind.starts_with("PERC") => "Person",
        "ORG" => "Organisation",
        "LOC" | "GPE" => "Location",
        _ => return None,
    };
    Some((kind, matches!(place, "B" | "S")))
}
