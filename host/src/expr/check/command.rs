//! `start()`, and the input that it gives a command.

use super::{Checker, constant, node, unknown};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::syntax::{Expr, ExprKind};
use crate::expr::tree::{Node, Op};
use crate::expr::{Type, Value};

impl Checker<'_> {
    pub(super) fn start(&mut self, arguments: &[Expr], span: &Span) -> Node {
        let operands = match arguments {
            [] => Vec::new(),
            [Expr { kind: ExprKind::Map(entries), span, .. }] => vec![self.command_input(entries, span)],
            _ => {
                let error = Diagnostic::at(span, "`start` takes nothing, or one map that is written in place");
                return self
                    .reject(span, error.help("as in `start({'stdin': text, 'args': ['-v'], 'env': {'A': 'b'}})`"));
            }
        };
        let command = self.guest.command;
        match command {
            Some(callee) if self.may_enter(span) => node(Op::Start(callee), operands, Type::Int, span),
            Some(_) => unknown(span),
            None => self.error(
                span,
                "`start()` runs a WASI command, but the guest exports neither `_start` nor `wasi:cli/run`",
            ),
        }
    }

    fn command_input(&mut self, entries: &[(Expr, Expr)], span: &Span) -> Node {
        let (mut operands, mut fields) = (Vec::new(), Vec::new());
        for (key, value) in entries {
            let ExprKind::Literal(Value::String(name)) = &key.kind else {
                return self.error(&key.span, "this key must be `'stdin'`, `'args'` or `'env'`");
            };
            if fields.iter().any(|(known, _)| known == name) {
                return self.error(&key.span, format!("`{name}` is given twice"));
            }
            let value = match &**name {
                "stdin" => match super::raw_output(self.operand(value)) {
                    text if text.ty == Type::String => text,
                    other => self.coerce(other, &Type::Bytes, "`stdin`, unless it is a string,"),
                },
                "args" => self.typed(value, &Type::list(Type::String), "`args`"),
                "env" => self.typed(value, &Type::map(Type::String, Type::String), "`env`"),
                _ => {
                    let error = Diagnostic::at(&key.span, format!("`start` has no input `{name}`"));
                    return self.reject(span, error.suggest(name, ["stdin", "args", "env"]));
                }
            };
            fields.push((name.clone(), value.ty.clone()));
            operands.extend([constant(Value::String(name.clone()), Type::String, &key.span), value]);
        }
        node(Op::Map, operands, Type::Record(fields.into()), span)
    }
}
