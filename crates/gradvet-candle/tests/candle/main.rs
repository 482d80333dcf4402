//! `check` on candle closures and custom operators, and the faults that the suite finds in candle.

mod audit;
mod closures;
mod confirmed;
mod model;
