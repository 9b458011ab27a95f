// The table that plugins get under VP_DEBUG. Each function checks its handles, and then calls the
// real one. After a misuse it does nothing, so the process lives to say who did it.
#include "guard_private.h"

#include "fail.h"

#include <vp_abi/extensions.h>
#include <vp_abi/file.h>

static const vp_api *real;
static const vp_ext_cuda *real_cuda;
static const vp_ext_files *real_files;
static const vp_ext_resume *real_resume;

#define IN_CALL(call, function) (handles_check_in_call(call, function) ? VP_OK : VP_ERR_PLUGIN)
#define HELD(item, function) (handles_check_item(item, function) ? VP_OK : VP_ERR_PLUGIN)

// Formats a variadic function's message into `line`, to be passed on as "%s".
#define FORMAT_INTO(line, format)                                                                  \
    do {                                                                                           \
        va_list args;                                                                              \
        va_start(args, format);                                                                    \
        fail_set_v(&(line), VP_OK, format, args);                                                  \
        va_end(args);                                                                              \
    } while (0)

// The first step of each function that needs memory, and so may fail.
static vp_status may_allocate(vp_call *call, const char *function) {
    VP_TRY(IN_CALL(call, function));
    op_guard *who = call->op->guard;
    if (++who->allocations != who->fail_alloc)
        return VP_OK;
    runtime_log(call->op->runtime, VP_LOG_DEBUG, "failing an allocation [injected]");
    return fail(&call->error, VP_ERR_MEMORY, "vp->%s failed, as VP_DEBUG_FAIL_ALLOC asked",
                function);
}

// Hands the plugin a view, whose item it may use until the leg ends.
static vp_status hand_over(vp_call *call, const vp_view *view, const vp_view **out) {
    if (call->guard && !handles_lend(call->guard, view->item))
        return no_memory(&call->error);
    if (out)
        *out = view;
    return VP_OK;
}

static origin origin_in(const vp_call *call, bool on_host) {
    return !call->site.dev ? PAGEABLE : on_host ? PINNED : ON_DEVICE;
}

static const vp_view *checked_input(const vp_call *call, int32_t port, int32_t row) {
    return handles_check_call(call, "input") ? real->input(call, port, row) : NULL;
}

static vp_status checked_output(vp_call *call, int32_t port, int32_t row, const vp_view *like,
                                const vp_view **out) {
    VP_TRY(may_allocate(call, "output"));
    if (!call->guard || port < 0 || port >= call->op->type->outputs)
        return real->output(call, port, row, like, out);
    const bool on_host = call->op->type->schema.outputs[port]->flags & VP_PORT_HOST;
    vp_item *item;
    const vp_view *view;
    VP_TRY(memory_alloc(call, like, origin_in(call, on_host), port, &item));
    VP_TRY(real->emit(call, port, row, item, &view));
    return hand_over(call, view, out);
}

static vp_status checked_emit(vp_call *call, int32_t port, int32_t row, vp_item *item,
                              const vp_view **out) {
    const vp_view *view;
    VP_TRY(may_allocate(call, "emit"));
    VP_TRY(HELD(item, "emit"));
    VP_TRY(real->emit(call, port, row, item, &view));
    return hand_over(call, view, out);
}

static vp_status checked_end_segment(vp_call *call) {
    VP_TRY(IN_CALL(call, "end_segment"));
    return real->end_segment(call);
}

static const vp_value *checked_prop(const vp_item *item, const char *name) {
    return handles_check_item(item, "prop") ? real->prop(item, name) : NULL;
}

static const vp_value *checked_prop_at(const vp_item *item, int32_t index) {
    return handles_check_item(item, "prop_at") ? real->prop_at(item, index) : NULL;
}

static vp_status checked_set_prop(vp_call *call, vp_item *item, const vp_value *value) {
    VP_TRY(may_allocate(call, "set_prop"));
    VP_TRY(HELD(item, "set_prop"));
    return real->set_prop(call, item, value);
}

static vp_status checked_fail(vp_call *call, vp_status code, const char *format, ...) {
    vp_error line;
    VP_TRY(IN_CALL(call, "fail"));
    FORMAT_INTO(line, format);
    return (real->fail)(call, code, "%s", line.message);
}

static void checked_reject(vp_call *call, int32_t row, const char *format, ...) {
    vp_error line;
    FORMAT_INTO(line, format);
    if (handles_check_in_call(call, "reject"))
        real->reject(call, row, "%s", line.message);
}

static void checked_skip(vp_call *call, int32_t row, const vp_value *about, const char *format,
                         ...) {
    vp_error line;
    FORMAT_INTO(line, format);
    if (handles_check_in_call(call, "skip"))
        real->skip(call, row, about, "%s", line.message);
}

static vp_status checked_alloc(vp_call *call, const vp_view *like, uint32_t flags,
                               const vp_view **out) {
    VP_TRY(may_allocate(call, "alloc"));
    if (!call->guard || flags & ~VP_ALLOC_HOST)
        return real->alloc(call, like, flags, out);
    vp_item *item;
    VP_TRY(memory_alloc(call, like, origin_in(call, flags & VP_ALLOC_HOST), -1, &item));
    return hand_over(call, &item->view, out);
}

static vp_status checked_wrap(vp_call *call, const vp_view *memory, vp_release_fn release,
                              void *user, const vp_view **out) {
    vp_status status = may_allocate(call, "wrap");
    if (status == VP_OK && release && !handles_adopt_release(call->op->guard, &release, &user))
        status = no_memory(&call->error);
    if (status != VP_OK) {
        if (release)
            release(user);
        return status;
    }
    const vp_view *view;
    VP_TRY(real->wrap(call, memory, release, user, &view));
    return hand_over(call, view, out);
}

