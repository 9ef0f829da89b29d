// HIP calls: stream capture and graphs.
#include "runtime/launch.hpp"

#include <algorithm>

using namespace ck_emu;

namespace {

hipGraphNode_t handle_of(const std::shared_ptr<GraphNode>& node) {
    return reinterpret_cast<hipGraphNode_t>(node.get());
}

void add_node(Graph& graph, hipGraphNode_t* result, std::span<const hipGraphNode_t> dependencies,
              GraphNode node) {
    require(result != nullptr && (dependencies.empty() || dependencies.data() != nullptr));
    for (hipGraphNode_t dependency : dependencies) {
        const auto found = std::ranges::find(graph.nodes, dependency, handle_of);
        require(found != graph.nodes.end());
        node.after.push_back(found - graph.nodes.begin());
    }
    *result = handle_of(graph.nodes.emplace_back(std::make_shared<GraphNode>(std::move(node))));
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
    return api([&](Device& device) {
        require(mode <= hipStreamCaptureModeRelaxed);
        device.streams.begin_capture(device.streams[stream], mode);
    });
}
hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
    return api([&](Device& device) {
        pointee(graph) = nullptr;
        device.graphs.add(graph, device.streams.end_capture(device.streams[stream]));
    });
}
hipError_t hipStreamGetCaptureInfo(hipStream_t stream, hipStreamCaptureStatus* status,
                                   unsigned long long* id) {
    return api([&](Device& device) {
        const Capture* capture = device.streams[stream].end.capture.get();
        pointee(status) = capture == nullptr     ? hipStreamCaptureStatusNone
                          : capture->invalidated ? hipStreamCaptureStatusInvalidated
                                                 : hipStreamCaptureStatusActive;
        if (capture != nullptr && id != nullptr) *id = capture->id;
    });
}
hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
    return hipStreamGetCaptureInfo(stream, status, nullptr);
}
hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
    return api([&](Device&) {
        require(pointee(mode) <= hipStreamCaptureModeRelaxed);
        std::swap(*mode, Streams::thread_mode);
    });
}

hipError_t hipGraphCreate(hipGraph_t* graph, unsigned flags) {
    return api([&](Device& device) {
        require(flags == 0);
        device.graphs.add(graph, std::make_shared<Graph>());
    });
}
hipError_t hipGraphDestroy(hipGraph_t graph) {
    return api([&](Device& device) { device.graphs.remove(graph); });
}
hipError_t hipGraphAddKernelNode(hipGraphNode_t* node, hipGraph_t graph,
                                 const hipGraphNode_t* dependencies, size_t count,
                                 const hipKernelNodeParams* parameters) {
    return api([&](Device& device) {
        const hipKernelNodeParams& p = pointee(parameters);
        // The kernel is named by its host stub, or by a module's function.
        const hipFunction_t function = device.symbols.contains(p.func)
                                           ? device.function(p.func)
                                           : static_cast<hipFunction_t>(p.func);
        add_node(device.graphs[graph], node, {dependencies, count},
                 {hipGraphNodeTypeKernel,
                  prepare_launch(device, {function, p.gridDim, p.blockDim, p.sharedMemBytes,
                                          p.kernelParams, p.extra})});
    });
}
hipError_t hipGraphAddHostNode(hipGraphNode_t* node, hipGraph_t graph,
                               const hipGraphNode_t* dependencies, size_t count,
                               const hipHostNodeParams* parameters) {
    return api([&](Device& device) {
        require(pointee(parameters).fn != nullptr);
        add_node(device.graphs[graph], node, {dependencies, count},
                 {hipGraphNodeTypeHost, [p = *parameters](const Settings&) { p.fn(p.userData); }});
    });
}
hipError_t hipGraphAddEmptyNode(hipGraphNode_t* node, hipGraph_t graph,
                                const hipGraphNode_t* dependencies, size_t count) {
    return api([&](Device& device) {
        add_node(device.graphs[graph], node, {dependencies, count}, {hipGraphNodeTypeEmpty});
    });
}
hipError_t hipGraphGetNodes(hipGraph_t graph, hipGraphNode_t* result, size_t* count) {
    return api([&](Device& device) {
        const auto& nodes = device.graphs[graph].nodes;
        const std::size_t room = pointee(count);
        *count = result == nullptr ? nodes.size() : std::min(room, nodes.size());
        for (std::size_t i = 0; result != nullptr && i < room; ++i)
            result[i] = i < nodes.size() ? handle_of(nodes[i]) : nullptr;
    });
}
hipError_t hipGraphNodeGetType(hipGraphNode_t node, hipGraphNodeType* type) {
    return api([&](Device&) { pointee(type) = pointee(reinterpret_cast<GraphNode*>(node)).type; });
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* executable, hipGraph_t graph,
                                        unsigned long long flags) {
    return api([&](Device& device) {
        // A graph's allocations keep their addresses, so freeing them on launch changes nothing.
        require(flags == 0 || flags == hipGraphInstantiateFlagAutoFreeOnLaunch);
        device.executable_graphs.add(executable, std::make_shared<Graph>(device.graphs[graph]));
    });
}
hipError_t hipGraphInstantiate(hipGraphExec_t* executable, hipGraph_t graph, hipGraphNode_t*, char*,
                               size_t) {
    return hipGraphInstantiateWithFlags(executable, graph, 0);
}
hipError_t hipGraphExecDestroy(hipGraphExec_t executable) {
    return api([&](Device& device) { device.executable_graphs.remove(executable); });
}
hipError_t hipGraphUpload(hipGraphExec_t executable, hipStream_t stream) {
    return api([&](Device& device) {
        std::ignore = device.executable_graphs[executable];
        std::ignore = device.streams[stream];
    });
}
hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
    return api([&](Device& device) {
        device.streams.launch(device.streams[stream], device.executable_graphs[executable]);
    });
}

} // extern "C"
#pragma GCC visibility pop
