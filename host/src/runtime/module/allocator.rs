//! Memory that the host takes from the guest and gives back, as `[memory]` says.

use super::ModuleMachine;
use crate::diagnostic::{Diagnostic, Span, counted};
use crate::expr::Value;
use crate::expr::eval::{Evaluator, Machine, Stop, memory};
use crate::expr::tree::{Node, Op};
use crate::plan::Allocator;
use crate::runtime::describe_trap;
use smallvec::SmallVec;

/// Stacks are kept to this alignment.
const STACK_ALIGN: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Allocation {
    pub address: u64,
    pub size: usize,
    pub align: usize,
}

/// Something that must be given back.
#[derive(Clone, Copy)]
pub(super) enum Resource {
    Memory(Allocation),
    /// So many bytes of the guest's stack.
    Stack(usize),
    /// The index of a JavaScript value.
    Js(u32),
}

impl<'a, T> ModuleMachine<'a, T> {
    fn allocator(&self, part: fn(&Allocator) -> &Option<Node>) -> Option<&'a Node> {
        self.checked.judge.plan.allocator.as_ref().and_then(|allocator| part(allocator).as_ref())
    }

    pub(super) fn copy_in(&mut self, content: &[u8], align: usize, span: &Span) -> Result<Allocation, Stop> {
        let Some(alloc) = self.allocator(|it| &it.alloc) else {
            let error =
                Diagnostic::at(span, "this needs memory in the guest, but the spec has no `alloc` in `[memory]`");
            return Err(Stop::failed(error));
        };
        let size = content.len();
        let address = self.address_from(alloc, size, align)?;
        self.note_passed(address);
        if size > 0 {
            memory::write(self.memory(), address.into(), content).map_err(|refusal| refusal.at(&alloc.span))?;
        }
        Ok(Allocation { address, size, align })
    }

    /// Room for a call's results: on the stack if the spec says how, and otherwise allocated.
    pub(super) fn return_area(&mut self, (size, align): (usize, usize), span: &Span) -> Result<(u64, Resource), Stop> {
        let Some(stack) = self.allocator(|it| &it.stack) else {
            return self.copy_in(&vec![0; size], align, span).map(|it| (it.address, Resource::Memory(it)));
        };
        let size = size.next_multiple_of(STACK_ALIGN);
        Ok((self.address_from(stack, size, STACK_ALIGN)?, Resource::Stack(size)))
    }

    fn address_from(&mut self, expression: &Node, size: usize, align: usize) -> Result<u64, Stop> {
        match self.run_allocator(expression, [size as i128, align as i128, 0], "while passing a buffer")? {
            Value::Int(0) if size > 0 && matches!(expression.op, Op::Call(_)) => {
                Err(Stop::no_value(&expression.span, format!("it gave a null pointer for {}", counted(size, "byte"))))
            }
            // An allocator with no signature gives its addresses as signed.
            Value::Int(address) if (i32::MIN.into()..0).contains(&address) => Ok((address + (1 << 32)) as u64),
            Value::Int(address) if let Ok(address) = address.try_into() => Ok(address),
            _ => Err(Stop::no_value(&expression.span, "it gave no address")),
        }
    }

    /// `doing` says, should the guest trap, what was being done.
    pub(super) fn release(&mut self, resource: Resource, doing: &str, span: &Span) -> Result<(), Stop> {
        let (expression, values) = match resource {
            Resource::Js(index) => return self.drop_js(index, span),
            Resource::Stack(size) => (self.allocator(|it| &it.stack), [-(size as i128), STACK_ALIGN as i128, 0]),
            Resource::Memory(it) => {
                // With no way to free it, it stays the host's.
                self.hold_addresses(&[Value::Int(it.address.into())]);
                (self.allocator(|it| &it.free), [it.size as i128, it.align as i128, it.address.into()])
            }
        };
        expression.map_or(Ok(()), |expression| self.run_allocator(expression, values, doing).map(drop))
    }

    fn run_allocator(
        &mut self,
        expression: &Node,
        [size, align, address]: [i128; 3],
        doing: &str,
    ) -> Result<Value, Stop> {
        let count = self.checked.judge.plan.allocator.as_ref().map_or(0, |it| it.slots);
        let mut slots: SmallVec<[_; 4]> = (0..count).map(|_| Value::Nothing).collect();
        slots[Allocator::SIZE] = Value::Int(size);
        slots[Allocator::ALIGN] = Value::Int(align);
        slots[Allocator::POINTER] = Value::Int(address);
        let value = Evaluator::new(self, &mut slots).value(expression);
        value.map_err(|stop| self.aside(stop, &expression.span, doing))
    }

    /// A trap in the work around a call is a failure of the step, which `expect trap` must not take for the call's own.
    pub(super) fn aside(&self, stop: Stop, span: &Span, doing: &str) -> Stop {
        let Stop::Trap(trap) = stop else { return stop };
        let described = describe_trap(&self.checked.judge.plan.guest, &trap);
        Stop::failed(Diagnostic { place: Some(span.place()), ..described }.label(doing))
    }
}
