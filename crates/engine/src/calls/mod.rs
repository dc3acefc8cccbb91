//! The shapes that call a service or a rule, and the retry that sends records through them again.

mod body;
pub mod http;
mod keys;
mod managed;
mod pattern;
mod remote;
pub mod retry;
pub mod rule;

use std::sync::Arc;

use arrow::array::Int64Array;
use flowloom_expr::{Failures, Target};
use flowloom_model::fields::PropertyPath;
use flowloom_model::{SchemaRef, Type};
use flowloom_records::Batch;
use flowloom_records::outside::Need;

pub use self::managed::managed_schema;
use crate::exec::Setup;
use crate::shapes::ShapeSite;

/// What a shape's calls need, known before the run starts.
pub struct Outgoing {
    pub need: Need,
    /// The most records in a morsel, so that a stop or a checkpoint need not wait for many calls.
    pub morsel_rows: usize,
}

pub type Announcer = Arc<dyn Fn(&Setup<'_>) -> Option<Outgoing> + Send + Sync>;

/// Where a call's status goes. Without a place, all but success fails the record.
struct Status(Option<Target>);

impl Status {
    fn plan(site: &mut ShapeSite<'_, '_>, path: Option<&PropertyPath>) -> Self {
        Self(path.map(|path| site.site.compiler.target("status_into", path, &site.input, &Type::Integer)))
    }

    fn is_kept(&self) -> bool {
        self.0.is_some()
    }

    fn schema<'s>(&'s self, input: &'s SchemaRef) -> &'s SchemaRef {
        self.0.as_ref().map_or(input, Target::schema)
    }

    fn changed(&self) -> Vec<String> {
        self.0.iter().map(|target| target.name().to_string()).collect()
    }

    fn store(&self, batch: &Batch, statuses: impl FnOnce() -> Int64Array, failures: &mut Failures) -> Batch {
        self.0.as_ref().map_or_else(|| batch.clone(), |target| target.store(batch, Arc::new(statuses()), failures))
    }
}

fn is_success(status: u16) -> bool {
    (200..300).contains(&status)
}

/// The rows that have not failed.
fn sound_rows(failures: &Failures) -> Vec<u32> {
    failures.survivors().set_indices_u32().collect()
}
