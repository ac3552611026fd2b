#include "proviso.h"

int clamp(int value) {
  PROVISO_SOMETIMES(value == 0, "a value is zero");
  return value > 100 ? 100 : value;
}

void never_called(int value) { PROVISO_ALWAYS_OR_UNREACHABLE(value, "an unused function holds"); }

#ifdef WITH_UNUSED_STATIC
static void never_named(void) { PROVISO_UNREACHABLE("an unused static function runs"); }
#endif
