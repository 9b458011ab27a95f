// Structs that cross the ABI start with their size, and may be older or newer than ours.
#ifndef VP_BASE_SIZED_H
#define VP_BASE_SIZED_H

#include <stdint.h>
#include <string.h>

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
static inline void sized_write(void *theirs, const void *ours, uint32_t size) {
    uint32_t common = sized_size(theirs) < size ? sized_size(theirs) : size;
    if (common > sizeof size)
        memcpy((char *)theirs + sizeof size, (const char *)ours + sizeof size,
               common - sizeof size);
}

#endif
