//! How far a name reaches: the things that are one with the subject, and the places that mention them.

use std::collections::{BTreeMap, HashMap, HashSet};

use flowloom_model::notes::{Match, Note, Origin, Place, Role};
use flowloom_model::text::{counted, times_named};
use flowloom_model::types::property_reference;
use flowloom_model::{JsonObject, Result, Schema, Type, bail};

use super::index::{Index, Link, Mention, Namesakes, Thing, is_editable};
use super::text::{self, Holder, Slot, Spots};
use super::{Concern, ConcernKind, Subject, Use, UseKind, subject};

pub struct Reach<'i> {
    pub index: &'i Index<'i>,
    pub namesakes: Namesakes<'i>,
    pub things: HashSet<Thing>,
    /// The thing to call it by: the one that a class declares, if any.
    pub first: Thing,
}

impl<'i> Reach<'i> {
    /// `with_matches` takes in all that is matched with it by name, too.
    pub fn of(index: &'i Index<'i>, subject: &Subject, with_matches: bool) -> Result<Self> {
        let (meant, namesakes) = subject::resolve(index, subject)?;
        let mut reach = Self { index, namesakes, things: HashSet::from([meant[0].clone()]), first: meant[0].clone() };
        reach.spread(false);
        if let Some(other) = meant.iter().find(|other| !reach.things.contains(other)) {
            bail!(
                "this may mean {} or {}; name a shape that has it",
                reach.describe(),
                reach.namesakes.describe(other)
            );
        }
        if with_matches {
            reach.spread(true);
        }
        Ok(reach)
    }

    /// One text that means several things makes them one, and so do paths that meet. Without `with_matches` that
    /// stops at a second class, whose property is its own.
    pub fn spread(&mut self, with_matches: bool) {
        let mut neighbours: HashMap<&Thing, Vec<(&Thing, Match)>> = HashMap::new();
        let shared =
            sharing(&self.namesakes).into_iter().map(|(first, other)| (first, other.thing.as_ref(), Match::United));
        let linked = self.namesakes.links.iter().map(|link| (&link.pair[0], Some(&link.pair[1]), link.how));
        for (a, b, how) in shared.chain(linked).filter_map(|(a, b, how)| Some((a, b?, how))) {
            neighbours.entry(a).or_default().push((b, how));
            neighbours.entry(b).or_default().push((a, how));
        }
        let is_own = |thing: &&Thing| self.namesakes.definition(thing).is_some();
        let mut waiting: Vec<Thing> = self.things.iter().filter(is_own).cloned().collect();
        while let Some(thing) = waiting.pop() {
            for (other, how) in neighbours.get(&thing).into_iter().flatten().filter(|(other, _)| is_own(other)) {
                let (is_declared, has_class) =
                    (self.namesakes.is_declared(other), self.namesakes.is_declared(&self.first));
                let is_one = *how == Match::Versions || (*how == Match::United && !(is_declared && has_class));
                if (is_one || with_matches) && self.things.insert((*other).clone()) {
                    waiting.push((*other).clone());
                    if is_declared && !has_class && !with_matches {
                        self.first = (*other).clone();
                    }
                }
            }
        }
    }

    pub fn name(&self) -> &str {
        &self.namesakes.name
    }

    pub fn describe(&self) -> String {
        self.namesakes.describe(&self.first)
    }

    pub fn has(&self, origin: &Origin) -> bool {
        *origin.0 == *self.name() && self.things.contains(&Thing::Property(origin.clone()))
    }

    /// Whether the schema has it, at any depth.
    pub fn is_in(&self, schema: &Schema) -> bool {
        self.is_own(schema) || schema.fields.iter().filter_map(|field| field.ty.pages()).any(|page| self.is_in(page))
    }

    /// Whether the record itself has it, and not only a page in it.
    pub fn is_own(&self, schema: &Schema) -> bool {
        schema.field(self.name()).is_some_and(|field| self.has(&Origin(field.name.clone())))
    }

