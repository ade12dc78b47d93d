#include "jobs/market/spec.hpp"

#include "frontends/c/handles.hpp"
#include "hetra/io/spec_file.hpp"

using namespace hetra;
using namespace hetra::c;

namespace {

hetra_spec handle_of(const jobs::Specified& job) {
  return {job.found.spec, job.found.mmd2, hetra_result(job.result())};
}

}  // namespace

hetra_status hetra_spec_create(hetra_context* context, hetra_view rows, const char* const* columns,
                               const char* options, hetra_spec** spec) {
  return created(spec, [&] {
    return present(context, "the context")->ranks().together([&] {
      const auto settings = settings_from<jobs::ReductionSettings>(options);
      return handle_of(
          {learnware::create_spec(
               context->get(), {strings(columns, rows.columns, "the columns"), from_c(rows)}, settings.spec),
           settings});
    });
  });
}

hetra_status hetra_spec_from_table(hetra_context* context, const hetra_table* table, const char* options,
                                   hetra_spec** spec) {
  return created(spec, [&] {
    return present(context, "the context")->ranks().together([&] {
      return handle_of(jobs::specify_table(context->get(), present(table, "the table")->input(),
                                           settings_from<jobs::SpecSettings>(options)));
    });
  });
}

hetra_status hetra_spec_load(const char* path, hetra_spec** spec) {
  return created(spec, [&] { return hetra_spec{io::load_spec(present(path, "the path"))}; });
}

hetra_status hetra_spec_save(const hetra_spec* spec, const char* path) {
  return guarded(
      [&] { io::save_spec(present(spec, "the specification")->value, present(path, "the path")); });
}

hetra_view hetra_spec_points(const hetra_spec* spec) {
  return spec != nullptr ? to_c(spec->value.points) : hetra_view{};
}

hetra_view hetra_spec_weights(const hetra_spec* spec) {
  return spec != nullptr ? to_c(spec->value.weights) : hetra_view{};
}

double hetra_spec_gamma(const hetra_spec* spec) { return spec != nullptr ? spec->value.gamma : NAN; }
double hetra_spec_mmd2(const hetra_spec* spec) { return spec != nullptr ? spec->mmd2 : NAN; }

const hetra_result* hetra_spec_result(const hetra_spec* spec) {
  return spec != nullptr && spec->result ? &*spec->result : nullptr;
}

hetra_status hetra_spec_compare(hetra_context* context, const hetra_spec* first, const hetra_spec* second,
                                const char* options, double* mmd2) {
  return guarded([&] {
    *present(mmd2, "the place for the result") =
        jobs::compare(present(context, "the context")->get(), present(first, "a specification")->value,
                      present(second, "a specification")->value,
                      settings_from<jobs::CompareSettings>(options))
            .mmd2;
  });
}

void hetra_spec_destroy(hetra_spec* spec) { delete spec; }
