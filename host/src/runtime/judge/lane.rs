//! The fast lane for calls that pass only integers. While all holds, no value is built and one count
//! stands for all the clauses. Anything else, and a contract's first call, takes the ordinary way.

use super::{Call, Judge, lock};
use crate::catalog::Tally;
use crate::expr::eval::plain_truth;
use crate::expr::{IntType, Value};
use crate::guest::component::Wit;
use crate::plan::{Abi, Clause, Contract, PropertyIndex};
use crate::spec::ValueType;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

const MOST_PARAMETERS: usize = 4;

/// The bits of a call's arguments.
pub(crate) type Words = [u64; MOST_PARAMETERS];

pub(crate) struct Lane {
    contract: usize,
    parameters: Vec<IntType>,
    result: Option<IntType>,
    entered: Arc<Tally>,
    left: Arc<Tally>,
}

/// A narrow integer is carried by 32 bits, which may be outside it.
#[inline]
fn decode(ty: IntType, word: u64) -> i128 {
    match (ty.bits == 64, ty.signed) {
        (true, true) => (word as i64).into(),
        (false, true) => (word as i32).into(),
        (_, false) => (if ty.bits == 64 { word } else { word & u64::from(u32::MAX) }).into(),
    }
}

#[inline]
fn fits(ty: IntType, word: u64) -> bool {
    ty.bits >= 32 || ty.holds(decode(ty, word))
}

/// The types of its parameters and result, if it can have a lane.
fn integer_types(contract: &Contract) -> Option<(Vec<IntType>, Option<IntType>)> {
    let of_core = |ty: ValueType| match ty {
        ValueType::Int(int) => Some(int),
        ValueType::Undeclared { bits } => Some(IntType { signed: true, bits }),
        ValueType::Pointer => Some(IntType { signed: false, bits: 64 }),
        _ => None,
    };
    let mut types: Vec<_> = match &contract.layout.abi {
        Abi::Core(signature) => {
            signature.parameter_types().chain(signature.results.iter().copied()).map(of_core).collect::<Option<_>>()?
        }
        Abi::Component(function) => {
            function.types().map(|ty| if let Wit::Int(int) = ty { Some(*int) } else { None }).collect::<Option<_>>()?
        }
    };
    let results = types.split_off(contract.layout.parameters.len());
    let is_only_clauses =
        contract.olds.is_empty() && contract.before.is_empty() && contract.after.is_empty() && !contract.is_watched;
    let is_small = types.len() <= MOST_PARAMETERS && results.len() <= 1 && contract.sometimes.len() <= 64;
    (is_only_clauses && is_small).then(|| (types, results.first().copied()))
}

#[inline]
fn all_true(clauses: &[Clause], proven: usize, variable: &impl Fn(usize) -> Option<i128>) -> bool {
    clauses.iter().skip(proven.saturating_sub(1)).all(|clause| plain_truth(&clause.node, variable) == Some(true))
}

impl Lane {
    #[inline]
    fn parameter(&self, words: &Words, slot: usize) -> Option<i128> {
        Some(decode(*self.parameters.get(slot)?, *words.get(slot)?))
    }

    pub(crate) fn parameters(&self) -> &[IntType] {
        &self.parameters
    }

    pub(crate) fn result(&self) -> Option<IntType> {
        self.result
    }
}

impl Judge {
    #[inline]
    pub(crate) fn lane(&self, contract: usize) -> Option<&Lane> {
        self.lanes[contract].get()?.as_ref()
    }

    /// Call it when every check of a call has held, and so has been logged.
    pub(super) fn open_lane(&self, index: usize) {
        self.lanes[index].get_or_init(|| {
            let contract = &self.plan.contracts[index];
            let (parameters, result) = integer_types(contract).filter(|_| !self.surroundings.traces)?;
            let tally = |checks: Vec<PropertyIndex>, clauses: &[Clause]| {
                let all = checks.into_iter().chain(clauses.iter().map(|clause| clause.property));
                self.surroundings.recorder.tally(all.filter_map(|property| self.listed(property).cloned()).collect())
            };
            let entered = tally(contract.parameter_checks.iter().flatten().copied().collect(), &contract.preconditions);
            let left = tally(
                contract.result_check.into_iter().chain(contract.raises.iter().map(|raises| raises.property)).collect(),
                &contract.postconditions,
            );
            Some(Lane { contract: index, parameters, result, entered, left })
        });
    }

    #[inline]
    fn admits(&self, lane: &Lane, words: &Words, proven: usize) -> bool {
        lane.parameters.iter().zip(words).all(|(ty, word)| fits(*ty, *word))
            && all_true(&self.plan.contracts[lane.contract].preconditions, proven, &|slot| lane.parameter(words, slot))
    }

    /// Whether the preconditions plainly hold. If so, they are counted.
    #[inline]
    pub(crate) fn pass_before_body(&self, lane: &Lane, words: &Words) -> bool {
        self.admits(lane, words, 0).then(|| lane.entered.hit()).is_some()
    }

    /// Whether all that follows the body plainly holds. If so, it is counted.
    #[inline]
    pub(crate) fn pass_after_body(&self, lane: &Lane, words: &Words, result: u64, proven: usize) -> bool {
        let contract = &self.plan.contracts[lane.contract];
        let variable = |slot| {
            if slot == lane.parameters.len() {
                lane.result.map(|ty| decode(ty, result))
            } else {
                lane.parameter(words, slot)
            }
        };
        if !lane.result.is_none_or(|ty| fits(ty, result)) || !all_true(&contract.postconditions, proven, &variable) {
            return false;
        }
        let outcomes = contract
            .sometimes
            .iter()
            .rev()
            .try_fold(0u64, |bits, clause| Some(bits << 1 | u64::from(plain_truth(&clause.node, &variable)?)));
        let Some(outcomes) = outcomes else { return false };
        (0..)
            .zip(&contract.sometimes)
            .for_each(|(position, clause)| self.count(clause.property, outcomes >> position & 1 == 1));
        lane.left.hit();
        true
    }

    /// As `enter`, unless the call must take the ordinary way.
    #[inline]
    pub(crate) fn enter_by_lane(&self, contract: usize, words: &Words, proven: usize) -> Option<usize> {
        let lane = self.lane(contract).filter(|lane| self.admits(lane, words, proven))?;
        let running = &mut *lock(&self.running);
        if running.host.has_unfit_arguments() {
            return None;
        }
        let origin = running.host.origin_of(&self.plan, contract);
        let token =
            running.push(Call { origin, words: Some(*words), ..Call::begun_unseen(contract, Vec::new()) }).ok()?;
        self.running_count.store(token + 1, Relaxed);
        lane.entered.hit();
        Some(token)
    }

    /// Whether the call that began at `token` has been ended here.
    #[inline]
    pub(crate) fn leave_by_lane(&self, token: usize, result: u64, proven: usize) -> bool {
        let calls = &mut lock(&self.running).calls;
        let passed = match calls.get(token..) {
            Some([Call { contract, words: Some(words), .. }]) => {
                self.lane(*contract).is_some_and(|lane| self.pass_after_body(lane, words, result, proven))
            }
            _ => false,
        };
        passed.then(|| self.truncate(calls, token)).is_some()
    }

    /// Gives a call that began in a lane its values, for the ordinary way.
    pub(crate) fn fill_slots(&self, call: &mut Call) {
        if let Some((words, lane)) = call.words.take().zip(self.lane(call.contract)) {
            let value = |slot| lane.parameter(&words, slot).map_or(Value::Nothing, Value::Int);
            call.slots = (0..self.plan.contracts[call.contract].slots).map(value).collect();
        }
    }
}
