//! Tests a connection, lists its tables and gives the properties that one's columns make.

use flowloom_model::Type;

use super::catalog::{Column, Kind, Name, Relation};
use super::session::Session;
use crate::{Attempt, Probe, Shape};

const SAMPLE_ROWS: usize = 100_000;
/// What a `numeric` without a scale gets at least, and at most.
const SAMPLED_PLACES: std::ops::RangeInclusive<i32> = 2..=18;

const ABOUT: &str = "
    SELECT split_part(current_setting('server_version'), ' ', 1),
        EXISTS (SELECT FROM pg_stat_ssl WHERE pid = pg_backend_pid() AND ssl)";

const TABLES: &str = "
    SELECT CASE WHEN NOT pg_table_is_visible(c.oid) THEN nspname::text END, relname::text
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)'
        AND relname !~ '^flowloom_(receipts$|store_|stored_decisions$|interaction_history$|model|learned$)'
        AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT, INSERT')
    ORDER BY 1 NULLS FIRST, 2 LIMIT 10000";

pub fn probe(session: &Session, name: Option<&str>) -> Attempt<Probe> {
    let about = session.row(ABOUT, &[])?;
    let protection = if about.get(1) { "over TLS" } else { "without TLS" };
    let mut probe =
        Probe { about: format!("PostgreSQL {}, {protection}", about.get::<_, &str>(0)), ..Probe::default() };
    for table in session.query(TABLES, &[])? {
        let parts = [table.get::<_, Option<&str>>(0), table.get(1)].into_iter().flatten().map(Name::spelled);
        probe.names.push(parts.collect::<Vec<_>>().join("."));
    }
    let name = name.filter(|name| !name.is_empty()).map(Name::parse).transpose()?;
    let Some(relation) = name.map(|name| Relation::find(session, &name)).transpose()?.flatten() else {
        return Ok(probe);
    };
    let mut columns = Vec::new();
    for column in &relation.columns {
        let ty = type_of(session, &relation, column, &mut probe.notes)?;
        let key = relation.primary_key.iter().position(|key| *key == column.name);
        columns.push(crate::Column {
            name: column.name.clone(),
            ty: if column.is_array { Type::list_of(ty) } else { ty },
            key,
        });
    }
    Ok(Probe { shape: Some(Shape::Columns(columns)), ..probe })
}

fn type_of(session: &Session, relation: &Relation, column: &Column, notes: &mut Vec<String>) -> Attempt<Type> {
    let mut as_text = |note: &str| {
        notes.push(format!("{} {note}", column.name));
        Type::Text
    };
    Ok(match column.kind {
        Kind::Integer { .. } => Type::Integer,
        Kind::Numeric { places: Some(places) } => match Type::parse_scalar(&format!("decimal({})", places.max(0))) {
            Some(decimal) => decimal,
            None => as_text("has more places than a decimal can, so it is text."),
        },
        Kind::Numeric { places: None } => {
            let value = if column.is_array { format!("unnest({})", column.sql()) } else { column.sql() };
            let sample = format!("SELECT {value} AS value FROM {} LIMIT {SAMPLE_ROWS}", relation.sql);
            let places: Option<i32> =
                session.row(&format!("SELECT max(scale(value)) FROM ({sample}) AS sample"), &[])?.get(0);
            match places.unwrap_or(0).max(*SAMPLED_PLACES.start()) {
                places if SAMPLED_PLACES.contains(&places) => {
                    notes
                        .push(format!("{} has no fixed places. The rows that were sampled fit {places}.", column.name));
                    Type::Decimal(places as u8)
                }
                _ => as_text("has more places than a decimal can, so it is text."),
            }
        }
        Kind::Money => Type::Decimal(2),
        Kind::Real | Kind::Double => Type::Double,
        Kind::Boolean => Type::Boolean,
        Kind::Date => Type::Date,
        Kind::Timestamp { has_zone, .. } => {
            notes.extend((!has_zone).then(|| format!("{} has no time zone, and is taken as UTC.", column.name)));
            Type::DateTime
        }
        Kind::Text { .. } | Kind::Uuid | Kind::Enum => Type::Text,
        Kind::Json | Kind::Jsonb => as_text("holds JSON, which is read as text. A page or a list can take its place."),
        Kind::Time { .. } | Kind::Composite | Kind::Other => {
            as_text(&format!("is {}, which is read as text.", column.cast))
        }
    })
}
