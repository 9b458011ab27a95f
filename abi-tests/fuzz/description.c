// Plugin descriptions: every field, list and struct size comes from the input. Pointers are valid
// or NULL, and each struct ends where its size says, so that reading past it shows.
#include "fuzz.h"

enum { MAX_BLOCKS = 4096 };

static void *blocks[MAX_BLOCKS];
static int block_count;
static const vp_plugin *described;

static void *keep(const void *bytes, size_t count) {
    REQUIRE(block_count < MAX_BLOCKS);
    return blocks[block_count++] = memcpy(malloc(count), bytes, count);
}

// A copy of a struct, as an older or newer header would make it.
static const void *resized(source *in, const void *whole, uint32_t size) {
    uint64_t room[64] = {0};
    memcpy(room, whole, size);
    if (next_below(in, 8) == 7)
        size = 8 * next_below(in, size / 8 + 4);
    memcpy(room, &size, sizeof size);
    return keep(room, size ? size : sizeof size);
}

static const char *next_text(source *in, const char *usual) {
    static const char *const common[] = {NULL, "", "a", "b", "1", "a,b", "1,2", "vp.cuda/1"};
    char text[100] = {0};
    uint32_t choice = next_below(in, 32);
    if (choice < 20)
        return usual;
    if (choice < 28)
        return common[choice - 20];
    uint32_t length = next_below(in, sizeof text);
    for (uint32_t i = 0; i < length; i++)
        text[i] = (char)('a' ^ next_bytes(in, 1));
    return keep(text, strlen(text) + 1);
}

static const char *next_name(source *in, int place) {
    char usual[] = {(char)('a' + place), 0};
    return next_text(in, keep(usual, sizeof usual));
}

static double next_real(source *in) {
    uint64_t bits = next_bytes(in, 8);
    double real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

static const void *next_list(source *in, uint32_t most, const void *(*element)(source *, int)) {
    const void *list[32] = {0};
    uint32_t count = next_below(in, most + 2);
    if (count > most)
        return NULL;
    for (uint32_t i = 0; i < count; i++)
        list[i] = element(in, (int)i);
    return keep(list, (count + 1) * sizeof *list);
}

static const void *next_port(source *in, int place) {
    vp_port port = {.name = next_name(in, place)};
    port.flags = (uint32_t)next_number(in, 0);
    port.help = next_text(in, NULL);
    port.kinds = (uint32_t)next_number(in, 0);
    port.dtype = next_below(in, 4) == 3 ? (uint32_t)next_number(in, VP_I8) : 0;
    port.access = (uint32_t)next_number(in, 0);
    return resized(in, &port, sizeof port);
}

static const void *next_attr(source *in, int place) {
    vp_attr attr = {.name = next_name(in, place)};
    attr.type = (uint32_t)next_number(in, VP_BOOL);
    attr.type |= next_below(in, 2) * VP_LIST;
    attr.default_value = next_text(in, NULL);
    attr.choices = next_text(in, NULL);
    attr.flags = (uint32_t)next_number(in, 0);
    attr.max_count = (uint32_t)next_number(in, 0);
    if (next_below(in, 4) == 3) {
        attr.min = next_real(in);
        attr.max = next_real(in);
    }
    return resized(in, &attr, sizeof attr);
}

static vp_status do_nothing(vp_call *call, const vp_args *args) {
    (void)call;
    (void)args;
    return VP_OK;
}

static const void *next_operator(source *in, int place) {
    vp_operator op = {.name = next_name(in, place)};
    op.flags = (uint32_t)next_number(in, 0);
    op.help = next_text(in, NULL);
    op.devices = (uint32_t)next_number(in, 0);
    op.max_pending = (uint32_t)next_number(in, 0);
    op.window_before = (uint32_t)next_number(in, 0);
    op.window_after = (uint32_t)next_number(in, 0);
    op.run = next_below(in, 16) == 15 ? NULL : do_nothing;
    op.flush = next_below(in, 2) ? do_nothing : NULL;
    op.flush_epoch = next_below(in, 2) ? do_nothing : NULL;
    op.inputs = next_list(in, VP_MAX_PORTS + 1, next_port);
    op.outputs = next_list(in, VP_MAX_PORTS + 1, next_port);
    op.attrs = next_list(in, 8, next_attr);
    return resized(in, &op, sizeof op);
}

static const void *next_need(source *in, int place) {
    (void)place;
    return next_text(in, "vp.resume/1");
}

static const vp_plugin *entry(const vp_api *api) {
    (void)api;
    return described;
}

// An operator that was accepted can be described, created and called.
static void exercise(vp_runtime *runtime, const vp_plugin *plugin, const vp_operator *schema) {
    char name[256];
    snprintf(name, sizeof name, "%s.%s", plugin->name, schema->name);
    REQUIRE(schema->help && schema->inputs && schema->outputs && schema->attrs && schema->run);
    vp_error err;
    vp_op *op;
    if (!accepted(vp_op_create(runtime, name, NULL, 0, VP_CPU, &op, &err), &err))
        return;
    vp_view like = vp_bytes_view(4);
    vp_item *inputs[VP_MAX_PORTS];
    vp_item *outputs[VP_MAX_PORTS] = {0};
    REQUIRE(vp_item_create(runtime, &like, VP_CPU, inputs, NULL) == VP_OK);
    for (int i = 1; i < VP_MAX_PORTS; i++)
        inputs[i] = inputs[0];
    if (accepted(vp_op_call(op, 1, inputs, outputs, VP_NO_STREAM, &err), &err))
        REQUIRE(!schema->outputs[0]); // it emits nothing
    vp_item_release(inputs[0]);
    vp_op_destroy(op);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    source in = {data, size};
    vp_plugin plugin = {.name = next_name(&in, 0)};
    plugin.abi_major = (uint16_t)next_number(&in, VP_ABI_MAJOR);
    plugin.abi_minor = (uint16_t)next_number(&in, 0);
    plugin.version = next_text(&in, NULL);
    plugin.needs = next_list(&in, 2, next_need);
    plugin.operators = next_list(&in, 3, next_operator);
    described = resized(&in, &plugin, sizeof plugin);

    vp_runtime *runtime = new_runtime();
    const vp_plugin *loaded;
    vp_error err;
    if (accepted(vp_plugin_add(runtime, entry, &loaded, &err), &err))
        for (const vp_operator *const *schema = loaded->operators; *schema; schema++)
            exercise(runtime, loaded, *schema);
    vp_runtime_destroy(runtime);
    while (block_count > 0)
        free(blocks[--block_count]);
    return 0;
}
