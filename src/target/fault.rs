//! The ways a statement fails, sorted by what can be done about it.

use crate::error::Error;

pub type Outcome<T> = Result<T, Fault>;

#[derive(Debug)]
pub enum Fault {
    /// The server would not take one of the statement's rows as it is.
    Refused {
        reason: String,
        /// The statement left nothing behind. Otherwise only a rollback removes its rows.
        undone: bool,
    },
    /// Another transaction was in the way. Roll back and try again.
    Contended(Error),
    /// The session is gone, and its last statement may or may not have run.
    Disconnected(Error),
    /// The server has no connection to spare.
    Crowded(Error),
    /// The account lacks a privilege.
    Denied(Error),
    Fatal(Error),
}

impl Fault {
    pub fn reworded(mut self, reword: impl Fn(&str) -> String) -> Self {
        let (Self::Refused { reason: text, .. }
        | Self::Contended(Error { message: text, .. })
        | Self::Disconnected(Error { message: text, .. })
        | Self::Crowded(Error { message: text, .. })
        | Self::Denied(Error { message: text, .. })
        | Self::Fatal(Error { message: text, .. })) = &mut self;
        *text = reword(text);
        self
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Refused { reason, .. } => Self::system(format!("the server refused: {reason}")),
            Fault::Contended(error)
            | Fault::Disconnected(error)
            | Fault::Crowded(error)
            | Fault::Denied(error)
            | Fault::Fatal(error) => error,
        }
    }
}
