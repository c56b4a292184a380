/* Headers that are unusual, broken or lying. */
#include "scratch.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct sample {
  const char *header;
  size_t data_bytes;
  const char *complaint; /* NULL if the file is good */
} sample;

static void assert_opens_or_complains(const char *path, const char *complaint) {
  devbuf_file *file = NULL;
  if (complaint) {
    if (devbuf_file_open(path, &file) == DEVBUF_OK) fail_msg("no complaint of \"%s\"", complaint);
    assert_contains(devbuf_error(), complaint);
    assert_contains(devbuf_error(), path);
  } else {
    assert_ok(devbuf_file_open(path, &file));
  }
  devbuf_file_close(file);
}

static void check(const char *path, const char *prefix, size_t prefix_bytes, size_t length_bytes,
                  sample s) {
  const size_t length = strlen(s.header), start = prefix_bytes + length_bytes;
  char *bytes = calloc(start + length + s.data_bytes, 1);
  memcpy(bytes, prefix, prefix_bytes);
  memcpy(bytes + prefix_bytes, &length, length_bytes);
  memcpy(bytes + start, s.header, length);
  write_bytes(path, bytes, start + length + s.data_bytes);
  free(bytes);
  assert_opens_or_complains(path, s.complaint);
}

#define NPY(descr, shape) "{'descr': " descr ", 'fortran_order': False, 'shape': " shape ", }\n"

TEST(npy_headers_are_read_or_the_fault_is_named) {
  static const sample samples[] = {
      {NPY("'<f4'", "(2, 3)"), 24},
      {NPY("'=u2'", "(2L, 3L)"), 12},
      {"{\"shape\":(),\"fortran_order\":True,\"descr\":\"b1\"}", 1},
      {NPY("'<f4'", "(2, 3)"), 23, "truncated: the header describes 24 bytes of data, and 23"},
      {NPY("'<f4'", "(2, 3)"), 25, "too long"},
      {NPY("'<f4'", "(1000000, 1000000)"), 24, "truncated"},
      {NPY("'<f4'", "(4294967296, 4294967296)"), 0, "overflow"},
      {NPY("'<f4'", "(99999999999999999999,)"), 0, "an extent below 2^63"},
      {NPY("'<f4'", "(-1,)"), 0, "an extent of 0 or more"},
      {NPY("'<f4'", "(2.5,)"), 8, "expected )"},
      {NPY("'<f4'", "(1,1,1,1,1,1,1,1,1)"), 4, "more than 8 axes"},
      {NPY("'|O'", "(1,)"), 8, "pickled objects"},
      {NPY("'<V2'", "(1,)"), 2, "ml_dtypes"},
      {NPY("'<U3'", "(1,)"), 12, "'<U3' is not supported"},
      {NPY("[('x', '<f4')]", "(1,)"), 4, "structured"},
      {NPY("'<f4', 'descr': '<i4'", "()"), 4, "repeated key 'descr'"},
      {NPY("'<f4'", "()") "x", 4, "expected the end"},
      {"{'descr': '<f4', 'shape': ()}", 4, "lacks 'fortran_order'"},
      {"{'descr': '<f4", 0, "expected a short string"},
      {"", 0, "expected {"},
  };
  for (int i = 0; i < COUNT(samples); i++) {
    check("a.npy", "\x93NUMPY\1", 8, 2, samples[i]);
    check("a.npy", "\x93NUMPY\3", 8, 4, samples[i]);
  }
}

#define TENSOR(name, dtype, shape, offsets)                                                        \
  "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":" shape ",\"data_offsets\":" offsets "}"
#define DISGUISED(type, shape, tensor)                                                             \
  "{\"__metadata__\":{\"devbuf.tensor.a\":\"{\\\"type\\\":\\\"" type "\\\",\\\"shape\\\":" shape   \
  "}\"}," tensor "}"
#define A TENSOR("a", "U8", "[2]", "[0,2]")

