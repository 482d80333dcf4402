//! Names the input that was running when a signal or `exit` ends the process.
//!
//! A handler may interrupt the allocator, so nothing that it runs allocates or waits for a lock.

use gradvet_check::{Array, Buffer, CallError, Compiler, Function, Outputs, Transform};
use std::fmt::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Of a larger input, only this many numbers are shown.
const MOST_SHOWN: usize = 64;

/// The calls that are running, in all threads.
static RUNNING: Mutex<Vec<Arc<Call>>> = Mutex::new(Vec::new());

struct Call {
    /// A forked child inherits its parent's calls, and must not speak of them.
    process: u32,
    descriptor: i32,
    names: Arc<[String]>,
    transforms: Vec<Transform>,
    inputs: Vec<Array>,
}

/// A function whose running call is written to a file descriptor if the process is ended.
pub struct Announced<F> {
    function: F,
    names: Arc<[String]>,
    descriptor: i32,
    _handlers: handlers::Installed,
}

impl<F> Announced<F> {
    /// `names` are those of the function's own inputs.
    pub fn new(function: F, names: Arc<[String]>, descriptor: i32) -> Self {
        Self {
            function,
            names,
            descriptor,
            _handlers: handlers::Installed::new(),
        }
    }
}

impl<F: Function> Function for Announced<F> {
    fn call(&self, transforms: &[Transform], inputs: &[Array]) -> Result<Outputs, CallError> {
        let call = Arc::new(Call {
            process: std::process::id(),
            descriptor: self.descriptor,
            names: self.names.clone(),
            transforms: transforms.to_vec(),
            inputs: inputs.to_vec(),
        });
        lock(&RUNNING).push(call.clone());
        let outputs = self.function.call(transforms, inputs);
        lock(&RUNNING).retain(|other| !Arc::ptr_eq(other, &call));
        outputs
    }

    fn output_name(&self, index: usize) -> Option<String> {
        self.function.output_name(index)
    }

    fn is_constant_output(&self, index: usize) -> bool {
        self.function.is_constant_output(index)
    }

    fn controls(&self) -> Vec<Box<dyn Function + '_>> {
        self.function.controls()
    }

    fn compilers(&self) -> Vec<Compiler> {
        self.function.compilers()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Call {
    fn describe(&self, to: &mut impl Write, event: &str) -> fmt::Result {
        write!(to, "\ngradvet: {event} while it ran the function")?;
        let modes = self
            .transforms
            .iter()
            .filter_map(|transform| match transform {
                Transform::Reverse { .. } => Some("reverse mode"),
                Transform::Forward { .. } => Some("forward mode"),
                Transform::Vmap { .. } => Some("vmap"),
                _ => None,
            });
        for (position, mode) in modes.enumerate() {
            let joint = if position == 0 { " under" } else { ", then" };
            write!(to, "{joint} {mode}")?;
        }
        writeln!(to, ", on")?;
        for (index, array) in self.inputs.iter().enumerate() {
            let name = self.names.get(index).map_or("(co)tangent", String::as_str);
            write!(
                to,
                "  {name}: {} of shape {:?}",
                array.dtype(),
                array.shape()
            )?;
            if !array.is_contiguous() {
                write!(
                    to,
                    ", strides {:?}, offset {}",
                    array.strides(),
                    array.offset()
                )?;
            }
            match array.buffer() {
                Buffer::Floats(memory) => describe_memory(to, memory)?,
                Buffer::Integers(memory) => describe_memory(to, memory)?,
            }
        }
        Ok(())
    }
}

fn describe_memory(to: &mut impl Write, memory: &[impl fmt::Debug]) -> fmt::Result {
    let shown = &memory[..memory.len().min(MOST_SHOWN)];
    let more = if shown.len() < memory.len() {
        " …"
    } else {
        ""
    };
    writeln!(to, ", in memory {shown:?}{more}")
}

#[cfg(unix)]
mod handlers;

#[cfg(not(unix))]
mod handlers {
    /// There are no signals to handle.
    pub struct Installed;

    impl Installed {
        pub fn new() -> Self {
            Self
        }
    }
}
