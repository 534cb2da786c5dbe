// Writes Syms as Python expressions.
//
// Written out in full, an expression that reuses its parts can be exponentially long. So a complex
// one names each part once: `(_0 := n + 1, _1 := min(_0, m), _0 * _1)[-1]`.
#include <inttypes.h>

#include "sym/node.h"

// Both also limit the depth of recursion.
enum { MAX_INLINE_COMPLEXITY = 100, MAX_PARTS = 256 };

// Of all the parts together. This limits the length of the text.
enum { MAX_OPERANDS = 4 * MAX_PARTS };

// Python's, from the loosest.
typedef enum Precedence {
    PRECEDENCE_CONDITIONAL,
    PRECEDENCE_COMPARISON,
    PRECEDENCE_SUM,
    PRECEDENCE_DIVISION,
    PRECEDENCE_PRODUCT, // tighter than it is in Python, so that a * (b // c) keeps its brackets
    PRECEDENCE_ATOM,
} Precedence;

typedef struct Printer {
    Text *text;
    int operand_count;
    int part_count;
    Sym parts[MAX_PARTS]; // those that have names, each after its operands
} Printer;

static void print_operand(const Printer *printer, Sym a, Precedence least);

static int find_part(const Printer *printer, Sym a) {
    for (int i = 0; i < printer->part_count; i++) {
        if (printer->parts[i] == a) {
            return i;
        }
    }
    return -1;
}

// Lists the parts below `a`. False if there are too many.
static bool collect_parts(Printer *printer, Sym a, int depth) {
    printer->operand_count += a->count;
    if (printer->operand_count > MAX_OPERANDS) {
        return false;
    }
    for (int i = 0; i < a->count; i++) {
        Sym operand = sym_operand(a, i);
        if (operand->count == 0 || find_part(printer, operand) >= 0) {
            continue;
        }
        if (depth == MAX_PARTS || !collect_parts(printer, operand, depth + 1) ||
            printer->part_count == MAX_PARTS) {
            return false;
        }
        printer->parts[printer->part_count++] = operand;
    }
    return true;
}

static void print_part_name(const Printer *printer, int index) {
    Arena *arena = printer->text->arena;
    const char *name = text_format(arena, "_%d", index);
    while (table_find_name(&printer->parts[index]->table->names, name)) {
        name = text_format(arena, "%s_", name);
    }
    text_append(printer->text, "%s", name);
}

static bool may_divide_by_zero(Sym a) {
    Bounds divisor = sym_operand(a, 1)->bounds;
    return divisor.low <= 0 && divisor.high >= 0;
}

static Precedence precedence_of(Sym a) {
    switch (a->kind) {
    case SYM_SUM:
        return a->count == 1 ? PRECEDENCE_PRODUCT : PRECEDENCE_SUM;
    case SYM_PRODUCT:
        return PRECEDENCE_PRODUCT;
    case SYM_DIV:
        return may_divide_by_zero(a) ? PRECEDENCE_CONDITIONAL : PRECEDENCE_DIVISION;
    case SYM_BROADCAST:
    case SYM_SELECT:
        return PRECEDENCE_CONDITIONAL;
    case SYM_EQUAL:
    case SYM_LESS:
    case SYM_LESS_EQUAL:
        return PRECEDENCE_COMPARISON;
    default:
        return PRECEDENCE_ATOM;
    }
}

static void print_term(const Printer *printer, Term term, bool is_first) {
    bool is_negative = term.coefficient < 0;
    uint64_t magnitude = is_negative ? 0 - (uint64_t)term.coefficient : (uint64_t)term.coefficient;
    if (is_first) {
        text_append(printer->text, "%s", is_negative ? "-" : "");
    } else {
        text_append(printer->text, " %c ", is_negative ? '-' : '+');
    }
    if (term.sym->kind == SYM_CONSTANT) {
        text_append(printer->text, "%" PRIu64, magnitude);
        return;
    }
    if (magnitude != 1) {
        text_append(printer->text, "%" PRIu64 " * ", magnitude);
    }
    bool stands_alone = magnitude == 1 && !(is_first && is_negative);
    print_operand(printer, term.sym, stands_alone ? PRECEDENCE_DIVISION : PRECEDENCE_PRODUCT);
}

