/* Conversions between Python's values and C's, for the bindings that generate.py writes.
 *
 *   in C                          in Python
 *   a number or an enumerator     a number
 *   const char *                  str, bytes, a path or None
 *   a pointer to an opaque type   its address
 *   a struct                      a Struct, whose members are attributes
 *   any other pointer             None, an address, a Struct, a bytearray or a sequence
 *   a status                      an exception; a last pointer to a scalar then gives the result
 *
 * The module is as unsafe as C is. The package around it checks lengths and owns the lifetimes. */
#ifndef PYTHON_BINDINGS_H
#define PYTHON_BINDINGS_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <devbuf/status.h>

typedef enum c_kind {
  KIND_BOOL,
  KIND_SIGNED,
  KIND_UNSIGNED,
  KIND_DOUBLE,
  KIND_TEXT,
  KIND_CHARACTERS, /* a string in an array */
  KIND_ADDRESS,
  KIND_POINTER,
  KIND_ARRAY,
  KIND_STRUCT
} c_kind;

typedef struct c_type {
  c_kind kind;
  size_t size;
  const struct c_type *element;
  const char *name;
  const struct c_member *members;
} c_type;

/* Lists of these three end in a zeroed one. */
typedef struct c_member {
  const char *name;
  size_t offset;
  const c_type *type;
} c_member;

typedef struct c_value {
  const c_type *type;
  void *place;
} c_value;

typedef struct c_constant {
  const char *name;
  long value;
} c_constant;

#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* ---- Generated ---- */

extern PyMethodDef bound_functions[];
extern const c_constant bound_constants[];
extern const c_type type_devbuf_view, type_devbuf_report, type_devbuf_device_info;

/* ---- convert.c. After a failure, an exception is set. ---- */

extern const c_type type_text, type_address;
extern PyTypeObject struct_class;

PyObject *to_python(const c_type *type, const void *place);

/* `kept` is NULL, or becomes a list of what the values point into. A failure releases it. */
bool take_arguments(PyObject *const *args, Py_ssize_t count, const c_value *values,
                    PyObject **kept);

/* A copy of the one argument, or zeros if there is none, with some members set. */
PyObject *make_struct(const c_type *type, PyObject *args, PyObject *members);

/* The C struct inside a Struct of this type. */
void *contents_of(PyObject *object, const c_type *type);

/* ---- module.c ---- */

/* Raises this thread's error, and gives NULL. */
PyObject *raise_status(devbuf_status status);

/* ---- capsules.c ---- */

extern PyMethodDef capsule_functions[];

#endif
