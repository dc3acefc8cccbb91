use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use candle_core::{Device, Tensor};
use serde_json::json;

use crate::*;

fn read(analyzer: &Analyzer, text: &str) -> Reading {
    analyzer.read(&[text]).unwrap().remove(0)
}

fn plain(text: &str) -> Reading {
    read(&Analyzer::new(Vec::new(), Vec::new()), text)
}

fn shown(reading: &Reading) -> String {
    reading.entities.iter().map(|entity| format!("{} {}", entity.kind, entity.value)).collect::<Vec<_>>().join("|")
}

fn list(words: &[&str]) -> Vec<String> {
    words.iter().map(ToString::to_string).collect()
}

#[test]
fn built_in_entities_end_where_they_should() {
    let cases = [
        ("Mail zoë.b@example.co.uk.", "Email zoë.b@example.co.uk"),
        (
            "(see https://example.org/a_(b)?c=1), www.example.org!",
            "URL https://example.org/a_(b)?c=1|URL www.example.org",
        ),
        ("$1,200.50, 12,50 € or EUR 30 and 5 pounds.", "Money $1,200.50|Money 12,50 €|Money EUR 30|Money 5 pounds"),
        ("2024-03-15 10 days, 01.02.2024, March 3rd, 2026", "Date 2024-03-15|Date 01.02.2024|Date March 3rd, 2026"),
        (
            "+44 20 7946 0958 or (555) 010-4477 or 020 7946 0958",
            "Phone +44 20 7946 0958|Phone (555) 010-4477|Phone 020 7946 0958",
        ),
        (
            "To NL91 ABNA 0417 1643 00 now, BE68 5390 0754 7034 then",
            "IBAN NL91 ABNA 0417 1643 00|IBAN BE68 5390 0754 7034",
        ),
        ("12 $5 items for 1 000,50 €", "Money $5|Money 1 000,50 €"),
        (
            "2024-03-15 020 7946 0958 +44 (0)20 7946 0958",
            "Date 2024-03-15|Phone 020 7946 0958|Phone +44 (0)20 7946 0958",
        ),
        ("NL92 ABNA 0417 1643 00, order 123456789, version 1.2.3, 2 may fail", ""),
    ];
    for (text, expected) in cases {
        assert_eq!(shown(&plain(text)), expected, "{text}");
    }
}

#[test]
fn a_declared_entity_wins_and_then_the_longest() {
    let rule = |name: &str, keywords| EntityRule { name: name.into(), pattern: None, keywords: list(keywords) };
    let analyzer = Analyzer::new(Vec::new(), vec![rule("Short", &["gold", "example"]), rule("Long", &["gold card"])]);
    let reading = read(&analyzer, "é GOLD\ncard a@example.org golden");
    assert_eq!(shown(&reading), "Long GOLD\ncard|Short example");
    assert_eq!((reading.entities[0].start, reading.entities[0].end), (2, 11));
}

#[test]
fn keywords_are_whole_words_in_any_case() {
    let topic =
        Topic { name: "T".into(), should: list(&["straße", "c++", "账单"]), must: Vec::new(), not: list(&["no"]) };
    let analyzer = Analyzer::new(vec![topic], Vec::new());
    let texts = ["STRASSE", "I know C++.", "我的账单错了", "Straßen", "c", "no c++"];
    assert_eq!(texts.map(|text| read(&analyzer, text).topics.len()), [1, 1, 1, 0, 0, 0]);
}

#[test]
fn sentiment_follows_negation_and_contrast() {
    let cases = [
        ("It isn’t good.", "negative"),
        ("Not bad at all", "positive"),
        ("No, it is great", "positive"),
        ("The card doesn't work", "negative"),
        ("The room was nice but the staff were rude", "negative"),
        ("I would like a credit card, please", "neutral"),
        ("Die Rechnung ist heute mit der Post gekommen", "neutral"),
        ("", "neutral"),
    ];
    assert_eq!(cases.map(|(text, _)| (text, plain(text).sentiment)), cases);
}

#[test]
fn languages_have_two_letter_codes() {
    let cases = [
        ("Great phone!", Some("en")),
        ("Je voudrais fermer mon compte avant la fin du mois.", Some("fr")),
        ("Ich habe meine Karte verloren und brauche eine neue.", Some("de")),
        ("我的账单错了", Some("zh")),
        ("Call 020 7946 0958 or 020 7946 0959", Some("en")),
        ("Zoë: terrible café, rude staff", Some("en")),
        ("123", None),
    ];
    assert_eq!(cases.map(|(text, _)| (text, plain(text).language)), cases);
}

#[derive(Default)]
struct Reports(AtomicUsize);

impl Watcher for Reports {
    fn show(&self, _: Option<Loading>) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    fn is_stopped(&self) -> bool {
        false
    }
}

