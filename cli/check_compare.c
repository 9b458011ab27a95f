// Comparing results with each other, and with what the fixtures expect.
#include "check.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SAY(how, ...) (append_text(how, TEXT_BYTES, "", __VA_ARGS__), true)

static bool is_float(uint32_t dtype) {
    return dtype == VP_F16 || dtype == VP_BF16 || dtype == VP_F32 || dtype == VP_F64;
}

// What rounding in another order may cost. Image samples may be a level apart.
static double usual_tolerance(uint32_t dtype) {
    if (dtype == VP_F16 || dtype == VP_BF16)
        return dtype == VP_F16 ? 2e-3 : 2e-2;
    return is_float(dtype) ? 1e-4 : dtype == VP_U8 || dtype == VP_U16;
}

// The tolerance is absolute, but for floats above 1, where it is relative.
static bool is_close(double a, double b, uint32_t dtype, double tolerance) {
    const double allowed = tolerance < 0 ? usual_tolerance(dtype) : tolerance;
    if (!isfinite(a) || !isfinite(b))
        return allowed > 0 && (a == b || (isnan(a) && isnan(b)));
    return allowed > 0 && fabs(a - b) <= allowed * (is_float(dtype) ? fmax(1, fabs(a)) : 1);
}

static void layout_text(const vp_view *view, char *text, size_t size) {
    if (view->kind == VP_PICTURE) {
        snprintf(text, size, "%s %dx%d", vp_format_name(view->format), view->width, view->height);
        return;
    }
    char shape[200] = "";
    for (int32_t axis = 0; axis < view->ndim; axis++)
        append_text(shape, sizeof shape, ", ", "%" PRId64, view->shape[axis]);
    snprintf(text, size, "%s [%s]", view->kind == VP_BYTES ? "bytes" : vp_dtype_name(view->dtype),
             shape);
}

static bool layouts_differ(const sample *a, const sample *b, char *how) {
    char first[256];
    char second[256];
    layout_text(&a->view, first, sizeof first);
    layout_text(&b->view, second, sizeof second);
    return strcmp(first, second) && SAY(how, "%s against %s", first, second);
}

static bool data_differ(const sample *a, const sample *b, double tolerance, char *how) {
    const uint32_t dtype = sample_dtype(a);
    const int64_t each = vp_dtype_bytes(dtype);
    if (!memcmp(a->data, b->data, (size_t)a->bytes))
        return false;
    if (a->view.kind == VP_BYTES)
        tolerance = EXACTLY;
    for (int64_t i = 0; i < a->bytes / each; i++)
        if (memcmp(a->data + i * each, b->data + i * each, (size_t)each) &&
            !is_close(sample_at(a, i), sample_at(b, i), dtype, tolerance))
            return SAY(how, "element %" PRId64 " is %.9g against %.9g", i, sample_at(a, i),
                       sample_at(b, i));
    return false;
}

static bool values_match(json_t *a, json_t *b, double tolerance) {
    if (json_is_object(a))
        a = json_object_get(a, "path");
    if (json_is_number(a) && json_is_number(b) && (json_is_real(a) || json_is_real(b)))
        return json_number_value(a) == json_number_value(b) ||
               is_close(json_number_value(a), json_number_value(b), VP_F64, tolerance);
    if (!json_is_array(a) || !json_is_array(b) || json_array_size(a) != json_array_size(b))
        return json_equal(a, b);
    for (size_t i = 0; i < json_array_size(a); i++)
        if (!values_match(json_array_get(a, i), json_array_get(b, i), tolerance))
            return false;
    return true;
}

// Whether `b` lacks or contradicts any of `a`.
static bool props_differ(json_t *a, json_t *b, double tolerance, char *how) {
    const char *name;
    json_t *value;
    json_object_foreach(a, name, value) {
        if (values_match(value, json_object_get(b, name), tolerance))
            continue;
        char *first = json_dumps(value, JSON_ENCODE_ANY);
        char *second = json_dumps(json_object_get(b, name), JSON_ENCODE_ANY);
        append_text(how, TEXT_BYTES, "", "the property %s is %s against %s", name,
                    first ? first : "?", second ? second : "none");
        free(first);
        free(second);
        return true;
    }
    return false;
}

static void start_at(char *how, size_t row, size_t output) {
    snprintf(how, TEXT_BYTES, "in row %zu of output %zu, ", row, output);
}

bool results_differ(const result *a, const result *b, double tolerance, char how[TEXT_BYTES]) {
    how[0] = '\0';
    if (a->status != VP_OK || b->status != VP_OK)
        return SAY(how, "one run failed: %s", (a->status != VP_OK ? a : b)->err.message);
    if (a->rows != b->rows)
        return SAY(how, "%d rows against %d", a->rows, b->rows);
    for (int32_t i = 0; i < a->rows * a->outputs; i++) {
        const sample *x = &a->samples[i];
        const sample *y = &b->samples[i];
        start_at(how, (size_t)(i / a->outputs), (size_t)(i % a->outputs));
        if (layouts_differ(x, y, how) || data_differ(x, y, tolerance, how) ||
            props_differ(x->props, y->props, tolerance, how) ||
            props_differ(y->props, x->props, tolerance, how))
            return true;
    }
    return false;
}

static bool sample_is_unexpected(const sample *got, json_t *expected, double tolerance, char *how) {
    json_t *props = json_object_get(expected, "props");
    if (props_differ(props, got->props, tolerance, how))
        return true;
    if (props && json_object_size(expected) == 1)
        return false;
    sample wanted = sample_make(expected, 0);
    const bool has_data = json_object_get(expected, "values") ||
                          (wanted.view.kind == VP_BYTES && !json_object_get(expected, "bytes"));
    // The author wrote integers down exactly, so no level is forgiven unless the case says so.
    if (tolerance < 0 && !is_float(sample_dtype(got)))
        tolerance = EXACTLY;
    const bool differs = layouts_differ(&wanted, got, how) ||
                         (has_data && data_differ(&wanted, got, tolerance, how));
    sample_free(&wanted);
    return differs;
}

bool result_is_unexpected(const result *got, json_t *expect, double tolerance,
                          char how[TEXT_BYTES]) {
    size_t output;
    json_t *entry;
    json_array_foreach(expect, output, entry) {
        for (size_t row = 0; row < (json_is_array(entry) ? json_array_size(entry) : 1); row++) {
            start_at(how, row, output);
            if (row >= (size_t)got->rows)
                return SAY(how, "an item against none");
            const sample *each = &got->samples[row * (size_t)got->outputs + output];
            if (sample_is_unexpected(each, item_for_row(entry, row), tolerance, how))
                return true;
        }
    }
    return false;
}
