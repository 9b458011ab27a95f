// The search path, and finding plugins and operators by name. Loading is executing, so a name
// loads only the library that bears it, unless that does not give the answer.
#include "fail.h"
#include "registry.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static vp_status append(vp_runtime *runtime, const char *path, size_t length, vp_error *err) {
    // Made absolute now, so that a later change of directory does not change its meaning.
    char here[PATH_MAX] = "";
    if (*path != '/' && !getcwd(here, sizeof here))
        return fail(err, VP_ERR_IO, "cannot find the working directory: %s", strerror(errno));
    size_t bytes = strlen(here) + length + 2;
    char *entry = malloc(bytes);
    if (!entry)
        return no_memory(err);
    snprintf(entry, bytes, "%s%s%.*s", here, *here ? "/" : "", (int)length, path);
    pthread_mutex_lock(&runtime->lock);
    bool is_added = vec_push(&runtime->path, entry);
    pthread_mutex_unlock(&runtime->lock);
    if (!is_added)
        free(entry);
    return is_added ? VP_OK : no_memory(err);
}

vp_status vp_plugin_path_add(vp_runtime *runtime, const char *path, vp_error *err) {
    VP_TRY(runtime_check(runtime, err));
    // Elsewhere an empty entry means the working directory, which is never searched by accident.
    return *path ? append(runtime, path, strlen(path), err) : VP_OK;
}

static char beside_library[PATH_MAX + sizeof "vp"];

// At load time, since the library may have been found by a relative path.
__attribute__((constructor)) static void find_library(void) {
    Dl_info self;
    if (dladdr(beside_library, &self) && realpath(self.dli_fname, beside_library))
        memcpy(strrchr(beside_library, '/') + 1, "vp", sizeof "vp");
    else
        *beside_library = '\0';
}

vp_status search_path_init(vp_runtime *runtime, vp_error *err) {
    VP_TRY(vp_plugin_path_add(runtime, beside_library, err));
    const char *rest = secure_getenv("VP_PLUGIN_PATH");
    while (rest && *rest) {
        size_t length = strcspn(rest, ":");
        if (length)
            VP_TRY(append(runtime, rest, length, err));
        rest += length + (rest[length] == ':');
    }
    return VP_OK;
}

const char *vp_plugin_path_at(vp_runtime *runtime, int32_t index) {
    if (runtime_check(runtime, NULL) != VP_OK)
        return NULL;
    pthread_mutex_lock(&runtime->lock);
    const char *entry = index >= 0 && index < runtime->path.count ? runtime->path.at[index] : NULL;
    pthread_mutex_unlock(&runtime->lock);
    return entry;
}

static void load_or_warn(vp_runtime *runtime, const char *file) {
    vp_error err;
    if (plugin_load(runtime, file, false, NULL, &err) != VP_OK)
        runtime_log(runtime, VP_LOG_WARNING, err.message);
}

static int is_library(const struct dirent *entry) {
    const char *dot = strrchr(entry->d_name, '.');
    return dot && entry->d_name[0] != '.' && strcmp(dot, ".so") == 0;
}

static void load_entry(vp_runtime *runtime, const char *path) {
    struct dirent **entries;
    int count = scandir(path, &entries, is_library, alphasort);
    if (count < 0) {
        if (errno == ENOTDIR)
            load_or_warn(runtime, path);
        return;
    }
    for (int i = 0; i < count; i++) {
        char file[PATH_MAX + NAME_MAX];
        snprintf(file, sizeof file, "%s/%s", path, entries[i]->d_name);
        load_or_warn(runtime, file);
        free(entries[i]);
    }
    free((void *)entries);
}

void vp_plugin_load_all(vp_runtime *runtime) {
    const char *path;
    for (int32_t i = runtime->scanned; (path = vp_plugin_path_at(runtime, i)); i++) {
        load_entry(runtime, path);
        runtime->scanned = i + 1;
    }
}

static const vp_plugin *loaded(vp_runtime *runtime, const char *name) {
    const vp_plugin *p;
    for (int32_t i = 0; (p = vp_plugin_at(runtime, i, NULL)); i++)
        if (strcmp(p->name, name) == 0)
            break;
    return p;
}

// `*out` is NULL if there is no such plugin; every plugin has then been loaded.
static vp_status search(vp_runtime *runtime, const char *name, const vp_plugin **out,
                        vp_error *err) {
    VP_TRY(runtime_check(runtime, err));
    *out = loaded(runtime, name);
    const char *path;
    for (int32_t i = 0; !*out && is_name(name) && (path = vp_plugin_path_at(runtime, i)); i++) {
        char file[PATH_MAX + NAME_MAX];
        snprintf(file, sizeof file, "%s/lib%s.so", path, name);
        if (access(file, F_OK) == 0)
            VP_TRY(plugin_load(runtime, file, false, NULL, err));
        *out = loaded(runtime, name);
    }
    if (!*out) {
        vp_plugin_load_all(runtime);
        *out = loaded(runtime, name);
    }
    return VP_OK;
}

static const char nothing_loaded[] = "load its plugin, or add its folder to VP_PLUGIN_PATH";

vp_status vp_plugin_find(vp_runtime *runtime, const char *name, const vp_plugin **out,
                         vp_error *err) {
    VP_TRY(search(runtime, name, out, err));
    if (*out)
        return VP_OK;
    guess g = {.typed = name};
    const vp_plugin *p;
    for (int32_t i = 0; (p = vp_plugin_at(runtime, i, NULL)); i++)
        guess_consider(&g, p->name);
    return fail(err, VP_ERR_USAGE, "there is no plugin '%s'; %s", name,
                guess_advice(&g, nothing_loaded).chars);
}

static op_type *look_in(const vp_plugin *p, guess *g) {
    for (const vp_operator *const *op = p->operators; *op; op++) {
        op_type *type = (op_type *)*op;
        if (strcmp(type->name, g->typed) == 0)
            return type;
    }
    for (const vp_operator *const *op = p->operators; *op; op++)
        guess_consider(g, ((const op_type *)*op)->name);
    return NULL;
}

vp_status op_type_find(vp_runtime *runtime, const char *name, op_type **out, vp_error *err) {
    char plugin_name[65];
    snprintf(plugin_name, sizeof plugin_name, "%.*s", (int)strcspn(name, "."), name);
    const vp_plugin *named;
    VP_TRY(search(runtime, plugin_name, &named, err));
    guess g = {.typed = name};
    const vp_plugin *p;
    for (int32_t i = 0; (p = vp_plugin_at(runtime, i, NULL)); i++)
        if ((!named || strcmp(p->name, named->name) == 0) && (*out = look_in(p, &g)))
            return VP_OK;
    bool is_lost = !named && strchr(name, '.') && !guess_is_near(&g);
    return fail(err, VP_ERR_USAGE, "there is no operator '%s'; %s", name,
                is_lost ? nothing_loaded : guess_advice(&g, nothing_loaded).chars);
}

vp_status vp_operator_find(vp_runtime *runtime, const char *name, const vp_operator **out,
                           vp_error *err) {
    op_type *type;
    VP_TRY(op_type_find(runtime, name, &type, err));
    *out = &type->schema;
    return VP_OK;
}
