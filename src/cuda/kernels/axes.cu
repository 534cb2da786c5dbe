// Kernels that depend on the order of elements along an axis: extremes, scans, sorts and
// compaction.
#include "cuda/kernels/teams.cuh"

struct Candidate {
    uint64_t merit;
    int64_t index; // -1 for none
};

DEVICE Candidate from_other_lane(Candidate value, int distance) {
    return {from_other_lane(value.merit, distance), from_other_lane(value.index, distance)};
}

// An integer in the order of the numbers. Zeros are equal, and NaN is greatest.
template <class T> DEVICE uint64_t order_of(Scalar scalar) {
    T value = Class<T>::of(scalar);
    if (Class<T>::is_float) {
        return order_of_f64((double)value);
    }
    return Class<T>::arithmetic == ARITHMETIC_U64 ? (uint64_t)value : order_of_i64((int64_t)value);
}

DEVICE Scalar member_scalar(const GroupArguments &arguments, int64_t start, int64_t index) {
    const Array &x = arguments.groups[GROUP_X];
    return load_scalar(x.dtype, x.data, start + offset_of(arguments.members[GROUP_X], index));
}

KERNEL(find_extremes, GroupArguments, BLOCK_THREADS) {
    DType dtype = arguments.groups[GROUP_X].dtype;
    bool least = arguments.attributes.reduce.kind == REDUCE_ARGMIN;
    bool last = arguments.attributes.reduce.last;
    auto better = [=](Candidate a, Candidate b) {
        bool wins_tie = a.merit == b.merit && (a.index > b.index) == last;
        return b.index < 0 || (a.index >= 0 && (a.merit > b.merit || wins_tie)) ? a : b;
    };
    for_each_team(arguments, [&](const Team &team) {
        Candidate best = {0, -1};
        FOR_EACH_MEMBER(i) {
            uint64_t merit =
                WITH_NUMBER(dtype, order_of, member_scalar(arguments, team.starts[GROUP_X], i));
            bool is_nan = arithmetic_of(dtype) <= ARITHMETIC_F64 && merit == UINT64_MAX;
            best = better(best, Candidate{least && !is_nan ? ~merit : merit, i});
        }
        best = team_total(team, best, better);
        if (team.first == 0) {
            member<int64_t>(arguments, team, GROUP_Y, 0) = max_i64(best.index, 0);
        }
    });
}

// Teams have one thread. Floats add up in double, as on the CPU: running sums are often phases.
template <class T> DEVICE void scan_groups(const GroupArguments &arguments) {
    typedef typename Wide<T>::Type Total;
    ScalarOp op = reduction_op(arguments.attributes.scan.kind);
    bool adds_powers = Class<T>::is_float && arguments.attributes.scan.kind == REDUCE_LOG_SUM_EXP;
    for_each_team(arguments, [&](const Team &team) {
        Total before = identity<Total>(adds_powers ? SCALAR_MAX : op);
        FOR_EACH_MEMBER(step) {
            int64_t i =
                arguments.attributes.scan.reverse ? arguments.member_count - 1 - step : step;
            Total x = member<T>(arguments, team, GROUP_X, i);
            Total after = adds_powers ? (Total)log_add_exp((double)before, (double)x)
                                      : fold<Total>(op, before, x);
            member<T>(arguments, team, GROUP_Y, i) =
                (T)(arguments.attributes.scan.exclusive ? before : after);
            before = after;
        }
    });
}

KERNEL(scan, GroupArguments, BLOCK_THREADS) {
    WITH_NUMBER(arguments.groups[GROUP_X].dtype, scan_groups, arguments);
}

// A bitonic sort of (key, index) pairs, whose count is a power of two.
DEVICE void sort_pairs(ulonglong2 *pairs, int64_t count) {
    for (int64_t run = 2; run <= count; run *= 2) {
        for (int64_t gap = run / 2; gap > 0; gap /= 2) {
            __syncthreads();
            for (int64_t i = threadIdx.x; i < count / 2; i += BLOCK_THREADS) {
                int64_t low = 2 * i - (i & (gap - 1));
                ulonglong2 a = pairs[low];
                ulonglong2 b = pairs[low + gap];
                if ((a.x > b.x || (a.x == b.x && a.y > b.y)) == ((low & run) == 0)) {
                    pairs[low] = b;
                    pairs[low + gap] = a;
                }
            }
        }
    }
    __syncthreads();
}

// Teams are whole blocks.
KERNEL(sort, GroupArguments, BLOCK_THREADS) {
    const Array &y = arguments.groups[GROUP_Y];
    ulonglong2 *pairs = (ulonglong2 *)arguments.keys + blockIdx.x * arguments.padded;
    for_each_team(arguments, [&](const Team &team) {
        for (int64_t i = team.rank; i < arguments.padded; i += team.size) {
            uint64_t key = UINT64_MAX;
            if (i < arguments.member_count) {
                key = WITH_NUMBER(y.dtype, order_of,
                                  member_scalar(arguments, team.starts[GROUP_X], i));
                key = arguments.attributes.sort.descending ? ~key : key;
            }
            pairs[i] = make_ulonglong2(key, i);
        }
        sort_pairs(pairs, arguments.padded);
        for (int64_t i = team.rank; i < arguments.kept; i += team.size) {
            int64_t index = (int64_t)pairs[i].y;
            store_scalar(y.dtype, y.data,
                         team.starts[GROUP_Y] + offset_of(arguments.members[GROUP_Y], i),
                         member_scalar(arguments, team.starts[GROUP_X], index));
            member<int64_t>(arguments, team, GROUP_SCALE, i) = index;
        }
        __syncthreads();
    });
}

// One block. Each thread counts its own stretch of the mask, and then writes its places.
KERNEL(compact, CompactArguments, BLOCK_THREADS) {
    __shared__ int64_t counts[BLOCK_THREADS];
    const Array &mask = arguments.mask;
    const Array &places = arguments.places;
    int64_t stretch = ceil_div(mask.sizes[0], BLOCK_THREADS);
    int64_t first = threadIdx.x * stretch;
    int64_t end = min_i64(first + stretch, mask.sizes[0]);
    int64_t count = 0;
    for (int64_t i = first; i < end; i++) {
        count += at<uint8_t>(mask, i * mask.strides[0]) != 0;
        at<int64_t>(places, i * places.strides[0]) = 0;
    }
    counts[threadIdx.x] = count;
    __syncthreads();
    int64_t next = 0;
    for (unsigned other = 0; other < threadIdx.x; other++) {
        next += counts[other];
    }
    for (int64_t i = first; i < end; i++) {
        if (at<uint8_t>(mask, i * mask.strides[0]) != 0) {
            at<int64_t>(places, next++ * places.strides[0]) = i;
        }
    }
    if (threadIdx.x == BLOCK_THREADS - 1) {
        *arguments.count = next;
    }
}
