// Unlike Rust's char, a char32_t need not be a Unicode scalar value.
extern "C" char32_t following(char32_t unit) { return unit + 1; }
