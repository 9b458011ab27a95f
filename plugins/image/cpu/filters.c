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

// Finds each twin's pairs, given the taps of every output.
static void pair_up(cached_filter *c, taps *all, int32_t twins) {
    filter *f = &c->filter;
    int32_t last = c->axis.count - 1;
    for (int32_t i = 0; i <= last; i++) {
        all[i] = find_taps(&c->axis, i);
        if (c->is_down)
            all[i].first = list_rows(c, all[i].first, all[i].count);
    }
    f->pairs = 1;
    for (int32_t twin = 0; twin < twins; twin++) {
        const taps *one = &all[smaller(2 * twin, last)];
        const taps *other = &all[smaller(2 * twin + 1, last)];
        int32_t end = larger(one->first + one->count, other->first + other->count);
        f->first[twin] = smaller(one->first, other->first) / 2;
        f->pairs = larger(f->pairs, divide_up(end, 2) - f->first[twin]);
    }
}

static void weigh(const filter *f, taps *t, int32_t output) {
    int16_t *weights = f->weights + 4 * (int64_t)(output / 2) * f->pairs + output % 2 * 2;
    uint32_t sample = (uint32_t)(t->first - 2 * f->first[output / 2]);
    begin_weights(t);
    for (int32_t k = 0; k < t->count; k++, sample++)
        weights[sample / 2 * 4 + sample % 2] = (int16_t)next_weight(t, k);
}

static bool build(cached_filter *c) {
    const axis *a = &c->axis;
    filter *f = &c->filter;
    int32_t twins = divide_up(a->count, GROUP) * GROUP / 2;
    taps *all = calloc((size_t)a->count, sizeof(taps));
    f->first = calloc((size_t)twins, sizeof(int32_t));
    c->rows = c->is_down ? malloc((size_t)(a->high - a->low) * sizeof(int32_t)) : NULL;
    if (all && f->first && (c->rows || !c->is_down)) {
        pair_up(c, all, twins);
        f->weights = calloc((size_t)twins * 4 * (size_t)f->pairs, sizeof(int16_t));
        for (int32_t i = 0; f->weights && i < a->count; i++)
            weigh(f, &all[i], i);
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
