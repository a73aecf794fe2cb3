// Op graphs on Keel's task groups and on oneTBB's, through one executor. Each figure comes from a
// fresh child, the libraries take turns, and each cell is a median. It prints a Markdown table.
//
// usage: bench-graphs [--rounds N] [--size X] [--seed N] [--only GRAPH]
// --size multiplies the work in every op. Both libraries get a thread for each allowed CPU.
#include <getopt.h>
#include <sched.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <tbb/task_group.h>

#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <keel.hpp>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "isolated.h"
#include "timing.h"

namespace {

constexpr double kWarmUpNs = 30e6;
constexpr double kWindowNs = 150e6;

double size = 1;
unsigned seed = 1;
int threads;

// Not inlined, so that both libraries run the same machine code.
[[gnu::noinline]] void Work(long steps) { Keep(MultiplyChain(steps * size)); }

// The child ends without a figure.
void Require(bool condition) {
  if (!condition) _exit(1);
}

struct Keel {
  using Group = keel::TaskGroup;

  template <keel::Priority kPriority>
  struct Ranked : Group {
    Ranked() : Group(kPriority) {}

    template <typename Body>
    void Enter(Body body) {
      body();
    }
  };
  using Low = Ranked<keel::Priority::low>;
  using High = Ranked<keel::Priority::high>;

  template <typename Body>
  static void Loop(int items, Body body) {
    keel::parallel_for(0, items, body);
  }
};

struct Tbb {
  using Group = tbb::task_group;

  // oneTBB ranks arenas, and a job belongs to the arena that its submitter is in.
  template <tbb::task_arena::priority kPriority>
  struct Ranked : Group {
    template <typename Body>
    void Enter(Body body) {
      arena.execute(body);
    }

    tbb::task_arena arena{threads, 1, kPriority};
  };
  using Low = Ranked<tbb::task_arena::priority::low>;
  using High = Ranked<tbb::task_arena::priority::high>;

  template <typename Body>
  static void Loop(int items, Body body) {
    tbb::parallel_for(tbb::blocked_range<int64_t>(0, items),
                      [&](const auto& range) { body(range.begin(), range.end()); });
  }
};

struct alignas(128) Op {
  long steps;
  // If there are several, they are a parallel loop, and each takes `steps`.
  int items;
  std::vector<Op*> inputs, successors;
  std::atomic<size_t> unfinished_inputs;
  long runs = 0;
};

// The executor. It checks that every op runs once in each run, and after its inputs.
class Graph {
 public:
  explicit Graph(void (*shape)(Graph&)) { shape(*this); }

  ~Graph() {
    for (const Op& op : ops_) Require(op.runs == runs_);
  }

  Op* Add(const std::vector<Op*>& inputs, long steps, int items = 1) {
    Op& op = ops_.emplace_back();
    op.steps = steps;
    op.items = items;
    op.inputs = inputs;
    op.unfinished_inputs = inputs.size();
    for (Op* input : inputs) input->successors.push_back(&op);
    if (inputs.empty()) sources_.push_back(&op);
    return &op;
  }

  template <typename Library>
  void Run(typename Library::Group& group) {
    ++runs_;
    for (Op* source : sources_) Start<Library>(group, *source);
    group.wait();
  }

 private:
  template <typename Library>
  static void Start(typename Library::Group& group, Op& op) {
    group.run([&group, &op] {
      ++op.runs;
      for (const Op* input : op.inputs) Require(input->runs == op.runs);
      op.unfinished_inputs.store(op.inputs.size(), std::memory_order_relaxed);
      if (op.items == 1) {
        Work(op.steps);
      } else {
        Library::Loop(op.items,
                      [&](int64_t begin, int64_t end) { Work((end - begin) * op.steps); });
      }
      for (Op* next : op.successors) {
        if (--next->unfinished_inputs == 0) Start<Library>(group, *next);
      }
    });
  }

