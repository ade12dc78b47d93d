#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "frontends/cli/command.hpp"
#include "hetra/io/table_writer.hpp"
#include "jobs/result.hpp"
#include "jobs/text.hpp"

namespace hetra::cli {

using namespace jobs;

/// A command's result on standard output: the object with --json, and otherwise the text.
void print_result(const Common& common, const Json& object, const std::string& text);

/// The same once the command's work is stored, after which a failure to print is only a message.
void print_receipt(const Common& common, const Json& object, const std::string& text);

/// Throws if --json and an output file would both write to standard output.
void require_one_output(const Common& common, const std::string& path);

/// Before the work: `require_safe_output` for -o.
void require_output(const std::string& output, const std::vector<std::string>& inputs);

/// The same for a table, which may also need Apache Arrow. Returns whether it does.
bool require_table_output(const std::string& output, const std::vector<std::string>& inputs);

/// As CSV, unless its name says otherwise.
void write_table(const Common& common, const Context& context, const std::string& output,
                 std::span<const io::OutputColumn> columns);

/// Writes a table of results to -o, or with --json and no file into the object under `key`. Then come the
/// notes, and the object or a receipt.
void deliver_table(const Common& common, const Context& context, const std::string& output,
                   std::span<const io::OutputColumn> columns, Json object, const char* key,
                   const Notes& notes);

/// Before the work: --report must name a file of its own, if it is given.
void require_report(const std::string& report, const std::vector<std::string>& inputs,
                    const std::vector<std::string>& outputs);

/// Whether two outputs are one file, which need not exist yet.
bool is_same_output(const std::string& one, const std::string& other);

void write_report(const std::string& path, std::string_view page);

}  // namespace hetra::cli
