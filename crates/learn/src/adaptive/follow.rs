//! Keeps a model's predictors in step with its rule, where only stored decisions tell what they are.

use flowloom_model::{Error, Result};

use super::model::Model;
use super::predictors::{Entry, Method, Predictor, Settings};

impl Model {
    /// Takes on the predictors of a stored `row` and keeps its own, so that late responses to older decisions undo
    /// nothing. Only those that the rule `still_has` stay.
    pub fn follow(&mut self, method: Method, row: &[u8], still_has: impl Fn(&str) -> bool) -> Result<()> {
        let (_, entries): (u8, Vec<Entry>) =
            postcard::from_bytes(row).map_err(|_| Error::new("the stored predictor values are damaged"))?;
        let mut predictors = self.fitted.settings.predictors.to_vec();
        for Entry { name, kind, .. } in entries {
            if !predictors.iter().any(|known| &*known.name == name && known.kind == kind) {
                predictors.push(Predictor { name: name.into(), kind });
            }
        }
        predictors.retain(|predictor| still_has(&predictor.name));
        self.configure(&Settings { method, predictors: predictors.into() });
        Ok(())
    }
}
