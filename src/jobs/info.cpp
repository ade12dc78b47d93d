#include "jobs/info.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "hetra/io/model_file.hpp"
#include "hetra/io/table_writer.hpp"
#include "hetra/io/units.hpp"

namespace hetra::jobs {
namespace {

Json check_json(const DeviceCheck& check) {
  Json object{{"ok", check.ok()}, {"backend", check.backend}, {"hardware", check.hardware}};
  object["details"] = Json::object();
  for (const auto& [name, value] : check.details) object["details"][name] = value;
  for (const DeviceCheck::Operation& operation : check.operations) {
    object["operations"].push_back({{"name", operation.name},
                                    {"error", operation.error},
                                    {"ok", operation.failure.empty()},
                                    {"tolerance", operation.tolerance},
                                    {"seconds", operation.seconds},
                                    {"failure", operation.failure}});
  }
  return object;
}

std::string check_text(const Json& check) {
  TextRows details;
  for (const auto& detail : check["details"].items()) details.push_back({detail.key(), detail.value()});
  TextRows rows{{"operation", "error", "allowed", "ms", ""}};
  std::string failures;
  for (const Json& operation : check["operations"]) {
    const Json& error = operation["error"];
    rows.push_back({operation["name"], error.is_null() ? "-" : fmt::format("{:.1e}", error.get<double>()),
                    fmt::format("{:.0e}", operation["tolerance"].get<double>()),
                    fmt::format("{:.2f}", 1e3 * operation["seconds"].get<double>()),
                    operation["ok"] ? "ok" : "FAILED"});
    const std::string line = fmt::format("  {}\n", operation["failure"].get<std::string>());
    if (!operation["ok"] && failures.find(line) == std::string::npos) failures += line;
  }
  return fmt::format(
      "\nCheck of {}: {}\n{}\n{}\n{}", check["backend"] == "cpu" ? "the CPU" : "the GPU",
      check["hardware"].get<std::string>(), aligned(details, "<<"), aligned(rows, "<>>><"),
      failures.empty() ? "Every operation gave the known answers.\n" : "Failures:\n" + failures);
}

std::string with_vector_name(const std::string& level) {
  if (level == "x86-64-v4") return level + " (AVX-512)";
  return level == "x86-64-v3" ? level + " (AVX2)" : level;
}

std::string hardware_text(const Json& rank) {
  return fmt::format("CPU     {}, {}\nCUDA    {}available: {}\n", with_vector_name(rank["cpu"]["level"]),
                     counted(rank["cpu"]["threads"], "thread"), rank["cuda"]["available"] ? "" : "not ",
                     rank["cuda"]["reason"].get<std::string>());
}

}  // namespace

Json info_json(const Context& context, const std::optional<DeviceCheck>& check) {
  const CudaStatus cuda = context.cuda();
  Json own{{"cpu", {{"level", context.cpu_level()}, {"threads", context.threads()}}},
           {"cuda", {{"built", cuda.built}, {"available", cuda.available}, {"reason", cuda.reason}}}};
  if (check) own["check"] = check_json(*check);
  Json ranks = Json::array();
  for (const std::string& text : context.ranks().all_gather(json_text(own)))
    ranks.push_back(Json::parse(text));

  Json object{{"version", version()}};
  object.update(ranks[0]);
  object["models"] = {{"onnx", io::has_onnx()},
                      {"lightgbm", io::has_lightgbm()},
                      {"forest_training", io::has_forest_training()}};
  object["table_formats"] = io::table_formats();
  object["units"] = io::has_units();
  for (const Json& rank : ranks) {
    if (rank.contains("check") && !rank["check"]["ok"]) object["check"]["ok"] = false;
  }
  if (ranks.size() > 1) object["ranks"] = std::move(ranks);
  return object;
}

std::string info_text(const Json& info) {
  const Json ranks = info.value("ranks", Json::array({info}));
  std::string hardware;
  std::string checks;
  for (std::size_t r = 0; r < ranks.size(); ++r) {
    const std::string heading = ranks.size() > 1 ? fmt::format("Rank {}\n", r) : "";
    hardware += heading + hardware_text(ranks[r]);
    if (ranks[r].contains("check"))
      checks += (heading.empty() ? "" : "\n" + heading) + check_text(ranks[r]["check"]);
  }
  const std::vector<std::string> formats = info["table_formats"];
  return fmt::format(
      "hetra {}\n{}Models  ONNX {}, LightGBM {}, forest training {}\nUnits   conversion {}\nTables  {}\n{}",
      info["version"].get<std::string>(), hardware, info["models"]["onnx"] ? "yes" : "no",
      info["models"]["lightgbm"] ? "yes" : "no", info["models"]["forest_training"] ? "yes" : "no",
      info["units"] ? "yes" : "no", first_few(formats, formats.size()), checks);
}

}  // namespace hetra::jobs
