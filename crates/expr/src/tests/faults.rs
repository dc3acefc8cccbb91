use flowloom_model::Edit;

use super::*;

fn faults(catalog: &Catalog, text: &str) -> Vec<Fault> {
    evaluate_one(catalog, text, ADA).err().unwrap_or_default()
}

#[test]
fn the_usual_slips_have_a_fix_that_works() {
    let catalog = catalog(json!([]));
    let slips = r#"
        .Agee + 1 ⇒ .Age + 1
        .Main.no ⇒ .Main.No
        Age > 1 ⇒ .Age > 1
        Main.No ⇒ .Main.No
        param.Limit ⇒ Param.Limit
        Param.Limt ⇒ Param.Limit
        Limit ⇒ Param.Limit
        .Age = 1 ⇒ .Age == 1
        .Age <> 1 ⇒ .Age != 1
        .Vip AND true ⇒ .Vip && true
        (.Vip or true) ⇒ (.Vip || true)
        .Vip == True ⇒ .Vip == true
        .Name == 'é"' ⇒ .Name == "é\""
        .Name == “NL” ⇒ .Name == "NL"
        .Name == NL ⇒ .Name == "NL"
        .Age == "3" ⇒ .Age == 3
        .Born > "2026-01-01" ⇒ .Born > date("2026-01-01")
        uper(.Name) ⇒ upper(.Name)
        upper(.Age) ⇒ upper(to_text(.Age))
        year(today) ⇒ year(today())
        matches(.Name, "\d") ⇒ matches(.Name, "\\d")
        hour(.Seen, "berlin") ⇒ hour(.Seen, "Europe/Berlin")
        truncate(.Seen, "hours") ⇒ truncate(.Seen, "hour")
        when("IsAdlt") ⇒ when("IsAdult")
    "#;
    for (slip, meant) in table(slips) {
        let edits: Vec<_> = faults(&catalog, slip).into_iter().map(|fault| fault.fix.map(|fix| fix.edit)).collect();
        assert_eq!(edits, [Some(Edit::Set { field: "value".into(), value: meant.into() })], "{slip}");
        assert_eq!(faults(&catalog, meant), []);
    }
}