  std::deque<Op> ops_;
  std::vector<Op*> sources_;
  long runs_ = 0;
};

// The shapes. A step of work takes about a nanosecond.

void Chain(Graph& graph) {
  Op* last = graph.Add({}, 500);
  for (int i = 1; i < 500; ++i) last = graph.Add({last}, 500);
}

void ForkJoin(Graph& graph) {
  Op* join = graph.Add({}, 1'000);
  for (int stage = 0; stage < 50; ++stage) {
    std::vector<Op*> branches(2 * threads);
    for (Op*& branch : branches) branch = graph.Add({join}, 3'000);
    join = graph.Add(branches, 1'000);
  }
}

void WideLayers(Graph& graph) {
  constexpr int kWidth = 128;
  std::vector<Op*> layer(kWidth), next(kWidth);
  for (Op*& op : layer) op = graph.Add({}, 1'000);
  for (int depth = 1; depth < 10; ++depth, layer.swap(next)) {
    for (int i = 0; i < kWidth; ++i) {
      next[i] = graph.Add({layer[i], layer[(5 * i + 1) % kWidth]}, 1'000);
    }
  }
}

// Each op reads up to three of the 24 before it, and takes from 0.25 to 32 us.
void RandomDag(Graph& graph) {
  std::mt19937 random(seed);
  std::vector<Op*> ops;
  while (ops.size() < 400) {
    std::vector<Op*> inputs(ops.empty() ? 0 : 1 + random() % 3);
    for (Op*& input : inputs) input = ops.rbegin()[random() % std::min<size_t>(ops.size(), 24)];
    ops.push_back(graph.Add(inputs, 250 << random() % 8));
  }
}

// Transformer blocks: three loops side by side, then a small serial op, then one loop alone.
void LoopsInside(Graph& graph) {
  Op* x = graph.Add({}, 2'000);
  for (int block = 0; block < 12; ++block) {
    std::vector<Op*> projections(3);
    for (Op*& op : projections) op = graph.Add({x}, 100, 256);
    x = graph.Add({x, graph.Add(projections, 2'000)}, 200, 512);
  }
}

// The caller submits them all.
void TinyJobs(Graph& graph) {
  for (int i = 0; i < 4'000; ++i) graph.Add({}, 100);
}

// Each scenario returns nanoseconds.

template <typename Operation>
double Time(Operation operation) {
  NsPerCallFor(kWarmUpNs, operation);
  return NsPerCallFor(kWindowNs, operation);
}

template <typename Library, void (*kShape)(Graph&)>
double OneGraph() {
  Graph graph(kShape);
  return Time([&] {
    typename Library::Group group;
    graph.Run<Library>(group);
  });
}

// Returns how many leaves ran.
template <typename Library>
long Divide(long leaves) {
  if (leaves == 1) return Work(100), 1;
  long left = 0;
  typename Library::Group group;
  group.run([&left, leaves] { left = Divide<Library>(leaves / 2); });
  const long right = Divide<Library>(leaves - leaves / 2);
  group.wait();
  return left + right;
}

template <typename Library>
double Recursion() {
  return Time([] { Require(Divide<Library>(4'096) == 4'096); });
}

// The time for each graph that either caller finishes.
template <typename Library>
double TwoCallers() {
  double other = 0;
  std::thread caller([&] { other = OneGraph<Library, RandomDag>(); });
  const double own = OneGraph<Library, RandomDag>();
  caller.join();
  return 1 / (1 / own + 1 / other);
}

// The time for the urgent graph alone. The backlog would take several times as long.
template <typename Library>
double Urgent() {
  Graph graph(ForkJoin);
  typename Library::Low backlog;
  typename Library::High urgent;
  double total = 0;
  long runs = 0;
  const auto operation = [&] {
    const int jobs = 200 * threads;
    std::atomic<int> started{0};
    backlog.Enter([&] {
      for (int i = 0; i < jobs; ++i) backlog.run([&started] { ++started, Work(20'000); });
    });
    // The workers must be in the backlog when the graph arrives.
    while (threads > 1 && started < threads) std::this_thread::yield();
    const double start = NowNs();
    urgent.Enter([&] { graph.Run<Library>(urgent); });
    total += NowNs() - start;
    ++runs;
    backlog.Enter([&] { backlog.wait(); });
    Require(started == jobs);
  };
  NsPerCallFor(kWarmUpNs, operation);
  total = runs = 0;
  NsPerCallFor(kWindowNs, operation);
  return total / runs;
}

struct Scenario {
  const char* name;
  double (*keel)();
  double (*tbb)();
};

const Scenario kScenarios[] = {
    {"chain", OneGraph<Keel, Chain>, OneGraph<Tbb, Chain>},
    {"fork-join", OneGraph<Keel, ForkJoin>, OneGraph<Tbb, ForkJoin>},
    {"wide-layers", OneGraph<Keel, WideLayers>, OneGraph<Tbb, WideLayers>},
    {"random-dag", OneGraph<Keel, RandomDag>, OneGraph<Tbb, RandomDag>},
    {"loops-inside", OneGraph<Keel, LoopsInside>, OneGraph<Tbb, LoopsInside>},
    {"recursion", Recursion<Keel>, Recursion<Tbb>},
    {"tiny-jobs", OneGraph<Keel, TinyJobs>, OneGraph<Tbb, TinyJobs>},
    {"two-callers", TwoCallers<Keel>, TwoCallers<Tbb>},
    {"urgent", Urgent<Keel>, Urgent<Tbb>},
};

// A median would hide a run that lost an op.
double Microseconds(double (*measure)(), const char* scenario, const char* library) {
  const double time = InChild(measure);
  if (std::isfinite(time)) return time / 1e3;
  fprintf(stderr, "%s on %s failed its check, crashed or took ten seconds\n", scenario, library);
  exit(1);
}

int Usage() {
  fputs("usage: bench-graphs [--rounds N] [--size X] [--seed N] [--only GRAPH]\ngraphs:", stderr);
  for (const Scenario& scenario : kScenarios) fprintf(stderr, " %s", scenario.name);
  fputs("\n", stderr);
  return 2;
}

}  // namespace

int main(int argc, char** argv) {
  int rounds = 7;
  std::string only;
  const option options[] = {{"rounds", required_argument, nullptr, 'r'},
                            {"size", required_argument, nullptr, 'x'},
                            {"seed", required_argument, nullptr, 's'},
                            {"only", required_argument, nullptr, 'o'},
                            {}};
  for (int flag; (flag = getopt_long(argc, argv, "", options, nullptr)) != -1;) {
    if (flag == '?') return Usage();
    if (flag == 'r') rounds = atoi(optarg);
    if (flag == 'x') size = atof(optarg);
    if (flag == 's') seed = atoi(optarg);
    if (flag == 'o') only = optarg;
  }
  std::vector<Scenario> chosen;
  for (const Scenario& scenario : kScenarios) {
    if (only.empty() || only == scenario.name) chosen.push_back(scenario);
  }
  if (optind != argc || rounds < 1 || !(size > 0) || chosen.empty()) return Usage();

  // This is oneTBB's default, whereas Keel's counts physical cores.
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) return perror("sched_getaffinity"), 1;
  threads = CPU_COUNT(&cpus);
  setenv("KEEL_NUM_THREADS", std::to_string(threads).c_str(), 1);

  printf("%d threads, size %g, seed %u, medians of %d\n\n", threads, size, seed, rounds);
  printf("| microseconds |       Keel |     oneTBB | Keel / oneTBB |\n|---|--:|--:|--:|\n");
  double log_sum = 0, worst = 0;
  const char* worst_name = "";
  for (const Scenario& scenario : chosen) {
    std::vector<double> keel, tbb;
    for (int round = 0; round < rounds; ++round) {
      keel.push_back(Microseconds(scenario.keel, scenario.name, "Keel"));
      tbb.push_back(Microseconds(scenario.tbb, scenario.name, "oneTBB"));
    }
    const double ratio = Median(keel) / Median(tbb);
    printf("| %-12s | %10.1f | %10.1f | %13.2f |\n", scenario.name, Median(keel), Median(tbb),
           ratio);
    fflush(stdout);
    log_sum += std::log(ratio);
    if (ratio > worst) worst = ratio, worst_name = scenario.name;
  }
  printf("\nKeel / oneTBB: %.2f in the geometric mean, and %.2f at worst (%s)\n",
         std::exp(log_sum / chosen.size()), worst, worst_name);
}
