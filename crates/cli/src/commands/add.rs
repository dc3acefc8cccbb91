//! `add`: a class and a data set from a file.

use flowloom_app::add::FileChoice;
use flowloom_app::api::Description;
use flowloom_model::{JsonObject, Result, bail};
use serde_json::Value;

use super::definitions::say_replaced;
use super::{Context, Exit};
use crate::{args, say, terminal};

pub fn add(context: &Context, args: &args::Add) -> Result<Exit> {
    if !args.file.is_file() && !args.file.to_string_lossy().contains("://") {
        bail!("there is no file {}", args.file.display());
    }
    let project = context.project_to_fill()?;
    let catalog = &project.snapshot()?.saved;
    let mut settings: JsonObject = serde_json::from_value(serde_json::to_value(&args.settings)?)?;
    settings.retain(|_, value| !value.is_null());
    let mut asked = Vec::new();
    let description = loop {
        let name = args.name.as_deref();
        let choice = FileChoice { path: &args.file, copy_in: args.copy, settings: &settings, name, replace: true };
        let mut description = project.describe_file(catalog, &choice)?;
        description.questions.retain(|question| !asked.contains(&question.text));
        let Some(question) = description.questions.first().filter(|_| terminal::can_ask()) else { break description };
        let answer = terminal::choose(&question.text, question.choices.iter().map(|choice| choice.label.as_str()))?;
        settings.extend(question.choices[answer].settings.clone());
        asked.push(question.text.clone());
    };
    say_replaced(&project.import(description.rules.clone())?.replaced_drafts);
    explain(&description);
    Ok(Exit::Fine)
}

pub fn say_class(description: &Description) {
    let properties = description.rules[0].get("properties").and_then(Value::as_object).into_iter().flatten();
    let width = properties.clone().map(|(name, _)| name.chars().count()).max().unwrap_or(0).min(40);
    properties.for_each(|(name, ty)| say!("  {name:width$}  {}", ty.as_str().unwrap_or_default()));
    description.notes.iter().for_each(|note| say!("note: {note}"));
}

fn explain(description: &Description) {
    say!("Added the class and the data set {}.", description.rules[0]["name"].as_str().unwrap_or_default());
    say_class(description);
    if description.outside {
        say!("note: the file is outside the project, which may now read it; --copy copies it in");
    }
    for question in &description.questions {
        say!("warning: {}\nTo settle what is ambiguous, add the file again with", question.text);
        for choice in &question.choices {
            say!("  {}   for {}", flags_for(&choice.settings), choice.label);
        }
    }
}

fn flags_for(settings: &JsonObject) -> String {
    let flags = settings.iter().flat_map(|(key, value)| {
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        values.iter().map(move |value| {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            format!("--{} '{}'", key.replace('_', "-"), text.replace('\'', r"'\''"))
        })
    });
    flags.collect::<Vec<_>>().join(" ")
}