#[test]
fn each_fault_is_named_once() {
    let catalog = catalog(json!([
        {"type": "when", "name": "Loop", "condition": "!when(\"Back\")"},
        {"type": "when", "name": "Back", "condition": "when(\"Loop\")"},
        {"type": "when", "name": "Misplaced", "class": "Party", "condition": ".Vip && .Zero > 1"},
        {"type": "when", "name": "IsOpen", "class": "Account", "condition": ".Open"},
    ]));
    let cases = r#"
        upper(.Agee) + 1 > 2 ⇒ .Agee is not a property of Customer. Did you mean .Age?
        .Name > 3 ⇒ .Name is text and 3 is an integer
        .Age in ["a"] ⇒ can't be compared
        .Age in .Tags ⇒ .Tags holds text
        1 < .Age < 5 ⇒ For a range
        .Name + "a" ⇒ concat
        .Age && true ⇒ true or false
        if(true, 1, "a") ⇒ like the value before it
        (1 + 2 ⇒ never closed
        1 + ⇒ missing after +
        "abc ⇒ no closing
        not .Vip ⇒ !(condition)
        9223372036854775808 ⇒ does not fit
        1e999 ⇒ does not fit
        0.00000000000000000001 * 0.00000000000000000001 ⇒ 40 decimal places
        round() ⇒ too few
        date("2026-02-30") ⇒ is not a date
        matches(.Name, "(") ⇒ unclosed group
        to_decimal(1, .Age) ⇒ places
        sum(.Age) ⇒ a list
        sum(.Tags) ⇒ numbers
        percentile(.Accounts.No, 90) ⇒ from 0 to 1
        Primary.Name ⇒ no Primary record
        .Age.X ⇒ has no properties
        when("Loop") ⇒ Loop → Back → Loop
        when("Misplaced") ⇒ Misplaced has errors: .Vip is not a property of Party
        when("IsOpen") ⇒ applies to Account
    "#;
    for (text, words) in table(cases) {
        let found = faults(&catalog, text);
        assert!(found.len() == 1 && found[0].message.contains(words), "{text}: {found:?}");
    }
}

#[test]
fn independent_faults_have_their_own_spans() {
    let found = faults(&catalog(json!([])), r#"concat("é", .Nme, .Agee)"#);
    assert_eq!(found.iter().map(|fault| fault.span.unwrap()).collect::<Vec<_>>(), [[12, 16], [18, 23]]);
}

#[test]
fn nothing_follows_from_a_broken_record() {
    let catalog = catalog(json!([]));
    let mut compiler = Compiler::new(&catalog, "shape");
    let scope = Scope::new(Schema::unknown(), Schema::empty());
    compiler.condition("condition", r#"sum(.A.B) > 1 && .C in .D && when("IsAdult")"#, &scope);
    let steps = json!([{"for_each": ".L", "do": [{"set": {".X.Y": ".Z"}}]}, {"append_to": ".M"}, {"remove": ".N.O"}]);
    compiler.steps("steps", &serde_json::from_value::<Vec<_>>(steps).unwrap(), &scope);
    assert_eq!(compiler.faults, []);
}

/// Rules `R0` to `R{count}`, each of which calls the next as `calls` says.
fn ladder(count: usize, calls: impl Fn(String) -> Value) -> Catalog {
    let rule = |level: usize| {
        let mut rule = calls(format!("R{}", level + 1));
        if level == count {
            let (key, end) = if rule["type"] == "when" { ("condition", json!("true")) } else { ("steps", json!([])) };
            rule[key] = end;
        }
        rule["name"] = format!("R{level}").into();
        rule
    };
    catalog((0..=count).map(rule).collect())
}

#[test]
fn size_and_depth_are_refused_within_a_small_stack() {
    let work = || {
        let plain = catalog(json!([]));
        let nest = |open: &str, close: &str, depth| format!("{}.Age{}", open.repeat(depth), close.repeat(depth));
        let chain = (0..5000).map(|age| format!(".Age == {age}")).collect::<Vec<_>>().join(" || ");
        assert_eq!(evaluate_one(&plain, &chain, ADA).unwrap(), "true");
        assert_eq!(evaluate_one(&plain, &nest("if(.Zero > 0, 0, ", ")", 120), ADA).unwrap(), "36");
        let too_large = |found: Vec<Fault>| assert_eq!(found[0].code, "too_large", "{found:?}");
        for (open, close) in [("(", ")"), ("-", ""), ("abs(", ")"), ("[", "]"), ("1 + (", ")")] {
            too_large(faults(&plain, &nest(open, close, 100_000)));
        }
        too_large(faults(&plain, &nest("[", "]", 120)));
        too_large(faults(&plain, &"1 + ".repeat(300_000)));
        let when = |condition: String| json!({"type": "when", "condition": condition});
        let deep = |next| when(format!("{}when(\"{next}\"){}", "coalesce(".repeat(120), ")".repeat(120)));
        too_large(faults(&ladder(500, deep), r#"when("R0")"#));
        too_large(faults(&ladder(500, |next| when(format!("when(\"{next}\")"))), r#"when("R0")"#));
        too_large(faults(&ladder(30, |next| when(format!("when(\"{next}\") && when(\"{next}\")"))), r#"when("R0")"#));
        for (count, calls) in [(500, 1), (25, 2)] {
            let catalog =
                ladder(count, |next| json!({"type": "data_transform", "steps": vec![json!({"apply": next}); calls]}));
            let mut compiler = Compiler::new(&catalog, "shape");
            compiler.transform("rule", "R0", "parameters", &Default::default(), &scope(&catalog));
            too_large(compiler.faults);
        }
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(work).unwrap().join().unwrap();
}
