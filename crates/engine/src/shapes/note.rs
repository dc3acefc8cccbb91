use schemars::JsonSchema;
use serde::Deserialize;

use super::{Role, Shape, ShapeKind, ShapeSite};
use crate::plan::Task;
use crate::view::Family;

pub const KIND: ShapeKind =
    ShapeKind::of::<Note>("note", "Note", "sticky-note", Family::Data).as_a(Role::Note).starting_as(r#"{"text": ""}"#);

/// Text on the canvas, for people. It does nothing.
#[derive(Deserialize, JsonSchema)]
struct Note {
    #[serde(default)]
    text: String,
}

impl Shape for Note {
    fn summary(&self) -> String {
        self.text.lines().next().unwrap_or_default().into()
    }

    fn plan(self, _: &mut ShapeSite<'_, '_>) -> Option<Task> {
        None
    }
}
