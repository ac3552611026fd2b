//! Tells the code of standard libraries from a guest's own.

/// Where systems and compilers keep them.
const ROOTS: &str = "/rustc/ /rust/deps/ /usr/include/ /usr/lib/ /usr/share/ /emsdk/ wasisdk: system/lib/ \
    library/core/ library/alloc/ library/std/ dlmalloc/src/";
/// Folders that hold one, wherever they are.
const FOLDERS: &str = "/lib/rustlib/ /sysroot/ /wasi-sysroot/ /wasi-libc/ /libc-top-half/ /libc-bottom-half/ \
    /emscripten/system/ /compiler-rt/ /lib/clang/ /include/c++/ /lib/zig/ /~lib/";
/// How the names of their functions begin.
const PREFIXES: &str = "core:: alloc:: std:: compiler_builtins:: dlmalloc:: panic_abort:: hashbrown:: rustc_demangle:: \
    wasi:: rust_begin_unwind rust_panic emscripten_ _emscripten_ ~lib/ runtime. undefined_weak: signature_mismatch:";
/// What the C library most often links in. A name alone cannot say more.
const C_FUNCTIONS: &str = "abort exit _Exit malloc calloc realloc free aligned_alloc posix_memalign sbrk dlmalloc \
    dlcalloc dlrealloc dlfree dispose_chunk prepend_alloc internal_memalign memchr memcmp memcpy memmove memset bcmp \
    strlen strnlen strchr strrchr strcmp strncmp strcpy strncpy strcat strdup strstr strerror getenv printf fprintf \
    sprintf snprintf vfprintf vsnprintf printf_core pop_arg puts fputs fputc putchar fwrite fread fflush fopen fclose \
    writev readv wcrtomb wctomb frexp qsort";

pub(crate) fn is_file(path: &str) -> bool {
    let rooted = format!("/{path}");
    ROOTS.split(' ').any(|root| path.starts_with(root)) || FOLDERS.split(' ').any(|folder| rooted.contains(folder))
}

/// For a guest with no lines. One that exports `strlen` may well have written it.
pub(crate) fn is_function(name: &str, is_exported: bool) -> bool {
    // A method is of the type that it is implemented for, unless that is a primitive or a parameter.
    let bare = name.trim_start_matches(['<', '&', '*']).trim_start_matches("mut ").trim_start_matches("const ");
    let owner = bare.split_once(" as ").filter(|(ty, _)| !ty.contains("::")).map_or(bare, |(_, of_trait)| of_trait);
    // Clang gives `main` one of these names.
    let is_main = matches!(name, "__original_main" | "__main_argc_argv");
    name.starts_with("__") && !is_main
        || matches!(name, "_start" | "_initialize") && !is_exported
        || PREFIXES.split(' ').any(|prefix| owner.starts_with(prefix))
        || !is_exported && C_FUNCTIONS.split(' ').any(|function| function == name)
}

#[cfg(test)]
mod tests {
    use super::{is_file, is_function};

    #[test]
    fn a_library_is_known_by_its_path() {
        for path in ["/rustc/0123/library/core/src/fmt/mod.rs", "/opt/sdk/share/wasi-sysroot/include/ctype.h"] {
            assert!(is_file(path), "{path}");
        }
        for path in ["src/library/core/lib.rs", "/home/me/app/src/main.c", "my-sysroot/a.c"] {
            assert!(!is_file(path), "{path}");
        }
    }

    #[test]
    fn a_method_belongs_to_its_type() {
        assert!(is_function("<alloc::vec::Vec<T> as core::ops::Drop>::drop", false));
        assert!(is_function("<&T as core::fmt::Debug>::fmt", false));
        assert!(!is_function("<app::Token as core::fmt::Debug>::fmt", false));
        assert!(!is_function("<u8 as app::Parse>::parse", false));
        assert!(is_function("strlen", false) && !is_function("strlen", true));
    }
}
