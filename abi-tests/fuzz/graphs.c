#include "graphs.h"

#include <vp_abi/plugin.h>

enum { PATHS, COUNT, RATE, FAST, MODE, SIZES, GAINS, TOKEN };

// Whatever the parser lets through must obey the schema.
static vp_status check_attrs(vp_call *call, const vp_args *args, void **state) {
    (void)call;
    (void)state;
    const vp_value *const *attrs = args->attrs;
    REQUIRE(attrs[COUNT]->type == VP_INT && attrs[COUNT]->i >= 1 && attrs[COUNT]->i <= 100);
    REQUIRE(attrs[RATE]->type == VP_UNSET || (attrs[RATE]->f >= 0.5 && attrs[RATE]->f <= 60));
    REQUIRE(attrs[FAST]->i == 0 || attrs[FAST]->i == 1);
    REQUIRE(strcmp(attrs[MODE]->s, attrs[MODE]->i ? "skip" : "fail") == 0);
    REQUIRE(attrs[SIZES]->count <= 2);
    return VP_OK;
}

static vp_status run(vp_call *call, const vp_args *args) {
    (void)call;
    (void)args;
    return VP_OK;
}

static const vp_attr *const every_type[] = {
    VP_ATTR(.name = "path", .type = VP_STRING | VP_LIST),
    VP_ATTR(.name = "count", .type = VP_INT, .default_value = "1", .min = 1, .max = 100),
    VP_ATTR(.name = "rate", .type = VP_FLOAT, .min = 0.5, .max = 60),
    VP_ATTR(.name = "fast", .type = VP_BOOL, .default_value = "no"),
    VP_ATTR(.name = "mode", .type = VP_STRING, .default_value = "fail", .choices = "fail,skip"),
    VP_ATTR(.name = "size", .type = VP_INT | VP_LIST, .max_count = 2),
    VP_ATTR(.name = "gain", .type = VP_FLOAT | VP_LIST),
    VP_ATTR(.name = "token", .type = VP_STRING, .flags = VP_ATTR_SECRET),
    NULL};
static const vp_port *const one[] = {VP_PORT(.name = "a"), NULL};
static const vp_port *const two[] = {VP_PORT(.name = "a"), VP_PORT(.name = "b"), NULL};

#define OPERATOR(...) VP_OPERATOR(.flags = VP_OP_EMITS_ANY, .run = run, __VA_ARGS__)
VP_PLUGIN(.name = "f",
          .operators = VP_OPERATORS(OPERATOR(.name = "read", .outputs = one, .attrs = every_type,
                                             .create = check_attrs),
                                    OPERATOR(.name = "map", .inputs = one, .outputs = one,
                                             .attrs = every_type, .create = check_attrs),
                                    OPERATOR(.name = "need", .inputs = one, .outputs = two,
                                             .attrs = VP_ATTRS(VP_ATTR(.name = "n", .type = VP_INT,
                                                                       .flags = VP_ATTR_REQUIRED))),
                                    OPERATOR(.name = "pair", .inputs = two, .outputs = one),
                                    OPERATOR(.name = "sink", .inputs = one)));

vp_runtime *graph_runtime(void) {
    static vp_runtime *runtime;
    if (!runtime) {
        runtime = new_runtime();
        REQUIRE(vp_plugin_add(runtime, vp_plugin_entry, NULL, NULL) == VP_OK);
    }
    return runtime;
}

void check_graph(vp_graph *graph) {
    vp_pipeline_config config = {.size = sizeof config, .device = "cpu", .threads = 1};
    vp_pipeline *pipeline;
    vp_error err;
    if (!accepted(vp_pipeline_create(graph, &config, &pipeline, &err), &err))
        return;
    vp_pipeline_destroy(pipeline);

    const char *first;
    const char *second;
    vp_graph *loaded;
    if (!accepted(vp_graph_save(graph, &first, &err), &err) || strstr(first, "VP_SECRET_"))
        return;
    REQUIRE(vp_graph_load(graph_runtime(), first, (int64_t)strlen(first), &loaded, NULL) == VP_OK);
    REQUIRE(vp_graph_save(loaded, &second, NULL) == VP_OK && strcmp(first, second) == 0);
    vp_graph_destroy(loaded);
}
