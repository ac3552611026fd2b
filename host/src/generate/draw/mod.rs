//! Draws values that follow the rules, given the instance as it is now and the inputs drawn so far.

mod collection;
mod declared;
mod http;
mod number;
mod pattern;
mod text;

pub(crate) use http::Syntax;
pub(crate) use text::DrawnText;

use super::constants::Constants;
use super::history::{History, Produced};
use super::inputs::{Inputs, narrow};
use super::rules::{Bounds, Demand, Part, Rule, Sum};
use super::tape::Chooser;
use crate::abi::{ValueType, Wit};
use crate::expr::Value;
use crate::expr::check::Passed;
use crate::expr::eval::{Evaluator, Machine};
use crate::expr::tree::Node;
use std::sync::Arc;

/// How many times the bounds are passed from rule to rule before a draw.
const PROPAGATIONS: usize = 6;
const SMALL: i128 = 256;

/// An earlier result that an input uses.
#[derive(Clone)]
pub(crate) struct Fed {
    /// The position of the input, if it is all of it.
    pub input: Option<usize>,
    pub produced: Produced,
    /// The call takes the handle away.
    pub is_given: bool,
    /// The position on the tape of the choice that picked it from among its like.
    pub choice: usize,
}

pub(crate) struct Drawer<'a> {
    pub inputs: &'a Inputs,
    pub constants: &'a Constants,
    pub machine: &'a mut dyn Machine,
    /// An input that is not drawn yet is missing there, so a rule that needs it waits.
    pub slots: &'a mut [Value],
    pub history: &'a mut History,
    pub chooser: Chooser<'a>,
    pub fed: Vec<Fed>,
    pub texts: Vec<DrawnText>,
    pub bounds: &'a mut Vec<Bounds>,
    pub rules: Vec<&'a Rule>,
    /// The values beside the part that is being drawn, for its length.
    pub seen: Vec<Value>,
}

pub(crate) enum Undrawn<'a> {
    /// One of this type is needed, and none is live.
    Handle(&'a Wit),
    /// A length has no value, or is too great.
    Length,
}

pub(crate) type Drawn<'a> = Result<Value, Undrawn<'a>>;

