// Everything that goes to standard error: messages, the progress line and the closing summary.
// The lock of that stream guards this file's state.
#include "cli.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum { MAX_NOTES = 10, MAX_LINE = 2048 };

static struct {
    char text[MAX_NOTES][MAX_LINE];
    int count;
    int64_t left_out;
} notes;

// Under VP_DEBUG the runtime logs a finding at once, lest the plugin crash, and later returns it as
// the run's error. Only the first few are remembered.
static struct {
    char text[MAX_NOTES][MAX_LINE];
    int count;
} findings;

static double started;
static double progress_drawn_at;
static bool progress_visible;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((constructor)) static void start_clock(void) { started = now(); }

void cli_progress_end(void) {
    flockfile(stderr);
    if (progress_visible)
        fputs("\r\033[K", stderr);
    progress_visible = false;
    funlockfile(stderr);
}

// A file's name may hold a line break, or a sequence that a terminal would obey.
static void say(const char *format, va_list arguments) {
    char raw[MAX_LINE];
    char line[4 * MAX_LINE];
    char *end = line;
    vsnprintf(raw, sizeof raw, format, arguments);
    for (const unsigned char *c = (unsigned char *)raw; *c; c++)
        end += snprintf(end, 5, *c < ' ' || *c == 127 ? "\\x%02x" : "%c", *c);
    *end = '\0';
    flockfile(stderr);
    cli_progress_end();
    fprintf(stderr, "vp: %s\n", line);
    funlockfile(stderr);
}

void cli_say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

int cli_fail(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    return status;
}

// What `message` adds to a finding that has been printed, or NULL if it starts with none.
static const char *past_finding(const char *message) {
    for (int i = 0; i < findings.count; i++)
        if (!strncmp(message, findings.text[i], strlen(findings.text[i])))
            return message + strlen(findings.text[i]);
    return NULL;
}

int cli_report(const vp_error *err) {
    if (cli_interrupted())
        return CLI_FAILED; // the error is its consequence, and main names the signal
    flockfile(stderr);
    const char *rest = past_finding(err->message);
    if (rest)
        cli_say("that ended the run%s", rest);
    else
        cli_say("%s", err->message);
    funlockfile(stderr);
    return cli_status_of(err);
}

static void say_debug(const char *message) {
    if (past_finding(message))
        return;
    bool is_finding = *message && message[strlen(message) - 1] == ']'; // as in "[overrun]"
    if (is_finding && findings.count < MAX_NOTES)
        snprintf(findings.text[findings.count++], MAX_LINE, "%s", message);
    cli_say("%s", message);
}

static void keep_note(const char *message) {
    for (int i = 0; i < notes.count; i++)
        if (!strcmp(notes.text[i], message))
            return;
    if (notes.count < MAX_NOTES)
        snprintf(notes.text[notes.count++], MAX_LINE, "%s", message);
    else
        notes.left_out++;
}

void cli_log(void *user, int32_t level, const char *message) {
    (void)user;
    const char *debug = getenv("VP_DEBUG");
    flockfile(stderr);
    if (level == VP_LOG_WARNING)
        cli_say("warning: %s", message);
    else if (debug && *debug && strcmp(debug, "0") != 0)
        say_debug(message);
    else if (level == VP_LOG_NOTE)
        keep_note(message);
    funlockfile(stderr);
}

static vp_pipeline_stats stats_of(vp_pipeline *pipeline, char device[static 16]) {
    vp_pipeline_stats stats = {.size = sizeof stats};
    vp_pipeline_get_stats(pipeline, &stats, NULL);
    snprintf(device, 16, stats.device == VP_CPU ? "cpu" : "cuda:%d", stats.device - VP_CUDA(0));
    return stats;
}

void cli_summary(vp_pipeline *pipeline, const char *done) {
    char device[16];
    vp_pipeline_stats stats = stats_of(pipeline, device);
    const char *reason = stats.reason && *stats.reason ? stats.reason : NULL;
    flockfile(stderr);
    for (int i = 0; i < notes.count; i++)
        if (!reason || !strstr(notes.text[i], reason))
            cli_say("note: %s", notes.text[i]);
    if (notes.left_out)
        cli_say("note: %" PRId64 " more notes; VP_DEBUG=1 shows all", notes.left_out);
    if (reason)
        cli_say("%s in %.2f s on %s; %s", done, now() - started, device, reason);
    else
        cli_say("%s in %.2f s on %s", done, now() - started, device);
    funlockfile(stderr);
}

static void draw_progress(vp_pipeline *pipeline, int64_t count, const char *units) {
    char device[16];
    char estimate[64] = "";
    char line[256];
    double elapsed = now() - started;
    double done = stats_of(pipeline, device).progress;
    if (done > 0.0001 && done <= 1) {
        int64_t left = (int64_t)(elapsed * (1 - done) / done + 0.999);
        snprintf(estimate, sizeof estimate, ", %d%%, %" PRId64 ":%02d:%02d left", (int)(done * 100),
                 left / 3600, (int)(left / 60 % 60), (int)(left % 60));
    }
    double rate = (double)count / elapsed;
    snprintf(line, sizeof line, "%" PRId64 " %s on %s, %.*f a second%s", count, units, device,
             rate < 100, rate, estimate);
    // A line that wraps could not be erased.
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    flockfile(stderr);
    fprintf(stderr, "\r%.*s\033[K", window.ws_col ? window.ws_col - 1 : 79, line);
    progress_visible = true;
    funlockfile(stderr);
}

void cli_progress(vp_pipeline *pipeline, int64_t count, const char *units) {
    double time = now();
    if (time - started < 0.2 || time - progress_drawn_at < 0.1)
        return;
    progress_drawn_at = time;
    if (isatty(STDERR_FILENO))
        draw_progress(pipeline, count, units);
}
