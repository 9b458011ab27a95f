// Makes items of Python objects: DLPack's C table, its Python protocol, capsules, buffers and text.
#include "native.h"

// ---- Loans. The runtime gets a copy of the producer's struct, with a deleter that only postpones
// the producer's own until the interpreter lock is held.

typedef struct loan {
    chore repay;
    DLManagedTensorVersioned copy;
    DLManagedTensorVersioned *versioned; // one of these two is the producer's
    DLManagedTensor *legacy;
} loan;

static void call_deleter(DLManagedTensorVersioned *versioned, DLManagedTensor *legacy) {
    if (versioned && versioned->deleter)
        versioned->deleter(versioned);
    if (legacy && legacy->deleter)
        legacy->deleter(legacy);
}

static void repay(chore *work) {
    loan *lent = (loan *)work;
    call_deleter(lent->versioned, lent->legacy);
    PyMem_Free(lent);
}

static void loan_ended(DLManagedTensorVersioned *copy) { postpone(copy->manager_ctx); }

// Takes ownership of whichever struct is given, even on failure.
static vp_item *borrow(DLManagedTensorVersioned *versioned, DLManagedTensor *legacy, uint64_t flags,
                       vp_stream stream) {
    loan *lent = PyMem_Malloc(sizeof *lent);
    if (!lent) {
        call_deleter(versioned, legacy);
        return (vp_item *)PyErr_NoMemory();
    }
    *lent = (loan){.repay.run = repay, .versioned = versioned, .legacy = legacy};
    if (legacy)
        lent->copy = (DLManagedTensorVersioned){.version = {1, 0}, .dl_tensor = legacy->dl_tensor};
    else if (versioned && versioned->version.major == DLPACK_MAJOR_VERSION)
        lent->copy = *versioned;
    else if (versioned) // nothing else may be read, and the runtime refuses it
        lent->copy.version = versioned->version;
    // A write to a copy would be lost on the producer.
    if (lent->copy.flags & DLPACK_FLAG_BITMASK_IS_COPIED)
        flags |= DLPACK_FLAG_BITMASK_READ_ONLY;
    lent->copy.flags |= flags;
    lent->copy.manager_ctx = lent;
    lent->copy.deleter = loan_ended;

    vp_runtime *runtime = get_runtime();
    vp_item *item = NULL;
    vp_error err;
    if (!runtime)
        postpone(&lent->repay);
    else if (vp_dlpack_import(runtime, &lent->copy, stream, &item, &err) != VP_OK)
        raise_error(&err);
    if (!item)
        run_chores();
    return item;
}

vp_item *import_managed(DLManagedTensorVersioned *tensor, vp_stream stream) {
    return borrow(tensor, NULL, 0, stream);
}

// A framework's refusal becomes one of vp's errors, without the C++ backtrace that may follow it.
static void *adopt_refusal(void) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *text = PyObject_Str(value ? value : type);
    PyObject *parts = text ? PyObject_CallMethod(text, "partition", "s", "\n") : NULL;
    if (parts)
        raise_as(ERR_EXCHANGE, "the tensor cannot be shared: %U", PyTuple_GetItem(parts, 0));
    Py_XDECREF(parts);
    Py_XDECREF(text);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
    return NULL;
}

// ---- Capsules

static vp_item *import_capsule(PyObject *capsule, uint64_t flags, vp_stream stream) {
    if (PyCapsule_IsValid(capsule, "dltensor_versioned")) {
        void *tensor = PyCapsule_GetPointer(capsule, "dltensor_versioned");
        PyCapsule_SetName(capsule, "used_dltensor_versioned");
        return borrow(tensor, NULL, flags, stream);
    }
    if (PyCapsule_IsValid(capsule, "dltensor")) {
        void *tensor = PyCapsule_GetPointer(capsule, "dltensor");
        PyCapsule_SetName(capsule, "used_dltensor");
        return borrow(NULL, tensor, flags, stream);
    }
    return raise_as(ERR_EXCHANGE, "expected a DLPack capsule that is still unused, not %R",
                    capsule);
}

// ---- The C table

// NULL, without an exception, if the type offers none that vp can use.
static const DLPackExchangeAPI *exchange_api_of(PyObject *type) {
    PyObject *capsule = PyObject_GetAttr(type, names.exchange_api);
    const DLPackExchangeAPIHeader *header =
        capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    Py_XDECREF(capsule);
    PyErr_Clear();
    while (header && header->version.major != DLPACK_MAJOR_VERSION)
        header = header->prev_api;
    return (const DLPackExchangeAPI *)header;
}

// Takes over `answer`.
static int refuse_if(PyObject *answer, const char *message) {
    if (answer == Py_True)
        raise_as(ERR_EXCHANGE, message);
    Py_XDECREF(answer);
    return answer && answer != Py_True ? 0 : -1;
}

