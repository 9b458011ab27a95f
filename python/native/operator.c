// The type vp.Operator.
#include "operator.h"

#include <structmember.h>

// Py_TPFLAGS_HAVE_VECTORCALL. The limited API names it from 3.12, and 3.11 has the same flag.
// Without it each call builds a tuple and a dict, which takes longer than a small operator.
#define HAVE_VECTORCALL (1UL << 11)

static PyTypeObject *operator_type;

static PyObject *attr_names_of(const vp_operator *schema) {
    Py_ssize_t count = 0;
    while (schema->attrs[count])
        count++;
    PyObject *tuple = PyTuple_New(count);
    for (Py_ssize_t i = 0; tuple && i < count; i++) {
        PyObject *name = PyUnicode_InternFromString(schema->attrs[i]->name);
        if (!name || PyTuple_SetItem(tuple, i, name) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *find_operator(PyObject *Py_UNUSED(module), PyObject *name) {
    const char *text;
    vp_runtime *runtime = get_runtime();
    if (!runtime || !PyArg_Parse(name, "s", &text))
        return NULL;
    const vp_operator *schema;
    vp_error err;
    PyThreadState *thread = PyEval_SaveThread();
    if (come_back(thread, vp_operator_find(runtime, text, &schema, &err), &err) < 0)
        return NULL;
    operator_object *self = (operator_object *)PyType_GenericAlloc(operator_type, 0);
    if (!self)
        return NULL;
    self->vectorcall = operator_call;
    self->name = Py_NewRef(name);
    self->schema = schema;
    self->inputs = count_ports(schema->inputs);
    self->outputs = count_ports(schema->outputs);
    self->attr_names = attr_names_of(schema);
    if (!self->attr_names) {
        Py_DECREF((PyObject *)self);
        return NULL;
    }
    self->takes_out = self->outputs > 0 && !PySequence_Contains(self->attr_names, names.out);
    return (PyObject *)self;
}

static PyObject *clear_cache(operator_object *self, PyObject *Py_UNUSED(unused)) {
    op_cache_clear(self);
    Py_RETURN_NONE;
}

static void operator_dealloc(operator_object *self) {
    op_cache_clear(self);
    Py_XDECREF(self->attr_names);
    Py_XDECREF(self->name);
    free_object((PyObject *)self);
}

// For callers that do not use vectorcall, such as op.__call__(...).
static PyObject *call_with_dict(PyObject *self, PyObject *args, PyObject *kwargs) {
    enum { MOST = VP_MAX_PORTS + VP_MAX_ATTRS + 1 };
    Py_ssize_t positional = PyTuple_Size(args);
    Py_ssize_t count = positional + (kwargs ? PyDict_Size(kwargs) : 0);
    if (count > MOST)
        return raise_as(VP_ERR_USAGE, "an operator takes at most %d arguments", MOST);
    PyObject *flat[MOST];
    for (Py_ssize_t i = 0; i < positional; i++)
        flat[i] = PyTuple_GetItem(args, i);
    for (Py_ssize_t i = positional, at = 0; i < count; i++)
        PyDict_Next(kwargs, &at, NULL, &flat[i]);
    PyObject *keywords = kwargs ? PySequence_Tuple(kwargs) : PyTuple_New(0);
    PyObject *result = keywords ? operator_call(self, flat, (size_t)positional, keywords) : NULL;
    Py_XDECREF(keywords);
    return result;
}

// Text and signatures are made in Python, and only when they are asked for.
static PyObject *describe(PyObject *self, void *aspect) {
    return PyObject_CallFunction(layer.describe, "Os", self, aspect);
}

static PyObject *operator_repr(PyObject *self) { return describe(self, "repr"); }

static PyObject *reduce(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return describe(self, "reduce");
}

static PyObject *get_schema(operator_object *self, void *Py_UNUSED(closure)) {
    return schema_to_python(self->schema);
}

static PyObject *get_short_name(operator_object *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromString(self->schema->name);
}

static PyMemberDef members[] = {
    {"__vectorcalloffset__", T_PYSSIZET, offsetof(operator_object, vectorcall), READONLY},
    {"name", T_OBJECT, offsetof(operator_object, name), READONLY, "PLUGIN.NAME"},
    {0},
};

static PyGetSetDef properties[] = {
    {"_schema", (getter)get_schema},
    {"__name__", (getter)get_short_name},
    {"__doc__", describe, NULL, NULL, "doc"},
    {"__signature__", describe, NULL, NULL, "signature"},
    {0},
};

static PyMethodDef methods[] = {
    {"__reduce__", reduce, METH_NOARGS, NULL},
    {"_clear_cache", METHOD(clear_cache), METH_NOARGS, NULL},
    {0},
};

static PyMethodDef functions[] = {{"find_operator", find_operator, METH_O, NULL}, {0}};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, operator_dealloc},
    {Py_tp_call, call_with_dict},
    {Py_tp_repr, operator_repr},
    {Py_tp_members, members},
    {Py_tp_getset, properties},
    {Py_tp_methods, methods},
    {0},
};

int operator_init(PyObject *module) {
    PyType_Spec spec = {
        "vp.Operator", sizeof(operator_object), 0,
        HAVE_VECTORCALL | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    operator_type = add_type(module, &spec, NULL);
    return operator_type ? PyModule_AddFunctions(module, functions) : -1;
}
