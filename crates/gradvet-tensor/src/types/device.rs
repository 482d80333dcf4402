//! Where a tensor lives.

use std::fmt;

/// The kinds of [`Device`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// Host memory.
    #[default]
    Cpu,
    /// Shapes and dtypes, with no data.
    Meta,
}

/// A kind of device and an index. An operator's tensors must share a device, except that a 0-d
/// tensor on [`Device::CPU`] goes with any.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Device {
    kind: DeviceKind,
    index: u16,
}

impl Device {
    /// `cpu:0`, the default.
    pub const CPU: Self = Self::new(DeviceKind::Cpu, 0);
    /// `meta:0`.
    pub const META: Self = Self::new(DeviceKind::Meta, 0);

    /// The device of this kind with this index.
    pub const fn new(kind: DeviceKind, index: u16) -> Self {
        Self { kind, index }
    }

    /// The kind.
    pub const fn kind(self) -> DeviceKind {
        self.kind
    }

    /// The index among devices of its kind.
    pub const fn index(self) -> u16 {
        self.index
    }

    pub(crate) fn is_meta(self) -> bool {
        self.kind == DeviceKind::Meta
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            DeviceKind::Cpu => "cpu",
            DeviceKind::Meta => "meta",
        };
        write!(f, "{kind}:{}", self.index)
    }
}
