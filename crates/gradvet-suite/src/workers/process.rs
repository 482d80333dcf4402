//! One worker process, seen from outside: its messages, and the ways in which it can die.

use super::patience::Patience;
use super::protocol::{self, Reply, Request};
use super::{Halt, Workers};
use crate::file::MEBIBYTE;
use crate::{Error, LibraryInfo};
use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdin, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

/// How often a silent worker's memory, and the wish to stop, are looked at.
const TICK: Duration = Duration::from_millis(20);

/// Loading a library is slow on a cold disk, whatever the timeout of its calls.
const LEAST_TIME_TO_START: Duration = Duration::from_secs(300);

/// How long the output of a dead worker is waited for.
const LAST_WORDS_WAIT: Duration = Duration::from_millis(200);
const LAST_WORDS_LINES: usize = 8;
const LAST_WORDS_WIDTH: usize = 300;

/// A library that prints without ever ending a line must not fill the run's memory.
const LONGEST_LINE: u64 = 256 * MEBIBYTE as u64;

/// The processes are the parallelism: threads within them would only compete.
const THREAD_COUNTS: &[&str] = &[
    "RAYON_NUM_THREADS",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
];

enum Line {
    Reply(serde_json::Result<Reply>),
    Printed(String),
}

/// Why a worker gave no reply.
pub(super) enum Silence {
    Died(Death),
    Halted,
}

/// How a worker ended.
pub(super) struct Death {
    /// A phrase that follows "The process", such as "crashed with SIGSEGV".
    pub how: String,
    /// The last lines that it printed.
    pub last_words: Vec<String>,
}

/// A running worker. Dropping it kills it.
pub(super) struct Process {
    child: Child,
    input: ChildStdin,
    lines: Receiver<Line>,
    printed: VecDeque<String>,
    patience: Patience,
    memory_limit: u64,
    memory_at_start: u64,
    last_weighed: Instant,
}

impl Process {
    /// Starts a worker, and waits until it has loaded its library.
    pub fn start(workers: &Workers<'_>, halt: &Halt<'_>) -> Result<(Self, LibraryInfo), Error> {
        let mut process = Self::spawn(workers)?;
        let library = match process.receive(halt) {
            Ok(Reply::Ready(library)) => library,
            Ok(Reply::Refused(cause)) => return Err(Error::Invalid(cause)),
            Ok(_) => return Err(Error::Worker("a worker answered out of turn".to_owned())),
            Err(Silence::Halted) => return Err(Error::Interrupted),
            Err(Silence::Died(Death { how, last_words })) => {
                let heading = format!("a worker process {how} while it loaded the library");
                return Err(Error::Worker(
                    [vec![heading], last_words].concat().join("\n"),
                ));
            }
        };
        process.patience = Patience::new(workers.timeout);
        process.memory_at_start = process.memory();
        process.memory_limit = workers.memory_limit;
        Ok((process, library))
    }

