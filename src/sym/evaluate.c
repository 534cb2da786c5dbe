// Computes the values of Syms.
#include "sym/node.h"

static bool apply_sum(Sym a, const int64_t *operands, int64_t *result) {
    bool overflows = false;
    *result = 0;
    for (int i = 0; i < a->count; i++) {
        int64_t term = 0;
        overflows |= __builtin_mul_overflow(a->terms[i].coefficient, operands[i], &term);
        overflows |= __builtin_add_overflow(*result, term, result);
    }
    return !overflows;
}

static bool apply_product(Sym a, const int64_t *operands, int64_t *result) {
    bool overflows = false;
    *result = 1;
    for (int i = 0; i < a->count; i++) {
        overflows |= __builtin_mul_overflow(*result, operands[i], result);
    }
    return !overflows;
}

static int64_t apply_choice(SymKind kind, const int64_t *operands) {
    switch (kind) {
    case SYM_MIN:
        return min_i64(operands[0], operands[1]);
    case SYM_MAX:
        return max_i64(operands[0], operands[1]);
    case SYM_BROADCAST:
        return operands[0] == 1 ? operands[1] : operands[0];
    case SYM_EQUAL:
        return operands[0] == operands[1];
    case SYM_LESS:
        return operands[0] < operands[1];
    case SYM_LESS_EQUAL:
        return operands[0] <= operands[1];
    case SYM_SELECT:
        return operands[0] ? operands[1] : operands[2];
    default:
        return operands[0];
    }
}

bool sym_apply(Sym a, const int64_t *operands, int64_t *result) {
    switch (a->kind) {
    case SYM_SUM:
        return apply_sum(a, operands, result);
    case SYM_PRODUCT:
        return apply_product(a, operands, result);
    case SYM_DIV:
        *result = floor_divide(operands[0], operands[1]);
        return operands[0] != INT64_MIN || operands[1] != -1;
    default:
        *result = apply_choice(a->kind, operands);
        return true;
    }
}

static bool is_on_tape(const SymTape *tape, Sym a) {
    return table_find(tape->seen, &a->id, sizeof a->id) != NULL;
}

static Sym first_missing_operand(const SymTape *tape, Sym a) {
    for (int i = 0; i < a->count; i++) {
        if (!is_on_tape(tape, sym_operand(a, i))) {
            return sym_operand(a, i);
        }
    }
    return NULL;
}

static void append(Arena *arena, SymTape *tape, Sym a, bool is_read) {
    *table_place(arena, tape->seen, &a->id, sizeof a->id) = (void *)a;
    if (is_read) {
        LIST_PUSH(arena, &tape->symbols, a);
    } else {
        LIST_PUSH(arena, &tape->steps, a);
    }
}

void sym_tape_add(Arena *arena, SymTape *tape, Sym a) {
    if (!tape->seen) {
        tape->seen = NEW(arena, Table);
    }
    if (is_on_tape(tape, a)) {
        return;
    }
    // A model controls how deep an expression is, so this does not recurse.
    LIST(Sym) waiting = {0};
    while (a) {
        bool is_read =
            a->kind == SYM_SYMBOL || (tape->is_given && tape->is_given(tape->context, a));
        Sym missing = is_read ? NULL : first_missing_operand(tape, a);
        if (missing) {
            LIST_PUSH(arena, &waiting, a);
            a = missing;
        } else {
            append(arena, tape, a, is_read);
            a = waiting.count ? waiting.items[--waiting.count] : NULL;
        }
    }
}

bool sym_tape_run(const SymTape *tape, int64_t *values) {
    bool fits = true;
    int64_t operands[MAX_TERMS] = {0};
    for (int i = 0; i < tape->steps.count; i++) {
        Sym step = tape->steps.items[i];
        if (step->kind == SYM_CONSTANT) {
            values[step->id] = step->value;
            continue;
        }
        for (int j = 0; j < step->count; j++) {
            operands[j] = values[sym_operand(step, j)->id];
        }
        fits &= sym_apply(step, operands, &values[step->id]);
    }
    return fits;
}
