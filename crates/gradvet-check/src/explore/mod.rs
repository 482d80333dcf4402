//! Exploring: the inputs that nobody types, made from the one that was given.

mod blocks;
mod corners;
mod discrete;
mod explorer;
mod masks;
mod moves;
mod sizes;
mod spotlight;
mod triangles;
mod values;

pub(crate) use blocks::{Blocks, Resized, stretched};
pub(crate) use corners::corners;
pub(crate) use explorer::{Explored, Explorer, Share};
pub(crate) use masks::has_uniform_line;
pub(crate) use sizes::{Axis, axes, companions, resized};
pub(crate) use spotlight::spotlights;
pub(crate) use triangles::recognise_triangles;
