// The one runtime of the process, and its rules for the interpreter lock, exit and fork.
//
// No callback from the runtime takes the interpreter lock, except to run a Python function. A
// release callback only postpones its work until the vp call has returned and the lock is back.
#include "native.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define EXIT_WAIT_MS 2000

unsigned generation;
_Thread_local bool on_worker;

static vp_runtime *runtime;
static vp_runtime_config config = {.size = sizeof config};
// What load_plugin and add_plugin_path were given, for the runtime of a forked child.
static PyObject *loaded_files, *added_folders;

static _Atomic(chore *) chores;
static atomic_int inside_gate;
static atomic_bool exiting;
static bool stuck;
static pthread_t exiting_thread;

// ---- The runtime

vp_runtime *get_runtime(void) {
    if (runtime)
        return runtime;
    vp_error err;
    if (vp_runtime_create(&config, &runtime, &err) != VP_OK)
        return raise_error(&err);
    // The search path takes a file that was rebuilt since, with the code that the parent has. One
    // that has gone matters only to who names its operators, and is told so.
    for (Py_ssize_t i = 0; i < PyList_Size(loaded_files); i++) {
        const char *file = PyBytes_AsString(PyList_GetItem(loaded_files, i));
        if (vp_plugin_load(runtime, file, NULL, NULL) != VP_OK)
            vp_plugin_path_add(runtime, file, NULL);
    }
    for (Py_ssize_t i = 0; i < PyList_Size(added_folders); i++)
        vp_plugin_path_add(runtime, PyBytes_AsString(PyList_GetItem(added_folders, i)), NULL);
    return runtime;
}

static void after_fork_in_child(void) {
    runtime = NULL;
    generation++;
    on_worker = false;
    atomic_store(&inside_gate, 0);
}

// ---- Exit. Python kills a thread that takes the lock once it is finalising, which aborts the
// process if the thread is in C++. So the exit hook closes a gate, and waits for those inside.

static bool is_shut_out(void) {
    return atomic_load(&exiting) && !pthread_equal(pthread_self(), exiting_thread);
}

bool gate_enter(void) {
    atomic_fetch_add(&inside_gate, 1);
    if (!is_shut_out())
        return true;
    gate_leave();
    return false;
}

void gate_leave(void) { atomic_fetch_sub(&inside_gate, 1); }

bool gate_is_stuck(void) { return stuck; }

bool dismiss_thread(void) {
    if (!is_shut_out())
        return false;
    PyErr_SetNone(PyExc_SystemExit);
    return true;
}

static PyObject *at_exit(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    run_chores();
    exiting_thread = pthread_self();
    atomic_store(&exiting, true);
    for (int waited = 0; atomic_load(&inside_gate) > 0 && !stuck; waited++) {
        PyThreadState *thread = PyEval_SaveThread();
        usleep(1000);
        PyEval_RestoreThread(thread);
        stuck = waited == EXIT_WAIT_MS;
    }
    Py_RETURN_NONE;
}

// ---- Chores

void postpone(chore *work) {
    work->next = atomic_load_explicit(&chores, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&chores, &work->next, work)) {
    }
}

void run_chores(void) {
    if (!atomic_load_explicit(&chores, memory_order_relaxed) || on_worker || atomic_load(&exiting))
        return;
    // With the lock held and exit not begun, the gate is open.
    gate_enter();
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    // One chore may release an item, and so make another.
    for (chore *work; (work = atomic_exchange(&chores, NULL));) {
        while (work) {
            chore *next = work->next;
            work->run(work);
            work = next;
        }
    }
    PyErr_Restore(type, value, traceback);
    gate_leave();
}

int come_back(PyThreadState *thread, vp_status status, const vp_error *err) {
    PyEval_RestoreThread(thread);
    run_chores();
    if (status >= VP_OK)
        return 0;
    if (!dismiss_thread())
        raise_error(err);
    return -1;
}

// ---- Functions of the module

static PyObject *configure(PyObject *Py_UNUSED(module), PyObject *args) {
    long long host_cap, device_cap;
    if (!PyArg_ParseTuple(args, "LL", &host_cap, &device_cap))
        return NULL;
    if (runtime)
        return raise_as(VP_ERR_USAGE, "vp is in use already; call vp.configure before all else");
    config.host_cap = host_cap;
    config.device_cap = device_cap;
    if (get_runtime())
        Py_RETURN_NONE;
    config = (vp_runtime_config){.size = sizeof config};
    return NULL;
}

