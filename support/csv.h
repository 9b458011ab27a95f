// Cells of a CSV file.
#ifndef VP_SUPPORT_CSV_H
#define VP_SUPPORT_CSV_H

#include <stdio.h>

// Writes text as one cell, quoted if need be. Text that a spreadsheet would run as a formula gets
// an apostrophe in front, and so does text that starts with one: remove it to get the text back.
void csv_text(FILE *out, const char *text);

// Writes a number with the fewest digits that read back as the same value, in any locale.
void csv_number(FILE *out, double value);

#endif
