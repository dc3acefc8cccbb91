use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::model::{AGGREGATES, Design, Ending, Path, Window};
use super::{assert_output, job, run_with, run_with_restores, strategy};
use crate::RunOptions;
use crate::tests::properties::config;

fn windows() -> impl Strategy<Value = Window> {
    let (count, size) = (select(vec![1, 2, 3, 30]), select(vec![1, 4, 10, 60]));
    (count, size).prop_flat_map(|(count, size)| {
        use Window::*;
        select(vec![
            LastCount(count),
            LastTime(size),
            Landmark,
            Count(count),
            Fixed(size),
            Aligned(size),
            FromField,
            Session(size),
        ])
    })
}

fn designs() -> impl Strategy<Value = Design> {
    let path = || {
        (0..4i64, weighted(0.85, windows()), any::<[bool; 3]>()).prop_map(
            |(skips, window, [grouped, aggregated, filtered])| Path {
                skips,
                window,
                grouped,
                aggregated: aggregated && window.is_some(),
                filtered,
            },
        )
    };
    let ending = (any::<bool>(), select(vec![0, 3, 80]))
        .prop_flat_map(|(on, within)| select(vec![Ending::Alone, Ending::Join { on }, Ending::Absent { on, within }]));
    (select(vec![0, 0, 2, 9]), [path(), path()], ending, select(vec![0, 0, 0, 5])).prop_map(
        |(lateness, mut paths, ending, once_per)| {
            paths[0].aggregated |= matches!(ending, Ending::Alone) && paths[0].window.is_some() && once_per == 0;
            Design { lateness, paths, ending, once_per }
        },
    )
}

/// With ties, gaps, nulls and steps back in time.
fn events() -> impl Strategy<Value = Vec<Value>> {
    let key = weighted(0.97, select(vec!["a", "a", "a", "a", "", "a key that is longer than a word"]));
    let timing = (select(vec![0, 0, 1, 1, 1, 2, 3, 25]), weighted(0.97, select(vec![0, 0, 0, 0, 0, 1, 2, 12])));
    let text = weighted(0.8, select(vec!["", "b", "c", "a text that is longer than a word"]));
    let values = (weighted(0.8, -1..6i64), weighted(0.8, -999..999i32), text, prop::collection::vec(0..9i64, 0..3));
    prop::collection::vec((key, timing, values, 0..3i64, 0..3i64), 0..70).prop_map(|events| {
        let mut now = -30;
        let mut made = Vec::new();
        for (key, (gap, delay), (value, cents, text, items), group, side) in events {
            now += gap;
            made.push(json!({"N": made.len(), "K": key, "T": delay.map(|delay| now - delay), "V": value, "S": text,
                "D": cents.map(|cents| f64::from(cents) / 100.0), "X": cents.map(|cents| f64::from(cents) / 7.0),
                "G": (group < 2).then_some(group), "Side": side, "L": items}));
        }
        made
    })
}

fn shapes_of(path: &Path, name: &str) -> Vec<Value> {
    let mut shapes = vec![
        json!({"id": format!("{name}0"), "kind": "filter", "from": "split", "condition": format!(".Side != {}", path.skips)}),
    ];
    if let Some(window) = path.window {
        let (kind, size) = match window {
            Window::LastCount(count) => ("sliding", json!(count)),
            Window::LastTime(size) => ("sliding", json!(format!("{size}s"))),
            Window::Landmark => ("landmark", Value::Null),
            Window::Count(count) => ("tumbling", json!(count)),
            Window::Fixed(size) | Window::Aligned(size) => ("tumbling", json!(format!("{size}s"))),
            Window::FromField => ("tumbling", Value::Null),
            Window::Session(gap) => ("session", json!(format!("{gap}s"))),
        };
        shapes.push(json!({"id": format!("{name}1"), "kind": "window", "window": kind, "size": size,
            "align": matches!(window, Window::Aligned(_)).then_some("UTC"),
            "size_field": (window == Window::FromField).then_some(".V"), "group_by": path.grouped.then_some([".G"])}));
    }
    let set: Value = AGGREGATES.iter().map(|(name, text)| (format!(".{name}"), *text)).collect();
    shapes.extend(path.aggregated.then(|| json!({"id": format!("{name}2"), "kind": "aggregate", "set": set})));
    shapes
        .extend(path.filtered.then(|| json!({"id": format!("{name}3"), "kind": "filter", "condition": ".N % 3 != 0"})));
    shapes.push(json!({"id": name, "kind": "set", "set": {".Draw": "random()"}}));
    shapes
}

fn rules(design: &Design, events: &[Value]) -> Value {
    let mut shapes = vec![json!({"id": "split", "kind": "split"})];
    let on = |on: bool| on.then(|| json!({".V": ".V"}));
    let ending = match design.ending {
        Ending::Alone => None,
        Ending::Join { on: by } => Some(
            json!({"id": "end", "kind": "join", "secondary": "s", "on": on(by), "set": {".Partner": "Secondary.N"}}),
        ),
        Ending::Absent { on: by, within } => {
            Some(json!({"id": "end", "kind": "absent", "secondary": "s", "on": on(by), "within": format!("{within}s")}))
        }
    };
    shapes.extend(ending.iter().flat_map(|_| shapes_of(&design.paths[1], "s")));
    shapes.extend(shapes_of(&design.paths[0], "p").into_iter().chain(ending));
    shapes.push(json!({"id": "emit", "kind": "emit", "once_per": format!("{}s", design.once_per)}));
    strategy(json!({"lateness": format!("{}s", design.lateness)}), shapes.into(), events.into())
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn every_window_aggregate_join_and_absent_agrees_with_a_naive_model(design in designs(), events in events()) {
        let (host, _) = run_with(&job(&rules(&design, &events), "F"), &RunOptions::default());
        let (output, failed) = design.run(&events);
        assert_output(&output, &host, format!("{design:?}"));
        prop_assert_eq!(host.failures().len(), failed);
    }
}

proptest! {
    #![proptest_config(config(80))]

    #[test]
    fn batches_threads_memory_and_restores_change_nothing(
        design in designs(),
        events in events(),
        batch_size in 1..20usize,
        threads in 1..6usize,
        memory_limit in select(vec![1, 6000, 1 << 30]),
        every in 5..30u64,
    ) {
        let job = job(&rules(&design, &events), "F");
        let (whole, _) = run_with(&job, &RunOptions::default());
        let options = RunOptions { batch_size: Some(batch_size), threads: Some(threads), memory_limit, ..RunOptions::default() };
        let host = run_with_restores(&job, &options, every);
        prop_assert_eq!((host.records(), host.failures()), (whole.records(), whole.failures()));
    }
}
