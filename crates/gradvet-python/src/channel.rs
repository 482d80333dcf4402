//! Messages between the checking process and its worker: some bytes and some arrays.
//!
//! Both ends are this module on one machine, so numbers go as they are in memory.

use crate::array::{HostArray, value_error};
use bytemuck::Pod;
use gradvet_check::{Array, Buffer, DType};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Write};
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

/// A message of up to this many bytes takes one system call.
const BUFFER: usize = 1 << 17;

/// One end of a pair of sockets. The two ends take turns to send.
#[pyclass(module = "gradvet._native", frozen)]
pub struct Channel(UnixStream);

#[pymethods]
impl Channel {
    /// Takes over `descriptor`. Every `tick` seconds of silence, a transfer calls its `waiting`,
    /// which raises to give up.
    #[new]
    #[pyo3(signature = (descriptor, tick=None))]
    fn new(descriptor: RawFd, tick: Option<f64>) -> PyResult<Self> {
        // SAFETY: the caller has detached the descriptor from its socket, so it has no other owner.
        let stream = unsafe { UnixStream::from_raw_fd(descriptor) };
        let tick = tick.map(Duration::from_secs_f64);
        stream.set_nonblocking(false)?;
        stream.set_read_timeout(tick)?;
        stream.set_write_timeout(tick)?;
        Ok(Self(stream))
    }

    #[pyo3(signature = (message, arrays, waiting=None))]
    fn send(
        &self,
        py: Python<'_>,
        message: &[u8],
        arrays: Vec<Bound<'_, HostArray>>,
        waiting: Option<Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        let mut to = BufWriter::with_capacity(BUFFER, self.patient(py, waiting));
        let sent = write_message(&mut to, message, &arrays);
        // Dropping the writer would try again to send what is left.
        drop(to.into_parts());
        Ok(sent?)
    }

    /// The next message. It raises `ConnectionError` if the other end is gone.
    #[pyo3(signature = (waiting=None))]
    fn receive<'py>(
        &self,
        py: Python<'py>,
        waiting: Option<Bound<'py, PyAny>>,
    ) -> PyResult<(Bound<'py, PyBytes>, Vec<HostArray>)> {
        let from = &mut BufReader::with_capacity(BUFFER, self.patient(py, waiting));
        let message = PyBytes::new(py, &read_list(from)?);
        let arrays = (0..read_number(from)?).map(|_| read_array(from).map(HostArray));
        Ok((message, arrays.collect::<PyResult<_>>()?))
    }
}

impl Channel {
    fn patient<'py>(
        &self,
        py: Python<'py>,
        waiting: Option<Bound<'py, PyAny>>,
    ) -> Patient<'_, 'py> {
        Patient {
            stream: &self.0,
            py,
            waiting,
        }
    }
}

/// A socket that lets other threads run while it blocks, and heeds Ctrl-C.
struct Patient<'a, 'py> {
    stream: &'a UnixStream,
    py: Python<'py>,
    waiting: Option<Bound<'py, PyAny>>,
}

impl Patient<'_, '_> {
    fn transfer(
        &self,
        mut attempt: impl FnMut(&UnixStream) -> io::Result<usize> + Send,
    ) -> io::Result<usize> {
        let stream = self.stream;
        loop {
            let kind = match self.py.detach(|| attempt(stream)) {
                Ok(0) => ErrorKind::ConnectionReset,
                Ok(count) => return Ok(count),
                Err(error) => error.kind(),
            };
            self.py.check_signals()?;
            match (kind, &self.waiting) {
                (ErrorKind::WouldBlock, Some(waiting)) => drop(waiting.call0()?),
                (ErrorKind::Interrupted, _) => {}
                _ => return Err(kind.into()),
            }
        }
    }
}

impl Read for Patient<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.transfer(|mut stream| stream.read(buffer))
    }
}

impl Write for Patient<'_, '_> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.transfer(|mut stream| stream.write(buffer))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_message(
    to: &mut impl Write,
    message: &[u8],
    arrays: &[Bound<'_, HostArray>],
) -> io::Result<()> {
    write_list(to, message)?;
    to.write_all(&arrays.len().to_ne_bytes())?;
    for HostArray(array) in arrays.iter().map(Bound::get) {
        write_list(to, array.dtype().name().as_bytes())?;
        write_list(to, array.shape())?;
        write_list(to, array.strides())?;
        to.write_all(&array.offset().to_ne_bytes())?;
        match array.buffer() {
            Buffer::Floats(values) => write_list(to, values)?,
            Buffer::Integers(values) => write_list(to, values)?,
        }
    }
    to.flush()
}

fn write_list<T: Pod>(to: &mut impl Write, items: &[T]) -> io::Result<()> {
    to.write_all(&items.len().to_ne_bytes())?;
    to.write_all(bytemuck::cast_slice(items))
}

fn read_array(from: &mut impl Read) -> PyResult<Array> {
    let dtype = String::from_utf8(read_list(from)?).map_err(value_error)?;
    let dtype: DType = dtype.parse().map_err(value_error)?;
    let (shape, strides, offset) = (read_list(from)?, read_list(from)?, read_number(from)?);
    let buffer = if dtype.is_differentiable() {
        Buffer::Floats(Arc::new(read_list(from)?))
    } else {
        Buffer::Integers(Arc::new(read_list(from)?))
    };
    Array::strided(dtype, &shape, &strides, offset, buffer).map_err(value_error)
}

fn read_number(from: &mut impl Read) -> io::Result<usize> {
    let mut bytes = [0; size_of::<usize>()];
    from.read_exact(&mut bytes)?;
    Ok(usize::from_ne_bytes(bytes))
}

fn read_list<T: Pod>(from: &mut impl Read) -> io::Result<Vec<T>> {
    let mut items = vec![T::zeroed(); read_number(from)?];
    from.read_exact(bytemuck::cast_slice_mut(&mut items))?;
    Ok(items)
}
