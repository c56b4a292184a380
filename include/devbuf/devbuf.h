/* All of devbuf's C interface. The headers for test frameworks, C++ and kernels are separate. */
#ifndef DEVBUF_H
#define DEVBUF_H

#include <devbuf/buffer.h>
#include <devbuf/check.h>
#include <devbuf/chunk.h>
#include <devbuf/codec.h>
#include <devbuf/compare.h>
#include <devbuf/copy.h>
#include <devbuf/digest.h>

#endif
