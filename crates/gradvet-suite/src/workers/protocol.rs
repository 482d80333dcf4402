//! What a run and its workers say to each other: one JSON message a line.

use crate::checks::{Attempt, Round};
use crate::fuzz::{Batch, Counts};
use crate::{Case, Decompositions, Fault, LibraryInfo, Outcome, Test};
use gradvet_check::{Array, Transform};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::io::{self, Write};

/// Starts a message, and so tells it from what a library prints on the same stream.
const MARK: &[u8] = b"\x1egradvet ";

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Answered by [`Reply::Tests`].
    Tests,
    /// Answered by [`Reply::Done`]. With `journal`, every step is announced before it is taken.
    Run { work: Work, journal: bool },
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Work {
    Test(Test, Round),
    Replay(Box<Case>),
    Programs(Batch),
}

/// The result of some work.
#[derive(Serialize, Deserialize)]
pub(super) struct Finished {
    pub outcome: Outcome,
    pub decompositions: Decompositions,
    pub programs: Counts,
}

impl From<Outcome> for Finished {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            decompositions: Decompositions::default(),
            programs: Counts::new(),
        }
    }
}

impl Work {
    pub fn test(&self) -> &Test {
        match self {
            Self::Test(test, _) => test,
            Self::Replay(case) => &case.test,
            Self::Programs(batch) => &batch.test,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    /// The library is loaded.
    Ready(LibraryInfo),
    /// The library cannot be loaded, or the request cannot be met.
    Refused(String),
    /// Every test that the library has, and its decompositions.
    Tests(Vec<Test>, Decompositions),
    /// Calls are still returning.
    Alive,
    /// Journal: the calls that follow are of this implementation, with these arguments.
    Attempt(Box<Attempt>),
    /// Journal: this call is about to be made.
    Call(Vec<Transform>, Vec<Array>),
    /// Journal: a fault that must outlive the worker.
    Found(Box<Fault>),
    /// The result of the work.
    Done(Box<Finished>),
}

/// Writes `message` in one piece, on a line of its own.
pub(super) fn send(to: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = [b"\n", MARK].concat();
    serde_json::to_writer(&mut line, message)?;
    line.push(b'\n');
    to.write_all(&line)?;
    to.flush()
}

/// The message on `line`, or `None` if the line is not one.
pub(super) fn receive<T: DeserializeOwned>(line: &[u8]) -> Option<serde_json::Result<T>> {
    line.strip_prefix(MARK).map(serde_json::from_slice)
}
