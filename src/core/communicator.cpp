#include "hetra/communicator.hpp"

#include <array>
#include <new>

#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "support/hash.hpp"
#include "support/memory.hpp"

namespace hetra {
namespace {

// What a roll call is for. A sum's is kSum plus its length.
enum Purpose : std::size_t { kEnd, kGather, kExchange, kSum };

/// The current exception as a letter for its type, and then its message.
std::string describe_failure() {
  try {
    throw;
  } catch (const InvalidArgument& error) {
    return std::string("I").append(error.what());
  } catch (const Restart& error) {
    return std::string("R").append(error.what());
  } catch (const DeviceError& error) {
    return std::string("G").append(error.what());
  } catch (const Cancelled& error) {
    return std::string("C").append(error.what());
  } catch (const std::bad_alloc& error) {
    return "M" + shortage_message(error);
  } catch (const std::exception& error) {
    return std::string("D").append(error.what());
  } catch (...) {
    return "Dan unknown failure";
  }
}

std::exception_ptr rebuild_failure(const std::string& description) {
  const std::string message = description.substr(1);
  switch (description[0]) {
    case 'I':
      return std::make_exception_ptr(InvalidArgument(message));
    case 'R':
      return std::make_exception_ptr(Restart(message));
    case 'G':
      return std::make_exception_ptr(DeviceError(message));
    case 'M':
      return std::make_exception_ptr(OutOfMemory(message));
    case 'C':
      return std::make_exception_ptr(Cancelled(message));
    default:
      return std::make_exception_ptr(DataError(message));
  }
}

}  // namespace

Communicator::~Communicator() = default;

int Communicator::owner(std::string_view name) const {
  return static_cast<int>(stable_hash(name) % static_cast<std::size_t>(size()));
}

std::span<const std::string> Communicator::share_of(std::span<const std::string> items) const {
  // Rounded up, so that rank 0 has the first: it alone gets standard input.
  const auto start = [&](Index of) { return (of * std::ssize(items) + size() - 1) / size(); };
  return items.subspan(start(rank()), start(rank() + 1) - start(rank()));
}

void Communicator::roll_call(std::size_t purpose, const std::string& failure) {
  // The ranks' tags are all equal exactly when size * sum of squares = sum^2, and so small that it is exact.
  const auto tag = static_cast<double>(purpose % 251);
  std::array<double, 3> answers{failure.empty() ? 0.0 : 1.0, tag, tag * tag};
  do_sum(answers);
  bytes_sent_ += sizeof(answers);
  if (answers[0] == 0 && size() * answers[2] == answers[1] * answers[1]) return;
  std::string first = "Ithe ranks did not make the same calls with the same terms, columns and options";
  const auto failures = do_all_gather(failure);
  for (int r = size() - 1; r >= 0; --r) {
    if (!failures[r].empty()) first = failures[r];
  }
  common_failure_ = rebuild_failure(first);
  std::rethrow_exception(common_failure_);
}

void Communicator::run_together(const std::function<void()>& work) {
  if (size() == 1) return work();
  std::string failure;
  try {
    work();
  } catch (...) {
    if (std::current_exception() == common_failure_) throw;
    failure = describe_failure();
  }
  roll_call(kEnd, failure);
}

void Communicator::sum(std::span<double> values) {
  if (size() == 1) return;
  roll_call(kSum + values.size());
  do_sum(values);
  bytes_sent_ += static_cast<Index>(values.size_bytes());
}

Index Communicator::total(Index count) {
  auto value = static_cast<double>(count);
  sum({&value, 1});
  return static_cast<Index>(value);
}

std::vector<std::string> Communicator::all_gather(std::string bytes) {
  if (size() == 1) return {std::move(bytes)};
  roll_call(kGather);
  bytes_sent_ += std::ssize(bytes);
  return do_all_gather(bytes);
}

std::vector<std::string> Communicator::exchange(std::vector<std::string> parts) {
  require(std::ssize(parts) == size(), "an exchange needs a part for each rank");
  if (size() == 1) return parts;
  roll_call(kExchange);
  std::string kept = std::exchange(parts[rank()], {});
  for (const std::string& part : parts) bytes_sent_ += std::ssize(part);
  parts = do_exchange(std::move(parts));
  parts[rank()] = std::move(kept);
  return parts;
}

void Communicator::do_sum(std::span<double> /*values*/) {}
std::vector<std::string> Communicator::do_all_gather(const std::string& bytes) { return {bytes}; }
std::vector<std::string> Communicator::do_exchange(std::vector<std::string> parts) { return parts; }

}  // namespace hetra
