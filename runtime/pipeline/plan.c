// From a graph to nodes: choosing the device, inserting transfers and joining chains.
#include "fail.h"
#include "guard.h"
#include "running.h"

#include <string.h>

// A queue of 8K frames is long at a handful.
#define MAX_BACKLOG (INT64_C(256) << 20)

enum { SHORTEST_REPLAY = 4 }; // operators

// Where a link's items come out.
typedef struct outlet {
    node *node;
    int32_t port;
    node *transfer;     // the node that uploads them, once one is needed
    bool lane_is_taken; // by the first reader; further branches get streams of their own
} outlet;

static outlet *outlet_of(outlet *outlets, vp_link link) {
    if (!outlets[link].node)
        __builtin_unreachable(); // a link comes from an earlier vertex
    return &outlets[link];
}

static vp_status parse_device(const char *name, int32_t *id, vp_error *err) {
    char *end = NULL;
    long number = strncmp(name, "cuda:", 5) == 0 ? strtol(name + 5, &end, 10) : 0;
    if (strcmp(name, "cpu") == 0)
        *id = VP_CPU;
    else if (strcmp(name, "cuda") == 0 ||
             (end && end != name + 5 && !*end && number >= 0 && number < MAX_DEVICES))
        *id = VP_CUDA((int32_t)number);
    else
        return fail(err, VP_ERR_USAGE, "the device must be auto, cpu, cuda or cuda:N, not '%s'",
                    name);
    return VP_OK;
}

static vp_status choose_device(vp_pipeline *p, const vp_graph *graph, vp_error *err) {
    const char *name = p->config.device;
    p->config.device = NULL; // it is the host's
    if (name && strcmp(name, "auto") != 0) {
        int32_t id;
        VP_TRY(parse_device(name, &id, err));
        return id == VP_CPU ? VP_OK : device_get(id, &p->dev, err);
    }
    bool can_use_gpu = false;
    const op_type *needs_gpu = NULL;
    for (int32_t i = 0; i < graph->vertices.count; i++) {
        const op_type *type = graph->vertices.at[i].type;
        can_use_gpu |= type && (type->schema.devices & VP_ON_CUDA);
        if (type && type->schema.devices == VP_ON_CUDA)
            needs_gpu = type;
    }
    if (!can_use_gpu)
        fail_set(&p->reason, VP_ERR_DEVICE, "none of the operators runs on CUDA");
    else if (device_get(VP_CUDA(0), &p->dev, &p->reason) != VP_OK)
        p->dev = NULL;
    if (needs_gpu && !p->dev)
        return fail(err, VP_ERR_DEVICE, "%s runs only on CUDA, but %s", needs_gpu->name,
                    p->reason.message);
    return VP_OK;
}

static node *new_node(vp_pipeline *p, int32_t inputs) {
    node *n = &p->nodes[p->node_count];
    n->pipeline = p;
    n->index = p->node_count++;
    n->width = MAX(inputs, 1);
    n->limit = MAX(p->config.batch_size, 2 * p->config.threads);
    vec_init(&n->ops);
    vec_init(&n->ins);
    vec_init(&n->outs);
    node_init_waiters(n);
    return n;
}

vp_status node_connect(node *from, int32_t port, node *to, vp_error *err) {
    edge *e = calloc(1, sizeof *e);
    if (!e || !vec_reserve(&from->outs, from->outs.count + 1) || !vec_push(&to->ins, e)) {
        free(e);
        return no_memory(err);
    }
    *e = (edge){.from = from, .to = to, .port = port};
    from->outs.at[from->outs.count++] = e;
    if (port != GATE) {
        to->is_segmented |= from->is_segmented;
        to->writer = to->writer ? to->writer : from->writer;
    }
    return VP_OK;
}

