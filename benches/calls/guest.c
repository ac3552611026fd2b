// The functions that the benchmarks call, and loops that call them from inside the guest.

#define EXPORT(name) __attribute__((export_name(#name), noinline)) name

static unsigned char input[64] = "the quick brown fox jumps over the lazy dog, again and again.";
static volatile unsigned char output[64];
static volatile unsigned counts[256];

int EXPORT(max_int)(int x, int y) { return x >= y ? x : y; }

// Counts a message under its first byte. Little can be hidden behind so little work.
unsigned EXPORT(note)(const unsigned char *message, unsigned length) {
  if (length > 0) counts[message[0]] += length;
  return length;
}

// Writes the text in upper case to a buffer of its own.
unsigned EXPORT(shout)(const unsigned char *text, unsigned length) {
  unsigned written = 0;
  for (; written < length && written < sizeof output; written++) {
    unsigned char c = text[written];
    output[written] = c >= 'a' && c <= 'z' ? c - 32 : c;
  }
  return written;
}

unsigned EXPORT(repeat_max_int)(unsigned long long times) {
  unsigned total = 0;
  while (times--) total += max_int(times & 1023, 512);
  return total;
}

unsigned EXPORT(repeat_note)(unsigned long long times) {
  unsigned total = 0;
  while (times--) total += note(input + (times & 31), 16);
  return total;
}

unsigned EXPORT(repeat_shout)(unsigned long long times) {
  unsigned total = 0;
  while (times--) total += shout(input + (times & 15), 48);
  return total;
}
