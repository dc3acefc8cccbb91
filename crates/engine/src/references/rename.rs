//! Works out a rename, and checks the renamed rules to see what else it would do.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use flowloom_model::catalog::VISIBLE_EVERYWHERE;
use flowloom_model::notes::{Match, Note, Place, Tie};
use flowloom_model::{Catalog, Diagnostic, Error, JsonObject, Result, Rule, Type, bail};

use super::attach::Attaching;
use super::index::{Index, Link, Thing, title};
use super::reach::{Reach, key_of};
use super::text::{self, Rewrite, Slot};
use super::{Concern, ConcernKind, RenamedRule, Renaming, Subject};
use crate::view::RunKind;

const MAX_NAME: usize = 200;

/// The names of a predictive model's fields, if its file can be read.
pub type ModelFields<'a> = &'a dyn Fn(&Rule) -> Option<Vec<String>>;

/// The rules as they are being changed.
pub struct Edits<'c> {
    pub catalog: &'c Catalog,
    bodies: BTreeMap<String, JsonObject>,
}

impl Edits<'_> {
    pub fn body(&mut self, rule: &Rule) -> &mut JsonObject {
        self.bodies.entry(rule.id.clone()).or_insert_with(|| rule.body.clone())
    }

    pub fn edited(&self, rule: &Rule) -> Option<&JsonObject> {
        self.bodies.get(&rule.id)
    }

    pub fn catalog(&self) -> Catalog {
        let edited = |rule: &Arc<Rule>| match self.edited(rule) {
            Some(body) => Arc::new(Rule { id: rule.id.clone(), body: body.clone() }),
            None => rule.clone(),
        };
        Catalog::new(self.catalog.rules().iter().chain(self.catalog.placement()).map(edited).collect())
    }
}

/// With `with_matches`, the namesakes that are matched with the subject by name are renamed too.
pub fn rename(
    catalog: &Catalog,
    subject: &Subject,
    to: &str,
    with_matches: bool,
    models: ModelFields<'_>,
) -> Result<Renaming> {
    let index = Index::of(catalog);
    let mut reach = Reach::of(&index, subject, false)?;
    let (narrow, what, to) = (reach.things.clone(), reach.describe(), to.trim());
    reach.spread(true);
    let mut matched: Vec<String> = reach.things.difference(&narrow).map(|it| reach.namesakes.describe(it)).collect();
    matched.sort();
    matched.dedup();
    if !with_matches {
        reach.things = narrow;
    }
    let changes = reach.uses_as(Some(to).filter(|to| !to.is_empty() && *to != reach.name()));
    let mut renaming = Renaming { name: reach.name().into(), what, changes, matched, ..Renaming::default() };
    if let Err(refusal) = refuse(&reach, to).and_then(|()| plan(&reach, to, models, &mut renaming)) {
        (renaming.refusal, renaming.rules, renaming.kept) = (Some(refusal.to_string()), Vec::new(), Vec::new());
    }
    Ok(renaming)
}

fn refuse(reach: &Reach<'_>, to: &str) -> Result<()> {
    let (namesakes, what) = (&reach.namesakes, reach.describe());
    match (&reach.first, namesakes.definition(&reach.first)) {
        (Thing::Property(_), None) => {
            bail!("{what} can't be renamed, because no class declares it and no setting names it")
        }
        (Thing::Rule(_), None) => bail!("{what} is made by Flowloom, so it can't be renamed"),
        _ if to.is_empty() => bail!("the new name is empty"),
        _ if to == reach.name() => bail!("the new name is the same as the old one"),
        _ if to.chars().count() > MAX_NAME => bail!("a name can have {MAX_NAME} characters at most"),
        _ if to.contains(char::is_control) => bail!("a name can't have a line break or another control character"),
        _ if reach.is_class() && (to.contains(['(', ')']) || Type::parse_scalar(to).is_some()) => {
            bail!("a class can't be called {to}, because list({to}) would mean something else")
        }
        _ => {}
    }
    if let Some((other, thing)) = reach.ambiguity().and_then(|other| Some((other, other.thing.as_ref()?))) {
        let remedy = if namesakes.definition(thing).is_some() { "Rename the matches too, or give" } else { "Give" };
        bail!(
            "the one {} in {} means both {what} and {}. {remedy} each its own copy of that rule first",
            other.spot.written,
            title(&other.spot.place),
            namesakes.describe(thing)
        );
    }
    for thing in &reach.things {
        if let (Thing::Rule(class), Some(rule_type)) = (thing, &namesakes.rule_type)
            && let Some(taken) = reach
                .index
                .catalog
                .namesakes(rule_type, to)
                .find(|other| other.class() == class.as_deref() || VISIBLE_EVERYWHERE.contains(&&**rule_type))
        {
            let class = taken.class().map(|class| format!(" for {class}")).unwrap_or_default();
            bail!("there is already a {} rule called {to}{class}", rule_type.replace('_', " "));
        }
    }
    Ok(())
}

