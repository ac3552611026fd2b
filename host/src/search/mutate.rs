//! Changes the bytes of a text: blindly, with a word or another input, or as a comparison suggests.

use super::feedback::{News, Operands};
use super::pool::Pool;
use crate::generate::Random;
use crate::generate::constants::Constants;
use smallvec::SmallVec;
use std::ops::Range;

/// The most bytes that one comparison of lengths adds.
const LONGEST_GROWTH: u64 = 4096;
const EDGE_VALUES: [u64; 12] =
    [0, 1, 0x7f, 0x80, 0xff, 0x100, 0x7fff, 0x8000, 0xffff, 0x7fff_ffff, 0x8000_0000, u64::MAX];

pub(super) struct Mutator<'a> {
    pub text: Vec<u8>,
    pub is_string: bool,
    pub random: &'a mut Random,
    pub constants: &'a Constants,
    /// With what the input that is being changed compared.
    pub kept: Option<(&'a Pool, &'a News)>,
}

impl News {
    /// Mostly one of a branch that has not gone every way.
    pub(super) fn pick_operands(&self, random: &mut Random) -> Option<&Operands> {
        let count = if self.open_operands == 0 || random.one_in(3) { self.operands.len() } else { self.open_operands };
        random.pick(&self.operands[..count])
    }
}

/// The fewest bytes that hold both. A narrower load may have been extended to `bytes`, with its sign or without.
pub(super) fn narrowest(had: u64, wanted: u64, bytes: usize) -> usize {
    let fits = |n: u64, width: usize| {
        width >= bytes || n >> (8 * width) == 0 || (!n << (64 - 8 * bytes)) >> (64 - 8 * bytes + 8 * width - 1) == 0
    };
    [1, 2, 3, 4, 8].into_iter().find(|&width| fits(had, width) && fits(wanted, width)).unwrap_or(8)
}

pub(super) fn encoded(n: u64, width: usize, is_big_endian: bool) -> SmallVec<[u8; 8]> {
    if is_big_endian { n.to_be_bytes()[8 - width..].into() } else { n.to_le_bytes()[..width].into() }
}

