//! The typed arguments of a function or an operator, and the checks that they share.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::ArrayRef;
use flowloom_model::Type;
use flowloom_records::json_read::excerpt;

use crate::kernels::text_at;
use crate::problems::Problems;
use crate::slip::{Checked, Slip, Span, converted, described};
use crate::{Conversion, Expr, common_type};

pub struct Call<'a> {
    pub arguments: Vec<Expr>,
    pub spans: Vec<Span>,
    pub span: Span,
    /// What a failure's message shows of the call.
    pub quote: Arc<str>,
    text: &'a str,
}

impl<'a> Call<'a> {
    pub fn new(text: &'a str, span: Span, arguments: Vec<(Expr, Span)>) -> Self {
        let (arguments, spans) = arguments.into_iter().unzip();
        Self { arguments, spans, quote: excerpt(&text[span.clone()]).into(), span, text }
    }

    pub fn ty(&self, index: usize) -> &Type {
        &self.arguments[index].ty
    }

    pub fn text_of(&self, index: usize) -> &'a str {
        &self.text[self.spans[index].clone()]
    }

    pub fn quote_of(&self, index: usize) -> Cow<'a, str> {
        excerpt(self.text_of(index))
    }

    pub fn wrong(&self, index: usize, wanted: &str) -> Box<Slip> {
        let message =
            format!("{} is {}, but here it must be {wanted}.", self.quote_of(index), described(self.ty(index)));
        Slip::mismatch(&self.spans[index], message)
    }

    pub fn invalid(&self, index: usize, message: impl std::fmt::Display) -> Box<Slip> {
        Slip::new("invalid_value", &self.spans[index], message)
    }

    pub fn replace(&mut self, index: usize, change: impl FnOnce(Expr, &Arc<str>) -> Expr) {
        let argument = std::mem::replace(&mut self.arguments[index], Expr::unknown());
        self.arguments[index] = change(argument, &self.quote);
    }

    /// Converts an argument under the assignment rule.
    pub fn expect(&mut self, index: usize, ty: &Type) -> Checked<()> {
        if self.ty(index) == ty {
            return Ok(());
        }
        if Conversion::new(self.ty(index), ty).is_none() {
            let wanted = match ty {
                Type::Boolean => "true or false, such as a comparison".into(),
                Type::Double => "a number".into(),
                _ => described(ty),
            };
            return Err(self.wrong(index, &wanted).suggesting(converted(self.text_of(index), self.ty(index), ty)));
        }
        self.replace(index, |argument, quote| argument.into_type(ty, quote));
        Ok(())
    }

    pub fn expect_all(&mut self, ty: &Type) -> Checked<()> {
        (0..self.arguments.len()).try_for_each(|index| self.expect(index, ty))
    }

    /// Gives a bare `null` this type, and returns the argument's type.
    pub fn settled(&mut self, index: usize, for_null: &Type) -> Type {
        if *self.ty(index) == Type::Null {
            self.replace(index, |argument, quote| argument.into_type(for_null, quote));
        }
        self.ty(index).clone()
    }

    /// The type of an argument that must be a number.
    pub fn number(&mut self, index: usize) -> Checked<Type> {
        let ty = self.settled(index, &Type::Integer);
        if !ty.is_number() {
            self.expect(index, &Type::Double)?;
        }
        Ok(ty)
    }

    /// Converts the arguments from `first` on to their common type.
    pub fn widen(&mut self, first: usize) -> Checked<Type> {
        let mut common = Type::Null;
        for index in first..self.arguments.len() {
            let wanted = || format!("{}, like the value before it", described(&common));
            common = common_type(&common, self.ty(index)).ok_or_else(|| self.wrong(index, &wanted()))?;
        }
        (first..self.arguments.len()).try_for_each(|index| self.expect(index, &common)).map(|()| common)
    }

    /// Appends the value that stands for an optional argument, when it was left out.
    pub fn default(&mut self, index: usize, value: Expr) {
        if self.arguments.len() == index {
            self.arguments.push(value);
            self.spans.push(self.span.clone());
        }
    }

    /// An argument's text, when it is known before the run.
    pub fn constant_text(&self, index: usize) -> Option<&str> {
        let argument = self.arguments.get(index).filter(|argument| argument.ty == Type::Text)?;
        text_at(argument.as_constant()?, 0)
    }

    pub fn kernel(
        self,
        ty: Type,
        kernel: impl Fn(&[ArrayRef], &mut Problems) -> ArrayRef + Send + Sync + 'static,
    ) -> Checked<Expr> {
        Ok(Expr::call(ty, &self.quote, self.arguments, kernel))
    }

    pub fn into_first(mut self) -> Checked<Expr> {
        let mut first = self.arguments.swap_remove(0);
        first.path = None;
        Ok(first)
    }
}
