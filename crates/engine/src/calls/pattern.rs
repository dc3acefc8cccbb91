//! A URL or a header value: text with `${Name}` for settings and `{expression}` for what each record gives.

use flowloom_expr::{Expr, Failures, Frame};
use flowloom_model::text::url_escaped;
use flowloom_model::{Fault, Result};
use flowloom_records::outside::FROM_RECORD;
use flowloom_records::scalar_write::text_of;

use crate::exec::Setup;
use crate::shapes::ShapeSite;

#[derive(Clone)]
pub struct Pattern {
    /// One before each value, and one at the end.
    texts: Vec<String>,
    values: Vec<(String, Expr)>,
}

impl Pattern {
    pub fn plan(site: &mut ShapeSite<'_, '_>, field: &str, whole: &str) -> Self {
        let scope = site.input_scope();
        site.offer(field, &scope);
        let (mut texts, mut values, mut text, mut at) = (Vec::new(), Vec::new(), String::new(), 0);
        while let Some(next) = whole[at..].chars().next() {
            let rest = &whole[at..];
            let len = match next {
                '$' if rest.starts_with("${") => rest.find('}').map_or(rest.len(), |end| end + 1),
                '{' | '}' if rest[1..].starts_with(next) => {
                    at += 1;
                    1
                }
                '{' => {
                    let Some(end) = closing_brace(rest) else {
                        let fault =
                            Fault::error("invalid_setting", "This { has no closing }. For a plain brace, write {{.");
                        site.report(fault.at(field).spanning(whole, at..whole.len()));
                        break;
                    };
                    let (source, earlier) = (&rest[1..end], site.compiler.faults.len());
                    let value = site.compiler.part(at + 1, |compiler| compiler.expression(field, source, &scope));
                    if !value.ty().is_scalar() {
                        site.error(
                            "type_clash",
                            field,
                            format!("{source} is {}, and must be a single value.", value.ty()),
                        );
                    }
                    // Their spans and fixes are those of the expression alone.
                    for fault in &mut site.compiler.faults[earlier..] {
                        *fault = Fault { fix: None, ..fault.clone() }.spanning(whole, at..at + end + 1);
                    }
                    texts.push(std::mem::take(&mut text));
                    values.push((source.trim().to_owned(), value));
                    at += end + 1;
                    continue;
                }
                other => other.len_utf8(),
            };
            text.push_str(&whole[at..at + len]);
            at += len;
        }
        texts.push(text);
        texts.iter().for_each(|text| site.template(field, text));
        Self { texts, values }
    }

    /// The settings in it, and where records fill in.
    pub fn outline(&self) -> String {
        self.texts.join(FROM_RECORD)
    }

    pub fn expanded(&self, setup: &Setup<'_>) -> Result<Self> {
        let texts = self.texts.iter().map(|text| setup.expand(text)).collect::<Result<_>>()?;
        Ok(Self { texts, values: self.values.clone() })
    }

    /// No value can make a URL name another resource than the one that it is part of.
    pub fn urls(&self, frame: &Frame<'_>, failures: &mut Failures) -> Vec<String> {
        self.filled(frame, failures, |before, value, after| match (before.contains('?'), value) {
            (false, None) => Err("is null, so the URL's path would lack a part"),
            (false, Some("")) if before.ends_with('/') && after.is_none_or(|after| after.starts_with(['/', '?'])) => {
                Err("is empty, so the URL's path would lack a part")
            }
            (false, Some("." | "..")) => Err("is only dots, which would lead to another path"),
            (_, value) => Ok(url_escaped(value.unwrap_or_default())),
        })
    }

    pub fn header_values(&self, frame: &Frame<'_>, failures: &mut Failures) -> Vec<String> {
        self.filled(frame, failures, |_, value, _| match value.unwrap_or_default() {
            value if value.contains(|c: char| c.is_control() && c != '\t') => {
                Err("has a line break or another control character, which a header can't hold")
            }
            value => Ok(value.into()),
        })
    }

    /// `spell` gets the text so far, the value, and the text that follows unless the value is the end.
    fn filled(
        &self,
        frame: &Frame<'_>,
        failures: &mut Failures,
        spell: impl Fn(&str, Option<&str>, Option<&str>) -> Result<String, &'static str>,
    ) -> Vec<String> {
        let mut filled = vec![self.texts[0].clone(); frame.record.len()];
        for (index, ((source, value), after)) in self.values.iter().zip(&self.texts[1..]).enumerate() {
            let is_end = after.is_empty() && index + 1 == self.values.len();
            let values = value.evaluate(frame, failures);
            for (row, text) in filled.iter_mut().enumerate() {
                match spell(text, text_of(&values, row).as_deref(), (!is_end).then_some(after)) {
                    Ok(spelt) => text.extend([&spelt, after].map(String::as_str)),
                    Err(reason) => failures.fail(row, format!("{source} {reason}")),
                }
            }
        }
        filled
    }
}

/// The first `}` outside quotes.
fn closing_brace(text: &str) -> Option<usize> {
    let (mut quote, mut characters) = (None, text.char_indices());
    while let Some((index, character)) = characters.next() {
        match (quote, character) {
            (None, '}') => return Some(index),
            (None, '"' | '`') => quote = Some(character),
            (Some('"'), '\\') => _ = characters.next(),
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
    }
    None
}
