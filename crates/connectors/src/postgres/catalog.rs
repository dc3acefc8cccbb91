//! What the server says of a table and its columns.

use flowloom_model::{Result, bail};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::session::Session;
use crate::Attempt;

/// PostgreSQL cuts longer names.
const NAME_BYTES: usize = 63;

const RELATION: &str = "
    SELECT c.oid, n.nspname::text, c.relname::text, c.relkind IN ('r', 'm'),
        c.relkind IN ('r', 'p') AND NOT (c.relrowsecurity OR c.relhasrules),
        current_setting('server_encoding') = 'UTF8',
        (WITH RECURSIVE above AS (
            SELECT c.oid UNION SELECT confrelid FROM pg_constraint JOIN above ON conrelid = above.oid AND contype = 'f'
        ) SELECT count(*) FROM above)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relname = ANY($2::text[]::name[])
        AND CASE WHEN cardinality($1::text[]) = 0 THEN pg_table_is_visible(c.oid) ELSE n.nspname::text = ANY($1) END
    ORDER BY array_position($2, c.relname::text), array_position($1, n.nspname::text) LIMIT 1";

/// Goes down through domains and arrays to the type of a single value.
const COLUMNS: &str = "
    WITH RECURSIVE step(number, type, modifier, is_array, depth) AS (
        SELECT attnum, atttypid, atttypmod, false, 0 FROM pg_attribute
        WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT number, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
            CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END, is_array OR typtype <> 'd', depth + 1
        FROM step JOIN pg_type ON oid = type WHERE typtype = 'd' OR (typcategory = 'A' AND typelem <> 0)
    )
    SELECT DISTINCT ON (number) attname::text, type, modifier, is_array, typtype::text, format_type(type, -1),
        attgenerated <> '', attidentity = 'a',
        CASE WHEN attidentity <> ''
            THEN format('nextval(%L)', pg_get_serial_sequence(attrelid::regclass::text, attname))
            WHEN attnotnull AND attgenerated = '' THEN pg_get_expr(adbin, adrelid) END,
        attnotnull AND NOT atthasdef AND attidentity = '' AND depth = 0
            AND EXISTS (SELECT FROM pg_class WHERE pg_class.oid = $1 AND relkind = 'r' AND NOT relhasrules)
            AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = $1 AND NOT tgisinternal)
    FROM step JOIN pg_type ON pg_type.oid = type JOIN pg_attribute ON attrelid = $1 AND attnum = number
        LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
    ORDER BY number, depth DESC";

const UNIQUE_INDEXES: &str = "
    SELECT indisprimary, indimmediate, ARRAY(
        SELECT attname::text FROM unnest(indkey::int2[]) WITH ORDINALITY AS key(number, place)
        JOIN pg_attribute ON attrelid = indrelid AND attnum = number WHERE place <= indnkeyatts ORDER BY place)
    FROM pg_index WHERE indrelid = $1 AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL";

/// What a column, or an item of an array, holds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Integer {
        bytes: usize,
    },
    Numeric {
        places: Option<i32>,
    },
    Money,
    Real,
    Double,
    Boolean,
    Date,
    /// With the digits of a second that it keeps.
    Timestamp {
        digits: u32,
        has_zone: bool,
    },
    Time {
        digits: u32,
    },
    Text {
        most: Option<usize>,
        is_padded: bool,
    },
    Uuid,
    Json,
    Jsonb,
    Enum,
    Composite,
    Other,
}

impl Kind {
    /// `modifier` is what stands in a type's brackets, as the server packs it.
    pub fn of(oid: u32, modifier: i32) -> Self {
        let digits = u32::try_from(modifier).unwrap_or(6);
        let size = (modifier >= 4).then(|| modifier - 4);
        let text = |is_padded| Self::Text { most: size.map(|size| size as usize), is_padded };
        match Type::from_oid(oid).unwrap_or(Type::UNKNOWN) {
            Type::INT2 => Self::Integer { bytes: 2 },
            Type::INT4 => Self::Integer { bytes: 4 },
            Type::INT8 => Self::Integer { bytes: 8 },
            // The scale is in the lowest 11 bits, with a sign.
            Type::NUMERIC => Self::Numeric { places: size.map(|size| size << 21 >> 21) },
            Type::MONEY => Self::Money,
            Type::FLOAT4 => Self::Real,
            Type::FLOAT8 => Self::Double,
            Type::BOOL => Self::Boolean,
            Type::DATE => Self::Date,
            Type::TIMESTAMP => Self::Timestamp { digits, has_zone: false },
            Type::TIMESTAMPTZ => Self::Timestamp { digits, has_zone: true },
            Type::TIME | Type::TIMETZ => Self::Time { digits },
            Type::TEXT | Type::VARCHAR => text(false),
            Type::BPCHAR => text(true),
            Type::UUID => Self::Uuid,
            Type::JSON => Self::Json,
            Type::JSONB => Self::Jsonb,
            _ => Self::Other,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer { .. } | Self::Numeric { .. } | Self::Money | Self::Real | Self::Double)
    }
}

