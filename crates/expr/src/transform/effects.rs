//! The steps that only an activity has. They reach outside the record, so whoever runs the program carries them out.

use std::collections::HashMap;

use arrow::array::ArrayRef;
use flowloom_model::fields::Arguments;
use flowloom_model::steps::Step;
use flowloom_model::{Fault, Schema, SchemaRef, Type, pointer};
use flowloom_records::{Batch, arrays};

use super::program::Action;
use super::target::existing_type;
use super::{Program, Target};
use crate::compiler::Site;
use crate::{Compiler, Expr, Failures, Frame, Parameters, Scope};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EffectKind {
    Save,
    Delete,
    Run,
    Log,
}

#[derive(Debug, Clone)]
pub struct Effect {
    pub kind: EffectKind,
    /// The pointer of the setting that names the data set or the flow.
    pub field: String,
    pub name: String,
    /// The record at that step.
    pub record: SchemaRef,
    /// The items of the list that keeps a flow's outputs.
    pub keeps: Option<SchemaRef>,
}

/// While the compiler has this, it compiles an activity.
#[derive(Default)]
pub struct Effects {
    /// What each sound flow that the steps run gives, by its name.
    pub flow_outputs: HashMap<String, SchemaRef>,
    pub found: Vec<Effect>,
}

/// Carries out effects, each for one record. `effect` is an index into [`Effects::found`].
pub trait Performer {
    /// `value` is what a log step says. It gives the list that a run step keeps, or the reason why the record fails.
    fn perform(&self, effect: usize, record: &Batch, value: Option<&ArrayRef>) -> Result<Option<ArrayRef>, String>;
}

#[derive(Debug, Clone)]
pub(super) struct EffectStep {
    index: usize,
    value: Option<Expr>,
    into: Option<(Target, Type)>,
}

impl EffectStep {
    pub(super) fn run(&self, frame: &Frame, performer: Option<&dyn Performer>, failures: &mut Failures) -> Batch {
        let value = self.value.as_ref().map(|value| value.evaluate(frame, failures));
        let outcome =
            performer.filter(|_| failures.is_empty()).map(|it| it.perform(self.index, frame.record, value.as_ref()));
        let given = outcome.unwrap_or(Ok(None)).map_err(|reason| failures.fail(0, reason)).ok().flatten();
        match &self.into {
            Some((target, ty)) => {
                target.store(frame.record, given.unwrap_or_else(|| arrays::unset(ty, frame.record.len())), failures)
            }
            None => frame.record.clone(),
        }
    }
}

impl Compiler<'_> {
    /// Gives a called rule's steps their parameters, from expressions over the caller's record.
    pub fn called(
        &mut self,
        body: Program,
        callee: &str,
        declared: &Parameters,
        given: &Arguments,
        scope: &Scope,
    ) -> Program {
        body.called_with(self.arguments("parameters", given, declared, callee, scope))
    }

    /// Gives nothing for any other step.
    pub(super) fn effect(&mut self, field: &str, step: &Step, scope: &Scope) -> Option<Program> {
        let kinds = [
            (EffectKind::Save, "save", step.save.as_deref()),
            (EffectKind::Delete, "delete", step.delete.as_deref()),
            (EffectKind::Run, "run", step.run.as_deref()),
            (EffectKind::Log, "log", step.log.as_deref()),
        ];
        let (kind, key, text) = kinds.into_iter().find_map(|(kind, key, text)| Some((kind, key, text?)))?;
        let setting = pointer(field, key);
        let Some(effects) = &self.effects else {
            let message = format!("Only an activity can {key}. A data transform changes nothing but its record.");
            self.faults.push(Fault::error("unknown_key", message).at(setting));
            return Some(Program::broken(&scope.record));
        };
        let (index, gives) = (effects.found.len(), effects.flow_outputs.get(text).cloned());
        let value = (kind == EffectKind::Log).then(|| self.expression(&setting, text, scope));
        let into = step.into.as_ref().filter(|_| kind == EffectKind::Run);
        let into = into.map(|path| self.outputs_list(&pointer(field, "into"), path, gives, scope));
        let keeps = into.as_ref().map(|(.., item)| item.clone());
        let effect = Effect { kind, field: setting, name: text.into(), record: scope.record.clone(), keeps };
        self.effects.as_mut()?.found.push(effect);
        let mut program = Program::empty(&scope.record);
        let action = |into| Action::Effect(EffectStep { index, value, into }.into());
        match into {
            Some((target, ty, _)) => program.push(target, |target| action(Some((target, ty)))),
            None => program.actions.push(action(None)),
        }
        Some(program)
    }

    /// A list that is there keeps its class, and a new one takes what the flow gives.
    fn outputs_list(
        &mut self,
        field: &str,
        path: &str,
        gives: Option<SchemaRef>,
        scope: &Scope,
    ) -> (Target, Type, SchemaRef) {
        let site = Site::new(field, path, scope);
        let existing = self.place(&site).and_then(|path| existing_type(&scope.record, &path, &site).ok().flatten());
        let item = match &existing {
            Some(Type::List(item)) if let Type::Page(item) = &**item => Some(item.clone()),
            _ => gives,
        };
        let ty = item.clone().map_or(Type::Unknown, |item| Type::list_of(Type::Page(item)));
        (self.target(field, path, &scope.record, &ty), ty, item.unwrap_or_else(Schema::unknown))
    }
}
