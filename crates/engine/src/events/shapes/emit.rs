use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use flowloom_model::Result;
use flowloom_model::fields::Duration;
use flowloom_records::saved;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{micros, task};
use crate::events::round::{Events, Outlook, Round, Stage, step_of};
use crate::events::strategy::{Maker, Strategy, maker};
use crate::events::{Part, StopReason};
use crate::exec::Setup;
use crate::plan::{Task, Work};
use crate::shapes::{Role, Shape, ShapeKind, ShapeSite};
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<Emit>("emit", "Emit", "flag", Family::Data).as_a(Role::Destination);

/// Hands events to the data flow that uses this strategy.
#[derive(Deserialize, JsonSchema)]
struct Emit {
    /// After an event is emitted, its key is silent for this long.
    #[schemars(title = "At most once per")]
    once_per: Option<Duration>,
}

impl Shape for Emit {
    fn summary(&self) -> String {
        self.once_per.as_ref().map_or_else(|| "As it happens".into(), |pause| format!("Once per {}", &**pause))
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        Some(match self.once_per.filter(|pause| micros(pause) > 0) {
            Some(pause) => task(OncePer(pause), &site.input),
            None => Task::new(Work::Pass, site.input.clone()),
        })
    }
}

struct OncePer(Duration);

impl Part for OncePer {
    fn start(self: Arc<Self>, strategy: &Strategy, node: usize, _: &Setup<'_>) -> Result<Option<Maker>> {
        let (pause, expires) = (micros(&self.0), strategy.is_punctual_at(node));
        maker(move || Silencer { pause, expires, silent_until: Vec::new() })
    }

    fn holds_back(&self) -> Option<(StopReason, String)> {
        Some((StopReason::Silenced, format!("Its key emitted an event less than {} before, and is silent.", &*self.0)))
    }
}

struct Silencer {
    pause: i64,
    expires: bool,
    silent_until: Vec<Option<i64>>,
}

impl Stage for Silencer {
    fn run(&mut self, input: Events, round: &mut Round<'_, '_, '_>) -> Result<Events> {
        let passes = BooleanBuffer::collect_bool(input.len(), |row| {
            let until = &mut self.silent_until[round.steps.slots[step_of(input.moments[row])] as usize];
            let passes = until.is_none_or(|until| input.times[row] >= until);
            if passes {
                *until = Some(input.times[row].saturating_add(self.pause));
            }
            passes
        });
        for (slot, clock) in round.steps.ticks().filter(|_| self.expires) {
            self.silent_until[slot].take_if(|until| *until <= clock);
        }
        Ok(input.filter(&passes))
    }

    fn grow(&mut self, keys: usize) {
        self.silent_until.resize(keys, None);
    }

    fn save(&self, slot: usize, out: &mut Vec<u8>) {
        saved::put(out, &self.silent_until[slot]);
    }

    fn load(&mut self, slot: usize, bytes: &mut &[u8]) -> Result<()> {
        saved::take(bytes).map(|until| self.silent_until[slot] = until)
    }

    fn outlook(&self, slot: usize) -> Outlook {
        let until = self.silent_until[slot];
        Outlook { due: until.filter(|_| self.expires), open: false, holds_anything: until.is_some() }
    }
}