fn examples(labels: [&str; 2]) -> Vec<Example> {
    let texts = [["refund me", "a refund please", "refund the fee"], ["cancel it", "cancel today", "please cancel"]];
    let of = |(label, texts): (&str, [&str; 3])| texts.map(|text| Example { label: label.into(), text: text.into() });
    labels.into_iter().zip(texts).flat_map(of).collect()
}

#[test]
fn intents_are_learned_again_only_when_the_examples_change() {
    let ask = |folder: &Path, examples| {
        let reports = Reports::default();
        let teacher = Teacher::new(examples, None, Some(folder.into()), &reports).unwrap();
        let analyzer = Analyzer::new(Vec::new(), Vec::new()).with_models(None, Some(&teacher)).unwrap();
        (read(&analyzer, "Refunds?").intent.unwrap(), reports.0.load(Ordering::Relaxed) > 0)
    };
    let root = tempfile::tempdir().unwrap();
    let [first, moved, damaged] = ["a", "b", "c"].map(|name| root.path().join(name));
    assert_eq!(ask(&first, examples(["Refund", "Cancel"])), ("Refund".into(), true));
    // What is in memory is for the old folder, so only the file can answer.
    fs::rename(&first, &moved).unwrap();
    assert_eq!(ask(&moved, examples(["Refund", "Cancel"]).into_iter().rev().collect()), ("Refund".into(), false));
    assert_eq!(ask(&moved, examples(["Money", "Cancel"])), ("Money".into(), true));
    fs::rename(&moved, &damaged).unwrap();
    fs::read_dir(&damaged).unwrap().for_each(|file| fs::write(file.unwrap().path(), "x").unwrap());
    assert_eq!(ask(&damaged, examples(["Money", "Cancel"])), ("Money".into(), true));
}

/// A DistilBERT without layers, whose second class is for the word Ann, or for a whole text.
fn tiny_model(folder: &Path, task: &str, labels: [&str; 2]) -> std::sync::Arc<Network> {
    fs::create_dir(folder).unwrap();
    let config = json!({"model_type": "distilbert", "n_layers": 0, "n_heads": 1, "activation": "gelu",
        "architectures": [task], "id2label": {"0": labels[0], "1": labels[1]}});
    fs::write(folder.join("config.json"), config.to_string()).unwrap();
    fs::write(folder.join("vocab.txt"), "[UNK]\n[CLS]\n[SEP]\nann\n").unwrap();
    let rows = |rows: &[[f32; 2]]| Tensor::from_vec(rows.concat(), (rows.len(), 2), &Device::Cpu).unwrap();
    let (same, filled) =
        (rows(&[[9.0, 0.0], [0.0, 9.0]]), |value: f32| Tensor::new(&[value; 2], &Device::Cpu).unwrap());
    let tensors = HashMap::from([
        ("embeddings.word_embeddings.weight", rows(&[[1.0, 0.0], [0.0, 1.0], [1.0, 0.0], [0.0, 1.0]])),
        ("embeddings.position_embeddings.weight", rows(&[[0.0; 2]; 16])),
        ("embeddings.LayerNorm.weight", filled(1.0)),
        ("embeddings.LayerNorm.bias", filled(0.0)),
        ("pre_classifier.weight", same.clone()),
        ("pre_classifier.bias", filled(0.0)),
        ("classifier.weight", same),
        ("classifier.bias", filled(0.0)),
    ]);
    candle_core::safetensors::save(&tensors, folder.join("model.safetensors")).unwrap();
    Network::load(folder).unwrap()
}

#[test]
fn pretrained_models_read_a_long_text_to_its_end() {
    let root = tempfile::tempdir().unwrap();
    let sentiment = tiny_model(&root.path().join("s"), "DistilBertForSequenceClassification", ["NEGATIVE", "POSITIVE"]);
    let names = tiny_model(&root.path().join("e"), "DistilBertForTokenClassification", ["O", "B-PER"]);
    assert!(Pretrained::new(names.clone(), sentiment.clone()).is_err());
    let reports = Reports::default();
    let teacher = Teacher::new(examples(["Refund", "Cancel"]), Some(names.clone()), None, &reports).unwrap();
    let pretrained = Pretrained::new(sentiment, names).unwrap();
    let analyzer = Analyzer::new(Vec::new(), Vec::new()).with_models(Some(pretrained), Some(&teacher)).unwrap();
    let readings = analyzer.read(&[&"zoë Ann cancel ".repeat(300), ""]).unwrap();
    let starts: Vec<_> = readings[0].entities.iter().map(|entity| entity.start).collect();
    assert_eq!(starts, (0..300).map(|index| index * 15 + 4).collect::<Vec<_>>());
    assert_eq!((readings[0].sentiment, readings[0].intent.as_deref()), ("positive", Some("Cancel")));
    assert_eq!((readings[1].sentiment, readings[1].intent.as_deref()), ("neutral", None));
}
