//! The part of a report that the server does, wherever the engine would get the same result.

use flowloom_model::selection::{Selection, Test, Top};
use flowloom_store::target::Rows;

use super::catalog::Kind;
use super::mapping::{Mapping, add_row};
use super::session::{Parameters, Session};
use crate::Attempt;

/// The first records and the groups are held until all have been seen to fit, so more are left to the engine.
const MOST_HELD: u64 = 100_000;

impl Mapping<'_> {
    /// The order of a report's own SQL could change under a filter.
    fn selection(&self) -> Option<&Selection> {
        self.table.remote().filter(|remote| remote.sql.is_none()).map(|remote| &remote.selection)
    }

    /// The conditions that it can test, and whether those are all.
    pub fn filter(&self, parameters: &mut Parameters) -> (Vec<String>, bool) {
        let tests = self.selection().map_or(&[][..], |selection| &selection.filter);
        let conditions: Vec<String> =
            tests.iter().filter_map(|test| parameters.attempt(|parameters| self.test(test, parameters))).collect();
        let is_whole = conditions.len() == tests.len();
        (conditions, is_whole)
    }

    /// Null stands for false, which only `NOT` would get wrong.
    fn test(&self, test: &Test, parameters: &mut Parameters) -> Option<String> {
        let mut joined = |tests: &[Test], neutral: &str, word: &str| {
            let parts = tests.iter().map(|test| Some(format!(" {word} {}", self.test(test, parameters)?)));
            Some(format!("({neutral}{})", parts.collect::<Option<String>>()?))
        };
        let (index, text, pattern) = match test {
            Test::All(tests) => return joined(tests, "true", "AND"),
            Test::Any(tests) => return joined(tests, "false", "OR"),
            Test::Not(test) => return Some(format!("({} IS NOT TRUE)", self.test(test, parameters)?)),
            Test::IsNull(index) => return Some(format!("({} IS NULL)", self.comparable(*index)?.0)),
            Test::OneOf(index, texts) => return self.one_of(*index, texts, parameters),
            Test::Below(index, text) => (index, text, "< ?"),
            Test::AtMost(index, text) => (index, text, "<= ?"),
            Test::Above(index, text) => (index, text, "> ?"),
            Test::AtLeast(index, text) => (index, text, ">= ?"),
            Test::StartsWith(index, text) => (index, text, "LIKE ? || '%'"),
            Test::EndsWith(index, text) => (index, text, "LIKE '%' || ?"),
            Test::Contains(index, text) => (index, text, "LIKE '%' || ? || '%'"),
        };
        let (value, cast) = self.comparable(*index).filter(|(_, cast)| can_be_read(text, cast))?;
        let escaped = || text.replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_");
        let given = parameters.bind(if pattern.starts_with("LIKE") { escaped() } else { text.clone() }, "text");
        Some(format!("({value} {})", pattern.replace('?', &format!("{given}::{cast}"))))
    }

    fn one_of(&self, index: usize, texts: &[String], parameters: &mut Parameters) -> Option<String> {
        let (value, cast) = self.comparable(index).filter(|(_, cast)| texts.iter().all(|it| can_be_read(it, cast)))?;
        let (column, given) = (self.columns[index]?, parameters.bind(texts.to_vec(), "text[]"));
        let exact = format!("{value} = ANY({given}::{cast}[])");
        Some(match column.whole_kind() {
            // The column's own collation finds its index.
            Kind::Text { is_padded: false, .. } => format!("({} = ANY({given}) AND {exact})", column.sql()),
            _ => format!("({exact})"),
        })
    }

    /// The order of a scan, even where there are no keys.
    pub fn full_order(&self) -> Vec<String> {
        let order = self.order();
        if order.is_empty() && self.relation.is_heap { vec!["ctid".into()] } else { order }
    }

    /// The first records or the groups, where the server can give them. A row that doesn't fit the class would take
    /// another's place or be counted, so then it can't.
    pub fn selected_part(&self, session: &Session, now: i64) -> Attempt<Option<Rows>> {
        let mut parameters = Parameters::default();
        let (mut conditions, is_whole) = self.filter(&mut parameters);
        conditions.extend(self.alive(now, &mut parameters));
        let sql = match self.selection().filter(|_| is_whole) {
            Some(Selection { summary: Some(summary), .. }) => {
                self.summary(summary, &conditions).map(|sql| format!("{sql} LIMIT {}", MOST_HELD + 1))
            }
            Some(Selection { top: Some(top), .. }) => self.top(top, &conditions),
            _ => None,
        };
        let Some(sql) = sql else { return Ok(None) };
        let (found, mut rows) = (session.query(&sql, &parameters.list())?, Rows::default());
        found.iter().for_each(|row| add_row(&mut rows, row, self.table));
        let is_whole = found.len() as u64 <= MOST_HELD;
        let all_fit = found.iter().all(|row| row.len() == self.columns.len() || row.get(self.columns.len()));
        Ok((is_whole && all_fit && self.table.decode(&rows).failures.is_empty()).then_some(rows))
    }

    fn top(&self, Top { by, count }: &Top, conditions: &[String]) -> Option<String> {
        let term = |(index, descends): &(usize, bool)| {
            Some(format!("{} {} NULLS LAST", self.comparable(*index)?.0, if *descends { "DESC" } else { "ASC" }))
        };
        let order = [by.iter().map(term).collect::<Option<_>>()?, self.full_order()].concat();
        (*count <= MOST_HELD).then(|| format!("{} LIMIT {count}", self.query(conditions, &order)))
    }
}

/// PostgreSQL has no NUL in text, and no year 0.
fn can_be_read(text: &str, cast: &str) -> bool {
    !text.contains('\0') && (cast == "text" || !text.starts_with("0000-"))
}
