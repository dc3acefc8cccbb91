//! Says why a condition holds or not for one record, in the record's own values: `Age (17) is not ≥ 18`.
//!
//! Each part of the expression is compiled once more by itself, so its value comes from the same kernels and the same
//! draws as in the whole. Only a compiler that [`Compiler::explains`] does that work.

use std::sync::Arc;

use arrow::array::Array;
use arrow::datatypes::DataType;
use flowloom_model::Type;
use flowloom_records::json_read::excerpt;
use flowloom_records::json_write::json_of;
use flowloom_records::scalar_write::text_of;

use crate::compiler::Site;
use crate::syntax::{Comparison, Kind, Node, Operator};
use crate::{Compiler, Expr, Failures, Frame, summary};

/// How many of the properties in a formula are quoted.
const MOST_PROPERTIES: usize = 6;
/// How many parts of one `&&` or `||` are named.
const MOST_PARTS: usize = 12;

type Links<'n> = &'n [(Operator, Node)];

pub(crate) struct Wording {
    term: Term,
    clause: Option<Clause>,
}

/// A value, as the user wrote it.
struct Term {
    label: String,
    /// There is none where the label says it all, as that of a number does.
    value: Option<Expr>,
    /// The properties that a formula reads.
    properties: Vec<(String, Expr)>,
}

enum Clause {
    /// All must hold, or else any one.
    Joined {
        all: bool,
        parts: Vec<Clause>,
    },
    Not(Box<Clause>),
    When(String, Expr),
    /// `verbs` are for when it holds, and for when it does not.
    Test {
        holds: Expr,
        subject: Term,
        verbs: Verbs,
        object: Option<Term>,
    },
    Other(Expr, Term),
}

type Verbs = [&'static str; 2];

fn verbs_of(operator: Operator) -> Option<Verbs> {
    Some(match operator {
        Operator::Compare(Comparison::Equal) => ["is", "is not"],
        Operator::Compare(Comparison::NotEqual) => ["is not", "is"],
        Operator::Compare(Comparison::Less) => ["is <", "is not <"],
        Operator::Compare(Comparison::AtMost) => ["is ≤", "is not ≤"],
        Operator::Compare(Comparison::Greater) => ["is >", "is not >"],
        Operator::Compare(Comparison::AtLeast) => ["is ≥", "is not ≥"],
        Operator::In => ["is in", "is not in"],
        _ => return None,
    })
}

fn verbs_of_function(name: &str) -> Option<Verbs> {
    Some(match name {
        "contains" => ["contains", "does not contain"],
        "starts_with" => ["starts with", "does not start with"],
        "ends_with" => ["ends with", "does not end with"],
        "matches" => ["matches", "does not match"],
        "is_empty" => ["is empty", "is not empty"],
        _ => return None,
    })
}

/// Collects the properties and parameters that an expression reads.
fn properties_in<'n>(node: &'n Node, found: &mut Vec<&'n Node>) {
    match &node.kind {
        Kind::Path(Some(base), _) if !matches!(base.kind, Kind::Word(_)) => properties_in(base, found),
        Kind::Path(..) => found.push(node),
        Kind::Not(inner) | Kind::Negate(inner) => properties_in(inner, found),
        Kind::List(items) | Kind::Call(_, items) => items.iter().for_each(|item| properties_in(item, found)),
        Kind::Chain(first, links) => operands(first, links).for_each(|operand| properties_in(operand, found)),
        _ => {}
    }
}

fn operands<'n>(first: &'n Node, links: Links<'n>) -> impl Iterator<Item = &'n Node> {
    [first].into_iter().chain(links.iter().map(|(_, operand)| operand))
}

fn label(first: &Node, links: Links<'_>, site: &Site) -> String {
    let end = links.last().map_or(first, |(_, last)| last).span.end;
    excerpt(&summary(&site.text[first.span.start..end])).into()
}

