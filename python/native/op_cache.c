// Keeps the operators that eager calls have set up, by attributes and device.
#include "operator.h"

#include <sys/stat.h>

// ---- Files. An operator may have read one that an attribute names, such as a model.

// A number that changes when the file does, or when its name comes to mean another.
static uint64_t mark_of_file(const char *path) {
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return 0;
    const uint64_t facts[] = {file.st_dev, file.st_ino, (uint64_t)file.st_size,
                              (uint64_t)file.st_ctim.tv_sec, (uint64_t)file.st_ctim.tv_nsec};
    uint64_t mark = 0;
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
        mark = mark * 0x9E3779B97F4A7C15U + facts[i];
    return mark;
}

static uint64_t mark_of_files(PyObject *files) {
    uint64_t mark = 0;
    for (Py_ssize_t i = 0; i < PyList_Size(files); i++)
        mark += mark_of_file(PyBytes_AsString(PyList_GetItem(files, i)));
    return mark;
}

static int note_if_file(cached_op *entry, const char *text) {
    uint64_t mark = mark_of_file(text);
    if (!mark)
        return 0;
    entry->files_mark += mark;
    entry->files = entry->files ? entry->files : PyList_New(0);
    PyObject *path = entry->files ? PyBytes_FromString(text) : NULL;
    int status = path ? PyList_Append(entry->files, path) : -1;
    Py_XDECREF(path);
    return status;
}

static int note_files(cached_op *entry, const vp_value *value) {
    if (value->type == VP_STRING)
        return note_if_file(entry, value->s);
    const char *const *texts = (const char *const *)value->list;
    for (int64_t i = 0; value->type == (VP_STRING | VP_LIST) && i < value->count; i++)
        if (note_if_file(entry, texts[i]) < 0)
            return -1;
    return 0;
}

// ---- The cache

static bool is_list(PyObject *value) {
    return PyList_CheckExact(value) || PyTuple_CheckExact(value);
}

// Stricter than ==, by which 1, 1.0 and True are one, and so are 0.0 and -0.0. It runs no Python
// code, so no other thread can change the cache meanwhile.
static bool is_same(PyObject *cached, PyObject *given) {
    if (cached == given)
        return true;
    if (PyTuple_CheckExact(cached) && is_list(given)) {
        PyObject *(*member)(PyObject *, Py_ssize_t) =
            PyList_CheckExact(given) ? PyList_GetItem : PyTuple_GetItem;
        bool same = Py_SIZE(cached) == Py_SIZE(given);
        for (Py_ssize_t i = 0; same && i < Py_SIZE(cached); i++)
            same = is_same(PyTuple_GetItem(cached, i), member(given, i));
        return same;
    }
    if (Py_TYPE(cached) != Py_TYPE(given))
        return false;
    if (PyFloat_CheckExact(given)) {
        double a = PyFloat_AsDouble(cached), b = PyFloat_AsDouble(given);
        return a == b && !signbit(a) == !signbit(b);
    }
    return PyObject_RichCompareBool(cached, given, Py_EQ) == 1;
}

static bool matches(const cached_op *entry, const given_attrs *attrs, int32_t device) {
    if (entry->device != device || entry->key.count != attrs->count ||
        entry->generation != generation)
        return false;
    for (int i = 0; i < attrs->count; i++)
        if (!is_same(entry->key.names[i], attrs->names[i]) ||
            !is_same(entry->key.values[i], attrs->values[i]))
            return false;
    return !entry->files || mark_of_files(entry->files) == entry->files_mark;
}

static cached_op *find(operator_object *self, const given_attrs *attrs, int32_t device) {
    for (int i = 0; i < CACHED_OPS && self->cache[i]; i++) {
        cached_op *entry = self->cache[i];
        if (!matches(entry, attrs, device))
            continue;
        for (; i > 0; i--)
            self->cache[i] = self->cache[i - 1];
        self->cache[0] = entry;
        entry->holders++;
        return entry;
    }
    return NULL;
}

