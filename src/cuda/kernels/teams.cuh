// Work along axes, where a team of threads within one block shares each group of elements.
#pragma once

#include "cuda/kernels/quads.cuh"

struct Team {
    int size;
    int rank;    // of this thread
    int spacing; // between its threads' numbers
    int64_t group;
    int64_t first; // this thread's first member; past the end if the team has no group
    int64_t starts[GROUP_OPERANDS];
};

DEVICE int over_power_of_two(int number, int power) {
    return number >> __popc(power - 1);
}

// Calls body(team) for each group. All threads of a block make the same calls, for its barriers.
template <class Body> DEVICE void for_each_team(const GroupArguments &arguments, Body body) {
    int teams = over_power_of_two(BLOCK_THREADS, arguments.team);
    bool close = arguments.team_is_close;
    int inner = threadIdx.x & ((close ? arguments.team : teams) - 1);
    int outer = over_power_of_two(threadIdx.x, close ? arguments.team : teams);
    Team team = {arguments.team, close ? inner : outer, close ? 1 : teams};
    int number = close ? outer : inner;
    for (int64_t first = blockIdx.x * (int64_t)teams; first < arguments.group_count;
         first += gridDim.x * (int64_t)teams) {
        team.group = first + number;
        bool has_group = team.group < arguments.group_count;
        team.first = has_group ? team.rank : arguments.member_count + 1;
#pragma unroll
        for (int i = 0; i < GROUP_OPERANDS; i++) {
            team.starts[i] = has_group ? offset_of(arguments.groups[i], team.group) : 0;
        }
        body(team);
    }
}

#define FOR_EACH_MEMBER(i) \
    _Pragma("unroll 1") for (int64_t i = team.first; i < arguments.member_count; i += team.size)

template <class T>
DEVICE T &member(const GroupArguments &arguments, const Team &team, int operand, int64_t index) {
    return at<T>(arguments.groups[operand],
                 team.starts[operand] + offset_of(arguments.members[operand], index));
}

template <class T> DEVICE T from_other_lane(T value, int distance) {
    return __shfl_xor_sync(WHOLE_WARP, value, distance);
}

// Combines one value from each of the team's threads, and gives all of them the result: first
// within each warp, then between warps. `combine` must not mind the order of its operands.
template <class T, class Combine> DEVICE T team_total(const Team &team, T value, Combine combine) {
    __shared__ T values[BLOCK_THREADS];
    int span = team.size * team.spacing;
#pragma unroll
    for (int distance = 1; distance < WARP; distance *= 2) {
        T combined = combine(value, from_other_lane(value, distance));
        value = distance >= team.spacing && distance < span ? combined : value;
    }
    int step = max(team.spacing, WARP);
    if (span <= step) {
        return value;
    }
    values[threadIdx.x] = value;
    __syncthreads();
    int first = threadIdx.x & ~(span - step);
    value = values[first];
#pragma unroll 1
    for (int other = step; other < span; other += step) {
        value = combine(value, values[first + other]);
    }
    __syncthreads();
    return value;
}
