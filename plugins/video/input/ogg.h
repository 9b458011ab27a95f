// Ogg's pages. FFmpeg passes over a damaged one without a word, and its frames with it.
#ifndef VIDEO_OGG_H
#define VIDEO_OGG_H

#include "input/source.h"

enum { OGG_HEADER = 27, OGG_MOST_HEADER = OGG_HEADER + 255 };

// How far a file's pages have been checked. Start from {0}.
typedef struct ogg_check {
    int64_t sound;   // the position just past the last sound page
    bool has_ended;  // that page closes its stream
    bool is_stopped; // no sound page follows it
} ogg_check;

// The size of the page that starts with `head`, or 0 if none does.
uint64_t ogg_page(const uint8_t *head);

// Whether the bytes before `end` are all sound pages. True for a pipe, which cannot be read twice.
bool ogg_is_sound(ogg_check *check, source *s, int64_t end);

#endif
