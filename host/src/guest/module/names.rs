//! The name section. A damaged one gives the names before the damage, as it does in engines.

use super::Module;
use std::collections::{HashMap, HashSet};
use wasmparser::{BinaryReader, Name, NameSectionReader};

#[derive(Default)]
pub(super) struct Names {
    /// Demangled.
    functions: HashMap<u32, String>,
    /// Those whose symbols rustc mangled.
    of_rust: HashSet<u32>,
    /// By function and position.
    parameters: HashMap<(u32, u32), String>,
    globals: HashMap<String, u32>,
}

impl Module {
    pub(crate) fn function_name(&self, function: u32) -> Option<&str> {
        self.names().functions.get(&function).map(String::as_str)
    }

    /// A function that other languages call has a plain name, so such a one is called the way that Rust likes.
    pub(crate) fn has_rust_symbol(&self, function: u32) -> bool {
        self.names().of_rust.contains(&function)
    }

    pub(crate) fn parameter_name(&self, function: u32, position: usize) -> Option<&str> {
        self.names().parameters.get(&(function, position as u32)).map(String::as_str)
    }

    pub(super) fn global_in_names(&self, name: &str) -> Option<u32> {
        self.names().globals.get(name).copied()
    }

    fn names(&self) -> &Names {
        self.names.get_or_init(|| {
            let mut names = Names::default();
            let section = NameSectionReader::new(BinaryReader::new(self.custom_section("name").unwrap_or_default(), 0));
            for subsection in section.map_while(Result::ok) {
                match subsection {
                    Name::Function(map) => {
                        for naming in map.into_iter().map_while(Result::ok) {
                            names.functions.insert(naming.index, demangle(naming.name));
                            names.of_rust.extend(is_of_rust(naming.name).then_some(naming.index));
                        }
                    }
                    Name::Global(map) => names
                        .globals
                        .extend(map.into_iter().map_while(Result::ok).map(|it| (it.name.to_owned(), it.index))),
                    Name::Local(functions) => {
                        for function in functions.into_iter().map_while(Result::ok) {
                            let count = self.functions.get(function.index as usize).map_or(0, |f| f.parameters.len());
                            let parameters =
                                function.names.into_iter().map_while(Result::ok).filter(|n| (n.index as usize) < count);
                            names.parameters.extend(parameters.map(|n| ((function.index, n.index), n.name.to_owned())));
                        }
                    }
                    _ => {}
                }
            }
            names
        })
    }
}

/// C++ can mangle a name as Rust's older scheme does, but puts no hash in it.
fn is_of_rust(symbol: &str) -> bool {
    let is_hash = |rest: &str| rest.get(..16).is_some_and(|hash| hash.bytes().all(|digit| digit.is_ascii_hexdigit()));
    (symbol.starts_with("_R") && rustc_demangle::try_demangle(symbol).is_ok())
        || ["17h", "::h"].iter().any(|mark| symbol.split(mark).skip(1).any(is_hash))
}

/// A Rust or C++ symbol as its source spells it, without Rust's hash.
pub(super) fn demangle(symbol: &str) -> String {
    // ThinLTO numbers a local function that another unit calls.
    let symbol = symbol.rsplit_once(".llvm.").map_or(symbol, |(own, _)| own.trim_end_matches(" ("));
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return format!("{rust:#}");
    }
    // The linker may have read a Rust symbol as C++, which leaves its hash and its escapes in.
    if let Some((path, hash)) = symbol.rsplit_once("::h")
        && hash.len() == 16
        && hash.bytes().all(|digit| digit.is_ascii_hexdigit())
    {
        let segments: String = path.split("::").map(|segment| format!("{}{segment}", segment.len())).collect();
        return rustc_demangle::try_demangle(&format!("_ZN{segments}E"))
            .map_or(path.to_owned(), |rust| format!("{rust:#}"));
    }
    // Any short name is also the mangling of some type, so only symbols are tried.
    let cpp = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok());
    cpp.flatten().unwrap_or_else(|| symbol.to_owned())
}

/// A demangled name without its parameters, and without its type arguments too.
pub(crate) fn shorter_names(name: &str) -> Vec<String> {
    let unqualified = name.trim_end_matches(|c: char| c.is_ascii_lowercase() || c == ' ' || c == '&');
    let bare = without_last_group(unqualified, '(', ')');
    let generic = without_last_group(bare.unwrap_or(name), '<', '>').map(|generic| {
        // A C++ template's name begins with its result type.
        let mut depth = 0;
        let gap = generic.char_indices().rfind(|&(_, c)| {
            depth += i32::from(matches!(c, '>' | ')')) - i32::from(matches!(c, '<' | '('));
            c == ' ' && depth == 0
        });
        generic[gap.map_or(0, |(at, _)| at + 1)..].trim_end_matches("::")
    });
    bare.into_iter().chain(generic).map(str::to_owned).collect()
}

fn without_last_group(text: &str, open: char, close: char) -> Option<&str> {
    let mut depth = 1;
    let (start, _) = text.strip_suffix(close)?.char_indices().rfind(|&(at, c)| {
        let is_arrow = c == '>' && text[..at].ends_with('-');
        depth += i32::from(c == close && !is_arrow) - i32::from(c == open);
        depth == 0
    })?;
    Some(&text[..start])
}

#[cfg(test)]
mod tests {
    use super::{demangle, shorter_names};

    #[test]
    fn a_name_may_leave_out_parameters_and_type_arguments() {
        assert_eq!(shorter_names("apply(void (*)(int))"), ["apply"]);
        assert_eq!(shorter_names("List<int>::size() const &"), ["List<int>::size"]);
        assert_eq!(shorter_names("F::operator()(int)"), ["F::operator()"]);
        assert_eq!(shorter_names("int Map<int, char>::get<Box<int> >(int)")[1], "Map<int, char>::get");
        assert_eq!(shorter_names("app::parse::<fn(u8) -> u8>"), ["app::parse"]);
        assert!(shorter_names("<(A, B) as app::Parse>::parse").is_empty());
    }

    #[test]
    fn symbols_read_as_their_source_does() {
        assert_eq!(demangle("_ZN3app5parse17h0123456789abcdefE"), "app::parse");
        assert_eq!(demangle("app::List$LT$T$GT$::push::h0123456789abcdef"), "app::List<T>::push");
        assert_eq!(demangle("_RNvCs1234_3app5parse"), "app::parse");
        assert_eq!(demangle("_ZN2ns3addEii"), "ns::add(int, int)");
        assert_eq!(demangle("app::parse::h0123456789abcdef (.llvm.456)"), "app::parse");
        assert_eq!(demangle("parse.llvm.456"), "parse");
        assert_eq!(demangle("f"), "f");
    }
}
