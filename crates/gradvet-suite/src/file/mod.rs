//! Reading text as people save it, within limits, and writing it atomically.

pub(crate) mod json;

use crate::Error;
use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

/// The newest version of the case, report and expectation formats.
pub(crate) const FORMAT: u64 = 1;

pub(crate) const MEBIBYTE: usize = 1 << 20;

/// Refuses a format version that this release cannot know.
pub(crate) fn check_format(format: u64) -> Result<(), Error> {
    match format {
        0 => Err(Error::invalid("there is no format 0: formats start at 1")),
        1..=FORMAT => Ok(()),
        _ => Err(Error::invalid(format_args!(
            "format {format} is newer than this gradvet ({}), which reads up to format {FORMAT}: \
             upgrade gradvet",
            env!("CARGO_PKG_VERSION")
        ))),
    }
}

/// Reads the file at `path`, or standard input for `-`, and hands its bytes to `parse`.
pub(crate) fn read<T>(
    path: &Path,
    limit: usize,
    parse: impl FnOnce(&[u8]) -> Result<T, Error>,
) -> Result<T, Error> {
    let parsed = bytes(path, limit).and_then(|bytes| parse(&bytes));
    parsed.map_err(|cause| Error::file(path, cause))
}

/// At most one byte more than `limit`, which [`decode`] then refuses.
fn bytes(path: &Path, limit: usize) -> Result<Vec<u8>, Error> {
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        let file = File::open(path).map_err(Error::invalid)?;
        check_size(file.metadata().map_err(Error::invalid)?.len(), limit)?;
        Box::new(file)
    };
    let mut bytes = Vec::new();
    let read = source.take(limit as u64 + 1).read_to_end(&mut bytes);
    read.map_err(Error::invalid)?;
    Ok(bytes)
}

fn check_size(size: u64, limit: usize) -> Result<(), Error> {
    if size <= limit as u64 {
        return Ok(());
    }
    Err(Error::invalid(format_args!(
        "the file is larger than the limit of {} MiB",
        limit / MEBIBYTE
    )))
}

/// The text in `bytes`: UTF-8, or UTF-16 as PowerShell writes it, with or without a BOM.
pub(crate) fn decode(bytes: &[u8], limit: usize) -> Result<Cow<'_, str>, Error> {
    check_size(bytes.len() as u64, limit)?;
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [1..0x80, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..0x80, ..] => utf16(bytes, u16::from_be_bytes),
        _ => match str::from_utf8(bytes) {
            Ok(text) => Ok(text.trim_start_matches('\u{feff}').into()),
            Err(error) => Err(Error::invalid(format_args!(
                "line {} is not UTF-8: the file is cut short, or must be saved as UTF-8",
                line_at(bytes, error.valid_up_to())
            ))),
        },
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Cow<'static, str>, Error> {
    let (pairs, rest) = bytes.as_chunks();
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    match text {
        Ok(text) if rest.is_empty() => Ok(text.into()),
        _ => Err(Error::invalid(
            "the file starts as UTF-16, but is cut short or damaged",
        )),
    }
}

/// The line, from 1, that holds the byte at `offset`.
pub(crate) fn line_at(text: &[u8], offset: usize) -> usize {
    let before = text.iter().take(offset);
    before.filter(|&&byte| byte == b'\n').count() + 1
}

/// A key or a name with its letter case and surrounding spaces taken away. One with a colon is a
/// location, such as `my_ops:OPS`, and keeps its case.
pub(crate) fn folded(name: &str) -> String {
    match name.contains(':') {
        true => name.trim().to_owned(),
        false => name.trim().to_lowercase(),
    }
}

/// Where a report goes. A file there is either the old one or the whole new one, never a part.
#[derive(Clone, Debug)]
pub struct Destination(PathBuf);

impl Destination {
    /// Makes the missing folders of `path` and tries a write beside it, so that a wrong path is
    /// refused before a run and not after it.
    pub fn new(path: impl Into<PathBuf>) -> Result<Self, Error> {
        let path = path.into();
        let refuse = |cause: io::Error| Error::file(&path, format_args!("cannot write: {cause}"));
        if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
            return Err(Error::file(&path, "this is a folder: name a file"));
        }
        if !is_stream(&path) {
            fs::create_dir_all(folder_of(&path)).map_err(refuse)?;
            scratch_beside(&path).map_err(refuse)?;
        }
        Ok(Self(path))
    }

    /// The path, as it was given.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Replaces the file by `text`.
    pub fn write(&self, text: &str) -> Result<(), Error> {
        match replace(&self.0, text) {
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                Err(Error::file(&self.0, format_args!("cannot write: {cause}")))
            }
            _ => Ok(()),
        }
    }
}

/// Whether `path` is a pipe or a device, such as `/dev/stdout`, which must not be replaced.
fn is_stream(path: &Path) -> bool {
    path.starts_with("/dev/fd")
        || [Path::new("/dev/stdout"), Path::new("/dev/stderr")].contains(&path)
        || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

fn folder_of(path: &Path) -> &Path {
    let folder = path.parent().filter(|folder| *folder != Path::new(""));
    folder.unwrap_or(Path::new("."))
}

fn scratch_beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    // `File::create_new` honours the umask, where tempfile's own files are private.
    let mut builder = tempfile::Builder::new();
    let builder = builder.prefix(".gradvet-");
    builder.make_in(folder_of(path), |path| File::create_new(path))
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    if is_stream(path) {
        let mut stream = File::options().append(true).open(path)?;
        return stream.write_all(text.as_bytes());
    }
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let mut scratch = scratch_beside(&target)?;
    if let Ok(old) = fs::metadata(&target) {
        scratch.as_file().set_permissions(old.permissions())?;
    }
    scratch.write_all(text.as_bytes())?;
    scratch.as_file().sync_all()?;
    scratch.persist(target)?;
    Ok(())
}
