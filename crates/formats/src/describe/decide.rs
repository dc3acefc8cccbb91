//! From the profiles of all columns to their types, and to the one spelling that the file's settings can hold.

use flowloom_model::Type;
use serde_json::json;

use super::Findings;
use super::profile::{Candidates, MARKS, NULL_WORDS, Profile};

/// How far a file's text may be taken for other types.
#[derive(Clone, Copy, PartialEq)]
pub enum Evidence {
    /// Cells between commas, or in a sheet, where 1.234 has a decimal point.
    Usual,
    /// Cells between semicolons, where it may as well be grouped.
    Semicolons,
    /// JSON, where a number in quotes is text unless the key holds real numbers too.
    Typed,
}

pub fn types(profiles: &[Profile], candidates: &Candidates, evidence: Evidence, findings: &mut Findings) -> Vec<Type> {
    let may_convert = |profile: &Profile| profile.values > 0 && (evidence != Evidence::Typed || profile.natives > 0);
    let mut types = vec![Type::Text; profiles.len()];
    dates(profiles, candidates, &mut types, findings);
    let open: Vec<_> =
        (0..profiles.len()).filter(|index| types[*index] == Type::Text && may_convert(&profiles[*index])).collect();
    numbers(profiles, &open, evidence, &mut types, findings);
    for index in open.into_iter().filter(|index| profiles[*index].is_boolean()) {
        types[index] = Type::Boolean;
    }
    nulls(profiles, evidence, &mut types, findings);
    for (profile, ty) in profiles.iter().zip(&types) {
        remark(profile, ty, evidence, findings);
    }
    types
}

fn names<'a>(profiles: impl IntoIterator<Item = &'a Profile>) -> String {
    let names: Vec<_> = profiles.into_iter().map(|profile| profile.name.as_str()).collect();
    flowloom_records::json_read::excerpt(&names.join(", ")).into_owned()
}

fn dates(profiles: &[Profile], candidates: &Candidates, types: &mut [Type], findings: &mut Findings) {
    let columns = || {
        profiles
            .iter()
            .enumerate()
            .filter_map(|(index, profile)| Some((index, profile.dates.as_ref().filter(|_| profile.values > 0)?)))
    };
    let spelled = || columns().filter(|(_, dates)| dates.spelled.is_some());
    // One column may settle what another leaves open.
    let narrowed = |agreed: u32, patterns: u32| if agreed & patterns == 0 { agreed } else { agreed & patterns };
    let agreed = spelled().map(|(_, dates)| dates.patterns).reduce(narrowed).unwrap_or(0);
    let patterns: Vec<_> = candidates
        .dates
        .iter()
        .enumerate()
        .filter(|(index, _)| agreed & 1 << index != 0)
        .map(|(_, pattern)| pattern)
        .collect();
    let is_settled =
        matches!(patterns[..], [(pattern, _)] if !pattern.contains("%y") || candidates.given.dates.is_some());
    if is_settled {
        findings.settings.date_format = Some(patterns[0].0.clone());
    } else if let Some(example) = spelled().find_map(|(_, dates)| dates.spelled.as_ref()) {
        let meaning = |micros| {
            Some(
                chrono::DateTime::from_timestamp_micros(micros)?
                    .with_timezone(&candidates.given.zone)
                    .format("%-d %B %Y"),
            )
        };
        let choice = |(pattern, spelling): &&(String, flowloom_records::spelling::Spelling)| {
            let order = if pattern.starts_with("%m") { "month first" } else { "day first" };
            Some((format!("{} ({order})", meaning(spelling.datetime(example)?)?), json!({"date_format": pattern})))
        };
        let asked =
            names(spelled().filter(|(_, dates)| dates.patterns & agreed != 0).map(|(index, _)| &profiles[index]));
        let text = format!("Which date is {example} in {asked}? It stays text until that is settled.");
        findings.ask(text, patterns.iter().filter_map(choice));
    }
    for (index, dates) in columns() {
        if dates.spelled.is_none() || is_settled && dates.patterns & agreed != 0 {
            types[index] = if dates.has_time { Type::DateTime } else { Type::Date };
        } else if dates.patterns & agreed == 0 {
            findings.note(format!(
                "{} is not read as dates, because the file's other dates have another date_format.",
                profiles[index].name
            ));
        }
    }
    let unzoned = names(
        columns()
            .filter(|(index, dates)| dates.lacks_zone && types[*index] == Type::DateTime)
            .map(|(index, _)| &profiles[index]),
    );
    if !unzoned.is_empty() && findings.settings.time_zone.is_none() {
        findings.note(format!(
            "The times in {unzoned} name no zone, so they are read as UTC. Set time_zone to change that."
        ));
    }
}