fn plan(reach: &Reach<'_>, to: &str, models: ModelFields<'_>, renaming: &mut Renaming) -> Result<()> {
    let catalog = reach.index.catalog;
    let mut edits = Edits { catalog, bodies: BTreeMap::new() };
    let respelt = respell(reach, to, &mut edits)?;
    let mut attaching = Attaching { reach, to, edits, kept: Vec::new(), concerns: Vec::new() };
    attaching.attach(models)?;
    let renamed = attaching.edits.catalog();
    let after = Index::of(&renamed);
    let mut concerns = broken_matches(reach);
    concerns.extend(new_matches(reach, &after, to, &respelt)?);
    concerns.extend(outside(reach, to));
    attaching.tidy();
    super::failures::follow(reach.index, &after, reach.name(), &mut attaching.edits);
    concerns.append(&mut attaching.concerns);
    concerns.extend(reach.doubts());
    let markers = new_markers(reach.index, &after)?;
    let told: HashSet<_> = concerns.iter().map(|it| (&it.rule_id, &it.shape)).collect();
    let is_told = |marker: &Concern| told.contains(&(&marker.rule_id, &marker.shape));
    let markers: Vec<Concern> =
        markers.into_iter().filter(|(is_error, it)| *is_error || !is_told(it)).map(|it| it.1).collect();
    let mut seen = HashSet::new();
    renaming.concerns = [concerns, markers].concat();
    renaming.concerns.retain(|it| seen.insert((it.rule_id.clone(), it.shape.clone(), it.message.clone())));
    let mut seen = HashSet::new();
    renaming.kept = attaching.kept.into_iter().filter(|line| seen.insert(line.clone())).collect();
    for rule in catalog.rules() {
        // Texts are compared, because the order of keys matters in a rule.
        let differs = |body: &JsonObject| serde_json::to_vec(body).ok() != serde_json::to_vec(&rule.body).ok();
        let Some(body) = attaching.edits.bodies.remove(&rule.id).filter(differs) else { continue };
        if rule.rule_type() != "project" && catalog.is_locked(rule.ruleset()) {
            bail!(
                "the rename would change {}, which is in the locked ruleset {}. Unlock it in the project's settings first",
                rule.name(),
                rule.ruleset()
            );
        }
        renaming.rules.push(RenamedRule { id: rule.id.clone(), rule: body });
    }
    Ok(())
}

