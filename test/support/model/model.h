/* Random views, each with a naive model: a host copy of its memory, and the bit at which each
 * element lies, worked out from the formulas that define the layouts.
 *
 * DEVBUF_TEST_TRIAL=N runs only trial N of each property; DEVBUF_TEST_TRIALS=N runs N trials. */
#ifndef TEST_MODEL_H
#define TEST_MODEL_H

#include "exact.h"
#include "runner.h"

/* Runs the property once for each seed, and checks every guard after each. */
void run_trials(void (*property)(void));

uint64_t random_word(void);
int64_t random_between(int64_t low, int64_t high);
bool one_in(int count);
void shuffle(int *values, int count);
#define ONE_OF(...)                                                                                \
  ((const int64_t[]){__VA_ARGS__})[random_between(0, COUNT(((const int64_t[]){__VA_ARGS__})) - 1)]

devbuf_type random_type(void);

typedef struct shape {
  int rank;
  int64_t extent[DEVBUF_MAX_RANK];
  /* Its views are aligned and in C or column-major order, as the fastest paths need. */
  bool tidy;
  bool column_major; /* where they are evenly strided */
} shape;

shape random_shape(void);
int64_t count_of(const shape *s);
void coordinates_of(const shape *s, int64_t index, int64_t *at);
int64_t index_of(const shape *s, const int64_t *at);
void note_list(const char *name, const int64_t *values, int count);

#define NOT_STORED INT64_MIN

typedef struct operand {
  devbuf_view view;
  devbuf_type type;
  int bits, parts; /* of a scalar, and scalars in an element */
  int64_t count;
  int64_t *bit;   /* for each element in C order: its place in `bytes`, or NOT_STORED */
  uint8_t *bytes; /* what the memory should hold; random at first, with a margin at both ends */
  int64_t size;
  devbuf_buffer *memory;
} operand;

/* A writable view: in the CPU's memory, or else mostly on the device under test. */
operand random_operand(const char *name, devbuf_type type, const shape *s, bool on_cpu);
/* Packed in C order, on the CPU. */
operand dense_operand(devbuf_type type, const shape *s);
/* A dense operand with a copy of the view's elements. */
operand snapshot_of(devbuf_view view);

/* Scalars are counted in C order. One that is not stored has code 0 and cannot be set. */
bool is_stored(const operand *o, int64_t scalar);
uint64_t code_at(const operand *o, int64_t scalar);
void set_code(const operand *o, int64_t scalar, uint64_t code);

void model_to_memory(const operand *o);
void memory_to_model(const operand *o);
/* Every bit, inside the view and outside it. */
void assert_memory_matches_model(const operand *o);

#endif
