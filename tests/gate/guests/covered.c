// Has lines that run and lines that do not, in each kind of statement.
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

enum kind { NUMBER, WORD, SPACE, SIGN, OTHER };

static enum kind kind_of(char c) {
  if (isdigit(c))
    return NUMBER;
  if (isalpha(c) || c == '_')
    return WORD;
  switch (c) {
  case ' ':
    return SPACE;
  case '+':
  case '-':
    return SIGN;
  default:
    return OTHER;
  }
}

static int gcd(int a, int b) {
  while (b != 0) {
    int rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

int never(int n) {
  int total = 0;
  do {
    total += n;
  } while (--n > 0);
  return total;
}

static int factorial(int n) {
  if (n < 0) {
    fputs("negative\n", stderr);
    exit(2);
  }
  return n == 0 ? 1 : n * factorial(n - 1);
}

static void finish(int total) {
  printf("%d\n", total);
  exit(0);
}

int main(void) {
  const char *text = "12 + ab 7";
  int total = 0;
  for (int i = 0; text[i] != 0; i++) {
    enum kind kind = kind_of(text[i]);
    if (kind == SPACE)
      continue;
    if (kind == OTHER) {
      total = never(total);
      goto done;
    }
    if (kind == NUMBER)
      total += factorial(text[i] - '0');
    else
      total += gcd(total, 12);
  }
done:
  finish(total);
  puts("not reached");
  return 1;
}
