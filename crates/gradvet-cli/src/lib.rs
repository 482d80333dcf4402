//! The gradvet command.
