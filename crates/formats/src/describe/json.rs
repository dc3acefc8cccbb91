//! Describes JSON records, with their pages and lists.

use flowloom_model::data_set::FileFormat;
use flowloom_model::{Field, Result, Schema, Type, bail};
use flowloom_records::json_read;
use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::decide::{self, Evidence};
use super::profile::{Candidates, Profile};
use super::{Findings, MAX_DEPTH, Unread};
use crate::csv::MAX_COLUMNS;
use crate::input::Input;
use crate::json::JsonChunks;

/// What one key has held. The first kind of value decides.
#[derive(Default)]
enum Node {
    #[default]
    Unseen,
    /// An index among the profiles.
    Scalar(usize),
    Page(IndexMap<String, Node>),
    List(Box<Node>),
}

struct Walk<'a> {
    candidates: &'a Candidates,
    profiles: Vec<Profile>,
    keys: usize,
    /// A key that holds values of two kinds, such as a text and a list.
    clash: Option<String>,
}

impl Walk<'_> {
    fn value(&mut self, node: &mut Node, name: &str, json: &str, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            bail!("{name} is nested deeper than the limit of {MAX_DEPTH} levels");
        }
        match (&mut *node, json.as_bytes()[0]) {
            (_, b'n') => {}
            (Node::Unseen, first) => {
                *node = match first {
                    b'{' => Node::Page(IndexMap::new()),
                    b'[' => Node::List(Box::default()),
                    _ => {
                        self.profiles.push(Profile::new(name, self.candidates));
                        Node::Scalar(self.profiles.len() - 1)
                    }
                };
                self.value(node, name, json, depth)?;
            }
            (Node::Page(known), b'{') => self.members(known, serde_json::from_str(json)?, depth)?,
            (Node::List(item), b'[') => {
                for value in serde_json::from_str::<Vec<&RawValue>>(json)? {
                    self.value(item, name, value.get(), depth + 1)?;
                }
            }
            (Node::Scalar(index), b'"') => {
                self.profiles[*index].observe(&json_read::string(json).unwrap_or_default(), false, self.candidates)
            }
            (Node::Scalar(index), first) if !b"{[".contains(&first) => {
                self.profiles[*index].observe(json, true, self.candidates)
            }
            _ => self.clash = Some(name.to_owned()),
        }
        Ok(())
    }

    fn members(
        &mut self,
        known: &mut IndexMap<String, Node>,
        members: IndexMap<String, &RawValue>,
        depth: usize,
    ) -> Result<()> {
        for (key, value) in &members {
            // As in reading, letter case and spaces count only where one record has both spellings.
            let is_respelled =
                |other: &String| other.to_lowercase() == key.trim().to_lowercase() && !members.contains_key(other);
            let index = known.get_index_of(key).or_else(|| known.keys().position(is_respelled)).unwrap_or_else(|| {
                self.keys += 1;
                let entry = known.entry(key.trim().to_owned());
                let index = entry.index();
                entry.or_default();
                index
            });
            if known.len() > MAX_COLUMNS / 10 || self.keys > MAX_COLUMNS && index + 1 == known.len() {
                bail!("it has more than the limit of {} keys in one object, or {MAX_COLUMNS} in all", MAX_COLUMNS / 10);
            }
            self.value(&mut known[index], key, value.get(), depth + 1)?;
        }
        Ok(())
    }
}

fn fields_of(members: IndexMap<String, Node>, types: &[Type], findings: &mut Findings) -> Vec<Field> {
    if members.contains_key("") {
        findings.note("A key without a name can't be a property, so it is not read.".into());
    }
    members
        .into_iter()
        .filter(|(key, _)| !key.is_empty())
        .map(|(key, node)| Field::new(key, type_of(node, types, findings)))
        .collect()
}

fn type_of(node: Node, types: &[Type], findings: &mut Findings) -> Type {
    match node {
        Node::Unseen => Type::Text,
        Node::Scalar(index) => types[index].clone(),
        Node::Page(members) => Type::Page(Schema::new(None, fields_of(members, types, findings))),
        Node::List(item) => Type::list_of(type_of(*item, types, findings)),
    }
}

pub fn fields(input: Input, findings: &mut Findings, mut format: FileFormat) -> Result<Vec<Field>> {
    let by_content = JsonChunks::open(input, format, &findings.settings)?.likely_format()?;
    if let Some(other) = by_content.filter(|other| *other != format && findings.settings.format.is_none()) {
        (format, findings.settings.format) = (other, Some(other));
    }
    let candidates = Candidates::new(&findings.settings)?;
    let mut chunks = JsonChunks::open(input, format, &findings.settings)?;
    let mut walk = Walk { candidates: &candidates, profiles: Vec::new(), keys: 0, clash: None };
    let (mut known, mut unread, mut records) = (IndexMap::new(), Unread::default(), 0);
    while let Some(chunk) = chunks.next(usize::MAX)? {
        records += chunk.cut.rows();
        for record in &chunk.cut.records {
            match chunk.check.text(&chunk.bytes[record.range.clone()]).map(|json| (json, serde_json::from_str(json))) {
                Some((_, Ok(members))) => walk
                    .members(&mut known, members, 0)
                    .map_err(|error| error.within(format!("line {}", record.line)))?,
                Some((json, Err(error))) => unread.add(record.line, &json_read::not_an_object(json, &error)),
                None => unread.add(record.line, &chunk.check.complaint()),
            }
            if let Some(key) = walk.clash.take() {
                unread.add(record.line, &format!("{key} holds another kind of value here than in earlier records"));
            }
        }
    }
    unread.report(findings);
    let holds_records = |node: &Node| matches!(node, Node::List(item) if matches!(**item, Node::Page(_)));
    if let Some((key, _)) = known.iter().find(|(_, node)| records == 1 && holds_records(node)) {
        findings.note(format!("The file is one record. A Convert shape can make a record of each item in {key}."));
    }
    let types = decide::types(&walk.profiles, &candidates, Evidence::Typed, findings);
    Ok(fields_of(known, &types, findings))
}
