// Python's buffer protocol, in both directions.
#include "native.h"

// The first entry of each element type is the one that is exported.
static const struct {
    const char *format;
    uint32_t dtype;
} formats[] = {
    {"f", VP_F32},
    {"B", VP_U8},
    {"d", VP_F64},
    {"e", VP_F16},
    {"b", VP_I8},
    {"h", VP_I16},
    {"H", VP_U16},
    {"i", VP_I32},
    {"I", VP_U32},
    {"l", VP_I64},
    {"L", VP_U64},
    {"q", VP_I64},
    {"Q", VP_U64},
    {"?", VP_B8},
    {"Zf", VP_DTYPE(kDLComplex, 64)},
    {"Zd", VP_DTYPE(kDLComplex, 128)},
};
#define FORMAT_COUNT (sizeof formats / sizeof *formats)

// ---- Import

typedef struct held_buffer {
    chore release;
    Py_buffer buffer;
} held_buffer;

static void release_buffer(chore *work) {
    held_buffer *held = (held_buffer *)work;
    PyBuffer_Release(&held->buffer);
    PyMem_Free(held);
}

static void buffer_unused(void *held) { postpone(held); }

// 0 for a type that vp lacks, or one in a foreign byte order.
static uint32_t dtype_of(const Py_buffer *buffer) {
    const char *format = buffer->format ? buffer->format : "B";
    if (*format == '@' || *format == '=' || *format == '<')
        format++;
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        if (*format == *formats[i].format && strcmp(format, formats[i].format) == 0)
            return VP_DTYPE(formats[i].dtype & 255, buffer->itemsize * 8);
    return 0;
}

// Points `view` at the buffer, unless its elements are misaligned, as a record's fields can be.
static bool lay_over(vp_view *view, const Py_buffer *buffer) {
    uintptr_t offsets = (uintptr_t)buffer->buf;
    Py_ssize_t dense_stride = buffer->itemsize;
    view->ndim = buffer->ndim;
    memset(view->shape, 0, sizeof view->shape);
    memset(view->strides, 0, sizeof view->strides);
    for (int i = buffer->ndim - 1; i >= 0; i--) {
        Py_ssize_t stride = buffer->strides ? buffer->strides[i] : dense_stride;
        dense_stride *= buffer->shape[i];
        offsets |= (uintptr_t)stride;
        view->shape[i] = buffer->shape[i];
        view->strides[i] = stride >> __builtin_ctzl((size_t)buffer->itemsize);
        view->flags |= buffer->shape[i] > 1 && !stride ? VP_VIEW_READ_ONLY : 0;
    }
    view->data = buffer->buf;
    view->flags |= buffer->readonly ? VP_VIEW_READ_ONLY : 0;
    return (offsets & (uintptr_t)(buffer->itemsize - 1)) == 0;
}

// The copy is read-only, so that nobody takes a write to it for a write to the original.
static vp_item *import_aligned_copy(vp_runtime *runtime, const Py_buffer *buffer, uint32_t dtype) {
    vp_view view = vp_tensor_view(dtype, buffer->ndim, buffer->shape);
    view.flags = VP_VIEW_READ_ONLY;
    view.data = malloc((size_t)buffer->len + 1);
    if (!view.data)
        return (vp_item *)PyErr_NoMemory();
    if (PyBuffer_ToContiguous(view.data, buffer, buffer->len, 'C') < 0) {
        free(view.data);
        return NULL;
    }
    vp_item *item;
    vp_error err;
    if (vp_item_wrap(runtime, &view, free, view.data, VP_NO_STREAM, &item, &err) != VP_OK)
        return raise_error(&err);
    return item;
}

// The element type, or 0 with an exception set if vp cannot take the buffer.
static uint32_t check_buffer(const Py_buffer *buffer) {
    if (buffer->ndim > VP_MAX_DIMS) {
        raise_as(VP_ERR_USAGE, "expected at most %d axes, not %d", VP_MAX_DIMS, buffer->ndim);
        return 0;
    }
    uint32_t dtype = dtype_of(buffer);
    if (!dtype)
        raise_as(ERR_EXCHANGE,
                 "expected numbers or bools in the machine's byte order, not the format '%s'; "
                 "convert the array with astype()",
                 buffer->format);
    return dtype;
}

