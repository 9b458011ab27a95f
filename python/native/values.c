// Attributes, properties and device names, to and from Python.
#include "native.h"

// ---- Text. Bytes of a file name that are not UTF-8 survive the round trip.

PyObject *text_to_python(const char *text) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape");
}

bool is_text(PyObject *object) {
    return PyUnicode_Check(object) ||
           (!PyFloat_Check(object) && PyObject_HasAttrString(object, "__fspath__"));
}

PyObject *text_to_bytes(PyObject *text) {
    PyObject *path = PyOS_FSPath(text);
    if (!path || PyBytes_Check(path))
        return path;
    PyObject *bytes = PyUnicode_AsEncodedString(path, "utf-8", "surrogateescape");
    if (!bytes && PyErr_ExceptionMatches(PyExc_UnicodeError))
        raise_as(VP_ERR_USAGE, "the text %A is not valid Unicode", path);
    Py_DECREF(path);
    return bytes;
}

// ---- Values from Python

// Hands `object`, which may be NULL after a failure, to the list `keep`.
static PyObject *kept(PyObject *keep, PyObject *object) {
    if (!object)
        return NULL;
    int status = PyList_Append(keep, object);
    Py_DECREF(object);
    return status < 0 ? NULL : object;
}

static int read_text(PyObject *object, PyObject *keep, vp_value *value) {
    PyObject *bytes = kept(keep, text_to_bytes(object));
    if (!bytes)
        return -1;
    *value = vp_string(value->name, PyBytes_AsString(bytes));
    if ((Py_ssize_t)strlen(value->s) == PyBytes_Size(bytes))
        return 0;
    raise_as(VP_ERR_USAGE, "'%s' holds a NUL character, which text cannot", value->name);
    return -1;
}

// Arrays and the scalars of NumPy and PyTorch stand for their Python values.
static PyObject *plain(PyObject *object, PyObject *keep) {
    if (PyLong_CheckExact(object) || PyUnicode_Check(object) || PyFloat_Check(object) ||
        PyType_Check(object) || !PyObject_HasAttrString(object, "tolist"))
        return object;
    return kept(keep, PyObject_CallMethod(object, "tolist", NULL));
}

// Returns 1 for an object that is no single value.
static int read_scalar(PyObject *object, PyObject *keep, vp_value *value) {
    if (PyBool_Check(object)) {
        *value = vp_bool(value->name, object == Py_True);
    } else if (PyLong_Check(object)) {
        int overflow;
        *value = vp_int(value->name, PyLong_AsLongLongAndOverflow(object, &overflow));
        if (overflow)
            raise_as(VP_ERR_USAGE, "'%s' does not fit in 64 bits", value->name);
    } else if (is_text(object)) {
        return read_text(object, keep, value);
    } else if (PyType_GetSlot(Py_TYPE(object), Py_nb_float)) { // a float, or a Fraction, say
        *value = vp_float(value->name, PyFloat_AsDouble(object));
    } else {
        return 1;
    }
    return PyErr_Occurred() ? -1 : 0;
}

static int wrong_value(const char *name, PyObject *object) {
    char format[160];
    snprintf(format, sizeof format,
             "'%.40s' must be a bool, a number, text or a list of numbers or of text, not %%S",
             strchr(name, '%') ? "a value" : name);
    raise_wrong_type(format, object);
    return -1;
}

typedef union element {
    int64_t i;
    double f;
    const char *s;
} element;

static int read_list(PyObject *object, bool is_attr, PyObject *keep, vp_value *value) {
    // A set has no order, and bytes, a dict or an open file would give numbers, keys or lines.
    if (PyBytes_Check(object) || PyByteArray_Check(object) || PyDict_Check(object) ||
        PyAnySet_Check(object) || PyObject_HasAttrString(object, "readline") ||
        !(PySequence_Check(object) || PyIter_Check(object)))
        return wrong_value(value->name, object);
    PyObject *tuple = kept(keep, PySequence_Tuple(object));
    if (!tuple)
        return -1;
    Py_ssize_t count = PyTuple_Size(tuple);
    PyObject *room = kept(keep, PyBytes_FromStringAndSize(NULL, count * (int)sizeof(element)));
    if (!room)
        return -1;
    element *elements = (element *)PyBytes_AsString(room);
    uint32_t type = VP_INT;
    for (Py_ssize_t i = 0; i < count; i++) {
        vp_value one = {.name = value->name};
        PyObject *member = plain(PyTuple_GetItem(tuple, i), keep);
        int status = member ? read_scalar(member, keep, &one) : -1;
        if (status != 0)
            return status < 0 ? -1 : wrong_value(value->name, member);
        if (is_attr && one.type == VP_BOOL) { // a mask would pass for the indices 0 and 1
            raise_as(VP_ERR_USAGE,
                     "'%s' cannot list bools; for a mask, give numpy.flatnonzero(mask)",
                     value->name);
            return -1;
        }
        if (i > 0 && (one.type == VP_STRING) != (type == VP_STRING)) {
            raise_as(VP_ERR_USAGE, "'%s' mixes numbers and text", value->name);
            return -1;
        }
        if (one.type == VP_FLOAT && type == VP_INT)
            for (Py_ssize_t earlier = 0; earlier < i; earlier++)
                elements[earlier].f = (double)elements[earlier].i;
        if (one.type == VP_FLOAT || one.type == VP_STRING)
            type = one.type;
        if (type == VP_STRING)
            elements[i].s = one.s;
        else if (type == VP_FLOAT)
            elements[i].f = one.type == VP_FLOAT ? one.f : (double)one.i;
        else
            elements[i].i = one.i;
    }
    *value = vp_list(value->name, type, elements, count);
    return 0;
}

