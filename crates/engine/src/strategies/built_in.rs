//! The data sets that every project has, and the hidden one that holds stored decisions.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, AsArray, TimestampMicrosecondArray};
use arrow::datatypes::TimestampMicrosecondType;
use flowloom_expr::Parameters;
use flowloom_model::data_set::{DataSet, Storage};
use flowloom_model::rule::{ADAPTIVE_ANALYTICS, INTERACTION_HISTORY};
use flowloom_model::{Catalog, Field, Schema, SchemaRef, Type};
use flowloom_records::{Batch, arrays};

use super::{RESULT, adaptive};
use crate::checker::Checked;
use crate::data_sets::stored;
use crate::plan::{DataSetUse, Plan};
use crate::site::Site;

pub const HISTORY_SUBJECT: usize = 0;
pub const HISTORY_OUTCOME: usize = 7;
pub const HISTORY_TIME: usize = 11;

/// The store knows these columns by their places.
pub static HISTORY: LazyLock<SchemaRef> = LazyLock::new(|| {
    let names =
        "SubjectID InteractionID Issue Group Name Channel Direction Outcome Propensity Priority Rank OutcomeTime";
    let field = |name: &str| Field::new(name, RESULT.type_of(name).cloned().unwrap_or(Type::DateTime));
    Schema::new(Some(INTERACTION_HISTORY.into()), names.split(' ').map(field).collect())
});

pub fn check(site: &mut Site<'_>, checked: &mut Checked) {
    let task = match site.rule.name() {
        ADAPTIVE_ANALYTICS => Some(adaptive::reading(site)),
        _ => stored::reading(checked.stored.insert(history(site.catalog()))),
    };
    checked.plan = task.map(|task| Arc::new(Plan::chain(vec![task.reading(site.rule)], &site.parameters)));
}

pub fn history(catalog: &Catalog) -> DataSetUse {
    let retention = catalog.project().history_retention.as_ref().and_then(|retention| retention.get());
    keyed_by_first(INTERACTION_HISTORY, &HISTORY, Storage::History { retention, home: catalog.decision_home() })
}

pub(super) fn keyed_by_first(name: &str, schema: &SchemaRef, storage: Storage) -> DataSetUse {
    let keys = schema.names().take(1).map(Into::into).collect();
    let data_set = DataSet { rule_id: name.into(), name: name.into(), schema: Some(schema.clone()), keys, storage };
    let parameters = Arc::new(Parameters { schema: Schema::empty(), defaults: Vec::new(), place: Default::default() });
    DataSetUse { as_stored: None, data_set: Arc::new(data_set), parameters, placeholders: Vec::new(), write: None }
}

/// Gives history records without a time the present one.
pub fn stamp(records: &mut Batch, now: i64) {
    let times = records.array(HISTORY_TIME).as_primitive::<TimestampMicrosecondType>();
    if times.null_count() > 0 {
        let stamped = TimestampMicrosecondArray::from_iter_values(times.iter().map(|time| time.unwrap_or(now)));
        records.columns[HISTORY_TIME] = (Arc::new(stamped.with_timezone(arrays::UTC)) as arrow::array::ArrayRef).into();
    }
}
