// Structs that cross the ABI start with their size, and may be older or newer than ours.
#ifndef VP_BASE_SIZED_H
#define VP_BASE_SIZED_H

#include "fail.h"

#include <stdint.h>
#include <string.h>

enum { MOST_SIZED_BYTES = 4096 }; // a larger size was never set

static inline uint32_t sized_size(const void *theirs) {
    uint32_t size;
    memcpy(&size, theirs, sizeof size);
    return size;
}

// Copies their struct, which may be NULL, into ours. Fields that theirs lacks are zero.
static inline void sized_read(void *ours, uint32_t size, const void *theirs) {
    if (theirs && sized_size(theirs) >= size) {
        memcpy(ours, theirs, size);
    } else {
        memset(ours, 0, size);
        if (theirs)
            memcpy(ours, theirs, sized_size(theirs));
    }
    memcpy(ours, &size, sizeof size);
}

// Fills in as much of their struct as both sides know.
static inline vp_status sized_write(void *theirs, const void *ours, uint32_t size, vp_error *err) {
    uint32_t given = sized_size(theirs);
    if (given <= sizeof size || given > MOST_SIZED_BYTES || given % 8 != 0)
        return fail(err, VP_ERR_USAGE,
                    "the struct to fill in has the size %u; set it to its sizeof", given);
    memcpy((char *)theirs + sizeof size, (const char *)ours + sizeof size,
           (given < size ? given : size) - sizeof size);
    return VP_OK;
}

#endif
