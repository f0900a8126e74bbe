// Keeps a table of stock in the warehouse that its argument names.

#include <arrow/c/abi.h>
#include <tarn/tarn.h>

#include <iostream>

namespace {

/// Any Arrow library can export such a stream, or import one. Here they come from a second connection.
ArrowArrayStream Rows(tarn::api::Lakehouse& source, const std::string& query) {
  ArrowArrayStream rows{};
  source.Scan(query, rows);
  return rows;
}

std::int64_t CountRows(ArrowArrayStream rows) {
  std::int64_t count = 0;
  ArrowArray batch{};
  int status = 0;
  while ((status = rows.get_next(&rows, &batch)) == 0 && batch.release != nullptr) {
    count += batch.length;
    batch.release(&batch);
  }
  const std::string failure = status == 0 ? "" : rows.get_last_error(&rows);
  rows.release(&rows);
  if (status != 0) throw std::runtime_error(failure);
  return count;
}

void KeepStock(const tarn::api::Lakehouse::Options& options) {
  tarn::api::Lakehouse lake(options);
  tarn::api::Lakehouse source(options);
  lake.Run("CREATE TABLE IF NOT EXISTS stock (item BIGINT PRIMARY KEY, quantity INT)");

  ArrowArrayStream delivery = Rows(source, "SELECT item, 10 AS quantity FROM range(50000) items(item)");
  std::cout << lake.Append("stock", delivery) << " appended\n";
  ArrowArrayStream recount = Rows(source, "SELECT 0 AS quantity, item FROM range(49990, 50010) items(item)");
  std::cout << lake.Upsert("stock", recount) << " upserted\n";

  std::cout << CountRows(Rows(lake, "FROM stock WHERE quantity > 0")) << " in stock\n";
  std::cout << lake.Run("SELECT count(*) FROM stock").at(0).at(0).value_or("") << " in all\n";
}

}  // namespace

int main(int argc, char** argv) {
  try {
    tarn::api::Lakehouse::Options options;
    if (argc > 1) options.warehouse = argv[1];
    KeepStock(options);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
