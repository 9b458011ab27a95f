// Parsing attributes and checking them against a schema.
#include "fail.h"
#include "registry.h"
#include "sized.h"

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <string.h>
#include <strings.h>

typedef value_element element;

static uint32_t element_type(const vp_attr *attr) { return attr->type & ~VP_LIST; }

// What was given, for a message; nothing if it is secret.
static text quoted(const vp_attr *attr, const char *given) {
    text out = {0};
    if (!(attr->flags & VP_ATTR_SECRET))
        text_add(&out, ", not '%.200s'", given);
    return out;
}

static locale_t c_locale;
static void make_c_locale(void) { c_locale = newlocale(LC_ALL_MASK, "C", NULL); }

// A number or a fraction, as frame rates are written, whatever the host's locale.
static double parse_number(const char *word, char **end) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_c_locale);
    double number = strtod_l(word, end, c_locale);
    if (*end != word && **end == '/' && (*end)[1])
        number /= strtod_l(*end + 1, end, c_locale);
    return number;
}

static vp_status parse_element(const vp_attr *attr, const char *word, element *out, vp_error *err) {
    static const char *const truths[] = {"false", "true", "0", "1", "no", "yes", "off", "on"};
    char *end = NULL;
    bool is_valid = false;
    errno = 0;
    switch (element_type(attr)) {
    case VP_BOOL:
        for (int32_t i = 0; i < LENGTH(truths) && !is_valid; i++) {
            is_valid = strcasecmp(word, truths[i]) == 0;
            out->i = i % 2;
        }
        break;
    case VP_INT:
        out->i = strtoll(word, &end, 10);
        is_valid = end != word && !*end && errno == 0;
        break;
    case VP_FLOAT:
        out->f = parse_number(word, &end);
        is_valid = end != word && !*end && (isfinite(out->f) || strpbrk(word, "iI"));
        break;
    default:
        out->s = word;
        is_valid = true;
    }
    if (!is_valid)
        return fail(err, VP_ERR_USAGE, "'%s' must be %s%s", attr->name, value_type_name(attr->type),
                    quoted(attr, word).chars);
    return VP_OK;
}

static vp_status find_choice(const vp_attr *attr, const char *given, int64_t *index,
                             vp_error *err) {
    text all = {0};
    const char *choice = attr->choices;
    for (*index = 0;; ++*index) {
        size_t length = strcspn(choice, ",");
        if (strlen(given) == length && memcmp(given, choice, length) == 0)
            return VP_OK;
        text_add(&all, "%s%.*s", *index ? ", " : "", (int)length, choice);
        if (!choice[length])
            break;
        choice += length + 1;
    }
    return fail(err, VP_ERR_USAGE, "'%s' must be one of %s%s", attr->name, all.chars,
                quoted(attr, given).chars);
}

static vp_status check_number(const vp_attr *attr, element e, vp_error *err) {
    bool is_whole = element_type(attr) == VP_INT;
    double number = is_whole ? (double)e.i : e.f;
    bool has_range = attr->min < attr->max;
    if (isnan(number))
        return fail(err, VP_ERR_USAGE, "'%s' must be a number, not NaN", attr->name);
    if (!has_range || (number >= attr->min && number <= attr->max))
        return VP_OK;
    text given = {0};
    if (is_whole)
        text_add(&given, "%" PRId64, e.i);
    else
        text_add(&given, "%.10g", e.f);
    if (isinf(attr->max))
        return fail(err, VP_ERR_USAGE, "'%s' must be at least %.15g%s", attr->name, attr->min,
                    quoted(attr, given.chars).chars);
    return fail(err, VP_ERR_USAGE, "'%s' must be from %.15g to %.15g%s", attr->name, attr->min,
                attr->max, quoted(attr, given.chars).chars);
}

// Checks elements of the attribute's own type, and makes its value of them.
static vp_status make_value(const vp_attr *attr, const element *elements, int64_t count,
                            const vp_value **out, vp_error *err) {
    bool is_list = attr->type & VP_LIST;
    int64_t most = !is_list ? 1 : attr->max_count ? attr->max_count : INT64_MAX;
    if (count > most || (count == 0 && !is_list))
        return fail(err, VP_ERR_USAGE, "'%s' takes %s%" PRId64 " value%s, not %" PRId64, attr->name,
                    is_list ? "at most " : "", most, most == 1 ? "" : "s", count);
    vp_value value = vp_list(attr->name, element_type(attr), elements, count);
    for (int64_t i = 0; i < count; i++) {
        if (attr->choices)
            VP_TRY(find_choice(attr, elements[i].s, &value.i, err));
        else if (element_type(attr) == VP_INT || element_type(attr) == VP_FLOAT)
            VP_TRY(check_number(attr, elements[i], err));
    }
    value.type = attr->type;
    if (attr->type == VP_STRING)
        value.s = elements->s;
    else if (attr->type == VP_FLOAT)
        value.f = elements->f;
    else if (!is_list)
        value.i = elements->i;
    return value_copy(&value, out, err);
}

vp_status attr_from_words(const vp_attr *attr, const char *const *words, int64_t count,
                          const vp_value **out, vp_error *err) {
    element *elements = malloc((size_t)(count + 1) * sizeof *elements);
    if (!elements)
        return no_memory(err);
    vp_status status = VP_OK;
    for (int64_t i = 0; i < count && status == VP_OK; i++)
        status = parse_element(attr, words[i], &elements[i], err);
    if (status == VP_OK)
        status = make_value(attr, elements, count, out, err);
    free(elements);
    return status;
}

