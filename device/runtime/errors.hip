/* Turns the runtime's errors into statuses, and tells devbuf's own from those that the user left.
 */
#include "module.h"

#include <stdarg.h>

error_sink *send_error;

void set_error(const char *format, ...) {
  char message[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  send_error(message);
}

/* Codes that only NVIDIA names: bad stacks, instructions, alignments and address spaces, and PTX
 * that is too new for the driver. */
enum { FIRST_TRAP = 714, LAST_TRAP = 718, UNSUPPORTED_PTX = 222 };

bool is_fault(int error) {
  return error == hipErrorIllegalAddress || error == hipErrorLaunchFailure ||
         error == hipErrorLaunchTimeOut || error == hipErrorAssert ||
         error == hipErrorECCNotCorrectable || (error >= FIRST_TRAP && error <= LAST_TRAP);
}

static bool is_missing_code(int error) {
  return error == hipErrorNoBinaryForGpu || error == hipErrorInvalidDeviceFunction ||
         error == hipErrorInvalidImage || error == hipErrorInvalidKernelFile ||
         error == hipErrorSharedObjectInitFailed || error == UNSUPPORTED_PTX;
}

/* Some launches fail with hipErrorInvalidValue, but so do calls that a program expects to fail,
 * such as a question about a host pointer. Such a launch shows as an output that was never written.
 */
static bool is_failed_launch(hipError_t error) {
  return is_missing_code(error) || error == hipErrorInvalidConfiguration ||
         error == hipErrorMissingConfiguration || error == hipErrorLaunchOutOfResources ||
         error == hipErrorCooperativeLaunchTooLarge;
}

static bool is_about_capture(hipError_t error) {
  return error >= hipErrorStreamCaptureUnsupported && error <= hipErrorStreamCaptureWrongThread;
}

static bool is_bad_argument(hipError_t error) {
  return error == hipErrorInvalidValue || error == hipErrorInvalidHandle ||
         error == hipErrorInvalidDevice || error == hipErrorInvalidDevicePointer ||
         error == hipErrorContextIsDestroyed;
}

#define CAPTURING "devbuf cannot work while a stream is being captured into a graph"

devbuf_status status_of(hipError_t error, const char *call) {
  if (error == hipSuccess) return DEVBUF_OK;
  ignore(error);
  const char *cause = hipGetErrorString(error);
  if (error == hipErrorOutOfMemory)
    return FAIL(DEVBUF_OUT_OF_MEMORY, "the GPU's runtime ran out of memory in %s", call);
  if (is_fault(error))
    return FAIL(DEVBUF_DEVICE_LOST,
                "the device is lost, perhaps to a fault in an earlier kernel: %s (seen by %s)",
                cause, call);
  if (is_about_capture(error))
    return FAIL(DEVBUF_INVALID, CAPTURING ": %s (seen by %s)", cause, call);
  if (is_bad_argument(error))
    return FAIL(DEVBUF_INVALID, "the GPU's runtime refused a stream, pointer or size in %s: %s",
                call, cause);
  if (is_missing_code(error) && *machine.without_code.name)
    return FAIL(
        DEVBUF_UNAVAILABLE,
        "%s (seen by %s); a runtime may load no code at all while it sees the %s, for which "
        "the module has none: hide that GPU with " VISIBLE_DEVICES,
        cause, call, machine.without_code.name);
  const devbuf_status status = is_missing_code(error) ? DEVBUF_UNAVAILABLE
                               : error == hipErrorNotSupported || is_failed_launch(error)
                                   ? DEVBUF_UNSUPPORTED
                                   : DEVBUF_DEVICE_LOST;
  return FAIL(status, "%s (seen by %s)", cause, call);
}

void ignore(int error) {
  if (error) (void)hipGetLastError();
}

/* Like the runtime's record, this belongs to a thread. */
static thread_local hipError_t wiped_error;

static bool must_report(hipError_t left) {
  return left != hipSuccess && (is_fault(left) || is_failed_launch(left));
}

left_error_keeper::~left_error_keeper() {
  if (must_report(left) && hipPeekAtLastError() != left) wiped_error = left;
}

devbuf_status report_left_error(void) {
  hipError_t left = hipPeekAtLastError();
  if (must_report(left))
    ignore(left);
  else
    left = wiped_error;
  if (left == hipSuccess) return DEVBUF_OK;
  wiped_error = hipSuccess;
  if (is_fault(left))
    return FAIL(DEVBUF_DEVICE_LOST, "the device is lost to a fault in an earlier kernel: %s",
                hipGetErrorString(left));
  return FAIL(DEVBUF_INVALID,
              "an earlier launch outside devbuf failed, and hipGetLastError has not read it: %s",
              hipGetErrorString(left));
}

devbuf_status refuse_capture(hipStream_t stream) {
  if (!stream) return DEVBUF_OK; /* the null stream cannot be captured */
  hipStreamCaptureStatus capture;
  TRY(status_of(hipStreamIsCapturing(stream, &capture), "hipStreamIsCapturing"));
  return capture == hipStreamCaptureStatusNone ? DEVBUF_OK : FAIL(DEVBUF_INVALID, CAPTURING);
}
