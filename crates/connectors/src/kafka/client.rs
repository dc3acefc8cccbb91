//! What all of the library's clients share: their complaints, and putting those in words.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientConfig, ClientContext};

use crate::web::CONNECT_TIMEOUT;
use crate::{Attempt, Trouble};

/// A question is asked briefly at first, since a refused connection is heard of only between tries.
const FIRST_TRY: Duration = Duration::from_millis(250);
const LONGEST_CLOSE: Duration = Duration::from_secs(2);

/// The library tells why a connection failed apart from the call that fails for it.
#[derive(Default)]
pub struct Complaints {
    latest: Mutex<Option<Trouble>>,
    pub all_are_down: AtomicBool,
    /// Why a message could not be written.
    pub undelivered: Mutex<Option<KafkaError>>,
}

impl Complaints {
    fn note(&self, code: Option<Code>, reason: &str) {
        let latest = &mut *self.latest.lock();
        if !matches!(latest, Some(Trouble::Lasting(_))) {
            *latest = Some(complaint(code, reason));
        }
    }
}

impl ClientContext for Complaints {
    /// A connection that the broker closes is only logged.
    fn log(&self, _: RDKafkaLogLevel, facility: &str, line: &str) {
        if facility == "FAIL" {
            self.note(None, line.split_once("]: ").map_or(line, |(_thread, reason)| reason));
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        match error.rdkafka_error_code() {
            Some(Code::AllBrokersDown) => self.all_are_down.store(true, Ordering::Relaxed),
            Some(Code::PartitionEOF) => {}
            code => self.note(code, reason),
        }
    }
}

impl ConsumerContext for Complaints {}

impl ProducerContext for Complaints {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            self.undelivered.lock().get_or_insert_with(|| error.clone());
        }
    }
}

fn complaint(code: Option<Code>, reason: &str) -> Trouble {
    let has = |words: &[&str]| words.iter().any(|word| reason.contains(word));
    // It starts with the broker's address, and ends with the connection's state.
    let gist = reason.split_once(": ").map_or(reason, |(_, gist)| gist).split(" (after ").next().unwrap_or_default();
    match code {
        _ if has(&["certificate verify failed"]) => Trouble::lasting(
            "the broker's certificate is not trusted, or is for another name; name its authority with ca=FILE",
        ),
        _ if has(&["certificate required", "bad certificate"]) => {
            Trouble::lasting("the broker wants a certificate that it trusts; name one with cert=FILE and key=FILE")
        }
        _ if has(&["Connection refused"]) => Trouble::passing("the connection was refused"),
        Some(Code::Resolve) => Trouble::passing(format!("a broker's name is not known: {gist}")),
        Some(Code::Authentication) if !has(&["transport failure", "Disconnected", "imed out"]) => {
            Trouble::lasting(format!("the broker refused the user, the password or the sasl.mechanism: {gist}"))
        }
        _ if has(&["Disconnected", "SSL handshake failed", "Invalid response size"]) => Trouble::passing(
            "the broker closed the connection; check whether it needs TLS (kafkas://) or a user and a password",
        ),
        _ => Trouble::passing(gist),
    }
}

impl From<KafkaError> for Trouble {
    fn from(error: KafkaError) -> Self {
        let code = match &error {
            KafkaError::Transaction(error) => Some(error.code()),
            KafkaError::AdminOp(code) => Some(*code),
            other => other.rdkafka_error_code(),
        };
        let Some(code) = code else { return Self::lasting(error) };
        match code {
            Code::TopicAuthorizationFailed => Self::lasting("the broker does not allow this user to use the topic"),
            Code::GroupAuthorizationFailed => Self::lasting(
                "the broker does not allow this user to use the consumer group; allow those that start with flowloom-",
            ),
            Code::TransactionalIdAuthorizationFailed => Self::lasting(
                "the broker does not allow this user transactions; allow the ids that start with flowloom-",
            ),
            Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => Self::lasting(
                "the broker takes only smaller messages; give its limit as message.max.bytes in the connection",
            ),
            Code::ClusterAuthorizationFailed
            | Code::InconsistentGroupProtocol
            | Code::InvalidPartitions
            | Code::InvalidRecord
            | Code::InvalidReplicationFactor
            | Code::InvalidSessionTimeout
            | Code::InvalidTopic
            | Code::InvalidTransactionTimeout
            | Code::PolicyViolation
            | Code::UnsupportedFeature
            | Code::UnsupportedVersion => Self::lasting(format!("the broker refused: {code}")),
            Code::BadCompression | Code::BadMessage | Code::NotImplemented => {
                Self::lasting(format!("its messages can't be unpacked: {code}"))
            }
            Code::OperationTimedOut | Code::MessageTimedOut | Code::BrokerTransportFailure | Code::AllBrokersDown => {
                Self::passing("no reply came in time")
            }
            _ => Self::passing(format!("the broker can't answer now: {code}")),
        }
    }
}

