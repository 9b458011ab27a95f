// Turns status codes into the exceptions of vp/_errors.py.
#include "native.h"

static PyObject *by_status;

int errors_init(void) {
    PyObject *errors = PyImport_ImportModule("vp._errors");
    if (!errors)
        return -1;
    by_status = PyObject_GetAttrString(errors, "by_status");
    Py_DECREF(errors);
    return by_status ? 0 : -1;
}

// Takes over `message`, which may be NULL after a failure.
static void *raise_message(vp_status code, PyObject *message) {
    if (!message)
        return NULL;
    PyObject *type = PyObject_CallFunction(by_status, "i", code);
    if (type)
        PyErr_SetObject(type, message);
    Py_XDECREF(type);
    Py_DECREF(message);
    return NULL;
}

void *raise_error(const vp_error *err) {
    Py_ssize_t length = (Py_ssize_t)strlen(err->message);
    return raise_message(err->code, PyUnicode_DecodeUTF8(err->message, length, "backslashreplace"));
}

void *raise_as(vp_status code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    PyErr_Clear();
    PyObject *message = PyUnicode_FromFormatV(format, arguments);
    va_end(arguments);
    return raise_message(code, message);
}

void *raise_wrong_type(const char *format, PyObject *object) {
    PyErr_Clear();
    PyObject *name = PyType_GetName(Py_TYPE(object));
    if (name)
        raise_as(VP_ERR_USAGE, format, name);
    Py_XDECREF(name);
    return NULL;
}
