//! `rename` and `uses`.

use clap::Args;
use flowloom_app::project::rules_named;
use flowloom_engine::references::{self, Concern, Subject, Use};
use flowloom_model::text::pointer_unescaped;
use flowloom_model::{Catalog, Result, Rule, bail};
use serde_json::json;

use super::{Context, Exit};
use crate::terminal::{self, counted, printable};
use crate::{output, say};

#[derive(Args)]
pub struct Named {
    /// A rule, or a property as RULE.PROPERTY, such as Customer.Age or Orders.Lines.Price
    name: String,
    /// The rule's type, where several types have that name
    #[arg(long = "type", value_name = "TYPE")]
    rule_type: Option<String>,
    /// The rule's class, where several classes have a rule of that name; "" for none
    #[arg(long, value_name = "CLASS")]
    class: Option<String>,
    /// The shape whose output has the property, where a flow has several of that name
    #[arg(long, value_name = "ID")]
    shape: Option<String>,
}

#[derive(Args)]
pub struct Rename {
    #[command(flatten)]
    named: Named,
    new_name: String,
    /// Also rename the namesakes that are matched with it by name
    #[arg(long)]
    with_matches: bool,
    /// Only list what would change
    #[arg(long)]
    dry_run: bool,
    /// Go ahead without asking, also when there are warnings
    #[arg(short, long)]
    yes: bool,
}

impl Named {
    /// A rule's name may have dots in it, so the longest one that is there counts.
    fn subject(&self, catalog: &Catalog) -> Result<Subject> {
        let (name, types) = (&*self.name, Vec::from_iter(self.rule_type.as_deref()));
        let ends = || [name.len()].into_iter().chain(name.rmatch_indices('.').map(|(dot, _)| dot));
        let end = ends().find(|end| rules_named(catalog, &name[..*end], &types).is_ok()).or(ends().last());
        let (rule, path) = name.split_at(end.unwrap_or_default());
        let mut rules = rules_named(catalog, rule, &types)?;
        rules.retain(|it| self.class.as_deref().is_none_or(|class| it.class().unwrap_or_default() == class));
        // A data set that was made from a file has its class's name, and the same properties.
        if let Some(class) =
            rules.iter().find(|it| it.rule_type() == "class" && !path.is_empty() && self.shape.is_none())
        {
            rules = vec![class.clone()];
        }
        let told = |it: &Rule| format!("--type {} --class {:?}", it.rule_type(), it.class().unwrap_or_default());
        let id = match rules.as_slice() {
            [only] => only.id.clone(),
            [] => bail!("no rule called {rule} has that class"),
            all => bail!(
                "several rules are called {rule}; add {}",
                Vec::from_iter(all.iter().map(|it| told(it))).join(", or ")
            ),
        };
        Ok(match path.strip_prefix('.') {
            Some(path) => Subject::Property { id, shape: self.shape.clone(), path: path.into() },
            None => Subject::Rule { id },
        })
    }
}

fn field_of(found: &Use) -> Option<String> {
    found.field.as_deref().map(pointer_unescaped)
}

fn warn(concerns: &[Concern]) {
    for Concern { rule, shape, message, .. } in concerns {
        let place = shape.as_ref().map_or_else(|| rule.clone(), |shape| format!("{rule} > {shape}"));
        say!("warning: {}", printable(&format!("{place}: {message}")));
    }
}

pub fn uses(context: &Context, named: &Named) -> Result<Exit> {
    let (_, catalog) = context.open()?;
    let found = references::uses(&catalog, &named.subject(&catalog)?)?;
    let record =
        |it: &Use| json!({"rule": it.rule, "shape": it.shape, "field": field_of(it), "use": it.kind, "text": it.text});
    output::print_records(found.uses.iter().map(|it| record(it).to_string()))?;
    warn(&found.doubts);
    say!("Found {} in {}.", printable(&found.what), counted(found.uses.len() as u64, "place"));
    Ok(Exit::Fine)
}

pub fn rename(context: &Context, args: &Rename) -> Result<Exit> {
    let project = context.project()?;
    let snapshot = project.snapshot()?;
    let (subject, to) = (args.named.subject(&snapshot.saved)?, args.new_name.trim());
    let renaming = project.renaming(&snapshot.saved, &subject, to, args.with_matches)?;
    let can_widen = !args.with_matches && !renaming.matched.is_empty();
    if can_widen {
        say!("note: --with-matches also renames {}", printable(&renaming.matched.join(", ")));
    }
    if let Some(refusal) = &renaming.refusal {
        bail!("{refusal}");
    }
    for change in &renaming.changes {
        let place = [Some(change.rule.clone()), change.shape.clone(), field_of(change)];
        let place = place.into_iter().flatten().collect::<Vec<_>>().join(" > ");
        say!("{}", printable(&format!("{place}: {}", change.renamed.as_ref().unwrap_or(&change.text))));
    }
    renaming.kept.iter().for_each(|line| say!("{}", printable(line)));
    warn(&renaming.concerns);
    if !args.dry_run {
        let is_agreed = args.yes || renaming.concerns.is_empty();
        if !(is_agreed || terminal::can_ask() && terminal::choose("Rename it all the same?", ["Yes", "No"])? == 0) {
            bail!("nothing has changed; to rename it in spite of the warnings, add --yes");
        }
        project.save_renaming(&snapshot, &renaming)?;
    }
    let (verb, rules) =
        (if args.dry_run { "Would rename" } else { "Renamed" }, counted(renaming.rules.len() as u64, "rule"));
    say!("{verb} {} to {} in {rules}.", printable(&renaming.what), printable(to));
    Ok(Exit::Fine)
}
