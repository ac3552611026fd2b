//! What checks cost, each against its peers in the same run: `benches/run`.

mod buffers;
mod component;
mod scalar;

use std::time::{Duration, Instant};
use wasmtime::Result;

/// How often the subjects of a group take turns for the table.
const ROUNDS: usize = 300;
const BATCH: Duration = Duration::from_millis(1);

/// Something to time. It runs as many times as it is told.
struct Subject {
    name: &'static str,
    run: Box<dyn FnMut(u64) -> Result<()>>,
}

impl Subject {
    fn new(name: &'static str, run: impl FnMut(u64) -> Result<()> + 'static) -> Subject {
        Subject { name, run: Box::new(run) }
    }

    fn repeating(name: &'static str, mut once: impl FnMut() -> Result<()> + 'static) -> Subject {
        Subject::new(name, move |times| (0..times).try_for_each(|_| once()))
    }

    fn time(&mut self, times: u64) -> Duration {
        let started = Instant::now();
        (self.run)(times).unwrap_or_else(|error| panic!("{}: {error:?}", self.name));
        started.elapsed()
    }
}

/// The first subject is the one that the others are compared with.
struct Group {
    name: &'static str,
    subjects: Vec<Subject>,
}

impl Group {
    /// The subjects take turns, and each keeps its best batch, so that a noisy neighbour falls on all alike.
    fn table(&mut self) -> String {
        let batch_size = |subject: &mut Subject| {
            (0..).map(|power| 1 << power).find(|&times| subject.time(times) >= BATCH).unwrap_or(1)
        };
        let mut batches: Vec<_> =
            self.subjects.iter_mut().map(|subject| (batch_size(subject), f64::INFINITY)).collect();
        for _ in 0..ROUNDS {
            for (subject, (times, best)) in self.subjects.iter_mut().zip(&mut batches) {
                *best = best.min(subject.time(*times).as_secs_f64() * 1e9 / *times as f64);
            }
        }
        let row = |(subject, (_, best)): (&Subject, &(u64, f64))| {
            format!("| {} | {} | {best:.1} | {:.2} |\n", self.name, subject.name, best / batches[0].1)
        };
        self.subjects.iter().zip(&batches).map(row).collect()
    }
}

fn resident_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.trim().trim_end_matches(" kB").parse().ok()
}

fn main() -> Result<()> {
    let mut groups = vec![scalar::host_to_guest()?];
    groups.extend(scalar::guest_to_guest()?);
    groups.extend([component::calls(false)?, component::calls(true)?, component::bindings()?]);
    groups.extend([buffers::quantifier()?, buffers::xxhash()?, buffers::zstd()?]);

    println!("| Case | Subject | ns | Ratio to the first |\n|---|---|---|---|");
    groups.iter_mut().for_each(|group| print!("{}", group.table()));
    let before = resident_kib();
    groups[..2]
        .iter_mut()
        .flat_map(|group| &mut group.subjects)
        .filter(|subject| subject.name.starts_with("Proviso"))
        .for_each(|subject| _ = subject.time(10_000_000));
    match before.zip(resident_kib()) {
        Some((before, after)) => println!(
            "\nResident memory: {before} KiB, and {after} KiB after ten million more of each checked scalar call."
        ),
        None => println!("\nResident memory cannot be read on this system."),
    }
    Ok(())
}