static int read_value(PyObject *name, PyObject *object, bool is_attr, PyObject *keep,
                      vp_value *value) {
    if (!PyUnicode_Check(name)) {
        raise_wrong_type("a name must be a str, not %S", name);
        return -1;
    }
    vp_value label = {.name = "a name"};
    if (read_text(name, keep, &label) < 0)
        return -1;
    value->name = label.s;
    object = plain(object, keep);
    int status = object ? read_scalar(object, keep, value) : -1;
    return status == 1 ? read_list(object, is_attr, keep, value) : status;
}

int values_read(values *attrs, PyObject *dict) {
    attrs->count = 0;
    attrs->keep = PyList_New(0);
    if (!attrs->keep)
        return -1;
    PyObject *name, *object;
    for (Py_ssize_t at = 0; PyDict_Next(dict, &at, &name, &object);) {
        if (object == Py_None)
            continue;
        if (attrs->count == VP_MAX_ATTRS) {
            raise_as(VP_ERR_USAGE, "an operator has at most %d attributes", VP_MAX_ATTRS);
            return -1;
        }
        vp_value *value = &attrs->storage[attrs->count];
        if (read_value(name, object, true, attrs->keep, value) < 0)
            return -1;
        attrs->list[attrs->count++] = value;
    }
    return 0;
}

void values_clear(values *attrs) { Py_CLEAR(attrs->keep); }

int props_set(vp_item *item, PyObject *dict) {
    if (!PyDict_Check(dict)) {
        raise_wrong_type("properties must be a dict, not %S", dict);
        return -1;
    }
    PyObject *keep = PyList_New(0);
    int status = keep ? 0 : -1;
    PyObject *name, *object;
    for (Py_ssize_t at = 0; status == 0 && PyDict_Next(dict, &at, &name, &object);) {
        if (object == Py_None)
            continue;
        vp_value value;
        vp_error err;
        status = read_value(name, object, false, keep, &value);
        if (status == 0 && vp_item_set_prop(item, &value, &err) != VP_OK) {
            raise_error(&err);
            status = -1;
        }
    }
    Py_XDECREF(keep);
    return status;
}

// ---- Values to Python

static PyObject *element_to_python(uint32_t type, element one) {
    switch (type) {
    case VP_BOOL:
        return PyBool_FromLong(one.i != 0);
    case VP_INT:
        return PyLong_FromLongLong(one.i);
    case VP_FLOAT:
        return PyFloat_FromDouble(one.f);
    case VP_STRING:
        return text_to_python(one.s);
    default:
        Py_RETURN_NONE;
    }
}

PyObject *value_to_python(const vp_value *value) {
    if (value->type == VP_FLOAT)
        return element_to_python(VP_FLOAT, (element){.f = value->f});
    if (value->type == VP_STRING)
        return element_to_python(VP_STRING, (element){.s = value->s});
    if (!(value->type & VP_LIST))
        return element_to_python(value->type, (element){.i = value->i});
    const element *elements = value->list;
    PyObject *list = PyList_New(value->count);
    for (int64_t i = 0; list && i < value->count; i++) {
        PyObject *member = element_to_python(value->type & ~VP_LIST, elements[i]);
        if (!member || PyList_SetItem(list, i, member) < 0)
            Py_CLEAR(list);
    }
    return list;
}

void dict_add_value(PyObject **dict, const vp_value *value) {
    PyObject *object = value_to_python(value);
    if (!object || PyDict_SetItemString(*dict, value->name, object) < 0)
        Py_CLEAR(*dict);
    Py_XDECREF(object);
}

PyObject *props_get(const vp_item *item) {
    PyObject *dict = PyDict_New();
    const vp_value *prop;
    for (int32_t i = 0; dict && (prop = vp_item_prop_at(item, i)); i++)
        dict_add_value(&dict, prop);
    return dict;
}

// ---- Devices

// Accepts anything that prints as a device, such as a torch.device.
int device_from_python(PyObject *name, int32_t *device) {
    PyObject *string = PyObject_Str(name);
    const char *text = string ? PyUnicode_AsUTF8AndSize(string, NULL) : NULL;
    *device = -1;
    if (text && strcmp(text, "cpu") == 0) {
        *device = VP_CPU;
    } else if (text && strcmp(text, "cuda") == 0) {
        *device = VP_CUDA(0);
    } else if (text && strncmp(text, "cuda:", 5) == 0) {
        size_t digits = strspn(text + 5, "0123456789");
        if (digits > 0 && digits < 5 && !text[5 + digits])
            *device = VP_CUDA((int32_t)strtol(text + 5, NULL, 10));
    }
    if (text && *device < 0)
        raise_as(VP_ERR_USAGE, "the device must be 'cpu', 'cuda' or 'cuda:N', not %R", name);
    Py_XDECREF(string);
    return *device < 0 ? -1 : 0;
}

PyObject *device_to_python(int32_t device) {
    if (device == VP_CPU)
        return PyUnicode_FromString("cpu");
    return PyUnicode_FromFormat("cuda:%d", device - VP_CUDA(0));
}
