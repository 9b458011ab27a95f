// Reading a graph from JSON. docs/pipelines.md defines the format.
#include "fail.h"
#include "saved.h"

typedef struct loader {
    vp_graph *graph;
    json_t *ids; // each node's place among the vertices
    // Where in the file it has got to, for the line of an error.
    json_step path[4];
    int32_t depth;
    vp_error *err;
} loader;

#define malformed(l, ...) fail((l)->err, VP_ERR_INPUT, __VA_ARGS__)

static void step_to(loader *l, int32_t depth, const char *key, size_t index) {
    l->path[depth] = (json_step){key, index};
    l->depth = depth + 1;
}

// A misspelt key must not be passed over.
static vp_status check_keys(loader *l, json_t *object, const char *const *known) {
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        guess g = {.typed = key};
        const char *const *name = known;
        for (; *name && strcmp(*name, key) != 0; name++)
            guess_consider(&g, *name);
        if (!*name) {
            step_to(l, l->depth, key, 0);
            return malformed(l, "\"%s\" is not a key here; %s", key, guess_advice(&g, "").chars);
        }
    }
    return VP_OK;
}

static vp_status read_link(loader *l, json_t *json, vp_link *out) {
    const char *name = json_string_value(json);
    if (!name)
        return malformed(l, "a link is a string: the \"id\" of a node, or ID.OUTPUT");
    size_t length = strcspn(name, ".");
    json_t *place = json_object_getn(l->ids, name, length);
    if (!place)
        return malformed(l, "no node before this has the id '%.*s'", (int)length, name);
    const vertex *v = &l->graph->vertices.at[json_integer_value(place)];
    int32_t outputs = v->type ? v->type->outputs : 1;
    *out = v->first_output;
    if (!name[length] && outputs == 1)
        return VP_OK;
    guess g = {.typed = name[length] ? name + length + 1 : "(none)"};
    for (int32_t port = 0; v->type && port < outputs; port++, ++*out) {
        if (strcmp(v->type->schema.outputs[port]->name, g.typed) == 0)
            return VP_OK;
        guess_consider(&g, v->type->schema.outputs[port]->name);
    }
    return malformed(l, "'%s' names no output; %s", name,
                     guess_advice(&g, "that node has none to name").chars);
}

// Each element as it would be typed on a command line, so that one parser checks them all.
static vp_status read_words(loader *l, const vp_attr *attr, json_t *list, const vp_value **out) {
    size_t count = json_array_size(list);
    const char **words = malloc(count * (sizeof *words + 32) + 1);
    if (!words)
        return no_memory(l->err);
    char *spelled = (char *)(words + count);
    bool wants_string = (attr->type & ~VP_LIST) == VP_STRING;
    vp_status status = VP_OK;
    for (size_t i = 0; i < count && status == VP_OK; i++, spelled += 32) {
        json_t *each = json_array_get(list, i);
        words[i] = json_is_string(each) ? json_string_value(each) : spelled;
        if (json_is_string(each))
            continue;
        if (wants_string || !(json_is_number(each) || json_is_boolean(each)))
            status = malformed(l, "'%s' must be %s", attr->name, value_type_name(attr->type));
        else
            spelled[json_dumpb(each, spelled, 31, JSON_ENCODE_ANY)] = '\0';
    }
    if (status == VP_OK)
        status = attr_from_words(attr, words, (int64_t)count, out, l->err);
    free((void *)words);
    return status;
}

static vp_status read_secret(loader *l, const vp_attr *attr, json_t *json, const vp_value **out) {
    const char *variable = json_string_value(json_object_get(json, "environment"));
    if (!variable || !(attr->flags & VP_ATTR_SECRET))
        return malformed(l, "'%s' must be %s", attr->name, value_type_name(attr->type));
    if (strncmp(variable, SECRET_PREFIX, strlen(SECRET_PREFIX)) != 0)
        return malformed(l, "the name of a secret's variable must start with " SECRET_PREFIX);
    const char *value = getenv(variable);
    if (!value)
        return malformed(l, "'%s' is secret; put it in the environment variable %s", attr->name,
                         variable);
    return attr_from_text(attr, value, out, l->err);
}

