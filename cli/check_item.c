// From the JSON that describes an item to the item.
#include "check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_ITEM_BYTES (64 << 20)
enum { ROW_PADDING = 96 };

json_t *item_for_row(json_t *entry, size_t row) {
    return json_is_array(entry) ? json_array_get(entry, row % json_array_size(entry)) : entry;
}

bool has_only_props(json_t *described) {
    return json_object_size(described) == 1 && json_object_get(described, "props");
}

// ---- Descriptions

typedef struct description {
    vp_view view;
    const char *text; // the item's own bytes
    const char *file;
    json_t *values;
} description;

static const char *read_shape(json_t *shape, uint32_t dtype, vp_view *view) {
    int64_t sides[VP_MAX_DIMS];
    double count = 1;
    if (!dtype)
        return "the dtype is unknown; use NumPy's names, such as float32";
    if (!json_is_array(shape) || json_array_size(shape) > VP_MAX_DIMS)
        return "a tensor needs a shape: a list of up to 8 sizes";
    for (size_t i = 0; i < json_array_size(shape); i++) {
        sides[i] = json_integer_value(json_array_get(shape, i));
        count *= fmax(1, (double)sides[i]);
        if (!json_is_integer(json_array_get(shape, i)) || sides[i] < 0 || count > MAX_ITEM_BYTES)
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

static const char *read_tags(const char *matrix, const char *range, vp_view *view) {
    if (matrix) {
        view->matrix = !strcmp(matrix, "bt601")    ? VP_MATRIX_BT601
                       : !strcmp(matrix, "bt709")  ? VP_MATRIX_BT709
                       : !strcmp(matrix, "bt2020") ? VP_MATRIX_BT2020
                                                   : 0;
        if (!view->matrix)
            return "the matrix is bt601, bt709 or bt2020";
    }
    if (range && strcmp(range, "limited") && strcmp(range, "full"))
        return "the range is limited or full";
    if (range)
        view->range = strcmp(range, "full") ? VP_RANGE_LIMITED : VP_RANGE_FULL;
    return NULL;
}

// Returns what is wrong, or NULL.
static const char *describe(json_t *json, description *out, json_error_t *error) {
    const char *dtype = NULL;
    const char *format = NULL;
    const char *matrix = NULL;
    const char *range = NULL;
    const char *path = NULL;
    json_t *shape = NULL;
    json_t *props = NULL;
    json_int_t width = 0;
    json_int_t height = 0;
    json_int_t bytes = -1;
    struct stat file;
    *out = (description){.view = vp_bytes_view(0)};
    if (json_unpack_ex(json, error, JSON_STRICT,
                       "{s?s s?o s?s s?I s?I s?s s?s s?I s?s s?s s?s s?o s?o}", "dtype", &dtype,
                       "shape", &shape, "format", &format, "width", &width, "height", &height,
                       "matrix", &matrix, "range", &range, "bytes", &bytes, "text", &out->text,
                       "path", &path, "file", &out->file, "values", &out->values, "props", &props))
        return error->text;
    if (has_only_props(json))
        return NULL;
    if (!!dtype + !!format + (bytes >= 0) + !!out->text + !!path + !!out->file != 1)
        return "an item has exactly one of dtype, format, bytes, text, path and file";
    if ((shape && !dtype) || ((width || height || matrix || range) && !format))
        return "only a tensor has a shape, and only a picture a width, a height or colour tags";
    if (out->values && (out->text || path || out->file))
        return "a text, a path or a file has no \"values\"";
    if (dtype)
        return read_shape(shape, vp_dtype_from_name(dtype), &out->view);
    if (format) {
        const char *fault = read_picture(vp_format_from_name(format), width, height, &out->view);
        return fault ? fault : read_tags(matrix, range, &out->view);
    }
    if (out->file && (stat(out->file, &file) || !S_ISREG(file.st_mode)))
        return "its file is not a plain file";
    out->text = path ? path : out->text;
    if (out->text)
        bytes = (json_int_t)strlen(out->text);
    out->view = vp_bytes_view(out->file ? file.st_size : bytes);
    out->view.flags = out->text ? VP_VIEW_TEXT : 0;
    return NULL;
}

static void set_from_json(const elements *all, int64_t index, json_t *value) {
    const double number =
        json_is_string(value) ? number_named(json_string_value(value)) : json_number_value(value);
    element_set(all, index, number,
                json_is_integer(value) ? json_integer_value(value) : llrint(number));
}

// An integer must come back as it was given: 300 as uint8 would pass for 44.
static bool suits(uint32_t dtype, json_t *value) {
    if (is_float(dtype))
        return json_is_number(value) || number_named(json_string_value(value)) != 0;
    uint64_t room = 0;
    const elements one = {.dtype = dtype, .each = vp_dtype_bytes(dtype), .data = (uint8_t *)&room};
    set_from_json(&one, 0, value);
    return json_is_number(value) && element_at(&one, 0) == json_number_value(value);
}

static const char *values_fault(const description *item) {
    const elements all = elements_of(&item->view);
    if (all.count * all.each > MAX_ITEM_BYTES)
        return "an item may have up to 64 MiB";
    if (!item->values)
        return NULL;
    bool fine = json_is_array(item->values) && (int64_t)json_array_size(item->values) == all.count;
    for (int64_t i = 0; fine && i < all.count; i++)
        fine = suits(all.dtype, json_array_get(item->values, (size_t)i));
    return fine ? NULL
                : "\"values\" must be a flat list, with a number for each element that its type "
                  "can hold";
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

// ---- Items

// What fails here is vp check, and not the plugin.
static void must(vp_status status, const vp_error *err) {
    if (status != VP_OK)
        _exit(cli_report(err));
}

static void read_file(const char *path, const elements *into) {
    FILE *in = fopen(path, "rb");
    if (!in || fread(into->data, 1, (size_t)into->count, in) != (size_t)into->count)
        _exit(cli_fail(CLI_FAILED, "cannot read '%s'", path));
    fclose(in);
}

static void fill(const elements *all, const description *item, uint64_t seed) {
    if (all->count == 0)
        return;
    if (item->text)
        memcpy(all->data, item->text, (size_t)all->count);
    else if (item->file)
        read_file(item->file, all);
    else if (!item->values)
        elements_draw(all, seed);
    for (size_t i = 0; i < json_array_size(item->values); i++)
        set_from_json(all, (int64_t)i, json_array_get(item->values, i));
}

vp_item *item_make(vp_runtime *runtime, json_t *described, uint64_t seed) {
    description wanted;
    json_error_t error;
    describe(described, &wanted, &error);

    vp_item *item;
    vp_error err;
    must(vp_item_create(runtime, &wanted.view, VP_CPU, &item, &err), &err);
    must(vp_item_take(item, VP_WRITE, VP_NO_STREAM, &err), &err);
    const elements all = elements_of(vp_item_view(item));
    fill(&all, &wanted, seed);

    const vp_value **props = values_from_json(json_object_get(described, "props"));
    for (size_t i = 0; props[i]; i++)
        must(vp_item_set_prop(item, props[i], &err), &err);
    values_free(props);
    return item;
}

// Each of these two points a dense view at scattered memory of its own, and returns that.
static uint8_t *pad_rows(vp_view *view) {
    const int64_t padding = (int64_t)vp_plane_count(view->format) * view->height * ROW_PADDING;
    uint8_t *memory = must_allocate((size_t)(vp_picture_bytes(view) + padding));
    uint8_t *next = memory;
    for (int32_t plane = 0; plane < vp_plane_count(view->format); plane++) {
        view->planes[plane] = next;
        view->pitches[plane] += ROW_PADDING;
        next += view->pitches[plane] * vp_plane_height(view, plane);
    }
    return memory;
}

static uint8_t *reverse_with_gaps(vp_view *view) {
    const elements all = elements_of(view);
    uint8_t *memory = must_allocate((size_t)(2 * all.count * all.each));
    view->data = all.count ? memory + 2 * (all.count - 1) * all.each : memory;
    for (int32_t axis = 0; axis < view->ndim; axis++)
        view->strides[axis] *= -2;
    return memory;
}

vp_item *item_scatter(vp_runtime *runtime, vp_item *dense) {
    vp_view view = *vp_item_view(dense);
    if (view.kind == VP_BYTES)
        return dense;
    uint8_t *memory = view.kind == VP_PICTURE ? pad_rows(&view) : reverse_with_gaps(&view);

    vp_item *item;
    vp_error err;
    const vp_value *prop;
    must(vp_item_wrap(runtime, &view, free, memory, VP_NO_STREAM, &item, &err), &err);
    must(vp_item_copy(item, dense, VP_NO_STREAM, &err), &err);
    for (int32_t i = 0; (prop = vp_item_prop_at(dense, i)); i++)
        must(vp_item_set_prop(item, prop, &err), &err);
    vp_item_release(dense);
    return item;
}
