// What the files of the extension share. Unless a comment says otherwise, a function needs the
// interpreter lock and fails by returning NULL or -1 with an exception set.
#ifndef VP_PYTHON_NATIVE_H
#define VP_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <vp_abi/dlpack.h>
#include <vp_abi/host.h>
#include <vp_abi/inspect.h>

// The headers of 3.12 leave out the reference, which 3.11 needs, and one wheel serves both.
#undef Py_RETURN_NONE
#define Py_RETURN_NONE return Py_NewRef(Py_None)

#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

// ---- module.c

// Names that are looked up often, interned.
extern struct names {
    PyObject *dlpack, *dlpack_device, *exchange_api, *is_conj, *is_neg, *out, *requires_grad;
} names;

// The parts of the Python layer that the extension calls, which `connect` sets.
extern struct layer {
    PyObject *picture_type, *bytes_type, *node_type, *make_node, *describe, *run_function;
    PyObject *current_stream, *guard_captures;
} layer;

PyTypeObject *add_type(PyObject *module, PyType_Spec *spec, PyTypeObject *base);
void free_object(PyObject *object);

// ---- errors.c. Those that raise return NULL.

// Stands for vp.ExchangeError, the BufferError with which DLPack refuses.
#define ERR_EXCHANGE (-100)

int errors_init(void);
void *raise_error(const vp_error *err);
void *raise_as(vp_status code, const char *format, ...);
// Raises a UsageError of `format`, whose one %S stands for the name of the object's type.
void *raise_wrong_type(const char *format, PyObject *object);

// ---- process.c: the runtime, the interpreter lock, exit and fork

// Work that needs the interpreter lock, and that falls due where it may not be held.
typedef struct chore {
    struct chore *next;
    void (*run)(struct chore *self);
} chore;

// Counts forks, so that a child can tell what it inherited.
extern unsigned generation;
// Whether this thread is one of vp's, running a Python function.
extern _Thread_local bool on_worker;

vp_runtime *get_runtime(void);
// Needs no lock. The chore runs on a host thread, at the end of a vp call; after exit it leaks.
void postpone(chore *work);
void run_chores(void);
// Takes back the lock that PyEval_SaveThread gave up for a vp call, and raises the call's error.
int come_back(PyThreadState *thread, vp_status status, const vp_error *err);
// Brackets foreign code that exit must not cut short. False once exit has begun. Needs no lock.
bool gate_enter(void);
void gate_leave(void);
// Whether exit has given up waiting for some thread inside the gate.
bool gate_is_stuck(void);
// Once exit has begun, ends a daemon thread without noise by raising SystemExit, and returns true.
bool dismiss_thread(void);
int process_init(PyObject *module);

// ---- values.c

// Values for one call, and the objects that they point into.
typedef struct values {
    int32_t count;
    vp_value storage[VP_MAX_ATTRS];
    const vp_value *list[VP_MAX_ATTRS];
    PyObject *keep;
} values;

// Reads a dict of attributes, leaving out None. Clear `attrs` afterwards, even on failure.
int values_read(values *attrs, PyObject *dict);
void values_clear(values *attrs);
int props_set(vp_item *item, PyObject *dict);
PyObject *props_get(const vp_item *item);
PyObject *value_to_python(const vp_value *value);
// On failure it drops the dict.
void dict_add_value(PyObject **dict, const vp_value *value);
PyObject *text_to_python(const char *text);
// The bytes of a str or a path.
PyObject *text_to_bytes(PyObject *text);
bool is_text(PyObject *object);
int device_from_python(PyObject *name, int32_t *device);
PyObject *device_to_python(int32_t device);

// ---- streams.c

// DLPack's number for the legacy default stream, which vp calls NULL.
#define LEGACY_STREAM ((void *)1)

// A framework, as the way to ask for its current stream.
typedef DLPackCurrentWorkStream stream_query;
int cupy_stream(DLDeviceType type, int32_t id, void **stream);
int torch_stream(DLDeviceType type, int32_t id, void **stream);
int default_stream(DLDeviceType type, int32_t id, void **stream);
// Also gives the default stream, for a framework whose later work may be on any.
int unknown_stream(DLDeviceType type, int32_t id, void **stream);
int current_stream(stream_query framework, int32_t device, vp_stream *stream);

// Call it before whatever can lead to a fence.
int guard_captures(void);

