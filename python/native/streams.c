// Keeps a call in order with the frameworks whose tensors it is given.
//
// A call runs on the framework's current stream. Where there are several streams, or one that vp
// cannot know, it runs on one of vp's, behind them all, and the host waits for it.
#include "native.h"

// ---- Frameworks without DLPack's C table

static int ask_python(const char *package, int32_t id, void **stream) {
    PyObject *number = PyObject_CallFunction(layer.current_stream, "si", package, id);
    *stream = number ? PyLong_AsVoidPtr(number) : NULL;
    Py_XDECREF(number);
    return PyErr_Occurred() ? -1 : 0;
}

int cupy_stream(DLDeviceType Py_UNUSED(type), int32_t id, void **stream) {
    return ask_python("cupy", id, stream);
}

int torch_stream(DLDeviceType Py_UNUSED(type), int32_t id, void **stream) {
    return ask_python("torch", id, stream);
}

int default_stream(DLDeviceType Py_UNUSED(type), int32_t Py_UNUSED(id), void **stream) {
    *stream = NULL;
    return 0;
}

int unknown_stream(DLDeviceType type, int32_t id, void **stream) {
    return default_stream(type, id, stream);
}

int current_stream(stream_query framework, int32_t device, vp_stream *stream) {
    void *handle = NULL;
    int status = framework(kDLCUDA, device - VP_CUDA(0), &handle);
    *stream = handle == LEGACY_STREAM ? NULL : handle;
    return status == 0 ? 0 : -1;
}

// ---- Captures

int guard_captures(void) {
    static Py_ssize_t modules_seen;
    Py_ssize_t modules = PyDict_Size(PyImport_GetModuleDict());
    if (modules == modules_seen)
        return 0;
    PyObject *result = PyObject_CallNoArgs(layer.guard_captures);
    Py_XDECREF(result);
    if (result)
        modules_seen = modules;
    return result ? 0 : -1;
}

// ---- The caller

bool caller_add(caller *from, int32_t device, stream_query framework, vp_stream stream) {
    if (from->device == VP_CPU)
        from->device = device;
    if (!framework)
        return true;
    if (!from->framework && device == from->device) {
        from->framework = framework;
        from->stream = stream;
    }
    bool is_same = device == from->device && stream == from->stream;
    from->must_wait |= !is_same || framework == unknown_stream;
    return is_same;
}

// Takes an item and gives it back as written. Its owner may write even to a read-only one.
static vp_status touch(vp_item *item, vp_stream stream, vp_error *err) {
    bool is_read_only = vp_item_view(item)->flags & VP_VIEW_READ_ONLY;
    VP_TRY(vp_item_take(item, is_read_only ? VP_READ : VP_READ_WRITE, stream, err));
    vp_item_give_back(item, VP_READ_WRITE, stream);
    return VP_OK;
}

vp_status follow_stream(vp_item *const *items, int64_t count, int32_t device, vp_stream stream,
                        vp_error *err) {
    for (int64_t i = 0; i < count && stream != VP_NO_STREAM; i++)
        if (vp_item_view(items[i])->device == device)
            VP_TRY(touch(items[i], stream, err));
    return VP_OK;
}

vp_status caller_leave_stream(caller *from, vp_item *const *items, int64_t count, vp_error *err) {
    VP_TRY(follow_stream(items, count, from->device, from->stream, err));
    from->must_wait |= from->stream != VP_NO_STREAM;
    from->stream = VP_NO_STREAM;
    return VP_OK;
}

vp_status caller_wait(const caller *from, vp_item *const *items, int64_t count, vp_error *err) {
    // A GPU reaches pinned memory behind the host's back, too.
    for (int64_t i = 0; i < count; i++)
        if (from->must_wait || (from->device != VP_CPU && vp_item_view(items[i])->device == VP_CPU))
            VP_TRY(touch(items[i], VP_NO_STREAM, err));
    return VP_OK;
}
