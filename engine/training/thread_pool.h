#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace halfpint::training {

// Runs tasks on the calling thread and on helpers. Idle threads sleep rather than spin, and nobody
// waits for a thread that has no task. So a busy machine costs no more than the cores it takes.
class ThreadPool {
 public:
  using Task = std::function<void(size_t index, size_t thread)>;

  explicit ThreadPool(size_t threads);
  ~ThreadPool();

  size_t size() const { return helpers_.size() + 1; }

  // Calls `task` with each index below `count`, in order of starting, and rethrows any exception.
  void run(size_t count, const Task& task);

 private:
  void take_tasks(std::unique_lock<std::mutex>& lock, size_t thread);
  void stop();

  std::mutex mutex_;
  std::condition_variable started_, finished_;
  const Task* task_ = nullptr;
  size_t count_ = 0, next_ = 0, running_ = 0;
  bool stopping_ = false;
  std::exception_ptr error_;
  std::vector<std::thread> helpers_;
};

}  // namespace halfpint::training
