//! Compiles `set` and the steps of a data transform.

use std::sync::Arc;

use flowloom_model::fields::{Arguments, Assignments};
use flowloom_model::steps::Step;
use flowloom_model::types::property_reference;
use flowloom_model::{Edit, Fault, Field, SchemaRef, pointer};

use super::program::Action;
use super::{Program, Target};
use crate::compiler::{Site, TOO_DEEP};
use crate::conversion::united;
use crate::slip::described;
use crate::{Clash, Compiler, Scope};

/// The nesting that a list of steps counts for.
const STEP_LEVELS: usize = 4;
/// Each step's leading key, and the other keys that go with it. `set` is last, as it also goes with `append_to`.
const KINDS: [(&str, &[&str]); 11] = [
    ("when", &["then", "otherwise"]),
    ("for_each", &["do"]),
    ("append_to", &["each", "where", "set"]),
    ("remove", &["where"]),
    ("sort", &["by"]),
    ("apply", &["parameters"]),
    ("save", &[]),
    ("delete", &[]),
    ("run", &["into"]),
    ("log", &[]),
    ("set", &[]),
];

impl Compiler<'_> {
    /// Without a target it changes the scope's record, and later entries see earlier ones.
    pub fn assignments(
        &mut self,
        field: &str,
        set: &Assignments,
        scope: &Scope,
        target: Option<&SchemaRef>,
    ) -> Program {
        let mut program = Program::empty(target.unwrap_or(&scope.record));
        let reading =
            |program: &Program| if target.is_some() { scope.clone() } else { scope.with_record(&program.schema) };
        for (key, text) in &set.0 {
            let (field, written) = (pointer(field, key), scope.with_record(&program.schema));
            let value = self.expression(&field, text, &reading(&program));
            let place = self.target_at(&Site::new(&field, key, &written).as_key(), &value.ty, Some(text));
            program.push(place, |place| Action::Set(place, value));
        }
        self.probe(field, &reading(&program), |probe| {
            (probe.target, probe.in_place) = (Some(program.schema.clone()), target.is_none());
        });
        program
    }

    pub fn steps(&mut self, field: &str, steps: &[Step], scope: &Scope) -> Program {
        let compiled = self.nested(STEP_LEVELS, |compiler| {
            let mut program = Program::empty(&scope.record);
            for (index, step) in steps.iter().enumerate() {
                let scope = scope.with_record(&program.schema);
                program.append(compiler.step(&pointer(field, index), step, &scope));
            }
            compiler.probe(field, &scope.with_record(&program.schema), |_| {});
            program
        });
        compiled.unwrap_or_else(|| {
            self.faults.push(Fault::error("too_large", TOO_DEEP).at(field));
            Program::broken(&scope.record)
        })
    }

    fn step(&mut self, field: &str, step: &Step, scope: &Scope) -> Program {
        self.probe(field, scope, |_| {});
        self.check_keys(field, step);
        let only_sets = step.set.is_some() && step.append_to.is_none();
        if !self.pass_on(if only_sets { 0 } else { scope.record.fields.len() }, field) {
            Program::broken(&scope.record)
        } else if let Some(condition) = &step.when {
            self.branch(field, condition, step, scope)
        } else if let Some(list) = &step.for_each {
            self.for_each(field, list, step, scope)
        } else if let Some(list) = &step.append_to {
            self.append_to(field, list, step, scope)
        } else if let Some(property) = &step.remove {
            match &step.only_where {
                Some(condition) => self.remove_items(field, property, condition, scope),
                None => self.remove(field, property, scope),
            }
        } else if let Some(list) = &step.sort {
            self.sort(field, list, step, scope)
        } else if let Some(rule) = &step.apply {
            let none = Arguments::default();
            let arguments = step.parameters.as_ref().unwrap_or(&none);
            self.transform(&pointer(field, "apply"), rule, &pointer(field, "parameters"), arguments, scope)
        } else if let Some(program) = self.effect(field, step, scope) {
            program
        } else if let Some(set) = &step.set {
            self.assignments(&pointer(field, "set"), set, scope, None)
        } else {
            Program::broken(&scope.record)
        }
    }

    /// Marks the keys that the step would otherwise ignore.
    fn check_keys(&mut self, field: &str, step: &Step) {
        let keys = [
            ("set", step.set.is_some()),
            ("when", step.when.is_some()),
            ("then", step.then.is_some()),
            ("otherwise", step.otherwise.is_some()),
            ("for_each", step.for_each.is_some()),
            ("do", step.body.is_some()),
            ("append_to", step.append_to.is_some()),
            ("each", step.each.is_some()),
            ("where", step.only_where.is_some()),
            ("remove", step.remove.is_some()),
            ("sort", step.sort.is_some()),
            ("by", step.by.is_some()),
            ("apply", step.apply.is_some()),
            ("parameters", step.parameters.is_some()),
            ("save", step.save.is_some()),
            ("delete", step.delete.is_some()),
            ("run", step.run.is_some()),
            ("into", step.into.is_some()),
            ("log", step.log.is_some()),
        ];
        let Some((kind, companions)) = KINDS.iter().find(|(kind, _)| keys.contains(&(kind, true))) else {
            let last = if self.effects.is_some() { ", apply, save, delete, run or log" } else { " or apply" };
            let message = format!("A step needs one of set, when, for_each, append_to, remove, sort{last}.");
            return self.faults.push(Fault::error("missing_setting", message).at(field));
        };
        for (key, _) in keys.iter().filter(|(key, is_given)| *is_given && key != kind && !companions.contains(key)) {
            let field = pointer(field, key);
            let fault = Fault::error("unknown_key", format!("{key} does not go with {kind} in one step.")).at(&field);
            self.faults.push(fault.with_fix(format!("Remove {key}"), Edit::Remove { field }));
        }
    }

    fn branch(&mut self, field: &str, condition: &str, step: &Step, scope: &Scope) -> Program {
        let condition = self.condition(&pointer(field, "when"), condition, scope);
        let then = self.steps(&pointer(field, "then"), step.then.as_deref().unwrap_or_default(), scope);
        let otherwise = self.steps(&pointer(field, "otherwise"), step.otherwise.as_deref().unwrap_or_default(), scope);
        let (mut schema, clashes) = united(&then.schema, &otherwise.schema);
        // A property that only the first arm removes keeps its place.
        let earlier = |field: &Field| scope.record.index_of(&field.name).unwrap_or(usize::MAX);
        let is_in_order =
            |at: usize| (at.saturating_sub(1)..at + 2).filter_map(|at| schema.fields.get(at)).is_sorted_by_key(earlier);
        if !schema.fields.changes_from(&scope.record.fields).into_iter().all(|(at, _)| is_in_order(at)) {
            let mut fields = schema.fields.to_vec();
            fields.sort_by_cached_key(earlier);
            Arc::make_mut(&mut schema).fields = fields.into();
        }
        for Clash { name, from, to } in clashes {
            let (name, from, to) = (property_reference(&name), described(&from), described(&to));
            let message = format!("{name} is {from} when the condition holds, but {to} otherwise. Give it one type.");
            self.faults.push(Fault::error("type_clash", message).at(field));
        }
        Program::branching(&scope.record, schema, condition, [then, otherwise])
    }

    fn remove(&mut self, field: &str, property: &str, scope: &Scope) -> Program {
        let mut program = Program::empty(&scope.record);
        if let Some(path) = self.property(&pointer(field, "remove"), property, scope).path() {
            program.push(Target::replacing(&scope.record, path, None), Action::Remove);
        }
        program
    }
}