impl Compiler<'_> {
    /// Compiles an expression that can put itself into words.
    pub(crate) fn lower_worded(&mut self, node: &Node, site: &Site) -> Expr {
        self.explains = false;
        let start = self.salt;
        let mut whole = self.lower(node, site);
        if !whole.is_unknown() {
            let (end, faults) = (std::mem::replace(&mut self.salt, start), self.faults.len());
            let term = self.term(node, &[], site);
            self.salt = start;
            let clause = (whole.ty == Type::Boolean).then(|| self.clause(node, &[], site));
            whole.wording = Some(Arc::new(Wording { term, clause }));
            self.salt = end;
            self.faults.truncate(faults);
        }
        self.explains = true;
        whole
    }

    /// Called rules have counted towards their limit already.
    fn again(&mut self, first: &Node, links: Links<'_>, site: &Site) -> Expr {
        let inlined = std::mem::take(&mut self.inlined);
        let value = self.chain(first, links, site);
        self.inlined = inlined;
        value
    }

    fn term(&mut self, first: &Node, links: Links<'_>, site: &Site) -> Term {
        let (value, label, mut read) = (self.again(first, links, site), label(first, links, site), Vec::new());
        operands(first, links).for_each(|operand| properties_in(operand, &mut read));
        let says_it_all = value.is_unknown() || (read.is_empty() && value.as_constant().is_some());
        let mut properties: Vec<(String, Expr)> = Vec::new();
        for node in read {
            let name = self::label(node, &[], site);
            if properties.len() < MOST_PROPERTIES && name != label && properties.iter().all(|(own, _)| *own != name) {
                properties.push((name, self.lower(node, site)));
            }
        }
        Term { label, value: (!says_it_all).then_some(value), properties }
    }

    fn clause(&mut self, first: &Node, links: Links<'_>, site: &Site) -> Clause {
        match (links.split_last(), &first.kind) {
            (Some(((joiner @ (Operator::And | Operator::Or), _), _)), _) => {
                let (head, joined) =
                    links.split_at(links.iter().take_while(|(operator, _)| operator != joiner).count());
                let mut parts = vec![self.clause(first, head, site)];
                parts.extend(joined.iter().map(|(_, operand)| self.clause(operand, &[], site)));
                Clause::Joined { all: *joiner == Operator::And, parts }
            }
            (None, Kind::Chain(first, links)) => self.clause(first, links, site),
            (None, Kind::Not(inner)) => Clause::Not(self.clause(inner, &[], site).into()),
            (None, Kind::Call(name, arguments))
                if let ("when", [Node { kind: Kind::Text(rule), .. }]) = (&*name.text, &arguments[..]) =>
            {
                self.explains = true;
                let holds = self.again(first, links, site);
                self.explains = false;
                Clause::When(rule.clone(), holds)
            }
            _ => self.test(first, links, site),
        }
    }

    fn test(&mut self, first: &Node, links: Links<'_>, site: &Site) -> Clause {
        let start = self.salt;
        let holds = self.again(first, links, site);
        self.salt = start;
        let sides = match (links.split_last(), &first.kind) {
            (Some(((operator, object), before)), _) => {
                verbs_of(*operator).map(|verbs| (first, before, verbs, Some(object)))
            }
            (None, Kind::Call(name, arguments)) => {
                verbs_of_function(&name.text).map(|verbs| (&arguments[0], links, verbs, arguments.get(1)))
            }
            _ => None,
        };
        let Some((subject, before, verbs, object)) = sides else {
            return Clause::Other(holds, self.term(first, links, site));
        };
        let subject = self.term(subject, before, site);
        Clause::Test { holds, subject, verbs, object: object.map(|object| self.term(object, &[], site)) }
    }
}

/// A value as an expression would spell it.
fn spelled(value: &Expr, frame: &Frame<'_>) -> String {
    let mut failures = Failures::new(1);
    let values = value.evaluate(frame, &mut failures);
    if !failures.is_empty() {
        return "an error".into();
    }
    if values.data_type().is_nested() || *values.data_type() == DataType::Utf8View {
        return excerpt(&json_of(&values, 0)).into();
    }
    text_of(&values, 0).unwrap_or_else(|| "null".into())
}

