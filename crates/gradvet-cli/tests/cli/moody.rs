//! The engine, with a backward pass that takes its process down in another way for each operator.

use gradvet::Engine;
use gradvet_catalog::{Implementation, Library, Op, Sample, Variant};
use gradvet_check::{Array, CallError, Function, Outputs, Transform};
use std::fs::{self, File};
use std::time::Duration;
use std::{hint, process, thread};

struct Moody;

pub fn load() -> Result<Box<dyn Library>, String> {
    let no_core_files = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &no_core_files) };
    fs::write(format!("worker-{}", process::id()), "").unwrap();
    Ok(Box::new(Moody))
}

impl Library for Moody {
    fn name(&self) -> String {
        "moody".into()
    }

    fn version(&self) -> String {
        "1".into()
    }

    fn implementations(&self, op: &Op) -> Result<Vec<Implementation>, String> {
        Engine.implementations(op)
    }

    fn function<'a>(
        &'a self,
        op: &Op,
        variant: &Variant,
        sample: &Sample,
    ) -> Result<Box<dyn Function + 'a>, CallError> {
        let function = Engine.function(op, variant, sample)?;
        Ok(Box::new(Mood(function, op.name().to_owned())))
    }
}

struct Mood<'a>(Box<dyn Function + 'a>, String);

impl Function for Mood<'_> {
    fn call(&self, transforms: &[Transform], inputs: &[Array]) -> Result<Outputs, CallError> {
        if let [Transform::Reverse { .. }] = transforms {
            misbehave(&self.1);
        }
        self.0.call(transforms, inputs)
    }
}

fn misbehave(op: &str) {
    match op {
        "sin" => raise(libc::SIGSEGV),
        "cos" => {
            eprintln!("giving up");
            process::abort()
        }
        "exp" => raise(libc::SIGKILL),
        "abs" if File::create_new("killed-once").is_ok() => raise(libc::SIGKILL),
        "sqrt" => process::exit(0),
        "tan" => {
            fs::write("hanging", "").unwrap();
            thread::sleep(Duration::from_secs(3600));
        }
        "sinh" => thread::sleep(Duration::from_millis(700)),
        "log" => (0..500).for_each(|_| {
            hint::black_box(vec![1u8; 4 << 20].leak());
            thread::sleep(Duration::from_millis(1));
        }),
        "tanh" => print!("chatter with no end of line "),
        _ => {}
    }
}

fn raise(signal: i32) {
    // SAFETY: neither call touches memory. The first takes Rust's stack overflow handler away.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
