// A running vp_pipeline. vp/_pipeline.py gives it its public face.
#include "native.h"

#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

typedef struct pipeline {
    PyObject ob_base;
    vp_pipeline *handle; // NULL once closed
    unsigned generation;
    int32_t device;
    int32_t outputs;
    bool closing;
    atomic_bool has_failed; // and the user has been told
    // Threads inside the runtime. Each counts itself out before it asks for the interpreter lock,
    // which a daemon thread may never get.
    atomic_int users;
} pipeline;

// ---- Waiting. The runtime ends a wait every 50 ms, so signal handlers and chores run outside it,
// where they are free to use or close the pipeline.

static _Thread_local bool was_interrupted;

static int32_t interrupt_wait(void *Py_UNUSED(user)) {
    was_interrupted = true;
    return 1;
}

static int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int check_open(pipeline *self) {
    if (!self->closing)
        return 0;
    if (!dismiss_thread())
        raise_as(VP_ERR_CANCELLED, "the pipeline is closed");
    return -1;
}

typedef vp_status attempt_fn(vp_pipeline *handle, void *job, int64_t timeout_ms, vp_error *err);

// Makes a call without the interpreter lock, again and again while it is only interrupted.
static int persist(pipeline *self, attempt_fn *attempt, void *job, int64_t timeout_ms) {
    int64_t deadline = timeout_ms == VP_FOREVER ? 0 : now_ms() + timeout_ms;
    while (check_open(self) == 0) {
        vp_pipeline *handle = self->handle;
        vp_error err;
        was_interrupted = false;
        atomic_fetch_add(&self->users, 1);
        PyThreadState *thread = PyEval_SaveThread();
        vp_status status = attempt(handle, job, timeout_ms, &err);
        atomic_fetch_sub(&self->users, 1);
        if (status != VP_ERR_CANCELLED || !was_interrupted)
            return come_back(thread, status, &err);
        come_back(thread, VP_OK, NULL);
        if (PyErr_CheckSignals() < 0)
            break;
        if (timeout_ms != VP_FOREVER)
            timeout_ms = Py_MAX(deadline - now_ms(), 0);
    }
    return -1;
}

// ---- Pull, feed and end

typedef struct pull_job {
    pipeline *self;
    vp_batch *batch;
} pull_job;

static vp_status noting_failure(pipeline *self, vp_status status) {
    bool is_wait = status == VP_ERR_TIMEOUT || status == VP_ERR_STALLED || was_interrupted;
    if (status < VP_OK && !is_wait)
        self->has_failed = true;
    return status;
}

static vp_status attempt_pull(vp_pipeline *handle, void *job, int64_t timeout_ms, vp_error *err) {
    pull_job *pull = job;
    return noting_failure(pull->self,
                          vp_pipeline_pull(handle, timeout_ms, VP_NO_STREAM, &pull->batch, err));
}

static PyObject *pipeline_pull(pipeline *self, PyObject *timeout) {
    long long timeout_ms = PyLong_AsLongLong(timeout);
    pull_job job = {self};
    if (PyErr_Occurred() || (self->device != VP_CPU && guard_captures() < 0) ||
        persist(self, attempt_pull, &job, timeout_ms) < 0)
        return NULL;
    return job.batch ? batches_of(job.batch, self->outputs) : Py_NewRef(Py_None);
}

typedef struct feed_job {
    const char *name;
    array *rows;
    int borrow;
    caller from;
} feed_job;

static vp_status attempt_feed(vp_pipeline *handle, void *job, int64_t timeout_ms, vp_error *err) {
    feed_job *feed = job;
    vp_item *const *items = feed->rows->items;
    int32_t count = feed->rows->count;
    // Without a stream, a feed that copies waits for the copy.
    if (feed->borrow || feed->from.must_wait)
        VP_TRY(caller_leave_stream(&feed->from, items, count, err));
    return vp_pipeline_feed(handle, feed->name, items, count, feed->borrow ? VP_FEED_BORROW : 0,
                            timeout_ms, feed->from.stream, err);
}

// A Batch of the same data as `rows`, with the properties of a list of dicts added.
static PyObject *rows_with_props(const array *rows, PyObject *props) {
    if (PyList_Size(props) != rows->count)
        return raise_as(VP_ERR_USAGE, "expected properties for %d items, not for %zd", rows->count,
                        PyList_Size(props));
    vp_item **items;
    PyObject *batch = batch_new(rows->count, &items);
    for (int32_t row = 0; batch && row < rows->count; row++) {
        vp_error err;
        if (vp_item_slice(rows->items[row], NULL, &items[row], &err) != VP_OK)
            raise_error(&err);
        if (!items[row] || props_set(items[row], PyList_GetItem(props, row)) < 0)
            Py_CLEAR(batch);
    }
    return batch;
}

