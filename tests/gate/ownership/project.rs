//! Random guests and specs, and their files.

use crate::gate::support::Folder;
use proptest::collection::vec;
use proptest::prelude::*;

/// Each is also the message of its assertion, so that all guests have the same few.
pub const KINDS: [&str; 5] = ["Always", "AlwaysOrUnreachable", "Sometimes", "Reachable", "Unreachable"];

#[derive(Clone, Debug)]
pub struct Project {
    /// For each of `KINDS`, whether the guest asserts it.
    pub guests: Vec<[Site; 5]>,
    pub specs: Vec<Spec>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Site {
    Absent,
    /// In the guest's own code, though at the same path and line as in every other guest.
    Own,
    /// In a crate that guests share.
    Linked,
}

#[derive(Clone, Debug)]
pub struct Spec {
    pub guest: usize,
    /// For each of `KINDS`. It means nothing where the guest lacks the assertion.
    pub waives: [bool; 5],
    pub clause: Clause,
    pub scenarios: Vec<Vec<Step>>,
}

/// That `echo` gives 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Clause {
    Absent,
    InForce,
    Waived,
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// Does nothing where the guest lacks the assertion.
    Assert(usize, bool),
    Echo(bool),
    Expect(bool),
}

pub fn any_project() -> impl Strategy<Value = Project> {
    use proptest::array::uniform5;
    use proptest::bool::weighted;
    let site = prop_oneof![3 => Just(Site::Absent), 2 => Just(Site::Own), 1 => Just(Site::Linked)];
    let step = prop_oneof![
        6 => (0..KINDS.len(), weighted(0.75)).prop_map(|(kind, holds)| Step::Assert(kind, holds)),
        2 => weighted(0.85).prop_map(Step::Echo),
        1 => weighted(0.85).prop_map(Step::Expect),
    ];
    let clause = prop_oneof![2 => Just(Clause::Absent), 1 => Just(Clause::InForce), 1 => Just(Clause::Waived)];
    let spec = (0..3usize, uniform5(weighted(0.4)), clause, vec(vec(step, 1..5), 0..4))
        .prop_map(|(guest, waives, clause, scenarios)| Spec { guest, waives, clause, scenarios });
    (vec(uniform5(site), 1..=3), vec(spec, 1..=4)).prop_map(|(guests, mut specs)| {
        specs.iter_mut().for_each(|spec| spec.guest %= guests.len());
        Project { guests, specs }
    })
}

impl Project {
    /// As `g0.wat`, `s0.toml` and so on.
    pub fn write(&self, folder: &Folder) {
        for (number, sites) in self.guests.iter().enumerate() {
            folder.write(&format!("g{number}.wat"), guest_text(sites));
        }
        for (number, spec) in self.specs.iter().enumerate() {
            folder.write(&format!("s{number}.toml"), spec_text(spec, &self.guests[spec.guest]));
        }
    }
}

fn guest_text(sites: &[Site; 5]) -> String {
    let mut fields = String::new();
    for (number, (kind, site)) in KINDS.iter().zip(sites).enumerate() {
        let mut body = String::new();
        if *site != Site::Absent {
            let class = if *site == Site::Linked { "library" } else { "" };
            let record = ["1", kind, "", kind, "main.rs", "1", "1", class, "", ""].join("\0");
            let (address, length, text) = (100 * number, record.len(), record.replace('\0', "\\00"));
            fields += &format!(r#"(@custom "proviso.catalog" "{text}") (data (i32.const {address}) "{text}")"#);
            body = format!("i32.const {address} i32.const {length} local.get 0 i32.const 0 i32.const 0 call $hit");
        }
        fields += &format!(r#"(func (export "assert{number}") (param i32) {body})"#);
    }
    format!(
        r#"(module (import "proviso:guest/host@1.0.0" "hit" (func $hit (param i32 i32 i32 i32 i32)))
             (memory (export "memory") 1) (@custom "proviso.catalog" "") {fields}
             (func (export "echo") (param i32) (result i32) local.get 0))"#
    )
}

fn spec_text(spec: &Spec, sites: &[Site; 5]) -> String {
    let mut text = format!("guest = 'g{}.wat'\n", spec.guest);
    if spec.clause != Clause::Absent {
        text += "functions.echo.ret = 'it == 1'\n";
    }
    if spec.clause == Clause::Waived {
        text += "waive.'echo: ret' = 'known'\n";
    }
    for (number, kind) in KINDS.iter().enumerate() {
        if spec.waives[number] && sites[number] != Site::Absent {
            text += &format!("waive.{kind} = 'known'\n");
        }
    }
    let step_text = |step: &Step| match *step {
        Step::Assert(kind, holds) => format!("assert{kind}({})", u8::from(holds)),
        Step::Echo(holds) => format!("echo({})", u8::from(holds)),
        Step::Expect(holds) => format!("expect mem.u8(9999) == {}", u8::from(!holds)),
    };
    for (number, steps) in spec.scenarios.iter().enumerate() {
        let steps: Vec<_> = steps.iter().map(step_text).collect();
        text += &format!("[[scenario]]\nname = 'n{number}'\nsteps = '{}'\n", steps.join("; "));
    }
    text
}
