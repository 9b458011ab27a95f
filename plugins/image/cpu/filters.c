#include "filters.h"

#include "../taps.h"

#include <stdlib.h>

// Gives the row number `first` its place in the list of those needed, and adds any new ones.
static int32_t list_rows(cached_filter *c, int32_t first, int32_t count) {
    int32_t next = c->row_count ? larger(c->rows[c->row_count - 1] + 1, first) : first;
    int32_t place = c->row_count - (next - first);
    for (; next < first + count; next++)
        c->rows[c->row_count++] = next;
    return place;
}

static bool build(cached_filter *c) {
    const axis *a = &c->axis;
    filter *f = &c->filter;
    size_t outputs = (size_t)divide_up(a->count, RUN) * RUN;
    taps *all = malloc((size_t)a->count * sizeof(taps));
    f->first = malloc(outputs * sizeof(int32_t));
    c->rows = c->is_down ? malloc((size_t)(a->high - a->low) * sizeof(int32_t)) : NULL;
    if (!all || !f->first || (c->is_down && !c->rows)) {
        free(all);
        return false;
    }
    f->pairs = 1;
    for (int32_t i = 0; i < a->count; i++) {
        all[i] = find_taps(a, i);
        if (c->is_down)
            all[i].first = list_rows(c, all[i].first, all[i].count);
        f->first[i] = all[i].first / 2;
        f->pairs = larger(f->pairs, divide_up(all[i].first % 2 + all[i].count, 2));
    }
    for (size_t i = (size_t)a->count; i < outputs; i++)
        f->first[i] = all[a->count - 1].first / 2;

    f->weights = calloc(outputs * 2 * (size_t)f->pairs, sizeof(int16_t));
    for (int32_t i = 0; f->weights && i < a->count; i++) {
        int16_t *weights = f->weights + 2 * (int64_t)i * f->pairs + all[i].first % 2;
        begin_weights(&all[i]);
        for (int32_t k = 0; k < all[i].count; k++)
            weights[k] = (int16_t)next_weight(&all[i], k);
    }
    free(all);
    return f->weights != NULL;
}

static void empty(cached_filter *c) {
    free(c->filter.first);
    free(c->filter.weights);
    free(c->rows);
    *c = (cached_filter){0};
}

const cached_filter *find_filter(filter_cache *cache, const axis *a, bool is_down) {
    cached_filter *oldest = cache->entries;
    for (cached_filter *c = cache->entries; c < cache->entries + CACHED_FILTERS; c++) {
        if (c->is_down == is_down && same_bytes(&c->axis, a, sizeof *a)) {
            c->last_use = ++cache->uses;
            return c;
        }
        oldest = c->last_use < oldest->last_use ? c : oldest;
    }
    empty(oldest);
    *oldest = (cached_filter){.axis = *a, .is_down = is_down, .last_use = ++cache->uses};
    if (build(oldest))
        return oldest;
    empty(oldest);
    return NULL;
}

void free_filters(filter_cache *cache) {
    for (int32_t i = 0; i < CACHED_FILTERS; i++)
        empty(&cache->entries[i]);
}
