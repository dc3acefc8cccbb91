use std::ops::ControlFlow;
use std::sync::Arc;

use flowloom_model::data_set::{DataSet, SaveMode, Storage, StoreSettings, TableSettings};
use flowloom_model::fields::{Duration, Template};
use flowloom_model::{Field, Schema, Type};
use flowloom_records::json_read::RecordReader;
use flowloom_records::{Batch, json_write};
use tempfile::TempDir;

use super::*;

struct Bench {
    folder: TempDir,
    paths: TargetPaths,
    target: Target,
}

fn data_set(properties: &[(&str, &str)], keys: &[&str]) -> DataSet {
    let fields = properties.iter().map(|(name, ty)| Field::new(*name, Type::parse_scalar(ty).unwrap())).collect();
    DataSet {
        rule_id: String::new(),
        name: "T".into(),
        schema: Some(Schema::new(None, fields)),
        keys: keys.iter().map(|key| (*key).into()).collect(),
        storage: Storage::Table(TableSettings::default()),
    }
}

fn table(properties: &[(&str, &str)], keys: &[&str]) -> Table {
    Table::of_table(&data_set(properties, keys), &TableSettings::default(), None, None).unwrap()
}

fn batch(table: &Table, records: &[impl AsRef<str>]) -> Batch {
    let mut reader = RecordReader::new(&table.layout.schema, records.len());
    records.iter().for_each(|record| reader.push(record.as_ref()).unwrap());
    Batch::from_arrays(reader.finish(), 0, records.len())
}

fn writers(modes: &[SaveMode]) -> Vec<Writer> {
    modes.iter().map(|save| Writer { place: "out".into(), save: *save }).collect()
}

impl Bench {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let paths = TargetPaths::dev(folder.path());
        Self { target: Target::open(&paths).unwrap(), folder, paths }
    }

    fn foreign(&self, data_set: &DataSet) -> Table {
        let settings = TableSettings { connection: Some(Template("sqlite:own.db".into())), ..TableSettings::default() };
        Table::of_table(data_set, &settings, None, Some(self.folder.path().join("own.db"))).unwrap()
    }

    /// Gives how many records were skipped.
    fn save(&self, table: &Table, save: SaveMode, records: &[impl AsRef<str>], now: i64) -> u64 {
        let (mut changes, writers) = (Changes::of(table, &batch(table, records), 0, now), writers(&[save]));
        let Home::Foreign { path, .. } = &table.home else {
            return self.target.commit(|| self.target.save(table, &writers, &mut changes)).unwrap()[0];
        };
        let (parcel, mut skipped) = (Parcel { token: "token".into(), ..Parcel::direct(table, &writers) }, 0);
        let settle = |receipt: Receipt| {
            skipped = receipt.skipped[0];
            Ok(())
        };
        parcel.deliver(path, &Parcel::payload(&changes), settle).unwrap();
        skipped
    }

    fn reader(&self, table: &Table) -> Result<Reader> {
        Reader::open(&self.paths, Arc::new(table.clone()), false)
    }

    fn scan(&self, table: &Table, now: i64) -> Vec<String> {
        let mut records = Vec::new();
        let take = |rows: Rows| {
            let decoded = table.decode(&rows);
            assert_eq!(decoded.failures, []);
            records.extend(json_write::record_texts(
                &table.layout.schema,
                &Batch::from_arrays(decoded.columns, 0, rows.len),
            ));
            Ok(ControlFlow::Continue(()))
        };
        self.reader(table).unwrap().scan(now, take).unwrap();
        records
    }
}

