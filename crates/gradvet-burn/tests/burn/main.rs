//! `check` on burn closures, and the faults that the suite finds in burn.

mod audit;
mod closures;
mod confirmed;
mod model;
