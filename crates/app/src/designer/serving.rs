//! The Serve switch, the Try it panel and the log of calls.

use std::sync::{Arc, mpsc};
use std::time::Instant;

use flowloom_model::{Error, Result, bail};

use super::App;
use crate::Project;
use crate::api::Serving;
use crate::calls::{Call, CallView, MAX_BODY, Route};
use crate::project::client_name;

/// The HTTP server behind the Serve switch. The shell brings it, since this crate has no transport.
pub trait Listener: Send + Sync {
    /// Without a port it takes the usual one, or any if that is in use.
    fn start(&self, project: Arc<Project>, port: Option<u16>) -> Result<()>;

    fn stop(&self) -> Result<()>;

    fn listening(&self) -> Option<Listening>;

    /// Turns the examples' stand-in service on or off, or leaves it. Gives its address while it is on.
    fn stand_in(&self, on: Option<bool>) -> Result<Option<String>>;
}

#[derive(Clone)]
pub struct Listening {
    pub address: String,
    /// Absent when it comes from the environment, whose values are never shown.
    pub token: Option<String>,
    /// Whether it is the server that shows the designer, which can't be switched off.
    pub fixed: bool,
    /// It stays the same when the designer opens another. Without one, whichever is open is served.
    pub project: Option<Arc<Project>>,
}

impl App {
    /// Only the first counts.
    pub fn set_listener(&self, listener: Box<dyn Listener>) {
        self.listener.get_or_init(|| listener);
    }

    fn listener(&self) -> Result<&dyn Listener> {
        self.listener.get().map(AsRef::as_ref).ok_or_else(|| Error::new("this build of Flowloom has no server"))
    }

    pub(crate) fn serve_status(&self) -> Result<Serving> {
        let listening = self.listener.get().and_then(|listener| listener.listening());
        let project = self.project()?;
        let served = listening.as_ref().and_then(|listening| listening.project.as_deref());
        let client_of = |project: &Project| project.snapshot().map(|now| client_name(&now.saved, project.folder()));
        let other_project = served.filter(|served| served.folder() != project.folder()).map(client_of).transpose()?;
        Ok(Serving {
            on: listening.is_some(),
            fixed: listening.as_ref().is_some_and(|listening| listening.fixed),
            token: listening.as_ref().and_then(|listening| listening.token.clone()),
            address: listening.map(|listening| listening.address),
            other_project,
            client: client_of(&project)?,
            target: project.target().into(),
        })
    }

    pub(crate) fn start_serving(&self, port: Option<u16>) -> Result<Serving> {
        self.listener()?.start(self.project()?, port)?;
        self.serve_status()
    }

    pub(crate) fn stop_serving(&self) -> Result<Serving> {
        self.listener()?.stop()?;
        self.serve_status()
    }

    pub(crate) fn stand_in(&self, on: Option<bool>) -> Result<Option<String>> {
        self.listener()?.stand_in(on)
    }

    /// A real call to a saved flow, or a real append to a saved stream.
    pub(crate) fn try_call(&self, id: String, body: String) -> Result<CallView> {
        let project = self.project()?;
        let snapshot = project.snapshot()?;
        let Some(rule) = snapshot.saved_rule(&id) else { bail!("a rule must be saved before it can be called") };
        if body.len() > MAX_BODY {
            bail!("a body can be {} MB at most", MAX_BODY >> 20);
        }
        let (reply, replied) = mpsc::channel();
        project.calls().submit(vec![Call {
            route: if rule.rule_type() == "data_set" { Route::Streams } else { Route::Rules },
            client: client_name(&snapshot.saved, project.folder()),
            target: project.target().into(),
            name: rule.name().into(),
            body: body.into(),
            received: Instant::now(),
            logged: true,
            reply: Some(Box::new(move |answer| _ = reply.send(answer))),
        }]);
        let answer = replied.recv().map_err(|_| Error::new("Flowloom hit a fault of its own during the call"))?;
        match answer.problem.as_ref().map(|problem| &problem.reason) {
            Some(untrusted @ Error::Untrusted(_)) => Err(untrusted.clone()),
            _ => Ok(answer.view()),
        }
    }

    pub(crate) fn recent_calls(&self, id: Option<String>) -> Result<Vec<CallView>> {
        let mut calls = self.project()?.calls().recent();
        calls.retain(|call| id.is_none() || call.rule_id == id);
        Ok(calls)
    }
}
