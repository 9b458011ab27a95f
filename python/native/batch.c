// vp.Batch: the items of one output, a row each.
#include "native.h"

typedef struct batch {
    array base;
    PyObject *owner; // a capsule of the vp_batch that holds the items, or NULL if this object does
    PyObject *props; // made when first asked for
} batch;

PyTypeObject *batch_type;

static batch *allocate(vp_item *const *items, int32_t count) {
    batch *self = (batch *)PyType_GenericAlloc(batch_type, 0);
    if (self) {
        self->base.items = items;
        self->base.count = count;
        self->base.generation = generation;
        self->base.stacked = true;
    }
    return self;
}

PyObject *batch_new(Py_ssize_t count, vp_item ***items) {
    if (count < 1 || count > INT32_MAX) {
        raise_as(VP_ERR_USAGE, "expected at least one item, not a list of %zd", count);
        return NULL;
    }
    *items = (vp_item **)PyMem_Calloc((size_t)count, sizeof(vp_item *));
    if (!*items) {
        PyErr_NoMemory();
        return NULL;
    }
    batch *self = allocate(*items, (int32_t)count);
    if (!self)
        PyMem_Free((void *)*items);
    return (PyObject *)self;
}

static void release_pulled(PyObject *owner) { vp_batch_release(PyCapsule_GetPointer(owner, NULL)); }

PyObject *batches_of(vp_batch *pulled, int32_t outputs) {
    PyObject *owner = PyCapsule_New(pulled, NULL, release_pulled);
    if (!owner) {
        vp_batch_release(pulled);
        return NULL;
    }
    PyObject *tuple = PyTuple_New(outputs);
    for (int32_t i = 0; tuple && i < outputs; i++) {
        batch *one = allocate(vp_batch_items(pulled, i), vp_batch_rows(pulled));
        if (one)
            one->owner = Py_NewRef(owner);
        if (!one || PyTuple_SetItem(tuple, i, (PyObject *)one) < 0)
            Py_CLEAR(tuple);
    }
    Py_DECREF(owner);
    return tuple;
}

static int batch_traverse(batch *self, visitproc visit, void *arg) {
    Py_VISIT(self->props);
    Py_VISIT((PyObject *)Py_TYPE((PyObject *)self));
    return 0;
}

static void batch_dealloc(batch *self) {
    PyObject_GC_UnTrack(self);
    if (!self->owner) {
        for (int32_t row = 0; row < self->base.count; row++)
            vp_item_release(self->base.items[row]);
        PyMem_Free((void *)self->base.items);
    }
    Py_XDECREF(self->owner);
    Py_XDECREF(self->props);
    free_object((PyObject *)self);
    run_chores();
}

static PyObject *batch_repr(PyObject *self) {
    return PyObject_CallFunction(layer.describe, "Os", self, "repr");
}

static Py_ssize_t batch_length(batch *self) { return self->base.count; }

static PyObject *batch_item(batch *self, Py_ssize_t row) {
    if (row < 0 || row >= self->base.count)
        return PyErr_Format(PyExc_IndexError, "the batch has %d items", self->base.count);
    if (array_check(&self->base) < 0)
        return NULL;
    vp_item_retain(self->base.items[row]);
    return array_inherit(tensor_new(self->base.items[row], NULL), &self->base);
}

static PyObject *batch_slice(batch *self, PyObject *slice) {
    Py_ssize_t start, stop, step;
    if (array_check(&self->base) < 0 || PySlice_Unpack(slice, &start, &stop, &step) < 0)
        return NULL;
    Py_ssize_t count = PySlice_AdjustIndices(self->base.count, &start, &stop, step);
    if (count == 0)
        return PyErr_Format(PyExc_IndexError, "%R has none of the batch's %d items", slice,
                            self->base.count);
    vp_item **items;
    PyObject *part = batch_new(count, &items);
    for (Py_ssize_t i = 0; part && i < count; i++) {
        items[i] = self->base.items[start + i * step];
        vp_item_retain(items[i]);
    }
    return array_inherit(part, &self->base);
}

static PyObject *batch_subscript(batch *self, PyObject *key) {
    if (PySlice_Check(key))
        return batch_slice(self, key);
    Py_ssize_t row = PyNumber_AsSsize_t(key, PyExc_IndexError);
    if (row == -1 && PyErr_Occurred())
        return NULL;
    return batch_item(self, row < 0 ? row + self->base.count : row);
}

// The list of `name` in `columns`, borrowed, which starts as `rows` times None.
static PyObject *column_of(PyObject *columns, const char *name, int32_t rows) {
    PyObject *column = PyDict_GetItemString(columns, name);
    if (column)
        return column;
    column = PyList_New(rows);
    for (int32_t row = 0; column && row < rows; row++)
        PyList_SetItem(column, row, Py_NewRef(Py_None));
    int status = column ? PyDict_SetItemString(columns, name, column) : -1;
    Py_XDECREF(column);
    return status < 0 ? NULL : column;
}

static PyObject *get_props(batch *self, void *Py_UNUSED(closure)) {
    if (self->props)
        return Py_NewRef(self->props);
    PyObject *columns = PyDict_New();
    for (int32_t row = 0; columns && row < self->base.count; row++) {
        const vp_value *prop;
        for (int32_t i = 0; columns && (prop = vp_item_prop_at(self->base.items[row], i)); i++) {
            PyObject *column = column_of(columns, prop->name, self->base.count);
            PyObject *value = column ? value_to_python(prop) : NULL;
            if (!value || PyList_SetItem(column, row, value) < 0)
                Py_CLEAR(columns);
        }
    }
    self->props = Py_XNewRef(columns);
    return columns;
}

static PyGetSetDef properties[] = {
    {"props", (getter)get_props, NULL,
     "A list for each property, with a value for each item: None where it has none."},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "A sequence of items. Any framework's from_dlpack takes it as one tensor, whose\n"
                "leading axis counts the items."},
    {Py_tp_dealloc, batch_dealloc},
    {Py_tp_traverse, batch_traverse},
    {Py_tp_repr, batch_repr},
    {Py_tp_iter, PySeqIter_New},
    {Py_sq_length, batch_length},
    {Py_sq_item, batch_item},
    {Py_mp_subscript, batch_subscript},
    {Py_tp_getset, properties},
    {0},
};

int batch_init(PyObject *module) {
    PyType_Spec spec = {"vp.Batch", sizeof(batch), 0,
                        Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    batch_type = add_type(module, &spec, array_type);
    return batch_type ? 0 : -1;
}
