//! The values that a run gives to each rule's parameters.

use std::sync::Arc;

use arrow::array::ArrayRef;
use flowloom_expr::Parameters;
use flowloom_model::text::name_hint;
use flowloom_model::{Error, Field, Result, bail};
use flowloom_records::Batch;
use flowloom_records::host::ParameterTexts;
use flowloom_records::json_read::ValueReader;
use flowloom_records::scalar_write::text_of;

use crate::plan::Plan;

#[derive(Clone)]
pub struct Bound {
    /// One row.
    pub values: Batch,
    pub texts: Arc<ParameterTexts>,
}

/// A parameter takes the value that the run was given, else its default, else what the calling rule has in `outer`.
pub fn bind(declared: &Parameters, given: &ParameterTexts, outer: &ParameterTexts) -> Result<Bound> {
    let mut texts = outer.clone();
    texts.extend(declared.place.clone());
    let mut values = Vec::new();
    for (field, default) in declared.schema.fields.iter().zip(&declared.defaults) {
        let name = &*field.name;
        let value = match (given.get(name), default, outer.get(name)) {
            (Some(text), ..) | (None, None, Some(text)) => parse(field, text)?,
            (None, Some(default), _) => default.clone(),
            (None, None, None) => bail!("the parameter {name} has no default, so it needs a value"),
        };
        texts.extend(text_of(&value, 0).map(|text| (name.to_owned(), text)));
        values.push(value);
    }
    Ok(Bound { values: Batch::from_arrays(values, 0, 1), texts: Arc::new(texts) })
}

fn parse(field: &Field, text: &str) -> Result<ArrayRef> {
    let json = if field.ty.is_scalar() { serde_json::to_string(text)? } else { text.trim().into() };
    let mut reader = ValueReader::new(&field.ty, 1);
    reader.push(&json).map_err(|reason| Error::new(reason).within(format!("the parameter {}", field.name)))?;
    Ok(reader.finish())
}

/// A mistyped name would leave the default in force without a word.
pub fn refuse_unknown(plan: &Plan, given: &ParameterTexts) -> Result<()> {
    let mut known = Vec::new();
    if !given.is_empty() {
        collect_names(plan, &mut known);
    }
    let Some(name) = given.keys().find(|name| !known.contains(&name.as_str())) else { return Ok(()) };
    bail!("there is no parameter {name}{}", name_hint(name, known))
}

fn collect_names<'a>(plan: &'a Plan, names: &mut Vec<&'a str>) {
    for node in &plan.nodes {
        names.extend(node.parameters.schema.names());
        names.extend(node.task.own_parameters.iter().chain(&node.task.open_parameters).map(String::as_str));
        if let Some(callee) = &node.task.calls {
            collect_names(callee, names);
        }
    }
}