// Starts with a positive term if there is one: `5 - n`.
static void print_sum(const Printer *printer, Sym a) {
    int first = 0;
    for (int i = a->count - 1; i >= 0; i--) {
        first = a->terms[i].coefficient > 0 ? i : first;
    }
    print_term(printer, a->terms[first], true);
    for (int i = 0; i < a->count; i++) {
        if (i != first) {
            print_term(printer, a->terms[i], false);
        }
    }
}

static void print_product(const Printer *printer, Sym a) {
    for (int i = 0; i < a->count; i++) {
        text_append(printer->text, "%s", i ? " * " : "");
        print_operand(printer, sym_operand(a, i), PRECEDENCE_ATOM);
    }
}

// In a pattern, an operand is a letter that says how tightly it must bind, and then its index.
static const char *pattern_of(Sym a) {
    static const char *const patterns[] = {
        [SYM_GROUP] = "(X0)",
        [SYM_DIV] = "P0 // A1",
        [SYM_MIN] = "min(X0, X1)",
        [SYM_MAX] = "max(X0, X1)",
        [SYM_BROADCAST] = "C1 if S0 == 1 else C0",
        [SYM_EQUAL] = "S0 == S1",
        [SYM_LESS] = "S0 < S1",
        [SYM_LESS_EQUAL] = "S0 <= S1",
        [SYM_SELECT] = "C1 if C0 else C2",
    };
    bool is_guarded = a->kind == SYM_DIV && may_divide_by_zero(a);
    return is_guarded ? "P0 // A1 if C1 else 0" : patterns[a->kind];
}

static bool read_precedence(char letter, Precedence *precedence) {
    static const char letters[] = {
        [PRECEDENCE_CONDITIONAL] = 'X', [PRECEDENCE_COMPARISON] = 'C', [PRECEDENCE_SUM] = 'S',
        [PRECEDENCE_DIVISION] = 'D',    [PRECEDENCE_PRODUCT] = 'P',    [PRECEDENCE_ATOM] = 'A',
    };
    for (int i = 0; i < COUNT_OF(letters); i++) {
        if (letters[i] == letter) {
            *precedence = (Precedence)i;
            return true;
        }
    }
    return false;
}

static void print_atom(const Printer *printer, Sym a) {
    for (const char *next = pattern_of(a); *next; next++) {
        Precedence least = PRECEDENCE_ATOM;
        if (read_precedence(*next, &least)) {
            next++;
            print_operand(printer, sym_operand(a, *next - '0'), least);
        } else {
            text_append(printer->text, "%c", *next);
        }
    }
}

static void print_expression(const Printer *printer, Sym a) {
    switch (a->kind) {
    case SYM_CONSTANT:
        text_append(printer->text, "%" PRId64, a->value);
        break;
    case SYM_SYMBOL:
        text_append(printer->text, "%s", a->name);
        break;
    case SYM_SUM:
        print_sum(printer, a);
        break;
    case SYM_PRODUCT:
        print_product(printer, a);
        break;
    default:
        print_atom(printer, a);
        break;
    }
}

static void print_operand(const Printer *printer, Sym a, Precedence least) {
    int part = find_part(printer, a);
    if (part >= 0) {
        print_part_name(printer, part);
    } else if (precedence_of(a) < least) {
        text_append(printer->text, "(");
        print_expression(printer, a);
        text_append(printer->text, ")");
    } else {
        print_expression(printer, a);
    }
}

void sym_print(Text *text, Sym a) {
    Printer printer;
    printer.text = text;
    printer.operand_count = 0;
    printer.part_count = 0;
    if (a->complexity <= MAX_INLINE_COMPLEXITY) {
        print_expression(&printer, a);
        return;
    }
    if (!collect_parts(&printer, a, 0)) {
        text_append(text, "...");
        return;
    }
    text_append(text, "(");
    for (int i = 0; i < printer.part_count; i++) {
        print_part_name(&printer, i);
        text_append(text, " := ");
        print_expression(&printer, printer.parts[i]);
        text_append(text, ", ");
    }
    print_expression(&printer, a);
    text_append(text, ",)[-1]");
}
