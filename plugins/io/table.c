// A CSV file of properties: a row for each item, and a column for each name, in the order first
// seen. If a name appears after the header is written, the file is rewritten once, at the end.
#include "csv.h"
#include "format.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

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

// JSON has no name for these; Python and JSON5 read this spelling.
static void json_number(FILE *out, double number) {
    if (isfinite(number))
        csv_number(out, number);
    else
        fputs(isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity", out);
}

// A list is one cell, holding a JSON array.
static vp_status put_list(vp_call *call, FILE *line, const vp_value *value) {
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return vp_no_memory(call);
    fputc('[', out);
    for (int64_t i = 0; i < value->count; i++) {
        if (i)
            fputc(',', out);
        if (value->type == (VP_INT | VP_LIST))
            fprintf(out, "%" PRId64, ((const int64_t *)value->list)[i]);
        else if (value->type == (VP_FLOAT | VP_LIST))
            json_number(out, ((const double *)value->list)[i]);
        else
            json_string(out, ((const char *const *)value->list)[i]);
    }
    fputc(']', out);
    bool failed = ferror(out);
    failed |= fclose(out) != 0;
    if (!failed)
        csv_text(line, text);
    free(text);
    return failed ? vp_no_memory(call) : VP_OK;
}

static vp_status put_cell(vp_call *call, FILE *line, const vp_value *value) {
    if (value->type & VP_LIST)
        return put_list(call, line, value);
    if (value->type == VP_BOOL)
        fputs(value->i ? "true" : "false", line);
    else if (value->type == VP_INT)
        fprintf(line, "%" PRId64, value->i);
    else if (value->type == VP_FLOAT)
        csv_number(line, value->f);
    else if (value->type == VP_STRING)
        csv_text(line, value->s);
    return VP_OK;
}

static vp_status end_line(vp_call *call, table *csv, sink *out) {
    // Readers pass over an empty line, which would shift every later row.
    fputs(ftell(csv->line) ? "\n" : "\"\"\n", csv->line);
    if (fflush(csv->line) || ferror(csv->line))
        return vp_no_memory(call);
    vp_status status = sink_write(call, out, csv->line_text, csv->line_size);
    rewind(csv->line);
    return status;
}

static vp_status write_header(vp_call *call, table *csv, sink *out) {
    for (int i = 0; i < csv->columns; i++) {
        if (i)
            fputc(',', csv->line);
        csv_text(csv->line, csv->names[i]);
    }
    csv->columns_in_header = csv->columns;
    return end_line(call, csv, out);
}

static vp_status write_row(vp_call *call, table *csv, sink *out) {
    for (int i = 0; i < csv->columns; i++) {
        if (i)
            fputc(',', csv->line);
        if (csv->cells[i])
            VP_TRY(put_cell(call, csv->line, csv->cells[i]));
        csv->cells[i] = NULL;
    }
    return end_line(call, csv, out);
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
            return vp->fail(call, VP_ERR_INPUT, "'%s' would have more than %d columns",
                            file->out->name, MAX_COLUMNS);
        if (column == csv->columns) {
            csv->names[column] = strdup(value->name);
            if (!csv->names[column])
                return vp_no_memory(call);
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
            return vp_no_memory(call);
    }
    VP_TRY(fill_cells(call, file, item->item));
    if (!file->rows)
        VP_TRY(write_header(call, csv, file->out));
    return write_row(call, csv, file->out);
}

// Where a copy of the old lines stands.
typedef struct widening {
    table *csv;
    sink *out;
    int commas; // in this line so far
    bool quoted;
    bool past_header;
} widening;

static vp_status end_widened_line(vp_call *call, widening *at) {
    int missing = at->csv->columns - 1 - at->commas;
    at->commas = 0;
    if (!at->past_header) {
        at->past_header = true;
        return write_header(call, at->csv, at->out);
    }
    for (; missing > 0; missing--)
        VP_TRY(sink_write(call, at->out, ",", 1));
    return sink_write(call, at->out, "\n", 1);
}

static vp_status widen(vp_call *call, void *user, const char *data, size_t bytes) {
    widening *at = user;
    for (const char *byte = data; byte < data + bytes; byte++) {
        at->quoted ^= *byte == '"';
        at->commas += *byte == ',' && !at->quoted;
        if (*byte == '\n' && !at->quoted)
            VP_TRY(end_widened_line(call, at));
        else if (at->past_header)
            VP_TRY(sink_write(call, at->out, byte, 1));
    }
    return VP_OK;
}

static vp_status seal(vp_call *call, document *file) {
    table *csv = file->state;
    if (!csv || csv->columns == csv->columns_in_header)
        return VP_OK;
    return sink_rewrite(call, file->out, widen, &(widening){.csv = csv, .out = file->out});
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
