#include "cpu/cpu_backend.hpp"

hetra::backend::Backend* hetra_create_backend(const hetra::backend::Settings* settings) {
  return hetra::backend::cpu::make_backend(settings->threads).release();
}
