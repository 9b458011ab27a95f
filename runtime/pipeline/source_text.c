// The text of a saved graph: its encoding, and where in it a value stands.
#include "fail.h"
#include "saved.h"

#include <iconv.h>

#define MAX_BYTES (INT64_C(256) << 20)

static vp_status from_utf16(source_text *source, vp_error *err) {
    size_t left = source->length;
    size_t room = 2 * left;
    char *in = (char *)source->chars;
    char *out = source->converted = malloc(room);
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return fail(err, VP_ERR_INPUT,
                    "line 1: UTF-16 cannot be read here; save the file as UTF-8");
    bool is_valid = out && iconv(converter, &in, &left, &out, &room) != (size_t)-1;
    iconv_close(converter);
    if (!source->converted)
        return no_memory(err);
    if (!is_valid)
        return fail(err, VP_ERR_INPUT, "line 1: the file is damaged UTF-16; save it as UTF-8");
    source->chars = source->converted;
    source->length = (size_t)(out - source->converted);
    return VP_OK;
}

vp_status source_text_read(const void *bytes, int64_t length, source_text *out, vp_error *err) {
    *out = (source_text){bytes, (size_t)length, NULL};
    if (length <= 0)
        return fail(err, VP_ERR_INPUT, "line 1: the file is empty");
    if (length > MAX_BYTES)
        return fail(err, VP_ERR_INPUT, "line 1: a saved pipeline can be at most %s",
                    text_bytes(MAX_BYTES).chars);
    if (length >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0))
        return from_utf16(out, err);
    if (length >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0) {
        out->chars += 3;
        out->length -= 3;
    }
    return VP_OK;
}

// jansson keeps no positions, but it says how far it read, which is enough to walk valid JSON.
typedef struct cursor {
    const source_text *source;
    size_t at;
} cursor;

static char peek(cursor *c) {
    while (c->at < c->source->length && strchr(" \t\r\n,:", c->source->chars[c->at]))
        c->at++;
    return c->at < c->source->length ? c->source->chars[c->at] : '}';
}

// Passes the next value, and says whether it is the string `wanted`.
static bool pass_value(cursor *c, const char *wanted) {
    json_error_t error;
    peek(c);
    json_t *value = json_loadb(c->source->chars + c->at, c->source->length - c->at,
                               JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &error);
    c->at = value ? c->at + (size_t)error.position : c->source->length;
    bool matches = wanted && json_is_string(value) && strcmp(json_string_value(value), wanted) == 0;
    json_decref(value);
    return matches;
}

static bool take_step(cursor *c, json_step step) {
    if (peek(c) != (step.key ? '{' : '['))
        return false;
    c->at++;
    for (size_t i = 0; !strchr("}]", peek(c)); i++) {
        if (step.key ? pass_value(c, step.key) : i == step.index)
            return true;
        pass_value(c, NULL);
    }
    return false;
}

int source_text_line(const source_text *source, const json_step *path, int32_t steps) {
    cursor found = {source, 0};
    cursor next = found;
    for (int32_t i = 0; i < steps && take_step(&next, path[i]); i++)
        found = next;
    peek(&found);
    int line = 1;
    for (size_t i = 0; i < found.at; i++)
        line += source->chars[i] == '\n';
    return line;
}
