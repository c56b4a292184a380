/* From what a kernel claims to the errors that its operations may make. */
#ifndef REFERENCE_MODEL_H
#define REFERENCE_MODEL_H

#include "element/reference/chain.h"
#include "element/reference/sum.h"
#include "graph/graph.h"

lattice lattice_of(devbuf_type type);

/* Appends a step, after which the one before may no longer need to settle. */
void append_step(chain *c, chain_step s);

/* The claims must name their arithmetic. */
chain_step step_for(const node *n, bool swapped, const devbuf_claims *claims);
accumulator accumulator_for(const node *n, const devbuf_claims *claims);

#endif
