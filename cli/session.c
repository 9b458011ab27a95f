// Setting up the runtime for a command, and stopping it on a signal.
#include "cli.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>

static atomic_int caught;
static atomic_long caught_at_ms;

static void on_signal(int number) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (!caught) {
        caught_at_ms = now_ms;
        caught = number;
    } else if (now_ms - caught_at_ms > 200) { // timeout(1) sends its one signal twice
        signal(number, SIG_DFL);
        raise(number);
    }
}

void cli_catch_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction action;
        sigaction(numbers[i], NULL, &action);
        if (numbers[i] != SIGHUP || action.sa_handler != SIG_IGN) // as nohup leaves it
            sigaction(numbers[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    }
    // A closed pipe and a limit on file size then become errors that can be explained.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

int cli_interrupted(void) { return caught; }

int32_t cli_was_interrupted(void *unused) {
    (void)unused;
    return caught;
}

vp_pipeline_config cli_pipeline_config(const cli_settings *settings) {
    cli_catch_signals();
    return (vp_pipeline_config){.size = sizeof(vp_pipeline_config),
                                .device = settings->device,
                                .threads = settings->threads,
                                .batch_size = settings->batch_size,
                                .interrupted = cli_was_interrupted};
}

vp_status cli_runtime(const cli_settings *settings, vp_runtime **out, vp_error *err) {
    vp_runtime_config config = {.size = sizeof config, .log = cli_log};
    *out = NULL;
    VP_TRY(vp_runtime_create(&config, out, err));
    for (int i = 0; i < settings->plugins.count; i++)
        VP_TRY(vp_plugin_load(*out, settings->plugins.at[i], NULL, err));
    return VP_OK;
}
