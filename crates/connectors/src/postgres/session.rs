//! Connections, which are kept for the next use, behind calls that block.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;

use bytes::BytesMut;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::runtime::Runtime;
use tokio::task::AbortHandle;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Error, Row, Statement};

use super::settings::Settings;
use crate::{Attempt, Stop, Trouble};

const MOST_IDLE: usize = 8;
const MOST_STATEMENTS: usize = 200;
const FEW_ROWS: usize = 100;

/// Values get one spelling, a lock is not waited for past a run's next look at its stop button, a commit lasts, and the
/// server lets go of the locks and the query of a client that has gone.
const SETUP: &str = "
    SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET extra_float_digits = 3; SET synchronize_seqscans = off;
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
    SET default_transaction_isolation = 'read committed'; SET jit = off;
    SELECT set_config('lock_timeout', '10s', false) WHERE current_setting('lock_timeout') = '0';
    SELECT set_config('client_connection_check_interval', '5s', false)
        WHERE current_setting('client_connection_check_interval', true) = '0' AND version() LIKE '%linux%';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub type Parameter<'a> = &'a (dyn ToSql + Sync);
type Cause = Box<dyn std::error::Error + Sync + Send>;

pub struct Pool {
    pub settings: Settings,
    idle: Mutex<Vec<Link>>,
}

struct Link {
    client: Client,
    driver: AbortHandle,
    runtime: &'static Runtime,
    statements: RefCell<HashMap<String, Statement>>,
}

/// Otherwise the rest of a result that nobody wants would still be read.
impl Drop for Link {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Pool {
    pub fn new(settings: Settings) -> Arc<Self> {
        Arc::new(Self { settings, idle: Mutex::default() })
    }

    pub fn session(self: &Arc<Self>) -> Attempt<Session> {
        let kept = std::iter::from_fn(|| self.idle.lock().pop()).find(|link| !link.client.is_closed());
        let link = kept.map_or_else(|| self.connect(), Ok)?;
        Ok(Session { pool: self.clone(), link: Some(link), undo: Cell::new(None), is_spent: Cell::new(false) })
    }

    pub fn close_idle(&self) {
        self.idle.lock().clear();
    }

    fn connect(&self) -> Attempt<Link> {
        let Settings { config, ways, tls, timeout, .. } = &self.settings;
        let (runtime, tls) = (crate::web::runtime()?, tls.connector()?);
        let connect = async |way| {
            let (client, connection) = config.clone().ssl_mode(way).connect(tls.clone()).await?;
            let link = Link {
                client,
                driver: tokio::spawn(connection).abort_handle(),
                runtime,
                statements: RefCell::default(),
            };
            link.client.batch_execute(SETUP).await.map(|()| link)
        };
        let each_way = async {
            let first = match connect(ways[0]).await {
                Ok(link) => return Ok(link),
                Err(error) => error,
            };
            // Only a refusal of TLS, or of its absence, can go otherwise the other way.
            let is_about_the_way = first.code().is_none_or(|code| code.code() == "28000");
            match (Trouble::from(first), ways.get(1)) {
                (Trouble::Lasting(_), Some(other)) if is_about_the_way => Ok(connect(*other).await?),
                (trouble, _) => Err(trouble),
            }
        };
        let patience = *timeout * config.get_hosts().len() as u32;
        let connected = runtime.block_on(async {
            tokio::select! {
                biased;
                connected = tokio::time::timeout(patience, each_way) => connected.ok(),
                () = Stop::due() => None,
            }
        });
        connected.unwrap_or_else(|| Err(Trouble::passing("no reply came in time")))
    }
}

pub struct Session {
    pool: Arc<Pool>,
    link: Option<Link>,
    /// What makes it fit for the next use.
    undo: Cell<Option<&'static str>>,
    is_spent: Cell<bool>,
}

impl Session {
    fn link(&self) -> &Link {
        self.link.as_ref().expect("it is there until the drop")
    }

    pub fn client(&self) -> &Client {
        &self.link().client
    }

    /// A stop closes the connection, by which the work fails.
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        let (link, mut work) = (self.link(), pin!(work));
        link.runtime.block_on(async {
            tokio::select! {
                biased;
                done = &mut work => return done,
                () = Stop::due() => link.driver.abort(),
            }
            work.await
        })
    }

