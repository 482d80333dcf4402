//! Times one piece of work in one Rust library, for `bench/run`.
//!
//! `gradvet-bench LIBRARY WORK FOLDER` reads the inputs `0.npy`, `1.npy`, … from the folder, writes
//! the answers to `answers.npz` there, and prints the seconds of each run as JSON.

mod on_burn;
mod on_candle;
mod on_engine;

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

/// An array on the host. candle's serves, since it reads and writes NumPy's files.
type Host = candle_core::Tensor;
type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The operations in the work `chain`. Each link has four.
const CHAIN_LINKS: usize = 2500;
const LAYER_NORM_EPS: f64 = 1e-5;

struct Timed<T> {
    seconds: Vec<f64>,
    answers: Vec<T>,
}

/// Runs `work` for a while to warm up, then at least five times and for half a second.
fn time<T>(work: impl Fn() -> Result<Vec<T>>) -> Result<Timed<T>> {
    let mut seconds = Vec::new();
    for (runs, duration) in [(1, 0.1), (5, 0.5)] {
        seconds.clear();
        let start = Instant::now();
        while seconds.len() < runs || start.elapsed().as_secs_f64() < duration {
            let run = Instant::now();
            black_box(work()?);
            seconds.push(run.elapsed().as_secs_f64());
        }
    }
    let answers = work()?;
    Ok(Timed { seconds, answers })
}

impl<T> Timed<T> {
    fn on_host(self, convert: impl Fn(T) -> Result<Host>) -> Result<Timed<Host>> {
        Ok(Timed {
            seconds: self.seconds,
            answers: self
                .answers
                .into_iter()
                .map(convert)
                .collect::<Result<_>>()?,
        })
    }
}

fn unknown<T>(work: &str) -> Result<T> {
    Err(format!("this library has no work `{work}`").into())
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [library, work, folder] = &arguments[..] else {
        return Err("usage: gradvet-bench LIBRARY WORK FOLDER".into());
    };
    let folder = Path::new(folder);
    let inputs = (0..)
        .map(|at| folder.join(format!("{at}.npy")))
        .take_while(|path| path.exists())
        .map(Host::read_npy)
        .collect::<candle_core::Result<Vec<_>>>()?;
    let timed = match library.as_str() {
        "gradvet" => on_engine::run(work, &inputs),
        "candle" => on_candle::run(work, &inputs),
        "burn" => on_burn::run(work, &inputs),
        _ => Err(format!("there is no library `{library}`").into()),
    }?;
    let named = |(at, answer): (usize, Host)| (at.to_string(), answer);
    let answers: Vec<_> = timed.answers.into_iter().enumerate().map(named).collect();
    Host::write_npz(&answers, folder.join("answers.npz"))?;
    println!("{}", serde_json::to_string(&timed.seconds)?);
    Ok(())
}
