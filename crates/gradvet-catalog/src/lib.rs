//! Describes tensor operators: samples, domains, aliases and error inputs.
