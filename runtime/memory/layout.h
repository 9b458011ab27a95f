// The arithmetic of views: checking them, laying them out and comparing them.
#ifndef VP_MEMORY_LAYOUT_H
#define VP_MEMORY_LAYOUT_H

#include "text.h"

#include <string.h>
#include <vp_abi/picture.h>

// No item is larger, so sums and small multiples of sizes cannot overflow.
#define MAX_ITEM_BYTES (INT64_C(1) << 46)

#define PICTURE_FIELDS offsetof(vp_view, format)

// In two pieces, since for the whole GCC picks `rep movsq`, which takes 20 ns to start.
static inline void layout_copy(vp_view *to, const vp_view *from) {
    memcpy(to, from, PICTURE_FIELDS);
    memcpy(&to->format, &from->format, sizeof *to - PICTURE_FIELDS);
}

// Copies and checks a view from outside, as far as its shape. Fields of other kinds are cleared.
vp_status layout_read(vp_view *out, const vp_view *theirs, vp_error *err);

// Checks the rest of a view that describes existing memory.
vp_status layout_check_memory(vp_view *view, vp_error *err);

// Whether their extents meet, though perhaps no element does.
bool layout_overlaps(const vp_view *a, const vp_view *b);

// Whether a stride of 0 repeats elements.
bool layout_is_broadcast(const vp_view *view);

// Gives a view dense strides or pitches, and returns how many bytes it then takes.
int64_t layout_pack(vp_view *view);

// Points a packed view at its memory.
void layout_place(vp_view *view, void *memory);

// The addresses from the lowest byte to just past the highest. Both are 0 if it is empty.
void layout_extent(const vp_view *view, uintptr_t *low, uintptr_t *high);

// The bytes of data, without gaps.
int64_t layout_bytes(const vp_view *view);

void *layout_start(const vp_view *view);
bool layout_is_dense(const vp_view *view);

// Whether the data can be copied from one to the other. Bytes count as a tensor.
bool layout_matches(const vp_view *a, const vp_view *b);

// "a float32 tensor of shape (3, 224, 224)"
text layout_describe(const vp_view *view);

#endif
