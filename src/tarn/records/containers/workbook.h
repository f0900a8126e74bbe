#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tarn/records/containers/number_format.h"
#include "tarn/records/containers/zip_archive.h"
#include "tarn/records/text_options.h"
#include "tarn/storage/scratch_copy.h"

namespace tarn {

/// An .xlsx file, which is a zip archive of XML parts. A sheet is read by writing it as CSV, so that it is held to the
/// same rules as any other table that people save.
class Workbook {
 public:
  struct Sheet {
    std::string name;
    std::string part;
    bool is_hidden = false;
  };

  [[nodiscard]] static bool IsIn(const ZipArchive& archive);

  /// `archive` must outlive the workbook.
  explicit Workbook(ZipArchive& archive);

  [[nodiscard]] const std::vector<Sheet>& sheets() const { return sheets_; }
  [[nodiscard]] bool HasValues(const Sheet& sheet) const;

  /// Uses the delimiter and the decimal mark of `options`. An empty row becomes an empty line.
  [[nodiscard]] std::shared_ptr<ScratchCopy> ToCsv(const Sheet& sheet, const TextOptions& options) const;

 private:
  class StringItem;
  class SheetReader;

  [[nodiscard]] std::vector<std::string> ReadSharedStrings() const;
  [[nodiscard]] std::vector<NumberFormat> ReadStyles() const;

  ZipArchive& archive_;
  std::vector<Sheet> sheets_;
  std::string strings_part_;
  std::string styles_part_;
  bool counts_from_1904_ = false;
  bool awaits_calculation_ = false;  ///< A program wrote it, and left its formulas for a spreadsheet to work out.
};

}  // namespace tarn
