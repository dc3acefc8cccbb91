//! Notes where the names that the compiler resolves are written.

use std::sync::Arc;

use flowloom_model::notes::{self, Note, Origin, Place, Role, Spelling, Spot};
use flowloom_model::{Fault, Rule, Schema, Type};

use crate::compiler::Site;
use crate::slip::Span;
use crate::syntax::Name;
use crate::{Compiler, Scope};

impl<'a> Compiler<'a> {
    /// Whose fields are being compiled. There is none for a trial, or while nobody listens.
    pub fn noted_place(&self) -> Option<Place> {
        let home = self.home.as_ref()?;
        Some(self.calling.last().map_or_else(|| home.clone(), |rule| Place { rule: rule.clone(), shape: None }))
    }

    fn plain_spot(&self, field: &str, is_key: bool, start: usize, name: &str) -> Option<Spot> {
        let place = self.noted_place()?;
        Some(Spot { place, field: field.into(), is_key, start, written: name.into(), spelling: Spelling::Plain })
    }

    fn spot(&self, site: &Site, span: &Span, spelling: Spelling) -> Option<Spot> {
        let start = span.start + if self.calling.is_empty() { self.offset } else { 0 };
        Some(Spot { spelling, ..self.plain_spot(site.field, site.is_key, start, &site.text[span.clone()])? })
    }

    /// Compiles an expression that starts at this byte of its field's text.
    pub fn part<T>(&mut self, start: usize, compile: impl FnOnce(&mut Self) -> T) -> T {
        self.offset = start;
        let compiled = compile(self);
        self.offset = 0;
        compiled
    }

    /// Notes the names in an expression whose code is not needed, as when another field has the same text.
    pub fn mention(&mut self, field: &str, text: &str, scope: &Scope) {
        if self.home.is_some() {
            let earlier = self.faults.len();
            self.expression(field, text, scope);
            self.faults.truncate(earlier);
        }
    }

    /// Notes that a field, or its key, is the bare name of one of the schema's properties.
    pub fn note_property(&self, field: &str, is_key: bool, name: &str, schema: &Schema, role: Role) {
        if let Some(spot) = self.plain_spot(field, is_key, 0, name) {
            note_found(spot, name, schema, role);
        }
    }

    pub(crate) fn note_read(&self, site: &Site, name: &Name, schema: &Schema) {
        if let Some(spot) = self.spot(site, &name.span, Spelling::Dotted) {
            note_found(spot, &name.text, schema, Role::Reads);
        }
    }

    /// `path` has the names that the record gets where it lacks them.
    pub(crate) fn note_target(&self, site: &Site, names: &[Name], path: &[Arc<str>]) {
        let mut record = Some(site.scope.record.clone());
        for (name, fresh) in names.iter().zip(path) {
            let Some(spot) = self.spot(site, &name.span, Spelling::Dotted) else { return };
            let schema = record.take().unwrap_or_default();
            note_found(spot.clone(), fresh, &schema, Role::Sets);
            match schema.type_of(fresh) {
                Some(Type::Unknown) => record = Some(Schema::unknown()),
                Some(ty) => record = ty.pages().cloned(),
                None => {
                    let origin = Some(Origin(fresh.clone()));
                    notes::note(|| Note::Property { spot, name: fresh.clone(), origin, role: Role::Adds });
                }
            }
        }
    }

    /// Notes that a field names a rule.
    pub fn note_rule(&self, field: &str, rule_type: &str, name: &str, found: Option<&Arc<Rule>>) {
        note_rule_at(self.plain_spot(field, false, 0, name), rule_type, name, found);
    }

    /// `span` is that of the argument, with any parentheses around it.
    pub(crate) fn note_when(&self, site: &Site, span: &Span, name: &str, found: Option<&Arc<Rule>>) {
        let written = &site.text[span.clone()];
        let quoted = written.find('"').zip(written.rfind('"')).map(|(first, last)| first..last + 1);
        if let Some(quoted) = quoted.filter(|_| self.home.is_some())
            && serde_json::from_str::<String>(&written[quoted.clone()]).is_ok_and(|text| text == name)
        {
            let span = span.start + quoted.start..span.start + quoted.end;
            note_rule_at(self.spot(site, &span, Spelling::Quoted), "when", name, found);
        }
    }

    /// Resolves the rule that `field` names for a record of this class, or says why it can't.
    pub fn require(
        &self,
        rule_type: &str,
        name: &str,
        class: Option<&str>,
        field: &str,
    ) -> Result<&'a Arc<Rule>, Fault> {
        let found = self.catalog.require(rule_type, name, class, field);
        self.note_rule(field, rule_type, name, found.as_ref().ok().copied());
        found
    }

    /// Notes the class in a type's name, such as `list(Account)`.
    pub fn note_type(&self, field: &str, text: &str) {
        let Some((_, argument)) = text.rsplit_once('(').filter(|_| self.home.is_some()) else { return };
        let name = argument.split(')').next().unwrap_or_default().trim();
        if let Some(class) = self.catalog.resolve("class", name, None).filter(|_| !text.contains("decimal(")) {
            let start = text.len() - argument.trim_start().len();
            note_rule_at(self.plain_spot(field, false, start, name), "class", name, Some(class));
        }
    }

    /// Notes that a field holds a value of this type as JSON, or a list of them.
    pub fn note_values(&self, field: &str, ty: &Type) {
        if let Some(place) = self.noted_place().filter(|_| ty.pages().is_some()) {
            notes::note(|| Note::Values { place, field: field.into(), ty: ty.clone() });
        }
    }
}

fn note_found(spot: Spot, name: &str, schema: &Schema, role: Role) {
    let origin = schema.index_of(name).map(|index| Origin(schema.fields[index].name.clone()));
    if origin.is_some() || schema.incomplete {
        notes::note(|| Note::Property { spot, name: name.into(), origin, role });
    }
}

fn note_rule_at(spot: Option<Spot>, rule_type: &str, name: &str, found: Option<&Arc<Rule>>) {
    if let Some(spot) = spot {
        notes::note(|| Note::Rule { spot, rule_type: rule_type.into(), name: name.into(), found: found.cloned() });
    }
}
