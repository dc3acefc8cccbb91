//! The entry to checking. It never fails: it notes a fault, and goes on with a value of unknown type.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use flowloom_model::notes::Place;
use flowloom_model::types::property_reference;
use flowloom_model::{Catalog, Fault, Rule, SchemaRef, Type};
use flowloom_records::{mix, mix_text};

use crate::aggregate::Total;
use crate::functions::Call;
use crate::slip::{Checked, Slip, Span};
use crate::syntax::{Kind, parse_within};
use crate::{Expr, Parameters};

/// How deep expressions, steps and called rules may nest together, in units of one nested expression.
const MAX_DEPTH: usize = 224;
/// How many names the path of a property that is set may have.
const MAX_PATH: usize = 32;
/// On one expression. The fix of each holds the whole text.
const MAX_MARKERS: usize = 100;
const MAX_SUGGESTIONS: usize = 200;

/// A run hands each property on at each shape and step, so its work for a batch is their product.
pub const MAX_PASSED_ON: usize = 20_000_000;
pub const TOO_MUCH_PASSED_ON: &str = "The shapes and steps of a rule, times the properties that go through each, can come \
    to 20 million at most. Convert the records to a class with fewer properties, or split the rule.";

/// The records that an expression can read.
#[derive(Debug, Clone)]
pub struct Scope {
    pub record: SchemaRef,
    pub primary: Option<SchemaRef>,
    pub secondary: Option<SchemaRef>,
    /// What a strategy decided. A frame holds it as its secondary.
    pub decision: Option<SchemaRef>,
    pub parameters: SchemaRef,
    pub when_tests: WhenTests,
}

/// The record that `when(...)` tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WhenTests {
    Record,
    /// The customer, in a strategy.
    Primary,
    /// As `Primary`, inside the when rule itself: there `.X` reads the customer too.
    PrimaryAsRecord,
}

impl Scope {
    pub fn new(record: SchemaRef, parameters: SchemaRef) -> Self {
        Self { record, primary: None, secondary: None, decision: None, parameters, when_tests: WhenTests::Record }
    }

    pub(crate) fn with_record(&self, record: &SchemaRef) -> Self {
        Self { record: record.clone(), ..self.clone() }
    }
}

/// What an editor may offer in one field.
#[derive(Debug, Clone)]
pub struct Probe {
    pub field: String,
    pub scope: Scope,
    /// On a `set` itself: the record that its keys name.
    pub target: Option<SchemaRef>,
    /// On a `set` itself: whether it changes the record that it reads, so that later entries see earlier ones.
    pub in_place: bool,
    /// On `parameters` itself: those of the called rule.
    pub arguments: Option<SchemaRef>,
    pub aggregates: bool,
}

/// An expression's text, where it stands, and what it can read.
#[derive(Clone, Copy)]
pub(crate) struct Site<'s> {
    pub field: &'s str,
    pub text: &'s str,
    /// Whether the text is the field's last key and not its value.
    pub is_key: bool,
    pub scope: &'s Scope,
    /// In a summary: what the arguments of aggregates read.
    pub members: Option<&'s Scope>,
}

impl<'s> Site<'s> {
    pub fn new(field: &'s str, text: &'s str, scope: &'s Scope) -> Self {
        Self { field, text, is_key: false, scope, members: None }
    }

    pub fn as_key(self) -> Self {
        Self { is_key: true, ..self }
    }

    pub fn whole(&self) -> Span {
        0..self.text.len()
    }
}

/// Checks and compiles the expressions of one shape.
pub struct Compiler<'a> {
    pub faults: Vec<Fault>,
    /// The when and transform rules that are called, directly or not.
    pub uses: Vec<Arc<Rule>>,
    /// Whether an expression depends on which record of the source it is, and not only on its values.
    pub reads_identity: bool,
    /// Recorded only when this is `Some`.
    pub probes: Option<Vec<Probe>>,
    /// The name of the rule that is being compiled.
    pub rule_name: String,
    pub effects: Option<crate::Effects>,
    /// Whether its expressions can give their reasons.
    pub explains: bool,
    /// Whose fields these are, while the names in them are being noted.
    pub home: Option<Place>,
    /// Where in its field's text the expression starts.
    pub(crate) offset: usize,
    pub(crate) catalog: &'a Catalog,
    /// The aggregate calls of the summary that is being compiled.
    pub(crate) totals: Vec<Total>,
    /// The rules that are being compiled, outermost first.
    pub(crate) calling: Vec<Arc<Rule>>,
    /// The parameters of the when rules among them.
    pub(crate) when_parameters: Vec<Parameters>,
    /// The first error that each rule has on its own class, by id.
    pub(crate) verdicts: HashMap<String, Option<Fault>>,
    /// The size of the rules that were compiled into their callers so far.
    pub(crate) inlined: usize,
    /// The ids of those among `uses` that were called here.
    pub(crate) called: HashSet<String>,
    /// The properties that the rule's shapes and steps have passed on so far, each counted each time.
    pub passed_on: usize,
    /// How many markers the rule's earlier shapes have.
    pub earlier_faults: usize,
    /// The positions of the secondary's properties that expressions read.
    pub secondary_reads: HashSet<usize>,
    depth: usize,
    pub(crate) salt: u64,
}

impl<'a> Compiler<'a> {
    /// `place` tells this shape's draws from those of others.
    pub fn new(catalog: &'a Catalog, place: &str) -> Self {
        Self {
            faults: Vec::new(),
            uses: Vec::new(),
            reads_identity: false,
            probes: None,
            effects: None,
            explains: false,
            home: None,
            offset: 0,
            rule_name: String::new(),
            catalog,
            totals: Vec::new(),
            calling: Vec::new(),
            when_parameters: Vec::new(),
            verdicts: HashMap::new(),
            inlined: 0,
            called: HashSet::new(),
            passed_on: 0,
            earlier_faults: 0,
            secondary_reads: HashSet::new(),
            depth: 0,
            salt: mix_text(0, place),
        }
    }

