/* The C half of torch_in_place.py: fills and compares tensors that arrive through DLPack. */
#include <devbuf/devbuf.h>
#include <devbuf/dlpack.h>

devbuf_status fill_normal(devbuf_device *device, const DLManagedTensor *tensor, uint64_t seed) {
  devbuf_view view;
  devbuf_rng rng = devbuf_seed(seed);
  devbuf_status status = devbuf_from_dlpack(device, &tensor->dl_tensor, &view);
  if (status == DEVBUF_OK) status = devbuf_fill(view, devbuf_normal(0, 1), &rng);
  return status == DEVBUF_OK ? devbuf_synchronize(device) : status;
}

/* `text` has room for DEVBUF_REPORT_TEXT bytes. */
devbuf_status compare(devbuf_device *device, const DLManagedTensor *got,
                      const DLManagedTensor *want, bool *passed, char *text) {
  devbuf_view a, b;
  devbuf_report report;
  devbuf_status status = devbuf_from_dlpack(device, &got->dl_tensor, &a);
  if (status == DEVBUF_OK) status = devbuf_from_dlpack(device, &want->dl_tensor, &b);
  if (status == DEVBUF_OK)
    status = devbuf_compare(a, b, devbuf_tolerance_for(a.layout.type), &report);
  if (status != DEVBUF_OK) return status;
  *passed = report.verdict == DEVBUF_PASS;
  devbuf_report_text(&report, text, DEVBUF_REPORT_TEXT);
  return DEVBUF_OK;
}
