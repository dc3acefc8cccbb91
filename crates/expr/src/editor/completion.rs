//! What can be typed at the cursor.

use flowloom_model::types::property_reference;
use flowloom_model::{Catalog, Field, SchemaRef};
use serde::Serialize;
use ts_rs::TS;

use crate::Probe;
use crate::functions::{self, Build};
use crate::lower::Root;
use crate::syntax::lexer::{Class, Token, tokens};

/// An item's `insert` replaces the characters from `from` up to `to`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, TS)]
pub struct Completions {
    pub from: usize,
    pub to: usize,
    pub items: Vec<Completion>,
}

#[derive(Debug, Clone, PartialEq, Serialize, TS)]
pub struct Completion {
    pub label: String,
    pub insert: String,
    pub kind: CompletionKind,
    /// A type or a signature.
    pub detail: String,
    pub help: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum CompletionKind {
    Property,
    Function,
    Keyword,
    Rule,
}

impl Completion {
    fn new(kind: CompletionKind, label: &str, detail: &str, help: &str) -> Self {
        Self { label: label.into(), insert: label.into(), kind, detail: detail.into(), help: help.into() }
    }
}

/// `cursor` counts characters. Items that start with what is typed come before those that only contain it.
pub fn complete(catalog: &Catalog, probe: &Probe, text: &str, cursor: usize) -> Completions {
    let cursor = text.char_indices().nth(cursor).map_or(text.len(), |(byte, _)| byte);
    let (mut before, all) = (tokens(&text[..cursor]), tokens(text));
    let typing = before.pop_if(|last| last.span.end == cursor && last.class != Class::Symbol);
    let (typed, mut items) = match &typing {
        None => (String::new(), anything(probe)),
        Some(token) => match token.class {
            Class::Word => (token.text.into(), anything(probe)),
            Class::Property | Class::OpenProperty => {
                let mut items = owner(probe, &before, token.span.start).map(properties).unwrap_or_default();
                if before.last().is_some_and(|word| word.text == "Param" && word.span.end == token.span.start) {
                    let place = |name| {
                        Completion::new(
                            CompletionKind::Property,
                            &property_reference(name),
                            "text",
                            "Where this rule sits.",
                        )
                    };
                    items.extend(flowloom_model::placement::PLACE_PARAMETERS.map(place));
                }
                (token.property_name(), items)
            }
            Class::OpenText if matches!(before.as_slice(), [.., name, open] if (name.text, open.text) == ("when", "(")) => {
                (token.text[1..].into(), when_rules(catalog, probe))
            }
            _ => (String::new(), Vec::new()),
        },
    };
    let typed = typed.to_lowercase();
    let place = |item: &Completion| item.label.trim_start_matches(['.', '`', '"']).to_lowercase().find(&typed);
    items.retain(|item| place(item).is_some());
    items.sort_by_cached_key(|item| place(item) != Some(0));
    let from = typing.map_or(cursor, |token| token.span.start);
    let is_closed = |token: &&Token| !matches!(token.class, Class::OpenText | Class::OpenProperty);
    let whole = all.iter().filter(is_closed).find(|token| from < cursor && token.span.start == from);
    let characters = |byte: usize| text[..byte].chars().count();
    Completions { from: characters(from), to: characters(whole.map_or(cursor, |token| token.span.end)), items }
}

fn own_record(probe: &Probe) -> &SchemaRef {
    probe.target.as_ref().unwrap_or(&probe.scope.record)
}

/// The record or page whose property starts at byte `start`, after these tokens.
fn owner<'p>(probe: &'p Probe, before: &[Token], mut start: usize) -> Option<&'p SchemaRef> {
    let (mut schema, mut names) = (own_record(probe), Vec::new());
    for token in before.iter().rev() {
        match token.class {
            _ if token.span.end != start => break,
            Class::Property => names.push(token.property_name()),
            Class::Word if token.operator().is_none() => {
                schema = Root::named(token.text)?.schema(&probe.scope)?;
                break;
            }
            _ if token.text == ")" => return None,
            _ => break,
        }
        start = token.span.start;
    }
    names.iter().rev().try_fold(schema, |schema, name| schema.type_of(name)?.pages())
}

fn properties(schema: &SchemaRef) -> Vec<Completion> {
    let property = |Field { name, ty }: &Field| {
        Completion::new(CompletionKind::Property, &property_reference(name), &ty.to_string(), "")
    };
    schema.fields.iter().map(property).collect()
}

fn anything(probe: &Probe) -> Vec<Completion> {
    let mut items = properties(own_record(probe));
    for (word, root) in Root::ALL {
        items.extend(root.schema(&probe.scope).into_iter().flat_map(properties).map(|property| {
            Completion::new(property.kind, &format!("{word}{}", property.label), &property.detail, root.help())
        }));
    }
    let mut functions: Vec<_> = functions::all().collect();
    functions.sort_by_key(|function| matches!(function.build, Build::Aggregate(_)) != probe.aggregates);
    items.extend(functions.into_iter().map(|function| Completion {
        insert: format!("{}({}", function.name(), if *function.arity().end() == 0 { ")" } else { "" }),
        ..Completion::new(CompletionKind::Function, function.name(), function.signature, function.description)
    }));
    items.extend(["true", "false", "null"].map(|word| Completion::new(CompletionKind::Keyword, word, "", "")));
    items
}

fn when_rules(catalog: &Catalog, probe: &Probe) -> Vec<Completion> {
    let names: std::collections::BTreeSet<&str> = catalog.names_of("when").collect();
    let reachable =
        names.into_iter().filter_map(|name| catalog.resolve("when", name, probe.scope.record.class.as_deref()));
    reachable
        .map(|rule| {
            let [condition, help] = ["condition", "description"].map(|key| rule.text(key).unwrap_or_default());
            Completion::new(CompletionKind::Rule, &serde_json::Value::from(rule.name()).to_string(), condition, help)
        })
        .collect()
}
