// RNN, GRU and LSTM. One block takes one sequence in one direction through all its steps. Its
// vectors, and as many rows of the weights as fit, stay in shared memory.
#include "cuda/kernels/program.cuh"

#define FOR_EACH_UNIT(i, count) \
    _Pragma("unroll 1") for (int64_t i = threadIdx.x; i < (count); i += RECURRENT_THREADS)

template <class T> struct Sequence {
    const RecurrentArguments &arguments;
    int64_t row;
    int64_t direction;
    int64_t hidden;
    T *gates; // before their activations
    T *h;
    T *c;
    T *spare;
    T *kept_weights;

    // An element of an array of three axes, or of two if the middle position is 0.
    __device__ T &state(const Array &array, int64_t middle, int64_t i) const {
        return at<T>(array, direction * array.strides[0] + middle * array.strides[1] +
                                i * array.strides[array.rank - 1]);
    }

    __device__ T &step_element(const Array &array, int64_t time, int64_t i) const {
        return at<T>(array, time * array.strides[0] + row * array.strides[1] +
                                direction * array.strides[2] + i * array.strides[3]);
    }

    __device__ T parameter(RecurrentInput input, int64_t i) const {
        return arguments.inputs[input].data ? state(arguments.inputs[input], 0, i) : 0;
    }

    __device__ int64_t columns() const {
        return arguments.inputs[RECURRENT_X].sizes[3];
    }

    // Four sums, so that they do not wait for each other. The rows are read AT_ONCE at a time.
    template <int AT_ONCE>
    DEVICE T dot(const T *vector, const T *weights, int64_t stride, int count) {
        struct alignas(QUAD * sizeof(T)) Four {
            T elements[QUAD];
        };
        T sums[QUAD] = {};
        int k = 0;
#pragma unroll AT_ONCE / QUAD
        for (; k + QUAD <= count; k += QUAD) {
            Four four = *(const Four *)&vector[k];
#pragma unroll
            for (int i = 0; i < QUAD; i++, weights += stride) {
                sums[i] += four.elements[i] * *weights;
            }
        }
#pragma unroll 1
        for (; k < count; k++, weights += stride) {
            sums[0] += vector[k] * *weights;
        }
        return sums[0] + sums[1] + (sums[2] + sums[3]);
    }

    __device__ T times_weights(const T *vector, int64_t column) const {
        enum { AT_ONCE = 64 / sizeof(T) };
        const Array &weights = arguments.inputs[RECURRENT_WEIGHTS];
        int kept = arguments.kept_rows;
        return dot<AT_ONCE>(vector, kept_weights + column, columns(), kept) +
               dot<AT_ONCE>(vector + kept, &state(weights, kept, column), weights.strides[1],
                            (int)hidden - kept);
    }

    static __device__ __noinline__ T interpreted(const CellProgram &program, T v) {
        Scalar argument = {0};
        Class<T>::of(argument) = v;
        Scalar result =
            interpret(program.code, (int)program.length, [=](int, DType) { return argument; });
        return Class<T>::of(result);
    }

    __device__ T activate(int activation, T v) const {
        T bound = arguments.settings.clip > 0 ? arguments.settings.clip : INFINITY;
        v = fold(SCALAR_MIN, fold(SCALAR_MAX, v, -bound), bound);
        int number = (int)direction * MAX_CELL_ACTIVATIONS + activation;
        switch (arguments.single_ops[number]) {
        case SCALAR_SIGMOID:
            return Class<T>::apply(SCALAR_SIGMOID, v, v);
        case SCALAR_TANH:
            return Class<T>::apply(SCALAR_TANH, v, v);
        default:
            return interpreted(arguments.programs[number], v);
        }
    }

    __device__ T gate(int number, int64_t i) const {
        return gates[number * hidden + i];
    }

    __device__ T peeping_gate(int number, int64_t i) const {
        bool peeps = arguments.inputs[RECURRENT_PEEPHOLES].data;
        T peep = peeps ? parameter(RECURRENT_PEEPHOLES, number * hidden + i) * c[i] : 0;
        return activate(CELL_F, gate(number, i) + peep);
    }

    __device__ void step_lstm() const {
        FOR_EACH_UNIT(i, hidden) {
            T input = peeping_gate(LSTM_INPUT, i);
            T forget = arguments.settings.coupled_forget ? 1 - input : peeping_gate(LSTM_FORGET, i);
            c[i] = forget * c[i] + input * activate(CELL_G, gate(LSTM_CANDIDATE, i));
            h[i] = peeping_gate(LSTM_OUTPUT, i) * activate(CELL_H, c[i]);
        }
    }

    __device__ void step_gru(int64_t time) const {
        bool late = arguments.settings.late_reset;
        FOR_EACH_UNIT(i, hidden) {
            T reset = activate(CELL_F, gate(GRU_RESET, i));
            gates[GRU_RESET * hidden + i] = reset;
            spare[i] = late ? h[i] : reset * h[i];
        }
        __syncthreads();
        FOR_EACH_UNIT(i, hidden) {
            int64_t column = GRU_CANDIDATE * hidden + i;
            T term = times_weights(spare, column);
            term = late ? gate(GRU_RESET, i) * (term + parameter(RECURRENT_BIAS, i)) : term;
            T candidate =
                activate(CELL_G, step_element(arguments.inputs[RECURRENT_X], time, column) + term);
            T update = activate(CELL_F, gate(GRU_UPDATE, i));
            h[i] = (1 - update) * candidate + update * h[i];
        }
    }

    __device__ void step(int64_t time) const {
        const Array &x = arguments.inputs[RECURRENT_X];
        Cell cell = arguments.settings.cell;
        __syncthreads();
        FOR_EACH_UNIT(column, cell == CELL_GRU ? GRU_CANDIDATE * hidden : columns()) {
            gates[column] = step_element(x, time, column) + times_weights(h, column);
        }
        __syncthreads();
        if (cell == CELL_LSTM) {
            step_lstm();
        } else if (cell == CELL_GRU) {
            step_gru(time);
        }
        FOR_EACH_UNIT(i, hidden) {
            h[i] = cell == CELL_RNN ? activate(CELL_F, gates[i]) : h[i];
            step_element(arguments.outputs[0], time, i) = h[i];
        }
    }

    __device__ int64_t length(int64_t steps) const {
        const Array &lengths = arguments.inputs[RECURRENT_LENGTHS];
        int64_t given = lengths.data ? at<int32_t>(lengths, row * lengths.strides[0]) : steps;
        if (given < 0 || given > steps) {
            report_fault(arguments.site, given, 0, steps);
            return 0;
        }
        return given;
    }

    __device__ void run() const {
        bool has_c = arguments.settings.cell == CELL_LSTM;
        int64_t steps = arguments.inputs[RECURRENT_X].sizes[0];
        int64_t count = length(steps);
        FOR_EACH_UNIT(i, hidden) {
            h[i] = state(arguments.inputs[RECURRENT_H], row, i);
            c[i] = has_c ? state(arguments.inputs[RECURRENT_C], row, i) : 0;
        }
        FOR_EACH_UNIT(column, columns()) {
#pragma unroll 8
            for (int k = 0; k < arguments.kept_rows; k++) {
                kept_weights[k * columns() + column] =
                    state(arguments.inputs[RECURRENT_WEIGHTS], k, column);
            }
        }
        for (int64_t turn = 0; turn < count; turn++) {
            step(arguments.settings.backward[direction] ? count - 1 - turn : turn);
        }
        FOR_EACH_UNIT(i, hidden) {
            for (int64_t time = count; time < steps; time++) {
                step_element(arguments.outputs[0], time, i) = 0;
            }
            state(arguments.outputs[1], row, i) = h[i];
            if (has_c) {
                state(arguments.outputs[2], row, i) = c[i];
            }
        }
    }
};

template <class T> DEVICE void run_sequence(const RecurrentArguments &arguments) {
    const int64_t *sizes = arguments.outputs[1].sizes;
    int64_t hidden = sizes[2];
    extern __shared__ float4 shared[];
    int64_t length = round_up(hidden, QUAD);
    T *vectors = arguments.vectors
                     ? (T *)arguments.vectors + blockIdx.x * length * RECURRENT_VECTORS
                     : (T *)shared;
    T *h = vectors + LSTM_GATES * length;
    Sequence<T> sequence = {arguments,
                            blockIdx.x % sizes[1],
                            blockIdx.x / sizes[1],
                            hidden,
                            vectors,
                            h,
                            h + length,
                            h + 2 * length,
                            (T *)shared + length * RECURRENT_VECTORS};
    sequence.run();
}

KERNEL(recurrent, RecurrentArguments, RECURRENT_THREADS) {
    WITH_FLOAT(arguments.outputs[0].dtype, run_sequence, arguments);
}