#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
    pub is_array: bool,
    /// Its type in SQL, without a length or a precision, since a cast to those would cut and round.
    pub cast: String,
    pub is_generated: bool,
    pub is_always_identity: bool,
    /// The SQL of its default, if it takes no null.
    pub filler: Option<String>,
    /// Whether a row without a value here is sure to be refused. Finding that out row by row takes long.
    pub is_required: bool,
}

impl Column {
    fn of(row: &Row) -> Self {
        let kind = match row.get(4) {
            "e" => Kind::Enum,
            "c" => Kind::Composite,
            _ => Kind::of(row.get(1), row.get(2)),
        };
        let (is_array, cast): (bool, String) = (row.get(3), row.get(5));
        let cast = if is_array { cast + "[]" } else { cast };
        let (is_generated, is_always_identity, filler) = (row.get(6), row.get(7), row.get(8));
        Self {
            name: row.get(0),
            kind,
            is_array,
            cast,
            is_generated,
            is_always_identity,
            filler,
            is_required: row.get(9),
        }
    }

    pub fn sql(&self) -> String {
        quoted(&self.name)
    }

    /// To the code that reads and writes, an array is one more type that only has a text.
    pub fn whole_kind(&self) -> Kind {
        if self.is_array { Kind::Other } else { self.kind }
    }
}

/// A table, a view, or the result of a report's SQL.
#[derive(Debug, Default)]
pub struct Relation {
    pub schema: String,
    /// What follows `FROM`.
    pub sql: String,
    pub columns: Vec<Column>,
    pub primary_key: Vec<String>,
    /// The columns of each index that `ON CONFLICT` can use.
    pub unique: Vec<Vec<String>>,
    /// Whether each row has a place on disk.
    pub is_heap: bool,
    /// Whether `COPY` does what `INSERT` would.
    pub takes_copy: bool,
    pub is_utf8: bool,
    /// How many tables it refers to, directly or not, with itself.
    pub rank: usize,
}

impl Relation {
    pub fn find(session: &Session, name: &Name) -> Attempt<Option<Self>> {
        let Some(row) = session.query(RELATION, &[&name.schemas, &name.tables])?.pop() else { return Ok(None) };
        let oid: u32 = row.get(0);
        let mut relation = Self {
            schema: row.get(1),
            sql: format!("{}.{}", quoted(row.get(1)), quoted(row.get(2))),
            columns: session.query(COLUMNS, &[&oid])?.iter().map(Column::of).collect(),
            is_heap: row.get(3),
            takes_copy: row.get(4),
            is_utf8: row.get(5),
            rank: row.get::<_, i64>(6) as usize,
            ..Self::default()
        };
        for index in session.query(UNIQUE_INDEXES, &[&oid])? {
            if index.get(0) {
                relation.primary_key = index.get(2);
            }
            relation.unique.extend(index.get::<_, bool>(1).then(|| index.get(2)));
        }
        Ok(Some(relation))
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        let loosely = || self.columns.iter().find(|column| column.name.to_lowercase() == name.to_lowercase());
        self.columns.iter().find(|column| column.name == name).or_else(loosely)
    }
}

/// The spellings that a table may have, the one to create first.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Name {
    /// Without any, the search path decides.
    pub schemas: Vec<String>,
    pub tables: Vec<String>,
}

impl Name {
    pub fn exactly(table: &str) -> Self {
        Self { schemas: Vec::new(), tables: vec![table.into()] }
    }

    /// Reads `table` or `schema.table`. A part in double quotes is exact, and any other may also be in lower case.
    pub fn parse(text: &str) -> Result<Self> {
        let mut is_quoted = false;
        let is_dot = |character| {
            is_quoted ^= character == '"';
            character == '.' && !is_quoted
        };
        let spellings = |part: &str| match part.strip_prefix('"').and_then(|part| part.strip_suffix('"')) {
            Some(exact) => vec![exact.replace("\"\"", "\"")],
            None => vec![part.into(), part.to_ascii_lowercase()],
        };
        let mut parts: Vec<Vec<String>> = text.splitn(2, is_dot).map(spellings).collect();
        if parts.iter().any(|part| part[0].is_empty() || part[0].contains('\0')) {
            bail!("its name must be table or schema.table");
        }
        Ok(Self { tables: parts.pop().unwrap_or_default(), schemas: parts.pop().unwrap_or_default() })
    }

    /// How [`Name::parse`] is told of just this schema or table.
    pub fn spelled(part: &str) -> String {
        if part.contains(['.', '"']) { quoted(part) } else { part.into() }
    }
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// For something that is to be created.
pub fn new_name(name: &str) -> Result<String> {
    if name.len() > NAME_BYTES {
        bail!("the name {name} is longer than the {NAME_BYTES} bytes that PostgreSQL keeps");
    }
    Ok(quoted(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_have_a_schema_and_quotes() {
        let name = Name::parse(r#""a.""b".Orders"#).unwrap();
        assert_eq!((name.schemas, name.tables), (vec![r#"a."b"#.into()], vec!["Orders".into(), "orders".into()]));
        assert_eq!(Name::parse(&Name::spelled("A.b")).unwrap(), Name::exactly("A.b"));
        assert!(Name::parse("sales.").is_err());
    }
}
