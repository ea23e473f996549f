//! Runs VLIW assembly, and rejects what its machine could not do.
