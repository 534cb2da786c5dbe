// Sums, means, minima and maxima of groups.
#include "kernels/group_pass.h"
#include "kernels/isa.h"

ALWAYS_INLINE void reduce_bundle(Bundle *bundle) {
    const Groups *groups = bundle->groups;
    Reducer reducer = groups->settings.reducer;
    Block results;
    if (reducer == REDUCER_MIN) {
        results = pass_run(PASS_MIN, bundle);
    } else if (reducer == REDUCER_MAX) {
        results = pass_run(PASS_MAX, bundle);
    } else {
        results = pass_run(PASS_SUM, bundle);
    }
    const GroupOperand *y = &groups->operands[GROUP_Y];
    int64_t count = max_i64(groups->segments * groups->length, 1);
    float divisor = reducer == REDUCER_MEAN ? (float)count : 1;
    FOR_EACH_VECTOR(v) {
        if (v * LANES < bundle->width) {
            vec_store_part(y->data + bundle->first * y->group_stride + v * LANES,
                           results.vectors[v] / divisor, lanes_within(bundle->width - v * LANES));
        }
    }
}

void ISA_NAME(reduce)(const Groups *groups) {
    FOR_EACH_BUNDLE(groups, reduce_bundle)
}
