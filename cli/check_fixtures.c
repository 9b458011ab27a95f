// Reading the author's fixture file; docs/check.md has its format.
#include "check.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

json_t *load_json(const char *path) {
    FILE *in = fopen(path, "r");
    if (!in) {
        cli_say("cannot open '%s': %s", path, strerror(errno));
        return NULL;
    }
    json_error_t error;
    (void)!fscanf(in, "\xEF\xBB\xBF"); // a byte-order mark, if there is one
    json_t *all = json_loadf(in, JSON_REJECT_DUPLICATES, &error);
    fclose(in);
    if (!all)
        cli_say("%s:%d: %s", path, error.line, error.text);
    return all;
}

typedef struct reader {
    const char *folder; // of the fixture file
    char why[TEXT_BYTES];
} reader;

#define REFUSE(self, ...) (snprintf((self)->why, sizeof(self)->why, __VA_ARGS__), false)

// Makes the path under `key` absolute, since the plugin runs in a scratch folder.
static bool resolve(reader *self, json_t *object, const char *key) {
    const char *path = json_string_value(json_object_get(object, key));
    if (!path)
        return true;
    char joined[2 * PATH_MAX];
    char resolved[PATH_MAX];
    snprintf(joined, sizeof joined, "%s/%s", path[0] == '/' ? "" : self->folder, path);
    if (!realpath(joined, resolved) || json_object_set_new(object, key, json_string(resolved)))
        return REFUSE(self, "cannot open '%s': %s", path, strerror(errno));
    return true;
}

static bool read_scalar(reader *self, const char *name, json_t *value) {
    if (json_object_size(value) == 1 && json_is_string(json_object_get(value, "path")))
        return resolve(self, value, "path");
    return json_is_string(value) || json_is_number(value) || json_is_boolean(value) ||
           REFUSE(self, "'%s' must be a bool, a number, a string, {\"path\": ...} or a list", name);
}

static bool is_text(json_t *value) { return json_is_string(value) || json_is_object(value); }

static bool read_values(reader *self, json_t *values) {
    const char *name;
    json_t *value;
    if (values && !json_is_object(values))
        return REFUSE(self, "\"attrs\" and \"props\" must be objects");
    json_object_foreach(values, name, value) {
        if (!json_is_array(value) && !read_scalar(self, name, value))
            return false;
        for (size_t i = 0; i < json_array_size(value); i++) {
            json_t *element = json_array_get(value, i);
            if (!read_scalar(self, name, element))
                return false;
            if (json_is_boolean(element) || is_text(element) != is_text(json_array_get(value, 0)))
                return REFUSE(self, "the list '%s' must be all numbers or all strings", name);
        }
    }
    return true;
}

static bool read_item(reader *self, json_t *item, bool expected) {
    json_t *props = json_object_get(item, "props");
    if (!expected && has_only_props(item))
        return REFUSE(self, "an input needs more than \"props\"; for no data, add \"bytes\": 0");
    return resolve(self, item, "path") && resolve(self, item, "file") && read_values(self, props) &&
           item_is_valid(item, self->why);
}

static bool read_items(reader *self, json_t *entries, bool expected) {
    size_t port;
    json_t *entry;
    if (entries && !json_is_array(entries))
        return REFUSE(self, "\"inputs\" and \"expect\" must be lists, with an entry for each port");
    json_array_foreach(entries, port, entry) {
        size_t rows = json_is_array(entry) ? json_array_size(entry) : 1;
        if (rows == 0 || rows > MAX_ROWS)
            return REFUSE(self, "a port takes from 1 to %d rows", MAX_ROWS);
        for (size_t row = 0; row < rows; row++)
            if (!read_item(self, item_for_row(entry, row), expected))
                return false;
    }
    return true;
}

static bool read_case(reader *self, json_t *given) {
    json_t *attrs = NULL;
    json_t *inputs = NULL;
    json_t *expect = NULL;
    double tolerance = 0;
    json_error_t error;
    if (json_unpack_ex(given, &error, JSON_STRICT, "{s?o s?o s?o s?F}", "attrs", &attrs, "inputs",
                       &inputs, "expect", &expect, "tolerance", &tolerance))
        return REFUSE(self, "%s; a case has attrs, inputs, expect and tolerance", error.text);
    if (tolerance < 0)
        return REFUSE(self, "the tolerance is negative");
    return read_values(self, attrs) && read_items(self, inputs, false) &&
           read_items(self, expect, true);
}

static bool read_cases(json_t *fixtures, const char *path) {
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    reader self = {.folder = dirname(copy)};
    const char *op;
    json_t *cases;
    if (!json_is_object(fixtures))
        return !cli_fail(CLI_USAGE, "%s must be an object, from operators to their cases", path);
    json_object_foreach(fixtures, op, cases) {
        if (!json_is_array(cases))
            return !cli_fail(CLI_USAGE, "%s: %s must be a list of cases", path, op);
        for (size_t i = 0; i < json_array_size(cases); i++)
            if (!read_case(&self, json_array_get(cases, i)))
                return !cli_fail(CLI_USAGE, "%s: %s, case %zu: %s", path, op, i + 1, self.why);
    }
    return true;
}

json_t *load_fixtures(const char *path) {
    json_t *fixtures = load_json(path);
    if (fixtures && !read_cases(fixtures, path)) {
        json_decref(fixtures);
        return NULL;
    }
    return fixtures;
}

static size_t length_of(json_t *object, const char *key) {
    return json_array_size(json_object_get(object, key));
}

static json_t *find_operator(json_t *description, const char *full_name) {
    size_t i;
    json_t *op;
    json_array_foreach(json_object_get(description, "operators"), i, op) {
        char name[256];
        snprintf(name, sizeof name, "%s.%s",
                 json_string_value(json_object_get(description, "name")),
                 json_string_value(json_object_get(op, "name")));
        if (!strcmp(name, full_name))
            return op;
    }
    return NULL;
}

bool fixtures_fit(json_t *fixtures, json_t *description) {
    const char *name;
    json_t *cases;
    json_object_foreach(fixtures, name, cases) {
        json_t *op = find_operator(description, name);
        if (!op)
            return !cli_fail(CLI_USAGE,
                             "the fixtures have cases for '%s', but the plugin has no such "
                             "operator; rename or remove them",
                             name);
        for (size_t i = 0; i < json_array_size(cases); i++) {
            json_t *given = json_array_get(cases, i);
            if (length_of(given, "inputs") != length_of(op, "inputs") ||
                length_of(given, "expect") > length_of(op, "outputs"))
                return !cli_fail(CLI_USAGE,
                                 "fixture %zu of %s must have %zu inputs and expect at most %zu "
                                 "outputs",
                                 i + 1, name, length_of(op, "inputs"), length_of(op, "outputs"));
        }
    }
    return true;
}
