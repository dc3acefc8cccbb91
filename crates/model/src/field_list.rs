//! The properties of a schema. Long lists share what they have in common, so a shape pays only for what it changes.

use std::fmt;
use std::ops::Index;
use std::sync::{Arc, OnceLock};

use crate::{Field, Type};

/// Up to this many fields, copying and searching them all is the quickest.
const FEW: usize = 64;

#[derive(Clone)]
pub struct FieldList(Form);

#[derive(Clone)]
enum Form {
    /// A short list, or one that was made whole. It is the quickest to read.
    Flat(Arc<Flat>),
    Shared(Arc<Shared>),
}

#[derive(Default)]
struct Flat {
    fields: Vec<Field>,
    /// For a long list: what finds its names, and what its changed copies start from.
    shared: OnceLock<Arc<Shared>>,
}

#[derive(Clone, Default)]
struct Shared {
    fields: imbl::Vector<Field>,
    /// The position that each name would have if nothing had been removed.
    numbers: imbl::HashMap<Arc<str>, usize>,
    /// The numbers of the removed fields, in order.
    removed: imbl::Vector<usize>,
}

impl Flat {
    fn shared(&self) -> &Arc<Shared> {
        self.shared.get_or_init(|| {
            let mut shared = Shared::default();
            self.fields.iter().for_each(|field| shared.push(field.clone()));
            Arc::new(shared)
        })
    }
}

impl Clone for Flat {
    fn clone(&self) -> Self {
        Self { fields: self.fields.clone(), shared: OnceLock::new() }
    }
}

impl Shared {
    fn push(&mut self, field: Field) {
        self.numbers.entry(field.name.clone()).or_insert(self.fields.len() + self.removed.len());
        self.fields.push_back(field);
    }

    fn position(&self, name: &str) -> Option<usize> {
        let number = self.numbers.get(name)?;
        Some(number - self.removed.binary_search(number).unwrap_or_else(|earlier| earlier))
    }
}

enum Editing<'a> {
    Few(&'a mut Vec<Field>),
    Many(&'a mut Shared),
}

impl FieldList {
    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Form::Flat(flat) => flat.fields.len(),
            Form::Shared(shared) => shared.fields.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&Field> {
        match &self.0 {
            Form::Flat(flat) => flat.fields.get(index),
            Form::Shared(shared) => shared.fields.get(index),
        }
    }

    #[inline]
    pub fn iter(&self) -> Iter<'_> {
        let run = if let Form::Flat(flat) = &self.0 { &flat.fields[..] } else { &[] };
        let later = if let Form::Shared(shared) = &self.0 { Some(shared.fields.iter().into()) } else { None };
        Iter { run: run.iter(), later }
    }

    pub fn to_vec(&self) -> Vec<Field> {
        self.iter().cloned().collect()
    }

    /// The first field with this name.
    pub fn position(&self, name: &str) -> Option<usize> {
        match self.shared() {
            Some(shared) => shared.position(name),
            None => self.iter().position(|field| &*field.name == name),
        }
    }

    pub fn push(&mut self, field: Field) {
        match self.edit() {
            Editing::Few(fields) => fields.push(field),
            Editing::Many(shared) => shared.push(field),
        }
    }

    pub fn retype(&mut self, index: usize, ty: Type) {
        if !is_same_type(&self[index].ty, &ty) {
            match self.edit() {
                Editing::Few(fields) => fields[index].ty = ty,
                Editing::Many(shared) => shared.fields[index].ty = ty,
            }
        }
    }

    pub fn remove(&mut self, index: usize) {
        match self.edit() {
            Editing::Few(fields) => _ = fields.remove(index),
            Editing::Many(shared) if shared.numbers.len() == shared.fields.len() => {
                let number = shared.numbers.remove(&shared.fields.remove(index).name);
                number.into_iter().for_each(|number| shared.removed.insert_ord(number));
            }
            // A namesake may become the first.
            Editing::Many(_) => *self = self.iter().take(index).chain(self.iter().skip(index + 1)).cloned().collect(),
        }
    }

    /// The fields, with their positions, that `other` does not have in the same position as the very same property.
    /// What the two lists share is skipped unread.
    pub fn changes_from<'a>(&'a self, other: &'a Self) -> Vec<(usize, &'a Field)> {
        let (mut changes, mut position, mut others, mut beside) = (Vec::new(), 0, other.runs(self), &[][..]);
        for mut run in self.runs(other) {
            while !run.is_empty() {
                if beside.is_empty() {
                    beside = others.next().unwrap_or_default();
                }
                let count = if beside.is_empty() { run.len() } else { run.len().min(beside.len()) };
                if run.as_ptr() != beside.as_ptr() {
                    let differs = |at: &usize| beside.get(*at).is_none_or(|other| !is_same(&run[*at], other));
                    changes.extend((0..count).filter(differs).map(|at| (position + at, &run[at])));
                }
                (run, beside, position) = (&run[count..], beside.get(count..).unwrap_or_default(), position + count);
            }
        }
        changes
    }

    /// The stretches that lie together in memory, in the form in which `other` may have them too.
    fn runs<'a>(&'a self, other: &Self) -> impl Iterator<Item = &'a [Field]> + use<'a> {
        let (whole, shared) = match (&self.0, &other.0) {
            (Form::Shared(shared), _) => (None, Some(shared)),
            (Form::Flat(flat), Form::Shared(_)) if let Some(shared) = flat.shared.get() => (None, Some(shared)),
            (Form::Flat(flat), _) => (Some(&flat.fields[..]), None),
        };
        whole.into_iter().chain(shared.into_iter().flat_map(|shared| shared.fields.leaves()))
    }

    /// There is none for a short list.
    fn shared(&self) -> Option<&Arc<Shared>> {
        match &self.0 {
            Form::Flat(flat) => (flat.fields.len() > FEW).then(|| flat.shared()),
            Form::Shared(shared) => Some(shared),
        }
    }

    fn edit(&mut self) -> Editing<'_> {
        if let Some(shared) = self.shared() {
            self.0 = Form::Shared(shared.clone());
        }
        match &mut self.0 {
            Form::Flat(flat) => Editing::Few(&mut Arc::make_mut(flat).fields),
            Form::Shared(shared) => Editing::Many(Arc::make_mut(shared)),
        }
    }
}

