// A CSV file of properties: a row for each item, and a column for each name, in the order first
// seen. If a name appears after the header is written, the file is rewritten once, at the end.
#include "csv.h"
#include "format.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_COLUMNS = 4096 };

typedef struct table {
    int columns;
    int columns_in_header;
    char *names[MAX_COLUMNS];
    const vp_value *cells[MAX_COLUMNS]; // the row in hand
    FILE *line;                         // where it is put together
    char *line_text;
    size_t line_size;
} table;

static void json_string(FILE *out, const char *text) {
    fputc('"', out);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c < ' ' || *c == '"' || *c == '\\')
            fprintf(out, "\\u%04x", *c);
        else
            fputc(*c, out);
    }
    fputc('"', out);
}

// A list is one cell, holding a JSON array.
static int put_list(FILE *line, const vp_value *value) {
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return ENOMEM;
    fputc('[', out);
    for (int64_t i = 0; i < value->count; i++) {
        if (i)
            fputc(',', out);
        if (value->type == (VP_INT | VP_LIST))
            fprintf(out, "%" PRId64, ((const int64_t *)value->list)[i]);
        else if (value->type == (VP_FLOAT | VP_LIST))
            csv_number(out, ((const double *)value->list)[i]);
        else
            json_string(out, ((const char *const *)value->list)[i]);
    }
    fputc(']', out);
    bool failed = ferror(out);
    failed |= fclose(out) != 0;
    if (!failed)
        csv_text(line, text);
    free(text);
    return failed ? ENOMEM : 0;
}

static int put_cell(FILE *line, const vp_value *value) {
    if (value->type & VP_LIST)
        return put_list(line, value);
    if (value->type == VP_BOOL)
        fputs(value->i ? "true" : "false", line);
    else if (value->type == VP_INT)
        fprintf(line, "%" PRId64, value->i);
    else if (value->type == VP_FLOAT)
        csv_number(line, value->f);
    else if (value->type == VP_STRING)
        csv_text(line, value->s);
    return 0;
}

static int end_line(table *csv, sink *out) {
    // Readers pass over an empty line, which would shift every later row.
    fputs(ftell(csv->line) ? "\n" : "\"\"\n", csv->line);
    if (fflush(csv->line) || ferror(csv->line))
        return ENOMEM;
    int error = sink_write(out, csv->line_text, csv->line_size);
    rewind(csv->line);
    return error;
}

static int write_header(table *csv, sink *out) {
    for (int i = 0; i < csv->columns; i++) {
        if (i)
            fputc(',', csv->line);
        csv_text(csv->line, csv->names[i]);
    }
    csv->columns_in_header = csv->columns;
    return end_line(csv, out);
}

static int write_row(table *csv, sink *out) {
    int error = 0;
    for (int i = 0; i < csv->columns && !error; i++) {
        if (i)
            fputc(',', csv->line);
        if (csv->cells[i])
            error = put_cell(csv->line, csv->cells[i]);
        csv->cells[i] = NULL;
    }
    return error ? error : end_line(csv, out);
}

// Items tend to list their properties in one order, so the search starts at a guess.
static int find_column(const table *csv, const char *name, int guess) {
    for (int i = 0; i < csv->columns; i++) {
        int column = (guess + i) % csv->columns;
        if (!strcmp(csv->names[column], name))
            return column;
    }
    return csv->columns;
}

static vp_status fill_cells(vp_call *call, const document *file, const vp_item *item) {
    table *csv = file->state;
    const vp_value *value;
    int column = -1;
    for (int32_t i = 0; (value = vp->prop_at(item, i)); i++) {
        column = find_column(csv, value->name, column + 1);
        if (column == MAX_COLUMNS)
            return vp->fail(call, VP_ERR_INPUT, "'%s' would have more than %d columns", file->name,
                            MAX_COLUMNS);
        if (column == csv->columns) {
            csv->names[column] = strdup(value->name);
            if (!csv->names[column])
                return written(call, file, ENOMEM);
            csv->columns++;
        }
        csv->cells[column] = value;
    }
    return VP_OK;
}

static vp_status add(vp_call *call, document *file, const vp_view *item) {
    table *csv = file->state;
    if (!csv) {
        csv = file->state = calloc(1, sizeof *csv);
        if (!csv || !(csv->line = open_memstream(&csv->line_text, &csv->line_size)))
            return written(call, file, ENOMEM);
    }
    VP_TRY(fill_cells(call, file, item->item));
    if (!file->rows)
        VP_TRY(written(call, file, write_header(csv, file->out)));
    return written(call, file, write_row(csv, file->out));
}

// Where a copy of the old lines stands.
typedef struct widening {
    sink *out;
    int columns;
    int commas; // in this line so far
    bool quoted;
    bool past_header;
} widening;

static int widen_byte(widening *at, char byte) {
    at->quoted ^= byte == '"';
    at->commas += byte == ',' && !at->quoted;
    bool ends_line = byte == '\n' && !at->quoted;
    int error = 0;
    if (at->past_header) {
        for (; ends_line && at->commas < at->columns - 1 && !error; at->commas++)
            error = sink_write(at->out, ",", 1);
        if (!error)
            error = sink_write(at->out, &byte, 1);
    }
    if (ends_line) {
        at->commas = 0;
        at->past_header = true;
    }
    return error;
}

static int widen_file(widening *at, const outfile *old) {
    char block[1 << 14];
    int64_t offset = 0;
    ssize_t bytes = 0;
    while (old->fd >= 0 && (bytes = pread(old->fd, block, sizeof block, offset)) > 0) {
        for (ssize_t i = 0; i < bytes; i++) {
            int error = widen_byte(at, block[i]);
            if (error)
                return error;
        }
        offset += bytes;
    }
    return bytes < 0 ? errno : 0;
}

static vp_status seal(vp_call *call, document *file) {
    table *csv = file->state;
    if (!csv || csv->columns == csv->columns_in_header)
        return VP_OK;
    outfile old[2];
    widening at = {.out = file->out, .columns = csv->columns};
    int error = sink_rewrite(file->out, old);
    if (!error)
        error = write_header(csv, file->out);
    for (int i = 0; i < 2; i++) {
        if (!error)
            error = widen_file(&at, &old[i]);
        outfile_close(&old[i]);
    }
    return written(call, file, error);
}

static void forget(void *state) {
    table *csv = state;
    for (int i = 0; i < csv->columns; i++)
        free(csv->names[i]);
    if (csv->line)
        fclose(csv->line);
    free(csv->line_text);
    free(csv);
}

const format table_format = {.revises = true, .add = add, .seal = seal, .forget = forget};
