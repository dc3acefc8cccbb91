//! From text to a syntax tree.

pub mod lexer;
mod parser;

pub use parser::{parse, parse_within};

use crate::slip::Span;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    Compare(Comparison),
    In,
    Arithmetic(Arithmetic),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Operator {
    /// A higher one binds tighter.
    fn precedence(self) -> u8 {
        match self {
            Operator::Or => 0,
            Operator::And => 1,
            Operator::Compare(_) | Operator::In => 2,
            Operator::Arithmetic(Arithmetic::Add | Arithmetic::Subtract) => 3,
            Operator::Arithmetic(_) => 4,
        }
    }
}

#[derive(Debug)]
pub struct Node {
    pub kind: Kind,
    /// With the node's own parentheses.
    pub span: Span,
}

#[derive(Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Debug)]
pub enum Kind {
    Number(String),
    Text(String),
    Boolean(bool),
    Null,
    /// A bare word, such as `Param`.
    Word(Name),
    List(Vec<Node>),
    /// Properties of the record or, with a base, of that.
    Path(Option<Box<Node>>, Vec<Name>),
    Call(Name, Vec<Node>),
    Not(Box<Node>),
    Negate(Box<Node>),
    /// Operators that apply from left to right. Being flat, a long chain takes no stack.
    Chain(Box<Node>, Vec<(Operator, Node)>),
}