impl Mutator<'_> {
    pub(super) fn mutate(&mut self) {
        let length = self.text.len();
        match self.random.below(24) {
            0..=5 if self.follow_comparison().is_some() => {}
            6 | 7 if let Some(word) = self.constants.word(self.random) => self.put(word),
            8 | 9 if let Some(other) = self.kept.and_then(|(pool, _)| pool.any_text(self.random)) => self.splice(other),
            10..=12 if length > 0 => {
                let range = self.range(length);
                self.text.drain(range);
            }
            13 if length > 0 => self.text[self.random.below(length)] ^= 1 << self.random.below(8),
            14..=16 if length > 0 => {
                let byte = self.byte();
                self.text[self.random.below(length)] = byte;
            }
            17 if length > 0 => self.change_integer(),
            18 | 19 if length > 0 => {
                let range = self.range(length);
                let piece = self.text[range].to_vec();
                self.put(&piece);
            }
            20 => {
                let (byte, scale) = (
                    if self.random.one_in(2) { self.byte() } else { [0, 0xff][self.random.below(2)] },
                    self.random.below(6),
                );
                let run = vec![byte; 1 + self.random.below(4 << scale)];
                self.insert(&run);
            }
            21 => {
                let piece = self.odd_piece();
                self.put(&piece);
            }
            _ => {
                let piece: SmallVec<[_; 4]> = (0..[1, 1, 2, 4][self.random.below(4)]).map(|_| self.byte()).collect();
                self.insert(&piece);
            }
        }
    }

    fn byte(&mut self) -> u8 {
        match self.random.below(4) {
            0 | 1 if self.is_string => self.random.within(0x20, 0x7e) as u8,
            0 => self.random.below(17) as u8,
            _ => self.random.next() as u8,
        }
    }

    /// A number in decimal, or a character of several bytes.
    fn odd_piece(&mut self) -> Vec<u8> {
        let number = self.random.next() >> self.random.below(64);
        match char::from_u32(self.random.next() as u32 >> (11 + self.random.below(14))) {
            Some(character) if self.random.one_in(2) => character.to_string().into_bytes(),
            _ => number.to_string().into_bytes(),
        }
    }

    /// Not empty, and more often short.
    fn range(&mut self, length: usize) -> Range<usize> {
        let longest = length.min([1, 4, 16, length][self.random.below(4)]);
        let size = 1 + self.random.below(longest);
        let start = self.random.below(length - size + 1);
        start..start + size
    }

    /// A parser is often waiting for more at the end.
    fn position(&mut self) -> usize {
        if self.random.one_in(4) { self.text.len() } else { self.random.below(self.text.len() + 1) }
    }

    fn insert(&mut self, piece: &[u8]) {
        let at = self.position();
        self.replace(at..at, piece);
    }

    fn replace(&mut self, range: Range<usize>, piece: &[u8]) {
        let (length, end) = (self.text.len(), range.start + piece.len());
        self.text.resize(length + piece.len(), 0);
        self.text.copy_within(range.end..length, end);
        self.text[range.start..end].copy_from_slice(piece);
        self.text.truncate(length + piece.len() - range.len());
    }

    fn overwrite(&mut self, at: usize, piece: &[u8]) {
        self.replace(at..self.text.len().min(at + piece.len()), piece);
    }

    fn put(&mut self, piece: &[u8]) {
        if self.random.one_in(2) {
            return self.insert(piece);
        }
        let at = self.random.below(self.text.len().max(1));
        self.overwrite(at, piece);
    }

    fn splice(&mut self, other: &[u8]) {
        if other.is_empty() {
            return;
        }
        let range = self.range(other.len());
        if self.random.one_in(3) {
            let at = self.position();
            self.replace(at..self.text.len(), &other[range.start..]);
        } else {
            self.put(&other[range]);
        }
    }

    fn change_integer(&mut self) {
        let (width, is_big_endian) = (self.text.len().min(1 << self.random.below(4)), self.random.one_in(2));
        let at = self.random.below(self.text.len() - width + 1);
        let bytes = self.text[at..at + width].iter();
        let digit = |n: u64, byte: &u8| n << 8 | u64::from(*byte);
        let old = if is_big_endian { bytes.fold(0, digit) } else { bytes.rev().fold(0, digit) };
        let new = match self.random.below(5) {
            0 | 1 => old.wrapping_add_signed(self.random.within(-16, 16) as i64),
            2 => EDGE_VALUES[self.random.below(EDGE_VALUES.len())],
            3 => ((self.text.len() - at) as u64).wrapping_add_signed(self.random.within(-8, 2) as i64),
            _ => self.constants.integer(self.random).unwrap_or(0) as u64,
        };
        self.overwrite(at, &encoded(new, width, is_big_endian));
    }

    /// Some place at which the text has these bytes.
    fn find(&mut self, bytes: &[u8]) -> Option<usize> {
        let start = if self.random.one_in(4) {
            self.text.len().saturating_sub(bytes.len() + 2)
        } else {
            self.random.below(self.text.len())
        };
        let first = *bytes.first()?;
        let find = |text: &[u8]| memchr::memchr_iter(first, text).find(|&at| text[at..].starts_with(bytes));
        find(&self.text[start..]).map(|at| start + at).or_else(|| find(&self.text))
    }

    /// Where the text holds one side of a comparison, it gets the other.
    fn follow_comparison(&mut self) -> Option<()> {
        let is_swapped = self.random.one_in(4);
        match self.kept?.1.pick_operands(self.random)? {
            Operands::Memory(sides) => {
                for (had, wanted) in
                    [(&sides[usize::from(is_swapped)], &sides[usize::from(!is_swapped)]), (&sides[1], &sides[0])]
                {
                    if let Some(at) = self.find(had) {
                        self.replace(at..at + had.len(), wanted);
                        return Some(());
                    }
                }
                match sides.iter().position(Vec::is_empty) {
                    // With the other side unknown, it may well be all of the text, or its start.
                    Some(unknown) => match self.random.below(3) {
                        0 => self.text.clone_from(&sides[1 - unknown]),
                        1 => self.overwrite(0, &sides[1 - unknown]),
                        _ => self.put(&sides[1 - unknown]),
                    },
                    None => {
                        let wanted = &sides[self.random.below(2)];
                        self.put(wanted);
                    }
                }
            }
            &Operands::Integers { sides: [left, right], bytes } => {
                let (had, wanted) = if is_swapped { (right, left) } else { (left, right) };
                let wanted = wanted.wrapping_add_signed([0, 0, 0, 0, 1, -1][self.random.below(6)]);
                self.follow_integers(had, wanted, bytes);
            }
        }
        Some(())
    }

    fn follow_integers(&mut self, had: u64, wanted: u64, bytes: usize) {
        let narrowest = narrowest(had, wanted, bytes);
        let (width, is_big_endian) = (narrowest.max([1, 1, 2, 4][self.random.below(4)]), self.random.one_in(2));
        let gap = had.abs_diff(wanted);
        if gap <= LONGEST_GROWTH && (had == self.text.len() as u64 || self.random.one_in(8)) {
            // It may be a length, of the whole or of what is left.
            let (length, byte) = (self.text.len(), self.byte());
            let is_longer = wanted > had || had != length as u64;
            return self.text.resize(if is_longer { length + gap as usize } else { length - gap as usize }, byte);
        }
        for (width, is_big_endian) in
            [(width, is_big_endian), (width, !is_big_endian), (narrowest, false), (narrowest, true)]
        {
            if let Some(at) = self.find(&encoded(had, width, is_big_endian)) {
                return self.overwrite(at, &encoded(wanted, width, is_big_endian));
            }
        }
        let digits = had.to_string().into_bytes();
        match self.find(&digits).filter(|_| self.random.one_in(2)) {
            Some(at) => self.replace(at..at + digits.len(), wanted.to_string().as_bytes()),
            // A byte is often compared after something has been added to it.
            None if gap < 256 && !self.text.is_empty() && self.random.one_in(2) => {
                let at = self.position().min(self.text.len() - 1);
                self.text[at] = self.text[at].wrapping_add(wanted.wrapping_sub(had) as u8);
            }
            None => self.put(&encoded(wanted, narrowest, is_big_endian)),
        }
    }
}
