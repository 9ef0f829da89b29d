#include "runtime/streams.hpp"

#include "runtime/report.hpp"

#include <algorithm>
#include <utility>

namespace ck_emu {

struct Task {
    Tasks after;
    Work work;
    Settings settings;
    bool done = false;
    bool polled = false;
    // Used within Streams::complete().
    std::size_t index = 0;
    std::size_t unmet = 0;
    bool needed = false;
    std::vector<Task*> followers;
};

namespace {

/// Like a hardware queue that is full, the oldest tasks run once there are this many.
constexpr std::size_t most_pending = 4096;

bool is_pending(const std::shared_ptr<Task>& task) { return task && !task->done; }
bool is_blocking(const Stream& stream) { return (stream.flags & hipStreamNonBlocking) == 0; }

[[noreturn]] void invalidate(Capture& capture, hipError_t code, const std::string& what) {
    capture.invalidated = true;
    throw Error{code, what + " is not allowed during stream capture"};
}

} // namespace

Stream& Streams::operator[](hipStream_t handle) {
    if (handle == nullptr || handle == hipStreamLegacy) return null_stream_;
    if (handle != hipStreamPerThread) return created[handle];
    hipStream_t& own = per_thread_[std::this_thread::get_id()];
    if (own == nullptr) created.add(&own, std::make_shared<Stream>());
    return created[own];
}

void Streams::destroy(hipStream_t handle) {
    Stream& stream = created[handle];
    if (const std::shared_ptr<Capture> capture = stream.end.capture;
        capture && capture->origin == &stream)
        leave(*capture);
    const Tasks remaining = {stream.end.task};
    created.remove(handle);
    complete(remaining);
}

std::shared_ptr<Task> Streams::submit(Tasks after, Work work) {
    require(fault_ == hipSuccess, fault_);
    if (pending_.size() >= most_pending)
        complete(Tasks(pending_.begin(), pending_.begin() + most_pending / 2));
    auto task = std::make_shared<Task>(Task{std::move(after), std::move(work), settings_});
    pending_.push_back(task);
    if (settings_.stream_order == StreamOrder::issue) complete({task});
    return task;
}

/// The null stream and the blocking streams wait for each other.
Tasks Streams::predecessors(Stream& stream) {
    Tasks tasks = {stream.end.task};
    if (&stream != &null_stream_) {
        if (is_blocking(stream)) tasks.push_back(null_stream_.end.task);
        return tasks;
    }
    for (const auto& [handle, other] : created) {
        if (!is_blocking(*other)) continue;
        if (other->end.capture)
            invalidate(*other->end.capture, hipErrorStreamCaptureImplicit, "the null stream");
        tasks.push_back(other->end.task);
    }
    return tasks;
}

void Streams::append(Stream& stream, Tasks after, Work work) {
    for (auto& task : predecessors(stream)) after.push_back(std::move(task));
    stream.end.task = submit(std::move(after), std::move(work));
}

void Streams::enqueue(Stream& stream, hipGraphNodeType type, Work work) {
    if (!stream.end.capture) return append(stream, {}, std::move(work));
    require(!stream.end.capture->invalidated, hipErrorStreamCaptureInvalidated);
    auto& nodes = stream.end.capture->graph->nodes;
    nodes.push_back(
        std::make_shared<GraphNode>(GraphNode{type, std::move(work), stream.end.nodes}));
    stream.end.nodes = {nodes.size() - 1};
}

void Streams::launch(Stream& stream, const Graph& graph) {
    if (stream.end.capture)
        invalidate(*stream.end.capture, hipErrorStreamCaptureUnsupported, "hipGraphLaunch");
    append(stream, {}, nullptr);
    Tasks tasks;
    for (const auto& node : graph.nodes) {
        Tasks after = {stream.end.task};
        for (const std::size_t index : node->after) after.push_back(tasks[index]);
        tasks.push_back(submit(std::move(after), node->work));
    }
    append(stream, std::move(tasks), nullptr);
}

void Streams::record(Stream& stream, Event& event) {
    if (!stream.end.capture) append(stream, {}, nullptr);
    event.recorded = stream.end;
}

void Streams::wait(Stream& stream, const Event& event) {
    const std::shared_ptr<Capture>& capture = event.recorded.capture;
    if (!capture || capture->ended) {
        if (!stream.end.capture) return append(stream, {event.recorded.task}, nullptr);
        if (!event.recorded.task) return;
        invalidate(*stream.end.capture, hipErrorStreamCaptureIsolation,
                   "waiting for an event that was recorded outside it");
    }
    if (&stream == &null_stream_)
        invalidate(*capture, hipErrorStreamCaptureImplicit, "the null stream");
    if (stream.end.capture && stream.end.capture != capture)
        invalidate(*capture, hipErrorStreamCaptureMerge, "joining two captures");
    stream.end.capture = capture;
    for (const std::size_t node : event.recorded.nodes)
        if (std::ranges::count(stream.end.nodes, node) == 0) stream.end.nodes.push_back(node);
}

Tasks Streams::awaited(Stream& stream) {
    if (stream.end.capture)
        invalidate(*stream.end.capture, hipErrorStreamCaptureUnsupported, "waiting for the stream");
    return &stream == &null_stream_ ? predecessors(stream) : Tasks{stream.end.task};
}

Tasks Streams::awaited(const Event& event) {
    if (event.recorded.capture && !event.recorded.capture->ended)
        invalidate(*event.recorded.capture, hipErrorCapturedEvent, "waiting for a captured event");
    return {event.recorded.task};
}

bool Streams::query(const Tasks& goals) {
    bool first_time = false;
    for (const auto& task : goals)
        if (is_pending(task)) first_time |= !std::exchange(task->polled, true);
    if (!first_time) complete(goals);
    return !first_time;
}

void Streams::complete(const Tasks& goals) {
    for (const auto& goal : goals)
        if (is_pending(goal)) goal->needed = true;
    std::vector<Task*> ready;
    for (std::size_t i = pending_.size(); i-- > 0;) {
        Task& task = *pending_[i];
        if (!task.needed) continue;
        task.index = i;
        for (const auto& earlier : task.after) {
            if (!is_pending(earlier)) continue;
            earlier->needed = true;
            earlier->followers.push_back(&task);
            ++task.unmet;
        }
        if (task.unmet == 0) ready.push_back(&task);
    }
    while (!ready.empty()) {
        auto next = std::ranges::max_element(ready, {}, &Task::index);
        if (settings_.stream_order == StreamOrder::seeded)
            next =
                ready.begin() + scramble(scramble(settings_.engine.seed) + ++draws_) % ready.size();
        Task& task = **next;
        ready.erase(next);
        run(task);
        for (Task* follower : task.followers)
            if (--follower->unmet == 0) ready.push_back(follower);
    }
    std::erase_if(pending_, [](const auto& task) { return task->done; });
    require(fault_ == hipSuccess, fault_);
}

void Streams::run(Task& task) {
    try {
        if (task.work && fault_ == hipSuccess) task.work(task.settings);
    } catch (const Error& error) {
        if (!error.reason.empty()) report_note(error.reason);
        fault_ = error.code;
    } catch (const std::bad_alloc&) {
        fault_ = hipErrorOutOfMemory;
    }
    task.done = true;
    task.work = nullptr;
    task.after.clear();
}

void Streams::begin_capture(Stream& stream, hipStreamCaptureMode mode) {
    require(&stream != &null_stream_, hipErrorStreamCaptureUnsupported);
    require(!stream.end.capture, hipErrorIllegalState);
    stream.end.capture = std::make_shared<Capture>(
        Capture{std::make_shared<Graph>(), &stream, mode, std::this_thread::get_id(), ++captures_});
}

std::shared_ptr<Graph> Streams::end_capture(Stream& stream) {
    const std::shared_ptr<Capture> capture = stream.end.capture;
    require(capture != nullptr, hipErrorIllegalState);
    require(capture->origin == &stream, hipErrorStreamCaptureUnmatched);
    require(capture->mode == hipStreamCaptureModeRelaxed ||
                capture->thread == std::this_thread::get_id(),
            hipErrorStreamCaptureWrongThread);
    // Every node must lead to the end of the stream that began the capture.
    const auto& nodes = capture->graph->nodes;
    std::vector<char> joined(nodes.size());
    for (const std::size_t node : stream.end.nodes) joined[node] = 1;
    for (const auto& node : nodes)
        for (const std::size_t earlier : node->after) joined[earlier] = 1;
    leave(*capture);
    require(!capture->invalidated, hipErrorStreamCaptureInvalidated);
    require(std::ranges::count(joined, 0) == 0, hipErrorStreamCaptureUnjoined);
    return std::move(capture->graph);
}

void Streams::leave(Capture& capture) {
    capture.ended = true;
    for (const auto& [handle, stream] : created)
        if (stream->end.capture.get() == &capture) stream->end = {stream->end.task};
}

void Streams::refuse_in_capture(const char* call, hipError_t code) {
    if (thread_mode == hipStreamCaptureModeRelaxed) return;
    for (const auto& [handle, stream] : created) {
        Capture* const capture = stream->end.capture.get();
        if (capture == nullptr || capture->mode == hipStreamCaptureModeRelaxed) continue;
        if (capture->thread == std::this_thread::get_id() ||
            (capture->mode == hipStreamCaptureModeGlobal &&
             thread_mode == hipStreamCaptureModeGlobal))
            invalidate(*capture, code, call);
    }
}

void Streams::drain() {
    try {
        synchronize_all();
    } catch (const Error&) {
        return; // The fault was reported when it happened.
    }
}

void Streams::reset() {
    drain();
    created.clear();
    per_thread_.clear();
    null_stream_ = {};
    fault_ = hipSuccess;
}

} // namespace ck_emu
