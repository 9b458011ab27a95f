// Checks a plugin's description and copies it into this runtime's layout, so that no other code
// has to mind the sizes that the plugin was built with.
#include "fail.h"
#include "registry.h"
#include "sized.h"

#include <string.h>

enum { MAX_OPERATORS = 4096, MAX_NEEDS = 256 };

#define malformed(...) fail(err, VP_ERR_PLUGIN, __VA_ARGS__)
#define END_OF(type, field) (uint32_t)(offsetof(type, field) + sizeof(void *))

static void *allocate(plugin *p, size_t bytes) {
    void *memory = calloc(1, bytes);
    if (memory && !vec_push(&p->allocations, memory)) {
        free(memory);
        return NULL;
    }
    return memory;
}

void plugin_free(plugin *p) {
    for (int32_t i = 0; i < p->allocations.count; i++)
        free(p->allocations.at[i]);
    vec_free(&p->allocations);
    free(p);
}

// One kind of described thing.
typedef struct kind {
    const char *noun;
    uint32_t size;          // of the public struct
    uint32_t smallest_size; // to the end of its last required field
    size_t copy_size;
    size_t name_offset;
    int32_t limit;
    vp_status (*check)(plugin *p, void *copy, vp_error *err);
} kind;

static const char *name_in(const kind *k, const void *described) {
    const char *name;
    memcpy(&name, (const char *)described + k->name_offset, sizeof name);
    return name;
}

// Replaces a NULL-ended list of descriptions, which may itself be NULL, with one of checked copies.
static vp_status copy_list(plugin *p, const kind *k, void *list_field, int32_t *count,
                           vp_error *err) {
    const void *const *theirs;
    memcpy(&theirs, list_field, sizeof theirs);
    for (*count = 0; theirs && theirs[*count]; ++*count)
        if (*count == k->limit)
            return malformed("it has more than %d %ss; does the list end with NULL?", k->limit,
                             k->noun);
    void **ours = allocate(p, (size_t)(*count + 1) * sizeof *ours);
    if (!ours)
        return no_memory(err);
    memcpy(list_field, &ours, sizeof ours);

    for (int32_t i = 0; i < *count; i++) {
        if (sized_size(theirs[i]) < k->smallest_size)
            return malformed("%s %d has the size %u; set it to the struct's sizeof", k->noun, i,
                             sized_size(theirs[i]));
        if (!(ours[i] = allocate(p, k->copy_size)))
            return no_memory(err);
        sized_read(ours[i], k->size, theirs[i]);
        const char *name = name_in(k, ours[i]);
        if (!is_name(name))
            return malformed("%s %d is called '%s', but a name is up to 63 lower-case letters, "
                             "digits and _, with a letter first",
                             k->noun, i, name ? name : "");
        for (int32_t j = 0; j < i; j++)
            if (strcmp(name, name_in(k, ours[j])) == 0)
                return malformed("two %ss are called '%s'", k->noun, name);
        vp_status status = k->check(p, ours[i], err);
        if (status != VP_OK) {
            fail_prefix(err, "%s '%s'", k->noun, name);
            return status;
        }
    }
    return VP_OK;
}

static vp_status check_flags(const char *field, uint32_t flags, uint32_t known, vp_error *err) {
    if (flags & ~known)
        return malformed("`%s` has the bits %#x, which this runtime does not know", field,
                         flags & ~known);
    return VP_OK;
}

static vp_status check_port(vp_port *port, uint32_t usual_access, vp_error *err) {
    const uint32_t any_kind = VP_TENSOR | VP_BYTES | VP_PICTURE;
    VP_TRY(
        check_flags("flags", port->flags, VP_PORT_STRIDED | VP_PORT_HOST | VP_PORT_NO_DATA, err));
    VP_TRY(check_flags("kinds", port->kinds, any_kind, err));
    port->help = port->help ? port->help : "";
    port->kinds = port->kinds ? port->kinds : port->dtype ? VP_TENSOR : any_kind;
    port->access = port->access ? port->access : usual_access;
    if (port->dtype && (port->dtype >> 16 || vp_dtype_bytes(port->dtype) == 0))
        return malformed("%#x is not an element type; use one such as VP_F32", port->dtype);
    if (port->access != usual_access && (port->access != VP_READ_WRITE || usual_access != VP_READ))
        return malformed("an input's access is VP_READ or VP_READ_WRITE, and an output's VP_WRITE");
    if (port->access == VP_READ_WRITE && (port->flags & VP_PORT_NO_DATA))
        return malformed("a port with VP_PORT_NO_DATA cannot be written to");
    return VP_OK;
}

static vp_status check_input(plugin *p, void *copy, vp_error *err) {
    (void)p;
    return check_port(copy, VP_READ, err);
}

static vp_status check_output(plugin *p, void *copy, vp_error *err) {
    (void)p;
    return check_port(copy, VP_WRITE, err);
}

static vp_status check_attr(plugin *p, void *copy, vp_error *err) {
    (void)p;
    vp_attr *attr = copy;
    VP_TRY(check_flags("flags", attr->flags, VP_ATTR_REQUIRED | VP_ATTR_SECRET, err));
    attr->help = attr->help ? attr->help : "";
    if (!value_type_name(attr->type))
        return malformed("%u is not a type; use one such as VP_INT", attr->type);
    if (attr->choices && (attr->type & ~VP_LIST) != VP_STRING)
        return malformed("only strings can have choices");
    if (!(attr->min <= attr->max))
        return malformed("its range is %g to %g; give both ends, the lower first", attr->min,
                         attr->max);
    if (!attr->default_value)
        return VP_OK;
    if (attr->flags & VP_ATTR_REQUIRED)
        return malformed("it is required, and so cannot have a default");
    const vp_value *value = NULL;
    vp_error why;
    vp_status status = attr_from_text(attr, attr->default_value, &value, &why);
    value_release(value);
    if (status == VP_ERR_USAGE)
        return malformed("its default is not valid: %s", why.message);
    return status == VP_OK ? VP_OK : fail_copy(err, &why);
}

