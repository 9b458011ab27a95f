// vp.Operator, which operator.c defines, op_cache.c sets up and call.c calls.
#ifndef VP_PYTHON_OPERATOR_H
#define VP_PYTHON_OPERATOR_H

#include "native.h"

#define CACHED_OPS 16

// The attributes of one call.
typedef struct given_attrs {
    int count;
    PyObject *names[VP_MAX_ATTRS];
    PyObject *values[VP_MAX_ATTRS];
} given_attrs;

// A vp_op, and the arguments that it was made from. The cache and each running call hold it.
typedef struct cached_op {
    int holders;
    vp_op *op;
    int32_t device;
    unsigned generation;
    given_attrs key; // owned, and of built-in types that cannot change
    PyObject *files; // a list of the attributes' texts that name a file, as bytes; or NULL
    uint64_t files_mark;
} cached_op;

typedef struct operator_object {
    PyObject ob_base;
    PyObject *(*vectorcall)(PyObject *, PyObject *const *, size_t, PyObject *);
    PyObject *name; // PLUGIN.NAME
    const vp_operator *schema;
    int inputs;
    int outputs;
    PyObject *attr_names;         // a tuple, in the schema's order
    bool takes_out;               // false if an attribute has that name
    cached_op *cache[CACHED_OPS]; // the latest first
} operator_object;

// Finds or makes the operator for these attributes and this device. Let go of it afterwards.
cached_op *op_cache_get(operator_object *self, const given_attrs *attrs, int32_t device);
void op_cache_let_go(cached_op *entry);
void op_cache_clear(operator_object *self);
PyObject *attrs_to_dict(const given_attrs *attrs);

PyObject *operator_call(PyObject *callable, PyObject *const *args, size_t flagged_count,
                        PyObject *keywords);

#endif
