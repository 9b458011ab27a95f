// Hands a Tensor or a Batch to a framework: __dlpack__, and DLPack's C table.
#include "native.h"

typedef struct request {
    vp_stream stream;
    int32_t device;
    bool must_copy;
    bool may_copy;
    bool legacy;
    caller from;
    bool copied; // the outcome
} request;

static const vp_view *first_view(PyObject *self) { return vp_item_view(((array *)self)->items[0]); }

static bool is_copy_of(const vp_item *tensor, const vp_view *original) {
    const vp_view *view = vp_item_view(tensor);
    const void *start = original->kind == VP_PICTURE ? original->planes[0] : original->data;
    return vp_elements(view) > 0 && view->data != start;
}

// The dense, writable tensor to hand over. Needs no lock.
static vp_status tensor_for(const array *self, request *wanted, vp_item **out, vp_error *err) {
    const vp_view *original = vp_item_view(self->items[0]);
    bool moves = wanted->device != original->device;
    vp_stream stream = moves ? VP_NO_STREAM : wanted->stream;
    if (stream != wanted->from.stream)
        VP_TRY(caller_leave_stream(&wanted->from, self->items, self->count, err));
    if (self->is_exported && stream != self->exported_on) // for the earlier consumer
        VP_TRY(caller_wait(&wanted->from, self->items, self->count, err));
    VP_TRY(array_as_tensor(self, stream, out, err));
    bool is_gathered = is_copy_of(*out, original);
    wanted->copied = is_gathered || moves || wanted->must_copy;
    if (wanted->copied && !wanted->may_copy) {
        err->code = ERR_EXCHANGE;
        snprintf(err->message, sizeof err->message, "copy=False, but the data %s",
                 moves ? "is on another device"
                       : "has gaps or is read-only, and vp exports only dense, writable tensors");
        return err->code;
    }
    if (moves || (wanted->must_copy && !is_gathered)) {
        vp_item *source = *out;
        *out = NULL;
        vp_status status = vp_item_clone(source, wanted->device, stream, out, err);
        vp_item_release(source);
        VP_TRY(status);
    }
    return wanted->copied ? caller_wait(&wanted->from, self->items, self->count, err) : VP_OK;
}

// Needs no lock. `out` gets a struct of the kind asked for.
static vp_status export_as(const array *self, request *wanted, void **out, vp_error *err) {
    vp_item *tensor = NULL;
    vp_status status = tensor_for(self, wanted, &tensor, err);
    if (status == VP_OK && wanted->legacy) {
        status = vp_dlpack_export_legacy(tensor, wanted->stream, (DLManagedTensor **)out, err);
    } else if (status == VP_OK) {
        DLManagedTensorVersioned *versioned = NULL;
        status = vp_dlpack_export(tensor, wanted->stream, &versioned, err);
        if (status == VP_OK && wanted->copied)
            versioned->flags |= DLPACK_FLAG_BITMASK_IS_COPIED;
        *out = versioned;
    }
    vp_item_release(tensor);
    return status;
}

static void *export_unlocked(PyObject *object, request *wanted) {
    array *self = (array *)object;
    wanted->from = NO_CALLER;
    if (array_caller(self, &wanted->from) < 0)
        return NULL;
    void *managed = NULL;
    vp_error err;
    PyThreadState *thread = PyEval_SaveThread();
    vp_status status = export_as(self, wanted, &managed, &err);
    if (status == VP_ERR_USAGE) // consumers take a TypeError for an unknown keyword
        err.code = ERR_EXCHANGE;
    if (come_back(thread, status, &err) < 0)
        return NULL;
    // The consumer may work on any stream, so from now on a call names none.
    if (!wanted->copied) {
        self->framework = NULL;
        self->is_exported = true;
        self->exported_on = wanted->stream;
    }
    return managed;
}

DLManagedTensorVersioned *export_managed(PyObject *self, vp_stream stream) {
    request wanted = {.stream = stream, .device = first_view(self)->device, .may_copy = true};
    return export_unlocked(self, &wanted);
}

// ---- __dlpack__

// A consumer that took the tensor has renamed the capsule.
static void capsule_dropped(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor_versioned")) {
        DLManagedTensorVersioned *tensor = PyCapsule_GetPointer(capsule, "dltensor_versioned");
        tensor->deleter(tensor);
    } else if (PyCapsule_IsValid(capsule, "dltensor")) {
        DLManagedTensor *tensor = PyCapsule_GetPointer(capsule, "dltensor");
        tensor->deleter(tensor);
    }
}

// -1 for a device that vp does not have.
static int32_t device_from_dlpack(int type, int id) {
    if (type == kDLCPU)
        return VP_CPU;
    return type == kDLCUDA && id >= 0 && id < INT32_MAX ? VP_CUDA(id) : -1;
}

static int read_device(PyObject *pair, request *wanted) {
    int type, id;
    if (pair == Py_None)
        return 0;
    wanted->device = PyArg_Parse(pair, "(ii)", &type, &id) ? device_from_dlpack(type, id) : -1;
    if (wanted->device >= 0)
        return 0;
    raise_as(ERR_EXCHANGE, "dl_device must be (1, 0), the CPU, or (2, N), CUDA; not %R", pair);
    return -1;
}

