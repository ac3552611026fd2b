//! Variables that change: the state, and the steps that update it.

use super::{Compilation, Core, Emitter, Label, Val, unsupported};
use crate::expr::Type;
use crate::expr::tree::{Action, Assignee, Change, Node, Slot, Step};
use wasm_encoder::ValType::{F64, I32};

impl Emitter<'_> {
    /// Locals that can hold any value of a scalar type.
    pub(super) fn variable(&mut self, ty: &Type, user: &Node) -> Compilation<Val> {
        Ok(match ty {
            Type::Bool => Val::Bool(self.local(I32)),
            Type::Double => Val::Double(self.local(F64)),
            Type::Int | Type::Char => Val::Int(self.int_variable(i128::MIN, i128::MAX)),
            _ => return unsupported(&user.span, "is not a number or a bool, and would have to be kept"),
        })
    }

    pub(super) fn assign(&mut self, variable: &Val, value: &Val, user: &Node) -> Compilation<()> {
        match (variable, value) {
            (Val::Int(variable), Val::Int(value)) => self.assign_int(*variable, *value),
            (Val::Bool(variable), Val::Bool(value)) | (Val::Double(variable), Val::Double(value)) => {
                _ = self.op().local_get(*value).local_set(*variable)
            }
            _ => return unsupported(&user.span, "is not a number or a bool, and would have to be kept"),
        }
        Ok(())
    }

    pub(super) fn read(&mut self, slot: Slot, node: &Node) -> Compilation<Val> {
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

    fn words_of(&mut self, value: &Val) -> Vec<Core> {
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
    pub(in crate::weave) fn snapshot(&mut self, node: &Node) -> Compilation<Val> {
        let value = self.value(node)?;
        self.copy(value, node)
    }

    fn copy(&mut self, value: Val, node: &Node) -> Compilation<Val> {
        let variable = self.variable(&node.ty, node)?;
        self.assign(&variable, &value, node)?;
        Ok(match (variable, value) {
            (Val::Int(variable), Val::Int(value)) => Val::Int(variable.bounded(value.min, value.max)),
            (variable, _) => variable,
        })
    }

    fn state_global(&self, index: usize, user: &Node) -> Compilation<u32> {
        match self.additions.state[index] {
            Ok(global) => Ok(global),
            Err(why) => unsupported(&user.span, why),
        }
    }

    pub(super) fn state(&mut self, index: usize, node: &Node) -> Compilation<Val> {
        match self.staged.get(&index).cloned() {
            Some(staged) => self.copy(staged, node),
            None => Ok(self.load_state(index, self.state_global(index, node)?)),
        }
    }

    fn load_state(&mut self, index: usize, global: u32) -> Val {
        self.op().global_get(global);
        match self.plan.state[index] {
            Type::Bool => Val::Bool(self.keep(I32)),
            Type::Double => Val::Double(self.keep(F64)),
            _ => {
                self.op().global_get(global + 1);
                Val::Int(self.wide(None))
            }
        }
    }

    fn store_state(&mut self, global: u32, value: &Val) {
        let words = self.words_of(value);
        (global..).zip(words).for_each(|(global, (local, _))| _ = self.op().local_get(local).global_set(global));
    }

    /// From here on, what these steps change in the state stays in locals, until `commit_state`.
    pub(in crate::weave) fn stage_state(&mut self, steps: &[Step]) {
        for target in steps.iter().flat_map(Step::targets) {
            if let Assignee::State(index) = target
                && let Ok(global) = self.additions.state[index]
                && !self.staged.contains_key(&index)
            {
                let current = match self.load_state(index, global) {
                    Val::Int(n) => {
                        let variable = self.int_variable(i128::MIN, i128::MAX);
                        self.assign_int(variable, n);
                        Val::Int(variable)
                    }
                    other => other,
                };
                self.staged.insert(index, current);
            }
        }
    }

    pub(in crate::weave) fn commit_state(&mut self) {
        for (index, value) in std::mem::take(&mut self.staged) {
            self.store_state(self.additions.state[index].expect("only state in globals is staged"), &value);
        }
    }

    /// A scalar variable's type, and the core values in which the host is given it.
    pub(in crate::weave) fn scalar_in(&mut self, slot: Slot) -> Option<(Type, Vec<Core>)> {
        let value = self.slots.get(&slot)?.clone();
        let ty = match value {
            Val::Bool(_) => Type::Bool,
            Val::Double(_) => Type::Double,
            Val::Int(_) => Type::Int,
            Val::Bytes(_) | Val::List(_) => return None,
        };
        Some((ty, self.words_of(&value)))
    }

    /// It goes to `failed` where the step says so.
    pub(in crate::weave) fn step(&mut self, step: &Step, failed: Label) -> Compilation<()> {
        match &step.action {
            Action::Change { target, path, change: Change::Set, operand } if path.is_empty() => {
                self.set(*target, operand)?
            }
            Action::If(condition, then, otherwise) => {
                self.truth(condition)?;
                self.when(None);
                then.iter().try_for_each(|step| self.step(step, failed))?;
                self.op().else_();
                otherwise.iter().try_for_each(|step| self.step(step, failed))?;
                self.close();
            }
            Action::For(slot, collection, body) => self.for_each(collection, &mut |emitter, item| {
                emitter.slots.insert(*slot, item);
                body.iter().try_for_each(|step| emitter.step(step, failed))
            })?,
            Action::Expect(condition) => self.attempt(failed, |emitter| emitter.require(condition))?,
            Action::Fail(message) if message.is_constant() => self.jump(failed),
            _ => return unsupported(&step.span, "does more than expect, or set a number or a bool"),
        }
        Ok(())
    }

    fn set(&mut self, target: Assignee, operand: &Node) -> Compilation<()> {
        let value = self.value(operand)?;
        match (target, &value) {
            (Assignee::Variable(slot), _) => {
                let variable =
                    self.slots.get(&slot).cloned().map_or_else(|| self.variable(&operand.ty, operand), Ok)?;
                self.assign(&variable, &value, operand)?;
                self.slots.insert(slot, variable);
                self.assigned.insert(slot);
            }
            (Assignee::State(index), Val::Int(_) | Val::Bool(_) | Val::Double(_)) => match self.staged.get(&index) {
                Some(staged) => self.assign(&staged.clone(), &value, operand)?,
                None => self.store_state(self.state_global(index, operand)?, &value),
            },
            _ => return unsupported(&operand.span, "is not a number or a bool, and would have to be kept"),
        }
        Ok(())
    }
}
