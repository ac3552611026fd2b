//! In a dev build each module is an object file of its own.

#![forbid(unsafe_code)]

pub mod generic {
    pub fn at_most<T: Ord>(value: T, limit: T) -> T {
        wasm_proviso_guest::assert_always!(value <= limit, "generic code in a dependency");
        value.min(limit)
    }
}

pub mod inlined {
    #[inline(always)]
    pub fn ceiling(balance: u32) -> u32 {
        wasm_proviso_guest::assert_reachable!("inlined code in a dependency");
        balance
    }
}

pub mod unused {
    macro_rules! twice {
        ($statement:stmt) => {{
            $statement
            $statement
        }};
    }

    pub fn audit() {
        wasm_proviso_guest::assert_reachable!("unused module of a dependency");
        twice!(wasm_proviso_guest::assert_unreachable!("one place, expanded twice"));
    }
}
