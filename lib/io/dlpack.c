#include "buffer/access.h"
#include "dlpack_1.h"
#include "file.h"

#include <stdio.h>
#include <stdlib.h>

/* Codes from 6 on are numbers, because older headers lack their names. */
static const struct {
  devbuf_type type;
  uint8_t code;
} types[] = {{DEVBUF_F64, kDLFloat},    {DEVBUF_F32, kDLFloat},    {DEVBUF_F16, kDLFloat},
             {DEVBUF_BF16, kDLBfloat},  {DEVBUF_S2, kDLInt},       {DEVBUF_S4, kDLInt},
             {DEVBUF_S8, kDLInt},       {DEVBUF_S16, kDLInt},      {DEVBUF_S32, kDLInt},
             {DEVBUF_S64, kDLInt},      {DEVBUF_B1, kDLUInt},      {DEVBUF_U2, kDLUInt},
             {DEVBUF_U4, kDLUInt},      {DEVBUF_U8, kDLUInt},      {DEVBUF_U16, kDLUInt},
             {DEVBUF_U32, kDLUInt},     {DEVBUF_U64, kDLUInt},     {DEVBUF_CF16, kDLComplex},
             {DEVBUF_CF32, kDLComplex}, {DEVBUF_CF64, kDLComplex}, {DEVBUF_BOOL, 6},
             {DEVBUF_E4M3, 10},         {DEVBUF_E4M3FNUZ, 11},     {DEVBUF_E5M2, 12},
             {DEVBUF_E5M2FNUZ, 13},     {DEVBUF_UE8M0, 14},        {DEVBUF_E2M3, 15},
             {DEVBUF_E3M2, 16},         {DEVBUF_E2M1, 17},         {DEVBUF_NO_TYPE}};

/* DLPack has no name for AMD's managed memory, which is exported as device memory. */
static const struct {
  DLDeviceType kind;
  devbuf_vendor vendor;
  devbuf_memory memory;
} places[] = {{kDLCUDA, DEVBUF_NVIDIA, DEVBUF_DEVICE_MEMORY},
              {kDLCUDAHost, DEVBUF_NVIDIA, DEVBUF_PINNED_MEMORY},
              {kDLCUDAManaged, DEVBUF_NVIDIA, DEVBUF_MANAGED_MEMORY},
              {kDLROCM, DEVBUF_AMD, DEVBUF_DEVICE_MEMORY},
              {kDLROCMHost, DEVBUF_AMD, DEVBUF_PINNED_MEMORY},
              {kDLROCM, DEVBUF_AMD, DEVBUF_MANAGED_MEMORY},
              {kDLCPU, DEVBUF_CPU, DEVBUF_HOST_MEMORY}};

static devbuf_status import_layout(const DLTensor *tensor, devbuf_layout *layout) {
  const DLDataType dtype = tensor->dtype;
  int row = 0;
  while (types[row].type &&
         (types[row].code != dtype.code || devbuf_type_bits(types[row].type) != dtype.bits))
    row++;
  if (!types[row].type || dtype.lanes == 0)
    return FAIL(DEVBUF_UNSUPPORTED, "no type has DLPack's code %d, %d bits and %d lanes",
                dtype.code, dtype.bits, dtype.lanes);
  const int axes = tensor->ndim, most = DEVBUF_MAX_RANK - (dtype.lanes > 1);
  REQUIRE(axes >= 0 && axes <= most, "the tensor has %d axes; the limit is %d", axes, most);
  REQUIRE(axes == 0 || tensor->shape, "the tensor has no shape");
  int64_t extent[DEVBUF_MAX_RANK + 1] = {0}, stride[DEVBUF_MAX_RANK + 1] = {0};
  for (int axis = 0; axis < axes; axis++) {
    extent[axis] = tensor->shape[axis];
    REQUIRE(!tensor->strides ||
                !__builtin_mul_overflow(tensor->strides[axis], dtype.lanes, &stride[axis]),
            "the stride of axis %d overflows", axis);
  }
  extent[axes] = dtype.lanes;
  stride[axes] = 1;
  *layout = devbuf_strided(types[row].type, axes + (dtype.lanes > 1), extent,
                           tensor->strides ? stride : NULL);
  return devbuf_validate(*layout);
}