#[test]
fn keys_of_every_type_come_back_whole_and_in_order() {
    let most = "999999999999999999999999999999999999.99";
    let cases: [(&str, &[&str]); 7] = [
        ("integer", &["-9223372036854775808", "-10", "-2", "0", "9", "10", "9223372036854775807"]),
        ("decimal(2)", &[&format!("-{most}"), "-10.00", "-9.50", "0.00", "9.50", "10.00", most]),
        ("double", &["-1e300", "-0.5", "0.0", "5e-324", "2.0", "10.0"]),
        ("boolean", &["false", "true"]),
        ("date", &[r#""0001-01-01""#, r#""1969-12-31""#, r#""2026-03-01""#]),
        (
            "datetime",
            &[r#""1969-12-31T23:59:59.999999Z""#, r#""2026-03-01T00:00:00Z""#, r#""2026-03-01T00:00:00.500Z""#],
        ),
        ("text", &[r#""""#, r#""10""#, r#""9""#, r#""Z""#, r#""a""#, r#""a\u0000b""#, r#""é""#, r#""～""#, r#""😀""#]),
    ];
    for (ty, values) in cases {
        let (bench, properties) = (Bench::new(), [("K", ty), ("k \"2\"", ty)]);
        let records: Vec<String> = values.iter().map(|value| format!(r#"{{"K":{value},"k \"2\"":{value}}}"#)).collect();
        let backwards: Vec<&String> = records.iter().rev().collect();
        for table in [table(&properties, &["K"]), bench.foreign(&data_set(&properties, &["K"]))] {
            assert_eq!(bench.save(&table, SaveMode::Insert, &backwards, 0), 0);
            assert_eq!(bench.save(&table, SaveMode::Insert, &backwards, 0), values.len() as u64);
            assert_eq!(bench.scan(&table, 0), records, "{ty} in {}", table.label);
            let keys = [batch(&table, &backwards).array(0).clone()];
            let found = bench.reader(&table).unwrap().fetch(&keys, &mut Changes::default(), &[], 0).unwrap();
            assert_eq!(json_write::record_texts(&table.layout.schema, &found), records, "{ty} in {}", table.label);
        }
    }
}

#[test]
fn of_many_records_with_one_key_insert_keeps_the_first_and_upsert_the_last() {
    let table = table(&[("K", "integer"), ("V", "integer")], &["K"]);
    let record = |number: u64| format!(r#"{{"K":{},"V":{number}}}"#, number % 3);
    let records: Vec<String> = (0..3000).map(record).collect();
    for (save, skipped, kept) in [(SaveMode::Insert, 2997, 0..3), (SaveMode::Upsert, 0, 2997..3000)] {
        let bench = Bench::new();
        assert_eq!(bench.save(&table, save, &records, 0), skipped);
        assert_eq!(bench.scan(&table, 0), kept.map(record).collect::<Vec<_>>());
    }
}

#[test]
fn a_lookup_by_prefix_sees_what_the_unsaved_changes_will_make() {
    let (bench, table) = (Bench::new(), table(&[("A", "text"), ("B", "integer"), ("V", "text")], &["A", "B"]));
    let record = |a: &str, b: i64, v: &str| format!(r#"{{"A":"{a}","B":{b},"V":"{v}"}}"#);
    bench.save(&table, SaveMode::Insert, &[record("a", 1, "old"), record("a", 3, "old"), record("ab", 1, "old")], 0);
    let mut changes = Changes::of(&table, &batch(&table, &[record("a", 1, "skipped"), record("a", -2, "new")]), 0, 0);
    changes.append(Changes::of(&table, &batch(&table, &[record("a", 3, "new"), record("ab", 2, "new")]), 1, 0));
    let keys = [batch(&table, &[r#"{"A":"a"}"#, "{}", r#"{"A":"a"}"#]).array(0).clone()];
    let writers = writers(&[SaveMode::Insert, SaveMode::Upsert]);
    let found = bench.reader(&table).unwrap().fetch(&keys, &mut changes, &writers, 0).unwrap();
    let expected = [record("a", -2, "new"), record("a", 1, "old"), record("a", 3, "new")];
    assert_eq!(json_write::record_texts(&table.layout.schema, &found), expected);
    bench.target.commit(|| bench.target.save(&table, &writers, &mut changes)).unwrap();
    assert_eq!(bench.scan(&table, 0)[..3], expected);
}

#[test]
fn a_record_is_gone_exactly_its_time_to_live_after_the_save() {
    let settings = StoreSettings { ttl: Some(Duration("1s".into())), ..StoreSettings::default() };
    let (bench, store) = (Bench::new(), Table::of_store(&data_set(&[("K", "text")], &["K"]), &settings).unwrap());
    bench.save(&store, SaveMode::Upsert, &[r#"{"K":"a"}"#], 5);
    assert_eq!([1_000_004, 1_000_005].map(|now| bench.scan(&store, now).len()), [1, 0]);
    let rows_after_purge = |now| {
        bench.target.commit(|| bench.target.purge(&store, now)).unwrap();
        bench.reader(&store).unwrap().count().unwrap()
    };
    assert_eq!([1_000_004, 1_000_005].map(rows_after_purge), [1, 0]);
}

#[test]
fn added_reordered_and_widened_properties_need_no_migration() {
    let bench = Bench::new();
    bench.save(&table(&[("K", "text"), ("N", "integer")], &["K"]), SaveMode::Insert, &[r#"{"K":"a","N":7}"#], 0);
    let wider = table(&[("N", "decimal(2)"), ("New", "date"), ("K", "text")], &["K"]);
    let old = r#"{"N":7.00,"New":null,"K":"a"}"#;
    assert_eq!(bench.scan(&wider, 0), [old]);
    let new = r#"{"N":0.25,"New":"2026-03-01","K":"b"}"#;
    bench.save(&wider, SaveMode::Insert, &[new], 0);
    assert_eq!(bench.scan(&wider, 0), [old, new]);
}

#[test]
fn a_migration_lists_every_loss_and_changes_nothing_until_it_is_confirmed() {
    let bench = Bench::new();
    let old = table(&[("K", "text"), ("N", "text"), ("D", "decimal(3)"), ("Fax", "text")], &["K"]);
    let records = [
        r#"{"K":"01","N":"5","D":-0.005,"Fax":"f"}"#,
        r#"{"K":"1","N":null,"D":null,"Fax":null}"#,
        r#"{"K":"2","N":"many","D":1.500,"Fax":null}"#,
    ];
    bench.save(&old, SaveMode::Insert, &records, 0);
    let new = table(&[("K", "integer"), ("N", "integer"), ("D", "decimal(2)")], &["K"]);
    assert!(bench.reader(&new).is_err_and(|error| error.to_string().contains("N changes from text to integer")));
    let listed = bench.target.migrate(&new, false).unwrap();
    let losses = [
        "1 value of N will be cleared for not fitting the new type, such as \"many\"",
        "1 value of D will be rounded",
        "1 value of Fax will be deleted",
        "1 record will be deleted for a key that is null or taken",
    ];
    assert_eq!(listed[4..], losses);
    assert_eq!(bench.scan(&old, 0), records);
    assert_eq!(bench.target.migrate(&new, true).unwrap(), listed);
    assert_eq!(bench.scan(&new, 0), [r#"{"K":1,"N":5,"D":-0.01}"#, r#"{"K":2,"N":null,"D":1.50}"#]);
}

#[test]
fn keys_are_found_as_other_programs_spell_them_and_without_an_index() {
    let bench = Bench::new();
    let table = bench.foreign(&data_set(&[("At", "datetime"), ("Sum", "decimal(2)")], &["At", "Sum"]));
    let own = Connection::open(bench.folder.path().join("own.db")).unwrap();
    own.execute_batch("CREATE TABLE t (at TEXT, sum TEXT); INSERT INTO t VALUES ('2026-03-01 10:00:00', '12.5')")
        .unwrap();
    let record = r#"{"At":"2026-03-01T10:00:00Z","Sum":12.50}"#;
    let found =
        bench.reader(&table).unwrap().fetch(&batch(&table, &[record]).arrays(), &mut Changes::default(), &[], 0);
    assert_eq!(json_write::record_texts(&table.layout.schema, &found.unwrap()), [record]);
    assert_eq!(bench.save(&table, SaveMode::Insert, &[record], 0), 1);
    assert_eq!(select(&own, "SELECT name FROM sqlite_schema", [], |row| row.get::<_, String>(0)).unwrap(), ["t"]);
}
