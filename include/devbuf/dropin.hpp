/* What <devbuf/rocblas.hpp> and <devbuf/ck.hpp> are made of. See docs/migration.md. */
#ifndef DEVBUF_DROPIN_HPP
#define DEVBUF_DROPIN_HPP

#include <devbuf/devbuf.hpp>
#include <devbuf/expect.h>

#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <utility>

namespace devbuf::dropin {

/* As a default argument, the place of the call. */
struct caller {
  explicit caller(const char *file_ = __builtin_FILE(), int line_ = __builtin_LINE())
      : file(file_), line(line_) {}
  const char *file;
  int line;
};

/* Hears of failures that no caller can be told of: damage that a destructor finds, and checks that
 * return nothing. Without GoogleTest, they end the program. */
inline void (*on_failure)(caller, const char *) = [](caller where, const char *message) {
  fprintf(stderr, "%s:%d: %s\n", where.file, where.line, message);
  abort();
};

/* The name of the running test, for dumps. */
inline std::string (*running_test)() = [] { return std::string("suite"); };

/* devbuf's default device, but where that is left to devbuf and is AMD's, the thread's current GPU:
 * these suites choose theirs with hipSetDevice. */
inline devbuf_status open_default_device(devbuf_device **device) {
  static const auto get_device =
      reinterpret_cast<int (*)(int *)>(dlsym(RTLD_DEFAULT, "hipGetDevice"));
  const devbuf_status status = devbuf_open(nullptr, device);
  const char *named = getenv("DEVBUF_DEVICE");
  int current = 0;
  if (status || (named && *named) || devbuf_info(*device)->vendor != DEVBUF_AMD || !get_device ||
      get_device(&current) || !current)
    return status;
  devbuf_close(std::exchange(*device, nullptr));
  return devbuf_open(("amd:" + std::to_string(current)).c_str(), device);
}

/* A flat buffer on a handle of its own, so that its end checks its guards and no others. */
class memory {
public:
  memory() = default;

  /* A null `device` is the default one. If that fails, status() and problem() say why. */
  memory(const char *device, devbuf_type type, int64_t count, const devbuf_options &options,
         caller where)
      : held(new state{where}) {
    devbuf_status &status = held->status;
    status = device ? devbuf_open(device, &held->handle) : open_default_device(&held->handle);
    if (!status)
      status = devbuf_alloc_with(held->handle, devbuf_flat(type, count), &options, &held->buffer);
    if (status)
      held->problem = devbuf_error();
    else
      held->data = devbuf_data(held->buffer); /* now, since a graph's capture allows no wait */
  }

  devbuf_status status() const { return held ? held->status : DEVBUF_OK; }
  std::string problem() const { return held ? held->problem : ""; }
  devbuf_buffer *get() const { return held ? held->buffer : nullptr; }
  void *data() const { return held ? held->data : nullptr; }

private:
  struct state {
    caller where;
    devbuf_status status = DEVBUF_OK;
    std::string problem{};
    devbuf_device *handle = nullptr;
    devbuf_buffer *buffer = nullptr;
    void *data = nullptr;
  };
  struct release {
    void operator()(state *ended) const {
      const std::unique_ptr<state> owned(ended);
      devbuf_free(ended->buffer);
      if (devbuf_close(ended->handle)) on_failure(ended->where, devbuf_error());
    }
  };
  std::unique_ptr<state, release> held;
};

/* The report if `got` fails the tolerance, else empty. These suites have their own idea of what
 * proves enough, so an inconclusive match is a match. */
inline std::string mismatch(const devbuf_view &got, const devbuf_view &want,
                            devbuf_tolerance tolerance, caller where,
                            devbuf_report *report = nullptr) {
  devbuf_report own;
  if (!report) report = &own;
  tolerance.trust = DEVBUF_TRUST_MEANT;
  if (devbuf_compare(got, want, tolerance, report)) return devbuf_error();
  if (report->verdict != DEVBUF_FAIL) return "";
  const char *message = devbuf_expect(
      got, want, tolerance, {where.file, where.line, running_test().c_str(), "got", "want"});
  return message ? message : "the data changed while it was compared";
}

} // namespace devbuf::dropin

#endif

/* rocBLAS's build defines GOOGLE_TEST for its test program and not for its benchmark. */
#if (defined(GOOGLE_TEST) || defined(GTEST_TEST)) && !defined(DEVBUF_DROPIN_GTEST)
#define DEVBUF_DROPIN_GTEST

#include <devbuf/gtest.hpp>

namespace devbuf::dropin {
inline const bool reports_to_gtest = [] {
  on_failure = [](caller where, const char *message) {
    [&] { GTEST_FAIL_AT(where.file, where.line) << message; }();
  };
  running_test = is_close::test_name;
  return true;
}();
} // namespace devbuf::dropin

#endif
