// Drawing cases from a schema, in the form that a fixture file has.
#include "check.h"

#include <math.h>
#include <string.h>

// Odd sizes catch the tails of vector loops. A list of lists makes a batch of mixed shapes.
static const char shapes[] = "[[[3, 5]], [[1031]], [[37, 53, 3]], [[]], [[2, 3, 4, 5]], [[16, 16]],"
                             " [[7, 9], [1, 1], [33, 2]]]";

static const char pictures[] = "[{\"format\": \"yuv420p\", \"width\": 192, \"height\": 176,"
                               "  \"matrix\": \"bt709\", \"range\": \"limited\"},"
                               " {\"format\": \"yuv420p\", \"width\": 177, \"height\": 145},"
                               " {\"format\": \"nv12\", \"width\": 130, \"height\": 98},"
                               " {\"format\": \"rgb24\", \"width\": 67, \"height\": 49},"
                               " {\"format\": \"yuv420p10le\", \"width\": 96, \"height\": 80},"
                               " {\"format\": \"gray\", \"width\": 33, \"height\": 65},"
                               " {\"format\": \"yuv444p\", \"width\": 1, \"height\": 1},"
                               " [{\"format\": \"yuv420p\", \"width\": 64, \"height\": 48},"
                               "  {\"format\": \"yuv420p\", \"width\": 50, \"height\": 70}]]";

static void add_tensors(json_t *entries, uint32_t dtype) {
    json_t *families = json_loads(shapes, 0, NULL);
    size_t i;
    json_t *family;
    json_array_foreach(families, i, family) {
        json_t *rows = json_array();
        for (size_t row = 0; row < json_array_size(family); row++)
            json_array_append_new(rows, json_pack("{ss sO}", "dtype", vp_dtype_name(dtype), "shape",
                                                  json_array_get(family, row)));
        json_array_append(entries, json_array_size(rows) > 1 ? rows : json_array_get(rows, 0));
        json_decref(rows);
    }
    json_decref(families);
}

static json_t *entries_for(const vp_port *port) {
    const uint32_t kinds = port->kinds;
    json_t *entries = kinds & VP_PICTURE ? json_loads(pictures, 0, NULL) : json_array();
    if (kinds & VP_TENSOR)
        add_tensors(entries, port->dtype ? port->dtype : VP_F32);
    if (kinds & VP_TENSOR && !port->dtype)
        add_tensors(entries, VP_U8);
    if (kinds & VP_BYTES) {
        json_array_append_new(entries, json_pack("{si}", "bytes", 100));
        json_array_append_new(entries, json_pack("{ss}", "text", "some text"));
    }
    return entries;
}

json_t *draw_inputs(const vp_operator *op) {
    json_t *by_port = json_array();
    size_t most = 1;
    for (const vp_port *const *port = op->inputs; *port; port++) {
        json_t *entries = entries_for(*port);
        most = json_array_size(entries) > most ? json_array_size(entries) : most;
        json_array_append_new(by_port, entries);
    }
    json_t *sets = json_array();
    for (size_t i = 0; i < most; i++) {
        json_t *inputs = json_array();
        for (size_t port = 0; port < json_array_size(by_port); port++)
            json_array_append(inputs, item_for_row(json_array_get(by_port, port), i));
        json_array_append_new(sets, inputs);
    }
    json_decref(by_port);
    return sets;
}

static double within_range(const vp_attr *attr, double wanted) {
    if (!(attr->min < attr->max))
        return wanted;
    if ((attr->type & ~VP_LIST) == VP_INT)
        return fmin(fmax(wanted, ceil(attr->min)), floor(attr->max));
    return fmin(fmax(wanted, attr->min), attr->max);
}

// Values to try. A free string could mean anything, so it is drawn only where it must be.
static json_t *values_for(const vp_attr *attr) {
    switch (attr->type & ~VP_LIST) {
    case VP_BOOL:
        return json_pack("[bb]", 1, 0);
    case VP_INT:
        return json_pack("[I]", (json_int_t)within_range(attr, 24));
    case VP_FLOAT:
        return json_pack("[f]", within_range(attr, 0.75));
    default:
        if (attr->choices)
            return choices_json(attr->choices);
        if (!(attr->flags & VP_ATTR_REQUIRED))
            return json_array();
        return json_pack("[s]", strcmp(attr->name, "format") ? "scratch.tmp" : "rgb24");
    }
}

json_t *draw_attrs(const vp_operator *op, json_t *base) {
    json_t *first = base ? json_copy(base) : json_object();
    json_t *sets = json_pack("[o]", first);
    for (const vp_attr *const *attr = op->attrs; *attr; attr++) {
        json_t *values = values_for(*attr);
        // Without its seed, a random operator would never give the same result twice.
        const bool needed = (*attr)->flags & VP_ATTR_REQUIRED || !strcmp((*attr)->name, "seed");
        if (needed && !json_object_get(first, (*attr)->name))
            json_object_set(first, (*attr)->name, json_array_get(values, 0));
        json_decref(values);
    }
    for (const vp_attr *const *attr = op->attrs; *attr; attr++) {
        json_t *values = values_for(*attr);
        const bool free_string = ((*attr)->type & ~VP_LIST) == VP_STRING && !(*attr)->choices;
        for (size_t i = 0; i < json_array_size(values) && !free_string; i++) {
            json_t *varied = json_copy(first);
            json_object_set(varied, (*attr)->name, json_array_get(values, i));
            if (!json_equal(varied, first))
                json_array_append(sets, varied);
            json_decref(varied);
        }
        json_decref(values);
    }
    return sets;
}

static json_t *emptied(json_t *item, bool last_axis) {
    if (json_object_get(item, "format"))
        return json_incref(item);
    if (!json_object_get(item, "dtype"))
        return json_pack("{si}", "bytes", 0);
    json_t *shape = json_copy(json_object_get(item, "shape"));
    if (json_array_size(shape) == 0)
        json_array_append_new(shape, json_integer(0));
    else
        json_array_set_new(shape, last_axis ? json_array_size(shape) - 1 : 0, json_integer(0));
    return json_pack("{sO so}", "dtype", json_object_get(item, "dtype"), "shape", shape);
}

json_t *draw_empty(json_t *given, bool last_axis) {
    json_t *inputs = json_array();
    bool changed = false;
    size_t port;
    json_t *entry;
    json_array_foreach(json_object_get(given, "inputs"), port, entry) {
        json_t *empty = emptied(item_for_row(entry, 0), last_axis);
        changed |= empty != item_for_row(entry, 0);
        json_array_append_new(inputs, empty);
    }
    json_t *made =
        json_pack("{sO* so}", "attrs", json_object_get(given, "attrs"), "inputs", inputs);
    if (changed)
        return made;
    json_decref(made);
    return NULL;
}
