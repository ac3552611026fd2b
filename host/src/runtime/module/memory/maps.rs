//! Reads and writes the bits of the shadow memory.

use crate::weave::Shadow;
use std::collections::BTreeSet;
use std::ops::Range;

/// The guest's bytes whose bits fill one page of the host's.
const CHUNK: u64 = 4096 * 8;

/// One map, of the bytes that may not be read or of those that may not be written.
pub(super) struct Map {
    start: usize,
    /// The chunks in which a bit was ever set. The rest are never touched, so a huge block is cheap.
    used: BTreeSet<u64>,
}

pub(super) struct Maps {
    pub unreadable: Map,
    pub unwritable: Map,
}

impl Default for Maps {
    fn default() -> Maps {
        let map = |start| Map { start, used: BTreeSet::new() };
        Maps { unreadable: map(Shadow::UNREADABLE), unwritable: map(Shadow::UNWRITABLE) }
    }
}

impl Map {
    pub(super) fn forbid(&mut self, shadow: &mut [u8], bytes: Range<u64>) {
        if !bytes.is_empty() {
            self.used.extend(bytes.start / CHUNK..bytes.end.div_ceil(CHUNK));
            set(&mut shadow[self.start..], bytes, 0xff);
        }
    }

    pub(super) fn allow(&self, shadow: &mut [u8], bytes: Range<u64>) {
        self.used_parts(bytes).for_each(|part| set(&mut shadow[self.start..], part, 0));
    }

    pub(super) fn first_forbidden(&self, shadow: &[u8], bytes: Range<u64>) -> Option<u64> {
        let bits = &shadow[self.start..];
        let is_set = |address: &u64| bits[(address / 8) as usize] >> (address % 8) & 1 == 1;
        self.used_parts(bytes).find_map(|part| {
            let whole = part.start.next_multiple_of(8).min(part.end);
            let between = &bits[whole.div_ceil(8) as usize..part.end.div_ceil(8) as usize];
            let clear = between.as_chunks::<16>().0.iter().take_while(|it| **it == [0; 16]).count() * 16;
            let clear = clear + between[clear..].iter().take_while(|it| **it == 0).count();
            (part.start..whole).chain(whole + 8 * clear as u64..part.end).find(is_set)
        })
    }

    fn used_parts(&self, Range { start, end }: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let chunks = self.used.range(start / CHUNK..end.max(start).div_ceil(CHUNK));
        chunks.map(move |chunk| start.max(chunk * CHUNK)..end.min((chunk + 1) * CHUNK)).filter(|it| !it.is_empty())
    }
}

/// `bytes` is not empty, and `value` is all ones or all zeros.
fn set(bits: &mut [u8], bytes: Range<u64>, value: u8) {
    let (first, last) = ((bytes.start / 8) as usize, ((bytes.end - 1) / 8) as usize);
    let (head, tail) = (0xff << (bytes.start % 8), 0xff >> (7 - (bytes.end - 1) % 8));
    let mut blend = |at: usize, mask: u8| bits[at] = bits[at] & !mask | value & mask;
    if first == last {
        return blend(first, head & tail);
    }
    blend(first, head);
    blend(last, tail);
    bits[first + 1..last].fill(value);
}

#[cfg(test)]
mod tests {
    use super::{CHUNK, Map};
    use crate::generate::Random;

    #[test]
    fn a_map_agrees_with_a_list_of_flags() {
        let size = 3 * CHUNK;
        let (mut map, mut random) = (Map { start: 5, used: Default::default() }, Random::new(1));
        let (mut shadow, mut flags) = (vec![0; size as usize], vec![false; size as usize]);
        for _ in 0..3000 {
            let start = random.next() % size;
            let end = size.min(start + random.next() % (1 << (random.next() % 17)));
            let run = &mut flags[start as usize..end as usize];
            let first = run.iter().position(|it| *it).map(|at| start + at as u64);
            assert_eq!(map.first_forbidden(&shadow, start..end), first, "{start}..{end}");
            let forbids = random.next() % 4 == 0;
            run.fill(forbids);
            if forbids { map.forbid(&mut shadow, start..end) } else { map.allow(&mut shadow, start..end) }
        }
    }
}
