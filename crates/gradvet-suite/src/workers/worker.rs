//! A worker that outlives its processes: a death becomes an `error` result with its case.
//!
//! Announcing every call would cost more than most calls do. So a worker normally says nothing
//! until it is done, and after a death the same work is run again with a journal, whose last
//! entry is the fatal call.

use super::process::{Death, Process, Silence};
use super::protocol::{Finished, Reply, Request, Work};
use super::{Halt, Workers};
use crate::checks::Attempt;
use crate::fuzz::Batch;
use crate::{Decompositions, Error, Fault, LibraryInfo, Outcome, Test};
use gradvet_check::{Array, Finding, Input, Transform, Verdict};

/// A process may be killed from outside while it starts, so starting is tried this often.
const STARTS: usize = 3;

pub(super) struct Worker<'a> {
    workers: &'a Workers<'a>,
    process: Option<Process>,
    /// The operator that last killed a process. Its next tests keep a journal from the start.
    suspect: Option<String>,
}

/// What a process announced before it died.
#[derive(Default)]
struct Journal {
    attempt: Option<Box<Attempt>>,
    call: Option<(Vec<Transform>, Vec<Array>)>,
    found: Vec<Fault>,
}

enum Ending {
    Done(Box<Finished>),
    Died(Death),
}

impl<'a> Worker<'a> {
    pub fn new(workers: &'a Workers<'a>) -> Self {
        Self {
            workers,
            process: None,
            suspect: None,
        }
    }

    /// Starts a fresh process, and says which library it has loaded.
    pub fn start(&mut self, halt: &Halt<'_>) -> Result<LibraryInfo, Error> {
        let mut started = Process::start(self.workers, halt);
        for _ in 1..STARTS {
            if let Err(Error::Worker(_)) = started {
                started = Process::start(self.workers, halt);
            }
        }
        let (process, library) = started?;
        self.process = Some(process);
        Ok(library)
    }

    /// Every test that the library has, and its decompositions.
    pub fn tests(&mut self, halt: &Halt<'_>) -> Result<(Vec<Test>, Decompositions), Error> {
        let process = self.process(halt)?;
        process.send(&Request::Tests);
        let cause = match process.receive(halt) {
            Ok(Reply::Tests(tests, decompositions)) => return Ok((tests, decompositions)),
            Err(Silence::Halted) => return Err(Error::Interrupted),
            Err(Silence::Died(Death { how, last_words })) => {
                [vec![how], last_words].concat().join("\n")
            }
            Ok(_) => "answered out of turn".to_owned(),
        };
        Err(Error::Worker(format!(
            "asked for the library's operators, a worker process {cause}"
        )))
    }

    /// Lets go of a process that has grown large, before the limit blames an operator for it.
    pub fn refresh(&mut self) {
        self.process.take_if(|process| process.is_worn());
    }

    pub fn run(&mut self, work: &Work, halt: &Halt<'_>) -> Result<Finished, Error> {
        let test = work.test();
        let mut first_death = None;
        if self.suspect.as_ref() != Some(&test.op) && !matches!(work, Work::Replay(_)) {
            match self.try_once(work, None, halt)? {
                Ending::Done(finished) => return Ok(*finished),
                Ending::Died(death) => first_death = Some(death),
            }
            self.suspect = Some(test.op.clone());
        }
        let mut journal = Journal::default();
        match self.try_once(work, Some(&mut journal), halt)? {
            Ending::Died(death) => Ok(journal.into_outcome(test, death).into()),
            Ending::Done(mut finished) => {
                if let Some(mut death) = first_death {
                    death.how += ", though not when the test was run again";
                    journal.call = None;
                    finished.outcome.absorb(journal.into_outcome(test, death));
                }
                Ok(*finished)
            }
        }
    }

