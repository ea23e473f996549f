//! Holds the verifier against the simulators, and against damaged files.

mod damage;
mod gaps;
mod instructions;
mod ordinary;

use takt_test_suite::seeds;
