// Named, typed values: the attributes of operators and the properties of items.
#ifndef VP_ABI_VALUE_H
#define VP_ABI_VALUE_H

#include "base.h"

#define VP_UNSET 0U // an optional attribute that has no default and was not given
#define VP_BOOL 1U
#define VP_INT 2U
#define VP_FLOAT 3U
#define VP_STRING 4U
#define VP_LIST 16U // added to VP_INT, VP_FLOAT or VP_STRING

typedef struct vp_value {
    uint32_t size;
    uint32_t type;
    const char *name;
    int64_t i;        // VP_BOOL and VP_INT
    double f;         // VP_FLOAT; vp also sets it for those two
    const char *s;    // VP_STRING; vp sets it to NULL otherwise
    int64_t count;    // the length of a list
    const void *list; // int64_t[], double[] or const char *[]
} vp_value;

static inline vp_value vp_bool(const char *name, int value) {
    vp_value v = {sizeof(vp_value), VP_BOOL, name, value != 0, 0, NULL, 0, NULL};
    return v;
}

static inline vp_value vp_int(const char *name, int64_t value) {
    vp_value v = {sizeof(vp_value), VP_INT, name, value, 0, NULL, 0, NULL};
    return v;
}

static inline vp_value vp_float(const char *name, double value) {
    vp_value v = {sizeof(vp_value), VP_FLOAT, name, 0, value, NULL, 0, NULL};
    return v;
}

static inline vp_value vp_string(const char *name, const char *value) {
    vp_value v = {sizeof(vp_value), VP_STRING, name, 0, 0, value, 0, NULL};
    return v;
}

// `type` is that of one element.
static inline vp_value vp_list(const char *name, uint32_t type, const void *list, int64_t count) {
    vp_value v = {sizeof(vp_value), type | VP_LIST, name, 0, 0, NULL, count, list};
    return v;
}

// For a property that may be missing, or an attribute that may be unset: the number or the string
// that `value`, which may be NULL, holds.
static inline double vp_number_or(const vp_value *value, double otherwise) {
    if (value && (value->type == VP_BOOL || value->type == VP_INT))
        return (double)value->i;
    return value && value->type == VP_FLOAT ? value->f : otherwise;
}

static inline const char *vp_string_or(const vp_value *value, const char *otherwise) {
    return value && value->type == VP_STRING ? value->s : otherwise;
}

#endif