vp_item *import_buffer(PyObject *object, uint32_t kind, uint32_t flags) {
    vp_runtime *runtime = get_runtime();
    if (!runtime)
        return NULL;
    held_buffer *held = PyMem_Malloc(sizeof *held);
    if (!held)
        return (vp_item *)PyErr_NoMemory();
    held->release.run = release_buffer;
    if (PyObject_GetBuffer(object, &held->buffer, PyBUF_RECORDS_RO) < 0) {
        PyMem_Free(held);
        return raise_wrong_type("expected numbers or bools, which this %S does not hold", object);
    }
    vp_item *item = NULL;
    uint32_t dtype = check_buffer(&held->buffer);
    if (dtype) {
        // Clearing a view takes a tenth of a small call. The interpreter lock guards this one.
        static vp_view view = {.size = sizeof view};
        view.dtype = dtype;
        view.kind = kind;
        view.flags = flags;
        if (lay_over(&view, &held->buffer)) {
            vp_error err;
            if (vp_item_wrap(runtime, &view, buffer_unused, held, VP_NO_STREAM, &item, &err) < 0)
                return raise_error(&err);
            return item;
        }
        item = import_aligned_copy(runtime, &held->buffer, dtype);
    }
    release_buffer(&held->release);
    return item;
}

// ---- Export

typedef struct lent_buffer {
    DLManagedTensorVersioned *tensor;
    Py_ssize_t strides[VP_MAX_DIMS]; // in bytes
} lent_buffer;

static const char *format_of(uint32_t dtype) {
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        if (formats[i].dtype == dtype)
            return formats[i].format;
    return raise_as(ERR_EXCHANGE, "NumPy and buffers have no type for %s; use torch.from_dlpack",
                    vp_dtype_name(dtype));
}

static void fill_buffer(Py_buffer *buffer, lent_buffer *lent) {
    const DLTensor *tensor = &lent->tensor->dl_tensor;
    *buffer = (Py_buffer){
        .buf = tensor->data ? tensor->data : lent, // even an empty buffer has an address
        .itemsize = tensor->dtype.bits / 8,
        .len = tensor->dtype.bits / 8,
        .ndim = tensor->ndim,
        .shape = tensor->shape,
        .strides = lent->strides,
        .internal = lent,
    };
    for (int i = tensor->ndim - 1; i >= 0; i--) {
        lent->strides[i] = buffer->len;
        buffer->len *= tensor->shape[i];
    }
}

int export_buffer(PyObject *self, Py_buffer *buffer, int flags) {
    buffer->obj = NULL;
    const vp_view *view = vp_item_view(((array *)self)->items[0]);
    if (view->device != VP_CPU) {
        raise_as(ERR_EXCHANGE, "expected data on the cpu, not on cuda:%d; .numpy() copies it there",
                 view->device - VP_CUDA(0));
        return -1;
    }
    const char *format = format_of(vp_as_tensor_view(view).dtype);
    if (!format)
        return -1;
    lent_buffer *lent = PyMem_Malloc(sizeof *lent);
    if (!lent) {
        PyErr_NoMemory();
        return -1;
    }
    lent->tensor = export_managed(self, VP_NO_STREAM);
    if (!lent->tensor) {
        PyMem_Free(lent);
        return -1;
    }
    fill_buffer(buffer, lent);
    if ((flags & PyBUF_F_CONTIGUOUS) == PyBUF_F_CONTIGUOUS && !PyBuffer_IsContiguous(buffer, 'F')) {
        export_buffer_release(self, buffer);
        raise_as(ERR_EXCHANGE, "vp's tensors are row-major, and a column-major one was asked for");
        return -1;
    }
    if (flags & PyBUF_FORMAT)
        buffer->format = (char *)format;
    if ((flags & PyBUF_STRIDES) != PyBUF_STRIDES)
        buffer->strides = NULL;
    if (!(flags & PyBUF_ND)) {
        buffer->ndim = 1;
        buffer->shape = NULL;
    }
    buffer->obj = Py_NewRef(self);
    return 0;
}

void export_buffer_release(PyObject *Py_UNUSED(self), Py_buffer *buffer) {
    lent_buffer *lent = buffer->internal;
    lent->tensor->deleter(lent->tensor);
    PyMem_Free(lent);
}
