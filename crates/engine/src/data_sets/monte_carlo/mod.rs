//! Made-up records. Each value depends only on the seed, its property and its row, so any thread can make any row.

mod draw;
mod generator;

use std::sync::Arc;

use flowloom_expr::{Clock, Expr, Failures, Frame};
use flowloom_model::fields::Count;
use flowloom_model::{SchemaRef, pointer};
use flowloom_records::stream::Decoded;
use flowloom_records::{Batch, arrays};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use self::draw::{Draw, salted};
use self::generator::{Generator, Planned};
use super::{Declared, Made, property_type, shared_keys};
use crate::computed;
use crate::exec::Setup;
use crate::plan::{Task, Work};
use crate::site::Site;

/// Made-up records, the same for the same seed. They can only be read.
#[derive(Deserialize, JsonSchema)]
pub struct MonteCarlo {
    /// How many records to make.
    count: Count,
    /// Another seed gives other records.
    seed: Option<Count>,
    /// How each property is made. Without a generator, its type decides.
    #[serde(default)]
    #[schemars(extend("x-widget" = "generators"))]
    generators: IndexMap<String, Generator>,
}

struct Maker {
    schema: SchemaRef,
    /// A property that an expression makes has none.
    draws: Vec<Option<Draw>>,
    /// In the order of the generators, each with the index of its property.
    expressions: Vec<(usize, Expr)>,
}

pub fn plan(site: &mut Site<'_>, declared: Declared) -> Option<Made> {
    let settings: MonteCarlo = site.read(&site.rule.body, &shared_keys())?;
    let schema = declared.require_class(site)?;
    let mut placeholders = site.placeholders("count", &settings.count.0);
    placeholders.extend(settings.seed.iter().flat_map(|seed| site.placeholders("seed", &seed.0)));
    let by_type = |field: &flowloom_model::Field| {
        Some(Draw::by_type(&field.ty, declared.keys.iter().any(|key| **key == *field.name)))
    };
    let mut maker =
        Maker { schema: schema.clone(), draws: schema.fields.iter().map(by_type).collect(), expressions: Vec::new() };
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
        Ok(computed::source(setup.count("count", &settings.count)?, move |rows| {
            Ok(maker.make(rows, &parameters, clock))
        }))
    };
    Some(Made::ReadOnly(Task::new(Work::Read(Arc::new(open)), schema).taking(&site.parameters, &placeholders)))
}

impl Maker {
    fn make(&self, rows: std::ops::Range<u64>, parameters: &Batch, clock: Clock) -> Decoded {
        let numbers: Vec<u64> = rows.clone().collect();
        let mut failures = Failures::new(numbers.len());
        let column = |(field, draw): (&flowloom_model::Field, &Option<Draw>)| match draw {
            Some(draw) => draw.values(&field.ty, salted(clock.seed, &field.name), &numbers),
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
