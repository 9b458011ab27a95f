#include "pattern.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { PLACEHOLDER_LENGTH = 6 };

bool pattern_names_input(const char *pattern) {
    return strstr(pattern, "{name}") || strstr(pattern, "{path}");
}

bool pattern_numbers_parts(const char *pattern) { return strstr(pattern, "{part}"); }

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
        if (!strncmp(pattern, "{name}", PLACEHOLDER_LENGTH)) {
            put_name(out, input);
        } else if (!strncmp(pattern, "{path}", PLACEHOLDER_LENGTH)) {
            put_path(out, input);
        } else if (!strncmp(pattern, "{part}", PLACEHOLDER_LENGTH)) {
            fprintf(out, "%05" PRId64, part);
        } else {
            fputc(*pattern++, out);
            continue;
        }
        pattern += PLACEHOLDER_LENGTH;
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
