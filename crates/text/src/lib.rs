//! Finds the language, sentiment, topics, intent and entities of texts.

mod analyzer;
mod built_in;
mod entities;
mod intents;
mod kept;
mod keywords;
mod language;
mod pretrained;
mod progress;
mod sentiment;
#[cfg(test)]
mod tests;
mod words;

pub use analyzer::{Analyzer, KeywordMark, Reading, Topic, TopicFound};
pub use entities::{Entity, EntityRule, compile_pattern};
pub use intents::{Confusion, Example, IntentAccuracy, Teacher};
pub use pretrained::{MODEL_FILES, Network, Pretrained, hub};
pub use progress::{Loading, Watcher};