// Where a call runs, as its items decide.
typedef struct caller {
    int32_t device; // that of the first item on a GPU
    bool must_wait; // whether a framework may be working on another stream than `stream`
    vp_stream stream;
    stream_query framework; // whose stream that is, or NULL
} caller;

#define NO_CALLER ((caller){.device = VP_CPU, .stream = VP_NO_STREAM})

// Adds an item on a GPU, with its framework or NULL. False if the call is not on that `stream`.
bool caller_add(caller *from, int32_t device, stream_query framework, vp_stream stream);

// These three need no lock.
// Puts vp's later uses of the items on `device` behind the work now on `stream`.
vp_status follow_stream(vp_item *const *items, int64_t count, int32_t device, vp_stream stream,
                        vp_error *err);
// Prepares for work on the items that cannot be on the caller's stream.
vp_status caller_leave_stream(caller *from, vp_item *const *items, int64_t count, vp_error *err);
// After the work: waits for it, unless the stream orders the owners' later work behind it.
vp_status caller_wait(const caller *from, vp_item *const *items, int64_t count, vp_error *err);

// ---- import.c

// Gives a new reference to an item of any object that can be one, without a copy where possible.
// It is added to `from`.
vp_item *import_item(PyObject *object, caller *from);
// The same for one object, or for each of a list, tuple or Batch. Gives a Batch.
PyObject *import_rows(PyObject *object, caller *from);
bool is_rows(PyObject *object);
vp_item *import_managed(DLManagedTensorVersioned *tensor, vp_stream stream);

// ---- buffer.c

vp_item *import_buffer(PyObject *object, uint32_t kind, uint32_t flags);
int export_buffer(PyObject *self, Py_buffer *buffer, int flags);
void export_buffer_release(PyObject *self, Py_buffer *buffer);

// ---- export.c. `self` is a Tensor or a Batch.

DLManagedTensorVersioned *export_managed(PyObject *self, vp_stream stream);
PyObject *export_dlpack(PyObject *self, PyObject *args, PyObject *kwargs);
PyObject *export_dlpack_device(PyObject *self, PyObject *unused);
int add_exchange_api(PyTypeObject *type);

// ---- array.c: the base of Tensor and Batch

typedef struct array {
    PyObject ob_base;
    vp_item *const *items;
    int32_t count;
    unsigned generation;
    bool stacked; // whether the items form a leading axis, as in a Batch
    // Whose current stream calls run on, for data that came from a framework; or NULL.
    stream_query framework;
    bool is_exported;      // a consumer may be using the data, on any stream
    vp_stream exported_on; // the stream of the latest
} array;

extern PyTypeObject *array_type;
// Gives the data as one dense, writable tensor. Needs no lock.
vp_status array_as_tensor(const array *self, vp_stream stream, vp_item **out, vp_error *err);
// Copies each item to `device`. Their owner may overwrite them afterwards. Needs no lock.
vp_status array_clone(const array *self, int32_t device, caller *from, vp_item **copies,
                      vp_error *err);
// Returns `view`, which may be NULL, having told it who else uses the data of `whole`.
PyObject *array_inherit(PyObject *view, const array *whole);
// Refuses what a forked child has inherited.
int array_check(const array *self);
// Checks the items and adds them to `from`. Every use of the data starts here.
int array_caller(const array *self, caller *from);
int array_init(PyObject *module);

// ---- tensor.c

extern PyTypeObject *tensor_type;
// Takes over the reference to `item`, even on failure.
PyObject *tensor_new(vp_item *item, stream_query framework);
int tensor_init(PyObject *module);

// ---- batch.c

extern PyTypeObject *batch_type;
// A Batch of `count` items, all NULL, for the caller to fill through `*items`. It releases them.
PyObject *batch_new(Py_ssize_t count, vp_item ***items);
// A tuple with a Batch for each output. Takes over `pulled`, even on failure.
PyObject *batches_of(vp_batch *pulled, int32_t outputs);
int batch_init(PyObject *module);

// ---- The rest

int operator_init(PyObject *module);
int count_ports(const vp_port *const *ports);
PyObject *schema_to_python(const vp_operator *schema);
int schema_init(PyObject *module);
// A converter for PyArg_ParseTuple.
int graph_from_python(PyObject *capsule, vp_graph **graph);
// Another, for the tuple (device, threads, batch size, prefetch, skip failed, stats, progress
// file).
int config_from_python(PyObject *settings, vp_pipeline_config *config);
int graph_init(PyObject *module);
int pipeline_init(PyObject *module);
int function_init(PyObject *module);

#endif