static PyObject *load_plugin(PyObject *Py_UNUSED(module), PyObject *path) {
    char *file;
    if (!get_runtime() || PyBytes_AsStringAndSize(path, &file, NULL) < 0)
        return NULL;
    const vp_plugin *plugin;
    vp_error err;
    PyThreadState *thread = PyEval_SaveThread();
    if (come_back(thread, vp_plugin_load(runtime, file, &plugin, &err), &err) < 0)
        return NULL;
    if (!PySequence_Contains(loaded_files, path) && PyList_Append(loaded_files, path) < 0)
        return NULL;
    return PyUnicode_FromString(plugin->name);
}

static PyObject *add_plugin_path(PyObject *Py_UNUSED(module), PyObject *path) {
    char *folder;
    if (!get_runtime() || PyBytes_AsStringAndSize(path, &folder, NULL) < 0)
        return NULL;
    vp_error err;
    if (vp_plugin_path_add(runtime, folder, &err) != VP_OK)
        return raise_error(&err);
    if (PyList_Append(added_folders, path) < 0)
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *library_file(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    Dl_info library;
    dladdr(vp_version(), &library);
    return PyUnicode_DecodeFSDefault(library.dli_fname);
}

static PyObject *memory(PyObject *Py_UNUSED(module), PyObject *name) {
    int32_t device;
    if (!get_runtime() || device_from_python(name, &device) < 0)
        return NULL;
    vp_memory_stats stats = {.size = sizeof stats};
    vp_memory_get_stats(runtime, device, &stats, NULL);
    return Py_BuildValue("{sLsLsLsLsLsLsL}", "cap", stats.cap, "in_use", stats.in_use, "idle",
                         stats.idle, "quarantined", stats.quarantined, "peak", stats.peak, "items",
                         stats.items, "fences", stats.fences);
}

static PyObject *collect(PyObject *Py_UNUSED(module), PyObject *trim) {
    if (!get_runtime())
        return NULL;
    // A foreign deleter may let go of one of our exports, which leaves more to collect.
    for (bool again = true; again;) {
        PyThreadState *thread = PyEval_SaveThread();
        vp_memory_collect(runtime, VP_COLLECT_WAIT | (trim == Py_True ? VP_COLLECT_TRIM : 0));
        again = atomic_load(&chores) && !on_worker && !atomic_load(&exiting);
        come_back(thread, VP_OK, NULL);
    }
    Py_RETURN_NONE;
}

static PyObject *hold_fences(PyObject *Py_UNUSED(module), PyObject *hold) {
    vp_memory_hold_fences(hold == Py_True);
    Py_RETURN_NONE;
}

// Starts a trace into a file, or with None stops it.
static PyObject *trace(PyObject *Py_UNUSED(module), PyObject *path) {
    const char *file = NULL;
    if (path != Py_None && !PyArg_Parse(path, "y", &file))
        return NULL;
    vp_error err;
    PyThreadState *thread = PyEval_SaveThread();
    vp_status status = file ? vp_trace_start(file, &err) : vp_trace_stop(&err);
    return come_back(thread, status, &err) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *describe_device(PyObject *Py_UNUSED(module), PyObject *name) {
    int32_t device;
    if (device_from_python(name, &device) < 0)
        return NULL;
    vp_device_info info = {.size = sizeof info};
    vp_error err;
    PyThreadState *thread = PyEval_SaveThread();
    if (come_back(thread, vp_device_describe(device, &info, &err), &err) < 0)
        return NULL;
    return Py_BuildValue("{sssLsisi}", "name", info.name, "memory", info.memory, "capability",
                         info.capability, "driver_version", info.driver_version);
}

static PyMethodDef functions[] = {
    {"at_exit", at_exit, METH_NOARGS, NULL},
    {"configure", configure, METH_VARARGS, NULL},
    {"load_plugin", load_plugin, METH_O, NULL},
    {"add_plugin_path", add_plugin_path, METH_O, NULL},
    {"library_file", library_file, METH_NOARGS, NULL},
    {"memory", memory, METH_O, NULL},
    {"collect", collect, METH_O, NULL},
    {"hold_fences", hold_fences, METH_O, NULL},
    {"trace", trace, METH_O, NULL},
    {"describe_device", describe_device, METH_O, NULL},
    {0},
};

int process_init(PyObject *module) {
    loaded_files = PyList_New(0);
    added_folders = PyList_New(0);
    if (!loaded_files || !added_folders)
        return -1;
    if (pthread_atfork(NULL, NULL, after_fork_in_child) != 0) {
        PyErr_NoMemory();
        return -1;
    }
    return PyModule_AddFunctions(module, functions);
}