    fn spawn(workers: &Workers<'_>) -> Result<Self, Error> {
        let mut command = (workers.command)();
        for name in THREAD_COUNTS {
            if env::var_os(name).is_none() {
                command.env(name, "1");
            }
        }
        // Ctrl-C then reaches the run alone, and is never taken for a crash of the library.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        command.stdin(Stdio::piped());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(|cause| {
            let program = command.get_program().display();
            Error::Worker(format!("cannot start the worker `{program}`: {cause}"))
        })?;
        let (sender, lines) = mpsc::sync_channel(64);
        forward(child.stdout.take().expect("piped"), sender.clone());
        forward(child.stderr.take().expect("piped"), sender);
        Ok(Self {
            input: child.stdin.take().expect("piped"),
            child,
            lines,
            printed: VecDeque::new(),
            patience: Patience::new(workers.timeout.max(LEAST_TIME_TO_START)),
            memory_limit: u64::MAX,
            memory_at_start: 0,
            last_weighed: Instant::now(),
        })
    }

    pub fn send(&mut self, request: &Request) {
        self.printed.clear();
        self.patience.renew();
        // A worker that cannot be written to is dead, which `receive` finds and describes.
        let _ = protocol::send(&mut self.input, request);
    }

    /// The next reply. A worker that hangs or outgrows its memory meanwhile is killed.
    pub fn receive(&mut self, halt: &Halt<'_>) -> Result<Reply, Silence> {
        let waiting_since = Instant::now();
        let how = loop {
            let line = self.lines.recv_timeout(TICK);
            if halt.is_due() {
                return Err(Silence::Halted);
            }
            if self.has_outgrown_its_memory() {
                let limit = self.memory_limit / MEBIBYTE as u64;
                break format!("took more than {limit} MiB of memory, and was stopped");
            }
            match line {
                Ok(Line::Reply(Ok(reply))) => {
                    self.patience.count(waiting_since.elapsed());
                    return Ok(reply);
                }
                Ok(Line::Reply(Err(_))) => break self.end_or("garbled its answer"),
                Ok(Line::Printed(text)) => self.remember(text),
                Err(RecvTimeoutError::Disconnected) => break self.end_or("closed its output"),
                Err(RecvTimeoutError::Timeout) => {
                    // A child of the worker may hold the pipes open after it is gone.
                    if let Ok(Some(status)) = self.child.try_wait() {
                        break ending(status);
                    }
                }
            }
            if let Some(how) = self.patience.lost(waiting_since.elapsed()) {
                break how;
            }
        };
        let last_words = self.last_words();
        Err(Silence::Died(Death { how, last_words }))
    }

    /// Whether caches and leaks have used half the limit, so that a fresh worker should take over.
    pub fn is_worn(&self) -> bool {
        self.growth() > self.memory_limit / 2
    }

    fn has_outgrown_its_memory(&mut self) -> bool {
        if self.last_weighed.elapsed() < TICK {
            return false;
        }
        self.last_weighed = Instant::now();
        self.growth() > self.memory_limit
    }

    fn growth(&self) -> u64 {
        self.memory().saturating_sub(self.memory_at_start)
    }

    /// Resident bytes; 0 where there is no `/proc`.
    fn memory(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()));
        let status = status.unwrap_or_default();
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
        let kibibytes = resident.and_then(|it| it.split_whitespace().next()?.parse().ok());
        kibibytes.unwrap_or(0u64) * 1024
    }

    /// How the process ended, or `otherwise` if it does not.
    fn end_or(&mut self, otherwise: &str) -> String {
        let since = Instant::now();
        while since.elapsed() < self.patience.timeout() {
            if let Ok(Some(status)) = self.child.try_wait() {
                return ending(status);
            }
            thread::sleep(TICK / 10);
        }
        otherwise.to_owned()
    }

    fn remember(&mut self, text: String) {
        if self.printed.len() == LAST_WORDS_LINES {
            self.printed.pop_front();
        }
        self.printed.push_back(text);
    }

    fn last_words(&mut self) -> Vec<String> {
        self.kill();
        let since = Instant::now();
        while let Some(left) = LAST_WORDS_WAIT.checked_sub(since.elapsed())
            && let Ok(line) = self.lines.recv_timeout(left)
        {
            if let Line::Printed(text) = line {
                self.remember(text);
            }
        }
        self.printed.drain(..).collect()
    }

    fn kill(&mut self) {
        // Both fail only if the process is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Passes the lines of `stream` on, from a thread of its own.
fn forward(stream: impl Read + Send + 'static, lines: SyncSender<Line>) {
    thread::spawn(move || {
        let (mut stream, mut bytes) = (BufReader::new(stream), Vec::new());
        while let Ok(1..) = (&mut stream)
            .take(LONGEST_LINE)
            .read_until(b'\n', &mut bytes)
        {
            let line = protocol::receive(&bytes).map(Line::Reply).or_else(|| {
                let start = bytes.get(..LAST_WORDS_WIDTH).unwrap_or(&bytes);
                let text = String::from_utf8_lossy(start).trim_end().to_owned();
                (!text.is_empty()).then_some(Line::Printed(text))
            });
            if line.is_some_and(|line| lines.send(line).is_err()) {
                break;
            }
            bytes.clear();
        }
    });
}

fn ending(status: ExitStatus) -> String {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return match signal {
            libc::SIGSEGV => "crashed with SIGSEGV (a segmentation fault)".to_owned(),
            libc::SIGBUS => "crashed with SIGBUS (a bus error)".to_owned(),
            libc::SIGILL => "crashed with SIGILL (an illegal instruction)".to_owned(),
            libc::SIGFPE => "crashed with SIGFPE (an arithmetic fault)".to_owned(),
            libc::SIGABRT => "aborted with SIGABRT".to_owned(),
            libc::SIGKILL => "was killed with SIGKILL".to_owned(),
            _ => format!("was ended by signal {signal}"),
        };
    }
    format!("ended with {status}")
}
