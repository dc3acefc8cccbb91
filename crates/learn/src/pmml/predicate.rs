//! The conditions of tree nodes, segments and scorecard attributes, which may be true, false or unknown.

use std::cmp::Ordering;

use flowloom_model::Result;

use super::functions::comparison;
use super::scope::Reader;
use super::value::{DataType, Literal, Set, Value};
use super::xml::{Element, array_items};

pub const PREDICATES: [&str; 5] = ["True", "False", "SimplePredicate", "SimpleSetPredicate", "CompoundPredicate"];

#[derive(Debug)]
pub enum Predicate {
    Always(bool),
    Compare(usize, fn(Ordering) -> bool, Literal),
    IsMissing(usize, bool),
    IsIn(usize, Set, bool),
    Compound(Join, Vec<Predicate>),
}

#[derive(Debug, Clone, Copy)]
pub enum Join {
    And,
    Or,
    Xor,
    Surrogate,
}

impl Predicate {
    pub fn holds(&self, slots: &[Value]) -> Option<bool> {
        let known = |slot: &usize| Some(&slots[*slot]).filter(|value| !value.is_missing());
        match self {
            Self::Always(truth) => Some(*truth),
            Self::Compare(slot, holds, value) => Some(holds(known(slot)?.order(value))),
            Self::IsMissing(slot, wanted) => Some(known(slot).is_none() == *wanted),
            Self::IsIn(slot, set, wanted) => Some(set.contains(known(slot)?) == *wanted),
            Self::Compound(join, parts) => {
                let mut truths = parts.iter().map(|part| part.holds(slots));
                let decisive = match join {
                    Join::Surrogate => return truths.flatten().next(),
                    Join::Xor => return truths.try_fold(false, |odd, truth| Some(odd ^ truth?)),
                    Join::And => false,
                    Join::Or => true,
                };
                let mut result = Some(!decisive);
                for truth in truths {
                    if truth == Some(decisive) {
                        return truth;
                    }
                    result = result.and(truth);
                }
                result
            }
        }
    }
}

impl<'x> Reader<'x> {
    /// The predicate among the children of `holder`.
    pub fn condition(&mut self, scope: usize, holder: Element<'x>) -> Result<Predicate> {
        let predicate = holder.children().find(|child| PREDICATES.contains(&child.name()));
        self.predicate(scope, predicate.ok_or_else(|| holder.error("has no predicate"))?)
    }

    fn predicate(&mut self, scope: usize, element: Element<'x>) -> Result<Predicate> {
        Ok(match element.name() {
            "True" => Predicate::Always(true),
            "False" => Predicate::Always(false),
            "SimplePredicate" => {
                let field = self.field(scope, element, "field")?;
                let operator = element.need("operator")?;
                // Texts are ordered only by their field's own list, and never by their spelling.
                let meaningful = field.ty != DataType::Text || matches!(operator, "equal" | "notEqual");
                match (operator, comparison(operator).filter(|_| meaningful)) {
                    ("isMissing" | "isNotMissing", _) => Predicate::IsMissing(field.index, operator == "isMissing"),
                    (_, Some(holds)) => {
                        Predicate::Compare(field.index, holds, field.ty.read(element, element.need("value")?)?)
                    }
                    (_, None) => return Err(element.unsupported_value("operator")),
                }
            }
            "SimpleSetPredicate" => {
                let field = self.field(scope, element, "field")?;
                let array = element.child("Array")?;
                let members =
                    array_items(array).iter().map(|item| field.ty.read(array, item)).collect::<Result<_>>()?;
                let wanted = element.choice("booleanOperator", &[("isIn", true), ("isNotIn", false)])?;
                Predicate::IsIn(field.index, Set::new(members), wanted)
            }
            "CompoundPredicate" => {
                let joins = [("and", Join::And), ("or", Join::Or), ("xor", Join::Xor), ("surrogate", Join::Surrogate)];
                let parts = element.children().map(|part| self.predicate(scope, part)).collect::<Result<_>>()?;
                Predicate::Compound(element.choice("booleanOperator", &joins)?, parts)
            }
            _ => return Err(element.unsupported()),
        })
    }
}
