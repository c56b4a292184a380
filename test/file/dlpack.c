#include "scratch.h"

#include "../../lib/io/dlpack_1.h"

TEST(an_export_describes_the_same_memory_and_frees_its_owner) {
  static const DLDeviceType kinds[] = {
      [DEVBUF_CPU] = kDLCPU, [DEVBUF_AMD] = kDLROCM, [DEVBUF_NVIDIA] = kDLCUDA};
  devbuf_buffer *buffer = filled(devbuf_column_major(DEVBUF_BF16, 5, 3, 8), devbuf_normal(0, 1));
  const devbuf_view rows = devbuf_slice(devbuf_view_of(buffer), 0, 4, 2, -2);
  DLManagedTensor *managed;
  assert_ok(devbuf_to_dlpack(rows, buffer, &managed));
  const DLTensor *tensor = &managed->dl_tensor;
  assert_ptr_equal((char *)tensor->data + tensor->byte_offset, (char *)devbuf_data(buffer) + 8);
  assert_int_equal(tensor->device.device_type, kinds[devbuf_info(device)->vendor]);
  assert_memory_equal(&tensor->dtype, &((DLDataType){kDLBfloat, 16, 1}), sizeof(DLDataType));
  assert_int_equal(tensor->ndim, 2);
  assert_memory_equal(tensor->shape, ((int64_t[]){2, 3}), 2 * sizeof(int64_t));
  assert_memory_equal(tensor->strides, ((int64_t[]){-2, 8}), 2 * sizeof(int64_t));

  devbuf_view imported;
  assert_ok(devbuf_from_dlpack(device, tensor, &imported));
  assert_ok(devbuf_fill(imported, devbuf_sequence(1, 1), NULL));
  double value;
  assert_ok(devbuf_get(devbuf_view_of(buffer), (int64_t[]){2, 1}, &value));
  assert_true(value == 5);
  assert_int_equal(usage_of(device).buffers, 1);
  managed->deleter(managed);
  assert_int_equal(usage_of(device).buffers, 0);
}

TEST(a_tensor_keeps_its_owner_after_the_handle_has_closed) {
  devbuf_device *own;
  devbuf_buffer *buffer;
  DLManagedTensor *managed;
  assert_ok(devbuf_open(devbuf_info(device)->name, &own));
  assert_ok(
      devbuf_alloc_filled(own, devbuf_flat(DEVBUF_F32, 9), devbuf_constant(7), NULL, &buffer));
  assert_ok(devbuf_to_dlpack(devbuf_view_of(buffer), buffer, &managed));
  assert_ok(devbuf_close(own));
  devbuf_buffer *next = filled(devbuf_flat(DEVBUF_F32, 9), devbuf_constant(1));

  devbuf_view imported;
  double value;
  assert_ok(devbuf_from_dlpack(device, &managed->dl_tensor, &imported));
  assert_ok(devbuf_get(imported, (int64_t[]){8}, &value));
  assert_true(value == 7);
  managed->deleter(managed);
  assert_null(devbuf_data(buffer));
  devbuf_free(next);
}

TEST(types_have_the_codes_of_dlpack_1) {
  static const struct {
    devbuf_type type;
    DLDataType dtype;
  } cases[] = {{DEVBUF_F16, {2, 16, 1}},   {DEVBUF_S64, {0, 64, 1}}, {DEVBUF_U4, {1, 4, 1}},
               {DEVBUF_CF64, {5, 128, 1}}, {DEVBUF_BOOL, {6, 8, 1}}, {DEVBUF_E4M3, {10, 8, 1}},
               {DEVBUF_E5M2, {12, 8, 1}},  {DEVBUF_E3M2, {16, 6, 1}}};
  double memory[2];
  for (int i = 0; i < COUNT(cases); i++) {
    DLManagedTensor *managed;
    devbuf_view view = devbuf_wrap_host(memory, devbuf_flat(cases[i].type, 1));
    assert_ok(devbuf_to_dlpack(view, NULL, &managed));
    assert_memory_equal(&managed->dl_tensor.dtype, &cases[i].dtype, sizeof(DLDataType));
    assert_ok(devbuf_from_dlpack(NULL, &managed->dl_tensor, &view));
    assert_int_equal(view.layout.type, cases[i].type);
    managed->deleter(managed);
  }
}