static vp_status check_calling(const op_type *type, vp_error *err) {
    const vp_operator *op = &type->schema;
    bool has_window = op->window_before || op->window_after;
    if (!op->run)
        return malformed("it has no `run`");
    if (!(op->flags & VP_OP_EMITS_ANY) && (type->inputs == 0 || (op->flags & VP_OP_SEGMENTS)))
        return malformed("a source and VP_OP_SEGMENTS each need VP_OP_EMITS_ANY");
    if (MAX(op->window_before, op->window_after) > VP_MAX_WINDOW)
        return malformed("a window reaches at most %d rows each way", VP_MAX_WINDOW);
    if (has_window && type->inputs == 0)
        return malformed("a source cannot have a window");
    for (int32_t i = 0; i < type->inputs; i++)
        if (has_window && op->inputs[i]->access == VP_READ_WRITE)
            return malformed("an operator with a window cannot write to its inputs");
    return VP_OK;
}

static vp_status check_operator(plugin *p, void *copy, vp_error *err) {
#define KIND(noun, type, required, limit, check)                                                   \
    { noun, sizeof(type), END_OF(type, required), sizeof(type), offsetof(type, name), limit, check }
    static const kind input = KIND("input", vp_port, name, VP_MAX_PORTS, check_input);
    static const kind output = KIND("output", vp_port, name, VP_MAX_PORTS, check_output);
    static const kind attr = KIND("attribute", vp_attr, name, VP_MAX_ATTRS, check_attr);
#undef KIND

    op_type *type = copy;
    vp_operator *op = &type->schema;
    stpcpy(stpcpy(stpcpy(type->name, p->description.name), "."), op->name);
    op->help = op->help ? op->help : "";
    op->devices = op->devices ? op->devices : VP_ON_CPU;
    op->max_pending = op->max_pending ? op->max_pending : 8;
    if (op->devices & ~(VP_ON_CPU | VP_ON_CUDA))
        return malformed("`devices` is %#x; give VP_ON_CPU, VP_ON_CUDA or both", op->devices);
    VP_TRY(check_flags("flags", op->flags,
                       VP_OP_CONCURRENT | VP_OP_EMITS_ANY | VP_OP_SEGMENTS | VP_OP_RESUMES, err));
    VP_TRY(copy_list(p, &input, (void *)&op->inputs, &type->inputs, err));
    VP_TRY(copy_list(p, &output, (void *)&op->outputs, &type->outputs, err));
    VP_TRY(copy_list(p, &attr, (void *)&op->attrs, &type->attrs, err));
    return check_calling(type, err);
}

static vp_status check_version(const vp_plugin *d, vp_error *err) {
    if (d->abi_major != VP_ABI_MAJOR)
        return malformed("it was built for version %u of the ABI, but this runtime has version %d; "
                         "rebuild it with this runtime's headers",
                         d->abi_major, VP_ABI_MAJOR);
    if (d->abi_minor > VP_ABI_MINOR)
        return malformed("it needs ABI %u.%u, but this runtime has %d.%d; update vp", d->abi_major,
                         d->abi_minor, VP_ABI_MAJOR, VP_ABI_MINOR);
    for (int32_t i = 0; d->needs[i]; i++) {
        if (i == MAX_NEEDS)
            return malformed("it needs more than %d extensions", MAX_NEEDS);
        if (!api_extension(d->needs[i]))
            return malformed("it needs the extension '%s', which this runtime lacks; update vp",
                             d->needs[i]);
    }
    return VP_OK;
}

static vp_status copy_plugin(plugin *p, const char *file, vp_error *err) {
    static const char *const no_needs[] = {NULL};
    static const kind operator_kind = {
        "operator",      sizeof(vp_operator),         END_OF(vp_operator, run),
        sizeof(op_type), offsetof(vp_operator, name), MAX_OPERATORS,
        check_operator};
    vp_plugin *d = &p->description;
    sized_read(d, sizeof *d, p->theirs);
    d->needs = d->needs ? d->needs : no_needs;
    d->version = d->version ? d->version : "";
    d->help = d->help ? d->help : "";
    if (sized_size(p->theirs) < END_OF(vp_plugin, operators) && d->abi_major <= VP_ABI_MAJOR)
        return malformed("its description has the size %u; set it to sizeof(vp_plugin)",
                         sized_size(p->theirs));
    VP_TRY(check_version(d, err));
    if (!is_name(d->name))
        return malformed("it is called '%s', but a name is up to 63 lower-case letters, digits "
                         "and _, with a letter first",
                         d->name ? d->name : "");
    char *file_copy = allocate(p, strlen(file) + 1);
    if (!file_copy)
        return no_memory(err);
    p->file = memcpy(file_copy, file, strlen(file) + 1);
    int32_t count;
    return copy_list(p, &operator_kind, (void *)&d->operators, &count, err);
}

vp_status plugin_describe(const vp_plugin *theirs, const char *file, plugin **out, vp_error *err) {
    plugin *p = calloc(1, sizeof *p);
    if (!p)
        return no_memory(err);
    vec_init(&p->allocations);
    p->theirs = theirs;
    vp_status status = copy_plugin(p, file, err);
    if (status == VP_OK)
        *out = p;
    else
        plugin_free(p);
    return status;
}
