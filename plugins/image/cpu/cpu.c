// A job goes by strips of columns, and down each strip by bands, so that what lies between the
// passes stays in the cache.
#include "cpu.h"

#include "../effect.h"

#include <stdlib.h>

#define CACHED_BYTES (8 << 20) // of results, that their reader may still find in a cache
#define ROWS_AHEAD 8           // of the result, for prefetching
#define TURNED_PAIRS 64 // room beyond a group's need; little enough for the first-level cache

// One source plane on its way through the passes.
typedef struct stream {
    const source_plane *plane;
    const uint8_t *data;
    band band;
    const filter *x; // NULL if the plane is not resampled
    const cached_filter *y;
    int32_t room; // for turned pairs
    ring rings[MAX_CHANNELS];
    int32_t first_byte; // of each row that this strip reads
    int32_t end_byte;
    int32_t pairs_done; // of rows, in this strip
} stream;

typedef struct strip {
    const kernels *kernels;
    column_pair *turned;
    int32_t x;
    int32_t width;
    bool is_past_caches;
} strip;

const kernels *choose_kernels(int32_t simd) {
#ifdef __x86_64__
    if (simd == VP_SIMD_AVX512)
        return &avx512_kernels;
    if (simd == VP_SIMD_AVX2)
        return &avx2_kernels;
#endif
    (void)simd;
    return &plain_kernels;
}

// The pairs that a group of outputs reads are those from `*from` up to the result.
static int32_t group_reach(const filter *f, int32_t output, int32_t *from) {
    int32_t one = f->first[output / 2];
    int32_t other = f->first[(output + GROUP) / 2 - 1];
    *from = smaller(one, other);
    return larger(one, other) + f->pairs;
}

// A row by its place among those that are needed.
static const uint8_t *source_row(const stream *s, int32_t place) {
    return s->data + s->y->rows[smaller(place, s->y->row_count - 1)] * s->plane->pitch;
}

// Asks for the strip's part of some rows. A band is read in columns, which the processor does not
// foresee. Unless this is inlined, GCC drops it as having no effect.
SHARED void prefetch_rows(const stream *s, int32_t from, int32_t to) {
    for (int32_t place = from; place < smaller(to, s->y->row_count); place++) {
        const uint8_t *row = source_row(s, place);
        for (int32_t offset = s->first_byte; offset < s->end_byte; offset += 64)
            __builtin_prefetch(row + offset, 0, 2);
    }
}

static void begin_strip(const strip *at, stream *s) {
    s->pairs_done = 0;
    if (!s->x)
        return;
    int32_t from[2];
    int32_t to[2] = {group_reach(s->x, at->x, &from[0]),
                     group_reach(s->x, at->x + (at->width - 1) / GROUP * GROUP, &from[1])};
    int32_t pair_bytes = 2 * s->band.channels << s->band.wide;
    s->first_byte = smaller(from[0], from[1]) * pair_bytes / 64 * 64;
    s->end_byte = smaller(larger(to[0], to[1]) * pair_bytes, s->band.row_bytes);
    prefetch_rows(s, 0, BAND);
}

// Filters the next band across, into the rings. Columns are turned just before they are needed.
static void filter_band(const strip *at, stream *s) {
    for (int32_t i = 0; i < BAND; i++)
        s->band.rows[i] = source_row(s, 2 * s->pairs_done + i);
    int32_t next_band = 2 * s->pairs_done + BAND;
    int64_t channels = s->band.channels;
    int32_t groups = divide_up(at->width, GROUP);
    int32_t rows_each = divide_up(BAND, groups);
    int32_t origin = 0; // `turned` holds the pairs from here
    int32_t filled = 0; // up to here
    for (int32_t i = 0; i < groups; i++) {
        int32_t x = GROUP * (s->plane->x.flip ? groups - 1 - i : i);
        int32_t from;
        int32_t to = group_reach(s->x, at->x + x, &from);
        if (from >= filled) {
            // No load then straddles two cache lines, if the rows are aligned.
            origin = filled = channels == 3 ? from : from & -(16 / channels >> s->band.wide);
        } else if (to - origin > s->room) {
            memmove(at->turned, at->turned + (from - origin) * channels,
                    (size_t)((filled - from) * channels) * sizeof(column_pair));
            origin = from;
        }
        if (filled < to)
            filled =
                at->kernels->turn(&s->band, filled, to, at->turned + (filled - origin) * channels);
        if (i * rows_each < BAND)
            prefetch_rows(s, next_band + i * rows_each,
                          next_band + smaller((i + 1) * rows_each, BAND));
        for (int32_t c = 0; c < s->plane->used; c++)
            at->kernels->across(&s->band, at->turned + c, origin, s->x, at->x + x, &s->rings[c],
                                s->pairs_done, x);
    }
    s->pairs_done += BAND / 2;
}

