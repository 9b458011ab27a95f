// vp.Tensor: one item. Pictures and bytes are its subclasses in vp/_items.py.
#include "native.h"

typedef struct tensor {
    array base;
    vp_item *item;
} tensor;

PyTypeObject *tensor_type;

PyObject *tensor_new(vp_item *item, stream_query framework) {
    uint32_t kind = vp_item_view(item)->kind;
    PyObject *subclass = kind == VP_PICTURE ? layer.picture_type : layer.bytes_type;
    tensor *self = kind == VP_TENSOR ? PyObject_New(tensor, tensor_type)
                                     : (tensor *)PyType_GenericAlloc((PyTypeObject *)subclass, 0);
    if (!self) {
        vp_item_release(item);
        return NULL;
    }
    self->item = item;
    self->base.items = &self->item;
    self->base.count = 1;
    self->base.generation = generation;
    self->base.stacked = false;
    self->base.framework = framework;
    self->base.is_exported = false;
    return (PyObject *)self;
}

static void tensor_dealloc(tensor *self) {
    vp_item_release(self->item);
    free_object((PyObject *)self);
    run_chores();
}

static PyObject *tensor_repr(PyObject *self) {
    return PyObject_CallFunction(layer.describe, "Os", self, "repr");
}

// Another handle to the same data, laid out as `part`, or as it is if that is NULL.
static PyObject *slice(tensor *self, const vp_view *part) {
    vp_item *item;
    vp_error err;
    if (vp_item_slice(self->item, part, &item, &err) != VP_OK)
        return raise_error(&err);
    return array_inherit(tensor_new(item, NULL), &self->base);
}

static PyObject *with_props(tensor *self, PyObject *props) {
    PyObject *other = slice(self, NULL);
    if (other && props_set(((tensor *)other)->item, props) < 0)
        Py_CLEAR(other);
    return other;
}

static PyObject *get_props(tensor *self, void *Py_UNUSED(closure)) { return props_get(self->item); }

static PyObject *get_read_only(tensor *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(vp_item_view(self->item)->flags & VP_VIEW_READ_ONLY);
}

static PyObject *get_is_text(tensor *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(vp_item_view(self->item)->flags & VP_VIEW_TEXT);
}

// ---- Pictures

static PyObject *get_picture(tensor *self, void *Py_UNUSED(closure)) {
    const vp_view *view = vp_item_view(self->item);
    return Py_BuildValue("sii(iiiii)(ii)", vp_format_name(view->format), view->width, view->height,
                         view->matrix, view->range, view->transfer, view->primaries, view->siting,
                         view->aspect_num, view->aspect_den);
}

// A plane as a tensor of (rows, columns), or of (rows, columns, channels).
static vp_view plane_view(const vp_view *picture, int32_t plane) {
    int32_t sample_bytes = vp_sample_bytes(picture->format);
    int64_t shape[] = {vp_plane_height(picture, plane), vp_plane_width(picture, plane),
                       vp_plane_channels(picture->format, plane)};
    vp_view view = vp_tensor_view(sample_bytes == 1 ? VP_U8 : VP_U16, shape[2] > 1 ? 3 : 2, shape);
    view.device = picture->device;
    view.data = picture->planes[plane];
    view.strides[0] = picture->pitches[plane] / sample_bytes;
    return view;
}

static PyObject *get_planes(tensor *self, void *Py_UNUSED(closure)) {
    const vp_view *picture = vp_item_view(self->item);
    int32_t count = picture->kind == VP_PICTURE ? vp_plane_count(picture->format) : 0;
    PyObject *planes = PyTuple_New(count);
    for (int32_t i = 0; planes && i < count; i++) {
        vp_view part = plane_view(picture, i);
        PyObject *plane = slice(self, &part);
        if (!plane || PyTuple_SetItem(planes, i, plane) < 0)
            Py_CLEAR(planes);
    }
    return planes;
}

