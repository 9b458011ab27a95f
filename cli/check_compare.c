// Comparing results with each other, and with what the fixtures expect.
#include "check.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define SAY(how, ...) (append_text(how, TEXT_BYTES, "", __VA_ARGS__), true)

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

static bool layouts_differ(const vp_view *a, const vp_view *b, char *how) {
    char first[256];
    char second[256];
    layout_text(a, first, sizeof first);
    layout_text(b, second, sizeof second);
    return strcmp(first, second) && SAY(how, "%s against %s", first, second);
}

// Whether `b` contradicts a tag that `a` has.
static bool tags_differ(const vp_view *a, const vp_view *b, char *how) {
    const struct {
        const char *name;
        uint32_t a, b;
    } tags[] = {
        {"matrix", a->matrix, b->matrix},       {"range", a->range, b->range},
        {"transfer", a->transfer, b->transfer}, {"primaries", a->primaries, b->primaries},
        {"siting", a->siting, b->siting},
    };
    for (size_t i = 0; i < sizeof tags / sizeof *tags; i++)
        if (tags[i].a && tags[i].a != tags[i].b)
            return SAY(how, "the tag %s is %u against %u", tags[i].name, tags[i].a, tags[i].b);
    return false;
}

static bool data_differ(const vp_view *a, const vp_view *b, double tolerance, char *how) {
    const elements x = elements_of(a);
    const elements y = elements_of(b);
    if (x.count == 0 || !memcmp(x.data, y.data, (size_t)(x.count * x.each)))
        return false;
    if (a->kind == VP_BYTES)
        tolerance = EXACTLY;
    for (int64_t i = 0; i < x.count; i++)
        if (memcmp(x.data + i * x.each, y.data + i * x.each, (size_t)x.each) &&
            !is_close(element_at(&x, i), element_at(&y, i), x.dtype, tolerance))
            return SAY(how, "element %" PRId64 " is %.9g against %.9g", i, element_at(&x, i),
                       element_at(&y, i));
    return false;
}

// ---- Properties

static int64_t length_of(const vp_value *value) { return value->type & VP_LIST ? value->count : 1; }

// A list's member, or else the value itself.
static vp_value member_of(const vp_value *value, int64_t index) {
    if (value->type == (VP_INT | VP_LIST))
        return vp_int(value->name, ((const int64_t *)value->list)[index]);
    if (value->type == (VP_FLOAT | VP_LIST))
        return vp_float(value->name, ((const double *)value->list)[index]);
    if (value->type == (VP_STRING | VP_LIST))
        return vp_string(value->name, ((const char *const *)value->list)[index]);
    return *value;
}

static bool members_match(const vp_value *a, const vp_value *b, double tolerance) {
    if (a->type != VP_FLOAT && b->type != VP_FLOAT)
        return a->type == b->type && (a->type == VP_STRING ? !strcmp(a->s, b->s) : a->i == b->i);
    const double x = a->type == VP_STRING ? number_named(a->s) : vp_number_or(a, 0);
    const double y = vp_number_or(b, 0);
    if ((a->type == VP_STRING && x == 0) || b->type == VP_STRING)
        return false;
    return x == y || (isnan(x) && isnan(y)) || is_close(x, y, VP_F64, tolerance);
}

static void say_member(char *how, const char *before, const vp_value *whole, int64_t index) {
    if (!whole || index >= length_of(whole)) {
        append_text(how, TEXT_BYTES, "", "%s none", before);
        return;
    }
    const vp_value member = member_of(whole, index);
    if (member.type == VP_STRING)
        append_text(how, TEXT_BYTES, "", "%s \"%s\"", before, member.s);
    else if (member.type == VP_BOOL)
        append_text(how, TEXT_BYTES, "", "%s %s", before, member.i ? "true" : "false");
    else if (member.type == VP_INT)
        append_text(how, TEXT_BYTES, "", "%s %" PRId64, before, member.i);
    else
        append_text(how, TEXT_BYTES, "", "%s %.17g", before, member.f);
}

static bool prop_differs(const vp_value *a, const vp_value *b, double tolerance, char *how) {
    if (b && (a->type ^ b->type) & VP_LIST)
        return SAY(how, "the property %s is a list on one side only", a->name);
    int64_t at = 0;
    for (; b && at < length_of(a) && at < length_of(b); at++) {
        const vp_value x = member_of(a, at);
        const vp_value y = member_of(b, at);
        if (!members_match(&x, &y, tolerance))
            break;
    }
    if (b && at == length_of(a) && at == length_of(b))
        return false;
    append_text(how, TEXT_BYTES, "", "the property %s", a->name);
    if (a->type & VP_LIST)
        append_text(how, TEXT_BYTES, "", "[%" PRId64 "]", at);
    say_member(how, " is", a, at);
    say_member(how, " against", b, at);
    return true;
}

// Whether `b` lacks or contradicts any of `a`'s.
static bool props_differ(const vp_item *a, const vp_item *b, double tolerance, char *how) {
    const vp_value *prop;
    for (int32_t i = 0; (prop = vp_item_prop_at(a, i)); i++)
        if (prop_differs(prop, vp_item_prop(b, prop->name), tolerance, how))
            return true;
    return false;
}

// ---- Results

static bool items_differ(const vp_item *a, const vp_item *b, double tolerance, char *how) {
    const vp_view *x = vp_item_view(a);
    const vp_view *y = vp_item_view(b);
    return layouts_differ(x, y, how) || tags_differ(x, y, how) || tags_differ(y, x, how) ||
           data_differ(x, y, tolerance, how) || props_differ(a, b, tolerance, how) ||
           props_differ(b, a, tolerance, how);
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
        start_at(how, (size_t)(i / a->outputs), (size_t)(i % a->outputs));
        if (items_differ(a->items[i], b->items[i], tolerance, how))
            return true;
    }
    return false;
}

// Whether `got` lacks anything that `wanted`, which was made from `expected`, states.
static bool item_is_unexpected(json_t *expected, const vp_item *wanted, const vp_item *got,
                               double tolerance, char *how) {
    if (props_differ(wanted, got, tolerance, how))
        return true;
    if (has_only_props(expected))
        return false;
    const vp_view *x = vp_item_view(wanted);
    const vp_view *y = vp_item_view(got);
    const bool has_data = json_object_get(expected, "values") ||
                          (x->kind == VP_BYTES && !json_object_get(expected, "bytes"));
    // The author wrote integers down exactly, so no level is forgiven unless the case says so.
    if (tolerance < 0 && !is_float(elements_of(x).dtype))
        tolerance = EXACTLY;
    return layouts_differ(x, y, how) || tags_differ(x, y, how) ||
           (has_data && data_differ(x, y, tolerance, how));
}

bool result_is_unexpected(vp_runtime *runtime, const result *got, json_t *expect, double tolerance,
                          char how[TEXT_BYTES]) {
    size_t output;
    json_t *entry;
    json_array_foreach(expect, output, entry) {
        for (size_t row = 0; row < (json_is_array(entry) ? json_array_size(entry) : 1); row++) {
            start_at(how, row, output);
            if (row >= (size_t)got->rows)
                return SAY(how, "an item against none");
            json_t *expected = item_for_row(entry, row);
            const vp_item *item = got->items[row * (size_t)got->outputs + output];
            vp_item *wanted = item_make(runtime, expected, 0);
            const bool differs = item_is_unexpected(expected, wanted, item, tolerance, how);
            vp_item_release(wanted);
            if (differs)
                return true;
        }
    }
    return false;
}
