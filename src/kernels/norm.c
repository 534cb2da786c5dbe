// Normalization. The first pass finds the mean as nearly as float32 can. The second measures the
// deviations from that, and their own mean corrects it, so a mean far above the spread is safe.
#include "kernels/group_pass.h"
#include "kernels/isa.h"
#include "kernels/short_rows.h"

ALWAYS_INLINE void norm_bundle(Bundle *bundle) {
    const Groups *groups = bundle->groups;
    bool centered = groups->settings.norm.centered;
    float share = 1 / (float)(groups->segments * groups->length);
    if (centered) {
        Block sums = pass_run(PASS_SUM, bundle);
        FOR_EACH_VECTOR(v) {
            bundle->center.vectors[v] = sums.vectors[v] * share;
        }
    }
    Block squares = pass_run(PASS_DEVIATIONS, bundle);
    FOR_EACH_VECTOR(v) {
        Vec correction = centered ? bundle->shift.vectors[v] * share : vec_zero();
        Vec variance = vec_max(vec_zero(), squares.vectors[v] * share - correction * correction);
        bundle->shift.vectors[v] = correction;
        bundle->factor.vectors[v] = 1.0F / vec_sqrt(variance + groups->settings.norm.epsilon);
    }
    pass_run(PASS_NORMALIZE, bundle);
}

// For each row, in memory so that a row's number can be loaded into every lane.
typedef struct Moments {
    float centers[LANES];
    float shifts[LANES];
    float factors[LANES];
} Moments;

ALWAYS_INLINE void measure_batch(const Batch *batch, const GroupSettings *settings,
                                 Moments *moments) {
    const float share = 1 / (float)batch->length;
    Vec sums[LANES] = {0};
    if (settings->norm.centered) {
        FOR_EACH_PART(
            batch, FOR_EACH_ROW(r) { sums[r] += batch_load(batch, r, k, lanes); });
    }
    vec_store(moments->centers, vec_sums(sums) * share);
    Vec totals[LANES] = {0};
    FOR_EACH_PART(
        batch, FOR_EACH_ROW(r) {
            Vec deviation =
                within_row(batch_load(batch, r, k, lanes) - moments->centers[r], lanes, 0);
            totals[r] = vec_fma(deviation, deviation, totals[r]);
            totals[BATCH_ROWS + r] += deviation;
        });
    Vec means = vec_sums(totals) * share;
    Vec corrections =
        settings->norm.centered ? vec_permute(means, vec_lane_numbers() | BATCH_ROWS) : vec_zero();
    Vec variances = vec_max(vec_zero(), means - corrections * corrections);
    vec_store(moments->shifts, corrections);
    vec_store(moments->factors, 1.0F / vec_sqrt(variances + settings->norm.epsilon));
}

ALWAYS_INLINE Vec parameter(GroupOperand operand, int64_t k, int lanes) {
    return operand.element_stride == 0 ? vec_set(operand.data[0])
                                       : vec_load_part(operand.data + k, lanes);
}

static void norm_short_rows(const Groups *groups) {
    const GroupOperand scale = groups->operands[GROUP_SCALE];
    const GroupOperand bias = groups->operands[GROUP_BIAS];
    for (int64_t first = 0; first < groups->count; first += BATCH_ROWS) {
        const Batch batch = batch_at(groups, first);
        Moments moments;
        measure_batch(&batch, &groups->settings, &moments);
        FOR_EACH_PART(&batch, {
            Vec scales = parameter(scale, k, lanes);
            Vec biases = parameter(bias, k, lanes);
            FOR_EACH_ROW(r) {
                Vec deviation =
                    batch_load(&batch, r, k, lanes) - moments.centers[r] - moments.shifts[r];
                batch_store(&batch, r, k, vec_fma(deviation * moments.factors[r], scales, biases),
                            lanes);
            }
        });
    }
}

void ISA_NAME(norm)(const Groups *groups) {
    if (are_short_rows(groups) && groups->operands[GROUP_SCALE].group_stride == 0 &&
        groups->operands[GROUP_BIAS].group_stride == 0) {
        norm_short_rows(groups);
        return;
    }
    FOR_EACH_BUNDLE(groups, norm_bundle)
}