fn numbers(profiles: &[Profile], open: &[usize], evidence: Evidence, types: &mut [Type], findings: &mut Findings) {
    let typed = |index: usize| {
        profiles[index].numbers.each_ref().map(|numbers| numbers.ty(profiles[index].natives == profiles[index].values))
    };
    let marked = |fits: [bool; 2]| -> Vec<&Profile> {
        let is_like =
            |index: &&usize| profiles[**index].marked.is_some() && typed(**index).map(|ty| ty.is_some()) == fits;
        open.iter().filter(is_like).map(|index| &profiles[*index]).collect()
    };
    let (points, commas, doubtful) = (marked([true, false]), marked([false, true]), marked([true, true]));
    let is_plainly_point =
        evidence != Evidence::Semicolons && doubtful.iter().all(|profile| !profile.numbers[0].needs_mark);
    let mark = match findings.settings.decimal {
        Some(given) => MARKS.iter().position(|mark| *mark == given),
        None if !points.is_empty() && !commas.is_empty() && !doubtful.is_empty() && !is_plainly_point => None,
        None if commas.len() > points.len() => Some(1),
        None => (!points.is_empty() || doubtful.is_empty() || is_plainly_point).then_some(0),
    };
    if let (None, Some(example)) = (mark, doubtful.first().and_then(|profile| profile.marked.as_ref())) {
        let text = format!(
            "What is the decimal mark in {example} ({})? It stays text until that is settled.",
            names(doubtful.clone())
        );
        findings.ask(
            text,
            [("A point, as in 1,234.50", "."), ("A comma, as in 1.234,50", ",")]
                .map(|(label, mark)| (label.into(), json!({"decimal": mark}))),
        );
    }
    let others = if mark == Some(1) { points } else { commas };
    if !others.is_empty() {
        findings.note(format!(
            "{} stays text, because its numbers have another decimal mark than the rest.",
            names(others)
        ));
    }
    for &index in open.iter().filter(|index| mark.is_some() || profiles[**index].marked.is_none()) {
        let (profile, side) = (&profiles[index], mark.unwrap_or(0));
        let (numbers, Some(ty)) = (&profile.numbers[side], typed(index)[side].clone()) else { continue };
        if numbers.needs_mark && mark.is_none() {
            continue;
        }
        if let Some(sign) = numbers.currency.map(String::from) {
            if *findings.settings.currency.get_or_insert(sign.clone()) != sign {
                findings.note(format!("{} stays text, because it has another currency than the rest.", profile.name));
                continue;
            }
            findings.note(format!("The amounts in {} are read without their {sign} (currency).", profile.name));
        }
        if numbers.needs_mark || side == 1 {
            findings.settings.decimal = Some(MARKS[side]);
        }
        types[index] = ty;
    }
}

/// `null_values` applies to every column, so a word that a text column has too is asked about.
fn nulls(profiles: &[Profile], evidence: Evidence, types: &mut [Type], findings: &mut Findings) {
    let meaningful = if evidence == Evidence::Typed { u16::MAX } else { !1 };
    let words_in = |types: &[Type], as_text: bool| {
        let columns =
            profiles.iter().zip(types).filter(|(profile, ty)| (**ty == Type::Text) == as_text && profile.values > 0);
        columns.fold(0, |words, (profile, _)| words | profile.null_words) & meaningful
    };
    let given = findings.settings.null_values.clone().unwrap_or_default();
    let listed = |words: u16| -> Vec<String> {
        NULL_WORDS
            .iter()
            .enumerate()
            .filter(|(index, _)| words & 1 << index != 0)
            .map(|(_, word)| (*word).to_owned())
            .collect()
    };
    let wanted = words_in(types, false);
    let mut disputed = 0;
    while let newly @ 1.. = words_in(types, false) & words_in(types, true) {
        disputed |= newly;
        profiles
            .iter()
            .zip(&mut *types)
            .filter(|(profile, _)| profile.null_words & newly != 0)
            .for_each(|(_, ty)| *ty = Type::Text);
    }
    if disputed != 0 {
        let columns = names(profiles.iter().filter(|profile| profile.null_words & disputed != 0));
        let text = format!(
            "Does \"{}\" mean no value in {columns}? They stay text until null_values says so.",
            listed(disputed).join("\", \"")
        );
        findings.ask(
            text,
            [("Yes, it means no value".into(), json!({"null_values": ([given.clone(), listed(wanted)].concat())}))],
        );
    }
    let words = listed(words_in(types, false));
    if !words.is_empty() {
        findings.note(format!("\"{}\" is read as no value (null_values).", words.join("\", \"")));
        findings.settings.null_values = Some([given, words].concat());
    }
}

fn remark(profile: &Profile, ty: &Type, evidence: Evidence, findings: &mut Findings) {
    let name = &profile.name;
    match (ty, &profile.spoiler) {
        (Type::Text, Some(value)) if profile.ending_in_digit * 2 >= profile.values => {
            findings.note(format!("{name} stays text, so that values such as \"{value}\" are kept as they are."));
        }
        (Type::Text, _)
            if evidence == Evidence::Typed
                && profile.values > 0
                && profile.natives == 0
                && profile.numbers[0].ty(false).is_some() =>
        {
            findings.note(format!("{name} stays text, because its numbers are in quotes."));
        }
        (Type::Text, _) if profile.padded => {
            findings.note(format!("Some texts in {name} have spaces around them, which are kept."))
        }
        (Type::Integer | Type::Decimal(_) | Type::Double, _)
            if profile.is_named_as_date() && profile.numbers[0].whole_digits == 5 =>
        {
            findings.note(format!("{name} is read as numbers. If they are a spreadsheet's serial dates, format them as dates and save again."));
        }
        _ => {}
    }
}
