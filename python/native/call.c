// Calls an operator: now if it is given data, or by making a node of a graph.
#include "operator.h"

// The arguments of one call, sorted.
typedef struct arguments {
    PyObject *const *inputs;
    PyObject *out; // or NULL
    given_attrs attrs;
} arguments;

static bool is_out(operator_object *self, PyObject *name) {
    return self->takes_out && (name == names.out || (PyUnicode_GetLength(name) == 3 &&
                                                     PyUnicode_Compare(name, names.out) == 0));
}

// The inputs come first. One more positional argument is the first attribute, as on a command line.
static int sort_arguments(operator_object *self, PyObject *const *args, Py_ssize_t positional,
                          PyObject *keywords, arguments *sorted) {
    Py_ssize_t named = keywords ? Py_SIZE(keywords) : 0;
    Py_ssize_t unnamed = positional - self->inputs;
    bool has_attrs = Py_SIZE(self->attr_names) > 0;
    if (unnamed < 0 || unnamed > has_attrs || unnamed + named > VP_MAX_ATTRS) {
        raise_as(VP_ERR_USAGE, "%U takes %d input%s%s%V by position, not %zd arguments", self->name,
                 self->inputs, self->inputs == 1 ? "" : "s", has_attrs ? " and perhaps " : "",
                 has_attrs ? PyTuple_GetItem(self->attr_names, 0) : NULL, "", positional);
        return -1;
    }
    sorted->inputs = args;
    sorted->out = NULL;
    given_attrs *attrs = &sorted->attrs;
    attrs->count = 0;
    for (Py_ssize_t i = 0; i < unnamed + named; i++) {
        PyObject *value = args[self->inputs + i];
        PyObject *name = i < unnamed ? PyTuple_GetItem(self->attr_names, i)
                                     : PyTuple_GetItem(keywords, i - unnamed);
        if (is_out(self, name)) {
            sorted->out = value == Py_None ? NULL : value;
        } else {
            attrs->names[attrs->count] = name;
            attrs->values[attrs->count++] = value;
        }
    }
    return 0;
}

// ---- Nodes

static bool needs_node(operator_object *self, const arguments *given) {
    for (int i = 0; i < self->inputs; i++)
        if (Py_IS_TYPE(given->inputs[i], (PyTypeObject *)layer.node_type))
            return true;
    return self->schema->flags & VP_OP_EMITS_ANY;
}

static PyObject *make_node(operator_object *self, const arguments *given) {
    if (given->out)
        return raise_as(VP_ERR_USAGE, "%U gives a node here, so it takes no out", self->name);
    PyObject *inputs = PyTuple_New(self->inputs);
    for (int i = 0; inputs && i < self->inputs; i++)
        PyTuple_SetItem(inputs, i, Py_NewRef(given->inputs[i]));
    PyObject *attrs = inputs ? attrs_to_dict(&given->attrs) : NULL;
    PyObject *node =
        attrs ? PyObject_CallFunctionObjArgs(layer.make_node, self, inputs, attrs, NULL) : NULL;
    Py_XDECREF(attrs);
    Py_XDECREF(inputs);
    return node;
}

// ---- Running now

// Needs no lock.
static vp_status call_on_gpu(vp_op *op, int32_t rows, vp_item **items, vp_item **outputs,
                             int64_t given_count, caller *from, vp_error *err) {
    if (from->must_wait)
        VP_TRY(caller_leave_stream(from, items, given_count, err));
    VP_TRY(vp_op_call(op, rows, items, outputs, from->stream, err));
    return caller_wait(from, items, given_count, err);
}

// `items` has every row's inputs, then their outputs.
static int run(operator_object *self, const arguments *given, int32_t rows, vp_item **items,
               caller *from) {
    vp_item **outputs = items + (ptrdiff_t)rows * self->inputs;
    int64_t given_count = (int64_t)rows * (self->inputs + (given->out ? self->outputs : 0));
    if (from->device == VP_CPU && !(self->schema->devices & VP_ON_CPU)) {
        raise_as(VP_ERR_USAGE, "%U expects data on cuda, not on cpu; move it with .to('cuda')",
                 self->name);
        return -1;
    }
    cached_op *entry = op_cache_get(self, &given->attrs, from->device);
    if (!entry)
        return -1;
    vp_error err;
    PyThreadState *thread = PyEval_SaveThread();
    vp_status status = from->device == VP_CPU
                           ? vp_op_call(entry->op, rows, items, outputs, VP_NO_STREAM, &err)
                           : call_on_gpu(entry->op, rows, items, outputs, given_count, from, &err);
    PyEval_RestoreThread(thread);
    op_cache_let_go(entry);
    if (status == VP_OK)
        return 0;
    if (!dismiss_thread())
        raise_error(&err);
    return -1;
}

// One output, as a Tensor or a Batch. It takes the items out of `outputs`.
static PyObject *take_output(operator_object *self, vp_item **outputs, int32_t rows, bool as_batch,
                             const caller *from) {
    stream_query framework = from->must_wait ? NULL : from->framework;
    if (!as_batch) {
        vp_item *item = *outputs;
        *outputs = NULL;
        return tensor_new(item, framework);
    }
    vp_item **items;
    PyObject *batch = batch_new(rows, &items);
    if (!batch)
        return NULL;
    ((array *)batch)->framework = framework;
    for (int32_t row = 0; row < rows; row++, outputs += self->outputs) {
        items[row] = *outputs;
        *outputs = NULL;
    }
    return batch;
}

