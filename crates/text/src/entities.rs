//! Declared entities, and the choice among those that overlap.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use flowloom_model::{Error, Result};
use regex::Regex;
use serde::Serialize;

use crate::built_in;
use crate::keywords::Keywords;
use crate::words::{Characters, Words};

pub struct EntityRule {
    pub name: String,
    pub pattern: Option<Regex>,
    pub keywords: Vec<String>,
}

/// Its place is in characters from 0, and `end` is exclusive.
#[derive(Debug, Clone, PartialEq, Serialize, ts_rs::TS)]
pub struct Entity {
    pub kind: String,
    pub value: String,
    pub start: usize,
    pub end: usize,
}

pub fn compile_pattern(pattern: &str) -> Result<Regex> {
    // The last line names the fault, and those before it draw the pattern.
    let reason = |error: regex::Error| {
        Error::new(error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: "))
    };
    Regex::new(pattern).map_err(reason)
}

pub(crate) struct Entities {
    rules: Vec<EntityRule>,
    keywords: Keywords<usize>,
}

impl Entities {
    pub fn new(rules: Vec<EntityRule>) -> Self {
        let tagged =
            rules.iter().enumerate().flat_map(|(index, rule)| rule.keywords.iter().map(move |word| (&**word, index)));
        Self { keywords: Keywords::new(tagged), rules }
    }

    /// By position. Of those that overlap a declared one wins, then the longest, then the first.
    pub fn find(&self, words: &Words<'_>, named: Vec<(&'static str, Range<usize>)>) -> Vec<Entity> {
        let (text, mut declared) = (words.text, self.keywords.find(words));
        for (index, rule) in self.rules.iter().enumerate() {
            let matches = rule.pattern.iter().flat_map(|pattern| pattern.find_iter(text));
            declared.extend(matches.filter(|found| !found.is_empty()).map(|found| (index, found.range())));
        }
        let declared = declared.into_iter().map(|(index, bytes)| (Some(index), &*self.rules[index].name, bytes));
        let others = built_in::find(text).into_iter().chain(named).map(|(kind, bytes)| (None, kind, bytes));
        let mut all: Vec<_> = declared.chain(others).collect();
        all.sort_by_cached_key(|(rule, _, bytes)| {
            (rule.is_none(), Reverse(text[bytes.clone()].chars().count()), bytes.start, *rule)
        });
        let mut kept: BTreeMap<usize, (&str, Range<usize>)> = BTreeMap::new();
        for (_, kind, bytes) in all {
            if kept.range(..bytes.end).next_back().is_none_or(|(_, (_, before))| before.end <= bytes.start) {
                kept.insert(bytes.start, (kind, bytes));
            }
        }
        let mut characters = Characters::of(text);
        let entity = |(kind, bytes): (&str, Range<usize>)| {
            let Range { start, end } = characters.span(&bytes);
            Entity { kind: kind.into(), value: text[bytes].into(), start, end }
        };
        kept.into_values().map(entity).collect()
    }
}
