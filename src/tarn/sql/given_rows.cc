#include "tarn/sql/given_rows.h"

#include <duckdb/function/table/arrow.hpp>

#include "tarn/sql/statement_options.h"

namespace tarn {
namespace {

ArrowArrayStream*& SlotOf(ClientContext& context) { return StateOf<ArrowArrayStream*>(context, "tarn_given_rows"); }

/// `slot` is that of SlotOf.
duckdb::unique_ptr<duckdb::ArrowArrayStreamWrapper> Take(uintptr_t slot, duckdb::ArrowStreamParameters& /*wanted*/) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  ArrowArrayStream* stream = std::exchange(*reinterpret_cast<ArrowArrayStream**>(slot), nullptr);
  if (stream == nullptr) throw duckdb::InvalidInputException("the given rows can be read only once");
  auto taken = duckdb::make_uniq<duckdb::ArrowArrayStreamWrapper>();
  taken->arrow_array_stream = std::exchange(*stream, {});
  return taken;
}

void Describe(ArrowArrayStream* slot, ArrowSchema& schema) {
  ArrowArrayStream* stream = *reinterpret_cast<ArrowArrayStream**>(slot);
  if (stream->get_schema(stream, &schema) != 0) throw duckdb::InvalidInputException("the given rows have no schema");
}

}  // namespace

GivenRows::GivenRows(ClientContext& context, ArrowArrayStream& stream) : slot_(SlotOf(context)) { slot_ = &stream; }

GivenRows::~GivenRows() { slot_ = nullptr; }

duckdb::TableFunction GivenRowsFunction() {
  using Arrow = duckdb::ArrowTableFunction;
  duckdb::TableFunction function(kGivenRowsFunction, {}, Arrow::ArrowScanFunction, nullptr, Arrow::ArrowScanInitGlobal,
                                 Arrow::ArrowScanInitLocal);
  function.bind = [](ClientContext& context, duckdb::TableFunctionBindInput& input, duckdb::vector<LogicalType>& types,
                     duckdb::vector<std::string>& names) {
    if (SlotOf(context) == nullptr)
      throw duckdb::BinderException("tarn_given_rows serves bulk loads, and cannot be called");
    input.inputs = {Value::POINTER(reinterpret_cast<uintptr_t>(&SlotOf(context))),
                    Value::POINTER(reinterpret_cast<uintptr_t>(&Take)),
                    Value::POINTER(reinterpret_cast<uintptr_t>(&Describe))};
    return Arrow::ArrowScanBindDumb(context, input, types, names);
  };
  return function;
}

}  // namespace tarn
