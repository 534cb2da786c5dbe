// Reductions, softmax and norms. Each is written once, as folds over a group and a last map, for a
// group that is read from memory each time or that is held in registers.
#include "cuda/kernels/teams.cuh"

// Sums squares without overflow, in place of SCALAR_ADD. Those of large numbers are scaled down,
// and marked by a minus sign. Either kind, and its mean, stays in range for 2^39 terms.
struct SquareSum {
    static constexpr float LARGE = 0x1p44F;
    static constexpr float SCALE = 0x1p-84F;

    template <class T> static __device__ __forceinline__ T term(T x) {
        return fabs(x) < LARGE ? x * x : -(x * SCALE) * (x * SCALE);
    }
};

template <class T> DEVICE T fold(SquareSum, T a, T b) {
    auto scaled = [](T sum) { return sum < 0 ? sum : -sum * SquareSum::SCALE * SquareSum::SCALE; };
    return a < 0 || b < 0 ? scaled(a) + scaled(b) : a + b;
}

template <class T> DEVICE T identity(SquareSum) {
    return 0;
}

// A group of any type, size and layout.
//
// A large one is spread over the grid's layers. Blocks cannot wait for each other, so the kernel is
// then launched once for each fold, whose totals by layer it leaves in memory, and once more.
template <class T> struct StreamedGroup {
    typedef T Number;
    enum { STRETCH = 8 };

    const GroupArguments &arguments;
    const Team &team;
    int folds_made;

    __device__ __forceinline__ bool has_work() const {
        return arguments.spread == 1 || folds_made == arguments.pass;
    }

    // Calls use(first, step, x) for stretches of this thread's members, each read all at once.
    template <class Use> __device__ __forceinline__ void for_each_stretch(Use use) const {
        int64_t step = team.size * arguments.spread;
#pragma unroll 1
        for (int64_t first = team.first + team.size * blockIdx.y; first < arguments.member_count;
             first += STRETCH * step) {
            const T *places[STRETCH];
#pragma unroll
            for (int i = 0; i < STRETCH; i++) {
                int64_t index = min_i64(first + i * step, arguments.member_count - 1);
                places[i] = &member<T>(arguments, team, GROUP_X, index);
            }
            T x[STRETCH];
#pragma unroll
            for (int i = 0; i < STRETCH; i++) {
                x[i] = *places[i];
            }
            use(first, step, x);
        }
    }

    // Stretches are folded first, so that a long sum keeps its accuracy with little of the wider
    // arithmetic.
    template <class Op, class Term> __device__ __forceinline__ T total(Op op, Term term) {
        typedef typename Wide<T>::Type Total;
        Total total = identity<Total>(op);
        bool has_group = team.group < arguments.group_count;
        T *layers = (T *)arguments.totals +
                    (folds_made * arguments.group_count + team.group) * arguments.spread;
        if (has_work()) {
            for_each_stretch([&](int64_t first, int64_t step, const T *x) {
                T part = term(x[0]);
#pragma unroll
                for (int i = 1; i < STRETCH; i++) {
                    bool present = first + i * step < arguments.member_count;
                    part = present ? fold<T>(op, part, term(x[i])) : part;
                }
                total = fold<Total>(op, total, part);
            });
        } else if (has_group && folds_made < arguments.pass) {
#pragma unroll 4
            for (int layer = team.rank; layer < arguments.spread; layer += team.size) {
                total = fold<Total>(op, total, layers[layer]);
            }
        }
        T result = team_total(team, (T)total, [=](T a, T b) { return fold(op, a, b); });
        if (arguments.spread > 1 && has_work() && team.first == 0) {
            layers[blockIdx.y] = result;
        }
        folds_made++;
        return result;
    }

    // Writes result(x) * scale + bias for each member.
    template <class Result> __device__ __forceinline__ void write(Result result) const {
        if (!has_work()) {
            return;
        }
        auto optional = [&](int operand, int64_t i, T absent) {
            return arguments.groups[operand].data ? member<T>(arguments, team, operand, i) : absent;
        };
        for_each_stretch([&](int64_t first, int64_t step, const T *x) {
#pragma unroll
            for (int i = 0; i < STRETCH; i++) {
                int64_t index = first + i * step;
                if (index < arguments.member_count) {
                    member<T>(arguments, team, GROUP_Y, index) =
                        result(x[i]) * optional(GROUP_SCALE, index, 1) +
                        optional(GROUP_BIAS, index, -0.0);
                }
            }
        });
    }
};

// The common case: a row of float32 quads that is short enough to be read once.
struct HeldGroup {
    typedef float Number;

    const GroupArguments &arguments;
    const Team &team;
    float4 x[HELD_QUADS];
    float4 scale[HELD_QUADS];
    float4 bias[HELD_QUADS];

    __device__ __forceinline__ bool has(int i) const {
        return (team.first + i * team.size) * QUAD < arguments.member_count;
    }

    __device__ __forceinline__ float4 &quad(int operand, int i) const {
        return ((float4 *)&at<float>(arguments.groups[operand],
                                     team.starts[operand]))[team.rank + i * team.size];
    }

