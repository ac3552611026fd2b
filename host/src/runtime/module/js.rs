//! The JavaScript values that a guest holds: as externrefs, as indices of its table, or as indices of the host's list.

use super::ModuleMachine;
use super::values::{CoreValue, CoreValues};
use crate::abi::{Part, Unfit};
use crate::diagnostic::{Span, Text};
use crate::expr::Value;
use crate::expr::eval::{Argument, Call, Machine, Reason, Stop, weight};
use crate::limits::{HANDLES, Limit, LimitReached, VARIABLE_BYTES};
use crate::runtime::judge::lock;
use crate::units::size_text;
use std::sync::{Arc, LazyLock};
use wasmtime::{ExternRef, Ref, Rooted, Table, Val};

/// `undefined`, `null`, `true` and `false`, which have indices of their own.
const CONSTANTS: [Value; 4] = [Value::Null, Value::Null, Value::Bool(true), Value::Bool(false)];

#[derive(Default)]
pub(super) struct JsValues {
    table: Option<Table>,
    /// The index of the first constant.
    undefined: u32,
    /// Those that follow the constants, where there is no table.
    list: Vec<Option<Value>>,
    unused: Vec<usize>,
    bytes: usize,
}

impl JsValues {
    fn check_size(&self) -> Result<(), Stop> {
        if self.bytes > VARIABLE_BYTES || self.list.len() - self.unused.len() == HANDLES {
            let bytes = size_text(VARIABLE_BYTES as u64);
            let message =
                format!("the guest holds more than {HANDLES} JavaScript values, or more than {bytes} of them");
            return Err(LimitReached(Limit::Handles, message).into());
        }
        Ok(())
    }
}

/// Stands for a JavaScript value of which a recording has only that it was there.
pub(super) fn unrecorded() -> Value {
    static VALUE: LazyLock<Value> = LazyLock::new(|| {
        let why = "`exec` does not record objects, or the values that glue keeps in a list of its own";
        Value::Missing(Arc::new(Reason::new(&Span::whole(&Text::standalone("a JavaScript value", "js")), why)))
    });
    VALUE.clone()
}

fn halt(error: wasmtime::Error) -> Stop {
    Stop::Halt(Box::new(error))
}

