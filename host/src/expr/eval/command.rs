//! Runs a command with the input that a step gives it.

use super::items::{self, Items};
use super::{Evaluator, Refusal, Stop};
use crate::expr::Value;
use crate::expr::tree::{Expected, Node};
use std::sync::Arc;

/// What is `None` is as the host grants it.
#[derive(Default)]
pub(crate) struct CommandInput {
    pub stdin: Option<Arc<[u8]>>,
    pub args: Option<Vec<String>>,
    pub env: Option<Vec<(String, String)>>,
}

impl CommandInput {
    fn of(map: &Value) -> Result<CommandInput, Refusal> {
        let part = |name: &str| items::index(map, &Value::String(name.into())).ok();
        let mut input = CommandInput::default();
        if let Some(stdin) = part("stdin") {
            input.stdin = Some(stdin.as_bytes().ok_or_else(Refusal::mistyped)?.into());
        }
        // A list can hold one long string many times over, and each is copied.
        let mut total = 0;
        let mut text = |value: &Value| match value {
            Value::String(text) if text.contains('\0') => {
                Err(Refusal::from(format!("{} holds a NUL, which no argument or variable can", value.brief())))
            }
            Value::String(text) => {
                total = super::within_bytes(total + text.len())?;
                Ok(text.to_string())
            }
            _ => Err(Refusal::mistyped()),
        };
        if let Some(args) = part("args") {
            input.args = Some(Items::of(&args)?.map(|argument| text(&argument)).collect::<Result<_, _>>()?);
        }
        if let Some(env) = part("env") {
            let variables = input.env.insert(Vec::new());
            for key in Items::of(&env)? {
                let name = text(&key)?;
                if name.contains('=') {
                    return Err(format!("{} holds a `=`, which no variable's name can", key.brief()).into());
                }
                variables.push((name, text(&items::index(&env, &key)?)?));
            }
        }
        Ok(input)
    }
}

impl Evaluator<'_> {
    pub(super) fn start_with(
        &mut self,
        node: &Node,
        input: &Value,
        expected: Option<&Expected>,
    ) -> Result<Value, Stop> {
        let input = CommandInput::of(input).map_err(|refusal| refusal.at(&node.span))?;
        if !self.machine.host().set_command_input(input) {
            return Err(Stop::no_value(&node.span, "`start` cannot give input to a WASI that the embedder provides"));
        }
        let outcome = self.call_with(node, &[], expected);
        self.machine.host().set_command_input(CommandInput::default());
        outcome
    }
}