TEST(safetensors_headers_are_read_or_the_fault_is_named) {
  static const sample samples[] = {
      {"{}", 0},
      {"{\"__metadata__\":null," A "}   ", 2},
      {"{" TENSOR("b", "F4", "[2]", "[2,3]") "," A "," TENSOR("c", "F32", "[0]", "[0,0]") "}", 3},
      {DISGUISED("s4", "[3]", A), 2},
      {DISGUISED("s4", "[5]", A), 2, "its metadata describes 3 bytes, but it has 2"},
      {DISGUISED("s5", "[3]", A), 2, "s5"},
      {DISGUISED("s4", "[3]", TENSOR("a", "I16", "[]", "[0,2]")), 2, "not stored as U8"},
      {"{" A "}", 1, "truncated"},
      {"{" A "}", 3, "too long"},
      {"{" A "," A "}", 2, "duplicate"},
      {"{" A "," TENSOR("b", "U8", "[2]", "[1,3]") "}", 3, "\"b\" overlaps another"},
      {"{" A "," TENSOR("b", "U8", "[2]", "[3,5]") "}", 5, "\"b\" leaves a gap"},
      {"{" TENSOR("a", "F32", "[2]", "[0,4]") "}", 4, "needs 8 bytes"},
      {"{" TENSOR("a", "U8", "[2]", "[-2,0]") "}", 2, "data_offsets are -2 and 0"},
      {"{" TENSOR("a", "U8", "[2]", "[0]") "}", 2, "two data_offsets"},
      {"{" TENSOR("a", "U8", "[-2]", "[0,2]") "}", 2, "extent 0 is not an integer"},
      {"{" TENSOR("a", "U8", "[4294967296,4294967296]", "[0,0]") "}", 0, "overflow"},
      {"{" TENSOR("a", "U8", "[1,1,1,1,1,1,1,1,1]", "[0,1]") "}", 1, "9 axes"},
      {"{" TENSOR("a", "F4", "[3]", "[0,2]") "}", 2, "ends inside a byte"},
      {"{" TENSOR("a", "F128", "[0]", "[0,0]") "}", 0, "F128 is unknown"},
      {"{\"__metadata__\":{\"n\":1}}", 0, "\"n\" is not a string"},
      {"{\"a\":", 0, "not valid JSON"},
      {"[]", 0, "not a JSON object"},
  };
  for (int i = 0; i < COUNT(samples); i++) check("a.safetensors", "", 0, 8, samples[i]);
}

TEST(a_header_of_too_many_values_is_refused_before_it_is_parsed) {
  static char header[600000];
  memset(header, '[', sizeof header - 1);
  check("a.safetensors", "", 0, 8, (sample){header, 0, "the limit is 500000"});
}

TEST(a_file_of_another_kind_is_named) {
#define BYTES(text) text, sizeof(text) - 1
  static const struct {
    const char *path, *bytes;
    size_t size;
    const char *complaint;
  } cases[] = {
      {"a.npy", BYTES(""), "empty"},
      {"a.npy", BYTES("\x93NUM"), "truncated"},
      {"a.npy", BYTES("\x93NUMPY\1\0\x76\0{'descr'"), "truncated"},
      {"a.npy", BYTES("\x93NUMPY\4\0\0\0\0\0"), "version 4.0"},
      {"a.npy", BYTES("\x93NUMPY\2\0\xFF\xFF\xFF\xFF"), "the limit is 65535"},
      {"a.npy", BYTES("1,2,3\n4,5,6\n"), "not a .npy file"},
      {"a.npy", BYTES("PK\3\4....."), "zip archive"},
      {"a.npy", BYTES("\2\0\0\0\0\0\0\0{}"), "a .safetensors file"},
      {"a.safetensors", BYTES("\x93NUMPY\1\0\0\0"), "a .npy file"},
      {"a.safetensors", BYTES("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"},
      {"a.safetensors", BYTES("\1\0\0\1\0\0\0\0{}"), "the limit is 16777216"},
      {"a.safetensors", BYTES("\3\0\0\0\0\0\0\0{}"), "truncated"},
      {"a.safetensors", BYTES("1,2,3\n4,5,6\n"), "not a safetensors file"},
      {"a.csv", BYTES("1\n"), "for output only"},
  };
  for (int i = 0; i < COUNT(cases); i++) {
    write_bytes(cases[i].path, cases[i].bytes, cases[i].size);
    assert_opens_or_complains(cases[i].path, cases[i].complaint);
  }
}
