// Who may use a market, and what they have done to it.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "hetra/error.hpp"
#include "hetra/matrix.hpp"

namespace hetra::io {

/// Each may also do what those before it may.
enum class Role { Reader, Writer, Admin };
constexpr std::array<std::string_view, 3> kRoleNames{"reader", "writer", "admin"};
constexpr std::string_view name_of(Role role) { return kRoleNames.at(static_cast<std::size_t>(role)); }

/// Whoever has the market's file, and the owner of what was added before markets had owners.
constexpr const char* kAdminName = "admin";

struct Site {
  std::string name = kAdminName;
  Role role = Role::Admin;
};

/// What a market keeps of a token. All its times are in UTC, such as "2027-01-04T09:30:00Z".
struct TokenRecord {
  Site site;
  std::string added;
  std::string sha256;  ///< empty once it is revoked
};

struct LogEntry {
  std::string time, who;
  std::string action;  ///< "add", "remove", "download", "token-add" or "token-revoke"
  std::string name;    ///< of the learnware or the token
  Index version = 0;   ///< if the action is on one
};

struct Version {
  Index number = 1;
  std::string owner = kAdminName;  ///< who added it
  std::string added;               ///< empty if that was before markets had versions
  std::string sha256;              ///< of the model's file
};

/// A site has tried to change what is not its own.
class HETRA_API NotAllowed : public DataError {
 public:
  using DataError::DataError;
};

/// In hexadecimal.
HETRA_API std::string sha256(std::string_view bytes);

/// As a market writes it.
HETRA_API std::string time_now();

}  // namespace hetra::io
