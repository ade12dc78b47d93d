#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <nlohmann/json.hpp>

#include "frontends/python/support.hpp"
#include "jobs/hardware.hpp"
#include "jobs/info.hpp"
#include "jobs/options/catalogue.hpp"
#include "support/unicode.hpp"

namespace hetra::python {
namespace {

/// Each stage has its own clock, so a quick one is not hidden by the one before it.
class Schedule {
 public:
  bool is_due(std::string_view stage) {
    const auto now = std::chrono::steady_clock::now();
    const std::scoped_lock lock(mutex_);
    auto& due = due_[std::string(stage)];
    if (now < due) return false;
    due = now + std::chrono::milliseconds(100);
    return true;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::chrono::steady_clock::time_point> due_;
};

/// Lets Python handle Ctrl-C and show progress, now and then. What either raises passes through the library.
class Pulse {
 public:
  explicit Pulse(nb::handle progress) : progress_(progress) {}

  bool operator()(std::string_view stage, double fraction) {
    if (!schedule_->is_due(stage)) return true;
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (!progress_.is_none()) progress_(std::string(stage), fraction);
    return true;
  }

 private:
  nb::handle progress_;  ///< kept alive by the context
  std::shared_ptr<Schedule> schedule_ = std::make_shared<Schedule>();
};

void start_context(Context* self, const Given& given, std::optional<std::uintptr_t> stream,
                   nb::handle progress, nb::handle on_fallback) {
  ContextOptions options = settings_from<jobs::HardwareSettings>(given).context;
  options.progress = Pulse(progress);
  options.keeps_gpu = true;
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

void add_levels(AnyTable& table, const std::string& name, const Codes& codes, Names levels,
                bool is_category) {
  table.owners.emplace_back(codes);
  table.frame.columns.push_back(
      {name, io::Frame::Text{{codes.data(), codes.size()}, std::move(levels), true, is_category}});
}

void add_unreadable(AnyTable& table, const std::string& name, const std::string& held) {
  static constexpr double kBlank = NAN;
  table.frame.columns.push_back({name, MatrixView{&kBlank, table.frame.rows, 1, 0, 1}, held});
}

/// The capsule of `__arrow_c_stream__`. Its maker may need the GIL, on threads of its own.
AnyTable from_arrow(const nb::capsule& capsule) {
  auto* stream = static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream"));
  if (stream == nullptr) throw nb::python_error();
  const nb::gil_scoped_release released;
  return {.frame = naming_shortage("the table", "select fewer rows or columns",
                                   [&] { return io::read_arrow_stream(*stream); })};
}

/// For each column its name, its numbers or codes, its levels if it has any, and whether it is a category.
auto columns_of(const AnyTable& table) {
  std::vector<std::tuple<std::string, nb::ndarray<nb::numpy, double>, std::optional<Names>, bool>> columns;
  for (const io::Frame::Column& column : table.frame.columns) {
    if (!column.unreadable.empty()) continue;
    const auto* text = std::get_if<io::Frame::Text>(&column.cells);
    Matrix cells = text != nullptr ? Matrix(table.frame.rows, 1) : Matrix(std::get<MatrixView>(column.cells));
    if (text != nullptr) std::ranges::copy(text->codes, cells.data());
    columns.emplace_back(column.name, to_numpy(std::move(cells)),
                         text != nullptr ? std::optional(text->levels) : std::nullopt,
                         text != nullptr && text->is_category);
  }
  return columns;
}

/// Python shows a message on the terminal, so the control characters in its names are escaped.
template <class Kind>
nb::object bind_error(nb::module_& module, const char* name, nb::handle bases) {
  const nb::exception<Kind> type(module, name, bases);
  nb::register_exception_translator(
      [](const std::exception_ptr& failure, void* raised) {
        try {
          std::rethrow_exception(failure);
        } catch (const Kind& error) {
          PyErr_SetString(static_cast<PyObject*>(raised), printable(error.what()).c_str());
        }
      },
      type.ptr());
  return nb::borrow(type);
}

void bind_errors(nb::module_& module) {
  const auto base = bind_error<Error>(module, "Error", PyExc_Exception);
  const auto also = [&](PyObject* builtin) { return nb::make_tuple(base, nb::handle(builtin)); };
  bind_error<InvalidArgument>(module, "InvalidArgument", also(PyExc_ValueError));
  bind_error<DataError>(module, "DataError", also(PyExc_ValueError));
  bind_error<DeviceError>(module, "DeviceError", also(PyExc_RuntimeError));
  nb::register_exception_translator([](const std::exception_ptr& failure, void* /*unused*/) {
    try {
      std::rethrow_exception(failure);
    } catch (const std::bad_alloc& error) {
      PyErr_SetString(PyExc_MemoryError, printable(shortage_message(error)).c_str());
    }
  });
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
  module.def("release_kept_gpus", release_kept_gpus, WithoutGil());
  nb::class_<AnyTable>(module, "Table")
      .def("__init__", [](AnyTable* self, const std::string& path) { new (self) AnyTable{path}; })
      .def("__init__", [](AnyTable* self, Index rows) { (new (self) AnyTable)->frame.rows = rows; })
      .def("add_numbers", add_numbers<double>)
      .def("add_numbers", add_numbers<float>)
      .def("add_levels", add_levels)
      .def("add_unreadable", add_unreadable)
      .def_static("from_arrow", from_arrow)
      .def("columns", columns_of);
  bind_diffs(module);
  bind_batches(module);
  bind_learnware(module);
}
