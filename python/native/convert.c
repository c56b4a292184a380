#include "bindings.h"

#include <devbuf/layout.h>

const c_type type_text = {KIND_TEXT, sizeof(char *)}, type_address = {KIND_ADDRESS, sizeof(void *)};

typedef struct struct_object {
  PyVarObject head;
  const c_type *type;
  PyObject *kept; /* what its pointers point into */
  uint64_t contents[];
} struct_object;

static struct_object *new_struct(const c_type *type) {
  struct_object *made = (struct_object *)PyType_GenericAlloc(&struct_class, (Py_ssize_t)type->size);
  if (made) made->type = type;
  return made;
}

void *contents_of(PyObject *object, const c_type *type) {
  struct_object *s = (struct_object *)object;
  if (Py_IS_TYPE(object, &struct_class) && s->type == type) return s->contents;
  return PyErr_Format(PyExc_TypeError, "expected a %s, not %R", type->name, object);
}

/* ---- From C ---- */

static PyObject *decode(const char *text) {
  return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

static PyObject *to_tuple(const c_type *element, const char *first, size_t count) {
  PyObject *tuple = PyTuple_New((Py_ssize_t)count);
  for (size_t i = 0; tuple && i < count; i++) {
    PyObject *item = to_python(element, first + i * element->size);
    if (item)
      PyTuple_SET_ITEM(tuple, (Py_ssize_t)i, item);
    else
      Py_CLEAR(tuple);
  }
  return tuple;
}

/* Strings come as a list that ends in NULL, and anything else alone. */
static PyObject *follow(const c_type *element, const void *target) {
  if (!target) Py_RETURN_NONE;
  if (element->kind != KIND_TEXT) return to_python(element, target);
  size_t count = 0;
  while (((const char *const *)target)[count]) count++;
  return to_tuple(element, target, count);
}

PyObject *to_python(const c_type *type, const void *place) {
  const bool wide = type->size == sizeof(int64_t);
  switch (type->kind) {
  case KIND_BOOL: return PyBool_FromLong(*(const bool *)place);
  case KIND_SIGNED:
    return PyLong_FromLongLong(wide ? *(const int64_t *)place : *(const int32_t *)place);
  case KIND_UNSIGNED:
    return PyLong_FromUnsignedLongLong(wide ? *(const uint64_t *)place : *(const uint32_t *)place);
  case KIND_DOUBLE: return PyFloat_FromDouble(*(const double *)place);
  case KIND_TEXT: return *(char *const *)place ? decode(*(char *const *)place) : Py_NewRef(Py_None);
  case KIND_CHARACTERS: return decode(place);
  case KIND_ADDRESS: return PyLong_FromVoidPtr(*(void *const *)place);
  case KIND_POINTER: return follow(type->element, *(void *const *)place);
  case KIND_ARRAY: return to_tuple(type->element, place, type->size / type->element->size);
  case KIND_STRUCT: break;
  }
  struct_object *made = new_struct(type);
  if (made) memcpy(made->contents, place, type->size);
  return (PyObject *)made;
}

/* ---- To C ---- */

static bool to_c(const c_type *type, void *place, PyObject *object, PyObject **kept);

/* Takes over a new reference, or the NULL of a failure. */
static bool keep(PyObject **kept, PyObject *object) {
  if (object && !*kept) *kept = PyList_New(0);
  const bool is_kept = object && *kept && PyList_Append(*kept, object) == 0;
  Py_XDECREF(object);
  return is_kept;
}

static bool to_integer(const c_type *type, void *place, PyObject *object) {
  PyObject *number = PyNumber_Index(object);
  if (!number) return false;
  const bool is_signed = type->kind == KIND_SIGNED;
  const uint64_t bits =
      is_signed ? (uint64_t)PyLong_AsLongLong(number) : PyLong_AsUnsignedLongLong(number);
  Py_DECREF(number);
  if (PyErr_Occurred()) return false;
  if (type->size == sizeof bits)
    *(uint64_t *)place = bits;
  else if (is_signed ? (int64_t)bits == (int32_t)bits : bits == (uint32_t)bits)
    *(uint32_t *)place = (uint32_t)bits;
  else
    return PyErr_Format(PyExc_OverflowError, "%R does not fit in 32 bits", object);
  return true;
}

static bool to_text(const char **place, PyObject *object, PyObject **kept) {
  PyObject *bytes = NULL;
  if (object != Py_None && !(PyUnicode_FSConverter(object, &bytes) && keep(kept, bytes)))
    return false;
  *place = bytes ? PyBytes_AS_STRING(bytes) : NULL;
  return true;
}

static bool to_elements(const c_type *element, char *first, PyObject *tuple, PyObject **kept) {
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple); i++)
    if (!to_c(element, first + (size_t)i * element->size, PyTuple_GET_ITEM(tuple, i), kept))
      return false;
  return true;
}

static bool to_array(const c_type *type, void *place, PyObject *object, PyObject **kept) {
  const size_t most = type->size / type->element->size;
  PyObject *tuple = PySequence_Tuple(object);
  if (!keep(kept, tuple)) return false;
  if ((size_t)PyTuple_GET_SIZE(tuple) > most)
    return PyErr_Format(PyExc_ValueError, "%R has more than %zu entries", object, most);
  return to_elements(type->element, place, tuple, kept);
}