/* Each element lies in the low bits of a byte of its own. A store could not clear the others. */
static devbuf_status pad_to_bytes(DLDataType dtype, bool writable, devbuf_layout *layout) {
  if (dtype.bits * dtype.lanes % 8 == 0) return DEVBUF_OK;
  if (writable || dtype.lanes > 1 || 8 % dtype.bits)
    return FAIL(DEVBUF_UNSUPPORTED, "cannot %s %s elements that are padded to whole bytes",
                writable ? "write" : "read", devbuf_type_name(layout->type));
  for (int axis = 0; axis < layout->rank; axis++)
    REQUIRE(!__builtin_mul_overflow(layout->stride[axis], 8 / dtype.bits, &layout->stride[axis]),
            "the stride of axis %d overflows", axis);
  return devbuf_validate(*layout);
}

static devbuf_status find_place(DLDevice place, int *row) {
  for (*row = 0; places[*row].kind != place.device_type; ++*row)
    if (places[*row].kind == kDLCPU)
      return FAIL(DEVBUF_UNSUPPORTED, "DLPack's device type %d is not host, CUDA or ROCm memory",
                  (int)place.device_type);
  return DEVBUF_OK;
}

devbuf_status devbuf_open_dlpack(DLDevice place, devbuf_device **device) {
  int row;
  TRY(find_place(place, &row));
  char name[32];
  snprintf(name, sizeof name, "%s:%d", vendor_name(places[row].vendor), place.device_id);
  return devbuf_open(places[row].vendor == DEVBUF_CPU ? "cpu" : name, device);
}

static devbuf_status import_view(devbuf_device *device, const DLTensor *tensor,
                                 devbuf_layout layout, devbuf_view *view) {
  REQUIRE_POINTER(view);
  int row;
  TRY(find_place(tensor->device, &row));
  const devbuf_device_info *info = devbuf_info(device);
  const devbuf_memory memory = places[row].memory;
  const bool own = info->vendor == places[row].vendor &&
                   (memory != DEVBUF_DEVICE_MEMORY || info->index == tensor->device.device_id);
  const bool host = memory == DEVBUF_HOST_MEMORY || (memory == DEVBUF_PINNED_MEMORY && !own);
  REQUIRE(own || host, "the tensor is on %s:%d, but the device is %s",
          vendor_name(places[row].vendor), tensor->device.device_id, info->name);
  void *data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
  const devbuf_view made =
      host ? devbuf_wrap_host(data, layout) : devbuf_wrap(device, memory, data, layout);
  TRY(check_view(&made));
  *view = made;
  return DEVBUF_OK;
}

devbuf_status devbuf_from_dlpack(devbuf_device *device, const DLTensor *tensor, devbuf_view *view) {
  REQUIRE_POINTER(tensor);
  devbuf_layout layout;
  TRY(import_layout(tensor, &layout));
  return import_view(device, tensor, layout, view);
}

devbuf_status devbuf_from_dlpack_versioned(devbuf_device *device,
                                           const struct DLManagedTensorVersioned *tensor,
                                           bool writable, devbuf_view *view) {
  REQUIRE_POINTER(tensor);
  if (tensor->version.major != 1)
    return FAIL(DEVBUF_UNSUPPORTED, "the tensor is of DLPack %u, and devbuf reads DLPack 1",
                tensor->version.major);
  REQUIRE(!writable || !(tensor->flags & TENSOR_IS_READ_ONLY), "the tensor is read-only");
  devbuf_layout layout;
  TRY(import_layout(&tensor->dl_tensor, &layout));
  if (tensor->flags & TENSOR_IS_PADDED)
    TRY(pad_to_bytes(tensor->dl_tensor.dtype, writable, &layout));
  return import_view(device, &tensor->dl_tensor, layout, view);
}

/* The consumer gets one of the two tensors, whose context is this. */
typedef struct exported {
  DLManagedTensor plain;
  struct DLManagedTensorVersioned versioned;
  devbuf_buffer *owner;
  int64_t extent[DEVBUF_MAX_RANK], stride[DEVBUF_MAX_RANK];
} exported;

static void delete_exported(exported *made) {
  devbuf_free(made->owner);
  free(made);
}

static void delete_plain(DLManagedTensor *tensor) {
  delete_exported(tensor->manager_ctx);
}

