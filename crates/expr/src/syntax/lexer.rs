//! Splits text into tokens. It takes any text, so that half-typed expressions can be completed.

use winnow::ascii::digit1;
use winnow::combinator::{alt, delimited, opt, preceded, repeat};
use winnow::token::{any, none_of, one_of, take_while};
use winnow::{LocatingSlice, Parser};

use super::{Arithmetic, Comparison, Operator};
use crate::slip::Span;

type Input<'a> = LocatingSlice<&'a str>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Number,
    Text,
    /// Text that lacks its closing quote.
    OpenText,
    /// Text in single or curly quotes.
    MisquotedText,
    Word,
    Property,
    /// A dot without a name, or a quoted name that lacks its closing backtick.
    OpenProperty,
    Symbol,
}

#[derive(Debug, Clone)]
pub struct Token<'a> {
    pub class: Class,
    pub text: &'a str,
    pub span: Span,
}

impl Token<'_> {
    pub fn operator(&self) -> Option<Operator> {
        Some(match self.text {
            "||" => Operator::Or,
            "&&" => Operator::And,
            "in" => Operator::In,
            "==" => Operator::Compare(Comparison::Equal),
            "!=" => Operator::Compare(Comparison::NotEqual),
            "<" => Operator::Compare(Comparison::Less),
            "<=" => Operator::Compare(Comparison::AtMost),
            ">" => Operator::Compare(Comparison::Greater),
            ">=" => Operator::Compare(Comparison::AtLeast),
            "+" => Operator::Arithmetic(Arithmetic::Add),
            "-" => Operator::Arithmetic(Arithmetic::Subtract),
            "*" => Operator::Arithmetic(Arithmetic::Multiply),
            "/" => Operator::Arithmetic(Arithmetic::Divide),
            "%" => Operator::Arithmetic(Arithmetic::Remainder),
            _ => return None,
        })
    }

    /// A property's name without its dot and quotes.
    pub fn property_name(&self) -> String {
        match self.text.strip_prefix(".`") {
            Some(quoted) if self.class == Class::Property => quoted[..quoted.len() - 1].replace("``", "`"),
            Some(open) => open.replace("``", "`"),
            None => self.text[1..].into(),
        }
    }
}

pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let mut input = Input::new(text);
    let mut next = preceded(take_while(0.., char::is_whitespace), token.with_span());
    let spanned = std::iter::from_fn(|| next.parse_next(&mut input).ok());
    spanned.map(|(class, span)| Token { class, text: &text[span.clone()], span }).collect()
}

fn token(input: &mut Input) -> winnow::Result<Class> {
    let misquoted = alt((
        delimited('\'', take_while(0.., |c| c != '\''), '\''),
        delimited(one_of(['“', '‘']), take_while(0.., |c| c != '”' && c != '’'), any),
    ));
    let symbol = alt((alt(("===", "!==", "==", "!=", "<=", ">=")), alt(("<>", "=>", "=<", "&&", "||")), any.take()));
    alt((
        number.value(Class::Number),
        word.value(Class::Word),
        property,
        text,
        misquoted.value(Class::MisquotedText),
        symbol.value(Class::Symbol),
    ))
    .parse_next(input)
}

fn number(input: &mut Input) -> winnow::Result<()> {
    let mantissa = alt(((digit1, opt(('.', digit1))).void(), ('.', digit1).void()));
    (mantissa, opt((one_of(['e', 'E']), opt(one_of(['+', '-'])), digit1))).void().parse_next(input)
}

fn word(input: &mut Input) -> winnow::Result<()> {
    let first = one_of(|c: char| c.is_alphabetic() || c == '_');
    (first, take_while(0.., |c: char| c.is_alphanumeric() || c == '_')).void().parse_next(input)
}

fn property(input: &mut Input) -> winnow::Result<Class> {
    let inside = repeat::<_, _, (), _, _>(0.., alt(("``".void(), none_of('`').void())));
    let quoted = preceded(('`', inside), opt('`')).map(|closed| closed.is_some());
    let complete = preceded('.', opt(alt((word.value(true), quoted)))).parse_next(input)?;
    Ok(if complete == Some(true) { Class::Property } else { Class::OpenProperty })
}

fn text(input: &mut Input) -> winnow::Result<Class> {
    let inside = repeat::<_, _, (), _, _>(0.., alt((preceded('\\', any), none_of('"'))).void());
    let closed = preceded(('"', inside), opt('"')).parse_next(input)?;
    Ok(if closed.is_some() { Class::Text } else { Class::OpenText })
}
