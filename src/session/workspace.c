// Lends workspaces to runs, and keeps the runners in each.
#include "base/memory.h"
#include "session/session.h"

static void runner_release(const Runner *runner) {
    const Plan *plan = runner->variant->plan;
    frame_release(runner->frame);
    for (int i = 0; runner->staged && i < plan->graph->inputs.count + plan->graph->outputs.count;
         i++) {
        block_release(&runner->staged[i], plan->device);
    }
}

void workspace_release(Workspace *workspace) {
    for (Runner *runner = workspace->runners; runner; runner = runner->next) {
        runner_release(runner);
    }
    if (workspace->queue) {
        workspace->queue->functions->close(workspace->queue);
    }
    block_release(&workspace->choosing, NULL);
    arena_release(&workspace->arena);
    memory_free(workspace);
}

// The list of fed inputs follows the workspace in the same block.
Workspace *workspace_borrow(tallow_session *session, Error *error) {
    lock_acquire(&session->lending);
    Workspace *workspace = session->idle;
    session->idle = workspace ? workspace->next_idle : NULL;
    lock_release(&session->lending);
    if (workspace) {
        return workspace;
    }
    size_t size = sizeof *workspace + (size_t)session->model.graph.inputs.count * sizeof(Fed);
    workspace = memory_obtain(size, error);
    if (workspace) {
        *workspace = (Workspace){.fed = (Fed *)(workspace + 1)};
    }
    return workspace;
}

void workspace_return(tallow_session *session, Workspace *workspace) {
    lock_acquire(&session->lending);
    workspace->next_idle = session->idle;
    atomic_signal_fence(memory_order_release); // a fork may come between the two stores
    session->idle = workspace;
    lock_release(&session->lending);
}

bool session_release_idle(tallow_session *session) {
    lock_acquire(&session->lending);
    Workspace *idle = session->idle;
    session->idle = NULL;
    lock_release(&session->lending);
    for (Workspace *workspace = idle; workspace;) {
        Workspace *next = workspace->next_idle;
        workspace_release(workspace);
        workspace = next;
    }
    return idle != NULL;
}

typedef struct Addition {
    Workspace *workspace;
    const Variant *variant;
    Arena *arena;
} Addition;

static bool add_runner(void *context, Error *error) {
    (void)error;
    const Addition *addition = context;
    const Variant *variant = addition->variant;
    Workspace *workspace = addition->workspace;
    Arena *arena = addition->arena;
    Runner *runner = NEW(arena, Runner);
    *runner = (Runner){.next = workspace->runners,
                       .variant = variant,
                       .frame = frame_create(arena, variant->plan),
                       .inputs = NEW_ARRAY(arena, Array, variant->plan->graph->inputs.count),
                       .values = NEW_ARRAY(arena, int64_t, variant->sym_count)};
    if (variant->plan->device->queues) {
        const Graph *graph = variant->plan->graph;
        runner->host_inputs = NEW_ARRAY(arena, Array, graph->inputs.count);
        runner->outputs = NEW_ARRAY(arena, Array, graph->outputs.count);
        runner->staged = NEW_ARRAY(arena, Block, graph->inputs.count + graph->outputs.count);
        runner->transfers = NEW_ARRAY(arena, Transfer, graph->inputs.count + graph->outputs.count);
    }
    workspace->runners = runner;
    return true;
}

bool workspace_choose_runner(Workspace *workspace, const Variant *variant, Arena *arena,
                             Error *error) {
    Runner **link = &workspace->runners;
    while (*link && (*link)->variant != variant) {
        link = &(*link)->next;
    }
    Runner *runner = *link;
    if (!runner) {
        return arena_guard(add_runner, &(Addition){workspace, variant, arena}, error);
    }
    *link = runner->next;
    runner->next = workspace->runners;
    workspace->runners = runner;
    return true;
}

void workspace_drop_runner(Workspace *workspace, const Variant *variant) {
    Runner *runner = workspace->runners;
    if (runner && runner->variant == variant) {
        workspace->runners = runner->next;
        runner_release(runner);
    }
}
