// The module vp._native.
#include "native.h"

struct names names;
struct layer layer;

PyTypeObject *add_type(PyObject *module, PyType_Spec *spec, PyTypeObject *base) {
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpecWithBases(spec, (PyObject *)base);
    if (type && PyModule_AddType(module, type) < 0)
        Py_CLEAR(type);
    return type;
}

// The last step of every deallocator here, which may be that of a subclass made in Python.
void free_object(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    freefunc release = (freefunc)PyType_GetSlot(type, Py_tp_free);
    release(object);
    Py_DECREF((PyObject *)type);
}

static int check_interpreter(void) {
    if (PyInterpreterState_GetID(PyInterpreterState_Get()) == 0)
        return 0;
    PyErr_SetString(PyExc_ImportError, "vp works only in a process's main interpreter");
    return -1;
}

static PyObject *connect_layer(PyObject *Py_UNUSED(module), PyObject *args) {
    // A later interpreter gets a copy of this module without its set-up being run again.
    if (check_interpreter() < 0)
        return NULL;
    if (!PyArg_ParseTuple(args, "OOOOOOOO", &layer.picture_type, &layer.bytes_type,
                          &layer.node_type, &layer.make_node, &layer.describe, &layer.run_function,
                          &layer.current_stream, &layer.guard_captures))
        return NULL;
    Py_INCREF(args); // keeps them for good
    Py_RETURN_NONE;
}

static int intern_names(void) {
    names = (struct names){
        .dlpack = PyUnicode_InternFromString("__dlpack__"),
        .dlpack_device = PyUnicode_InternFromString("__dlpack_device__"),
        .exchange_api = PyUnicode_InternFromString("__dlpack_c_exchange_api__"),
        .is_conj = PyUnicode_InternFromString("is_conj"),
        .is_neg = PyUnicode_InternFromString("is_neg"),
        .out = PyUnicode_InternFromString("out"),
        .requires_grad = PyUnicode_InternFromString("requires_grad"),
    };
    return PyErr_Occurred() ? -1 : 0;
}

static PyMethodDef functions[] = {{"connect", connect_layer, METH_VARARGS, NULL}, {0}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "vp._native", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = check_interpreter() == 0 ? PyModule_Create(&definition) : NULL;
    if (!module)
        return NULL;
    if (intern_names() < 0 || errors_init() < 0 || process_init(module) < 0 ||
        array_init(module) < 0 || tensor_init(module) < 0 || batch_init(module) < 0 ||
        operator_init(module) < 0 || schema_init(module) < 0 || pipeline_init(module) < 0 ||
        graph_init(module) < 0 || function_init(module) < 0 ||
        PyModule_AddStringConstant(module, "version", vp_version()) < 0)
        Py_CLEAR(module);
    return module;
}