impl<'a> Drawer<'a> {
    /// Puts every input in its slot.
    pub(crate) fn draw(&mut self) -> Result<(), Undrawn<'a>> {
        let inputs = self.inputs;
        self.bounds.clone_from(&inputs.bounds);
        self.activate(&inputs.rules);
        for &position in &inputs.order {
            self.chooser.begin_section(position + 1);
            let input = &inputs.all[position];
            if inputs.parts[input.part].is_sized {
                self.seen = match inputs.answers {
                    Some(parameters) => self.slots[..parameters].to_vec(),
                    None => inputs.all.iter().map(|input| self.slots[input.slot].clone()).collect(),
                };
            }
            self.slots[input.slot] = self.input(position)?;
        }
        Ok(())
    }

    fn activate(&mut self, rules: &'a [Rule]) {
        for rule in rules {
            match rule {
                Rule::OneOf(branches) => self.activate_one_of(branches),
                _ => self.rules.push(rule),
            }
        }
    }

    fn activate_one_of(&mut self, branches: &'a [Vec<Rule>]) {
        let branch = self.chooser.index(branches.len());
        self.activate(&branches[branch]);
    }

    fn demands(&self, part: usize) -> Vec<&'a Demand> {
        let about = |rule: &&'a Rule| match rule {
            Rule::About(subject, demand) if *subject == part => Some(demand),
            _ => None,
        };
        self.rules.iter().filter_map(about).collect()
    }

    fn evaluate(&mut self, node: &Node) -> Option<Value> {
        Evaluator::new(self.machine, self.slots).value(node).ok()
    }

    fn evaluate_integer(&mut self, node: &Node) -> Option<i128> {
        if let Value::Int(n) = self.evaluate(node)? { Some(n) } else { None }
    }

    fn bounds_of(&mut self, part: usize) -> Bounds {
        for _ in 0..PROPAGATIONS {
            let mut has_changed = false;
            for index in 0..self.rules.len() {
                if let Rule::NotPositive(sum) = self.rules[index] {
                    has_changed |= self.propagate(sum) == Some(true);
                }
            }
            if !has_changed {
                break;
            }
        }
        self.bounds[part]
    }

    fn propagate(&mut self, sum: &Sum) -> Option<bool> {
        let mut least = sum.constant;
        for (scale, node) in &sum.others {
            least = least.checked_add(self.evaluate_integer(node)?.checked_mul(*scale)?)?;
        }
        let mut terms = Vec::new();
        for (part, scale, factor) in &sum.terms {
            let coefficient =
                factor.as_ref().map_or(Some(1), |node| self.evaluate_integer(node))?.checked_mul(*scale)?;
            let (low, high) = self.bounds[*part];
            let own_least = coefficient.checked_mul(if coefficient > 0 { low } else { high })?;
            least = least.checked_add(own_least)?;
            terms.push((*part, coefficient, own_least));
        }
        // A list may be empty, so a rule about its items binds nothing else.
        let is_in_list = |part: usize| self.inputs.parts[part].is_in_list;
        let is_about_items = terms.iter().any(|term| is_in_list(term.0));
        let mut has_changed = false;
        for (part, coefficient, own_least) in terms.into_iter().filter(|term| is_in_list(term.0) == is_about_items) {
            has_changed |= narrow(&mut self.bounds[part], coefficient, own_least.checked_sub(least)?);
        }
        Some(has_changed)
    }

    /// An earlier result, or else a value of its own.
    fn input(&mut self, position: usize) -> Drawn<'a> {
        let input = &self.inputs.all[position];
        let Part { ty, declared, is_sized, factors, .. } = &self.inputs.parts[input.part];
        let is_free = self.chooser.old_text(input.part).is_none()
            && !is_sized
            && *factors == 0
            && !matches!(declared, Some(ValueType::Enum(_)))
            && matches!(input.passed, Passed::Value | Passed::Optional);
        if !self.history.feeds_results
            || !is_free
            || !matches!(ty, Wit::Int(_) | Wit::String | Wit::List(_) | Wit::Record(_))
        {
            return self.value(input.part);
        }
        let (low, high) = self.bounds_of(input.part);
        let fits = |produced: &Produced| match (&produced.value, ty) {
            (Value::Int(n), Wit::Int(_)) => (low..=high).contains(n),
            _ => produced.ty == *ty,
        };
        let fitting: Vec<_> = (0..self.history.results.len()).filter(|&at| fits(&self.history.results[at])).collect();
        let (odds, start) = (if input.declared == Some(ValueType::Pointer) { 6 } else { 2 }, self.chooser.position());
        let is_fed =
            self.chooser.choose((0, fitting.len().min(1) as i128), |random| (random.below(8) < odds).into()) == 1;
        let mut index = self.chooser.index(if is_fed { fitting.len() } else { 1 });
        if !is_fed {
            let value = self.value(input.part)?;
            // As a result it keeps up when shrinking removes earlier calls. A small number may be one by chance.
            let is_telling = matches!(value, Value::Int(n) if n.abs() > SMALL);
            let is_it = |&at: &usize| is_telling && self.history.results[at].value.equals(&value);
            let Some(found) = fitting.iter().position(is_it) else { return Ok(value) };
            index = found;
            self.chooser.rewrite(start, [(1, 1), (index as i128, fitting.len() as i128 - 1)]);
        }
        let produced = self.history.results[fitting[index]].clone();
        if let Value::Int(n) = produced.value {
            self.bounds[input.part] = (n, n);
        }
        self.fed.push(Fed { input: Some(position), produced: produced.clone(), is_given: false, choice: start + 1 });
        Ok(produced.value)
    }

    /// One of the values that the rules spell out, if they do.
    fn listed_value(&mut self, part: usize, demands: &[&Demand]) -> Option<Value> {
        let mut listed: Vec<Value> = demands.iter().find_map(|demand| match demand {
            Demand::Equal(node) => Some(vec![self.evaluate(node)?]),
            Demand::Among(node) => match self.evaluate(node)? {
                Value::List(items) => Some(items.to_vec()),
                Value::Map(entries) => Some(entries.keys().cloned().map(Value::from).collect()),
                Value::Bytes(bytes) => Some(bytes.iter().map(|&byte| Value::Int(byte.into())).collect()),
                _ => None,
            },
            _ => None,
        })?;
        let (low, high) = self.bounds_of(part);
        listed.retain(|value| match (value, &self.inputs.parts[part].ty) {
            (Value::Int(n), Wit::Int(_)) => (low..=high).contains(n),
            (Value::Int(n), Wit::Char) => u32::try_from(*n).ok().and_then(char::from_u32).is_some(),
            (Value::String(case), Wit::Enum(cases)) => cases.contains(case),
            (Value::Double(x), Wit::F32) => f64::from(*x as f32) == *x,
            (Value::Double(_), ty) => *ty == Wit::F64,
            (value, ty) => !matches!(value, Value::Int(_) | Value::Null) && !matches!(ty, Wit::Int(_)),
        });
        let value = (!listed.is_empty()).then(|| listed.swap_remove(self.chooser.index(listed.len())))?;
        let measure = match &value {
            Value::Int(n) => Some(*n),
            Value::String(text) => Some(text.chars().count() as i128),
            Value::Bytes(bytes) => Some(bytes.len() as i128),
            Value::List(items) => Some(items.len() as i128),
            _ => None,
        };
        self.bounds[part] = measure.map_or(self.bounds[part], |n| (n, n));
        Some(value)
    }

    fn value(&mut self, part: usize) -> Drawn<'a> {
        let demands = self.demands(part);
        if let Some(value) = self.listed_value(part, &demands) {
            return Ok(value);
        }
        if let Some(value) = self.declared_value(part)? {
            return Ok(value);
        }
        if let Some(syntax) = self.inputs.parts[part].syntax {
            return Ok(self.http_value(part, syntax, &demands));
        }
        let (ty, children) = (&self.inputs.parts[part].ty, &self.inputs.parts[part].children);
        Ok(match ty {
            Wit::Bool => match demands[..] {
                [Demand::Truth(truth), ..] => Value::Bool(*truth),
                _ => Value::Bool(self.chooser.rarely(2)),
            },
            Wit::Int(_) | Wit::Char => Value::Int(self.integer(part, &demands)),
            Wit::F32 | Wit::F64 => Value::Double(self.double(*ty == Wit::F32, &demands)),
            Wit::String => self.text(part, &demands),
            Wit::List(item) if **item == Wit::BYTE => self.text(part, &demands),
            Wit::List(_) => self.list(part, &demands)?,
            Wit::Map(_) => self.map(part, &demands)?,
            Wit::Tuple(_) => Value::list(children.iter().map(|&child| self.value(child)).collect::<Result<_, _>>()?),
            Wit::Record(fields) => self.record(fields.iter().map(|(name, _)| name.clone()).collect(), children)?,
            Wit::Enum(cases) => Value::String(cases[self.case(cases.iter(), &demands)].clone()),
            Wit::Variant(cases) | Wit::Result(cases) => {
                let chosen = self.case(cases.iter().map(|(name, _)| name), &demands);
                let child = cases[..chosen].iter().filter(|(_, payload)| payload.is_some()).count();
                match &cases[chosen] {
                    (name, Some(_)) => Value::case(name, self.value(children[child])?),
                    (name, None) => Value::String(name.clone()),
                }
            }
            Wit::Flags(names) => {
                Value::list(names.iter().filter(|_| self.chooser.rarely(2)).cloned().map(Value::String).collect())
            }
            Wit::Option(inner) => {
                let is_null = match demands[..] {
                    [Demand::Null(is_null), ..] => *is_null,
                    _ => self.chooser.choose((0, 1), |random| (!random.one_in(4)).into()) == 0,
                };
                match (is_null, &**inner) {
                    (true, _) => Value::Null,
                    (_, Wit::Option(_)) => Value::case("some", self.value(children[0])?),
                    _ => self.value(children[0])?,
                }
            }
            Wit::Handle { resource, .. } if self.inputs.answers.is_some() => {
                self.machine.host().new_handle(&resource.full_name().into())
            }
            Wit::Handle { .. } => self.handle(ty)?,
            _ if *ty == Wit::CORE_REFERENCE && !self.chooser.rarely(2) => Value::Null,
            _ if *ty == Wit::CORE_REFERENCE => self.handle(ty).unwrap_or(Value::Null),
            Wit::Opaque(_) => return Err(Undrawn::Handle(ty)),
        })
    }

    fn case<'n>(&mut self, names: impl Iterator<Item = &'n Arc<str>>, demands: &[&Demand]) -> usize {
        let is_allowed = |name: &Arc<str>| {
            demands.iter().all(|demand| !matches!(demand, Demand::Case(case, is) if (case == name) != *is))
        };
        let allowed: Vec<_> = names.enumerate().filter(|(_, name)| is_allowed(name)).collect();
        if allowed.is_empty() { 0 } else { allowed[self.chooser.index(allowed.len())].0 }
    }

    fn handle(&mut self, ty: &'a Wit) -> Drawn<'a> {
        let is_given = matches!(ty, Wit::Handle { is_owned: true, .. });
        let is_free = |live: &&Produced| {
            !self.fed.iter().any(|fed| (is_given || fed.is_given) && fed.produced.is_handle(&live.value))
        };
        let live: Vec<_> = self.history.handles.iter().filter(|live| live.ty.ty() == ty.ty()).filter(is_free).collect();
        if live.is_empty() {
            return Err(Undrawn::Handle(ty));
        }
        let choice = self.chooser.position();
        let produced = live[self.chooser.index(live.len())].clone();
        self.fed.push(Fed { input: None, produced: produced.clone(), is_given, choice });
        Ok(produced.value)
    }
}