static vp_status add_op(node *n, op_type *type, props *attrs, const lane *shared, vp_error *err) {
    vp_pipeline *p = n->pipeline;
    op_setting setting = {.dev = p->dev,
                          .lane = shared,
                          .batch_size = p->config.batch_size,
                          .threads = p->config.threads,
                          .may_drop = p->config.flags & VP_PIPELINE_SKIP_FAILED,
                          .writer = type->schema.flags & VP_OP_EMITS_ANY ? NULL : n->writer,
                          .waiter = &n->in_scope.base,
                          .is_measured = p->config.flags & VP_PIPELINE_STATS,
                          .is_dry = p->is_dry,
                          .pipeline = p,
                          .page = journal_next_page(p->journal, &type->schema)};
    if (!vec_reserve(&n->ops, n->ops.count + 1))
        return no_memory(err);
    VP_TRY(op_create(p->runtime, type, attrs, &setting, &n->ops.at[n->ops.count], err));
    n->ops.count++;
    n->writer = type->schema.commit && type->inputs > 0 ? type->name : setting.writer;
    n->is_segmented |= (type->schema.flags & VP_OP_SEGMENTS) != 0;
    return VP_OK;
}

static bool runs_on_gpu(const vp_pipeline *p, const op_type *type) {
    return p->dev && (type->schema.devices & VP_ON_CUDA);
}

static bool node_is_on_gpu(const node *n) { return n->ops.count > 0 && n->ops.at[0]->setting.dev; }

static bool maps_rows_freely(const vp_operator *schema) {
    return (schema->flags & (VP_OP_CONCURRENT | VP_OP_EMITS_ANY)) == VP_OP_CONCURRENT &&
           !schema->flush && !schema->flush_epoch && !schema->commit;
}

// A chain of such operators runs as one task, with no queue between them and its data in cache.
// Not where rows are dropped, since the rows' positions would then depend on how tasks were cut.
static bool can_join(const vp_graph *graph, const vertex *v, const node *n) {
    const vp_operator *schema = &v->type->schema;
    return v->type->inputs == 1 && graph->links.at[v->inputs[0]].readers == 1 &&
           maps_rows_freely(schema) && !schema->window_before && !schema->window_after &&
           n->ops.count > 0 && node_last_op(n)->type->outputs == 1 &&
           maps_rows_freely(&node_last_op(n)->type->schema) &&
           node_last_op(n)->type->schema.max_pending == schema->max_pending &&
           node_is_on_gpu(n) == runs_on_gpu(n->pipeline, v->type) &&
           !(n->pipeline->config.flags & VP_PIPELINE_SKIP_FAILED);
}

static bool needs_transfer(const vp_pipeline *p, const vertex *v, int32_t port,
                           const outlet *from) {
    bool is_from_gpu =
        node_is_on_gpu(from->node) &&
        !(node_last_op(from->node)->type->schema.outputs[from->port]->flags & VP_PORT_HOST);
    return runs_on_gpu(p, v->type) && !is_from_gpu &&
           !(v->type->schema.inputs[port]->flags & (VP_PORT_HOST | VP_PORT_NO_DATA));
}

static vp_status add_transfer(vp_pipeline *p, outlet *from, vp_error *err) {
    if (from->transfer)
        return VP_OK;
    from->transfer = new_node(p, 1);
    from->transfer->is_transfer = true;
    from->node->pins_for = p->dev;
    VP_TRY(node_connect(from->node, from->port, from->transfer, err));
    return add_op(from->transfer, transfer_type(), NULL, NULL, err);
}

static vp_status add_operator(vp_pipeline *p, const vp_graph *graph, const vertex *v,
                              outlet *outlets, node **out, vp_error *err) {
    int32_t inputs = v->type->inputs;
    const lane *shared = NULL;
    if (inputs > 0) {
        outlet *first = outlet_of(outlets, v->inputs[0]);
        if (node_is_on_gpu(first->node) && runs_on_gpu(p, v->type) && !first->lane_is_taken) {
            shared = &first->node->ops.at[0]->lane;
            first->lane_is_taken = true;
        }
        if (can_join(graph, v, first->node))
            return add_op(*out = first->node, v->type, v->attrs, shared, err);
    }
    for (int32_t port = 0; port < inputs; port++)
        if (needs_transfer(p, v, port, outlet_of(outlets, v->inputs[port])))
            VP_TRY(add_transfer(p, outlet_of(outlets, v->inputs[port]), err));

    node *n = *out = new_node(p, inputs);
    n->limit += v->type->schema.window_after;
    for (int32_t port = 0; port < inputs; port++) {
        const outlet *from = outlet_of(outlets, v->inputs[port]);
        VP_TRY(needs_transfer(p, v, port, from) ? node_connect(from->transfer, 0, n, err)
                                                : node_connect(from->node, from->port, n, err));
    }
    // A source runs once, for a row with no items, and then its epoch ends.
    if (inputs == 0 && (!node_push_marker(n, ROW) || !node_push_marker(n, EPOCH_END)))
        return no_memory(err);
    p->has_source |= inputs == 0;
    p->has_writer |= v->type->schema.commit != NULL;
    return add_op(n, v->type, v->attrs, shared, err);
}

