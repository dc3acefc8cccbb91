use std::fmt::Display;

/// Why an operation stopped, in words for the user.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Message(String),
    /// The rules ask for paths, variables or hosts that the user has not allowed.
    #[error("this needs your permission to use {}", .0.join(", "))]
    Untrusted(Vec<String>),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(message: impl Display) -> Self {
        Self::Message(crate::conceal(&message.to_string()).into())
    }

    /// Puts the place or the action in front of the reason.
    pub fn within(self, context: impl Display) -> Self {
        match self {
            Self::Message(message) => Self::new(format!("{context}: {message}")),
            untrusted => untrusted,
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::new(error)
    }
}

/// Returns early with a formatted [`Error::Message`].
#[macro_export]
macro_rules! bail {
    ($($format:tt)*) => {
        return Err($crate::Error::new(format!($($format)*)))
    };
}
