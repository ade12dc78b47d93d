#pragma once

#include <fmt/core.h>

#include <unordered_map>

#include "support/packet.hpp"

namespace hetra {

/// From a domain's name to its subgroup's.
using GivenSubgroups = std::unordered_map<std::string, std::string>;

inline std::string in_two_subgroups(std::string_view domain, std::string_view first,
                                    std::string_view second) {
  return fmt::format("domain '{}' is in both '{}' and '{}'", domain, first, second);
}

/// Collective. Each subgroup follows its domain to the rank that owns it, where `domains` are the rank's
/// share.
inline std::vector<std::string> share_out_subgroups(Communicator& ranks, const GivenSubgroups& seen,
                                                    std::span<const std::string> domains) {
  std::vector<std::string> parts(ranks.size());
  for (const auto& [domain, subgroup] : seen) pack_all(parts[ranks.owner(domain)], domain, subgroup);
  GivenSubgroups owned;
  for (const std::string& part : ranks.exchange(std::move(parts))) {
    for (Unpacker from(part); from.has_more();) {
      const auto domain = from.take<std::string>();
      const auto subgroup = from.take<std::string>();
      const std::string& earlier = owned.try_emplace(domain, subgroup).first->second;
      if (earlier != subgroup) throw DataError(in_two_subgroups(domain, earlier, subgroup));
    }
  }
  std::vector<std::string> subgroups;
  for (const std::string& domain : domains) subgroups.push_back(owned.at(domain));
  return subgroups;
}

}  // namespace hetra
