#include <chrono>
#include <nlohmann/json.hpp>

#include "jobs/catalogue.hpp"
#include "jobs/hardware.hpp"
#include "jobs/info.hpp"
#include "python/support.hpp"

namespace hetra::python {
namespace {

/// Lets Python handle Ctrl-C and show progress, now and then. What either raises passes through the library.
class Pulse {
 public:
  explicit Pulse(nb::handle progress) : progress_(progress) {}

  bool operator()(std::string_view stage, double fraction) {
    const auto now = std::chrono::steady_clock::now();
    if (now < due_) return true;
    due_ = now + std::chrono::milliseconds(100);
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (!progress_.is_none()) progress_(std::string(stage), fraction);
    return true;
  }

 private:
  nb::handle progress_;  ///< kept alive by the context
  std::chrono::steady_clock::time_point due_;
};

void start_context(Context* self, const Given& given, std::optional<std::uintptr_t> stream,
                   nb::handle progress, nb::handle on_fallback) {
  ContextOptions options = settings_from<jobs::HardwareSettings>(given).context;
  options.progress = Pulse(progress);
  options.on_fallback = [on_fallback](std::string_view cause) {
    const nb::gil_scoped_acquire held;
    on_fallback(std::string(cause));
  };
  if (stream) options.stream = reinterpret_cast<void*>(*stream);  // NOLINT(performance-no-int-to-ptr)
  new (self) Context(options);
}

std::string info(const Context& context, bool checks, const Given& given) {
  const ContextOptions asked = settings_from<jobs::HardwareSettings>(given).context;
  return jobs::json_text(
      jobs::info_json(context, checks ? std::optional(check_device(context, asked.device)) : std::nullopt));
}

auto kinds_and_texts(const jobs::Result& result) {
  std::vector<std::pair<std::string, std::string>> notes;
  notes.reserve(result.notes.size());
  for (const Note& note : result.notes) notes.emplace_back(name_of(note.kind), note.text);
  return notes;
}

template <class T>
void add_numbers(AnyTable& table, const std::string& name,
                 const nb::ndarray<const T, nb::ndim<1>, nb::device::cpu>& values) {
  table.owners.emplace_back(values);
  table.frame.columns.push_back(
      {name, BasicMatrixView<T>{values.data(), static_cast<Index>(values.size()), 1, values.stride(0), 1}});
}

void add_levels(AnyTable& table, const std::string& name, const Codes& codes, Names levels) {
  table.owners.emplace_back(codes);
  table.frame.columns.push_back({name, io::Frame::Text{{codes.data(), codes.size()}, std::move(levels)}});
}

void bind_errors(nb::module_& module) {
  const nb::exception<Error> base(module, "Error");
  const auto also = [&](PyObject* builtin) { return nb::make_tuple(base, nb::handle(builtin)); };
  const nb::exception<InvalidArgument> invalid(module, "InvalidArgument", also(PyExc_ValueError));
  const nb::exception<DataError> data(module, "DataError", also(PyExc_ValueError));
  const nb::exception<DeviceError> device(module, "DeviceError", also(PyExc_RuntimeError));
}

}  // namespace

std::string as_keyword(std::string_view option, std::string_view value) {
  // Those that messages name, and whose keyword is not just the name with underscores.
  static const std::map<std::string_view, std::string_view> others{{"component-weight", "component_weights"},
                                                                   {"json", "details"}};
  std::string text(others.contains(option) ? others.at(option) : option);
  std::ranges::replace(text, '-', '_');
  if (value == "true") return text + "=True";
  if (const std::size_t sign = value.find('='); sign != std::string_view::npos)
    return text.append("={'")
        .append(value.substr(0, sign))
        .append("': '")
        .append(value.substr(sign + 1))
        .append("'}");
  return value.empty() ? text : text.append("='").append(value).append("'");
}

Location location_of(int device) {
  if (device == nb::device::cpu::value || device == nb::device::cuda_host::value) return Location::Host;
  if (device == nb::device::cuda::value || device == nb::device::cuda_managed::value) return Location::Device;
  throw InvalidArgument("the rows must be on the host or on a CUDA device");
}

nb::ndarray<nb::numpy, double> to_numpy(Matrix matrix) {
  const nb::gil_scoped_acquire held;
  auto* owned = new Matrix(std::move(matrix));
  const nb::capsule owner(owned, [](void* values) noexcept { delete static_cast<Matrix*>(values); });
  return {owned->data(),
          {static_cast<std::size_t>(owned->rows()), static_cast<std::size_t>(owned->columns())},
          owner};
}

}  // namespace hetra::python

NB_MODULE(_core, module) {  // NOLINT: nanobind's macro
  using namespace hetra;
  using namespace hetra::python;
  module.attr("__version__") = std::string(version());
  bind_errors(module);
  nb::class_<Context>(module, "Context")
      .def("__init__", start_context, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(),
           nb::keep_alive<1, 4>(), nb::keep_alive<1, 5>(), WithGil());
  nb::class_<jobs::Result>(module, "Result")
      .def_ro("json", &jobs::Result::json)
      .def_prop_ro("notes", kinds_and_texts);
  module.def("catalogue", jobs::catalogue);
  module.def("info", info, WithoutGil());
  nb::class_<AnyTable>(module, "Table")
      .def("__init__", [](AnyTable* self, const std::string& path) { new (self) AnyTable{path}; })
      .def("__init__", [](AnyTable* self, Index rows) { new (self) AnyTable{.frame = {rows}}; })
      .def("add_numbers", add_numbers<double>)
      .def("add_numbers", add_numbers<float>)
      .def("add_levels", add_levels);
  bind_diffs(module);
  bind_learnware(module);
}
