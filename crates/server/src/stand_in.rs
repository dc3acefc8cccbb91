//! A stand-in service for the examples, on loopback only. It keeps nothing, so each run of an example goes the same way.

use std::net::Ipv4Addr;

use axum::Router;
use axum::body::Bytes;
use axum::extract::Path;
use axum::response::Response;
use axum::routing::{get, post};
use flowloom_model::Result;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::api::{JSON, reply};
use crate::{Port, problem};

/// The examples name it.
pub const STAND_IN_PORT: u16 = 4748;
const PAGES: u64 = 5;
const PAGE_SIZE: u64 = 12;
const NAMES: [&str; 7] = ["Ada", "Bram", "Chidi", "Dana", "Emre", "Fen", "Gita"];
const TIERS: [&str; 3] = ["Gold", "Silver", "Bronze"];

pub struct StandIn {
    runtime: Runtime,
    pub url: String,
}

impl StandIn {
    pub fn start(port: u16) -> Result<Self> {
        let Port { runtime, listener } = Port::open((Ipv4Addr::LOCALHOST, port).into())?;
        let url = format!("http://{}", listener.local_addr()?);
        let routes = Router::new()
            .route("/customers/{page}", get(customers))
            .route("/orders", post(order))
            .fallback(async || problem(404, "the stand-in service has GET /customers/1 and POST /orders"));
        runtime.spawn(async { axum::serve(listener, routes).await });
        Ok(Self { runtime, url })
    }

    /// Turns the designer's one stand-in on or off, or leaves it. Gives its address while it is on.
    pub fn switch(on: Option<bool>) -> Result<Option<String>> {
        static RUNNING: Mutex<Option<StandIn>> = Mutex::new(None);
        let mut running = RUNNING.lock();
        match on {
            Some(true) if running.is_none() => *running = Some(Self::start(STAND_IN_PORT)?),
            Some(false) => running.take().into_iter().for_each(|stand_in| drop(stand_in.runtime)),
            _ => {}
        }
        Ok(running.as_ref().map(|stand_in| stand_in.url.clone()))
    }
}

async fn customers(Path(page): Path<u64>) -> Response {
    if !(1..=PAGES).contains(&page) {
        return problem(404, format!("the pages go from 1 to {PAGES}"));
    }
    let customer = |number: u64| {
        let (name, tier) = (NAMES[number as usize % NAMES.len()], TIERS[number as usize % TIERS.len()]);
        json!({"ID": format!("C{number:03}"), "Name": name, "Tier": tier, "Points": number * 37 % 500})
    };
    let customers: Vec<Value> = (1..=PAGE_SIZE).map(|index| customer((page - 1) * PAGE_SIZE + index)).collect();
    let next = (page < PAGES).then(|| format!("/customers/{}", page + 1));
    reply(200, JSON, json!({"Customers": customers, "Next": next}).to_string())
}

/// Some orders get a bad status at first, some a bad answer, and some never go through.
async fn order(body: Bytes) -> Response {
    let order: Value = serde_json::from_slice(&body).unwrap_or_default();
    let Some(number) = order["Order"].as_u64() else { return problem(400, "send JSON with a whole number in Order") };
    let tries = order["Tries"].as_u64().unwrap_or(0);
    if number % 13 == 0 || (number % 4 == 0 && tries < 1) {
        return problem(503, "the warehouse is busy");
    }
    let answer = match number % 17 == 0 || (number % 5 == 0 && tries < 2) {
        true => json!({"Accepted": false, "Message": "The stock is being counted"}),
        false => json!({"Accepted": true, "Message": "Accepted with no error", "Ticket": format!("T-{number}")}),
    };
    reply(200, JSON, answer.to_string())
}
