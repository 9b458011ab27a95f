#include "pattern.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef enum token { NAME, PATH, PART, CHARACTER, STRAY } token;

// Steps over the next token. The last byte of a CHARACTER is that character.
static token take_token(const char **at) {
    static const char *const placeholders[] = {"{name}", "{path}", "{part}"};
    for (token each = NAME; each <= PART; each++) {
        size_t length = strlen(placeholders[each]);
        if (!strncmp(*at, placeholders[each], length)) {
            *at += length;
            return each;
        }
    }
    char first = *(*at)++;
    if (first != '{' && first != '}')
        return CHARACTER;
    if (**at != first)
        return STRAY;
    ++*at;
    return CHARACTER;
}

pattern_facts pattern_examine(const char *pattern) {
    pattern_facts facts = {0};
    while (*pattern && !facts.stray) {
        token next = take_token(&pattern);
        facts.names_input |= next == NAME || next == PATH;
        facts.numbers_parts |= next == PART;
        facts.stray = next == STRAY ? pattern - 1 : NULL;
    }
    return facts;
}

static void put_component(FILE *out, const char *text, size_t length) {
    if (length <= 2 && strspn(text, ".") >= length)
        fputs("__", out);
    else
        fwrite(text, 1, length, out);
}

static void put_name(FILE *out, const char *input) {
    const char *slash = strrchr(input, '/');
    const char *name = slash ? slash + 1 : input;
    const char *dot = strrchr(name, '.');
    put_component(out, name, dot && dot > name ? (size_t)(dot - name) : strlen(name));
}

static void put_path(FILE *out, const char *input) {
    for (;;) {
        size_t length = strcspn(input, "/");
        if (!input[length])
            break;
        if (length > 1 || (length && *input != '.')) {
            put_component(out, input, length);
            fputc('/', out);
        }
        input += length + 1;
    }
    put_component(out, input, strlen(input));
}

char *pattern_expand(const char *pattern, const char *input, int64_t part) {
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    while (*pattern) {
        token next = take_token(&pattern);
        if (next == NAME)
            put_name(out, input);
        else if (next == PATH)
            put_path(out, input);
        else if (next == PART)
            fprintf(out, "%05" PRId64, part);
        else
            fputc(pattern[-1], out);
    }
    bool failed = ferror(out);
    if (fclose(out) || failed) {
        free(text);
        return NULL;
    }
    return text;
}

void pattern_make_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}
