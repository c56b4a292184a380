/* The words for a verdict by a reference. */
#ifndef OPS_MODEL_TEXT_H
#define OPS_MODEL_TEXT_H

#include "base/text.h"
#include "element/reference/fit.h"

/* The end of a headline: what the failure suggests, if anything. */
void append_diagnosis(text *t, const devbuf_report *r);

/* The rule, and the figures of the tests. */
void append_model(text *t, const devbuf_report *r);

#endif