impl<T> ModuleMachine<'_, T> {
    /// Gives the guest's table its constants, as its glue would.
    pub(super) fn prepare_js(&mut self) -> wasmtime::Result<()> {
        let js = &self.checked.judge.plan.js;
        let table = js.table.as_ref().and_then(|name| self.checked.instance().get_table(&mut self.store, &name.value));
        let mut undefined = js.undefined;
        if let Some(table) = table.filter(|_| !self.checked.judge.plan.is_replayed) {
            undefined = table.size(&self.store).try_into()?;
            for constant in CONSTANTS {
                let reference = self.extern_ref(&constant)?;
                table.grow(&mut self.store, 1, Ref::Extern(reference))?;
            }
        }
        *lock(&self.checked.js) = JsValues { table, undefined, ..JsValues::default() };
        Ok(())
    }

    fn extern_ref(&mut self, value: &Value) -> wasmtime::Result<Option<Rooted<ExternRef>>> {
        (!matches!(value, Value::Null)).then(|| ExternRef::new(&mut self.store, value.clone())).transpose()
    }

    /// One that an embedder has made is opaque.
    pub(super) fn referent(&mut self, reference: Option<Rooted<ExternRef>>) -> Value {
        let Some(reference) = reference else { return Value::Null };
        let data = reference.data(&self.store).ok().flatten().and_then(|data| data.downcast_ref::<Value>());
        data.cloned().unwrap_or_else(|| Value::Ref(Arc::new(Ref::Extern(Some(reference)))))
    }

    pub(super) fn core_values(&mut self, parts: &[Part], vals: &[Val]) -> CoreValues {
        let value = |(part, val): (&Part, &Val)| match (part, val) {
            (Part::JsReference, Val::ExternRef(reference)) => CoreValue::Reference(self.referent(*reference)),
            _ => CoreValue::of(val),
        };
        parts.iter().zip(vals).map(value).collect()
    }

    /// The externref for a value, as expressions hold a reference.
    pub(super) fn js_reference(&mut self, value: &Value) -> Result<Value, Stop> {
        Ok(self.extern_ref(value).map_err(halt)?.map_or(Value::Null, |it| Value::Ref(Arc::new(Ref::Extern(Some(it))))))
    }

    pub(super) fn js_value(&mut self, index: u32) -> Result<Value, Unfit> {
        let js = lock(&self.checked.js);
        let found = match (js.table, index.checked_sub(js.undefined).map(|at| at as usize)) {
            (Some(table), _) => match table.get(&mut self.store, index.into()) {
                Some(Ref::Extern(reference)) => Some(self.referent(reference)),
                _ => None,
            },
            (None, at) if self.checked.judge.plan.is_replayed => {
                Some(at.and_then(|at| CONSTANTS.get(at).cloned()).unwrap_or_else(unrecorded))
            }
            (None, None) => Some(Value::Null),
            (None, Some(at)) => CONSTANTS.get(at).cloned().or_else(|| js.list.get(at - CONSTANTS.len())?.clone()),
        };
        found.ok_or_else(|| Unfit::new(format!("no JavaScript value has the index {index}")))
    }

    /// A new index for a value.
    pub(super) fn js_index(&mut self, value: &Value, span: &Span) -> Result<u32, Stop> {
        let mut js = lock(&self.checked.js);
        if let Some(at) = CONSTANTS.iter().position(|constant| constant.equals(value)) {
            return Ok(js.undefined + at as u32);
        }
        if let Some(table) = js.table {
            drop(js);
            let Value::Int(index) = self.call_js_export(&self.checked.judge.plan.js.alloc, &[], span)? else {
                return Err(Stop::no_value(span, "`alloc` of `[js]` gave no index"));
            };
            let reference = self.extern_ref(value).map_err(halt)?;
            return table
                .set(&mut self.store, index as u64, Ref::Extern(reference))
                .map(|()| index as u32)
                .map_err(halt);
        }
        js.bytes += weight::own_bytes_of([value].into_iter());
        js.check_size()?;
        let at = js.unused.pop().unwrap_or(js.list.len());
        let length = js.list.len().max(at + 1);
        js.list.resize(length, None);
        js.list[at] = Some(value.clone());
        Ok(js.undefined + (CONSTANTS.len() + at) as u32)
    }

    /// Gives the object behind an index or an externref another value.
    pub(super) fn change_js(&mut self, held: &Val, value: &Value, span: &Span) -> Result<(), Stop> {
        let js = &mut *lock(&self.checked.js);
        let reference = match (held, js.table) {
            (Val::ExternRef(reference), _) => *reference,
            (&Val::I32(index), Some(table)) => {
                table.get(&mut self.store, (index as u32).into()).and_then(|it| it.as_extern()?.copied())
            }
            _ => None,
        };
        let position =
            held.i32().and_then(|index| (index as usize).checked_sub(js.undefined as usize + CONSTANTS.len()));
        if let Some(object) = reference.and_then(|it| it.data_mut(&mut self.store).ok()??.downcast_mut::<Value>()) {
            object.clone_from(value);
        } else if let Some(object) = position.and_then(|at| js.list.get_mut(at)?.as_mut()) {
            js.bytes -= weight::own_bytes_of([&*object].into_iter());
            js.bytes += weight::own_bytes_of([value].into_iter());
            object.clone_from(value);
        } else {
            return Err(Stop::no_value(span, "this stub changes a JavaScript value that is no object"));
        }
        js.check_size()
    }

    pub(super) fn drop_js(&mut self, index: u32, span: &Span) -> Result<(), Stop> {
        let mut js = lock(&self.checked.js);
        let Some(at) = (index as usize).checked_sub(js.undefined as usize + CONSTANTS.len()) else { return Ok(()) };
        if js.table.is_some() {
            drop(js);
            let arguments = [Argument::Value(Value::Int(index.into()))];
            return self.call_js_export(&self.checked.judge.plan.js.free, &arguments, span).map(drop);
        }
        if let Some(value) = js.list.get_mut(at).and_then(Option::take) {
            js.bytes -= weight::own_bytes_of([&value].into_iter());
            js.unused.push(at);
        }
        Ok(())
    }

    fn call_js_export(&mut self, name: &Option<Arc<Text>>, arguments: &[Argument], span: &Span) -> Result<Value, Stop> {
        let plan = &self.checked.judge.plan;
        let callee = name.as_ref().and_then(|name| plan.callee_named(&name.value));
        let Some(callee) = callee.filter(|&it| plan.callees[it].layout.parameters.len() == arguments.len()) else {
            return Ok(Value::Nothing);
        };
        let outcome = self.call(Call { callee, arguments, is_pure: false, expected: None, span, step: None });
        outcome.map_err(|stop| self.aside(stop, span, "while keeping the table of JavaScript values"))
    }
}