    /// Runs a batch of programs. One that writes out of bounds may kill the process much later, so
    /// after a death each runs alone in a fresh process, and only one that kills that is blamed.
    pub fn run_programs(&mut self, batch: &Batch, halt: &Halt<'_>) -> Result<Vec<Finished>, Error> {
        let death = match self.try_once(&Work::Programs(batch.clone()), None, halt)? {
            Ending::Done(finished) => return Ok(vec![*finished]),
            Ending::Died(death) => death,
        };
        let (mut all, mut is_explained) = (Vec::new(), false);
        for number in batch.numbers.clone() {
            let (mut one, mut journal) = (batch.clone(), Journal::default());
            (one.numbers, self.process) = (number..number + 1, None);
            all.push(
                match self.try_once(&Work::Programs(one), Some(&mut journal), halt)? {
                    Ending::Done(finished) => *finished,
                    Ending::Died(death) => {
                        is_explained = true;
                        journal.into_outcome(&batch.test, death).into()
                    }
                },
            );
        }
        if !is_explained {
            let mut outcome = Outcome::new(batch.test.clone(), Verdict::Error);
            outcome.note(format!(
                "A process {}, but no program of its last batch does that alone. \
                 An earlier one may have damaged its memory.",
                death.how
            ));
            all.push(outcome.into());
        }
        Ok(all)
    }

    fn process(&mut self, halt: &Halt<'_>) -> Result<&mut Process, Error> {
        if self.process.is_none() {
            self.start(halt)?;
        }
        Ok(self.process.as_mut().expect("just started"))
    }

    fn try_once(
        &mut self,
        work: &Work,
        mut journal: Option<&mut Journal>,
        halt: &Halt<'_>,
    ) -> Result<Ending, Error> {
        let process = self.process(halt)?;
        process.send(&Request::Run {
            work: work.clone(),
            journal: journal.is_some(),
        });
        let silence = loop {
            match process.receive(halt) {
                Ok(Reply::Done(finished)) => return Ok(Ending::Done(finished)),
                Ok(Reply::Refused(cause)) => return Err(Error::Invalid(cause)),
                Ok(entry) => {
                    if let Some(journal) = &mut journal {
                        journal.record(entry);
                    }
                }
                Err(silence) => break silence,
            }
        };
        self.process = None;
        match silence {
            Silence::Died(death) => Ok(Ending::Died(death)),
            Silence::Halted => Err(Error::Interrupted),
        }
    }
}

impl Journal {
    fn record(&mut self, entry: Reply) {
        match entry {
            Reply::Attempt(attempt) => (self.attempt, self.call) = (Some(attempt), None),
            Reply::Call(transforms, inputs) => self.call = Some((transforms, inputs)),
            Reply::Found(fault) => self.found.push(*fault),
            _ => {}
        }
    }

    fn into_outcome(self, test: &Test, death: Death) -> Outcome {
        let message = format!("The process {}.", death.how);
        let mut outcome = Outcome::new(test.clone(), Verdict::Error);
        self.found.into_iter().for_each(|fault| outcome.add(fault));
        let Some(attempt) = self.attempt else {
            outcome.notes = [vec![message], death.last_words].concat();
            return outcome;
        };
        let mut finding = Finding::new(test.check, Verdict::Error, message);
        if let Some((transforms, arrays)) = self.call {
            finding.transforms = transforms;
            finding.inputs = named(arrays, &attempt.sample.inputs());
        }
        let printed = death.last_words.iter();
        finding.advice = printed.map(|line| format!("It printed: {line}")).collect();
        outcome.add(attempt.fault(finding));
        outcome
    }
}

/// A call's arrays under the sample's names. What follows those are cotangents and tangents.
fn named(arrays: Vec<Array>, own: &[Input]) -> Vec<Input> {
    let input = |(index, array)| match own.get(index) {
        Some::<&Input>(own) => {
            let mut input = own.clone();
            input.array = array;
            input
        }
        None => Input::new(format!("(co)tangent {}", index - own.len()), array),
    };
    arrays.into_iter().enumerate().map(input).collect()
}