static PyObject *take_outputs(operator_object *self, vp_item **outputs, int32_t rows, bool as_batch,
                              const caller *from) {
    if (self->outputs == 0)
        Py_RETURN_NONE;
    if (self->outputs == 1)
        return take_output(self, outputs, rows, as_batch, from);
    PyObject *tuple = PyTuple_New(self->outputs);
    for (int port = 0; tuple && port < self->outputs; port++) {
        PyObject *output = take_output(self, outputs + port, rows, as_batch, from);
        if (!output || PyTuple_SetItem(tuple, port, output) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static void release_all(vp_item **items, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (items[i])
            vp_item_release(items[i]);
    run_chores();
}

// What was given for a port, counting the inputs and then the outputs. Borrowed.
static PyObject *argument_at(operator_object *self, const arguments *given, int port) {
    if (port < self->inputs)
        return given->inputs[port];
    if (self->outputs == 1)
        return given->out;
    if (PyTuple_Check(given->out) && Py_SIZE(given->out) == self->outputs)
        return PyTuple_GetItem(given->out, port - self->inputs);
    return raise_as(VP_ERR_USAGE, "%U: out must be a tuple of %d", self->name, self->outputs);
}

static PyObject *call_one_row(operator_object *self, const arguments *given) {
    vp_item *items[2 * VP_MAX_PORTS];
    int ports = self->inputs + self->outputs;
    caller from = NO_CALLER;
    PyObject *result = NULL;
    int filled = 0;
    for (; filled < ports; filled++) {
        items[filled] = NULL;
        if (filled >= self->inputs && !given->out)
            continue;
        PyObject *object = argument_at(self, given, filled);
        // As one tensor it may be a copy, and the result would be lost.
        if (object && filled >= self->inputs && Py_IS_TYPE(object, batch_type))
            object = raise_as(VP_ERR_USAGE,
                              "%U: out is a Batch, so give a list or a Batch for each input",
                              self->name);
        items[filled] = object ? import_item(object, &from) : NULL;
        if (!items[filled])
            break;
    }
    if (filled == ports && run(self, given, 1, items, &from) == 0)
        result = given->out ? Py_NewRef(given->out)
                            : take_outputs(self, items + self->inputs, 1, false, &from);
    release_all(items, filled);
    return result;
}

// Imports the list given for one port into its column of `items`.
static int import_column(operator_object *self, const arguments *given, int port, int32_t rows,
                         vp_item **items, caller *from) {
    PyObject *object = argument_at(self, given, port);
    array *column = object ? (array *)import_rows(object, from) : NULL;
    if (!column)
        return -1;
    bool fits = column->count == rows;
    if (!fits)
        raise_as(VP_ERR_USAGE, "%U: expected %d items in every list, not %d", self->name, rows,
                 column->count);
    bool is_input = port < self->inputs;
    vp_item **slot = items + port + (is_input ? 0 : (ptrdiff_t)(rows - 1) * self->inputs);
    for (int32_t row = 0; fits && row < rows; row++) {
        *slot = column->items[row];
        vp_item_retain(*slot);
        slot += is_input ? self->inputs : self->outputs;
    }
    Py_DECREF((PyObject *)column);
    return fits ? 0 : -1;
}

static PyObject *call_many_rows(operator_object *self, const arguments *given) {
    Py_ssize_t length = PyObject_Length(given->inputs[0]);
    if (length < 1 || length > VP_MAX_BATCH)
        return raise_as(VP_ERR_USAGE, "%U takes 1 to %d items at once, not %zd", self->name,
                        VP_MAX_BATCH, length);
    int32_t rows = (int32_t)length;
    int64_t count = length * (self->inputs + self->outputs);
    vp_item **items = (vp_item **)PyMem_Calloc((size_t)count, sizeof(vp_item *));
    if (!items)
        return PyErr_NoMemory();
    caller from = NO_CALLER;
    PyObject *result = NULL;
    int status = 0;
    for (int port = 0; status == 0 && port < self->inputs + (given->out ? self->outputs : 0);
         port++)
        status = import_column(self, given, port, rows, items, &from);
    if (status == 0 && run(self, given, rows, items, &from) == 0)
        result = given->out ? Py_NewRef(given->out)
                            : take_outputs(self, items + length * self->inputs, rows, true, &from);
    release_all(items, count);
    PyMem_Free((void *)items);
    return result;
}

PyObject *operator_call(PyObject *callable, PyObject *const *args, size_t flagged_count,
                        PyObject *keywords) {
    operator_object *self = (operator_object *)callable;
    Py_ssize_t positional = (Py_ssize_t)(flagged_count & PY_SSIZE_T_MAX); // the top bit is a flag
    arguments given;
    if (sort_arguments(self, args, positional, keywords, &given) < 0)
        return NULL;
    if (needs_node(self, &given))
        return make_node(self, &given);
    return is_rows(given.inputs[0]) ? call_many_rows(self, &given) : call_one_row(self, &given);
}