// PyTorch hands out tensors whose memory does not hold their values.
static int check_torch(PyObject *tensor, const vp_item *item) {
    uint32_t code = vp_item_view(item)->dtype & 255;
    if (code != kDLInt && code != kDLUInt && code != kDLBool &&
        refuse_if(PyObject_GetAttr(tensor, names.requires_grad),
                  "the tensor requires a gradient, which vp cannot give; use tensor.detach()") < 0)
        return -1;
    if (code == kDLComplex &&
        refuse_if(PyObject_CallMethodObjArgs(tensor, names.is_conj, NULL),
                  "the tensor is a conjugate view; use tensor.resolve_conj()") < 0)
        return -1;
    return refuse_if(PyObject_CallMethodObjArgs(tensor, names.is_neg, NULL),
                     "the tensor is a negated view; use tensor.resolve_neg()");
}

// What vp has learnt about a type of tensor.
typedef struct producer {
    PyObject *type;
    const DLPackExchangeAPI *table;
    stream_query framework;
    bool has_dlpack;
    bool is_torch;
    bool is_numpy;
    bool is_jax; // its arrays are immutable, but its capsules cannot say so
} producer;

// The stream behind which a producer's tensor on a device of DLPack's is ready.
static int stream_of(const producer *kind, int device_type, int32_t id, vp_stream *stream) {
    *stream = VP_NO_STREAM;
    if ((device_type != kDLCUDA && device_type != kDLCUDAManaged) || id < 0 || id == INT32_MAX)
        return 0;
    return current_stream(kind->framework, VP_CUDA(id), stream);
}

static vp_item *import_by_table(PyObject *object, const producer *kind, vp_stream *stream) {
    DLManagedTensorVersioned *tensor;
    if (kind->table->managed_tensor_from_py_object_no_sync(object, &tensor) != 0)
        return adopt_refusal();
    const DLDevice *device = &tensor->dl_tensor.device;
    if (tensor->version.major == DLPACK_MAJOR_VERSION &&
        stream_of(kind, device->device_type, device->device_id, stream) < 0) {
        // The caller still holds the object, so this runs no Python code over the exception.
        call_deleter(tensor, NULL);
        return NULL;
    }
    return import_managed(tensor, *stream);
}

// ---- The Python protocol

// Calls __dlpack__, with fewer keywords for a producer from before DLPack 1.0.
static PyObject *ask_for_capsule(PyObject *object, vp_stream stream) {
    PyObject *method = PyObject_GetAttr(object, names.dlpack);
    PyObject *no_args = PyTuple_New(0);
    PyObject *number = stream == VP_NO_STREAM ? Py_NewRef(Py_None)
                                              : PyLong_FromVoidPtr(stream ? stream : LEGACY_STREAM);
    PyObject *kwargs = Py_BuildValue("{sNs(ii)}", "stream", number, "max_version",
                                     DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION);
    PyObject *capsule = NULL;
    if (method && no_args && kwargs) {
        const char *const optional[] = {"max_version", stream == VP_NO_STREAM ? "stream" : NULL};
        capsule = PyObject_Call(method, no_args, kwargs);
        for (int i = 0; i < 2 && optional[i]; i++) {
            if (capsule || !PyErr_ExceptionMatches(PyExc_TypeError))
                break;
            PyErr_Clear();
            if (PyDict_DelItemString(kwargs, optional[i]) == 0)
                capsule = PyObject_Call(method, no_args, kwargs);
        }
    }
    Py_XDECREF(kwargs);
    Py_XDECREF(no_args);
    Py_XDECREF(method);
    return capsule;
}

static vp_item *import_by_protocol(PyObject *object, const producer *kind, vp_stream *stream) {
    PyObject *device = PyObject_CallMethodObjArgs(object, names.dlpack_device, NULL);
    int type, id;
    int parsed = device && PyArg_Parse(device, "(ii)", &type, &id);
    Py_XDECREF(device);
    if (!parsed || stream_of(kind, type, id, stream) < 0)
        return NULL;
    PyObject *capsule = ask_for_capsule(object, *stream);
    if (!capsule)
        return PyErr_ExceptionMatches(PyExc_BufferError) ? adopt_refusal() : NULL;
    uint64_t flags = kind->is_jax ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
    vp_item *item = import_capsule(capsule, flags, *stream);
    Py_DECREF(capsule);
    return item;
}

// ---- Choosing the way

// Whether the type or one of its bases is of that top-level package.
static bool is_from_package(PyObject *type, const char *package) {
    PyObject *bases = PyObject_GetAttrString(type, "__mro__");
    bool matches = false;
    for (Py_ssize_t i = 0; bases && i < PyTuple_Size(bases) && !matches; i++) {
        PyObject *module = PyObject_GetAttrString(PyTuple_GetItem(bases, i), "__module__");
        const char *name = module ? PyUnicode_AsUTF8AndSize(module, NULL) : NULL;
        size_t length = strlen(package);
        matches = name && strcspn(name, ".") == length && strncmp(name, package, length) == 0;
        Py_XDECREF(module);
        PyErr_Clear();
    }
    Py_XDECREF(bases);
    PyErr_Clear();
    return matches;
}