static void delete_versioned(struct DLManagedTensorVersioned *tensor) {
  delete_exported(tensor->manager_ctx);
}

/* Gives the tensor two lanes if its elements pair up in bytes along one axis. */
static void pair_up(DLTensor *tensor) {
  const int last = tensor->ndim - 1;
  int paired = last;
  while (paired >= 0 && (tensor->strides[paired] != 1 || tensor->shape[paired] % 2)) paired--;
  if (paired < 0) return;
  for (int axis = 0; axis <= last; axis++)
    if (axis != paired && tensor->shape[axis] > 1 && tensor->strides[axis] % 2) return;

  for (int axis = 0; axis <= last; axis++)
    if (axis != paired) tensor->strides[axis] /= 2;
  tensor->shape[paired] /= 2;
  tensor->dtype.lanes = 2;
  /* An import makes this axis of the lanes. */
  if (paired == last && last > 0 && tensor->shape[last] == 1) tensor->ndim--;
}

DLDevice devbuf_dlpack_device(devbuf_view view) {
  const devbuf_device_info *info = devbuf_info(view.device);
  int row = 0;
  while (places[row].kind != kDLCPU &&
         (places[row].vendor != info->vendor || places[row].memory != view.memory))
    row++;
  const bool numbered = places[row].kind == kDLCUDA || places[row].kind == kDLROCM;
  return (DLDevice){places[row].kind, numbered ? info->index : 0};
}

static devbuf_status export_view(devbuf_view view, devbuf_buffer *owner, exported **result) {
  const devbuf_layout *layout = &view.layout;
  TRY(check_live_view(&view));
  int row = 0;
  while (types[row].type && types[row].type != layout->type) row++;
  if (!types[row].type)
    return FAIL(DEVBUF_UNSUPPORTED, "DLPack has no type %s; see devbuf_reinterpret",
                devbuf_type_name(layout->type));
  if (!is_evenly_strided(&view))
    return FAIL(DEVBUF_UNSUPPORTED, "DLPack cannot describe interleaved, band or packed storage, "
                                    "or tables; copy the view first");
  const int bits = devbuf_type_bits(layout->type);
  const int64_t first = devbuf_locate(&view, (int64_t[DEVBUF_MAX_RANK]){0}).position * bits;
  if (first % 8) return FAIL(DEVBUF_UNSUPPORTED, "the view starts inside a byte");
  TRY(expose_view(&view));
  if (view.device) TRY(devbuf_synchronize(view.device));

  exported *made = calloc(1, sizeof *made);
  REQUIRE_MEMORY(made);
  for (int axis = 0; axis < layout->rank; axis++) {
    made->extent[axis] = layout->extent[axis];
    made->stride[axis] = layout->stride[axis];
  }
  /* The offset goes into the pointer, because PyTorch takes no byte_offset. */
  DLTensor tensor = {.data = view.data ? (char *)view.data + first / 8 : NULL,
                     .device = devbuf_dlpack_device(view),
                     .ndim = layout->rank,
                     .dtype = {types[row].code, (uint8_t)bits, 1},
                     .shape = made->extent,
                     .strides = made->stride};
  if (layout->type == DEVBUF_E2M1) pair_up(&tensor);
  made->owner = owner;
  hand_over_buffer(owner);
  made->plain = (DLManagedTensor){tensor, made, delete_plain};
  /* Version 1.1 named the narrow floats. */
  made->versioned = (struct DLManagedTensorVersioned){{1, 1}, made, delete_versioned, 0, tensor};
  *result = made;
  return DEVBUF_OK;
}

devbuf_status devbuf_to_dlpack(devbuf_view view, devbuf_buffer *owner, DLManagedTensor **tensor) {
  REQUIRE_POINTER(tensor);
  exported *made;
  TRY(export_view(view, owner, &made));
  *tensor = &made->plain;
  return DEVBUF_OK;
}

devbuf_status devbuf_to_dlpack_versioned(devbuf_view view, devbuf_buffer *owner, bool writable,
                                         struct DLManagedTensorVersioned **tensor) {
  REQUIRE_POINTER(tensor);
  exported *made;
  TRY(export_view(view, owner, &made));
  made->versioned.flags = writable ? 0 : TENSOR_IS_READ_ONLY;
  *tensor = &made->versioned;
  return DEVBUF_OK;
}