/// Gives the slots that have the new name afterwards.
fn respell(reach: &Reach<'_>, to: &str, edits: &mut Edits<'_>) -> Result<HashSet<Slot>> {
    let clash = |place: &Place, error: Error| error.within(format!("the name {to} is taken in {}", title(place)));
    let (finder, mut respelt, mut rewrites) = (&reach.index.finder, HashSet::new(), Vec::new());
    for (holder, (mention, spots)) in reach.texts() {
        let (text, starts) = text::respell(finder.text_at(mention.spot).map_or("", |(_, text)| text), &spots, to);
        rewrites.push(Rewrite { holder, place: &mention.spot.place, text });
        respelt.extend(starts.into_iter().map(|start| Slot { holder: holder.clone(), start }));
    }
    for in_rule in rewrites.chunk_by(|a, b| a.holder.rule_id == b.holder.rule_id) {
        let written = text::write(edits.body(&in_rule[0].place.rule), in_rule, 0);
        written.map_err(|taken| clash(taken.place, Error::new(format!("it has {} already", taken.text))))?;
    }
    for (place, field, ty) in reach.values() {
        let path = finder.find(place, field).map(|(path, ..)| path);
        if let Some(records) = path.and_then(|path| text::value_at(edits.body(&place.rule), &path)) {
            text::rekey(records, ty, &|origin| reach.has(origin), Some(to)).map_err(|error| clash(place, error))?;
        }
    }
    Ok(respelt)
}

fn about_links(reach: &Reach<'_>, say: impl Fn(&Link, String) -> String) -> Vec<Concern> {
    let mut links: Vec<&Link> = reach.broken_links().collect();
    links.sort_by_key(|link| link.how);
    // Paths that meet are also copied to what they are united into.
    let mut seen = HashSet::new();
    links.retain(|link| seen.insert((&link.place.rule.id, &link.place.shape, reach.far_end(link))));
    links.into_iter().map(|link| Concern::at(&link.place, ConcernKind::Match, say(link, reach.far_end(link)))).collect()
}

/// The places that use the name without writing it. An adaptive model without a list of predictors takes any name.
fn implied<'r>(reach: &'r Reach<'_>) -> impl Iterator<Item = &'r Place> {
    let is_property = reach.namesakes.rule_type.is_none();
    let places = reach
        .mentions()
        .filter(move |mention| is_property && mention.slot.is_none())
        .map(|mention| &mention.spot.place);
    places.filter(|place| place.rule.rule_type() != "adaptive_model")
}

fn broken_matches(reach: &Reach<'_>) -> Vec<Concern> {
    let name = reach.name();
    let mut concerns = about_links(reach, |link, other| match link.how {
        Match::United | Match::Versions => {
            format!("It is united with {other} here, and they will become two properties.")
        }
        Match::Merged => format!("It is merged with {other} here, and the records will get both."),
        Match::Copied if reach.things.contains(&link.pair[0]) => format!("It will no longer fill {other}."),
        Match::Copied => format!("It will no longer be filled from {other}."),
    });
    let message = format!("It always uses the name {name}, and will no longer mean the renamed property.");
    concerns.extend(implied(reach).map(|place| Concern::at(place, ConcernKind::Match, message.clone())));
    concerns
}

/// Refuses where a name would come to mean something else.
fn new_matches(before: &Reach<'_>, after: &Index<'_>, to: &str, respelt: &HashSet<Slot>) -> Result<Vec<Concern>> {
    let rule_type = before.namesakes.rule_type.as_deref();
    let (earlier, namesakes) = (before.index.namesakes(rule_type, to), after.namesakes(rule_type, to));
    let is_respelt = |slot: &Option<Slot>| slot.as_ref().is_some_and(|slot| respelt.contains(slot));
    let own = || namesakes.mentions.iter().filter(|mention| is_respelt(&mention.slot));
    if let Some(built_in) =
        own().find(|it| it.thing.as_ref().is_some_and(|thing| namesakes.definition(thing).is_none()))
    {
        bail!("the name {to} is taken: the records in {} have it built in", title(&built_in.spot.place));
    }
    let things: HashSet<Thing> = own().filter_map(|mention| mention.thing.clone()).collect();
    let reach = Reach { index: after, namesakes, things, first: before.first.clone() };
    let meant: HashMap<_, _> =
        earlier.mentions.iter().filter_map(|it| Some((&it.slot.as_ref()?.holder, it.thing.as_ref()?))).collect();
    for mention in reach.mentions().filter(|mention| !is_respelt(&mention.slot)) {
        if let Some(other) = mention.slot.as_ref().and_then(|slot| meant.get(&slot.holder)) {
            bail!("the name {to} is taken: in {} it means {}", title(&mention.spot.place), earlier.describe(other));
        }
    }
    let mut concerns = about_links(&reach, |link, other| match link.how {
        Match::United | Match::Versions => format!("It will be united with {other} here."),
        Match::Merged => format!("It will be merged with {other} here, so that only one value is kept."),
        Match::Copied if reach.things.contains(&link.pair[0]) => format!("It will start to fill {other}."),
        Match::Copied => format!("It will start to be filled from {other}."),
    });
    let message = format!("It always uses the name {to}, which will then mean the renamed property.");
    concerns.extend(implied(&reach).map(|place| Concern::at(place, ConcernKind::Match, message.clone())));
    Ok(concerns)
}