static PyObject *pipeline_feed(pipeline *self, PyObject *args) {
    feed_job job = {.from = NO_CALLER};
    PyObject *items, *props;
    long long timeout_ms;
    if (!PyArg_ParseTuple(args, "sOOpL", &job.name, &items, &props, &job.borrow, &timeout_ms))
        return NULL;
    PyObject *rows = import_rows(items, &job.from);
    if (rows && PyList_Check(props)) {
        PyObject *bare = rows;
        rows = rows_with_props((array *)bare, props);
        Py_DECREF(bare);
    }
    job.rows = (array *)rows;
    int status = rows ? persist(self, attempt_feed, &job, timeout_ms) : -1;
    Py_XDECREF(rows);
    return status < 0 ? NULL : Py_NewRef(Py_None);
}

static vp_status attempt_end(vp_pipeline *handle, void *name, int64_t Py_UNUSED(timeout_ms),
                             vp_error *err) {
    return vp_pipeline_end(handle, name, err);
}

static PyObject *pipeline_end(pipeline *self, PyObject *name) {
    char *text;
    if (!PyArg_Parse(name, "z", &text) || persist(self, attempt_end, text, VP_FOREVER) < 0)
        return NULL;
    Py_RETURN_NONE;
}

static vp_status attempt_finish(vp_pipeline *handle, void *self, int64_t timeout_ms,
                                vp_error *err) {
    return noting_failure(self, vp_pipeline_finish(handle, timeout_ms, VP_NO_STREAM, err));
}

static PyObject *pipeline_finish(pipeline *self, PyObject *timeout) {
    long long timeout_ms = PyLong_AsLongLong(timeout);
    if (PyErr_Occurred() || persist(self, attempt_finish, self, timeout_ms) < 0)
        return NULL;
    Py_RETURN_NONE;
}

// ---- Reports. Each gives None once the pipeline is closed.

static bool is_live(pipeline *self) { return self->handle && self->generation == generation; }

static PyObject *pipeline_next_failure(pipeline *self, PyObject *Py_UNUSED(unused)) {
    vp_item *report = is_live(self) ? vp_pipeline_next_failure(self->handle) : NULL;
    if (!report)
        Py_RETURN_NONE;
    PyObject *props = props_get(report);
    vp_item_release(report);
    return props;
}

static PyObject *pipeline_stats(pipeline *self, PyObject *Py_UNUSED(unused)) {
    if (!is_live(self))
        Py_RETURN_NONE;
    vp_pipeline_stats stats = {.size = sizeof stats};
    vp_pipeline_get_stats(self->handle, &stats, NULL);
    return Py_BuildValue("{sNsNsLsLsd}", "device", device_to_python(stats.device), "reason",
                         text_to_python(stats.reason), "rows", stats.rows, "failures",
                         stats.failures, "progress", stats.progress);
}

static bool is_uncommitted(pipeline *self) {
    vp_pipeline_stats stats = {.size = sizeof stats};
    return is_live(self) && !self->has_failed &&
           vp_pipeline_get_stats(self->handle, &stats, NULL) == VP_OK && stats.is_uncommitted;
}

static PyObject *pipeline_is_uncommitted(pipeline *self, PyObject *Py_UNUSED(unused)) {
    return PyBool_FromLong(is_uncommitted(self));
}

typedef struct figures_job {
    int32_t index;
    bool exists;
    vp_operator_stats stats;
    char name[160]; // a copy, since another thread may close the pipeline
} figures_job;

static vp_status attempt_figures(vp_pipeline *handle, void *job, int64_t Py_UNUSED(timeout_ms),
                                 vp_error *Py_UNUSED(err)) {
    figures_job *figures = job;
    figures->exists =
        vp_pipeline_get_operator_stats(handle, figures->index, &figures->stats, NULL) == VP_OK;
    if (figures->exists)
        snprintf(figures->name, sizeof figures->name, "%s", figures->stats.name);
    return VP_OK;
}

// Also None past the last operator.
static PyObject *pipeline_operator(pipeline *self, PyObject *index) {
    figures_job job = {.stats.size = sizeof job.stats};
    if (!PyArg_Parse(index, "i", &job.index) ||
        (is_live(self) && persist(self, attempt_figures, &job, VP_FOREVER) < 0))
        return NULL;
    if (!job.exists)
        Py_RETURN_NONE;
    const vp_operator_stats *stats = &job.stats;
    return Py_BuildValue("{sssNsLsLsLsLsdsdsdsN}", "name", job.name, "device",
                         device_to_python(stats->device), "calls", stats->calls, "items",
                         stats->items, "bytes", stats->bytes, "peak_backlog", stats->peak_backlog,
                         "host_seconds", stats->host_seconds, "device_seconds",
                         stats->device_seconds, "awaited_seconds", stats->awaited_seconds,
                         "bottleneck", PyBool_FromLong(stats->is_bottleneck));
}

