// Writing a graph as JSON. docs/pipelines.md defines the format.
#include "fail.h"
#include "saved.h"

#include <math.h>

// What the file calls a vertex: the operator's name, or "input", and its place from 1.
static text id_of(const vp_graph *graph, int32_t index) {
    const op_type *type = graph->vertices.at[index].type;
    text id = {0};
    text_add(&id, "%s_%d", type ? type->schema.name : "input", index + 1);
    return id;
}

static json_t *link_json(const vp_graph *graph, vp_link link) {
    const link_info *info = &graph->links.at[link];
    const op_type *type = graph->vertices.at[info->vertex].type;
    text name = id_of(graph, info->vertex);
    if (type && type->outputs > 1)
        text_add(&name, ".%s", type->schema.outputs[info->port]->name);
    return json_string(name.chars);
}

// JSON has no infinity, but a string is parsed as on a command line.
static json_t *number_json(double number) {
    return isfinite(number) ? json_real(number) : json_string(number > 0 ? "inf" : "-inf");
}

// NULL if memory runs out or a string is not UTF-8.
static json_t *element_json(const vp_value *value, int64_t index) {
    value_element each = value_at(value, index);
    switch (value->type & ~VP_LIST) {
    case VP_BOOL:
        return json_boolean(each.i);
    case VP_INT:
        return json_integer(each.i);
    case VP_FLOAT:
        return number_json(each.f);
    default:
        return json_string(each.s);
    }
}

static json_t *value_json(const vp_value *value) {
    if (!(value->type & VP_LIST))
        return element_json(value, 0);
    json_t *list = json_array();
    for (int64_t i = 0; list && i < value->count; i++) {
        if (json_array_append_new(list, element_json(value, i)) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static json_t *secret_json(const char *id, const char *name) {
    text variable = {0};
    text_add(&variable, SECRET_PREFIX "%s_%s", id, name);
    for (char *c = variable.chars; *c; c++)
        *c = *c >= 'a' && *c <= 'z' ? (char)(*c - 'a' + 'A') : *c;
    return json_pack("{ss}", "environment", variable.chars);
}

static vp_status unwritable(const char *owner, const char *name, vp_error *err) {
    return fail(err, VP_ERR_USAGE,
                "cannot save %s '%s': JSON holds only UTF-8, so rename what is not", owner, name);
}

// Defaults are written out too, so that the file means the same if a later release changes one.
static vp_status add_attributes(json_t *to, const vertex *v, const char *id, vp_error *err) {
    for (int32_t i = 0; i < v->type->attrs; i++) {
        const vp_attr *attr = v->type->schema.attrs[i];
        const vp_value *value = v->attrs->at[i];
        bool is_secret = attr->flags & VP_ATTR_SECRET;
        bool is_left_out = value->type == VP_UNSET;
        if (is_secret) // loading must not ask for one that was never given
            VP_TRY(attr_is_default(attr, value, &is_left_out, err));
        if (is_left_out)
            continue;
        json_t *json = is_secret ? secret_json(id, attr->name) : value_json(value);
        if (json_object_set_new(to, attr->name, json) != 0)
            return unwritable("the attribute", attr->name, err);
    }
    return VP_OK;
}

static vp_status add_node(json_t *nodes, const vp_graph *graph, int32_t index, vp_error *err) {
    const vertex *v = &graph->vertices.at[index];
    text id = id_of(graph, index);
    json_t *node = v->type ? json_pack("{ss ss s[] s{}}", "id", id.chars, "operator", v->type->name,
                                       "inputs", "attributes")
                           : json_pack("{ss ss}", "id", id.chars, "input", v->name);
    if (json_array_append_new(nodes, node) != 0)
        return v->type ? no_memory(err) : unwritable("the input", v->name, err);
    if (!v->type)
        return VP_OK;
    for (int32_t port = 0; port < v->type->inputs; port++)
        if (json_array_append_new(json_object_get(node, "inputs"),
                                  link_json(graph, v->inputs[port])))
            return no_memory(err);
    return add_attributes(json_object_get(node, "attributes"), v, id.chars, err);
}

static vp_status fill(json_t *root, const vp_graph *graph, vp_error *err) {
    for (int32_t i = 0; i < graph->vertices.count; i++)
        VP_TRY(add_node(json_object_get(root, "nodes"), graph, i, err));
    for (int32_t i = 0; i < graph->outputs.count; i++) {
        const graph_output *output = &graph->outputs.at[i];
        json_t *json =
            json_pack("{ss so}", "name", output->name, "link", link_json(graph, output->link));
        if (json_array_append_new(json_object_get(root, "outputs"), json) != 0)
            return unwritable("the output", output->name, err);
    }
    return VP_OK;
}

vp_status vp_graph_save(vp_graph *graph, const char **json, vp_error *err) {
    json_t *root = json_pack("{si s[] s[]}", "vp_pipeline", SAVED_FORMAT, "nodes", "outputs");
    vp_status status = root ? fill(root, graph, err) : no_memory(err);
    // Into memory of our own, since a host may have given jansson another allocator.
    size_t length = status == VP_OK ? json_dumpb(root, NULL, 0, JSON_INDENT(2)) : 0;
    char *written = length ? malloc(length + 2) : NULL;
    if (written && json_dumpb(root, written, length, JSON_INDENT(2)) == length) {
        memcpy(written + length, "\n", 2);
        free(graph->text);
        *json = graph->text = written;
    } else {
        free(written);
        status = status == VP_OK ? no_memory(err) : status;
    }
    json_decref(root);
    return status;
}
