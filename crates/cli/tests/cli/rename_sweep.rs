//! Renames what is in the examples and the acceptance cases, and sees that nothing else changes. It takes a share of
//! them or, with a seed in FLOWLOOM_RENAME_SEED, all.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flowloom_engine::references::{self, ConcernKind, Renaming, Subject};
use flowloom_engine::{Checker, PropertyView};
use flowloom_model::{Catalog, JsonObject, Rule};
use flowloom_records::mix;
use serde_json::{Value, json};

use crate::harness::{Project, catalog_of};

fn definitions(folders: &[&str]) -> Vec<(PathBuf, Value)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let groups = folders.iter().flat_map(|folder| root.join(folder).read_dir().unwrap());
    let files =
        groups.filter_map(|group| group.unwrap().path().read_dir().ok()).flatten().map(|file| file.unwrap().path());
    let mut files: Vec<PathBuf> = files.filter(|file| file.extension().is_some_and(|it| it == "json")).collect();
    // The small ones come first, because a rename costs least there.
    files.sort_by_cached_key(|file| (file.metadata().unwrap().len() / 1000, file.clone()));
    let read = |file: &PathBuf| serde_json::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
    files.iter().map(|file| (file.strip_prefix(&root).unwrap().into(), read(file))).collect()
}

fn applied(catalog: &Catalog, renaming: &Renaming) -> Catalog {
    let renamed = |rule: &Arc<Rule>| match renaming.rules.iter().find(|renamed| renamed.id == rule.id) {
        Some(renamed) => Arc::new(Rule { id: rule.id.clone(), body: renamed.rule.clone() }),
        None => rule.clone(),
    };
    Catalog::new(catalog.rules().iter().map(renamed).collect())
}

/// Every rule, every property of a class, and every property where it first leaves a shape of a rule.
fn subjects(catalog: &Catalog) -> Vec<Subject> {
    fn paths(properties: &[PropertyView], above: &str) -> Vec<String> {
        let within = |it: &PropertyView| {
            let path = format!("{above}{}", it.reference);
            [paths(&it.children, &path), vec![path]].concat()
        };
        properties.iter().flat_map(within).collect()
    }
    let (checker, mut subjects) = (Checker::new(catalog), Vec::new());
    let classes = catalog.rules().iter().filter(|rule| rule.rule_type() == "class");
    let declared: HashSet<String> =
        classes.flat_map(|class| paths(&PropertyView::all_of(&catalog.class_of(class).schema), "")).collect();
    for rule in catalog.rules() {
        subjects.push(Subject::Rule { id: rule.id.clone() });
        let shapes = checker.check(rule).shapes.into_iter().map(|shape| Some(shape.id));
        let mut seen = if rule.rule_type() == "class" { HashSet::new() } else { declared.clone() };
        for shape in shapes.chain([None].into_iter().filter(|_| !rule.body.contains_key("shapes"))) {
            let output = checker.inspect(rule, shape.as_deref()).output.unwrap_or_default();
            let new = paths(&output.properties, "").into_iter().filter(|path| seen.insert(path.clone()));
            subjects.extend(new.map(|path| Subject::Property { id: rule.id.clone(), shape: shape.clone(), path }));
        }
    }
    subjects
}

fn chosen_seed() -> Option<u64> {
    std::env::var("FLOWLOOM_RENAME_SEED").ok().map(|seed| seed.parse().unwrap())
}

/// The kinds of place, such as `data_flow/shapes/merge/on/#`, at which a subject's name has been seen.
#[derive(Default)]
struct Places(HashSet<String>);

