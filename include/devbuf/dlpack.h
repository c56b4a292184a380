/* Exchange with PyTorch, NumPy and other users of DLPack, without a copy. */
#ifndef DEVBUF_DLPACK_H
#define DEVBUF_DLPACK_H

#include <devbuf/buffer.h>

#include <dlpack/dlpack.h>

DEVBUF_BEGIN

/* Opens the device that a tensor lies on, and names a view's as DLPack does. */
DEVBUF_API devbuf_status devbuf_open_dlpack(DLDevice place, devbuf_device **device);
DEVBUF_API DLDevice devbuf_dlpack_device(devbuf_view view);

/* A view of the tensor's memory, which stays its producer's. `device` must be the GPU that holds
 * the tensor, and is not used for plain host memory. Lanes become a last axis. */
DEVBUF_API devbuf_status devbuf_from_dlpack(devbuf_device *device, const DLTensor *tensor,
                                            devbuf_view *view);

/* Describes an evenly strided view, after waiting for its device. The consumer calls the deleter,
 * which also frees `owner` unless that is NULL. An owner may outlive its device's handle, and is
 * no leak.
 *
 * e2m1 goes in pairs, as PyTorch has it, if its contiguous axis has an even extent and every pair
 * starts a byte. That axis is halved, or dropped if it is the last of several and holds one pair.
 */
DEVBUF_API devbuf_status devbuf_to_dlpack(devbuf_view view, devbuf_buffer *owner,
                                          DLManagedTensor **tensor);

/* The same for the tensors of DLPack 1, which have flags. Earlier headers do not declare these. */
struct DLManagedTensorVersioned;

/* `writable` says that you will write to the view, which a read-only tensor refuses. Types of 1, 2
 * or 4 bits that are padded to a byte each can only be read. */
DEVBUF_API devbuf_status devbuf_from_dlpack_versioned(devbuf_device *device,
                                                      const struct DLManagedTensorVersioned *tensor,
                                                      bool writable, devbuf_view *view);

/* Unless `writable`, the tensor is marked as read-only. */
DEVBUF_API devbuf_status devbuf_to_dlpack_versioned(devbuf_view view, devbuf_buffer *owner,
                                                    bool writable,
                                                    struct DLManagedTensorVersioned **tensor);

DEVBUF_END
#endif
