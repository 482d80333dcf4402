//! The inside of a worker process.

use super::protocol::{self, Finished, Reply, Request, Work};
use crate::checks::{Attempt, Watch};
use crate::{Error, Fault, Suite};
use gradvet_catalog::{ProgramGenerator, Validator};
use gradvet_check::{Array, Transform};
use std::cell::{Cell, LazyCell};
use std::io::{self, BufRead};
use std::ops::Deref;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{process, thread};

/// How often a busy worker shows that its calls still return.
const HEARTBEAT: Duration = Duration::from_millis(100);

/// Makes this process a worker for [`Workers`](crate::Workers), on standard input and output.
/// `suite` is the suite to run, or why its library could not be loaded.
///
/// The process ends as soon as its input closes, even in a call that hangs, so a run that is
/// killed leaves no worker behind.
pub fn serve(suite: Result<Suite<'_>, String>) {
    let suite = match suite {
        Ok(suite) => suite,
        Err(cause) => return reply(&Reply::Refused(cause)),
    };
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        let lines = io::stdin().lock().split(b'\n').map_while(Result::ok);
        for request in lines.filter_map(|line| protocol::receive::<Request>(&line)) {
            if sender.send(request).is_err() {
                break;
            }
        }
        process::exit(0);
    });
    reply(&Reply::Ready(suite.library_info()));
    let validator = Validator::new(suite.catalog, suite.reference);
    let generator = LazyCell::new(|| ProgramGenerator::new(validator, suite.library));
    for request in requests {
        let request = request.map_err(Error::invalid);
        let answer = request.and_then(|request| answer(&suite, &generator, request));
        reply(&answer.unwrap_or_else(|cause| Reply::Refused(cause.to_string())));
    }
}

fn answer<'a>(
    suite: &Suite<'_>,
    generator: &impl Deref<Target = ProgramGenerator<'a>>,
    request: Request,
) -> Result<Reply, Error> {
    let Request::Run { work, journal } = request else {
        return Ok(Reply::Tests(suite.tests(), suite.decompositions()));
    };
    let watch = Reporter {
        journal,
        last_heard: Cell::new(Instant::now()),
    };
    let finished = match work {
        Work::Test(test, round) => {
            let (outcome, decompositions) = suite.run_watched(&test, round, &watch)?;
            Finished {
                decompositions,
                ..outcome.into()
            }
        }
        Work::Replay(case) => suite.replay_watched(&case, &watch)?.into(),
        Work::Programs(batch) => {
            let (outcome, programs) = batch.run(suite, generator, &watch)?;
            Finished {
                programs,
                ..outcome.into()
            }
        }
    };
    Ok(Reply::Done(Box::new(finished)))
}

fn reply(message: &Reply) {
    if protocol::send(&mut io::stdout().lock(), message).is_err() {
        process::exit(0);
    }
}

/// Tells the run what this worker is doing.
struct Reporter {
    journal: bool,
    last_heard: Cell<Instant>,
}

impl Reporter {
    fn step(&self, entry: impl FnOnce() -> Reply) {
        if self.journal {
            reply(&entry());
        } else if self.last_heard.get().elapsed() > HEARTBEAT {
            reply(&Reply::Alive);
            self.last_heard.set(Instant::now());
        }
    }
}

impl Watch for Reporter {
    fn attempt(&self, attempt: &Attempt) {
        self.step(|| Reply::Attempt(Box::new(attempt.clone())));
    }

    fn call(&self, transforms: &[Transform], inputs: &[Array]) {
        self.step(|| Reply::Call(transforms.to_vec(), inputs.to_vec()));
    }

    fn found(&self, fault: &Fault) {
        self.step(|| Reply::Found(Box::new(fault.clone())));
    }
}
