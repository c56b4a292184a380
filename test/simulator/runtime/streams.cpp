// Streams and events. Work runs as late as HIP allows: a wait runs what it must, and nothing else.
#include "runtime.hpp"

#include <algorithm>
#include <deque>
#include <list>
#include <map>

namespace {

// The moment when a stream has done so much work.
struct Point {
  hipStream_t stream;
  uint64_t done;
};

struct Work {
  std::vector<Point> after;
  std::function<void()> run;
};

} // namespace

struct ihipStream_t {
  int device;
  bool blocking; // keeps in order with the device's null stream
  bool capturing = false, destroyed = false;
  std::deque<Work> queued = {};
  uint64_t done = 0, last_used = 0;

  Point end() { return {this, done + queued.size()}; }
};

struct ihipEvent_t {
  Point recorded;
};

namespace sim {
namespace {

std::list<ihipStream_t> streams; // a destroyed stream stays, since its work is still to run
uint64_t submissions;

hipStream_t create(bool blocking) {
  return &streams.emplace_back(ihipStream_t{current_device(), blocking});
}

std::map<int, hipStream_t> null_streams;

bool is_null_stream(hipStream_t stream) {
  const auto found = null_streams.find(stream->device);
  return found != null_streams.end() && found->second == stream;
}

// Null if the handle names no stream.
hipStream_t find(hipStream_t handle) {
  thread_local std::map<int, hipStream_t> own_streams;
  if (!handle || handle == hipStreamPerThread) {
    hipStream_t &implicit = (handle ? own_streams : null_streams)[current_device()];
    if (!implicit) implicit = create(true);
    return implicit;
  }
  for (ihipStream_t &stream : streams)
    if (&stream == handle && !stream.destroyed) return handle;
  return nullptr;
}

hipError_t with_stream(hipStream_t handle, const std::function<hipError_t(hipStream_t)> &use) {
  hipStream_t stream = find(handle);
  return stream ? use(stream) : hipErrorInvalidHandle;
}

// The null stream and the blocking streams of its device wait for each other.
std::vector<Point> implied_waits(hipStream_t stream) {
  std::vector<Point> points;
  for (ihipStream_t &other : streams)
    if (&other != stream && other.device == stream->device && !other.queued.empty() &&
        other.blocking && stream->blocking && (is_null_stream(stream) || is_null_stream(&other)))
      points.push_back(other.end());
  return points;
}

Point push(hipStream_t stream, std::function<void()> run, std::vector<Point> after = {}) {
  for (const Point &point : implied_waits(stream)) after.push_back(point);
  stream->queued.push_back({std::move(after), std::move(run)});
  stream->last_used = ++submissions;
  return stream->end();
}

void reach(Point point) {
  for (hipStream_t stream = point.stream; stream && stream->done < point.done; stream->done++) {
    const Work work = std::move(stream->queued.front());
    stream->queued.pop_front();
    for (const Point &earlier : work.after) reach(earlier);
    if (work.run && !run_as_device(stream->device, work.run)) lose_devices();
  }
}

// Each question lets the stream take one step, so that a loop which polls comes to an end.
hipError_t poll(Point point) {
  if (!point.stream || point.stream->done >= point.done) return hipSuccess;
  reach({point.stream, point.stream->done + 1});
  return hipErrorNotReady;
}

} // namespace

hipError_t enqueue(hipStream_t handle, std::function<void()> work) {
  return with_stream(handle, [&](hipStream_t stream) {
    if (!stream->capturing) push(stream, std::move(work));
    return hipSuccess;
  });
}

hipError_t finish_stream(hipStream_t handle) {
  return with_stream(handle, [](hipStream_t stream) {
    if (stream->capturing) return hipErrorStreamCaptureUnsupported;
    reach(is_null_stream(stream) ? push(stream, nullptr) : stream->end());
    return hipSuccess;
  });
}

// The stream that was used last goes first, which is the order least likely to be meant.
void finish_device(int device) {
  std::map<uint64_t, Point, std::greater<>> ends;
  for (ihipStream_t &stream : streams)
    if (stream.device == device) ends[stream.last_used] = stream.end();
  for (const auto &[used, end] : ends) reach(end);
}

long pending_work() {
  long count = 0;
  for (const ihipStream_t &stream : streams)
    for (const Work &work : stream.queued) count += bool(work.run);
  return count;
}

} // namespace sim

using namespace sim;

hipError_t hipDeviceSynchronize() {
  return serve(__func__, [] {
    if (std::any_of(streams.begin(), streams.end(), [](auto &s) { return s.capturing; }))
      return hipErrorStreamCaptureUnsupported;
    finish_device(current_device());
    return hipSuccess;
  });
}

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags) {
  return serve(__func__, [&] {
    *stream = create(!(flags & hipStreamNonBlocking));
    return hipSuccess;
  });
}

hipError_t hipStreamCreate(hipStream_t *stream) {
  return hipStreamCreateWithFlags(stream, hipStreamDefault);
}

static hipError_t serve_stream(const char *call, hipStream_t handle,
                               const std::function<hipError_t(hipStream_t)> &body) {
  return serve(call, [&] { return with_stream(handle, body); });
}

hipError_t hipStreamDestroy(hipStream_t handle) {
  return serve_stream(__func__, handle, [&](hipStream_t stream) {
    if (stream != handle) return hipErrorInvalidHandle;
    stream->destroyed = true;
    return hipSuccess;
  });
}

hipError_t hipStreamSynchronize(hipStream_t handle) {
  return serve_stream(__func__, handle, finish_stream);
}

hipError_t hipStreamQuery(hipStream_t handle) {
  return serve_stream(__func__, handle, [](hipStream_t stream) { return poll(stream->end()); });
}

hipError_t hipStreamWaitEvent(hipStream_t handle, hipEvent_t event, unsigned) {
  return serve_stream(__func__, handle, [&](hipStream_t stream) {
    push(stream, nullptr, {event->recorded});
    return hipSuccess;
  });
}

// A stream under capture drops its work and cannot be waited for. There are no graphs to replay.
hipError_t hipStreamBeginCapture(hipStream_t handle, hipStreamCaptureMode) {
  return serve_stream(__func__, handle, [](hipStream_t stream) {
    if (is_null_stream(stream)) return hipErrorStreamCaptureUnsupported;
    stream->capturing = true;
    return hipSuccess;
  });
}

hipError_t hipStreamEndCapture(hipStream_t handle, hipGraph_t *graph) {
  return serve_stream(__func__, handle, [&](hipStream_t stream) {
    stream->capturing = false;
    *graph = nullptr;
    return hipSuccess;
  });
}

hipError_t hipStreamIsCapturing(hipStream_t handle, hipStreamCaptureStatus *status) {
  return serve_stream(__func__, handle, [&](hipStream_t stream) {
    *status = stream->capturing ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone;
    return hipSuccess;
  });
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned) {
  return serve(__func__, [&] {
    *event = new ihipEvent_t{};
    return hipSuccess;
  });
}

hipError_t hipEventCreate(hipEvent_t *event) {
  return hipEventCreateWithFlags(event, hipEventDefault);
}

hipError_t hipEventDestroy(hipEvent_t event) {
  return serve(__func__, [&] {
    delete event;
    return hipSuccess;
  });
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t handle) {
  return serve_stream(__func__, handle, [&](hipStream_t stream) {
    event->recorded = push(stream, nullptr);
    return hipSuccess;
  });
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  return serve(__func__, [&] {
    reach(event->recorded);
    return hipSuccess;
  });
}

hipError_t hipEventQuery(hipEvent_t event) {
  return serve(__func__, [&] { return poll(event->recorded); });
}
