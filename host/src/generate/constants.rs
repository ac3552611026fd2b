//! The constants of a spec and of its guest. Code goes wrong at the values that it names.

use crate::expr::Value;
use crate::expr::tree::{Node, Op};
use crate::generate::Random;
use crate::plan::Plan;
use indexmap::IndexSet;
use wasmparser::{Operator, Parser, Payload};

/// Starts the name of a scenario that the search prints.
pub(crate) const FOUND: &str = "found in ";
/// How many of each kind are kept.
const KEPT: usize = 4096;
const WORD_BYTES: std::ops::RangeInclusive<usize> = 2..=32;

#[derive(Default)]
struct Dictionary {
    integers: IndexSet<i128>,
    doubles: IndexSet<u64>,
    words: IndexSet<Vec<u8>>,
}

/// The spec's are few and telling, so they are kept apart from the guest's.
#[derive(Default)]
pub(crate) struct Constants([Dictionary; 2]);

impl Constants {
    pub(crate) fn of(plan: &Plan, rival: Option<&Plan>) -> Constants {
        let mut in_guest = Dictionary::default();
        // The guest is valid, so reading it again cannot fail.
        _ = in_guest.read_guest(plan.guest.bytes());
        let (mut in_spec, mut in_rival) = (Dictionary::default(), Dictionary::default());
        _ = rival.map(|rival| in_rival.read_guest(rival.guest.bytes()));
        // What only one of two builds names is as telling as what the spec does.
        let changed = in_guest.integers.symmetric_difference(&in_rival.integers).filter(|_| rival.is_some());
        changed.for_each(|n| in_spec.integer(*n));
        for node in spec_nodes(plan) {
            match &node.op {
                Op::Constant(Value::Int(n)) if n.unsigned_abs() <= u64::MAX.into() => in_spec.integer(*n),
                Op::Constant(Value::Double(x)) => in_spec.double(*x),
                Op::Constant(other) => other.as_bytes().into_iter().for_each(|word| in_spec.word(word)),
                _ => {}
            }
        }
        in_spec.words.extend(plan.search.tokens.iter().filter(|token| !token.is_empty()).cloned());
        Constants([in_spec, in_guest])
    }

    fn pick<T>(&self, random: &mut Random, kind: impl Fn(&Dictionary) -> &IndexSet<T>) -> Option<&T> {
        let first = random.below(2);
        let found = [first, 1 - first].map(|side| kind(&self.0[side])).into_iter().find(|found| !found.is_empty())?;
        found.get_index(random.below(found.len()))
    }

    pub(crate) fn integer(&self, random: &mut Random) -> Option<i128> {
        self.pick(random, |found| &found.integers).copied()
    }

    pub(crate) fn double(&self, random: &mut Random) -> Option<f64> {
        self.pick(random, |found| &found.doubles).copied().map(f64::from_bits)
    }

    /// The bytes and strings of the spec, and then its tokens.
    pub(crate) fn literals(&self) -> impl Iterator<Item = &[u8]> {
        self.0[0].words.iter().map(Vec::as_slice)
    }

    pub(crate) fn word(&self, random: &mut Random) -> Option<&[u8]> {
        self.pick(random, |found| &found.words).map(Vec::as_slice)
    }
}

fn spec_nodes(plan: &Plan) -> impl Iterator<Item = &Node> {
    let checks = plan.contracts.iter().flat_map(|contract| contract.checks.nodes());
    let invariants = plan.invariants.iter().map(|invariant| &invariant.clause.node);
    // Findings are left out, so that pasting one does not change the search.
    let generated = plan.script.scenarios.iter().filter(|scenario| !scenario.id.name.starts_with(FOUND));
    let conditions = generated.clone().flat_map(|scenario| &scenario.given).flat_map(|given| &given.conditions);
    let steps = plan.steps_of(&plan.script).chain(generated.flat_map(|scenario| &scenario.steps));
    checks.chain(invariants.chain(conditions).flat_map(Node::walk)).chain(steps.flat_map(|step| step.nodes()))
}

impl Dictionary {
    fn integer(&mut self, n: i128) {
        self.integers.extend((self.integers.len() < KEPT).then_some(n));
    }

    fn double(&mut self, x: f64) {
        self.doubles.extend((self.doubles.len() < KEPT).then_some(x.to_bits()));
    }

    fn word(&mut self, word: &[u8]) {
        self.words.extend((self.words.len() < KEPT && !word.is_empty()).then(|| word.to_vec()));
    }

    fn read_guest(&mut self, bytes: &[u8]) -> wasmparser::Result<()> {
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::CodeSectionEntry(body) if self.integers.len() < KEPT => {
                    for operator in body.get_operators_reader()? {
                        match operator? {
                            Operator::I32Const { value } => self.integer(value.into()),
                            Operator::I64Const { value } => self.integer(value.into()),
                            Operator::F32Const { value } => self.double(f32::from(value).into()),
                            Operator::F64Const { value } => self.double(value.into()),
                            _ => {}
                        }
                    }
                }
                Payload::DataSection(segments) => {
                    for segment in segments {
                        let words = segment?.data.split(|byte| !byte.is_ascii_graphic());
                        words
                            .filter(|word| WORD_BYTES.contains(&word.len()))
                            .take(KEPT)
                            .for_each(|word| self.word(word));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}
