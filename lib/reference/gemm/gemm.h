/* What the assertions need of the reference GEMM, besides its public calls. */
#ifndef REFERENCE_GEMM_GEMM_H
#define REFERENCE_GEMM_GEMM_H

#include <devbuf/gemm.h>

/* Makes the whole reference and its bound, in memory that does not crowd the GPU, and lends them.
 */
typedef devbuf_status reference_user(devbuf_view want, devbuf_view bound, void *argument);
devbuf_status with_whole_reference(const devbuf_gemm *gemm, reference_user *use, void *argument);

#endif
