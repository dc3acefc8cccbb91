//! PostgreSQL's errors in plain words. Those about a connection quote none of its parts.

use std::error::Error as _;
use std::io::{self, ErrorKind};

use rustls::CertificateError;
use tokio_postgres::Error;
use tokio_postgres::error::DbError;

use crate::Trouble;

pub fn reason(error: &DbError) -> String {
    let text = match error.detail().filter(|detail| !detail.starts_with("Failing row")) {
        Some(detail) => format!("{}. {}", error.message(), detail.trim_end_matches('.')),
        None => error.message().into(),
    };
    flowloom_model::conceal(&text).into()
}

/// The error, if other rows may go where this one didn't: it is about a value, a constraint, a trigger or a policy.
pub fn about_a_row(error: &Error) -> Option<&DbError> {
    error.as_db_error().filter(|error| match error.code().code() {
        "42501" => error.routine() == Some("ExecWithCheckOptions"),
        code => code == "54000" || ["21", "22", "23", "27", "44", "P0"].iter().any(|class| code.starts_with(class)),
    })
}

fn of_server(error: &DbError) -> Trouble {
    match error.code().code() {
        "28P01" => Trouble::lasting("the server refused the user or the password"),
        "28000" if error.message().contains("pg_hba.conf") => {
            Trouble::lasting("the server's pg_hba.conf does not let this user in from here with this sslmode")
        }
        "28000" => Trouble::lasting("the server does not know the user, or does not let it in this way"),
        "3D000" => Trouble::lasting("the server has no such database"),
        "53300" => Trouble::passing("the server has too many connections"),
        "55P03" => Trouble::passing("another transaction has held a lock for too long"),
        "40001" | "40P01" | "57P01" | "57P02" | "57P03" | "57P05" | "25P03" => Trouble::passing(error.message()),
        code if code.starts_with("08") && code != "08P01" => Trouble::passing(error.message()),
        _ => Trouble::lasting(reason(error)),
    }
}

fn of_tls(error: &rustls::Error) -> Trouble {
    Trouble::lasting(match error {
        rustls::Error::InvalidCertificate(cause) => match cause {
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
                "the server's certificate is for another name".into()
            }
            CertificateError::Expired | CertificateError::ExpiredContext { .. } => {
                "the server's certificate has expired".into()
            }
            _ => "no trusted certificate was found. Name the file of the server's authority in sslrootcert".into(),
        },
        other => format!("TLS failed: {other}"),
    })
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        if let Some(error) = error.as_db_error() {
            return of_server(error);
        }
        let Some(cause) = error.source() else {
            return if error.is_closed() { Self::passing("the connection was lost") } else { Self::lasting(error) };
        };
        let Some(io) = cause.downcast_ref::<io::Error>() else {
            return Self::lasting(match cause.to_string().as_str() {
                "password missing" => "the server asks for a password, and the connection has none".into(),
                "server does not support TLS" => {
                    "the server offers no TLS. Turn that on, or add sslmode=disable to send everything unprotected"
                        .into()
                }
                cause => format!("{error}: {cause}"),
            });
        };
        match (io.get_ref().and_then(|inner| inner.downcast_ref()), io.kind()) {
            (Some(tls), _) => of_tls(tls),
            (_, ErrorKind::InvalidInput | ErrorKind::InvalidData) => Self::lasting(format!("{error}: {io}")),
            (_, ErrorKind::ConnectionRefused | ErrorKind::NotFound) => Self::passing("the connection was refused"),
            (_, ErrorKind::TimedOut) => Self::passing("no reply came in time"),
            _ if io.to_string().contains("lookup address") => Self::passing("the host's name is not known"),
            _ => Self::passing(format!("the connection failed: {io}")),
        }
    }
}
