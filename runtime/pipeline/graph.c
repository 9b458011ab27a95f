#include "graph.h"

#include "fail.h"

#include <string.h>

enum { MAX_INPUTS = 1024, MAX_OUTPUTS = 1024 };

vp_status vp_graph_create(vp_runtime *runtime, vp_graph **out, vp_error *err) {
    VP_TRY(runtime_check(runtime, err));
    vp_graph *graph = malloc(sizeof *graph);
    if (!graph)
        return no_memory(err);
    graph->runtime = runtime;
    graph->text = NULL;
    vec_init(&graph->vertices);
    vec_init(&graph->links);
    graph->links.at[graph->links.count++] = (link_info){0}; // takes the place of VP_NO_LINK
    vec_init(&graph->outputs);
    *out = graph;
    return VP_OK;
}

void vp_graph_destroy(vp_graph *graph) {
    if (!graph)
        return;
    for (int32_t i = 0; i < graph->vertices.count; i++) {
        free(graph->vertices.at[i].name);
        props_release(graph->vertices.at[i].attrs);
    }
    for (int32_t i = 0; i < graph->outputs.count; i++)
        free(graph->outputs.at[i].name);
    vec_free(&graph->vertices);
    vec_free(&graph->links);
    vec_free(&graph->outputs);
    free(graph->text);
    free(graph);
}

// Takes over the vertex's name and attributes, even if it fails.
static vp_status append(vp_graph *graph, vertex v, vp_link *out, vp_error *err) {
    int32_t outputs = v.type ? v.type->outputs : 1;
    vp_status status = VP_OK;
    v.first_output = graph->links.count;
    if (graph->vertices.count == VP_MAX_NODES)
        status = fail(err, VP_ERR_USAGE, "a graph can have at most %d operators", VP_MAX_NODES);
    else if (!vec_reserve(&graph->links, graph->links.count + outputs) ||
             !vec_push(&graph->vertices, v))
        status = no_memory(err);
    if (status != VP_OK) {
        free(v.name);
        props_release(v.attrs);
        return status;
    }
    for (int32_t port = 0; port < outputs; port++)
        graph->links.at[graph->links.count++] = (link_info){graph->vertices.count - 1, port, 0};
    for (int32_t port = 0; v.type && port < v.type->inputs; port++)
        graph->links.at[v.inputs[port]].readers++;
    if (out)
        *out = outputs ? v.first_output : VP_NO_LINK;
    return VP_OK;
}

vp_status vp_graph_input(vp_graph *graph, const char *name, vp_link *out, vp_error *err) {
    if (!name || !*name)
        return fail(err, VP_ERR_USAGE, "an input needs a name");
    int32_t inputs = 0;
    for (const vertex *v = graph->vertices.at; v < graph->vertices.at + graph->vertices.count;
         v++) {
        if (v->name && strcmp(v->name, name) == 0)
            return fail(err, VP_ERR_USAGE, "two inputs are called '%s'", name);
        if (v->name && ++inputs == MAX_INPUTS)
            return fail(err, VP_ERR_USAGE, "a graph can have at most %d inputs", MAX_INPUTS);
    }
    vertex v = {.name = strdup(name)};
    return v.name ? append(graph, v, out, err) : no_memory(err);
}

static vp_status check_link(const vp_graph *graph, vp_link link, vp_error *err) {
    if (link <= VP_NO_LINK || link >= graph->links.count)
        return fail(err, VP_ERR_USAGE, "%d is not a link of this graph", link);
    return VP_OK;
}

static vp_status check_types(const vp_graph *graph, vp_link link, const op_type *type,
                             const vp_port *to, vp_error *err) {
    VP_TRY(check_link(graph, link, err));
    const link_info *info = &graph->links.at[link];
    const op_type *producer = graph->vertices.at[info->vertex].type;
    if (!producer)
        return VP_OK;
    const vp_port *from = producer->schema.outputs[info->port];
    uint32_t kinds = from->kinds & to->kinds;
    if (from->dtype && to->dtype && from->dtype != to->dtype)
        kinds &= ~VP_TENSOR;
    if (!kinds)
        return fail(err, VP_ERR_USAGE, "%s needs %s as '%s', but %s gives %s", type->name,
                    port_describe(to).chars, to->name, producer->name, port_describe(from).chars);
    return VP_OK;
}

vp_status vp_graph_add(vp_graph *graph, const char *name, const vp_value *const *attrs,
                       int32_t attr_count, const vp_link *inputs, int32_t input_count, vp_link *out,
                       vp_error *err) {
    vertex v = {0};
    VP_TRY(op_type_find(graph->runtime, name, &v.type, err));
    int32_t wanted = v.type->inputs;
    if (wanted == 0 && input_count > 0)
        return fail(err, VP_ERR_USAGE, "%s is a source and takes no input; put it first", name);
    if (wanted != input_count)
        return fail(err, VP_ERR_USAGE, "%s takes %d input%s, not %d%s", name, wanted,
                    wanted == 1 ? "" : "s", input_count,
                    input_count ? "" : "; put a source, such as video.read, before it");
    for (int32_t port = 0; port < wanted; port++) {
        VP_TRY(check_types(graph, inputs[port], v.type, v.type->schema.inputs[port], err));
        v.inputs[port] = inputs[port];
    }
    VP_TRY(attrs_resolve(v.type, attrs, attr_count, &v.attrs, err));
    return append(graph, v, out, err);
}

vp_status vp_graph_output(vp_graph *graph, const char *name, vp_link link, vp_error *err) {
    VP_TRY(check_link(graph, link, err));
    if (!name || !*name)
        return fail(err, VP_ERR_USAGE, "an output needs a name");
    if (graph->outputs.count == MAX_OUTPUTS)
        return fail(err, VP_ERR_USAGE, "a graph can have at most %d outputs", MAX_OUTPUTS);
    for (int32_t i = 0; i < graph->outputs.count; i++)
        if (strcmp(graph->outputs.at[i].name, name) == 0)
            return fail(err, VP_ERR_USAGE, "two outputs are called '%s'", name);
    char *copy = strdup(name);
    if (!copy || !vec_push(&graph->outputs, (graph_output){copy, link})) {
        free(copy);
        return no_memory(err);
    }
    graph->links.at[link].readers++;
    return VP_OK;
}
