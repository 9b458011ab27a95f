// vp list and vp inspect: help texts derived from the plugins' schemas.
#include "kit.h"

#include <string.h>

static const char *or_empty(const char *text) { return text ? text : ""; }

static int first_line(const char *text) { return (int)strcspn(or_empty(text), "\n"); }

static const char *devices_of(const vp_operator *op) {
    if (!(op->devices & VP_ON_CUDA))
        return "cpu";
    return op->devices & VP_ON_CPU ? "cpu, cuda" : "cuda";
}

static void print_port(const vp_port *port) {
    static const char *const kinds[] = {"any item",         "tensor",  "bytes",
                                        "tensor or bytes",  "picture", "picture or tensor",
                                        "picture or bytes", "any item"};
    printf("  %s: %s", port->name, kinds[port->kinds & (VP_TENSOR | VP_BYTES | VP_PICTURE)]);
    if (port->dtype)
        printf(" of %s", vp_dtype_name(port->dtype));
    if (port->access == VP_READ_WRITE)
        printf(", changed in place");
    printf("\n");
    if (first_line(port->help))
        printf("      %s\n", port->help);
}

static void print_ports(const char *title, const vp_port *const *ports) {
    if (*ports)
        printf("\n%s:\n", title);
    for (; *ports; ports++)
        print_port(*ports);
}

static void print_attr(const vp_attr *attr) {
    static const char *const types[] = {
        [VP_BOOL] = "true|false", [VP_INT] = "INT", [VP_FLOAT] = "NUMBER", [VP_STRING] = "TEXT"};
    printf("  %s=", attr->name);
    for (const char *c = attr->choices ? attr->choices : types[attr->type & ~VP_LIST]; *c; c++)
        putchar(*c == ',' ? '|' : *c);
    if (attr->type & VP_LIST)
        printf(",...");
    if (attr->max_count)
        printf("  (at most %u)", attr->max_count);
    if (attr->min < attr->max)
        printf("  (from %.10g to %.10g)", attr->min, attr->max);
    if (attr->flags & VP_ATTR_REQUIRED)
        printf("  (required)");
    if (attr->flags & VP_ATTR_SECRET)
        printf("  (secret)");
    else if (attr->default_value)
        printf("  (default: %s)", attr->default_value);
    printf("\n");
    if (first_line(attr->help))
        printf("      %s\n", attr->help);
}

static void print_operator(const vp_plugin *plugin, const vp_operator *op) {
    printf("%s.%s (%s)\n%s\n", plugin->name, op->name, devices_of(op), or_empty(op->help));
    print_ports("Inputs", op->inputs);
    print_ports("Outputs", op->outputs);
    if (*op->attrs)
        printf("\nAttributes (the name of the first may be left out):\n");
    for (const vp_attr *const *attr = op->attrs; *attr; attr++)
        print_attr(*attr);
    if (op->window_before || op->window_after)
        printf("\nSees %u items before each one and %u after.\n", op->window_before,
               op->window_after);
}

static void print_plugin(const vp_plugin *plugin, const vp_operator *only) {
    if (only) {
        print_operator(plugin, only);
        return;
    }
    printf("Plugin %s %s, for ABI %d.%d and later\n%s\n", plugin->name, or_empty(plugin->version),
           plugin->abi_major, plugin->abi_minor, or_empty(plugin->help));
    for (const vp_operator *const *op = plugin->operators; *op; op++) {
        printf("\n");
        print_operator(plugin, *op);
    }
}

// `what` is a library, a plugin's name, or an operator's, which also sets `*op`.
static vp_status find(vp_runtime *runtime, const char *what, const vp_plugin **plugin,
                      const vp_operator **op, vp_error *err) {
    const char *dot = strrchr(what, '.');
    if (strchr(what, '/') || (dot && (!strcmp(dot, ".so") || strstr(what, ".so."))))
        return vp_plugin_load(runtime, what, plugin, err);
    if (!dot)
        return vp_plugin_find(runtime, what, plugin, err);
    VP_TRY(vp_operator_find(runtime, what, op, err));
    char name[256];
    snprintf(name, sizeof name, "%.*s", (int)(dot - what), what);
    return vp_plugin_find(runtime, name, plugin, err);
}

int inspect_main(int argc, char **argv) {
    cli_settings settings = {0};
    bool json = false;
    const cli_option options[] = {
        CLI_PLUGIN_OPTION(&settings),
        {"--json", NULL, "as JSON, with the oldest runtime that it needs", .flag = &json},
        {0},
    };
    const cli_syntax syntax = {
        .usage = "vp inspect [OPTION]... OP|PLUGIN|FILE",
        .about = "Describes an operator, or all those of a plugin. Loading a FILE runs its code.",
        .examples = "  vp inspect image.preprocess\n"
                    "  vp inspect io\n"
                    "  vp inspect mine/build/libmine.so\n",
        .options = options,
    };
    if (cli_parse(&syntax, argc, argv) != 1)
        return cli_fail(CLI_USAGE, "name one operator, plugin or file: vp inspect video.read");

    vp_runtime *runtime;
    const vp_plugin *plugin = NULL;
    const vp_operator *op = NULL;
    vp_error err;
    vp_status status = cli_runtime(&settings, &runtime, &err);
    if (status == VP_OK)
        status = find(runtime, argv[0], &plugin, &op, &err);
    int exit_status = status == VP_OK ? CLI_OK : cli_report(&err);
    if (status == VP_OK && json)
        exit_status = inspect_json(plugin, op ? op->name : NULL);
    else if (status == VP_OK)
        print_plugin(plugin, op);
    vp_runtime_destroy(runtime);
    return exit_status;
}

static void list_operators(vp_runtime *runtime) {
    const vp_plugin *plugin;
    vp_plugin_load_all(runtime);
    for (int32_t i = 0; (plugin = vp_plugin_at(runtime, i, NULL)); i++) {
        for (const vp_operator *const *op = plugin->operators; *op; op++) {
            char name[256];
            snprintf(name, sizeof name, "%s.%s", plugin->name, (*op)->name);
            printf("%-20s %-10s %.*s\n", name, devices_of(*op), first_line((*op)->help),
                   or_empty((*op)->help));
        }
    }
}

int list_main(int argc, char **argv) {
    cli_settings settings = {0};
    const cli_option options[] = {CLI_PLUGIN_OPTION(&settings), {0}};
    const cli_syntax syntax = {
        .usage = "vp list [OPTION]...",
        .about = "Lists the operators of the plugins beside the library and on VP_PLUGIN_PATH.",
        .examples = "  vp list\n"
                    "  VP_PLUGIN_PATH=mine/build vp list\n",
        .options = options,
    };
    if (cli_parse(&syntax, argc, argv))
        return cli_fail(CLI_USAGE, "vp list takes no argument; try vp inspect %s", argv[0]);

    vp_runtime *runtime;
    vp_error err;
    vp_status status = cli_runtime(&settings, &runtime, &err);
    if (status == VP_OK)
        list_operators(runtime);
    vp_runtime_destroy(runtime);
    return status == VP_OK ? CLI_OK : cli_report(&err);
}
