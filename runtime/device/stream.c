// Streams and events.
#include "device.h"
#include "driver.h"
#include "process.h"

vp_status stream_create(device *dev, vp_stream *out, vp_error *err) {
    return device_check(dev, cu.StreamCreate(out, CU_STREAM_IS_NON_BLOCKING), "make a stream", err);
}

bool stream_is_capturing(vp_stream stream) {
    int status = 0;
    // The legacy stream answers with this error while a blocking stream captures.
    return cu.StreamIsCapturing(stream, &status) == CU_CAPTURE_IMPLICIT || status != 0;
}

vp_status stream_identify(device *dev, vp_stream stream, uint64_t *id, vp_error *err) {
    unsigned long long found = 0;
    VP_TRY(device_check(dev, cu.StreamGetId(stream, &found), "use the given stream", err));
    *id = found;
    return VP_OK;
}

vp_status stream_wait(device *dev, vp_stream stream, event e, vp_error *err) {
    return device_check(dev, cu.StreamWaitEvent(stream, e, 0), "order two streams", err);
}

vp_status stream_sync(device *dev, vp_stream stream, vp_error *err) {
    return device_check(dev, cu.StreamSynchronize(stream), "finish its work", err);
}

vp_status event_create(device *dev, bool sleeps, event *out, vp_error *err) {
    unsigned flags = CU_EVENT_HAS_NO_TIMING | (sleeps ? CU_EVENT_IS_BLOCKING : 0);
    return device_check(dev, cu.EventCreate(out, flags), "make an event", err);
}

vp_status event_record(device *dev, event e, vp_stream stream, vp_error *err) {
    cu_result result =
        stream == VP_NO_STREAM ? cu.CtxRecordEvent(dev->context, e) : cu.EventRecord(e, stream);
    return device_check(dev, result, "record an event", err);
}

bool event_has_passed(device *dev, event e) {
    cu_result result = cu.EventQuery(e);
    return result != CU_NOT_READY && device_check(dev, result, "query an event", NULL) == VP_OK;
}

vp_status event_sync(device *dev, event e, vp_error *err) {
    return device_check(dev, cu.EventSynchronize(e), "finish its work", err);
}

static void sleep_ms(void *milliseconds) { sleep_ns((intptr_t)milliseconds * MILLISECOND); }

vp_status stream_delay(device *dev, vp_stream stream, int64_t milliseconds, vp_error *err) {
    void *argument = (void *)(intptr_t)milliseconds; // NOLINT(performance-no-int-to-ptr)
    return device_check(dev, cu.LaunchHostFunc(stream, sleep_ms, argument), "delay a stream", err);
}
