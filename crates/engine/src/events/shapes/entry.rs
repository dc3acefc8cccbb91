use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{Date32Type, TimestampMicrosecondType};
use flowloom_expr::{Expr, Failures, Frame};
use flowloom_model::fields::{Duration, PropertyPath};
use flowloom_model::{Edit, Fault, Schema, Type};
use flowloom_records::date_pattern::DatePattern;
use flowloom_records::json_read::excerpt;
use flowloom_records::scalar_read::{self, DATE_RANGE, MICROS_PER_DAY};
use flowloom_records::scalar_write::{self, text_of};
use flowloom_records::spelling::Spelling;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Properties, micros, task};
use crate::events::{Part, StopReason};
use crate::plan::Task;
use crate::shapes::{Role, Shape, ShapeKind, ShapeSite};
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<RealTimeData>("events", "Real-time data", "radio", Family::Data)
    .as_a(Role::Source)
    .starting_as(r#"{"key": []}"#);

const SECOND: i64 = 1_000_000;
/// The times that a datetime can show.
pub const TIMES: RangeInclusive<i64> =
    *DATE_RANGE.start() as i64 * MICROS_PER_DAY..=(*DATE_RANGE.end() as i64 + 1) * MICROS_PER_DAY - 1;

/// The events that a data flow sends in. Each key's events are followed by themselves, in the order of their time.
#[derive(Deserialize, JsonSchema)]
struct RealTimeData {
    /// Events with the same values here belong together, such as those of one customer.
    key: Properties,
    /// When the event happened. Without it, the system clock is used.
    time: Option<PropertyPath>,
    /// For a time that is a number or text: epoch_seconds, epoch_millis, or a pattern such as %d.%m.%Y %H:%M.
    #[schemars(extend("x-when" = {"time": [true]}, "x-suggestions" = ["epoch_seconds", "epoch_millis", ISO]))]
    time_format: Option<String>,
    /// How long events wait for earlier ones that are still on their way. One that comes later than that fails.
    #[schemars(extend("x-when" = {"time": [true]}, "default" = "0s"))]
    lateness: Option<Duration>,
    /// The properties to keep besides the key and the time. Without this, all are kept.
    #[schemars(title = "Keep only", extend("x-advanced" = true))]
    fields: Option<Vec<PropertyPath>>,
    /// In a real-time run, a key that has had no event for this long follows the time of the others.
    #[schemars(title = "Idle after", extend("x-when" = {"time": [true]}, "x-advanced" = true, "default" = "1m"))]
    idle: Option<Duration>,
    /// In a real-time run, an event that is further than this in the future fails.
    #[schemars(title = "Most ahead", extend("x-when" = {"time": [true]}, "x-advanced" = true, "default" = "1h"))]
    max_ahead: Option<Duration>,
}

const ISO: &str = "%Y-%m-%dT%H:%M:%S";

impl Shape for RealTimeData {
    fn summary(&self) -> String {
        let time = self.time.as_ref().map_or_else(|| "system time".into(), |time| flowloom_expr::summary(time));
        if self.key.0.is_empty() { String::new() } else { format!("By {}, on {time}", self.key.summary()) }
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        site.input = site.given.record.clone().unwrap_or_else(Schema::unknown);
        let scope = site.input_scope();
        if let Some(probes) = &mut site.compiler.probes {
            probes.clear();
        }
        site.offer("", &scope);
        if self.key.0.is_empty() {
            site.error(
                "missing_setting",
                "key",
                "Choose the property that says whose event it is, such as a customer.",
            );
        }
        let keys = self.key.plan(site, "key", &scope);
        if let Some(key) = keys.iter().find(|key| !key.ty().is_scalar()) {
            site.error("type_clash", "key", format!("A key must be a single value, but this is a {}.", key.ty()));
        }
        let time = self.time.as_ref().map(|path| {
            let value = site.compiler.property("time", path, &scope);
            let format = site.or_report(Format::of(path, value.ty(), self.time_format.as_deref()));
            (value, format.unwrap_or(Format::Instant))
        });
        let listed = self.fields.map(|fields| Properties(fields, true).plan(site, "fields", &scope));
        let is_kept = |index: &usize| {
            let named = keys.iter().chain(time.iter().map(|(value, _)| value)).chain(listed.iter().flatten());
            let name = &site.input.fields[*index].name;
            listed.is_none() || named.filter_map(Expr::path).any(|path| path[0] == *name)
        };
        let kept: Vec<usize> = (0..site.input.fields.len()).filter(is_kept).collect();
        let fields = kept.iter().map(|index| site.input.fields[*index].clone()).collect();
        let output = Arc::new(Schema { fields, ..Schema::clone(&site.input) });
        // The system clock moves every key, so nothing can be late and no key needs to fall idle first.
        let setting = |duration: Option<Duration>, default| {
            time.as_ref().map_or(0, |_| duration.as_ref().map_or(default, micros))
        };
        let (lateness, idle) = (setting(self.lateness, 0), setting(self.idle, 60 * SECOND));
        let max_ahead = setting(self.max_ahead, 3600 * SECOND);
        Some(task(Entry { keys, time, kept, lateness, idle, max_ahead }, &output))
    }
}

enum Format {
    Instant,
    Day,
    /// A number with this many decimal places down to a microsecond.
    Epoch(u8),
    Pattern(Box<Spelling>),
}

impl Format {
    fn of(path: &str, ty: &Type, written: Option<&str>) -> Result<Self, Fault> {
        let set = |value: &str| Edit::Set { field: "time_format".into(), value: value.into() };
        let missing =
            Fault::error("missing_setting", format!("{path} is {ty}, so time_format must say how to read it."));
        match (ty, written) {
            (Type::DateTime | Type::Unknown, _) => Ok(Self::Instant),
            (Type::Date, _) => Ok(Self::Day),
            _ if *ty != Type::Text && !ty.is_number() => {
                let message = format!("A time must be a datetime, a date, a number or text, but {path} is {ty}.");
                Err(Fault::error("type_clash", message).at("time"))
            }
            (Type::Text, None) => Err(missing.at("time_format").with_fix("Read it as ISO 8601", set(ISO))),
            (_, None) => Err(missing.at("time_format").with_fix("Read it as seconds since 1970", set("epoch_seconds"))),
            (_, Some("epoch_seconds")) => Ok(Self::Epoch(6)),
            (_, Some("epoch_millis")) => Ok(Self::Epoch(3)),
            (_, Some(pattern)) => match DatePattern::new(pattern) {
                Ok(dates) => Ok(Self::Pattern(Box::new(Spelling { dates: Some(dates), ..Spelling::default() }))),
                Err(_) => {
                    let message = format!(
                        "time_format must be epoch_seconds, epoch_millis or a pattern such as %d.%m.%Y %H:%M, not {pattern}."
                    );
                    let meant = flowloom_model::did_you_mean(pattern, ["epoch_seconds", "epoch_millis"]);
                    Err(Fault::error("invalid_setting", message).at("time_format").suggesting_value(meant))
                }
            },
        }
    }

    /// A value that can't be read gives a time outside [`TIMES`].
    fn read(&self, values: &ArrayRef) -> ScalarBuffer<i64> {
        let from_texts = |read: &dyn Fn(&str) -> Option<i64>| {
            let (write, mut text) = (scalar_write::writer(values), Vec::new());
            let time = |row: usize| {
                text.clear();
                values.is_valid(row).then(|| write(&mut text, row))?;
                read(std::str::from_utf8(&text).ok()?.trim())
            };
            (0..values.len()).map(time).map(|time| time.unwrap_or(i64::MIN)).collect()
        };
        match self {
            Self::Instant => values.as_primitive::<TimestampMicrosecondType>().values().clone(),
            Self::Day => {
                let days = values.as_primitive::<Date32Type>().values();
                days.iter().map(|day| i64::from(*day).saturating_mul(MICROS_PER_DAY)).collect()
            }
            Self::Epoch(places) => {
                let unit = 10i64.pow((*places).into());
                match values.as_primitive_opt::<arrow::datatypes::Int64Type>() {
                    Some(whole) => whole.values().iter().map(|count| count.saturating_mul(unit)).collect(),
                    None => from_texts(&|text| match scalar_read::decimal(text, *places) {
                        Some(exact) => exact.try_into().ok(),
                        None => Some((scalar_read::double(text)? * unit as f64).round() as i64),
                    }),
                }
            }
            Self::Pattern(spelling) => from_texts(&|text| spelling.datetime(text)),
        }
    }
}

pub struct Entry {
    pub keys: Vec<Expr>,
    time: Option<(Expr, Format)>,
    /// The properties that go on.
    pub kept: Vec<usize>,
    pub lateness: i64,
    pub idle: i64,
    max_ahead: i64,
}

impl Part for Entry {
    fn holds_back(&self) -> Option<(StopReason, String)> {
        Some((StopReason::Waiting, "It is waiting for earlier events, which lateness still allows to come.".into()))
    }
}

fn written(property: &Expr) -> String {
    property.path().into_iter().flatten().map(|name| flowloom_model::types::property_reference(name)).collect()
}

pub fn time_text(time: i64) -> String {
    scalar_write::text(|out| scalar_write::datetime(out, time.clamp(*TIMES.start(), *TIMES.end())))
}

impl Entry {
    pub fn has_system_time(&self) -> bool {
        self.time.is_none()
    }

    pub fn time_path(&self) -> Option<&[Arc<str>]> {
        self.time.as_ref()?.0.path()
    }

    pub fn time_sorts_as_written(&self) -> bool {
        self.time
            .as_ref()
            .is_some_and(|(value, format)| *value.ty() != Type::Text && !matches!(format, Format::Pattern(_)))
    }

    /// The times that values of the time's property stand for.
    pub fn times_of(&self, values: &ArrayRef) -> Option<ScalarBuffer<i64>> {
        Some(self.time.as_ref()?.1.read(values))
    }

    /// The key columns and the times. Events without either fail.
    pub fn read(
        &self,
        frame: &Frame<'_>,
        real_time: bool,
        failures: &mut Failures,
    ) -> (Vec<ArrayRef>, ScalarBuffer<i64>) {
        let mut present = |property: &Expr, noun: &str| {
            let values = property.evaluate(frame, failures);
            for row in
                values.logical_nulls().iter().flat_map(|nulls| (!nulls.inner()).set_indices().collect::<Vec<_>>())
            {
                failures.fail(row, format!("the event's {noun} {} is null", written(property)));
            }
            values
        };
        let keys = self.keys.iter().map(|key| present(key, "key")).collect();
        let Some((property, format)) = &self.time else {
            return (keys, vec![frame.clock.now; frame.record.len()].into());
        };
        let values = present(property, "time");
        let times = format.read(&values);
        let latest = if real_time { frame.clock.now.saturating_add(self.max_ahead) } else { i64::MAX };
        let accepted = *TIMES.start()..=latest.min(*TIMES.end());
        for (row, time) in times.iter().enumerate().filter(|(_, time)| !accepted.contains(time)) {
            let value = text_of(&values, row).unwrap_or_default();
            let message = match TIMES.contains(time) {
                true => format!("its time {} is more than max_ahead past the wall clock", time_text(*time)),
                false => {
                    format!("\"{}\" in {} is not a time that time_format can read", excerpt(&value), written(property))
                }
            };
            failures.fail(row, message);
        }
        (keys, times)
    }
}
