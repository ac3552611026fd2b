//! Every key of a spec. The reader refuses any other, and the JSON Schema is made from these tables.

use super::Section;

pub(crate) struct Key {
    pub name: &'static str,
    pub shape: Shape,
    pub meaning: &'static str,
}

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    Version,
    Text,
    Flag,
    Count,
    Number,
    Duration,
    Size,
    OneOf(&'static [&'static str]),
    /// An expression, a list of them or a table of them.
    Clauses,
    Raises,
    ListOf(&'static Shape),
    /// A table whose keys are the author's own.
    Named(&'static Shape),
    Table(&'static [Key]),
    /// A path, or a table with one.
    Folder,
    /// A type, or a table that describes one.
    Type,
    Contracts(Section),
}

const fn key(name: &'static str, shape: Shape, meaning: &'static str) -> Key {
    Key { name, shape, meaning }
}

pub(super) const ON_ERROR: &[&str] = &["fail", "record"];
pub(super) const CALLS: &[&str] = &["all", "boundary"];
pub(super) const MEMORY_CHECKS: &[&str] = &["bounds", "free", "leak", "stack", "stale"];
pub(super) const TOOLCHAINS: &[&str] = &["wasm-bindgen", "emscripten", "assemblyscript"];

pub(super) const TOP: &[Key] = &[
    key("version", Shape::Version, "The version of the spec format."),
    key("name", Shape::Text, "The prefix of this spec's property ids. By default, the file's stem."),
    key("guest", Shape::Text, "The .wasm or .wat file, relative to the spec."),
    key(
        "guests",
        Shape::Named(&Shape::Text),
        "The specs of further guests, whose functions steps call as NAME.f(...).",
    ),
    key("sha256", Shape::Text, "The digest that the guest's file must have."),
    key(
        "toolchain",
        Shape::OneOf(TOOLCHAINS),
        "What built the guest. It supplies the allocator, start-up and imports.",
    ),
    key("on_error", Shape::OneOf(ON_ERROR), "Whether a violation stops the call, or is only recorded."),
    key("calls", Shape::OneOf(CALLS), "Whether the guest's own calls of its exports are checked too."),
    key("setup", Shape::Text, "Steps run on each new instance."),
    key("teardown", Shape::Text, "Steps run after each scenario."),
    key("invariant", Shape::Clauses, "What must hold whenever a call from the host returns."),
    key("functions", Shape::Contracts(Section::Functions), "Contracts on exports, by name or pattern."),
    key("procedures", Shape::Contracts(Section::Procedures), "Functions that are written as steps."),
    key("internal", Shape::Contracts(Section::Internal), "Contracts on functions, by their name in the name section."),
    key("imports", Shape::Contracts(Section::Imports), "Contracts and stubs on imports, by \"MODULE.NAME\"."),
    key(
        "predicates",
        Shape::Named(&Shape::Text),
        "Named expressions: `name` sees `it`, and \"name(a, b)\" its parameters.",
    ),
    key("state", Shape::Named(&Shape::Text), "Variables kept for each instance, with their types."),
    key("types", Shape::Named(&Shape::Type), "Names for structs, enums and other types."),
    key("memory", Shape::Table(MEMORY), "How a step passes a value that lies in memory, and what is checked there."),
    key("js", Shape::Table(JS), "How the guest names JavaScript values by index."),
    key("globals", Shape::Named(&Shape::Number), "The values of imported globals, by \"MODULE.NAME\"."),
    key("scenario", Shape::ListOf(&Shape::Table(SCENARIO)), "Steps that `proviso test` runs on a fresh instance."),
    key("fuzz", Shape::Table(FUZZ), "What the search starts from, and what it leaves out."),
    key("limits", Shape::Table(LIMITS), "Limits on a run or a scenario."),
    key("wasi", Shape::Table(WASI), "What a WASI guest is given."),
    key(
        "waive",
        Shape::Named(&Shape::Text),
        "Property ids that fail no gate, each with the reason. \"ID at PLACE\" waives one place in the guest.",
    ),
];

/// The top-level keys whose loss would leave something unchecked.
pub(super) const SLIPPERY: [&str; 6] = ["invariant", "setup", "teardown", "sha256", "on_error", "calls"];

pub(super) const EMBEDDED: [&str; 7] = ["version", "name", "functions", "internal", "imports", "predicates", "types"];

pub(super) const MEMORY: &[Key] = &[
    key("alloc", Shape::Text, "An expression that gives the address of `size` new bytes, aligned to `align`."),
    key("free", Shape::Text, "An expression that frees the `size` bytes at `ptr`."),
    key(
        "stack",
        Shape::Text,
        "An expression that takes `size` bytes of the guest's stack, and gives their address. A negative `size` gives them back.",
    ),
    key("checks", Shape::ListOf(&Shape::OneOf(MEMORY_CHECKS)), "The faults in the use of memory that are looked for."),
];

pub(super) const TYPE: &[Key] = &[
    key("is", Shape::Text, "The type of its value."),
    key("read", Shape::Text, "An expression that gives the value at the address `it`."),
    key("write", Shape::Text, "The function or procedure that takes a value, and gives its address."),
];

pub(super) const JS: &[Key] = &[
    key(
        "undefined",
        Shape::Count,
        "The index of `undefined`, which `null`, `true` and `false` follow. By default, 128.",
    ),
    key("table", Shape::Text, "The exported table that holds the values, if the guest has one."),
    key("alloc", Shape::Text, "The export that gives a free index of that table."),
    key("free", Shape::Text, "The export that takes an index back."),
];

pub(super) const SCENARIO: &[Key] = &[
    key("name", Shape::Text, "What reports call it."),
    key("steps", Shape::Text, "Its steps, one to a line."),
    key("given", Shape::Named(&Shape::Text), "Variables whose values are generated, with their types."),
    key("where", Shape::Clauses, "What the generated values must meet."),
    key("cases", Shape::Count, "How many cases `proviso test` generates. By default, 100."),
];

pub(super) const FUZZ: &[Key] = &[
    key("corpus", Shape::Text, "A folder of inputs, which `proviso fuzz` extends and `proviso test` replays."),
    key("seeds", Shape::ListOf(&Shape::Text), "Files, or folders of them, to try wherever bytes or a string is taken."),
    key("tokens", Shape::ListOf(&Shape::Text), "Words to put into inputs."),
    key("dictionary", Shape::Text, "A file of tokens, in the format of libFuzzer and AFL."),
    key("skip", Shape::ListOf(&Shape::Text), "Functions and scenarios that are not driven, by name or pattern."),
];

pub(super) const LIMITS: &[Key] = &[
    key("timeout", Shape::Duration, "A number with ms, s or m."),
    key("memory", Shape::Size, "Bytes, or a number with KiB, MiB or GiB."),
    key("fuel", Shape::Count, "Roughly, how many instructions may run."),
];

pub(super) const WASI: &[Key] = &[
    key("args", Shape::ListOf(&Shape::Text), "The arguments after the program's name."),
    key("env", Shape::Named(&Shape::Text), "Environment variables."),
    key("stdin", Shape::Text, "The text of standard input."),
    key("dirs", Shape::Named(&Shape::Folder), "For each path in the guest, a folder under the spec's own."),
];

pub(super) const FOLDER: &[Key] = &[
    key("path", Shape::Text, "The folder, under the spec's own."),
    key("write", Shape::Flag, "The guest may change it under `proviso test` and `proviso fuzz`."),
];

const CONTRACT: &[Key] = &[
    key("signature", Shape::Text, "Names and types, as in \"(x: s32, text: string) -> u32\"."),
    key("args", Shape::Named(&Shape::Clauses), "Preconditions by parameter, which is `it`."),
    key("requires", Shape::Clauses, "Preconditions on all the parameters."),
    key("before", Shape::Text, "Steps run before the body."),
    key("raises", Shape::Raises, "The traps that are allowed: a kind, a list, or a table of kind to condition."),
    key("ret", Shape::Clauses, "Postconditions on the result alone, which is `it`."),
    key("fn", Shape::Clauses, "Postconditions on the parameters, `ret` and `old(E)`."),
    key("fn_p", Shape::Clauses, "Postconditions on the result, which is `it`, the parameters and `old(E)`."),
    key("sometimes", Shape::Clauses, "What must be true of at least one call."),
    key("after", Shape::Text, "Steps run after the body."),
    key("on_error", Shape::OneOf(ON_ERROR), "Whether a violation stops the call, or is only recorded."),
    key("calls", Shape::OneOf(CALLS), "Whether the guest's own calls are checked too."),
    key("optional", Shape::Flag, "The function need not be called."),
    key("pure", Shape::Flag, "Clauses may call the function."),
    key("export", Shape::Text, "The export's real name, when this contract's name is an alias."),
    key("import", Shape::Text, "The import's real \"MODULE.NAME\", when this contract's name is an alias."),
    key("stub", Shape::Text, "Steps that answer the import."),
    key("steps", Shape::Text, "What the procedure does."),
];

pub(super) fn contract(section: Section) -> impl Iterator<Item = &'static Key> + Clone {
    CONTRACT.iter().filter(move |key| match key.name {
        "export" => section == Section::Functions,
        "import" | "stub" => section == Section::Imports,
        "steps" => section == Section::Procedures,
        "calls" => section != Section::Procedures,
        "pure" => matches!(section, Section::Functions | Section::Internal),
        _ => true,
    })
}
