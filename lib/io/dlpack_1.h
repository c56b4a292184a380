/* The versioned tensor of DLPack 1, which the headers of Debian 12 and Ubuntu 22.04 lack. */
#ifndef IO_DLPACK_1_H
#define IO_DLPACK_1_H

#include <devbuf/dlpack.h>

#if !defined(DLPACK_MAJOR_VERSION)
struct DLManagedTensorVersioned {
  struct {
    uint32_t major, minor;
  } version;
  void *manager_ctx;
  void (*deleter)(struct DLManagedTensorVersioned *self);
  uint64_t flags;
  DLTensor dl_tensor;
};
#endif

enum { TENSOR_IS_READ_ONLY = 1 << 0, TENSOR_IS_PADDED = 1 << 2 };

#endif
