//! A fault in an expression's text, before it knows its field.

use std::fmt::Display;
use std::ops::Range;

use flowloom_model::{Edit, Fault, Type};
use flowloom_records::json_read::excerpt;

/// Bytes of an expression's text.
pub type Span = Range<usize>;
pub type Checked<T> = Result<T, Box<Slip>>;

#[derive(Debug)]
pub struct Slip {
    code: &'static str,
    span: Span,
    message: String,
    /// What to write in place of the span.
    replacement: Option<String>,
}

impl Slip {
    pub fn new(code: &'static str, span: &Span, message: impl Display) -> Box<Self> {
        Box::new(Self { code, span: span.clone(), message: message.to_string(), replacement: None })
    }

    pub fn syntax(span: &Span, message: impl Display) -> Box<Self> {
        Self::new("syntax", span, message)
    }

    pub fn mismatch(span: &Span, message: impl Display) -> Box<Self> {
        Self::new("type_mismatch", span, message)
    }

    pub fn suggesting(mut self: Box<Self>, meant: Option<impl Display>) -> Box<Self> {
        self.replacement = meant.map(|meant| meant.to_string());
        if let Some(meant) = &self.replacement {
            self.message = format!("{} Did you mean {}?", self.message, excerpt(meant));
        }
        self
    }

    /// With `is_key`, the text is the field's last key and not its value.
    pub fn into_fault(self, field: &str, text: &str, is_key: bool) -> Fault {
        let fault = Fault::error(self.code, self.message).at(field);
        let fault = if is_key { fault } else { fault.spanning(text, self.span.clone()) };
        let Some(meant) = self.replacement else { return fault };
        let (field, fixed) = (field.to_owned(), [&text[..self.span.start], &meant, &text[self.span.end..]].concat());
        let edit = if is_key { Edit::RenameKey { field, to: fixed } } else { Edit::Set { field, value: fixed.into() } };
        fault.with_fix(format!("Change to {}", excerpt(&meant)), edit)
    }
}

/// A type as it reads in a sentence: `an integer`, `text`.
pub fn described(ty: &Type) -> String {
    match ty {
        Type::Text | Type::Null | Type::Unknown => ty.to_string(),
        Type::Integer => "an integer".into(),
        _ => format!("a {ty}"),
    }
}

/// The call that turns `quote` from one type into another, where there is one.
pub fn converted(quote: &str, from: &Type, to: &Type) -> Option<String> {
    let readable = from.is_number() || *from == Type::Text;
    Some(match (from, to) {
        (_, Type::Text) if from.is_scalar() => format!("to_text({quote})"),
        (_, Type::Integer) if readable => format!("to_integer({quote})"),
        (_, Type::Double) if readable => format!("to_double({quote})"),
        (_, Type::Decimal(places)) if readable => format!("to_decimal({quote}, {places})"),
        (Type::Text | Type::DateTime, Type::Date) => format!("date({quote})"),
        (Type::Text | Type::Date, Type::DateTime) => format!("datetime({quote})"),
        _ => return None,
    })
}
