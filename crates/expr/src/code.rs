//! A typed expression as flat postfix code. It runs on a stack of columns, so its length costs no call stack.

use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use flowloom_model::Type;
use flowloom_records::arrays;

use crate::kernels::{stretch, stretch_bits, truth};
use crate::problems::Problems;
use crate::{Conversion, Failures, Frame};

/// Arguments and results have one value for each row, or a single one that stands for all rows.
type Kernel = dyn Fn(&[ArrayRef], &mut Problems) -> ArrayRef + Send + Sync;

#[derive(Clone)]
enum Instruction {
    Constant(ArrayRef),
    Read(Arc<dyn Fn(&Frame) -> ArrayRef + Send + Sync>),
    /// The finished aggregate with this number.
    Total(usize, Arc<str>),
    Call {
        kernel: Arc<Kernel>,
        arity: usize,
        quote: Arc<str>,
    },
}

#[derive(Clone)]
pub struct Expr {
    pub(crate) ty: Type,
    pub(crate) path: Option<Vec<Arc<str>>>,
    /// Whether it ends in an `if` between two constants.
    picks_constant: bool,
    code: Vec<Instruction>,
    /// How it reads, where the compiler explains.
    pub(crate) wording: Option<Arc<crate::reasons::Wording>>,
}

impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Expr").field("ty", &self.ty).field("path", &self.path).finish_non_exhaustive()
    }
}

impl Expr {
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// The names that lead to it, when the expression is just a property of the record.
    pub fn path(&self) -> Option<&[Arc<str>]> {
        self.path.as_deref()
    }

    /// One value for each record of the frame.
    pub fn evaluate(&self, frame: &Frame, failures: &mut Failures) -> ArrayRef {
        stretch(&self.run(frame, &[], failures), frame.record.len())
    }

    /// The records for which a condition holds. Null counts as false.
    pub fn test(&self, frame: &Frame, failures: &mut Failures) -> BooleanBuffer {
        stretch_bits(&truth(&self.run(frame, &[], failures)), frame.record.len())
    }

    /// As [`Expr::evaluate`], but a value that is the same for all records may come once.
    pub(crate) fn run(&self, frame: &Frame, totals: &[(ArrayRef, Problems)], failures: &mut Failures) -> ArrayRef {
        let mut stack: Vec<ArrayRef> = Vec::with_capacity(4);
        let mut problems = Problems::default();
        for instruction in &self.code {
            let value = match instruction {
                Instruction::Constant(value) => value.clone(),
                Instruction::Read(read) => read(frame),
                Instruction::Total(index, quote) => {
                    let (values, found) = &totals[*index];
                    problems.during(stack.len(), quote, |problems| problems.adopt(found));
                    values.clone()
                }
                Instruction::Call { kernel, arity, quote } => {
                    let slot = stack.len() - arity;
                    let value = problems.during(slot, quote, |problems| kernel(&stack[slot..], problems));
                    stack.truncate(slot);
                    value
                }
            };
            stack.push(value);
        }
        problems.report("", failures);
        stack.pop().expect("code leaves its value on the stack")
    }

    fn of(ty: Type, instruction: Instruction) -> Self {
        Self { ty, path: None, picks_constant: false, code: vec![instruction], wording: None }
    }

    pub(crate) fn constant(ty: Type, value: ArrayRef) -> Self {
        Self::of(ty, Instruction::Constant(value))
    }

    pub(crate) fn unset(ty: Type) -> Self {
        let value = arrays::unset(&ty, 1);
        Self::constant(ty, value)
    }

    pub(crate) fn unknown() -> Self {
        Self::unset(Type::Unknown)
    }

    pub(crate) fn read(ty: Type, read: impl Fn(&Frame) -> ArrayRef + Send + Sync + 'static) -> Self {
        Self::of(ty, Instruction::Read(Arc::new(read)))
    }

    pub(crate) fn total(ty: Type, index: usize, quote: &Arc<str>) -> Self {
        Self::of(ty, Instruction::Total(index, quote.clone()))
    }

    /// Applies a kernel, at once when its arguments are constant and it does not fail on them.
    pub(crate) fn call(
        ty: Type,
        quote: &Arc<str>,
        arguments: Vec<Expr>,
        kernel: impl Fn(&[ArrayRef], &mut Problems) -> ArrayRef + Send + Sync + 'static,
    ) -> Self {
        Self::call_shared(ty, quote, arguments, Arc::new(kernel))
    }

    fn call_shared(ty: Type, quote: &Arc<str>, arguments: Vec<Expr>, kernel: Arc<Kernel>) -> Self {
        let constants: Option<Vec<ArrayRef>> = arguments.iter().map(|known| known.as_constant().cloned()).collect();
        let mut problems = Problems::default();
        if let Some(value) = constants.map(|values| kernel(&values, &mut problems)).filter(|_| problems.is_empty()) {
            return Self::constant(ty, value);
        }
        let call = Instruction::Call { kernel, arity: arguments.len(), quote: quote.clone() };
        let mut parts = arguments.into_iter().map(|argument| argument.code);
        let mut code = parts.next().unwrap_or_default();
        code.extend(parts.flatten().chain([call]));
        Self { ty, path: None, picks_constant: false, code, wording: None }
    }

    /// Its one value, when that is the same for every record and run.
    pub fn as_constant(&self) -> Option<&ArrayRef> {
        match self.code.as_slice() {
            [Instruction::Constant(value)] => Some(value),
            _ => None,
        }
    }

    /// Marks an `if`, so that a conversion can be done on constant sides, and not on each row.
    pub(crate) fn choosing(self, has_constant_sides: bool) -> Self {
        Self { picks_constant: has_constant_sides && self.as_constant().is_none(), ..self }
    }

    pub(crate) fn is_unknown(&self) -> bool {
        self.ty == Type::Unknown
    }

    /// Converts under the assignment rule, which the caller has checked to allow it.
    pub(crate) fn into_type(mut self, ty: &Type, quote: &Arc<str>) -> Self {
        match Conversion::new(&self.ty, ty) {
            _ if self.is_unknown() => self,
            Some(conversion) if conversion.is_identity() => Self { ty: ty.clone(), ..self },
            // Making a number a double can't fail, so it may be done for a side that no row takes.
            Some(conversion) if self.picks_constant && *ty == Type::Double => {
                for side in self.code.iter_mut().rev().skip(1).take(2) {
                    if let Instruction::Constant(value) = side {
                        *value = conversion.run(value, &mut Problems::default());
                    }
                }
                Self { ty: Type::Double, ..self }
            }
            Some(conversion) => {
                Self::call(ty.clone(), quote, vec![self], move |values, problems| conversion.run(&values[0], problems))
            }
            None => Self::unknown(),
        }
    }
}
