//! Made-up records. Each value depends only on the seed, its property and its row, so any thread can make any row.

mod draw;
mod generator;
mod paced;

use std::sync::Arc;

use flowloom_expr::{Clock, Expr, Failures, Frame};
use flowloom_model::fields::{Count, Template};
use flowloom_model::{Error, SchemaRef, pointer};
use flowloom_records::stream::Decoded;
use flowloom_records::{Batch, arrays, mix_text};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use self::draw::Draw;
use self::generator::{Generator, Planned};
use self::paced::{Paced, parse_rate};
use super::{Declared, Made, property_type, shared_keys};
use crate::computed;
use crate::exec::Setup;
use crate::plan::{Task, Work};
use crate::site::Site;

/// How much of an endless stream browsing and a plain preview read, at once.
const BROWSED_SECONDS: f64 = 3600.0;

/// Made-up records, the same for the same seed. They can only be read.
#[derive(Deserialize, JsonSchema)]
pub struct MonteCarlo {
    /// How many records to make.
    #[schemars(extend("x-one-of" = "amount"))]
    count: Option<Count>,
    /// Makes an endless stream at this rate, such as 50/s.
    #[schemars(extend("x-one-of" = "amount"))]
    rate: Option<Template>,
    /// Another seed gives other records.
    seed: Option<Count>,
    /// How each property is made. Without a generator, its type decides.
    #[serde(default)]
    #[schemars(extend("x-widget" = "generators"))]
    generators: IndexMap<String, Generator>,
    /// A property's name seeds its values. A renamed one keeps its first name here, and so its values.
    #[serde(default)]
    #[schemars(extend("x-advanced" = true))]
    drawn_as: IndexMap<String, String>,
}

struct Maker {
    schema: SchemaRef,
    drawn_as: IndexMap<String, String>,
    /// A property that an expression makes has none.
    draws: Vec<Option<Draw>>,
    /// In the order of the generators, each with the index of its property.
    expressions: Vec<(usize, Expr)>,
}

pub fn plan(site: &mut Site<'_>, declared: Declared) -> Option<Made> {
    let settings: MonteCarlo = site.read(&site.rule.body, &shared_keys())?;
    let schema = declared.require_class(site)?;
    let mut placeholders = match (&settings.count, &settings.rate) {
        (Some(count), None) => site.placeholders("count", &count.0),
        (None, Some(rate)) => {
            if let (Err(reason), false) = (parse_rate(rate), rate.contains("${")) {
                site.error("invalid_setting", "rate", format!("{reason}."));
            }
            site.placeholders("rate", rate)
        }
        _ => {
            site.error("invalid_setting", "count", "Give either a count or a rate.");
            Vec::new()
        }
    };
    let endless = settings.rate.is_some();
    placeholders.extend(settings.seed.iter().flat_map(|seed| site.placeholders("seed", &seed.0)));
    let by_type = |field: &flowloom_model::Field| {
        Some(Draw::by_type(&field.ty, declared.keys.iter().any(|key| **key == *field.name)))
    };
    site.tie(&schema, flowloom_model::notes::Tie::Mapped("drawn_as"));
    for name in settings.drawn_as.keys() {
        property_type(site, &schema, name, &pointer("drawn_as", name), true);
    }
    let mut maker = Maker {
        schema: schema.clone(),
        drawn_as: settings.drawn_as.clone(),
        draws: schema.fields.iter().map(by_type).collect(),
        expressions: Vec::new(),
    };
    for (name, generator) in &settings.generators {
        let field = pointer("generators", name);
        let Some((ty, index)) = property_type(site, &schema, name, &field, true).zip(schema.index_of(name)) else {
            continue;
        };
        maker.draws[index] = match generator.plan(site, &field, ty, &schema) {
            Some(Planned::Draw(draw)) => Some(draw),
            Some(Planned::Expression(expression)) => {
                maker.expressions.push((index, expression));
                None
            }
            None => None,
        };
    }
    let (maker, declared_parameters) = (Arc::new(maker), site.parameters.clone());
    let open = move |setup: &Setup<'_>| {
        let setup = setup.with_defaults(&declared_parameters)?;
        let seed = settings.seed.as_ref().map_or(Ok(0), |seed| setup.count("seed", seed))?;
        let (maker, parameters, clock) = (maker.clone(), setup.parameters().clone(), Clock { seed, ..setup.clock() });
        let live = setup.has_live_clock();
        let make = move |rows| {
            let now = if live { chrono::Utc::now().timestamp_micros() } else { clock.now };
            Ok(maker.make(rows, &parameters, Clock { now, ..clock }))
        };
        let Some(rate) = &settings.rate else {
            return Ok(computed::source(
                settings.count.as_ref().map_or(Ok(0), |count| setup.count("count", count))?,
                make,
            ));
        };
        let per_second = parse_rate(&setup.expand(rate)?).map_err(Error::Message)?;
        Ok(match setup.is_real_time() {
            true => Box::new(Paced::new(per_second, make)),
            false => computed::source((per_second * BROWSED_SECONDS).ceil() as u64, make),
        })
    };
    let task = Task::new(Work::Read(Arc::new(open)), schema).taking(&site.parameters, &placeholders);
    Some(Made::ReadOnly(Task { endless, ..task }.into()))
}

impl Maker {
    fn make(&self, rows: std::ops::Range<u64>, parameters: &Batch, clock: Clock) -> Decoded {
        let numbers: Vec<u64> = rows.clone().collect();
        let mut failures = Failures::new(numbers.len());
        let column = |(field, draw): (&flowloom_model::Field, &Option<Draw>)| match draw {
            Some(draw) => {
                let name = self.drawn_as.get(&*field.name).map_or(&*field.name, String::as_str);
                draw.values(&field.ty, mix_text(clock.seed, name), &numbers)
            }
            None => arrays::unset(&field.ty, numbers.len()),
        };
        let columns = self.schema.fields.iter().zip(&self.draws).map(column).collect();
        let mut batch = Batch::from_arrays(columns, rows.start, numbers.len());
        for (index, expression) in &self.expressions {
            let frame = Frame { record: &batch, primary: None, secondary: None, parameters, clock };
            batch.columns[*index] = expression.evaluate(&frame, &mut failures).into();
        }
        computed::made(&batch, &self.schema, &batch, &failures)
    }
}