impl Term {
    fn with_value(&self, frame: &Frame<'_>) -> String {
        match &self.value {
            Some(value) => format!("{} ({})", self.label, spelled(value, frame)),
            None => self.label.clone(),
        }
    }

    fn stated(&self, frame: &Frame<'_>) -> String {
        match &self.value {
            Some(value) => format!("{} is {}{}", self.label, spelled(value, frame), read_by([self], frame)),
            None => format!("It is always {}", self.label),
        }
    }
}

fn read_by<'t>(terms: impl IntoIterator<Item = &'t Term>, frame: &Frame<'_>) -> String {
    let properties = terms.into_iter().flat_map(|term| &term.properties);
    let values: Vec<String> = properties.map(|(name, value)| format!("{name} is {}", spelled(value, frame))).collect();
    if values.is_empty() { String::new() } else { format!(", where {}", values.join(" and ")) }
}

impl Clause {
    /// Whether it holds, and the facts that decide that. There are none where it can't be computed.
    fn judge(&self, frame: &Frame<'_>) -> Option<(bool, Vec<String>)> {
        let truth = |condition: &Expr| {
            let mut failures = Failures::new(1);
            Some(condition.test(frame, &mut failures).value(0)).filter(|_| failures.is_empty())
        };
        match self {
            Self::Joined { all, parts } => {
                let judged: Vec<(bool, Vec<String>)> = parts.iter().filter_map(|part| part.judge(frame)).collect();
                let is_overruled = judged.iter().any(|(holds, _)| holds != all);
                let holds = is_overruled != *all;
                // Every part that stands in the way is named, since mending one of them would not be enough.
                let deciding = judged.into_iter().filter(|(own, _)| *own == holds);
                let most = if holds && !all { 1 } else { usize::MAX };
                let mut facts: Vec<String> = deciding.take(most).flat_map(|(_, facts)| facts).collect();
                if facts.len() > MOST_PARTS + 1 {
                    let more = facts.drain(MOST_PARTS..).len();
                    facts.push(format!("And {more} more parts like these"));
                }
                Some((holds, facts))
            }
            Self::Not(inner) => inner.judge(frame).map(|(holds, facts)| (!holds, facts)),
            Self::When(rule, condition) => {
                let facts = condition.reasons(frame).into_iter().map(|fact| format!("{fact}, in the when rule {rule}"));
                Some((truth(condition)?, facts.collect()))
            }
            Self::Test { holds, subject, verbs, object } => {
                let holds = truth(holds)?;
                let verb = verbs[usize::from(!holds)];
                let is_plain = verb == "is" && object.as_ref().is_some_and(|object| object.value.is_none());
                let left = if is_plain { subject.label.clone() } else { subject.with_value(frame) };
                let right = object.as_ref().map(|object| format!(" {}", object.with_value(frame))).unwrap_or_default();
                Some((
                    holds,
                    vec![format!("{left} {verb}{right}{}", read_by([subject].into_iter().chain(object), frame))],
                ))
            }
            Self::Other(holds, term) => Some((truth(holds)?, vec![term.stated(frame)])),
        }
    }
}

/// Each takes a frame of one record, and needs an expression from a compiler that explains.
impl Expr {
    /// The facts that make a condition hold, or not.
    pub fn reasons(&self, frame: &Frame<'_>) -> Vec<String> {
        let clause = self.wording.as_ref().and_then(|wording| wording.clause.as_ref());
        clause.and_then(|clause| clause.judge(frame)).map_or_else(Vec::new, |(_, facts)| facts)
    }

    /// Such as `Age (17)`.
    pub fn with_value(&self, frame: &Frame<'_>) -> String {
        self.wording.as_ref().map_or_else(|| spelled(self, frame), |wording| wording.term.with_value(frame))
    }

    /// Such as `Price × Count is 21, where Price is 7 and Count is 3`.
    pub fn stated(&self, frame: &Frame<'_>) -> String {
        self.wording.as_ref().map_or_else(|| spelled(self, frame), |wording| wording.term.stated(frame))
    }
}
