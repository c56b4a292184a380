/* All of devbuf's C interface. Test frameworks, C++, kernels and DLPack have separate headers. */
#ifndef DEVBUF_H
#define DEVBUF_H

#include <devbuf/buffer.h>
#include <devbuf/case.h>
#include <devbuf/check.h>
#include <devbuf/chunk.h>
#include <devbuf/codec.h>
#include <devbuf/compare.h>
#include <devbuf/copy.h>
#include <devbuf/csv.h>
#include <devbuf/digest.h>
#include <devbuf/dump.h>
#include <devbuf/expect.h>
#include <devbuf/file.h>
#include <devbuf/formulas.h>
#include <devbuf/gemm.h>
#include <devbuf/scaled.h>

#endif
