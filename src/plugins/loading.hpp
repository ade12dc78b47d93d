// A module links a library of its own, and is opened when it is first needed. A program that never needs it
// runs without that library.
#pragma once

#include <dlfcn.h>

#include <string>

#include "hetra/error.hpp"
#include "support/module_folder.hpp"

namespace hetra::modules {

/// The one symbol of a module, which stays loaded. It is a DataError if the module or its library is absent.
/// `extra` is the one that brings that library to a wheel, if any does.
template <class Function>
Function* open_module(const std::string& file, const std::string& need, std::string_view extra = {}) {
  const auto path = module_folder() / file;
  if (!std::filesystem::exists(path))
    throw DataError("this hetra was built without " + need + "; install it and build again");
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (module == nullptr)
    throw DataError("cannot load " + need + ": " + dlerror() +
                    (extra.empty() ? "" : ". With pip, install hetra[" + std::string(extra) + "]"));
  return *static_cast<Function* const*>(dlsym(module, "hetra_module"));
}

}  // namespace hetra::modules
