//! The steps that work on a list of pages: `for_each`, `append_to`, `remove` with `where`, and `sort`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::{BooleanBuffer, OffsetBuffer};
use flowloom_model::fields::Assignments;
use flowloom_model::steps::Step;
use flowloom_model::{Fault, Schema, SchemaRef, Type, pointer};
use flowloom_records::{Batch, arrays};

use super::items::Inner;
use super::program::Action;
use super::target::{Change, existing_type};
use super::{Performer, Program, Target};
use crate::compiler::Site;
use crate::kernels::lists::offsets_of;
use crate::kernels::{interleave, present};
use crate::slip::described;
use crate::{Compiler, Expr, Failures, Frame, Scope, sort_rows};

/// Appending a list to itself doubles it, so a few steps could otherwise fill any memory.
const MAX_ITEMS: usize = 1_000_000;

#[derive(Debug, Clone)]
pub struct ListStep {
    pub target: Target,
    list: Expr,
    work: Work,
}

#[derive(Debug, Clone)]
enum Work {
    Items(ItemWork),
    Append(Box<Append>),
}

#[derive(Debug, Clone)]
enum ItemWork {
    ForEach(Program),
    Remove(Expr),
    Sort(Vec<(Expr, bool)>),
}

#[derive(Debug, Clone)]
struct Append {
    each: Option<Expr>,
    condition: Option<Expr>,
    /// The new item before `set` has run.
    blank: SchemaRef,
    set: Program,
}

impl ListStep {
    pub(super) fn run(&self, frame: &Frame, performer: Option<&dyn Performer>, failures: &mut Failures) -> Change {
        let lists = self.list.evaluate(frame, failures);
        let performer = performer.filter(|_| failures.is_empty());
        let work = match &self.work {
            Work::Append(append) => return append.run(&lists, frame, failures),
            Work::Items(work) => work,
        };
        let (inner, offsets, items) = Inner::items(frame, &lists);
        Change::Update(inner.run(failures, |frame, failures| match work {
            ItemWork::ForEach(body) => {
                let changed = match performer.filter(|_| !items.is_empty()) {
                    Some(performer) => item_by_item(body, frame, &items, performer, failures),
                    None => body.run(frame, None, failures).arrays(),
                };
                arrays::list(offsets, arrays::page(body.schema(), changed, inner.nulls.clone(), items.len()))
            }
            ItemWork::Remove(condition) => {
                let kept: Vec<u32> = (!&condition.test(frame, failures)).set_indices_u32().collect();
                let offsets = offsets_of(kept.iter().map(|item| inner.owners[*item as usize]), lists.len());
                arrays::list(offsets, arrays::take(&items, &kept.into()))
            }
            ItemWork::Sort(keys) => {
                let keys: Vec<_> = keys.iter().map(|(key, down)| (key.evaluate(frame, failures), *down)).collect();
                let (keys, mut order) = (sort_rows(&keys), (0..items.len() as u32).collect::<Vec<_>>());
                for list in offsets.windows(2) {
                    order[list[0] as usize..list[1] as usize].sort_by_key(|item| keys.row(*item as usize));
                }
                arrays::list(offsets, arrays::take(&items, &order.into()))
            }
        }))
    }
}

/// In an activity, one item goes through all the steps before the next does. The frame holds one record's items.
fn item_by_item(
    body: &Program,
    frame: &Frame,
    items: &ArrayRef,
    performer: &dyn Performer,
    failures: &mut Failures,
) -> Vec<ArrayRef> {
    let mut changed = Vec::new();
    for item in 0..items.len() {
        let (record, mut own) = (frame.record.slice(item, 1), Failures::new(1));
        let frame = Frame { record: &record, ..*frame };
        changed.push(match items.is_valid(item) && failures.is_empty() {
            true => body.perform(&frame, performer, &mut own),
            false => body.run(&frame, None, &mut own),
        });
        own.reason(0).filter(|_| items.is_valid(item)).into_iter().for_each(|reason| failures.fail(item, reason));
    }
    let picks: Vec<(usize, usize)> = (0..changed.len()).map(|item| (item, 0)).collect();
    let column = |index| interleave(&Vec::from_iter(changed.iter().map(|item| item.array(index).clone())), &picks);
    (0..body.schema().fields.len()).map(column).collect()
}

