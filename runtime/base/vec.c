#include "vec.h"

#include <string.h>

bool vec_grow(void *at, int32_t *capacity, int64_t needed, size_t each, const void *first) {
    int64_t wanted = MAX(needed, 2 * (int64_t)*capacity);
    void *grown = wanted <= INT32_MAX ? malloc((size_t)wanted * each) : NULL;
    if (!grown)
        return false;
    void *old;
    memcpy(&old, at, sizeof old);
    memcpy(grown, old, (size_t)*capacity * each);
    if (old != first)
        free(old);
    memcpy(at, &grown, sizeof grown);
    *capacity = (int32_t)wanted;
    return true;
}
