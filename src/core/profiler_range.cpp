#include "core/profiler_range.hpp"

#ifdef HETRA_HAVE_NVTX
#include <nvtx3/nvToolsExt.h>
#endif

namespace hetra {

std::shared_ptr<void> profiler_range([[maybe_unused]] const std::string& name) {
#ifdef HETRA_HAVE_NVTX
  static auto* const domain = nvtxDomainCreateA("hetra");
  nvtxEventAttributes_t event{.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  event.messageType = NVTX_MESSAGE_TYPE_ASCII;
  event.message.ascii = name.c_str();
  return {nullptr, [range = nvtxDomainRangeStartEx(domain, &event)](void* /*nothing*/) {
            nvtxDomainRangeEnd(domain, range);
          }};
#else
  return nullptr;
#endif
}

}  // namespace hetra
