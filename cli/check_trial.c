// One run of one case, through a pipeline that holds just the operator.
#include "check.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { USUAL_ROWS = 7, STALL_MS = 10 };

// The trial under way. The log callback reads it from the runtime's threads.
static struct {
    position at;
    bool muted;
    char text[TEXT_BYTES / 2];
    atomic_bool flagged;
    atomic_bool injected;
} current;

const char *trial_text(void) { return current.text; }

// A guard ends its message with the name of a check, in brackets.
static void on_log(void *user, int32_t level, const char *message) {
    (void)user, (void)level;
    const char *tag = strrchr(message, '[');
    if (!tag || current.muted)
        return;
    if (!strcmp(tag, "[injected]"))
        current.injected = true;
    for (check_id check = CHECK_INPUTS; check <= CHECK_STREAM; check++) {
        char expected[32];
        snprintf(expected, sizeof expected, "[%s]", check_names[check]);
        if (strcmp(tag, expected) || tag == message)
            continue;
        // A fault that only hardship brings out belongs to the step that made the hardship.
        const check_id step = current.at.step;
        const bool hardship = step >= CHECK_EMPTY && step <= CHECK_ALLOCATION;
        judge(current.at.device, hardship ? step : check, FAILED, "%.*s; %s",
              (int)(tag - message - 1), message, current.text);
        current.flagged = true;
    }
}

vp_status open_plugin(const char *file, vp_runtime **runtime, const vp_plugin **plugin,
                      vp_error *err) {
    const vp_runtime_config config = {.size = sizeof config, .log = on_log};
    setenv("VP_DEBUG", "1", 1);
    VP_TRY(vp_runtime_create(&config, runtime, err));
    return vp_plugin_load(*runtime, file, plugin, err);
}

static void describe_trial(const examinee *op, const trial *how) {
    json_t *shown = json_deep_copy(how->given);
    json_object_del(shown, "expect");
    for (const vp_attr *const *attr = op->schema->attrs; *attr; attr++)
        if ((*attr)->flags & VP_ATTR_SECRET)
            json_object_del(json_object_get(shown, "attrs"), (*attr)->name);

    char *text = current.text;
    char *json = json_dumps(shown, 0);
    text[0] = '\0';
    if (how->no_rows)
        append_text(text, sizeof current.text, " ", "with no rows");
    if (how->fail_alloc)
        append_text(text, sizeof current.text, " ", "with allocation %d failing", how->fail_alloc);
    if (how->cancel_ms)
        append_text(text, sizeof current.text, " ", "when cancelled");
    append_text(text, sizeof current.text, " ", "in the case %s", json);
    free(json);
    json_decref(shown);
}

// The guards read these when an operator is created.
static void set_guard(const char *name, int value) {
    char text[16];
    snprintf(text, sizeof text, "%d", value);
    setenv(name, text, 1);
}

static void port_name(char name[16], size_t port) { snprintf(name, 16, "port%d", (int)port); }

static vp_status describe_graph(vp_graph *graph, const examinee *op, json_t *given, vp_error *err) {
    char name[16];
    vp_link inputs[VP_MAX_PORTS];
    size_t count = 0;
    for (; op->schema->inputs[count]; count++) {
        port_name(name, count);
        VP_TRY(vp_graph_input(graph, name, &inputs[count], err));
    }

    json_t *given_attrs = json_object_get(given, "attrs");
    const vp_value **attrs = values_from_json(given_attrs);
    vp_link first;
    vp_status status = vp_graph_add(graph, op->name, attrs, (int32_t)json_object_size(given_attrs),
                                    inputs, (int32_t)count, &first, err);
    values_free(attrs);
    for (size_t port = 0; status == VP_OK && op->schema->outputs[port]; port++) {
        port_name(name, port);
        status = vp_graph_output(graph, name, first + (vp_link)port, err);
    }
    return status;
}

static vp_status make_pipeline(const examinee *op, const trial *how, vp_pipeline **pipeline,
                               vp_error *err) {
    const vp_pipeline_config config = {.size = sizeof config,
                                       .device = device_names[op->at.device],
                                       .threads = how->threads ? how->threads : 1,
                                       .batch_size = how->batch_size ? how->batch_size : MAX_ROWS};
    vp_graph *graph;
    VP_TRY(vp_graph_create(op->runtime, &graph, err));
    vp_status status = describe_graph(graph, op, how->given, err);
    if (status == VP_OK)
        status = vp_pipeline_create(graph, &config, pipeline, err);
    vp_graph_destroy(graph);
    return status;
}