impl Append {
    fn run(&self, lists: &ArrayRef, frame: &Frame, failures: &mut Failures) -> Change {
        let (added, owners) = match &self.each {
            None => {
                let frame = Frame { primary: frame.primary.or(Some(frame.record)), ..*frame };
                self.new_items(&frame, BooleanBuffer::new_set(lists.len()), failures)
            }
            Some(each) => {
                let (inner, _, items) = Inner::items(frame, &each.evaluate(frame, failures));
                let (added, sources) =
                    inner.run(failures, |frame, failures| self.new_items(frame, present(&items), failures));
                (added, sources.iter().map(|item| inner.owners[*item as usize]).collect())
            }
        };
        let (old_offsets, old) = arrays::list_items(lists.as_list());
        let new_offsets = offsets_of(owners, lists.len());
        let (mut picks, mut lengths) = (Vec::with_capacity(old.len() + added.len()), Vec::with_capacity(lists.len()));
        for row in 0..lists.len() {
            let [old, mut new] = [&old_offsets, &new_offsets].map(|ends| ends[row] as usize..ends[row + 1] as usize);
            if !new.is_empty() && old.len() + new.len() > MAX_ITEMS {
                failures.fail(row, format!("append_to would make a list longer than {MAX_ITEMS} items"));
                new = 0..0;
            }
            lengths.push(old.len() + new.len());
            picks.extend(old.map(|item| (0, item)).chain(new.map(|item| (1, item))));
        }
        let grown = new_offsets.lengths().map(|added| added > 0).collect();
        Change::SetWhere(arrays::list(OffsetBuffer::from_lengths(lengths), interleave(&[old, added], &picks)), grown)
    }

    /// An item for each of the `wanted` rows that meets the condition, and those rows.
    fn new_items(&self, frame: &Frame, mut wanted: BooleanBuffer, failures: &mut Failures) -> (ArrayRef, Vec<u32>) {
        if let Some(condition) = &self.condition {
            wanted = &wanted & &condition.test(frame, failures);
        }
        let inner = Inner::rows(frame, &wanted);
        let len = inner.record.len();
        let blank = self.blank.fields.iter().map(|field| arrays::unset(&field.ty, len).into());
        let blank: Batch = inner.record.with_columns(blank.collect());
        let items = inner.run(failures, |frame, failures| self.set.run(frame, Some(&blank), failures));
        (arrays::page(self.set.schema(), items.arrays(), None, len), inner.owners)
    }
}

/// What the expressions about a list's items can read.
fn item_scope(scope: &Scope, item: &SchemaRef) -> Scope {
    Scope { primary: scope.primary.clone().or_else(|| Some(scope.record.clone())), ..scope.with_record(item) }
}

fn list_of_pages(item: &SchemaRef) -> Type {
    Type::list_of(Type::Page(item.clone()))
}

/// The step as a program that leaves the list with items of this schema.
fn list_program(scope: &Scope, path: &[Arc<str>], list: Expr, item: &SchemaRef, work: Work) -> Program {
    let ty = if list.is_unknown() { Type::Unknown } else { list_of_pages(item) };
    let mut program = Program::empty(&scope.record);
    let target = Target::replacing(&scope.record, path, Some(ty));
    program.push(target, |target| Action::List(ListStep { target, list, work }.into()));
    program
}