TEST(an_import_follows_the_byte_offset_and_the_lanes) {
  uint8_t pairs[] = {0, 0x21, 0xFF, 0x73};
  DLTensor tensor = {pairs, {kDLCPU}, 1, {17, 4, 2}, (int64_t[]){2}, (int64_t[]){2}, 1};
  float values[2][2];
  const devbuf_view out = devbuf_wrap_host(values, devbuf_row_major(DEVBUF_F32, 2, 2, 2));
  devbuf_view view;
  assert_ok(devbuf_from_dlpack(device, &tensor, &view));
  assert_ok(devbuf_copy(out, view));
  assert_memory_equal(values, ((float[]){0.5F, 1, 1.5F, 6}), sizeof values);
  tensor.strides = NULL;
  assert_ok(devbuf_from_dlpack(device, &tensor, &view));
  assert_ok(devbuf_copy(out, view));
  assert_memory_equal(values, ((float[]){0.5F, 1, -6, -6}), sizeof values);
}

TEST(fp4_is_exported_in_pairs_wherever_they_fill_bytes) {
  const struct {
    devbuf_layout layout;
    int lanes, rank;
    int64_t shape[2], strides[2];
  } cases[] = {
      {devbuf_flat(DEVBUF_E2M1, 2), 2, 1, {1}, {1}},
      {devbuf_row_major(DEVBUF_E2M1, 3, 8, 10), 2, 2, {3, 4}, {5, 1}},
      {devbuf_column_major(DEVBUF_E2M1, 8, 3, 10), 2, 2, {4, 3}, {1, 5}},
      {devbuf_row_major(DEVBUF_E2M1, 3, 7, 8), 1, 2, {3, 7}, {8, 1}},
      {devbuf_row_major(DEVBUF_E2M1, 3, 8, 9), 1, 2, {3, 8}, {9, 1}},
  };
  uint8_t memory[16];
  for (int i = 0; i < COUNT(cases); i++) {
    DLManagedTensor *managed;
    assert_ok(devbuf_to_dlpack(devbuf_wrap_host(memory, cases[i].layout), NULL, &managed));
    const DLTensor *tensor = &managed->dl_tensor;
    assert_memory_equal(&tensor->dtype, &((DLDataType){17, 4, cases[i].lanes}), sizeof(DLDataType));
    assert_int_equal(tensor->ndim, cases[i].rank);
    assert_memory_equal(tensor->shape, cases[i].shape, cases[i].rank * sizeof(int64_t));
    assert_memory_equal(tensor->strides, cases[i].strides, cases[i].rank * sizeof(int64_t));
    managed->deleter(managed);
  }
}

TEST(imported_pairs_are_exported_as_they_came) {
  uint8_t memory[16];
  const DLTensor pairs = {memory, {kDLCPU}, 2, {17, 4, 2}, (int64_t[]){3, 4}, (int64_t[]){5, 1}};
  devbuf_view view;
  DLManagedTensor *managed;
  assert_ok(devbuf_from_dlpack(NULL, &pairs, &view));
  assert_ok(devbuf_to_dlpack(view, NULL, &managed));
  assert_int_equal(managed->dl_tensor.ndim, 2);
  assert_int_equal(managed->dl_tensor.dtype.lanes, 2);
  assert_memory_equal(managed->dl_tensor.shape, pairs.shape, 2 * sizeof(int64_t));
  assert_memory_equal(managed->dl_tensor.strides, pairs.strides, 2 * sizeof(int64_t));
  managed->deleter(managed);
}

TEST(a_read_only_tensor_can_only_be_read) {
  for (int writable = 0; writable < 2; writable++) {
    devbuf_buffer *buffer = filled(devbuf_flat(DEVBUF_F32, 4), devbuf_normal(0, 1));
    struct DLManagedTensorVersioned *tensor;
    devbuf_view view;
    assert_ok(devbuf_to_dlpack_versioned(devbuf_view_of(buffer), buffer, writable, &tensor));
    assert_int_equal(tensor->version.major, 1);
    assert_int_equal(tensor->flags, writable ? 0 : 1);
    assert_ok(devbuf_from_dlpack_versioned(device, tensor, false, &view));
    assert_ptr_equal(view.data, devbuf_data(buffer));
    if (writable)
      assert_ok(devbuf_from_dlpack_versioned(device, tensor, true, &view));
    else
      assert_refused(devbuf_from_dlpack_versioned(device, tensor, true, &view), DEVBUF_INVALID,
                     "read-only");
    tensor->version.major = 2;
    assert_refused(devbuf_from_dlpack_versioned(device, tensor, false, &view), DEVBUF_UNSUPPORTED,
                   "DLPack 2");
    tensor->deleter(tensor);
    assert_int_equal(usage_of(device).buffers, 0);
  }
}

