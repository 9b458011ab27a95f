// Between the JSON that describes an item, the packed copy that vp check keeps, and a real item.
#include "check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_ITEM_BYTES (64 << 20)
enum { ROW_PADDING = 96 };

json_t *item_for_row(json_t *entry, size_t row) {
    return json_is_array(entry) ? json_array_get(entry, row % json_array_size(entry)) : entry;
}

// ---- Elements

uint32_t sample_dtype(const sample *self) {
    if (self->view.kind != VP_PICTURE)
        return self->view.dtype;
    return vp_sample_bytes(self->view.format) == 1 ? VP_U8 : VP_U16;
}

static double from_half(uint16_t bits) {
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

static uint16_t to_half(double value) {
    const int exponent = (int)fmax(-14, logb(value));
    const double bits = (exponent + 14) * 1024 + rint(ldexp(fabs(value), 10 - exponent));
    return (uint16_t)((value < 0) << 15 | (int)fmin(bits, 31 << 10));
}

// The machine is little-endian, so each member starts at the low bytes.
typedef union element {
    int64_t integer;
    uint32_t bits;
    uint16_t half;
    float f32;
    double f64;
} element;

double sample_at(const sample *self, int64_t index) {
    const uint32_t dtype = sample_dtype(self);
    const int64_t bytes = vp_dtype_bytes(dtype);
    element value = {0};
    memcpy(&value, self->data + index * bytes, bytes < 8 ? (size_t)bytes : 8);
    switch (dtype) {
    case VP_F16:
        return from_half(value.half);
    case VP_BF16:
        value.bits <<= 16;
        return value.f32;
    case VP_F32:
        return value.f32;
    case VP_F64:
        return value.f64;
    case VP_I8:
        return (int8_t)value.integer;
    case VP_I16:
        return (int16_t)value.integer;
    case VP_I32:
        return (int32_t)value.integer;
    case VP_U64:
        return (double)(uint64_t)value.integer;
    default:
        return (double)value.integer;
    }
}

static void set_element(sample *self, int64_t index, double number, int64_t integer) {
    const uint32_t dtype = sample_dtype(self);
    const int64_t bytes = vp_dtype_bytes(dtype);
    element value = {.integer = integer};
    if (dtype == VP_F64)
        value.f64 = number;
    else if (dtype == VP_F32 || dtype == VP_BF16)
        value.f32 = (float)number;
    else if (dtype == VP_F16)
        value.half = to_half(number);
    if (dtype == VP_BF16)
        value.bits = (value.bits + 0x8000) >> 16;
    memcpy(self->data + index * bytes, &value, bytes < 8 ? (size_t)bytes : 8);
}

// Floats from -2 to 2, samples over their whole range, and wider integers from 0 to 99.
static void draw_element(sample *self, int64_t index, uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    const int64_t bits = (int64_t)(*state >> 40);
    int64_t integer = vp_dtype_bytes(sample_dtype(self)) > 2 ? bits % 100 : bits;
    if (self->view.kind == VP_PICTURE) {
        const int32_t depth = vp_format_depth(self->view.format);
        integer = bits % (1 << depth) << (self->view.format & VP_FORMAT_HIGH_BITS ? 16 - depth : 0);
    } else if (self->view.dtype == VP_B8) {
        integer = bits & 1;
    }
    set_element(self, index, ldexp((double)bits, -22) - 2, integer);
}

// ---- From JSON

static int64_t packed_bytes(const vp_view *view) {
    if (view->kind != VP_PICTURE)
        return vp_elements(view) * vp_dtype_bytes(view->dtype);
    int64_t bytes = 0;
    for (int32_t plane = 0; plane < vp_plane_count(view->format); plane++)
        bytes += vp_plane_row_bytes(view, plane) * vp_plane_height(view, plane);
    return bytes;
}

typedef struct description {
    vp_view view;
    const char *text; // the item's own bytes
    const char *file;
    json_t *values;
} description;

static const char *read_shape(json_t *shape, uint32_t dtype, vp_view *view) {
    int64_t sides[VP_MAX_DIMS];
    double elements = 1;
    if (!dtype)
        return "the dtype is unknown; use NumPy's names, such as float32";
    if (!json_is_array(shape) || json_array_size(shape) > VP_MAX_DIMS)
        return "a tensor needs a shape: a list of up to 8 sizes";
    for (size_t i = 0; i < json_array_size(shape); i++) {
        sides[i] = json_integer_value(json_array_get(shape, i));
        elements *= fmax(1, (double)sides[i]);
        if (!json_is_integer(json_array_get(shape, i)) || sides[i] < 0 || elements > MAX_ITEM_BYTES)
            return "a shape holds whole numbers from 0, for an item of up to 64 MiB";
    }
    *view = vp_tensor_view(dtype, (int32_t)json_array_size(shape), sides);
    return NULL;
}

static const char *read_picture(uint32_t format, json_int_t width, json_int_t height,
                                vp_view *view) {
    if (!format)
        return "the format is unknown; use FFmpeg's names, such as yuv420p";
    if (width < 1 || height < 1 || width > VP_MAX_PICTURE_SIDE || height > VP_MAX_PICTURE_SIDE)
        return "a picture needs a width and a height, from 1 to 65536";
    *view = vp_picture_view(format, (int32_t)width, (int32_t)height);
    return NULL;
}

// Returns what is wrong, or NULL.
static const char *describe(json_t *json, description *out, json_error_t *error) {
    const char *dtype = NULL;
    const char *format = NULL;
    const char *path = NULL;
    json_t *shape = NULL;
    json_t *props = NULL;
    json_int_t width = 0;
    json_int_t height = 0;
    json_int_t bytes = -1;
    struct stat file;
    *out = (description){.view = vp_bytes_view(0)};
    if (json_unpack_ex(json, error, JSON_STRICT, "{s?s s?o s?s s?I s?I s?I s?s s?s s?s s?o s?o}",
                       "dtype", &dtype, "shape", &shape, "format", &format, "width", &width,
                       "height", &height, "bytes", &bytes, "text", &out->text, "path", &path,
                       "file", &out->file, "values", &out->values, "props", &props))
        return error->text;
    if (!!dtype + !!format + (bytes >= 0) + !!out->text + !!path + !!out->file != 1)
        return "an item has exactly one of dtype, format, bytes, text, path and file";
    if (dtype)
        return read_shape(shape, vp_dtype_from_name(dtype), &out->view);
    if (format)
        return read_picture(vp_format_from_name(format), width, height, &out->view);
    if (out->file && (stat(out->file, &file) || !S_ISREG(file.st_mode)))
        return "its file is not a plain file";
    out->text = path ? path : out->text;
    if (out->text)
        bytes = (json_int_t)strlen(out->text);
    out->view = vp_bytes_view(out->file ? file.st_size : bytes);
    out->view.flags = out->text ? VP_VIEW_TEXT : 0;
    return NULL;
}

static const char *values_fault(const description *item) {
    const int64_t bytes = packed_bytes(&item->view);
    if (bytes > MAX_ITEM_BYTES)
        return "an item may have up to 64 MiB";
    if (!item->values)
        return NULL;
    const int64_t count = bytes / vp_dtype_bytes(sample_dtype(&(sample){.view = item->view}));
    bool numbers = json_is_array(item->values) && (int64_t)json_array_size(item->values) == count;
    for (int64_t i = 0; numbers && i < count; i++)
        numbers = json_is_number(json_array_get(item->values, (size_t)i));
    return numbers ? NULL : "\"values\" must be a flat list, with a number for each element";
}

bool item_is_valid(json_t *described, char why[TEXT_BYTES]) {
    description item;
    json_error_t error;
    const char *fault = describe(described, &item, &error);
    fault = fault ? fault : values_fault(&item);
    if (fault)
        snprintf(why, TEXT_BYTES, "%s", fault);
    return !fault;
}

static sample empty_sample(const vp_view *like, json_t *props) {
    const int64_t bytes = packed_bytes(like);
    return (sample){*like, must_allocate((size_t)bytes), bytes, props};
}

sample sample_make(json_t *described, uint64_t seed) {
    description item;
    json_error_t error;
    describe(described, &item, &error);
    sample made = empty_sample(&item.view, json_incref(json_object_get(described, "props")));
    if (item.text) {
        memcpy(made.data, item.text, (size_t)made.bytes);
    } else if (item.file) {
        FILE *in = fopen(item.file, "rb");
        if (!in || fread(made.data, 1, (size_t)made.bytes, in) != (size_t)made.bytes)
            exit(cli_fail(CLI_FAILED, "cannot read '%s'", item.file));
        fclose(in);
    } else {
        for (int64_t i = 0; i < made.bytes / vp_dtype_bytes(sample_dtype(&made)); i++) {
            json_t *value = json_array_get(item.values, (size_t)i);
            const double number = json_number_value(value);
            if (value)
                set_element(&made, i, number,
                            json_is_integer(value) ? json_integer_value(value) : llrint(number));
            else
                draw_element(&made, i, &seed);
        }
    }
    return made;
}

void sample_free(sample *self) {
    free(self->data);
    json_decref(self->props);
}

// ---- To and from items

// Points a view at memory of its own, which it returns, and puts the sample's data there.
static uint8_t *lay_out_picture(const sample *from, vp_view *view, int64_t padding) {
    uint8_t *memory = must_allocate((size_t)(from->bytes + 3 * padding * view->height));
    const uint8_t *next = from->data;
    uint8_t *to = memory;
    for (int32_t plane = 0; plane < vp_plane_count(view->format); plane++) {
        const int64_t row_bytes = vp_plane_row_bytes(view, plane);
        view->planes[plane] = to;
        view->pitches[plane] = row_bytes + padding;
        for (int32_t y = 0; y < vp_plane_height(view, plane); y++) {
            memcpy(to, next, (size_t)row_bytes);
            to += view->pitches[plane];
            next += row_bytes;
        }
    }
    return memory;
}

// The same, with `step` elements from each element to the next.
static uint8_t *lay_out_tensor(const sample *from, vp_view *view, int64_t step) {
    const int64_t each = vp_dtype_bytes(view->dtype);
    uint8_t *memory = must_allocate((size_t)(from->bytes * llabs(step)));
    uint8_t *first = step > 0 || !from->bytes ? memory : memory - (from->bytes - each) * step;
    for (int64_t at = 0; at < from->bytes; at += each)
        memcpy(first + at * step, from->data + at, (size_t)each);
    for (int32_t axis = 0; axis < view->ndim; axis++)
        view->strides[axis] *= step;
    view->data = first;
    return memory;
}

vp_status sample_to_item(vp_runtime *runtime, const sample *from, bool scattered, vp_item **out,
                         vp_error *err) {
    vp_view view = from->view;
    uint8_t *memory =
        view.kind == VP_PICTURE
            ? lay_out_picture(from, &view, scattered ? ROW_PADDING : 0)
            : lay_out_tensor(from, &view, scattered && view.kind == VP_TENSOR ? -2 : 1);
    VP_TRY(vp_item_wrap(runtime, &view, free, memory, VP_NO_STREAM, out, err));

    const vp_value **props = values_from_json(from->props);
    vp_status status = VP_OK;
    for (size_t i = 0; props[i] && status == VP_OK; i++)
        status = vp_item_set_prop(*out, props[i], err);
    values_free(props);
    return status;
}

static void pack(const vp_view *dense, uint8_t *to, int64_t bytes) {
    if (dense->kind != VP_PICTURE) {
        if (bytes)
            memcpy(to, dense->data, (size_t)bytes);
        return;
    }
    for (int32_t plane = 0; plane < vp_plane_count(dense->format); plane++) {
        const size_t row_bytes = (size_t)vp_plane_row_bytes(dense, plane);
        for (int32_t y = 0; y < vp_plane_height(dense, plane); y++, to += row_bytes)
            memcpy(to, (const uint8_t *)dense->planes[plane] + y * dense->pitches[plane],
                   row_bytes);
    }
}

vp_status sample_from_item(vp_item *item, sample *out, vp_error *err) {
    vp_item *dense;
    VP_TRY(vp_item_clone(item, VP_CPU, VP_NO_STREAM, &dense, err));
    vp_status status = vp_item_take(dense, VP_READ, VP_NO_STREAM, err);
    if (status == VP_OK) {
        *out = empty_sample(vp_item_view(dense), props_to_json(item));
        pack(vp_item_view(dense), out->data, out->bytes);
    }
    vp_item_release(dense);
    return status;
}
