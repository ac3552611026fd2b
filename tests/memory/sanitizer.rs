//! Generated C programs get the same verdict on their heap as they do natively under AddressSanitizer.

use std::fmt::Write;

use proviso_tests::{Folder, Ran, skip, tool};

use super::{clang, failures, scenario};
use crate::differential::Random;

const SLOTS: usize = 5;
const OPERATIONS: usize = 30;

/// Every access goes through a volatile pointer, and the optimiser sees no allocation.
const PRELUDE: &str = r#"
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
char *volatile slot[5];
volatile uint64_t sink;
volatile size_t zero;
#define AT(bits, n, offset) (*(volatile uint##bits##_t *)(slot[n] + offset))
"#;

#[derive(Clone, Copy)]
enum Slot {
    Empty,
    Live(usize),
    Freed(usize),
}

fn below(random: &mut Random, bound: usize) -> usize {
    random.next() as usize % bound
}

/// It keeps to what both tools claim to catch. The manual lists the rest. What happens is for the tools to say.
fn program(random: &mut Random) -> String {
    let (mut slots, mut body) = ([Slot::Empty; SLOTS], String::new());
    for _ in 0..OPERATIONS {
        let (n, is_careless) = (below(random, SLOTS), below(random, 24) == 0);
        let (size, width) = (1 + below(random, [8, 40, 300][n % 3]), 1 << below(random, 4));
        let bits = 8 * width;
        let line = match (slots[n], below(random, 9)) {
            (Slot::Freed(_), 0 | 1) if is_careless => format!("free(slot[{n}]);"),
            (Slot::Freed(_), 2) if is_careless => format!("slot[{n}] = realloc(slot[{n}], {size});"),
            (Slot::Freed(old), 3..=5) if is_careless => format!("sink = AT(8, {n}, {});", below(random, old)),
            (Slot::Freed(old), _) if is_careless => format!("AT(8, {n}, {}) = 1;", below(random, old)),
            (Slot::Empty | Slot::Freed(_), kind) => {
                slots[n] = Slot::Live(if kind == 2 { 32 } else { size });
                match kind {
                    0 => format!("slot[{n}] = calloc({size}, 1);"),
                    1 => format!("slot[{n}] = realloc((void *)zero, {size});"),
                    2 => format!("slot[{n}] = aligned_alloc(32, 32);"),
                    _ => format!("slot[{n}] = malloc({size});"),
                }
            }
            (Slot::Live(old), 0) if is_careless && old > 1 => {
                format!("free(slot[{n}] + {});", 1 + below(random, old - 1))
            }
            (Slot::Live(old), 0 | 1) => {
                slots[n] = Slot::Freed(old);
                format!("free(slot[{n}]);")
            }
            (Slot::Live(_), 2) if is_careless => {
                slots[n] = Slot::Empty;
                format!("slot[{n}] = 0;")
            }
            (Slot::Live(_), 2) => {
                slots[n] = Slot::Live(size);
                format!("slot[{n}] = realloc(slot[{n}], {size});")
            }
            (Slot::Live(_), 3) if is_careless => format!("AT(8, {n}, -{}) = 1;", 1 + below(random, 4)),
            (Slot::Live(old), 3) => {
                format!("memset(slot[{n}], 'a', {old}); AT(8, {n}, {old} - 1) = 0; sink = strlen(slot[{n}]);")
            }
            (Slot::Live(old), 4) => format!("memset(slot[{n}], 1, zero + {});", old + usize::from(is_careless)),
            (Slot::Live(old), 5) => {
                format!("memmove(slot[{n}] + 1, slot[{n}], zero + {});", old - usize::from(!is_careless))
            }
            (Slot::Live(old), 6) if old >= width => {
                format!("sink = AT({bits}, {n}, {});", below(random, old / width) * width)
            }
            (Slot::Live(old), _) if is_careless => format!("AT({bits}, {n}, {}) = 1;", old / width * width),
            (Slot::Live(old), _) if old >= width => format!("AT({bits}, {n}, {}) = 1;", (old / width - 1) * width),
            _ => continue,
        };
        _ = writeln!(body, "  {line}");
    }
    for (n, slot) in slots.iter().enumerate() {
        // What stays in a slot is reachable, as a cache would be.
        if !matches!(slot, Slot::Live(_)) {
            _ = writeln!(body, "  slot[{n}] = 0;");
        }
    }
    body
}

