//! A report's groups and totals, worked out by the server.

use flowloom_model::Type;
use flowloom_model::selection::{Summary, Total};

use super::mapping::{Mapping, clause};

impl Mapping<'_> {
    /// Each group's record, and after it whether all of the group's rows fit the class.
    pub fn summary(&self, Summary { group_by, totals }: &Summary, conditions: &[String]) -> Option<String> {
        let own = self.columns.len().checked_sub(totals.len())?;
        let fits = (0..own).map(|index| Some(format!("({})", self.fits(index)?))).collect::<Option<Vec<_>>>()?;
        let mut given = vec![format!("({}) IS NOT FALSE AS fits", fits.join(" AND "))];
        let mut value = |index: usize| {
            let (sql, cast) = self.comparable(index)?;
            given.push(format!("{sql} AS v{}", given.len()));
            Some((format!("v{}", given.len() - 1), cast))
        };
        let (mut selected, mut groups) = (vec!["NULL::text".to_owned(); own], Vec::new());
        for index in group_by {
            let (name, cast) = value(*index)?;
            selected[*index] = readable(&name, cast);
            groups.push(name);
        }
        for total in totals {
            let mut call =
                |function: &str, index| value(index).map(|(name, cast)| (format!("{function}({name})"), cast));
            selected.push(match *total {
                Total::Records => "count(*)".into(),
                Total::Count(index) => call("count", index)?.0,
                Total::Sum(index) => call("sum", index)?.0 + "::text",
                Total::Min(index) => call("min", index).map(|(sql, cast)| readable(&sql, cast))?,
                Total::Max(index) => call("max", index).map(|(sql, cast)| readable(&sql, cast))?,
            });
        }
        let mut grouping = clause("GROUP BY", &groups, ", ");
        if !groups.is_empty() {
            given.push(format!("{} AS place", self.place()));
            grouping += " ORDER BY min(place)";
        }
        let rows =
            format!("SELECT {} FROM {}{}", given.join(", "), self.relation.sql, clause("WHERE", conditions, " AND "));
        let selected = selected.iter().enumerate().map(|(index, sql)| format!("{sql} AS flowloom_{index}, "));
        Some(format!(
            "SELECT {}coalesce(bool_and(fits), true) FROM ({rows}) AS given{grouping}",
            String::from_iter(selected)
        ))
    }

    /// What rises through a scan, since groups come in the order of their first records. A single key saves a sort.
    fn place(&self) -> String {
        let key = match self.table.layout.keys[..] {
            [key] if *self.ty(key) != Type::Boolean => self.comparable(key),
            _ => None,
        };
        key.map_or_else(
            || format!("row_number() OVER ({})", clause("ORDER BY", &self.full_order(), ", ")),
            |(key, _)| key,
        )
    }
}

fn readable(sql: &str, cast: &str) -> String {
    match cast {
        "numeric" => format!("{sql}::text"),
        "bool" => format!("{sql}::int4::int8"),
        "timestamp" => format!("{sql}::timestamptz"),
        _ => format!("{sql}::{cast}"),
    }
}
