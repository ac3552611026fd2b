//! Generated C structs, laid out from `[types]` and from DWARF, against clang's own `offsetof` and `sizeof`.

use crate::gate::c_types::compile;
use crate::gate::support::Folder;
use std::fmt::Write;

const STRUCTS: usize = 40;

/// In C, and in a signature.
const SCALARS: [(&str, &str); 12] = [
    ("signed char", "s8"),
    ("unsigned char", "u8"),
    ("short", "s16"),
    ("unsigned short", "u16"),
    ("int", "s32"),
    ("unsigned", "u32"),
    ("long long", "s64"),
    ("unsigned long long", "u64"),
    ("float", "f32"),
    ("double", "f64"),
    ("_Bool", "bool"),
    ("address", "ptr"),
];

const PRELUDE: &str = r#"
#include <stddef.h>
#define EXPORT(name) __attribute__((export_name(#name))) name
#define AT(T, S, path) ({ T v; __builtin_memcpy(&v, p + item * sizeof(S) + offsetof(S, path), sizeof v); v; })
typedef void *address;
static _Alignas(64) char heap[1 << 20];
static size_t top;
void *EXPORT(alloc)(size_t n) { void *p = heap + top; top += (n + 63) & ~63; return p; }
"#;

struct Field {
    item: Item,
    /// Of an array, outermost first.
    counts: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Item {
    Scalar(usize),
    Struct(usize),
}

struct Generator {
    state: u64,
    structs: Vec<Vec<Field>>,
    /// Of the value that is being made: each number's C type, path and value.
    leaves: Vec<(&'static str, String, usize)>,
}

impl Generator {
    fn below(&mut self, end: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % end
    }

    fn field(&mut self) -> Field {
        // Only the first few nest, which keeps the values small.
        let known = self.structs.len().min(6);
        let item = match self.below(5) {
            0 if known > 0 => Item::Struct(self.below(known)),
            _ => Item::Scalar(self.below(SCALARS.len())),
        };
        let dimensions = self.below(8).saturating_sub(5);
        Field { item, counts: (0..dimensions).map(|_| 1 + self.below(3)).collect() }
    }

    /// As C and as a step write it.
    fn value(&mut self, item: Item, counts: &[usize], path: &str) -> (String, String) {
        let listed = |parts: Vec<(String, String)>| {
            let (c, step): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
            (format!("{{{}}}", c.join(", ")), step.join(", "))
        };
        match (counts, item) {
            ([count, inner @ ..], _) => {
                let (c, step) = listed((0..*count).map(|i| self.value(item, inner, &format!("{path}[{i}]"))).collect());
                let is_bytes = inner.is_empty() && matches!(item, Item::Scalar(it) if SCALARS[it].1 == "u8");
                (c, if is_bytes { format!("bytes([{step}])") } else { format!("[{step}]") })
            }
            ([], Item::Struct(index)) => {
                let mut parts = Vec::new();
                for position in 0..self.structs[index].len() {
                    let Field { item, counts } = &self.structs[index][position];
                    let (c, step) = self.value(*item, &counts.clone(), &format!("{path}.f{position}"));
                    parts.push((c, format!("'f{position}': {step}")));
                }
                let (c, step) = listed(parts);
                (c, format!("{{{step}}}"))
            }
            ([], Item::Scalar(index)) => {
                let (c_type, name) = SCALARS[index];
                let n = if name == "bool" { self.below(2) } else { 1 + self.below(127) };
                self.leaves.push((c_type, path[1..].to_owned(), n));
                let step = match name {
                    "bool" => (n == 1).to_string(),
                    "f32" | "f64" => format!("{n}.0"),
                    _ => n.to_string(),
                };
                (format!("({c_type}){n}"), step)
            }
        }
    }
}

/// A C file, its `[types]`, and the rest of a spec. Only DWARF can tell of packing, so with that there are no `[types]`.
fn generate(seed: u64, packs: bool) -> (String, String, String) {
    let mut generator = Generator { state: seed, structs: Vec::new(), leaves: Vec::new() };
    let (mut c, mut types) = (PRELUDE.to_owned(), "[types]\n".to_owned());
    let mut spec = "[memory]\nalloc = 'alloc(size)'\n".to_owned();
    for index in 0..STRUCTS {
        let fields: Vec<_> = (0..1 + generator.below(6)).map(|_| generator.field()).collect();
        let (mut members, mut declared) = (String::new(), Vec::new());
        for (position, Field { item, counts }) in fields.iter().enumerate() {
            let (c_type, name) = match *item {
                Item::Scalar(it) => (SCALARS[it].0.to_owned(), SCALARS[it].1.to_owned()),
                Item::Struct(it) => (format!("t{it}"), format!("t{it}")),
            };
            let counts: String = counts.iter().map(|count| format!("[{count}]")).collect();
            members += &format!("{c_type} f{position}{counts}; ");
            declared.push(format!("f{position}: {name}{counts}"));
        }
        let attribute = match generator.below(4) {
            0 if packs => "__attribute__((packed))",
            1 if packs && fields.len() > 1 => "__attribute__((aligned(32)))",
            _ => "",
        };
        generator.structs.push(fields);
        let name = format!("t{index}");
        _ = writeln!(types, "{name} = '{{ {} }}'", declared.join(", "));

        // The second of two items is where `sizeof` puts it.
        let mut tests = String::new();
        let [(first_in_c, first), (second_in_c, second)] = [0, 1].map(|item| {
            let value = generator.value(Item::Struct(index), &[], "");
            for (c_type, path, n) in generator.leaves.drain(..) {
                _ = writeln!(tests, "item = {item}; if (AT({c_type}, {name}, {path}) != ({c_type}){n}) return 0;");
            }
            value
        });
        _ = writeln!(
            c,
            "typedef struct {attribute} {{ {members}}} {name};
            static const {name} known{index}[2] = {{{first_in_c}, {second_in_c}}};
            const {name} *EXPORT(read{index})(void) {{ return known{index}; }}
            _Bool EXPORT(write{index})(const char *p) {{ size_t item; {tests} return 1; }}
            {name} EXPORT(pass{index})({name} value) {{ return value; }}"
        );
        _ = writeln!(
            spec,
            "[functions.read{index}]\nsignature = '() -> list<{name}>[2]'
            [functions.write{index}]\nsignature = '(p: list<{name}>[2]) -> bool'
            [functions.pass{index}]\nsignature = '(value: {name}) -> {name}'\nfn = 'ret == value'
            [[scenario]]\nname = '{name}'\nsteps = '''
            expect read{index}() == [{first}, {second}]
            expect write{index}([{first}, {second}])
            pass{index}({first})
            '''"
        );
    }
    (c, types, spec)
}

#[test]
fn structs_are_laid_out_as_clang_lays_them_out() {
    for (seed, target, packs) in [(1, "wasm32", false), (2, "wasm64", false), (3, "wasm32", true), (4, "wasm64", true)]
    {
        let (folder, (c, types, spec)) = (Folder::new(), generate(seed, packs));
        let Some(()) = compile(folder.write("guest.c", c), target, "-g", &["guest"]) else { return };
        folder.write("dwarf.toml", format!("guest = 'guest.wasm'\n{spec}"));
        folder.run("test dwarf.toml").exits(0).prints(&format!("scenarios: {STRUCTS} passed"));
        if !packs {
            compile(&folder, target, "", &["guest"]);
            folder.write("types.toml", format!("guest = 'guest.wasm'\n{types}{spec}"));
            folder.run("test types.toml").exits(0).prints(&format!("scenarios: {STRUCTS} passed"));
        }
    }
}
