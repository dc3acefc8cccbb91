//! An expression as it reads on a shape.

use crate::syntax::lexer::{Class, tokens};
use crate::syntax::parse;

/// `.Age >= 18 && .X != 1` reads `Age ≥ 18 and X ≠ 1`. Text that can't be parsed stays as it is.
pub fn summary(text: &str) -> String {
    if parse(text).is_err() {
        return text.into();
    }
    let (mut out, mut end, mut after_value) = (String::new(), 0, false);
    for token in tokens(text) {
        let is_infix = after_value && token.operator().is_some();
        let is_attached = token.span.start == end;
        if (is_infix || !is_attached) && !out.is_empty() && !out.ends_with(' ') {
            out.push(' ');
        }
        match token.text {
            _ if token.class == Class::Property => {
                out.extend((after_value && is_attached).then_some('.'));
                out.push_str(&token.property_name());
            }
            "&&" => out.push_str("and"),
            "||" => out.push_str("or"),
            "!" => out.push_str("not "),
            "==" => out.push('='),
            "!=" => out.push('≠'),
            ">=" => out.push('≥'),
            "<=" => out.push('≤'),
            "*" => out.push('×'),
            other => out.push_str(other),
        }
        out.extend(is_infix.then_some(' '));
        after_value = !is_infix && (token.class != Class::Symbol || matches!(token.text, ")" | "]"));
        end = token.span.end;
    }
    out
}
