//! Does to an instance's memory, tables and globals what JavaScript did. Each is an *item*: an import's position, or an
//! export's after those.

use super::recording::{Event, Recording, malformed};
use super::{Failure, Player};
use crate::expr::eval::Machine;
use crate::runtime::module::ModuleMachine;
use crate::weave::recorder::LINE_BYTES;
use wasmparser::ValType;
use wasmtime::{
    AsContextMut, Extern, ExternType, Func, FuncType, Global, Memory, Ref, Result, StoreContextMut, Table, Tag, Val,
};

/// The letters of `type_text`.
fn types_of(letters: &str) -> Vec<ValType> {
    let all = [ValType::I32, ValType::I64, ValType::F32, ValType::F64, ValType::EXTERNREF];
    let of = |letter| all.into_iter().find(|ty| crate::weave::recorder::type_letter(*ty) == Some(letter));
    letters.chars().filter_map(of).collect()
}

fn engine_type(ty: &ValType) -> wasmtime::ValType {
    match ty {
        ValType::I32 => wasmtime::ValType::I32,
        ValType::I64 => wasmtime::ValType::I64,
        ValType::F32 => wasmtime::ValType::F32,
        ValType::F64 => wasmtime::ValType::F64,
        _ => wasmtime::ValType::EXTERNREF,
    }
}

fn grow_table(mut store: impl AsContextMut, table: Table, size: u32) -> Result<()> {
    let (more, null) =
        (u64::from(size).saturating_sub(table.size(&store)), Ref::null(table.ty(&store).element().heap_type()));
    table.grow(&mut store, more, null).map(drop)
}

fn grow_memory(mut store: impl AsContextMut, memory: Memory, pages: u32) -> Result<()> {
    let more = u64::from(pages).saturating_sub(memory.size(&store));
    memory.grow(&mut store, more).map(drop)
}

impl Recording {
    /// An import that is no function, as it was when the instance was made. `global` is its type, if it is one.
    pub(super) fn import<T>(
        &mut self,
        store: &mut StoreContextMut<T>,
        ty: ExternType,
        global: Option<ValType>,
    ) -> Result<Extern> {
        Ok(match (ty, global) {
            (ExternType::Memory(ty), _) => {
                let memory = Memory::new(&mut *store, ty)?;
                grow_memory(store, memory, self.word()?).map(|()| memory)?.into()
            }
            (ExternType::Table(ty), _) => {
                let table = Table::new(&mut *store, ty.clone(), Ref::null(ty.element().heap_type()))?;
                grow_table(store, table, self.word()?).map(|()| table)?.into()
            }
            (ExternType::Global(ty), Some(own)) => {
                let value = self.value(&mut *store, own)?;
                Global::new(store, ty, value)?.into()
            }
            (ExternType::Tag(ty), _) => Tag::new(store, &ty)?.into(),
            _ => unreachable!("a function is linked elsewhere, and a global has a type"),
        })
    }

    /// The lines that the guest is about to use were recorded as it came to each, but JavaScript had written them before.
    pub(super) fn write_lines<T>(&mut self, machine: &mut ModuleMachine<T>) -> Result<()> {
        while self.peek()? == Some(Event::Line) {
            self.advance();
            let start = self.word()? as usize * LINE_BYTES as usize;
            let line = machine.memory().get_mut(start..start + LINE_BYTES as usize);
            self.fill(line.ok_or_else(|| Failure::Diverged("the memory is smaller than it was in Node".to_owned()))?)?;
        }
        if self.peek()? == Some(Event::Refusal) {
            self.advance();
            return Err(Failure::Refused(self.text()?).into());
        }
        Ok(())
    }
}

impl Player {
    fn item<T>(&self, machine: &mut ModuleMachine<T>) -> Result<Extern> {
        let (item, imports) =
            (self.lock().recording.word()? as usize, self.imports.get().map_or(&[][..], Vec::as_slice));
        let exported = || machine.checked.compiled.plan.module().exports.get(item - imports.len());
        let found = imports
            .get(item)
            .cloned()
            .or_else(|| machine.checked.instance().get_export(&mut machine.store, &exported()?.name));
        Ok(found.ok_or_else(|| malformed("it names an import or an export that the guest lacks"))?)
    }

    pub(super) fn change<T: 'static>(
        self: &std::sync::Arc<Self>,
        machine: &mut ModuleMachine<T>,
        event: Event,
    ) -> Result<()> {
        if event == Event::Grow {
            let memory = machine.checked.handles().memory.ok_or_else(|| malformed("the guest has no memory"))?;
            let pages = self.lock().recording.word()?;
            return grow_memory(&mut machine.store, memory, pages);
        }
        match (event, self.item(machine)?) {
            (Event::GrowTable, Extern::Table(table)) => {
                let size = self.lock().recording.word()?;
                grow_table(&mut machine.store, table, size)
            }
            (Event::SetEntry, Extern::Table(table)) => {
                let index = self.lock().recording.word()?;
                let entry = if matches!(table.ty(&machine.store).element().heap_type(), wasmtime::HeapType::Extern) {
                    let value = self.lock().recording.value(&mut machine.store, ValType::EXTERNREF)?;
                    value.ref_().expect("an externref is a reference")
                } else {
                    Ref::Func(self.function_reference(machine)?)
                };
                table.set(&mut machine.store, index.into(), entry)
            }
            (Event::SetGlobal, Extern::Global(global)) => {
                let ty = match global.get(&mut machine.store) {
                    Val::I32(_) => ValType::I32,
                    Val::I64(_) => ValType::I64,
                    Val::F32(_) => ValType::F32,
                    Val::F64(_) => ValType::F64,
                    _ => ValType::EXTERNREF,
                };
                let value = self.lock().recording.value(&mut machine.store, ty)?;
                global.set(&mut machine.store, value)
            }
            _ => Err(malformed("it changes an import or an export of another kind").into()),
        }
    }

    fn function_reference<T: 'static>(
        self: &std::sync::Arc<Self>,
        machine: &mut ModuleMachine<T>,
    ) -> Result<Option<Func>> {
        let [kind] = self.lock().recording.bytes()?;
        if kind == 0 {
            return Ok(None);
        }
        let (number, checked) = (self.lock().recording.word()?, machine.checked);
        if kind == 1 {
            let (entry, _) = self.entry(number)?;
            // An export's own way in also has the contracts that are for the host's calls alone.
            let inner = checked.instance().get_func(&mut machine.store, &checked.compiled.map.function(entry.function));
            return inner.map_or_else(|| self.function(machine, number), Ok).map(Some);
        }
        let ty = self.lock().recording.word()?;
        let types = self.guest.boundary.callback_types.get(ty as usize).and_then(|it| it.split_once(':'));
        let (parameters, results) = types.ok_or_else(|| malformed("it names a type that the guest lacks"))?;
        let types = [parameters, results].map(types_of);
        let known = self.lock().callbacks.get(&number).copied();
        let function = known.unwrap_or_else(|| {
            let ty = FuncType::new(
                machine.store.engine(),
                types[0].iter().map(engine_type),
                types[1].iter().map(engine_type),
            );
            self.import(&mut machine.store, ty, number, types, None)
        });
        self.lock().callbacks.insert(number, function);
        Ok(Some(function))
    }
}
