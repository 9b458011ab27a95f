// An SVG chart of score against time, with a line for each rendition.
#include "score.h"

#include <limits.h>
#include <math.h>
#include <string.h>

enum { WIDTH = 960, LEFT = 60, RIGHT = 930, TOP = 40, BOTTOM = 400, LEGEND = 460, LINE = 20 };

// Told apart by most colour-blind readers. Later renditions repeat them in dashes.
static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                      "#e69f00", "#56b4e9", "#000000"};
#define COLOURS (int)(sizeof colours / sizeof *colours)

typedef struct axis {
    double low, high, step;
    double from, to; // on the page
} axis;

// Round ends and ticks, about eight of them.
static axis make_axis(double low, double high, double from, double to) {
    double rough = (high - low) / 8;
    double power = pow(10, floor(log10(rough)));
    double step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : 2);
    return (axis){floor(low / step) * step, ceil(high / step) * step, step, from, to};
}

static double place(const axis *a, double value) {
    return a->from + (value - a->low) / (a->high - a->low) * (a->to - a->from);
}

static int ticks(const axis *a) { return (int)lround((a->high - a->low) / a->step); }

static void write_text(FILE *out, const char *text) {
    char printable[PATH_MAX];
    score_printable(printable, sizeof printable, text);
    for (const char *c = printable; *c; c++)
        fprintf(out, strchr("<>&", *c) ? "&#%d;" : "%c", *c);
}

static void write_grid(FILE *out, const axis *x, const axis *y) {
    for (int i = 0; i <= ticks(y); i++) {
        double value = y->low + i * y->step;
        double at = place(y, value);
        fprintf(out, "<path d='M%d %.1fH%d' stroke='#ddd'/>", LEFT, at, RIGHT);
        fprintf(out, "<text x='%d' y='%.1f' text-anchor='end'>%g</text>\n", LEFT - 8, at + 4,
                value);
    }
    for (int i = 0; i <= ticks(x); i++) {
        double value = x->low + i * x->step;
        double at = place(x, value);
        fprintf(out, "<path d='M%.1f %dV%d' stroke='#ddd'/>", at, TOP, BOTTOM);
        fprintf(out, "<text x='%.1f' y='%d' text-anchor='middle'>%g</text>\n", at, BOTTOM + 18,
                value);
    }
    fprintf(out, "<text x='%d' y='%d' text-anchor='middle'>seconds</text>\n", (LEFT + RIGHT) / 2,
            BOTTOM + 38);
}

static void write_stroke(FILE *out, int index) {
    fprintf(out, "' fill='none' stroke='%s' stroke-width='1.5' stroke-linejoin='round' ",
            colours[index % COLOURS]);
    if (index >= COLOURS)
        fprintf(out, "stroke-dasharray='%d 3' ", 3 * (index / COLOURS));
    fputs("stroke-linecap='round'/>\n", out);
}

// Frames that share a column of the page are drawn as their lowest and highest, so no dip is lost.
static void write_line(FILE *out, const rendition *r, const double *values, const axis *x,
                       const axis *y) {
    int64_t each = r->frames / (RIGHT - LEFT) + 1;
    fprintf(out, "<path d='M%.1f %.1f", place(x, r->times[0]), place(y, values[0]));
    for (int64_t first = 0; first < r->frames; first += each) {
        double low = values[first];
        double high = low;
        for (int64_t i = first; i < first + each && i < r->frames; i++) {
            low = fmin(low, values[i]);
            high = fmax(high, values[i]);
        }
        fprintf(out, "L%.1f %.1f", place(x, r->times[first]), place(y, low));
        if (high > low)
            fprintf(out, "V%.1f", place(y, high));
    }
}

void score_write_plot(FILE *out, const scores *s) {
    double low = INFINITY;
    double high = -INFINITY;
    double end = 0.1;
    for (const rendition *r = s->renditions; r < s->renditions + s->count; r++) {
        low = fmin(low, score_headline(r)->pooled.min);
        high = fmax(high, score_headline(r)->pooled.max);
        end = fmax(end, r->times[r->frames - 1]);
    }
    axis x = make_axis(0, end, LEFT, RIGHT);
    axis y = make_axis(fmin(low, high - fmax(1, fabs(high) / 100)), high, BOTTOM, TOP);
    int height = LEGEND + LINE * s->count;
    fprintf(out,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
            "font-family='sans-serif' font-size='13'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n"
            "<text x='%d' y='%d' font-size='16'>%s</text>\n",
            WIDTH, height, WIDTH, height, LEFT, TOP - 14,
            score_column(s->renditions, "vmaf") ? "VMAF" : "PSNR of luma, in dB");
    write_grid(out, &x, &y);
    for (int32_t i = 0; i < s->count; i++) {
        const column *c = score_headline(&s->renditions[i]);
        write_line(out, &s->renditions[i], c->values, &x, &y);
        write_stroke(out, i);
        fprintf(out, "<path d='M%d %dh24", LEFT, LEGEND + LINE * i - 4);
        write_stroke(out, i);
        fprintf(out, "<text x='%d' y='%d'>mean %.2f: ", LEFT + 32, LEGEND + LINE * i,
                c->pooled.mean);
        write_text(out, s->renditions[i].path);
        fputs("</text>\n", out);
    }
    fputs("</svg>\n", out);
}
