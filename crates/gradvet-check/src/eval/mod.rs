//! Calling the function: the one place for the deadline, interrupts, counting and progress.

mod call;
mod guard;
mod memory;
mod session;
mod view;

pub(crate) use call::{Call, Request};
pub use guard::catch_panic;
pub(crate) use memory::require_room;
pub(crate) use session::{Admit, Progress, Session, Stop};
pub(crate) use view::View;
