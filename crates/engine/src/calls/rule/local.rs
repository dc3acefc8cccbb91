//! A callee in the caller's own target. It is a part of the caller's plan, and commits with it.

use std::collections::HashMap;
use std::sync::Arc;

use flowloom_expr::{Failures, Projection};
use flowloom_model::notes::{self, Match, Note, Origin, Role, Spelling, Spot, Tie};
use flowloom_model::{Fault, Field, Result, Schema, SchemaRef, did_you_mean, pointer};
use flowloom_records::Batch;
use flowloom_records::json_read::RecordReader;

use super::{Setback, Way};
use crate::calls::body::Body;
use crate::calls::keys::Keys;
use crate::exec::{AtomicCall, Context, Setup};
use crate::plan::Plan;
use crate::shapes::ShapeSite;

pub struct Local {
    pub callee: Arc<Plan>,
    takes: SchemaRef,
    body: Arc<Body>,
    /// Where the body's columns are just what reading its JSON would give, they are handed over as they are.
    direct: Option<Projection>,
}

impl Local {
    pub fn plan(site: &mut ShapeSite<'_, '_>, name: &str, field: &str, body: &Arc<Body>) -> Option<Self> {
        let callee = site.called_plan("data_flow", name, field, &site.input.clone())?;
        let Some(takes) = callee.input_schema().cloned() else {
            site.error("not_abstract", field, format!("{name} has no abstract source, so it can't be called."));
            return None;
        };
        let gathers = |node: &usize| callee.nodes[*node].holds_records();
        if let Some(node) = callee.main_path().into_iter().find(gathers) {
            let shape = &callee.nodes[node].place;
            site.error(
                "needs_batch",
                field,
                format!("A call hands over one record, but {shape} in {name} needs them all."),
            );
        }
        if let Body::Field(_) = &**body {
            site.tie(&takes, Tie::Loose("The JSON that it hands over has to have NEW in place of OLD."));
        }
        let mut folded: HashMap<String, Vec<&Field>> = HashMap::new();
        takes.fields.iter().for_each(|taken| folded.entry(taken.name.to_lowercase()).or_default().push(taken));
        let namesakes = |sent: &str| folded.get(&sent.trim().to_lowercase()).map_or(&[][..], Vec::as_slice);
        body.schema().iter().for_each(|sent| notes::match_schemas(sent, &takes, Match::Copied));
        if let Body::Built(_, built) = &**body {
            // The fields of a managed store are its properties, and name no others.
            for sent in built.names().filter(|_| field == "rule") {
                let taken = namesakes(sent).first();
                if let Some((place, taken)) = site.compiler.noted_place().zip(taken) {
                    let (field, written, name) = (pointer("fields", sent), sent.into(), taken.name.clone());
                    let spot = Spot { place, field, is_key: true, start: 0, written, spelling: Spelling::Plain };
                    site.compiler.note_property(&spot.field, true, sent, built, Role::Adds);
                    notes::note(|| Note::Property { spot, origin: Some(Origin(name.clone())), name, role: Role::Sets });
                }
            }
            for unknown in built.names().filter(|sent| namesakes(sent).is_empty()) {
                let message =
                    format!("{name} ignores {unknown}: its class {} has no such property.", takes.class_label());
                let fault = Fault::warning("not_taken", message).at(pointer("fields", unknown));
                site.report(fault.suggesting_key(did_you_mean(unknown, takes.names())));
            }
        }
        let is_exact = |sent: &Schema| {
            let differs = |own: &Field| namesakes(&own.name).iter().any(|taken| own != *taken);
            !sent.fields.iter().any(differs)
        };
        let direct = body.schema().filter(|sent| is_exact(sent)).map(|sent| Projection::new(sent, &takes).0);
        Some(Self { callee, takes, body: body.clone(), direct })
    }

    pub fn open(self: &Arc<Self>, setup: &Setup<'_>, name: &str) -> Result<OpenLocal> {
        let keys = calls_out(&self.callee).then(|| Keys::new(setup));
        Ok(OpenLocal { local: self.clone(), keys, callee: setup.open_atomic_callee(name)? })
    }
}

pub struct OpenLocal {
    local: Arc<Local>,
    callee: AtomicCall,
    /// Only where the callee makes calls of its own.
    keys: Option<Keys>,
}

fn calls_out(plan: &Plan) -> bool {
    plan.nodes.iter().any(|node| node.task.outgoing.is_some() || node.task.calls.as_deref().is_some_and(calls_out))
}

impl Way for OpenLocal {
    fn call(&self, batch: &mut Batch, context: &Context<'_, '_>, failures: &mut Failures) -> Result<Vec<Setback>> {
        let (Local { takes, body, direct, .. }, frame) = (&*self.local, context.frame(batch));
        let mut misfits = Failures::new(batch.len());
        let mut records = match direct {
            Some(projection) => projection.apply(&body.records(&frame, failures), failures),
            None => {
                let mut reader = RecordReader::new(takes, batch.len());
                for (row, text) in body.texts(&frame, failures).iter().enumerate() {
                    if let Err(reason) = reader.push(text.as_deref().unwrap_or("null")) {
                        misfits.fail(row, format!("the body does not fit {}: {reason}", takes.class_label()));
                    }
                }
                batch.with_columns(reader.finish().into_iter().map(Into::into).collect())
            }
        };
        records.ids = records.ids.renumbered(0);
        let (sound, calls) = (&failures.survivors() & &misfits.survivors(), batch.len());
        let call = |records: Batch| self.callee.call(records.filter(&sound), calls, context.turn(), context.host());
        let called = match &self.keys {
            Some(keys) => keys.around_call(batch, records, call)?,
            None => call(records)?,
        };
        let misfits = misfits.iter().map(|(row, reason)| Setback { row, status: 400, reason: reason.into() });
        let failed =
            called.failures.into_iter().map(|(row, failed)| Setback { row, status: 500, reason: failed.message });
        Ok(misfits.chain(failed).collect())
    }
}
