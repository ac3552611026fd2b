//! Prints the nanoseconds that a repeated hit takes, loop included: the best of several rounds.

use std::hint::black_box;
use std::time::Instant;

use antithesis_sdk::prelude::*;

const HITS: u32 = 5_000_000;
const ROUNDS: u32 = 9;

fn measure(name: &str, hit: impl Fn(u32)) {
    let round = |_| {
        let start = Instant::now();
        (0..HITS).for_each(|n| hit(black_box(n)));
        start.elapsed().as_secs_f64() * 1e9 / f64::from(HITS)
    };
    println!("{name} {}", (0..ROUNDS).map(round).fold(f64::INFINITY, f64::min));
}

fn main() {
    antithesis_init();
    measure("assert_always", |n| assert_always!(n < HITS, "plain", &[n]));
    measure("assert_always_greater_than", |n| assert_always_greater_than!(n + 1, 0, "numeric", &[n]));
}
