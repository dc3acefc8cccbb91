//! Finds the fields that a model names, and turns each one that it needs into a step that fills a slot.

use flowloom_model::Result;
use foldhash::HashMap;

use super::expression::Expression;
use super::value::{DataType, read_number};
use super::xml::{Element, MOST_DEPTH};

const MOST_CLASSES: usize = 256;
/// Functions are written out at each call, so a small file could otherwise ask for endless work.
const MOST_EXPRESSIONS: usize = 2_000_000;

/// Where a field's value is kept while a record is scored.
#[derive(Debug, Clone, Copy)]
pub struct Slot {
    pub index: usize,
    pub ty: DataType,
}

/// The fields that one model fills before and after it predicts.
#[derive(Debug, Default)]
pub struct Steps {
    pub before: Vec<(usize, Expression)>,
    pub after: Vec<(usize, Expression)>,
}

#[derive(Clone, Copy)]
pub enum Binding<'x> {
    Ready(Slot),
    /// A `DerivedField` or `OutputField` that nothing has needed yet.
    Declared(Element<'x>),
    BeingRead,
    /// An output of the segment with this scope.
    Passed(usize),
}

#[derive(Default)]
pub struct Scope<'x> {
    parent: Option<usize>,
    pub names: HashMap<&'x str, Binding<'x>>,
    /// The names that later models of a chain may read.
    pub outputs: Vec<&'x str>,
    pub steps: Steps,
}

/// What is known while a file is read.
#[derive(Default)]
pub struct Reader<'x> {
    pub dictionary: HashMap<&'x str, Element<'x>>,
    pub functions: HashMap<&'x str, Element<'x>>,
    pub scopes: Vec<Scope<'x>>,
    pub slots: usize,
    /// Every class that a model predicts. Probabilities are listed in this order.
    pub classes: Vec<&'x str>,
    depth: usize,
    expressions: usize,
}

impl<'x> Reader<'x> {
    pub fn open_scope(&mut self, parent: Option<usize>) -> usize {
        self.scopes.push(Scope { parent, ..Scope::default() });
        self.scopes.len() - 1
    }

    /// Gives `name` a new slot.
    pub fn bind(&mut self, scope: usize, name: &'x str, ty: DataType) -> Slot {
        let slot = Slot { index: self.slots, ty };
        self.slots += 1;
        self.scopes[scope].names.insert(name, Binding::Ready(slot));
        slot
    }

    pub fn declare(&mut self, scope: usize, field: Element<'x>) -> Result<()> {
        let name = field.need("name")?;
        let scope = &mut self.scopes[scope];
        scope.names.entry(name).or_insert(Binding::Declared(field));
        scope.outputs.extend((field.name() == "OutputField").then_some(name));
        Ok(())
    }

    /// Lets the rest of a chain read a segment's outputs.
    pub fn pass_outputs(&mut self, segment: usize, chain: usize) {
        for name in self.scopes[segment].outputs.clone() {
            self.scopes[chain].names.insert(name, Binding::Passed(segment));
            self.scopes[chain].outputs.push(name);
        }
    }

    /// The field that `attribute` of `user` names.
    pub fn field(&mut self, scope: usize, user: Element<'x>, attribute: &str) -> Result<Slot> {
        let name = user.need(attribute)?;
        let mut next = Some(scope);
        while let Some(scope) = next {
            next = match self.scopes[scope].names.get(name).copied() {
                None => self.scopes[scope].parent,
                Some(Binding::Passed(segment)) => Some(segment),
                Some(Binding::Ready(slot)) => return Ok(slot),
                Some(Binding::Declared(field)) => return self.define(scope, name, field),
                Some(Binding::BeingRead) => return Err(user.error(format!("makes the field {name} depend on itself"))),
            };
        }
        Err(user.error(format!("names the field {name}, which the model does not have")))
    }

    fn define(&mut self, scope: usize, name: &'x str, field: Element<'x>) -> Result<Slot> {
        self.scopes[scope].names.insert(name, Binding::BeingRead);
        let is_output = field.name() == "OutputField";
        let (expression, ty) = if is_output { self.output(scope, field)? } else { self.content(scope, field)? };
        let slot = self.bind(scope, name, ty);
        let steps = &mut self.scopes[scope].steps;
        if is_output { &mut steps.after } else { &mut steps.before }.push((slot.index, expression));
        Ok(slot)
    }

    /// Guards the reading of one expression, which may lead through other fields and functions.
    pub fn nested<T>(&mut self, element: Element, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expressions += 1;
        if self.depth == MOST_DEPTH {
            return Err(element.error(format!("is reached through more than {MOST_DEPTH} fields and functions")));
        } else if self.expressions > MOST_EXPRESSIONS {
            return Err(element.error(format!("brings the model past {MOST_EXPRESSIONS} expressions")));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// The number of the class that `attribute` names.
    pub fn class(&mut self, element: Element<'x>, attribute: &str) -> Result<usize> {
        let name = element.need(attribute)?;
        match self.classes.iter().position(|known| same_class(known, name)) {
            Some(index) => Ok(index),
            None if self.classes.len() == MOST_CLASSES => {
                Err(element.error(format!("brings the model past {MOST_CLASSES} classes")))
            }
            None => {
                self.classes.push(name);
                Ok(self.classes.len() - 1)
            }
        }
    }
}

/// Exporters write one class both as `1` and as `1.0`.
pub fn same_class(a: &str, b: &str) -> bool {
    a == b || read_number(a).is_some_and(|number| Some(number) == read_number(b))
}
