#include "suggest.h"

#include <ctype.h>
#include <string.h>

enum {
    LONGEST_COMPARED = 128,
    LETTERS_FOR_AN_EDIT = 3,
    SHORTEST_PART = 3,
    KEPT_ROWS = 3, // an exchange looks two rows back
};

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

// The fewest insertions, deletions, replacements and exchanges of neighbours that make `a` into
// `b`.
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t rows[KEPT_ROWS][LONGEST_COMPARED + 1] = {0};
    for (size_t j = 0; j <= b_length; j++) {
        rows[0][j] = j;
    }
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % KEPT_ROWS];
        const size_t *above = rows[(i - 1) % KEPT_ROWS];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t replaced = above[j - 1] + !same_letter(a[i - 1], b[j - 1]);
            row[j] = least(replaced, least(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1])) {
                row[j] = least(row[j], rows[(i - 2) % KEPT_ROWS][j - 2] + 1);
            }
        }
    }
    return rows[a_length % KEPT_ROWS][b_length];
}

void suggestion_consider(Suggestion *suggestion, const char *candidate) {
    const char *typed = suggestion->typed;
    size_t typed_length = strlen(typed);
    size_t length = strlen(candidate);
    if (typed_length > LONGEST_COMPARED || length > LONGEST_COMPARED) {
        return;
    }
    size_t distance = edit_distance(typed, typed_length, candidate, length);
    size_t longer = typed_length > length ? typed_length : length;
    bool is_part = typed_length >= SHORTEST_PART && strcasestr(candidate, typed);
    bool is_close = is_part || distance * LETTERS_FOR_AN_EDIT <= longer + 1;
    if (is_close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
