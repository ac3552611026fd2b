// Prints what WASI gives it, and exports functions whose types only DWARF knows.
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

extern char **environ;

typedef const uint8_t level;
struct pair { int first, second; };

__attribute__((export_name("scale"))) uint16_t scale(level by, int64_t amount, bool negate, const char *unit) {
  return negate ? -by * amount : by * amount + (unit != 0);
}

__attribute__((export_name("twin"))) struct pair twin(uint8_t value) { return (struct pair){value, value}; }

__attribute__((export_name("half"), noinline)) int half(int even) { return even / 2; }

__attribute__((export_name("quarter"))) int quarter(int n) { return half(half(n)); }

static long long millis(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

int main(int count, char **arguments) {
  if (count == 2 && !strcmp(arguments[1], "chance")) {
    unsigned long long random;
    getentropy(&random, sizeof random);
    long long before = millis(CLOCK_MONOTONIC);
    usleep(50000);
    printf("%llx %lld %lld\n", random, millis(CLOCK_REALTIME), millis(CLOCK_MONOTONIC) - before);
    return 0;
  }
  for (int i = 1; i < count; i++) printf("arg %s\n", arguments[i]);
  for (char **variable = environ; *variable; variable++) printf("env %s\n", *variable);
  const char *paths[] = {"/data/in.txt", "data/in.txt", "/data/../secret.txt", "/data/link.txt"};
  char line[64];
  for (int i = 0; i < 4; i++) {
    FILE *file = fopen(paths[i], "r");
    if (file && fgets(line, sizeof line, file)) printf("file %s %s\n", paths[i], line);
  }
  if (fgets(line, sizeof line, stdin)) printf("stdin %s\n", line);
  fputs("done\n", stderr);
}