/* Zeros follow the elements, so that a list ends in NULL and any rank may be read. */
static void *to_new_array(const c_type *element, PyObject *object, PyObject **kept) {
  PyObject *tuple = PySequence_Tuple(object);
  if (!keep(kept, tuple)) return NULL;
  const size_t size = ((size_t)PyTuple_GET_SIZE(tuple) + DEVBUF_MAX_RANK) * element->size;
  PyObject *memory = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)size);
  if (!keep(kept, memory)) return NULL;
  char *first = memset(PyByteArray_AS_STRING(memory), 0, size);
  return to_elements(element, first, tuple, kept) ? first : NULL;
}

static bool to_pointer(const c_type *element, void **place, PyObject *object, PyObject **kept) {
  if (object == Py_None)
    *place = NULL;
  else if (element && Py_IS_TYPE(object, &struct_class))
    *place = contents_of(object, element);
  else if (element && (element->kind != KIND_STRUCT || !PyLong_Check(object)))
    *place = to_new_array(element, object, kept);
  else if (PyByteArray_Check(object))
    *place = PyByteArray_AS_STRING(object);
  else
    *place = PyLong_AsVoidPtr(object);
  return !PyErr_Occurred();
}

static bool to_struct(const c_type *type, void *place, PyObject *object) {
  const void *contents = contents_of(object, type);
  return contents && memcpy(place, contents, type->size);
}

static bool to_c(const c_type *type, void *place, PyObject *object, PyObject **kept) {
  switch (type->kind) {
  case KIND_BOOL: *(bool *)place = PyObject_IsTrue(object) > 0; return !PyErr_Occurred();
  case KIND_SIGNED:
  case KIND_UNSIGNED: return to_integer(type, place, object);
  case KIND_DOUBLE: *(double *)place = PyFloat_AsDouble(object); return !PyErr_Occurred();
  case KIND_TEXT: return to_text(place, object, kept);
  case KIND_ADDRESS:
  case KIND_POINTER: return to_pointer(type->element, place, object, kept);
  case KIND_ARRAY: return to_array(type, place, object, kept);
  case KIND_STRUCT: return to_struct(type, place, object);
  case KIND_CHARACTERS: break;
  }
  return PyErr_Format(PyExc_TypeError, "only the library writes this text");
}

bool take_arguments(PyObject *const *args, Py_ssize_t count, const c_value *values,
                    PyObject **kept) {
  Py_ssize_t wanted = 0;
  while (values[wanted].type) wanted++;
  if (count != wanted)
    return PyErr_Format(PyExc_TypeError, "expected %zd arguments, not %zd", wanted, count);
  for (Py_ssize_t i = 0; i < count; i++)
    if (!to_c(values[i].type, values[i].place, args[i], kept)) {
      Py_CLEAR(*kept);
      return false;
    }
  return true;
}

/* ---- Structs ---- */

static const c_member *find_member(const c_type *type, PyObject *name) {
  const char *text = PyUnicode_AsUTF8(name);
  for (const c_member *member = type->members; text && member->name; member++)
    if (!strcmp(member->name, text)) return member;
  return NULL;
}

static bool set_members(struct_object *s, PyObject *members) {
  PyObject *name, *value;
  for (Py_ssize_t next = 0; PyDict_Next(members, &next, &name, &value);) {
    const c_member *member = find_member(s->type, name);
    if (!member) return PyErr_Format(PyExc_TypeError, "a %s has no %R", s->type->name, name);
    if (!to_c(member->type, (char *)s->contents + member->offset, value, &s->kept)) return false;
  }
  return true;
}

PyObject *make_struct(const c_type *type, PyObject *args, PyObject *members) {
  PyObject *original = NULL;
  struct_object *made = PyArg_ParseTuple(args, "|O", &original) ? new_struct(type) : NULL;
  if (made && original &&
      !(to_struct(type, made->contents, original) && keep(&made->kept, Py_NewRef(original))))
    Py_CLEAR(made);
  if (made && members && !set_members(made, members)) Py_CLEAR(made);
  return (PyObject *)made;
}

static PyObject *get_member(PyObject *self, PyObject *name) {
  const struct_object *s = (struct_object *)self;
  const c_member *member = find_member(s->type, name);
  return member ? to_python(member->type, (const char *)s->contents + member->offset)
                : PyObject_GenericGetAttr(self, name);
}

static PyObject *describe_struct(PyObject *self) {
  return PyUnicode_FromFormat("<%s>", ((struct_object *)self)->type->name);
}

static void free_struct(PyObject *self) {
  Py_XDECREF(((struct_object *)self)->kept);
  PyObject_Free(self);
}

PyTypeObject struct_class = {
    .ob_base = {.ob_base = {.ob_refcnt = 1}},
    .tp_name = "devbuf._native.Struct",
    .tp_basicsize = sizeof(struct_object),
    .tp_itemsize = 1,
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_getattro = get_member,
    .tp_repr = describe_struct,
    .tp_dealloc = free_struct,
};
