#include <omp.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <barrier>
#include <latch>
#include <thread>

#include "support.hpp"

namespace hetra::test {
namespace {

/// Returns only if so many threads are in its tasks at once.
void meet(int threads) {
  std::barrier all(threads);
  parallel_for(threads, threads, [&](Index /*task*/) { all.arrive_and_wait(); });
}

TEST(Threads, EachTaskOfEachLoopRunsOnce) {
  std::mt19937_64 random(1);
  for (int loop = 0; loop < 20'000; ++loop) {
    std::vector<int> runs(random() % 9);
    parallel_for(2 + loop / 5000, std::ssize(runs), [&](Index task) { ++runs.at(task); });
    ASSERT_THAT(runs, testing::Each(1));
  }
}

TEST(Threads, HelpersThatHaveGoneToSleepComeBack) {
  for (int round = 0; round < 3; ++round) {
    meet(4);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  std::atomic<int> done = 0;
  std::barrier both(2);
  const auto caller = std::this_thread::get_id();
  parallel_for(4, 2, [&](Index /*task*/) {
    both.arrive_and_wait();
    if (std::this_thread::get_id() != caller) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    ++done;
  });
  EXPECT_EQ(done, 2);
}

// This is what keeps a fit quick on a busy machine. With a barrier at the loop's end it would never return.
TEST(Threads, ALoopDoesNotWaitForAHelperThatCannotJoinIt) {
  const auto is_stuck = std::make_shared<std::latch>(1);
  const auto may_go = std::make_shared<std::latch>(1);
  offer_to_helpers(2, [=] {
    is_stuck->count_down();
    may_go->wait();
  });
  is_stuck->wait();
  Index sum = 0;
  parallel_for(2, 100, [&](Index task) { sum += task; });
  may_go->count_down();
  EXPECT_EQ(sum, 4950);
}

TEST(Threads, AFailureReachesTheCallerAndSparesTheNextLoop) {
  const auto fail_once = [](Index task) {
    if (task == 7) throw DataError("seven");
  };
  EXPECT_THAT([&] { parallel_for(3, 50, fail_once); }, fails_with<DataError>("seven"));
  EXPECT_NO_THROW(parallel_for(3, 7, fail_once));
}

TEST(Threads, ALoopInsideATaskOrInsideOpenMpStaysOnItsThread) {
  std::atomic<int> strays = 0;
  const auto inner = [&](Index /*task*/) {
    const auto own = std::this_thread::get_id();
    parallel_for(3, 30, [&](Index /*task*/) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
      strays += static_cast<int>(std::this_thread::get_id() != own);
    });
  };
  parallel_for(3, 6, inner);
#pragma omp parallel num_threads(2)
  inner(0);
  EXPECT_EQ(strays, 0);
}

TEST(Threads, ParentAndChildBothHaveHelpersAfterAFork) {
  meet(3);
  const pid_t child = fork();
  meet(3);
  if (child == 0) _exit(0);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace hetra::test
