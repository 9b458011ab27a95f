// Describes plugins and operators as dicts.
#include "native.h"

int count_ports(const vp_port *const *ports) {
    int count = 0;
    while (ports[count])
        count++;
    return count;
}

// Takes over `member`. On failure it drops the list.
static void append(PyObject **list, PyObject *member) {
    if (!member || PyList_Append(*list, member) < 0)
        Py_CLEAR(*list);
    Py_XDECREF(member);
}

static PyObject *flag(uint32_t bits) { return bits ? Py_True : Py_False; }

static PyObject *text_or_none(const char *text) {
    return text ? text_to_python(text) : Py_NewRef(Py_None);
}

// A list of the names whose bits are set, the first name standing for the lowest.
static PyObject *names_of_bits(uint32_t bits, const char *const *all) {
    PyObject *list = PyList_New(0);
    for (int i = 0; list && all[i]; i++)
        if (bits >> i & 1)
            append(&list, PyUnicode_FromString(all[i]));
    return list;
}

static PyObject *ports_to_python(const vp_port *const *ports) {
    static const char *const kinds[] = {"tensor", "bytes", "picture", NULL};
    PyObject *list = PyList_New(0);
    for (; list && *ports; ports++) {
        const vp_port *port = *ports;
        append(&list,
               Py_BuildValue("{sssNsNszsO}", "name", port->name, "help", text_or_none(port->help),
                             "kinds", names_of_bits(port->kinds ? port->kinds : ~0U, kinds),
                             "dtype", port->dtype ? vp_dtype_name(port->dtype) : NULL, "in_place",
                             flag(port->access == VP_READ_WRITE)));
    }
    return list;
}

static PyObject *attr_to_python(const vp_attr *attr) {
    static const char *const types[] = {
        [VP_BOOL] = "bool", [VP_INT] = "int", [VP_FLOAT] = "float", [VP_STRING] = "str"};
    bool secret = attr->flags & VP_ATTR_SECRET;
    PyObject *range =
        attr->min < attr->max ? Py_BuildValue("dd", attr->min, attr->max) : Py_NewRef(Py_None);
    return Py_BuildValue(
        "{sssNsssOsNsNsNsOsO}", "name", attr->name, "help", text_or_none(attr->help), "type",
        types[attr->type & ~VP_LIST], "list", flag(attr->type & VP_LIST), "default",
        text_or_none(secret ? NULL : attr->default_value), "choices", text_or_none(attr->choices),
        "range", range, "required", flag(attr->flags & VP_ATTR_REQUIRED), "secret", flag(secret));
}

PyObject *schema_to_python(const vp_operator *schema) {
    static const char *const devices[] = {"cpu", "cuda", NULL};
    PyObject *attrs = PyList_New(0);
    for (int i = 0; attrs && schema->attrs[i]; i++)
        append(&attrs, attr_to_python(schema->attrs[i]));
    return Py_BuildValue("{sNsNsNsNsNsO}", "help", text_or_none(schema->help), "inputs",
                         ports_to_python(schema->inputs), "outputs",
                         ports_to_python(schema->outputs), "attrs", attrs, "devices",
                         names_of_bits(schema->devices / VP_ON_CPU, devices), "emits_any",
                         flag(schema->flags & VP_OP_EMITS_ANY));
}

static PyObject *plugin_to_python(const vp_plugin *plugin, const char *file) {
    PyObject *operators = PyList_New(0);
    for (int i = 0; operators && plugin->operators[i]; i++)
        append(&operators, PyUnicode_FromString(plugin->operators[i]->name));
    return Py_BuildValue("{sssNsNsNsN}", "name", plugin->name, "version",
                         text_or_none(plugin->version), "help", text_or_none(plugin->help), "file",
                         text_or_none(file), "operators", operators);
}

// Loads the plugin called `name`, or with None all on the search path. Lists all that are loaded.
static PyObject *plugins(PyObject *Py_UNUSED(module), PyObject *name) {
    const char *text;
    vp_runtime *runtime = get_runtime();
    if (!runtime || !PyArg_Parse(name, "z", &text))
        return NULL;
    const vp_plugin *plugin;
    vp_status status = VP_OK;
    vp_error err;
    PyThreadState *thread = PyEval_SaveThread();
    if (text)
        status = vp_plugin_find(runtime, text, &plugin, &err);
    else
        vp_plugin_load_all(runtime);
    if (come_back(thread, status, &err) < 0)
        return NULL;
    PyObject *list = PyList_New(0);
    const char *file;
    for (int32_t i = 0; list && (plugin = vp_plugin_at(runtime, i, &file)); i++)
        append(&list, plugin_to_python(plugin, file));
    return list;
}

static PyMethodDef functions[] = {{"plugins", plugins, METH_O, NULL}, {0}};

int schema_init(PyObject *module) { return PyModule_AddFunctions(module, functions); }