static PyObject *pipeline_output_name(pipeline *self, PyObject *index) {
    int output;
    if (!PyArg_Parse(index, "i", &output))
        return NULL;
    const char *name = is_live(self) ? vp_pipeline_output_name(self->handle, output) : NULL;
    return name ? text_to_python(name) : Py_NewRef(Py_None);
}

// ---- Life

static PyObject *pipeline_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(kwargs)) {
    vp_pipeline_config config;
    vp_graph *graph;
    if (!PyArg_ParseTuple(args, "O&O&", graph_from_python, &graph, config_from_python, &config))
        return NULL;
    config.interrupted = interrupt_wait;
    pipeline *self = (pipeline *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->generation = generation;
    vp_error err;
    PyThreadState *thread = PyEval_SaveThread();
    if (come_back(thread, vp_pipeline_create(graph, &config, &self->handle, &err), &err) < 0) {
        Py_DECREF((PyObject *)self);
        return NULL;
    }
    vp_pipeline_stats stats = {.size = sizeof stats};
    vp_pipeline_get_stats(self->handle, &stats, NULL);
    self->device = stats.device;
    while (vp_pipeline_output_name(self->handle, self->outputs))
        self->outputs++;
    return (PyObject *)self;
}

static void destroy(vp_pipeline *handle) {
    PyThreadState *thread = PyEval_SaveThread();
    vp_pipeline_destroy(handle);
    come_back(thread, VP_OK, NULL);
}

typedef struct late_destroy {
    chore work;
    vp_pipeline *handle;
} late_destroy;

static void destroy_late(chore *work) {
    destroy(((late_destroy *)work)->handle);
    PyMem_Free(work);
}

static void close_pipeline(pipeline *self) {
    self->closing = true;
    if (!is_live(self))
        return;
    vp_pipeline *handle = self->handle;
    self->handle = NULL;
    vp_pipeline_cancel(handle);
    while (atomic_load(&self->users) > 0) {
        PyThreadState *thread = PyEval_SaveThread();
        usleep(100);
        PyEval_RestoreThread(thread);
    }
    if (on_worker) {
        // This may be one of the pipeline's own threads, which cannot wait for itself.
        late_destroy *late = PyMem_Malloc(sizeof *late);
        if (late) {
            *late = (late_destroy){.work.run = destroy_late, .handle = handle};
            postpone(&late->work);
        }
    } else if (!gate_is_stuck()) {
        destroy(handle);
    }
}

static PyObject *pipeline_close(pipeline *self, PyObject *Py_UNUSED(unused)) {
    close_pipeline(self);
    Py_RETURN_NONE;
}

static PyObject *pipeline_cancel(pipeline *self, PyObject *Py_UNUSED(unused)) {
    if (is_live(self))
        vp_pipeline_cancel(self->handle);
    Py_RETURN_NONE;
}

static void warn_of_lost_files(void) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    if (PyErr_WarnEx(PyExc_RuntimeWarning,
                     "a vp.Pipeline was dropped before its files were complete, so they are "
                     "discarded; use a with block, or call finish() or cancel()",
                     1) < 0)
        PyErr_WriteUnraisable(NULL);
    PyErr_Restore(type, value, traceback);
}

static void pipeline_dealloc(pipeline *self) {
    // An exception may be what dropped it, so its files cannot be taken to be complete.
    if (is_uncommitted(self))
        warn_of_lost_files();
    close_pipeline(self);
    free_object((PyObject *)self);
}

static PyMethodDef methods[] = {
    {"pull", METHOD(pipeline_pull), METH_O, NULL},
    {"feed", METHOD(pipeline_feed), METH_VARARGS, NULL},
    {"end", METHOD(pipeline_end), METH_O, NULL},
    {"finish", METHOD(pipeline_finish), METH_O, NULL},
    {"is_uncommitted", METHOD(pipeline_is_uncommitted), METH_NOARGS, NULL},
    {"next_failure", METHOD(pipeline_next_failure), METH_NOARGS, NULL},
    {"stats", METHOD(pipeline_stats), METH_NOARGS, NULL},
    {"operator", METHOD(pipeline_operator), METH_O, NULL},
    {"output_name", METHOD(pipeline_output_name), METH_O, NULL},
    {"cancel", METHOD(pipeline_cancel), METH_NOARGS, NULL},
    {"close", METHOD(pipeline_close), METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, pipeline_new},
    {Py_tp_dealloc, pipeline_dealloc},
    {Py_tp_methods, methods},
    {0},
};

int pipeline_init(PyObject *module) {
    PyType_Spec spec = {"vp._native.Run", sizeof(pipeline), 0, 0, slots};
    return add_type(module, &spec, NULL) ? 0 : -1;
}
