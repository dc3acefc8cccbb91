//! The rule that lists propositions, and the shape that offers them to each customer.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Date32Array, StringViewArray};
use arrow::buffer::BooleanBuffer;
use flowloom_expr::Failures;
use flowloom_model::fields::{RuleRef, TypeName, enabled};
use flowloom_model::rule::RuleHeader;
use flowloom_model::{Fault, Field, Result, Schema, SchemaRef, Type, did_you_mean, notes, pointer};
use flowloom_records::scalar_read::{self, MICROS_PER_DAY};
use flowloom_records::{Batch, Column, Rows, Selection, mix_text, scalar_write};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::part::{Part, tag, tag_column};
use super::round::{Outputs, Round, Step};
use super::{called_rule, column, result_with, step, within_rule};
use crate::checker::{Checked, Focus};
use crate::computed::decode_json;
use crate::explain;
use crate::plan::Task;
use crate::rules::classes_in;
use crate::shapes::{Role, Shape, ShapeKind, ShapeSite};
use crate::site::Site;
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<Offer>("propositions", "Propositions", "gift", Family::Data)
    .as_a(Role::Source)
    .starting_as(r#"{"rule": ""}"#);

pub const STARTER: &str = r#"{"issue": "Sales", "group": "Offers", "properties": {}, "items": []}"#;

/// From this many customers on, it is quicker to take one proposition at a time.
const MANY_CUSTOMERS: usize = 192;
const FILLED_IN: [&str; 5] = ["Issue", "Group", "Name", "SubjectID", "InteractionID"];

/// The offers, messages or actions that a strategy can choose from.
#[derive(Deserialize, JsonSchema)]
pub struct Propositions {
    /// The business aim, such as Sales or Retention.
    issue: Option<String>,
    /// The kind of proposition within the issue, such as Cards.
    group: Option<String>,
    /// What each proposition has a value for.
    #[serde(default)]
    properties: IndexMap<String, TypeName>,
    #[serde(default)]
    items: Vec<Item>,
}

#[derive(Deserialize, JsonSchema)]
struct Item {
    name: String,
    /// Its value for each of the properties.
    #[serde(default)]
    values: IndexMap<String, Value>,
    /// One that is not active is never offered.
    #[serde(default = "enabled")]
    active: bool,
    /// The first day on which it is offered, in UTC, such as 2026-01-01.
    start: Option<String>,
    /// The last day on which it is offered.
    end: Option<String>,
}

/// A rule's propositions as results.
struct Table {
    schema: SchemaRef,
    columns: Vec<ArrayRef>,
    items: Vec<Item>,
    /// The days on which each is offered, if it is active.
    days: Vec<RangeInclusive<i32>>,
}

pub fn check(site: &mut Site<'_>, _: Focus<'_>, _: &mut Checked) {
    Table::read(site);
}

impl Table {
    fn read(site: &mut Site<'_>) -> Option<Self> {
        let Propositions { issue, group, properties, items } = site.read(&site.rule.body, RuleHeader::KEYS)?;
        let declared = declared(site, &properties);
        let schema = result_with(&declared);
        for (name, ty) in &properties {
            let (field, is_own) = (pointer("properties", name), super::RESULT.index_of(name).is_none());
            let role = if is_own { notes::Role::Adds } else { notes::Role::Sets };
            site.compiler.note_property(&field, true, name, &schema, role);
            site.compiler.note_type(&field, ty);
        }
        let (mut names, mut days) = (HashSet::new(), Vec::new());
        for (index, item) in items.iter().enumerate() {
            let field = pointer("items", index);
            if item.name.trim().is_empty() {
                site.error("no_name", &pointer(&field, "name"), "A proposition needs a name.");
            } else if !names.insert(&item.name) {
                site.error(
                    "duplicate_name",
                    &pointer(&field, "name"),
                    format!("There are two propositions called {}.", item.name),
                );
            }
            check_value_names(site, item, &schema, &pointer(&field, "values"));
            site.records(&pointer(&field, "values"), &schema);
            days.push(item.days(site, &field));
        }
        // A property that every result has is read as it is declared, and then converted.
        let own =
            |field: &Field| Field::new(field.name.clone(), declared.type_of(&field.name).unwrap_or(&field.ty).clone());
        let written = Schema::new(None, schema.fields.iter().map(own).collect());
        let projection = site.projection(&written, &schema, "properties");
        if written.fields.iter().any(|field| field.ty == Type::Unknown) {
            return None;
        }
        let decoded =
            decode_json(&written, items.iter().map(|item| serde_json::to_string(&item.values).unwrap_or_default()));
        for failed in &decoded.failures {
            let item = &items[failed.index];
            let values = pointer(&pointer("items", failed.index), "values");
            let named = item.values.keys().find(|name| failed.message.starts_with(&format!("{name}: ")));
            let field = named.map_or_else(|| values.clone(), |name| pointer(&values, name));
            site.error("invalid_value", &field, format!("In {}, {}.", item.name, failed.message));
        }
        let records = Batch::from_arrays(decoded.columns, 0, items.len());
        let mut columns = projection.apply(&records, &mut Failures::new(items.len())).arrays();
        columns[column::ISSUE] = Arc::new(StringViewArray::from(vec![issue.as_deref(); items.len()]));
        columns[column::GROUP] = Arc::new(StringViewArray::from(vec![group.as_deref(); items.len()]));
        columns[column::NAME] = Arc::new(StringViewArray::from_iter_values(items.iter().map(|item| &item.name)));
        Some(Self { schema, columns, items, days })
    }
}

fn declared(site: &mut Site<'_>, properties: &IndexMap<String, TypeName>) -> Schema {
    let (catalog, mut schema) = (site.catalog(), Schema::default());
    for (name, ty) in properties {
        let field = pointer("properties", name);
        if name.is_empty() {
            site.error("no_name", &field, "A property needs a name.");
        } else if FILLED_IN.contains(&name.as_str()) {
            site.error("duplicate_name", &field, format!("Every proposition has {name} already. Choose another name."));
        }
        let ty = site.or_report(catalog.parse_type(ty, &field)).unwrap_or(Type::Unknown);
        schema.fields.push(Field::new(name.as_str(), ty));
    }
    site.compiler.uses.extend(classes_in(&schema).filter_map(|name| catalog.resolve("class", name, None)).cloned());
    schema
}

fn check_value_names(site: &mut Site<'_>, item: &Item, schema: &Schema, field: &str) {
    let settable = || schema.names().filter(|name| !FILLED_IN.contains(name));
    for (name, value) in &item.values {
        let field = pointer(field, name);
        match schema.type_of(name).filter(|_| !FILLED_IN.contains(&name.as_str())) {
            Some(ty) => site.compiler.faults.extend(flowloom_expr::stray_keys(&field, value, ty)),
            None => {
                let message =
                    format!("{} has a value for {name}, which is not one of the rule's properties.", item.name);
                let fault = Fault::error("unknown_property", message).at(field);
                site.report(fault.suggesting_key(did_you_mean(name, settable())));
            }
        }
    }
}

impl Item {
    fn days(&self, site: &mut Site<'_>, field: &str) -> RangeInclusive<i32> {
        let mut day = |key: &str, text: &Option<String>| {
            let text = text.as_deref().filter(|text| !text.is_empty())?;
            let day = scalar_read::date(text);
            if day.is_none() {
                site.error("invalid_value", &pointer(field, key), format!("{text} is not a date, such as 2026-12-31."));
            }
            day
        };
        let days = day("start", &self.start).unwrap_or(i32::MIN)..=day("end", &self.end).unwrap_or(i32::MAX);
        if days.is_empty() {
            let message = format!("{} ends before it starts, so it is never offered.", self.name);
            site.report(Fault::warning("never_offered", message).at(pointer(field, "end")));
        }
        days
    }
}

/// Gives the active, current propositions of a rule, in its order.
#[derive(Deserialize, JsonSchema)]
struct Offer {
    #[schemars(title = "Propositions", extend("x-rule" = "propositions"))]
    rule: RuleRef,
    /// Only the propositions with these names. Without any, all of them.
    #[serde(default)]
    #[schemars(title = "Only these", extend("x-widget" = "proposition_names"))]
    names: Vec<String>,
}

impl Shape for Offer {
    fn summary(&self) -> String {
        if self.names.is_empty() {
            self.rule.to_string()
        } else {
            format!("{}: {}", &*self.rule, self.names.join(", "))
        }
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let customer = site.primary.clone()?;
        let rule = called_rule(site, "propositions", &self.rule, &customer)?;
        let Table { schema, columns, items, days } = within_rule(site, rule, Table::read)??;
        let known = || items.iter().map(|item| item.name.as_str());
        let (all, named): (HashSet<&str>, HashSet<&String>) = (known().collect(), self.names.iter().collect());
        for (index, name) in self.names.iter().enumerate().filter(|(_, name)| !all.contains(name.as_str())) {
            let fault =
                Fault::error("unknown_proposition", format!("{} has no proposition called {name}.", rule.name()));
            site.report(fault.at(pointer("names", index)).suggesting_value(did_you_mean(name, known())));
        }
        let is_taken = |row: &usize| items[*row].active && (named.is_empty() || named.contains(&items[*row].name));
        let rows: Vec<usize> = (0..items.len()).filter(is_taken).collect();
        // A tag goes by the name, so that a proposition keeps its draws when others come and go.
        let salt = super::shapes::salt(site);
        let tags = tag_column(rows.iter().map(|row| tag(mix_text(salt, &items[*row].name), 0, false)));
        let untaken = |row: usize| {
            let reason =
                if items[row].active { "It is not among those that the shape names" } else { "It is not active" };
            (offer_at(&columns, row), reason.into())
        };
        let untaken = (0..items.len()).filter(|row| site.checker.explains && !is_taken(row)).map(untaken).collect();
        let taken = Rows::from_iter_values(rows.iter().map(|row| *row as u32));
        let columns =
            columns.iter().map(|column| flowloom_records::arrays::take(column, &taken)).chain([tags]).collect();
        let mut offering = Offering::new(columns, rows.iter().map(|row| days[*row].clone()).collect());
        offering.untaken = untaken;
        Some(step(offering, schema))
    }
}

struct Offering {
    /// A row for each proposition. The last column has the tags.
    columns: Vec<ArrayRef>,
    /// The value of each column that is the same for all.
    shared: Vec<Option<ArrayRef>>,
    days: Vec<RangeInclusive<i32>>,
    /// Where the checker explains: the rule's other propositions, each with why it is left out.
    untaken: Vec<(explain::Offer, String)>,
}

fn offer_at(columns: &[ArrayRef], row: usize) -> explain::Offer {
    let [group, name] = [column::GROUP, column::NAME].map(|index| scalar_write::text_of(&columns[index], row));
    explain::Offer { group, name, ..Default::default() }
}

impl Offering {
    fn new(columns: Vec<ArrayRef>, days: Vec<RangeInclusive<i32>>) -> Self {
        let shared = |(index, column): (usize, &ArrayRef)| {
            let is_shared = index <= column::GROUP || column.null_count() == column.len();
            (is_shared && !column.is_empty()).then(|| column.slice(0, 1))
        };
        Self { shared: columns.iter().enumerate().map(shared).collect(), columns, days, untaken: Vec::new() }
    }

    fn part(
        &self,
        owners: Option<Rows>,
        live: BooleanBuffer,
        mut spread: impl FnMut(&ArrayRef) -> Column,
    ) -> Option<Part> {
        let column = |(all, shared): (&ArrayRef, &Option<ArrayRef>)| match shared {
            Some(value) => Column::repeated(value.clone(), live.len()),
            None => spread(all),
        };
        let mut columns: Vec<Column> = self.columns.iter().zip(&self.shared).map(column).collect();
        Some(Part { tags: columns.pop()?, columns, owners, live }).filter(|part| part.live.has_true())
    }
}

impl Step for Offering {
    fn run(&self, _: Vec<Part>, _: Vec<Part>, round: &mut Round<'_>) -> Result<Outputs> {
        let today = round.clock.now.div_euclid(MICROS_PER_DAY) as i32;
        let current: Vec<u32> =
            (0..).zip(&self.days).filter(|(_, days)| days.contains(&today)).map(|(row, _)| row).collect();
        let customers = round.len();
        let parts: Vec<Option<Part>> = if customers >= MANY_CUSTOMERS {
            let one = |row: &u32| {
                self.part(None, round.wanted.clone(), |all| Column::repeated(all.slice(*row as usize, 1), customers))
            };
            current.iter().map(one).collect()
        } else {
            let mut owners = Vec::with_capacity(customers * current.len());
            round
                .wanted
                .set_indices_u32()
                .for_each(|customer| owners.extend(std::iter::repeat_n(customer, current.len())));
            let (is_whole, live) =
                (customers == 1 && owners.len() == self.days.len(), BooleanBuffer::new_set(owners.len()));
            let mut selection = Selection::new(current.repeat(round.wanted.count_set_bits()).into());
            let spread = |all: &ArrayRef| if is_whole { all.clone().into() } else { selection.of(&all.clone().into()) };
            vec![self.part(Some(owners.into()), live, spread)]
        };
        Ok([parts.into_iter().flatten().map(|part| round.signed(part)).collect(), Vec::new()])
    }

    fn withheld(&self, round: &Round<'_>) -> Vec<(explain::Offer, String)> {
        let today = round.clock.now.div_euclid(MICROS_PER_DAY) as i32;
        let date = |day: i32| {
            let day: ArrayRef = Arc::new(Date32Array::from(vec![day]));
            scalar_write::text_of(&day, 0).unwrap_or_default()
        };
        let untimely = self.days.iter().enumerate().filter(|(_, days)| !days.contains(&today)).map(|(row, days)| {
            let (verb, day) = if today < *days.start() { ("starts", days.start()) } else { ("ended", days.end()) };
            (offer_at(&self.columns, row), format!("It {verb} on {}, and today is {}", date(*day), date(today)))
        });
        untimely.chain(self.untaken.iter().cloned()).collect()
    }

    fn breadth(&self) -> usize {
        self.days.len()
    }
}