TEST(padded_elements_are_read_one_from_each_byte) {
  uint8_t bytes[] = {0x01, 0x07, 0x0A};
  struct DLManagedTensorVersioned tensor = {
      {1, 1}, .flags = 4, .dl_tensor = {bytes, {kDLCPU}, 1, {17, 4, 1}, (int64_t[]){3}}};
  float values[3];
  const devbuf_view out = devbuf_wrap_host(values, devbuf_flat(DEVBUF_F32, 3));
  devbuf_view view;
  assert_ok(devbuf_from_dlpack_versioned(NULL, &tensor, false, &view));
  assert_ok(devbuf_copy(out, view));
  assert_memory_equal(values, ((float[]){0.5F, 6, -1}), sizeof values);
  assert_refused(devbuf_from_dlpack_versioned(NULL, &tensor, true, &view), DEVBUF_UNSUPPORTED,
                 "cannot write e2m1 elements that are padded");

  tensor.flags = 0;
  assert_ok(devbuf_from_dlpack_versioned(NULL, &tensor, true, &view));
  assert_ok(devbuf_copy(out, view));
  assert_memory_equal(values, ((float[]){0.5F, 0, 6}), sizeof values);

  tensor.flags = 4;
  tensor.dl_tensor.dtype = (DLDataType){15, 6, 1};
  assert_refused(devbuf_from_dlpack_versioned(NULL, &tensor, false, &view), DEVBUF_UNSUPPORTED,
                 "cannot read e2m3");
}

TEST(a_tensor_that_the_device_cannot_reach_is_refused) {
  int64_t one = 1;
  const struct {
    DLTensor tensor;
    devbuf_status status;
    const char *complaint;
  } cases[] = {
      {{&one, {kDLCUDA, 99}, 1, {kDLInt, 8, 1}, &one}, DEVBUF_INVALID, "on nvidia:99"},
      {{&one, {kDLROCM, 99}, 1, {kDLInt, 8, 1}, &one}, DEVBUF_INVALID, "on amd:99"},
      {{&one, {kDLVulkan}, 1, {kDLInt, 8, 1}, &one}, DEVBUF_UNSUPPORTED, "device type 7"},
      {{&one, {kDLCPU}, 1, {kDLFloat, 80, 1}, &one}, DEVBUF_UNSUPPORTED, "80 bits"},
      {{&one, {kDLCPU}, 9, {kDLInt, 8, 1}, &one}, DEVBUF_INVALID, "9 axes"},
  };
  devbuf_view view;
  for (int i = 0; i < COUNT(cases); i++)
    assert_refused(devbuf_from_dlpack(device, &cases[i].tensor, &view), cases[i].status,
                   cases[i].complaint);
}

TEST(a_view_that_dlpack_cannot_describe_is_refused) {
  float memory[16];
  const struct {
    devbuf_view view;
    const char *complaint;
  } cases[] = {
      {devbuf_wrap_host(memory, devbuf_flat(DEVBUF_TF32, 4)), "no type tf32"},
      {devbuf_wrap_host(memory, devbuf_packed_storage(DEVBUF_F32, 3, DEVBUF_UPPER)), "packed"},
      {devbuf_slice(devbuf_wrap_host(memory, devbuf_flat(DEVBUF_S4, 4)), 0, 1, 2, 1),
       "inside a byte"},
  };
  DLManagedTensor *managed;
  for (int i = 0; i < COUNT(cases); i++)
    assert_refused(devbuf_to_dlpack(cases[i].view, NULL, &managed), DEVBUF_UNSUPPORTED,
                   cases[i].complaint);
}
