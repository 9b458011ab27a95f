// Owned copies of values, and sets of them that items share until one changes.
#ifndef VP_BASE_PROPS_H
#define VP_BASE_PROPS_H

#include "text.h"

#include <stdatomic.h>
#include <vp_abi/value.h>

#define MAX_PROPS 1024

// Checks a value from outside and copies all of it into one allocation.
vp_status value_copy(const vp_value *value, const vp_value **out, vp_error *err);
void value_release(const vp_value *copy);
const char *value_type_name(uint32_t type);

// A value as a list: a single one has one element, and an unset one none.
typedef union value_element {
    int64_t i;
    double f;
    const char *s;
} value_element;

int64_t value_length(const vp_value *value);
value_element value_at(const vp_value *value, int64_t index);

// NULL is the empty set.
typedef struct props {
    atomic_int refs;
    int32_t count, capacity;
    const vp_value *at[];
} props;

static inline props *props_share(props *set) {
    if (set)
        atomic_fetch_add_explicit(&set->refs, 1, memory_order_relaxed);
    return set;
}

void props_release(props *set);
const vp_value *props_find(const props *set, const char *name);
vp_status props_set(props **set, const vp_value *value, vp_error *err);
vp_status props_put(props **set, const vp_value *copy, vp_error *err); // shares the copy
vp_status props_overlay(props **set, props *top, vp_error *err);

// The first few, as "path='a.mp4', index=3", to say which item a message is about.
text props_describe(const props *set);

#endif
