#include "session/summary.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "ir/work.h"

typedef struct Census {
    Arena *arena;
    Table by_name; // to the entries of `operators`
    LIST(tallow_operator_use *) operators;
    LIST(tallow_parameters) parameters;
} Census;

static void count_weight(Census *census, const OnnxTensor *tensor) {
    if (tensor->unsupported) {
        return;
    }
    int found = 0;
    while (found < census->parameters.count &&
           census->parameters.items[found].dtype != tensor->dtype) {
        found++;
    }
    if (found == census->parameters.count) {
        LIST_PUSH(census->arena, &census->parameters, (tallow_parameters){.dtype = tensor->dtype});
    }
    int64_t elements = (int64_t)(blob_size(tensor->blob) / dtype_size(tensor->dtype));
    int bits = tensor->dtype == TALLOW_STRING ? 0 : dtype_bits(tensor->dtype);
    census->parameters.items[found].elements += elements;
    census->parameters.items[found].bytes += ceil_div(elements * bits, CHAR_BIT);
}

static void count_operator(Census *census, const OnnxNode *node) {
    Arena *arena = census->arena;
    const char *key = text_format(arena, "%zu:%s%s", strlen(node->domain), node->domain, node->op);
    tallow_operator_use *use = table_find_name(&census->by_name, key);
    if (!use) {
        use = NEW(arena, tallow_operator_use);
        *use = (tallow_operator_use){.domain = node->domain, .op = node->op};
        *table_place_name(arena, &census->by_name, key) = use;
        LIST_PUSH(arena, &census->operators, use);
    }
    use->nodes++;
}

// Graphs nest at most ONNX_MAX_NESTING deep.
static void count_graph(Census *census, const OnnxGraph *graph) {
    for (int i = 0; i < graph->initializers.count; i++) {
        count_weight(census, &graph->initializers.items[i]);
    }
    for (int i = 0; i < graph->nodes.count; i++) {
        const OnnxNode *node = &graph->nodes.items[i];
        count_operator(census, node);
        for (int j = 0; j < node->attributes.count; j++) {
            const OnnxAttribute *attribute = &node->attributes.items[j];
            if (attribute->tensor) {
                count_weight(census, attribute->tensor);
            }
            if (attribute->graph) {
                count_graph(census, attribute->graph);
            }
        }
    }
}

static int larger_first(int64_t a, int64_t b) {
    return (a < b) - (a > b);
}

static int compare_operators(const void *a, const void *b) {
    const tallow_operator_use *first = a;
    const tallow_operator_use *second = b;
    int order = larger_first(first->nodes, second->nodes);
    order = order ? order : strcmp(first->domain, second->domain);
    return order ? order : strcmp(first->op, second->op);
}

static int compare_parameters(const void *a, const void *b) {
    const tallow_parameters *first = a;
    const tallow_parameters *second = b;
    int order = larger_first(first->elements, second->elements);
    return order ? order : larger_first(second->dtype, first->dtype);
}

static void take_census(Arena *arena, const OnnxModel *model, tallow_summary *summary) {
    Census census = {.arena = arena};
    count_graph(&census, &model->graph);
    for (int i = 0; i < model->functions.count; i++) {
        count_graph(&census, &model->functions.items[i].body);
    }
    tallow_operator_use *operators = NEW_ARRAY(arena, tallow_operator_use, census.operators.count);
    for (int i = 0; i < census.operators.count; i++) {
        operators[i] = *census.operators.items[i];
    }
    summary->operators = operators;
    summary->operator_count = (size_t)census.operators.count;
    qsort(operators, summary->operator_count, sizeof *operators, compare_operators);

    summary->parameters = census.parameters.items;
    summary->parameter_type_count = (size_t)census.parameters.count;
    if (census.parameters.count > 0) {
        qsort(census.parameters.items, summary->parameter_type_count, sizeof(tallow_parameters),
              compare_parameters);
    }
}

tallow_summary summarize_model(Arena *arena, const OnnxModel *model, const Lowered *lowered) {
    tallow_opset *opsets = NEW_ARRAY(arena, tallow_opset, model->opsets.count);
    for (int i = 0; i < model->opsets.count; i++) {
        opsets[i] = (tallow_opset){model->opsets.items[i].domain, model->opsets.items[i].version};
    }
    ValueInfos inputs = describe_inputs(arena, &model->graph, lowered);
    ValueInfos outputs = describe_outputs(arena, &model->graph, lowered);
    bool exact = !lowered->has_error && !lowered->undecided;
    double flops = flops_of_graph(lowered->graph, &exact);
    tallow_summary summary = {
        .about = describe_file(arena, model),
        .inputs = inputs.items,
        .input_count = (size_t)inputs.count,
        .outputs = outputs.items,
        .output_count = (size_t)outputs.count,
        .opsets = opsets,
        .opset_count = (size_t)model->opsets.count,
        .flops = flops,
        .flops_are_exact = exact,
    };
    take_census(arena, model, &summary);
    return summary;
}