static vp_status add_vertex(vp_pipeline *p, const vp_graph *graph, const vertex *v, outlet *outlets,
                            vp_error *err) {
    node *n;
    if (v->type) {
        VP_TRY(add_operator(p, graph, v, outlets, &n, err));
    } else {
        n = new_node(p, 1);

        if (!(n->name = strdup(v->name)))
            return no_memory(err);
    }
    for (int32_t port = 0; port < (v->type ? v->type->outputs : 1); port++)
        outlets[v->first_output + port] = (outlet){.node = n, .port = port};
    return VP_OK;
}

// Writing in place needs an input that no one else holds, and a recording would.
static vp_status plan_replay(node *n, vp_error *err) {
    if (n->ops.count < SHORTEST_REPLAY || !node_is_on_gpu(n) || guard_is_on)
        return VP_OK;
    for (int32_t i = 0; i < n->ops.count; i++)
        for (const vp_port *const *port = n->ops.at[i]->type->schema.inputs; *port; port++)
            if ((*port)->access == VP_READ_WRITE)
                return VP_OK;
    if (!(n->recording = recording_create(n->pipeline->heap, n->pipeline->dev)))
        return no_memory(err);
    for (int32_t i = 0; i < n->ops.count; i++)
        n->ops.at[i]->recording = n->recording;
    return VP_OK;
}

static vp_status add_output(vp_pipeline *p, const graph_output *output, const outlet *from,
                            vp_error *err) {
    char *name = strdup(output->name);
    if (!name || !vec_push(&p->output_names, name)) {
        free(name);
        return no_memory(err);
    }
    node *n = from->node;
    bool has_order = !node_emits_any(n) || !op_has(n->ops.at[0], VP_OP_CONCURRENT);
    if (n->ops.count > 0 && p->config.batch_size > 1 && has_order && !n->slabs[from->port] &&
        !(n->slabs[from->port] = slabs_create(p->config.batch_size)))
        return no_memory(err);
    return node_connect(n, from->port, p->sink, err);
}

static vp_status add_all(vp_pipeline *p, const vp_graph *graph, outlet *outlets, vp_error *err) {
    for (int32_t i = 0; i < graph->vertices.count; i++)
        VP_TRY(add_vertex(p, graph, &graph->vertices.at[i], outlets, err));
    for (int32_t i = 0; i < p->node_count; i++)
        VP_TRY(plan_replay(&p->nodes[i], err));
    p->sink = new_node(p, graph->outputs.count);
    p->sink->limit = (int64_t)p->config.batch_size * p->config.prefetch;
    for (int32_t i = 0; i < graph->outputs.count; i++)
        VP_TRY(add_output(p, &graph->outputs.at[i], outlet_of(outlets, graph->outputs.at[i].link),
                          err));
    return p->config.flags & VP_PIPELINE_SKIP_FAILED ? plan_gates(p, err) : VP_OK;
}

vp_status plan_nodes(vp_pipeline *p, const vp_graph *graph, vp_error *err) {
    if (graph->vertices.count < 1)
        return fail(err, VP_ERR_USAGE, "the graph is empty; add an operator or an input");
    VP_TRY(choose_device(p, graph, err));
    // Early queues must not take the memory that later operators need in order to empty them.
    int64_t cap = MIN(heap_cap(p->heap, NULL), heap_cap(p->heap, p->dev));
    p->backlog = MIN(cap / 16 + 1, MAX_BACKLOG);
    if (!p->is_dry)
        VP_TRY(resume_open(p, graph, err));
    size_t most = (size_t)graph->vertices.count + (p->dev ? (size_t)graph->links.count : 0) + 1;
    p->nodes = calloc(most, sizeof *p->nodes);
    p->ready = calloc(most / 64 + 1, sizeof *p->ready);
    outlet *outlets = calloc((size_t)graph->links.count + 1, sizeof *outlets);
    vp_status status =
        p->nodes && p->ready && outlets ? add_all(p, graph, outlets, err) : no_memory(err);
    free(outlets);
    return status;
}
