//! Variables that change: the state, and the steps that update it.

use super::{Compiled, Core, Emitter, Val, unsupported};
use crate::expr::Type;
use crate::expr::tree::{Action, Change, Node, Slot, Step, Target};
use wasm_encoder::ValType::{F64, I32};

impl Emitter<'_> {
    /// Locals that can hold any value of a scalar type.
    pub(super) fn variable(&mut self, ty: &Type, user: &Node) -> Compiled<Val> {
        Ok(match ty {
            Type::Bool => Val::Bool(self.local(I32)),
            Type::Double => Val::Double(self.local(F64)),
            Type::Int | Type::Char => Val::Int(self.int_variable(i128::MIN, i128::MAX)),
            _ => return unsupported(&user.span, "is not a number or a bool, and would have to be kept"),
        })
    }

    pub(super) fn assign(&mut self, variable: &Val, value: &Val, user: &Node) -> Compiled<()> {
        match (variable, value) {
            (Val::Int(variable), Val::Int(value)) => self.assign_int(*variable, *value),
            (Val::Bool(variable), Val::Bool(value)) | (Val::Double(variable), Val::Double(value)) => {
                _ = self.op().local_get(*value).local_set(*variable)
            }
            _ => return unsupported(&user.span, "is not a number or a bool, and would have to be kept"),
        }
        Ok(())
    }

    pub(super) fn read(&mut self, slot: Slot, node: &Node) -> Compiled<Val> {
        let Some(value) = self.slots.get(&slot).cloned() else {
            return unsupported(
                &node.span,
                "is a vector, a reference, or a value from before the call that is not kept",
            );
        };
        if let Some(&has_value) = self.guards.get(&slot) {
            self.op().local_get(has_value);
            self.fail_unless();
        }
        if self.assigned.contains(&slot) { self.copy(value, node) } else { Ok(value) }
    }

    /// The core values in which the host is given a scalar.
    pub(in crate::weave) fn words_of(&mut self, value: &Val) -> Vec<Core> {
        match *value {
            Val::Int(n) => {
                self.push_words(n);
                self.keep_all(&[wasmparser::ValType::I64; 2])
            }
            Val::Bool(local) => vec![(local, wasmparser::ValType::I32)],
            Val::Double(local) => vec![(local, wasmparser::ValType::F64)],
            Val::Bytes(_) | Val::List(_) => Vec::new(),
        }
    }

    /// A scalar in locals of its own, which nothing later changes.
    pub(in crate::weave) fn snapshot(&mut self, node: &Node) -> Compiled<Val> {
        let value = self.value(node)?;
        self.copy(value, node)
    }

    fn copy(&mut self, value: Val, node: &Node) -> Compiled<Val> {
        let variable = self.variable(&node.ty, node)?;
        self.assign(&variable, &value, node)?;
        Ok(match (variable, value) {
            (Val::Int(variable), Val::Int(value)) => Val::Int(variable.bounded(value.min, value.max)),
            (variable, _) => variable,
        })
    }

    fn state_global(&self, index: usize, user: &Node) -> Compiled<u32> {
        match self.additions.state[index] {
            Ok(global) => Ok(global),
            Err(why) => unsupported(&user.span, why),
        }
    }

    pub(super) fn state(&mut self, index: usize, node: &Node) -> Compiled<Val> {
        let global = self.state_global(index, node)?;
        self.op().global_get(global);
        Ok(match self.plan.state[index] {
            Type::Bool => Val::Bool(self.keep(I32)),
            Type::Double => Val::Double(self.keep(F64)),
            _ => {
                self.op().global_get(global + 1);
                Val::Int(self.wide(None))
            }
        })
    }

    pub(in crate::weave) fn step(&mut self, step: &Step) -> Compiled<()> {
        match &step.action {
            Action::Change { target, path, change: Change::Set, operand } if path.is_empty() => {
                self.set(*target, operand)?
            }
            Action::If(condition, then, otherwise) => {
                self.truth(condition)?;
                self.when(None);
                then.iter().try_for_each(|step| self.step(step))?;
                self.op().else_();
                otherwise.iter().try_for_each(|step| self.step(step))?;
                self.close();
            }
            Action::For(slot, collection, body) => self.for_each(collection, &mut |emitter, item| {
                emitter.slots.insert(*slot, item);
                body.iter().try_for_each(|step| emitter.step(step))
            })?,
            _ => return unsupported(&step.span, "does more than set a number or a bool"),
        }
        Ok(())
    }

    fn set(&mut self, target: Target, operand: &Node) -> Compiled<()> {
        let value = self.value(operand)?;
        match (target, &value) {
            (Target::Variable(slot), _) => {
                let variable =
                    self.slots.get(&slot).cloned().map_or_else(|| self.variable(&operand.ty, operand), Ok)?;
                self.assign(&variable, &value, operand)?;
                self.slots.insert(slot, variable);
                self.assigned.insert(slot);
            }
            (Target::State(index), Val::Int(n)) => {
                let global = self.state_global(index, operand)?;
                self.push_words(*n);
                self.op().global_set(global + 1).global_set(global);
            }
            (Target::State(index), Val::Bool(local) | Val::Double(local)) => {
                let global = self.state_global(index, operand)?;
                self.op().local_get(*local).global_set(global);
            }
            _ => return unsupported(&operand.span, "is not a number or a bool, and would have to be kept"),
        }
        Ok(())
    }
}
