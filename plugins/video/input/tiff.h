// The directories of a TIFF file. EXIF data has the same form.
#ifndef VIDEO_TIFF_H
#define VIDEO_TIFF_H

#include <stdbool.h>
#include <stdint.h>

enum {
    TIFF_SUBFILE_TYPE = 254,
    TIFF_COMPRESSION = 259,
    TIFF_PHOTOMETRIC = 262,
    TIFF_ORIENTATION = 274,
    TIFF_SAMPLE_FORMAT = 339,
    TIFF_LUMA_WEIGHTS = 529,
    TIFF_CHROMA_POSITION = 531,
    TIFF_BLACK_AND_WHITE = 532,
};

typedef struct tiff {
    const uint8_t *data;
    int64_t size;
    bool big_endian;
    int64_t directory; // the position of the current one
} tiff;

// Goes to the first directory. Returns false if this is not TIFF.
bool tiff_open(tiff *t, const uint8_t *data, int64_t size);

// Returns false if there is no other. Directories may form a loop.
bool tiff_next(tiff *t);

// The first number that a tag of the current directory holds.
uint32_t tiff_number(const tiff *t, int tag, uint32_t if_absent);

// The same for a tag that may hold fractions.
double tiff_fraction(const tiff *t, int tag, double if_absent);

#endif
