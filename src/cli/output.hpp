#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "cli/command.hpp"
#include "jobs/result.hpp"
#include "jobs/text.hpp"

namespace hetra::cli {

using namespace jobs;

/// A command's result on standard output: the object with --json, and otherwise the text.
void print_result(const Common& common, const Json& object, const std::string& text);

/// Throws if --json and an output file would both write to standard output.
void require_one_output(const Common& common, const std::string& path);

/// Before the work: `require_safe_output` for -o.
void require_output(const std::string& output, const std::vector<std::string>& inputs);

/// The same for a table, which may also need Apache Arrow. Returns whether it does.
bool require_table_output(const std::string& output, const std::vector<std::string>& inputs);

}  // namespace hetra::cli
