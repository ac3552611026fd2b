// Types that a spec takes from DWARF, and some that it must refuse.
#include <stddef.h>
#define EXPORT(name) __attribute__((export_name(#name))) name

typedef enum { SQUARE, ROUND = 5, NONE = -1 } corner;
struct point { int x, y; };
typedef struct { struct point at; unsigned short w, h; corner corner; char tag[3]; } rect;
struct node { int value; struct node *next; };
struct list { struct node *head; const char *name; void *user; struct { int count; }; };
struct image { int w, h; };
struct hidden;

struct flags { unsigned low : 3; };
union either { int i; float f; };
struct tagged { int kind; union either value; };
struct tail { int n; int items[]; };
struct wide { long double x; };
struct padded { _Alignas(16) int x; };

static _Alignas(16) char heap[1 << 16];
static size_t top;
void *EXPORT(malloc)(size_t n) { void *p = heap + top; top += (n + 15) & ~15; return p; }
void EXPORT(free)(void *p) {}

int EXPORT(area)(const rect *r) { return r->corner == NONE ? 0 : r->w * r->h; }
struct point EXPORT(flip)(struct point p) { return (struct point){p.y, p.x}; }
void EXPORT(grow)(rect *r, corner to) { r->w++, r->corner = to; }
int EXPORT(first)(const struct list *l) { return l->head ? l->head->value + l->count : -1; }
int EXPORT(total)(const int *items, size_t count) { return count ? items[0] + total(items + 1, count - 1) : 0; }
int EXPORT(initial)(const char *text) { return text[0]; }

struct image *EXPORT(image_open)(int w) { struct image *i = malloc(sizeof *i); i->w = w; return i; }
int EXPORT(image_width)(const struct image *i) { return i->w; }
void EXPORT(image_close)(struct image *i) { i->w = 0; }
int EXPORT(peek)(struct hidden *h) { return h != 0; }

int EXPORT(odd)(const struct flags *a, struct tagged *b, struct tail *c, struct wide *d, struct padded *e) { return 1; }
int EXPORT(by_value)(union either e) { return e.i; }
