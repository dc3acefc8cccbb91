use std::borrow::Cow;
use std::sync::Arc;

use chrono_tz::{TZ_VARIANTS, Tz};
use flowloom_expr::Expr;
use flowloom_model::fields::{Count, Duration, PropertyPath};
use flowloom_model::{Edit, Fault, Result, Type, bail, did_you_mean};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Properties, task};
use crate::events::strategy::{Maker, Strategy};
use crate::events::{Part, StopReason, windows};
use crate::exec::Setup;
use crate::plan::Task;
use crate::shapes::{Shape, ShapeKind, ShapeSite};
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<Window>("window", "Window", "clock", Family::Group)
    .starting_as(r#"{"window": "sliding", "size": "1h"}"#);

/// Gathers each key's events by count or by time, for an Aggregate or a Join below it.
#[derive(Deserialize, JsonSchema)]
struct Window {
    #[schemars(title = "Type", extend("x-widget" = "window"))]
    window: WindowType,
    /// A length of time or a number of events. For a session it is the gap that ends it.
    #[schemars(extend("x-when" = {"window": ["sliding", "tumbling", "session"]}, "x-one-of" = "length"))]
    size: Option<Size>,
    /// The event that opens a window has its length here, in seconds.
    #[schemars(title = "Size from a property", extend("x-when" = {"window": ["tumbling"]}, "x-one-of" = "length"))]
    size_field: Option<PropertyPath>,
    /// Windows follow this time zone's clock, so that 1d is the local day. Without it, they start at the first event.
    #[schemars(title = "Align to", extend("x-when" = {"window": ["tumbling"]},
        "x-suggestions" = ["UTC", "Europe/Berlin", "Europe/London", "America/New_York", "Asia/Tokyo"]))]
    align: Option<String>,
    /// Each key has separate windows for each value of these.
    group_by: Option<Properties>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum WindowType {
    /// The latest events. It gives a result on every event.
    Sliding,
    /// One stretch after another. Each gives a result when it ends.
    Tumbling,
    /// Events that follow each other closely. It gives a result after a gap.
    Session,
    /// Everything so far. It gives a result on every event.
    Landmark,
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Size(Count);

impl JsonSchema for Size {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"x-widget": "window_size", "type": ["string", "integer"]})
    }
}

impl Shape for Window {
    fn summary(&self) -> String {
        let size = match (&self.size, &self.size_field) {
            (Some(Size(size)), _) if Duration::parse(&size.0).is_some() => size.0.clone(),
            (Some(Size(size)), _) => format!("{} events", size.0),
            (_, Some(field)) => format!("{} seconds", flowloom_expr::summary(field)),
            _ => String::new(),
        };
        let what = match self.window {
            WindowType::Sliding => format!("Last {size}"),
            WindowType::Tumbling => format!("Every {size}"),
            WindowType::Session => format!("Until a gap of {size}"),
            WindowType::Landmark => "Everything so far".into(),
        };
        let groups = self.group_by.iter().filter(|by| !by.0.is_empty()).map(|by| format!(" by {}", by.summary()));
        [what].into_iter().chain(self.align.iter().map(|zone| format!(" in {zone}"))).chain(groups).collect()
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let scope = site.input_scope();
        let group_by = self.group_by.as_ref().map(|by| by.plan(site, "group_by", &scope)).unwrap_or_default();
        let extent = self.extent(site);
        let extent = site.or_report(extent)?;
        let unused = [
            ("size", self.size.is_some() && matches!(extent, Extent::Landmark), "A landmark window has no size."),
            (
                "size_field",
                self.size_field.is_some() && !matches!(extent, Extent::FromField(_)),
                "Only a tumbling window without a size can take one from its events.",
            ),
            (
                "align",
                self.align.is_some() && !matches!(extent, Extent::Fixed { .. }),
                "Only a tumbling window with a duration as its size can align to a time zone.",
            ),
        ];
        for (field, _, message) in unused.into_iter().filter(|(_, is_unused, _)| *is_unused) {
            let fault = Fault::error("invalid_setting", message).at(field);
            site.report(fault.with_fix(format!("Remove {field}"), Edit::Remove { field: field.into() }));
        }
        Some(task(WindowPlan { extent, group_by }, &site.input))
    }
}

