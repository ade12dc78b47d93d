#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <fstream>
#include <nlohmann/json.hpp>

#include "runner/results.hpp"
#include "support/hash.hpp"

namespace hetra::experiments {

extern const char* const kCommit;

namespace {

using Json = nlohmann::ordered_json;
namespace fs = std::filesystem;

struct Flags {
  std::string data, out;
  std::vector<std::string> only;
  Index repeats = 0;
  std::uint64_t seed = 0;
  std::string device = "auto";
  int threads = 0;
  bool quick = false;
};

std::string processor() {
  std::ifstream description("/proc/cpuinfo");
  for (std::string line; std::getline(description, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "unknown";
}

Json provenance(const std::string& program, const Flags& flags, const Context& context) {
  return {{"format", "hetra-run"},
          {"version", 1},
          {"program", program},
          {"hetra", version()},
          {"commit", kCommit},
          {"hardware",
           {{"cpu", processor()},
            {"level", context.cpu_level()},
            {"threads", context.threads()},
            {"gpu", flags.device != "cpu" && context.cuda().available ? context.cuda().reason : "none"}}},
          {"settings", {{"seed", flags.seed}, {"device", flags.device}, {"quick", flags.quick}}}};
}

/// Checkpoints are only ever resumed by the same build, with the same settings and data folder.
fs::path checkpoint_folder(const Flags& flags, const Json& run) {
  const auto built = fs::last_write_time("/proc/self/exe").time_since_epoch().count();
  const auto key = fmt::format("{} {} {}", run.dump(), built, fs::weakly_canonical(flags.data).string());
  return fs::path(flags.out) / "checkpoints" / fmt::format("{:016x}", stable_hash(key));
}

void run_parts(const std::string& program, const Flags& flags, std::span<const Part> parts) {
  const Device device = flags.device == "auto"  ? Device::Auto
                        : flags.device == "cpu" ? Device::Cpu
                                                : Device::Cuda;
  const Context context({.device = device, .threads = flags.threads});
  Json record = provenance(program, flags, context);
  const fs::path checkpoints = checkpoint_folder(flags, record);
  fs::create_directories(checkpoints);
  for (const Part& part : parts) {
    if (!flags.only.empty() && std::count(flags.only.begin(), flags.only.end(), part.name) == 0) continue;
    const Index usual_repeats = flags.quick ? 1 : part.repeats;
    Run run{context,    flags.data, flags.quick, flags.repeats > 0 ? flags.repeats : usual_repeats,
            flags.seed, part.name,  checkpoints};
    Stopwatch stopwatch;
    part.run(run);
    const Measurements summary = summarise_repeats(run.measurements);
    write_file(
        checkpoints / (part.name + ".json"),
        Json{{"repeats", run.repeats}, {"seconds", stopwatch.lap()}, {"peak_gibibytes", peak_gibibytes()}}
            .dump());
    write_file(checkpoints / (part.name + ".csv"), kResultsHeader + csv_lines(part.name, summary));
    fmt::print("\n== {}, means of {} repeats\n{}", part.name, run.repeats, as_text(summary));
    std::fflush(stdout);

    // Tables that earlier calls finished stay in the results.
    std::string results = kResultsHeader;
    for (const Part& finished : parts) {
      if (!fs::exists(checkpoints / (finished.name + ".csv"))) continue;
      results += csv_lines(finished.name, read_results(checkpoints / (finished.name + ".csv")));
      record["tables"][finished.name] = Json::parse(std::ifstream(checkpoints / (finished.name + ".json")));
    }
    write_file(fs::path(flags.out) / "run.json", record.dump(2) + "\n");
    write_file(fs::path(flags.out) / "results.csv", results);
  }
}

void declare(CLI::App& app, Flags& flags, std::span<const Part> parts) {
  std::vector<std::string> names;
  for (const Part& part : parts) names.push_back(part.name);
  app.add_option("--data", flags.data, "The folder of data sets")->check(CLI::ExistingDirectory);
  app.add_option("--out", flags.out,
                 "The folder for results.csv and run.json; an interrupted run resumes from it")
      ->required();
  app.add_option("--only", flags.only, "Run only these")->delimiter(',')->check(CLI::IsMember(names));
  app.add_option("--repeats", flags.repeats, "Splits or replicates; by default each table's own number")
      ->check(CLI::PositiveNumber);
  app.add_option("--seed", flags.seed, "The first repeat's seed")->capture_default_str();
  app.add_option("--device", flags.device)
      ->check(CLI::IsMember({"auto", "cpu", "cuda"}))
      ->capture_default_str();
  app.add_option("--threads", flags.threads, "By default all")->check(CLI::PositiveNumber);
  app.add_flag("--quick", flags.quick, "One repeat at small sizes, to check that everything runs");
}

}  // namespace

int run_program(int argc, char** argv, const std::string& description, std::span<const Part> parts) {
  const std::string program = fs::path(argv[0]).filename();
  try {
    CLI::App app(description);
    Flags flags;
    declare(app, flags, parts);
    try {
      app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app.exit(error) == 0 ? 0 : 2;
    }
    run_parts(program, flags, parts);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", program.c_str(), error.what());
    return dynamic_cast<const InvalidArgument*>(&error) != nullptr ? 2 : 1;
  }
}

}  // namespace hetra::experiments
