#include "cpu/depthwise.h"

enum { SHORTEST_PIECE = 64 }; // pixels

Partition partition_depthwise(const CpuDevice *cpu, const Geometry *window, DepthwiseWork work) {
    Partition partition = {.rows = window->batch * window->output[AXIS_Y], .strips = work.strips};
    double cycles = (double)(partition.rows * window->output[AXIS_X] * work.strips) * work.cycles;
    partition.threads = cpu_threads_for(cpu, cycles);
    int64_t tasks = partition.threads > 1 ? work.tasks_per_thread * partition.threads : 1;
    tasks = max_i64(tasks, cpu_fewest_tasks(cycles));
    partition.row_blocks = min_i64(partition.rows, tasks);
    partition.panels =
        min_i64(ceil_div(work.strips, work.strips_at_once), ceil_div(tasks, partition.row_blocks));
    partition.line_pieces = min_i64(max_i64(window->output[AXIS_X] / SHORTEST_PIECE, 1),
                                    ceil_div(tasks, partition.row_blocks * partition.panels));
    return partition;
}

DepthwiseTask depthwise_task(const Partition *partition, const Geometry *window,
                             int64_t strips_at_once, int64_t index) {
    int64_t width = window->output[AXIS_X];
    Range pixels = range_piece(width, partition->line_pieces, index % partition->line_pieces);
    index /= partition->line_pieces;
    DepthwiseTask task = {
        .lines = range_piece(partition->rows, partition->row_blocks, index % partition->row_blocks),
        .strips = range_piece_in_units(partition->strips, strips_at_once, partition->panels,
                                       index / partition->row_blocks),
        .window = *window};
    int64_t start = pixels.first * window->stride[AXIS_X] - window->padding[AXIS_X];
    int64_t skipped = min_i64(max_i64(start, 0), window->input[AXIS_X]);
    task.window.output[AXIS_X] = pixels.end - pixels.first;
    task.window.padding[AXIS_X] = max_i64(-start, 0);
    task.window.input[AXIS_X] -= skipped;
    task.input_offset = skipped * window->input_strides[AXIS_X];
    // Where lines are cut, a task has only one.
    task.first_row = task.lines.first * (width - task.window.output[AXIS_X]) + pixels.first;
    return task;
}
