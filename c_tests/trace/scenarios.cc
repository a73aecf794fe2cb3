// Programs to trace, chosen by the first argument. The Rust tests here read what they leave.

#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <map>
#include <thread>

#include "keel.hpp"
#include "parallel/check.h"

namespace {

keel::Options Labelled(const char* label) { return keel::Options().label(label); }

void Nothing(keel::Task) {}

// One launch and one task, on the calling thread.
void Mark(const std::string& label) { keel::launch(1, Nothing, Labelled(label.c_str())); }

int Succeed(int, keel_parallel_env*, void*) { return 0; }

template <class Body>
void InChild(Body body) {
  const pid_t child = fork();
  if (child == 0) body();
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

long MappedBytes() {
  long pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * getpagesize();
}

// Passive, so that the waiter is sure to sleep while the job lasts.
void Group() {
  keel::PoolOptions options;
  options.num_threads = 1;
  options.wait_policy = keel::WaitPolicy::kPassive;
  const keel::Pool pool(options);
  keel::TaskGroup group(pool);
  std::atomic<bool> has_started{false};
  const auto op = [&, waiter = getpid()] {
    has_started = true;
    for (std::string state; state != "S"; usleep(1000)) {
      std::ifstream("/proc/self/task/" + std::to_string(waiter) + "/stat") >> state >> state >>
          state;
    }
    group.run([] { Mark(""); });
  };
  group.run(op, "op \"\xff");
  while (!has_started) sched_yield();
  group.wait();
  group.cancel();
  group.run([] {}, "dropped");
}

void Work() {
  keel::launch(3, [](keel::Task task) { task.barrier(); });
  keel::parallel_for(
      0, 2, [](int64_t) {}, Labelled("loop"));
  const auto nest = [] {
    keel_parallel_launch(Succeed, nullptr, 2);
    Mark("inner");
    keel::submit([] {}).get();
    return keel::num_threads();
  };
  CHECK(keel::submit(nest, Labelled("outer").max_threads(2)).get() == 2);
  // A program that was built before there were labels has other bytes where one would be.
  keel_parallel_options old = {};
  old.size = offsetof(keel_parallel_options, label);
  old.label = "unseen";
  old.max_threads = 1;
  CHECK(keel_parallel_launch_with(&old, Succeed, nullptr, 0) == KEEL_OK);
}

void OddLabels() {
  pthread_setname_np(pthread_self(), "a\"\\\n\xff");
  Mark("\"q\" \\ \n\x01 größe \xff");
  Mark(std::string(KEEL_MAX_LABEL_BYTES - 3, 'x') + "😀");
  const std::string huge(1 << 20, 'y');
  keel_parallel_options options = {};
  options.size = sizeof options;
  options.label = huge.c_str();
  CHECK(keel_parallel_launch_with(&options, Succeed, nullptr, 1) == KEEL_OK);
}

void Flood() {
  Mark("oldest");
  Mark("newest");
  for (int at = 0; at < 40000; ++at) Mark(std::to_string(at));
  Mark("newest");
}

void ManyThreads() {
  long before = 0;
  for (int at = 0; at < 300; ++at) {
    if (at == 50) before = MappedBytes();
    std::thread([at] {
      Mark("brief");
      pthread_setname_np(pthread_self(), ("brief-" + std::to_string(at)).c_str());
    }).join();
  }
  // A buffer for each would take 500 MiB.
  CHECK(MappedBytes() - before < 100 << 20);
}

void ExitInTask() {
  static std::atomic<bool> is_recording{false};
  std::thread([] {
    for (;; is_recording = true) Mark("busy"), std::this_thread::yield();
  }).detach();
  while (!is_recording) std::this_thread::yield();
  keel::launch(2, [](keel::Task task) {
    task.barrier();
    if (task.id() == 1) exit(0);
    task.barrier();
  });
}

void Late() {
  atexit([] { Mark("atexit"); });
  Mark("main");
  CHECK(chdir("/") == 0);
}

void Abrupt() {
  Mark("lost");
  _exit(0);
}

void Explicit() {
  Mark("written");
  keel::write_trace();
  Abrupt();
}

void Forks() {
  InChild([] { Mark("early child"), exit(0); });
  Mark("parent");
  InChild([] { exit(0); });
  InChild([] { Mark("child"), exit(0); });
  InChild(Explicit);
}

// Says when it is ready, and goes on when its input closes.
void Pause() {
  CHECK(write(STDOUT_FILENO, "\n", 1) == 1);
  CHECK(getchar() == EOF);
}

void Server() {
  Mark("server");
  keel::write_trace();
  // As a daemon does.
  for (int descriptor = 3; descriptor < 100; ++descriptor) close(descriptor);
  Pause();
}

void SlowStarter() {
  Pause();
  Mark("slow");
}

void Unwritable() {
  Mark("work");
  CHECK(keel_trace_write() == KEEL_ERROR_SYSTEM);
  puts(keel_last_error());
}

void FileLimit() {
  const rlimit limit = {100, 100};
  CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
  Unwritable();
}

void BrokenStderr() {
  int ends[2];
  CHECK(pipe(ends) == 0 && close(ends[0]) == 0 && dup2(ends[1], STDERR_FILENO) != -1);
  signal(SIGPIPE, SIG_DFL);
  Unwritable();
}

void NoMemory() {
  keel::num_threads();
  rlimit limit = {static_cast<rlim_t>(MappedBytes() + (1 << 20)), RLIM_INFINITY};
  CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
  Mark("starved");
  limit.rlim_cur = RLIM_INFINITY;
  CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
}

}  // namespace

int main(int, char** arguments) {
  const std::map<std::string_view, void (*)()> scenarios = {
      {"work", Work},
      {"group", Group},
      {"odd-labels", OddLabels},
      {"flood", Flood},
      {"many-threads", ManyThreads},
      {"exit-in-task", ExitInTask},
      {"late", Late},
      {"abrupt", Abrupt},
      {"explicit", Explicit},
      {"forks", Forks},
      {"server", Server},
      {"slow-starter", SlowStarter},
      {"unwritable", Unwritable},
      {"file-limit", FileLimit},
      {"broken-stderr", BrokenStderr},
      {"no-memory", NoMemory},
      {"idle", [] { keel::num_threads(); }},
      {"unused", [] { keel_version(); }},
  };
  scenarios.at(arguments[1])();
}
