// A pipeline's plan, as text or for Graphviz.
#include "fail.h"
#include "running.h"

#include <stdio.h>
#include <string.h>

// Names of inputs and outputs are the user's. This form is a string both to Graphviz and to people.
static void put_name(FILE *out, const char *name) {
    for (; *name; name++) {
        if (strchr("\"\\", *name))
            fputc('\\', out);
        fputc((unsigned char)*name < ' ' ? '?' : *name, out);
    }
}

// Streams are numbered by the first node that uses each.
static int32_t stream_number(const vp_pipeline *p, const queue *q) {
    const node *n = p->nodes;
    while (n->ops.count == 0 || n->ops.at[0]->lane.queue != q)
        n++;
    return n->index + 1;
}

static void put_node(FILE *out, const node *n, const char *line_break) {
    if (n->name) {
        fputs("input ", out);
        put_name(out, n->name);
        return;
    }
    for (int32_t i = 0; i < n->ops.count; i++)
        fprintf(out, "%s%s", i ? " + " : "", n->ops.at[i]->type->name);
    const vp_op *op = n->ops.at[0];
    if (!op->setting.dev)
        fprintf(out, "%scpu", line_break);
    else
        fprintf(out, "%scuda:%d, stream %d%s", line_break, op->args.device - 1,
                stream_number(n->pipeline, op->lane.queue), n->recording ? ", replayed" : "");
}

// What an edge does besides carrying items, or "".
static const char *edge_note(const edge *e, int32_t port) {
    if (e->port == GATE)
        return "dropped rows only";
    if (e->to->ops.count == 0 || e->from->ops.count == 0 || !e->from->ops.at[0]->setting.dev)
        return "";
    const vp_op *to = e->to->ops.at[0];
    uint32_t flags = to->type->schema.inputs[port]->flags;
    bool is_on_host = node_last_op(e->from)->type->schema.outputs[e->port]->flags & VP_PORT_HOST;
    bool wants_host = !(flags & VP_PORT_NO_DATA) && (!to->setting.dev || (flags & VP_PORT_HOST));
    return wants_host && !is_on_host ? "copied to the host" : "";
}

static void put_source(FILE *out, const edge *e, int32_t port) {
    fprintf(out, "%d", e->from->index + 1);
    if (e->port != GATE && e->from->ops.count > 0 && node_last_op(e->from)->type->outputs > 1)
        fprintf(out, ".%s", node_last_op(e->from)->type->schema.outputs[e->port]->name);
    if (*edge_note(e, port))
        fprintf(out, " (%s)", edge_note(e, port));
}

static void put_text(FILE *out, const vp_pipeline *p) {
    if (p->dev)
        fprintf(out, "device: cuda:%d, %s\n", p->dev->id - 1, p->dev->info.name);
    else
        fprintf(out, "device: cpu%s%s\n", *p->reason.message ? "; " : "", p->reason.message);
    fprintf(out, "threads: %d, batch size: %d\n", p->config.threads, p->config.batch_size);
    for (const node *n = p->nodes; n < p->sink; n++) {
        fprintf(out, "%3d  ", n->index + 1);
        put_node(out, n, " on ");
        for (int32_t i = 0; i < n->ins.count; i++) {
            fputs(i ? ", " : "  <- ", out);
            put_source(out, n->ins.at[i], i);
        }
        fputc('\n', out);
    }
    for (int32_t i = 0; i < p->output_names.count; i++) {
        fputs("     output ", out);
        put_name(out, p->output_names.at[i]);
        fputs("  <- ", out);
        put_source(out, p->sink->ins.at[i], i);
        fputc('\n', out);
    }
}

static void put_graphviz(FILE *out, const vp_pipeline *p) {
    fputs("digraph vp {\n  rankdir=LR;\n  node [shape=box];\n", out);
    for (const node *n = p->nodes; n < p->sink; n++) {
        fprintf(out, "  n%d [label=\"", n->index + 1);
        put_node(out, n, "\\n");
        bool is_on_gpu = n->ops.count > 0 && n->ops.at[0]->setting.dev;
        fprintf(out, "\"%s];\n",
                n->name     ? ", shape=oval"
                : is_on_gpu ? ", style=filled, fillcolor=palegreen"
                            : "");
        for (int32_t i = 0; i < n->ins.count; i++) {
            const edge *e = n->ins.at[i];
            fprintf(out, "  n%d -> n%d [label=\"%s\"%s];\n", e->from->index + 1, n->index + 1,
                    edge_note(e, i), e->port == GATE ? ", style=dashed" : "");
        }
    }
    for (int32_t i = 0; i < p->output_names.count; i++) {
        fprintf(out, "  out%d [shape=oval, label=\"output ", i);
        put_name(out, p->output_names.at[i]);
        fprintf(out, "\"];\n  n%d -> out%d;\n", p->sink->ins.at[i]->from->index + 1, i);
    }
    fputs("}\n", out);
}

vp_status vp_graph_plan(vp_graph *graph, const vp_pipeline_config *config, uint32_t format,
                        const char **result, vp_error *err) {
    if (format > VP_PLAN_GRAPHVIZ)
        return fail(err, VP_ERR_USAGE, "the format must be VP_PLAN_TEXT or VP_PLAN_GRAPHVIZ");
    vp_pipeline *p;
    VP_TRY(pipeline_plan(graph, config, true, &p, err));
    free(graph->text);
    graph->text = NULL;
    size_t length;
    FILE *out = open_memstream(&graph->text, &length);
    if (out)
        (format == VP_PLAN_TEXT ? put_text : put_graphviz)(out, p);
    vp_pipeline_destroy(p);
    bool has_failed = !out || ferror(out);
    if ((out && fclose(out) != 0) || has_failed || !graph->text)
        return no_memory(err);
    *result = graph->text;
    return VP_OK;
}
