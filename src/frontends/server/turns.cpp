#include "frontends/server/turns.hpp"

#include <algorithm>

#include "frontends/server/limits.hpp"

namespace hetra::server {
namespace {

// The farthest that a request goes back.
constexpr std::chrono::seconds kMostDelay{1};

}  // namespace

Turns::Turn::Turn(Turns& turns, std::function<bool()> is_wanted)
    : turns_(turns), is_wanted_(std::move(is_wanted)) {
  const std::scoped_lock lock(turns.mutex_);
  is_admitted_ = std::ssize(turns.entries_) < turns.most_;
  own_ = turns.entries_.insert(turns.entries_.end(), Entry());
}

Turns::Turn::~Turn() {
  const std::scoped_lock lock(turns_.mutex_);
  turns_.entries_.erase(own_);
  turns_.changed_.notify_all();
}

bool Turns::Turn::wait() {
  std::unique_lock lock(turns_.mutex_);
  if (own_->is_working) {
    if (Clock::now() < slice_start_ + turns_.slice_) return is_admitted_ = is_admitted_ && is_wanted_();
    const auto has_paused = [](const Entry& each) { return each.served > Clock::duration(); };
    if (!has_paused(*own_))
      is_admitted_ = is_admitted_ && std::ranges::count_if(turns_.entries_, has_paused) < kMostPaused;
    own_->served += Clock::now() - slice_start_;
    own_->due = Clock::now() + std::min<Clock::duration>(own_->served, kMostDelay);
    own_->is_working = false;
    turns_.changed_.notify_all();
  }
  while (is_admitted_ && is_wanted_()) {
    if (turns_.is_next(*own_)) {
      own_->is_working = true;
      slice_start_ = Clock::now();
      return true;
    }
    turns_.changed_.wait_for(lock, kSlice);
  }
  return is_admitted_ = false;
}

bool Turns::is_next(const Entry& entry) const {
  return std::ranges::count_if(entries_, [&](const Entry& other) {
           return other.is_working || other.due < entry.due;
         }) < places_;
}

int Turns::load() {
  const std::scoped_lock lock(mutex_);
  return static_cast<int>(entries_.size());
}

}  // namespace hetra::server
