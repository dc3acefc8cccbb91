//! Aggregates. They work on a list, or on the records of a group where a shape makes groups.

use super::{Build, Function};
use crate::aggregate::Aggregate;

const fn aggregate(
    signature: &'static str,
    description: &'static str,
    example: &'static str,
    kind: Aggregate,
) -> Function {
    Function { signature, description, example, build: Build::Aggregate(kind) }
}

pub const ALL: &[Function] = &[
    aggregate(
        "count(values?)",
        "The number of values that are not null. Without an argument, the number of records in the group.",
        "count(.Accounts)",
        Aggregate::Count,
    ),
    aggregate("sum(values)", "The total. Of nothing, 0.", "sum(.Accounts.Balance)", Aggregate::Sum),
    aggregate("avg(values)", "The average, as a double.", "avg(.Accounts.Balance)", Aggregate::Average),
    aggregate("min(values)", "The smallest value.", "min(.Accounts.Balance)", Aggregate::Min),
    aggregate("max(values)", "The largest value.", "max(.Accounts.Balance)", Aggregate::Max),
    aggregate("first(values)", "The first value, even if it is null.", "first(.Tags)", Aggregate::First),
    aggregate("last(values)", "The last value, even if it is null.", "last(.Tags)", Aggregate::Last),
    aggregate(
        "distinct_count(values)",
        "The number of different values.",
        "distinct_count(.Tags)",
        Aggregate::Distinct,
    ),
    aggregate(
        "stddev(values)",
        "The sample standard deviation. Null under two values.",
        "stddev(.Accounts.Balance)",
        Aggregate::Deviation,
    ),
    aggregate(
        "median(values)",
        "The middle value, as a double.",
        "median(.Accounts.Balance)",
        Aggregate::Percentile(0.5),
    ),
    aggregate(
        "percentile(values, fraction)",
        "The value below which this fraction lies, interpolated between its neighbours.",
        "percentile(.Accounts.Balance, 0.9)",
        Aggregate::Percentile(0.5),
    ),
    aggregate("all(conditions)", "Whether every one is true.", "all(.Accounts.Open)", Aggregate::All),
    aggregate("any(conditions)", "Whether at least one is true.", "any(.Accounts.Open)", Aggregate::Any),
    aggregate("none(conditions)", "Whether not one is true.", "none(.Accounts.Open)", Aggregate::None),
];
