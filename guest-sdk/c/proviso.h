/* Assertions for WebAssembly guests in C and C++, checked by Proviso. For clang; needs no libc.
 *
 *     PROVISO_ALWAYS(used <= capacity, "the pool holds");
 *     PROVISO_SOMETIMES(used == capacity, "the pool fills", describe(pool));
 *
 * The message is a string literal, and names the property. The optional details are a C string of JSON, evaluated only
 * for the first true and the first false hit. A false assertion is reported and the guest goes on.
 *
 * clang emits nothing for a static function that is never referred to. -femit-all-decls keeps its assertions.
 *
 * With PROVISO_DISABLED, and on other targets, an assertion only evaluates its condition.
 */
#ifndef PROVISO_H
#define PROVISO_H

/* This is reached, and the condition is never false. */
#define PROVISO_ALWAYS(condition, ...) PROVISO_ASSERT_("Always", condition, __VA_ARGS__, "", 0)
/* The condition is never false. This need not be reached. */
#define PROVISO_ALWAYS_OR_UNREACHABLE(condition, ...) \
  PROVISO_ASSERT_("AlwaysOrUnreachable", condition, __VA_ARGS__, "", 0)
/* The condition is true at least once in all the runs. */
#define PROVISO_SOMETIMES(condition, ...) PROVISO_ASSERT_("Sometimes", condition, __VA_ARGS__, "", 0)
/* This is reached at least once in all the runs. */
#define PROVISO_REACHABLE(...) PROVISO_ASSERT_("Reachable", 1, __VA_ARGS__, "", 0)
/* This is never reached. */
#define PROVISO_UNREACHABLE(...) PROVISO_ASSERT_("Unreachable", 0, __VA_ARGS__, "", 0)

/* Names that end in an underscore are private. */

#if defined(__wasm__) && !defined(PROVISO_DISABLED)

/* Makes the name a custom section before the first `section` attribute can make it a data segment. */
__asm__(".section .custom_section.proviso.catalog,\"\",@");

__attribute__((import_module("proviso:guest/host@1.0.0"), import_name("hit"))) void
proviso_hit_(const char *entry, __SIZE_TYPE__ entry_len, int condition, const char *details, __SIZE_TYPE__ details_len);

static inline __attribute__((unused, no_builtin("strlen"))) void
proviso_report_(const char *entry, __SIZE_TYPE__ entry_len, int condition, const char *details) {
  __SIZE_TYPE__ details_len = 0;
  while (details && details[details_len]) details_len++;
  proviso_hit_(entry, entry_len, condition, details, details_len);
}

#define PROVISO_QUOTE_(token) #token
#define PROVISO_TEXT_(macro) PROVISO_QUOTE_(macro)
/* The column, class and function are not known to the preprocessor. The literal's own NUL ends the last field. */
#define PROVISO_RECORD_(kind, message) \
  "1\0" kind "\0" "\0" message "\0" __FILE__ "\0" PROVISO_TEXT_(__LINE__) "\0" "0\0" "\0"

/* The record is a variable, since the optimiser deletes an asm statement along with dead code. The label makes clang
 * emit it after `return` and under `if (0)`. A custom section takes no symbols and no padding: hence the
 * assembler-local name, `nodebug` and `aligned`. In a C++ inline function or template, `internal_linkage` keeps the
 * record out of a COMDAT group, which would lose it. */
#define PROVISO_ASSERT_(kind, condition, message, details, ...)                                                 \
  do {                                                                                                          \
    __extension__({                                                                                             \
      __label__ proviso_keep_;                                                                                  \
    proviso_keep_: __attribute__((unused));                                                                     \
      _Static_assert(sizeof(message) == __builtin_strlen(message) + 1, "a message cannot contain a NUL");       \
      static const char proviso_section_[] __asm__(".Lproviso" PROVISO_TEXT_(__COUNTER__))                      \
          __attribute__((used, internal_linkage, nodebug, aligned(1)))                                          \
          __attribute__((section(".custom_section.proviso.catalog"))) =                                         \
              PROVISO_RECORD_(kind, message);                                                                   \
    });                                                                                                         \
    static const char proviso_record_[] = PROVISO_RECORD_(kind, message);                                       \
    static unsigned char proviso_seen_[2];                                                                      \
    const int proviso_holds_ = !!(condition);                                                                   \
    /* 1 while the details are built: if they come back here, or trapped last time, go without them. */         \
    if (__builtin_expect(proviso_seen_[proviso_holds_] < 2, 0)) {                                               \
      const char *proviso_details_ = proviso_seen_[proviso_holds_]++ ? "" : (details);                          \
      proviso_report_(proviso_record_, sizeof proviso_record_, proviso_holds_, proviso_details_);               \
      proviso_seen_[proviso_holds_] = 2;                                                                        \
    }                                                                                                           \
  } while (0)

#else

#define PROVISO_ASSERT_(kind, condition, message, details, ...) \
  do {                                                          \
    (void)(condition);                                          \
    (void)sizeof("" message);                                   \
    (void)(0 ? (details) : "");                                 \
  } while (0)

#endif
#endif
