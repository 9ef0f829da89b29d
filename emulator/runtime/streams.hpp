// Streams, events and graphs. Work becomes a task that names the tasks it must follow, and runs on
// the thread that waits for it. Nothing else orders tasks, so a missing dependency shows every
// time.
#pragma once

#include "runtime/error.hpp"
#include "runtime/settings.hpp"

#include <functional>
#include <map>
#include <thread>

namespace ck_emu {

/// The live objects of one kind, by the handle that the program holds.
template <typename T>
class Handles {
public:
    explicit Handles(hipError_t invalid = hipErrorInvalidHandle) : invalid_(invalid) {}

    template <typename Handle>
    void add(Handle* handle, std::shared_ptr<T> object) {
        pointee(handle) = reinterpret_cast<Handle>(object.get());
        objects_[*handle] = std::move(object);
    }
    T& operator[](const void* handle) const {
        const auto found = objects_.find(handle);
        require(found != objects_.end(), invalid_);
        return *found->second;
    }
    void remove(const void* handle) { require(objects_.erase(handle) == 1, invalid_); }
    void clear() { objects_.clear(); }
    auto begin() const { return objects_.begin(); }
    auto end() const { return objects_.end(); }

private:
    std::map<const void*, std::shared_ptr<T>> objects_;
    hipError_t invalid_;
};

/// Gets the settings that held when it was submitted. An Error that it throws is a device fault.
using Work = std::function<void(const Settings&)>;

struct Task;
using Tasks = std::vector<std::shared_ptr<Task>>;

struct GraphNode {
    hipGraphNodeType type;
    Work work;
    std::vector<std::size_t> after; ///< Indices of earlier nodes.
};
struct Graph {
    std::vector<std::shared_ptr<GraphNode>> nodes;
};

struct Stream;
struct Capture {
    std::shared_ptr<Graph> graph;
    Stream* origin;
    hipStreamCaptureMode mode;
    std::thread::id thread;
    unsigned long long id;
    bool invalidated = false;
    bool ended = false;
};

/// A point in a stream: what later work would have to follow.
struct Position {
    std::shared_ptr<Task> task;
    std::shared_ptr<Capture> capture; ///< While capturing, `nodes` stand in for `task`.
    std::vector<std::size_t> nodes;
};

struct Stream {
    unsigned flags = hipStreamDefault;
    int priority = 0;
    Position end;
};

struct Event {
    unsigned flags = hipEventDefault;
    Position recorded;
};

class Streams {
public:
    explicit Streams(const Settings& settings) : settings_(settings) {}

    Handles<Stream> created;
    /// Also resolves the null, legacy and per-thread streams.
    Stream& operator[](hipStream_t handle);
    void destroy(hipStream_t handle);

    /// Queues `work`, or adds it to the graph that the stream is capturing.
    void enqueue(Stream& stream, hipGraphNodeType type, Work work);
    void launch(Stream& stream, const Graph& graph);
    void record(Stream& stream, Event& event);
    void wait(Stream& stream, const Event& event);

    /// Each throws the device's fault, if there is one by the time it returns.
    void synchronize(Stream& stream) { complete(awaited(stream)); }
    void synchronize(const Event& event) { complete(awaited(event)); }
    void synchronize_all() { complete(Tasks(pending_)); }
    /// Pending work is "not ready" once, and runs when it is asked about again.
    bool query(Stream& stream) { return query(awaited(stream)); }
    bool query(const Event& event) { return query(awaited(event)); }

    void begin_capture(Stream& stream, hipStreamCaptureMode mode);
    std::shared_ptr<Graph> end_capture(Stream& stream);
    /// For a call that a capture could not replay: if one forbids it, invalidates that and throws.
    void refuse_in_capture(const char* call, hipError_t code = hipErrorStreamCaptureUnsupported);
    static inline thread_local hipStreamCaptureMode thread_mode = hipStreamCaptureModeGlobal;

    /// Runs what is pending, whatever comes of it.
    void drain();
    /// Forgets every stream and the fault.
    void reset();

private:
    std::shared_ptr<Task> submit(Tasks after, Work work);
    void append(Stream& stream, Tasks after, Work work);
    Tasks predecessors(Stream& stream);
    Tasks awaited(Stream& stream);
    static Tasks awaited(const Event& event);
    bool query(const Tasks& goals);
    void complete(const Tasks& goals);
    void run(Task& task);
    void leave(Capture& capture);

    const Settings& settings_;
    Stream null_stream_;
    std::map<std::thread::id, hipStream_t> per_thread_;
    Tasks pending_; ///< In the order of submission.
    hipError_t fault_ = hipSuccess;
    unsigned long long captures_ = 0;
    std::uint64_t draws_ = 0;
};

} // namespace ck_emu
