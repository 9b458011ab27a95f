// The words of a command line: OP ARG... ! OP ARG...
#include "fail.h"
#include "graph.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct stage {
    op_type *type;
    const vp_value *values[VP_MAX_ATTRS];
    int32_t value_count;
    VEC(const char *, 8) loose; // words for the first attribute
} stage;

static bool has_value(const stage *s, const vp_attr *attr) {
    for (int32_t i = 0; i < s->value_count; i++)
        if (strcmp(s->values[i]->name, attr->name) == 0)
            return true;
    return false;
}

// Whether a word of the form NAME=VALUE, where NAME is no attribute, is a slip and not something
// for the first attribute.
static bool is_slip(const stage *s, const char *word, const char *name) {
    const vp_attr *first = s->type->schema.attrs[0];
    if (!first || (first->type & ~VP_LIST) != VP_STRING || first->choices || has_value(s, first) ||
        (first->type == VP_STRING && s->loose.count > 0))
        return true;
    if (strcmp(first->name, "path") != 0 || access(word, F_OK) == 0)
        return false;
    guess g = {.typed = name};
    for (const vp_attr *const *attr = s->type->schema.attrs; *attr; attr++)
        guess_consider(&g, (*attr)->name);
    // A list of paths is for reading, so its files must exist; a single one may be new.
    return guess_is_near(&g) || ((first->type & VP_LIST) && !strchr(word, '/'));
}

static vp_status read_word(stage *s, const char *word, bool is_literal, vp_error *err) {
    size_t length = strcspn(word, "=");
    const vp_attr *attr = word[length] && !is_literal ? attr_find(s->type, word, length) : NULL;
    if (attr && has_value(s, attr))
        return fail(err, VP_ERR_USAGE, "'%s' is given twice", attr->name);
    if (attr) {
        VP_TRY(attr_from_text(attr, word + length + 1, &s->values[s->value_count], err));
        s->value_count++;
        return VP_OK;
    }
    char name[65];
    snprintf(name, sizeof name, "%.*s", (int)MIN(length, sizeof name), word);
    if (word[length] && !is_literal && length && !strpbrk(name, "/.") && is_slip(s, word, name))
        return attr_unknown(s->type, name, err);
    return vec_push(&s->loose, word) ? VP_OK : no_memory(err);
}

static vp_status take_loose_words(stage *s, vp_error *err) {
    const vp_attr *first = s->type->schema.attrs[0];
    if (s->loose.count == 0)
        return VP_OK;
    bool is_full = !first || has_value(s, first);
    if (is_full || (s->loose.count > 1 && !(first->type & VP_LIST))) {
        const char *word = first && (first->flags & VP_ATTR_SECRET) ? "..." : s->loose.at[!is_full];
        return fail(err, VP_ERR_USAGE,
                    "the word '%s' is one too many; write attributes as name=value, and put ! "
                    "between operators",
                    word);
    }
    const vp_value **value = &s->values[s->value_count];
    if (s->loose.count == 1 && (first->type & ~VP_LIST) != VP_STRING)
        VP_TRY(attr_from_text(first, s->loose.at[0], value, err));
    else
        VP_TRY(attr_from_words(first, s->loose.at, s->loose.count, value, err));
    s->value_count++;
    return VP_OK;
}

static vp_status read_arguments(stage *s, const char *const *words, int32_t count, vp_error *err) {
    bool is_literal = false;
    for (int32_t i = 0; i < count; i++) {
        if (!is_literal && strcmp(words[i], "--") == 0)
            is_literal = true;
        else
            VP_TRY(read_word(s, words[i], is_literal, err));
    }
    return take_loose_words(s, err);
}

static vp_status add_stage(vp_graph *graph, const char *const *words, int32_t count, vp_link *link,
                           vp_error *err) {
    if (count == 0)
        return fail(err, VP_ERR_USAGE, "an operator is missing; write OP ARG... ! OP ARG...");
    stage s = {0};
    VP_TRY(op_type_find(graph->runtime, words[0], &s.type, err));
    vec_init(&s.loose);
    vp_status status = read_arguments(&s, words + 1, count - 1, err);
    vp_link input = *link;
    if (status == VP_OK)
        status = vp_graph_add(graph, words[0], s.values, s.value_count, &input, input != VP_NO_LINK,
                              link, err);
    else
        fail_prefix(err, "%s", s.type->name);
    for (int32_t i = 0; i < s.value_count; i++)
        value_release(s.values[i]);
    vec_free(&s.loose);
    return status;
}

vp_status vp_graph_parse(vp_graph *graph, const char *const *words, int32_t count, vp_link *link,
                         vp_error *err) {
    for (int32_t start = 0, end = 0;; start = ++end) {
        while (end < count && strcmp(words[end], "!") != 0)
            end++;
        VP_TRY(add_stage(graph, words + start, end - start, link, err));
        if (end >= count)
            return VP_OK;
        if (*link == VP_NO_LINK)
            return fail(err, VP_ERR_USAGE, "%s has no output, so nothing can follow it",
                        words[start]);
    }
}
