// The verdicts of vp check, in plain words and as JUnit XML.
#include "check.h"

#include <stdarg.h>
#include <string.h>

const char *const check_names[CHECK_COUNT] = {
    [CHECK_DESCRIPTION] = "description",
    [CHECK_EXPORTS] = "exports",
    [CHECK_COMPATIBLE] = "compatible",
    [CHECK_INPUTS] = "inputs",
    [CHECK_BOUNDS] = "bounds",
    [CHECK_WRITTEN] = "written",
    [CHECK_HANDLES] = "handles",
    [CHECK_STREAM] = "stream",
    [CHECK_RUNS] = "runs",
    [CHECK_EXPECTED] = "expected",
    [CHECK_REPEATS] = "repeats",
    [CHECK_THREADS] = "threads",
    [CHECK_BATCH] = "batch",
    [CHECK_STRIDES] = "strides",
    [CHECK_TAGS] = "tags",
    [CHECK_EMPTY] = "empty",
    [CHECK_CANCEL] = "cancel",
    [CHECK_ALLOCATION] = "allocation",
    [CHECK_AGREES] = "agrees",
    [CHECK_SYNC] = "sync",
};

const char *const device_names[DEVICE_COUNT] = {"cpu", "cuda"};

// What it means to pass.
static const char *const promises[CHECK_COUNT] = {
    [CHECK_DESCRIPTION] = "loads, and its schemas are well formed",
    [CHECK_EXPORTS] = "exports only vp_plugin_entry",
    [CHECK_COMPATIBLE] = "serves the users of the earlier release",
    [CHECK_INPUTS] = "leaves its inputs unchanged",
    [CHECK_BOUNDS] = "writes nothing outside its outputs",
    [CHECK_WRITTEN] = "writes all of each output",
    [CHECK_HANDLES] = "leaks and misuses no handle",
    [CHECK_STREAM] = "works on the stream that it is lent",
    [CHECK_RUNS] = "runs without a crash, a hang or an error",
    [CHECK_EXPECTED] = "gives the values that the fixtures expect",
    [CHECK_REPEATS] = "gives the same results each time",
    [CHECK_THREADS] = "gives the same results at any thread count",
    [CHECK_BATCH] = "gives the same results at any batch size",
    [CHECK_STRIDES] = "gives the same results for strided and padded inputs",
    [CHECK_TAGS] = "passes colour tags on",
    [CHECK_EMPTY] = "copes with empty input",
    [CHECK_CANCEL] = "stops soon and cleanly when cancelled",
    [CHECK_ALLOCATION] = "copes with each allocation failing",
    [CHECK_AGREES] = "agrees with the CPU",
    [CHECK_SYNC] = "never waits for the whole device",
};

void append_text(char *text, size_t size, const char *separator, const char *format, ...) {
    size_t used = strlen(text);
    if (used)
        used += (size_t)snprintf(text + used, size - used, "%s", separator);
    if (used < size) {
        va_list args;
        va_start(args, format);
        used += (size_t)vsnprintf(text + used, size - used, format, args);
        va_end(args);
    }
    if (used >= size)
        memcpy(text + size - sizeof "...", "...", sizeof "...");
}

// A plugin's words end up on a terminal and in XML, so they must be one line of valid UTF-8.
static void make_printable(char *text) {
    json_t *as_utf8 = json_string(text);
    for (unsigned char *at = (unsigned char *)text; *at; at++)
        if (*at < ' ' || *at == 127 || (*at > 127 && !as_utf8))
            *at = '?';
    json_decref(as_utf8);
}

void record(subject *about, int device, check_id check, verdict judged, const char *format, ...) {
    outcome *kept = &about->outcomes[device][check];
    if (judged <= kept->verdict)
        return;
    va_list args;
    va_start(args, format);
    vsnprintf(kept->text, sizeof kept->text, format, args);
    va_end(args);
    make_printable(kept->text);
    kept->verdict = judged;
}

static int count_on_device(const subject *about, int device, verdict judged) {
    int count = 0;
    for (check_id check = 0; check < CHECK_COUNT; check++)
        count += about->outcomes[device][check].verdict == judged;
    return count;
}

