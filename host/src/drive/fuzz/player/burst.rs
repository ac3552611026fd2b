//! Calls of a function of integers in a guest with no state. None can affect the next, so only the last is kept.

use super::{Player, first_false, preconditions};
use crate::drive::Ending;
use crate::drive::fuzz::draw::interesting_integer;
use crate::drive::fuzz::sequence::{Intent, Move};
use crate::drive::fuzz::tape::{Choice, Tape};
use crate::drive::fuzz::targets::Kind;
use crate::expr::Value;
use crate::expr::eval::{Argument, NoGuest, Stop};
use crate::expr::tree::Op;
use crate::guest::component::Wit;
use crate::runtime::lock;
use crate::spec::OnError;

impl Player<'_> {
    /// Tries `count` inputs, unless the target needs more care. Gives how many became calls.
    pub(super) fn burst(&mut self, index: usize, count: usize) -> Result<usize, Ending> {
        let (fuzzer, target) = (self.fuzzer, &self.fuzzer.targets[index]);
        let (Kind::Call { callee, contract, may_refuse: false }, Some(random)) = (target.kind, &mut self.random) else {
            return Ok(0);
        };
        let (plan, inputs) = (fuzzer.sandbox.plan(), &target.inputs);
        let conditions: Vec<_> = preconditions(&plan.contracts[contract]).collect();
        let needs_guest = conditions
            .iter()
            .flat_map(|(node, _)| node.walk())
            .any(|node| matches!(node.op, Op::PureCall(_) | Op::Comprehension(..)));
        let are_integers = inputs.parts.iter().all(|part| matches!(part.ty, Wit::Int(_)));
        let is_metered = fuzzer.sandbox.limits.fuel.is_some();
        if needs_guest || is_metered || !are_integers || !inputs.has_only_bounds || inputs.all.len() > 3 {
            return Ok(0);
        }
        let goes_on_when_broken = plan.contracts.iter().any(|contract| contract.on_error == OnError::Record);
        let (mut slots, mut values) = (vec![Value::Nothing; plan.contracts[contract].slots], [0; 3]);
        let (mut tried, mut made, trail) = (0, 0, self.trail);
        let mut next = || {
            while tried < count && !(goes_on_when_broken && lock(trail).broken.is_some()) {
                tried += 1;
                for (position, bounds) in inputs.bounds.iter().enumerate() {
                    values[position] = interesting_integer(random, *bounds, &fuzzer.constants, &values);
                    slots[position] = Value::Int(values[position]);
                }
                if matches!(first_false(&mut NoGuest, &mut slots, conditions.iter().copied()), Ok(None)) {
                    made += 1;
                    return Some(values.map(|n| n as i64));
                }
            }
            None
        };
        let outcome = loop {
            match self.machine.repeat(callee, &mut next) {
                None => return Ok(0),
                // `raises` allows it.
                Some(Err(Stop::Trap(_))) => {}
                Some(outcome) => break outcome,
            }
        };
        let mut trail = lock(trail);
        if let Some(tally) = trail.tallies.get_mut(index) {
            tally.accepted += made as u64;
            tally.refused += (tried - made) as u64;
        }
        if outcome.is_ok() && trail.broken.is_none() {
            return Ok(made);
        }
        let choice = |(position, &(low, high))| Choice { value: values[position], low, high, section: position + 1 };
        let tape = Tape { choices: inputs.bounds.iter().enumerate().map(choice).collect(), items: Vec::new() };
        let arguments = tape.choices.iter().map(|choice| Argument::Value(Value::Int(choice.value))).collect();
        trail.moves.push(Move { intent: Intent { target: index, tape }, arguments, fed: Vec::new(), expected: None });
        Err(outcome.map_or_else(|stop| self.ending(stop), |()| Ending::Violated))
    }
}
