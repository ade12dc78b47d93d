/* The jobs on markets. */
#include "call.h"

static SEXP specify(Call* call) {
  check(call, hetra_spec_from_table(context_of(call), table_argument(call, "table"),
                                    text_argument(call, "options"), &call->spec));
  check(call, hetra_spec_save(call->spec, text_argument(call, "file")));
  return r_result(hetra_spec_result(call->spec));
}

static SEXP train(Call* call) {
  check(call, hetra_train(table_argument(call, "table"), text_argument(call, "file"),
                          text_argument(call, "options"), &call->result));
  return r_result(call->result);
}

static const hetra_spec* spec_argument(Call* call) {
  check(call, hetra_spec_load(text_argument(call, "spec"), &call->spec));
  return call->spec;
}

static hetra_market* market_argument(Call* call) {
  check(call, hetra_market_create(text_argument(call, "market"), &call->market));
  return call->market;
}

static SEXP add(Call* call) {
  check(call, hetra_market_store(context_of(call), text_argument(call, "market"), spec_argument(call),
                                 text_argument(call, "model"), text_argument(call, "options")));
  return r_result(hetra_market_store_result(call->context));
}

static SEXP withdraw(Call* call) {
  check(call, hetra_market_remove(text_argument(call, "market"), text_argument(call, "name")));
  return R_NilValue;
}

static SEXP list_learnwares(Call* call) {
  check(call, hetra_market_list(market_argument(call), text_argument(call, "options"), &call->result));
  return r_result(call->result);
}

static SEXP search(Call* call) {
  check(call, hetra_search(context_of(call), market_argument(call), spec_argument(call),
                           text_argument(call, "options"), &call->matches));
  return r_result(hetra_matches_result(call->matches));
}

static SEXP reuse(Call* call) {
  check(call,
        hetra_reuse_table(context_of(call), market_argument(call), table_argument(call, "table"),
                          table_argument(call, "labelled"), text_argument(call, "options"), &call->result));
  const int64_t rows = hetra_result_values(call->result).rows;
  SEXP list = PROTECT(Rf_mkNamed(VECSXP, (const char*[]){"result", "labels", "sources", ""}));
  SET_VECTOR_ELT(list, 0, r_result(call->result));
  SET_TEXTS(list, 1, hetra_result_label, call->result, rows);
  SET_TEXTS(list, 2, hetra_result_source, call->result, rows);
  UNPROTECT(1);
  return list;
}

const Job market_jobs[] = {
    {"spec", specify},         {"train", train},   {"add", add},     {"remove", withdraw},
    {"list", list_learnwares}, {"search", search}, {"reuse", reuse}, {NULL, NULL}};
