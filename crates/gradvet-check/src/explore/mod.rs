//! Exploring: the inputs that nobody types, made from the one that was given.

mod explorer;
mod moves;
mod sizes;
mod triangles;
mod values;

pub(crate) use explorer::{Explored, Explorer, Share};
pub(crate) use sizes::{Axis, axes, companions, resized};
pub(crate) use triangles::recognise_triangles;