vp_status attr_from_text(const vp_attr *attr, const char *typed, const vp_value **out,
                         vp_error *err) {
    if (!(attr->type & VP_LIST))
        return attr_from_words(attr, &typed, 1, out, err);
    // One block for a pointer to each word, and the text that they point into.
    size_t length = strlen(typed) + 1;
    const char **words = malloc(length * sizeof *words + length);
    if (!words)
        return no_memory(err);
    char *rest = *typed ? memcpy((void *)(words + length), typed, length) : NULL;
    int64_t count = 0;
    while (rest)
        words[count++] = strsep(&rest, ",");
    vp_status status = attr_from_words(attr, words, count, out, err);
    free((void *)words);
    return status;
}

// `given` is a checked copy.
static vp_status convert(const vp_attr *attr, const vp_value *given, const vp_value **out,
                         vp_error *err) {
    uint32_t from = given->type & ~VP_LIST;
    uint32_t to = element_type(attr);
    bool is_list = given->type & VP_LIST;
    if (given->type == VP_STRING && to != VP_STRING)
        return attr_from_text(attr, given->s, out, err);

    element single = is_list ? (element){0} : value_at(given, 0);
    element *elements = is_list ? (element *)given->list : &single;
    int64_t count = value_length(given);
    bool widens = from == VP_INT && to == VP_FLOAT;
    bool is_truth = given->type == VP_INT && to == VP_BOOL && (given->i == 0 || given->i == 1);
    if ((from != to && !widens && !is_truth && count > 0) || (is_list && !(attr->type & VP_LIST)))
        return fail(err, VP_ERR_USAGE, "'%s' must be %s, not %s", attr->name,
                    value_type_name(attr->type), value_type_name(given->type));
    for (int64_t i = 0; i < count && widens; i++)
        elements[i].f = (double)elements[i].i;
    return make_value(attr, elements, count, out, err);
}

static bool is_same(const vp_value *a, const vp_value *b) {
    bool holds_text = (a->type & ~VP_LIST) == VP_STRING;
    if (value_length(a) != value_length(b))
        return false;
    for (int64_t i = 0; i < value_length(a); i++)
        if (holds_text ? strcmp(value_at(a, i).s, value_at(b, i).s) != 0
                       : value_at(a, i).i != value_at(b, i).i)
            return false;
    return true;
}

vp_status attr_is_default(const vp_attr *attr, const vp_value *value, bool *out, vp_error *err) {
    *out = value->type == VP_UNSET;
    if (*out || !attr->default_value)
        return VP_OK;
    const vp_value *usual;
    VP_TRY(attr_from_text(attr, attr->default_value, &usual, err));
    *out = is_same(value, usual);
    value_release(usual);
    return VP_OK;
}

const vp_attr *attr_find(const op_type *type, const char *name, size_t length) {
    for (const vp_attr *const *attr = type->schema.attrs; *attr; attr++)
        if (strncmp((*attr)->name, name, length) == 0 && !(*attr)->name[length])
            return *attr;
    return NULL;
}

vp_status attr_unknown(const op_type *type, const char *name, vp_error *err) {
    guess g = {.typed = name};
    for (const vp_attr *const *attr = type->schema.attrs; *attr; attr++)
        guess_consider(&g, (*attr)->name);
    return fail(err, VP_ERR_USAGE, "there is no attribute '%s'; %s", name,
                guess_advice(&g, "it takes none").chars);
}

// Adds a given value to `typed`, in the type that the schema names.
static vp_status take(const op_type *type, const vp_value *given, props **typed, vp_error *err) {
    const vp_value *copy;
    const vp_value *value = NULL;
    VP_TRY(value_copy(given, &copy, err));
    const vp_attr *attr = attr_find(type, copy->name, strlen(copy->name));
    vp_status status = VP_OK;
    if (!attr)
        status = attr_unknown(type, copy->name, err);
    else if (props_find(*typed, attr->name))
        status = fail(err, VP_ERR_USAGE, "'%s' is given twice", attr->name);
    else if (copy->type != VP_UNSET)
        status = convert(attr, copy, &value, err);
    if (value)
        status = props_put(typed, value, err);
    value_release(value);
    value_release(copy);
    return status;
}

static vp_status add_resolved(const vp_attr *attr, const props *typed, props **out, vp_error *err) {
    const vp_value *given = props_find(typed, attr->name);
    if (given)
        return props_put(out, given, err);
    if (attr->flags & VP_ATTR_REQUIRED)
        return fail(err, VP_ERR_USAGE, "the attribute '%s' is required%s%s", attr->name,
                    *attr->help ? ": " : "", attr->help);
    const vp_value *value;
    if (attr->default_value)
        VP_TRY(attr_from_text(attr, attr->default_value, &value, err));
    else
        VP_TRY(value_copy(&(vp_value){sizeof(vp_value), VP_UNSET, attr->name}, &value, err));
    vp_status status = props_put(out, value, err);
    value_release(value);
    return status;
}

vp_status attrs_resolve(const op_type *type, const vp_value *const *given, int32_t count,
                        props **out, vp_error *err) {
    props *typed = NULL;
    props *resolved = NULL;
    vp_status status = VP_OK;
    for (int32_t i = 0; i < count && status == VP_OK; i++)
        status = take(type, given[i], &typed, err);
    for (int32_t i = 0; i < type->attrs && status == VP_OK; i++)
        status = add_resolved(type->schema.attrs[i], typed, &resolved, err);
    props_release(typed);
    if (status == VP_OK) {
        *out = resolved;
    } else {
        props_release(resolved);
        fail_prefix(err, "%s", type->name);
    }
    return status;
}