    pub fn expression(&mut self, field: &str, text: &str, scope: &Scope) -> Expr {
        self.probe(field, scope, |_| {});
        self.compile(&Site::new(field, text, scope))
    }

    /// An expression that is the last key of `field`, as in `on`. Its fixes rename that key.
    pub fn key_expression(&mut self, field: &str, text: &str, scope: &Scope) -> Expr {
        self.compile(&Site::new(field, text, scope).as_key())
    }

    /// An expression converted to `ty` under the assignment rule.
    pub fn expression_as(&mut self, field: &str, text: &str, scope: &Scope, ty: &Type) -> Expr {
        let site = Site::new(field, text, scope);
        let mut call = Call::new(text, site.whole(), vec![(self.expression(field, text, scope), site.whole())]);
        let wording = call.arguments[0].wording.clone();
        let converted = call.expect(0, ty).map(|()| call.arguments.remove(0));
        let mut converted = self.or_unknown(converted, &site);
        converted.wording = wording;
        converted
    }

    pub fn condition(&mut self, field: &str, text: &str, scope: &Scope) -> Expr {
        self.expression_as(field, text, scope, &Type::Boolean)
    }

    /// An expression that must be just a property of the record, such as `.A` or `.A.B`.
    pub fn property(&mut self, field: &str, text: &str, scope: &Scope) -> Expr {
        let value = self.expression(field, text, scope);
        if value.is_unknown() || value.path.is_some() {
            return value;
        }
        let site = Site::new(field, text, scope);
        let message = "Choose a property of the record here, such as .Name or .Page.Name.";
        self.or_unknown(Err(Slip::new("not_a_property", &site.whole(), message)), &site)
    }

    pub(crate) fn compile(&mut self, site: &Site) -> Expr {
        match parse_within(site.text, MAX_DEPTH - self.depth) {
            Ok(node) if self.explains && site.members.is_none() => self.lower_worded(&node, site),
            Ok(node) => self.lower(&node, site),
            Err(slip) => self.or_unknown(Err(slip), site),
        }
    }

    /// The names in the path of a property that need not exist.
    pub(crate) fn place(&mut self, site: &Site) -> Option<Vec<Arc<str>>> {
        let slip = |message: &str| Slip::new("invalid_target", &site.whole(), message);
        let slip = match parse_within(site.text, MAX_DEPTH - self.depth).map(|node| node.kind) {
            Ok(Kind::Path(None, names)) if names.len() > MAX_PATH => {
                slip(&format!("A property's path can have {MAX_PATH} names at most."))
            }
            Ok(Kind::Path(None, names)) if names.iter().all(|name| !name.text.is_empty()) => {
                let path: Vec<Arc<str>> = names.iter().map(|name| name.text.as_str().into()).collect();
                self.note_target(site, &names, &path);
                return Some(path);
            }
            Ok(Kind::Path(Some(_), _)) => slip("Only the record's own properties can be set, such as .Name."),
            _ => {
                let name = site.text.trim().trim_start_matches('.');
                let meant = (!name.is_empty() && !name.contains('`')).then(|| property_reference(name));
                slip("Write the property to set with a dot before its name.").suggesting(meant)
            }
        };
        self.or_unknown(Err(slip), site);
        None
    }

    pub(crate) fn or_unknown(&mut self, value: Checked<Expr>, site: &Site) -> Expr {
        value.unwrap_or_else(|slip| {
            let marked = self.faults.iter().rev().take_while(|fault| fault.field.as_deref() == Some(site.field));
            if marked.count() < MAX_MARKERS {
                self.faults.push(slip.into_fault(site.field, site.text, site.is_key));
            }
            Expr::unknown()
        })
    }

    /// A suggestion compares a name with every property, so only a rule's first markers get one.
    pub(crate) fn suggests(&self) -> bool {
        self.earlier_faults + self.faults.len() < MAX_SUGGESTIONS
    }

    pub(crate) fn probe(&mut self, field: &str, scope: &Scope, adjust: impl FnOnce(&mut Probe)) {
        if let Some(probes) = &mut self.probes {
            let mut probe = Probe {
                field: field.into(),
                scope: scope.clone(),
                target: None,
                in_place: false,
                arguments: None,
                aggregates: false,
            };
            adjust(&mut probe);
            probes.push(probe);
        }
    }

    /// Goes `levels` deeper for `work`, or gives `None` past the limit that keeps the stack small.
    pub(crate) fn nested<T>(&mut self, levels: usize, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.depth + levels > MAX_DEPTH {
            return None;
        }
        self.depth += levels;
        let result = work(self);
        self.depth -= levels;
        Some(result)
    }

    /// Counts properties that are passed on, and says whether that is within the limit. Only the first excess is marked.
    pub(crate) fn pass_on(&mut self, properties: usize, field: &str) -> bool {
        let was_within = self.passed_on <= MAX_PASSED_ON;
        self.passed_on += properties;
        if was_within && self.passed_on > MAX_PASSED_ON {
            self.faults.push(Fault::error("too_large", TOO_MUCH_PASSED_ON).at(field));
        }
        self.passed_on <= MAX_PASSED_ON
    }

    pub(crate) fn next_salt(&mut self) -> u64 {
        self.salt = mix(self.salt, 1);
        self.salt
    }
}

pub(crate) const TOO_DEEP: &str =
    "The expressions, steps and rules here are nested too deeply. Split them over shapes.";
