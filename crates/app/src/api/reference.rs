//! Writes `docs/reference.md` from the declarations that also give the designer's panels.

use flowloom_engine::view::KindView;
use serde_json::Value;

const HEAD: &str = "# Reference

Every shape, data set and rule type, with its settings as a definition file spells them. **Bold** ones are required. This
page is generated from the code by `UPDATE=1 cargo test -p flowloom-app`.
";

/// Looks through the wrapper of an optional value.
fn inner(schema: &Value) -> &Value {
    schema.pointer("/anyOf/0").unwrap_or(schema)
}

fn takes(schema: &Value) -> String {
    let hint = |key: &str| schema[key].as_str().or(inner(schema)[key].as_str());
    let list = |key: &str| inner(schema)[key].as_array().into_iter().flatten();
    let choices = list("enum").chain(list("oneOf").map(|choice| &choice["const"])).filter_map(Value::as_str);
    let choices: Vec<String> = choices.map(|choice| format!("`{choice}`")).collect();
    let json_type = hint("type").or_else(|| list("type").find_map(Value::as_str));
    match (hint("x-rule"), hint("x-widget"), json_type) {
        _ if !choices.is_empty() => choices.join(", "),
        (Some(rule_type), ..) => format!("name of a `{rule_type}`"),
        (_, Some(own @ ("condition" | "count" | "duration" | "expression" | "property" | "shape" | "steps")), _) => {
            own.into()
        }
        (_, _, Some("string")) => "text".into(),
        (_, _, Some("array")) => "list".into(),
        (_, _, Some(other)) => other.into(),
        _ => "value".into(),
    }
}

fn one_line(text: &Value) -> String {
    text.as_str().unwrap_or_default().replace('\n', " ").replace('|', "\\|").replace('*', "\\*")
}

/// The members of an object, or of a list's items, follow it.
fn rows(schema: &Value, path: &str, out: &mut String) {
    let required = |name: &String| schema["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name));
    for (name, setting) in schema["properties"].as_object().into_iter().flatten() {
        let bold = if required(name) { "**" } else { "" };
        let usual = match &setting["default"] {
            Value::Null | Value::Array(_) | Value::Object(_) => String::new(),
            value if value == "" => String::new(),
            value => format!("; default `{}`", value.to_string().trim_matches('"')),
        };
        *out += &format!(
            "| {bold}`{path}{name}`{bold} | {}{usual} | {} |\n",
            takes(setting),
            one_line(&setting["description"])
        );
        rows(inner(setting), &format!("{path}{name}."), out);
        rows(&inner(setting)["items"], &format!("{path}{name}[]."), out);
    }
}

fn table(schema: &Value) -> String {
    let mut settings = String::new();
    rows(schema, "", &mut settings);
    if settings.is_empty() { settings } else { format!("\n| setting | takes | meaning |\n|---|---|---|\n{settings}") }
}

fn section(view: &KindView, more: &str) -> String {
    let description = one_line(&view.description.clone().into());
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
    page
}

#[test]
fn the_reference_is_current() {
    super::typescript::require_current("docs/reference.md", &generate());
}
