/* The process's nodes. Equal ones are kept once, and those whose buffers are gone are swept out
 * whenever the table has doubled. */
#include "graph.h"

#include "buffer/buffer.h"

#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { ID_NONE, ID_NUMBER, ID_ANYTHING, ID_NO_MEMORY, FIRST_ID };

/* Evaluation recurses, on the caller's stack. */
enum { MOST_DEPTH = 128 };

typedef struct record {
  node node;
  uint64_t id;
} record;

static struct {
  pthread_mutex_t lock;
  record **entries; /* in order of id, so operands come before their users */
  size_t count, room;
  void *by_content; /* a search tree */
  uint64_t next_id;
} table = {PTHREAD_MUTEX_INITIALIZER, .next_id = FIRST_ID};

static void lock_table(void) {
  pthread_mutex_lock(&table.lock);
}
static void unlock_table(void) {
  pthread_mutex_unlock(&table.lock);
}
__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(lock_table, unlock_table, unlock_table);
}

static int compare_contents(const void *a, const void *b) {
  return memcmp(a, b, sizeof(node));
}

static int compare_id(const void *id, const void *place) {
  const uint64_t wanted = *(const uint64_t *)id, found = (*(record *const *)place)->id;
  return (wanted > found) - (wanted < found);
}

/* Among the first `count` entries. */
static const record *find_entry(uint64_t id, size_t count) {
  record **place = count ? bsearch(&id, table.entries, count, sizeof(record *), compare_id) : NULL;
  return place ? *place : NULL;
}

static bool is_live_view(const devbuf_view *view) {
  return view->lease ? holder_of(view->lease) != NULL : !view->device || view->device->is_open;
}

static void sweep(uint64_t forgotten) {
  size_t kept = 0;
  for (size_t i = 0; i < table.count; i++) {
    record *e = table.entries[i];
    bool live = e->id != forgotten && (e->node.kind != NODE_LEAF || is_live_view(&e->node.view));
    for (int k = 0; k < NODE_OPERANDS; k++)
      live = live && (e->node.operand[k].id < FIRST_ID || find_entry(e->node.operand[k].id, kept));
    if (live) {
      table.entries[kept++] = e;
    } else {
      tdelete(e, &table.by_content, compare_contents);
      free(e);
    }
  }
  table.count = kept;
}

static bool room_for_entry(void) {
  if (table.count < table.room) return true;
  sweep(ID_NONE);
  const size_t room = 2 * table.count + 64;
  record **entries = realloc(table.entries, room * sizeof(record *));
  if (!entries) return false;
  table.entries = entries;
  table.room = room;
  return true;
}

static uint64_t intern(const node *n) {
  record **known = tfind(n, &table.by_content, compare_contents);
  if (known) return (*known)->id;
  record *e = room_for_entry() ? malloc(sizeof *e) : NULL;
  if (e) memcpy(&e->node, n, sizeof *n);
  if (!e || !tsearch(e, &table.by_content, compare_contents)) {
    free(e);
    return ID_NO_MEMORY;
  }
  table.entries[table.count++] = e;
  return e->id = table.next_id++;
}

devbuf_ref add_node(const node *n) {
  if (n->kind != NODE_PROBLEM && n->depth > MOST_DEPTH)
    return refuse(n->operand[0], "the reference nests more than %d operations", MOST_DEPTH);
  if (n->kind != NODE_PROBLEM &&
      devbuf_count(devbuf_strided(DEVBUF_CF64, n->rank, n->extent, NULL)) < 0)
    return refuse(n->operand[0], "a reference cannot have the shape %s", SHAPE(*n));
  node full;
  memcpy(&full, n, sizeof full);
  infer_from_operands(&full);
  lock_table();
  const uint64_t id = intern(&full);
  unlock_table();
  return (devbuf_ref){id};
}

void devbuf_forget(devbuf_ref x) {
  lock_table();
  sweep(x.id);
  unlock_table();
}

devbuf_ref devbuf_number(double value) {
  return (devbuf_ref){ID_NUMBER, devbuf_f64_bits(value)};
}

devbuf_ref devbuf_anything(void) {
  return (devbuf_ref){ID_ANYTHING};
}

/* For a reference that is not in the table. */
static void make_node(node *n, devbuf_ref x) {
  memset(n, 0, sizeof *n); /* the padding too, since nodes are compared by their bytes */
  if (x.id == ID_NUMBER || x.id == ID_ANYTHING) {
    n->kind = NODE_NUMBER;
    n->axis = NO_AXIS;
    n->amount = devbuf_bits_f64(x.bits);
    n->integer = n->amount == floor(n->amount) && fabs(n->amount) < 0x1p53;
    n->partial = x.id == ID_ANYTHING;
    n->exact = !n->partial;
    n->bits = bits_of_number(n->amount);
    return;
  }
  n->status = x.id == ID_NO_MEMORY ? DEVBUF_OUT_OF_MEMORY : DEVBUF_INVALID;
  snprintf(n->problem, sizeof n->problem, "%s",
           x.id == ID_NONE        ? "a reference is zeroed"
           : x.id == ID_NO_MEMORY ? "there was no host memory for a reference"
                                  : "the reference has been forgotten, or reads a freed buffer");
}

void copy_node(node *n, devbuf_ref x) {
  const record *e = NULL;
  if (x.id >= FIRST_ID) {
    lock_table();
    e = find_entry(x.id, table.count);
    if (e) memcpy(n, &e->node, sizeof *n);
    unlock_table();
  }
  if (!e) make_node(n, x);
}

node node_on(node_kind kind, devbuf_ref a, devbuf_ref b, devbuf_ref c) {
  const devbuf_ref operands[NODE_OPERANDS] = {a, b, c};
  node n;
  memset(&n, 0, sizeof n);
  n.kind = kind;
  n.integer = n.exact = true;
  for (int k = 0; k < NODE_OPERANDS && operands[k].id; k++) {
    const node from = look_up(n.operand[k] = operands[k]);
    if (!k) n.rank = from.rank, memcpy(n.extent, from.extent, sizeof n.extent);
    n.integer &= from.integer;
    n.exact &= from.exact;
    n.doubles |= from.doubles;
    n.partial |= from.partial;
    n.truncates |= from.truncates;
    n.meant |= from.meant;
    n.stated |= from.stated;
    n.has_rounding |= from.has_rounding && kind != NODE_SUM && kind != NODE_PRODUCT;
    n.products = GREATER(n.products, from.products);
    n.depth = GREATER(n.depth, from.depth + 1);
    if (!n.narrowest || (from.narrowest && devbuf_format_of(from.narrowest).mantissa <
                                               devbuf_format_of(n.narrowest).mantissa))
      n.narrowest = from.narrowest;
  }
  return n;
}

devbuf_ref refuse(devbuf_ref owner, const char *format, ...) {
  node n = node_on(NODE_PROBLEM, owner, no_ref, no_ref);
  n.status = DEVBUF_INVALID;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(n.problem, sizeof n.problem, format, arguments);
  va_end(arguments);
  return add_node(&n);
}

devbuf_status check_ref(devbuf_ref x) {
  const node n = look_up(x);
  return n.kind == NODE_PROBLEM ? FAIL(n.status, "%s", n.problem) : DEVBUF_OK;
}

devbuf_status devbuf_shape_of(devbuf_ref x, devbuf_layout *shape) {
  REQUIRE_POINTER(shape);
  TRY(check_ref(x));
  const node n = look_up(x);
  *shape = devbuf_strided(is_complex(x) ? DEVBUF_CF64 : DEVBUF_F64, n.rank, n.extent, NULL);
  return DEVBUF_OK;
}
