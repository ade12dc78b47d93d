#include <array>
#include <cstdio>
#include <new>

#include "frontends/c/handles.hpp"
#include "jobs/hardware.hpp"
#include "support/unicode.hpp"

using namespace hetra;
using namespace hetra::c;

namespace {

// Of a fixed size, so that running out of memory can be reported too.
thread_local std::array<char, 2048> last_message{};

hetra_status note(hetra_status status, const char* message) noexcept {
  const auto keep = [](const char* text) {
    std::snprintf(last_message.data(), last_message.size(), "%s", text);
  };
  try {
    keep(printable(message).c_str());
  } catch (const std::exception&) {
    keep(message);
  }
  return status;
}

}  // namespace

hetra_status hetra::c::record_failure() noexcept {
  try {
    throw;
  } catch (const InvalidArgument& error) {
    return note(HETRA_INVALID_ARGUMENT, error.what());
  } catch (const DeviceError& error) {
    return note(HETRA_DEVICE_ERROR, error.what());
  } catch (const Cancelled& error) {
    return note(HETRA_CANCELLED, error.what());
  } catch (const Error& error) {
    return note(HETRA_DATA_ERROR, error.what());
  } catch (const OutOfMemory& error) {
    return note(HETRA_OUT_OF_MEMORY, error.what());
  } catch (const std::bad_alloc&) {
    return note(HETRA_OUT_OF_MEMORY,
                "out of memory: this call's arrays are too large; give it fewer rows or columns");
  } catch (const std::exception& error) {
    return note(HETRA_INTERNAL_ERROR, error.what());
  } catch (...) {
    return note(HETRA_INTERNAL_ERROR, "an unknown failure");
  }
}

const char* hetra_message() { return last_message.data(); }
const char* hetra_version() { return version().data(); }

hetra_view hetra_row_major(const double* data, int64_t rows, int64_t columns) {
  return to_c(MatrixView::row_major(data, rows, columns));
}
hetra_view hetra_column_major(const double* data, int64_t rows, int64_t columns) {
  return to_c(MatrixView::column_major(data, rows, columns));
}

hetra_status hetra_context_create(const char* options, hetra_context** context) {
  return created(context, [&] {
    hetra_context made;
    made.change() = settings_from<jobs::HardwareSettings>(options).context;
    made.change().communicator = std::make_shared<Communicator>();
    return made;
  });
}

hetra_status hetra_context_set_stream(hetra_context* context, void* stream) {
  return guarded([&] { present(context, "the context")->change().stream = stream; });
}

hetra_status hetra_context_set_progress(hetra_context* context, hetra_progress progress, void* user) {
  return guarded([&] {
    auto& callback = present(context, "the context")->change().progress;
    callback = nullptr;
    if (progress == nullptr) return;
    callback = [=](std::string_view stage, double fraction) {
      return progress(std::string(stage).c_str(), fraction, user) != 0;
    };
  });
}

const char* hetra_context_fallback(const hetra_context* context) {
  return context != nullptr ? context->fallback().c_str() : nullptr;
}

hetra_status hetra_context_release_gpu_memory(hetra_context* context) {
  return guarded([&] { present(context, "the context")->get().release_gpu_memory(); });
}

hetra_status hetra_context_agree(hetra_context* context, hetra_status own) {
  hetra_status first = HETRA_OK;
  const hetra_status agreeing = guarded([&] {
    const std::string failure =
        own == HETRA_OK ? "" : std::string(1, static_cast<char>(own)).append(hetra_message());
    for (const std::string& theirs : present(context, "the context")->ranks().all_gather(failure)) {
      if (first == HETRA_OK && !theirs.empty())
        first = note(static_cast<hetra_status>(theirs[0]), theirs.c_str() + 1);
    }
  });
  return agreeing != HETRA_OK ? agreeing : first;
}

void hetra_context_destroy(hetra_context* context) { delete context; }