    __device__ __forceinline__ HeldGroup(const GroupArguments &given, const Team &own)
        : arguments(given), team(own) {
#pragma unroll
        for (int i = 0; i < HELD_QUADS; i++) {
            auto load = [&](int operand, float absent) {
                return has(i) && arguments.groups[operand].data ? quad(operand, i)
                                                                : four_of(absent);
            };
            x[i] = load(GROUP_X, 0);
            scale[i] = load(GROUP_SCALE, 1);
            bias[i] = load(GROUP_BIAS, -0.0F);
        }
    }

    template <class Op, class Term> __device__ __forceinline__ float total(Op op, Term term) const {
        float total = identity<float>(op);
#pragma unroll
        for (int i = 0; i < HELD_QUADS; i++) {
            if (has(i)) {
                float part = fold(op, fold(op, term(x[i].x), term(x[i].y)),
                                  fold(op, term(x[i].z), term(x[i].w)));
                total = fold(op, total, part);
            }
        }
        return team_total(team, total, [=](float a, float b) { return fold(op, a, b); });
    }

    template <class Result> __device__ __forceinline__ void write(Result result) const {
#pragma unroll
        for (int i = 0; i < HELD_QUADS; i++) {
            if (has(i)) {
                float4 y = {result(x[i].x), result(x[i].y), result(x[i].z), result(x[i].w)};
                quad(GROUP_Y, i) = y * scale[i] + bias[i];
            }
        }
    }
};

template <class T> DEVICE void reduce_groups(const GroupArguments &arguments) {
    Reduction kind = arguments.attributes.reduce.kind;
    for_each_team(arguments, [&](const Team &team) {
        StreamedGroup<T> group = {arguments, team};
        T total = group.total(reduction_op(kind), [](T x) { return x; });
        if (group.has_work() && team.first == 0 && blockIdx.y == 0) {
            T count = (T)max_i64(arguments.member_count, 1);
            member<T>(arguments, team, GROUP_Y, 0) =
                kind == REDUCE_MEAN ? Class<T>::apply(SCALAR_DIV, total, count) : total;
        }
    });
}

KERNEL(reduce, GroupArguments, BLOCK_THREADS) {
    WITH_NUMBER(arguments.groups[GROUP_X].dtype, reduce_groups, arguments);
}

// The launchers count the folds of these two.

template <class Group> DEVICE void softmax_groups(const GroupArguments &arguments) {
    typedef typename Group::Number T;
    for_each_team(arguments, [&](const Team &team) {
        Group group = {arguments, team};
        T greatest = group.total(SCALAR_MAX, [](T x) { return x; });
        // A logarithm sums apart the ones that the maxima give, to keep the digits of the rest.
        bool logarithm = arguments.attributes.softmax.logarithm;
        auto is_apart = [&](T x) { return logarithm && x - greatest == 0; };
        T sum = group.total(SCALAR_ADD, [&](T x) { return is_apart(x) ? 0 : exp(x - greatest); });
        if (logarithm) {
            T ones = group.total(SCALAR_ADD, [&](T x) { return (T)is_apart(x); });
            sum = log1p(sum + (ones - 1));
        }
        group.write([&](T x) { return logarithm ? x - greatest - sum : exp(x - greatest) / sum; });
    });
}

// The mean is found in two steps, so that one far above the spread loses nothing. The first is
// scaled down, so that it cannot overflow.
template <class Group> DEVICE void normalize_groups(const GroupArguments &arguments) {
    typedef typename Group::Number T;
    constexpr T HEADROOM = 0x1p39;
    T count = (T)arguments.member_count;
    for_each_team(arguments, [&](const Team &team) {
        Group group = {arguments, team};
        T mean = 0;
        T correction = 0;
        auto centered = [&](T x) { return x - mean - correction; };
        if (arguments.attributes.norm.centered) {
            mean =
                group.total(SCALAR_ADD, [](T x) { return x * (1 / HEADROOM); }) / count * HEADROOM;
            correction = group.total(SCALAR_ADD, centered) / count;
        }
        T squares = group.total(SquareSum(), [&](T x) { return SquareSum::term(centered(x)); });
        T scale = squares < 0 ? SquareSum::SCALE : 1;
        T epsilon = (T)arguments.attributes.norm.epsilon * scale * scale;
        T factor = scale / sqrt(fabs(squares) / count + epsilon);
        group.write([&](T x) { return centered(x) * factor; });
    });
}

#define DEFINE_GROUP_KERNELS(name)                               \
    KERNEL(name##_any, GroupArguments, BLOCK_THREADS) {          \
        if (arguments.groups[GROUP_X].dtype == TALLOW_FLOAT64) { \
            name##_groups<StreamedGroup<double>>(arguments);     \
        } else {                                                 \
            name##_groups<StreamedGroup<float>>(arguments);      \
        }                                                        \
    }                                                            \
    KERNEL(name##_f32, GroupArguments, BLOCK_THREADS) {          \
        name##_groups<HeldGroup>(arguments);                     \
    }
DEFINE_GROUP_KERNELS(softmax)
DEFINE_GROUP_KERNELS(normalize)
