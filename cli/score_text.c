// Scores as a table, as CSV and as JSON.
#include "csv.h"
#include "score.h"

#include <inttypes.h>
#include <jansson.h>
#include <limits.h>
#include <math.h>
#include <string.h>

void score_printable(char *out, size_t size, const char *text) {
    snprintf(out, size, "%s", text);
    json_t *as_utf8 = json_string(out);
    for (unsigned char *c = (unsigned char *)out; *c; c++)
        if (*c < ' ' || *c == 127 || (*c > 127 && !as_utf8))
            *c = '?';
    json_decref(as_utf8);
}

// As 1:02.040, or 1:01:02.040.
static void format_clock(char out[32], double seconds) {
    int64_t ms = llround(fmin(fmax(seconds, 0), 1e9) * 1000);
    int minutes = (int)(ms / 60000);
    int length = minutes < 60 ? snprintf(out, 16, "%d", minutes)
                              : snprintf(out, 16, "%d:%02d", minutes / 60, minutes % 60);
    snprintf(out + length, 16, ":%02d.%03d", (int)(ms / 1000 % 60), (int)(ms % 1000));
}

static void write_pooled_row(FILE *out, const column *c, int width) {
    const pooled *p = &c->pooled;
    const double cells[] = {p->mean, p->harmonic_mean, p->min, p->percentile_1, p->percentile_5};
    fprintf(out, "  %-*s", width, c->name);
    for (size_t i = 0; i < sizeof cells / sizeof *cells; i++)
        fprintf(out, " %9.*f", strcmp(c->name, "ssim") == 0 ? 5 : 3, cells[i]);
    fputc('\n', out);
}

static void write_worst(FILE *out, const rendition *r, const column *c) {
    fprintf(out, "  worst %s:", c->name);
    for (int i = 0; i < WORST_FRAMES && c->pooled.worst[i] >= 0; i++) {
        int64_t at = c->pooled.worst[i];
        char clock[32];
        format_clock(clock, r->times[at]);
        fprintf(out, "%s %.2f at %s (frame %.0f)", i ? "," : "", c->values[at], clock,
                r->indices[at]);
    }
    fputc('\n', out);
}

void score_write_table(FILE *out, const scores *s) {
    for (const rendition *r = s->renditions; r < s->renditions + s->count; r++) {
        const column *end = r->columns + r->count;
        int width = 0;
        for (const column *c = r->columns; c < end; c++)
            if (!c->is_feature && (int)strlen(c->name) > width)
                width = (int)strlen(c->name);
        char path[PATH_MAX];
        score_printable(path, sizeof path, r->path);
        fprintf(out, "%s%s\n  %*s %9s %9s %9s %9s %9s\n", r == s->renditions ? "" : "\n", path,
                width, "", "mean", "harmonic", "min", "1%", "5%");
        for (const column *c = r->columns; c < end; c++)
            if (!c->is_feature)
                write_pooled_row(out, c, width);
        write_worst(out, r, score_headline(r));
    }
}

void score_write_csv(FILE *out, const scores *s) {
    // These are always there, empty if need be, and followed by each of several models.
    const char *names[MAX_COLUMNS] = {"psnr_y", "psnr_cb", "psnr_cr", "ssim", "vmaf"};
    int count = 5;
    for (int32_t i = 0; i < s->renditions->count; i++)
        if (strncmp(s->renditions->columns[i].name, "vmaf_", 5) == 0)
            names[count++] = s->renditions->columns[i].name;
    fputs("path,frame", out);
    for (int i = 0; i < count; i++) {
        fputc(',', out);
        csv_text(out, names[i]);
    }
    fputc('\n', out);

    for (const rendition *r = s->renditions; r < s->renditions + s->count; r++) {
        const column *columns[MAX_COLUMNS];
        for (int i = 0; i < count; i++)
            columns[i] = score_column(r, names[i]);
        for (int64_t frame = 0; frame < r->frames; frame++) {
            csv_text(out, r->path);
            fprintf(out, ",%.0f", r->indices[frame]);
            for (int i = 0; i < count; i++) {
                fputc(',', out);
                if (columns[i])
                    csv_number(out, columns[i]->values[frame]);
            }
            fputc('\n', out);
        }
    }
}

static void write_string(FILE *out, const char *text) {
    char printable[PATH_MAX];
    json_t *string = json_string(text);
    if (!string) {
        score_printable(printable, sizeof printable, text);
        string = json_string(printable);
    }
    json_dumpf(string, out, JSON_ENCODE_ANY);
    json_decref(string);
}

static void write_number(FILE *out, double value) {
    if (isfinite(value))
        csv_number(out, value);
    else
        fputs("null", out);
}

// Writes libvmaf's name for a score.
static void write_key(FILE *out, const column *c) {
    char key[sizeof c->name + 16];
    const char *prefix = strcmp(c->name, "ssim") == 0 ? "float_" : "";
    snprintf(key, sizeof key, "%s%s", c->is_feature ? "integer_" : prefix, c->name);
    write_string(out, key);
    fputs(": ", out);
}

static void write_pooled(FILE *out, const pooled *p) {
    const struct {
        const char *name;
        double value;
    } members[] = {
        {"min", p->min},
        {"max", p->max},
        {"mean", p->mean},
        {"harmonic_mean", p->harmonic_mean},
        {"percentile_1", p->percentile_1},
        {"percentile_5", p->percentile_5},
    };
    for (size_t i = 0; i < sizeof members / sizeof *members; i++) {
        fprintf(out, "%s\"%s\": ", i ? ", " : "{", members[i].name);
        write_number(out, members[i].value);
    }
    fputc('}', out);
}

// By hand, since a tree of a long video's scores would take many times their memory.
void score_write_json_of(FILE *out, const rendition *r) {
    fprintf(out, "{\n  \"version\": \"vp %s\",\n  \"path\": ", vp_version());
    write_string(out, r->path);
    fputs(",\n  \"fps\": ", out);
    write_number(out, round(100 * (double)r->frames / r->seconds) / 100);
    fputs(",\n  \"frames\": [", out);
    for (int64_t frame = 0; frame < r->frames; frame++) {
        fprintf(out, "%s\n    {\"frameNum\": %.0f, \"time\": ", frame ? "," : "",
                r->indices[frame]);
        write_number(out, r->times[frame]);
        for (int32_t i = 0; i < r->count; i++) {
            fputs(i ? ", " : ", \"metrics\": {", out);
            write_key(out, &r->columns[i]);
            write_number(out, r->columns[i].values[frame]);
        }
        fputs("}}", out);
    }
    fputs("\n  ],\n  \"pooled_metrics\": {", out);
    for (int32_t i = 0; i < r->count; i++) {
        fputs(i ? ",\n    " : "\n    ", out);
        write_key(out, &r->columns[i]);
        write_pooled(out, &r->columns[i].pooled);
    }
    fputs("\n  },\n  \"aggregate_metrics\": {}\n}\n", out);
}

void score_write_json(FILE *out, const scores *s) {
    for (int32_t i = 0; i < s->count; i++) {
        if (s->count > 1)
            fputs(i ? ",\n" : "[\n", out);
        score_write_json_of(out, &s->renditions[i]);
    }
    if (s->count > 1)
        fputs("]\n", out);
}