    pub fn covers(&self, mention: &Mention<'_>) -> bool {
        mention.thing.as_ref().is_some_and(|thing| self.things.contains(thing))
    }

    pub fn mentions(&self) -> impl Iterator<Item = &Mention<'i>> {
        self.namesakes.mentions.iter().filter(|mention| self.covers(mention))
    }

    /// The texts that mention it, each with its first mention.
    pub fn texts(&self) -> BTreeMap<&Holder, (&Mention<'i>, Spots<'i>)> {
        let mut texts: BTreeMap<&Holder, (&Mention<'i>, Spots<'i>)> = BTreeMap::new();
        for (mention, slot) in self.mentions().filter_map(|mention| Some((mention, mention.slot.as_ref()?))) {
            let (first, spots) = texts.entry(&slot.holder).or_insert_with(|| (mention, Spots::new()));
            // A rule without a class seems to add what it only sets where it is used.
            if (first.role, mention.role) == (Role::Adds, Role::Sets) {
                *first = mention;
            }
            spots.insert(slot.start, mention.spot);
        }
        texts
    }

    /// A mention of something else in a slot that also means it.
    pub fn ambiguity(&self) -> Option<&Mention<'i>> {
        let own: HashSet<&Slot> = self.mentions().filter_map(|mention| mention.slot.as_ref()).collect();
        let mut others = self.namesakes.mentions.iter().filter(|it| it.thing.is_some() && !self.covers(it));
        others.find(|other| other.slot.as_ref().is_some_and(|slot| own.contains(slot)))
    }

    /// The matches by name between it and something else.
    pub fn broken_links(&self) -> impl Iterator<Item = &Link> {
        self.namesakes
            .links
            .iter()
            .filter(|link| self.things.contains(&link.pair[0]) != self.things.contains(&link.pair[1]))
    }

    pub fn far_end(&self, link: &Link) -> String {
        self.namesakes.describe(&link.pair[usize::from(self.things.contains(&link.pair[0]))])
    }

    /// The fields that hold records with it, each with its type.
    pub fn values(&self) -> impl Iterator<Item = (&'i Place, &'i str, &'i Type)> {
        self.index.notes.iter().filter_map(|note| match note {
            Note::Values { place, field, ty } if is_editable(&place.rule) && self.is_in(ty.pages()?) => {
                Some((place, field.as_str(), ty))
            }
            _ => None,
        })
    }

    pub fn uses(&self) -> Vec<Use> {
        self.uses_as(None)
    }

    /// With a name, each use also has its text with that name.
    pub fn uses_as(&self, name: Option<&str>) -> Vec<Use> {
        let mut uses = Vec::new();
        for (mention, spots) in self.texts().into_values() {
            let kind = match (mention.role, &self.first) {
                (Role::Declares, _) => UseKind::Declares,
                (_, Thing::Rule(_)) => UseKind::Uses,
                (Role::Adds, _) => UseKind::Adds,
                (Role::Sets, _) => UseKind::Sets,
                (Role::Reads, _) => UseKind::Reads,
            };
            let text = self.index.finder.text_at(mention.spot).map_or("", |(_, text)| text);
            let renamed = name.map(|name| text::respell(text, &spots, name).0);
            uses.push(Use { renamed, ..Use::at(&mention.spot.place, Some(&mention.spot.field), kind, text.into()) });
        }
        let mut seen = HashSet::new();
        for (place, field, ty) in self.values().filter(|(place, field, _)| seen.insert((&place.rule.id, *field))) {
            let mut records = self.index.finder.find(place, field).map(|(.., value)| value.clone()).unwrap_or_default();
            let count = text::rekey(&mut records, ty, &|origin| self.has(origin), None).unwrap_or_default();
            let text = counted(count, "record");
            uses.extend((count > 0).then(|| Use::at(place, Some(field), UseKind::Holds, text)));
        }
        let catalog = self.index.catalog;
        let classes = catalog.rules().iter().filter(|it| it.rule_type() == "class" && it.text("extends").is_none());
        for heir in classes.filter(|it| self.is_class() && catalog.parent_of(it) == Some(self.name())) {
            uses.push(Use::at(
                &Place { rule: heir.clone(), shape: None },
                Some("extends"),
                UseKind::Inherits,
                heir.name().into(),
            ));
        }
        let defined = self.namesakes.definition(&self.first).map(|mention| &mention.spot.place.rule.id);
        uses.sort_by_cached_key(|it| (Some(&it.rule_id) != defined, it.rule.clone(), it.rule_id.clone()));
        uses
    }

    pub fn is_class(&self) -> bool {
        self.namesakes.rule_type.as_deref() == Some("class")
    }

    /// The places that have the name, where nothing tells what it means.
    pub fn doubts(&self) -> Vec<Concern> {
        let (name, is_property) = (self.name(), self.namesakes.rule_type.is_none());
        let written = if is_property { property_reference(name) } else { name.into() };
        let mut by_slot: BTreeMap<&Slot, Vec<&Mention<'_>>> = BTreeMap::new();
        for mention in &self.namesakes.mentions {
            mention.slot.iter().for_each(|slot| by_slot.entry(slot).or_default().push(mention));
        }
        // Setting a name on an unknown record counts once as unknown and once as added.
        let is_sure = |all: &[&Mention<'_>]| {
            let (known, unknown): (Vec<&Mention<'_>>, Vec<_>) = all.iter().partition(|it| it.thing.is_some());
            known.len() > unknown.len() || known.iter().any(|it| it.role != Role::Adds || self.covers(it))
        };
        let unsure = by_slot.values().filter(|all| !is_sure(all)).map(|all| &all[0].spot.place);
        let hidden = format!("It has {written}, but the record there is not known, so it may mean something else.");
        let mut doubts: Vec<Concern> =
            unsure.map(|place| Concern::at(place, ConcernKind::Doubt, hidden.clone())).collect();
        let unread = self.index.diagnostics.iter().filter(|it| it.is_error() && it.code != "rule_has_errors");
        let mut noted: HashMap<_, usize> = HashMap::new();
        by_slot.values().for_each(|all| *noted.entry(key_of(&all[0].spot.place)).or_default() += 1);
        let mut seen = HashSet::new();
        let unread = unread.filter(|error| seen.insert((&error.rule_id, &error.shape)));
        for (error, rule) in unread.filter_map(|error| Some((error, self.index.catalog.by_id(&error.rule_id)?))) {
            let place = Place { rule: rule.clone(), shape: error.shape.as_deref().map(Into::into) };
            let settings = self.index.finder.settings(&place).map_or(&rule.body, |(_, settings)| settings);
            if times_written(settings, &written) > noted.get(&key_of(&place)).copied().unwrap_or_default() {
                let message = format!("It has an error, which hides what {written} means there.");
                doubts.push(Concern::at(&place, ConcernKind::Doubt, message));
            }
        }
        let mut seen = HashSet::new();
        doubts.retain(|doubt| seen.insert((doubt.rule_id.clone(), doubt.shape.clone())));
        doubts
    }
}

/// Each mention, with the thing that its slot meant first.
fn sharing<'n, 'i>(namesakes: &'n Namesakes<'i>) -> Vec<(&'n Thing, &'n Mention<'i>)> {
    let mut firsts = HashMap::new();
    let pair = |it: &'n Mention<'i>| Some((*firsts.entry(it.slot.as_ref()?).or_insert(it.thing.as_ref()?), it));
    namesakes.mentions.iter().filter(|mention| mention.thing.is_some()).filter_map(pair).collect()
}

/// What tells one place from another.
pub fn key_of(place: &Place) -> (&str, Option<&str>) {
    (&place.rule.id, place.shape.as_deref())
}

fn times_written(settings: &JsonObject, name: &str) -> usize {
    let is_prose = |key: &str| ["shapes", "layout", "label", "description", "id", "from", "name"].contains(&key);
    let settings = settings.iter().filter(|(key, _)| !is_prose(key));
    let text: String = settings.map(|(_, value)| value.to_string()).collect();
    times_named(&text, name)
}
