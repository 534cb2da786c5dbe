// The "requantize" pass: an integer product takes over the conversion of its sums to float32, their
// quantization, and a quantized addition after that.
#include <math.h>

#include "ir/layout.h"
#include "opt/match_quantized.h"
#include "opt/passes.h"
#include "opt/strided.h"

// Opens the new form of `old`, if that is an integer product of this type and of the map's shape,
// which nothing else reads.
static bool open_product(Rewriter *r, const Node *map, Value old, DType dtype, Draft *product) {
    Value x = rewriter_value(r, old);
    if (!is_integer_product(x) || x->dtype != dtype || !has_one_reader(r, old) ||
        !shape_equal(&x->shape, &map->outputs[0].shape)) {
        return false;
    }
    *product = draft_again(r->ir, x->node);
    return true;
}

static bool close_product(Rewriter *r, const Node *map, const Draft *product) {
    Value result = rewriter_build_as(r, product, product->model->primitive, map->outputs[0].dtype);
    ir_add_origins(r->ir, result, map);
    return rewriter_replace(r, map, result);
}

// total = quantize(dequantize(product) + dequantize(addend))
static bool join_addend(Rewriter *r, const Node *map, int side, Quantizer total) {
    Value sum = map->inputs[QUANTIZED_VALUE];
    Value own = operand(sum, side);
    Value other = operand(sum, 1 - side);
    Quantizer augend;
    Quantizer addend;
    Draft product;
    if (!match_quantizer(own, SCALAR_DEQUANTIZE, &augend) || !has_one_reader(r, own) ||
        !open_product(r, map, operand(own, QUANTIZED_VALUE), TALLOW_UINT8, &product)) {
        return false;
    }
    Requantization *steps = &product.attributes.product.requantization;
    Strided numbers = strided_of(r->ir, other, product.shape.rank);
    if (product.inputs[INTEGER_ADDEND] || !shape_equal(&numbers.layout.shape, &product.shape) ||
        !match_quantizer(numbers.source, SCALAR_DEQUANTIZE, &addend) ||
        operand(numbers.source, QUANTIZED_VALUE)->dtype != TALLOW_UINT8 ||
        fmaxf(augend.scale, addend.scale) > total.scale * LARGEST_SCALE_RATIO) {
        return false;
    }
    numbers.source = rewriter_value(r, operand(numbers.source, QUANTIZED_VALUE));
    product.inputs[INTEGER_ADDEND] = strided_build(r->ir, &numbers);
    steps->augend = augend;
    steps->addend = addend;
    steps->total = total;
    close_product(r, map, &product);
    ir_add_origins(r->ir, rewriter_value(r, map->outputs), sum->node);
    return true;
}

static bool join_quantization(Rewriter *r, const Node *map, Quantizer quantizer) {
    Value x = map->inputs[QUANTIZED_VALUE];
    Draft product;
    if (open_product(r, map, x, TALLOW_FLOAT32, &product)) {
        product.attributes.product.requantization.result = quantizer;
        return close_product(r, map, &product);
    }
    if (single_op(x) != SCALAR_ADD || !has_one_reader(r, x)) {
        return false;
    }
    // Of two products, the later one is asked first: it has the shorter way to move.
    int latest = operand(x, 0)->id < operand(x, 1)->id;
    return join_addend(r, map, latest, quantizer) || join_addend(r, map, 1 - latest, quantizer);
}

bool requantize_rule(Rewriter *r, const Node *node) {
    Quantizer quantizer;
    if (match_quantizer(node->outputs, SCALAR_QUANTIZE, &quantizer)) {
        return join_quantization(r, node, quantizer);
    }
    Draft product;
    return single_op(node->outputs) == SCALAR_CAST && node->outputs[0].dtype == TALLOW_FLOAT32 &&
           open_product(r, node, node->inputs[0], TALLOW_INT32, &product) &&
           close_product(r, node, &product);
}
