use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::{Probe, complete, condition_rows, condition_text, functions, summary};

const RECORDS: [&str; 5] = [
    ADA,
    "{}",
    r#"{"Name": "", "Age": -9223372036854775808, "Zero": -1, "Balance": -999999999999999999999999999999999999.99,
        "Rate": -1.7e308, "Vip": false, "Born": "0000-01-01", "Seen": "0000-01-01T00:00:00Z", "Accounts": [null, {}]}"#,
    r#"{"Name": "12.5", "Age": 9223372036854775807, "Zero": 2, "Balance": 0, "Rate": 5e-324, "Born": "9999-12-31",
        "Seen": "9999-12-31T23:59:59.999999Z", "Tags": [""], "Main": {}, "Blank": {}}"#,
    r#"{"Name": "a name that is longer than a view", "Age": 3, "Zero": 0, "Rate": -0.0, "Vip": true, "Blank": {}}"#,
];
const LEAVES: &str = r#".Name .Age .Zero .Balance .Rate .Vip .Born .Seen .Tags .Main .Accounts .Blank .Accounts.Balance
    .Accounts.Open .Accounts.Notes .Main.No Param.Limit null true 0 1 -2 0.5 1e3 "" "a" "week" "Asia/Tokyo" [] now()"#;
const OPERATORS: &str = "|| && == != < <= > >= in + - * / %";

/// Grows an expression for each choice, from those before it, and keeps the ones that are well typed.
fn grow(catalog: &Catalog, choices: &[[Index; 5]]) -> Vec<String> {
    let mut known: Vec<String> = LEAVES.split_whitespace().map(Into::into).collect();
    let (leaves, scope) = (known.len(), scope(catalog));
    let names = functions().into_iter().map(|function| function.name);
    let forms: Vec<String> = names.chain(OPERATORS.split(' ').chain(["[", "if", "if"]).map(Into::into)).collect();
    for [form, count, operands @ ..] in choices {
        let operands = operands.each_ref().map(|operand| operand.get(&known).as_str());
        let listed = operands[..=count.index(3)].join(", ");
        let text = match form.get(&forms).as_str() {
            "[" => format!("[{listed}]"),
            operator if OPERATORS.split(' ').any(|known| known == operator) => {
                format!("({} {operator} {})", operands[0], operands[1])
            }
            name => format!("{name}({listed})"),
        };
        let mut compiler = Compiler::new(catalog, "shape");
        compiler.expression("value", &text, &scope);
        known.extend(compiler.faults.is_empty().then_some(text));
    }
    known.split_off(leaves)
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..Config::default() }
}

proptest! {
    #![proptest_config(seeded(20))]

    #[test]
    fn a_column_gives_what_its_rows_give_alone(choices in prop::collection::vec(any::<[Index; 5]>(), 1000)) {
        let catalog = catalog(json!([]));
        let records = batch(&scope(&catalog).record, &RECORDS);
        for text in grow(&catalog, &choices) {
            let alone = (0..records.len()).flat_map(|row| evaluate(&catalog, &text, &records.slice(row, 1)).unwrap());
            assert_eq!(evaluate(&catalog, &text, &records).unwrap(), alone.collect::<Vec<_>>(), "{text}");
            assert!(evaluate(&catalog, &text, &records.slice(0, 0)).unwrap().is_empty());
        }
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn mutated_text_is_marked_or_runs(
        example in select(functions()),
        edits in prop::collection::vec((any::<Index>(), select("\"'`\\.,()[]!-=<&é“ 1e".chars().collect::<Vec<_>>()), 0..3), 1..4),
    ) {
        let mut characters: Vec<char> = example.example.chars().collect();
        for (place, character, removed) in &edits {
            let start = place.index(characters.len());
            characters.splice(start..characters.len().min(start + *removed as usize), [*character]);
        }
        let (catalog, text) = (catalog(json!([])), characters.iter().collect::<String>());
        for fault in evaluate_one(&catalog, &text, ADA).err().unwrap_or_default() {
            prop_assert!(fault.span.is_some_and(|[start, end]| start <= end && end <= characters.len()));
        }
        let probe = Probe { field: String::new(), scope: scope(&catalog), target: None, in_place: false, arguments: None, aggregates: false };
        let found = complete(&catalog, &probe, &text, edits[0].0.index(characters.len() + 1));
        prop_assert!(found.from <= found.to && found.to <= characters.len() && !summary(&text).is_empty());
        if let Some(rows) = condition_rows(&text) {
            let written = condition_text(&rows);
            prop_assert_eq!(condition_rows(&written).map(|rows| condition_text(&rows)), Some(written));
        }
    }

    #[test]
    fn doubles_round_as_their_text_does(digits in -99_999_999_i64..99_999_999, scale in 0..9_usize, places in 0..7) {
        let catalog = catalog(json!([]));
        let written = format!("to_decimal({digits} * 0.{}1, {scale} + 1)", "0".repeat(scale));
        let text = format!("to_decimal(to_double({written}), {places}) == to_decimal({written}, {places})");
        prop_assert_eq!(evaluate_one(&catalog, &text, "{}").unwrap(), "true");
    }
}
