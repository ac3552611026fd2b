//! Clauses and inputs, weighted to the values at which arithmetic changes its ways.

use super::Random;
use std::ops::Range;

pub(super) const SIGNATURE: &str = "(a: s32, b: u32, c: s64, d: u64, x: f64, y: f32, flag: bool, p: ptr, data: bytes)";
pub(super) const MEMORY_BYTES: usize = 1 << 16;
/// Only this much at each end of memory is filled, and buffers lie there.
const FILLED: usize = 96;

#[derive(Debug)]
pub(super) struct Input {
    pub a: i32,
    pub b: u32,
    pub c: i64,
    pub d: u64,
    pub x: f64,
    pub y: f32,
    pub flag: bool,
    pub p: u32,
    pub data: Range<usize>,
}

/// In a form, `I`, `D`, `B` and `Y` stand for an int, a double, a bool and bytes. `N` is a literal int,
/// `S` a small int and `M` an address.
const FORMS: [(char, &[&str], &[&str]); 4] = [
    (
        'I',
        &["a", "b", "c", "d", "p", "N", "N", "S", "size(data)", "data.ptr", "mem.size", "global.g"],
        &[
            "(I + I)",
            "(I - I)",
            "(I * I)",
            "(I * I)",
            "(I / I)",
            "(I % I)",
            "(I & I)",
            "(I | I)",
            "(I ^ I)",
            "(I << S)",
            "(I >> S)",
            "(I << I)",
            "(I >> I)",
            "(I << 64)",
            "-(I)",
            "~(I)",
            "abs(I)",
            "min(I, I)",
            "max(I, I)",
            "s8(I)",
            "u16(I)",
            "s32(I)",
            "u32(I)",
            "s64(I)",
            "u64(I)",
            "int(D)",
            "int(B)",
            "(B ? I : I)",
            "mem.u8(M)",
            "mem.s8(M)",
            "mem.s16(M)",
            "mem.u16(M)",
            "mem.u32(M)",
            "mem.s32(M)",
            "mem.s64(M)",
            "mem.u64(M)",
            "mem.u8(I)",
            "Y[S]",
            "size(Y)",
            "sum(Y)",
            "size(string(Y))",
            "size(mem.cstr(M))",
            "[I, I][1]",
        ],
    ),
    (
        'D',
        &["x", "y", "0.0", "1.5", "-0.0", "9007199254740992.0", "1.7014118346046923e38", "1e300", "double('NaN')"],
        &[
            "(D + D)",
            "(D - D)",
            "(D * D)",
            "(D / D)",
            "-(D)",
            "abs(D)",
            "min(D, D)",
            "max(D, D)",
            "double(I)",
            "double(I)",
            "(B ? D : D)",
            "mem.f32(M)",
            "mem.f64(M)",
        ],
    ),
    (
        'B',
        &["flag", "(a < N)", "(d >= N)"],
        &[
            "(I == I)",
            "(I != I)",
            "(I < I)",
            "(I <= I)",
            "(I > I)",
            "(I >= I)",
            "(I < I)",
            "(I >= I)",
            "even(I)",
            "odd(I >> S)",
            "odd(I >> 64)",
            "(D < D)",
            "(D == D)",
            "(D != D)",
            "(D >= D)",
            "(1.0 / D > 0.0)",
            "(I < D)",
            "(D <= I)",
            "(I != D)",
            "(c == double(c))",
            "(d * d > double(d * d))",
            "(B && B)",
            "(B || B || B)",
            "(B ==> B)",
            "!B",
            "(B == B)",
            "(B < B)",
            "(B ? B : B)",
            "finite(D)",
            "nan(D)",
            "close(D, D, D)",
            "close(I, D, 1e-9)",
            "(I in [N, S, I])",
            "(I in range(I, I))",
            "(D in [1, 0])",
            "(I in Y)",
            "([I, I] == [I, S])",
            "([a] != [I, a])",
            "Y.all(v, v < I)",
            "Y.exists(v, v == S || B)",
            "Y.exists_one(v, v > 127)",
            "range(S, S).all(i, I / i > 0)",
            "range(d, d + S).exists(i, i % 3 == 0 && B)",
            "[I, I].all(v, v > N)",
            "utf8(Y)",
            "ascii(Y)",
            "(Y == Y)",
            "(Y < Y)",
            "(Y >= b'ab')",
            "(b'a\\x00' < Y)",
            "(Y != b'')",
            "Y.startsWith(Y)",
            "Y.endsWith(b'a')",
            "(mem.string(M, S) > 'é')",
            "(mem.cstr(M) == 'a')",
        ],
    ),
    (
        'Y',
        &["data", "data", "mem.bytes(M, S)"],
        &["Y.slice(S, S)", "Y.slice(0, S)", "mem.bytes(M, I)", "bytes(mem.string(M, S))"],
    ),
];