impl Compiler<'_> {
    /// The schema of a list's items. After a fault, one that has any property.
    fn item_schema(&mut self, field: &str, text: &str, ty: &Type) -> SchemaRef {
        match ty {
            Type::List(item) if let Type::Page(schema) = item.as_ref() => return schema.clone(),
            Type::Unknown => {}
            other => {
                let message =
                    format!("{} is {}, but this step needs a list of records.", text.trim(), described(other));
                self.faults.push(Fault::error("type_mismatch", message).at(field));
            }
        }
        Schema::unknown()
    }

    /// Compiles a step on an existing list. `work` gets the scope of its items.
    fn list_step(
        &mut self,
        field: &str,
        text: &str,
        scope: &Scope,
        work: impl FnOnce(&mut Self, &Scope) -> ItemWork,
    ) -> Program {
        let list = self.property(field, text, scope);
        let item = self.item_schema(field, text, &list.ty);
        let work = work(self, &item_scope(scope, &item));
        let item = if let ItemWork::ForEach(body) = &work { body.schema().clone() } else { item };
        match list.path.clone() {
            Some(path) => list_program(scope, &path, list, &item, Work::Items(work)),
            None => Program::empty(&scope.record),
        }
    }

    pub(super) fn for_each(&mut self, field: &str, list: &str, step: &Step, scope: &Scope) -> Program {
        self.list_step(&pointer(field, "for_each"), list, scope, |compiler, scope| {
            ItemWork::ForEach(compiler.steps(&pointer(field, "do"), step.body.as_deref().unwrap_or_default(), scope))
        })
    }

    pub(super) fn remove_items(&mut self, field: &str, list: &str, condition: &str, scope: &Scope) -> Program {
        self.list_step(&pointer(field, "remove"), list, scope, |compiler, scope| {
            ItemWork::Remove(compiler.condition(&pointer(field, "where"), condition, scope))
        })
    }

    pub(super) fn sort(&mut self, field: &str, list: &str, step: &Step, scope: &Scope) -> Program {
        self.list_step(&pointer(field, "sort"), list, scope, |compiler, scope| {
            let (field, mut keys) = (pointer(field, "by"), Vec::new());
            compiler.probe(&field, scope, |_| {});
            for (index, key) in step.by.iter().flatten().enumerate() {
                let field = pointer(&pointer(&field, index), "value");
                let value = compiler.expression(&field, &key.value, scope);
                if !value.ty.is_scalar() {
                    let message = format!("Items can't be sorted by {}. Choose a single value.", described(&value.ty));
                    compiler.faults.push(Fault::error("type_mismatch", message).at(field));
                }
                keys.push((value, key.descending));
            }
            if keys.is_empty() {
                compiler.faults.push(Fault::error("missing_setting", "Choose what to sort the list by.").at(field));
            }
            ItemWork::Sort(keys)
        })
    }

    pub(super) fn append_to(&mut self, field: &str, text: &str, step: &Step, scope: &Scope) -> Program {
        let list_field = pointer(field, "append_to");
        let site = Site::new(&list_field, text, scope);
        let path = self.place(&site);
        let existing = path.as_ref().map_or(Ok(Some(Type::Unknown)), |path| existing_type(&scope.record, path, &site));
        let (list, blank) = match existing {
            Ok(None) => (Expr::unset(Type::Null), Schema::empty()),
            Ok(Some(ty)) if ty == Type::Null || ty == Type::list_of(Type::Null) => {
                (self.compile(&site), Schema::empty())
            }
            Ok(Some(Type::Unknown)) => (Expr::unknown(), Schema::unknown()),
            Ok(Some(ty)) => (self.compile(&site), self.item_schema(&list_field, text, &ty)),
            Err(slip) => (self.or_unknown(Err(slip), &site), Schema::unknown()),
        };
        let (each, source) = match &step.each {
            Some(text) => {
                let field = pointer(field, "each");
                let each = self.expression(&field, text, scope);
                let item = self.item_schema(&field, text, &each.ty);
                (Some(each), item)
            }
            None => (None, scope.record.clone()),
        };
        let (reading, none) = (item_scope(scope, &source), Assignments::default());
        let where_field = pointer(field, "where");
        let condition = step.only_where.as_ref().map(|condition| self.condition(&where_field, condition, &reading));
        let set = self.assignments(&pointer(field, "set"), step.set.as_ref().unwrap_or(&none), &reading, Some(&blank));
        let item = set.schema().clone();
        let list = list.into_type(&list_of_pages(&item), &text.into());
        let Some(path) = path else { return Program::broken(&scope.record) };
        list_program(scope, &path, list, &item, Work::Append(Append { each, condition, blank, set }.into()))
    }
}
