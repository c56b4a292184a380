/* Finds where D differs from a GEMM on whole numbers, in one pass over the operands. */
#ifndef REFERENCE_GEMM_CHECKSUM_H
#define REFERENCE_GEMM_CHECKSUM_H

#include "element/gemm_checksum.h"
#include "runtime/handle.h"

#include <devbuf/gemm.h>

/* The job has D for `want`, and the runner can read all of it. Gives DEVBUF_UNSUPPORTED or
 * DEVBUF_OUT_OF_MEMORY where checksums cannot be made. Every element of the items and rows that are
 * not blamed equals the reference. */
devbuf_status blame_rows(devbuf_device *runner, const devbuf_gemm *gemm, const gemm_job *g,
                         gemm_findings *found);

#endif
