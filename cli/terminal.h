// Printing text that came from a model. Its names may hold anything, so every character that could
// steer a terminal is printed as an escape such as \x1b.
#pragma once

#include <stdio.h>
#include <wchar.h>

#include "common.h"

// Call once, first: names are UTF-8 whatever the user's locale is.
void terminal_start(void);

// Prints a message and a newline. Its later lines are indented, so none can pose as a new message.
void terminal_print_message(FILE *stream, const char *message);

// The text as it would be printed. Give the result to free().
char *terminal_escape(const char *text);

typedef struct Character {
    wchar_t code;
    size_t size; // 0 if the bytes are not UTF-8
    int width;   // -1 unless it is safe to print
} Character;

// The first character of a text that is not empty.
Character character_at(const char *text, size_t length);

// Whether the stream goes to a terminal that understands control sequences.
bool terminal_is_live(FILE *stream);

typedef enum Style { STYLE_HEADING, STYLE_ERROR, STYLE_WARNING } Style;

// Prints text as it is, in colour if the stream is live and NO_COLOR is not set.
void terminal_print_styled(FILE *stream, Style style, const char *text);

// Cells in aligned columns. Start with `Table table = {.alignment = "lrr"}`: a letter for each
// column, l for left and r for right.
typedef struct Table {
    const char *alignment;
    struct Cell *cells;
    size_t count;
    size_t capacity;
} Table;

// Adds the next cell. Rows fill from left to right.
void table_add(Table *table, const char *format, ...) PRINTF_LIKE(2, 3);

// The same, and frees `text`.
void table_take(Table *table, char *text);

// Adds a cell for each of the headings, which have a '|' between them.
void table_add_headings(Table *table, const char *headings);

// Prints the table on standard output, and frees it.
void table_print(Table *table);
