//! The grammar of the command line.

use clap::{Args, Parser, ValueHint};
use clap_complete::Shell;
use gradvet_catalog::Settings;
use gradvet_check::{Check, DType};
use gradvet_suite::Shard;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

/// Catches silently wrong gradients in tensor libraries.
#[derive(Parser)]
#[command(
    name = "gradvet",
    version,
    after_help = "Exit codes: 0 ok, 1 unexpected findings, 2 a wrong call or set-up, 130 interrupted."
)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub command: Subcommand,
}

#[derive(clap::Subcommand)]
pub(crate) enum Subcommand {
    /// Run the operator catalog against a library, and list what is wrong
    Suite(Box<SuiteArguments>),
    /// Check random programs of several operators, and shrink those that fail
    Fuzz(Box<FuzzArguments>),
    /// List the catalog's operators, or what a library covers and why not the rest
    List {
        /// engine, candle, burn, torch, jax, mlx, or MODULE:NAME of a catalog in Python
        library: Option<String>,
        #[command(flatten)]
        target: Target,
    },
    /// Run a stored case again; exits 1 while the fault is still there
    Replay {
        /// A case file, or - for standard input
        #[arg(value_name = "CASE.json")]
        case: PathBuf,
        #[command(flatten)]
        limits: Limits,
    },
    /// Join the JSON reports of a run's shards
    Merge {
        /// The reports
        #[arg(required = true, value_name = "REPORT.json")]
        reports: Vec<PathBuf>,
        #[command(flatten)]
        outputs: Outputs,
    },
    /// Show what an upgrade broke and fixed; exits 1 if it broke anything
    Diff {
        /// The report from before
        #[arg(value_name = "OLD.json")]
        old: PathBuf,
        /// The report from after
        #[arg(value_name = "NEW.json")]
        new: PathBuf,
    },
    /// Print the completion script for a shell
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: Shell,
    },
    #[command(hide = true)]
    Worker {
        library: String,
        #[command(flatten)]
        target: Target,
    },
}

#[derive(Args)]
pub(crate) struct SuiteArguments {
    /// engine, candle, burn, torch, jax, mlx, or MODULE:NAME of a catalog in Python
    pub library: String,
    /// Run only this operator; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub op: Vec<String>,
    /// Run only this dtype, such as f32; may be repeated
    #[arg(long, value_delimiter = ',')]
    pub dtype: Vec<DType>,
    /// Run only this check, such as reverse; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub check: Vec<Check>,
    /// Explore harder; with a time such as 90s, 10m or 2h, keep on with new seeds until it is up
    #[arg(long, value_name = "TIME", num_args = 0..=1, value_parser = duration)]
    pub thorough: Option<Option<Duration>>,
    /// Run part I of N, counted from 1; `gradvet merge` joins the reports
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    #[command(flatten)]
    pub run: Run,
}

#[derive(Args)]
pub(crate) struct FuzzArguments {
    /// engine, candle, burn, torch, jax, mlx, or MODULE:NAME of a catalog in Python
    pub library: String,
    /// How long to run, such as 90s, 10m or 2h [default: 1m, unless --programs is given]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub time: Option<Duration>,
    /// End after this many programs
    #[arg(long, value_name = "N")]
    pub programs: Option<NonZeroU64>,
    /// Run only this check, such as reverse; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub check: Vec<Check>,
    #[command(flatten)]
    pub run: Run,
}

/// What `suite` and `fuzz` both take.
#[derive(Args)]
pub(crate) struct Run {
    /// The seed of every random choice
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// How many worker processes run at once [default: one for each core]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// A TOML file of known failures and skips
    #[arg(long, value_name = "FILE")]
    pub expect: Option<PathBuf>,
    #[command(flatten)]
    pub target: Target,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub outputs: Outputs,
}

#[derive(Args)]
pub(crate) struct Target {
    /// The library's own catalog, in place of gradvet's: for torch, opinfo or moduleinfo
    #[arg(long, value_name = "NAME")]
    catalog: Option<String>,
    /// The device, as the library names it, such as cuda [default: cpu]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// Run the check `compiled` with this compiler: aot_eager, inductor, jit or all
    #[arg(long, value_name = "NAME")]
    compiler: Option<String>,
}

impl Target {
    /// With `compiles`, all the library's compilers are run unless one is named.
    pub fn settings(&self, compiles: bool) -> Settings {
        let folded = |name: &Option<String>| name.as_ref().map(|it| it.trim().to_lowercase());
        let all = compiles.then(|| Settings::ALL_COMPILERS.to_owned());
        let mut settings = Settings::default();
        settings.catalog = folded(&self.catalog);
        settings.device = folded(&self.device).filter(|it| it != "cpu");
        settings.compiler = folded(&self.compiler).or(all);
        settings
    }
}

#[derive(Args)]
pub(crate) struct Limits {
    /// How long one call of the library may take before it counts as a hang [default: 60s; 300s with a compiler]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// By how many MiB a worker may grow before it is stopped, on Linux [default: 4096]
    #[arg(long, value_name = "MIB")]
    pub memory_limit: Option<NonZeroU64>,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct Outputs {
    /// Write the report as JSON; - is standard output
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Write the report as one self-contained web page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Add the run's failures to this expectation file, keeping what it holds
    #[arg(long, value_name = "FILE")]
    pub write_expect: Option<PathBuf>,
    /// The folder for case files
    #[arg(long, value_name = "FOLDER", default_value = "gradvet-cases", value_hint = ValueHint::DirPath)]
    pub cases: PathBuf,
}

/// A positive number of seconds, or of the unit that follows it.
fn duration(text: &str) -> Result<Duration, &'static str> {
    const EXPECTED: &str = "expected a positive time, such as 90s, 10m or 2h";
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let seconds = match unit {
        "ms" => 1e-3,
        "" | "s" | "sec" => 1.0,
        "m" | "min" => 60.0,
        "h" => 3600.0,
        _ => return Err(EXPECTED),
    };
    let number: f64 = number.trim().parse().map_err(|_| EXPECTED)?;
    let duration = Duration::try_from_secs_f64(number * seconds).ok();
    duration.filter(|it| !it.is_zero()).ok_or(EXPECTED)
}
