// A growing array whose first few elements need no allocation. It must not be moved.
#ifndef VP_BASE_VEC_H
#define VP_BASE_VEC_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#define LENGTH(array) ((int32_t)(sizeof(array) / sizeof((array)[0]))) // NOLINT(*-sizeof-expression)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

// NOLINTBEGIN(bugprone-macro-parentheses)
#define VEC(type, inline_count)                                                                    \
    struct {                                                                                       \
        type *at;                                                                                  \
        int32_t count, capacity;                                                                   \
        type first[inline_count];                                                                  \
    }
// NOLINTEND(bugprone-macro-parentheses)

#define vec_init(v) ((v)->at = (v)->first, (v)->count = 0, (v)->capacity = LENGTH((v)->first))
#define vec_free(v) ((v)->at == (v)->first ? (void)0 : free((void *)(v)->at))

// Both are false if memory ran out, and the array is then unchanged.
#define vec_reserve(v, needed)                                                                     \
    ((needed) <= (v)->capacity ||                                                                  \
     vec_grow((void *)&(v)->at, &(v)->capacity, needed, sizeof((v)->first) / LENGTH((v)->first),   \
              (const void *)(v)->first))
#define vec_push(v, ...)                                                                           \
    (vec_reserve(v, (int64_t)(v)->count + 1) && ((v)->at[(v)->count++] = __VA_ARGS__, true))

bool vec_grow(void *at, int32_t *capacity, int64_t needed, size_t each, const void *first);

#endif
