// Where an item's data lies and how it is laid out.
#ifndef VP_ABI_VIEW_H
#define VP_ABI_VIEW_H

#include "base.h"

// Kinds of item. They are bits, so that a port can accept several.
#define VP_TENSOR 1U
#define VP_BYTES 2U // laid out as a one-dimensional tensor of VP_U8
#define VP_PICTURE 4U

// An element type is DLPack's type code and a number of bits, which is a multiple of 8.
#define VP_DTYPE(code, bits) ((uint32_t)(code) | (uint32_t)(bits) << 8)
#define VP_I8 VP_DTYPE(0, 8)
#define VP_I16 VP_DTYPE(0, 16)
#define VP_I32 VP_DTYPE(0, 32)
#define VP_I64 VP_DTYPE(0, 64)
#define VP_U8 VP_DTYPE(1, 8)
#define VP_U16 VP_DTYPE(1, 16)
#define VP_U32 VP_DTYPE(1, 32)
#define VP_U64 VP_DTYPE(1, 64)
#define VP_F16 VP_DTYPE(2, 16)
#define VP_F32 VP_DTYPE(2, 32)
#define VP_F64 VP_DTYPE(2, 64)
#define VP_BF16 VP_DTYPE(4, 16)
#define VP_B8 VP_DTYPE(6, 8) // bool

#define VP_MAX_DIMS 8
#define VP_MAX_PLANES 4

#define VP_VIEW_READ_ONLY 1U // others still need the data; whoever wants to write gets a copy
#define VP_VIEW_TEXT 2U      // VP_BYTES that are text, such as a path; there is no closing NUL

// An item's view never changes, and lives as long as the item.
//
// An item is dense if it has no gaps: a tensor in row-major order, or a picture whose pitches are
// its rows' lengths and whose planes lie back to back.
//
// A view also describes an item to be made. An allocation reads the kind, VP_VIEW_TEXT and either
// dtype, ndim and shape, or the picture's format, size and tags. Wrapping reads the rest as well.
typedef struct vp_view {
    uint32_t size;
    uint32_t kind;  // 0: VP_TENSOR
    vp_item *item;  // the item that this is the view of
    int32_t device; // where the data lies
    uint32_t flags; // VP_VIEW_*

    // Tensors and bytes.
    uint32_t dtype;
    int32_t ndim;
    void *data; // the first element
    int64_t shape[VP_MAX_DIMS];
    int64_t strides[VP_MAX_DIMS]; // in elements; may be negative, and zero if read-only

    // Pictures; picture.h has the values.
    uint32_t format;
    int32_t width;
    int32_t height;
    uint8_t matrix;
    uint8_t range;
    uint8_t transfer;
    uint8_t primaries;
    uint32_t siting;
    int32_t aspect_num; // a pixel's width over its height; 0: square
    int32_t aspect_den;
    uint32_t reserved;
    void *planes[VP_MAX_PLANES];
    int64_t pitches[VP_MAX_PLANES]; // in bytes; at least a row's length
} vp_view;

static inline int64_t vp_dtype_bytes(uint32_t dtype) { return (dtype >> 8 & 255) / 8; }

// How many elements `data` has, which for a picture is 0.
static inline int64_t vp_elements(const vp_view *view) {
    uint64_t count = view->kind != VP_PICTURE;
    for (int32_t i = 0; i < view->ndim; i++)
        count *= (uint64_t)view->shape[i];
    return (int64_t)count;
}

// Describes a dense row-major tensor on the CPU. Set `data` to wrap memory with it.
static inline vp_view vp_tensor_view(uint32_t dtype, int32_t ndim, const int64_t *shape) {
    static vp_view zero;
    vp_view view = zero;
    uint64_t stride = 1;
    view.size = sizeof(vp_view);
    view.kind = VP_TENSOR;
    view.dtype = dtype;
    view.ndim = ndim;
    for (int32_t i = ndim <= VP_MAX_DIMS ? ndim - 1 : -1; i >= 0; i--) {
        view.shape[i] = shape[i];
        view.strides[i] = (int64_t)stride;
        stride *= (uint64_t)shape[i];
    }
    return view;
}

static inline vp_view vp_bytes_view(int64_t length) {
    vp_view view = vp_tensor_view(VP_U8, 1, &length);
    view.kind = VP_BYTES;
    return view;
}

#endif
