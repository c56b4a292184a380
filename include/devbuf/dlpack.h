/* Exchange with PyTorch, NumPy and other users of DLPack, without a copy. */
#ifndef DEVBUF_DLPACK_H
#define DEVBUF_DLPACK_H

#include <devbuf/buffer.h>

#include <dlpack/dlpack.h>

DEVBUF_BEGIN

/* A view of the tensor's memory, which stays its producer's. `device` must be the GPU that holds
 * the tensor, and is not used for plain host memory. Lanes become a last axis. */
DEVBUF_API devbuf_status devbuf_from_dlpack(devbuf_device *device, const DLTensor *tensor,
                                            devbuf_view *view);

/* Describes an evenly strided view, after waiting for its device. The consumer calls the deleter,
 * which also frees `owner` unless that is NULL. The device must stay open until then. */
DEVBUF_API devbuf_status devbuf_to_dlpack(devbuf_view view, devbuf_buffer *owner,
                                          DLManagedTensor **tensor);

DEVBUF_END
#endif
