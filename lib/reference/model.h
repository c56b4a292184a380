/* From what a kernel claims to the errors that its operations may make. */
#ifndef REFERENCE_MODEL_H
#define REFERENCE_MODEL_H

#include "element/reference/sum.h"
#include "graph/graph.h"

lattice lattice_of(devbuf_type type);

/* The claims must name their arithmetic. */
chain_step step_for(const node *n, const devbuf_claims *claims);
accumulator accumulator_for(const node *n, const devbuf_claims *claims);

#endif