static vp_status read_value(loader *l, const vp_attr *attr, json_t *json, const vp_value **out) {
    if (json_is_object(json))
        return read_secret(l, attr, json, out);
    if (json_is_array(json) && !(attr->type & VP_LIST))
        return malformed(l, "'%s' must be %s, not a list", attr->name, value_type_name(attr->type));
    json_t *list = json_is_array(json) ? json_incref(json) : json_pack("[O]", json);
    vp_status status = list ? read_words(l, attr, list, out) : no_memory(l->err);
    json_decref(list);
    return status;
}

static vp_status read_attributes(loader *l, const op_type *type, json_t *object,
                                 const vp_value **values, int32_t *count) {
    step_to(l, 2, "attributes", 0);
    if (object && !json_is_object(object))
        return malformed(l, "\"attributes\" must be an object of names and values");
    const char *name;
    json_t *json;
    json_object_foreach(object, name, json) {
        step_to(l, 3, name, 0);
        const vp_attr *attr = attr_find(type, name, strlen(name));
        if (!attr)
            return attr_unknown(type, name, l->err);
        if (json_is_null(json))
            continue;
        VP_TRY(read_value(l, attr, json, &values[*count]));
        ++*count;
    }
    return VP_OK;
}

static vp_status read_operator(loader *l, json_t *node) {
    op_type *type;
    const char *name = json_string_value(json_object_get(node, "operator"));
    step_to(l, 2, "operator", 0);
    if (!name)
        return malformed(l, "a node needs an \"operator\" or an \"input\", which is a string");
    VP_TRY(op_type_find(l->graph->runtime, name, &type, l->err));

    vp_link links[VP_MAX_PORTS];
    json_t *inputs = json_object_get(node, "inputs");
    int32_t link_count = (int32_t)json_array_size(inputs);
    step_to(l, 2, "inputs", 0);
    if ((inputs && !json_is_array(inputs)) || link_count > VP_MAX_PORTS)
        return malformed(l, "\"inputs\" must be a list of at most %d links", VP_MAX_PORTS);
    for (int32_t i = 0; i < link_count; i++) {
        step_to(l, 3, NULL, (size_t)i);
        VP_TRY(read_link(l, json_array_get(inputs, (size_t)i), &links[i]));
    }

    const vp_value *values[VP_MAX_ATTRS];
    int32_t count = 0;
    vp_status status =
        read_attributes(l, type, json_object_get(node, "attributes"), values, &count);
    if (status == VP_OK) {
        l->depth = 2;
        status = vp_graph_add(l->graph, name, values, count, links, link_count, NULL, l->err);
    } else {
        fail_prefix(l->err, "%s", name);
    }
    for (int32_t i = 0; i < count; i++)
        value_release(values[i]);
    return status;
}

static vp_status read_node(loader *l, json_t *node) {
    static const char *const operator_keys[] = {"id", "operator", "inputs", "attributes", NULL};
    static const char *const input_keys[] = {"id", "input", NULL};
    if (!json_is_object(node))
        return malformed(l, "a node must be an object");
    json_t *input = json_object_get(node, "operator") ? NULL : json_object_get(node, "input");
    VP_TRY(check_keys(l, node, input ? input_keys : operator_keys));
    VP_TRY(input ? vp_graph_input(l->graph, json_string_value(input), NULL, l->err)
                 : read_operator(l, node));

    json_t *json = json_object_get(node, "id");
    const char *id = json_string_value(json);
    step_to(l, 2, "id", 0);
    if (json && (!id || strchr(id, '.')))
        return malformed(l, "an \"id\" is a string without a dot");
    if (id && json_object_get(l->ids, id))
        return malformed(l, "two nodes have the id '%s'", id);
    if (id && json_object_set_new(l->ids, id, json_integer(l->graph->vertices.count - 1)) != 0)
        return no_memory(l->err);
    return VP_OK;
}