impl Places {
    /// Whether these rules have the name in a kind of place that no earlier subject's was in.
    fn has_new<'r>(
        &mut self,
        catalog: &Catalog,
        subject: &Subject,
        rules: impl Iterator<Item = &'r Arc<Rule>>,
    ) -> bool {
        let (sort, name) = match subject {
            Subject::Property { path, .. } => {
                (if path[1..].contains('.') { "inner" } else { "property" }, path.rsplit('.').next().unwrap())
            }
            Subject::Rule { id } | Subject::Key { id, .. } => {
                catalog.by_id(id).map(|rule| (rule.rule_type(), rule.name())).unwrap()
            }
        };
        let known = self.0.len();
        rules.for_each(|rule| self.note(name, &format!("{sort} in {}", rule.rule_type()), &rule.body, false));
        self.0.len() > known || chosen_seed().is_some()
    }

    fn note(&mut self, name: &str, above: &str, object: &JsonObject, is_record: bool) {
        let has_name = |text: &str| text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name);
        let kind = object.get("kind").and_then(Value::as_str).unwrap_or_default();
        for (key, value) in object {
            let is_setting = !is_record && key.starts_with(char::is_lowercase);
            let place = format!("{above}/{kind}/{}", if is_setting { key } else { "*" });
            self.0.extend(has_name(key).then(|| format!("{above}/{kind}/#")));
            for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                match item {
                    Value::String(text) if has_name(text) => _ = self.0.insert(place.clone()),
                    Value::Object(inner) => self.note(name, &place, inner, is_record || key == "records"),
                    _ => {}
                }
            }
        }
    }
}

/// The subject after a rename.
fn moved(subject: &Subject, from: &str, to: &str) -> Subject {
    use flowloom_model::types::property_reference;
    let Subject::Property { id, shape, path } = subject else { return subject.clone() };
    let path = format!("{}{}", path.strip_suffix(&property_reference(from)).unwrap(), property_reference(to));
    Subject::Property { id: id.clone(), shape: shape.clone(), path }
}

