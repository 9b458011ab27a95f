// A plugin's schemas as JSON, for tools and for vp check --against.
#include "kit.h"

#include <math.h>
#include <string.h>

// The names of the bits that are set; `names` has one for each bit, from the lowest.
static json_t *bits_json(uint32_t bits, const char *const *names) {
    json_t *list = json_array();
    for (int bit = 0; names[bit]; bit++)
        if (bits >> bit & 1)
            json_array_append_new(list, json_string(names[bit]));
    return list;
}

static json_t *port_json(const vp_port *port) {
    static const char *const kinds[] = {"tensor", "bytes", "picture", NULL};
    static const char *const access[] = {"read", "write", NULL};
    static const char *const flags[] = {"strided", "host", "no_data", NULL};
    return json_pack("{ss ss? so ss? so so}", "name", port->name, "help", port->help, "kinds",
                     bits_json(port->kinds, kinds), "dtype",
                     port->dtype ? vp_dtype_name(port->dtype) : NULL, "access",
                     bits_json(port->access, access), "flags", bits_json(port->flags, flags));
}

static json_t *ports_json(const vp_port *const *ports) {
    json_t *list = json_array();
    for (; *ports; ports++) {
        if (json_array_append_new(list, port_json(*ports))) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

json_t *choices_json(const char *choices) {
    json_t *list = choices ? json_array() : NULL;
    while (choices) {
        size_t length = strcspn(choices, ",");
        json_array_append_new(list, json_stringn(choices, length));
        choices = choices[length] ? choices + length + 1 : NULL;
    }
    return list;
}

static json_t *limit_json(const vp_attr *attr, double limit) {
    return attr->min < attr->max && isfinite(limit) ? json_real(limit) : NULL;
}

static json_t *attr_json(const vp_attr *attr) {
    static const char *const types[] = {"unset", "bool", "int", "float", "string"};
    bool secret = attr->flags & VP_ATTR_SECRET;
    return json_pack("{ss ss? ss sb sb sb ss? so? so? so? so?}", "name", attr->name, "help",
                     attr->help, "type", types[attr->type & ~VP_LIST], "list",
                     (attr->type & VP_LIST) != 0, "required", (attr->flags & VP_ATTR_REQUIRED) != 0,
                     "secret", secret, "default", secret ? NULL : attr->default_value, "choices",
                     choices_json(attr->choices), "min", limit_json(attr, attr->min), "max",
                     limit_json(attr, attr->max), "max_count",
                     attr->max_count ? json_integer(attr->max_count) : NULL);
}

static json_t *operator_json(const vp_operator *op) {
    static const char *const devices[] = {"cpu", "cuda", NULL};
    static const char *const flags[] = {"concurrent", "emits_any", "segments", "resumes", NULL};
    json_t *attrs = json_array();
    for (const vp_attr *const *attr = op->attrs; *attr; attr++) {
        if (json_array_append_new(attrs, attr_json(*attr))) {
            json_decref(attrs);
            return NULL;
        }
    }
    return json_pack("{ss ss? so so s[ii] so so so}", "name", op->name, "help", op->help, "devices",
                     bits_json(op->devices / VP_ON_CPU, devices), "flags",
                     bits_json(op->flags, flags), "window", (int)op->window_before,
                     (int)op->window_after, "inputs", ports_json(op->inputs), "outputs",
                     ports_json(op->outputs), "attrs", attrs);
}

json_t *plugin_json(const vp_plugin *plugin, const char *only) {
    json_t *needs = json_array();
    for (const char *const *need = plugin->needs; need && *need; need++)
        json_array_append_new(needs, json_string(*need));

    json_t *operators = json_array();
    json_t *all =
        json_pack("{ss ss? ss? s{si si so} so}", "name", plugin->name, "version", plugin->version,
                  "help", plugin->help, "oldest_runtime", "abi_major", plugin->abi_major,
                  "abi_minor", plugin->abi_minor, "extensions", needs, "operators", operators);
    for (const vp_operator *const *op = plugin->operators; all && *op; op++) {
        bool wanted = !only || !strcmp(only, (*op)->name);
        if (wanted && json_array_append_new(operators, operator_json(*op))) {
            json_decref(all);
            all = NULL;
        }
    }
    return all;
}

int inspect_json(const vp_plugin *plugin, const char *only) {
    json_t *description = plugin_json(plugin, only);
    if (!description)
        return cli_fail(CLI_FAILED, "a text in the plugin '%s' is not UTF-8", plugin->name);
    json_dumpf(description, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(description);
    return CLI_OK;
}
