// Attributes and properties, from JSON.
#include "check.h"

#include <stdlib.h>
#include <string.h>

// A string, or {"path": ...}.
static const char *text_of(json_t *json) {
    return json_string_value(json_is_object(json) ? json_object_get(json, "path") : json);
}

static vp_value list_from_json(const char *name, json_t *list) {
    const size_t count = json_array_size(list);
    uint32_t type = text_of(json_array_get(list, 0)) ? VP_STRING : VP_INT;
    for (size_t i = 0; i < count; i++)
        type = json_is_real(json_array_get(list, i)) ? VP_FLOAT : type;

    void *members = must_allocate(count * sizeof(int64_t));
    for (size_t i = 0; i < count; i++) {
        json_t *each = json_array_get(list, i);
        if (type == VP_STRING)
            ((const char **)members)[i] = text_of(each);
        else if (type == VP_FLOAT)
            ((double *)members)[i] = json_number_value(each);
        else
            ((int64_t *)members)[i] = json_integer_value(each);
    }
    return vp_list(name, type, members, (int64_t)count);
}

static vp_value value_from_json(const char *name, json_t *json) {
    if (json_is_array(json))
        return list_from_json(name, json);
    if (json_is_boolean(json))
        return vp_bool(name, json_is_true(json));
    if (json_is_integer(json))
        return vp_int(name, json_integer_value(json));
    return json_is_real(json) ? vp_float(name, json_real_value(json))
                              : vp_string(name, text_of(json));
}

const vp_value **values_from_json(json_t *object) {
    const vp_value **values = must_allocate((json_object_size(object) + 1) * sizeof(void *));
    size_t count = 0;
    const char *name;
    json_t *json;
    json_object_foreach(object, name, json) {
        vp_value *value = must_allocate(sizeof *value);
        *value = value_from_json(name, json);
        values[count++] = value;
    }
    return values;
}

void values_free(const vp_value **values) {
    for (size_t i = 0; values[i]; i++) {
        free((void *)values[i]->list);
        free((void *)values[i]);
    }
    free((void *)values);
}

double number_named(const char *text) {
    const bool is_one =
        text && (!strcmp(text, "nan") || !strcmp(text, "inf") || !strcmp(text, "-inf"));
    return is_one ? strtod(text, NULL) : 0;
}
