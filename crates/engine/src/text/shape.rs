//! The shape that adds an analyzer's findings to each record as a page.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array, StringViewArray};
use arrow::buffer::OffsetBuffer;
use flowloom_expr::{Expr, Failures, Frame, Target};
use flowloom_model::fields::{Expression, PropertyPath, RuleRef};
use flowloom_model::{Field, Schema, SchemaRef, Type};
use flowloom_records::arrays;
use flowloom_text::{Analyzer, Entity, Reading, TopicFound};
use schemars::JsonSchema;
use serde::Deserialize;

use super::RULE_TYPE;
use crate::exec::Setup;
use crate::mapping::{Mapped, Mapping};
use crate::plan::{Task, Work};
use crate::shapes::{Shape, ShapeKind, ShapeSite};
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<Analyze>(RULE_TYPE, "Text analyzer", "scan-text", Family::Decide)
    .starting_as(r#"{"rule": "", "text": "", "into": ".Analysis"}"#);

/// Adds the language, sentiment, topics, intent and entities of a text.
#[derive(Deserialize, JsonSchema)]
struct Analyze {
    #[schemars(title = "Text analyzer", extend("x-rule" = "text_analyzer"))]
    rule: RuleRef,
    /// The text to read.
    text: Expression,
    /// The page that gets the findings.
    #[schemars(extend("x-new" = true))]
    into: PropertyPath,
}

fn schema<const N: usize>(fields: [(&str, Type); N]) -> SchemaRef {
    Schema::new(None, fields.into_iter().map(|(name, ty)| Field::new(name, ty)).collect())
}

static TOPIC: LazyLock<SchemaRef> = LazyLock::new(|| schema([("Name", Type::Text), ("Confidence", Type::Double)]));
static ENTITY: LazyLock<SchemaRef> = LazyLock::new(|| {
    schema([("Type", Type::Text), ("Value", Type::Text), ("Start", Type::Integer), ("End", Type::Integer)])
});
static PAGE: LazyLock<SchemaRef> = LazyLock::new(|| {
    schema([
        ("Language", Type::Text),
        ("Sentiment", Type::Text),
        ("SentimentScore", Type::Double),
        ("Topics", Type::list_of(Type::Page(TOPIC.clone()))),
        ("Intent", Type::Text),
        ("IntentConfidence", Type::Double),
        ("Entities", Type::list_of(Type::Page(ENTITY.clone()))),
    ])
});

impl Shape for Analyze {
    fn summary(&self) -> String {
        format!("{} on {}", &*self.rule, flowloom_expr::summary(&self.text))
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let (scope, input) = (site.input_scope(), site.input.clone());
        let text = site.compiler.expression_as("text", &self.text, &scope, &Type::Text);
        let into = site.compiler.target("into", &self.into, &input, &Type::Page(PAGE.clone()));
        let (output, changed) = (into.schema().clone(), vec![into.name().to_string()]);
        let class = input.class.as_deref().or(site.site.rule.class());
        let rule = site.require_from(class, RULE_TYPE, &self.rule, "rule");
        site.view.opens = rule.map(|rule| rule.id.clone());
        let checker = site.checker;
        let checked = rule.and_then(|rule| site.or_report(checker.callee(rule).map_err(|fault| fault.at("rule"))));
        // The page is the same for every analyzer, so the shapes below can be checked without one.
        let Some((blueprint, plan)) =
            checked.and_then(|checked| Some((checked.analyzer.clone()?, checked.plan.clone())))
        else {
            return Some(Task::new(Work::Pass, output));
        };
        plan.iter().try_for_each(|plan| site.make_room(plan, "rule"))?;
        let examples = blueprint.inline(plan.as_deref(), site.plan, site.id);
        let (own, wiring) = (blueprint.clone(), Arc::new((text, into)));
        let start = move |setup: &Setup<'_>| {
            let read = || Ok(Reader { analyzer: own.start(setup, examples)?, wiring: wiring.clone() });
            Ok(setup.once(format!("{} {wiring:p}", setup.place()), read)? as Arc<dyn Mapping>)
        };
        Some(blueprint.equip(Task::new(Work::Map(Arc::new(start)), output).changing(changed), examples))
    }
}

struct Reader {
    analyzer: Analyzer,
    wiring: Arc<(Expr, Target)>,
}

impl Mapping for Reader {
    fn apply(&self, frame: &Frame<'_>, failures: &mut Failures) -> Mapped {
        let (text, into) = &*self.wiring;
        let texts = text.evaluate(frame, failures);
        let texts = texts.as_string_view();
        let pages = match self.analyzer.read(&texts.iter().flatten().collect::<Vec<_>>()) {
            Ok(readings) => {
                let mut readings = readings.iter();
                pages(&texts.iter().map(|text| text.and_then(|_| readings.next())).collect::<Vec<_>>())
            }
            Err(error) => {
                (0..texts.len()).for_each(|row| failures.fail(row, error.to_string()));
                arrays::unset(&Type::Page(PAGE.clone()), texts.len())
            }
        };
        Mapped::Changed(into.store(frame.record, pages, failures))
    }
}

fn texts<'a>(values: impl Iterator<Item = Option<&'a str>>) -> ArrayRef {
    Arc::new(values.collect::<StringViewArray>())
}

fn doubles(values: impl Iterator<Item = Option<f64>>) -> ArrayRef {
    Arc::new(values.collect::<Float64Array>())
}

fn lists<'a, T: 'a>(
    lists: impl Iterator<Item = &'a [T]> + Clone,
    schema: &Schema,
    columns: impl FnOnce(&[&T]) -> Vec<ArrayRef>,
) -> ArrayRef {
    let items: Vec<&T> = lists.clone().flatten().collect();
    arrays::list(
        OffsetBuffer::from_lengths(lists.map(<[T]>::len)),
        arrays::page(schema, columns(&items), None, items.len()),
    )
}

fn pages(readings: &[Option<&Reading>]) -> ArrayRef {
    let all = || readings.iter().copied();
    let topic_columns = |topics: &[&TopicFound]| {
        vec![
            texts(topics.iter().map(|topic| Some(&*topic.name))),
            doubles(topics.iter().map(|topic| Some(topic.confidence))),
        ]
    };
    let entity_columns = |entities: &[&Entity]| {
        let places = |place: fn(&Entity) -> usize| -> ArrayRef {
            Arc::new(Int64Array::from_iter_values(entities.iter().map(|entity| place(entity) as i64)))
        };
        vec![
            texts(entities.iter().map(|entity| Some(&*entity.kind))),
            texts(entities.iter().map(|entity| Some(&*entity.value))),
            places(|entity| entity.start),
            places(|entity| entity.end),
        ]
    };
    let columns = vec![
        texts(all().map(|reading| reading?.language)),
        texts(all().map(|reading| Some(reading?.sentiment))),
        doubles(all().map(|reading| Some(reading?.sentiment_score))),
        lists(all().map(|reading| reading.map_or(&[][..], |reading| &reading.topics)), &TOPIC, topic_columns),
        texts(all().map(|reading| reading?.intent.as_deref())),
        doubles(all().map(|reading| reading?.intent_confidence)),
        lists(all().map(|reading| reading.map_or(&[][..], |reading| &reading.entities)), &ENTITY, entity_columns),
    ];
    arrays::page(&PAGE, columns, Some(all().map(|reading| reading.is_some()).collect()), readings.len())
}