pub fn create<Context: ClientContext + Default, Client: FromClientConfigAndContext<Context>>(
    config: &ClientConfig,
) -> Attempt<Client> {
    config.create_with_context(Context::default()).map_err(|error| match error {
        // The library's own words would quote the value.
        KafkaError::ClientConfig(_, _, name, _) => Trouble::lasting(format!("its option {name} can't be used")),
        other => Trouble::lasting(other),
    })
}

/// A consumer that commits only what it is told to, and sees only what has been committed.
pub fn consumer_config(client: &ClientConfig, group: &str) -> ClientConfig {
    let mut config = client.clone();
    config.set("group.id", group).set("isolation.level", "read_committed");
    config.set("enable.auto.commit", "false").set("enable.auto.offset.store", "false");
    config
}

/// For calls of the library that may never return. One that is given up on keeps its thread.
pub fn within<T: Send + 'static>(longest: Duration, call: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (answer, answered) = mpsc::channel();
    std::thread::Builder::new().spawn(move || _ = answer.send(call())).ok()?;
    answered.recv_timeout(longest).ok()
}

/// Closing says goodbye to the brokers, which must not hold up a stop when they are gone.
pub fn briefly(close: impl FnOnce() + Send + 'static) {
    within(LONGEST_CLOSE, close);
}

/// The library's own way of closing looks only ten times a second.
pub fn close<Context: ConsumerContext>(consumer: &BaseConsumer<Context>) {
    if consumer.close_queue().is_ok() {
        while !consumer.closed() {
            consumer.poll(Duration::from_millis(1));
        }
    }
}

/// Asks the brokers questions. It reads no messages.
pub struct Asker(BaseConsumer<Complaints>);

impl Asker {
    pub fn new(config: &ClientConfig) -> Attempt<Self> {
        create(config.clone().set_log_level(RDKafkaLogLevel::Info)).map(Self)
    }

    pub fn ask<T>(&self, ask: impl Fn(&BaseConsumer<Complaints>, Duration) -> KafkaResult<T>) -> Attempt<T> {
        let (complaints, started, mut timeout) = (self.0.context(), Instant::now(), FIRST_TRY);
        let are_down = || {
            // Without time to wait, it would stop at the first logged line.
            while self.0.poll(Duration::from_millis(1)).is_some() {}
            complaints.all_are_down.swap(false, Ordering::Relaxed)
        };
        are_down();
        loop {
            let trouble = match ask(&self.0, timeout).map_err(Trouble::from) {
                Err(Trouble::Passing(error)) => Trouble::Passing(error),
                answered => {
                    complaints.latest.lock().take();
                    return answered;
                }
            };
            let gives_up = are_down() || started.elapsed() >= CONNECT_TIMEOUT;
            match complaints.latest.lock().clone().unwrap_or(trouble) {
                Trouble::Passing(_) if !gives_up => {}
                trouble => return Err(trouble),
            }
            std::thread::sleep(timeout / 10);
            timeout = (timeout * 2).min(CONNECT_TIMEOUT / 2);
        }
    }
}

impl Drop for Asker {
    fn drop(&mut self) {
        close(&self.0);
    }
}
