// One fault to a function, and one function with none. As C++, it allocates with `new` and `delete`.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <wasm_simd128.h>

#ifdef __cplusplus
void *operator new[](size_t size) { return malloc(size); }
void operator delete[](void *block) noexcept { free(block); }
#define NEW(size) hidden(new char[size])
#define DELETE(block) delete[] hidden(block)
#define EXPORT(name) extern "C" __attribute__((export_name(#name)))
#else
#define NEW(size) hidden((char *)malloc(size))
#define DELETE(block) free(hidden(block))
#define EXPORT(name) __attribute__((export_name(#name)))
#endif

// The optimiser must not see where a pointer came from, or it would remove the fault.
__attribute__((noinline)) static char *hidden(char *pointer) {
  __asm__ volatile("" : "+r"(pointer) : : "memory");
  return pointer;
}

EXPORT(take) char *take(size_t size) { return NEW(size); }
EXPORT(give_back) void give_back(char *block, size_t size) {
  (void)size;
  DELETE(block);
}

EXPORT(writes_one_past) void writes_one_past(int size) {
  char *block = NEW(size);
  block[size] = 1;
  DELETE(block);
}

EXPORT(fills_one_past) void fills_one_past(int size) {
  char *block = NEW(size);
  memset(block, 1, size + 1);
  DELETE(block);
}

EXPORT(stores_a_vector_past) void stores_a_vector_past(int size) {
  char *block = NEW(size);
  wasm_v128_store(block + size - 15, wasm_i32x4_splat(size));
  DELETE(block);
}

EXPORT(reads_after_free) int reads_after_free(int size) {
  char *block = NEW(size);
  DELETE(block);
  char *next = NEW(size);
  int byte = block[1];
  DELETE(next);
  return byte;
}

EXPORT(reads_past_input) int reads_past_input(const char *input, size_t size) { return input[size]; }

EXPORT(frees_twice) void frees_twice(int size) {
  char *block = NEW(size);
  DELETE(block);
  DELETE(block);
}

EXPORT(frees_the_middle) void frees_the_middle(int size) { DELETE(NEW(size) + 8); }

EXPORT(loses_a_block) void loses_a_block(int size) { NEW(size)[0] = 1; }

static char *history;

EXPORT(keeps_everything) void keeps_everything(int size) {
  char *link = NEW(size);
  memcpy(link, &history, sizeof history);
  history = hidden(link);
  hidden((char *)&history);
}

EXPORT(traps_in_a_frame) void traps_in_a_frame(int size) {
  char frame[64];
  if (hidden(frame) && size) __builtin_trap();
}

EXPORT(recurses) int recurses(int depth) {
  char frame[4096];
  hidden(frame)[0] = 1;
  return depth ? recurses(depth - 1) + hidden(frame)[0] : 0;
}

EXPORT(returns_unwritten) int returns_unwritten(int size) {
  char *block = NEW(size);
  int byte = block[size - 1];
  DELETE(block);
  return byte;
}

static char *cache;

EXPORT(is_sound) int is_sound(const char *input, size_t size) {
  if (!cache) cache = (char *)calloc(4, 25);
  char *text = (char *)hidden((char *)malloc(1));
  text = (char *)realloc(text, size + 1);
  memcpy(text, input, size);
  text[size] = 0;
  char *copy = strdup(hidden(text));
  void *aligned = 0;
  int total = posix_memalign(&aligned, 64, 10) + (int)strlen(hidden(copy)) + hidden(cache)[99];
  memset(hidden((char *)aligned), 0, 10);
  free(hidden((char *)aligned));
  free(copy);
  free(text);
  return total;
}
