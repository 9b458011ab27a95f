#include "csv.h"

#include <locale.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static bool needs_apostrophe(const char *text) {
    char first = text[strspn(text, " ")];
    return first && strchr("=+-@\t\r\n'", first);
}

void csv_text(FILE *out, const char *text) {
    // Some spreadsheets split at semicolons and tabs.
    bool quoted = !*text || strpbrk(text, ",;\t\"\r\n");
    if (quoted)
        fputc('"', out);
    if (needs_apostrophe(text))
        fputc('\'', out);
    for (const char *quote; (quote = strchr(text, '"')); text = quote + 1) {
        fwrite(text, 1, (size_t)(quote - text), out);
        fputs("\"\"", out);
    }
    fputs(text, out);
    if (quoted)
        fputc('"', out);
}

void csv_number(FILE *out, double value) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t before = uselocale(plain);
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    uselocale(before);
    if (plain)
        freelocale(plain);
    fputs(text, out);
    // So that a column of floats is read as floats, whatever its values.
    if (!text[strspn(text, "-0123456789")])
        fputs(".0", out);
}
