//! The faults of `faults.c`, in Rust.

use std::alloc::{self, Layout};
use std::arch::wasm32::{i32x4_splat, v128_store};
use std::hint::black_box;
use std::sync::{Mutex, OnceLock};

fn layout(size: usize) -> Layout {
    Layout::from_size_align(size.max(1), 1).unwrap()
}

macro_rules! new {
    ($size:expr) => {
        black_box(alloc::alloc(layout($size)))
    };
}

macro_rules! delete {
    ($block:expr, $size:expr) => {
        alloc::dealloc(black_box($block), layout($size))
    };
}

macro_rules! export {
    ($(fn $name:ident($($parameter:ident: $ty:ty),*) $(-> $result:ty)? $body:block)*) => {
        $(#[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $ty),*) $(-> $result)? {
            #[allow(unused_unsafe)]
            unsafe { $body }
        })*
    };
}

static HISTORY: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());
static CACHE: OnceLock<Vec<u8>> = OnceLock::new();

#[repr(align(64))]
struct Aligned(u8);

export! {
    fn take(size: usize) -> *mut u8 { new!(size) }

    fn give_back(block: *mut u8, size: usize) { delete!(block, size) }

    fn writes_one_past(size: usize) {
        let block = new!(size);
        *block.add(size) = 1;
        delete!(block, size)
    }

    fn fills_one_past(size: usize) {
        let block = new!(size);
        block.write_bytes(1, size + 1);
        delete!(block, size)
    }

    fn stores_a_vector_past(size: usize) {
        let block = new!(size);
        v128_store(block.add(size - 15).cast(), i32x4_splat(size as i32));
        delete!(block, size)
    }

    fn reads_after_free(size: usize) -> u8 {
        let block = new!(size);
        delete!(block, size);
        let next = new!(size);
        let byte = *block.add(1);
        delete!(next, size);
        byte
    }

    fn reads_past_input(input: *const u8, size: usize) -> u8 { *input.add(size) }

    fn frees_twice(size: usize) {
        let block = new!(size);
        delete!(block, size);
        delete!(block, size)
    }

    fn frees_the_middle(size: usize) { delete!(new!(size).add(8), size) }

    fn loses_a_block(size: usize) { black_box(vec![1_u8; size]).leak(); }

    fn keeps_everything(size: usize) { HISTORY.lock().unwrap().push(vec![1; size]) }

    fn traps_in_a_frame(size: usize) { assert_eq!(black_box([0_u8; 64]).len(), size) }

    fn recurses(depth: usize) -> u8 {
        let frame = black_box([1_u8; 4096]);
        if depth == 0 { 0 } else { recurses(depth - 1) ^ black_box(&frame)[0] }
    }

    fn returns_unwritten(size: usize) -> u8 {
        let block = new!(size);
        let byte = *block.add(size - 1);
        delete!(block, size);
        byte
    }

    fn is_sound(input: *const u8, size: usize) -> usize {
        let mut text = String::from_utf8_lossy(std::slice::from_raw_parts(input, size)).into_owned();
        text += &format!("{}", black_box(Box::new(Aligned(0))).0);
        text.pop();
        text.shrink_to_fit();
        text.len() + usize::from(CACHE.get_or_init(|| vec![0; 100])[99])
    }
}
