#pragma once

#include <new>
#include <stdexcept>
#include <string>

/// Marks what the shared libraries export; every other symbol is hidden.
#define HETRA_API __attribute__((visibility("default")))

namespace hetra {

/// Base of every error that hetra throws. `what()` is one line that names the cause.
class HETRA_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The call itself is wrong: an option out of range, or shapes that do not agree.
class HETRA_API InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// The data or a file cannot be used: a missing column, a singular domain, a damaged market.
class HETRA_API DataError : public Error {
 public:
  using Error::Error;
};

/// The device that was asked for is absent, or it failed.
class HETRA_API DeviceError : public Error {
 public:
  using Error::Error;
};

/// A `std::bad_alloc` that says what was too large, and what to do.
class HETRA_API OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(const std::string& message) : message_(message) {}
  [[nodiscard]] const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  ///< which, unlike a string, is copied without allocating
};

/// The progress callback returned false.
class HETRA_API Cancelled : public Error {
 public:
  using Error::Error;
};

}  // namespace hetra
