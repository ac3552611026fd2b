//! Expressions, node by node, in the order in which the evaluator takes them.

use super::bytes::Bytes;
use super::{Compilation, Emitter, Int, Val, unsupported};
use crate::expr::eval::{Evaluator, NoGuest};
use crate::expr::syntax::{Arithmetic, Comparison, Unary};
use crate::expr::tree::{Comprehension, MemoryOp, Node, Number, Op};
use crate::expr::{Builtin, IntType, Type, Value};
use wasm_encoder::ValType::{F64, I32};

/// The longest list whose items each get a value.
const LIST_ITEMS: usize = 1024;

impl Emitter<'_> {
    /// Goes on only if `node` is true.
    pub(in crate::weave) fn require(&mut self, node: &Node) -> Compilation<()> {
        match (&node.op, &node.operands[..]) {
            (Op::And | Op::Predicate(_), operands) => {
                return operands.iter().try_for_each(|operand| self.require(operand));
            }
            (Op::Implies, [premise, conclusion]) => self.require_implied(premise, conclusion, None)?,
            (Op::Comprehension(Comprehension::All, slot, _), [collection, condition]) => {
                self.for_each(collection, &mut |emitter, item| {
                    emitter.slots.insert(*slot, item);
                    emitter.require(condition)
                })?;
            }
            _ => {
                self.truth(node)?;
                self.fail_unless();
            }
        }
        Ok(())
    }

    /// As `require` of a `==>`. While the global `flag` is 0, a true premise does not go on either.
    pub(in crate::weave) fn require_implied(
        &mut self,
        premise: &Node,
        conclusion: &Node,
        flag: Option<u32>,
    ) -> Compilation<()> {
        self.truth(premise)?;
        self.when(None);
        if let Some(flag) = flag {
            self.op().global_get(flag);
            self.fail_unless();
        }
        self.require(conclusion)?;
        self.close();
        Ok(())
    }

    /// Leaves an i32.
    pub(super) fn truth(&mut self, node: &Node) -> Compilation<()> {
        match (&node.op, &node.operands[..]) {
            (Op::Unary(Unary::Not), [operand]) => self.truth(operand).map(|()| _ = self.op().i32_eqz()),
            (Op::And, operands) => self.first_that_is(false, operands.iter().map(|operand| (operand, false))),
            (Op::Or, operands) => self.first_that_is(true, operands.iter().map(|operand| (operand, false))),
            (Op::Implies, [premise, conclusion]) => {
                self.first_that_is(true, [(premise, true), (conclusion, false)].into_iter())
            }
            (Op::Compare(comparison), [left, right]) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                self.compare(*comparison, &left, &right, node)
            }
            (Op::In, [item, collection]) => self.membership(item, collection, node),
            (Op::Comprehension(kind, slot, _), _) => self.quantifier(*kind, *slot, node),
            _ => match self.value(node)? {
                Val::Bool(local) => Ok(_ = self.op().local_get(local)),
                _ => unsupported(&node.span, "is not known to be a bool"),
            },
        }
    }

    /// Leaves `decisive` if any operand, negated where it says so, is that; and otherwise its opposite.
    fn first_that_is<'n>(
        &mut self,
        decisive: bool,
        operands: impl Iterator<Item = (&'n Node, bool)>,
    ) -> Compilation<()> {
        self.op().block(wasm_encoder::BlockType::Result(I32));
        let decided = self.opened();
        for (operand, is_negated) in operands {
            self.op().i32_const(decisive.into());
            self.truth(operand)?;
            if is_negated == decisive {
                self.op().i32_eqz();
            }
            self.jump_if(decided);
            self.op().drop();
        }
        self.op().i32_const((!decisive).into());
        self.close();
        Ok(())
    }

    fn compare(&mut self, comparison: Comparison, left: &Val, right: &Val, node: &Node) -> Compilation<()> {
        let (a, b) = match (left, right) {
            (Val::Double(a), Val::Double(b)) => (*a, *b),
            (Val::Int(n), Val::Double(x)) => self.stand_in(*n, *x),
            (Val::Double(x), Val::Int(n)) => {
                let (n, x) = self.stand_in(*n, *x);
                (x, n)
            }
            (Val::Int(a), Val::Int(b)) => {
                self.compare_ints(comparison, *a, *b);
                return Ok(());
            }
            (Val::Bool(a), Val::Bool(b)) => {
                let (a, b) = (self.bool_to_int(*a), self.bool_to_int(*b));
                self.compare_ints(comparison, a, b);
                return Ok(());
            }
            (Val::Bytes(a), Val::Bytes(b)) => {
                return self.order(a, b).map(|order| self.compare_ints(comparison, order, Int::constant(0)));
            }
            (Val::List(a), Val::List(b)) => {
                self.op().i32_const((a.len() == b.len()).into());
                for (a, b) in a.iter().zip(b) {
                    self.compare(Comparison::Equal, a, b, node)?;
                    self.op().i32_and();
                }
                return Ok(_ = self.op().i32_const((comparison == Comparison::NotEqual).into()).i32_xor());
            }
            _ => return unsupported(&node.span, "compares values that have no compiled form"),
        };
        let mut op = self.op();
        op.local_get(a).local_get(b);
        match comparison {
            Comparison::Equal => op.f64_eq(),
            Comparison::NotEqual => op.f64_ne(),
            Comparison::Less => op.f64_lt(),
            Comparison::LessOrEqual => op.f64_le(),
            Comparison::Greater => op.f64_gt(),
            Comparison::GreaterOrEqual => op.f64_ge(),
        };
        Ok(())
    }

    fn membership(&mut self, item: &Node, collection: &Node, node: &Node) -> Compilation<()> {
        let item = self.value(item)?;
        let Some((start, end)) = self.range(collection)? else {
            return self
                .any(collection, &mut |emitter, member| emitter.compare(Comparison::Equal, &item, &member, node));
        };
        let Val::Int(item) = item else { return unsupported(&node.span, "looks for a double in a range") };
        self.compare_ints(Comparison::LessOrEqual, start, item);
        self.compare_ints(Comparison::Less, item, end);
        Ok(_ = self.op().i32_and())
    }

    fn bool_to_int(&mut self, local: u32) -> Int {
        self.op().local_get(local).i64_extend_i32_u();
        self.int_within(0, 1)
    }

    pub(super) fn integer(&mut self, node: &Node) -> Compilation<Int> {
        match self.value(node)? {
            Val::Int(n) => Ok(n),
            _ => unsupported(&node.span, "is not known to be an int"),
        }
    }

    fn constant(&mut self, value: &Value, node: &Node) -> Compilation<Val> {
        Ok(match value {
            Value::Int(n) => Val::Int(Int::constant(*n)),
            Value::Bool(b) => {
                self.op().i32_const((*b).into());
                Val::Bool(self.keep(I32))
            }
            Value::Double(x) => {
                self.op().f64_const((*x).into());
                Val::Double(self.keep(F64))
            }
            Value::List(items) if items.len() <= LIST_ITEMS => {
                Val::List(items.iter().map(|item| self.constant(item, node)).collect::<Compilation<_>>()?)
            }
            other => match other.as_bytes() {
                Some(bytes) => Val::Bytes(Bytes::Constant(bytes.into())),
                None => return unsupported(&node.span, "is a map, a reference or a long list"),
            },
        })
    }

    pub(in crate::weave) fn value(&mut self, node: &Node) -> Compilation<Val> {
        if let Some(value) = fold(node) {
            return self.constant(&value, node);
        }
        Ok(match (&node.op, &node.operands[..]) {
            (Op::Variable(slot), _) => self.read(*slot, node)?,
            (Op::State(index), _) => self.state(*index, node)?,
            (Op::Global(index), _) => self.global(*index, node)?,
            (Op::PureCall(callee), arguments) => self.pure_call(*callee, arguments, node)?,
            (Op::Predicate(_), [body]) => self.value(body)?,
            (Op::List, items) => Val::List(items.iter().map(|item| self.value(item)).collect::<Compilation<_>>()?),
            (
                Op::Unary(Unary::Not)
                | Op::And
                | Op::Or
                | Op::Implies
                | Op::Compare(_)
                | Op::In
                | Op::Comprehension(..),
                _,
            ) => {
                self.truth(node)?;
                Val::Bool(self.keep(I32))
            }
            (Op::Conditional, [condition, then, otherwise]) => self.conditional(condition, then, otherwise)?,
            (Op::Memory(op), operands) => self.memory(*op, operands, node)?,
            (Op::Builtin(Builtin::Sum | Builtin::Ascii), [bytes]) if matches!(bytes.ty, Type::Bytes | Type::String) => {
                self.over_bytes(node, bytes)?
            }
            (Op::Unary(_) | Op::Arithmetic(_) | Op::Index | Op::Builtin(_), operands) => {
                let values: Vec<_> = operands.iter().map(|operand| self.value(operand)).collect::<Compilation<_>>()?;
                self.apply(node, &values)?
            }
            (Op::IsRunning(_) | Op::Outer(..), _) => {
                return unsupported(&node.span, "needs the host's record of running calls");
            }
            _ => return unsupported(&node.span, "has no compiled form"),
        })
    }

    fn over_bytes(&mut self, node: &Node, bytes: &Node) -> Compilation<Val> {
        let byte = |item| if let Val::Int(byte) = item { Ok(byte) } else { unsupported(&bytes.span, "is not bytes") };
        if matches!(node.op, Op::Builtin(Builtin::Sum)) {
            return self.total(bytes, &mut |_, item| byte(item)).map(Val::Int);
        }
        self.any(bytes, &mut |emitter, item| {
            emitter.compare_ints(Comparison::Greater, byte(item)?, Int::constant(127));
            Ok(())
        })?;
        self.op().i32_eqz();
        Ok(Val::Bool(self.keep(I32)))
    }

    fn conditional(&mut self, condition: &Node, then: &Node, otherwise: &Node) -> Compilation<Val> {
        let result = self.variable(&then.ty, then)?;
        self.truth(condition)?;
        self.when(None);
        let first = self.value(then)?;
        self.assign(&result, &first, then)?;
        self.op().else_();
        let second = self.value(otherwise)?;
        self.assign(&result, &second, otherwise)?;
        self.close();
        Ok(match (result, first, second) {
            (Val::Int(result), Val::Int(a), Val::Int(b)) => {
                Val::Int(result.bounded(a.min.min(b.min), a.max.max(b.max)))
            }
            (result, ..) => result,
        })
    }

    fn memory(&mut self, op: MemoryOp, operands: &[Node], node: &Node) -> Compilation<Val> {
        let operands: Vec<_> = operands.iter().map(|operand| self.integer(operand)).collect::<Compilation<_>>()?;
        let extent = match (op, &operands[..]) {
            (MemoryOp::Size, []) => return Ok(Val::Int(self.memory_size())),
            (MemoryOp::Load(number), &[address]) => {
                let address = self.extent(address, Int::constant(number.bytes() as i128)).address;
                return Ok(self.load(number, address));
            }
            (MemoryOp::Bytes, &[address, length]) => self.extent(address, length),
            (MemoryOp::String, &[address, length]) => {
                let extent = self.extent(address, length);
                self.require_utf8(extent)
            }
            (MemoryOp::CString, &[address]) => self.c_string(address),
            _ => return unsupported(&node.span, "changes memory, or decodes UTF-16"),
        };
        Ok(Val::Bytes(Bytes::Memory(extent)))
    }

    fn apply(&mut self, node: &Node, values: &[Val]) -> Compilation<Val> {
        use Builtin as B;
        let (zero, is_text) = (Int::constant(0), node.operands.first().is_some_and(|first| first.ty == Type::String));
        Ok(match (&node.op, values) {
            (Op::Arithmetic(operator), &[Val::Int(a), Val::Int(b)]) => Val::Int(self.arithmetic(*operator, a, b)),
            (Op::Unary(Unary::Negate), &[Val::Int(n)]) => Val::Int(self.arithmetic(Arithmetic::Subtract, zero, n)),
            (Op::Unary(Unary::Complement), &[Val::Int(n)]) => {
                Val::Int(self.arithmetic(Arithmetic::Subtract, Int::constant(-1), n))
            }
            (Op::Builtin(B::Abs), &[Val::Int(n)]) => {
                let negated = self.arithmetic(Arithmetic::Subtract, zero, n);
                Val::Int(self.extreme(Comparison::Greater, n, negated))
            }
            (Op::Builtin(B::Min), &[Val::Int(a), Val::Int(b)]) => Val::Int(self.extreme(Comparison::Less, a, b)),
            (Op::Builtin(B::Max), &[Val::Int(a), Val::Int(b)]) => Val::Int(self.extreme(Comparison::Greater, a, b)),
            (Op::Builtin(B::Wrap(ty)), &[Val::Int(n)]) => Val::Int(self.wrap(*ty, n)),
            (Op::Builtin(B::Int), &[Val::Int(n)]) => Val::Int(n),
            (Op::Builtin(B::Int), &[Val::Bool(b)]) => Val::Int(self.bool_to_int(b)),
            (Op::Builtin(B::Int), &[Val::Double(x)]) => {
                self.is_in_int_range(x);
                self.fail_unless();
                Val::Int(self.truncate(x))
            }
            (Op::Builtin(parity @ (B::Even | B::Odd)), &[Val::Int(n)]) => {
                self.push(n.low);
                self.op().i32_wrap_i64().i32_const(1).i32_and().i32_const((*parity == B::Odd).into()).i32_eq();
                Val::Bool(self.keep(I32))
            }
            (Op::Builtin(B::Size), [Val::List(items)]) => Val::Int(Int::constant(items.len() as i128)),
            (Op::Index, [Val::List(items), Val::Int(index)])
                if index.min == index.max && (0..items.len() as i128).contains(&index.min) =>
            {
                items[index.min as usize].clone()
            }
            (Op::Builtin(B::Size), [Val::Bytes(text)]) if is_text => Val::Int(self.characters(text.extent()?)),
            (Op::Builtin(B::Size), [Val::Bytes(bytes)]) => Val::Int(bytes.length()),
            (Op::Builtin(B::Bytes), [bytes @ Val::Bytes(_)]) => bytes.clone(),
            (Op::Builtin(B::String), [Val::Bytes(bytes)]) => {
                Val::Bytes(Bytes::Memory(self.require_utf8(bytes.extent()?)))
            }
            (Op::Builtin(B::Utf8), [Val::Bytes(bytes)]) => {
                let characters = self.characters(bytes.extent()?);
                self.compare_ints(Comparison::GreaterOrEqual, characters, zero);
                Val::Bool(self.keep(I32))
            }
            (Op::Builtin(end @ (B::StartsWith | B::EndsWith)), [Val::Bytes(whole), Val::Bytes(part)]) => {
                self.has_affix(whole.extent()?, part, *end == B::StartsWith)?;
                Val::Bool(self.keep(I32))
            }
            (Op::Index, [Val::Bytes(bytes), Val::Int(index)]) => {
                let address = self.part_of(bytes.extent()?, *index, Int::constant(1)).address;
                self.load(Number::Int(IntType { signed: false, bits: 8 }), address)
            }
            (Op::Builtin(B::Slice), [Val::Bytes(bytes), Val::Int(start), Val::Int(end)]) if !is_text => {
                let length = self.arithmetic(Arithmetic::Subtract, *end, *start);
                Val::Bytes(Bytes::Memory(self.part_of(bytes.extent()?, *start, length)))
            }
            _ => return self.apply_to_doubles(node, values),
        })
    }

    /// `a` if it compares so with `b`, and otherwise `b`.
    fn extreme(&mut self, comparison: Comparison, a: Int, b: Int) -> Int {
        let pick = if comparison == Comparison::Less { i128::min } else { i128::max };
        self.compare_ints(comparison, a, b);
        self.select_int(a, b, (pick(a.min, b.min), pick(a.max, b.max)))
    }

    fn apply_to_doubles(&mut self, node: &Node, values: &[Val]) -> Compilation<Val> {
        use Builtin as B;
        let as_double = |value: &Val| match *value {
            Val::Double(x) => Ok(x),
            Val::Int(n) => Ok(self.int_to_double(n)),
            _ => unsupported(&node.span, "has no compiled form"),
        };
        let locals: Vec<_> = values.iter().map(as_double).collect::<Compilation<_>>()?;
        let mut op = self.op();
        let infinity = f64::INFINITY.into();
        match (&node.op, &locals[..]) {
            (Op::Builtin(B::Double), &[x]) => op.local_get(x),
            (Op::Unary(Unary::Negate), &[x]) => op.local_get(x).f64_neg(),
            (Op::Builtin(B::Abs), &[x]) => op.local_get(x).f64_abs(),
            (Op::Arithmetic(Arithmetic::Add), &[x, y]) => op.local_get(x).local_get(y).f64_add(),
            (Op::Arithmetic(Arithmetic::Subtract), &[x, y]) => op.local_get(x).local_get(y).f64_sub(),
            (Op::Arithmetic(Arithmetic::Multiply), &[x, y]) => op.local_get(x).local_get(y).f64_mul(),
            (Op::Arithmetic(Arithmetic::Divide), &[x, y]) => op.local_get(x).local_get(y).f64_div(),
            (Op::Builtin(B::Min), &[x, y]) => op.local_get(x).local_get(y).f64_min(),
            (Op::Builtin(B::Max), &[x, y]) => op.local_get(x).local_get(y).f64_max(),
            (Op::Builtin(B::Nan), &[x]) => op.local_get(x).local_get(x).f64_ne(),
            (Op::Builtin(B::Finite), &[x]) => op.local_get(x).f64_abs().f64_const(infinity).f64_lt(),
            (Op::Builtin(B::Close), &[x, y, relative]) => {
                op.local_get(x).local_get(y).f64_sub().f64_abs();
                op.local_get(relative).local_get(x).f64_abs().local_get(y).f64_abs().f64_max().f64_mul().f64_le();
                op.local_get(x).f64_abs().local_get(y).f64_abs().f64_max().f64_const(infinity).f64_lt().i32_and();
                op.local_get(x).local_get(y).f64_eq().i32_or()
            }
            _ => return unsupported(&node.span, "has no compiled form"),
        };
        Ok(if node.ty == Type::Bool { Val::Bool(self.keep(I32)) } else { Val::Double(self.keep(F64)) })
    }
}

/// The value of an expression that depends on nothing, such as `unhex('ff')`.
fn fold(node: &Node) -> Option<Value> {
    let is_closed = |part: &Node| match part.op {
        // These two can build a great deal from little.
        Op::Builtin(Builtin::Range | Builtin::Repeat) => {
            part.operands.iter().all(|n| !matches!(n.op, Op::Constant(Value::Int(n)) if n.unsigned_abs() > 4096))
        }
        Op::Constant(_)
        | Op::List
        | Op::Map
        | Op::Unary(_)
        | Op::Arithmetic(_)
        | Op::Index
        | Op::Builtin(_)
        | Op::Predicate(_)
        | Op::Matches(_) => true,
        _ => false,
    };
    node.walk().all(is_closed).then(|| Evaluator::new(&mut NoGuest, &mut []).value(node).ok()).flatten()
}
