//! What a strategy must give, worked out one event at a time with lists and no cleverness.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::tests::add_settings;

pub const AGGREGATES: [(&str, &str); 21] = [
    ("Count", "count()"),
    ("Some", "count(.V)"),
    ("Sum", "sum(.V)"),
    ("Money", "sum(.D)"),
    ("Total", "sum(.X)"),
    ("Mean", "avg(.D)"),
    ("Least", "min(.X)"),
    ("Most", "max(.D)"),
    ("Word", "max(.S)"),
    ("First", "first(.S)"),
    ("Rise", "last(.V) - first(.V)"),
    ("Kinds", "distinct_count(.V)"),
    ("Words", "distinct_count(.S)"),
    ("Spread", "stddev(.X)"),
    ("Median", "median(.V)"),
    ("High", "percentile(.X, 0.9)"),
    ("All", "all(.Side > 0)"),
    ("Any", "any(.G > 0)"),
    ("None", "none(.Side > 1)"),
    ("Items", "sum(.L)"),
    ("Top", "max(.L)"),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Window {
    LastCount(usize),
    LastTime(i64),
    Landmark,
    Count(usize),
    Fixed(i64),
    Aligned(i64),
    FromField,
    Session(i64),
}

/// The events with a `Side` other than `skips`, through a window and then an aggregate or a filter.
#[derive(Debug, Clone)]
pub struct Path {
    pub skips: i64,
    pub window: Option<Window>,
    pub grouped: bool,
    pub aggregated: bool,
    pub filtered: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum Ending {
    Alone,
    Join { on: bool },
    Absent { on: bool, within: i64 },
}

#[derive(Debug, Clone)]
pub struct Design {
    pub lateness: i64,
    pub paths: [Path; 2],
    pub ending: Ending,
    pub once_per: i64,
}

fn time(event: &Value) -> i64 {
    event["T"].as_i64().unwrap()
}

fn aggregate(events: &[Value], span: Option<(i64, i64)>) -> Value {
    let all = |name: &str| events.iter().map(|event| event[name].clone()).collect::<Vec<_>>();
    let sorted = |values: Vec<Value>| {
        let mut numbers: Vec<f64> = values.iter().filter_map(Value::as_f64).collect();
        numbers.sort_by(f64::total_cmp);
        numbers
    };
    let [v, d, x, side] = ["V", "D", "X", "Side"].map(|name| sorted(all(name)));
    let items = sorted(all("L").iter().flat_map(|list| list.as_array().unwrap().clone()).collect());
    let words: BTreeSet<&str> = events.iter().filter_map(|event| event["S"].as_str()).collect();
    let sum = |numbers: &[f64]| numbers.iter().sum::<f64>();
    let mean = |numbers: &[f64]| (!numbers.is_empty()).then(|| sum(numbers) / numbers.len() as f64);
    let percentile = |numbers: &[f64], fraction: f64| {
        let place = numbers.len().checked_sub(1)? as f64 * fraction;
        Some(numbers[place as usize] * (1.0 - place.fract()) + numbers[place.ceil() as usize] * place.fract())
    };
    let squares = x.iter().map(|value| (value - mean(&x).unwrap()).powi(2)).sum::<f64>();
    let (first, mut last) = (&events[0], events[events.len() - 1].clone());
    let stamp = |seconds: i64| chrono::DateTime::from_timestamp(seconds, 0).unwrap().format("%FT%TZ").to_string();
    let mut values = json!({
        "Count": events.len(), "Some": v.len(), "Sum": sum(&v), "Money": sum(&d), "Total": sum(&x), "Mean": mean(&d),
        "Least": x.first(), "Most": d.last(), "Word": words.last(), "First": first["S"],
        "Rise": last["V"].as_i64().zip(first["V"].as_i64()).map(|(last, first)| last - first),
        "Kinds": v.iter().map(|value| *value as i64).collect::<BTreeSet<_>>().len(), "Words": words.len(),
        "Spread": (x.len() > 1).then(|| (squares / (x.len() - 1) as f64).sqrt()),
        "Median": percentile(&v, 0.5), "High": percentile(&x, 0.9),
        "All": side[0] > 0.0, "Any": all("G").iter().any(|group| group == 1), "None": side[side.len() - 1] <= 1.0,
        "Items": sum(&items), "Top": items.last(),
    });
    if let Some((start, end)) = span {
        (values["WindowStart"], values["WindowEnd"]) = (stamp(start).into(), stamp(end).into());
    }
    add_settings(&mut last, &values);
    last
}

#[derive(Default)]
struct Group {
    events: Vec<Value>,
    span: Option<(i64, i64)>,
    first_time: Option<i64>,
    opened: usize,
    /// What a join below holds of a window that closes, with each event's place in order.
    handed: Vec<(usize, Value)>,
}

#[derive(Default)]
struct Running {
    groups: BTreeMap<String, Group>,
    count: usize,
    last: Option<(usize, Value)>,
    failed: usize,
}

impl Path {
    fn slides(&self) -> bool {
        matches!(self.window, Some(Window::LastCount(_) | Window::LastTime(_) | Window::Landmark))
    }

    fn close(&self, state: &mut Running, is_due: impl Fn(&Group) -> bool) -> Vec<Value> {
        let mut due: Vec<_> =
            state.groups.values_mut().filter(|group| !group.events.is_empty() && is_due(group)).collect();
        due.sort_by_key(|group| group.opened);
        let mut output = Vec::new();
        for group in due {
            let events = std::mem::take(&mut group.events);
            group.handed =
                events.iter().cloned().enumerate().map(|(index, event)| (state.count + index, event)).collect();
            state.count += events.len();
            output.extend(if self.aggregated { vec![aggregate(&events, group.span)] } else { events });
        }
        output
    }

    fn add(&self, state: &mut Running, event: &Value) -> Vec<Value> {
        let Some(window) = self.window else { return vec![event.clone()] };
        let name = if self.grouped { event["G"].to_string() } else { String::new() };
        let (group, now) = (state.groups.entry(name).or_default(), time(event));
        let following =
            |size: i64, from: i64| (now - (now - from).rem_euclid(size), now - (now - from).rem_euclid(size) + size);
        if group.events.is_empty() {
            state.count += 1;
            group.opened = state.count;
            group.span = match (window, event["V"].as_i64()) {
                (Window::Fixed(size), _) => Some(following(size, *group.first_time.get_or_insert(now))),
                (Window::Aligned(size), _) => Some(following(size, 0)),
                (Window::FromField, Some(size @ 1..)) => Some((now, now + size)),
                (Window::FromField, _) => {
                    state.failed += 1;
                    return Vec::new();
                }
                (Window::Session(_), _) => Some((now, now)),
                _ => None,
            };
        }
        group.events.push(event.clone());
        match window {
            Window::Session(gap) => group.span = group.span.map(|(start, _)| (start, now + gap)),
            Window::LastCount(most) => drop(group.events.drain(..group.events.len().saturating_sub(most))),
            Window::LastTime(size) => group.events.retain(|event| time(event) > now - size),
            Window::Count(most) => return self.close(state, |group| group.events.len() == most),
            _ => {}
        }
        if !self.slides() {
            return Vec::new();
        }
        state.count += 1;
        group.handed.push((state.count, event.clone()));
        group.handed.retain(|(_, held)| group.events.contains(held));
        vec![if self.aggregated { aggregate(&group.events, None) } else { event.clone() }]
    }

    fn passes(&self, event: &Value) -> bool {
        !self.filtered || event["N"].as_i64().unwrap() % 3 != 0
    }

    fn step(&self, state: &mut Running, step: &Step) -> Vec<Value> {
        let is_due =
            |group: &Group| !self.slides() && (step.is_last || group.span.is_some_and(|(_, end)| end <= step.clock));
        let mut output = self.close(state, is_due);
        output.extend(
            step.event.iter().filter(|event| event["Side"] != self.skips).flat_map(|event| self.add(state, event)),
        );
        output.retain(|event| self.passes(event));
        if let Some(last) = output.last() {
            state.last = Some((0, last.clone()));
        }
        output
    }

    fn held(&self, state: &Running, clock: i64) -> Vec<Value> {
        let mut held: Vec<_> = match self.window.is_some() && !self.aggregated {
            true => state.groups.values().flat_map(|group| group.handed.clone()).collect(),
            false => return state.last.iter().map(|(_, event)| event.clone()).collect(),
        };
        held.sort_by_key(|(place, _)| *place);
        let is_recent =
            |event: &Value| !matches!(self.window, Some(Window::LastTime(size)) if time(event) <= clock - size);
        held.into_iter().map(|(_, event)| event).filter(|event| self.passes(event) && is_recent(event)).collect()
    }
}

struct Step {
    clock: i64,
    event: Option<Value>,
    is_last: bool,
}

impl Design {
    /// The steps of one key's events, and how many are late.
    fn steps(&self, events: &[&Value]) -> (Vec<Step>, usize) {
        let (mut steps, mut waiting, mut clock, mut late) = (Vec::new(), Vec::<Value>::new(), i64::MIN, 0);
        let of_event = |event: Value| Step { clock: time(&event), event: Some(event), is_last: false };
        for event in events {
            if time(event) < clock {
                late += 1;
                continue;
            }
            clock = clock.max(time(event) - self.lateness);
            waiting.push((*event).clone());
            waiting.sort_by_key(time);
            steps.extend(waiting.extract_if(.., |event| time(event) <= clock).map(of_event));
            if steps.last().is_none_or(|step| step.clock < clock) {
                steps.push(Step { clock, event: None, is_last: false });
            }
        }
        steps.extend(waiting.into_iter().map(of_event));
        steps.push(Step { clock: steps.last().map_or(clock, |step| step.clock), event: None, is_last: true });
        (steps, late)
    }

    /// What is emitted, key by key, and how many events fail.
    pub fn run(&self, events: &[Value]) -> (Vec<Value>, usize) {
        let sound: Vec<&Value> = events.iter().filter(|event| !event["K"].is_null() && !event["T"].is_null()).collect();
        let (mut output, mut failed) = (Vec::new(), events.len() - sound.len());
        for key in sound.iter().filter_map(|event| event["K"].as_str()).collect::<BTreeSet<_>>() {
            let (steps, late) =
                self.steps(&sound.iter().copied().filter(|event| event["K"] == key).collect::<Vec<_>>());
            let (mut states, mut waiting, mut emitted_at) = (<[Running; 2]>::default(), Vec::new(), None);
            for step in steps {
                for (event, at) in self.step(&mut states, &mut waiting, &step) {
                    if self.once_per == 0 || emitted_at.is_none_or(|last| at - last >= self.once_per) {
                        emitted_at = Some(at);
                        output.push(event);
                    }
                }
            }
            failed += late + states[0].failed + states[1].failed;
        }
        (output, failed)
    }

    fn step(&self, states: &mut [Running; 2], waiting: &mut Vec<Value>, step: &Step) -> Vec<(Value, i64)> {
        let timed = |events: Vec<Value>| {
            events.into_iter().map(|event| (time(&event), event)).map(|(at, event)| (event, at)).collect()
        };
        let meet = |on: bool, own: &Value, other: &Value| !on || (!own["V"].is_null() && own["V"] == other["V"]);
        let primary = self.paths[0].step(&mut states[0], step);
        match self.ending {
            Ending::Alone => timed(primary),
            Ending::Join { on } => {
                let (secondary, mut pairs) = (self.paths[1].step(&mut states[1], step), Vec::new());
                for own in self.paths[0].held(&states[0], step.clock) {
                    for other in self.paths[1].held(&states[1], step.clock) {
                        if meet(on, &own, &other) && (primary.contains(&own) || secondary.contains(&other)) {
                            let mut pair = own.clone();
                            pair["Partner"] = other["N"].clone();
                            pairs.push((pair, time(&own).max(time(&other))));
                        }
                    }
                }
                pairs
            }
            Ending::Absent { on, within } => {
                let is_due = |event: &mut Value| time(event) + within <= step.clock;
                let mut output: Vec<Value> = waiting.extract_if(.., is_due).collect();
                for other in self.paths[1].step(&mut states[1], step) {
                    waiting.retain(|own| !meet(on, own, &other));
                }
                for own in primary {
                    waiting.push(own);
                    waiting.sort_by_key(time);
                    output.extend(waiting.extract_if(.., is_due));
                }
                output.extend(waiting.extract_if(.., |_| step.is_last));
                timed(output)
            }
        }
    }
}
