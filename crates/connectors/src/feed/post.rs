//! The properties that every post has, and how a class takes them.

use flowloom_model::{Result, SchemaRef, Type, bail, did_you_mean};
use flowloom_records::json_read::excerpt;
use flowloom_records::mix_text;
use flowloom_records::stream::Morsel;
use flowloom_store::target::Table;
use serde_json::{Map, Value};

use crate::Column;
use crate::messages::{Messages, message_schema};

pub fn columns() -> Vec<Column> {
    let parts = [
        ("ID", Type::Text),
        ("Published", Type::DateTime),
        ("Author", Type::Text),
        ("Text", Type::Text),
        ("Title", Type::Text),
        ("URL", Type::Text),
        ("Language", Type::Text),
        ("Tags", Type::list_of(Type::Text)),
        ("AuthorName", Type::Text),
        ("Updated", Type::DateTime),
        ("ReplyTo", Type::Text),
        ("RepostedBy", Type::Text),
        ("Replies", Type::Integer),
        ("Reposts", Type::Integer),
        ("Likes", Type::Integer),
        ("HTML", Type::Text),
    ];
    parts.into_iter().map(|(name, ty)| Column { name: name.into(), ty, key: (name == "ID").then_some(0) }).collect()
}

pub struct Post {
    pub id: String,
    /// In microseconds, for a feed's posts.
    pub time: Option<i64>,
    /// An object, by the names of [`columns`]. What is left out is null.
    pub parts: Value,
}

impl Post {
    pub fn identity(&self) -> u64 {
        mix_text(0, &self.id)
    }
}

pub struct Mapping {
    schema: SchemaRef,
    /// The part that each of the schema's fields takes.
    parts: Vec<Option<String>>,
}

impl Mapping {
    pub fn new(table: &Table) -> Result<Self> {
        let known: Vec<String> = columns().into_iter().map(|column| column.name).collect();
        let part = |(index, name): (usize, &String)| {
            let part = known.iter().find(|part| part.eq_ignore_ascii_case(name.trim()));
            if part.is_some() || table.remote().is_some_and(|remote| remote.optional.contains(&index)) {
                return Ok(part.cloned());
            }
            let meant = did_you_mean(name, known.iter().map(String::as_str)).map(|meant| format!(" (is it {meant}?)"));
            bail!(
                "a post has no {name}{}. It has {}. Map other names in columns",
                meant.unwrap_or_default(),
                known.join(", ")
            )
        };
        let parts = table.layout.columns.iter().enumerate().map(part).collect::<Result<_>>()?;
        Ok(Self { schema: message_schema(&table.layout), parts })
    }

    pub fn morsel(&self, posts: Vec<Post>) -> Morsel {
        let mut messages = Messages::default();
        for post in &posts {
            let taken = self.schema.names().zip(&self.parts);
            let taken =
                taken.filter_map(|(name, part)| Some((name.to_owned(), post.parts.get(part.as_ref()?)?.clone())));
            messages.push(Value::Object(Map::from_iter(taken)).to_string().as_bytes());
        }
        messages.into_morsel(&self.schema, 0, move |index| format!("the post {}", excerpt(&posts[index].id)))
    }
}
