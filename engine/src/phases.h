// Lets several threads share a short computation whose phases must follow one another.
#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>

#include "halfpint/search.h"

namespace halfpint {

// Calls `task(phase, part)` for each part of each phase, on up to `threads` threads. A
// phase starts when the one before it is complete. Only the calling thread polls.
//
// A phase takes microseconds, so a waiting thread yields and does not sleep. Threads take whichever
// part is next, so one that starts late holds up nobody.
template <class Task>
void run_in_phases(size_t phases, size_t parts, size_t threads, const Poll& poll, Task task) {
  std::atomic<size_t> taken{0}, finished{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error;

  const auto work = [&](bool is_caller) {
    try {
      for (size_t next; !failed && (next = taken++) < phases * parts;) {
        while (finished < next - next % parts) {
          if (failed) return;
          std::this_thread::yield();
        }
        task(next / parts, next % parts);
        ++finished;
        if (is_caller) poll();
      }
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  };

  std::vector<std::thread> helpers;
  threads = std::min(threads, parts);
  helpers.reserve(threads - 1);
  try {
    while (helpers.size() + 1 < threads) helpers.emplace_back(work, false);
  } catch (const std::exception&) {  // The threads that did start do all the parts.
  }
  work(true);
  for (std::thread& helper : helpers) helper.join();
  if (error) std::rethrow_exception(error);
}

}  // namespace halfpint
