//! The part of a condition that a database can test.

use flowloom_model::selection::{Test, Total};
use flowloom_model::{Schema, Type};
use flowloom_records::builder::ScalarBuilder;
use flowloom_records::scalar_write::text_of;

use crate::syntax::{Comparison, Kind, Node, Operator, parse};

/// Every integer with this many digits is a double exactly.
const EXACT_DIGITS: usize = 15;

/// Tests that each matching record passes, and whether they are the whole condition, which must be sound. A value is a
/// template, in which `${Name}` stands for one of `parameters`. None of those may be null.
pub fn database_tests(condition: &str, record: &Schema, parameters: &Schema) -> (Vec<Test>, bool) {
    let Ok(node) = parse(condition).map(grouped) else { return (Vec::new(), false) };
    let parts = match &node.kind {
        Kind::Chain(first, rest) if rest.iter().all(|(operator, _)| *operator == Operator::And) => {
            operands(first, rest).collect()
        }
        _ => vec![&node],
    };
    // A part that can't be tested may fail a record, and a later part must not hide that record.
    let tests: Vec<Test> = parts.iter().map_while(|part| Names { record, parameters }.test(part)).collect();
    let is_whole = tests.len() == parts.len();
    (tests, is_whole)
}

/// The index of the scalar property that an expression is.
pub fn database_column(expression: &str, record: &Schema) -> Option<usize> {
    Names { record, parameters: record }.property(&parse(expression).ok()?)
}

/// The total that an expression is, if the order of the records can't change it.
pub fn database_total(expression: &str, record: &Schema) -> Option<Total> {
    let Kind::Call(function, arguments) = parse(expression).ok()?.kind else { return None };
    let index = match arguments.as_slice() {
        [] => return (function.text == "count").then_some(Total::Records),
        [argument] => Names { record, parameters: record }.property(argument)?,
        _ => return None,
    };
    match (&*function.text, &record.fields[index].ty) {
        ("count", _) => Some(Total::Count(index)),
        ("sum", Type::Integer | Type::Decimal(_)) => Some(Total::Sum(index)),
        (_, Type::Boolean) => None,
        ("min", _) => Some(Total::Min(index)),
        ("max", _) => Some(Total::Max(index)),
        _ => None,
    }
}

/// The parser's chains are flat, with ever looser operators. Here each `&&` or `||` has its operands by themselves.
fn grouped(Node { kind, span }: Node) -> Node {
    let kind = match kind {
        Kind::Not(inner) => Kind::Not(grouped(*inner).into()),
        Kind::Chain(first, mut rest) => {
            let loosest =
                rest.last().map(|(last, _)| *last).filter(|last| matches!(last, Operator::And | Operator::Or));
            let own = rest.split_off(rest.iter().position(|(operator, _)| Some(*operator) == loosest).unwrap_or(0));
            let first =
                if rest.is_empty() { *first } else { Node { kind: Kind::Chain(first, rest), span: span.clone() } };
            Kind::Chain(
                grouped(first).into(),
                own.into_iter().map(|(operator, node)| (operator, grouped(node))).collect(),
            )
        }
        other => other,
    };
    Node { kind, span }
}

fn operands<'a>(first: &'a Node, rest: &'a [(Operator, Node)]) -> impl Iterator<Item = &'a Node> {
    std::iter::once(first).chain(rest.iter().map(|(_, node)| node))
}

struct Names<'a> {
    record: &'a Schema,
    parameters: &'a Schema,
}