static size_t rows_of(json_t *inputs) {
    size_t rows = USUAL_ROWS;
    for (size_t port = 0; port < json_array_size(inputs); port++)
        if (json_array_size(json_array_get(inputs, port)) > rows)
            rows = json_array_size(json_array_get(inputs, port));
    return rows;
}

static vp_status feed_port(const examinee *op, const trial *how, vp_pipeline *pipeline, size_t port,
                           vp_error *err) {
    json_t *inputs = json_object_get(how->given, "inputs");
    const size_t rows = rows_of(inputs);
    vp_item *items[MAX_ROWS] = {0};
    for (size_t row = 0; row < rows; row++) {
        json_t *described = item_for_row(json_array_get(inputs, port), row);
        items[row] = item_make(op->runtime, described, port * MAX_ROWS + row);
        if (how->scattered)
            items[row] = item_scatter(op->runtime, items[row]);
    }
    char name[16];
    port_name(name, port);
    const uint32_t flags = how->scattered ? VP_FEED_BORROW : 0;
    const vp_status status = vp_pipeline_feed(pipeline, name, items, (int32_t)rows, flags,
                                              VP_FOREVER, VP_NO_STREAM, err);
    for (size_t row = 0; row < rows; row++)
        vp_item_release(items[row]);
    return status;
}

static vp_status keep_batch(const vp_batch *batch, result *out) {
    for (int32_t row = 0; row < vp_batch_rows(batch) && out->rows < MAX_ROWS; row++, out->rows++) {
        for (int32_t port = 0; port < out->outputs; port++) {
            vp_item **kept = &out->items[out->rows * out->outputs + port];
            VP_TRY(vp_item_clone(vp_batch_items(batch, port)[row], VP_CPU, VP_NO_STREAM, kept,
                                 &out->err));
            VP_TRY(vp_item_take(*kept, VP_READ, VP_NO_STREAM, &out->err));
        }
    }
    return VP_OK;
}

// A source may never end, so only its first rows are taken.
static vp_status drive(const examinee *op, const trial *how, vp_pipeline *pipeline, result *out) {
    for (size_t port = 0; op->schema->inputs[port] && !how->no_rows; port++)
        VP_TRY(feed_port(op, how, pipeline, port, &out->err));
    if (op->schema->inputs[0])
        VP_TRY(vp_pipeline_end(pipeline, NULL, &out->err));
    if (how->cancel_ms) {
        usleep(how->cancel_ms > 1 ? (useconds_t)how->cancel_ms * 1000 : 0);
        vp_pipeline_cancel(pipeline);
    }
    vp_status status = VP_OK;
    while (status == VP_OK && out->rows < MAX_ROWS) {
        vp_batch *batch = NULL;
        status = vp_pipeline_pull(pipeline, VP_FOREVER, VP_NO_STREAM, &batch, &out->err);
        if (status == VP_OK)
            status = keep_batch(batch, out);
        vp_batch_release(batch);
    }
    return status == VP_END ? VP_OK : status;
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

result run_trial(const examinee *op, const trial *how) {
    current.at = op->at;
    current.muted = how->watch_sync;
    current.flagged = current.injected = false;
    describe_trial(op, how);
    announce(op->at, current.text);
    set_guard("VP_DEBUG_FILL", how->fill);
    set_guard("VP_DEBUG_FAIL_ALLOC", how->fail_alloc);
    set_guard("VP_DEBUG_STALL_MS", how->stall ? STALL_MS : 0);

    result out = {0};
    while (op->schema->outputs[out.outputs])
        out.outputs++;
    out.items = must_allocate((size_t)out.outputs * MAX_ROWS * sizeof(vp_item *));

    vp_pipeline *pipeline = NULL;
    out.status = make_pipeline(op, how, &pipeline, &out.err);
    out.watched = out.status == VP_OK && how->watch_sync && sync_watch_begin();
    if (out.status == VP_OK)
        out.status = drive(op, how, pipeline, &out);
    out.synced = out.watched && sync_watch_end();

    const double stopping = seconds();
    vp_pipeline_destroy(pipeline);
    out.stop_seconds = seconds() - stopping;
    vp_memory_collect(op->runtime, VP_COLLECT_WAIT);
    out.flagged = current.flagged;
    out.injected = current.injected;
    return out;
}

void result_free(result *self) {
    for (int32_t i = 0; i < self->outputs * MAX_ROWS; i++)
        vp_item_release(self->items[i]);
    free((void *)self->items);
}
