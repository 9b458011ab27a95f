// Puts a struct right before a page that faults, so that nothing can read or write past its size.
#ifndef VP_FENCE_H
#define VP_FENCE_H

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// Copies the first `size` bytes of a struct, and makes that its size.
static inline void *fence(const void *value, size_t size) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE))
        abort();
    uint32_t *copy = memcpy(pages + page - size, value, size);
    *copy = (uint32_t)size;
    return copy;
}

#define FENCED_WHOLE(type, ...) ((type *)fence(&(type){__VA_ARGS__}, sizeof(type)))

// With CUT_SHORT, a struct ends before the field `cut`, as if that had been added later.
#ifdef CUT_SHORT
#define FENCED(type, cut, ...) ((type *)fence(&(type){__VA_ARGS__}, offsetof(type, cut)))
#else
#define FENCED(type, cut, ...) FENCED_WHOLE(type, __VA_ARGS__)
#endif

#endif
