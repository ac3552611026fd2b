#include <stdio.h>
#include <stdlib.h>

#include "proviso.h"

int clamp(int value);

static int details_built;

static const char *describe(int value) {
  static char json[32];
  details_built++;
  snprintf(json, sizeof json, "{\"value\":%d}", value);
  return json;
}

int main(int argc, char **argv) {
  PROVISO_REACHABLE("main runs");
  for (int i = 1; i < argc; i++) {
    int value = atoi(argv[i]);
    PROVISO_ALWAYS(clamp(value) == value, "a value is \"in range\"", describe(value));
  }
  if (0) PROVISO_UNREACHABLE("a constant branch is taken");
  printf("%d\n", details_built);
  return 0;
  PROVISO_UNREACHABLE("code after a return runs");
}
