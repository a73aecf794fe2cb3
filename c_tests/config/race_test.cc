// Many threads at once, and the awkward moments of a process: load, fork and exit.

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <functional>
#include <thread>
#include <vector>

#include "cells.h"

namespace {

// Threads that each repeat `step` for as long as this lives.
class Background {
 public:
  Background(int count, std::function<void(int)> step) {
    for (int id = 0; id < count; ++id) {
      threads_.emplace_back([this, step, id] {
        step(id);
        ++started_;
        for (unsigned steps = 1; !stop_; ++steps) {
          step(id);
          // Under valgrind a thread that never yields can starve the rest.
          if (steps % 256 == 0) std::this_thread::yield();
        }
      });
    }
    while (started_ < count) std::this_thread::yield();
  }

  ~Background() {
    stop_ = true;
    for (std::thread& thread : threads_) thread.join();
  }

 private:
  std::atomic<int> started_{0};
  std::atomic<bool> stop_{false};
  std::vector<std::thread> threads_;
};

void InParallel(int count, std::function<void(int)> body) {
  std::vector<std::thread> threads;
  for (int id = 0; id < count; ++id) threads.emplace_back(body, id);
  for (std::thread& thread : threads) thread.join();
}

TEST(Races, AStringStaysWholeWhileItIsReplaced) {
  Cell cell(String("a"));
  Background readers(3, [&](int) {
    const Value held = cell.Get();
    const char letter = held.string[0];
    cell.Get();
    ASSERT_EQ(held.string, std::string(letter - 'a' + 1, letter));
  });
  for (int round = 0; round < 50000; ++round) {
    const std::string text(round % 26 + 1, 'a' + round % 26);
    ASSERT_OK(keel_config_set_global(cell, String(text.c_str())));
  }
}

TEST(Races, EachObjectIsReleasedOnceAndNeverWhileHeld) {
  constexpr int kWriters = 2, kEach = 30000;
  std::vector<Releases> objects(kWriters * kEach + 1);
  Cell cell(Counted(objects.back()));
  {
    Background readers(3, [&](int) {
      const Value held = cell.Get();
      cell.Get();
      ASSERT_EQ(*static_cast<Releases*>(held.object), 0);
    });
    InParallel(kWriters, [&](int id) {
      for (int index = id * kEach; index < (id + 1) * kEach; ++index) {
        ASSERT_OK(keel_config_set_global(cell, Counted(objects[index])));
      }
    });
  }
  const void* current = cell.Get().object;
  for (const Releases& releases : objects) ASSERT_EQ(releases, &releases == current ? 0 : 1);
}

TEST(Races, FourThreadsEachSeeTheirOwnOverrides) {
  Cell number(Int(-1)), string(String("global"));
  Background writer(1, [&](int) { ASSERT_OK(keel_config_set_global(number, Int(-2))); });
  InParallel(4, [&](int id) {
    const std::string name = std::to_string(id);
    ASSERT_OK(keel_config_set_local(string, String(name.c_str())));
    for (int round = id; round < 20000; round += 4) {
      ASSERT_LT(keel_config_get_int(number), 0);
      Scope scope = Enter(number, Int(round));
      ASSERT_EQ(keel_config_get_int(number), round);
      ASSERT_EQ(string.Get().string, name);
    }
  });
}

TEST(Races, OneOfSeveralRegistrationsOfANameWins) {
  const keel_config_options options = Options(KEEL_CONFIG_REGISTER);
  std::vector<std::atomic<keel_config*>> winners(200);
  InParallel(4, [&](int id) {
    for (size_t index = 0; index < winners.size(); ++index) {
      const std::string name = "option" + std::to_string(index);
      keel_config* config;
      if (keel_config_new(name.c_str(), Int(id), &options, &config) == KEEL_OK) {
        EXPECT_EQ(winners[index].exchange(config), nullptr);
      }
      ASSERT_OK(keel_config_find(name.c_str(), &config));
      keel_config_free(config);
    }
  });
  for (keel_config* winner : winners) keel_config_free(winner);
}

TEST(Races, CellsComeAndGoBesideReadersAndTheMemoryComesBack) {
  Cell steady(Int(7));
  Background readers(2, [&](int) {
    Scope scope = Enter(steady, Int(8));
    ASSERT_EQ(keel_config_get_int(steady), 8);
  });
  // Each batch is freed on another thread, which leaves this one's overrides behind.
  const auto churn = [] {
    std::vector<std::unique_ptr<Cell>> cells;
    for (int index = 0; index < 20; ++index) {
      const std::string name = "churn" + std::to_string(index);
      cells.push_back(
          std::make_unique<Cell>(String("new"), Options(KEEL_CONFIG_REGISTER), name.c_str()));
      ASSERT_STREQ(cells.back()->Get().string, "new");
      ASSERT_OK(keel_config_set_local(*cells.back(), String("old")));
    }
    std::thread([&] { cells.clear(); }).join();
  };
  for (int batch = 0; batch < 10; ++batch) churn();
  const size_t before = mallinfo2().uordblks;
  for (int batch = 0; batch < 300; ++batch) churn();
  EXPECT_LT(mallinfo2().uordblks, before + (100 << 10));  // 17 bytes for each cell.
}

// Uses every kind of state. It says whether all went well, for places where EXPECT goes unheard.
bool Works(const Cell& cell, const char* option_name) {
  Cell option(Int(3), Options(KEEL_CONFIG_REGISTER), option_name);
  keel_config* found = nullptr;
  const bool registered = keel_config_find(option_name, &found) == KEEL_OK;
  keel_config_free(found);
  return registered && keel_config_set_global(cell, String("global")) == KEEL_OK &&
         keel_config_set_local(cell, String("local")) == KEEL_OK && cell.AsText() == "local" &&
         cell.Global().string == std::string("global");
}

TEST(Process, AChildForkedAmongWritersKeepsItsOverridesAndWorks) {
  Cell cell(String("global")), mine(Int(0));
  Scope scope = Enter(mine, Int(1));
  Background writers(2, [&](int id) { ASSERT_TRUE(Works(cell, id ? "first" : "second")); });
  for (int round = 0; round < 40; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      // The lost threads' memory is no leak, and exec keeps a leak checker from reporting it.
      if (Works(cell, "child") && keel_config_get_int(mine) == 1) execlp("true", "true", nullptr);
      _exit(1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_EQ(status, 0);
  }
}

TEST(Process, ThreadLocalDestructorsMaySetOverridesWhichAreStillReleased) {
  struct Late {
    Cell object{Object(nullptr, nullptr)}, string{String("")};
    Releases releases{0};
    void Run() {
      EXPECT_TRUE(Works(string, "late"));
      EXPECT_OK(keel_config_set_local(object, Counted(releases)));
    }
  } late;
  late.Run();  // Keel's key now exists, so its hook runs before that of the key below.
  pthread_key_t key;
  ASSERT_EQ(pthread_key_create(&key, [](void* late) { static_cast<Late*>(late)->Run(); }), 0);
  std::thread([&] {
    thread_local std::shared_ptr<Late> at_exit(&late, [](Late* late) { late->Run(); });
    pthread_setspecific(key, &late);
  }).join();
  pthread_key_delete(key);
  EXPECT_EQ(late.releases, 2);
  late.object.Free();
}

TEST(Process, WorksOnAThreadThatALibrarysConstructorWaitsFor) {
  const char* path = getenv("KEEL_TEST_PLUGIN");
  ASSERT_NE(path, nullptr);
  void* plugin = dlopen(path, RTLD_NOW);
  ASSERT_NE(plugin, nullptr) << dlerror();
  EXPECT_TRUE(*static_cast<bool*>(dlsym(plugin, "config_worked")));
  dlclose(plugin);
}

TEST(ProcessDeathTest, WorksFromAtexit) {
  const auto leave = [] {
    std::atexit([] { _exit(Works(Cell(String("")), "at_exit") ? 42 : 1); });
    std::exit(0);
  };
  EXPECT_EXIT(leave(), testing::ExitedWithCode(42), "");
}

}  // namespace
