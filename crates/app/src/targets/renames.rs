//! What a promotion changes in a target's own rules, so that they keep working beside renamed ones.

use std::sync::Arc;

use flowloom_model::catalog::VISIBLE_EVERYWHERE;
use flowloom_model::{Catalog, Result, Rule};

use super::promotion::twin;
use crate::Project;
use crate::history::Version;
use crate::rename::CatchUp;

impl Project {
    /// Gives `there`, the rules of `destination`, the renames of the classes among the `promoted` rules.
    pub(super) fn carry_renames<'a>(
        &self,
        catalog: &'a Catalog,
        promoted: &[Arc<Rule>],
        destination: &'a Project,
        there: &Catalog,
    ) -> Result<CatchUp<'a>> {
        let mut catch_up = CatchUp::new(destination, there, catalog);
        let classes = || promoted.iter().filter(|rule| rule.rule_type() == "class");
        for class in classes() {
            if let Some(old) = self.under_earlier_name(class, catalog, catch_up.rules())? {
                let (name, target) = (old.name(), there.target());
                let place =
                    format!("nothing was promoted, because the class {name} in {target} can't take its new name");
                catch_up.rename_rule(&old.id, class.name()).map_err(|error| error.within(place))?;
            }
        }
        classes().for_each(|class| catch_up.rename_properties(class));
        // These are found by their names alone, so one with another class would be a rival of the promoted one.
        for rule in promoted.iter().filter(|rule| VISIBLE_EVERYWHERE.contains(&rule.rule_type())) {
            let is_given_up = |old: &&Arc<Rule>| old.ruleset() == rule.ruleset() && twin(catalog, old).is_none();
            let old = catch_up.rules().namesakes(rule.rule_type(), rule.name()).find(is_given_up).cloned();
            if let Some(old) = old.filter(|old| !old.is_built_in() && twin(catch_up.rules(), rule).is_none()) {
                catch_up.replace(&old.id, &rule.body);
            }
        }
        Ok(catch_up)
    }

    /// The class as another target has it, if that is under a name that it has given up here.
    fn under_earlier_name(&self, class: &Rule, here: &Catalog, there: &Catalog) -> Result<Option<Arc<Rule>>> {
        if there.rules().is_empty() || there.namesakes("class", class.name()).next().is_some() {
            return Ok(None);
        }
        for revision in self.revisions(&class.id)?.iter().rev() {
            let earlier = self.rule_at(&class.id, Version::Revision(revision.number))?;
            let given_up = earlier.filter(|earlier| here.namesakes("class", earlier.name()).next().is_none());
            if let Some(old) = given_up.and_then(|earlier| twin(there, &earlier)) {
                return Ok(Some(old.clone()));
            }
        }
        Ok(None)
    }
}
