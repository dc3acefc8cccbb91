//! What checking notes about the names that it resolves, while somebody listens. Find uses and Rename are built on it.
//!
//! Names are resolved and matched deep inside conversions that know no rule, so the notes go to a list of the thread's
//! own. Without a listener, each place that could make one costs a test of that list.

use std::cell::RefCell;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::{Rule, Schema, SchemaRef, Type};

/// Which property a name stands for. A property's name is allocated where it is declared or added, and every schema
/// that has that property shares the allocation. Namesakes from elsewhere have their own.
#[derive(Debug, Clone)]
pub struct Origin(pub Arc<str>);

impl PartialEq for Origin {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Origin {}

impl Hash for Origin {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.as_ptr().hash(state);
    }
}

/// A shape, or a rule itself.
#[derive(Debug, Clone)]
pub struct Place {
    pub rule: Arc<Rule>,
    pub shape: Option<Arc<str>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    Plain,
    /// After a dot, and between backticks if need be.
    Dotted,
    /// Between double quotes.
    Quoted,
}

/// Where a name stands. A shape that implies a name, as a scorecard does `.Score`, gives a spot that holds no such text.
#[derive(Debug, Clone)]
pub struct Spot {
    pub place: Place,
    pub field: String,
    /// Whether the text is the field's last key and not its value.
    pub is_key: bool,
    /// In bytes.
    pub start: usize,
    pub written: String,
    pub spelling: Spelling,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// In a class.
    Declares,
    Adds,
    Sets,
    Reads,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    /// Two versions of a class declare it.
    Versions,
    /// Paths or branches meet, and the two become one property.
    United,
    Merged,
    /// One gives its value to the other.
    Copied,
}

/// How something outside the rules knows properties by their names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tie {
    /// The rule has a setting with this key, which maps a property to the name that it has outside.
    Mapped(&'static str),
    /// As a field of the rule's predictive model. The text is what an expression has before such a property.
    ModelInput(&'static str),
    /// Inside the pages and lists of stored records.
    Inner,
    /// Nothing can keep it attached. The text says what follows, with `OLD` and `NEW` for the names.
    Loose(&'static str),
}

#[derive(Debug, Clone)]
pub enum Note {
    /// It has no origin where an error above hides the record's properties.
    Property {
        spot: Spot,
        name: Arc<str>,
        origin: Option<Origin>,
        role: Role,
    },
    Rule {
        spot: Spot,
        rule_type: String,
        name: String,
        found: Option<Arc<Rule>>,
    },
    /// A call to a flow in another target or on another server.
    Elsewhere {
        place: Place,
        name: String,
    },
    Matched {
        place: Place,
        pair: [Origin; 2],
        how: Match,
    },
    /// The field holds a value of this type as JSON, or a list of them.
    Values {
        place: Place,
        field: String,
        ty: Type,
    },
    Tied {
        place: Place,
        schema: SchemaRef,
        tie: Tie,
    },
    /// The rule's name seeds a draw.
    Draws(Arc<Rule>),
}

#[derive(Default)]
struct Listener {
    notes: Vec<Note>,
    places: Vec<Place>,
}

thread_local!(static LISTENER: RefCell<Option<Listener>> = const { RefCell::new(None) });

/// The notes that `work` makes on this thread.
pub fn listen(work: impl FnOnce()) -> Vec<Note> {
    let outer = LISTENER.replace(Some(Listener::default()));
    work();
    LISTENER.replace(outer).unwrap_or_default().notes
}

/// For planning copies of rules, whose notes would point at nothing that can be edited.
pub fn unheard<T>(work: impl FnOnce() -> T) -> T {
    let outer = LISTENER.take();
    let result = work();
    LISTENER.set(outer);
    result
}

pub fn is_listening() -> bool {
    LISTENER.with_borrow(Option::is_some)
}

pub fn note(make: impl FnOnce() -> Note) {
    LISTENER.with_borrow_mut(|listener| listener.as_mut().map(|listener| listener.notes.push(make())));
}

/// Matches by name are put down to this place until it is dropped.
pub struct Visit(());

pub fn visit(rule: &Arc<Rule>, shape: Option<&str>) -> Option<Visit> {
    LISTENER.with_borrow_mut(|listener| {
        listener.as_mut()?.places.push(Place { rule: rule.clone(), shape: shape.map(Into::into) });
        Some(Visit(()))
    })
}

impl Drop for Visit {
    fn drop(&mut self) {
        LISTENER.with_borrow_mut(|listener| listener.as_mut().and_then(|listener| listener.places.pop()));
    }
}

/// Notes the namesakes of two schemas, those in their pages and lists included.
pub fn match_schemas(a: &Schema, b: &Schema, how: Match) {
    if std::ptr::eq(a, b) || !is_listening() {
        return;
    }
    for (_, own) in a.fields.changes_from(&b.fields).into_iter().filter(|(_, own)| !own.name.is_empty()) {
        let Some(other) = b.field(&own.name) else { continue };
        let pair = [own, other].map(|field| Origin(field.name.clone()));
        let place = LISTENER.with_borrow(|listener| listener.as_ref()?.places.last().cloned());
        if let Some(place) = place.filter(|_| pair[0] != pair[1]) {
            note(|| Note::Matched { place, pair, how });
        }
        match_types(&own.ty, &other.ty, how);
    }
}

pub fn match_types(a: &Type, b: &Type, how: Match) {
    if let Some((a, b)) = a.pages().zip(b.pages()) {
        match_schemas(a, b, how);
    }
}
