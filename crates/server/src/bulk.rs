//! A bulk call: an array of records, each of which is a call of its own that stays out of the log of calls.

use std::time::Instant;

use axum::body::Bytes;
use flowloom_app::Project;
use flowloom_app::calls::{Call, Problem, Route};
use serde_json::value::RawValue;
use tokio::sync::oneshot;

pub const HEADER: &str = "flowloom-bulk";
const MAX_RECORDS: usize = 10_000;

/// A JSON array with a status, or a problem, for each record.
pub async fn call(project: &Project, [client, target, name]: [String; 3], body: Bytes) -> Result<Vec<u8>, Problem> {
    let records: Vec<&RawValue> = serde_json::from_slice(&body)
        .map_err(|error| Problem::new(400, format!("the body of a bulk call is not a JSON array: {error}")))?;
    if records.len() > MAX_RECORDS {
        return Err(Problem::new(413, format!("a bulk call can have {MAX_RECORDS} records at most")));
    }
    let call = |record: &RawValue| {
        let (sender, answered) = oneshot::channel();
        let call = Call {
            route: Route::Rules,
            client: client.clone(),
            target: target.clone(),
            name: name.clone(),
            body: body.slice_ref(record.get().as_bytes()),
            received: Instant::now(),
            logged: false,
            reply: Some(Box::new(move |answer| _ = sender.send(answer))),
        };
        (call, answered)
    };
    let (calls, answers): (Vec<_>, Vec<_>) = records.into_iter().map(call).unzip();
    project.calls().submit(calls);
    let mut results = Vec::new();
    for answered in answers {
        let answer =
            answered.await.map_err(|_| Problem::new(500, "Flowloom hit a fault of its own during the call"))?;
        results.push(answer.problem.as_ref().map_or_else(|| r#"{"status":200}"#.into(), Problem::to_json));
    }
    Ok(format!("[{}]", results.join(",")).into_bytes())
}
