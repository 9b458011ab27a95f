// vp check --against: the schema changes that would break a plugin's own users.
#include "check.h"

#include <string.h>

typedef struct changes {
    char *text;
    int count;
    char where[256]; // such as "scale: attribute factor"
} changes;

static void note(changes *found, bool broken, const char *what) {
    if (broken) {
        append_text(found->text, TEXT_BYTES, "; ", "%s %s", found->where, what);
        found->count++;
    }
}

static const char *name_of(json_t *object) {
    const char *name = json_string_value(json_object_get(object, "name"));
    return name ? name : "";
}

static json_t *find_named(json_t *list, const char *name) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!strcmp(name_of(json_array_get(list, i)), name))
            return json_array_get(list, i);
    return NULL;
}

// NULL for a key that is absent or null.
static json_t *get(json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static bool differs(json_t *a, json_t *b, const char *key) {
    return get(a, key) != get(b, key) && !json_equal(get(a, key), get(b, key));
}

static bool contains(json_t *list, json_t *wanted) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), wanted))
            return true;
    return false;
}

// Whether a's list under `key` has something that b's lacks.
static bool has_more(json_t *a, json_t *b, const char *key) {
    for (size_t i = 0; i < json_array_size(get(a, key)); i++)
        if (!contains(get(b, key), json_array_get(get(a, key), i)))
            return true;
    return false;
}

// Whether a limit is new or has moved inwards: up for `direction` 1, down for -1.
static bool tightened(json_t *old, json_t *now, const char *key, int direction) {
    double moved = json_number_value(get(now, key)) - json_number_value(get(old, key));
    return get(now, key) && (!get(old, key) || moved * direction > 0);
}

static bool turned_on(json_t *old, json_t *now, const char *key) {
    return json_is_true(get(now, key)) && !json_is_true(get(old, key));
}

static void compare_attr(changes *found, json_t *old, json_t *now) {
    note(found, differs(old, now, "type") || differs(old, now, "list"), "changed its type");
    note(found, turned_on(old, now, "required"), "is now required");
    note(found, turned_on(now, old, "secret"), "is no longer secret");
    note(found, !json_is_true(get(old, "required")) && differs(old, now, "default"),
         "changed its default");
    note(found, tightened(old, now, "min", 1) || tightened(old, now, "max", -1),
         "has a narrower range");
    note(found, tightened(old, now, "max_count", -1), "takes fewer values");
    note(found, get(now, "choices") && (!get(old, "choices") || has_more(old, now, "choices")),
         "lost a choice");
}

static void compare_attrs(changes *found, const char *op, json_t *old, json_t *now) {
    size_t i;
    json_t *attr;
    json_array_foreach(old, i, attr) {
        json_t *kept = find_named(now, name_of(attr));
        snprintf(found->where, sizeof found->where, "%s: attribute %s", op, name_of(attr));
        note(found, !kept, "is gone");
        if (!kept)
            continue;
        compare_attr(found, attr, kept);
        note(found, i == 0 && kept != json_array_get(now, 0),
             "is no longer first, so it does not get the words without a name");
    }
    json_array_foreach(now, i, attr) {
        snprintf(found->where, sizeof found->where, "%s: attribute %s", op, name_of(attr));
        note(found, !find_named(old, name_of(attr)) && turned_on(NULL, attr, "required"),
             "is new and required");
    }
}

// An input may come to accept more, and an output to promise more.
static void compare_ports(changes *found, const char *op, const char *side, json_t *old,
                          json_t *now) {
    const bool input = !strcmp(side, "input");
    snprintf(found->where, sizeof found->where, "%s: the number of %ss", op, side);
    note(found, json_array_size(old) != json_array_size(now), "changed");
    for (size_t i = 0; i < json_array_size(old) && i < json_array_size(now); i++) {
        json_t *before = json_array_get(old, i);
        json_t *after = json_array_get(now, i);
        json_t *narrow = input ? before : after;
        json_t *wide = input ? after : before;
        snprintf(found->where, sizeof found->where, "%s: %s %s", op, side, name_of(before));
        note(found, differs(before, after, "name"), "was renamed or moved");
        note(found, has_more(narrow, wide, "kinds"),
             input ? "accepts fewer kinds" : "may be of more kinds");
        note(found, get(wide, "dtype") && differs(before, after, "dtype"), "changed its dtype");
        note(found, input && has_more(after, before, "access"), "is now written to");
    }
}

static bool has_flag(json_t *op, const char *name) {
    json_t *flag = json_string(name);
    const bool found = contains(get(op, "flags"), flag);
    json_decref(flag);
    return found;
}

static void compare_operator(changes *found, json_t *old, json_t *now) {
    const char *op = name_of(old);
    snprintf(found->where, sizeof found->where, "operator %s", op);
    note(found, !now, "is gone");
    if (!now)
        return;
    note(found, has_more(old, now, "devices"), "no longer runs on a device");
    note(found, has_flag(now, "emits_any") && !has_flag(old, "emits_any"),
         "no longer gives one item for each row");
    note(found, has_flag(old, "resumes") && !has_flag(now, "resumes"), "can no longer resume");
    compare_ports(found, op, "input", get(old, "inputs"), get(now, "inputs"));
    compare_ports(found, op, "output", get(old, "outputs"), get(now, "outputs"));
    compare_attrs(found, op, get(old, "attrs"), get(now, "attrs"));
}

bool is_a_description(json_t *description) {
    return name_of(description)[0] && json_is_array(get(description, "operators")) &&
           json_is_object(get(description, "oldest_runtime"));
}

int breaking_changes(json_t *old, json_t *now, char text[TEXT_BYTES]) {
    changes found = {.text = text, .where = "the plugin"};
    json_t *needed = get(old, "oldest_runtime");
    json_t *needs = get(now, "oldest_runtime");
    text[0] = '\0';
    note(&found, differs(old, now, "name"), "was renamed");
    note(&found, differs(needed, needs, "abi_major") || tightened(needed, needs, "abi_minor", 1),
         "needs a later runtime");
    note(&found, has_more(needs, needed, "extensions"), "needs another extension");

    size_t i;
    json_t *op;
    json_array_foreach(get(old, "operators"), i, op) {
        compare_operator(&found, op, find_named(get(now, "operators"), name_of(op)));
    }
    return found.count;
}
