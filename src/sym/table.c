// Interns Syms, and answers questions from what each one records when it is made.
#include "sym/node.h"

enum { TYPICAL_SIZE = 256, MAX_COMPLEXITY = 1 << 20 };

static SymNode *new_node(SymTable *table, SymKind kind) {
    SymNode *node = NEW(table->arena, SymNode);
    node->table = table;
    node->id = table->count++;
    node->kind = kind;
    node->newest_symbol = -1;
    node->complexity = 1;
    return node;
}

SymTable *sym_table_create(Arena *arena) {
    SymTable *table = NEW(arena, SymTable);
    table->arena = arena;
    table->zero = sym_constant(table, 0);
    table->one = sym_constant(table, 1);
    return table;
}

int sym_table_count(const SymTable *table) {
    return table->count;
}

bool sym_table_swap_wrapped(SymTable *table, bool mark) {
    bool before = table->has_wrapped;
    table->has_wrapped = mark;
    return before;
}

int sym_id(Sym a) {
    return a->id;
}

static Sym new_constant(SymTable *table, int64_t value) {
    SymNode *node = new_node(table, SYM_CONSTANT);
    node->value = value;
    node->bounds = (Bounds){value, value};
    node->has_example = true;
    node->example = value;
    node->estimate = value;
    node->complexity = 0;
    node->fingerprint = (uint64_t)value;
    return node;
}

Sym sym_constant(SymTable *table, int64_t value) {
    if (value >= 0 && value < SMALL_CONSTANT_COUNT) {
        Sym *small = &table->small_constants[value];
        *small = *small ? *small : new_constant(table, value);
        return *small;
    }
    void **place = table_place(table->arena, &table->constants, &value, sizeof value);
    *place = *place ? *place : (void *)new_constant(table, value);
    return *place;
}

Sym sym_symbol(SymTable *table, SymbolKind kind, const char *name, const int64_t *example) {
    SymNode *node = new_node(table, SYM_SYMBOL);
    node->name = sym_claim_name(table, name);
    node->is_wild = kind == SYMBOL_INPUT_ELEMENT || kind == SYMBOL_DATA_ELEMENT;
    node->bounds = node->is_wild ? (Bounds){INT64_MIN, INT64_MAX} : (Bounds){0, SYM_MAX_SIZE};
    node->has_example = example != NULL;
    node->example = example ? *example : 0;
    node->estimate = example ? *example : TYPICAL_SIZE;
    node->symbol_kinds = 1U << kind;
    node->newest_symbol = node->id;
    return node;
}

static void derive_values(SymNode *node) {
    int64_t examples[MAX_TERMS] = {0};
    int64_t estimates[MAX_TERMS] = {0};
    node->has_example = true;
    for (int i = 0; i < node->count; i++) {
        Sym operand = sym_operand(node, i);
        node->has_example = node->has_example && operand->has_example;
        examples[i] = operand->example;
        estimates[i] = operand->estimate;
    }
    (void)sym_apply(node, examples, &node->example);
    if (!sym_apply(node, estimates, &node->estimate)) {
        node->estimate = node->bounds.high > 0 ? INT64_MAX : INT64_MIN;
    }
}

static void derive_structure(SymNode *node) {
    int64_t complexity = 1;
    for (int i = 0; i < node->count; i++) {
        Sym operand = sym_operand(node, i);
        node->symbol_kinds |= operand->symbol_kinds;
        node->newest_symbol = (int)max_i64(node->newest_symbol, operand->newest_symbol);
        complexity += operand->complexity;
        const uint64_t parts[] = {node->fingerprint, node->kind,
                                  (uint64_t)node->terms[i].coefficient, operand->fingerprint};
        node->fingerprint = hash_bytes(parts, sizeof parts);
    }
    // These two are printed with one operand written twice.
    if (node->kind == SYM_BROADCAST || node->kind == SYM_DIV) {
        complexity += sym_operand(node, node->kind == SYM_DIV)->complexity;
    }
    node->complexity = (int)min_i64(complexity, MAX_COMPLEXITY);
}

Sym sym_intern(SymKind kind, const Term *terms, int count) {
    SymTable *table = terms[0].sym->table;
    int64_t key[1 + 2 * MAX_TERMS];
    size_t length = 0;
    key[length++] = kind;
    for (int i = 0; i < count; i++) {
        key[length++] = terms[i].coefficient;
        key[length++] = terms[i].sym->id;
    }
    void **place = table_place(table->arena, &table->composites, key, length * sizeof key[0]);
    if (!*place) {
        SymNode *node = new_node(table, kind);
        node->count = count;
        node->terms = arena_copy(table->arena, terms, (size_t)count * sizeof(Term));
        derive_structure(node);
        sym_derive_bounds(node);
        derive_values(node);
        *place = node;
    }
    return *place;
}

Sym sym_intern_pair(SymKind kind, Sym a, Sym b) {
    const Term terms[] = {{1, a}, {1, b}};
    return sym_intern(kind, terms, COUNT_OF(terms));
}

bool sym_precedes(Sym a, Sym b) {
    if (a->newest_symbol != b->newest_symbol) {
        return a->newest_symbol < b->newest_symbol;
    }
    if (a->complexity != b->complexity) {
        return a->complexity < b->complexity;
    }
    return a->fingerprint != b->fingerprint ? a->fingerprint < b->fingerprint : a->id < b->id;
}

bool sym_is_constant(Sym a, int64_t *value) {
    if (a->kind == SYM_CONSTANT && value) {
        *value = a->value;
    }
    return a->kind == SYM_CONSTANT;
}

bool sym_is(Sym a, int64_t value) {
    return a->kind == SYM_CONSTANT && a->value == value;
}

int sym_complexity(Sym a) {
    return a->complexity;
}

bool sym_depends_on(Sym a, SymbolKind kind) {
    return (a->symbol_kinds >> kind) & 1U;
}

int sym_newest_symbol(Sym a) {
    return a->newest_symbol;
}

bool sym_example(Sym a, int64_t *value) {
    if (a->has_example) {
        *value = a->example;
    }
    return a->has_example;
}

int64_t sym_estimate(Sym a) {
    return a->estimate;
}