impl Names<'_> {
    fn test(&self, node: &Node) -> Option<Test> {
        match &node.kind {
            Kind::Not(inner) => Some(Test::Not(self.test(inner)?.into())),
            Kind::Path(..) => Some(Test::OneOf(self.property(node)?, vec!["true".into()])),
            Kind::Call(name, arguments) => self.call(&name.text, arguments),
            Kind::Chain(first, rest) => {
                let all = |wanted| rest.iter().all(|(operator, _)| *operator == wanted);
                let each = || operands(first, rest).map(|node| self.test(node)).collect::<Option<Vec<_>>>();
                match rest.as_slice() {
                    _ if all(Operator::And) => each().map(Test::All),
                    _ if all(Operator::Or) => each().map(Test::Any),
                    [(Operator::Compare(how), second)] => {
                        self.compare(first, *how, second).or_else(|| self.compare(second, mirrored(*how), first))
                    }
                    [(Operator::In, Node { kind: Kind::List(items), .. })] if !items.is_empty() => {
                        let property = self.property(first)?;
                        let values = items.iter().map(|item| self.value(item, property));
                        Some(Test::OneOf(property, values.collect::<Option<_>>()?))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn call(&self, function: &str, arguments: &[Node]) -> Option<Test> {
        let property = self.property(arguments.first()?)?;
        let is_text = self.record.fields[property].ty == Type::Text;
        Some(match (function, &arguments[1..]) {
            ("is_empty", []) if is_text => {
                Test::Any(vec![Test::IsNull(property), Test::OneOf(property, vec!["".into()])])
            }
            ("is_empty", []) => Test::IsNull(property),
            ("starts_with", [part]) => Test::StartsWith(property, self.value(part, property)?),
            ("ends_with", [part]) => Test::EndsWith(property, self.value(part, property)?),
            ("contains", [part]) => Test::Contains(property, self.value(part, property)?),
            _ => return None,
        })
    }

    fn compare(&self, left: &Node, how: Comparison, right: &Node) -> Option<Test> {
        let property = self.property(left)?;
        let equal = || match right.kind {
            Kind::Null => Some(Test::IsNull(property)),
            _ => Some(Test::OneOf(property, vec![self.value(right, property)?])),
        };
        let bound = match how {
            Comparison::Equal => return equal(),
            Comparison::NotEqual => return Some(Test::Not(equal()?.into())),
            Comparison::Less => Test::Below,
            Comparison::AtMost => Test::AtMost,
            Comparison::Greater => Test::Above,
            Comparison::AtLeast => Test::AtLeast,
        };
        Some(bound(property, self.value(right, property)?))
    }

    fn property(&self, node: &Node) -> Option<usize> {
        let Kind::Path(None, names) = &node.kind else { return None };
        let [name] = names.as_slice() else { return None };
        self.record.index_of(&name.text).filter(|index| self.record.fields[*index].ty.is_scalar())
    }

    /// There is none unless it is a constant that the property's type holds exactly.
    fn value(&self, node: &Node, property: usize) -> Option<String> {
        let ty = &self.record.fields[property].ty;
        let number = |digits: &str| match ty {
            Type::Double => digits.len() <= EXACT_DIGITS || digits.contains(['.', 'e', 'E']),
            Type::Integer | Type::Decimal(_) => !digits.contains(['e', 'E']),
            _ => false,
        };
        let text = match (&node.kind, ty) {
            (Kind::Text(text), Type::Text) => return (!text.contains("${")).then(|| text.clone()),
            (Kind::Boolean(value), Type::Boolean) => value.to_string(),
            (Kind::Number(digits), _) if number(digits) => digits.clone(),
            (Kind::Negate(inner), _) => match &inner.kind {
                Kind::Number(digits) if number(digits) => format!("-{digits}"),
                _ => return None,
            },
            (Kind::Call(function, arguments), Type::Date | Type::DateTime) => match arguments.as_slice() {
                [Node { kind: Kind::Text(text), .. }] if function.text == ty.to_string() => text.clone(),
                _ => return None,
            },
            (Kind::Path(Some(base), names), _) => {
                let (Kind::Word(word), [name]) = (&base.kind, names.as_slice()) else { return None };
                let is_plain = word.text == "Param" && !name.text.contains(['.', '}']);
                return (is_plain && self.parameters.type_of(&name.text)? == ty).then(|| format!("${{{}}}", name.text));
            }
            _ => return None,
        };
        let mut builder = ScalarBuilder::new(ty, 1);
        builder.push_text(&text).then(|| text_of(&builder.finish(), 0))?
    }
}

fn mirrored(how: Comparison) -> Comparison {
    match how {
        Comparison::Less => Comparison::Greater,
        Comparison::AtMost => Comparison::AtLeast,
        Comparison::Greater => Comparison::Less,
        Comparison::AtLeast => Comparison::AtMost,
        same => same,
    }
}

#[cfg(test)]
mod tests {
    use flowloom_model::Field;

    use super::*;

    fn tests(condition: &str) -> (Vec<Test>, bool) {
        let fields = [("N", Type::Integer), ("Price", Type::Decimal(2)), ("Name", Type::Text), ("Day", Type::Date)];
        let schema = Schema::new(None, fields.map(|(name, ty)| Field::new(name, ty)).into());
        database_tests(condition, &schema, &schema)
    }

    #[test]
    fn values_take_the_type_of_their_property() {
        let found = tests(r#"-1.5 < .Price && .Name != Param.Name && (.Day == null || .Day in [date("2026-03-01")])"#);
        let expected = vec![
            Test::Above(1, "-1.50".into()),
            Test::Not(Test::OneOf(2, vec!["${Name}".into()]).into()),
            Test::Any(vec![Test::IsNull(3), Test::OneOf(3, vec!["2026-03-01".into()])]),
        ];
        assert_eq!(found, (expected, true));
    }

    #[test]
    fn what_a_database_could_judge_otherwise_stays_with_the_engine() {
        assert_eq!(tests(".N > 1 && 1 / .N > 2 && .N < 9"), (vec![Test::Above(0, "1".into())], false));
        for condition in
            [".N > 1.5", ".Price == 1.005", ".N < 1e3", ".N == Param.Price", ".N in [1, null]", r#".Name == "${x}""#]
        {
            assert_eq!(tests(condition), (Vec::new(), false), "{condition}");
        }
    }
}