static vp_status checked_slice(vp_call *call, vp_item *item, const vp_view *part,
                               const vp_view **out) {
    const vp_view *view;
    VP_TRY(may_allocate(call, "slice"));
    VP_TRY(HELD(item, "slice"));
    VP_TRY(real->slice(call, item, part, &view));
    return hand_over(call, view, out);
}

static void checked_retain(vp_item *item) {
    if (handles_retain(item))
        real->retain(item);
}

static void checked_release(vp_item *item) {
    if (item && handles_release(item))
        real->release(item);
}

static vp_status checked_use(vp_call *call, vp_item *item, uint32_t access, const vp_view **out) {
    const vp_view *view;
    VP_TRY(IN_CALL(call, "use"));
    VP_TRY(HELD(item, "use"));
    VP_TRY(real->use(call, item, access, &view));
    return hand_over(call, view, out);
}

static vp_status checked_copy(vp_call *call, vp_item *to, vp_item *from) {
    VP_TRY(IN_CALL(call, "copy"));
    VP_TRY(HELD(to, "copy"));
    VP_TRY(HELD(from, "copy"));
    return real->copy(call, to, from);
}

static vp_status checked_upload(vp_call *call, const void *data, int64_t bytes,
                                const void **on_device) {
    VP_TRY(may_allocate(call, "upload"));
    return real->upload(call, data, bytes, on_device);
}

static vp_status checked_launch(vp_call *call, const vp_launch *launch) {
    VP_TRY(IN_CALL(call, "launch"));
    return real->launch(call, launch);
}

static vp_stream checked_stream(vp_call *call) {
    return handles_check_in_call(call, "stream") ? real->stream(call) : NULL;
}

static vp_status checked_sync(vp_call *call) {
    VP_TRY(IN_CALL(call, "sync"));
    return real->sync(call);
}

static vp_status checked_resume_call(vp_call *call) {
    return handles_check_call(call, "resume_call") ? real->resume_call(call) : VP_ERR_PLUGIN;
}

static vp_status checked_finish(vp_call *call, vp_status status, vp_error *err) {
    if (!handles_check_in_call(call, "finish"))
        return fail(err, VP_ERR_PLUGIN, "vp->finish needs a call that this thread is in");
    return real->finish(call, status, err);
}

// ---- The extensions' functions that take a call

static vp_status checked_reads(vp_call *call, const char *path) {
    VP_TRY(IN_CALL(call, "extension's reads"));
    return real_files->reads(call, path);
}

static vp_status checked_create(vp_call *call, const char *path, uint32_t flags, vp_file **out) {
    VP_TRY(may_allocate(call, "extension's create"));
    return real_files->create(call, path, flags, out);
}

static vp_status checked_write(vp_call *call, vp_file *file, const void *data, int64_t bytes) {
    VP_TRY(IN_CALL(call, "extension's write"));
    return real_files->write(call, file, data, bytes);
}

static vp_status checked_commit(vp_call *call, vp_file *file) {
    VP_TRY(IN_CALL(call, "extension's commit"));
    return real_files->commit(call, file);
}

static vp_status checked_save(vp_call *call, int64_t segment, const char *note) {
    VP_TRY(IN_CALL(call, "extension's save"));
    return real_resume->save(call, segment, note);
}

static vp_side_context *checked_side_create(vp_call *call) {
    const bool is_in_call = handles_check_in_call(call, "extension's side_create");
    return is_in_call ? real_cuda->side_create(call) : NULL;
}

static vp_ext_cuda checked_cuda;
static vp_ext_files checked_files;
static vp_ext_resume checked_resume;

static const void *checked_extension(const char *name) {
    const void *table = real->extension(name);
    if (table == real_cuda)
        return &checked_cuda;
    if (table == real_files)
        return &checked_files;
    return table == real_resume ? &checked_resume : table;
}

static void set_up_extensions(void) {
    real_cuda = real->extension(VP_EXT_CUDA);
    checked_cuda = *real_cuda;
    checked_cuda.side_create = checked_side_create;

    real_files = real->extension(VP_EXT_FILES);
    checked_files = *real_files;
    checked_files.reads = checked_reads;
    checked_files.create = checked_create;
    checked_files.write = checked_write;
    checked_files.commit = checked_commit;

    real_resume = real->extension(VP_EXT_RESUME);
    checked_resume = *real_resume;
    checked_resume.save = checked_save;
}

const vp_api *checked_table(const vp_api *table) {
    static vp_api checked;
    process_lock();
    if (!real) {
        real = table;
        set_up_extensions();
        checked = *table;
        checked.extension = checked_extension;
        checked.input = checked_input;
        checked.output = checked_output;
        checked.emit = checked_emit;
        checked.end_segment = checked_end_segment;
        checked.prop = checked_prop;
        checked.prop_at = checked_prop_at;
        checked.set_prop = checked_set_prop;
        checked.fail = checked_fail;
        checked.reject = checked_reject;
        checked.skip = checked_skip;
        checked.alloc = checked_alloc;
        checked.wrap = checked_wrap;
        checked.slice = checked_slice;
        checked.retain = checked_retain;
        checked.release = checked_release;
        checked.use = checked_use;
        checked.copy = checked_copy;
        checked.upload = checked_upload;
        checked.launch = checked_launch;
        checked.stream = checked_stream;
        checked.sync = checked_sync;
        checked.resume_call = checked_resume_call;
        checked.finish = checked_finish;
    }
    process_unlock();
    return &checked;
}
