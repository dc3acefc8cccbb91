//! Puts a parcel's rows. Kinesis keeps no order within a request and may fail any part of it, so a request has at most
//! one record of each key.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use flowloom_model::Error;
use flowloom_records::host::FailedRecord;
use flowloom_records::{mix, mix_text};
use flowloom_store::target::{Parcel, Receipt};
use serde::Deserialize;
use serde_json::json;

use super::api::{Api, local_time};
use crate::messages::{Message, Outgoing};
use crate::{Attempt, Trouble};

const MOST_RECORDS: usize = 500;
/// Below the 5 MiB of older endpoints, also in base64.
const MOST_REQUEST_BYTES: usize = 3 << 20;
/// A stream's own limit is between this and the next. A larger record goes alone, so that a refusal is about it.
const SURE_RECORD_BYTES: usize = 512 << 10;
const MOST_RECORD_BYTES: usize = 10 << 20;
const MOST_KEY_CHARS: usize = 256;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How long it tries without getting one record through.
const LONGEST_STALL: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Reply {
    records: Vec<Outcome>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Outcome {
    error_code: Option<String>,
}

/// One key's messages that are still to go, each with its number in the parcel.
struct Line<'a> {
    key: String,
    messages: VecDeque<(usize, Message<'a>)>,
}

impl Line<'_> {
    fn size(&self) -> usize {
        self.key.len() + self.messages[0].1.value.len()
    }
}

#[derive(Default)]
pub struct Sending {
    /// The numbers of the rows that are through or refused.
    done: HashSet<usize>,
    refused: BTreeMap<usize, FailedRecord>,
}

impl Sending {
    pub fn send(&mut self, api: &Api, stream: &str, parcel: &Parcel, payload: &[u8]) -> Attempt<Receipt> {
        let (mut numbers, salt) = (0.., local_time().to_bits());
        for part in Outgoing::parts(parcel, payload) {
            let (mut lines, mut by_key) = (VecDeque::<Line>::new(), HashMap::new());
            for (message, number) in part.messages().zip(&mut numbers).filter(|(_, number)| !self.done.contains(number))
            {
                let key = message.key.map_or_else(|| format!("{:016x}", mix(salt, number as u64)), partition_key);
                let line = *by_key.entry(key.clone()).or_insert_with(|| {
                    lines.push_back(Line { key, messages: VecDeque::new() });
                    lines.len() - 1
                });
                lines[line].messages.push_back((number, message));
            }
            self.drain(api, stream, parcel, lines)?;
        }
        Ok(Receipt { refused: std::mem::take(&mut self.refused).into_values().collect(), ..parcel.empty_receipt() })
    }

    fn drain(&mut self, api: &Api, stream: &str, parcel: &Parcel, mut lines: VecDeque<Line<'_>>) -> Attempt<()> {
        let (mut moved, mut pause) = (Instant::now(), FIRST_PAUSE);
        while !lines.is_empty() {
            let (mut heads, done) = (next_request(&mut lines), self.done.len());
            let setback = self.put(api, stream, parcel, &mut heads)?;
            lines.extend(heads.into_iter().filter(|line| !line.messages.is_empty()));
            if self.done.len() > done {
                moved = Instant::now();
            }
            match setback {
                None => pause = FIRST_PAUSE,
                Some(reason) if moved.elapsed() > LONGEST_STALL => return Err(Trouble::Passing(reason)),
                Some(_) => {
                    // Writers that were throttled together should not come back together.
                    std::thread::sleep(pause.mul_f64(0.5 + (mix(0, local_time().to_bits()) % 100) as f64 / 200.0));
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
            }
        }
        Ok(())
    }

    /// Puts the first message of each line. Gives why some have to be tried again.
    fn put(&mut self, api: &Api, stream: &str, parcel: &Parcel, lines: &mut [Line<'_>]) -> Attempt<Option<Error>> {
        let size = lines[0].size();
        let mut refuse = |line: &mut Line, reason: String| {
            let Some((number, message)) = line.messages.pop_front() else { return };
            self.done.insert(number);
            self.refused.insert(number, parcel.refusal(message.row, format!("it has {size} bytes, and {reason}")));
        };
        if size > MOST_RECORD_BYTES {
            refuse(&mut lines[0], format!("no stream takes more than {MOST_RECORD_BYTES}"));
            return Ok(None);
        }
        let entry =
            |line: &Line| json!({"PartitionKey": line.key, "Data": BASE64_STANDARD.encode(line.messages[0].1.value)});
        let asked = json!({"StreamName": stream, "Records": Vec::from_iter(lines.iter().map(entry))});
        let outcomes = match api.call::<Reply>("PutRecords", &asked) {
            Ok(reply) if reply.records.len() == lines.len() => reply.records,
            Ok(_) => return Err(Trouble::lasting("the reply to PutRecords is not about the records that were put")),
            Err(refusal)
                if size > SURE_RECORD_BYTES
                    && ["ValidationException", "InvalidArgumentException"].contains(&&*refusal.kind) =>
            {
                refuse(&mut lines[0], "the stream takes only smaller ones".into());
                return Ok(None);
            }
            Err(refusal) => match refusal.trouble {
                Trouble::Passing(reason) => return Ok(Some(reason)),
                lasting => return Err(lasting),
            },
        };
        let mut setback = None;
        for (line, outcome) in lines.iter_mut().zip(outcomes) {
            match outcome.error_code {
                Some(code) => setback = Some(Error::new(format!("Kinesis keeps failing records with {code}"))),
                None => self.done.extend(line.messages.pop_front().map(|(number, _)| number)),
            }
        }
        Ok(setback)
    }
}

/// Takes the lines whose first messages go into one request.
fn next_request<'a>(lines: &mut VecDeque<Line<'a>>) -> Vec<Line<'a>> {
    let mut bytes = 0;
    let fits = |line: &&Line| {
        bytes += line.size();
        line.size() <= SURE_RECORD_BYTES && bytes <= MOST_REQUEST_BYTES
    };
    let count = lines.iter().take(MOST_RECORDS).take_while(fits).count();
    lines.drain(..count.max(1)).collect()
}

/// A key that Kinesis would not take gives way to its hash.
fn partition_key(key: &[u8]) -> String {
    let key = String::from_utf8_lossy(key);
    match key.encode_utf16().count() {
        1..=MOST_KEY_CHARS => key.into(),
        _ => format!("{:016x}", mix_text(0, &key)),
    }
}