void op_cache_let_go(cached_op *entry) {
    if (!entry || --entry->holders > 0)
        return;
    for (int i = 0; i < entry->key.count; i++) {
        Py_XDECREF(entry->key.names[i]);
        Py_XDECREF(entry->key.values[i]);
    }
    Py_XDECREF(entry->files);
    PyThreadState *thread = PyEval_SaveThread();
    vp_op_destroy(entry->op);
    come_back(thread, VP_OK, NULL);
    PyMem_Free(entry);
}

void op_cache_clear(operator_object *self) {
    // Letting go releases the interpreter lock, so the cache is emptied first.
    cached_op *entries[CACHED_OPS];
    memcpy((void *)entries, (void *)self->cache, sizeof entries);
    memset((void *)self->cache, 0, sizeof entries);
    for (int i = 0; i < CACHED_OPS; i++)
        op_cache_let_go(entries[i]);
}

PyObject *attrs_to_dict(const given_attrs *attrs) {
    PyObject *dict = PyDict_New();
    for (int i = 0; dict && i < attrs->count; i++) {
        if (PyDict_Contains(dict, attrs->names[i]))
            raise_as(VP_ERR_USAGE, "%R was given twice", attrs->names[i]);
        if (PyErr_Occurred() || PyDict_SetItem(dict, attrs->names[i], attrs->values[i]) < 0)
            Py_CLEAR(dict);
    }
    return dict;
}

// Fills in the entry's key with plain values, which a path, an array or a list turns into.
static int set_key(cached_op *entry, const values *read) {
    for (int i = 0; i < read->count; i++) {
        PyObject *value = value_to_python(read->list[i]);
        entry->key.count++;
        entry->key.names[i] = PyUnicode_InternFromString(read->list[i]->name);
        entry->key.values[i] =
            value && is_list(value) ? PySequence_Tuple(value) : Py_XNewRef(value);
        Py_XDECREF(value);
        if (!entry->key.names[i] || !entry->key.values[i])
            return -1;
    }
    return 0;
}

static int create(operator_object *self, cached_op *entry, const values *read) {
    vp_runtime *runtime = get_runtime();
    const char *name = PyUnicode_AsUTF8AndSize(self->name, NULL);
    if (!runtime || !name)
        return -1;
    for (int i = 0; i < read->count; i++)
        if (note_files(entry, read->list[i]) < 0)
            return -1;
    vp_error err;
    PyThreadState *thread = PyEval_SaveThread();
    vp_status status =
        vp_op_create(runtime, name, read->list, read->count, entry->device, &entry->op, &err);
    if (come_back(thread, status, &err) < 0)
        return -1;
    // A writer is not kept, so that what a call does to its file never depends on the cache.
    if (self->schema->commit)
        return 0;
    cached_op *oldest = self->cache[CACHED_OPS - 1];
    for (int i = CACHED_OPS - 1; i > 0; i--)
        self->cache[i] = self->cache[i - 1];
    self->cache[0] = entry;
    entry->holders++;
    op_cache_let_go(oldest);
    return 0;
}

static cached_op *find_or_create(operator_object *self, const values *read, int32_t device) {
    cached_op *entry = PyMem_Calloc(1, sizeof *entry);
    if (!entry)
        return (cached_op *)PyErr_NoMemory();
    entry->holders = 1;
    entry->device = device;
    entry->generation = generation;
    cached_op *found = NULL;
    if (set_key(entry, read) == 0) {
        found = find(self, &entry->key, device);
        if (!found && create(self, entry, read) == 0)
            return entry;
    }
    op_cache_let_go(entry);
    return found;
}

cached_op *op_cache_get(operator_object *self, const given_attrs *attrs, int32_t device) {
    cached_op *entry = find(self, attrs, device);
    if (entry)
        return entry;
    PyObject *dict = attrs_to_dict(attrs);
    if (!dict)
        return NULL;
    values read;
    if (values_read(&read, dict) == 0)
        entry = find_or_create(self, &read, device);
    values_clear(&read);
    Py_DECREF(dict);
    return entry;
}
