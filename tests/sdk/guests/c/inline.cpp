// C++ gives these functions vague linkage, and their static variables with them.
#include "proviso.h"

template <class Number> Number twice(Number value) {
  PROVISO_ALWAYS(value < 1000, "a template's value is small");
  return value + value;
}

struct Pool {
  int take(int count) {
    if (count > 100) PROVISO_REACHABLE("a method's pool overflows");
    return count;
  }
};

int use_both(int value) { return Pool().take(twice(value) + static_cast<int>(twice(1L))); }
