// Normalization. The first pass finds the mean as nearly as float32 can. The second measures the
// deviations from that, and their own mean corrects it, so a mean far above the spread is safe.
#include "kernels/group_pass.h"
#include "kernels/isa.h"
#include "kernels/short_rows.h"

// The member numbered `index` through all of a group's segments.
static float *member(const Groups *groups, int which, int64_t group, int64_t index) {
    const GroupOperand *operand = &groups->operands[which];
    return operand->data + group * operand->group_stride +
           index / groups->length * operand->segment_stride +
           index % groups->length * operand->element_stride;
}

// For groups whose squares overflow float32, which would turn them into zeros.
static void norm_in_double(const Groups *groups, Range some) {
    const int64_t count = groups->segments * groups->length;
    for (int64_t group = some.first; group < some.end; group++) {
        double sum = 0;
        for (int64_t i = 0; groups->settings.norm.centered && i < count; i++) {
            sum += *member(groups, GROUP_X, group, i);
        }
        const double mean = sum / (double)count;
        double squares = 0;
        for (int64_t i = 0; i < count; i++) {
            double deviation = *member(groups, GROUP_X, group, i) - mean;
            squares += deviation * deviation;
        }
        const double factor = 1 / sqrt(squares / (double)count + groups->settings.norm.epsilon);
        for (int64_t i = 0; i < count; i++) {
            double normal = (*member(groups, GROUP_X, group, i) - mean) * factor;
            *member(groups, GROUP_Y, group, i) =
                (float)(normal * *member(groups, GROUP_SCALE, group, i) +
                        *member(groups, GROUP_BIAS, group, i));
        }
    }
}

ALWAYS_INLINE bool is_finite(Vec v) {
    return !mask_any(vec_is_nan(v * 0.0F));
}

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
    Vec all_squares = vec_zero();
    FOR_EACH_VECTOR(v) {
        Vec correction = centered ? bundle->shift.vectors[v] * share : vec_zero();
        Vec variance = vec_max(vec_zero(), squares.vectors[v] * share - correction * correction);
        all_squares += squares.vectors[v];
        bundle->shift.vectors[v] = correction;
        bundle->factor.vectors[v] = 1.0F / vec_sqrt(variance + groups->settings.norm.epsilon);
    }
    if (is_finite(all_squares)) {
        pass_run(PASS_NORMALIZE, bundle);
    } else {
        norm_in_double(groups, (Range){bundle->first, bundle->first + bundle->width});
    }
}

// For each row, in memory so that a row's number can be loaded into every lane.
typedef struct Moments {
    float centers[LANES];
    float shifts[LANES];
    float factors[LANES];
} Moments;

// False if the sums are not finite.
ALWAYS_INLINE bool measure_batch(const Batch *batch, const GroupSettings *settings,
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
    return is_finite(means);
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
        if (!measure_batch(&batch, &groups->settings, &moments)) {
            norm_in_double(groups, (Range){first, min_i64(first + BATCH_ROWS, groups->count)});
            continue;
        }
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
