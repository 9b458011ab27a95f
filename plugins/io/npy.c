// NumPy's .npy format, version 1.0: items of one shape, stacked along a new first axis.
#include "format.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PREAMBLE_BYTES = 10, ALIGNMENT = 64, MAX_COUNT_DIGITS = 19, MAX_SHAPE_TEXT = 176 };

// One item, as an array. A picture keeps its format, so that its planes keep their meaning.
static vp_view as_array(const vp_view *item) {
    vp_view array = vp_as_tensor_view(item);
    array.format = item->kind == VP_PICTURE ? item->format : 0;
    return array;
}

static bool same_array(const vp_view *a, const vp_view *b) {
    return a->dtype == b->dtype && a->format == b->format && a->ndim == b->ndim &&
           !memcmp(a->shape, b->shape, a->ndim * sizeof *a->shape);
}

// NumPy's letter for a type, or 0 if it has none.
static char type_letter(uint32_t dtype) {
    static const char by_dlpack_code[] = {'i', 'u', 'f', 0, 0, 'c', 'b'};
    uint32_t code = dtype & 255;
    if (code >= sizeof by_dlpack_code || (code == 2 && vp_dtype_bytes(dtype) == 1))
        return 0;
    return by_dlpack_code[code];
}

static const char *shape_text(char text[static MAX_SHAPE_TEXT], const vp_view *array) {
    int length = 0;
    text[0] = '\0';
    for (int32_t i = 0; i < array->ndim; i++)
        length += snprintf(text + length, MAX_SHAPE_TEXT - length, "%s%" PRId64, i ? ", " : "",
                           array->shape[i]);
    return text;
}

// The header has room for any count, so that it can be replaced in place.
static void make_header(sink *out, const vp_view *array, int64_t count) {
    char shape[MAX_SHAPE_TEXT];
    char *text = out->head + PREAMBLE_BYTES;
    int64_t bytes = vp_dtype_bytes(array->dtype);
    char order = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';
    int length = snprintf(text, SINK_MAX_HEAD - PREAMBLE_BYTES,
                          "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (%" PRId64 ", %s)}",
                          bytes == 1 ? '|' : order, type_letter(array->dtype), (int)bytes, count,
                          shape_text(shape, array));
    int longest = PREAMBLE_BYTES + length - snprintf(NULL, 0, "%" PRId64, count) + MAX_COUNT_DIGITS;
    out->head_size = (longest / ALIGNMENT + 1) * ALIGNMENT;

    const char preamble[PREAMBLE_BYTES] = {
        '\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, (char)(out->head_size - PREAMBLE_BYTES), 0};
    memcpy(out->head, preamble, PREAMBLE_BYTES);
    memset(text + length, ' ', out->head_size - PREAMBLE_BYTES - length);
    out->head[out->head_size - 1] = '\n';
}

static vp_status start(vp_call *call, document *file, const vp_view *array) {
    if (!type_letter(array->dtype))
        return vp->fail(call, VP_ERR_USAGE,
                        "NumPy has no %s: convert to float16 or float32, or use io.write_raw",
                        vp->dtype_name(array->dtype));
    vp_view *first = malloc(sizeof *first);
    if (!first)
        return vp_no_memory(call);
    *first = *array;
    file->state = first;
    make_header(file->out, array, 0);
    return sink_write(call, file->out, file->out->head, file->out->head_size);
}

static const char *type_name(const vp_view *array) {
    return array->format ? vp->format_name(array->format) : vp->dtype_name(array->dtype);
}

static vp_status add(vp_call *call, document *file, const vp_view *item) {
    vp_view array = as_array(item);
    const vp_view *first = file->state;
    if (!first) {
        VP_TRY(start(call, file, &array));
    } else if (!same_array(first, &array)) {
        char before[MAX_SHAPE_TEXT];
        char now[MAX_SHAPE_TEXT];
        return vp->fail(call, VP_ERR_INPUT,
                        "'%s' holds %s of shape (%s), so item %" PRId64
                        ", %s of shape (%s), does not fit; make them alike with image.resize "
                        "size=H,W and image.convert, or write a file per input with {name}.npy",
                        file->out->name, type_name(first), shape_text(before, first), file->rows,
                        type_name(&array), shape_text(now, &array));
    }
    return raw_format.add(call, file, item);
}

static vp_status seal(vp_call *call, document *file) {
    if (!file->state) {
        vp_view scalar = vp_tensor_view(VP_F32, 0, NULL);
        return start(call, file, &scalar);
    }
    make_header(file->out, file->state, file->rows);
    return VP_OK;
}

const format npy_format = {.revises = true, .add = add, .seal = seal, .forget = free};
