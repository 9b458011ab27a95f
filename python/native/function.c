// Runs Python functions as operators. Each name and set of ports becomes an operator of the plugin
// `python`, and an attribute says which function a node stands for, so the runtime keeps no Python
// object alive.
#include "native.h"

#include <pthread.h>

static const vp_api *api;

// ---- Running

// Gives a tuple of results, None at the end of a source, or bytes that say what went wrong.
static PyObject *call_function(vp_call *call, const vp_args *args, int32_t row) {
    const vp_operator *schema = args->state;
    int inputs = count_ports(schema->inputs);
    PyObject *items = PyTuple_New(inputs);
    for (int port = 0; items && port < inputs; port++) {
        vp_item *item = api->input(call, port, row)->item;
        vp_item_retain(item);
        PyObject *tensor = tensor_new(item, NULL);
        if (!tensor || PyTuple_SetItem(items, port, tensor) < 0)
            Py_CLEAR(items);
    }
    return items ? PyObject_CallFunction(layer.run_function, "LN", args->attrs[0]->i, items) : NULL;
}

// What the function returned may be its own memory, which its next call overwrites, so only bytes
// and the data of its inputs go on without a copy.
static bool is_safe_to_share(vp_call *call, const vp_args *args, int32_t row, vp_item *item) {
    const vp_operator *schema = args->state;
    const vp_view *view = vp_item_view(item);
    if (view->kind == VP_BYTES && view->flags & VP_VIEW_READ_ONLY)
        return true;
    for (int port = 0; schema->inputs[port]; port++) {
        const vp_view *input = api->input(call, port, row);
        if (view->kind == VP_PICTURE ? view->planes[0] == input->planes[0] : input->item == item)
            return true;
    }
    return false;
}

static vp_status emit_result(vp_call *call, const vp_args *args, int32_t row, int port,
                             const array *result) {
    caller from = NO_CALLER;
    if (array_caller(result, &from) < 0)
        return api->fail(call, VP_ERR_PLUGIN, "the result's framework gave no stream");
    vp_item *item = result->items[0], *copy = NULL;
    vp_error err;
    PyThreadState *thread = PyEval_SaveThread();
    // The function may have written to an input through a framework, so that is waited for.
    bool is_shared = is_safe_to_share(call, args, row, item);
    from.must_wait |= is_shared && from.device != VP_CPU;
    vp_status status = is_shared ? caller_wait(&from, &item, 1, &err)
                                 : array_clone(result, args->device, &from, &copy, &err);
    if (status != VP_OK)
        status = api->fail(call, status, "%s", err.message);
    if (status == VP_OK)
        status = api->emit(call, port, row, copy ? copy : item, NULL);
    vp_item_release(copy);
    PyEval_RestoreThread(thread);
    return status;
}

// Returns VP_END at the end of a source.
static vp_status run_row(vp_call *call, const vp_args *args, int32_t row) {
    PyObject *results = call_function(call, args, row);
    vp_status status = VP_OK;
    if (!results) {
        status = api->fail(call, VP_ERR_PLUGIN, "Python could not call the function");
    } else if (results == Py_None) {
        status = VP_END;
    } else if (PyBytes_Check(results) && row == VP_NO_ROW) {
        status = api->fail(call, VP_ERR_INPUT, "%s", PyBytes_AsString(results));
    } else if (PyBytes_Check(results)) {
        api->reject(call, row, "%s", PyBytes_AsString(results));
    } else {
        for (int port = 0; status == VP_OK && port < PyTuple_Size(results); port++)
            status = emit_result(call, args, row, port, (array *)PyTuple_GetItem(results, port));
    }
    Py_XDECREF(results);
    PyErr_Clear();
    return status;
}

// ---- Taking the interpreter lock on a worker

// Making or deleting a thread state takes a lock of Python's that 3.11 does not mend in a forked
// child, which then hangs. So a fork waits for this one.
static pthread_mutex_t states_lock = PTHREAD_MUTEX_INITIALIZER;
static PyInterpreterState *interpreter;