type Marker = (String, Option<String>, &'static str);

fn markers(catalog: &Catalog) -> Vec<Marker> {
    let checker = Checker::new(catalog);
    let all = catalog.rules().iter().flat_map(|rule| checker.check(rule).diagnostics);
    all.map(|marker| (marker.rule_id, marker.shape, marker.code)).collect()
}

fn bodies(catalog: &Catalog) -> Vec<String> {
    let text = |body: &JsonObject| serde_json::to_string(body).unwrap();
    catalog.rules().iter().map(|rule| text(&rule.body)).collect()
}

/// Gives whether it was renamed.
fn there_and_back(catalog: &Catalog, marked: &[Marker], subject: &Subject) -> Result<bool, String> {
    const ODD_NAME: &str = "New `name`, \"é\"/~";
    let rename = |catalog, subject, to| references::rename(catalog, subject, to, true, &|_| Some(Vec::new()));
    let there = rename(catalog, subject, ODD_NAME).map_err(|error| error.to_string())?;
    match &there.refusal {
        Some(refusal) if ["built-in", "locked"].iter().any(|reason| refusal.contains(reason)) => return Ok(false),
        Some(refusal) => return Err(refusal.clone()),
        None => {}
    }
    let renamed = applied(catalog, &there);
    // With the matches taken along, only a built-in name or an error can be in the way, and then it says so.
    if let Some(first) = there.concerns.iter().find(|it| matches!(it.kind, ConcernKind::Match | ConcernKind::Doubt)) {
        let is_due =
            first.message.contains("the built-in property") || (first.kind == ConcernKind::Doubt && !marked.is_empty());
        return if is_due { Ok(false) } else { Err(format!("{first:?}")) };
    }
    if markers(&renamed) != marked {
        return Err(format!("the markers change: {:?}", there.concerns));
    }
    let subject = moved(subject, &there.name, ODD_NAME);
    let back = rename(&renamed, &subject, &there.name).map_err(|error| error.to_string())?;
    match bodies(catalog).into_iter().zip(bodies(&applied(&renamed, &back))).find(|(before, after)| before != after) {
        Some((before, after)) => Err(format!("renaming back turns {before} into {after}: {:?}", back.refusal)),
        None => Ok(true),
    }
}

#[test]
fn a_name_in_any_kind_of_place_can_be_renamed_without_a_new_marker_and_back() {
    let mut places = Places::default();
    let (mut renamed, mut left, mut faults) = (0, 0, Vec::new());
    for (file, definition) in definitions(&["tests/cases", "flows"]) {
        let catalog = catalog_of(&definition["rules"]);
        let marked = markers(&catalog);
        for subject in subjects(&catalog).into_iter().filter(|it| places.has_new(&catalog, it, catalog.rules().iter()))
        {
            match there_and_back(&catalog, &marked, &subject) {
                Ok(true) => renamed += 1,
                Ok(false) => left += 1,
                Err(fault) => faults.push(format!("{} {subject:?}: {fault}", file.display())),
            }
        }
    }
    println!("{renamed} renamed, {left} left");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(renamed > left);
}

/// A record's values in their order, without the names and the ids that differ from run to run.
fn values(record: &Value) -> Value {
    match record {
        Value::Object(entries) => entries.values().map(values).collect(),
        Value::Array(items) => items.iter().map(values).collect(),
        Value::String(id) if id.len() == 36 && id.bytes().all(|digit| digit.is_ascii_hexdigit()) => Value::Null,
        other => other.clone(),
    }
}

/// A record that has each value under its old name and under all its later ones.
fn under_all_names(record: &Value, names: &BTreeMap<String, Vec<String>>) -> Value {
    match record {
        Value::Object(entries) => {
            let keys = |key: &String| names.get(key).into_iter().flatten().chain([key]).cloned().collect::<Vec<_>>();
            let copies = |(key, value)| keys(key).into_iter().map(move |key| (key, under_all_names(value, names)));
            Value::Object(entries.iter().flat_map(copies).collect())
        }
        Value::Array(items) => items.iter().map(|item| under_all_names(item, names)).collect(),
        other => other.clone(),
    }
}

/// A project that takes a case's steps. `names` has the later names of each first name.
struct Player {
    project: Project,
    names: BTreeMap<String, Vec<String>>,
    remembered: Vec<Vec<Value>>,
}

impl Player {
    fn new(case: &Value) -> Self {
        let project = Project::with_rules(case["rules"].clone());
        case["files"]
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(name, text)| project.write(name, text.as_str().unwrap()));
        Self { project, names: BTreeMap::new(), remembered: Vec::new() }
    }

    /// Renames what `is_drawn` picks, unless it warns of more than what outsiders will see.
    fn rename_some(&mut self, mut is_drawn: impl FnMut(&Catalog, &Subject) -> bool) -> usize {
        let (project, mut renamed) = (flowloom_app::Project::open(&self.project.folder()).unwrap(), 0);
        let first = project.snapshot().unwrap().saved.clone();
        for subject in subjects(&first).into_iter().filter(|subject| is_drawn(&first, subject)) {
            let seen = project.snapshot().unwrap();
            let to = format!("Name {}", self.names.values().flatten().count());
            let Ok(renaming) = project.renaming(&seen.saved, &subject, &to, true) else { continue };
            let is_harmless =
                |it: &references::Concern| it.kind == ConcernKind::Outside && !it.message.contains("JSON");
            if renaming.refusal.is_none() && renaming.concerns.iter().all(is_harmless) {
                project.save_renaming(&seen, &renaming).unwrap();
                let first = self.names.iter().find(|(_, later)| later.contains(&renaming.name));
                let first = first.map_or(renaming.name, |(first, _)| first.clone());
                self.names.entry(first).or_default().push(to);
                renamed += 1;
            }
        }
        renamed
    }

    fn play(&mut self, command: &str, name: &str, step: &Value) -> (Option<i32>, Vec<Value>) {
        let saved = flowloom_app::Project::open(&self.project.folder()).unwrap().snapshot().unwrap().saved.clone();
        let types: &[&str] =
            if command == "run" { &["data_flow", "activity"] } else { &["data_set", "report", "case_type"] };
        let is_there = |later: &&String| types.iter().any(|it| saved.namesakes(it, later).next().is_some());
        let name = self.names.get(name).into_iter().flatten().find(is_there).map_or(name, String::as_str);
        let mut args = vec![command, name];
        args.extend(step["args"].as_array().into_iter().flatten().filter_map(Value::as_str));
        for (flag, value) in [("--now", "2026-03-01T12:00:00Z"), ("--seed", "7")] {
            args.extend([flag, value].into_iter().filter(|_| !step["args"].to_string().contains(flag)));
        }
        if let Some(input) = step["input"].as_array() {
            let mut lines: String = input.iter().map(|it| format!("{}\n", under_all_names(it, &self.names))).collect();
            for pair in &self.remembered {
                lines = lines.replace(&format!("\"${}\"", pair[0].as_str().unwrap()), &pair[1].to_string());
            }
            self.project.write("../input.jsonl", lines);
            args.extend(["--input", "../input.jsonl"]);
        }
        let outcome = self.project.call(&args);
        let records = outcome.records();
        for (name, place) in step["remember"].as_object().into_iter().flatten() {
            let (record, key) = (&records[place[0].as_u64().unwrap() as usize], place[1].as_str().unwrap());
            let value = self.names.get(key).into_iter().flatten().find_map(|later| record.get(later));
            self.remembered.push(vec![json!(name), value.unwrap_or(&record[key]).clone()]);
        }
        let mut records: Vec<Value> = records.iter().map(values).collect();
        records.sort_by_key(Value::to_string);
        (outcome.code, records)
    }
}

