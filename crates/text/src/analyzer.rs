//! All that one analyzer finds in a text.

use std::ops::Range;
use std::sync::Arc;

use flowloom_model::Result;
use rayon::prelude::*;
use serde::Serialize;

use crate::entities::{Entities, Entity, EntityRule};
use crate::intents::{Intents, Teacher};
use crate::keywords::Keywords;
use crate::pretrained::Pretrained;
use crate::sentiment::NEUTRAL_WITHIN;
use crate::words::{Characters, Words};
use crate::{language, sentiment};

/// A model without a neutral class takes sides on plain facts. Where no word carries a feeling, it must be this sure.
const SURE_WITHOUT_WORDS: f64 = 0.995;

pub struct Topic {
    pub name: String,
    pub should: Vec<String>,
    pub must: Vec<String>,
    pub not: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, ts_rs::TS)]
pub struct TopicFound {
    pub name: String,
    pub confidence: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, ts_rs::TS)]
pub struct Reading {
    pub language: Option<&'static str>,
    pub sentiment: &'static str,
    pub sentiment_score: f64,
    pub topics: Vec<TopicFound>,
    pub intent: Option<String>,
    pub intent_confidence: Option<f64>,
    pub entities: Vec<Entity>,
}

/// A topic's keyword in a text. Its place is in characters.
#[derive(Debug, Clone, PartialEq, Serialize, ts_rs::TS)]
pub struct KeywordMark {
    pub topic: String,
    pub rules_out: bool,
    pub start: usize,
    pub end: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Should,
    Must,
    Not,
}

/// What pretrained models say of one text.
#[derive(Default)]
pub(crate) struct Opinion {
    pub sentiment: Option<f64>,
    pub knows_neutral: bool,
    pub embedding: Vec<f32>,
    pub names: Vec<(&'static str, Range<usize>)>,
}

pub struct Analyzer {
    topics: Vec<Topic>,
    /// Tagged with the topic, the list and the place in that list.
    keywords: Keywords<(usize, Role, usize)>,
    entities: Entities,
    intents: Option<Arc<Intents>>,
    pretrained: Option<Pretrained>,
}

impl Analyzer {
    pub fn new(topics: Vec<Topic>, entities: Vec<EntityRule>) -> Self {
        let mut tagged = Vec::new();
        for (index, topic) in topics.iter().enumerate() {
            for (role, list) in [(Role::Should, &topic.should), (Role::Must, &topic.must), (Role::Not, &topic.not)] {
                tagged.extend(list.iter().enumerate().map(|(place, keyword)| (&**keyword, (index, role, place))));
            }
        }
        Self {
            keywords: Keywords::new(tagged),
            topics,
            entities: Entities::new(entities),
            intents: None,
            pretrained: None,
        }
    }

    pub fn with_models(self, pretrained: Option<Pretrained>, teacher: Option<&Teacher<'_>>) -> Result<Self> {
        Ok(Self { intents: teacher.map(Teacher::intents).transpose()?, pretrained, ..self })
    }

    /// One reading for each text, on all cores.
    pub fn read(&self, texts: &[&str]) -> Result<Vec<Reading>> {
        let Some(pretrained) = &self.pretrained else {
            return Ok(texts
                .par_iter()
                .with_min_len(256)
                .map(|text| self.read_one(text, Opinion::default()))
                .collect());
        };
        let opinions =
            pretrained.opinions(texts, self.intents.as_ref().and_then(|intents| intents.embedder.as_deref()))?;
        Ok(texts.iter().zip(opinions).map(|(text, opinion)| self.read_one(text, opinion)).collect())
    }

    /// In the order of their starts.
    pub fn keyword_marks(&self, text: &str) -> Vec<KeywordMark> {
        let mut characters = Characters::of(text);
        let mark = |((topic, role, _), bytes): ((usize, Role, usize), Range<usize>)| {
            let Range { start, end } = characters.span(&bytes);
            KeywordMark { topic: self.topics[topic].name.clone(), rules_out: role == Role::Not, start, end }
        };
        self.keywords.find(&Words::of(text)).into_iter().map(mark).collect()
    }

    fn read_one(&self, text: &str, opinion: Opinion) -> Reading {
        let words = Words::of(text);
        let language = language::detect(&words);
        // Other languages have words that look like English ones, such as the German "die".
        let is_foreign =
            language.is_some_and(|code| code != language::ENGLISH) && words.iter().count() >= language::ENOUGH_WORDS;
        let by_words = if is_foreign { 0.0 } else { sentiment::score(&words) };
        let sentiment_score = rounded(match opinion.sentiment {
            Some(score) if by_words == 0.0 && !opinion.knows_neutral && score.abs() < SURE_WITHOUT_WORDS => {
                score * NEUTRAL_WITHIN * 0.9
            }
            Some(score) => score,
            None => by_words,
        });
        let sentiment = match sentiment_score {
            NEUTRAL_WITHIN.. => "positive",
            score if score <= -NEUTRAL_WITHIN => "negative",
            _ => "neutral",
        };
        let intent = self
            .intents
            .as_ref()
            .filter(|_| !words.tokens.is_empty())
            .map(|intents| intents.model.predict(&words, &opinion.embedding));
        Reading {
            language,
            sentiment,
            sentiment_score,
            topics: self.topics_in(&words),
            intent: intent.map(|(label, _)| label.into()),
            intent_confidence: intent.map(|(_, confidence)| rounded(confidence)),
            entities: self.entities.find(&words, opinion.names),
        }
    }

    /// Each different keyword that is found halves the doubt, which starts at a half.
    fn topics_in(&self, words: &Words<'_>) -> Vec<TopicFound> {
        let mut hits: Vec<_> = self.keywords.find(words).into_iter().map(|(tag, _)| tag).collect();
        hits.sort_unstable();
        hits.dedup();
        let found = |(index, topic): (usize, &Topic)| {
            let count = |role| hits.iter().filter(|hit| (hit.0, hit.1) == (index, role)).count();
            let (should, must) = (count(Role::Should), count(Role::Must));
            let applies = (should > 0 || topic.should.is_empty()) && must == topic.must.len() && count(Role::Not) == 0;
            applies.then(|| TopicFound {
                name: topic.name.clone(),
                confidence: rounded(1.0 - 0.5_f64.powf((1 + should + must) as f64)),
            })
        };
        self.topics.iter().enumerate().filter_map(found).collect()
    }
}

/// Adding zero turns -0 into 0.
fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4 + 0.0
}