static PyObject *before_fork(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    PyThreadState *thread = PyEval_SaveThread();
    pthread_mutex_lock(&states_lock);
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

static PyObject *after_fork(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    pthread_mutex_unlock(&states_lock);
    Py_RETURN_NONE;
}

static vp_status run_in_new_state(vp_call *call, const vp_args *args, int32_t row) {
    pthread_mutex_lock(&states_lock);
    PyThreadState *state = PyThreadState_New(interpreter);
    pthread_mutex_unlock(&states_lock);
    if (!state)
        return api->fail(call, VP_ERR_MEMORY, "out of memory");
    PyEval_RestoreThread(state);
    vp_status status = run_row(call, args, row);
    PyThreadState_Clear(state);
    PyEval_SaveThread();
    pthread_mutex_lock(&states_lock);
    PyThreadState_Delete(state);
    pthread_mutex_unlock(&states_lock);
    return status;
}

static vp_status run_with_lock(vp_call *call, const vp_args *args, int32_t row) {
    if (api->cancelled(args->op))
        return VP_ERR_CANCELLED;
    if (!gate_enter())
        return api->fail(call, VP_ERR_CANCELLED, "Python is exiting");
    if (PyGILState_GetThisThreadState()) { // an eager call, by way of vp.ops
        gate_leave();
        return api->fail(call, VP_ERR_USAGE, "call the Python function itself, not this operator");
    }
    on_worker = true;
    vp_status status = run_in_new_state(call, args, row);
    on_worker = false;
    gate_leave();
    return status;
}

static vp_status run_function(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++)
        VP_TRY(run_with_lock(call, args, row));
    return VP_OK;
}

// One item a call, as an iterator may wait a long time for its next.
static vp_status run_source(vp_call *call, const vp_args *args) {
    vp_status status = run_with_lock(call, args, VP_NO_ROW);
    if (status == VP_END)
        return VP_OK;
    return status == VP_OK ? VP_MORE : status;
}

// ---- Describing

typedef struct description {
    vp_plugin plugin;
    vp_operator only;
    const vp_operator *operators[2];
    vp_port ports[2][VP_MAX_PORTS]; // inputs, outputs
    const vp_port *port_lists[2][VP_MAX_PORTS + 1];
    char port_names[2][VP_MAX_PORTS][16];
    char name[64];
} description;

static const vp_attr *const *const attrs =
    VP_ATTRS(VP_ATTR(.name = "function", .type = VP_INT, .flags = VP_ATTR_REQUIRED,
                     .help = "Which function of this process to call."));

static const vp_port *const *describe_ports(description *made, int side, int count) {
    for (int i = 0; i < count && i < VP_MAX_PORTS; i++) {
        char *name = made->port_names[side][i];
        snprintf(name, sizeof made->port_names[side][i], "%s%d", side ? "out" : "in", i);
        // A function gets its inputs as writable arrays, so other branches must not share them.
        made->ports[side][i] = (vp_port){
            .size = sizeof(vp_port), .name = name, .access = side ? VP_WRITE : VP_READ_WRITE};
        made->port_lists[side][i] = &made->ports[side][i];
    }
    return made->port_lists[side];
}

static _Thread_local const vp_plugin *being_added;

static const vp_plugin *entry(const vp_api *table) {
    if (!api)
        api = table;
    return being_added;
}

static PyObject *add_function(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *name;
    int inputs, outputs, on_cuda, concurrent;
    vp_runtime *runtime = get_runtime();
    if (!runtime ||
        !PyArg_ParseTuple(args, "siipp", &name, &inputs, &outputs, &on_cuda, &concurrent))
        return NULL;
    description *made = calloc(1, sizeof *made);
    if (!made)
        return PyErr_NoMemory();
    snprintf(made->name, sizeof made->name, "%s", name);
    made->only = (vp_operator){
        .size = sizeof(vp_operator),
        .flags = (inputs ? 0 : VP_OP_EMITS_ANY) | (concurrent ? VP_OP_CONCURRENT : 0),
        .name = made->name,
        .help = "A Python function.",
        .inputs = describe_ports(made, 0, inputs),
        .outputs = describe_ports(made, 1, outputs),
        .attrs = attrs,
        .devices = VP_ON_CPU | (on_cuda ? VP_ON_CUDA : 0),
        .data = &made->only,
        .run = inputs ? run_function : run_source,
    };
    made->operators[0] = &made->only;
    made->plugin = (vp_plugin){.size = sizeof(vp_plugin),
                               .abi_major = VP_ABI_MAJOR,
                               .name = "python",
                               .version = vp_version(),
                               .help = made->only.help,
                               .operators = made->operators};
    being_added = &made->plugin;
    vp_error err;
    PyThreadState *thread = PyEval_SaveThread();
    if (come_back(thread, vp_plugin_add(runtime, entry, NULL, &err), &err) < 0) {
        free(made);
        return NULL;
    }
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"add_function", add_function, METH_VARARGS, NULL},
    {"before_fork", before_fork, METH_NOARGS, NULL},
    {"after_fork", after_fork, METH_NOARGS, NULL},
    {0},
};

int function_init(PyObject *module) {
    interpreter = PyInterpreterState_Get();
    return PyModule_AddFunctions(module, functions);
}
