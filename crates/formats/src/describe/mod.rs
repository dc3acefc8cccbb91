//! Looks at a whole file and says which class and settings read it without loss.

mod decide;
mod json;
mod layout;
mod parquet;
mod profile;
mod survey;
mod table;

use flowloom_model::data_set::{FileFormat, FileSettings};
use flowloom_model::{JsonObject, Result, Schema, SchemaRef, Type, bail};
use serde::Serialize;
use serde_json::{Value, json};

use crate::chunks::Chunker;
use crate::input::{self, Input};

/// How deep pages and lists may be nested.
const MAX_DEPTH: usize = 16;

#[derive(Debug, Clone)]
pub struct Description {
    /// Neither it nor its pages have a class yet.
    pub schema: SchemaRef,
    /// The settings that were given or found, without `path`.
    pub settings: JsonObject,
    pub questions: Vec<Question>,
    pub notes: Vec<String>,
}

/// To answer it, describe the file again with a choice's settings among the given ones.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Question {
    pub text: String,
    pub choices: Vec<Choice>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Choice {
    pub label: String,
    pub settings: JsonObject,
}

impl Description {
    /// The class rule `name`, then one for each kind of page. `unused` turns a wanted name into one that is free.
    pub fn classes(&self, name: &str, unused: &mut dyn FnMut(&str) -> String) -> Vec<Value> {
        let mut rules = Vec::new();
        add_class(&self.schema, name, unused, &mut rules);
        rules
    }
}

fn add_class(schema: &Schema, name: &str, unused: &mut dyn FnMut(&str) -> String, rules: &mut Vec<Value>) {
    let index = rules.len();
    rules.push(json!({"type": "class", "name": name, "properties": {}}));
    for field in &schema.fields {
        // A hyphen would make the new class inherit, and a bracket would break its type's name.
        let wanted = format!("{name}_{}", field.name).replace(|next: char| !next.is_alphanumeric(), "_");
        let (mut ty, mut lists) = (&field.ty, 0);
        while let Type::List(item) = ty {
            (ty, lists) = (item, lists + 1);
        }
        let mut text = ty.to_string();
        if let Type::Page(page) = ty {
            let is_taken = |name: &String| rules.iter().any(|rule| rule["name"] == **name);
            let mut names =
                (1..).map(|count| unused(&if count == 1 { wanted.clone() } else { format!("{wanted}_{count}") }));
            let class = names.find(|name| !is_taken(name)).expect("the names don't end");
            add_class(page, &class, unused, rules);
            text = if lists == 0 { format!("page({class})") } else { class };
        }
        rules[index]["properties"][&*field.name] =
            format!("{}{text}{}", "list(".repeat(lists), ")".repeat(lists)).into();
    }
}

/// `given` holds the answers to earlier questions. Whatever it sets is kept.
pub fn describe(file: &dyn input::Stored, given: &FileSettings) -> Result<Description> {
    let path = file.path();
    let described = input::format_of(path, given).and_then(|format| describe_input(Input::File(file), format, given));
    described.map(|(description, _)| description).map_err(|error| error.within(input::name_of(path)))
}

pub(crate) fn describe_input(
    input: Input,
    format: FileFormat,
    given: &FileSettings,
) -> Result<(Description, FileSettings)> {
    let mut findings = Findings { settings: given.clone(), questions: Vec::new(), notes: Vec::new() };
    let fields = match format {
        FileFormat::Parquet => parquet::fields(input, &mut findings)?,
        FileFormat::Xlsx => table::sheet(input, &mut findings)?,
        _ if Chunker::new(input.text(given)?)
            .refuse_wide_text()
            .is_err_and(|error| is_about_encoding(&error.to_string())) =>
        {
            findings
                .ask_encoding(&[("UTF-16, little-endian (Windows)", "utf-16le"), ("UTF-16, big-endian", "utf-16be")]);
            Vec::new()
        }
        FileFormat::Csv | FileFormat::Tsv => table::csv(input, format, &mut findings)?,
        FileFormat::Json | FileFormat::Jsonl => json::fields(input, &mut findings, format)?,
    };
    let Findings { settings: found, questions, notes } = findings;
    if fields.is_empty() && questions.is_empty() {
        bail!("{}", [&["it has no records to make a class from.".to_owned()], &notes[..]].concat().join(" "));
    }
    let mut settings = object(serde_json::to_value(&found)?);
    settings.retain(|key, value| key != "path" && !value.is_null());
    Ok((Description { schema: Schema::new(None, fields), settings, questions, notes }, found))
}

fn object(value: Value) -> JsonObject {
    if let Value::Object(members) = value { members } else { JsonObject::new() }
}

fn is_about_encoding(reason: &str) -> bool {
    reason.contains(input::SET_ENCODING)
}

struct Findings {
    settings: FileSettings,
    questions: Vec<Question>,
    notes: Vec<String>,
}

impl Findings {
    fn note(&mut self, text: String) {
        self.notes.push(text);
    }

    fn ask(&mut self, text: String, choices: impl IntoIterator<Item = (String, Value)>) {
        let choices =
            choices.into_iter().map(|(label, settings)| Choice { label, settings: object(settings) }).collect();
        self.questions.push(Question { text, choices });
    }

    fn ask_encoding(&mut self, encodings: &[(&str, &str)]) {
        let name = self.settings.encoding.as_deref().unwrap_or("UTF-8");
        let text = format!(
            "The file is not {name}. Which encoding was it saved in? Until that is set, the rows that show it fail."
        );
        self.ask(text, encodings.iter().map(|(label, encoding)| ((*label).to_owned(), json!({"encoding": encoding}))));
    }
}

/// The rows that will fail whatever the class is.
#[derive(Default)]
struct Unread {
    count: u64,
    first: Option<String>,
    wrong_encoding: bool,
}

impl Unread {
    fn add(&mut self, line: u64, reason: &str) {
        if is_about_encoding(reason) {
            self.wrong_encoding = true;
        } else {
            self.count += 1;
            self.first.get_or_insert_with(|| format!("line {line}: {reason}"));
        }
    }

    fn merge(&mut self, later: Self) {
        self.count += later.count;
        self.first = self.first.take().or(later.first);
        self.wrong_encoding |= later.wrong_encoding;
    }

    fn report(&self, findings: &mut Findings) {
        if let Some(first) = &self.first {
            findings
                .note(format!("{} of the records can't be read, and will fail. The first is on {first}.", self.count));
        }
        if self.wrong_encoding {
            findings.ask_encoding(&[
                ("Western European (Windows)", "windows-1252"),
                ("Western European (Mac)", "macintosh"),
                ("Central European", "windows-1250"),
                ("Cyrillic", "windows-1251"),
                ("Japanese", "shift_jis"),
                ("Simplified Chinese", "gbk"),
                ("Traditional Chinese", "big5"),
                ("Korean", "euc-kr"),
            ]);
        }
    }
}
