//! Builds the tree from tokens by precedence climbing, and explains the usual slips.

use flowloom_records::json_read::excerpt;
use serde_json::Value;

use super::lexer::{Class, Token, tokens};
use super::{Kind, Name, Node};
use crate::slip::{Checked, Slip, Span};

const MAX_BYTES: usize = 1_000_000;
const MAX_NESTING: usize = 128;

pub fn parse(text: &str) -> Checked<Node> {
    parse_within(text, MAX_NESTING)
}

/// `room` is how many levels of nesting the callers have left.
pub fn parse_within(text: &str, room: usize) -> Checked<Node> {
    if text.len() > MAX_BYTES {
        return Err(Slip::new("too_large", &(0..0), "An expression can be 1 MB long at most."));
    }
    let mut parser = Parser { tokens: tokens(text), next: 0, room: room.clamp(1, MAX_NESTING) };
    if parser.tokens.is_empty() {
        return Err(Slip::new("missing_setting", &(0..text.len()), "The expression is not filled in yet."));
    }
    let node = parser.chain(0)?;
    parser.peek().map_or(Ok(node), |extra| Err(not_an_operator(extra)))
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    next: usize,
    room: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Option<&Token<'a>> {
        self.tokens.get(self.next)
    }

    fn last_span(&self) -> &Span {
        &self.tokens[self.next - 1].span
    }

    fn skip(&mut self, symbol: &str) -> bool {
        let found = self.peek().is_some_and(|token| token.text == symbol);
        self.next += usize::from(found);
        found
    }

    fn node(&self, start: usize, kind: Kind) -> Node {
        Node { kind, span: start..self.last_span().end }
    }

    /// Operands joined by operators of at least this precedence.
    fn chain(&mut self, loosest: u8) -> Checked<Node> {
        if self.room == 0 {
            let message = format!(
                "An expression can be nested {MAX_NESTING} deep at most, and less inside steps and rules. Split it up."
            );
            return Err(Slip::new("too_large", self.last_span(), message));
        }
        self.room -= 1;
        let first = self.operand()?;
        let mut links = Vec::new();
        while let Some(operator) = self.peek().and_then(Token::operator).filter(|next| next.precedence() >= loosest) {
            self.next += 1;
            links.push((operator, self.chain(operator.precedence() + 1)?));
        }
        self.room += 1;
        Ok(if links.is_empty() { first } else { self.node(first.span.start, Kind::Chain(first.into(), links)) })
    }

    fn operand(&mut self) -> Checked<Node> {
        let Some(token) = self.peek().cloned() else {
            let last = &self.tokens[self.next - 1];
            return Err(Slip::syntax(&last.span, format!("A value is missing after {}.", last.text)));
        };
        self.next += 1;
        let kind = match (token.class, token.text) {
            (Class::Property, _) => {
                self.next -= 1;
                Kind::Path(None, self.properties())
            }
            (_, "!") => Kind::Not(self.chain(u8::MAX)?.into()),
            (_, "-") => negated(self.chain(u8::MAX)?),
            (_, "[") => Kind::List(self.items(&token, "]")?),
            (_, "(") => {
                let inner = self.chain(0)?;
                self.close(&token, ")")?;
                inner.kind
            }
            (Class::Word, word) if !word.eq_ignore_ascii_case("not") && self.skip("(") => {
                let open = self.tokens[self.next - 1].clone();
                Kind::Call(Name { text: word.into(), span: token.span.clone() }, self.items(&open, ")")?)
            }
            _ => literal(&token)?,
        };
        let base = self.node(token.span.start, kind);
        if !self.at_attached_property() {
            return Ok(base);
        }
        let path = Kind::Path(Some(base.into()), self.properties());
        Ok(self.node(token.span.start, path))
    }

    fn at_attached_property(&self) -> bool {
        self.peek().is_some_and(|next| next.class == Class::Property && next.span.start == self.last_span().end)
    }

    fn properties(&mut self) -> Vec<Name> {
        let mut names = Vec::new();
        while names.is_empty() || self.at_attached_property() {
            let token = &self.tokens[self.next];
            names.push(Name { text: token.property_name(), span: token.span.clone() });
            self.next += 1;
        }
        names
    }

    fn items(&mut self, open: &Token, close: &str) -> Checked<Vec<Node>> {
        let mut items = Vec::new();
        if self.skip(close) {
            return Ok(items);
        }
        while items.is_empty() || self.skip(",") {
            items.push(self.chain(0)?);
        }
        self.close(open, close).map(|()| items)
    }

    fn close(&mut self, open: &Token, close: &str) -> Checked<()> {
        if self.skip(close) {
            return Ok(());
        }
        Err(match self.peek().filter(|next| !matches!(next.text, ")" | "]")) {
            Some(next) => not_an_operator(next),
            None => Slip::syntax(&open.span, format!("This {} is never closed with {close}.", open.text)),
        })
    }
}

