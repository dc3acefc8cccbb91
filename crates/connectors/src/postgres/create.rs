//! The tables that Flowloom makes.

use flowloom_model::{Result, Type, bail};
use flowloom_store::target::{Embedded, Table};

use super::catalog::{Name, Relation, new_name, quoted};
use super::session::Session;
use crate::Attempt;

/// In a store: when the record was saved.
pub const SAVED: &str = "flowloom_saved";
/// In Interaction History: the order in which the records came.
pub const ARRIVAL: &str = "flowloom_arrival";

/// Those of Flowloom's own have a prefix, so that no table of the user's is altered or purged by mistake.
pub fn name_of(table: &Table) -> Result<Name> {
    Ok(match table.remote().map(|remote| &remote.role) {
        Some(Embedded::Store { .. }) => Name::exactly(&format!("flowloom_store_{}", table.name)),
        Some(Embedded::History { .. }) => Name::exactly("flowloom_interaction_history"),
        Some(Embedded::Decisions) => Name::exactly("flowloom_stored_decisions"),
        _ => Name::parse(&table.name)?,
    })
}

/// The column that a time to live counts from.
pub fn age_column(table: &Table) -> String {
    quoted(if table.is_store() { SAVED } else { &table.layout.columns[table.layout.width() - 1] })
}

fn definition(table: &Table, index: usize) -> Result<String> {
    let ty = match table.layout.ty(index) {
        // Its index then gives code point order.
        Type::Text if table.layout.keys.contains(&index) => r#"text COLLATE "C""#,
        Type::Text => "text",
        Type::Integer => "bigint",
        Type::Decimal(_) if table.is_store() => "numeric",
        Type::Decimal(places) => &format!("numeric({}, {places})", flowloom_model::types::DECIMAL_DIGITS),
        Type::Double => "double precision",
        Type::Boolean => "boolean",
        Type::Date => "date",
        Type::DateTime => "timestamptz",
        // Nobody queries stored decisions, and this is quicker to save.
        _ if table.is_made_by_use() && !table.is_store() => "json",
        _ => "jsonb",
    };
    Ok(format!("{} {ty}", new_name(&table.layout.columns[index])?))
}

/// Does `make` in a transaction of its own, while no other process does the same.
pub fn one_at_a_time(session: &Session, make: impl FnOnce() -> Attempt<()>) -> Attempt<()> {
    session.begin()?;
    session.lock("create")?;
    make()?;
    Ok(session.commit()?)
}

/// Whether it must be created or, as a store whose class has grown, get more columns.
pub fn is_lacking(table: &Table, found: Option<&Relation>) -> bool {
    found.is_none_or(|found| table.is_store() && table.layout.columns.iter().any(|name| found.column(name).is_none()))
}

pub fn create_or_widen(session: &Session, table: &Table, name: &Name) -> Attempt<()> {
    one_at_a_time(session, || {
        let Some(found) = Relation::find(session, name)? else { return create(session, table, name) };
        let is_missing = |index: &usize| table.is_store() && found.column(&table.layout.columns[*index]).is_none();
        for index in (0..table.layout.width()).filter(is_missing) {
            session.run(&format!("ALTER TABLE {} ADD COLUMN {}", found.sql, definition(table, index)?))?;
        }
        Ok(())
    })
}

fn create(session: &Session, table: &Table, name: &Name) -> Attempt<()> {
    let layout = &table.layout;
    let name = format!("{}.{}", quoted(&schema_for(session, name)?), new_name(&name.tables[0])?);
    let column = |index: &usize| quoted(&layout.columns[*index]);
    let keys = layout.keys.iter().map(column).collect::<Vec<_>>().join(", ");
    let mut parts = (0..layout.width()).map(|index| definition(table, index)).collect::<Result<Vec<_>>>()?;
    let mut indexes = Vec::new();
    if table.is_store() {
        parts.push(format!("{SAVED} timestamptz NOT NULL DEFAULT now()"));
    }
    if table.is_history() {
        parts.push(format!("{ARRIVAL} bigint GENERATED ALWAYS AS IDENTITY"));
        let identifying: Vec<String> = flowloom_store::target::IDENTIFYING.map(|index| column(&index)).collect();
        // Nulls differ in an index, which is right for the interaction only. In an array they are the same.
        let (interaction, others) = (&identifying[0], identifying[1..].join(", "));
        indexes.push(format!("INDEX ON {name} ({keys})"));
        indexes
            .push(format!("UNIQUE INDEX ON {name} ({interaction}, (ARRAY[{others}])) WHERE {interaction} IS NOT NULL"));
    } else if !keys.is_empty() {
        parts.push(format!("PRIMARY KEY ({keys})"));
    }
    if table.is_made_by_use() {
        indexes.push(format!("INDEX ON {name} ({})", age_column(table)));
    }
    session.run(&format!("CREATE TABLE {name} ({})", parts.join(", ")))?;
    indexes.iter().try_for_each(|index| Ok(session.run(&format!("CREATE {index}"))?))
}

/// The schema in which a table of this name would be made.
pub fn schema_for(session: &Session, name: &Name) -> Attempt<String> {
    let sql = "SELECT CASE WHEN cardinality($1::text[]) = 0 THEN current_schema()::text ELSE (
        SELECT name FROM unnest($1) AS name JOIN pg_namespace ON nspname = name ORDER BY array_position($1, name) LIMIT 1
    ) END";
    let schema: Option<String> = session.row(sql, &[&name.schemas])?.get(0);
    let missing = || bail!("the database has no schema {}", name.schemas.first().map_or("on its search path", |it| it));
    Ok(schema.map_or_else(missing, Result::Ok)?)
}
