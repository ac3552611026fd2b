//! `table.NAME[i](...)`. An entry's type is known only when it is called, so it takes numbers and gives an int.

use super::names::lookup;
use super::{Checker, node, unknown};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::Type;
use crate::expr::syntax::{Expr, ExprKind};
use crate::expr::tree::{Node, Op};

impl Checker<'_> {
    pub(super) fn call_entry(&mut self, table: &Expr, index: &Expr, arguments: &[Expr], span: &Span) -> Node {
        let name = match &table.kind {
            ExprKind::Field(space, name) if matches!(&space.kind, ExprKind::Name(it) if it.text == "table") => name,
            _ => return self.error(span, "only an entry of a table can be called this way, as in `table.NAME[i](x)`"),
        };
        if !self.is_in_step {
            return self.error(span, "only a step may call an entry of a table");
        }
        let mut operands = vec![self.typed(index, &Type::Int, "an index")];
        for argument in arguments {
            let argument = self.operand(argument);
            if !argument.ty.is_number() {
                self.error(&argument.span, format!("an entry of a table takes numbers, but this is {}", argument.ty));
            }
            operands.push(argument);
        }
        let Some((position, ())) = lookup(&self.guest.tables, &name.text) else {
            if !self.guest.is_known {
                return unknown(span);
            }
            let error = Diagnostic::at(&name.span, format!("the guest exports no table `{}`", name.text));
            return self.reject(span, error.suggest(&name.text, self.guest.tables.keys()));
        };
        self.guest.calls_entries.set(true);
        node(Op::CallEntry(self.guest.tables.keys()[position].as_str().into()), operands, Type::Int, span)
    }
}
