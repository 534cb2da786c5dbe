// Softmax, norm and attention.
#include "ir/scalar_math.h"
#include "ref/number.h"
#include "ref/primitives.h"

static void softmax(double *values, int64_t count, bool logarithm) {
    double greatest = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        greatest = scalar_f64(SCALAR_MAX, greatest, values[i]);
    }
    // The sum less the 1 that a maximum gives, which would swallow a small rest.
    double rest = 0;
    bool is_skipped = false;
    for (int64_t i = 0; i < count; i++) {
        values[i] -= greatest;
        bool skips = values[i] == 0 && !is_skipped;
        rest += skips ? 0 : exp(values[i]);
        is_skipped |= skips;
    }
    for (int64_t i = 0; i < count; i++) {
        values[i] = logarithm ? values[i] - log1p(rest) : exp(values[i]) / (1 + rest);
    }
}

size_t ref_softmax_scratch(const Call *call) {
    return (size_t)call->inputs[0].sizes[call->node->attributes.softmax.axis] * sizeof(double);
}

bool ref_softmax(const RefJob *job) {
    const Array *x = &job->call->inputs[0];
    const Array *y = &job->call->outputs[0];
    int axis = job->call->node->attributes.softmax.axis;
    double *values = job->scratch;
    for (int64_t line = 0, lines = line_count(y, axis); line < lines; line++) {
        Line from = line_along(x, axis, line);
        Line to = line_along(y, axis, line);
        for (int64_t i = 0; i < x->sizes[axis]; i++) {
            values[i] = real_read(x, line_offset(from, i));
        }
        softmax(values, x->sizes[axis], job->call->node->attributes.softmax.logarithm);
        for (int64_t i = 0; i < x->sizes[axis]; i++) {
            real_write(y, line_offset(to, i), values[i]);
        }
    }
    return true;
}

// An operand of a norm, as groups of the elements that are normalized together.
typedef struct Groups {
    Array starts;
    Array members;
} Groups;

static Groups make_groups(const Call *call, const Array *operand) {
    AxisSet axes = call->node->attributes.norm.axes;
    Array whole = array_broadcast(operand, &call->outputs[0]);
    return (Groups){array_select_axes(&whole, ~axes), array_select_axes(&whole, axes)};
}

static int64_t member_offset(const Groups *groups, int64_t group, int64_t member) {
    return array_offset(&groups->starts, 0, groups->starts.rank, group) +
           array_offset(&groups->members, 0, groups->members.rank, member);
}

static double read_member(const Groups *groups, int64_t group, int64_t member) {
    return real_read(&groups->members, member_offset(groups, group, member));
}

bool ref_norm(const RefJob *job) {
    const Call *call = job->call;
    Groups x = make_groups(call, &call->inputs[0]);
    Groups scale = make_groups(call, &call->inputs[NORM_SCALE]);
    Groups bias = make_groups(call, &call->inputs[NORM_BIAS]);
    Groups y = make_groups(call, &call->outputs[0]);
    int64_t count = array_count(&x.members);
    for (int64_t group = 0, groups = array_count(&x.starts); group < groups; group++) {
        double sum = 0;
        for (int64_t i = 0; i < count; i++) {
            sum += read_member(&x, group, i);
        }
        double mean = call->node->attributes.norm.centered ? sum / (double)count : 0;
        double squares = 0;
        for (int64_t i = 0; i < count; i++) {
            double deviation = read_member(&x, group, i) - mean;
            squares += deviation * deviation;
        }
        double spread = sqrt(squares / (double)count + call->node->attributes.norm.epsilon);
        for (int64_t i = 0; i < count; i++) {
            double value = (read_member(&x, group, i) - mean) / spread;
            value *= is_present(&scale.members) ? read_member(&scale, group, i) : 1;
            value += is_present(&bias.members) ? read_member(&bias, group, i) : 0;
            real_write(&y.members, member_offset(&y, group, i), value);
        }
    }
    return true;
}

size_t ref_attention_scratch(const Call *call) {
    const Array *k = &call->inputs[ATTENTION_KEY];
    return (size_t)k->sizes[k->rank - 2] * sizeof(double);
}

// The weight of each key for one query, numbered row-major over all of q's axes but the last.
static void weigh_keys(const Call *call, int64_t query, double *weights) {
    const Array *q = &call->inputs[ATTENTION_QUERY];
    Array k = array_broadcast_matrices(&call->inputs[ATTENTION_KEY], q);
    int last = q->rank - 1;
    int64_t key_count = k.sizes[last - 1];
    Array scores = *q;
    scores.sizes[last] = key_count;
    Array mask = array_broadcast(&call->inputs[ATTENTION_MASK], &scores);
    int64_t first_key = query / q->sizes[last - 1] * key_count;
    for (int64_t i = 0; i < key_count && !turn_is_abandoned(i); i++) {
        Line key = line_along(&k, last, first_key + i);
        weights[i] = line_dot((Scalar){0}, line_along(q, last, query), key, q->sizes[last]).f64;
        weights[i] *= call->node->attributes.attention.scale;
        if (is_present(&mask)) {
            double bias = real_read(&mask, line_offset(line_along(&mask, last, query), i));
            bool replaced = call->node->attributes.attention.mask_replaces && bias != 0;
            weights[i] = replaced ? bias : weights[i] + bias;
        }
    }
    softmax(weights, key_count, false);
    for (int64_t i = 0; call->node->attributes.attention.zeroes_nan && i < key_count; i++) {
        weights[i] = isnan(weights[i]) ? 0 : weights[i];
    }
}

bool ref_attention(const RefJob *job) {
    const Array *y = &job->call->outputs[0];
    Array v = array_broadcast_matrices(&job->call->inputs[ATTENTION_VALUE], y);
    int last = y->rank - 1;
    Array weights = array_dense(TALLOW_FLOAT64, 1, &v.sizes[last - 1], job->scratch);
    for (int64_t query = 0, queries = line_count(y, last); query < queries && !work_is_abandoned();
         query++) {
        weigh_keys(job->call, query, weights.data);
        int64_t v_start = array_offset(&v, 0, last - 1, query / y->sizes[last - 1]);
        Line results = line_along(y, last, query);
        for (int64_t i = 0; i < y->sizes[last] && !turn_is_abandoned(i); i++) {
            Line column = {&v, v_start + i * v.strides[last], v.strides[last - 1]};
            Scalar sum = line_dot((Scalar){0}, (Line){&weights, 0, 1}, column, weights.sizes[0]);
            real_write(y, line_offset(results, i), sum.f64);
        }
    }
    return true;
}
