#include "hetra/io/regression.hpp"
#include "input.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace hetra;
  constexpr std::string_view kTable =
      "y,n,x,t,a,b,g,h,my column\n"
      "1,3,0.5,1,p,u,g1,h1,2\n0,2,1.5,2,q,v,g1,h2,3\n1,4,2.5,3,r,u,g2,h1,5\n0,1,0.2,1,p,v,g2,h2,7\n"
      "1,2,3.5,2,q,u,g3,h1,1\n1,5,0.7,4,r,v,g3,h2,0\n0,3,1.1,5,p,u,g4,h1,-1\n0,2,,1,q,v,g4,h2,4\n";
  const std::string formula(reinterpret_cast<const char*>(bytes), size);
  return fuzz::try_file(reinterpret_cast<const std::uint8_t*>(kTable.data()), kTable.size(),
                        [&](const Context& context, const std::string& path) {
                          const io::RegressionColumns columns{
                              .formula = formula,
                              .family = static_cast<diffs::Family>(size % diffs::families().size())};
                          const io::RegressionData data = io::read_regression(context, {&path, 1}, columns);
                          // The stored spelling must mean the same, so nothing may fail here.
                          try {
                            const io::FormulaColumns again = io::formula_columns(data.design.formula);
                            if (again.labels.size() + again.values.size() !=
                                data.design.groups.size() + data.design.variables.size())
                              std::abort();
                          } catch (const Error&) {
                            std::abort();
                          }
                        });
}
