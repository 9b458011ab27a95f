// The driver's functions for streams, events and captures.
#include "entry.h"

namespace sim {

cu_result StreamCreate(vp_stream *stream, unsigned flags) {
    SIM_ENTER(kContext);
    // The real driver gives a dead handle out again at once. Not always doing so shows its use.
    auto &dead = handles().dead_streams;
    if (!dead.empty() && random_below(2)) {
        *stream = dead.back();
    } else {
        *stream = static_cast<vp_stream>(new_handle());
    }
    dead.clear();
    handles().streams[*stream] = add_stream(Entry::device(), flags != CU_STREAM_IS_NON_BLOCKING);
    model().stats.streams++;
    return CU_OK;
}

cu_result StreamDestroy(vp_stream stream) {
    SIM_ENTER(kNothing);
    size_t queue = entry.find_stream(stream);
    if (!handles().streams.erase(stream))
        return kInvalidHandle;
    model().streams[queue].alive = false;
    handles().dead_streams.push_back(stream);
    model().stats.streams--;
    return CU_OK;
}

cu_result StreamGetId(vp_stream stream, unsigned long long *id) {
    SIM_ENTER(kNothing);
    *id = model().streams[entry.find_stream(stream)].id;
    return entry.result;
}

cu_result StreamIsCapturing(vp_stream stream, int *status) {
    SIM_ENTER(kNothing);
    size_t queue = entry.find_stream(stream);
    const Stream &asked = model().streams[queue];
    *status = asked.capture_status;
    if (entry.result != CU_OK || queue != handles().legacy[asked.device])
        return entry.result;
    for (const Stream &other : model().streams)
        if (other.blocking && other.device == asked.device && other.capture_status != kNotCapturing)
            return kCaptureImplicit;
    return CU_OK;
}

cu_result StreamBeginCapture(vp_stream stream, int mode) {
    SIM_ENTER(kContext);
    size_t queue = entry.stream(stream);
    if (entry.result != CU_OK)
        return entry.result;
    Stream &captured = model().streams[queue];
    if (queue == handles().legacy[captured.device] || captured.capture_status != kNotCapturing)
        return entry.misuse(kCaptureUnsupported, "stream that cannot capture");
    captured.capture_status = kCapturing;
    captured.capture_mode = mode;
    captured.capture_thread = &this_thread();
    return CU_OK;
}

// The result says whether the capture survived. There is no graph to launch.
cu_result StreamEndCapture(vp_stream stream, void **graph) {
    SIM_ENTER(kContext);
    Stream &captured = model().streams[entry.find_stream(stream)];
    *graph = nullptr;
    if (captured.capture_status == kNotCapturing)
        return entry.misuse(kIllegalState, "no capture");
    bool broken = captured.capture_status == kCaptureBroken;
    captured.capture_status = kNotCapturing;
    return broken ? cu_result{kCaptureInvalidated} : CU_OK;
}

cu_result StreamWaitEvent(vp_stream stream, cu_event event, unsigned /*flags*/) {
    SIM_ENTER(kContext);
    Stream &waiter = model().streams[entry.stream(stream)];
    const Event *awaited = entry.event(event);
    if (!awaited)
        return entry.result;
    if (waiter.capture_status != kNotCapturing) {
        waiter.capture_status = kCaptureBroken;
        return entry.misuse(kCaptureUnsupported, "broken capture");
    }
    waiter.clock.join(awaited->clock);
    model().stats.stream_waits++;
    return CU_OK;
}

cu_result StreamSynchronize(vp_stream stream) {
    SIM_ENTER(kContext | kNoCapture);
    Stream &awaited = model().streams[entry.stream(stream)];
    if (entry.result != CU_OK)
        return entry.result;
    if (awaited.capture_status != kNotCapturing)
        return entry.refuse_captures(awaited.device);
    return entry.wait_for(awaited.clock);
}

cu_result EventCreate(cu_event *event, unsigned /*flags*/) {
    SIM_ENTER(kContext);
    *event = static_cast<cu_event>(new_handle());
    handles().events.emplace(*event, Event{Entry::device()});
    model().stats.events++;
    return CU_OK;
}

static Event *event_to_record(Entry &entry, cu_event handle, int device) {
    auto found = handles().events.find(handle);
    if (found != handles().events.end())
        found->second.captured = false;
    Event *event = entry.event(handle);
    if (event && event->device != device)
        entry.misuse(kInvalidHandle, "event of another context");
    return entry.result == CU_OK ? event : nullptr;
}

cu_result EventRecord(cu_event event, vp_stream stream) {
    SIM_ENTER(kContext);
    const Stream &source = model().streams[entry.stream(stream)];
    Event *recorded = event_to_record(entry, event, Entry::device());
    if (!recorded)
        return entry.result;
    recorded->clock = source.clock;
    recorded->captured = source.capture_status != kNotCapturing;
    model().stats.event_records++;
    return CU_OK;
}

cu_result CtxRecordEvent(cu_context context, cu_event event) {
    SIM_ENTER(kNothing);
    int device = device_of(context);
    Event *recorded = event_to_record(entry, event, device);
    if (!recorded || entry.refuse_captures(device) != CU_OK)
        return entry.result;
    recorded->clock = all_work_on(device);
    model().stats.context_fences++;
    return CU_OK;
}

cu_result EventQuery(cu_event event) {
    SIM_ENTER(kNoCapture);
    Model &m = model();
    const Event *asked = entry.event(event);
    if (!asked)
        return entry.result;
    // Whoever keeps asking must see the work finish.
    if (m.pace == SIM_RANDOM && random_below(8) == 0)
        run_until(asked->clock);
    if (m.sticky)
        return m.sticky;
    if (!m.done.covers(asked->clock))
        return CU_NOT_READY;
    m.host.join(asked->clock);
    return CU_OK;
}

cu_result EventSynchronize(cu_event event) {
    SIM_ENTER(kNoCapture);
    const Event *awaited = entry.event(event);
    return awaited ? entry.wait_for(awaited->clock) : entry.result;
}

} // namespace sim