    pub fn run(&self, sql: &str) -> Result<(), Error> {
        self.wait(self.client().batch_execute(sql))
    }

    pub fn prepare(&self, sql: &str) -> Result<Statement, Error> {
        let mut statements = self.link().statements.borrow_mut();
        if let Some(statement) = statements.get(sql) {
            return Ok(statement.clone());
        }
        if statements.len() == MOST_STATEMENTS {
            statements.clear();
        }
        let statement = self.wait(self.client().prepare(sql))?;
        Ok(statements.entry(sql.into()).or_insert(statement).clone())
    }

    /// For a statement over arrays of so many rows. The plan that the server keeps for one takes them to be few.
    pub fn prepare_for(&self, rows: usize, sql: &str) -> Result<Statement, Error> {
        if rows <= FEW_ROWS { self.prepare(sql) } else { self.wait(self.client().prepare(sql)) }
    }

    pub fn query(&self, sql: &str, parameters: &[Parameter]) -> Result<Vec<Row>, Error> {
        self.wait(self.client().query(&self.prepare(sql)?, parameters))
    }

    pub fn row(&self, sql: &str, parameters: &[Parameter]) -> Result<Row, Error> {
        self.wait(self.client().query_one(&self.prepare(sql)?, parameters))
    }

    /// Gives how many rows it has changed.
    pub fn execute(&self, sql: &str, parameters: &[Parameter]) -> Result<u64, Error> {
        self.wait(self.client().execute(&self.prepare(sql)?, parameters))
    }

    /// Without a commit, the drop rolls it back.
    pub fn begin(&self) -> Result<(), Error> {
        self.undo_with("ROLLBACK");
        // A deferred constraint would refuse the commit, and not the row.
        self.run("BEGIN; SET CONSTRAINTS ALL IMMEDIATE")
    }

    pub fn commit(&self) -> Result<(), Error> {
        self.run("COMMIT").map(|()| self.undo.set(None))
    }

    /// Waits until no other transaction has the lock with this name, and has it until this one ends.
    pub fn lock(&self, name: &str) -> Result<(), Error> {
        self.execute("SELECT pg_advisory_xact_lock($1)", &[&lock_key(name)]).map(drop)
    }

    pub fn undo_with(&self, sql: &'static str) {
        self.undo.set(Some(sql));
    }

    /// A spent session is closed, and not used again.
    pub fn set_spent(&self, is_spent: bool) {
        self.is_spent.set(is_spent);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if !self.is_spent.get() && self.undo.get().is_none_or(|sql| self.run(sql).is_ok()) {
            let mut idle = self.pool.idle.lock();
            let has_room = idle.len() < MOST_IDLE;
            idle.extend(self.link.take_if(|_| has_room));
        }
    }
}

/// The same in every version and on every machine.
pub fn lock_key(name: &str) -> i64 {
    Sha256::digest(format!("flowloom {name}")).iter().take(8).fold(0, |key, byte| key << 8 | i64::from(*byte))
}

/// A value of any type, in PostgreSQL's binary form.
#[derive(Debug)]
pub struct Binary<T>(pub T);

impl ToSql for Binary<Vec<u8>> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Cause> {
        out.extend_from_slice(&self.0);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Binary<&'a [u8]> {
    fn from_sql(_: &Type, bytes: &'a [u8]) -> Result<Self, Cause> {
        Ok(Self(bytes))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

/// The values of a statement that is being put together.
#[derive(Default)]
pub struct Parameters(Vec<Box<dyn ToSql + Sync>>);

impl Parameters {
    /// Gives the SQL that stands for the value, which is of this type.
    pub fn bind(&mut self, value: impl ToSql + Sync + 'static, ty: &str) -> String {
        self.0.push(Box::new(value));
        format!("${}::{ty}", self.0.len())
    }

    /// Takes back what `build` has bound, if it gives nothing.
    pub fn attempt<T>(&mut self, build: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let before = self.0.len();
        let built = build(self);
        self.0.truncate(if built.is_some() { usize::MAX } else { before });
        built
    }

    pub fn list(&self) -> Vec<Parameter<'_>> {
        self.0.iter().map(|value| &**value).collect()
    }
}
