// What a Tensor and a Batch have in common: each can be seen as one dense tensor.
#include "native.h"

PyTypeObject *array_type;

vp_status array_as_tensor(const array *self, vp_stream stream, vp_item **out, vp_error *err) {
    if (self->stacked)
        return vp_item_stack(self->items, self->count, stream, out, err);
    return vp_item_as_tensor(self->items[0], stream, out, err);
}

vp_status array_clone(const array *self, int32_t device, caller *from, vp_item **copies,
                      vp_error *err) {
    if (device != VP_CPU && device != from->device) {
        VP_TRY(caller_leave_stream(from, self->items, self->count, err));
        from->must_wait |= from->device == VP_CPU; // pinned memory is uploaded from where it lies
    }
    for (int32_t row = 0; row < self->count; row++)
        VP_TRY(vp_item_clone(self->items[row], device, from->stream, &copies[row], err));
    return caller_wait(from, self->items, self->count, err);
}

PyObject *array_inherit(PyObject *view, const array *whole) {
    array *part = (array *)view;
    if (part) {
        part->framework = whole->framework;
        part->is_exported = whole->is_exported;
        part->exported_on = whole->exported_on;
    }
    return view;
}

int array_check(const array *self) {
    if (self->generation == generation)
        return 0;
    raise_as(VP_ERR_USAGE, "this item was made before fork() and cannot be used in the child; "
                           "hand it over as a NumPy array");
    return -1;
}

int array_caller(const array *self, caller *from) {
    if (array_check(self) < 0)
        return -1;
    int32_t device = vp_item_view(self->items[0])->device;
    if (device == VP_CPU)
        return 0;
    from->must_wait |= self->is_exported;
    vp_stream stream = VP_NO_STREAM;
    if (guard_captures() < 0 ||
        (self->framework && current_stream(self->framework, device, &stream) < 0))
        return -1;
    if (caller_add(from, device, self->framework, stream))
        return 0;
    vp_error err;
    PyThreadState *thread = PyEval_SaveThread();
    return come_back(thread, follow_stream(self->items, self->count, device, stream, &err), &err);
}

static vp_view row_view(const array *self, int32_t row) {
    return vp_as_tensor_view(vp_item_view(self->items[row]));
}

static PyObject *get_shape(array *self, void *Py_UNUSED(closure)) {
    vp_view first = row_view(self, 0);
    for (int32_t row = 1; row < self->count; row++) {
        vp_view other = row_view(self, row);
        if (other.ndim != first.ndim ||
            memcmp(other.shape, first.shape, sizeof(int64_t) * (size_t)first.ndim) != 0)
            Py_RETURN_NONE;
    }
    PyObject *shape = PyTuple_New(self->stacked + first.ndim);
    for (int32_t i = -self->stacked; shape && i < first.ndim; i++) {
        PyObject *length = PyLong_FromLongLong(i < 0 ? self->count : first.shape[i]);
        if (!length || PyTuple_SetItem(shape, self->stacked + i, length) < 0)
            Py_CLEAR(shape);
    }
    return shape;
}

static PyObject *get_dtype(array *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromString(vp_dtype_name(row_view(self, 0).dtype));
}

static PyObject *get_device(array *self, void *Py_UNUSED(closure)) {
    return device_to_python(vp_item_view(self->items[0])->device);
}

static PyObject *move_to(array *self, PyObject *name) {
    int32_t device;
    caller from = NO_CALLER;
    if (device_from_python(name, &device) < 0 || array_caller(self, &from) < 0)
        return NULL;
    if (device == vp_item_view(self->items[0])->device)
        return Py_NewRef((PyObject *)self);
    vp_item *single = NULL, **copies = &single;
    PyObject *batch = self->stacked ? batch_new(self->count, &copies) : NULL;
    if (self->stacked && !batch)
        return NULL;
    vp_error err;
    PyThreadState *thread = PyEval_SaveThread();
    if (come_back(thread, array_clone(self, device, &from, copies, &err), &err) == 0)
        return batch ? batch : tensor_new(single, NULL);
    vp_item_release(single);
    Py_XDECREF(batch);
    return NULL;
}

// NumPy comes here only when the buffer protocol has refused, and must then hear why.
static PyObject *as_array(PyObject *self, PyObject *args, PyObject *kwargs) {
    PyObject *buffer = PyMemoryView_FromObject(self);
    PyObject *numpy = buffer ? PyImport_ImportModule("numpy") : NULL;
    PyObject *result = numpy ? PyObject_CallMethod(numpy, "asarray", "O", buffer) : NULL;
    PyObject *method = result ? PyObject_GetAttrString(result, "__array__") : NULL;
    PyObject *converted = method ? PyObject_Call(method, args, kwargs) : NULL;
    Py_XDECREF(method);
    Py_XDECREF(result);
    Py_XDECREF(numpy);
    Py_XDECREF(buffer);
    return converted;
}

static PyObject *to_numpy(PyObject *self, PyObject *Py_UNUSED(unused)) {
    PyObject *on_cpu = PyObject_CallMethod(self, "to", "s", "cpu");
    PyObject *result = on_cpu ? PyObject_CallMethod(on_cpu, "__array__", NULL) : NULL;
    Py_XDECREF(on_cpu);
    return result;
}

static PyGetSetDef properties[] = {
    {"shape", (getter)get_shape, NULL, "The shape as one tensor; None if a Batch's items differ."},
    {"dtype", (getter)get_dtype, NULL, "The element type as NumPy spells it, such as 'float32'."},
    {"device", (getter)get_device, NULL, "'cpu' or 'cuda:N'."},
    {0},
};

static PyMethodDef methods[] = {
    {"to", METHOD(move_to), METH_O,
     "to($self, device, /)\n--\n\nA copy on `device`, or this object if it is there already."},
    {"numpy", to_numpy, METH_NOARGS,
     "numpy($self, /)\n--\n\nThe data as a NumPy array, copied to the host if it is on a GPU."},
    {"__array__", METHOD(as_array), METH_VARARGS | METH_KEYWORDS, NULL},
    {"__dlpack__", METHOD(export_dlpack), METH_VARARGS | METH_KEYWORDS,
     "__dlpack__($self, /, *, stream=None, max_version=None, dl_device=None, copy=None)\n--\n\n"
     "A DLPack capsule of the data, ready on the consumer's stream."},
    {"__dlpack_device__", export_dlpack_device, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "What a Tensor and a Batch have in common."},
    {Py_tp_getset, properties},
    {Py_tp_methods, methods},
    {Py_bf_getbuffer, export_buffer},
    {Py_bf_releasebuffer, export_buffer_release},
    {0},
};

int array_init(PyObject *module) {
    PyType_Spec spec = {"vp._native.Array", sizeof(array), 0,
                        Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    array_type = add_type(module, &spec, NULL);
    return array_type ? add_exchange_api(array_type) : -1;
}
