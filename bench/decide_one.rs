//! Times single decisions in process, from a customer's JSON to the results' JSON: decide_one FOLDER < customers.jsonl
//!
//! It prints the mean microseconds of each of its passes over the customers, and then the last pass's results.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use flowloom_datasets::{Clock, InputData, ReadHost, Surroundings, Trust};
use flowloom_engine::{Checker, RunOptions};
use flowloom_model::{Catalog, Error, Result, Rule, definition};
use flowloom_records::json_read::RecordReader;
use flowloom_records::json_write::write_lines;
use flowloom_store::target::TargetPaths;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PASSES: usize = 9;

fn main() -> Result<()> {
    let folder = PathBuf::from(std::env::args().nth(1).ok_or_else(|| Error::new("name the benchmark's folder"))?);
    let bodies = definition::parse(&std::fs::read_to_string(folder.join("bench.flow.json"))?)?;
    let rules = bodies.into_iter().enumerate().map(|(id, body)| Arc::new(Rule { id: id.to_string(), body }));
    let catalog = Catalog::new(rules.collect());
    let flow = catalog.resolve("data_flow", "DecideOne", None).ok_or_else(|| Error::new("there is no DecideOne"))?;
    let job = Checker::new(&catalog).job(flow)?;
    let host = ReadHost::new(Surroundings {
        trust: Trust::new(&folder, false)?,
        paths: TargetPaths::dev(&folder),
        clock: Clock::System,
        input: InputData::Missing("a call brings its own record"),
        output: Arc::new(|_, _, _| Ok(())),
        late_settings: Vec::new(),
        neighbours: Arc::new(|_, _| Vec::new()),
    });
    let (signature, caller) = (job.signature()?, job.caller(&host, &RunOptions::default())?);
    let customers: Vec<String> = std::io::stdin().lines().collect::<Result<_, _>>()?;
    let (mut micros, mut results) = (Vec::new(), Vec::new());
    for _ in 0..PASSES {
        results.clear();
        let started = Instant::now();
        for customer in &customers {
            let mut reader = RecordReader::new(&signature.input, 1);
            reader.push(customer).map_err(Error::new)?;
            let called = caller.call(caller.records(reader.finish(), 1), &host)?;
            if let Some((schema, records)) = signature.output.as_ref().zip(called.output) {
                write_lines(&mut results, schema, &records);
            }
        }
        micros.push(started.elapsed().as_secs_f64() * 1e6 / customers.len() as f64);
    }
    print!("{micros:?}\n{}", String::from_utf8_lossy(&results));
    Ok(())
}
