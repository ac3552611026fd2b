//! Each target on the files of `fuzz/seeds`, which hold every earlier finding too, and on seeded changes of them.

use crate::generate::Random;
use std::path::Path;

fn seeds(target: &str) -> Vec<Vec<u8>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fuzz/seeds").join(target);
    let files = walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name();
    files.into_iter().map(|entry| std::fs::read(entry.unwrap().path()).unwrap()).collect()
}

/// Replaces a short stretch of one seed with a random byte, or with a stretch of another.
fn mutant(seeds: &[Vec<u8>], random: &mut Random) -> Vec<u8> {
    let mut below = |bound: usize| (random.next() % bound as u64) as usize;
    let [(mut input, replaced), (other, taken)] = [(); 2].map(|()| {
        let seed = seeds[below(seeds.len())].clone();
        let start = below(seed.len());
        let end = seed.len().min(start + below(6));
        (seed, start..end)
    });
    let byte = [below(256) as u8];
    input.splice(replaced, if below(4) == 0 { &byte } else { &other[taken] }.iter().copied());
    input
}

fn run(name: &str, target: fn(&[u8]) -> bool, inputs: impl Iterator<Item = Vec<u8>>) {
    let accepts = |input: &Vec<u8>| {
        std::panic::catch_unwind(|| target(input)).unwrap_or_else(|_| panic!("{name} on {}", input.escape_ascii()))
    };
    let outcomes: Vec<_> = seeds(name).into_iter().chain(inputs).map(|input| accepts(&input)).collect();
    let accepted = outcomes.iter().filter(|&&is_accepted| is_accepted).count();
    assert!(accepted > outcomes.len() / 50, "{name} accepted only {accepted} of {}", outcomes.len());
}

#[test]
fn parsers_take_any_input() {
    type Target = fn(&[u8]) -> bool;
    let targets: [(_, Target); 6] = [
        ("expression", super::expression),
        ("steps", super::steps),
        ("signature", super::signature),
        ("spec", super::spec),
        ("record", super::record),
        ("log", super::log),
    ];
    for (name, target) in targets {
        let (seeds, mut random) = (seeds(name), Random::new(1));
        run(name, target, (0..1000).map(|_| mutant(&seeds, &mut random)));
    }
}

#[test]
fn generated_modules_behave_alike_in_wrappers() {
    let mut random = Random::new(1);
    run("rewriter", super::rewriter, (0..300).map(|_| (0..2000).map(|_| random.next() as u8).collect()));
}
