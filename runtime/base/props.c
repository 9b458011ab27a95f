#include "props.h"

#include "fail.h"
#include "sized.h"
#include "vec.h"

#include <inttypes.h>
#include <string.h>

#define MAX_LIST (INT64_C(1) << 28)

typedef struct owned_value {
    vp_value value;
    atomic_int refs;
    int64_t tail[]; // the list, then the strings
} owned_value;

int64_t value_length(const vp_value *value) {
    return value->type & VP_LIST ? value->count : value->type != VP_UNSET;
}

value_element value_at(const vp_value *value, int64_t index) {
    bool is_list = value->type & VP_LIST;
    switch (value->type & ~VP_LIST) {
    case VP_STRING:
        return (value_element){.s = is_list ? ((const char *const *)value->list)[index] : value->s};
    case VP_FLOAT:
        return (value_element){.f = is_list ? ((const double *)value->list)[index] : value->f};
    default:
        return (value_element){.i = is_list ? ((const int64_t *)value->list)[index] : value->i};
    }
}

const char *value_type_name(uint32_t type) {
    switch (type) {
    case VP_BOOL:
        return "true or false";
    case VP_INT:
        return "a whole number";
    case VP_FLOAT:
        return "a number";
    case VP_STRING:
        return "a string";
    case VP_INT | VP_LIST:
        return "a list of whole numbers";
    case VP_FLOAT | VP_LIST:
        return "a list of numbers";
    case VP_STRING | VP_LIST:
        return "a list of strings";
    default:
        return NULL;
    }
}

static const char *append_string(char **cursor, const char *string) {
    char *start = *cursor;
    *cursor = stpcpy(start, string) + 1;
    return start;
}

vp_status value_copy(const vp_value *value, const vp_value **out, vp_error *err) {
    vp_value v;
    sized_read(&v, sizeof v, value);
    if (!v.name || !*v.name)
        return fail(err, VP_ERR_USAGE, "a value needs a name, and its size set");
    if (v.type != VP_UNSET && !value_type_name(v.type))
        return fail(err, VP_ERR_USAGE, "'%s' has the unknown type %u", v.name, v.type);
    if (!(v.type & VP_LIST))
        v.count = 0;
    if (v.count < 0 || v.count > MAX_LIST || (v.count && !v.list))
        return fail(err, VP_ERR_USAGE, "'%s' needs a list of 0 to %" PRId64 " elements", v.name,
                    MAX_LIST);

    const char *const *strings = v.type == VP_STRING ? &v.s : (const char *const *)v.list;
    int64_t string_count = v.type == VP_STRING ? 1 : v.type == (VP_STRING | VP_LIST) ? v.count : 0;
    size_t list_bytes = (size_t)v.count * sizeof(int64_t);
    size_t bytes = sizeof(owned_value) + list_bytes + strlen(v.name) + 1;
    for (int64_t i = 0; i < string_count; i++) {
        if (!strings[i])
            return fail(err, VP_ERR_USAGE, "'%s' holds a NULL string", v.name);
        bytes += strlen(strings[i]) + 1;
    }

    owned_value *copy = malloc(bytes);
    if (!copy)
        return no_memory(err);
    atomic_init(&copy->refs, 1);
    char *cursor = (char *)copy->tail + list_bytes;
    copy->value = v;
    copy->value.name = append_string(&cursor, v.name);

    copy->value.f = vp_number_or(&v, 0);
    copy->value.s = NULL;
    copy->value.list = v.type & VP_LIST ? copy->tail : NULL;
    if (list_bytes)
        memcpy(copy->tail, v.list, list_bytes);
    const char **copied = v.type == VP_STRING ? &copy->value.s : (const char **)copy->tail;
    for (int64_t i = 0; i < string_count; i++)
        copied[i] = append_string(&cursor, strings[i]);
    *out = &copy->value;
    return VP_OK;
}

static const vp_value *value_share(const vp_value *copy) {
    atomic_fetch_add_explicit(&((owned_value *)copy)->refs, 1, memory_order_relaxed);
    return copy;
}

void value_release(const vp_value *copy) {
    owned_value *owned = (owned_value *)copy;
    if (owned && atomic_fetch_sub(&owned->refs, 1) == 1)
        free(owned);
}

void props_release(props *set) {
    if (!set || atomic_fetch_sub(&set->refs, 1) != 1)
        return;
    for (int32_t i = 0; i < set->count; i++)
        value_release(set->at[i]);
    free(set);
}

// The position of a name, or the set's count if it is not there.
static int32_t position_of(const props *set, const char *name) {
    int32_t i = 0;
    while (set && i < set->count && strcmp(set->at[i]->name, name) != 0)
        i++;
    return i;
}

const vp_value *props_find(const props *set, const char *name) {
    if (!set || !name)
        return NULL;
    int32_t i = position_of(set, name);
    return i < set->count ? set->at[i] : NULL;
}

vp_status props_put(props **set, const vp_value *copy, vp_error *err) {
    props *old = *set;
    int32_t count = old ? old->count : 0;
    int32_t position = position_of(old, copy->name);
    if (position == MAX_PROPS)
        return fail(err, VP_ERR_USAGE, "an item can have at most %d properties", MAX_PROPS);
    if (!old || old->refs > 1 || position == old->capacity) {
        int32_t capacity = count + count / 2 + 4;
        props *own = malloc(sizeof *own + (size_t)capacity * sizeof(const vp_value *));
        if (!own)
            return no_memory(err);
        atomic_init(&own->refs, 1);
        own->count = count;
        own->capacity = capacity;
        for (int32_t i = 0; i < count; i++)
            own->at[i] = value_share(old->at[i]);
        props_release(old);
        *set = own;
    }
    value_share(copy);
    if (position == count)
        (*set)->count++;
    else
        value_release((*set)->at[position]);
    (*set)->at[position] = copy;
    return VP_OK;
}

vp_status props_set(props **set, const vp_value *value, vp_error *err) {
    const vp_value *copy;
    VP_TRY(value_copy(value, &copy, err));
    vp_status status = copy->type == VP_UNSET
                           ? fail(err, VP_ERR_USAGE, "the property '%s' has no type", copy->name)
                           : props_put(set, copy, err);
    value_release(copy);
    return status;
}

vp_status props_overlay(props **set, props *top, vp_error *err) {
    if (!*set)
        *set = props_share(top);
    if (!top || *set == top)
        return VP_OK;
    for (int32_t i = 0; i < top->count; i++)
        VP_TRY(props_put(set, top->at[i], err));
    return VP_OK;
}

text props_describe(const props *set) {
    text out = {0};
    for (int32_t i = 0, shown = 0; set && i < set->count && shown < 3; i++) {
        const vp_value *v = set->at[i];
        if (v->type & VP_LIST)
            continue;
        text_add(&out, "%s%s=", shown++ ? ", " : "", v->name);
        if (v->type == VP_STRING)
            text_add(&out, "'%.300s'", v->s);
        else if (v->type == VP_FLOAT)
            text_add(&out, "%g", v->f);
        else
            text_add(&out, "%" PRId64, v->i);
    }
    return out;
}