/// What callers, services and readers of files will notice.
fn outside(reach: &Reach<'_>, to: &str) -> Vec<Concern> {
    let (index, name, rule_type) = (reach.index, reach.name(), reach.namesakes.rule_type.as_deref());
    let mut concerns = Vec::new();
    let mentioning: HashSet<_> = reach.mentions().map(|it| key_of(&it.spot.place)).collect();
    let mut tell = |place: &Place, message| concerns.push(Concern::at(place, ConcernKind::Outside, message));
    for note in &index.notes {
        match note {
            Note::Tied { place, schema, tie: Tie::Loose(message) }
                if !place.rule.is_managed() && reach.is_in(schema) =>
            {
                let parts: Vec<String> = message.split("OLD").map(|part| part.replace("NEW", to)).collect();
                tell(place, parts.join(name));
            }
            Note::Elsewhere { place, name: called } if rule_type == Some("data_flow") && called == name => {
                let follows = mentioning.contains(&key_of(place));
                tell(
                    place,
                    match follows {
                        true => format!("It may call another target, which needs {to} too. Promote it there."),
                        false => format!("It calls {name} in another target or on another server, and stays as it is."),
                    },
                );
            }
            _ => {}
        }
    }
    if let Some(Place { rule, .. }) = rule_type.and(reach.namesakes.definition(&reach.first)).map(|it| &it.spot.place) {
        let is_called = index.checker.checked(rule).analysis.run_kind == Some(RunKind::SingleCase);
        let is_stream = rule.rule_type() == "data_set" && rule.text("kind") == Some("stream");
        if let Some((route, _)) = [("rules", is_called), ("streams", is_stream)].into_iter().find(|(_, served)| *served)
        {
            let start = format!("/{route}/{}/{}", index.catalog.client(), index.catalog.target());
            let message = format!("Where it is served, its address changes from {start}/{name} to {start}/{to}.");
            tell(&Place { rule: rule.clone(), shape: None }, message);
        }
    }
    concerns
}

/// Each with whether it is an error.
fn new_markers(before: &Index<'_>, after: &Index<'_>) -> Result<Vec<(bool, Concern)>> {
    let key = |it: &Diagnostic| (it.rule_id.clone(), it.shape.clone(), it.code);
    let mut known: HashMap<_, usize> = HashMap::new();
    before.diagnostics.iter().for_each(|it| *known.entry(key(it)).or_default() += 1);
    let mut markers = Vec::new();
    for marker in after.diagnostics.iter().filter(|it| it.code != "rule_has_errors") {
        if let Some(left) = known.get_mut(&key(marker)).filter(|left| **left > 0) {
            *left -= 1;
            continue;
        }
        let Some(rule) = before.catalog.by_id(&marker.rule_id) else { continue };
        let place = Place { rule: rule.clone(), shape: marker.shape.as_deref().map(Into::into) };
        if matches!(marker.code, "duplicate_name" | "type_clash") {
            bail!("the new name clashes in {}: {}", title(&place), marker.message.trim_end_matches('.'));
        }
        let message =
            format!("It will get {}: {}", if marker.is_error() { "an error" } else { "a warning" }, marker.message);
        markers.push((marker.is_error(), Concern::at(&place, ConcernKind::Marker, message)));
    }
    Ok(markers)
}