#[test]
fn renames_between_runs_never_change_what_flows_give_or_have_stored() {
    let chosen = chosen_seed();
    let (mut state, mut renamed, mut faults) = (chosen.unwrap_or(1), 0, Vec::new());
    let mut one_in = |count: u64| {
        state = mix(state, 1);
        state.is_multiple_of(count)
    };
    for (file, case) in definitions(&["tests/cases"]) {
        // What puts a rule's name into a value does change.
        if case.to_string().contains("DDE_Rule") || (chosen.is_none() && !one_in(12)) {
            continue;
        }
        let [mut plain, mut renaming] = [(); 2].map(|()| Player::new(&case));
        let is_plain = |step: &&Value| ["import", "write", "command"].iter().all(|key| step.get(key).is_none());
        for step in case["steps"]
            .as_array()
            .unwrap()
            .iter()
            .take_while(is_plain)
            .filter(|it| it["browse"] != "AdaptiveAnalytics")
        {
            let Some((command, name)) = ["run", "browse"].into_iter().find_map(|it| Some((it, step[it].as_str()?)))
            else {
                continue;
            };
            renamed += renaming.rename_some(|_, _| one_in(2));
            let (wanted, given) = (plain.play(command, name, step), renaming.play(command, name, step));
            if wanted != given {
                faults.push(format!(
                    "{} {command} {name} after {:?}: {given:?}, not {wanted:?}",
                    file.display(),
                    renaming.names
                ));
                break;
            }
        }
    }
    println!("{renamed} renames");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(renamed > 20);
}

#[test]
fn the_tests_of_the_examples_still_pass_when_what_they_name_is_renamed() {
    let has_tests = |example: &Value| example["rules"].as_array().unwrap().iter().any(|rule| rule["type"] == "test");
    let examples: Vec<_> = definitions(&["flows"]).into_iter().filter(|(_, example)| has_tests(example)).collect();
    let (mut places, mut renamed) = (Places::default(), 0);
    for (file, example) in examples {
        let mut player = Player::new(&example);
        renamed += player.rename_some(|catalog, subject| {
            places.has_new(catalog, subject, catalog.rules().iter().filter(|rule| rule.rule_type() == "test"))
        });
        let outcome = player.project.call(&["test"]);
        assert_eq!(outcome.code, Some(0), "{} after {:?}: {outcome:?}", file.display(), player.names);
    }
    assert!(renamed > 10, "{renamed}");
}
