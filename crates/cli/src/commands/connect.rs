//! `connect`: tests a data set's connection, and can make its class.

use clap::Args;
use flowloom_model::{Result, bail};

use super::{Context, Exit};
use crate::say;

#[derive(Args)]
pub struct Connect {
    data_set: String,
    /// Also make a class from the system's own schema or from a sample, and give it to the data set
    #[arg(long)]
    make_class: bool,
    /// A parameter's value; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = crate::args::parameter)]
    param: Vec<(String, String)>,
}

pub fn connect(context: &Context, args: &Connect) -> Result<Exit> {
    let (project, catalog) = context.open()?;
    let Some(rule) = catalog.resolve("data_set", &args.data_set, None) else {
        bail!("there is no data set called {}", args.data_set);
    };
    let tested = project.test_connection(&catalog, rule, None, &args.param.iter().cloned().collect(), context.trust)?;
    say!("Connected to {}.", tested.about);
    if !tested.found && rule.text("kind") != Some("store") {
        let others = (!tested.names.is_empty()).then(|| format!(" There are: {}.", tested.names.join(", ")));
        say!("The {} is not there yet.{}", tested.noun, others.unwrap_or_default());
    }
    if !args.make_class {
        return Ok(Exit::Fine);
    }
    if rule.text("kind") == Some("file") {
        bail!("`flowloom add ADDRESS` makes the class of a file");
    }
    let Some(description) = tested.description else { bail!("there is nothing to make a class from") };
    project.give_class(rule, &description)?;
    say!("Made the class {}.", description.rules[0]["name"].as_str().unwrap_or_default());
    super::add::say_class(&description);
    Ok(Exit::Fine)
}
