use super::*;
use crate::{functions, sort_rows};

fn check(record: &str, lines: &str) {
    let catalog = catalog(json!([]));
    let outcomes = table(lines).map(|(text, wanted)| (text, wanted, evaluate_one(&catalog, text, record)));
    let wrong: Vec<_> = outcomes.filter(|(_, wanted, found)| found.as_deref() != Ok(wanted)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn arithmetic_is_exact_or_fails() {
    check(
        ADA,
        r#"
        2 + .Age * 2 - -1 ⇒ 75
        10 - 2 - 3 ⇒ 5
        -.Age % 5 ⇒ -1
        7 % -2 ⇒ 1
        -7.5 % 2 ⇒ -1.5
        -9223372036854775808 % -1 ⇒ 0
        -9223372036854775808 ⇒ -9223372036854775808
        -(-9223372036854775808) ⇒ failed: overflow in -(-9223372036854775808)
        .Age / 8 ⇒ 4.5
        0.30 / 0.1 ⇒ 3.0
        0.1 + 0.20 ⇒ 0.30
        .Balance * 1.5 ⇒ 15.375
        .Balance * .Age ⇒ 369.00
        .Balance + 1e0 ⇒ 11.25
        if(.Age > 1, 1.5, 2) * 2e0 + if(.Age < 1, 1, 3) ⇒ 6.0
        .`Unit ``price``` + Param.Limit ⇒ 43
        1 + .Age / .Zero ⇒ failed: division by zero in .Age / .Zero
        .Balance % .Zero ⇒ failed: division by zero in .Balance % .Zero
        0e0 / .Zero ⇒ failed: division by zero in 0e0 / .Zero
        1e308 / 1e-9 ⇒ failed: overflow in 1e308 / 1e-9
        9223372036854775807 + .Age - .Age ⇒ failed: overflow in 9223372036854775807 + .Age
        9999999999999999999999999999999999999.9 + 0.1 ⇒ failed: overflow in 9999999999999999999999999999999999999.9 + 0.1
        12345678901234567890.12 * 1000.5 ⇒ 12351851740685185174065.060
        abs(-.Balance) ⇒ 10.25
        sqrt(-1) ⇒ failed: square root of a negative number in sqrt(-1)
        ln(.Zero) ⇒ failed: logarithm of zero or a negative number in ln(.Zero)
        exp(1000) ⇒ failed: overflow in exp(1000)
        power(2, 10) ⇒ 1024.0
        least(.Age, 2.5, 40) ⇒ 2.5
        greatest("a", .Name) ⇒ "a"
    "#,
    );
}

#[test]
fn rounding_is_half_away_from_zero() {
    check(
        ADA,
        r#"
        round(.Rate, 2) ⇒ 2.68
        round(-.Rate, 2) ⇒ -2.68
        round(1005e-3, 2) ⇒ 1.01
        round(-25e-1, 0) ⇒ -3.0
        round(-1e-1) ⇒ 0.0
        round(49999999999999994e-17) ⇒ 0.0
        round(1e300, 2) ⇒ 1e300
        round(15e299, -300) ⇒ 2e300
        round(.Balance, 1) ⇒ 10.30
        round(.Balance, 5) ⇒ 10.25
        round(-1250, -2) ⇒ -1300
        round(9223372036854775807, -1) ⇒ failed: overflow in round(9223372036854775807, -1)
        [floor(-.Balance), ceil(-.Balance), floor(.Balance), ceil(.Balance)] ⇒ [-11.00,-10.00,10.00,11.00]
        floor(.Age) ⇒ 36
        ceil(.Rate) ⇒ 3.0
    "#,
    );
}

#[test]
fn conversions_cut_round_or_fail() {
    check(
        ADA,
        r#"
        [to_integer(-.Rate), to_integer(-.Balance), to_integer(" 12 "), to_integer("-1.9"), to_integer(.Vip)] ⇒ [-2,-10,12,-1,1]
        to_integer("9223372036854775807") ⇒ 9223372036854775807
        to_integer("-9223372036854775809") ⇒ failed: "-9223372036854775809" can't be converted to an integer in to_integer("-9223372036854775809")
        to_integer(1e19) ⇒ failed: overflow in to_integer(1e19)
        to_integer(.Name) ⇒ failed: "Zoë M" can't be converted to an integer in to_integer(.Name)
        to_double("inf") ⇒ failed: "inf" can't be converted to a double in to_double("inf")
        [to_decimal(.Rate, 2), to_decimal("-0.005", 2), to_decimal("1.004999", 2), to_decimal("15e-3", 2)] ⇒ [2.68,-0.01,1.00,0.02]
        to_decimal(1e22, 1) ⇒ 10000000000000000000000.0
        to_decimal(1e38, 0) ⇒ failed: overflow in to_decimal(1e38, 0)
        [to_text(1.50), to_text(.Vip), to_text(.Born), to_text(.Rate)] ⇒ ["1.50","true","1990-02-28","2.675"]
        to_date("2026-02-30") ⇒ failed: "2026-02-30" can't be converted to a date in to_date("2026-02-30")
    "#,
    );
}

#[test]
fn numbers_compare_by_value() {
    check(
        ADA,
        r#"
        .Age == 36.00 && .Age == 36e0 && .Balance == 10.250 && .Balance == 1025e-2 && .Balance > 10 ⇒ true
        9007199254740993 == 9007199254740992e0 ⇒ false
        9007199254740992e0 < 9007199254740993 ⇒ true
        9223372036854775807 < 9223372036854775808e0 ⇒ true
        -0e0 == 0e0 ⇒ true
        9999999999999999999999999999999999999.0 > 0.00000000001 ⇒ true
        "Z" < "a" && "z" < "é" && "a" != "A" ⇒ true
        .Born < .Seen ⇒ true
        .Age in [1, 36.0] && !(.Age in []) && "a" in .Tags && !("c" in .Tags) && 5 in .Accounts.Balance ⇒ true
        .Age in [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 36] ⇒ true
        true || false && false ⇒ true
        !false == true ⇒ true
    "#,
    );
}

#[test]
fn a_long_list_finds_what_comparing_with_each_item_finds() {
    let catalog = catalog(json!([]));
    let records = [ADA, "{}", r#"{"Name": "7", "Age": 7, "Balance": 7, "Rate": 9007199254740992}"#];
    let records = batch(&scope(&catalog).record, &records);
    let numbers = (0..20).map(|number| number.to_string()).collect::<Vec<_>>().join(", ");
    for value in [".Age", ".Balance", ".Rate"] {
        for last in ["36", "10.25", "10.251", "2.675", "9007199254740993", "null"] {
            let items = format!("{numbers}, {last}");
            let compared: Vec<_> = items.split(", ").map(|item| format!("{value} == {item}")).collect();
            let [found, expected] = [format!("{value} in [{items}]"), compared.join(" || ")]
                .map(|text| evaluate(&catalog, &text, &records).unwrap());
            assert_eq!(found, expected, "{value} in [{items}]");
        }
    }
    for (text, expected) in [
        (format!(r#".Name in split("{numbers}", ", ")"#), ["false", "false", "true"]),
        (format!(".Age in coalesce([{numbers}, null], [])"), ["false", "true", "true"]),
        (format!(".Balance in coalesce([{numbers}, null], [])"), ["false", "true", "true"]),
    ] {
        assert_eq!(evaluate(&catalog, &text, &records).unwrap(), expected, "{text}");
    }
}

#[test]
fn logic_has_two_values() {
    check(
        "{}",
        r#"
        [.Name != "a", .Name == null, null == null, .Age == .Rate, .Main == null, !.Vip, .Age in [1, null]] ⇒ [true,true,true,true,true,true,true]
        [.Age < 1, .Age >= 1, null <= null, .Vip || .Vip, .Vip == false, .Age in [0], .Name in .Tags] ⇒ [false,false,false,false,false,false,false]
        [contains(.Name, ""), starts_with("a", .Name), ends_with(.Name, ""), matches(.Name, ""), when("IsAdult")] ⇒ [false,false,false,false,false]
        [.Age + 1, 1 % .Age, length(.Name), least(1, .Age), greatest(.Age, 1), year(.Born), .Main.No] ⇒ [null,null,null,null,null,null,null]
        [.Age / 0, sqrt(.Rate), avg(.Accounts.Balance), round(.Rate, 1), null / null] ⇒ [null,null,null,null,null]
        [upper(.Name), substring("a", .Age, 1), replace("a", .Name, "b"), to_text(.Age), min(.Tags)] ⇒ [null,null,null,null,null]
        concat(.Name, "/", null, .Age) ⇒ "/"
        if(.Vip, 1, 2.5) ⇒ 2.5
        coalesce(.Age, null, .Balance, 3) ⇒ 3.00
        coalesce(null, ["a"]) ⇒ ["a"]
        [is_empty(.Name), is_empty(""), is_empty(.Tags), is_empty(.Main), is_empty(" "), is_empty(0)] ⇒ [true,true,true,true,false,false]
        [split(.Name, ","), .Main.Notes, if(true, null, .Tags)] ⇒ [[],[],[]]
        [count(.Accounts), sum(.Accounts.No), length(.Tags)] ⇒ [0,0,0]
    "#,
    );
}

#[test]
fn a_side_that_is_not_needed_never_fails() {
    check(
        ADA,
        r#"
        if(.Zero == 0, 0, .Age / .Zero) ⇒ 0.0
        if(.Vip, 1, 1 / 0) ⇒ 1.0
        if(.Vip, if(.Zero > 0, 1 / 0, 2), 3 / 0) ⇒ 2.0
        .Zero != 0 && 1 / .Zero > 1 || .Vip || 1 / 0 > 1 ⇒ true
        coalesce(null, .Age, 1 % 0) ⇒ 36
        if(.Vip, 0.00000000001, 9999999999999999999999999999999999999.0) ⇒ 0.00000000001
        if(.Vip, 1 / .Zero, 0) ⇒ failed: division by zero in 1 / .Zero
        1 / .Zero + if(.Vip, 1, 2 / 0) ⇒ failed: division by zero in 1 / .Zero
        1 / .Zero > 1 && false ⇒ failed: division by zero in 1 / .Zero
    "#,
    );
}

#[test]
fn text_counts_characters() {
    check(
        ADA,
        r#"
        length(.Name) ⇒ 5
        [upper(.Name), lower("AB"), upper("ß"), trim(" a\t")] ⇒ ["ZOË M","ab","SS","a"]
        [substring(.Name, 2, 3), substring(.Name, 3), substring(.Name, 9, 1), substring(.Name, 0, 2)] ⇒ ["oë ","ë M","","Z"]
        [replace("a.b.", ".", "--"), replace("ab", "", "-"), concat(.Name, 1, "\u00e9\n")] ⇒ ["a--b--","ab","Zoë M1é\n"]
        [contains(.Name, "ë"), contains(.Name, "%"), starts_with(.Name, "z"), ends_with(.Name, " M")] ⇒ [true,false,false,true]
        [matches(.Name, "o.\\s"), matches("Zoë Mx", .Name)] ⇒ [true,true]
        matches("a", concat("(", .Age)) ⇒ failed: "(36" is not a regular expression in matches("a", concat("(", .Age))
        [split("a,,b", ","), split("", ","), split("aë", "")] ⇒ [["a","","b"],[""],["a","ë"]]
    "#,
    );
}

#[test]
fn times_are_in_utc_unless_a_zone_is_given() {
    check(
        ADA,
        r#"
        [today(), today("Europe/Berlin"), to_date(.Seen, "America/New_York")] ⇒ ["2026-03-01","2026-03-02","2026-10-24"]
        [year(.Born), month(.Born), day(.Born, "America/New_York"), weekday(now()), weekday(date("1969-12-29"))] ⇒ [1990,2,28,7,1]
        [hour(.Seen), hour(.Seen, "Europe/Berlin"), minute(.Seen, "Asia/Kolkata"), hour(.Seen, if(.Vip, "Asia/Tokyo", ""))] ⇒ [1,2,0,10]
        hour(.Seen, .Name) ⇒ failed: "Zoë M" is not a time zone in hour(.Seen, .Name)
        [truncate(.Seen, "year"), truncate(.Seen, "week"), truncate(.Seen, "second")] ⇒ ["2026-01-01T00:00:00Z","2026-10-19T00:00:00Z","2026-10-25T01:30:15Z"]
        [truncate(.Seen, "hour", "Europe/Berlin"), truncate(.Seen, "day", "Europe/Berlin")] ⇒ ["2026-10-25T01:00:00Z","2026-10-24T22:00:00Z"]
        truncate(datetime("2018-11-04T12:00:00Z"), "day", "America/Sao_Paulo") ⇒ "2018-11-04T03:00:00Z"
        truncate(.Born, "month") ⇒ "1990-02-01"
        [days_between(.Born, date("1990-03-02")), days_between(now(), date("2026-02-28"))] ⇒ [2,-1]
        seconds_between(.Seen, datetime("2026-10-25T03:30:00+02:00")) ⇒ -15.5
        add_days(.Born, 1) ⇒ "1990-03-01"
        [add_days(now(), -1), add_seconds(.Seen, 0.5), add_seconds(.Born, 60)] ⇒ ["2026-02-28T23:30:00Z","2026-10-25T01:30:16Z","1990-02-28T00:01:00Z"]
        add_days(.Born, 3000000) ⇒ failed: overflow past the years 0 to 9999 in add_days(.Born, 3000000)
    "#,
    );
}

#[test]
fn lists_and_rules_are_read() {
    check(
        ADA,
        r#"
        [item(.Tags, 2), item(.Tags, 5), item(.Tags, 0), min(.Tags), last(.Tags)] ⇒ ["a",null,null,"a","b"]
        [count(.Tags), length(.Tags), distinct_count(.Tags), count(.Accounts), item(.Accounts, 3).No, row_number()] ⇒ [3,4,2,3,3,1]
        [sum(.Accounts.Balance), min(.Accounts.Balance), max(.Accounts.Balance)] ⇒ [3.50,-1.50,5.00]
        [avg(.Accounts.Balance), median(.Accounts.No), stddev(.Accounts.No), percentile(.Accounts.No, 0.25)] ⇒ [1.75,2.0,1.0,1.5]
        [all(.Accounts.Open), any(.Accounts.Open), none(.Accounts.Open)] ⇒ [false,true,false]
        .Accounts.Notes ⇒ ["x","y","w"]
        sum([9223372036854775807, 1, -2]) ⇒ 9223372036854775806
        sum([9223372036854775807, .Age]) ⇒ failed: overflow in sum([9223372036854775807, .Age])
        when("IsAdult") && when("IsYoung") ⇒ true
    "#,
    );
}

#[test]
fn every_function_has_a_working_example() {
    let catalog = catalog(json!([]));
    for function in functions() {
        let outcome = evaluate_one(&catalog, &function.example, ADA).unwrap();
        assert!(function.example.contains(&function.name) && !outcome.starts_with("failed"), "{function:?}");
    }
}

#[test]
fn draws_differ_by_call_and_record_and_repeat() {
    let catalog = catalog(json!([]));
    let records = batch(&scope(&catalog).record, &["{}"; 1000]);
    let count = |text| evaluate(&catalog, text, &records).unwrap().iter().filter(|drawn| *drawn == "true").count();
    assert!((200..300).contains(&count("random() < 0.5 && random() < 0.5")));
    assert_eq!(evaluate(&catalog, "random()", &records), evaluate(&catalog, "random()", &records));
}

#[test]
fn sort_keys_put_nulls_last_and_join_the_zeros() {
    let values: ArrayRef = Arc::new(arrow::array::Float64Array::from(vec![None, Some(-0.0), Some(1.0), Some(0.0)]));
    for (descending, wanted) in [(false, [1, 3, 2, 0]), (true, [2, 1, 3, 0])] {
        let (keys, mut order) = (sort_rows(&[(values.clone(), descending)]), [0, 1, 2, 3]);
        order.sort_by_key(|row| keys.row(*row));
        assert_eq!(order, wanted);
    }
}