// DLPack's 1 and 2 are CUDA's own handles for the legacy and the per-thread stream, and its -1 is
// VP_NO_STREAM: the consumer asks for no order, and gets data that is ready.
static int read_stream(PyObject *number, request *wanted) {
    bool on_cpu = wanted->device == VP_CPU;
    wanted->stream = on_cpu ? VP_NO_STREAM : NULL;
    if (number == Py_None)
        return 0;
    long long handle = PyLong_Check(number) ? PyLong_AsLongLong(number) : 0;
    if (!PyErr_Occurred() && (handle == -1 || (handle > 0 && !on_cpu))) {
        void *stream = PyLong_AsVoidPtr(number);
        wanted->stream = stream == LEGACY_STREAM ? NULL : stream;
        return 0;
    }
    raise_as(ERR_EXCHANGE, "the stream must be %s, not %R",
             on_cpu ? "None for data on the CPU" : "None, -1, 1, 2 or a stream's handle", number);
    return -1;
}

PyObject *export_dlpack(PyObject *self, PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"stream", "max_version", "dl_device", "copy", NULL};
    PyObject *stream = Py_None, *version = Py_None, *device = Py_None, *copy = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|$OOOO:__dlpack__", keywords, &stream, &version,
                                     &device, &copy))
        return NULL;
    int major = 0, minor;
    if (version != Py_None && !PyArg_Parse(version, "(ii)", &major, &minor))
        return NULL;
    int copies = PyObject_IsTrue(copy);
    request wanted = {.device = first_view(self)->device,
                      .must_copy = copies > 0,
                      .may_copy = copies > 0 || copy == Py_None,
                      .legacy = major < 1};
    if (copies < 0 || read_device(device, &wanted) < 0 || read_stream(stream, &wanted) < 0)
        return NULL;
    // The capsule comes first, so that nothing can fail once the tensor is out.
    PyObject *capsule = PyCapsule_New(self, NULL, capsule_dropped);
    void *managed = capsule ? export_unlocked(self, &wanted) : NULL;
    if (!managed) {
        Py_XDECREF(capsule);
        return NULL;
    }
    PyCapsule_SetPointer(capsule, managed);
    PyCapsule_SetName(capsule, wanted.legacy ? "dltensor" : "dltensor_versioned");
    return capsule;
}

PyObject *export_dlpack_device(PyObject *self, PyObject *Py_UNUSED(unused)) {
    int32_t device = first_view(self)->device;
    if (device == VP_CPU)
        return Py_BuildValue("(ii)", kDLCPU, 0);
    return Py_BuildValue("(ii)", kDLCUDA, device - VP_CUDA(0));
}

// ---- The C table. Its consumers work on the stream that it names, which is the legacy one.

static int table_export(void *object, DLManagedTensorVersioned **out) {
    if (!PyObject_TypeCheck(object, array_type)) {
        raise_wrong_type("expected a vp.Tensor or a vp.Batch, not %S", object);
        return -1;
    }
    *out = export_managed(object, NULL);
    return *out ? 0 : -1;
}

static int table_import(DLManagedTensorVersioned *tensor, void **out) {
    vp_item *item = import_managed(tensor, NULL);
    *out = item ? tensor_new(item, default_stream) : NULL;
    return *out ? 0 : -1;
}

static vp_status allocate_like(const DLTensor *like, DLManagedTensorVersioned **out,
                               vp_error *err) {
    // The caller need not hold the lock.
    PyGILState_STATE state = PyGILState_Ensure();
    vp_runtime *runtime = get_runtime();
    if (!runtime)
        PyErr_Clear();
    PyGILState_Release(state);

    int32_t device = device_from_dlpack((int)like->device.device_type, like->device.device_id);
    if (!runtime || device < 0 || like->dtype.lanes != 1) {
        *err = (vp_error){VP_ERR_USAGE, "vp allocates only plain types, on the CPU or on CUDA"};
        return err->code;
    }
    uint32_t dtype = VP_DTYPE(like->dtype.code, like->dtype.bits);
    vp_view view = vp_tensor_view(dtype, like->ndim, like->shape);
    vp_item *item;
    VP_TRY(vp_item_create(runtime, &view, device, &item, err));
    vp_status status = vp_dlpack_export(item, NULL, out, err);
    vp_item_release(item);
    return status;
}

static int table_allocate(DLTensor *like, DLManagedTensorVersioned **out, void *context,
                          void (*set_error)(void *, const char *, const char *)) {
    vp_error err;
    if (allocate_like(like, out, &err) == VP_OK)
        return 0;
    set_error(context, err.code == VP_ERR_MEMORY ? "MemoryError" : "ValueError", err.message);
    return -1;
}

static const DLPackExchangeAPI own_table = {
    .header.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
    .managed_tensor_allocator = table_allocate,
    .managed_tensor_from_py_object_no_sync = table_export,
    .managed_tensor_to_py_object_no_sync = table_import,
    .current_work_stream = default_stream,
};

int add_exchange_api(PyTypeObject *type) {
    PyObject *capsule = PyCapsule_New((void *)&own_table, "dlpack_exchange_api", NULL);
    int status = capsule ? PyObject_SetAttr((PyObject *)type, names.exchange_api, capsule) : -1;
    Py_XDECREF(capsule);
    return status;
}
