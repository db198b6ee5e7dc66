// The simulated driver's graphs.

#include "driver.h"

struct CUgraph_st {
    std::vector<Command> commands;
    std::vector<std::pair<size_t, size_t>> edges;
};

struct CUgraphExec_st {
    std::vector<Command> commands;
};

namespace {

// A node's handle is its place in the graph, from 1.
size_t place(CUgraphNode node) { return reinterpret_cast<size_t>(node) - 1; }

CUresult add_node(CUgraphNode *node, CUgraph graph, size_t dependencies, const Command &command) {
    REQUIRE(dependencies == 0, CUDA_ERROR_NOT_SUPPORTED);
    graph->commands.push_back(command);
    *node = reinterpret_cast<CUgraphNode>(graph->commands.size());
    return CUDA_SUCCESS;
}

// Null unless the range is allocated, and on the side that `kind` names.
const char *find(CUmemorytype kind, const void *host, CUdeviceptr device, size_t length) {
    const bool on_host = kind == CU_MEMORYTYPE_HOST;
    const char *start = on_host ? static_cast<const char *>(host) : pointer(device);
    return is_allocated(start, length, on_host) ? start : nullptr;
}

} // namespace

extern "C" {

CUresult cuGraphCreate(CUgraph *graph, unsigned) { return *graph = new CUgraph_st, CUDA_SUCCESS; }

CUresult cuGraphDestroy(CUgraph graph) { return delete graph, CUDA_SUCCESS; }

CUresult cuGraphExecDestroy(CUgraphExec graph) { return delete graph, CUDA_SUCCESS; }

CUresult cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *,
                                 size_t count, const CUDA_KERNEL_NODE_PARAMS *kernel) {
    ENTER();
    Command command;
    const CUresult status = describe(*kernel, command);
    return status ? status : add_node(node, graph, count, command);
}

CUresult cuGraphAddMemcpyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *, size_t count,
                              const CUDA_MEMCPY3D *copy, CUcontext owner) {
    ENTER();
    const size_t length = copy->WidthInBytes;
    REQUIRE(owner == context && copy->Height == 1 && copy->Depth == 1, CUDA_ERROR_INVALID_VALUE);
    for (const size_t pitch : {copy->srcPitch, copy->dstPitch}) {
        REQUIRE(pitch >= length && pitch <= INT32_MAX, CUDA_ERROR_INVALID_VALUE);
    }
    const char *source = find(copy->srcMemoryType, copy->srcHost, copy->srcDevice, length);
    const char *target = find(copy->dstMemoryType, copy->dstHost, copy->dstDevice, length);
    REQUIRE(source && target && !copy->reserved0 && !copy->reserved1, CUDA_ERROR_INVALID_VALUE);
    return add_node(node, graph, count, {nullptr, {}, const_cast<char *>(target), source, length});
}

CUresult cuGraphAddMemsetNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *, size_t count,
                              const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext owner) {
    ENTER();
    REQUIRE(owner == context && fill->elementSize == 1 && fill->height == 1,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(is_allocated(pointer(fill->dst), fill->width, false), CUDA_ERROR_INVALID_VALUE);
    return add_node(node, graph, count,
                    {nullptr, {}, pointer(fill->dst), nullptr, fill->width, int(fill->value)});
}

CUresult cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                   const CUgraphEdgeData *data, size_t count) {
    ENTER();
    const std::pair<size_t, size_t> edge = {place(*from), place(*to)};
    REQUIRE(count == 1 && edge.first < edge.second, CUDA_ERROR_NOT_SUPPORTED);
    for (const auto &existing : graph->edges) {
        REQUIRE(existing != edge, CUDA_ERROR_INVALID_VALUE);
    }
    if (data) {
        CUgraphEdgeData early = {};
        early.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
        early.type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
        Command &first = graph->commands[edge.first], &second = graph->commands[edge.second];
        REQUIRE(memcmp(data, &early, sizeof early) == 0, CUDA_ERROR_INVALID_VALUE);
        REQUIRE(first.function && second.function && context->major >= 9, CUDA_ERROR_INVALID_VALUE);
        second.launch.early = true;
    }
    graph->edges.push_back(edge);
    return CUDA_SUCCESS;
}

CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                size_t count) {
    return cuGraphAddDependencies_v2(graph, from, to, nullptr, count);
}

// Always takes the last command that may run, so that a missing edge gives a wrong answer.
CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long) {
    *executable = new CUgraphExec_st;
    std::vector<int> waiting(graph->commands.size());
    for (const auto &edge : graph->edges) {
        ++waiting[edge.second];
    }
    for (size_t turn = 0; turn < waiting.size(); ++turn) {
        size_t next = waiting.size();
        while (waiting[--next] != 0) {
        }
        waiting[next] = -1;
        for (const auto &edge : graph->edges) {
            waiting[edge.second] -= edge.first == next;
        }
        (*executable)->commands.push_back(graph->commands[next]);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
    ENTER();
    for (const Command &command : graph->commands) {
        if (const CUresult status = submit(command, stream)) {
            return status;
        }
    }
    return CUDA_SUCCESS;
}

} // extern "C"
