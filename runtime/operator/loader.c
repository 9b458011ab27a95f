// Loading a plugin and adding it to a runtime.
#include "fail.h"
#include "guard.h"
#include "registry.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

typedef const vp_plugin *(*entry_fn)(const vp_api *);

// Plugins of the host's may share a name, so that it can add operators as it goes.
static bool can_coexist(const plugin *a, const plugin *b) {
    if (strcmp(a->description.name, b->description.name) != 0)
        return true;
    if (*a->file || *b->file || a->theirs == b->theirs)
        return false;
    for (const vp_operator *const *x = a->description.operators; *x; x++)
        for (const vp_operator *const *y = b->description.operators; *y; y++)
            if (strcmp((*x)->name, (*y)->name) == 0)
                return false;
    return true;
}

// Takes over `fresh`, and gives the plugin that the runtime then has under its name.
static vp_status enlist(vp_runtime *runtime, plugin *fresh, const vp_plugin **out, vp_error *err) {
    vp_status status = VP_OK;
    plugin *known = NULL;
    pthread_mutex_lock(&runtime->lock);
    for (int32_t i = 0; i < runtime->plugins.count && !known; i++)
        if (!can_coexist(runtime->plugins.at[i], fresh))
            known = runtime->plugins.at[i];
    if (known && known->theirs != fresh->theirs)
        status = fail(err, VP_ERR_PLUGIN,
                      "a plugin called '%s' is loaded already, from '%s'; rename or remove one",
                      known->description.name, *known->file ? known->file : "the host");
    else if (!known && !vec_push(&runtime->plugins, fresh))
        status = no_memory(err);
    pthread_mutex_unlock(&runtime->lock);

    if (status == VP_OK && out)
        *out = known ? &known->description : &fresh->description;
    if (known || status != VP_OK)
        plugin_free(fresh);
    return status;
}

static vp_status add(vp_runtime *runtime, entry_fn entry, const char *file, const vp_plugin **out,
                     vp_error *err) {
    const vp_api *table = guard_table(api_table());
    process_lock();
    const vp_plugin *theirs = entry(table);
    process_unlock();
    process_hook_exit();
    if (!theirs)
        return fail(err, VP_ERR_PLUGIN,
                    "its entry gave no description; is another copy of vp using it already?");
    plugin *fresh;
    VP_TRY(plugin_describe(theirs, file, &fresh, err));
    return enlist(runtime, fresh, out, err);
}

vp_status vp_plugin_add(vp_runtime *runtime, entry_fn entry, const vp_plugin **out, vp_error *err) {
    VP_TRY(runtime_check(runtime, err));
    vp_status status = add(runtime, entry, "", out, err);
    if (status != VP_OK)
        fail_prefix(err, "cannot add the plugin");
    return status;
}

static vp_status explain_dlopen(const char *file, vp_error *err) {
    const char *why = dlerror();
    size_t length = strlen(file);
    if (strncmp(why, file, length) == 0 && why[length] == ':')
        why += length + 2;
    const char *advice = "is it a shared library, built for this machine?";
    if (strstr(why, "undefined symbol"))
        advice = "link it with the library that defines this (vp's own functions come from `vp->`)";
    else if (strstr(why, "cannot open shared object") && !strstr(why, file) && strstr(why, ".so"))
        advice = "install that library, or add its folder to LD_LIBRARY_PATH";
    return fail(err, VP_ERR_PLUGIN, "%s; %s", why, advice);
}

// The file that a library was made from. dlopen knows a library by its path, and never looks again.
typedef struct first_file {
    struct first_file *next;
    const void *library;
    struct stat info;
} first_file;

static bool has_changed(const void *library, const struct stat *now) {
    static first_file *files;
    process_lock();
    first_file *first = files;
    while (first && first->library != library)
        first = first->next;
    if (!first && (first = malloc(sizeof *first))) {
        *first = (first_file){files, library, *now};
        files = first;
    }
    process_unlock();
    return first && (first->info.st_mtim.tv_sec != now->st_mtim.tv_sec ||
                     first->info.st_mtim.tv_nsec != now->st_mtim.tv_nsec);
}

static vp_status load(vp_runtime *runtime, const char *path, bool must_be_current,
                      const vp_plugin **out, vp_error *err) {
    char file[PATH_MAX]; // absolute, so that dlopen does not search for it
    struct stat info;
    if (!realpath(path, file) || stat(file, &info) != 0)
        return fail(err, VP_ERR_IO, "%s", strerror(errno));
    if (!S_ISREG(info.st_mode))
        return fail(err, VP_ERR_PLUGIN, "it is not a file; name the plugin's .so");
    // Never closed: callbacks, threads and strings of the plugin's can outlive any runtime.
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return explain_dlopen(file, err);
    if (has_changed(library, &info) && must_be_current)
        return fail(err, VP_ERR_PLUGIN,
                    "it has changed since this process first loaded it, and the old code cannot be "
                    "unloaded; restart the process");
    entry_fn entry = dlsym(library, "vp_plugin_entry");
    if (!entry)
        return fail(err, VP_ERR_PLUGIN,
                    "it is not a vp plugin, as it exports no vp_plugin_entry; "
                    "a plugin defines that with VP_PLUGIN");
    return add(runtime, entry, file, out, err);
}

vp_status plugin_load(vp_runtime *runtime, const char *path, bool must_be_current,
                      const vp_plugin **out, vp_error *err) {
    VP_TRY(runtime_check(runtime, err));
    vp_status status = load(runtime, path, must_be_current, out, err);
    if (status != VP_OK)
        fail_prefix(err, "cannot load '%s'", path);
    return status;
}

vp_status vp_plugin_load(vp_runtime *runtime, const char *path, const vp_plugin **out,
                         vp_error *err) {
    return plugin_load(runtime, path, true, out, err);
}

const vp_plugin *vp_plugin_at(vp_runtime *runtime, int32_t index, const char **file) {
    if (runtime_check(runtime, NULL) != VP_OK)
        return NULL;
    pthread_mutex_lock(&runtime->lock);
    const plugin *p =
        index >= 0 && index < runtime->plugins.count ? runtime->plugins.at[index] : NULL;
    pthread_mutex_unlock(&runtime->lock);
    if (p && file)
        *file = p->file;
    return p ? &p->description : NULL;
}
