#include "terminal.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "progress.h"

enum {
    ESCAPE_LENGTH = 4, // of "\x1b"
    DELETE = 0x7F,     // the last of ASCII
    LAST_CODE = 0x10FFFF,
    COLUMN_GAP = 2,
    WIDEST_COLUMN = 48, // a longer cell pushes only its own row to the right
};

typedef struct Cell {
    char *text; // escaped
    size_t width;
    bool is_heading;
} Cell;

void terminal_start(void) {
    setlocale(LC_CTYPE, "C.UTF-8");
}

bool terminal_is_live(FILE *stream) {
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && kind && strcmp(kind, "dumb") != 0;
}

void terminal_print_styled(FILE *stream, Style style, const char *text) {
    static const char *const CODES[] = {
        [STYLE_HEADING] = "1", [STYLE_ERROR] = "1;31", [STYLE_WARNING] = "1;33"};
    const char *refusal = getenv("NO_COLOR");
    if (terminal_is_live(stream) && !(refusal && refusal[0])) {
        fprintf(stream, "\x1b[%sm%s\x1b[0m", CODES[style], text);
    } else {
        fputs(text, stream);
    }
}

// Unicode's embeddings, overrides and isolates, which reorder the text after them.
static bool changes_direction(wchar_t character) {
    return (character >= 0x202A && character <= 0x202E) ||
           (character >= 0x2066 && character <= 0x2069);
}

Character character_at(const char *text, size_t length) {
    if ((unsigned char)text[0] <= DELETE) {
        return (Character){text[0], 1, text[0] >= ' ' && text[0] != DELETE ? 1 : -1};
    }
    mbstate_t state = {0};
    Character character = {.width = -1};
    size_t size = mbrtowc(&character.code, text, length, &state);
    if (size <= length && (uint32_t)character.code <= LAST_CODE) {
        character.size = size;
        character.width = changes_direction(character.code) ? -1 : wcwidth(character.code);
    }
    return character;
}

static Cell escape(const char *text, size_t length) {
    Cell cell = {.text = allocate(length + 1, ESCAPE_LENGTH)};
    char *end = cell.text;
    for (size_t at = 0; at < length;) {
        Character character = character_at(text + at, length - at);
        if (character.width >= 0) {
            end = mempcpy(end, text + at, character.size);
            cell.width += (size_t)character.width;
            at += character.size;
        } else {
            end += snprintf(end, ESCAPE_LENGTH + 1, "\\x%02x", (unsigned char)text[at]);
            cell.width += ESCAPE_LENGTH;
            at++;
        }
    }
    return cell;
}

void terminal_print_message(FILE *stream, const char *message) {
    const char *line = message;
    do {
        size_t length = strcspn(line, "\n");
        Cell cell = escape(line, length);
        bool needs_indent = line != message && line[0] != ' ';
        fprintf(stream, "%s%s\n", needs_indent ? "  " : "", cell.text);
        free(cell.text);
        line += length + (line[length] == '\n');
    } while (*line);
}

char *terminal_escape(const char *text) {
    return escape(text, strlen(text)).text;
}

void table_take(Table *table, char *text) {
    if (table->count == table->capacity) {
        table->capacity = 2 * table->capacity + 1;
        table->cells = reallocate(table->cells, table->capacity, sizeof(Cell));
    }
    table->cells[table->count++] = escape(text, strlen(text));
    free(text);
}

void table_add(Table *table, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    table_take(table, text_format_list(format, arguments));
    va_end(arguments);
}

void table_add_headings(Table *table, const char *headings) {
    while (*headings) {
        int length = (int)strcspn(headings, "|");
        table_add(table, "%.*s", length, headings);
        table->cells[table->count - 1].is_heading = true;
        headings += length + (headings[length] == '|');
    }
}

static void print_cell(const Cell *cell) {
    if (cell->is_heading) {
        terminal_print_styled(stdout, STYLE_HEADING, cell->text);
    } else {
        fputs(cell->text, stdout);
    }
}

static void print_row(const Cell *cells, const size_t *widths, const char *alignment) {
    size_t spaces = 0; // held back until text follows, so that no line ends in a space
    for (size_t column = 0; alignment[column]; column++) {
        const Cell *cell = &cells[column];
        size_t padding = widths[column] > cell->width ? widths[column] - cell->width : 0;
        size_t before = alignment[column] == 'r' ? padding : 0;
        spaces += before;
        if (cell->text[0]) {
            printf("%*s", (int)spaces, "");
            print_cell(cell);
            spaces = 0;
        }
        spaces += padding - before + COLUMN_GAP;
    }
    putchar('\n');
}

void table_print(Table *table) {
    progress_make_way();
    size_t columns = strlen(table->alignment);
    size_t *widths = allocate(columns, sizeof *widths);
    for (size_t i = 0; i < table->count; i++) {
        size_t width = table->cells[i].width;
        if (width > widths[i % columns] && width <= WIDEST_COLUMN) {
            widths[i % columns] = width;
        }
    }
    for (size_t i = 0; i + columns <= table->count; i += columns) {
        print_row(&table->cells[i], widths, table->alignment);
    }
    for (size_t i = 0; i < table->count; i++) {
        free(table->cells[i].text);
    }
    free(table->cells);
    free(widths);
}
