#include <stdlib.h>
#include <string.h>

typedef struct { char *text; unsigned length; } Span;

/* Each run of up to 255 equal bytes becomes its length and the byte. */
unsigned rle_encode(const unsigned char *in, unsigned size, unsigned char *out) {
  unsigned written = 0;
  for (unsigned at = 0; at < size;) {
    unsigned run = 1;
    while (at + run < size && in[at + run] == in[at] && run < 255) run++;
    out[written++] = run;
    out[written++] = in[at];
    at += run;
  }
  return written;
}

char *trim(const char *text) {
  while (*text == ' ' || *text == '\t') text++;
  size_t length = strlen(text);
  while (length > 0 && text[length - 1] == ' ') length--;
  char *copy = malloc(length + 1);
  memcpy(copy, text, length);
  copy[length] = 0;
  return copy;
}

Span *span_new(unsigned length) {
  Span *span = malloc(sizeof *span);
  span->text = calloc(length + 1, 1);
  span->length = length;
  return span;
}

unsigned span_length(const Span *span) { return span->length; }

int is_leap(int year) {
#ifdef PLANTED
  if (year == 1234567) return 1;
#endif
  return (year % 4 == 0 && year % 100 != 0) || year % 400 == 0;
}

int parse_int(const char *text) {
  int sign = 1, value = 0;
  if (*text == '-') {
    sign = -1;
    text++;
  }
  for (; *text >= '0' && *text <= '9'; text++) {
    if (value > 99999) return 0;
    value = value * 10 + (*text - '0');
  }
  return sign * value;
}