static vp_status read_output(loader *l, json_t *output) {
    static const char *const keys[] = {"name", "link", NULL};
    if (!json_is_object(output))
        return malformed(l, "an output must be an object with a \"name\" and a \"link\"");
    VP_TRY(check_keys(l, output, keys));
    vp_link link;
    step_to(l, 2, "link", 0);
    VP_TRY(read_link(l, json_object_get(output, "link"), &link));
    step_to(l, 2, "name", 0);
    return vp_graph_output(l->graph, json_string_value(json_object_get(output, "name")), link,
                           l->err);
}

static vp_status read_root(loader *l, json_t *root) {
    static const char *const keys[] = {"vp_pipeline", "nodes", "outputs", NULL};
    json_int_t format = json_integer_value(json_object_get(root, "vp_pipeline"));
    if (format < 1)
        return malformed(l, "this is not a saved pipeline, which starts with \"vp_pipeline\": %d",
                         SAVED_FORMAT);
    if (format > SAVED_FORMAT)
        return malformed(l, "the file has format %lld, but this vp reads up to %d; update vp",
                         format, SAVED_FORMAT);
    VP_TRY(check_keys(l, root, keys));

    json_t *nodes = json_object_get(root, "nodes");
    step_to(l, 0, "nodes", 0);
    if (json_array_size(nodes) == 0)
        return malformed(l, "\"nodes\" must be a list of at least one node");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        step_to(l, 1, NULL, i);
        VP_TRY(read_node(l, json_array_get(nodes, i)));
    }

    json_t *outputs = json_object_get(root, "outputs");
    step_to(l, 0, "outputs", 0);
    // A list, since their order counts, and tools that sort an object's keys would change it.
    if (outputs && !json_is_array(outputs))
        return malformed(l,
                         "\"outputs\" must be a list such as [{\"name\": \"out\", \"link\": ID}]");
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        step_to(l, 1, NULL, i);
        VP_TRY(read_output(l, json_array_get(outputs, i)));
    }
    return VP_OK;
}

static vp_status syntax_error(const json_error_t *error, vp_error *err) {
    // jansson quotes the text near the error, which could be part of a secret.
    const char *near = strstr(error->text, " near '");
    int length = near ? (int)(near - error->text) : (int)strlen(error->text);
    const char *advice = strstr(error->text, "invalid escape") ? "; write each backslash twice"
                         : json_error_code(error) == json_error_invalid_utf8
                             ? "; save the file as UTF-8"
                             : "";
    return fail(err, VP_ERR_INPUT, "line %d, column %d: not valid JSON: %.*s%s", error->line,
                error->column, length, error->text, advice);
}

static vp_status read_source(vp_graph *graph, const source_text *source, vp_error *err) {
    json_error_t error;
    json_t *root = json_loadb(source->chars, source->length, JSON_REJECT_DUPLICATES, &error);
    if (!root)
        return syntax_error(&error, err);
    loader l = {.graph = graph, .ids = json_object(), .err = err};
    vp_status status = l.ids ? read_root(&l, root) : no_memory(err);
    if (status != VP_OK)
        fail_prefix(err, "line %d", source_text_line(source, l.path, l.depth));
    json_decref(l.ids);
    json_decref(root);
    return status;
}

vp_status vp_graph_load(vp_runtime *runtime, const void *json, int64_t bytes, vp_graph **out,
                        vp_error *err) {
    vp_graph *graph;
    source_text source;
    VP_TRY(vp_graph_create(runtime, &graph, err));
    vp_status status = source_text_read(json, bytes, &source, err);
    if (status == VP_OK)
        status = read_source(graph, &source, err);
    free(source.converted);
    if (status == VP_OK)
        *out = graph;
    else
        vp_graph_destroy(graph);
    return status;
}