/// What each tool says, for each verdict.
const VERDICTS: [(&str, &str, &str); 7] = [
    ("use after free", "heap-use-after-free", "of a freed block"),
    ("overflow", "heap-buffer-overflow", "past the end of a block"),
    ("overflow", "heap-buffer-overflow", "before the start of a block"),
    ("double free", "attempting double-free", "freed a second time"),
    ("bad free", "was not malloc()-ed", "is freed, which"),
    ("leak", "leaked", "nothing reaches"),
    ("sound", "", ""),
];

/// LeakSanitizer needs `ptrace`, which containers often deny. So the sanitizer's own count of live bytes is asked for,
/// once all that is reachable has been freed.
const NATIVE_MAIN: &str = r#"
#include <stddef.h>
size_t __sanitizer_get_current_allocated_bytes(void);
int main(int count, char **words) {
  size_t before = __sanitizer_get_current_allocated_bytes();
  programs[atoi(words[count - 1])]();
  for (int n = 0; n < 5; n++) free(slot[n]);
  if (__sanitizer_get_current_allocated_bytes() != before) fputs("leaked", stderr);
}
"#;

#[test]
fn heap_verdicts_agree_with_address_sanitizer() {
    let count = std::env::var("SANITIZER_PROGRAMS").map_or(120, |count| count.parse().unwrap());
    let (folder, mut random) = (Folder::new(), Random(15));
    let Some(mut native) = tool("clang") else { return };
    let programs: Vec<_> = (0..count).map(|_| program(&mut random)).collect();
    let mut source = PRELUDE.to_owned();
    source.extend(programs.iter().enumerate().map(|(n, body)| format!("void p{n}(void) {{\n{body}}}\n")));
    source += &format!("void (*programs[])(void) = {{{}}};\n", String::from_iter((0..count).map(|n| format!("p{n},"))));
    folder.write("native.c", source.clone() + NATIVE_MAIN);
    folder.write("guest.c", source + "__attribute__((export_name(\"run\"))) void run(int n) { programs[n](); }");
    native.current_dir(folder.path("")).args(["-fsanitize=address", "-no-pie", "-w", "native.c", "-o", "native"]);
    if !native.output().unwrap().status.success() {
        return skip("no AddressSanitizer for clang: run tests/toolchains");
    }
    let expected = (0..count).map(|n| {
        let mut run = std::process::Command::new(folder.path("native"));
        let said = Ran::of(run.arg(n.to_string()).env("ASAN_OPTIONS", "detect_leaks=0:symbolize=0")).stderr;
        let verdict = VERDICTS.iter().find(|(_, words, _)| said.contains(words)).unwrap().0;
        assert_eq!(verdict == "sound", said.is_empty(), "{said}");
        verdict
    });
    let expected: Vec<_> = expected.collect();
    assert!(VERDICTS.iter().all(|(verdict, ..)| expected.contains(verdict)), "{expected:?}");

    // A program fills its slots anew each time, so it is run only once in an instance.
    let mut spec = "memory.checks = ['bounds', 'free', 'leak']\nstate.runs = 'int'\n".to_owned();
    spec.extend((0..count).map(|n| scenario(&n.to_string(), &format!("expect runs == 0\nruns = 1\nrun({n})"))));
    folder.write("spec.toml", spec);
    for flags in [&["-O0"][..], &["-O2", "-mbulk-memory"]] {
        let Some((mut compile, mut link)) = clang(&folder).zip(clang(&folder)) else { return };
        Ran::of(compile.args(flags).args(["-w", "-c", "guest.c"])).exits(0);
        Ran::of(link.args(["guest.o", "-o", "guest.wasm"])).exits(0);
        let failures = failures(&folder.run("test spec.toml --guest guest.wasm --format json").exits(1));
        assert_eq!(failures.len(), count);
        for (name, said) in failures {
            let (n, verdict) =
                (name.parse::<usize>().unwrap(), VERDICTS.iter().find(|it| said.contains(it.2)).unwrap().0);
            let is_same = verdict == expected[n] && (verdict == "sound") == said.is_empty();
            assert!(is_same, "{flags:?}: {} natively, but {said}\n{}", expected[n], programs[n]);
        }
    }
}
