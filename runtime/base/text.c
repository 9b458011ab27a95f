#include "text.h"

#include "vec.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_NAME = 63 };

void text_add(text *out, const char *format, ...) {
    size_t room = sizeof out->chars - out->length;
    va_list args;
    va_start(args, format);
    int length = vsnprintf(out->chars + out->length, room, format, args);
    va_end(args);
    if (length > 0)
        out->length += MIN((size_t)length, room - 1);
}

void text_list(text *out, const char *piece) { text_add(out, out->length ? ", %s" : "%s", piece); }

text text_bytes(int64_t bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes;
    int unit = 0;
    for (; amount >= 1024 && unit + 1 < LENGTH(units); unit++)
        amount /= 1024;
    text out = {0};
    text_add(&out, "%.*f %s", unit > 0, amount, units[unit]);
    return out;
}

// Levenshtein's, ignoring case, on at most the first 127 characters.
static size_t edit_distance(const char *a, const char *b) {
    size_t row[128];
    size_t a_length = strnlen(a, 127);
    size_t b_length = strnlen(b, 127);
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_length; j++) {
            bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            size_t best = MIN(diagonal + differ, MIN(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[b_length];
}

void guess_consider(guess *g, const char *candidate) {
    size_t distance = edit_distance(g->typed, candidate);
    // A good part of a name counts as near: "preprocess" for "image.preprocess".
    if (strlen(g->typed) >= 4 && strstr(candidate, g->typed))
        distance = MIN(distance, 2);
    if (!g->best || distance < g->distance) {
        g->best = candidate;
        g->distance = distance;
    }
    text_list(&g->all, candidate);
}

bool guess_is_near(const guess *g) {
    return g->best && g->distance <= MAX(2, strlen(g->typed) / 3);
}

text guess_advice(const guess *g, const char *none) {
    text out = {0};
    if (!g->best)
        text_add(&out, "%s", none);
    else if (guess_is_near(g))
        text_add(&out, "did you mean '%s'?", g->best);
    else
        text_add(&out, "choose from %s", g->all.chars);
    return out;
}

bool is_name(const char *name) {
    if (!name || *name < 'a' || *name > 'z')
        return false;
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    return !name[length] && length <= LONGEST_NAME;
}