// An uninitialised picture, given what get_picture returns and a device.
static PyObject *new_picture(PyObject *Py_UNUSED(module), PyObject *args) {
    vp_view like = vp_picture_view(0, 0, 0);
    const char *format;
    PyObject *where;
    int32_t device;
    if (!PyArg_ParseTuple(args, "sii(bbbbI)(ii)O", &format, &like.width, &like.height, &like.matrix,
                          &like.range, &like.transfer, &like.primaries, &like.siting,
                          &like.aspect_num, &like.aspect_den, &where) ||
        device_from_python(where, &device) < 0)
        return NULL;
    like.format = vp_format_from_name(format);
    if (!like.format)
        return raise_as(VP_ERR_USAGE, "unknown format '%s'; use a name such as 'rgb24'", format);
    vp_runtime *runtime = get_runtime();
    if (!runtime)
        return NULL;
    vp_item *item;
    vp_error err;
    PyThreadState *thread = PyEval_SaveThread();
    if (come_back(thread, vp_item_create(runtime, &like, device, &item, &err), &err) < 0)
        return NULL;
    return tensor_new(item, NULL);
}

// Fills a new picture, or one of its planes, from an item that has its shape as a tensor.
static PyObject *copy_into(PyObject *Py_UNUSED(module), PyObject *args) {
    tensor *to, *source;
    caller from = NO_CALLER;
    if (!PyArg_ParseTuple(args, "O!O!", tensor_type, &to, tensor_type, &source) ||
        array_caller(&source->base, &from) < 0)
        return NULL;
    vp_item *target = NULL, *data = NULL;
    vp_error err;
    PyThreadState *thread = PyEval_SaveThread();
    vp_status status = vp_item_as_tensor(to->item, from.stream, &target, &err);
    if (status == VP_OK)
        status = vp_item_as_tensor(source->item, from.stream, &data, &err);
    if (status == VP_OK)
        status = vp_item_copy(target, data, from.stream, &err);
    if (status == VP_OK)
        status = caller_wait(&from, &source->item, 1, &err);
    vp_item_release(data);
    vp_item_release(target);
    return come_back(thread, status, &err) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *from_dlpack(PyObject *Py_UNUSED(module), PyObject *object) {
    if (PyObject_TypeCheck(object, tensor_type))
        return Py_NewRef(object);
    caller from = NO_CALLER;
    vp_item *item = import_item(object, &from);
    run_chores();
    return item ? tensor_new(item, from.framework) : NULL;
}

static PyMethodDef functions[] = {
    {"from_dlpack", from_dlpack, METH_O,
     "from_dlpack($module, source, /)\n--\n\n"
     "A Tensor that shares the memory of a DLPack tensor, a capsule, a buffer, bytes or text."},
    {"new_picture", new_picture, METH_VARARGS, NULL},
    {"copy_into", copy_into, METH_VARARGS, NULL},
    {0},
};

static PyGetSetDef properties[] = {
    {"props", (getter)get_props, NULL, "The item's properties, as a new dict."},
    {"read_only", (getter)get_read_only, NULL, "Whether an export or a writer gets a copy."},
    {"_is_text", (getter)get_is_text, NULL, NULL},
    {"_picture", (getter)get_picture, NULL, NULL},
    {"_planes", (getter)get_planes, NULL, NULL},
    {0},
};

static PyMethodDef methods[] = {
    {"with_props", METHOD(with_props), METH_O,
     "with_props($self, props, /)\n--\n\nThe same data, with a dict of properties added."},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "One item, with its properties. Any framework's from_dlpack takes it."},
    {Py_tp_dealloc, tensor_dealloc},
    {Py_tp_repr, tensor_repr},
    {Py_tp_getset, properties},
    {Py_tp_methods, methods},
    {0},
};

int tensor_init(PyObject *module) {
    PyType_Spec spec = {"vp.Tensor", sizeof(tensor), 0,
                        Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    tensor_type = add_type(module, &spec, array_type);
    return tensor_type ? PyModule_AddFunctions(module, functions) : -1;
}