static stream_query framework_of(const producer *kind) {
    if (kind->table)
        return kind->table->current_work_stream;
    if (kind->is_torch)
        return torch_stream;
    if (kind->is_jax)
        return default_stream; // nothing is written, so no later work can conflict
    return is_from_package(kind->type, "cupy") ? cupy_stream : unknown_stream;
}

// The latest few types are remembered, as the questions take longer than a small call.
static producer producer_of(PyObject *type) {
    enum { REMEMBERED = 8 };
    static producer known[REMEMBERED];
    static unsigned learnt;
    for (int i = 0; i < REMEMBERED; i++)
        if (known[i].type == type)
            return known[i];
    producer kind = {
        .type = Py_NewRef(type),
        .table = exchange_api_of(type),
        .has_dlpack = PyObject_HasAttr(type, names.dlpack),
        .is_torch = is_from_package(type, "torch"),
        .is_numpy = is_from_package(type, "numpy"),
        .is_jax = is_from_package(type, "jax") || is_from_package(type, "jaxlib"),
    };
    kind.framework = framework_of(&kind);
    producer *slot = &known[learnt++ % REMEMBERED];
    PyObject *forgotten = slot->type;
    *slot = kind;
    Py_XDECREF(forgotten);
    return kind;
}

static vp_item *import_text(PyObject *text) {
    PyObject *bytes = text_to_bytes(text);
    vp_item *item = bytes ? import_buffer(bytes, VP_BYTES, VP_VIEW_TEXT) : NULL;
    Py_XDECREF(bytes);
    return item;
}

// Adds an item, which is ready behind `stream`, to `from`. On failure it releases the item.
static vp_item *added(vp_item *item, stream_query framework, vp_stream stream, caller *from) {
    int32_t device = item ? vp_item_view(item)->device : VP_CPU;
    if (device == VP_CPU)
        return item;
    caller_add(from, device, framework, stream);
    if (guard_captures() == 0)
        return item;
    vp_item_release(item);
    return NULL;
}

static vp_item *import_from_framework(PyObject *object, const producer *kind, caller *from) {
    if (!gate_enter()) {
        dismiss_thread();
        return NULL;
    }
    vp_stream stream = VP_NO_STREAM;
    vp_item *item = kind->table ? import_by_table(object, kind, &stream)
                                : import_by_protocol(object, kind, &stream);
    if (item && kind->is_torch && check_torch(object, item) < 0) {
        vp_item_release(item);
        item = NULL;
    }
    gate_leave();
    return added(item, kind->framework, stream, from);
}

static vp_item *import_own(const array *own, caller *from) {
    if (array_caller(own, from) < 0)
        return NULL;
    vp_item *item = own->items[0];
    if (!own->stacked) {
        vp_item_retain(item);
        return item;
    }
    vp_error err;
    PyThreadState *thread = PyEval_SaveThread();
    return come_back(thread, array_as_tensor(own, from->stream, &item, &err), &err) ? NULL : item;
}

vp_item *import_item(PyObject *object, caller *from) {
    if (Py_IS_TYPE(object, tensor_type))
        return import_own((array *)object, from);
    producer kind = producer_of((PyObject *)Py_TYPE(object));
    if (kind.table && PyObject_TypeCheck(object, array_type))
        return import_own((array *)object, from);
    // NumPy's buffers are quicker than its capsules, and have every stride that an array can.
    if (kind.is_numpy && kind.has_dlpack)
        return import_buffer(object, VP_TENSOR, 0);
    if (kind.table || kind.has_dlpack)
        return import_from_framework(object, &kind, from);
    if (PyCapsule_CheckExact(object))
        return added(import_capsule(object, 0, NULL), unknown_stream, NULL, from);
    if (PyBytes_Check(object) || PyByteArray_Check(object))
        return import_buffer(object, VP_BYTES, 0);
    if (is_text(object))
        return import_text(object);
    if (PyObject_CheckBuffer(object))
        return import_buffer(object, VP_TENSOR, 0);
    return raise_wrong_type("expected a tensor, bytes, a str or a path, not %S", object);
}

bool is_rows(PyObject *object) {
    return !Py_IS_TYPE(object, tensor_type) &&
           (Py_IS_TYPE(object, batch_type) ||
            PyType_GetFlags(Py_TYPE(object)) &
                (Py_TPFLAGS_LIST_SUBCLASS | Py_TPFLAGS_TUPLE_SUBCLASS));
}

PyObject *import_rows(PyObject *object, caller *from) {
    if (Py_IS_TYPE(object, batch_type))
        return array_caller((array *)object, from) < 0 ? NULL : Py_NewRef(object);
    PyObject *tuple = is_rows(object) ? PySequence_Tuple(object) : PyTuple_Pack(1, object);
    vp_item **items;
    PyObject *batch = tuple ? batch_new(PyTuple_Size(tuple), &items) : NULL;
    for (Py_ssize_t i = 0; batch && i < PyTuple_Size(tuple); i++) {
        items[i] = import_item(PyTuple_GetItem(tuple, i), from);
        if (!items[i])
            Py_CLEAR(batch);
    }
    Py_XDECREF(tuple);
    return batch;
}
