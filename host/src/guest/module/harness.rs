//! A module that was written for libFuzzer.

use super::{Export, Module};
use wasmparser::{ExternalKind, ValType};

pub(crate) const HARNESS: &str = "LLVMFuzzerTestOneInput";

impl Module {
    pub(crate) fn is_harness(&self) -> bool {
        self.exported_function(HARNESS).map(|index| self.function(index)).is_some_and(|function| {
            let is_address = |ty: &ValType| Some(*ty) == self.address_type;
            matches!(&function.parameters[..], [data, size] if is_address(data) && is_address(size))
        })
    }

    /// A harness is seldom linked with more exports than its own, and its input must not lie where its heap will.
    pub(super) fn export_allocator_of_harness(&mut self) {
        if !self.is_harness() || self.exports.iter().any(|export| export.name == "malloc" || export.name == "free") {
            return;
        }
        for name in ["malloc", "free"] {
            let is_named =
                |function: &u32| self.function_name(*function).is_some_and(|it| it.trim_start_matches("dl") == name);
            let found = self.defined_functions().find(is_named);
            self.exports.extend(found.map(|index| Export { name: name.to_owned(), kind: ExternalKind::Func, index }));
        }
    }
}