// Makes the rows `y` and, if there is one, `y + 1` of each of the plane's inputs.
static void resample_rows(const strip *at, stream *s, int32_t y, float *const *rows) {
    const source_plane *p = s->plane;
    if (s->x) {
        const filter *f = &s->y->filter;
        while (s->pairs_done < smaller(f->first[y / 2] + f->pairs, divide_up(s->y->row_count, 2)))
            filter_band(at, s);
        for (int32_t c = 0; c < p->used; c++)
            at->kernels->down(&s->rings[c], f, y / 2, at->width, rows[c]);
        return;
    }
    int64_t first = (int64_t)(first_sample(&p->x) + at->x) * p->channels;
    for (int32_t i = 0; i < smaller(2, p->y.count - y); i++) {
        const uint8_t *row = s->data + (first_sample(&p->y) + y + i) * p->pitch;
        for (int32_t c = 0; c < p->used; c++)
            at->kernels->widen(&s->band, row + ((first + c) << s->band.wide), at->width,
                               rows[c] + i * ROW_FLOATS);
    }
}

static void store_row(const strip *at, const recipe *r, const job *j, int32_t y,
                      float *const *rows) {
    int32_t planes = r->interleaved ? 1 : r->outputs;
    int64_t pixel_bytes = vp_dtype_bytes(r->dtype) * (r->interleaved ? r->outputs : 1);
    uint8_t *to[MAX_CHANNELS] = {0};
    bool streams = at->is_past_caches;
    for (int32_t i = 0; i < planes; i++) {
        to[i] = j->to[i] + y * r->pitches[i] + at->x * pixel_bytes;
        streams &= (uintptr_t)to[i] % 64 == 0;
    }
    // Floats come in runs so long that the processor's own prefetching does as well.
    bool prefetches = y + ROWS_AHEAD < r->height && (r->dtype == VP_U8 || r->dtype == VP_U16);
    for (int32_t i = 0; i < planes && prefetches; i++)
        for (int64_t offset = 0; offset < at->width * pixel_bytes; offset += 64)
            __builtin_prefetch(to[i] + ROWS_AHEAD * r->pitches[i] + offset, 1, 2);
    int32_t whole = at->width / GROUP * GROUP;
    at->kernels->store(r, rows, 0, whole, to, streams);
    if (whole == at->width)
        return;
    _Alignas(64) uint8_t spare[MAX_CHANNELS][sizeof(float) * MAX_CHANNELS * GROUP];
    at->kernels->store(r, rows, whole, GROUP, (uint8_t *[]){spare[0], spare[1], spare[2], spare[3]},
                       false);
    for (int32_t i = 0; i < planes; i++)
        memcpy(to[i] + whole * pixel_bytes, spare[i], (size_t)((at->width - whole) * pixel_bytes));
}

static void run_strip(const strip *at, const recipe *r, const job *j, stream *streams,
                      float *floats) {
    float *rows[2][MAX_CHANNELS];
    for (int32_t i = 0; i < 2 * MAX_CHANNELS; i++)
        rows[i % 2][i / 2] = floats + i * ROW_FLOATS;
    const float *curves = r->effect == EFFECT_NONE ? NULL : tone_curves();
    for (int32_t i = 0; i < r->plane_count; i++)
        begin_strip(at, &streams[i]);
    for (int32_t y = 0; y < r->height; y++) {
        float **row = rows[0];
        for (int32_t i = 0; i < r->plane_count && y % 2 == 0; row += r->planes[i++].used)
            resample_rows(at, &streams[i], y, row);
        if (r->effect != EFFECT_NONE)
            at->kernels->effect(r, curves, rows[y % 2], at->width);
        store_row(at, r, j, y, rows[y % 2]);
    }
}

