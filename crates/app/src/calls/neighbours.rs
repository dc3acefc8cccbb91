//! A run's calls to rules in other targets. They are answered as a server's calls are, and commit by themselves.

use std::sync::{Arc, LazyLock, mpsc};
use std::time::Instant;

use flowloom_model::Error;
use flowloom_records::outside::{Neighbours, Reply, RuleAddress};

use super::{Answer, Call, Calls, Problem, Route};
use crate::runs::Runs;

/// Rules in different targets can call each other in a circle that no check sees.
const MAX_HOPS: u8 = 4;

/// Opens nothing before the first call.
pub fn neighbours(runs: &Runs, trusts_everything: bool) -> Neighbours {
    let mut runs = runs.clone();
    runs.hops += 1;
    if runs.hops > MAX_HOPS {
        let problem = Problem::new(500, format!("a call can lead through {MAX_HOPS} targets at most"));
        return Arc::new(move |_, bodies| vec![Reply::Given { status: 500, body: problem.to_json() }; bodies.len()]);
    }
    let calls = LazyLock::new(move || {
        let calls = Calls::new(runs.folder(), runs.clone());
        if trusts_everything {
            calls.trust_everything();
        }
        calls
    });
    Arc::new(move |address, bodies| call_all(&calls, address, bodies))
}

fn call_all(calls: &Calls, RuleAddress { client, target, rule }: &RuleAddress, bodies: Vec<String>) -> Vec<Reply> {
    let (sender, answers) = mpsc::channel();
    let mut replies = vec![Reply::Missing("Flowloom hit a fault of its own during the call".into()); bodies.len()];
    let call = |(index, body): (usize, String)| {
        let sender = sender.clone();
        Call {
            route: Route::Rules,
            client: client.clone(),
            target: target.clone(),
            name: rule.clone(),
            body: body.into(),
            received: Instant::now(),
            logged: false,
            reply: Some(Box::new(move |answer: Arc<Answer>| _ = sender.send((index, answer)))),
        }
    };
    calls.submit(bodies.into_iter().enumerate().map(call).collect());
    drop(sender);
    for (index, answer) in answers {
        replies[index] = match &answer.problem {
            // As a status, it would let the run complete with no call made and no word of why.
            Some(Problem { reason: reason @ Error::Untrusted(_), .. }) => Reply::Refused(format!(
                "{rule} in {target} was not called: {reason}. Allow it in the designer, or run with --trust"
            )),
            _ => Reply::Given { status: answer.status(), body: String::from_utf8_lossy(&answer.body).into() },
        };
    }
    replies
}
