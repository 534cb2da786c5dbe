#include "opt/leader.h"

#include "opt/match.h"

// How much is gained by following the order of a source.
typedef enum Claim {
    CLAIM_CONSTANT,
    CLAIM_INPUT,
    CLAIM_SHARED,
    CLAIM_PRIVATE, // has no other reader, so it may be fused
    CLAIM_PRODUCT, // a map that follows it directly may join its epilogue
    CLAIM_COUNT,
} Claim;

static Claim source_claim(Value source, bool is_private) {
    switch (source->node->primitive) {
    case PRIMITIVE_CONST:
        return CLAIM_CONSTANT;
    case PRIMITIVE_INPUT:
        return CLAIM_INPUT;
    default:
        if (is_private && has_epilogue(source->node->primitive)) {
            return CLAIM_PRODUCT;
        }
        return is_private ? CLAIM_PRIVATE : CLAIM_SHARED;
    }
}

// An operand that varies along more axes says more about the order. Constants follow the others.
static int operand_priority(const Strided *x, bool is_private) {
    Claim claim = source_claim(x->source, is_private);
    int varying = 0;
    for (int axis = 0; claim != CLAIM_CONSTANT && axis < x->layout.shape.rank; axis++) {
        varying += axis_varies(&x->layout, axis);
    }
    return varying * CLAIM_COUNT + (int)claim;
}

// Whether x is a view, or is seen under a higher rank.
static bool is_rearranged(Value x, int rank) {
    return is_primitive(x, PRIMITIVE_VIEW) || (x->shape.rank < rank && !is_constant(x));
}

bool find_leader(Rewriter *r, const Node *node, int count, Strided *leader) {
    int rank = (node->primitive == PRIMITIVE_MAP ? node->outputs : node->inputs[0])->shape.rank;
    bool has_choice = false;
    for (int i = 0; i < count; i++) {
        has_choice |= is_rearranged(rewriter_value(r, node->inputs[i]), rank);
    }
    int best = CLAIM_CONSTANT;
    bool differs = false;
    for (int i = 0; has_choice && i < count; i++) {
        Value x = rewriter_value(r, node->inputs[i]);
        Strided candidate = strided_of(r->ir, x, rank);
        int priority = operand_priority(&candidate, has_one_reader(r, node->inputs[i]));
        if (priority > best) {
            best = priority;
            *leader = candidate;
            differs = is_rearranged(x, rank);
        }
    }
    return differs;
}
