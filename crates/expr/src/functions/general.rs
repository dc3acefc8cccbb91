//! Choices, lists, and what a record knows about itself.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Int64Type};
use flowloom_model::Type;
use flowloom_records::{arrays, mix};

use super::{Build, Call, Function, function};
use crate::Expr;
use crate::kernels::compare::compare;
use crate::kernels::{at, booleans, both, choose, either, integer_at, map_rows, present, rows_of, text_at, truth};
use crate::problems::OVERFLOW;
use crate::slip::Checked;
use crate::syntax::Comparison;

pub const ALL: &[Function] = &[
    function(
        "if(condition, then, otherwise)",
        "One of two values, depending on a condition.",
        r#"if(.Age >= 18, "adult", "minor")"#,
        choice,
    ),
    function("coalesce(value, …)", "The first value that is not null.", r#"coalesce(.Name, "unknown")"#, coalesce),
    function("is_empty(value)", "Whether a value is null, empty text or an empty list.", "is_empty(.Name)", is_empty),
    function("length(value)", "The number of characters in text, or of items in a list.", "length(.Name)", length),
    function("item(list, n)", "The nth item of a list, from 1. Null when there is none.", "item(.Tags, 1)", item),
    function("least(value, …)", "The smallest of the values. Null if one is null.", "least(.Age, 65)", |call| {
        extreme(call, Comparison::Less)
    }),
    function(
        "greatest(value, …)",
        "The largest of the values. Null if one is null.",
        "greatest(.Balance, 0)",
        |call| extreme(call, Comparison::Greater),
    ),
    Function {
        signature: "row_number()",
        description: "The record's number in its source, from 1.",
        example: "row_number()",
        build: Build::Draw(row_number),
    },
    Function {
        signature: "random()",
        description: "A number from 0 up to 1. The same seed gives a record the same number.",
        example: "random() < 0.1",
        build: Build::Draw(random),
    },
    Function {
        signature: "when(rule)",
        description: "Whether the record meets the when rule with this name.",
        example: r#"when("IsAdult")"#,
        build: Build::When,
    },
];

fn choice(mut call: Call) -> Checked<Expr> {
    call.expect(0, &Type::Boolean)?;
    let ty = call.widen(1)?;
    let has_constant_sides = call.arguments[1..].iter().all(|side| side.as_constant().is_some());
    let chosen = call.kernel(ty, |values, problems| {
        let holds = truth(&values[0]);
        problems.only_where(1, || holds.clone());
        problems.only_where(2, || !&holds);
        choose(&holds, &values[1], &values[2])
    });
    Ok(chosen?.choosing(has_constant_sides))
}

fn coalesce(mut call: Call) -> Checked<Expr> {
    // A bare null must not widen into an empty list, which would count as a value.
    if let Some(list) = call.arguments.iter().position(|argument| matches!(argument.ty, Type::List(_))) {
        for index in (0..list).rev() {
            if *call.ty(index) == Type::Null {
                call.arguments.remove(index);
                call.spans.remove(index);
            }
        }
    }
    let ty = call.widen(0)?;
    call.kernel(ty, |values, problems| {
        let (mut found, mut was_found) = (values[0].clone(), Vec::new());
        for next in &values[1..] {
            let is_found = present(&found);
            found = choose(&is_found, &found, next);
            was_found.push(is_found);
        }
        problems.forgive(|argument| was_found.get(argument.checked_sub(1)?).map(|rows| !rows));
        found
    })
}

fn is_empty(call: Call) -> Checked<Expr> {
    call.kernel(Type::Boolean, |values, _| {
        let column = &values[0];
        let filled = match column.data_type() {
            DataType::Utf8View => {
                let views = column.as_string_view().views();
                // A view starts with its text's length.
                &BooleanBuffer::collect_bool(views.len(), |row| views[row] as u32 > 0) & &present(column)
            }
            DataType::List(_) => column.as_list::<i32>().offsets().lengths().map(|len| len > 0).collect(),
            _ => present(column),
        };
        booleans(!&filled)
    })
}

fn length(mut call: Call) -> Checked<Expr> {
    if matches!(call.ty(0), Type::List(_)) {
        return call.kernel(Type::Integer, |values, _| {
            Arc::new(Int64Array::from_iter_values(values[0].as_list::<i32>().offsets().lengths().map(|len| len as i64)))
        });
    }
    call.expect(0, &Type::Text)?;
    call.kernel(Type::Integer, |values, problems| {
        let characters = |row| Some(text_at(&values[0], row)?.chars().count() as i64);
        map_rows::<Int64Type>(values, characters).or_fail(OVERFLOW, problems)
    })
}

fn item(mut call: Call) -> Checked<Expr> {
    let Type::List(item) = call.settled(0, &Type::list_of(Type::Null)) else { return Err(call.wrong(0, "a list")) };
    call.expect(1, &Type::Integer)?;
    call.kernel(item.as_ref().clone(), |values, _| {
        let lists = values[0].as_list::<i32>();
        let place = |row| {
            let list = at(lists, row);
            let number = integer_at(&values[1], row).filter(|n| (1..=lists.value_length(list).into()).contains(n))?;
            Some(lists.offsets()[list] as u32 + number as u32 - 1)
        };
        arrays::take(lists.values(), &(0..rows_of(values)).map(place).collect())
    })
}

fn extreme(mut call: Call, better: Comparison) -> Checked<Expr> {
    if let Some(index) = call.arguments.iter().position(|argument| !argument.ty.is_scalar()) {
        return Err(call.wrong(index, "a single value. For a list, use min or max"));
    }
    let ty = call.widen(0)?;
    call.kernel(ty, move |values, _| {
        values[1..].iter().fold(values[0].clone(), |best: ArrayRef, next| {
            let turns_null = both(&present(&best), &!&present(next));
            choose(&either(&compare(better, next, &best), &turns_null), next, &best)
        })
    })
}

fn row_number(_: u64) -> Expr {
    Expr::read(Type::Integer, |frame| {
        Arc::new(Int64Array::from_iter_values(frame.record.ids.rows().iter().map(|row| *row as i64 + 1)))
    })
}

fn random(salt: u64) -> Expr {
    Expr::read(Type::Double, move |frame| {
        let stream = mix(frame.clock.seed, salt);
        let draw = |identity: &u64| (mix(stream, *identity) >> 11) as f64 / (1u64 << 53) as f64;
        Arc::new(Float64Array::from_iter_values(frame.record.ids.identities().iter().map(draw)))
    })
}
