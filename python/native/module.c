/* The module devbuf._native: the generated bindings, and the few that need more than those. */
#include "bindings.h"

#include "diff/picture.h"

#include <devbuf/compare.h>

static PyObject *exceptions; /* a class for each status, which the package fills in */

PyObject *raise_status(devbuf_status status) {
  const char *text = devbuf_error();
  PyObject *message = to_python(&type_text, &text), *key = PyLong_FromLong(status);
  PyObject *exception = key ? PyDict_GetItem(exceptions, key) : NULL;
  if (message) PyErr_SetObject(exception ? exception : PyExc_RuntimeError, message);
  Py_XDECREF(message);
  Py_XDECREF(key);
  return NULL;
}

static PyObject *list_devices(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
  const int count = devbuf_enumerate(NULL, 0);
  const c_type all = {KIND_ARRAY, (size_t)count * sizeof(devbuf_device_info),
                      &type_devbuf_device_info};
  devbuf_device_info *devices = calloc(1, all.size);
  if (!devices) return PyErr_NoMemory();
  devbuf_enumerate(devices, count);
  PyObject *list = to_python(&all, devices);
  free(devices);
  return list;
}

/* The map of a report, as the bytes of a PNG file. */
static PyObject *picture(PyObject *Py_UNUSED(module), PyObject *object) {
  const devbuf_report *report = contents_of(object, &type_devbuf_report);
  if (!report) return NULL;
  png_image image;
  const png_byte *pixels = draw_map(&report->map, &image);
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  char *file = malloc(size);
  PyObject *bytes =
      file && png_image_write_to_memory(&image, file, &size, 0, pixels, 0, map_colours)
          ? PyBytes_FromStringAndSize(file, (Py_ssize_t)size)
          : PyErr_NoMemory();
  free(file);
  return bytes;
}

/* A type's name in NumPy, ml_dtypes and PyTorch. */
static PyObject *type_long_name(PyObject *Py_UNUSED(module), PyObject *type) {
  switch (PyLong_AsLong(type)) {
#define LONG_NAME(id, name, long_name, ...)                                                        \
  case DEVBUF_##id: return PyUnicode_FromString(long_name);
    DEVBUF_TYPES(LONG_NAME)
  default: return PyErr_Format(PyExc_ValueError, "%R is no type", type);
  }
}

/* A variable of the environment, or "". os.environ is slow for those that are not set, since it
 * raises and catches an exception. */
static PyObject *variable(PyObject *Py_UNUSED(module), PyObject *name) {
  const char *text = PyUnicode_AsUTF8(name), *value = text ? getenv(text) : NULL;
  return text ? PyUnicode_DecodeFSDefault(value ? value : "") : NULL;
}

static PyMethodDef own_functions[] = {{"variable", variable, METH_O},
                                      {"list_devices", list_devices, METH_NOARGS},
                                      {"picture", picture, METH_O},
                                      {"type_long_name", type_long_name, METH_O},
                                      {NULL}};

static bool fill_module(PyObject *module) {
  for (const c_constant *constant = bound_constants; constant->name; constant++)
    if (PyModule_AddIntConstant(module, constant->name, constant->value)) return false;
  exceptions = PyDict_New();
  return !PyModule_AddObjectRef(module, "exceptions", exceptions) &&
         !PyModule_AddFunctions(module, bound_functions) &&
         !PyModule_AddFunctions(module, capsule_functions) &&
         !PyModule_AddType(module, &struct_class);
}

PyMODINIT_FUNC PyInit__native(void) { // NOLINT(bugprone-reserved-identifier): Python's name
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "devbuf._native", NULL, -1,
                                   own_functions};
  PyObject *module = PyModule_Create(&definition);
  if (module && !fill_module(module)) Py_CLEAR(module);
  return module;
}
