//! Seeded property tests of all that reads a target's or a module's bytes. `PROPTEST_CASES` runs more of them.

mod frames;
mod link;
mod payloads;
mod twin;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() }
}