impl Window {
    fn extent(&self, site: &mut ShapeSite<'_, '_>) -> Result<Extent, Fault> {
        let size = match (self.window, &self.size, &self.size_field) {
            (WindowType::Landmark, ..) => return Ok(Extent::Landmark),
            (_, Some(Size(size)), _) => size,
            (WindowType::Tumbling, _, Some(path)) => {
                let scope = site.input_scope();
                return Ok(Extent::FromField(site.compiler.expression_as("size_field", path, &scope, &Type::Double)));
            }
            _ => {
                let message = "Give the window a size: a number of events, such as 3, or a duration, such as 1h.";
                return Err(Fault::error("missing_setting", message).at("size"));
            }
        };
        let time = Duration::parse(&size.0).map(|size| size.as_micros() as i64).filter(|size| *size > 0);
        let is_count = size.0.contains("${") || size.0.trim().parse::<u32>().is_ok_and(|count| count > 0);
        site.template("size", &size.0);
        let wrong =
            |wanted| Fault::error("invalid_setting", format!("size must be {wanted}, not {}.", size.0)).at("size");
        match (self.window, time) {
            (WindowType::Sliding, Some(size)) => Ok(Extent::LastTime(size)),
            (WindowType::Session, Some(gap)) => Ok(Extent::Session(gap)),
            (_, Some(size)) => Ok(Extent::Fixed { size, zone: self.align.as_deref().map(zone).transpose()? }),
            (WindowType::Session, None) => Err(wrong("a duration above 0 for a session, such as 30m")),
            _ if !is_count => Err(wrong("a number of events, such as 3, or a duration, such as 1h, above 0")),
            (WindowType::Sliding, None) => Ok(Extent::LastCount(size.clone())),
            (_, None) => Ok(Extent::Count(size.clone())),
        }
    }
}

fn zone(name: &str) -> Result<Tz, Fault> {
    name.parse().map_err(|_| {
        let meant = did_you_mean(name, TZ_VARIANTS.iter().map(|zone| zone.name()));
        let message = format!("{name} is not a time zone, such as UTC or Europe/Berlin.");
        Fault::error("invalid_setting", message).at("align").suggesting_value(meant)
    })
}

/// Times are in microseconds.
pub enum Extent {
    LastCount(Count),
    LastTime(i64),
    Landmark,
    Count(Count),
    Fixed { size: i64, zone: Option<Tz> },
    FromField(Expr),
    Session(i64),
}

pub struct WindowPlan {
    pub extent: Extent,
    pub group_by: Vec<Expr>,
}

impl WindowPlan {
    /// Whether its results have a `WindowStart` and a `WindowEnd`.
    pub fn has_bounds(&self) -> bool {
        matches!(self.extent, Extent::Fixed { .. } | Extent::FromField(_) | Extent::Session(_))
    }
}

impl Part for WindowPlan {
    fn start(self: Arc<Self>, strategy: &Strategy, node: usize, setup: &Setup<'_>) -> Result<Option<Maker>> {
        let most = match &self.extent {
            Extent::LastCount(count) | Extent::Count(count) => setup.count("size", count)?,
            _ => u64::MAX,
        };
        if most == 0 {
            bail!("the size of the window {} must be above 0", strategy.plan.nodes[node].place);
        }
        windows::start(self, most, strategy, node)
    }

    fn holds_back(&self) -> Option<(StopReason, String)> {
        self.delays().then(|| (StopReason::Waiting, "Its window is still open.".into()))
    }

    fn delays(&self) -> bool {
        self.has_bounds() || matches!(self.extent, Extent::Count(_))
    }
}
