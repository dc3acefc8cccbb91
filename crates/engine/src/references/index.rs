//! What checking a whole catalog has noted, by name.

use std::collections::HashMap;
use std::sync::Arc;

use flowloom_model::notes::{self, Match, Note, Origin, Place, Role, Spot};
use flowloom_model::{Catalog, Diagnostic, Rule};

use super::text::{Finder, Slot};
use crate::Checker;

pub struct Index<'a> {
    pub catalog: &'a Catalog,
    /// Its schemas have the origins that the notes have.
    pub checker: Checker<'a>,
    pub notes: Vec<Note>,
    pub diagnostics: Vec<Diagnostic>,
    pub finder: Finder,
}

/// What a name stands for.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Thing {
    Property(Origin),
    /// A rule in all its rulesets, by its class.
    Rule(Option<String>),
}

impl Thing {
    pub fn of(rule: &Rule) -> Self {
        Self::Rule(rule.class().map(Into::into))
    }
}

pub struct Mention<'i> {
    pub spot: &'i Spot,
    /// There is none where the name is implied and not written.
    pub slot: Option<Slot>,
    pub thing: Option<Thing>,
    pub role: Role,
}

pub struct Link {
    pub place: Place,
    pub pair: [Thing; 2],
    pub how: Match,
}

/// All that has one name: the properties, or the rules of one type.
pub struct Namesakes<'i> {
    pub name: String,
    pub rule_type: Option<String>,
    pub mentions: Vec<Mention<'i>>,
    pub links: Vec<Link>,
    /// The index of the mention that declares or adds each thing. What has none is built in.
    definitions: HashMap<Thing, usize>,
}

impl<'a> Index<'a> {
    pub fn of(catalog: &'a Catalog) -> Self {
        let (checker, mut diagnostics) = (Checker::new(catalog), Vec::new());
        let check = |rule| checker.check(rule).diagnostics;
        let notes = notes::listen(|| diagnostics.extend(catalog.rules().iter().flat_map(check)));
        Self { catalog, checker, notes, diagnostics, finder: Finder::default() }
    }

    pub fn namesakes(&self, rule_type: Option<&str>, wanted: &str) -> Namesakes<'_> {
        let mut families =
            rule_type.into_iter().flat_map(|it| self.catalog.namesakes(it, wanted)).map(|it| Thing::of(it));
        // Where an error hides the record's class, the name can still mean nothing but the only rule that has it.
        let only = families.next().filter(|first| families.all(|other| other == *first));
        let (mut mentions, mut links) = (Vec::new(), Vec::new());
        for note in &self.notes {
            let (spot, thing, role) = match note {
                Note::Property { spot, name, origin, role } if rule_type.is_none() && **name == *wanted => {
                    (spot, origin.clone().map(Thing::Property), *role)
                }
                Note::Rule { spot, rule_type: own, name, found } if rule_type == Some(own) && name == wanted => {
                    let declares = spot.field == "name" && spot.place.shape.is_none();
                    let thing = found.as_deref().map(Thing::of).or_else(|| only.clone());
                    (spot, thing, if declares { Role::Declares } else { Role::Reads })
                }
                Note::Matched { place, pair, how } if rule_type.is_none() && *pair[0].0 == *wanted => {
                    links.push(Link { place: place.clone(), pair: pair.clone().map(Thing::Property), how: *how });
                    continue;
                }
                _ => continue,
            };
            if is_editable(&spot.place.rule) {
                mentions.push(Mention { spot, slot: self.finder.locate(spot), thing, role });
            }
        }
        let mut definitions = HashMap::new();
        for (index, mention) in mentions.iter().enumerate().filter(|(_, it)| it.role <= Role::Adds && it.slot.is_some())
        {
            let Some(thing) = &mention.thing else { continue };
            let known = definitions.entry(thing.clone()).or_insert(index);
            // A class may declare again what it inherits. The shortest lineage is that of the first to declare it.
            let depth = |index: usize| self.catalog.lineage(mentions[index].spot.place.rule.name()).len();
            if mention.role == Role::Declares && depth(index) < depth(*known) {
                *known = index;
            }
        }
        Namesakes { name: wanted.into(), rule_type: rule_type.map(Into::into), mentions, links, definitions }
    }
}

pub fn is_editable(rule: &Arc<Rule>) -> bool {
    !rule.is_built_in() && !rule.is_managed()
}

impl Namesakes<'_> {
    pub fn definition(&self, thing: &Thing) -> Option<&Mention<'_>> {
        self.definitions.get(thing).map(|index| &self.mentions[*index])
    }

    pub fn is_declared(&self, thing: &Thing) -> bool {
        self.definition(thing).is_some_and(|mention| mention.role == Role::Declares)
    }

    pub fn describe(&self, thing: &Thing) -> String {
        let name = &self.name;
        match (thing, self.definition(thing)) {
            (Thing::Rule(class), _) => {
                let noun = self.rule_type.as_deref().unwrap_or_default().replace('_', " ");
                let noun = if noun == "when" { "when rule".into() } else { noun };
                format!("the {noun} {name}{}", class.as_ref().map(|class| format!(" of {class}")).unwrap_or_default())
            }
            (_, Some(mention)) if mention.role == Role::Declares => {
                format!("the property {name} of {}", mention.spot.place.rule.name())
            }
            (_, Some(mention)) => format!("the property {name} that {} adds", title(&mention.spot.place)),
            (_, None) => format!("the built-in property {name}"),
        }
    }
}

pub fn title(place: &Place) -> String {
    place.shape.as_ref().map_or_else(|| place.rule.name().into(), |shape| format!("{} › {shape}", place.rule.name()))
}
