// Builds a vp_graph, which Python holds as a capsule. Only the thread that made one uses it.
#include "native.h"

#define GRAPH "vp.graph"

static void destroy(PyObject *capsule) { vp_graph_destroy(PyCapsule_GetPointer(capsule, GRAPH)); }

int graph_from_python(PyObject *capsule, vp_graph **graph) {
    *graph = PyCapsule_GetPointer(capsule, GRAPH);
    return *graph != NULL;
}

int config_from_python(PyObject *settings, vp_pipeline_config *config) {
    int skip_failed, stats;
    PyObject *progress;
    *config = (vp_pipeline_config){.size = sizeof *config};
    if (!PyArg_ParseTuple(settings, "siiippO", &config->device, &config->threads,
                          &config->batch_size, &config->prefetch, &skip_failed, &stats, &progress))
        return 0;
    config->flags = (skip_failed ? VP_PIPELINE_SKIP_FAILED : 0) | (stats ? VP_PIPELINE_STATS : 0);
    return progress == Py_None || PyArg_Parse(progress, "y", &config->progress_file);
}

// An empty graph, or the one that the bytes of a saved one describe.
static PyObject *graph_new(PyObject *Py_UNUSED(module), PyObject *saved) {
    char *json = NULL;
    Py_ssize_t bytes = 0;
    vp_runtime *runtime = get_runtime();
    if (!runtime || (saved != Py_None && PyBytes_AsStringAndSize(saved, &json, &bytes) < 0))
        return NULL;
    vp_graph *graph;
    vp_error err;
    PyThreadState *thread = PyEval_SaveThread();
    vp_status status = json ? vp_graph_load(runtime, json, bytes, &graph, &err)
                            : vp_graph_create(runtime, &graph, &err);
    if (come_back(thread, status, &err) < 0)
        return NULL;
    PyObject *capsule = PyCapsule_New(graph, GRAPH, destroy);
    if (!capsule)
        vp_graph_destroy(graph);
    return capsule;
}

static PyObject *graph_save(PyObject *Py_UNUSED(module), PyObject *capsule) {
    vp_graph *graph;
    const char *json;
    vp_error err;
    if (!graph_from_python(capsule, &graph))
        return NULL;
    return vp_graph_save(graph, &json, &err) == VP_OK ? PyBytes_FromString(json)
                                                      : raise_error(&err);
}

// Ends a wait for a pipe's reader if a signal's handler raises.
static int32_t check_signals(void *thread) {
    PyEval_RestoreThread(thread);
    int status = PyErr_CheckSignals();
    PyEval_SaveThread();
    return status;
}

static PyObject *write_file(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *path, *data;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(args, "yy#", &path, &data, &bytes))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    vp_file_config config = {.size = sizeof config, .interrupted = check_signals, .user = thread};
    vp_file *file = NULL;
    vp_error err;
    vp_status status = vp_file_create(path, &config, &file, &err);
    if (status == VP_OK)
        status = vp_file_write(file, data, bytes, &err);
    if (status == VP_OK)
        status = vp_file_commit(file, &err);
    vp_file_close(file);
    // When it is cancelled, the handler's exception is set.
    come_back(thread, status == VP_ERR_CANCELLED ? VP_OK : status, &err);
    return status == VP_OK ? Py_NewRef(Py_None) : NULL;
}

static PyObject *graph_plan(PyObject *Py_UNUSED(module), PyObject *args) {
    vp_graph *graph;
    vp_pipeline_config config;
    int graphviz;
    if (!PyArg_ParseTuple(args, "O&O&p", graph_from_python, &graph, config_from_python, &config,
                          &graphviz))
        return NULL;
    const char *text;
    vp_error err;
    PyThreadState *thread = PyEval_SaveThread();
    vp_status status =
        vp_graph_plan(graph, &config, graphviz ? VP_PLAN_GRAPHVIZ : VP_PLAN_TEXT, &text, &err);
    return come_back(thread, status, &err) < 0 ? NULL : text_to_python(text);
}

static PyObject *graph_input(PyObject *Py_UNUSED(module), PyObject *args) {
    vp_graph *graph;
    const char *name;
    if (!PyArg_ParseTuple(args, "O&s", graph_from_python, &graph, &name))
        return NULL;
    vp_link link;
    vp_error err;
    if (vp_graph_input(graph, name, &link, &err) != VP_OK)
        return raise_error(&err);
    return PyLong_FromLong(link);
}

static PyObject *graph_add(PyObject *Py_UNUSED(module), PyObject *args) {
    vp_graph *graph;
    const char *name;
    PyObject *dict, *tuple;
    if (!PyArg_ParseTuple(args, "O&sO!O!", graph_from_python, &graph, &name, &PyDict_Type, &dict,
                          &PyTuple_Type, &tuple))
        return NULL;
    vp_link inputs[VP_MAX_PORTS], link = VP_NO_LINK;
    int32_t count = 0;
    for (; count < PyTuple_Size(tuple) && count < VP_MAX_PORTS; count++)
        if (!PyArg_Parse(PyTuple_GetItem(tuple, count), "i", &inputs[count]))
            return NULL;
    values attrs;
    int result = values_read(&attrs, dict);
    if (result == 0) {
        vp_error err;
        PyThreadState *thread = PyEval_SaveThread();
        vp_status status =
            vp_graph_add(graph, name, attrs.list, attrs.count, inputs, count, &link, &err);
        result = come_back(thread, status, &err);
    }
    values_clear(&attrs);
    return result < 0 ? NULL : PyLong_FromLong(link);
}

static PyObject *graph_output(PyObject *Py_UNUSED(module), PyObject *args) {
    vp_graph *graph;
    const char *name;
    vp_link link;
    if (!PyArg_ParseTuple(args, "O&si", graph_from_python, &graph, &name, &link))
        return NULL;
    vp_error err;
    if (vp_graph_output(graph, name, link, &err) != VP_OK)
        return raise_error(&err);
    Py_RETURN_NONE;
}

// Attributes as the runtime would get them: a copy, of built-in types.
static PyObject *plain_attrs(PyObject *Py_UNUSED(module), PyObject *dict) {
    if (!PyDict_Check(dict))
        return raise_wrong_type("attributes must be a dict, not %S", dict);
    values attrs;
    PyObject *plain = values_read(&attrs, dict) == 0 ? PyDict_New() : NULL;
    for (int32_t i = 0; plain && i < attrs.count; i++)
        dict_add_value(&plain, attrs.list[i]);
    values_clear(&attrs);
    return plain;
}

static PyMethodDef functions[] = {
    {"graph_new", graph_new, METH_O, NULL},
    {"graph_save", graph_save, METH_O, NULL},
    {"write_file", write_file, METH_VARARGS, NULL},
    {"graph_plan", graph_plan, METH_VARARGS, NULL},
    {"graph_input", graph_input, METH_VARARGS, NULL},
    {"graph_add", graph_add, METH_VARARGS, NULL},
    {"graph_output", graph_output, METH_VARARGS, NULL},
    {"plain_attrs", plain_attrs, METH_O, NULL},
    {0},
};

int graph_init(PyObject *module) { return PyModule_AddFunctions(module, functions); }
