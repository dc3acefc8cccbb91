//! Writes `docs/reference.md` from the declarations that also give the designer's panels.

use flowloom_engine::view::KindView;
use serde_json::Value;

const HEAD: &str = "# Reference

Every shape, data set and rule type, with its settings as a definition file spells them. **Bold** ones are required. This
page is generated from the code by `UPDATE=1 cargo test -p flowloom-app`.

| a setting that takes | holds |
|---|---|
| expression, condition | an [expression](expressions.md); a condition gives true or false |
| property | a path such as `.Page.Name` |
| shape | a shape's id, or one of its outputs as `id.port` |
| type | a type as a class spells it, such as `decimal(2)` |
| count | a whole number, or a [parameter](data-flows.md#parameters) as `${Name}` |
| duration | a number with `ms`, `s`, `m`, `h` or `d`, such as `5m` |
| A → B | an object with keys of A and values of B |
";

/// Looks through the wrapper of an optional value.
fn inner(schema: &Value) -> &Value {
    schema.pointer("/anyOf/0").unwrap_or(schema)
}

fn hint<'a>(schema: &'a Value, key: &str) -> Option<&'a str> {
    schema[key].as_str().or(inner(schema)[key].as_str())
}

fn listed<'a>(schema: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    inner(schema)[key].as_array().into_iter().flatten()
}

/// Each value that a setting can have, with its meaning.
fn choices(schema: &Value) -> Vec<(&str, Option<&str>)> {
    let plain = listed(schema, "enum").filter_map(|value| Some((value.as_str()?, None)));
    let described = listed(schema, "oneOf").flat_map(|choice| match choice["const"].as_str() {
        Some(value) => vec![(value, choice["description"].as_str())],
        None => choices(choice),
    });
    plain.chain(described).collect()
}

fn takes(schema: &Value) -> String {
    let values: Vec<String> = choices(schema).iter().map(|(value, _)| format!("`{value}`")).collect();
    if !values.is_empty() {
        return values.join(", ");
    }
    if let Some(rule_type) = hint(schema, "x-rule") {
        return format!("`{rule_type}` name");
    }
    let types: Vec<&str> = listed(schema, "type").filter_map(Value::as_str).collect();
    let part = |key: &str| Some(takes(&inner(schema)[key])).filter(|part| !["value", "object"].contains(&&**part));
    match (hint(schema, "x-widget"), hint(schema, "type").or(types.first().copied())) {
        (Some(own @ ("condition" | "count" | "duration" | "expression" | "property" | "shape" | "type")), _) => own,
        (Some("assignments" | "decision_set"), _) => "property → expression",
        (Some("arguments"), _) => "name → expression",
        (Some("key_pairs"), _) => "expression → property",
        (Some("columns"), _) => "property → text",
        (Some("generators"), _) => "property → generator",
        (Some("records"), _) => "list of records",
        (Some("retry_target"), _) => "shape",
        (Some("steps"), _) => "[steps](#steps)",
        (_, Some("integer")) if types.contains(&"string") => "count or duration",
        (_, Some("string")) => "text",
        (_, Some("array")) => return part("items").map_or("list".into(), |item| format!("list of {item}")),
        (_, Some("object")) => {
            return part("additionalProperties").map_or("object".into(), |value| format!("name → {value}"));
        }
        (_, other) => other.unwrap_or("value"),
    }
    .into()
}

fn one_line(text: &str) -> String {
    text.replace('\n', " ").replace('|', "\\|").replace('*', "\\*")
}

/// A setting without words of its own has those of its items. The meanings of its values follow.
fn meaning(setting: &Value) -> String {
    let own = setting["description"].as_str().or(inner(setting)["items"]["description"].as_str());
    let own = own.filter(|_| hint(setting, "x-widget") != Some("steps")).map(str::to_owned);
    let values = choices(setting).into_iter().filter_map(|(value, text)| Some(format!("`{value}`: {}", text?)));
    one_line(&own.into_iter().chain(values).collect::<Vec<_>>().join(" "))
}

/// The members of an object, of a list's items or of a map's values follow it. Steps have a section of their own.
fn rows(schema: &Value, path: &str, out: &mut String) {
    for (name, setting) in schema["properties"].as_object().into_iter().flatten() {
        let bold = if listed(schema, "required").any(|it| it == name) { "**" } else { "" };
        let usual = match &setting["default"] {
            Value::Null | Value::Array(_) | Value::Object(_) => String::new(),
            value if value == "" => String::new(),
            value => format!("; default `{}`", value.to_string().trim_matches('"')),
        };
        *out += &format!("| {bold}`{path}{name}`{bold} | {}{usual} | {} |\n", takes(setting), meaning(setting));
        if hint(setting, "x-widget") != Some("steps") {
            rows(inner(setting), &format!("{path}{name}."), out);
            rows(&inner(setting)["items"], &format!("{path}{name}[]."), out);
            rows(&inner(setting)["additionalProperties"], &format!("{path}{name}.*."), out);
        }
    }
}

fn table(schema: &Value) -> String {
    let mut settings = String::new();
    rows(schema, "", &mut settings);
    if settings.is_empty() { settings } else { format!("\n| setting | takes | meaning |\n|---|---|---|\n{settings}") }
}

fn section(view: &KindView, more: &str) -> String {
    let description = one_line(&view.description);
    format!("\n### {} (`{}`)\n\n{description}{more}\n{}", view.label, view.kind, table(&view.schema))
}

fn generate() -> String {
    let (palette, mut page) = (flowloom_engine::palette(), HEAD.to_owned());
    let graphs = [("data_flow", "data flows"), ("event_strategy", "event strategies"), ("strategy", "strategies")];
    for (index, (graph, title)) in graphs.iter().enumerate() {
        page += &format!("\n## Shapes of {title}\n");
        for shape in &palette.shapes {
            let mut homes = graphs.iter().enumerate().filter(|(_, (home, _))| shape.graphs.contains(home));
            if shape.graphs.contains(graph) && homes.next().is_some_and(|(first, _)| first == index) {
                let others: Vec<&str> = homes.map(|(_, (_, title))| *title).collect();
                let also =
                    if others.is_empty() { String::new() } else { format!(" Also in {}.", others.join(" and ")) };
                page += &section(&shape.kind, &also);
            }
        }
    }
    page += "\n## Data sets\n";
    page.extend(palette.data_sets.iter().map(|kind| section(kind, "")));
    page += &format!("\n## Rule types\n\nEvery rule has these:\n{}", table(&palette.header));
    page.extend(palette.rule_types.iter().map(|kind| section(kind, "")));
    let transform = palette.rule_types.iter().find(|view| view.kind == "data_transform").expect("it is a rule type");
    let step = &transform.schema["properties"]["steps"]["items"];
    page + &format!("\n## Steps\n\n{}\n{}", one_line(step["description"].as_str().unwrap_or_default()), table(step))
}

#[test]
fn the_reference_is_current() {
    super::typescript::require_current("docs/reference.md", &generate());
}