static bool open_stream(cpu_scratch *scratch, const recipe *r, const job *j, int32_t plane,
                        int32_t strip_width, stream *s) {
    const source_plane *p = &r->planes[plane];
    *s = (stream){.plane = p,
                  .data = j->from[plane],
                  .band = {.row_bytes = p->x.high * p->channels << r->wide,
                           .channels = p->channels,
                           .wide = r->wide,
                           .lift = r->lift,
                           .ceiling = r->ceiling}};
    if (is_unfiltered(p))
        return true;
    const cached_filter *x = find_filter(&scratch->filters, &p->x, false);
    s->y = find_filter(&scratch->filters, &p->y, true);
    if (!x || !s->y)
        return false;
    s->x = &x->filter;
    for (int32_t output = 0; output < r->width; output += GROUP) {
        int32_t from;
        int32_t to = group_reach(s->x, output, &from);
        s->room = larger(s->room, to - from + TURNED_PAIRS / p->channels);
    }
    // A band arrives while all but one of an output's pairs may still be needed.
    int32_t pairs = BAND / 2;
    while (pairs < s->y->filter.pairs - 1 + BAND / 2)
        pairs *= 2;
    // The padding keeps the rows of a ring from sharing cache sets.
    for (int32_t c = 0; c < p->used; c++)
        s->rings[c] = (ring){.width = strip_width + GROUP, .pairs = pairs};
    return true;
}

static size_t ring_bytes(const ring *r) {
    return 2 * sizeof(int16_t) * (size_t)r->width * (size_t)r->pairs;
}

static void *allocate_zeros(size_t bytes) {
    void *memory = aligned_alloc(64, bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

// Finds room for the turned pairs, which come first, and the rings.
static bool share_memory(cpu_scratch *scratch, stream *streams, int32_t count) {
    size_t turned = 0;
    size_t rings = 0;
    for (stream *s = streams; s < streams + count; s++) {
        size_t bytes = sizeof(column_pair) * (size_t)((s->room + TURN_SLACK) * s->band.channels);
        turned = bytes > turned ? bytes : turned;
        rings += ring_bytes(s->rings) * (size_t)s->plane->used;
    }
    if (turned + rings > scratch->bytes) {
        free(scratch->memory);
        scratch->memory = allocate_zeros(turned + rings);
        scratch->bytes = scratch->memory ? turned + rings : 0;
        if (!scratch->memory)
            return false;
    }
    for (stream *s = streams; s < streams + count; s++) {
        for (int32_t c = 0; c < s->plane->used; c++) {
            s->rings[c].samples = (int16_t *)(scratch->memory + turned);
            turned += ring_bytes(s->rings);
        }
    }
    return true;
}

bool outgrows_caches(const work *todo) {
    int64_t floats = 0;
    for (const job *j = todo->jobs; j < todo->jobs + todo->job_count; j++) {
        const recipe *r = &todo->recipes[j->recipe];
        floats += r->dtype == VP_F32 ? (int64_t)r->width * r->height * r->outputs : 0;
    }
    return floats * (int64_t)sizeof(float) > CACHED_BYTES;
}

bool run_on_cpu(const kernels *k, cpu_scratch *scratch, const recipe *r, const job *j,
                bool is_past_caches) {
    if (!scratch->rows)
        scratch->rows = allocate_zeros(sizeof(float) * MAX_CHANNELS * 2 * ROW_FLOATS);
    int32_t strip_width = divide_up(r->width, divide_up(r->width, MAX_STRIP) * RUN) * RUN;
    stream streams[MAX_CHANNELS];
    int32_t count = r->plane_count;
    for (int32_t i = 0; i < count; i++)
        if (!open_stream(scratch, r, j, i, strip_width, &streams[i]))
            return false;
    if (!scratch->rows || !share_memory(scratch, streams, count))
        return false;
    for (int32_t x = 0; x < r->width; x += strip_width) {
        strip at = {k, (column_pair *)scratch->memory, x, smaller(strip_width, r->width - x),
                    is_past_caches};
        run_strip(&at, r, j, streams, scratch->rows);
    }
#ifdef __x86_64__
    if (is_past_caches) // such stores are not ordered with later ones
        __builtin_ia32_sfence();
#endif
    return true;
}

void free_cpu_scratch(cpu_scratch *scratch) {
    free_filters(&scratch->filters);
    free(scratch->rows);
    free(scratch->memory);
}
