//! The desktop app's Serve switch. No port is open while it is off.

use std::net::Ipv4Addr;
use std::sync::Arc;

use flowloom_app::{Listener, Listening, Project};
use flowloom_model::Result;
use parking_lot::Mutex;

use crate::{DEFAULT_PORT, Port, Server, Token};

#[derive(Default)]
pub struct Switch(Mutex<Option<(Server, Arc<Project>)>>);

impl Listener for Switch {
    fn start(&self, project: Arc<Project>, port: Option<u16>) -> Result<()> {
        let mut running = self.0.lock();
        running.take().into_iter().for_each(|(server, _)| server.stop());
        let open = |port| Port::open((Ipv4Addr::LOCALHOST, port).into());
        let port = port.map_or_else(|| open(DEFAULT_PORT).or_else(|_| open(0)), open)?;
        let served = project.clone();
        let server = port.serve(Arc::new(move || Ok(served.clone())), Token::for_the_api()?, Vec::new(), None)?;
        *running = Some((server, project));
        Ok(())
    }

    fn stop(&self) -> Result<()> {
        self.0.lock().take().into_iter().for_each(|(server, _)| server.stop());
        Ok(())
    }

    fn stand_in(&self, on: Option<bool>) -> Result<Option<String>> {
        crate::StandIn::switch(on)
    }

    fn listening(&self) -> Option<Listening> {
        self.0.lock().as_ref().map(|(server, project)| server.listening(Some(project.clone()), false))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::net::TcpStream;

    use super::*;

    #[test]
    fn the_port_is_open_only_while_the_switch_is_on_and_has_no_designer() {
        let (folder, switch) = (tempfile::tempdir().unwrap(), Switch::default());
        assert!(switch.listening().is_none());
        switch.start(Arc::new(Project::create(folder.path()).unwrap()), Some(0)).unwrap();
        let host = switch.listening().unwrap().address.replace("http://", "");
        let status = |request: &str| {
            let mut stream = TcpStream::connect(&host).ok()?;
            write!(stream, "{request} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").ok()?;
            std::io::read_to_string(stream).ok()?.get(9..12)?.parse::<u16>().ok()
        };
        assert_eq!(["GET /health", "GET /metrics", "POST /rpc/startup"].map(status), [200, 401, 404].map(Some));
        switch.stop().unwrap();
        assert_eq!(status("GET /health"), None);
    }
}
