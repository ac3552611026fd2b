//! How a module that is woven for our host speaks to it: through hooks, which the host puts in globals, and flags.

use super::additions::Additions;
use wasm_encoder::{HeapType, InstructionSink, RefType, ValType};

/// How many 64-bit words a hook takes after its tag. Those that do not fit go ahead of it, through `Spill`.
pub(crate) const HOOK_WORDS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Hook {
    Spill,
    /// A contract and the arguments. It gives a token.
    Enter,
    /// A token and the results.
    Leave,
    /// A contract, the arguments, the values that compiled code kept, and the results, of a call that began unseen.
    ResumeOnHost,
    /// The kind of a change, and its address, offset and length, before a pure call makes it.
    Overwrite,
    /// An externref in place of words, which the next hook's words only say is there.
    Reference,
    /// A token, or the contract of a frame, and an exception in place of words.
    Threw,
    /// A `MemoryEvent` and its words.
    Memory,
}

/// The appended globals that all wrappers share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SharedGlobal {
    Hook(Hook),
    /// While it is not 0, every call is handed to the host.
    ForceHostPath,
    /// How many checks had held when a call was handed over.
    Proven,
    /// The link to the innermost call that a trap would have to be judged for.
    TopFrame,
    /// The mutant that is selected, or 0.
    Mutant,
    /// In a module with mutants, how many more turns its loops may take.
    TurnsLeft,
    /// 1 while a pure call runs.
    InPureCall,
    /// In a module that makes tail calls, 1 while control passes to a function that will return straight to a wrapper.
    ReturnsToWrapper,
    /// 1 while the guest's allocator runs, which may touch any memory.
    InAllocator,
    /// How many calls are in the shadow memory's ring.
    CallDepth,
    /// The lowest that the guest's stack pointer has been.
    LowestStack,
}

/// A link names the frame of a contract, or else the host's own stack. None is 0, which is an open gate.
pub(crate) const HOST_LINK: i32 = 1;
pub(crate) const FIRST_FRAME_LINK: i32 = 2;

/// A hook's first argument, unpacked.
pub(crate) struct Tag {
    /// A contract or a token.
    pub subject: usize,
    pub proven: usize,
    /// The call has replaced its caller's frame, so the `Leave` of the call beneath it ends this one too.
    pub is_tail_call: bool,
    /// For `Threw`: the subject is the contract of a frame.
    pub is_frame: bool,
    pub link: i32,
}

impl Tag {
    pub(super) const PROVEN_SHIFT: u32 = 24;
    pub(super) const MOST_PROVEN: usize = 63;
    pub(super) const TAIL_CALL_SHIFT: u32 = 30;
    pub(super) const IS_FRAME: i64 = 1 << 31;
    pub(super) const LINK_SHIFT: u32 = 32;

    #[inline]
    pub(crate) fn unpack(bits: i64) -> Tag {
        Tag {
            subject: bits as usize & ((1 << Tag::PROVEN_SHIFT) - 1),
            proven: (bits >> Tag::PROVEN_SHIFT) as usize & Tag::MOST_PROVEN,
            is_tail_call: bits >> Tag::TAIL_CALL_SHIFT & 1 == 1,
            is_frame: bits & Tag::IS_FRAME != 0,
            link: (bits >> Tag::LINK_SHIFT) as i32,
        }
    }
}

/// A vector takes two words. A reference takes one, which says whether it is null.
pub(crate) fn words_in(ty: wasmparser::ValType) -> usize {
    1 + usize::from(ty == wasmparser::ValType::V128)
}

/// Leaves one of a local's words.
pub(super) fn push_word(code: &mut InstructionSink, (local, ty): super::compile::Core, lane: usize) {
    use wasmparser::ValType::*;
    code.local_get(local);
    match ty {
        I32 => code.i64_extend_i32_u(),
        I64 => code,
        F32 => code.i32_reinterpret_f32().i64_extend_i32_u(),
        F64 => code.i64_reinterpret_f64(),
        V128 => code.i64x2_extract_lane(lane as u8),
        Ref(_) => code.ref_is_null().i64_extend_i32_u(),
    };
}

impl Additions {
    pub(super) fn shared(&mut self, global: SharedGlobal) -> u32 {
        if let Some(index) = self.shared.get(&global) {
            return *index;
        }
        let index = match global {
            SharedGlobal::Hook(hook) => {
                let heap_type = HeapType::Concrete(self.hook_type(hook));
                self.global(ValType::Ref(RefType { nullable: true, heap_type }))
            }
            SharedGlobal::TopFrame => self.flag(HOST_LINK),
            _ => self.flag(0),
        };
        self.shared.insert(global, index);
        index
    }

    fn hook_type(&mut self, hook: Hook) -> u32 {
        match hook {
            Hook::Threw => self.function_type([ValType::I64, ValType::EXNREF], []),
            Hook::Reference => self.function_type([ValType::EXTERNREF], []),
            _ => self.function_type([ValType::I64; 1 + HOOK_WORDS], [ValType::I32]),
        }
    }

    /// Its arguments must be on the stack.
    pub(super) fn call_hook(&mut self, code: &mut Vec<u8>, hook: Hook) {
        InstructionSink::new(code).global_get(self.shared(SharedGlobal::Hook(hook))).call_ref(self.hook_type(hook));
    }
}