const PIECES: [&[u8]; 16] = [
    b"a",
    b"a",
    b"ab",
    b"abcdefghi",
    b"\0",
    "é".as_bytes(),
    "\u{800}".as_bytes(),
    "\u{d7ff}".as_bytes(),
    "\u{10000}".as_bytes(),
    "\u{10ffff}".as_bytes(),
    b"\xed\xa0\x80",
    b"\xe0\x9f\xbf",
    b"\xf4\x90\x80\x80",
    b"\xf0\x8f\xbf\xbf",
    b"\xc1\xbf",
    b"\xff",
];

pub(super) struct Generator(Random);

impl Generator {
    pub(super) fn new(seed: u64) -> Generator {
        Generator(Random(seed))
    }

    fn below(&mut self, bound: usize) -> usize {
        (self.0.next() % bound as u64) as usize
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn integer(&mut self) -> i128 {
        let near = match self.below(8) {
            0 | 1 => 0,
            2 => (i128::from(self.0.next()) << 64 | i128::from(self.0.next())) >> self.below(128),
            _ => 1 << self.pick(&[7, 16, 31, 32, 53, 63, 64, 65, 96, 126, 127]),
        };
        near.wrapping_mul(self.pick(&[1, -1])).wrapping_add(self.pick(&[-2, -1, -1, 0, 0, 0, 1, 2]))
    }

    fn double(&mut self) -> f64 {
        match self.below(6) {
            0 => self.pick(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, f64::MAX, f64::MIN_POSITIVE, 0.5, -1.5]),
            1 => f64::from_bits(self.0.next()),
            2 => (self.integer() as f64).next_down(),
            _ => self.integer() as f64,
        }
    }

    /// Near either end of memory.
    fn address(&mut self) -> usize {
        self.pick(&[0, MEMORY_BYTES - FILLED]) + self.below(FILLED + 1)
    }

    pub(super) fn memory(&mut self) -> Vec<u8> {
        let mut memory = vec![0; MEMORY_BYTES];
        for start in [0, MEMORY_BYTES - FILLED] {
            let pieces = std::iter::repeat_with(|| self.pick(&PIECES)).flatten();
            memory[start..start + FILLED].iter_mut().zip(pieces).for_each(|(byte, piece)| *byte = *piece);
        }
        memory
    }

    pub(super) fn input(&mut self) -> Input {
        let (start, length) = (self.address(), self.pick(&[0, 1, 2, 3, 4, 9, 20]));
        let ([a, b, c, d], [x, y]) = ([(); 4].map(|()| self.integer()), [(); 2].map(|()| self.double()));
        let (flag, p, data) = (self.below(2) == 0, self.address() as u32, start..MEMORY_BYTES.min(start + length));
        Input { a: a as i32, b: b as u32, c: c as i64, d: d as u64, x, y: y as f32, flag, p, data }
    }

    pub(super) fn clause(&mut self) -> String {
        let depth = 2 + self.below(3);
        self.expand('B', depth)
    }

    fn expand(&mut self, symbol: char, depth: usize) -> String {
        let form = match (symbol, FORMS.iter().find(|(known, ..)| *known == symbol)) {
            ('N', _) if self.below(3) > 0 => return format!("({})", self.integer()),
            ('N', _) => return self.below(5).to_string(),
            ('S', _) => self.pick(&["0", "1", "2", "3", "8", "63", "127", "(b % 5)", "(b % 130)", "(a % 4)"]),
            ('M', _) => self.pick(&["p", "p", "data.ptr", "(p + S)"]),
            (_, Some((_, leaves, _))) if depth == 0 || (symbol != 'B' && self.below(4) == 0) => self.pick(leaves),
            (_, Some((.., forms))) => self.pick(forms),
            _ => unreachable!("every symbol has forms"),
        };
        let is_letter = |at: usize| form.as_bytes().get(at).is_some_and(u8::is_ascii_alphabetic);
        let part = |(at, c): (usize, char)| match c {
            'A'..='Z' if !is_letter(at + 1) && !is_letter(at.wrapping_sub(1)) => {
                self.expand(c, depth.saturating_sub(1))
            }
            _ => c.to_string(),
        };
        form.char_indices().map(part).collect()
    }
}