int count_verdicts(const subject *about, verdict judged) {
    return count_on_device(about, ON_CPU, judged) + count_on_device(about, ON_CUDA, judged);
}

static int count_all(const subject *all, size_t count, verdict judged) {
    int total = 0;
    for (size_t i = 0; i < count; i++)
        total += count_verdicts(&all[i], judged);
    return total;
}

// Checks with one reason share a line, which is the first one's.
static int count_alike(const outcome *outcomes, check_id check) {
    int count = 0;
    for (check_id other = 0; other < CHECK_COUNT; other++) {
        if (strcmp(outcomes[other].text, outcomes[check].text))
            continue;
        if (other < check)
            return 0;
        count++;
    }
    return count;
}

static void print_outcome(const outcome *outcomes, check_id check, const char *word) {
    const outcome *each = &outcomes[check];
    const int count = each->text[0] ? count_alike(outcomes, check) : 1;
    char several[32];
    snprintf(several, sizeof several, "%d checks", count);
    if (count > 0)
        printf("  %-8s %-12s %s\n", word, count > 1 ? several : check_names[check],
               each->text[0] ? each->text : promises[check]);
}

// The worst come last, where they stay in view.
static void print_outcomes(const outcome *outcomes) {
    static const struct {
        verdict judged;
        const char *word;
    } order[] = {{PASSED, "passed"}, {SKIPPED, "skipped"}, {WARNED, "warning"}, {FAILED, "FAILED"}};
    for (size_t i = 0; i < sizeof order / sizeof *order; i++)
        for (check_id check = 0; check < CHECK_COUNT; check++)
            if (outcomes[check].verdict == order[i].judged)
                print_outcome(outcomes, check, order[i].word);
}

void print_subject(const subject *about) {
    for (int device = 0; device < DEVICE_COUNT; device++) {
        if (count_on_device(about, device, UNREPORTED) == CHECK_COUNT)
            continue;
        if (about->is_operator)
            printf("%s on %s\n", about->name, device_names[device]);
        else
            printf("%s\n", about->name);
        print_outcomes(about->outcomes[device]);
    }
    fflush(stdout);
}

void print_totals(const subject *all, size_t count) {
    int warnings = count_all(all, count, WARNED);
    printf("\n%d passed, %d failed, %d skipped, %d warning%s\n", count_all(all, count, PASSED),
           count_all(all, count, FAILED), count_all(all, count, SKIPPED), warnings,
           warnings == 1 ? "" : "s");
}

static void write_escaped(FILE *out, const char *text) {
    for (; *text; text++) {
        if (strchr("<>&\"", *text))
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
    }
}

static void write_case(FILE *out, const subject *about, int device, check_id check) {
    static const char *const around[][2] = {
        [SKIPPED] = {"<skipped message=\"", "\"/>"},
        [WARNED] = {"<system-out>warning: ", "</system-out>"},
        [FAILED] = {"<failure message=\"", "\"/>"},
    };
    const outcome *each = &about->outcomes[device][check];
    if (about->is_operator)
        fprintf(out, "    <testcase classname=\"%s.%s\"", about->name, device_names[device]);
    else
        fputs("    <testcase classname=\"plugin\"", out);
    fprintf(out, " name=\"%s\">", check_names[check]);
    if (each->verdict != PASSED) {
        fputs(around[each->verdict][0], out);
        write_escaped(out, each->text);
        fputs(around[each->verdict][1], out);
    }
    fputs("</testcase>\n", out);
}

void write_junit(FILE *out, const subject *all, size_t count) {
    int tests = (int)count * DEVICE_COUNT * CHECK_COUNT - count_all(all, count, UNREPORTED);
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
            "  <testsuite name=\"vp check\" tests=\"%d\" failures=\"%d\" skipped=\"%d\">\n",
            tests, count_all(all, count, FAILED), count_all(all, count, SKIPPED));
    for (const subject *about = all; about < all + count; about++)
        for (int device = 0; device < DEVICE_COUNT; device++)
            for (check_id check = 0; check < CHECK_COUNT; check++)
                if (about->outcomes[device][check].verdict != UNREPORTED)
                    write_case(out, about, device, check);
    fputs("  </testsuite>\n</testsuites>\n", out);
}
