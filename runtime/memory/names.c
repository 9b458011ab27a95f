// The names of element types and pixel formats.
#include "vec.h"

#include <string.h>
#include <vp_abi/runtime.h>

typedef struct named {
    const char *name;
    uint32_t value;
} named;

static const named dtypes[] = {
    {"int8", VP_I8},
    {"int16", VP_I16},
    {"int32", VP_I32},
    {"int64", VP_I64},
    {"uint8", VP_U8},
    {"uint16", VP_U16},
    {"uint32", VP_U32},
    {"uint64", VP_U64},
    {"float16", VP_F16},
    {"float32", VP_F32},
    {"float64", VP_F64},
    {"bfloat16", VP_BF16},
    {"bool", VP_B8},
    {"complex64", VP_DTYPE(5, 64)},
    {"complex128", VP_DTYPE(5, 128)},
};

// clang-format off
#define DEPTHS(name, layout, x, y)                                                                 \
    {name, VP_FORMAT(layout, 8, x, y)},         {name "9le", VP_FORMAT(layout, 9, x, y)},          \
    {name "10le", VP_FORMAT(layout, 10, x, y)}, {name "12le", VP_FORMAT(layout, 12, x, y)},        \
    {name "14le", VP_FORMAT(layout, 14, x, y)}, {name "16le", VP_FORMAT(layout, 16, x, y)}
#define INTERLEAVED(name, prefix, x, y)                                                            \
    {name, VP_FORMAT(VP_LAYOUT_NV, 8, x, y)},                                                      \
    {prefix "10le", VP_FORMAT(VP_LAYOUT_NV, 10, x, y) | VP_FORMAT_HIGH_BITS},                      \
    {prefix "12le", VP_FORMAT(VP_LAYOUT_NV, 12, x, y) | VP_FORMAT_HIGH_BITS},                      \
    {prefix "16le", VP_FORMAT(VP_LAYOUT_NV, 16, x, y)}
#define PACKED(name, deep_name, layout)                                                            \
    {name, VP_FORMAT(layout, 8, 0, 0)}, {deep_name, VP_FORMAT(layout, 16, 0, 0)}
// clang-format on

static const named formats[] = {
    DEPTHS("gray", VP_LAYOUT_GRAY, 0, 0),
    DEPTHS("yuv420p", VP_LAYOUT_YUV, 1, 1),
    DEPTHS("yuv422p", VP_LAYOUT_YUV, 1, 0),
    DEPTHS("yuv444p", VP_LAYOUT_YUV, 0, 0),
    DEPTHS("yuv440p", VP_LAYOUT_YUV, 0, 1),
    DEPTHS("gbrp", VP_LAYOUT_GBR, 0, 0),
    {"yuv411p", VP_FORMAT(VP_LAYOUT_YUV, 8, 2, 0)},
    {"yuv410p", VP_FORMAT(VP_LAYOUT_YUV, 8, 2, 2)},
    INTERLEAVED("nv12", "p0", 1, 1),
    INTERLEAVED("nv16", "p2", 1, 0),
    INTERLEAVED("nv24", "p4", 0, 0),
    PACKED("rgb24", "rgb48le", VP_LAYOUT_RGB),
    PACKED("bgr24", "bgr48le", VP_LAYOUT_BGR),
    PACKED("rgba", "rgba64le", VP_LAYOUT_RGBA),
    PACKED("bgra", "bgra64le", VP_LAYOUT_BGRA),
};

// As in FFmpeg, the "le" that ends a name may be left out.
static uint32_t value_of(const named *table, int32_t count, const char *name) {
    size_t length = name ? strlen(name) : 0;
    for (int32_t i = 0; i < count && length; i++)
        if (strncmp(table[i].name, name, length) == 0 &&
            (!table[i].name[length] || strcmp(table[i].name + length, "le") == 0))
            return table[i].value;
    return 0;
}

static const char *name_of(const named *table, int32_t count, uint32_t value) {
    for (int32_t i = 0; i < count; i++)
        if (table[i].value == value)
            return table[i].name;
    return "unknown";
}

uint32_t vp_format_from_name(const char *name) { return value_of(formats, LENGTH(formats), name); }
const char *vp_format_name(uint32_t format) { return name_of(formats, LENGTH(formats), format); }
uint32_t vp_dtype_from_name(const char *name) { return value_of(dtypes, LENGTH(dtypes), name); }
const char *vp_dtype_name(uint32_t dtype) { return name_of(dtypes, LENGTH(dtypes), dtype); }