/// The sign becomes part of a number, because the least integer has no positive counterpart.
fn negated(operand: Node) -> Kind {
    match &operand.kind {
        Kind::Number(digits) if !digits.starts_with('-') => Kind::Number(format!("-{digits}")),
        _ => Kind::Negate(operand.into()),
    }
}

fn literal(token: &Token) -> Checked<Kind> {
    Ok(match (token.class, token.text) {
        (Class::Number, digits) => Kind::Number(digits.into()),
        (Class::Text, quoted) => Kind::Text(serde_json::from_str(quoted).map_err(|_| {
            let message = r"In text, write a backslash as \\, a line break as \n and a tab as \t.";
            let meant = Value::from(quoted[1..quoted.len() - 1].replace("\\\"", "\""));
            Slip::syntax(&token.span, message).suggesting(Some(meant))
        })?),
        (_, "true") => Kind::Boolean(true),
        (_, "false") => Kind::Boolean(false),
        (_, "null") => Kind::Null,
        (Class::Word, word) if word.eq_ignore_ascii_case("not") => {
            return Err(Slip::syntax(&token.span, "The opposite of a condition is written !(condition)."));
        }
        (Class::Word, word) => Kind::Word(Name { text: word.into(), span: token.span.clone() }),
        (_, other) => {
            let missing = || Slip::syntax(&token.span, format!("A value is missing before {other}."));
            return Err(malformed(token).unwrap_or_else(missing));
        }
    })
}

fn malformed(token: &Token) -> Option<Box<Slip>> {
    let slip = |message| Slip::syntax(&token.span, message);
    Some(match token.class {
        Class::OpenText => slip("This text has no closing \"."),
        Class::OpenProperty if token.text == "." => slip("A property's name must follow the dot."),
        Class::OpenProperty => slip("This name has no closing `."),
        Class::MisquotedText => {
            let mut inside = token.text.chars();
            inside.next();
            inside.next_back();
            slip("Text goes between straight double quotes.").suggesting(Some(Value::from(inside.as_str())))
        }
        _ => return None,
    })
}

/// Explains a token that stands where an operator or the end should be.
fn not_an_operator(token: &Token) -> Box<Slip> {
    let quote = excerpt(token.text);
    let slip = |message: String| Slip::syntax(&token.span, message);
    let meant = match token.text.to_lowercase().as_str() {
        "=" | "===" | "is" => "==",
        "<>" | "!==" | "≠" => "!=",
        "=>" | "≥" => ">=",
        "=<" | "≤" => "<=",
        "and" | "&" => "&&",
        "or" | "|" => "||",
        "in" => "in",
        "×" => "*",
        "÷" => "/",
        "mod" => "%",
        ";" => ",",
        "^" => return slip("For a power, write power(x, exponent).".into()),
        "?" => return slip("For a choice, write if(condition, a, b).".into()),
        "not" | "!" => return slip("To exclude values, write !(x in [a, b]) or x != a.".into()),
        "[" => return slip("For one item of a list, write item(.List, 1).".into()),
        ")" | "]" => return slip(format!("This {quote} closes nothing.")),
        "," => return slip("A comma goes between arguments or in [a, b]. Numbers have a point: 1.5.".into()),
        _ => {
            let missing = || slip(format!("An operator, such as == or +, is missing before {quote}."));
            return malformed(token).unwrap_or_else(missing);
        }
    };
    slip(format!("{quote} is not an operator.")).suggesting(Some(meant))
}
