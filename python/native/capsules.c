/* DLPack's tensors, in the capsules that Python passes them in. */
#include "bindings.h"

#include "io/dlpack_1.h"

static const char PLAIN[] = "dltensor", VERSIONED[] = "dltensor_versioned";

/* ---- Importing. The capsule stays unused, so it still owns its tensor. ---- */

/* from_capsule(capsule, device_at) gives a view, whether it is writable, and DLPack's lanes. */
static PyObject *from_capsule(PyObject *Py_UNUSED(module), PyObject *args) {
  PyObject *capsule, *device_at;
  if (!PyArg_ParseTuple(args, "OO", &capsule, &device_at)) return NULL;
  const bool has_version = PyCapsule_IsValid(capsule, VERSIONED);
  void *managed = PyCapsule_GetPointer(capsule, has_version ? VERSIONED : PLAIN);
  if (!managed) return NULL;
  const struct DLManagedTensorVersioned *versioned = managed;
  const DLTensor *tensor =
      has_version ? &versioned->dl_tensor : &((DLManagedTensor *)managed)->dl_tensor;

  PyObject *address =
      PyObject_CallFunction(device_at, "ii", tensor->device.device_type, tensor->device.device_id);
  if (!address) return NULL;
  devbuf_device *device = PyLong_AsVoidPtr(address);
  Py_DECREF(address);

  devbuf_view view;
  const devbuf_status status = has_version
                                   ? devbuf_from_dlpack_versioned(device, versioned, false, &view)
                                   : devbuf_from_dlpack(device, tensor, &view);
  if (status) return raise_status(status);
  const bool writable =
      !has_version || !devbuf_from_dlpack_versioned(device, versioned, true, &view);
  return Py_BuildValue("NNi", to_python(&type_devbuf_view, &view), PyBool_FromLong(writable),
                       tensor->dtype.lanes);
}

static PyObject *open_dlpack(PyObject *Py_UNUSED(module), PyObject *args) {
  int type, index;
  if (!PyArg_ParseTuple(args, "ii", &type, &index)) return NULL;
  devbuf_device *device;
  PyThreadState *thread = PyEval_SaveThread();
  const devbuf_status status = devbuf_open_dlpack((DLDevice){(DLDeviceType)type, index}, &device);
  PyEval_RestoreThread(thread);
  return status ? raise_status(status) : PyLong_FromVoidPtr(device);
}

/* ---- Exporting ---- */

/* The consumer gets a copy of the library's tensor, whose deleter also lets go of a Python object.
 */
typedef struct loan {
  DLManagedTensor plain;
  struct DLManagedTensorVersioned versioned, *original;
  PyObject *owner;
} loan;

/* On any thread, and perhaps after the interpreter has ended. */
static void end_loan(loan *lent) {
  lent->original->deleter(lent->original);
  if (Py_IsInitialized()) {
    const PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF(lent->owner);
    PyGILState_Release(state);
  }
  free(lent);
}

static void delete_plain(DLManagedTensor *tensor) {
  end_loan(tensor->manager_ctx);
}

static void delete_versioned(struct DLManagedTensorVersioned *tensor) {
  end_loan(tensor->manager_ctx);
}

/* A consumer renames the capsule that it has used. */
static void destroy_capsule(PyObject *capsule) {
  if (PyCapsule_IsValid(capsule, PLAIN)) delete_plain(PyCapsule_GetPointer(capsule, PLAIN));
  if (PyCapsule_IsValid(capsule, VERSIONED))
    delete_versioned(PyCapsule_GetPointer(capsule, VERSIONED));
}

/* to_capsule(view, owner, writable, versioned) */
static PyObject *to_capsule(PyObject *Py_UNUSED(module), PyObject *args) {
  PyObject *view_object, *owner;
  int writable, has_version;
  if (!PyArg_ParseTuple(args, "OOpp", &view_object, &owner, &writable, &has_version)) return NULL;
  const devbuf_view *view = contents_of(view_object, &type_devbuf_view);
  if (!view) return NULL;
  for (int axis = 0; axis < view->layout.rank; axis++)
    if (view->layout.stride[axis] < 0)
      return PyErr_Format(PyExc_BufferError,
                          "PyTorch would abort on a negative stride; use data_ptr or asarray");
  struct DLManagedTensorVersioned *original;
  PyThreadState *thread = PyEval_SaveThread();
  const devbuf_status status = devbuf_to_dlpack_versioned(*view, NULL, writable, &original);
  PyEval_RestoreThread(thread);
  if (status) return raise_status(status);

  loan *lent = malloc(sizeof *lent);
  if (!lent) {
    original->deleter(original);
    return PyErr_NoMemory();
  }
  *lent = (loan){{original->dl_tensor, lent, delete_plain}, *original, original, Py_NewRef(owner)};
  lent->versioned.manager_ctx = lent;
  lent->versioned.deleter = delete_versioned;
  PyObject *capsule = has_version ? PyCapsule_New(&lent->versioned, VERSIONED, destroy_capsule)
                                  : PyCapsule_New(&lent->plain, PLAIN, destroy_capsule);
  if (!capsule) end_loan(lent);
  return capsule;
}

static PyObject *dlpack_device(PyObject *Py_UNUSED(module), PyObject *object) {
  const devbuf_view *view = contents_of(object, &type_devbuf_view);
  if (!view) return NULL;
  const DLDevice place = devbuf_dlpack_device(*view);
  return Py_BuildValue("ii", place.device_type, place.device_id);
}

PyMethodDef capsule_functions[] = {{"from_capsule", from_capsule, METH_VARARGS},
                                   {"open_dlpack", open_dlpack, METH_VARARGS},
                                   {"to_capsule", to_capsule, METH_VARARGS},
                                   {"dlpack_device", dlpack_device, METH_O},
                                   {NULL}};