fn is_same(a: &Field, b: &Field) -> bool {
    Arc::ptr_eq(&a.name, &b.name) && is_same_type(&a.ty, &b.ty)
}

/// Equal pages may still hold namesakes, and not the same properties.
fn is_same_type(a: &Type, b: &Type) -> bool {
    a.pages().map(Arc::as_ptr) == b.pages().map(Arc::as_ptr) && a == b
}

impl Default for FieldList {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl From<Vec<Field>> for FieldList {
    fn from(fields: Vec<Field>) -> Self {
        Self(Form::Flat(Arc::new(Flat { fields, ..Flat::default() })))
    }
}

impl FromIterator<Field> for FieldList {
    fn from_iter<I: IntoIterator<Item = Field>>(fields: I) -> Self {
        Vec::from_iter(fields).into()
    }
}

impl Extend<Field> for FieldList {
    fn extend<I: IntoIterator<Item = Field>>(&mut self, fields: I) {
        match self.is_empty() {
            true => *self = fields.into_iter().collect(),
            false => fields.into_iter().for_each(|field| self.push(field)),
        }
    }
}

impl Index<usize> for FieldList {
    type Output = Field;

    #[inline]
    fn index(&self, index: usize) -> &Field {
        self.get(index).expect("the schema has a field at this position")
    }
}

impl PartialEq for FieldList {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.changes_from(other).into_iter().all(|(at, field)| *field == other[at])
    }
}

impl fmt::Debug for FieldList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

#[derive(Clone)]
pub struct Iter<'a> {
    run: std::slice::Iter<'a, Field>,
    later: Option<Box<imbl::vector::Iter<'a, Field, imbl::shared_ptr::DefaultSharedPtr>>>,
}

impl<'a> Iterator for Iter<'a> {
    type Item = &'a Field;

    #[inline]
    fn next(&mut self) -> Option<&'a Field> {
        self.run.next().or_else(|| self.later.as_mut()?.next())
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.later.as_ref().map_or(self.run.size_hint(), |later| later.size_hint())
    }
}

impl ExactSizeIterator for Iter<'_> {}

impl<'a> IntoIterator for &'a FieldList {
    type Item = &'a Field;
    type IntoIter = Iter<'a>;

    #[inline]
    fn into_iter(self) -> Iter<'a> {
        self.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn field(number: usize) -> Field {
        Field::new(format!("P{number}"), Type::Text)
    }

    #[test]
    fn a_list_of_any_length_follows_its_edits_and_leaves_its_copies_alone() {
        for length in [0, FEW, 5000] {
            let mut plain: Vec<Field> = (0..length).map(field).collect();
            let mut list = FieldList::from(plain.clone());
            for round in 0..6 {
                let (earlier, plain_earlier) = (list.clone(), plain.clone());
                for step in round * 300..(round + 1) * 300 {
                    let at = step * 7919 % plain.len().max(1);
                    if plain.is_empty() || step % 5 < 2 || round == 0 {
                        // The last round adds namesakes.
                        plain.push(field(length + if round == 5 && step > 1790 { 1 } else { step }));
                        list.push(plain[plain.len() - 1].clone());
                    } else if step % 5 == 2 {
                        plain[at].ty = Type::Date;
                        list.retype(at, Type::Date);
                    } else {
                        plain.remove(at);
                        list.remove(at);
                    }
                }
                assert_eq!((list.to_vec(), earlier.to_vec()), (plain.clone(), plain_earlier.clone()));
                let firsts: std::collections::HashMap<_, _> =
                    plain.iter().enumerate().rev().map(|(at, it)| (&it.name, at)).collect();
                for name in plain.iter().chain(&plain_earlier).map(|it| &it.name) {
                    assert_eq!(list.position(name), firsts.get(name).copied());
                }
                let differs = |(at, own): &(usize, &Field)| plain_earlier.get(*at).is_none_or(|it| !is_same(own, it));
                assert_eq!(list.changes_from(&earlier), Vec::from_iter(plain.iter().enumerate().filter(differs)));
            }
        }
    }

    #[test]
    fn a_namesake_is_equal_but_counts_as_a_change() {
        let [a, b] = [(); 2].map(|()| FieldList::from_iter((0..100).map(field)));
        assert!(a == b && a.changes_from(&b).len() == 100 && a.changes_from(&a.clone()).is_empty());
    }
}
