//! Reads elements and attributes, with errors that say where in the file they are.

use std::fmt::Display;

use flowloom_model::{Error, Result, bail};
use roxmltree::{Document, Node, ParsingOptions};

/// The largest PMML file that is read.
pub const PMML_MAX_BYTES: usize = 256 << 20;
const MOST_NODES: u32 = 20_000_000;
pub const MOST_DEPTH: usize = 200;
/// These describe a model and never change its scores.
const DESCRIPTIVE: [&str; 7] =
    ["Extension", "Header", "MiningBuildTask", "ModelStats", "ModelExplanation", "ModelVerification", "Partition"];

pub fn document(xml: &str) -> Result<Document<'_>> {
    if xml.len() > PMML_MAX_BYTES {
        bail!("the PMML file is larger than {} MB", PMML_MAX_BYTES >> 20);
    }
    // Without a DTD there are no entities to expand.
    let options = ParsingOptions { allow_dtd: false, nodes_limit: MOST_NODES, ..ParsingOptions::default() };
    let document =
        Document::parse_with_options(xml, options).map_err(|error| Error::new(error).within("cannot read the XML"))?;
    let mut open = Vec::new();
    for node in document.descendants().filter(Node::is_element) {
        while open.pop_if(|last| Some(*last) != node.parent()).is_some() {}
        open.push(node);
        if open.len() > MOST_DEPTH {
            return Err(Element(node).error(format!("is nested more than {MOST_DEPTH} deep")));
        }
    }
    Ok(document)
}

#[derive(Clone, Copy)]
pub struct Element<'x>(pub Node<'x, 'x>);

impl<'x> Element<'x> {
    pub fn name(self) -> &'x str {
        self.0.tag_name().name()
    }

    pub fn text(self) -> &'x str {
        self.0.text().unwrap_or_default()
    }

    pub fn children(self) -> impl Iterator<Item = Element<'x>> {
        self.0.children().filter(Node::is_element).map(Element).filter(|child| !DESCRIPTIVE.contains(&child.name()))
    }

    pub fn all(self, name: &'static str) -> impl Iterator<Item = Element<'x>> {
        self.children().filter(move |child| child.name() == name)
    }

    /// The `name` elements within this one's `group`.
    pub fn within(self, group: &'static str, name: &'static str) -> impl Iterator<Item = Element<'x>> {
        self.all(group).flat_map(move |group| group.all(name))
    }

    pub fn child(self, name: &'static str) -> Result<Element<'x>> {
        self.all(name).next().ok_or_else(|| self.error(format!("has no {name}")))
    }

    /// Refuses any child that is in none of the lists.
    pub fn allow(self, lists: &[&[&str]]) -> Result<()> {
        let unknown = self.children().find(|child| !lists.iter().any(|names| names.contains(&child.name())));
        unknown.map_or(Ok(()), |child| Err(child.unsupported()))
    }

    pub fn get(self, attribute: &str) -> Option<&'x str> {
        self.0.attribute(attribute)
    }

    pub fn need(self, attribute: &str) -> Result<&'x str> {
        self.get(attribute).ok_or_else(|| self.error(format!("has no {attribute}")))
    }

    pub fn number(self, attribute: &str) -> Result<Option<f64>> {
        self.get(attribute).map(|_| self.need_number(attribute)).transpose()
    }

    pub fn need_number(self, attribute: &str) -> Result<f64> {
        let text = self.need(attribute)?;
        let number = text.trim().parse().ok().filter(|number: &f64| !number.is_nan());
        number.ok_or_else(|| self.error(format!("has {attribute}=\"{text}\", which is not a number")))
    }

    /// The meaning of an attribute's value. The first choice is the default.
    pub fn choice<T: Copy>(self, attribute: &str, choices: &[(&str, T)]) -> Result<T> {
        let given = self.get(attribute).map_or(choices[0].0, standard_name);
        let chosen = choices.iter().find(|(name, _)| *name == given);
        chosen.map(|&(_, meaning)| meaning).ok_or_else(|| self.unsupported_value(attribute))
    }

    pub fn error(self, problem: impl Display) -> Error {
        let line = self.0.document().text_pos_at(self.0.range().start).row;
        Error::new(format!("the {} on line {line} {problem}", self.name()))
    }

    pub fn unsupported(self) -> Error {
        self.error("is not supported")
    }

    pub fn unsupported_value(self, attribute: &str) -> Error {
        self.error(format!("has {attribute}=\"{}\", which is not supported", self.get(attribute).unwrap_or_default()))
    }
}

/// Exporters put `x-` before a name that the standard took up later.
pub fn standard_name(name: &str) -> &str {
    name.strip_prefix("x-").unwrap_or(name)
}

/// The items of an `Array`: separated by white space, and in quotes if they hold any.
pub fn array_items(array: Element) -> Vec<String> {
    let mut items = Vec::new();
    let mut characters = array.text().chars().peekable();
    while let Some(first) = characters.find(|next| !next.is_whitespace()) {
        let quoted = first == '"';
        let mut item = String::from_iter((!quoted).then_some(first));
        while let Some(next) =
            characters.next().filter(|&next| if quoted { next != '"' } else { !next.is_whitespace() })
        {
            item.push(characters.next_if(|&after| next == '\\' && after == '"').unwrap_or(next));
        }
        items.push(item);
    }
    items
}
