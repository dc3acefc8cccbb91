//! The functions. Each is declared once, with its help, its typing and its kernel.

mod aggregates;
mod call;
mod conversions;
mod dates;
mod general;
mod numbers;
mod text;

use std::ops::RangeInclusive;

pub use call::Call;
use serde::Serialize;
use ts_rs::TS;

use crate::Expr;
use crate::aggregate::Aggregate;
use crate::slip::Checked;

/// Checks the arguments' types and chooses the kernel.
pub type Builder = fn(Call) -> Checked<Expr>;

pub struct Function {
    /// It also gives the number of arguments: `?` marks an optional one, and `…` any number more.
    pub signature: &'static str,
    pub description: &'static str,
    pub example: &'static str,
    pub build: Build,
}

pub enum Build {
    Plain(Builder),
    Aggregate(Aggregate),
    /// Depends on which record it is. Takes a number that differs for each place where it is called.
    Draw(fn(u64) -> Expr),
    When,
}

const fn function(
    signature: &'static str,
    description: &'static str,
    example: &'static str,
    build: Builder,
) -> Function {
    Function { signature, description, example, build: Build::Plain(build) }
}

impl Function {
    pub fn name(&self) -> &'static str {
        self.signature.split('(').next().unwrap_or_default()
    }

    pub fn arity(&self) -> RangeInclusive<usize> {
        let listed = self.signature[self.name().len()..].trim_matches(['(', ')']).split_terminator(", ");
        let required = listed.clone().filter(|name| !name.ends_with(['?', '…'])).count();
        required..=if self.signature.contains('…') { usize::MAX } else { listed.count() }
    }
}

pub fn all() -> impl Iterator<Item = &'static Function> {
    [general::ALL, text::ALL, numbers::ALL, conversions::ALL, dates::ALL, aggregates::ALL].into_iter().flatten()
}

#[derive(Debug, Clone, PartialEq, Serialize, TS)]
pub struct FunctionHelp {
    pub name: String,
    pub signature: String,
    pub description: String,
    pub example: String,
}

pub fn functions() -> Vec<FunctionHelp> {
    let help = |function: &Function| FunctionHelp {
        name: function.name().into(),
        signature: function.signature.into(),
        description: function.description.into(),
        example: function.example.into(),
    };
    all().map(help).collect()
}
