#include "thread_pool.h"

#include <xmmintrin.h>

#include <utility>

namespace halfpint::training {
namespace {

// Treats denormal floats as zeros while it lives. Vanishing gradients would be very slow otherwise.
class FlushDenormals {
 public:
  FlushDenormals() { _mm_setcsr(saved_ | kFlushInputsAndOutputs); }
  ~FlushDenormals() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned kFlushInputsAndOutputs = 0x8040;
  const unsigned saved_ = _mm_getcsr();
};

}  // namespace

ThreadPool::ThreadPool(size_t threads) {
  const auto serve = [this](size_t thread) {
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      take_tasks(lock, thread);
      started_.wait(lock, [this] { return stopping_ || next_ < count_; });
    }
  };
  try {
    for (size_t thread = 1; thread < threads; ++thread) helpers_.emplace_back(serve, thread);
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  started_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void ThreadPool::run(size_t count, const Task& task) {
  std::unique_lock lock(mutex_);
  task_ = &task, count_ = count, next_ = 0;
  started_.notify_all();
  take_tasks(lock, 0);
  finished_.wait(lock, [this] { return running_ == 0; });
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void ThreadPool::take_tasks(std::unique_lock<std::mutex>& lock, size_t thread) {
  const FlushDenormals flush;
  while (next_ < count_) {
    const size_t index = next_++;
    ++running_;
    lock.unlock();
    std::exception_ptr error;
    try {
      (*task_)(index, thread);
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    if (error) error_ = error, next_ = count_;
    --running_;
  }
  if (running_ == 0) finished_.notify_one();
}

}  // namespace halfpint::training
