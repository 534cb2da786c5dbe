// Softmax and its logarithm.
#include "kernels/group_pass.h"
#include "kernels/isa.h"
#include "kernels/short_rows.h"

ALWAYS_INLINE void softmax_bundle(Bundle *bundle) {
    bundle->center = pass_run(PASS_MAX, bundle);
    if (bundle->groups->settings.logarithm) {
        // The maximum's own 1 stays out of the sum, where it would swallow a small rest.
        Block rest = pass_run(PASS_EXP, bundle);
        FOR_EACH_VECTOR(v) {
            bundle->shift.vectors[v] =
                vec_log1p(rest.vectors[v] + (bundle->shift.vectors[v] - 1.0F));
        }
        pass_run(PASS_SHIFT, bundle);
    } else {
        Block sums = pass_run(PASS_STORE_EXP, bundle);
        FOR_EACH_VECTOR(v) {
            bundle->factor.vectors[v] = 1.0F / sums.vectors[v];
        }
        pass_run(PASS_RESCALE, bundle);
    }
}

// A maximum may miss a NaN, which then reaches its row through the sum.
ALWAYS_INLINE void softmax_batch(const Batch *batch) {
    Vec greatest[LANES] = {0};
    FOR_EACH_ROW(r) {
        greatest[r] = vec_set(-INFINITY);
    }
    FOR_EACH_PART(
        batch, FOR_EACH_ROW(r) {
            greatest[r] =
                vec_max(within_row(batch_load(batch, r, k, lanes), lanes, -INFINITY), greatest[r]);
        });
    float numbers[LANES];
    vec_store(numbers, vec_totals(greatest, true));
    Vec sums[LANES] = {0};
    FOR_EACH_PART(
        batch, FOR_EACH_ROW(r) {
            Vec power = vec_exp(batch_load(batch, r, k, lanes) - numbers[r]);
            batch_store(batch, r, k, power, lanes);
            sums[r] += within_row(power, lanes, 0);
        });
    vec_store(numbers, 1.0F / vec_sums(sums));
    FOR_EACH_PART(
        batch, FOR_EACH_ROW(r) {
            Vec power = vec_load_part(batch->y + r * batch->y_stride + k, lanes);
            batch_store(batch, r, k, power * numbers[r], lanes);
        });
}

void ISA_NAME(softmax)(const Groups *groups) {
    if (are_short_rows(groups) && !groups->settings.logarithm) {
        for (int64_t first = 0; first < groups->count; first += BATCH_ROWS) {
            const Batch batch = batch_at(groups, first);
            softmax_batch(&batch);
        }
        return;
    }
    FOR_EACH_BUNDLE(groups, softmax_bundle)
}
