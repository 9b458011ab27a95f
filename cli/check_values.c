// Attributes and properties, to and from JSON.
#include "check.h"

#include <math.h>
#include <stdlib.h>

// A string, or {"path": ...}.
static const char *text_of(json_t *json) {
    return json_string_value(json_is_object(json) ? json_object_get(json, "path") : json);
}

static vp_value list_from_json(const char *name, json_t *list) {
    const size_t count = json_array_size(list);
    uint32_t type = text_of(json_array_get(list, 0)) ? VP_STRING : VP_INT;
    for (size_t i = 0; i < count; i++)
        type = json_is_real(json_array_get(list, i)) ? VP_FLOAT : type;

    void *elements = must_allocate(count * sizeof(int64_t));
    for (size_t i = 0; i < count; i++) {
        json_t *each = json_array_get(list, i);
        if (type == VP_STRING)
            ((const char **)elements)[i] = text_of(each);
        else if (type == VP_FLOAT)
            ((double *)elements)[i] = json_number_value(each);
        else
            ((int64_t *)elements)[i] = json_integer_value(each);
    }
    return vp_list(name, type, elements, (int64_t)count);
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

// JSON has no NaN or infinity, so those become text.
static json_t *float_to_json(double number) {
    return isfinite(number) ? json_real(number) : json_sprintf("%g", isnan(number) ? NAN : number);
}

static json_t *value_to_json(const vp_value *value) {
    switch (value->type) {
    case VP_BOOL:
        return json_boolean(value->i);
    case VP_INT:
        return json_integer(value->i);
    case VP_FLOAT:
        return float_to_json(value->f);
    case VP_STRING:
        return json_string_nocheck(value->s);
    default:
        break;
    }
    json_t *list = json_array();
    for (int64_t i = 0; i < value->count; i++) {
        if (value->type == (VP_INT | VP_LIST))
            json_array_append_new(list, json_integer(((const int64_t *)value->list)[i]));
        else if (value->type == (VP_FLOAT | VP_LIST))
            json_array_append_new(list, float_to_json(((const double *)value->list)[i]));
        else
            json_array_append_new(list, json_string_nocheck(((const char *const *)value->list)[i]));
    }
    return list;
}

json_t *props_to_json(const vp_item *item) {
    json_t *props = json_object();
    const vp_value *value;
    for (int32_t i = 0; (value = vp_item_prop_at(item, i)); i++)
        json_object_set_new_nocheck(props, value->name, value_to_json(value));
    return props;
}
