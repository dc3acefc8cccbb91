//! What checking reports, and the one-click fixes that go with it.

use std::fmt::Display;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use crate::Rule;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Debug, Clone, PartialEq, Serialize, TS)]
pub struct Diagnostic {
    pub severity: Severity,
    pub code: &'static str,
    pub rule: String,
    pub rule_id: String,
    pub shape: Option<String>,
    /// A JSON Pointer without its leading slash, from the shape or, without one, from the rule: `set/.Net`.
    pub field: Option<String>,
    /// Start and end in the field's text, counted in characters.
    pub span: Option<[usize; 2]>,
    pub message: String,
    pub fix: Option<Fix>,
}

impl Diagnostic {
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, TS)]
pub struct Fix {
    pub label: String,
    pub edit: Edit,
}

/// Each `field` is relative to the same place as the diagnostic's own.
#[derive(Debug, Clone, PartialEq, Serialize, TS)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Edit {
    Set {
        field: String,
        value: Value,
    },
    Remove {
        field: String,
    },
    /// Renames the last key of `field` and keeps its position.
    RenameKey {
        field: String,
        to: String,
    },
    /// Adds properties, given as name and type, to the class rule with this id.
    AddProperties {
        class_id: String,
        properties: Vec<(String, String)>,
    },
    /// Brings the stored data of the diagnostic's data set in line with its class.
    Migrate,
}

/// A diagnostic that does not know its rule and shape yet.
#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    pub severity: Severity,
    pub code: &'static str,
    pub field: Option<String>,
    pub span: Option<[usize; 2]>,
    pub message: String,
    pub fix: Option<Box<Fix>>,
}

impl Fault {
    pub fn error(code: &'static str, message: impl Display) -> Self {
        Self { severity: Severity::Error, code, field: None, span: None, message: message.to_string(), fix: None }
    }

    pub fn warning(code: &'static str, message: impl Display) -> Self {
        Self::error(code, message).into_warning()
    }

    pub fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn at(mut self, field: impl Into<String>) -> Self {
        self.field = Some(field.into()).filter(|field| !field.is_empty());
        self
    }

    /// Underlines these bytes of the field's text.
    pub fn spanning(mut self, text: &str, bytes: Range<usize>) -> Self {
        let characters = |end: usize| text.char_indices().take_while(|(index, _)| *index < end).count();
        self.span = Some([characters(bytes.start), characters(bytes.end)]);
        self
    }

    pub fn with_fix(mut self, label: impl Display, edit: Edit) -> Self {
        self.fix = Some(Box::new(Fix { label: label.to_string(), edit }));
        self
    }

    /// Names the value that was probably meant for the field, and offers to put it there.
    pub fn suggesting_value(mut self, meant: Option<&str>) -> Self {
        let (Some(meant), Some(field)) = (meant, self.field.clone()) else { return self };
        self.message = format!("{} Did you mean {meant}?", self.message);
        self.with_fix(format!("Change to {meant}"), Edit::Set { field, value: meant.into() })
    }

    /// Names the key that was probably meant, and offers to rename the field to it.
    pub fn suggesting_key(mut self, meant: Option<&str>) -> Self {
        let (Some(meant), Some(field)) = (meant, self.field.clone()) else { return self };
        self.message = format!("{} Did you mean {meant}?", self.message);
        self.with_fix(format!("Change to {meant}"), Edit::RenameKey { field, to: meant.into() })
    }

    pub fn locate(self, rule: &Rule, shape: Option<&str>) -> Diagnostic {
        Diagnostic {
            severity: self.severity,
            code: self.code,
            rule: rule.name().into(),
            rule_id: rule.id.clone(),
            shape: shape.map(Into::into),
            field: self.field,
            span: self.span,
            message: self.message,
            fix: self.fix.map(|fix| *fix),
        }
    }
}

/// Appends a key or an index to a field's pointer.
pub fn pointer(parent: &str, key: impl Display) -> String {
    let key = key.to_string().replace('~', "~0").replace('/', "~1");
    if parent.is_empty() { key } else { format!("{parent}/{key}") }
}

/// The candidate that a mistyped name most likely stands for.
pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    /// The distance takes the square of the length.
    const LONGEST: usize = 200;
    let typed = typed.to_lowercase();
    let length = typed.chars().count();
    let allowed = (length / 3).clamp(1, 4);
    candidates
        .into_iter()
        .filter(|candidate| length <= LONGEST && candidate.chars().count().abs_diff(length) <= allowed)
        .map(|candidate| (strsim::osa_distance(&typed, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed && *distance < length)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_near_names() {
        let names = ["Age", "Name", "Country"];
        assert_eq!(did_you_mean("Agee", names), Some("Age"));
        assert_eq!(did_you_mean("COUNTRY", names), Some("Country"));
        assert_eq!(did_you_mean("Balance", names), None);
        assert_eq!(did_you_mean("x", ["y"]), None);
    }

    #[test]
    fn spans_count_characters() {
        assert_eq!(Fault::error("test", "").spanning("é + b", 5..6).span, Some([4, 5]));
    }
}
